import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

from phantom_gym.runs.intervals import UNIT, estimate, estimate_difference

SLACK = 1e-7
scores = st.sampled_from([0.0, 1.0]) | st.floats(0, 1)


def boards(*scenarios):
    return {
        (str(name), seed, b""): value
        for name, values in enumerate(scenarios)
        for seed, value in enumerate(values)
    }


@st.composite
def pairs(draw):
    """Two players' rollouts. The first often leads, so that both verdicts come up."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    keys = boards(*map(range, draw(st.lists(st.integers(2, 20), min_size=1, max_size=3))))
    most, step = draw(st.sampled_from([1, 3])), draw(st.sampled_from([0, 1, 6]))
    return [
        {
            key: list(rng.normal(skill, 0.3, rng.integers(most) + 1).clip(0, 1).round(step))
            for key in keys
        }
        for skill in (draw(st.floats(0.3, 1)), 0.3)
    ]


@settings(max_examples=300)
@given(st.lists(st.lists(scores, min_size=1, max_size=15), min_size=1, max_size=4), st.data())
def test_a_worse_result_never_has_a_higher_bound(scenarios, data):
    better = boards([1.0, 1.0], *scenarios) if data.draw(st.booleans()) else boards(*scenarios)
    board = data.draw(st.sampled_from(list(better)))
    worse = better | {board: better[board] * data.draw(scores)}
    (mean, low, high), (_, lower, less_high) = estimate(better, UNIT), estimate(worse, UNIT)
    if len(better) > 1:
        drop = better[board] - worse[board]
        assert -SLACK <= low - lower <= drop + SLACK  # So the bounds never jump, either.
        assert -SLACK <= high - less_high <= drop + SLACK
        assert 0 <= low <= mean <= high <= 1


@settings(max_examples=200)
@given(pairs(), scores, st.data())
def test_a_worse_result_never_raises_the_bounds_of_a_difference(pair, share, data):
    first, second = pair
    board = data.draw(st.sampled_from(list(first)))
    worse = first | {board: [first[board][0] * share, *first[board][1:]]}
    before, after = estimate_difference(first, second), estimate_difference(worse, second)
    assert after.low <= before.low + SLACK and after.high <= before.high + SLACK
    assert -1 <= before.low <= before.mean <= before.high <= 1


@given(pairs())
def test_a_difference_depends_on_no_order_of_players_or_boards(pair):
    first, second = pair
    mean, low, high = estimate_difference(first, second)
    turned = estimate_difference(dict(reversed(second.items())), first)
    assert turned == pytest.approx((-mean, -high, -low), abs=1e-9)
    assert (turned.high < 0) == (low > 0)


@pytest.mark.parametrize("count", [2, 13, 100, 5000])
def test_wins_and_losses_get_wilsons_interval(count):
    for won in (0, 1, count // 2, count - 1, count):
        _, *interval = estimate(boards([1.0] * won + [0.0] * (count - won)), UNIT)
        assert interval == pytest.approx(stats.binomtest(won, count).proportion_ci(method="wilson"))


def test_the_lower_bound_is_what_a_general_optimiser_finds():
    values = np.random.default_rng(0).random(12).round(1)
    limit = stats.chi2.ppf(0.95, 1) * 11 / 10
    constraints = [
        {"type": "ineq", "fun": lambda w: [5 - w[:5].sum(), 7 - w[5:].sum()]},
        {"type": "ineq", "fun": lambda w: 12 + limit - (1 / w).sum()},
    ]
    found = optimize.minimize(
        lambda w: values.min() + w @ (values - values.min()) / 12,
        np.ones(12),
        bounds=[(0.01, 12)] * 12,
        constraints=constraints,
        tol=1e-12,
    )
    assert estimate(boards(values[:5], values[5:]), UNIT).low == pytest.approx(found.fun)


def test_one_slip_widens_a_clean_sweep_a_little():
    assert str(estimate(boards([1.0] * 13), UNIT)) == "1.00 (0.77 to 1.00)"
    assert str(estimate(boards([1.0] * 12 + [0.87]), UNIT)) == "0.99 (0.76 to 1.00)"


def test_scenarios_without_spread_lend_a_reward_no_degrees_of_freedom():
    _, *overall = estimate(boards([3.0, 5.0, 10.0], *[[0.0] * 3] * 12))
    _, *alone = estimate(boards([3.0, 5.0, 10.0]))
    assert overall == pytest.approx(np.array(alone) / 13)
