"""What verdicts cost: a turn's credit, and the reward `referee` that is made of the credits."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from phantom_gym.core.episode import Episode
from phantom_gym.core.memory import Full, Memory
from phantom_gym.core.options import REFEREE
from phantom_gym.core.record import Call, Record, Turn, step_entry
from phantom_gym.core.results import Outcome, Step
from phantom_gym.core.verdicts import GOOD_MOVES
from phantom_gym.judging.referee import Referee

LEAST_COST = 0.5
"""What the mildest mistake costs. Any less, and idling would beat getting half the moves right."""

MOST_COST = 0.9
"""What the worst mistake costs. A turn with no accepted call costs 1, so any try beats it."""

_NOT_ACCEPTED = ("unreadable", "illegal", "trap")


def call_cost(call: Call) -> float:
    """What a judged call costs: 0 if it was sound or forced, and else more with its regret.

    An `unjudged` call costs too, or it would pay to lead the referee out of its depth.
    """
    if call["verdict"] in GOOD_MOVES:
        return 0.0
    regret = 1.0 if call["verdict"] in _NOT_ACCEPTED else min(1.0, max(0.0, call["regret"] or 0.0))
    return LEAST_COST + (MOST_COST - LEAST_COST) * regret


def turn_credit(calls: Sequence[Call]) -> float:
    """The product of (1 - cost) over a turn's judged calls, less 1; -1 if none was accepted."""
    if all(call["verdict"] in _NOT_ACCEPTED for call in calls):
        return -1.0
    # Rounded, so that the worst mistake gives -0.9 and not a hair less.
    return round(math.prod(1 - call_cost(call) for call in calls) - 1.0, 12)


def referee_reward(
    score: float, status: str | None, credits: Callable[[], Sequence[float]]
) -> float:
    """The score divided by 1 plus the cost of all turns. A product would vanish in a long game.

    A game that was stopped, or that ran out of steps on a mistake, pays 0. Otherwise, wherever a
    loss lowers the score, it would pay to sit out the end. `credits` is called only if they matter.
    """
    if not score or status not in ("won", "lost", "truncated"):
        return 0.0
    given = credits()
    if status == "truncated" and any(given[-1:]):
        return 0.0
    return score / (1 - math.fsum(given))


def with_reward(turn: Turn, reward: float = 0.0) -> Turn:
    """A copy of the turn whose last call has this step reward, and whose others have none."""
    calls: list[Call] = [{**call, "reward": 0.0} for call in turn["calls"]]
    if calls:
        calls[-1]["reward"] = reward
    return {**turn, "calls": calls}


def give_credit(record: Record, credits: Sequence[float]) -> None:
    """Writes each turn's credit into a record. Under `reward="referee"`, the rewards too."""
    turns = record["turns"]
    for turn, credit in zip(turns, credits, strict=True):
        turn["credit"] = credit
    if record["recipe"].get("reward") == REFEREE:
        record["reward"] = referee_reward(record["score"], record["status"], lambda: credits)
        turns[:] = map(with_reward, turns)
        if turns and record["status"] is not None:
            turns[-1] = with_reward(turns[-1], record["reward"])


class CreditKeeper:
    """Takes a game's turns in order, and judges each only as far as its credit needs.

    It costs nothing until the first. `episode` gives the board, and may be at any position.
    """

    def __init__(self, episode: Episode, memory: Memory) -> None:
        self.credits: list[float] = []
        """The credits of the turns taken so far."""
        self._episode = episode
        self._memory = memory
        self._referee: Referee | None = None

    def take(self, calls: Sequence[Call]) -> float:
        """The credit of the next turn."""
        if self._referee is None:
            start = self._episode.restarted()
            self._referee = Referee(start, self._memory, facts=False, lapses=False)
        self.credits.append(turn_credit(self._referee.judge_turn_safely(calls)))
        return self.credits[-1]

    def fork(self) -> "CreditKeeper":
        twin = CreditKeeper(self._episode, self._memory)
        twin.credits = list(self.credits)
        twin._referee = self._referee and self._referee.fork()
        return twin


class RefereedEpisode(Episode):
    """What `make` puts around an episode of any game under `reward="referee"`.

    It pays the whole reward with the step that ends the game, and 0 with every other.
    Each call counts as a turn of its own. Nothing is judged until the reward is asked for.
    """

    __slots__ = ("_keeper", "_plain")
    is_refereed = True

    def __init__(self, plain: Episode, keeper: CreditKeeper | None = None) -> None:
        self._plain = plain
        self._keeper = keeper or CreditKeeper(plain, Full())

    def __getattr__(self, name: str) -> Any:
        """The position is the plain episode's alone: this one's slots for it stay empty."""
        return getattr(self._plain, name)

    @property
    def plain(self) -> Episode:
        return self._plain

    @property
    def last_step(self) -> Step | None:
        step = self._plain.last_step
        return step and self._paid(step)

    def steps_after(self, count: int) -> list[Step]:
        return [self._paid(step) for step in self._plain.steps_after(count)]

    def act(self, tool: str, /, **arguments: Any) -> Step:
        was_over, step = self.done, self._plain.act(tool, **arguments)
        return step if was_over else self._paid(step)

    def stop(self, reason: str = "forfeit") -> None:
        self._plain.stop(reason)

    def outcome(self) -> Outcome:
        own = self._plain.outcome()
        return replace(own, reward=referee_reward(own.score, self.status, self._credits))

    def fork(self) -> Episode:
        return RefereedEpisode(self._plain.fork(), self._keeper.fork())

    def restarted(self) -> Episode:
        return RefereedEpisode(self._plain.restarted())

    def __reduce__(self) -> tuple[Any, ...]:
        return RefereedEpisode, (self._plain.fork(),)

    def _paid(self, step: Step) -> Step:
        return step._replace(reward=self.outcome().reward if step.done else 0.0)

    def _credits(self) -> Sequence[float]:
        for step in self._plain.steps_after(len(self._keeper.credits)):
            self._keeper.take([step_entry(step)])
        return self._keeper.credits
