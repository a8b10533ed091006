"""The statistics of a long game's orders: recall, and the age at which half of them are right.

One bad summary loses many facts at once, so the orders of an episode are not independent.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from statistics import fmean, median
from typing import NamedTuple, TypeVar

from phantom_gym.runs.digest import MarkedOrder
from phantom_gym.runs.intervals import Estimate, t_interval, wilson_interval

Episodes = Sequence[Sequence[MarkedOrder]]
Key = TypeVar("Key", bound=Hashable)

YOUNGEST = 1_000


class Horizon(NamedTuple):
    estimate: Estimate | None
    """In tokens. None if some orders are missed and some are not, whatever their age."""
    falls: bool
    """Whether old orders are answered worse than young ones, beyond noise."""


def recall(episodes: Episodes) -> Estimate:
    """The share of right answers, with both a t interval over episodes and Wilson's over orders.

    One allows for losses that come together, and the other for episodes that agree by luck.
    """
    own = [[order.mark == "right" for order in orders] for orders in episodes if orders]
    count = sum(map(len, own))
    share = sum(map(sum, own)) / count
    if len(own) < 2:
        return Estimate(share)
    mean, low, high = t_interval(list(map(fmean, own)))
    _, least, most = wilson_interval(share, count)
    assert low is not None and high is not None and least is not None and most is not None
    if mean < 1:  # Rare, large losses are skewed, so this end is found on a square-root scale.
        low -= (mean - low) ** 2 / (4 * (1 - mean))
    return Estimate(share, max(0.0, min(low, least)), min(1.0, max(high, most)))


def grouped(episodes: Episodes, key: Callable[[MarkedOrder], Key]) -> dict[Key, Episodes]:
    groups: dict[Key, list[list[MarkedOrder]]] = defaultdict(lambda: [[] for _ in episodes])
    for place, orders in enumerate(episodes):
        for order in orders:
            groups[key(order)][place].append(order)
    return dict(groups)


def median_age(episodes: Episodes) -> float:
    return median(order.age for orders in episodes for order in orders)


def horizon(episodes: Episodes, oldest: int) -> Horizon:
    """Where a falling fit through the bands' recalls crosses one half.

    The interval runs from the last band that is clearly above one half to the first that is clearly
    below, so it assumes nothing of the curve's shape between them.
    """
    import numpy as np
    from scipy.optimize import isotonic_regression

    # The last band is split, so that "past the end" rests on the very oldest orders.
    bands = grouped(episodes, lambda order: (order.band, order.age > 0.75 * oldest))
    rows = sorted((median_age(own), sum(map(len, own)), recall(own)) for own in bands.values())
    ages, counts, shares = zip(*rows, strict=True)
    fit = isotonic_regression([s.mean for s in shares], weights=counts, increasing=False).x
    if fit[-1] >= 0.5:
        mean = float(oldest)
    elif fit[0] < 0.5:
        mean = float(YOUNGEST)
    else:
        at = int(np.argmax(fit < 0.5))
        mean = math.exp(np.interp(0.5, fit[[at, at - 1]], np.log([ages[at], ages[at - 1]])))
    above = [a for a, s in zip(ages, shares, strict=True) if (s.low or 0) > 0.5 and a <= mean]
    below = [a for a, s in zip(ages, shares, strict=True) if (s.high or 1) < 0.5 and a >= mean]
    low = oldest if ages[-1] in above else max(above, default=YOUNGEST)
    high = YOUNGEST if ages[0] in below else min(below, default=oldest)
    falls = _falls(episodes, median(ages))
    if not falls and 0.1 < recall(episodes).mean < 0.9:
        return Horizon(None, False)
    if len(episodes) < 2:
        return Horizon(Estimate(round(mean)), falls)
    return Horizon(Estimate(*map(round, (mean, min(low, mean), max(high, mean)))), falls)


def _falls(episodes: Episodes, middle: float) -> bool:
    """Fisher's test over orders. Losses that come together only make a true fall plainer."""
    from scipy.stats import fisher_exact

    table = [[0, 0], [0, 0]]
    for order in (order for orders in episodes for order in orders):
        table[order.age > middle][order.mark != "right"] += 1
    return bool(fisher_exact(table, alternative="greater").pvalue < 0.01)
