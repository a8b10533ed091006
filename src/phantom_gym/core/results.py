"""What comes back from a call, an episode and a judge."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from phantom_gym.core.tools import Action, Arguments
from phantom_gym.core.verdicts import Verdict

Result = dict[str, Any]
"""What a call tells the player, ready for JSON. A refused call has its reason under `error`."""


class Step(NamedTuple):
    """One call and its answer."""

    tool: str
    arguments: Arguments
    result: Result
    reward: float
    done: bool

    @property
    def ok(self) -> bool:
        return "error" not in self.result


@dataclass(frozen=True, slots=True)
class Outcome:
    """How an episode went. `score` runs from 0 to 1; `reward` follows the `reward` option."""

    won: bool
    score: float
    reward: float
    metrics: dict[str, float]


class Judgement(NamedTuple):
    """A verdict on one move, with a reason that a person can check against the board."""

    verdict: Verdict
    regret: float
    reason: str
    better: Action | None = None
