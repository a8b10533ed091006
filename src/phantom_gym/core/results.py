"""What comes back from a call, an episode and a judge."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypedDict

from phantom_gym.core.tools import Action, Arguments
from phantom_gym.core.verdicts import Verdict

Result = dict[str, Any]
"""What a call tells the player, ready for JSON. A refused call has its reason under `error`."""


class Step(NamedTuple):
    """One call and its answer, as `Episode.act` returns it."""

    tool: str
    """The name of the tool that was called."""
    arguments: Arguments
    """The arguments as the tool read them, or as they were given if it could not."""
    result: Result
    """What the player is told, ready for JSON. A refused call has its reason under `error`."""
    reward: float
    """The reward for this call."""
    done: bool
    """Whether the game is over after it."""

    @property
    def ok(self) -> bool:
        """Whether the rules accepted the call."""
        return "error" not in self.result


@dataclass(frozen=True, slots=True)
class Outcome:
    """How an episode went."""

    won: bool
    """Whether the player won."""
    score: float
    """The figure by which to compare players, from 0 to 1."""
    reward: float
    """The figure to train on. The option `reward` chooses it."""
    metrics: dict[str, float]
    """The game's other figures, by name."""


class Judgement(NamedTuple):
    """A verdict on one move, with a reason that a person can check against the board."""

    verdict: Verdict
    """`sound`, `forced_guess`, `wasted` or `blunder`; `unjudged` if the judge cannot tell."""
    regret: float
    """How much the move gave up against the best one, from 0 to 1."""
    reason: str
    """A sentence that says why."""
    better: Action | None = None
    """A better move, if there is one."""


class NeededLine(TypedDict):
    report: int
    line: str


class Order(TypedDict):
    """A question that a game asks about its past, with the answer that it got."""

    report: int
    """The report that asks it, counted from 1."""
    line: str
    kind: str
    age: int
    """The tokens since the oldest line that its answer needs."""
    band: int
    """The least age of its band, in reports: 1, 2, 4, 8 and so on."""
    bay: str
    answer: str | None
    mark: Literal["right", "stale", "unknown", "wrong"]
    needed: list[NeededLine]
