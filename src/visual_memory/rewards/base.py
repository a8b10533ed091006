"""Phantom Grid's two episode rewards. They give the same figures as `episode.outcome()`."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from phantom_gym.core.episode import Episode
from phantom_gym.core.errors import UsageError
from phantom_gym.core.record import Record, scenario_of
from phantom_gym.core.registry import make
from phantom_gym.core.scenario import Scenario
from phantom_gym.games.phantom.game import Breakdown, PhantomGrid, RewardParts

__all__ = [
    "EpisodeLog",
    "OpenEnvRewardCalculator",
    "RewardCalculator",
    "Scenario",
    "StepRewardTransform",
]

ObservationT = TypeVar("ObservationT")


@dataclass(frozen=True)
class EpisodeLog:
    """A game of Phantom Grid as plain data, which the reward classes can score."""

    scenario: Scenario
    """The scenario that was played."""
    board: Mapping[str, Any]
    """The hidden board, as `episode.board` gives it."""
    calls: Sequence[tuple[str, Mapping[str, Any]]] = ()
    """The calls in order, each as a tool's name and its arguments."""

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "EpisodeLog":
        """Returns the log of a stored `record`, such as a parsed line of `episodes.jsonl`."""
        made = (call for turn in record["turns"] for call in turn["calls"])
        calls = [(call["tool"], call["arguments"]) for call in made if call["tool"] is not None]
        return cls(scenario_of(cast(Record, record)), record["board"], calls)


def scorecard(episode: EpisodeLog | Episode) -> RewardParts:
    if isinstance(episode, EpisodeLog):
        fresh, calls = make(episode.scenario, board=episode.board), episode.calls
    else:
        fresh, calls = episode.restarted(), [step[:2] for step in episode.steps]
    if not isinstance(fresh.game, PhantomGrid):
        raise UsageError(
            f"These classes compute only Phantom Grid's rewards. For {fresh.game.name}, use "
            "episode.outcome()."
        )
    return RewardParts(fresh, calls)


class StepRewardTransform(ABC):
    """The base class for step rewards of your own. Subclass it, and write `score`.

    Calling it with an observation or a step returns a copy whose `reward` is the new one.
    """

    @abstractmethod
    def score(self, result: Mapping[str, Any]) -> float:
        """Returns the step reward for one call's `result`."""

    def __call__(self, observation: ObservationT) -> ObservationT:
        """A copy of an observation or a step, with `reward` set from its `result`."""
        scored: Any = copy.copy(observation)
        reward = self.score(scored.result or {})
        if isinstance(scored, tuple):
            scored = scored._replace(reward=reward)  # type: ignore[attr-defined]
        else:
            scored.reward = reward
        return scored  # type: ignore[no-any-return]


class RewardCalculator:
    """Computes Phantom Grid's `custom` reward, whose structural term rates the use of tools."""

    def calculate(self, episode: EpisodeLog | Episode) -> Breakdown:
        """Returns the reward of a Phantom Grid episode, or of a log of one.

        The result has the fields `structural`, `efficiency`, `ground_truth` and `penalty`. Its
        `total` is the reward.
        """
        return scorecard(episode).custom()


class OpenEnvRewardCalculator:
    """Computes Phantom Grid's `openenv` reward, whose structural term rates the step rewards.

    That term goes by their signs. Give a `transform` to use other step rewards than the game's own.
    """

    def __init__(self, transform: StepRewardTransform | None = None) -> None:
        self._transform = transform

    def calculate(self, episode: EpisodeLog | Episode) -> Breakdown:
        """Returns the reward of a Phantom Grid episode, or of a log of one.

        The result has the fields `structural`, `efficiency`, `ground_truth` and `penalty`. Its
        `total` is the reward.
        """
        return scorecard(episode).openenv(self._transform.score if self._transform else None)
