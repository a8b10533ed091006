"""The games for TRL's GRPOTrainer. Importing this loads neither TRL nor torch."""

from typing import TYPE_CHECKING, Any

from phantom_gym.adapters.trl.environment import EnvironmentFactory
from phantom_gym.adapters.trl.positions import position_reward, render_prompts
from phantom_gym.adapters.trl.rollouts import RolloutFunc
from phantom_gym.core.errors import require_extra

if TYPE_CHECKING:
    from phantom_gym.adapters.trl.curriculum import CurriculumCallback as CurriculumCallback

__all__ = ["EnvironmentFactory", "RolloutFunc", "position_reward", "render_prompts"]


def __getattr__(name: str) -> Any:
    """CurriculumCallback is a class of transformers, so it is imported on first use."""
    if name != "CurriculumCallback":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    require_extra("trl", "trl")
    from phantom_gym.adapters.trl.curriculum import CurriculumCallback

    return CurriculumCallback
