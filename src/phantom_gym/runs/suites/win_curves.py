"""The win-rate curves that a player may have on a ladder, and how likely its games make each.

A curve is a shape, moved along the ladder until it crosses one half at a given point. Between
levels it is a straight line. docs/methods.md describes the shapes and measures the result.
"""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

CELLS_PER_LEVEL = 10
# Crossings go on for six levels past each end, in wider cells.
_OUTER_CELL = 0.5
_PAST_AN_END = np.arange(_OUTER_CELL / 2, 6, _OUTER_CELL)
# No game is certain, so that one freak result rules out no curve.
_SURPRISE = 0.002


class _Shape(NamedTuple):
    """A fall from `ceiling` to `floor`, as steep at its middle as a logistic curve of `slope`."""

    weight: float
    slope: float
    ceiling: float = 1
    floor: float = 0
    lopsided: bool = False


# The prior's weights. Games soon prove a steep fall, but forty hardly tell one shallow fall from
# another, so the shallow ones need most of the weight. The weights were set by simulation: after a
# change, run the slow tests of tests/runs/test_levels.py.
_SLOPES = {10: 4, 5: 10, 2.8: 80, 1.6: 8, 1: 8, 0.7: 20, 0.5: 70, 0.35: 10, 0.2: 40, 0.03: 80}
_CEILINGS = {0.9: 2, 0.8: 3, 0.7: 8, 0.6: 30}
_FLOORS = {0.1: 2, 0.25: 4, 0.4: 35}
_SHAPES = (
    # A fixed risk for each thing held, when each level has 1.4 times as many.
    _Shape(560, 0.5, lopsided=True),
    *(_Shape(weight, slope) for slope, weight in _SLOPES.items()),
    *(_Shape(w, slope, ceiling=rate) for rate, w in _CEILINGS.items() for slope in (5, 1.6)),
    *(_Shape(w, slope, floor=rate) for rate, w in _FLOORS.items() for slope in (5, 1.6)),
)


class Curves(NamedTuple):
    """Every curve for one height of ladder.

    The tables' axes are level, crossing and shape. The prior has only the last two.
    """

    crossings: Floats
    rates: Floats
    log_wins: Floats
    log_losses: Floats
    log_prior: Floats


@cache
def curves(top: int) -> Curves:
    inside = 1 + (np.arange((top - 1) * CELLS_PER_LEVEL) + 0.5) / CELLS_PER_LEVEL
    crossings = np.concatenate([1 - _PAST_AN_END[::-1], inside, top + _PAST_AN_END])
    widths = np.where((crossings > 1) & (crossings < top), 1 / CELLS_PER_LEVEL, _OUTER_CELL)
    weight, slope, ceiling, floor, lopsided = np.array(_SHAPES).T

    def rate(past_middle: Floats) -> Floats:
        z = (slope * past_middle).clip(-40, 40)
        # Gompertz's curve is scaled to have the logistic's middle, and its slope there.
        fall = np.where(lopsided, 0.5 ** np.exp(z / np.log(4)), 1 / (1 + np.exp(z)))
        return np.asarray(floor + (ceiling - floor) * fall)

    # Bisection finds the middle at which each shape's straight line is one half at each crossing.
    below, share = np.divmod(crossings[:, None], 1)
    middle = below + np.zeros_like(slope)
    for step in 8 * 0.5 ** np.arange(50):
        line = (1 - share) * rate(below - middle) + share * rate(below + 1 - middle)
        middle += step * np.sign(0.5 - line)
    levels = np.arange(1.0, top + 1)[:, None, None]
    rates = rate(levels - middle).clip(_SURPRISE, 1 - _SURPRISE)
    log_prior = np.log(np.outer(widths, weight))
    return Curves(crossings, rates, np.log(rates), np.log1p(-rates), log_prior)


def posterior(tally: Mapping[int, tuple[int, int]], top: int) -> Floats:
    """The probability of each of `curves(top)`, by crossing and shape."""
    family = curves(top)
    log = family.log_prior.copy()
    for level, (wins, games) in sorted(tally.items()):
        if not (1 <= level <= top and 0 <= wins <= games):
            raise ValueError(
                f"{wins} wins in {games} games at level {level} is impossible "
                f"on a ladder of levels 1 to {top}."
            )
        log += wins * family.log_wins[level - 1] + (games - wins) * family.log_losses[level - 1]
    weights = np.exp(log - log.max())
    return np.asarray(weights / weights.sum())
