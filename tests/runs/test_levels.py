"""Fits the levels of simulated players. With `-m slow`, there are 1,000 runs of each."""

import random
import subprocess
import sys
from statistics import fmean

import pytest

from phantom_gym.runs.intervals import Estimate
from phantom_gym.runs.suites.levels import fit_level, level_difference, mean_level
from tests.support.win_rates import (
    GRADUAL,
    LEVELS,
    NEARLY_FLAT,
    SHARP,
    coverage,
    decay,
    fits,
    flat,
    logistic,
    median_width,
    step,
    true_level,
)


def limit_after(last):
    """The fit of a player that won eight games at each level up to `last`, and none above."""
    return fit_level({level: (8 * (level <= last), 8) for level in LEVELS})


def test_the_true_level_is_on_the_straight_line_between_levels():
    assert true_level(step(6)) == 6.5
    assert true_level(step(6, ceiling=0.8)) == pytest.approx(6.375)
    assert (true_level(flat(0.4)), true_level(flat(0.6))) == (0, 13)


@pytest.mark.parametrize("last", range(1, 12))
def test_a_step_is_half_way_between_its_levels(last):
    mean, low, high = fits(step(last), 1)[0].estimate
    assert mean == pytest.approx(last + 0.5, abs=0.05)
    assert last < low < last + 0.5 < high < last + 1


def test_a_level_past_an_end_is_0_or_13():
    assert limit_after(0).estimate == (0, 0, 0)
    assert limit_after(12).estimate == (13, 13, 13)
    assert fit_level({5: (20, 20)}, top=5).estimate == (6, 6, 6)


def test_any_results_give_an_ordered_estimate_on_the_scale():
    rng = random.Random(0)
    for _ in range(200):
        games = rng.choice([1, 4, 30, 5000])
        played = rng.sample(LEVELS, rng.randint(1, 12))
        fit = fit_level({level: (rng.randint(0, games), games) for level in played})
        mean, low, high = fit.estimate
        assert low <= mean <= high
        assert all(value in (0, 13) or 1 <= value <= 12 for value in fit.estimate)
        assert all(0 < rate < 1 for rate in fit.curve(LEVELS))


@pytest.mark.parametrize("tally", [{0: (1, 1)}, {13: (1, 1)}, {3: (2, 1)}, {3: (-1, 1)}])
def test_impossible_results_are_refused(tally):
    with pytest.raises(ValueError, match="levels 1 to 12"):
        fit_level(tally)


@pytest.mark.parametrize("rates", [decay(30), logistic(4.2, 3), step(7, ceiling=0.8)])
def test_the_fitted_curve_follows_the_results_and_is_one_half_at_the_estimate(rates):
    fit = fit_level({k: (round(100 * rate), 100) for k, rate in zip(LEVELS, rates, strict=True)})
    assert fit.curve(LEVELS) == pytest.approx(rates, abs=0.07)
    assert fit.curve([fit.estimate.mean]) == pytest.approx([0.5], abs=0.05)


@pytest.mark.parametrize(
    ("rates", "widest"), [(decay(30), 3.2), (logistic(7, 4), 1), (step(7, ceiling=0.85), 1)]
)
def test_the_interval_is_narrow_and_holds_the_truth(rates, widest):
    results = fits(rates, 200)
    assert coverage(results, true_level(rates)) >= 0.93
    assert median_width(results) <= widest


@pytest.mark.parametrize("rate", [0.4, 0.5, 0.6])
def test_a_flat_curve_gets_a_wide_interval(rate):
    assert median_width(fits(flat(rate), 30)) > 6


@pytest.mark.slow
@pytest.mark.parametrize("name", SHARP | GRADUAL | NEARLY_FLAT)
def test_a_thousand_runs(name):
    rates = (SHARP | GRADUAL | NEARLY_FLAT)[name]
    results = fits(rates, 1000)
    assert coverage(results, true_level(rates)) >= (0.9 if name in NEARLY_FLAT else 0.93)
    if name in SHARP:
        assert median_width(results) <= 1
    if rates == decay(30):
        assert median_width(results) <= 3.2


@pytest.mark.slow
@pytest.mark.parametrize("games", [8, 200])
@pytest.mark.parametrize(
    "rates", [decay(30), logistic(5.2, 1), logistic(7.3, 4), logistic(8, 1.5, ceiling=0.8)]
)
def test_fewer_and_more_games(rates, games):
    assert coverage(fits(rates, 200, games), true_level(rates)) >= 0.93


def test_the_mean_of_one_ladder_is_its_level():
    for fit in [limit_after(0), limit_after(12), *fits(logistic(1.5, 1), 5), *fits(flat(0.5), 5)]:
        assert mean_level([fit]) == (fit.estimate, None)


def test_the_mean_of_three_ladders_is_surer_than_one():
    three = fits(decay(30), 3)
    (mean, low, high), bound = mean_level(three)
    assert bound is None
    assert low < mean == pytest.approx(fmean(fit.estimate.mean for fit in three))
    assert mean < high < low + median_width(three)


def test_a_ladder_past_an_end_counts_as_that_end_and_makes_the_mean_a_bound():
    inside = [limit_after(3), limit_after(7)]
    (mean, low, high), bound = mean_level([limit_after(0), *inside])
    assert (mean, low, bound) == (pytest.approx((1 + 3.5 + 7.5) / 3, abs=0.05), 0, "at most")
    assert mean < high < mean + 0.5
    (mean, low, high), bound = mean_level([limit_after(12), *inside])
    assert (mean, high, bound) == (pytest.approx((12 + 3.5 + 7.5) / 3, abs=0.05), 13, "at least")
    assert mean - 0.5 < low < mean


def test_the_mean_of_ladders_that_are_all_past_an_end():
    assert mean_level([limit_after(0)] * 3) == (Estimate(0, 0, 0), None)
    assert mean_level([limit_after(12)] * 3) == (Estimate(13, 13, 13), None)
    assert mean_level([limit_after(0), limit_after(5), limit_after(12)]) is None
    assert mean_level([]) is None


@pytest.mark.parametrize(
    ("first", "second", "gap", "bound", "beyond_noise"),
    [
        ([7], [4], 3, None, True),
        ([5], [5], 0, None, False),
        ([7, 5, 3], [4, 5, 3], 1, None, True),
        ([12], [6], 5.5, "at least", True),
        ([6], [0], 5.5, "at least", True),
        ([12], [0], 11, "at least", True),
        # The first ladder may be any height, so the first player may yet be the better.
        ([12, 2], [11, 9], -3.25, "at least", False),
    ],
)
def test_differences(first, second, gap, bound, beyond_noise):
    first, second = ([limit_after(last) for last in side] for side in (first, second))
    found, swapped = level_difference(first, second), level_difference(second, first)
    mean, low, high = found.estimate
    assert mean == pytest.approx(gap, abs=0.05)
    assert low <= mean < high
    assert (found.bound, found.beyond_noise) == (bound, beyond_noise)
    assert swapped.estimate == pytest.approx((-mean, -high, -low))
    assert (swapped.bound, swapped.beyond_noise) == (bound and "at most", beyond_noise)


@pytest.mark.parametrize(("first", "second"), [([0], [0]), ([12], [12]), ([12, 9], [12, 2])])
def test_no_difference_is_known_if_both_are_past_the_same_end(first, second):
    first, second = ([limit_after(last) for last in side] for side in (first, second))
    assert level_difference(first, second) == (None, None, False)


def test_a_difference_needs_the_same_ladders():
    with pytest.raises(ValueError, match="same ladders"):
        level_difference([limit_after(3)], [limit_after(3)] * 2)


@pytest.mark.parametrize("runs", [100, pytest.param(1000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("rates", [logistic(6.5, 0.5), logistic(11.8, 2), logistic(4.3, 3)])
def test_equal_players_seldom_differ_and_their_mean_holds_the_truth(rates, runs):
    rng, results = random.Random(0), fits(rates, runs)
    for ladders in (1, 3):
        drawn = [rng.sample(results, 2 * ladders) for _ in range(runs)]
        alarms = [level_difference(both[:ladders], both[ladders:]).beyond_noise for both in drawn]
        assert fmean(alarms) <= 0.07
    assert coverage([mean_level(both[:3]) for both in drawn], true_level(rates)) >= 0.93


def test_importing_loads_no_numpy():
    code = "import sys, phantom_gym.runs.suites.level_search; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
