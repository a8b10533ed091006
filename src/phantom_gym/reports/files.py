"""Opens the runs that reports and pictures are made from."""

from pathlib import Path

from phantom_gym.core.errors import UsageError
from phantom_gym.runs.run import Run, load_run


def load_played(path: Path) -> Run:
    """A run that has something to show."""
    run = load_run(path)
    if not len(run):
        raise UsageError(
            f"{run.path} is empty: it holds no episodes. `phantom-gym eval` plays some."
        )
    return run
