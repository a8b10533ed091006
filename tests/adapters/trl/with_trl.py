"""Real GRPOTrainer steps on the CPU. They show the wiring, not learning.

test_training.py runs this file with the interpreter that has TRL.
"""

import importlib
import inspect
import json
import re
import runpy
import sys
from pathlib import Path
from statistics import fmean
from types import SimpleNamespace

import pytest
import torch
from datasets import Dataset, load_dataset
from tokenizers import processors
from transformers import AutoTokenizer
from transformers.utils import get_json_schema
from trl import GRPOConfig, GRPOTrainer, SFTConfig, SFTTrainer
from trl.generation.vllm_generation import VLLMGeneration

import phantom_gym
from phantom_gym.adapters.trl import (
    EnvironmentFactory,
    RolloutFunc,
    position_reward,
    render_prompts,
)
from phantom_gym.cli import main
from phantom_gym.core.errors import UsageError
from phantom_gym.core.record import rebuild
from phantom_gym.core.registry import game_class, game_names
from phantom_gym.datasets.rows import Positions
from tests.support.summaries import SMALL_SUMMARIES
from tests.support.tiny_model import save_tiny_model

EXAMPLE = Path(__file__).parents[3] / "examples" / "grpo.py"
WAYS = ("DOWN", "RIGHT")
LAKE = {"grid_size": 2, "max_steps": 4, "num_eval_examples": 0}


@pytest.fixture(scope="module")
def calling_model(tmp_path_factory):
    calls = (json.dumps({"name": "move", "arguments": {"direction": way}}) for way in WAYS)
    replies = [f"<tool_call>\n{call}\n</tool_call>" for call in calls]
    return save_tiny_model(tmp_path_factory.mktemp("calling"), replies)


@pytest.fixture(scope="module")
def writing_model(tmp_path_factory):
    replies = [f"<notes>I went {way}</notes>\n>>> MOVE: {way}" for way in WAYS]
    return save_tiny_model(tmp_path_factory.mktemp("writing"), replies)


class Watched(GRPOTrainer):
    """Keeps the batches that the loss is computed on."""

    def _generate_and_score_completions(self, inputs):
        batch = super()._generate_and_score_completions(inputs)
        self.batches = [*getattr(self, "batches", []), dict(batch)]
        return batch


def config(folder, group, **changes):
    settings = {
        "num_generations": group,
        "per_device_train_batch_size": group,
        "max_steps": 3,
        "max_completion_length": 8,
        "learning_rate": 1e-3,
        "use_cpu": True,
        "bf16": False,
        "logging_steps": 1,
        "save_strategy": "no",
        "report_to": "none",
    }
    return GRPOConfig(str(folder), **settings | changes)


def train(trainer):
    before = [weights.clone() for weights in trainer.model.parameters()]
    trainer.train()
    assert trainer.state.global_step == trainer.args.max_steps
    assert not all(map(torch.equal, before, trainer.model.parameters()))
    return [entry for entry in trainer.state.log_history if "reward" in entry]


def replayed_score(record):
    episode = rebuild(record)
    for call in (call for turn in record["turns"] for call in turn["calls"] if call["tool"]):
        episode.act(call["tool"], **call["arguments"])
    return episode.outcome().score


def rollout_trainer(model, args, places, **settings):
    """Its `records` get a list for each batch, with each sample's episode."""
    rollout = RolloutFunc("frozen-lake", samples_per_episode=places, **LAKE | settings)
    records = []

    def watch(record, **_):
        records.append(record)
        return [0.0] * len(record)

    trainer = Watched(model, [rollout.reward, watch], args, rollout.dataset(), rollout_func=rollout)
    trainer.records = records
    return trainer


def texts(trainer, batch, part):
    pairs = zip(batch[f"{part}_ids"], batch[f"{part}_mask"], strict=True)
    return [trainer.processing_class.decode(ids[mask.bool()]) for ids, mask in pairs]


@pytest.mark.parametrize("scenario", [game_class(game).scenarios[0].id for game in game_names()])
def test_the_model_is_shown_the_games_own_schemas(scenario):
    env = EnvironmentFactory(scenario, memory="full")()
    for tool in phantom_gym.make(scenario).tools:
        shown = get_json_schema(getattr(env, tool.name))["function"]
        assert (shown["name"], shown["description"]) == (tool.name, tool.description)
        # Transformers has a spelling of its own for "a string or null".
        ours = json.dumps(tool.schema).replace(
            '{"anyOf": [{"type": "string"}, {"type": "null"}]}',
            '{"type": "string", "nullable": true}',
        )
        assert {"required": []} | shown["parameters"] == json.loads(ours)


def test_an_environment_factory_trains(calling_model, tmp_path):
    factory = EnvironmentFactory("frozen-lake", **LAKE)
    batches = []

    def watch(environments, **_):
        batches.append({id(env): env.record for env in environments})
        return [0.0] * len(environments)

    args = config(tmp_path, 6, max_completion_length=1500, max_tool_calling_iterations=6)
    trainer = Watched(calling_model, watch, args, factory.dataset(), environment_factory=factory)
    logs = train(trainer)

    assert batches[0].keys() == batches[2].keys()  # TRL did pool them.
    for log, records, batch in zip(logs, batches, trainer.batches, strict=True):
        records = list(records.values())
        assert log["reward"] == pytest.approx(fmean(map(replayed_score, records)), abs=1e-3)
        assert log["tools/failure_frequency"] == 0
        assert log["tools/call_frequency"] > max(len(record["turns"]) for record in records)
        assert len({json.dumps(record["board"]) for record in records}) == 1
        opening = rebuild(records[0])
        for prompt in texts(trainer, batch, "prompt"):
            assert prompt.count(opening.briefing) == prompt.count(opening.view().text) == 1


@pytest.mark.parametrize(("tokens", "calls"), [(1, 0), (2, 1)])
def test_the_calls_of_a_cut_reply_are_taken_back(calling_model, tmp_path, tokens, calls):
    factory, made = EnvironmentFactory("frozen-lake", **LAKE), []

    def watch(environments, **_):
        made.extend(len(env.record["turns"]) for env in environments)
        return [0.0] * len(environments)

    args = config(tmp_path, 2, max_steps=1, max_completion_length=tokens, top_k=1)
    rewards = [factory.undo_cut_replies, watch]
    GRPOTrainer(
        calling_model, rewards, args, factory.dataset(), environment_factory=factory
    ).train()
    assert made == [calls] * 2


def test_only_the_last_reply_of_a_cut_episode_is_taken_back():
    factory = EnvironmentFactory("frozen-lake")
    env, answer = factory(), {"role": "tool", "name": "move"}
    env.reset(**factory.dataset("eval")[0])
    env.move(direction="UP"), env.move(direction="LEFT"), env.move(direction="DOWN")
    messages = [{"role": "assistant"}, answer, answer | {"name": "jump"}, answer]
    log_metric = SimpleNamespace(__self__=SimpleNamespace(eos_token_ids=[0]))
    assert factory.undo_cut_replies([env], [messages], [[7]], log_metric) == [0]
    assert [step.arguments["direction"] for step in env.episode.steps] == ["UP", "LEFT"]


@pytest.mark.parametrize("scenario", ["fading-signals", "dark-lake"])
def test_lists_and_strings_reach_the_game_through_trls_tool_loop(scenario, tmp_path):
    factory = EnvironmentFactory(scenario, memory="full", num_eval_examples=1)
    episode = phantom_gym.make(scenario)
    tool, arguments = phantom_gym.player("reference").act(episode.view(), None)
    call = json.dumps({"name": tool, "arguments": arguments})
    model = save_tiny_model(tmp_path / "model", [f"<tool_call>\n{call}\n</tool_call>"])
    steps = []

    def watch(environments, **_):
        steps.extend(env.episode.steps[0] for env in environments)
        return [0.0] * len(environments)

    args = config(
        tmp_path, 2, max_steps=1, max_completion_length=900, max_tool_calling_iterations=1
    )
    GRPOTrainer(model, watch, args, factory.dataset("eval"), environment_factory=factory).train()
    assert steps == [episode.act(tool, **arguments)] * 2


@pytest.mark.parametrize("memory", ["notepad:40", "window:1", "perfect", "full"])
def test_a_rollout_func_trains_on_each_turn_as_the_dialogue_shows_it(
    writing_model, tmp_path, memory
):
    places, group = 4, 16
    args = config(tmp_path, group, gradient_accumulation_steps=2, max_steps=2)
    trainer = rollout_trainer(writing_model, args, places, memory=memory)
    logs = train(trainer)

    spare = 0
    for log, records, batch in zip(logs, trainer.records, trainer.batches, strict=True):
        assert log["reward"] == pytest.approx(fmean(map(replayed_score, records)), abs=1e-3)
        assert log["episodes/score"] == pytest.approx(log["reward"], abs=1e-3)
        prompts, replies = texts(trainer, batch, "prompt"), texts(trainer, batch, "completion")
        trained = (batch["tool_mask"] * batch["completion_mask"]).any(dim=1)
        for start in range(0, len(records), places):
            record, peers = records[start], records[start - start % group :][:group]
            assert all(peer["board"] == record["board"] for peer in peers)
            (advantage,) = set(batch["advantages"][start : start + places].tolist())
            lead = record["score"] - fmean(peer["score"] for peer in peers)
            assert (advantage > 1e-3, advantage < -1e-3) == (lead > 1e-6, lead < -1e-6)

            dialogue = phantom_gym.Dialogue(rebuild(record), memory)
            for index, turn in enumerate(record["turns"], start):
                assert prompts[index] == trainer.processing_class.apply_chat_template(
                    dialogue.messages(), add_generation_prompt=True, tokenize=False
                )
                assert replies[index] == turn["reply"] + "<|im_end|>"
                dialogue.reply(turn["reply"])
            used = len(record["turns"])
            assert trained[start : start + places].tolist() == [n < used for n in range(places)]
            spare += places - used
    assert spare


def test_credit_ranks_the_turns_of_an_episode(writing_model, tmp_path):
    places, records = 4, []
    game = RolloutFunc("frozen-lake", samples_per_episode=places, reward="referee", **LAKE)

    def watch(record, **_):
        records.extend(record)
        return [0.0] * len(record)

    args = config(tmp_path, 8 * places, max_steps=1, scale_rewards="none")
    functions = [game.reward, game.credit, watch]
    trainer = Watched(writing_model, functions, args, game.dataset(), rollout_func=game)
    train(trainer)
    paid = []
    for record in records[::places]:
        credits = [turn["credit"] for turn in record["turns"]]
        spare = [fmean(credits)] * (places - len(credits))
        paid += [record["reward"] + credit for credit in credits + spare]
    assert any(len(set(paid[start : start + places])) > 1 for start in range(0, len(paid), places))
    expected = [each - fmean(paid) for each in paid]
    assert trainer.batches[0]["advantages"].tolist() == pytest.approx(expected, abs=1e-5)


def test_turns_that_the_model_is_not_asked_give_no_samples(writing_model, tmp_path):
    settings = {"max_steps": 20, "num_eval_examples": 0, "memory": "window:1"}
    game = RolloutFunc("night-depot", samples_per_episode=40, **settings)
    args = config(tmp_path, 80)
    trainer = Watched(writing_model, game.reward, args, game.dataset(), rollout_func=game)
    output = game(trainer.train_dataset[:1]["prompt"] * 80, trainer)
    turns = output["record"][0]["turns"]
    asked = [turn["credit"] for turn in turns if not turn.get("automatic")]
    assert 0 < len(asked) == sum(map(any, output["env_mask"][:40])) < len(turns)
    assert output["credit"][: len(asked)] == asked


def test_a_longer_episode_gives_turns_from_all_along_it(writing_model, tmp_path):
    trainer = rollout_trainer(writing_model, config(tmp_path, 8), 1, memory="full")
    train(trainer)
    prompts = [text for batch in trainer.batches for text in texts(trainer, batch, "prompt")]
    assert len({prompt.count("<|im_start|>assistant") for prompt in prompts}) >= 3


def test_cut_replies_are_unreadable_and_a_full_context_ends_the_episode(writing_model, tmp_path):
    args = config(tmp_path, 4, max_steps=1, max_completion_length=1)
    trainer = rollout_trainer(writing_model, args, 2)
    trainer.train()
    assert {record["status"] for record in trainer.records[0]} == {"forfeit"}

    trainer = rollout_trainer(writing_model, config(tmp_path, 4, max_steps=1), 2, grid_size=6)
    prompts = trainer.train_dataset[:1]["prompt"] * 4
    turn = trainer.rollout_func(prompts, trainer)["record"][0]["turns"][0]
    just_enough = turn["usage"]["prompt_tokens"] + trainer.max_completion_length
    trainer.model.config.max_position_embeddings = just_enough
    records = trainer.rollout_func(prompts, trainer)["record"]
    assert {len(record["turns"]) for record in records} == {1}
    assert "context_overflow" in {record["status"] for record in records}

    trainer.model.config.max_position_embeddings = just_enough - 1
    with pytest.raises(UsageError, match="Lower max_completion_length"):
        trainer.rollout_func(prompts, trainer)


def test_a_rollout_func_takes_vllms_replies_with_their_log_probabilities(writing_model, tmp_path):
    """vLLM needs a GPU, so a stand-in answers. It takes only what TRL's own class takes."""
    trainer = rollout_trainer(writing_model, config(tmp_path, 4), 2, max_steps=1)
    ids = trainer.processing_class.encode(">>> MOVE: UP<|im_end|>")

    def generate(*call):
        given = inspect.signature(VLLMGeneration.generate).bind(None, *call).arguments
        assert given["num_generations"] == 1
        count = len(given["prompts"])
        return given["prompts"], [ids] * count, [[[-0.5, -2.0]] * len(ids)] * count, None

    trainer.use_vllm, trainer.vllm_generation = True, SimpleNamespace(generate=generate)
    output = trainer.rollout_func(trainer.train_dataset[:1]["prompt"] * 4, trainer)
    assert (output["completion_ids"][0], output["logprobs"][0]) == (ids, [-0.5] * len(ids))
    assert output["record"][0]["turns"][0]["calls"][0]["arguments"] == {"direction": "UP"}


@pytest.mark.parametrize("places", [3, 8])
def test_groups_that_cannot_hold_two_episodes_are_refused(writing_model, tmp_path, places):
    with pytest.raises(UsageError, match=f"Set it to {4 * places}"):
        rollout_trainer(writing_model, config(tmp_path, 8), places).train()


def test_positions_train_with_their_reward_function(writing_model, tmp_path):
    rows = Positions("frozen-lake", train_boards=4, eval_boards=0).rows("train")
    args = config(tmp_path, 8, max_steps=2)
    logs = train(GRPOTrainer(writing_model, position_reward, args, Dataset.from_list(list(rows))))
    assert all(0 < log["reward"] < 1 for log in logs)


def position_trainer(model, args, rows):
    """Its `grades` get each step's mean grade."""
    trainer = Watched(model, position_reward, args, rows)
    trainer.train()
    trainer.grades = [log["reward"] for log in trainer.state.log_history if "reward" in log]
    return trainer


@pytest.mark.parametrize(
    ("scenario", "options"), [("dark-lake", {"level": 1}), ("night-depot", SMALL_SUMMARIES)]
)
def test_a_position_whose_reply_is_cut_earns_nothing(scenario, options, tmp_path):
    row = next(Positions(scenario, train_boards=1, eval_boards=0, **options).rows("train"))
    model = save_tiny_model(tmp_path / "model", [row["completion"][0]["content"]])
    for tokens, expected in [(1, 0), (2, 1)]:  # The right reply is one token, and its end another.
        args = config(tmp_path, 2, max_steps=1, max_completion_length=tokens, top_k=1)
        assert position_trainer(model, args, Dataset.from_list([row])).grades == [expected]


def test_native_positions_train_with_their_tools_in_the_prompt(tmp_path):
    rows = written(tmp_path, "--positions", "--tool-calls", "native", scenario="shifting-pairs")
    calls = [{"name": "flip", "arguments": {"row": 0, "col": col}} for col in range(4)]
    replies = [f"[TOOL_CALLS]flip[ARGS]{json.dumps(call['arguments'])}" for call in calls]
    model = save_tiny_model(tmp_path / "model", replies)
    # As with Mistral's, these calls are lost where special tokens are skipped.
    tokenizer = AutoTokenizer.from_pretrained(model)
    tokenizer.add_special_tokens({"additional_special_tokens": replies})
    tokenizer.save_pretrained(model)
    args = config(tmp_path, 8, per_device_train_batch_size=32, max_steps=1)
    with pytest.raises(UsageError, match="render_prompts"):
        position_trainer(model, args, rows)
    trainer = Watched(model, position_reward, args, render_prompts(rows, tokenizer))
    assert 0 < train(trainer)[0]["reward"] < 1
    assert all('{"name": "flip"' in text for text in texts(trainer, trainer.batches[0], "prompt"))

    tokenizer.chat_template = "{{ messages[-1].content }}"
    with pytest.raises(UsageError, match="--tool-calls text"):
        render_prompts(rows, tokenizer)


def test_a_rendered_prompt_has_one_start_token(writing_model, tmp_path):
    tokenizer = AutoTokenizer.from_pretrained(writing_model, bos_token="<|im_start|>")
    tokenizer.backend_tokenizer.post_processor = processors.TemplateProcessing(
        single="<|im_start|> $A", special_tokens=[("<|im_start|>", tokenizer.bos_token_id)]
    )
    rows = written(tmp_path, "--positions").take(1)
    args, ready = config(tmp_path, 2, max_steps=1), render_prompts(rows, tokenizer)
    trainer = Watched(writing_model, position_reward, args, ready, processing_class=tokenizer)
    trainer.train()
    assert texts(trainer, trainer.batches[0], "prompt")[0].startswith("<|im_start|>system")


def written(folder, *flags, scenario="frozen-lake"):
    """The training rows of `phantom-gym dataset`, as `datasets` reads them."""
    words = ["--scenario", scenario, "--train", "2", "--eval", "0", "--out", str(folder / "rows")]
    with pytest.raises(SystemExit, match="0"):
        main(["dataset", *words, *flags])
    path = str(folder / "rows" / "train.jsonl")
    return load_dataset("json", data_files=path, split="train", cache_dir=folder / "cache")


@pytest.mark.parametrize("tool_calls", ["text", "native"])
@pytest.mark.parametrize("kind", ["--demonstrations", "--positions"])
def test_supervised_training_takes_every_row_whole(kind, tool_calls, writing_model, tmp_path):
    rows = written(tmp_path, kind, "--tool-calls", tool_calls, scenario="shifting-pairs")
    cpu = {"use_cpu": True, "bf16": False, "report_to": "none", "save_strategy": "no"}
    args = SFTConfig(str(tmp_path), max_length=None, max_steps=1, learning_rate=1e-3, **cpu)
    args.per_device_train_batch_size = 2
    trainer = SFTTrainer(writing_model, args, train_dataset=rows)
    train(trainer)
    shown = trainer.processing_class.batch_decode(list(trainer.train_dataset["input_ids"]))
    assert len(shown) == len(rows) and all(text.rstrip().endswith("<|im_end|>") for text in shown)
    assert all(("<tools>" in text) == (tool_calls == "native") for text in shown)


def run_example(model, folder, monkeypatch, *flags):
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "argv", ["grpo.py", model, *flags])
    return runpy.run_path(str(EXAMPLE), run_name="__main__")


def flipping_model(folder):
    """It flips a tile of the first row, which loses nearly every game."""
    calls = ({"name": "flip", "arguments": {"row": 0, "col": col}} for col in range(3))
    return save_tiny_model(folder, [f"<tool_call>\n{json.dumps(c)}\n</tool_call>" for c in calls])


def levels_played(trainer):
    logs = trainer.state.log_history
    return [log["curriculum/shifting-pairs"] for log in logs if "reward" in log]


def test_the_example_resumes_with_its_curriculum_and_follows_it(tmp_path, monkeypatch, capsys):
    model = flipping_model(tmp_path / "model")
    first = run_example(model, tmp_path, monkeypatch, "--steps", "1", "--credit")
    assert re.search(r"^step 1: .*credit/mean -0.* reward -0", capsys.readouterr().out, re.M)
    assert levels_played(first["trainer"]) == [1]
    path = tmp_path / "outputs" / "grpo" / "checkpoint-1" / "trainer_state.json"
    state = json.loads(path.read_text())
    assert state["stateful_callbacks"]["Curriculum"] == first["curriculum"].state_dict()

    state["stateful_callbacks"]["Curriculum"]["estimates"]["shifting-pairs"] = 3.0
    path.write_text(json.dumps(state))
    second = run_example(model, tmp_path, monkeypatch, "--steps", "2", "--resume")
    assert levels_played(second["trainer"]) == [1, 3]
    assert second["curriculum"].state_dict()["estimates"] == {"shifting-pairs": 2.2}  # 8 losses.
    assert json.loads(second["trainer"].train_dataset[0]["options"]) == {"level": 2}


def test_the_example_trains_on_tool_calls(tmp_path, monkeypatch):
    brief = {"max_tool_calling_iterations": 2}  # This model calls on after the game is over.
    monkeypatch.setattr("trl.GRPOConfig", lambda out, **given: GRPOConfig(out, **given | brief))
    model = flipping_model(tmp_path / "model")
    trainer = run_example(model, tmp_path, monkeypatch, "--memory", "full", "--steps", "1")[
        "trainer"
    ]
    assert levels_played(trainer) == [1]
    assert trainer.state.log_history[0]["tools/failure_frequency"] == 0


@pytest.fixture
def experiment(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLE.parent)
    return importlib.import_module("learn_from_positions")


def run_experiment(experiment, folder, monkeypatch, flags):
    small = "--jobs 1 --seeds 1 --train-boards 30 --eval-boards 10 --grpo-steps 2 --batch 4"
    words = [*small.split(), *flags.split(), "--out", str(folder)]
    monkeypatch.setattr(sys, "argv", ["learn_from_positions.py", *words])
    experiment.main()
    return json.loads((folder / "results.json").read_text())


def test_the_experiment_trains_from_scratch_and_draws(experiment, tmp_path, monkeypatch):
    (run,) = run_experiment(experiment, tmp_path, monkeypatch, "--supervised-steps 60")
    assert [check["step"] for check in run["checks"]] == [0, 1, 2]
    assert all(0 < check["greedy"]["grade"] < 1 for check in run["checks"])
    assert (tmp_path / "positions.png").read_bytes().startswith(b"\x89PNG")


def test_the_experiment_takes_a_saved_model(experiment, tmp_path, monkeypatch):
    model = flipping_model(tmp_path / "model")
    flags = f"--model {model} --supervised-steps 1 --grpo-steps 1 --batch 1 --group 2"
    # The model flips at random, so it needs many positions to be sure of a sound move.
    (run,) = run_experiment(experiment, tmp_path, monkeypatch, f"{flags} --eval-boards 100")
    assert run["unseen_positions"] > 80
    for check in run["checks"]:  # This model writes no notes.
        assert 0 < check["sampled"]["grade"] == check["sampled"]["move"] / 2


def test_the_experiment_measures_what_it_says(experiment):
    rows, unseen = experiment.make_rows(0, SimpleNamespace(train_boards=30, eval_boards=10))
    _, tokenizer = experiment.load_model(None, rows)
    assert not {row["seed"] for row in rows} & {row["seed"] for row in unseen}
    for row in rows:
        position, prompt, reply = row["position"], row["prompt"], row["completion"][0]["content"]
        tokens = tokenizer.apply_chat_template(prompt + row["completion"], return_dict=False)
        assert tokenizer.decode(tokens) == prompt[-1]["content"] + reply + tokenizer.eos_token
        assert len(tokenizer.encode(reply)) < experiment.FROM_SCRATCH.reply_tokens

        before, _, after = re.split("</?notes>", prompt[-1]["content"])
        blanked = experiment.blank_notes(prompt)[-1]["content"]
        assert prompt[-1]["content"] != blanked == f"{before}<notes></notes>{after}"

        bare = re.sub(', "notes": ".*"', "", reply)
        assert (phantom_gym.grade(position, bare), experiment.grade_move(position, bare)) == (
            0.5,
            1,
        )


@pytest.mark.parametrize("flags", ["--group 1", "--train-boards 2", "--model no/such/folder"])
def test_the_experiment_refuses_bad_flags(experiment, tmp_path, monkeypatch, capsys, flags):
    with pytest.raises(SystemExit):
        run_experiment(experiment, tmp_path, monkeypatch, flags)
    assert "error: " in (last := capsys.readouterr().err.splitlines()[-1])
    assert flags.split()[0] in last or "--batch" in last


def test_the_tutorials_recipe_trains_a_model_and_grades_it(tmp_path, monkeypatch, capsys):
    def run(script, *flags):
        monkeypatch.setattr(sys, "argv", [script, *flags])
        return runpy.run_path(str(EXAMPLE.with_name(script)), run_name="__main__")

    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(EXAMPLE.parent)
    (first, *_) = Positions("shifting-pairs", eval_boards=1, level=1).rows("eval")
    model = save_tiny_model(tmp_path / "model", [first["completion"][0]["content"]])
    export = "dataset --demonstrations --scenario shifting-pairs -a level=1 --tool-calls text"
    with pytest.raises(SystemExit, match="0"):
        main([*export.split(), "--train", "2", "--eval", "1", "--out", "pairs"])
    trainer = run("finetune.py", "pairs/train.jsonl", "tuned", "--model", model)["trainer"]
    assert trainer.state.global_step == 3

    run("before_and_after.py", "tuned", "-n", "2", "--replies", "replies.jsonl")
    asked = [json.loads(line) for line in Path("replies.jsonl").read_text().splitlines()]
    assert len(asked) == 3 * 3 * 2 and asked[0]["grade"] == 1 > asked[1]["grade"]
    is_blank = ["<notes></notes>" in row["prompt"][-1]["content"] for row in asked[2:6]]
    assert is_blank == [False, False, True, True]
    assert "dark-lake, level 1, blanked, 2 boards: 0.000" in capsys.readouterr().out
