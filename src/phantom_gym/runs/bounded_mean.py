"""Wilson's interval, extended from wins and losses to any values between two bounds.

Each end is the furthest mean that a weighting of the boards can give. A weighting counts if
Pearson's chi-squared test cannot tell it from equal weights, or if it only gives a small share
to a bound, for the boards not seen. Which weightings count does not depend on the values, so
both ends are continuous, and neither rises when a value falls.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_CHI_SQUARED = NormalDist().inv_cdf(0.975) ** 2
_ALMOST_ZERO = 1e-30
_SETTLED = 1e-5
_MOST_STEPS = 500


def bounded_interval(
    scenarios: Sequence[Sequence[float]], floor: float, ceiling: float
) -> tuple[float, float]:
    """The 95% interval of the mean over all values. Each scenario needs two or more."""
    values = np.concatenate(scenarios).clip(floor, ceiling)
    sizes = np.array([len(scenario) for scenario in scenarios])
    # Each further scenario spends a degree of freedom on its own mean.
    limit = _CHI_SQUARED * (len(values) - 1) / (len(values) - len(sizes))
    unseen = _CHI_SQUARED / (len(values) + _CHI_SQUARED)
    least, mean, most = float(values.min()), float(values.mean()), float(values.max())
    return (
        min(least + _lowest_mean(values - least, sizes, limit), mean - unseen * (mean - floor)),
        max(most - _lowest_mean(most - values, sizes, limit), mean + unseen * (ceiling - mean)),
    )


def _lowest_mean(values: Floats, sizes: NDArray[np.int64], limit: float) -> float:
    """The lowest mean of values from 0 up, among the weightings with chi-squared within `limit`.

    By Lagrange's method, a board then weighs sqrt(level / (value + its scenario's shift)).
    Newton's method finds the level at which chi-squared is the limit, and for each level the
    least shifts at which no scenario's weights average over 1. What is left goes to the value 0.
    """
    scale = float(values.max())
    if not scale:
        return 0.0
    values, count, starts = values / scale, len(values), sizes.cumsum() - sizes
    centres = np.add.reduceat(values, starts) / sizes
    spread = math.sqrt(((values - centres.repeat(sizes)) ** 2).sum() / (4 * limit))
    level = max(spread, (np.sqrt(values).sum() / (count + limit)) ** 2)
    shifts = np.maximum(level - centres, level / 10)
    for _ in range(_MOST_STEPS):
        weights = np.sqrt(level / (values + shifts.repeat(sizes)))
        means = np.add.reduceat(weights, starts) / sizes
        pace = sizes * means**3 / np.add.reduceat(weights**3, starts)  # Of a shift, by the level.
        before, shifts = shifts, np.maximum(shifts + pace * level * (1 - means**-2), _ALMOST_ZERO)
        if (abs(shifts - before) > _SETTLED * shifts).any():
            continue
        # Chi-squared, plus the count.
        reached = np.sqrt((values + shifts.repeat(sizes)) / level).sum()
        pace *= shifts > _ALMOST_ZERO
        step = (reached - count - limit) / (reached - sizes @ pace)
        if not abs(step) > _SETTLED:
            break
        rise = level / (1 - step) ** 2 - level
        level, shifts = level + rise, np.maximum(shifts + pace * rise, _ALMOST_ZERO)
    # The dual problem's value. Shifts that are a little off can only make it safely lower.
    total = np.sqrt(values + shifts.repeat(sizes)).sum() ** 2 / (count + limit) - sizes @ shifts
    return scale * max(0.0, float(total) / count)
