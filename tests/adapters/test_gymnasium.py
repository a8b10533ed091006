import json
import runpy
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import phantom_gym
from phantom_gym.adapters.gymnasium import PhantomGymEnv
from phantom_gym.core.errors import UsageError
from phantom_gym.core.tools import Action
from tests.support.work import functions_called

LAKE = "phantom_gym/frozen-lake-v0"
ONE_OF_EACH = ["fog_key_hunt_8x8", "frozen-lake", "ascii-grid-maze", "concentration"]
pytestmark = pytest.mark.filterwarnings("error::UserWarning")  # Gymnasium's checks only warn.


def make(name, **settings):
    return gymnasium.make(f"phantom_gym/{name}-v0", **settings)


def replies_of(player, name, seed, **options):
    episode = phantom_gym.make(name, seed, **options)
    phantom_gym.play(episode, phantom_gym.player(player))
    write = episode.game.reply_form.write
    return episode, [write(Action(step.tool, step.arguments), None) for step in episode.steps]


@pytest.mark.parametrize("name", phantom_gym.scenarios())
def test_every_scenario_passes_the_checker(name):
    check_env(make(name).unwrapped)


@pytest.mark.parametrize(
    "start",
    [
        f"import phantom_gym.adapters.gymnasium, gymnasium; name = {LAKE!r}",
        f"import gymnasium, phantom_gym; name = {LAKE!r}",
        f"import gymnasium; name = 'phantom_gym:{LAKE}'",
        f"import phantom_gym, gymnasium; name = 'phantom_gym.adapters.gymnasium:{LAKE}'",
    ],
)
def test_one_import_registers_the_ids(start):
    subprocess.run([sys.executable, "-c", f"{start}; gymnasium.make(name).reset()"], check=True)


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_a_seed_deals_the_board_of_make_and_opens_with_the_briefing(name):
    env = make(name)
    for seed in (7, 7, 8):
        observation, info = env.reset(seed=seed)
        episode = phantom_gym.make(name, seed)
        assert env.unwrapped.dialogue.episode.board == episode.board
        assert observation == f"{info['briefing']}\n\n{episode.view().text}"
        assert episode.briefing in info["briefing"]


@pytest.mark.parametrize("reward", ["rubric", "score"])
@pytest.mark.parametrize("player", ["reference", "random"])
@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_rewards_add_up_to_the_episodes_and_none_comes_after_the_end(name, player, reward):
    episode, replies = replies_of(player, name, 3, reward=reward)
    env = make(name, reward=reward)
    env.reset(seed=3)
    _, rewards, terminated, truncated, infos = zip(*map(env.step, replies), strict=True)

    assert sum(rewards) == pytest.approx(env.unwrapped.dialogue.outcome().reward)
    assert [info["step_reward"] for info in infos] == [step.reward for step in episode.steps]
    assert infos[-1]["score"] == episode.outcome().score
    assert not any(terminated[:-1] + truncated[:-1])
    out_of_steps = episode.status == "truncated"
    assert (terminated[-1], truncated[-1]) == (not out_of_steps, out_of_steps)
    assert env.step(replies[0])[1:4] == (0.0, not out_of_steps, out_of_steps)


def test_the_budget_truncates_but_a_win_on_its_last_step_terminates():
    _, replies = replies_of("reference", "frozen-lake", 0)
    for budget, ending in [(len(replies), (True, False)), (len(replies) - 1, (False, True))]:
        env = gymnasium.make(LAKE, max_steps=budget)
        env.reset(seed=0)
        assert [env.step(reply) for reply in replies[:budget]][-1][2:4] == ending


def test_unreadable_actions_show_the_form_and_then_forfeit():
    env = gymnasium.make(LAKE)
    env.reset(seed=0)
    for action in ("", "\ud800 🙂", "x" * 2_000_000):
        observation, reward, terminated, _, _ = env.step(action)
        assert ">>> MOVE:" in observation
        assert (reward, terminated) == (0.0, False)
    *_, terminated, truncated, info = env.step("no")
    assert (terminated, truncated, info["status"]) == (True, False, "forfeit")


@pytest.mark.parametrize("memory", ["full", "notepad:50"])
@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_sampled_actions_are_readable(name, memory):
    env = make(name, memory=memory)
    env.reset(seed=1)
    env.action_space.seed(0)
    while not any(env.step(env.action_space.sample())[2:4]):
        pass
    turns = env.unwrapped.dialogue.record()["turns"]
    assert all(call["tool"] for turn in turns for call in turn["calls"])


def test_a_notepad_comes_back_in_the_observation():
    env = make("concentration", memory="notepad:50")
    env.reset(seed=0)
    assert "<notes>é {1}</notes>" in env.step('{"row": 0, "col": 1, "notes": "é {1}"}')[0]


@pytest.mark.parametrize("name", ["shifting-pairs", "dark-lake", "fading-signals"])
def test_a_ladder_keeps_its_notepad_unless_another_memory_is_named(name):
    for env in (make(name), PhantomGymEnv(name), make(name, memory=None)):
        assert "at most 200 bytes" in env.reset(seed=0)[0]
        form = env.unwrapped.dialogue.episode.game.reply_form
        observation = env.step(form.write(form.example, "é" * 101))[0]
        assert f"<notes>{'é' * 100}</notes>" in observation
    assert "<notes>" not in make(name, memory="full").reset(seed=0)[0]
    assert "<notes>" not in make("concentration").reset(seed=0)[0]


def test_boards_that_look_alike_give_the_same_observation_and_info():
    env = make("concentration")
    first, second = ((env.reset(seed=seed), env.step("?")) for seed in (1, 2))
    assert first == second


@pytest.mark.parametrize(
    ("mode", "settings"),
    [("sync", {}), ("async", {}), ("async", {"shared_memory": False}), ("async", {"copy": False})],
)
def test_vector_environments_agree_with_single_ones(mode, settings):
    name, options = "ascii-grid-maze", {"map_width": 5, "max_steps": 3}
    envs = gymnasium.make_vec(f"phantom_gym/{name}-v0", 2, mode, settings, **options)
    singles = [make(name, **options) for _ in range(2)]
    try:
        opening = [env.reset(seed=10 + index)[0] for index, env in enumerate(singles)]
        assert list(envs.reset(seed=10)[0]) == opening
        for _ in range(3):
            actions = envs.action_space.sample()
            alone = [env.step(action)[:4] for env, action in zip(singles, actions, strict=True)]
            *together, info = envs.step(actions)
            assert list(zip(*together, strict=True)) == alone
        assert list(info["status"]) == ["truncated"] * 2

        envs.set_attr("options", {"map_width": 7})
        expected = [env.reset(options={"map_width": 7, "max_steps": None})[0] for env in singles]
        assert list(envs.step(actions)[0]) == expected
    finally:
        envs.close()


@pytest.mark.parametrize("name", phantom_gym.scenarios())
def test_renders_show_the_view_in_frames_of_one_size(name):
    text, picture = make(name, render_mode="ansi"), make(name, render_mode="rgb_array")
    text.reset(seed=2), picture.reset(seed=2)
    first = picture.render()
    episode, replies = replies_of("reference", name, 2)
    for reply in replies:
        text.step(reply), picture.step(reply)
    assert text.render() == episode.view().text
    last = picture.render()
    assert (last.dtype, last.shape) == (np.uint8, first.shape)
    assert (last != first).any()


def test_reset_options_hold_for_one_episode():
    env = gymnasium.make(LAKE, grid_size=5)
    for options, size in [({"grid_size": np.int64(6)}, 6), (None, 5)]:
        env.reset(seed=1, options=options)
        assert len(env.unwrapped.dialogue.episode.view().data["cells"]) == size


def test_resets_without_a_seed_avoid_the_evaluation_boards():
    def overlap(held_out):
        env = gymnasium.make(LAKE, grid_size=3, num_eval_examples=held_out)
        env.reset(seed=0)
        dealt = [(env.reset(), env.unwrapped.dialogue.episode.board)[1] for _ in range(100)]
        evaluation = [phantom_gym.make("frozen-lake", s, grid_size=3).board for s in range(20)]
        return sum(board in evaluation for board in dealt)

    assert overlap(0) > 0
    assert overlap(20) == 0


def test_a_scenario_file_is_played_through_the_class(tmp_path):
    path = tmp_path / "small.json"
    path.write_text(json.dumps({"format": 1, "rows": 5, "cols": 5, "hazards": 3, "open": 4}))
    assert PhantomGymEnv(path).reset(seed=4)[0].endswith(phantom_gym.make(path, 4).view().text)


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda: gymnasium.make(LAKE, gridsize=3), "Did you mean 'grid_size'"),
        (lambda: gymnasium.make(LAKE, grid_size=65), "from 2 to 64"),
        (lambda: gymnasium.make(LAKE, memory="all"), "memory must be"),
        (lambda: gymnasium.make(LAKE, num_eval_examples=-1), "num_eval_examples must be"),
        (lambda: PhantomGymEnv("frozen-lake", "svg"), "ansi, rgb_array"),
        (lambda: gymnasium.make(LAKE).reset(seed=-1), "seed must be"),
        (lambda: gymnasium.make(LAKE).reset(options=[1]), "options must be a dict"),
        (lambda: [(env := gymnasium.make(LAKE)).reset(), env.step(2)], "such as '>>> MOVE: "),
    ],
)
def test_wrong_use_names_the_fix(use, message):
    with pytest.raises(UsageError, match=message):
        use()


def test_the_example_runs(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "gymnasium_loop.py"))
    scores = [float(line.split()[-1]) for line in capsys.readouterr().out.splitlines()]
    assert len(scores) == 3
    assert scores[0] > scores[2]


def test_the_action_space_follows_new_options():
    env = PhantomGymEnv("concentration", pairs=18)

    def rows():
        return {json.loads(env.action_space.sample())["row"] for _ in range(300)}

    env.action_space.seed(0)
    env.options = {"pairs": 2}
    env.reset(seed=0)
    assert rows() == {0, 1}
    env.reset(seed=0, options={"pairs": 18})
    assert rows() == set(range(6))


def test_a_late_step_takes_no_more_work_than_an_early_one():
    env = PhantomGymEnv("frozen-lake", max_steps=1000)
    env.reset(seed=0)
    work = [functions_called(lambda: env.step(">>> MOVE: UP")) for _ in range(900)]
    assert work[-1] <= work[50]


def test_a_steps_credit_is_that_of_its_reply_and_not_of_the_automatic_turns_after_it():
    env = PhantomGymEnv("night-depot", reward="referee")
    env.reset(seed=0)
    env.action_space.seed(0)
    credits = []
    while not env.dialogue.done:
        credits.append(env.step(env.action_space.sample())[-1]["credit"])
    turns = env.dialogue.record()["turns"]
    assert credits == [turn["credit"] for turn in turns if not turn.get("automatic")]
    assert any(credits) and len(credits) < len(turns)
