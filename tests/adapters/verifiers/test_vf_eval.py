"""The real vf-eval of both APIs, against a scripted server."""

import json
import shlex
from typing import NamedTuple

import pytest

import phantom_gym
from phantom_gym.cli import main
from phantom_gym.core.registry import game_class
from phantom_gym.dialogue.player_replies import as_reply
from tests.support.scripted_server import Reply, failure, scripted_server, tool_calls
from tests.support.vf_eval import APIS, flags, rollouts, saved_file, vf_eval

pytestmark = pytest.mark.integration

ENVIRONMENT_ONLY = ("seed", "memory", "num_train_examples", "num_eval_examples")


class Case(NamedTuple):
    command: str
    """As the docs give it for the classic API."""
    boards: int
    """For each scenario."""
    seed: int = 0
    defaults: dict = {}  # noqa: RUF012
    """The options in which the environment differs from `phantom-gym eval`."""

    @property
    def settings(self):
        return json.loads(shlex.split(self.command)[-1])

    @property
    def options(self):
        return self.defaults | {k: v for k, v in self.settings.items() if k not in ENVIRONMENT_ONLY}


CASES = {
    "frozen-lake": Case(
        """-s frozen-lake -m MODEL -n 10 -r 3 -a '{"grid_size": 10, "provide_neighbor_info": true,
        "use_memory": 5, "use_chess_notation": true}'""",
        boards=10,
        seed=42,
    ),
    "ascii-grid-maze": Case(
        """ascii-grid-maze -m MODEL -n 20 -r 3 -t 1024 -T 0.7 -a '{"num_train_examples": 2000,
        "num_eval_examples": 20, "map_width": 20, "seed": 0, "descriptive": false,
        "damage_multiplier": 5, "death_penalty": -1000.0}'""",
        boards=20,
        defaults={"reward": "published"},
    ),
    "concentration": Case(
        """concentration -m MODEL -n 3 -r 1 -a '{"pairs": 5, "seed": 7,
        "reward": "referee"}'""",
        boards=3,
        seed=7,
    ),
    "phantom-grid": Case(
        """phantom-grid -m MODEL -n 10 -r 1 -a '{"memory": "window:2", "reward": "openenv"}'""",
        boards=1,
    ),
    "dark-lake": Case("""dark-lake -m MODEL -n 2 -r 1 -a '{"level": 5}'""", boards=2),
    "shifting-pairs": Case("""shifting-pairs -m MODEL -n 2 -r 1 -a '{"level": 5}'""", boards=2),
    "fading-signals": Case("""fading-signals -m MODEL -n 2 -r 1 -a '{"level": 4}'""", boards=2),
    "hazard-odds": Case("""hazard-odds -m MODEL -n 2 -r 1 -a '{"signal": "range"}'""", boards=2),
}
SLOW = ("shifting-pairs", "fading-signals", "hazard-odds")
"""Each run starts a process. These go through the same code as the others."""


def prompt_key(messages, tools):
    """All that the model is shown. Clients differ in how they echo its own thinking."""
    shown = [(m["role"], m["content"]) for m in messages if m["role"] != "assistant"]
    return json.dumps([shown, len(messages), tools or []], sort_keys=True)


def rehearse(game, case):
    """A flawed player's reply to each prompt that it will meet."""
    script, games = {}, 0
    for seed in range(case.seed, case.seed + case.boards):
        for scenario in game_class(game).scenarios:
            episode = phantom_gym.make(scenario.id, seed, **case.options)
            dialogue = phantom_gym.Dialogue(episode, case.settings.get("memory"))
            reference, turn = phantom_gym.player("reference"), 0
            best = reference.act(episode.view(), None)
            # The later boards are given up early: before the one move, in a game that has one.
            patience = (-1 if game == "hazard-odds" else 2) if games else 1000
            while not dialogue.done:
                good = as_reply(dialogue, best, f"turn {turn}", call_id=f"call_{turn}")
                flaws = [Reply("Let me think."), Reply(""), Reply(good, "length")]
                slips = turn > patience or turn in (1, 3, 5)
                reply = flaws[turn % 3] if slips else Reply(good)
                reply = script.setdefault(prompt_key(dialogue.messages(), dialogue.tools), reply)
                before, turn = episode.last_step, turn + 1
                dialogue.reply(reply.message, finish_reason=reply.finish_reason)
                if episode.last_step is not before and not dialogue.done:
                    best = reference.act(episode.view(), episode.last_step.result)
            games += 1
    return script


def substance(record):
    turns = [(turn["shown"], turn["notes"], turn["calls"]) for turn in record["turns"]]
    kept = ("status", "score", "reward", "metrics", "board", "memory", "options")
    return json.loads(json.dumps({key: record[key] for key in kept} | {"turns": turns}))


@pytest.fixture(
    scope="module",
    params=[pytest.param(game, marks=[pytest.mark.slow] * (game in SLOW)) for game in CASES],
)
def played(request, tmp_path_factory):
    """A game, a server that knows its prompts, and what `phantom-gym eval` makes of them."""
    game, case = request.param, CASES[request.param]
    script = rehearse(game, case)

    def answer(request):
        key = prompt_key(request.messages, request.body.get("tools"))
        return script.get(key) or failure(400, "this prompt was not rehearsed")

    out = tmp_path_factory.mktemp("eval")
    with scripted_server(answer) as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPENAI_API_KEY", "unused")
        patch.chdir(out)
        memory = ["--memory", case.settings["memory"]] if "memory" in case.settings else []
        words = f"eval -m openai/MODEL --scenario {game} -n {case.boards} --seed {case.seed}"
        place = ["--base-url", server.url, "--run-id", "same"]
        with pytest.raises(SystemExit) as exit_:
            main([*words.split(), "-a", json.dumps(case.options), *memory, *place])
        assert exit_.value.code == 0
        patch.undo()
        run = phantom_gym.load_run(out / "outputs" / "runs" / "same")
        records = {(record["scenario"], record["seed"]): record for record in run.episodes()}
        assert len(records) == case.boards * len(game_class(game).scenarios)
        assert {"won", "forfeit"} <= {record["status"] for record in records.values()}
        yield game, server, records


@pytest.mark.parametrize("api", APIS)
def test_vf_eval_gives_the_rewards_of_phantom_gym_eval(played, api, tmp_path):
    game, server, expected = played
    case = CASES[game]
    if api == "classic":
        arguments = shlex.split(case.command)
        repeats = int(arguments[arguments.index("-r") + 1])
        if "-s" not in arguments:  # Starting its worker processes is slow, and once is enough.
            arguments += ["-s", "--disable-env-server"]
    else:
        repeats = 2 if game == "concentration" else 1
        arguments = [game, "-m", "MODEL", "-n", str(len(expected)), "-r", str(repeats)]
        arguments += flags(api, case.settings)

    path = saved_file(vf_eval(api, arguments, server.url, tmp_path), tmp_path)

    saved = rollouts(path)
    assert len(saved) == len(expected) * repeats
    for rollout in saved:
        record = rollout["info"]["record"]
        wanted = expected[record["scenario"], record["seed"]]
        assert not rollout["failed"]
        assert rollout["reward"] == wanted["reward"]
        assert rollout["metrics"]["score"] == wanted["score"]
        for name in game_class(game).reward_parts:
            assert rollout["metrics"][name] == wanted["metrics"][name]
        assert substance(record) == substance(wanted)
        assert record["player"] == "MODEL"

    opened = list(phantom_gym.load_run(path).episodes())
    assert sorted((r["scenario"], r["seed"], r["rollout"]) for r in opened) == sorted(
        (*board, rollout) for board in expected for rollout in range(repeats)
    )
    assert all(substance(r) == substance(expected[r["scenario"], r["seed"]]) for r in opened)

    if game == "frozen-lake":
        won = next(r["info"] for r in saved if r["metrics"]["won"])
        episode = phantom_gym.make(game, won["record"]["seed"], **case.options)
        for move in won["move_history"]:
            assert episode.act("move", direction=move["action"]).reward == move["reward"]
            assert move["position"] == episode.view().data["position"]
            assert move["board"] == episode.view().text
        assert episode.status == "won"


def flip(notes):
    return json.dumps({"row": 0, "col": 1, "notes": notes})


@pytest.mark.parametrize("api", APIS)
def test_faults_full_contexts_limits_and_odd_replies_are_told_apart(api, tmp_path):
    after_notes = {
        "fault": failure(500, x_should_retry="false"),
        "vllm": failure(400, "This model's maximum context length is 8 tokens."),
        "llama": failure(400, "request (9 tokens) exceeds the available context size (8 tokens)"),
        "odd": tool_calls(("flip", {"row": 10**30, "col": 1, "notes": "endless \ud800"})),
        "endless": flip("endless"),
    }
    openings = [flip(notes) for notes in after_notes]

    def answer(request):
        notes = request.last_text.split("<notes>")[1].split("</notes>")[0]
        return after_notes[notes.split()[0]] if notes else openings.pop()

    arguments = ["concentration", "-m", "MODEL", "-n", "5", "-r", "1"]
    if api == "classic":
        arguments += ["-s", "-d", "-x", '{"max_turns": 4}']
        arguments += flags(api, {"system_prompt": "Be brief."})
    else:
        (tmp_path / "system.txt").write_bytes(b"\xef\xbb\xbfBe brief.\r\n")
        arguments += ["--no-rich", "--env.player.runtime.type", "subprocess"]
        arguments += ["--env.player.max-turns", "4", "--env.taskset.show-mismatch"]
        arguments += flags(api, {"system_prompt": "system.txt", "split": "train"})
    with scripted_server(answer) as server:
        path = saved_file(vf_eval(api, arguments, server.url, tmp_path), tmp_path)

    saved = {r["info"]["record"]["turns"][0]["notes"]: r for r in rollouts(path)}
    records = {notes: rollout["info"]["record"] for notes, rollout in saved.items()}
    assert {notes: (r["status"], len(r["turns"])) for notes, r in records.items()} == {
        "fault": ("error", 1),
        "vllm": ("context_overflow", 1),
        "llama": ("context_overflow", 1),
        "odd": ("truncated", 4),
        "endless": ("truncated", 4),
    }
    assert [notes for notes, rollout in saved.items() if rollout["failed"]] == ["fault"]
    assert [notes for notes, r in saved.items() if "score" not in r["metrics"]] == ["fault"]
    assert "scripted failure" in records["fault"]["error"]
    assert records["odd"]["turns"][1]["calls"][0]["verdict"] == "illegal"
    assert records["odd"]["usage"] == {"prompt_tokens": 400, "completion_tokens": 40}
    assert all((record["seed"] >= 2**32) == (api == "0.4") for record in records.values())
    assert all(r.messages[0]["content"].startswith("Be brief.\n\nYou") for r in server.requests)
    assert sorted(d.status for d in phantom_gym.load_run(path).digests()) == sorted(
        record["status"] for record in records.values()
    )
