"""A player's level on a ladder: where it wins half its games, with a 95% interval.

In an estimate of a level, 0 stands for "below 1", and the top level plus 1 for "above the top".
NumPy is slow to import, so it is imported where a fit is first needed.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from statistics import fmean
from typing import Literal, NamedTuple

from phantom_gym.runs.intervals import Estimate

Tally = Mapping[int, tuple[int, int]]
"""The wins and the games at each level that was played."""

Bound = Literal["at most", "at least"]

_TAIL = 0.025


@dataclass(frozen=True)
class LevelFit:
    """What a player's games on one ladder say about its level."""

    estimate: Estimate
    rates: tuple[float, ...] = field(repr=False)
    """The fitted win rate at each level, from level 1."""
    chances: tuple[float, ...] = field(repr=False)
    """The probability that the level is below 1, in each equal cell of the ladder, and above it."""

    @property
    def top(self) -> int:
        return len(self.rates)

    def curve(self, levels: Iterable[float]) -> list[float]:
        """The fitted win rate at each of `levels`. It is one half at the estimate."""
        import numpy as np

        return [float(np.interp(at, range(1, self.top + 1), self.rates)) for at in levels]


class MeanLevel(NamedTuple):
    """The mean level over ladders, which is only a bound if some of them are past an end."""

    estimate: Estimate
    bound: Bound | None


class LevelDifference(NamedTuple):
    """One mean level less another. With a `bound`, the interval is that of the bound.

    There is no estimate if the ladders that are past an end could move the difference either way.
    """

    estimate: Estimate | None
    bound: Bound | None
    beyond_noise: bool


def fit_level(tally: Tally, top: int = 12) -> LevelFit:
    """The posterior median of the level, and the central 95% of the posterior."""
    from phantom_gym.runs.suites.win_curves import curves, posterior

    family, weights = curves(top), posterior(tally, top)
    by_crossing = weights.sum(axis=1)
    below, above = family.crossings < 1, family.crossings > top
    chances = (
        float(by_crossing[below].sum()),
        *by_crossing[~below & ~above].tolist(),
        float(by_crossing[above].sum()),
    )
    median = by_crossing.cumsum().searchsorted(0.5)
    rates = (family.rates[:, median] * weights[median]).sum(axis=1) / by_crossing[median]
    ends = (_quantile([chances], [], share) for share in (0.5, _TAIL, 1 - _TAIL))
    estimate = Estimate(*(_on_scale(level, top) for level in ends))
    return LevelFit(estimate, tuple(rates.tolist()), chances)


def mean_level(fits: Sequence[LevelFit]) -> MeanLevel | None:
    """The mean over ladders, or None if there are none or they lie past both ends.

    A ladder past an end counts as that end, which makes the mean a bound and leaves its interval
    open on that side. If all are past one end, so is the mean: it is 0 or top + 1, with no bound.
    """
    bounds = _bounds(fits, [])
    if not fits or len(bounds) > 1:
        return None
    top, bound = fits[0].top, next(iter(bounds), None)
    mean, low, high = _difference(fits, [])
    low = 0.0 if bound == "at most" else _on_scale(low, top)
    high = top + 1.0 if bound == "at least" else _on_scale(high, top)
    if all(_bounds([fit], []) for fit in fits):
        return MeanLevel(Estimate(fits[0].estimate.mean, low, high), None)
    return MeanLevel(Estimate(mean, min(low, mean), max(high, mean)), bound)


def level_difference(first: Sequence[LevelFit], second: Sequence[LevelFit]) -> LevelDifference:
    """The first player's mean level less the second's, on the same ladders."""
    if not first or len(first) != len(second):
        raise ValueError("A difference of levels needs the same ladders, at least one, for both.")
    bounds = _bounds(first, second)
    if len(bounds) > 1:
        return LevelDifference(None, None, False)
    bound = next(iter(bounds), None)
    mean, low, high = _difference(first, second)
    low, high = min(low, mean), max(high, mean)
    beyond_noise = (low > 0 and bound != "at most") or (high < 0 and bound != "at least")
    return LevelDifference(Estimate(mean, low, high), bound, beyond_noise)


def _bounds(added: Sequence[LevelFit], taken: Sequence[LevelFit]) -> set[Bound]:
    """The ways in which ladders past an end leave `added` less `taken` open."""
    bounds: set[Bound] = set()
    if any(f.estimate.mean < 1 for f in added) or any(f.estimate.mean > f.top for f in taken):
        bounds.add("at most")
    if any(f.estimate.mean > f.top for f in added) or any(f.estimate.mean < 1 for f in taken):
        bounds.add("at least")
    return bounds


def _difference(added: Sequence[LevelFit], taken: Sequence[LevelFit]) -> tuple[float, float, float]:
    """The mean level of `added`, less that of `taken` if there are any, and its interval."""

    def mean(fits: Sequence[LevelFit]) -> float:
        return fmean(min(max(fit.estimate.mean, 1), fit.top) for fit in fits) if fits else 0.0

    plus, minus = ([fit.chances for fit in fits] for fits in (added, taken))
    low, high = (_quantile(plus, minus, share) / len(added) for share in (_TAIL, 1 - _TAIL))
    return mean(added) - mean(taken), low, high


def _quantile(
    added: Sequence[Sequence[float]], taken: Sequence[Sequence[float]], share: float
) -> float:
    """A quantile of a sum of levels less other levels, each given by its `chances`.

    A level past an end is either just past it or a whole level past it, whichever takes the
    quantile further from the middle.
    """
    import numpy as np

    from phantom_gym.runs.suites.win_curves import CELLS_PER_LEVEL

    def cells(chances: Sequence[float], lowest: bool) -> list[float]:
        """The probability of each cell from 0 to top + 1."""
        below, *inside, above = chances
        gap = [0.0] * (CELLS_PER_LEVEL - 1)
        return (
            [below, *gap, *inside, above, *gap] if lowest else [*gap, below, *inside, *gap, above]
        )

    plus = [cells(chances, share < 0.5) for chances in added]
    minus = [cells(chances, share >= 0.5)[::-1] for chances in taken]
    total = reduce(np.convolve, map(np.array, plus + minus)).cumsum()
    # Each term stands at the centre of its cell, and a reversed one starts at -(top + 1).
    start = (len(plus) + len(minus) - 1) / 2 - sum(map(len, minus))
    position = np.interp(share, [0, *total], np.arange(len(total) + 1))
    return float(start + position) / CELLS_PER_LEVEL


def _on_scale(level: float, top: int) -> float:
    return 0.0 if level < 1 else top + 1.0 if level > top else level
