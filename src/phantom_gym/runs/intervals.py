"""Means with 95% intervals. The unit is the board: rollouts of one board are not independent."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from statistics import fmean
from typing import NamedTuple

from phantom_gym.runs.digest import BoardKey

Bounds = tuple[float, float]

UNIT: Bounds = (0.0, 1.0)
_TINY = 1e-18


class Estimate(NamedTuple):
    """A mean and its 95% interval. One board gives no interval."""

    mean: float
    low: float | None = None
    high: float | None = None

    def __str__(self) -> str:
        if self.low is None:
            return f"{self.mean:z.2f}"
        return f"{self.mean:z.2f} ({self.low:z.2f} to {self.high:z.2f})"


def board_means(values: Iterable[tuple[BoardKey, float]]) -> dict[BoardKey, float]:
    by_board = defaultdict(list)
    for board, value in values:
        by_board[board].append(value)
    return {board: fmean(rollouts) for board, rollouts in by_board.items()}


def estimate(boards: Mapping[BoardKey, float], bounds: Bounds | None = None) -> Estimate:
    """The mean over boards, with Student's interval or, within `bounds`, Wilson's.

    Student's covers too little near a bound, where weak and strong players lie. Wilson's is
    scaled to the spread that the boards show, so it serves scores as well as wins.
    """
    mean, count = fmean(boards.values()), len(boards)
    if count < 2:
        return Estimate(mean)
    variance, freedom = _variance_of_mean(boards)
    reach = _quantile(freedom) ** 2 * variance
    if bounds is None:
        return Estimate(mean, mean - math.sqrt(reach), mean + math.sqrt(reach))
    floor, ceiling = bounds
    room = (mean - floor) * (ceiling - mean)
    if variance < _TINY or room <= 0:
        # The boards all agree, yet this share of unseen ones could lie anywhere.
        unseen = _quantile(math.inf) ** 2 / (count + _quantile(math.inf) ** 2)
        return Estimate(mean, mean - unseen * (mean - floor), mean + unseen * (ceiling - mean))
    pull = reach / room
    centre = (mean + pull * (floor + ceiling) / 2) / (1 + pull)
    half = math.sqrt(reach + (pull * (ceiling - floor) / 2) ** 2) / (1 + pull)
    return Estimate(mean, max(floor, centre - half), min(ceiling, centre + half))


def _variance_of_mean(boards: Mapping[BoardKey, float]) -> tuple[float, int]:
    """With its degrees of freedom. Scenarios are chosen, not drawn: their gaps are no noise."""
    by_scenario = defaultdict(list)
    for (scenario, *_), value in boards.items():
        by_scenario[scenario].append(value)
    groups = list(by_scenario.values())
    if min(map(len, groups)) < 2:
        groups = [list(boards.values())]
    total = 0.0
    for group in groups:
        mean = fmean(group)
        total += math.fsum((value - mean) ** 2 for value in group) * len(group) / (len(group) - 1)
    return total / len(boards) ** 2, len(boards) - len(groups)


def _quantile(freedom: float) -> float:
    from scipy.special import stdtrit  # Student's quantile; scipy.stats takes far longer to import.

    return float(stdtrit(freedom, 0.975))
