"""The games for TRL's GRPOTrainer. Importing this loads neither TRL nor torch."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from phantom_gym.adapters.trl.environment import EnvironmentFactory
from phantom_gym.adapters.trl.rollouts import RolloutFunc
from phantom_gym.core.errors import UsageError, require_extra
from phantom_gym.datasets.grading import grade

if TYPE_CHECKING:
    from phantom_gym.adapters.trl.curriculum import CurriculumCallback as CurriculumCallback

__all__ = ["EnvironmentFactory", "RolloutFunc", "position_reward"]


def position_reward(
    prompts: Any = None,
    completions: Sequence[Any] = (),
    position: Sequence[str] | None = None,
    **_: Any,
) -> list[float]:
    """A reward function for TRL's GRPOTrainer, which returns the `grade` of each completion.

    Train on the rows of `phantom-gym dataset --positions`. TRL passes their column `position` by
    its name.
    """
    if position is None:
        raise UsageError(
            "The dataset has no column `position`. Write it with `phantom-gym dataset "
            "--positions`, and leave remove_unused_columns false."
        )
    return [grade(*pair) for pair in zip(position, completions, strict=True)]


def __getattr__(name: str) -> Any:
    """CurriculumCallback is a class of transformers, so it is imported on first use."""
    if name != "CurriculumCallback":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    require_extra("trl", "trl")
    from phantom_gym.adapters.trl.curriculum import CurriculumCallback

    return CurriculumCallback
