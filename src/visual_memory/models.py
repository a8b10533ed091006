"""The action, observation and state of the OpenEnv server."""

from phantom_gym.core.errors import require_extra

require_extra("server", "openenv")

from phantom_gym.server.models import (  # noqa: E402
    VisualMemoryAction,
    VisualMemoryObservation,
    VisualMemoryState,
)

__all__ = ["VisualMemoryAction", "VisualMemoryObservation", "VisualMemoryState"]
