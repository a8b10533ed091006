import asyncio

import pytest

import phantom_gym
from phantom_gym.core.errors import UsageError
from phantom_gym.server.session import Session
from phantom_gym.server.workers import Workers

TRAP = "directional_trap_8x8"


class Seat:
    """A session, called without `await`."""

    def __init__(self, **reset):
        self.session = Session()
        self.opening = self.reset(**reset)

    def reset(self, **reset):
        return asyncio.run(self.session.reset(**reset))

    def __call__(self, tool, **arguments):
        return asyncio.run(self.session.call(tool, arguments))

    def play(self, scenario, seed):
        episode = phantom_gym.make(scenario, seed)
        phantom_gym.play(episode, phantom_gym.player("reference"))
        return episode, [self(step.tool, **step.arguments) for step in episode.steps]


def test_the_lobby_has_no_game_until_one_is_loaded():
    seat = Seat()
    assert len(seat.session.tools) == 18
    for tool in ("reveal_cell", "reset_scenario"):
        assert "No game is loaded" in seat(tool).result["error"]
    assert "Did you mean 'list_scenarios'" in seat("list_scenario").result["error"]
    assert seat("get_session_info").result["scenario_id"] is None


@pytest.mark.parametrize(
    ("reset", "load", "seed"), [({}, {}, 0), ({"seed": 7}, {}, 7), ({"seed": 7}, {"seed": "9"}, 9)]
)
def test_a_load_takes_its_own_seed_or_the_resets(reset, load, seed):
    start = phantom_gym.make(TRAP, seed)
    loaded = Seat(**reset)("load_scenario", scenario_id=TRAP.upper(), **load)
    assert (loaded.briefing, loaded.view.text) == (start.briefing, start.view().text)


def test_only_the_first_game_played_earns_positive_rewards():
    seat = Seat()
    seat("load_scenario", scenario_id="frozen-lake")  # Loaded, but never played.
    assert not seat("load_scenario", scenario_id=TRAP).practice
    episode, first = seat.play(TRAP, 0)
    assert [answer.reward for answer in first] == [step.reward for step in episode.steps]
    assert first[-1].outcome["reward"] == episode.outcome().reward

    restarted = seat("reset_scenario")
    assert restarted.practice and not restarted.done and restarted.outcome is None
    _, second = seat.play(TRAP, 0)
    assert {(answer.reward, answer.practice) for answer in second} == {(0, True)}
    assert second[-1].outcome == first[-1].outcome

    seat.reset()
    seat("load_scenario", scenario_id=TRAP)
    assert seat.play(TRAP, 0)[1][-1].reward == first[-1].reward > 0


def test_a_restart_after_a_look_earns_nothing_and_still_pays_penalties():
    seat = Seat()
    seat("load_scenario", scenario_id=TRAP)
    seat("get_status")
    for _ in range(2):  # The second load, of an unplayed game, must not clear the mark.
        seat("load_scenario", scenario_id=TRAP, seed=1)
    assert seat("auto_solve").reward == -0.1
    assert max(answer.reward for answer in seat.play(TRAP, 1)[1]) == 0


def test_session_tools_in_the_lobby_are_free_and_show_no_flash_again():
    seat = Seat()
    assert seat("load_scenario", scenario_id="flash_fade_minefield_7x7").view.data["flashes"]
    answers = [seat(tool) for tool in ("get_session_info", "list_scenarios") * 15]
    answers += [seat("load_scenario", scenario_id="nope"), seat("load_scenario")]
    answers += [seat("load_scenario", scenario_id=TRAP, seed=-1)]
    assert all("error" in answer.result for answer in answers[-3:])
    assert {(answer.view, answer.reward) for answer in answers} == {(None, 0)}
    assert seat.session.info["steps"] == 0
    assert seat.session.info["scenario_id"] == "flash_fade_minefield_7x7"


def test_a_scored_episode_gives_no_second_try():
    seat = Seat(scenario=TRAP, seed=3)
    assert "error" not in seat("load_scenario", scenario_id=TRAP).result
    seat("get_status")
    for tool, arguments in (("reset_scenario", {}), ("load_scenario", {"scenario_id": TRAP})):
        assert "one try" in seat(tool, **arguments).result["error"]
    assert seat("submit_solution").done
    late = seat("reset_scenario")
    assert (late.result, late.reward, late.done) == ({"error": "The game is over."}, 0, True)


@pytest.mark.parametrize(
    ("reset", "words"),
    [
        ({"scenario": TRAP, "options": {"layout": ["..", ".X"]}}, "takes no layout"),
        ({"scenario": TRAP, "options": {"board": {}}}, "takes no board"),
        ({"scenario": TRAP, "options": "{}"}, "must be an object"),
        ({"scenario": ["x"]}, "must be a scenario's id"),
        ({"options": {"max_steps": 5}}, "belong to a scenario"),
        ({"seed": True}, "seed must be"),
    ],
)
def test_wrong_resets(reset, words):
    with pytest.raises(UsageError, match=words):
        Seat(**reset)


def test_refused_calls_cannot_fill_the_memory():
    seat = Seat(scenario="frozen-lake", options={"max_steps": 1000})
    answers = [seat("move", direction="x" * 900_000) for _ in range(5)]
    assert [answer.done for answer in answers] == [False] * 4 + [True]
    assert "over 4 MB" in answers[-1].result["error"]
    assert answers[-1].outcome["status"] == "forfeit"


def test_results_cannot_fill_the_memory(monkeypatch):
    monkeypatch.setattr("phantom_gym.server.session.MAX_RESULT_TEXT", 20_000)
    seat = Seat(scenario=TRAP)
    last = next(answer for _ in range(9) if (answer := seat("get_board_view")).done)
    assert "results of its calls" in last.result["error"] and last.outcome["status"] == "forfeit"


def test_a_long_list_of_verdicts_is_sent_once(monkeypatch):
    monkeypatch.setattr("phantom_gym.server.session._MAX_REPEATED_VERDICTS", 1)
    seat = Seat(scenario=TRAP, verdicts=True)
    _, last, late = seat("get_status"), seat("submit_solution"), seat("get_status")
    assert len(last.outcome.pop("verdicts")) == 2 and late.outcome == last.outcome


def test_calls_sent_together_run_in_order():
    class Slow(Workers):
        async def deal(self, *order):
            await asyncio.sleep(0)
            return await super().deal(*order)

    async def play(session):
        load = session.call("load_scenario", {"scenario_id": "frozen-lake"})
        return await asyncio.gather(load, session.call("move", {"direction": "UP"}))

    assert not any("error" in answer.result for answer in asyncio.run(play(Session(Slow()))))
