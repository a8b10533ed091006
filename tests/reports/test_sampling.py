from phantom_gym.core.verdicts import VERDICTS
from phantom_gym.reports.failures import MOST_CALLS, MOST_REPLAYS, sample
from phantom_gym.runs.digest import digest
from tests.support.runs import played


def episode(player="p", scenario="s", status="won", **counts):
    verdicts = tuple(counts.get(verdict, 0) for verdict in VERDICTS)
    labels = {"player": player, "scenario": scenario, "status": status}
    return digest(played())._replace(**labels, verdict_counts=verdicts)


def test_a_small_sample_still_covers_every_player_and_scenario():
    episodes = [episode(f"p{p}", f"s{s}") for p in range(9) for s in range(13) for _ in range(3)]
    assert len(sample(episodes)) == MOST_REPLAYS
    chosen = [episodes[place] for place in sample(episodes, 26)]
    assert len({(e.player, e.scenario) for e in chosen}) == 26
    assert len({e.player for e in chosen}) == 9
    assert len({e.scenario for e in chosen}) >= 10


def test_each_kind_of_failure_comes_before_a_repeat_and_errors_come_last():
    blunders = [episode(status="lost", blunder=1)] * 5
    episodes = [episode(status="error"), episode(), *blunders, episode(status="lost", lapse=1)]
    assert sample(episodes, 2) == [2, 7]
    assert sample(episodes, 3) == [1, 2, 7]
    assert sample(episodes, 7) == [1, 2, 3, 4, 5, 6, 7]


def test_long_episodes_make_the_sample_smaller_but_leave_no_cell_out():
    episodes = [episode(scenario=name, sound=MOST_CALLS) for name in "aabbcc"]
    assert sample(episodes) == [0, 2, 4]
    assert sample(episodes, 99) == list(range(6))
