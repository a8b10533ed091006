"""Writes a run: one process at a time, one line an episode, safe to kill at any moment."""

import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from filelock import FileLock, Timeout

from phantom_gym.core.errors import UsageError
from phantom_gym.core.options import plain_value
from phantom_gym.core.record import FORMAT, Record
from phantom_gym.runs.digest import Digest, EpisodeKey, digest
from phantom_gym.runs.record_file import Entry, Index, index_records
from phantom_gym.runs.run import EPISODES_FILE, SETTINGS_FILE, Run, read_description

_LOCK_FILE = ".lock"


class RunStore:
    """A locked run folder. Nothing in it changes until `describe` or `append` is called."""

    def __init__(self, folder: Path, closing: ExitStack) -> None:
        self.folder = folder
        self.description = read_description(folder / SETTINGS_FILE)
        """What run.json holds. Empty for a new run."""
        self._path = folder / EPISODES_FILE
        self._index = read_index(folder)
        self._closing = closing
        self._file: BinaryIO | None = None
        self.spent = self._index.spent

    def is_finished(self, key: EpisodeKey) -> bool:
        return is_finished(self._index, key)

    def digests(self) -> Iterator[Digest]:
        return (entry.digest for entry in self._index.entries.values())

    def describe(self, description: dict[str, Any]) -> None:
        """Writes run.json."""
        self.description = {"format": FORMAT, **description}
        text = json.dumps(self.description, indent=2, default=plain_value)
        replace_file(self.folder / SETTINGS_FILE, text + "\n")
        self._opened()

    def append(self, record: Record) -> None:
        """Adds an episode. It takes the place of any earlier line for the same one."""
        episode, file = digest(record), self._opened()
        offset = file.tell()
        # ASCII, because a model can send lone surrogates, which UTF-8 cannot hold.
        file.write(json.dumps(record, separators=(",", ":"), default=plain_value).encode() + b"\n")
        file.flush()
        self._index.entries[episode.key] = Entry(episode, offset)
        self.spent += episode.cost or 0.0

    def run(self) -> Run:
        """The run as it stands, without reading it again."""
        return Run(self._path, self._index, self.description)

    def _opened(self) -> BinaryIO:
        if self._file is None:
            self._file = file = self._closing.enter_context(self._path.open("a+b"))
            self._closing.callback(os.fsync, file.fileno())
            if self._index.torn_at is not None:
                file.truncate(self._index.torn_at)
            if file.seek(0, os.SEEK_END):
                file.seek(-1, os.SEEK_END)
                if file.read(1) != b"\n":
                    file.write(b"\n")
        return self._file


@contextmanager
def open_store(folder: str | os.PathLike[str]) -> Iterator[RunStore]:
    """Creates a run folder or opens one to go on. A second process on it is refused."""
    path = Path(folder)
    with ExitStack() as closing:
        try:
            path.mkdir(parents=True, exist_ok=True)
            closing.enter_context(FileLock(path / _LOCK_FILE, blocking=False))
        except Timeout:
            raise UsageError(
                f"Another process is writing the run {path}. Wait for it to end, or choose "
                "another --run-id."
            ) from None
        except OSError as error:
            raise UsageError(
                f"Cannot write to {path}: {error.strerror}. Choose another --out."
            ) from None
        yield RunStore(path, closing)


def read_index(folder: Path) -> Index:
    path = folder / EPISODES_FILE
    return index_records(path, "model") if os.path.exists(path) else Index({}, 0.0, None)


def is_finished(index: Index, key: EpisodeKey) -> bool:
    """Whether the episode is stored, and need not be played again."""
    return key in index.entries and index.entries[key].digest.status != "error"


def replace_file(path: Path, text: str) -> None:
    """Writes a whole file or, if the process is killed, leaves the old one."""
    draft = path.with_name(f".{path.name}.part")
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)
