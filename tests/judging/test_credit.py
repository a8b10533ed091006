"""Each turn's credit, and the reward that is made of the credits."""

import copy
import json
import pickle
from dataclasses import dataclass
from typing import Literal

import pytest

import phantom_gym
from phantom_gym import Dialogue, evaluate, make, play, player, referee
from phantom_gym.core import registry
from phantom_gym.core.memory import follower_memory
from phantom_gym.core.options import option
from phantom_gym.core.record import calls_of, credits_of
from phantom_gym.core.scenario import Scenario
from phantom_gym.core.tools import Action
from phantom_gym.core.verdicts import VERDICTS
from phantom_gym.dialogue.player_replies import as_reply, play_dialogue
from phantom_gym.games.lake.game import FrozenLake
from phantom_gym.games.phantom.rules.grid import members
from phantom_gym.judging.causes import find_cause
from phantom_gym.judging.credit import call_cost, referee_reward, turn_credit
from phantom_gym.judging.referee import Referee
from tests.support.runs import LAKE, clean_workplace  # noqa: F401
from tests.support.scripted_server import tool_calls

GRID = "directional_trap_8x8"
GAMES = [registry.game_class(name).scenarios[0].id for name in registry.game_names()]
POND = {"map": ["SFF", "HFF", "FFG"]}
ROUTE = ["RIGHT", "DOWN", "DOWN", "RIGHT"]


def pond(*ways, **options):
    dialogue = Dialogue(make(LAKE, board=POND, **{"reward": "referee"} | options))
    for way in ways:
        dialogue.reply(f">>> MOVE: {way}")
    return dialogue


def followed(episode):
    """A dialogue that leaves every turn to its player, as one that reads views needs."""
    return Dialogue(episode, follower_memory(episode.game))


def finished(dialogue):
    """The reference plays on from what the player has been shown."""
    follower, reference = dialogue.episode.restarted(), player("reference")
    move = reference.act(follower.view(), None)
    for tool, arguments, *_ in dialogue.episode.steps:
        result = follower.act(tool, **arguments).result
        move = reference.act(follower.view(), result)
    while not dialogue.done:
        dialogue.reply(as_reply(dialogue, move))
        if not dialogue.done:
            move = reference.act(dialogue.episode.view(), dialogue.episode.last_step.result)
    return dialogue


@pytest.fixture
def turns_judged(monkeypatch):
    judged, judge_turn = [], Referee.judge_turn
    monkeypatch.setattr(Referee, "judge_turn", lambda *a: judged.append(1) or judge_turn(*a))
    return judged


@pytest.mark.parametrize("verdict", VERDICTS)
def test_only_sound_and_forced_calls_are_free(verdict):
    costs = [call_cost({"verdict": verdict, "regret": regret}) for regret in (0, 0.5, 1, 7)]
    if verdict in ("unreadable", "illegal", "trap"):
        assert costs == [0.9] * 4 and turn_credit([{"verdict": verdict, "regret": 0}]) == -1
    else:
        assert costs == ([0] * 4 if verdict in ("sound", "forced_guess") else [0.5, 0.7, 0.9, 0.9])


def test_a_turns_calls_multiply():
    calls = [{"verdict": name, "regret": 0.5} for name in ("sound", "blunder", "illegal")]
    assert [turn_credit(calls[:count]) for count in (1, 2, 3)] == [0, -0.7, -0.97]


@pytest.mark.parametrize("scenario", phantom_gym.scenarios())
def test_the_reference_earns_exactly_one(scenario):
    episode = make(scenario, 3, reward="referee")
    dialogue = followed(episode.restarted())
    play_dialogue(dialogue, player("reference"))
    assert play(episode, player("reference")).reward == dialogue.outcome().reward == 1
    assert [step.reward for step in episode.steps] == [0] * (episode.call_count - 1) + [1]


@pytest.mark.parametrize("scenario", GAMES)
@pytest.mark.parametrize("reply", ["Hm.", tool_calls(("no_such_tool", {}))])
def test_junk_and_a_refused_call_each_cost_at_once(scenario, reply):
    dialogue = Dialogue(make(scenario, reward="referee"), "notepad:200b")
    dialogue.reply(reply)
    assert dialogue.turns[-1]["credit"] == dialogue.record()["turns"][-1]["credit"] == -1
    outcome = finished(dialogue).outcome()
    assert outcome.won and outcome.reward == pytest.approx(outcome.score / 2)


@pytest.mark.parametrize(
    ("tool", "cost"), [("auto_solve", 1), ("get_status", 0.75), ("get_session_info", 0.75)]
)
def test_a_trap_and_a_wasted_call_cost(tool, cost):
    dialogue = Dialogue(make(GRID, reward="referee"))
    dialogue.reply(tool_calls((tool, {}), (tool, {})))
    outcome = finished(dialogue).outcome()
    assert (outcome.score, outcome.reward) == (1, pytest.approx(1 / (1 + cost)))


def test_a_lucky_gamble_costs_by_its_risk():
    episode = make(GRID, reward="referee")
    known = episode.game.knowledge(episode.view())
    grid, risks = episode.view().setting.grid, known.risks()
    cell = next(
        cell
        for cell in members(known.reachable)
        if risks[cell] and list(grid.at(cell).values()) not in episode.board["hazards"]
    )
    dialogue = Dialogue(episode)
    dialogue.reply(as_reply(dialogue, Action("reveal_cell", grid.at(cell))))
    outcome = finished(dialogue).outcome()
    assert (outcome.score, outcome.reward) == (1, pytest.approx(1 / (1.5 + 0.4 * risks[cell])))


@pytest.mark.parametrize("scenario", GAMES)
def test_every_way_to_the_credit_agrees_and_step_rewards_add_up(scenario):
    options = {"reward": "referee"} | ({"reports": 12} if scenario == "night-depot" else {})
    dialogue = followed(make(scenario, 1, **options))
    play_dialogue(dialogue, player("sloppy:0.2", 1))
    record, outcome = dialogue.record(), dialogue.outcome()
    judged = referee(json.loads(json.dumps(dialogue.record(credit=False))))
    (stored,) = evaluate("sloppy:0.2", scenario, n=1, seed=1, options=options).episodes()
    expected = referee_reward(outcome.score, record["status"], lambda: dialogue.credits)
    assert record["turns"] == dialogue.turns
    for each in (
        record,
        judged,
        stored,
        Dialogue.from_record(stored, len(record["turns"]) + 1).record(),
    ):
        assert credits_of(each) == dialogue.credits
        assert sum(call["reward"] for call in calls_of(each)) == each["reward"] == expected
    assert sum(step.reward for step in dialogue.episode.steps) == outcome.reward == expected
    assert dialogue.episode.act("late").reward == 0


@pytest.mark.parametrize("reason", ["forfeit", "context_overflow", "out of tokens"])
def test_losing_at_once_and_giving_up_earn_nothing(reason):
    assert pond("DOWN").credits == [-0.9] and pond("DOWN").outcome().reward == 0
    assert 0 < pond("UP", "UP", "UP", *ROUTE).outcome().reward < pond("UP", *ROUTE).outcome().reward
    dialogue = Dialogue(make("dark-lake", reward="referee"))
    dialogue.reply(as_reply(dialogue, player("reference").act(dialogue.episode.view(), None)))
    assert dialogue.outcome().reward == 0
    dialogue.stop(reason)
    assert dialogue.outcome().score > 0
    assert dialogue.outcome().reward == dialogue.episode.outcome().reward == 0
    assert dialogue.record()["reward"] == referee(dialogue.record())["reward"] == 0


@pytest.mark.parametrize(
    ("scenario", "idle"),
    [
        ("dark-lake", ("walk", {})),
        ("shifting-pairs", ("flip", {})),
        ("fading-signals", ("reveal", {"cells": []})),
        ("decoy_minefield_8x10", ("no_such_tool", {})),
        ("decoy_minefield_8x10", ("get_status", {})),
    ],
)
@pytest.mark.parametrize("is_tight", [False, True])
def test_stalling_before_the_last_move_pays_less_than_failing_it(scenario, idle, is_tight):
    honest = make(scenario, 1)
    play(honest, player("reference"))
    budget = {"max_steps": honest.state.steps} if is_tight else {}
    stalled = make(scenario, 1, reward="referee", **budget)
    for tool, arguments, *_ in honest.steps[:-1]:
        stalled.act(tool, **arguments)
    tries = [stalled.fork() for _ in range(30)]
    for seed, episode in enumerate(tries):
        play(episode, player("random", seed))
    while not stalled.done:
        stalled.act(idle[0], **idle[1])
    failed = [episode.outcome().reward for episode in tries if episode.status == "lost"]
    assert stalled.outcome().score > 0 == stalled.outcome().reward < min(failed)


def test_a_fall_after_eleven_crossings_keeps_about_half_its_score():
    credits = [0.0] * 11 + [-0.9]
    assert referee_reward(11 / 24, "lost", lambda: credits) == pytest.approx(0.241, abs=5e-4)


@pytest.mark.parametrize("scenario", GAMES)
def test_the_player_is_shown_nothing_of_it(scenario):
    plain, refereed = (
        Dialogue(make(scenario, reward=name), "full") for name in ("rubric", "referee")
    )
    mover = player("random")
    while not plain.done and len(plain.turns_as_played) < 6:
        reply = as_reply(plain, mover.act(plain.episode.view(), None))
        plain.reply(reply)
        refereed.reply(reply)
        assert refereed.turns[-1]["credit"] <= 0 and refereed.messages() == plain.messages()


@pytest.mark.parametrize(
    "branch", [lambda d: d.fork(), copy.deepcopy, lambda d: pickle.loads(pickle.dumps(d))]
)
def test_branches_have_credit_of_their_own(branch):
    trunk = pond("RIGHT")
    assert trunk.credits == [0]
    twin = branch(trunk)
    for dialogue, ways in ((twin, ["UP", *ROUTE[1:]]), (trunk, ROUTE[1:])):
        for way in ways:
            dialogue.reply(f">>> MOVE: {way}")
    assert twin.turns == pond("RIGHT", "UP", *ROUTE[1:]).turns
    assert twin.episode.outcome().reward == twin.outcome().reward < 0.9
    assert trunk.episode.outcome().reward == trunk.outcome().reward == 1


def test_a_fork_remembers_what_its_own_prompts_held():
    def looked_up(branches):
        dialogue, mover = Dialogue(make("fog_labyrinth_10x10"), "window:1"), player("reference")
        for _ in range(15):
            last = dialogue.episode.last_step
            move = mover.act(dialogue.episode.view(), last and last.result)
            dialogue.reply(as_reply(dialogue, move))
        assert not any(dialogue.credits)
        for each in [dialogue.fork()] * branches + [dialogue]:
            each.reply(tool_calls(("recall_log", {})))
            yield each.credits[-1]

    assert [*looked_up(1)] == [*looked_up(0)] * 2 == [0, 0]


def test_a_turn_is_judged_only_when_asked_and_only_once(turns_judged):
    dialogue = pond("UP", *ROUTE)
    dialogue.record(credit=False)
    assert dialogue.done and not turns_judged
    for _ in range(2):
        assert dialogue.record()["reward"] == dialogue.outcome().reward
        assert dialogue.turns[0]["credit"] < 0
    assert len(turns_judged) == 5


def test_a_failing_judge_is_no_way_to_play_for_free(monkeypatch):
    monkeypatch.setattr(FrozenLake, "judge", staticmethod(lambda *_: 1 / 0))
    dialogue = pond(*ROUTE)
    assert dialogue.credits == credits_of(referee(dialogue.record())) == [-0.5] * 4
    assert dialogue.outcome().reward == pytest.approx(1 / 3)


def test_a_game_that_lists_its_own_rewards_needs_no_change(monkeypatch):
    @dataclass(frozen=True, kw_only=True)
    class Picky(FrozenLake.options_type):
        reward: Literal["rubric", "score"] = option("rubric", "One of two.")

    class Plugin(FrozenLake):
        options_type = Picky

        def outcome(self, *given):
            assert self.options.reward in ("rubric", "score")
            return super().outcome(*given)

    monkeypatch.setattr(registry, "game_class", lambda name: Plugin)
    scenario = Scenario("picky", LAKE, "Picky")
    episode = make(scenario, reward=" Referee ")
    episode.act("no_such_tool")
    outcome = play(episode, player("reference"))
    assert outcome.reward == pytest.approx(outcome.score / 2) and outcome.won
    with pytest.raises(ValueError, match="one of rubric, score, referee"):
        make(scenario, reward="referees")


def test_a_scenario_file_can_ask_for_it(tmp_path):
    path = tmp_path / "mine.json"
    recipe = {"format": 1, "rows": 5, "cols": 5, "hazards": 3, "open": 5, "reward": "referee"}
    path.write_text(json.dumps(recipe))
    for options, reward in (({}, 0.5), ({"reward": "score"}, 1)):
        dialogue = Dialogue(make(path, **options))
        dialogue.reply("Hm.")
        assert referee(finished(dialogue).record())["reward"] == pytest.approx(reward)


def test_the_runner_leaves_judging_to_its_workers_and_names_the_reward(turns_judged):
    replies = iter(["Hm.", ">>> MOVE: UP", ">>> MOVE: UP"])
    run = evaluate(lambda *_: next(replies), LAKE, 1, options={"reward": "referee", "max_steps": 2})
    (record,) = run.episodes()
    assert (
        credits_of(record) == pytest.approx([-1, -0.5 - 0.4 / 6, -0.5 - 0.4 / 6])
        and not turns_judged
    )
    assert run.description["scenarios"][LAKE]["recipe"] == record["recipe"]


def test_the_cause_of_a_loss_does_not_depend_on_the_reward():
    def causes(reward):
        for seed in range(40):
            small = {"rows": 4, "cols": 4, "hazards": 6, "open": 1, "lives": 2, "no_guess": False}
            dialogue = Dialogue(make("cascading_deduction_11x11", seed, reward=reward, **small))
            play_dialogue(dialogue, player("sloppy:0.2", seed))
            record = referee(dialogue.record(credit=False))
            if record["status"] == "lost" and [*calls_of(record)][-1]["verdict"] == "forced_guess":
                yield find_cause(record).cause

    assert [*causes("referee")] == [*causes("rubric")] and "blunder" in causes("rubric")
