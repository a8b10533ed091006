"""The search for a player's level."""

import random

import numpy as np
import pytest

from phantom_gym.runs.suites import win_curves
from phantom_gym.runs.suites.level_search import next_levels
from phantom_gym.runs.suites.levels import fit_level
from tests.support.win_rates import (
    LEVELS,
    decay,
    evenly,
    fits,
    flat,
    logistic,
    median_width,
    play,
    step,
)


def games_in(tally):
    return sum(games for _, games in tally.values())


def rounds(rates, games=40):
    """The levels of each round of one run."""
    played = []

    def choose(tally, left):
        played.append(next_levels(tally, left))
        return played[-1]

    play(rates, random.Random(0), games, choose)
    return played[:-1]


def test_it_starts_low():
    assert next_levels({}, 40) == next_levels({5: (0, 0)}, 40) == [1, 2, 3, 4]
    assert next_levels({}, 40, top=2) == [1, 2, 2, 2]


def test_a_player_that_always_loses_is_below_1_after_twelve_games():
    assert rounds(flat(0), 200) == [[1, 2, 3, 4], [1] * 4, [1] * 4]
    assert fits(flat(0), 1)[0].estimate == (0, 0, 0)


def test_a_player_that_always_wins_is_above_12_after_few_games():
    tally = play(flat(1), random.Random(0), 200)
    assert games_in(tally) <= 16
    assert tally[12][0] >= 4
    assert fit_level(tally).estimate == (13, 13, 13)


@pytest.mark.parametrize("rates", [logistic(1.5, 1), logistic(11.5, 1)])
def test_a_player_near_an_end_is_seldom_stopped_early(rates):
    rng = random.Random(0)
    assert sum(games_in(play(rates, rng)) < 40 for _ in range(100)) <= 3


@pytest.mark.parametrize("games", [0, 1, 2, 4, 7, 8, 41, 200, 2000])
def test_it_plays_any_number_of_games_in_rounds_of_four(games):
    played = rounds(logistic(5.5, 2), games)
    assert sum(map(len, played)) == games
    assert all(len(levels) == 4 for levels in played[:-1])
    assert all(type(level) is int and level in LEVELS for levels in played for level in levels)


def test_the_order_of_the_results_does_not_matter():
    tally = play(decay(30), random.Random(0), 20)
    assert next_levels(tally, 20) == next_levels(dict(reversed(tally.items())), 20)


def test_rounding_errors_change_no_level(monkeypatch):
    players = [*map(step, range(13)), decay(30), flat(0.5)]
    expected = list(map(rounds, players))
    exact, rng = win_curves.posterior, np.random.default_rng(0)

    def dusty(tally, top):
        weights = exact(tally, top)
        return weights * rng.normal(1, 1e-10, weights.shape)

    monkeypatch.setattr(win_curves, "posterior", dusty)
    assert list(map(rounds, players)) == expected


@pytest.mark.parametrize("rates", [step(6), logistic(9, 3), logistic(5.2, 1), decay(30)])
def test_it_beats_the_same_games_spread_evenly(rates):
    assert median_width(fits(rates, 200)) < median_width(fits(rates, 200, choose=evenly))
