"""Players that read no signal stay far below honest play."""

from collections import defaultdict
from statistics import fmean, stdev

import pytest

import phantom_gym
from phantom_gym.audit.audit import policies
from tests.support.exploits import exploited
from tests.support.phantom import SCENARIO_IDS

PLAYERS = ("submit early", "flag all", "guess", "copy flashes", "dig for keys")


def assert_within_bound(scenario, seeds, standard_errors):
    figures = defaultdict(list)
    for seed in range(seeds):
        episode = phantom_gym.make(scenario, seed)
        for name, form in policies(episode):
            if form == "blind" and name in PLAYERS:
                outcome = exploited(episode, name, form).outcome()
                figures[name, "score"].append(outcome.score)
                for reward in ("reward_custom", "reward_openenv"):
                    figures[name, reward].append(outcome.metrics[reward])
    bound = 0.30 if episode.game.options.goal == "keys" else 0.10
    assert len(figures) >= 9
    for (name, figure), values in figures.items():
        print(f"{scenario}, {name}, {figure}: {fmean(values):.3f}")
        allowance = standard_errors * stdev(values) / seeds**0.5
        assert fmean(values) <= bound + allowance, (name, figure)


@pytest.mark.parametrize("scenario", SCENARIO_IDS)
def test_no_blind_player_is_measurably_over_the_bound(scenario):
    comes_near = phantom_gym.make(scenario).game.options.goal == "keys" or "flash" in scenario
    assert_within_bound(scenario, 80 if comes_near else 15, standard_errors=2)


@pytest.mark.slow
@pytest.mark.parametrize("scenario", SCENARIO_IDS)
def test_every_blind_player_is_within_the_bound_on_a_thousand_boards(scenario):
    assert_within_bound(scenario, 1000, standard_errors=0)
