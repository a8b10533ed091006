"""Opening the runs that pictures are made from, and the files that they go to."""

from collections.abc import Iterator
from contextlib import contextmanager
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


@contextmanager
def writing(path: Path) -> Iterator[Path]:
    """Makes the file's folder, and turns a failure to write into a message."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield path
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}. Choose another --out.") from None
