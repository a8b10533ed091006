"""Simulates pairs of players. With `-m slow -s`, it prints the figures of docs/methods.md."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest
from scipy import stats
from scipy.stats import ttest_rel

from phantom_gym.reports.comparison import Difference, recall_difference
from phantom_gym.runs.digest import digest
from phantom_gym.runs.intervals import estimate_difference
from phantom_gym.runs.permutation import shown_gap
from tests.support.runs import played


def wins(chance):
    return lambda rng, shape, edge: 1.0 * (rng.random(shape) < chance + edge)


def graded(rng, shape, edge):
    return (rng.beta(2, 5, shape) + edge).clip(0, 1)


def steady(rng, shape, edge):
    return (rng.normal(0.5, 0.03, shape) + edge).clip(0, 1)


def own_strengths(rng, shape, edge):
    """Each player has boards that suit it, so rollouts are not independent."""
    return 1.0 * (rng.random(shape) < rng.beta(0.2, 0.3, (shape[0], 1)) + edge)


class Case(NamedTuple):
    scores: Callable
    edge: float
    """A true difference that 20 boards a scenario show a third to half of the time."""
    scenarios: int = 1
    all_zero: int = 0
    rollouts: tuple[int, int] = (1, 1)
    errors: float = 0.0
    trials: int = 2000
    """For each n. Ties keep the rate of wins and losses well under 5%, so they need fewer."""

    def play(self, rng, n, edge=0.0):
        """Both players' scores, in groups of boards that have the same numbers of rollouts."""
        boards = self.scenarios * n
        first = self.scores(rng, (boards, self.rollouts[0]), edge)
        second = self.scores(rng, (boards, self.rollouts[1]), 0.0)
        first[: self.all_zero * n] = second[: self.all_zero * n] = 0
        if not self.errors:
            return [(first, second)]
        ours, theirs = (rng.binomial(r, 1 - self.errors, boards) for r in self.rollouts)
        return [
            (first[rows, :a], second[rows, :b])
            for a in range(1, self.rollouts[0] + 1)
            for b in range(1, self.rollouts[1] + 1)
            if (rows := (ours == a) & (theirs == b)).any()
        ]


CASES = {
    "wins": Case(wins(0.4), 0.35, trials=1000),
    "graded": Case(graded, 0.1),
    "steady": Case(steady, 0.02),
    "wins, 12 of 13 all zero": Case(wins(0.4), 0.35, scenarios=13, all_zero=12, trials=1000),
    "graded, 12 of 13 all zero": Case(graded, 0.1, scenarios=13, all_zero=12),
    "rare wins": Case(wins(0.03), 0.04, scenarios=13, trials=1000),
    "four rollouts": Case(own_strengths, 0.25, rollouts=(4, 4)),
    "errors": Case(wins(0.1), 0.12, scenarios=3, rollouts=(2, 2), errors=0.25, trials=600),
    "one rollout against eight": Case(wins(0.05), 0.2, rollouts=(1, 8), trials=600),
    "three rollouts against four": Case(own_strengths, 0.25, rollouts=(3, 4)),
}


def difference(groups, per_scenario=100_000):
    first, second = (
        {
            (str(seed // per_scenario), seed, b""): list(rollouts)
            for seed, rollouts in enumerate(row for group in groups for row in group[side])
        }
        for side in (0, 1)
    )
    return Difference(len(first), estimate_difference(first, second))


def false_alarms(case, n, trials):
    """`compare` never says "beyond noise" where no gap is shown, so this bounds its rate."""
    rng = np.random.default_rng(n)
    runs = (case.play(rng, n) for _ in range(trials))
    return sum(bool(groups and shown_gap(groups)) for groups in runs) / trials


def powers(case, n, trials):
    """How often `compare` finds a true difference, and how often flipping signs at random does."""
    rng, found = np.random.default_rng(n), []
    signs = rng.choice([-1.0, 1.0], (4000, case.scenarios * n))
    for _ in range(trials):
        groups = case.play(rng, n, case.edge * (20 / n) ** 0.5)
        gaps = np.concatenate([ours.mean(1) - theirs.mean(1) for ours, theirs in groups])
        p = np.mean(abs(signs[:, : len(gaps)] @ gaps) >= abs(gaps.sum()) - 1e-9)
        found.append((difference(groups, n).beyond_noise, p <= 0.05))
    return np.mean(found, axis=0)


@pytest.mark.parametrize("name", CASES)
def test_equal_players_seldom_differ(name):
    case = CASES[name]
    assert false_alarms(case, 2, 200) <= 0.07
    assert false_alarms(case, 15, case.trials) <= 0.07


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_equal_players_seldom_differ_at_any_n(name):
    rates = [false_alarms(CASES[name], n, CASES[name].trials) for n in range(2, 101)]
    print(f"\n{name}: mean {np.mean(rates):.1%}, highest {max(rates):.1%}")
    assert max(rates) <= 0.07


@pytest.mark.parametrize("name", ["wins", "steady", "graded, 12 of 13 all zero", "errors"])
def test_a_true_difference_is_found_as_often_as_by_flipping_signs(name):
    ours, flipping = powers(CASES[name], 20, 100)
    assert flipping > 0.3 and ours >= flipping - 0.07


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_a_true_difference_is_found_as_often_at_any_size(name):
    found = {n: powers(CASES[name], n, 300) for n in (8, 20, 100)}
    print(f"\n{name}:", *(f"{n}: {a:.0%} ({b:.0%})" for n, (a, b) in found.items()))
    assert all(ours >= flipping - 0.07 for ours, flipping in found.values())


@pytest.mark.parametrize("boards", range(2, 13))
def test_few_boards_get_the_verdict_of_the_exact_test(boards):
    rng = np.random.default_rng(boards)
    for _ in range(10):
        gaps = rng.choice([-0.3, 0, 0.1, 0.2, 0.3, 1], boards)
        exact = stats.permutation_test([gaps], np.sum, permutation_type="samples")
        found = difference([(gaps.clip(0)[:, None], -gaps.clip(None, 0)[:, None])])
        assert found.beyond_noise == (exact.pvalue <= 0.05)


def test_equal_and_nearly_equal_scores_differ_by_nearly_the_same_interval():
    won = np.ones((13, 1))
    slipped = np.vstack([won[1:], [0.87]])
    assert str(difference([(won, won)]).estimate) == "0.00 (-0.23 to 0.23)"
    assert str(difference([(won, slipped)]).estimate) == "0.01 (-0.22 to 0.24)"
    assert str(difference([(won, won - 1e-6)]).estimate) == "0.00 (-0.23 to 0.23)"


def test_a_few_wins_show_among_a_hundred_thousand_boards():
    lost = np.zeros((100_000, 1))
    won = lost.copy()
    won[::10_000] = 1
    assert difference([(won, lost)]).beyond_noise
    assert not difference([(won, won[::-1])]).beyond_noise


def test_two_memories_differ_by_the_paired_t_interval_on_their_shared_boards():
    one = digest(played())

    def under(memory, scores):
        label = f"night-depot/memory={memory}"
        return [one._replace(scenario=label, seed=seed, score=x) for seed, x in enumerate(scores)]

    ours, theirs = [0.9, 0.7, 0.8, 0.95], [0.8, 0.65, 0.7, 0.83]
    found = recall_difference(under("a", [*ours, 0.0]), under("b", theirs))
    assert found.boards == 4 and found.beyond_noise
    assert found.estimate[1:] == pytest.approx(ttest_rel(ours, theirs).confidence_interval())
    assert not recall_difference(under("a", ours), under("b", ours)).beyond_noise
    assert recall_difference(under("a", [1]), under("b", [0])).cells()[-1] == "too few boards"
    assert recall_difference(under("a", [1]), []) == (0, None)
