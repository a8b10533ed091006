import inspect
import subprocess
import sys
from functools import partial

import pytest

import phantom_gym
from phantom_gym.adapters.trl import EnvironmentFactory, RolloutFunc
from phantom_gym.core.errors import UsageError
from phantom_gym.judging.records import referee

SCENARIOS = phantom_gym.scenarios()
whole_history = partial(EnvironmentFactory, memory="full")


def row(scenario, seed):
    return {"prompt": [], "split": "eval", "scenario": scenario, "seed": seed, "options": "{}"}


def played(player, scenario, seed):
    episode = phantom_gym.make(scenario, seed)
    phantom_gym.play(episode, phantom_gym.player(player))
    return episode


def repeat(env, steps):
    return [getattr(env, step.tool)(**step.arguments) for step in steps]


def test_importing_loads_no_training_library():
    heavy = "{'torch', 'trl', 'transformers', 'datasets'}"
    code = f"import sys, phantom_gym.adapters.trl; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_the_public_methods_are_the_games_tools(scenario):
    members = inspect.getmembers(type(whole_history(scenario)()), inspect.isfunction)
    tools = {tool.name for tool in phantom_gym.make(scenario).tools}
    assert {name for name, _ in members if name[0] != "_"} == tools | {"reset", "get_reward"}


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_pooled_environment_carries_nothing_over(scenario):
    factory = whole_history(scenario, reward="rubric")
    won, steps = played("reference", scenario, 1), played("random", scenario, 2).steps

    def experience(env):
        opening = env.reset(**row(scenario, 2)), env.get_reward()
        return opening, repeat(env, steps), env.get_reward(), env.record

    fresh, pooled = experience(factory()), factory()
    for earlier in (won.steps, won.steps[:3], []):
        pooled.reset(**row(scenario, 1))
        repeat(pooled, earlier)
        assert experience(pooled) == fresh


@pytest.mark.parametrize("reward", ["score", "rubric"])
@pytest.mark.parametrize("player", ["reference", "random"])
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_calls_after_the_end_earn_nothing_and_show_nothing(scenario, player, reward):
    env = whole_history(scenario, reward=reward)()
    env.reset(**row(scenario, 2))
    episode = played(player, scenario, 2)
    assert "The game is over" in repeat(env, episode.steps)[-1]
    earned, record = env.get_reward(), env.record
    assert earned == getattr(episode.outcome(), "score" if reward == "score" else "reward")

    answers = repeat(env, played("reference", scenario, 2).steps)
    answers += [getattr(env, tool.name)(**tool.example) for tool in episode.tools]
    assert set(answers) == {"The game is over. Make no more calls."}
    assert (env.get_reward(), env.record) == (earned, record)


def test_environments_of_one_factory_play_apart():
    factory = EnvironmentFactory("frozen-lake")
    busy, idle = factory(), factory()
    busy.reset(**row("frozen-lake", 0)), idle.reset(**row("frozen-lake", 0))
    repeat(busy, played("reference", "frozen-lake", 0).steps)
    assert (busy.get_reward(), idle.get_reward()) == (1.0, 0.0)  # The score, by default.
    assert (busy.record["status"], idle.record["status"]) == ("won", "forfeit")
    assert {t["calls"][0]["verdict"] for t in referee(busy.record)["turns"]} == {"sound"}


def test_a_failed_reset_does_not_pay_for_the_last_episode():
    env = EnvironmentFactory("frozen-lake")()
    env.reset(**row("frozen-lake", 0))
    repeat(env, played("reference", "frozen-lake", 0).steps)
    with pytest.raises(UsageError, match=r"\.dataset\(\)"):
        env.reset(prompt=[])
    with pytest.raises(UsageError, match="No episode"):
        env.get_reward()


def test_the_game_answers_wrong_arguments_and_restarts_itself():
    env = EnvironmentFactory("phantom-grid")()
    env.reset(**row("partial_intel_9x9", 0))
    assert "needs the argument col" in env.reveal_cell(row=1)
    assert "has no argument 'self'" in env.reveal_cell(self=1, row=1, col=1)
    assert "one try" in env.reset_scenario()
    assert env.episode.state.steps == 2
    assert "error" not in env.submit_solution(flagged_positions="[[3,5]]")


def test_training_rows_share_no_board_with_evaluation_rows():
    factory = EnvironmentFactory("frozen-lake", num_train_examples=2000)
    env = factory()
    train, evaluation = (
        [(env.reset(**each), str(env.episode.board))[1] for each in factory.dataset(split)]
        for split in ("train", "eval")
    )
    assert (len(train), len(evaluation)) == (2000, 20)
    assert not set(train) & set(evaluation)


def test_one_dataset_holds_the_rungs_of_a_curriculum():
    from datasets import concatenate_datasets

    factory = EnvironmentFactory("frozen-lake", grid_size=5, system_prompt="Be brief.")
    rungs = [factory.dataset(num_train_examples=2, grid_size=3), factory.dataset().take(1)]
    env, sizes = factory(), []
    for each in concatenate_datasets(rungs):
        env.reset(**each)
        sizes.append(len(env.episode.view().data["cells"]))
        assert each["prompt"][0] == {"role": "system", "content": "Be brief."}
    assert sizes == [3, 3, 5]


def test_a_list_of_levels_gives_one_mixed_dataset():
    factory = whole_history("dark-lake", level=[1, 2], num_eval_examples=2)
    env, levels = factory(), []
    for each in [*factory.dataset("eval"), *factory.dataset("eval", level=[3, 4])]:
        env.reset(**each)
        levels.append(env.episode.game.options.level)
    assert levels == [1, 2, 3, 4]


def test_the_board_can_be_shown_as_svg():
    env = EnvironmentFactory("frozen-lake", observation="svg")()
    assert env.reset(**row("frozen-lake", 3)).endswith(
        phantom_gym.make("frozen-lake", 3).view().svg
    )


@pytest.mark.parametrize("memory", ["notepad:100", "window:2", "perfect"])
def test_only_the_whole_history_is_taken(memory):
    with pytest.raises(UsageError, match="use RolloutFunc or verifiers"):
        EnvironmentFactory("concentration", memory=memory)


@pytest.mark.parametrize(
    "game", ["dark-lake", "shifting-pairs", "fading-signals", "concentration", "night-depot"]
)
def test_a_game_that_tests_memory_gets_the_whole_history_only_on_request(game):
    with pytest.raises(UsageError, match=r'no memory would be trained.*memory="full"'):
        EnvironmentFactory(game)
    assert EnvironmentFactory(game, memory=" Full").dataset("eval")


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda: EnvironmentFactory("frozen-lak"), "Did you mean 'frozen-lake'"),
        (lambda: EnvironmentFactory("frozen-lake,concentration"), "belongs to concentration"),
        (lambda: EnvironmentFactory("concentration", pairs=1), "from 2 to 200"),
        (lambda: EnvironmentFactory("frozen-lake", observation="image"), "text or svg"),
        (lambda: EnvironmentFactory("frozen-lake", tool_calls="text"), "use RolloutFunc"),
        (lambda: EnvironmentFactory("frozen-lake").dataset("test"), "train, eval"),
        (lambda: EnvironmentFactory("frozen-lake").dataset(memory="perfect"), "Unknown option"),
        (lambda: EnvironmentFactory("frozen-lake", grid_size=2).dataset(), "too few boards"),
        (lambda: RolloutFunc("night-depot", samples_per_episode=2), "Name another"),
        (lambda: RolloutFunc("frozen-lake", samples_per_episode=0), "from 1"),
        (lambda: RolloutFunc("frozen-lake", samples_per_episode=2, memory="pad"), "memory must"),
        (lambda: RolloutFunc("frozen-lake", samples_per_episode=2, tool_calls="native"), "in text"),
    ],
)
def test_wrong_use_names_the_fix(use, message):
    with pytest.raises(UsageError, match=message):
        use()


@pytest.mark.parametrize(("reward", "is_paid"), [("score", True), ("referee", False)])
def test_a_model_that_stops_calling_has_forfeited(reward, is_paid):
    factory = whole_history("dark-lake", reward=reward, num_eval_examples=1)
    env = factory()
    env.reset(**factory.dataset("eval")[0])
    env.walk(**phantom_gym.player("reference").act(env.episode.view(), None).arguments)
    assert env.record["score"] > 0
    assert env.get_reward() == env.record["reward"] == is_paid * env.record["score"]
