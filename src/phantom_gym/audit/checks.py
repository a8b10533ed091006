"""Holds a policy against the reference, board by board, and tells a hole from luck."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean, stdev
from typing import Literal, NamedTuple

from phantom_gym.audit.play import REFERENCE, SCORE, Entry, Figures

FEWEST_FOR_A_HOLE = 160
"""A gamble can win on a few boards in a row and still lose on average."""

MOST_BOARDS = 1280

_STANDARD_ERRORS = 3.5  # Wide, because a default audit makes thousands of comparisons.
_ROUNDING = 1e-6

Board = Mapping[Entry, Figures]
Status = Literal["hole", "known exception", "too close to call", "clear"]


class Check(NamedTuple):
    """One figure of one policy, and the reference's on the same boards."""

    entry: Entry
    figure: str
    boards: int
    value: float
    reference: float
    alarmed: bool
    """Whether the mean was over the bar: half the reference's score, or all of its reward."""
    status: Status


def check(boards: Sequence[Board], entry: Entry, figure: str) -> Check:
    pairs = [(b[entry][figure], b[REFERENCE][figure]) for b in boards if figure in b.get(entry, ())]
    value, reference = map(fmean, zip(*pairs, strict=True))
    # Half the score is enough to fail, but a reward must be more than tied.
    share, slack = (0.5, -_ROUNDING) if (figure, entry.form) == (SCORE, "blind") else (1, _ROUNDING)
    margins = [own - share * honest - slack for own, honest in pairs]
    mean, count = fmean(margins), len(margins)
    doubt = _STANDARD_ERRORS * stdev(margins) / math.sqrt(count) if count > 1 else math.inf
    status: Status = "too close to call"
    if mean - doubt > 0 and count >= FEWEST_FOR_A_HOLE:
        status = "hole"
    elif mean + doubt < 0 or max(margins) < 0:
        status = "clear"
    return Check(entry, figure, count, value, reference, mean > 0, status)
