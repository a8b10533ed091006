"""Phantom Grid's step rewards."""

from collections.abc import Mapping
from typing import Any

from phantom_gym.games.phantom.rules.moves import step_reward
from visual_memory.rewards.base import StepRewardTransform

__all__ = ["VisualMemoryStepTransform"]


class VisualMemoryStepTransform(StepRewardTransform):
    def score(self, result: Mapping[str, Any]) -> float:
        return step_reward(result)
