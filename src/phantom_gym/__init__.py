"""Grid games that test and train a language model's memory, spatial reasoning and sense of risk."""

import importlib
import pkgutil
import sys
from typing import TYPE_CHECKING, Any

from phantom_gym.core.episode import Episode
from phantom_gym.core.players import Player, play, player
from phantom_gym.core.registry import make, scenarios

if TYPE_CHECKING:
    from phantom_gym.api.diagnose import diagnose
    from phantom_gym.api.evaluate import bench, evaluate, horizon
    from phantom_gym.api.verify import verify
    from phantom_gym.audit.checker import check_game
    from phantom_gym.datasets.curriculum import Curriculum
    from phantom_gym.datasets.grading import grade
    from phantom_gym.datasets.rows import Positions
    from phantom_gym.dialogue.dialogue import Dialogue
    from phantom_gym.judging.records import referee
    from phantom_gym.runs.run import load_run

__version__ = "0.3.0"
__all__ = [
    "Curriculum",
    "Dialogue",
    "Episode",
    "Player",
    "Positions",
    "bench",
    "check_game",
    "diagnose",
    "evaluate",
    "grade",
    "horizon",
    "load_run",
    "make",
    "play",
    "player",
    "referee",
    "scenarios",
    "verify",
]

# Imported on first use, to keep `import phantom_gym` quick.
_LATE = {
    "Curriculum": "phantom_gym.datasets.curriculum",
    "Dialogue": "phantom_gym.dialogue.dialogue",
    "Positions": "phantom_gym.datasets.rows",
    "bench": "phantom_gym.api.evaluate",
    "horizon": "phantom_gym.api.evaluate",
    "check_game": "phantom_gym.audit.checker",
    "diagnose": "phantom_gym.api.diagnose",
    "evaluate": "phantom_gym.api.evaluate",
    "grade": "phantom_gym.datasets.grading",
    "load_run": "phantom_gym.runs.run",
    "referee": "phantom_gym.judging.records",
    "verify": "phantom_gym.api.verify",
}


def __getattr__(name: str) -> Any:
    if name not in _LATE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return pkgutil.resolve_name(f"{_LATE[name]}:{name}")


# Gymnasium finds no plugins by itself, and importing it here for everyone would be slow.
if "gymnasium" in sys.modules:
    importlib.import_module("phantom_gym.adapters.gymnasium")
