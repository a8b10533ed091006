"""Phantom Grid's step rewards."""

from collections.abc import Mapping
from typing import Any

from phantom_gym.games.phantom.rules.moves import step_reward
from visual_memory.rewards.base import StepRewardTransform

__all__ = ["VisualMemoryStepTransform"]


class VisualMemoryStepTransform(StepRewardTransform):
    """Phantom Grid's own step rewards.

    It reads only the result, so it lacks the game's higher charge for a lost life on a board with
    fewer hazards than the built-in scenarios have.
    """

    def score(self, result: Mapping[str, Any]) -> float:
        """Returns the step reward that the game pays for one call's `result`."""
        return step_reward(result)
