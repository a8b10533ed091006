"""The options, and what they come to: the orders of each age, the other crates and the grid."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from phantom_gym.core.errors import UsageError
from phantom_gym.core.options import Options, option

KINDS = ("plain", "moved", "corrected", "carried", "rule")
AISLES = "ABCDEFGHJKLMNPQRSTUVWXYZ"  # I and O look like digits.

_REPORTS, _MOST_REPORTS, _LOAD = 128, 4096, 60
_ORDERS = 3
"""Of each kind in each band, in an episode of the default length."""
_ORDERED_SHARE = 0.6
"""The share of the load that orders may take, beyond the fewest that a band must have."""
_PRESENCE = 0.9
"""A crate's stay over its order's age. One under a rule comes late, and one that moves early."""
_CRATES_A_REPORT = 6
"""A crate takes three or four lines, and most of a report's 45 are to be other business."""


@dataclass(frozen=True, kw_only=True)
class DepotOptions(Options):
    reports: int = option(
        _REPORTS, "How many reports there are, of about 1,000 tokens each.", ge=8, le=_MOST_REPORTS
    )
    load: int = option(
        _LOAD, "About how many crates are in the depot at once, in mid-episode.", ge=1, le=1000
    )

    def check(self) -> None:
        reports, load = self.reports, self.load
        if load < (least := round(plan(reports, load).kept)):
            raise UsageError(
                f"The orders of {reports} reports alone keep about {least} crates in the depot, "
                f"so load must be at least {least}; got {load}."
            )
        # The default load goes with any length: a short episode ends before the depot has filled.
        if load > max(_LOAD, plan(reports, load).room):
            lengths = (2**power for power in range(4, _MOST_REPORTS.bit_length()))
            enough = next(n for n in lengths if n > reports and load <= plan(n, load).room)
            raise UsageError(
                f"{reports} reports have no room to tell of a load of {load}. Lower load to "
                f"{max(_LOAD, int(plan(reports, load).room))}, or raise reports to {enough}."
            )


class OrderPlan(NamedTuple):
    orders: dict[int, int]
    """How many orders of each kind a band has, by the band's least age in reports."""
    kept: float
    """The crates that those orders keep in the depot in mid-episode."""
    room: float
    """The greatest load that the reports can tell of."""


@lru_cache(maxsize=64)
def plan(reports: int, load: int) -> OrderPlan:
    """Every band has orders at one rate, but for old bands that would overfill the depot."""
    bands = [2**power for power in range(reports.bit_length()) if 1.5 * 2**power < reports]
    ages = {band: (band + min(2 * band, reports) - 1) / 2 for band in bands}
    weights = {b: len(KINDS) * _PRESENCE * min(1, age / (reports - age)) for b, age in ages.items()}
    orders = dict.fromkeys(bands, max(1, round(_ORDERS * reports / _REPORTS)))

    def kept_by(band: int) -> float:
        return orders[band] * weights[band]

    while (kept := math.fsum(map(kept_by, bands))) > _ORDERED_SHARE * load:
        if not (spare := [band for band in bands if orders[band] > _ORDERS]):
            break
        orders[max(spare, key=kept_by)] -= 1
    crates = len(KINDS) * sum(orders.values())
    return OrderPlan(orders, kept, kept * _CRATES_A_REPORT * reports / crates)


def grid_for(load: int) -> tuple[int, int]:
    """The aisles, and the bays in each. There are always so many that a guess is worth little."""
    side = max(12, math.isqrt(2 * load))
    return min(side, len(AISLES)), side
