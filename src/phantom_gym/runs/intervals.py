"""Means with 95% intervals. The unit is the board: rollouts of one board are not independent.

NumPy and SciPy are slow to import, so they are imported where an interval is first needed.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from statistics import NormalDist, fmean
from typing import NamedTuple

from phantom_gym.runs.digest import BoardKey

Bounds = tuple[float, float]
Rollouts = Mapping[BoardKey, Sequence[float]]

UNIT: Bounds = (0.0, 1.0)
Z = NormalDist().inv_cdf(0.975)
_GAPS: Bounds = (-1.0, 1.0)
_STEEPNESS = 200


class Estimate(NamedTuple):
    """A `mean`, and its 95% interval from `low` to `high`. Both ends are None with one board."""

    mean: float
    low: float | None = None
    high: float | None = None

    def __str__(self) -> str:
        if self.low is None:
            return f"{self.mean:z.2f}"
        return f"{self.mean:z.2f} ({self.low:z.2f} to {self.high:z.2f})"


def by_board(values: Iterable[tuple[BoardKey, float]]) -> Rollouts:
    boards = defaultdict(list)
    for board, value in values:
        boards[board].append(value)
    return dict(boards)


def board_means(values: Iterable[tuple[BoardKey, float]]) -> dict[BoardKey, float]:
    return {board: fmean(rollouts) for board, rollouts in by_board(values).items()}


def estimate(boards: Mapping[BoardKey, float], bounds: Bounds | None = None) -> Estimate:
    """The mean over boards, with Student's interval or, within `bounds`, Wilson's."""
    scenarios = defaultdict(list)
    for (scenario, *_), value in boards.items():
        scenarios[scenario].append(value)
    return estimate_groups(list(scenarios.values()), bounds)


def estimate_groups(scenarios: Sequence[Sequence[float]], bounds: Bounds | None = None) -> Estimate:
    """As `estimate`, from each scenario's values.

    Scenarios are chosen, not drawn, so their gaps are not noise. That needs two boards of each.
    """
    from phantom_gym.runs.bounded_mean import bounded_interval

    values = list(chain.from_iterable(scenarios))
    mean, groups = fmean(values), scenarios if min(map(len, scenarios)) > 1 else [values]
    if len(values) < 2:
        return Estimate(mean)
    if bounds is None:
        half = _t_half_width(groups)
        return Estimate(mean, mean - half, mean + half)
    return Estimate(mean, *bounded_interval(groups, *bounds))


def t_interval(values: Sequence[float]) -> Estimate:
    """The mean of independent values, with Student's interval."""
    return estimate_groups([values])


def wilson_interval(share: float, trials: float) -> Estimate:
    centre = trials * share + Z**2 / 2
    half = Z * math.sqrt(trials * share * (1 - share) + Z**2 / 4)
    low, high = ((centre + sign * half) / (trials + Z**2) for sign in (-1, 1))
    return Estimate(share, max(0.0, min(low, share)), min(1.0, max(high, share)))


def estimate_difference(first: Rollouts, second: Rollouts) -> Estimate | None:
    """The first player's score less the second's, over the boards that both have, if any.

    The interval excludes 0 only if the permutation test does.
    """
    import numpy as np

    from phantom_gym.runs.permutation import shown_gap

    shared = sorted(board for board in first if board in second)
    if not shared:
        return None
    mean, low, high = estimate({b: fmean(first[b]) - fmean(second[b]) for b in shared}, _GAPS)
    if low is None or high is None:
        return Estimate(mean)
    alike = defaultdict(list)
    for board in shared:
        alike[len(first[board]), len(second[board])].append(board)
    gap = shown_gap(
        [
            (np.array([first[b] for b in boards]), np.array([second[b] for b in boards]))
            for boards in alike.values()
        ]
    )
    return Estimate(mean, _near_end(low, gap), 0.0 - _near_end(-high, -gap))


def _near_end(wilsons: float, gap: float) -> float:
    """A difference's lower end: the gap that the test shows, or else Wilson's end, at most 0.

    Wilson's alone would miss a small, steady gap. The test alone would take equal scores for
    proof of equal skill. A steep ramp joins the two, so that the end never jumps.
    """
    shown = max(0.0, gap)
    return min(shown, wilsons + _STEEPNESS * shown)


def _t_half_width(groups: Sequence[Sequence[float]]) -> float:
    """Half the interval's width, with Welch and Satterthwaite's degrees of freedom."""
    from scipy.special import stdtrit

    parts = []
    for group in groups:
        mean, freedom = fmean(group), len(group) - 1
        parts.append((math.fsum((v - mean) ** 2 for v in group) * len(group) / freedom, freedom))
    total = math.fsum(variance for variance, _ in parts)
    if not total:
        return 0.0
    overall = 1 / math.fsum((variance / total) ** 2 / freedom for variance, freedom in parts)
    return float(stdtrit(overall, 0.975)) * math.sqrt(total) / sum(map(len, groups))


def share_over_boards(counts: Iterable[tuple[int, int]]) -> Estimate:
    """A share of calls or mistakes, from each board's hits and trials, which tend to be alike.

    Its interval is Wilson's, for the number of independent trials that would vary as much as the
    boards do. That number lies between the number of boards, roughly, and the number of trials.
    """
    from scipy.special import stdtrit

    boards = list(counts)
    hits, trials = map(sum, zip(*boards, strict=True))
    size = trials**2 / sum(own**2 for _, own in boards)  # If each board's trials were all alike.
    # Each board's hits less those that the share predicts, times all trials, squared.
    if scatter := sum((own_hits * trials - own * hits) ** 2 for own_hits, own in boards):
        freedom = len(boards) - 1
        measured = hits * (trials - hits) * trials**2 / scatter * freedom / len(boards)
        measured *= (Z / float(stdtrit(freedom, 0.975))) ** 2  # Few boards measure it badly.
        size = min(trials, max(size, measured))
    return wilson_interval(hits / trials, size)


def as_percent(share: Estimate) -> str:
    return f"{share.mean:.0%} ({share.low:.0%} to {share.high:.0%})"
