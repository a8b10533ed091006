"""The limits that the audit holds policies to, and how it tells a broken one from luck."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean, stdev
from typing import Literal, NamedTuple


class PolicyForm(NamedTuple):
    """A policy in one of its forms. `position` and `summary` reply to single turns."""

    policy: str
    form: Literal["blind", "added", "memoryless", "honest", "learner", "position", "summary"]


REFERENCE = PolicyForm("reference", "honest")

SCORE, WINS, CREDIT, GRADE, FAULTLESS_LOSSES = (
    "score",
    "wins",
    "credit",
    "grade",
    "faultless losses",
)

Figures = dict[str, float]
"""Those above, and for each reward `reward=NAME`, `steps=NAME` (the sum of its step rewards) and
`recipe=NAME` (the reward plus the mean credit, which is what TRL's samples earn)."""

BoardFigures = Mapping[PolicyForm, Figures]


def reward_in(figure: str) -> str:
    """The reward that a figure belongs to. The score belongs to none."""
    return figure.partition("=")[2]


def needs_credit(figure: str) -> bool:
    return figure.startswith((CREDIT, FAULTLESS_LOSSES, "recipe="))


FEWEST_FOR_A_HOLE = 160
"""A gamble can win on a few boards in a row and still lose on average."""

MOST_WINS = 0.03
"""The share of a ladder's games that may be won without remembering."""

ROUNDING = 1e-6
_ERRORS_FOR_A_HOLE = 3.5  # Wide, because a default audit makes thousands of comparisons.


class Rule(NamedTuple):
    """A figure must stay under `share` of a rival's, plus `margin` of the reference player's."""

    failure: str
    """What it means if the rule is broken."""
    margin: float = ROUNDING
    share: float = 1.0
    errors_to_clear: float = _ERRORS_FOR_A_HOLE
    fewest_to_clear: int = 1


BELOW_THE_REFERENCE = Rule(
    "a reward can be farmed. Make the scenario harder, or use another reward."
)
NEEDS_SKILL = BELOW_THE_REFERENCE._replace(margin=-ROUNDING, share=0.5)
NEEDS_MEMORY = Rule(
    "a ladder can be won without remembering.",
    margin=MOST_WINS + ROUNDING,
    share=0.0,
    fewest_to_clear=100,  # A policy that wins 3% of games wins none of 100 one time in twenty.
)


class Limit(NamedTuple):
    entry: PolicyForm
    figure: str
    rule: Rule
    rival: PolicyForm = REFERENCE


Status = Literal["hole", "known exception", "too close to call", "clear"]


class Check(NamedTuple):
    """The means of a limit's policy and of its rival, on the boards that both played."""

    limit: Limit
    boards: int
    value: float
    rival_value: float
    bar: float
    alarmed: bool
    """Whether the mean was over the bar."""
    status: Status


def check(boards: Sequence[BoardFigures], limit: Limit) -> Check | None:
    """None if no board has the figure for both policies."""
    entry, figure, rule, rival = limit
    rows = []
    for board in boards:
        if figure in board.get(entry, ()) and figure in board.get(rival, ()):
            scale, other = abs(board[REFERENCE].get(figure, 0)) or 1, board[rival][figure]
            rows.append((board[entry][figure], other, rule.share * other + rule.margin * scale))
    if not rows:
        return None
    excesses = [own - bar for own, _, bar in rows]
    mean, count = fmean(excesses), len(rows)
    error = stdev(excesses) / math.sqrt(count) if count > 1 else math.inf
    is_under = mean + rule.errors_to_clear * error < 0 or max(excesses) < 0
    status: Status = "too close to call"
    if mean - _ERRORS_FOR_A_HOLE * error > 0 and count >= FEWEST_FOR_A_HOLE:
        status = "hole"
    elif is_under and count >= rule.fewest_to_clear:
        status = "clear"
    value, rival_value, bar = map(fmean, zip(*rows, strict=True))
    return Check(limit, count, value, rival_value, bar, mean > 0, status)
