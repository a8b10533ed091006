"""The runs under a folder: finds them, keeps their index up to date, and reads nothing outside."""

import os
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from phantom_gym.core.errors import UsageError, quote
from phantom_gym.core.text import terminal_text
from phantom_gym.reports.catalogue import RUN_ID_LENGTH, Catalogue, IndexedRun, run_id
from phantom_gym.reports.run_group import RunGroup
from phantom_gym.reports.transcript import problem_text
from phantom_gym.runs.run import EPISODES_FILE, SETTINGS_FILE, VF_EVAL_FILES

READING_SECONDS = 0.5
"""How long one request reads new records. The page asks again until all are read."""

_MAX_DEPTH = 6
_MOST_CACHED = 8
_LEADS_OUTSIDE = "It links to something outside the folder that is being viewed, so it is not read."

Value = TypeVar("Value")


class NotFound(UsageError):
    pass


class StillReading(Exception):
    def __init__(self, share: float) -> None:
        self.share = share


class Cache:
    """Keeps slow results. One that took long to make is kept a while after its runs change."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, tuple[Hashable, Any, float]] = {}

    def get(self, key: Hashable, version: Hashable, make: Callable[[], Value]) -> Value:
        value: Value
        made_for, value, fresh_until = self._kept.pop(key, (object(), None, 0.0))
        if made_for != version and time.monotonic() >= fresh_until:
            start = time.process_time()
            made_for, value = version, make()
            used = time.process_time() - start
            fresh_until = time.monotonic() + 5 * used * (used > READING_SECONDS)
        self._kept[key] = made_for, value, fresh_until
        if len(self._kept) > _MOST_CACHED:
            del self._kept[next(iter(self._kept))]
        return value


class ViewedRun:
    """One run of the library, and how far it has been read."""

    def __init__(self, root: Path, run: IndexedRun) -> None:
        self._root, self.run = root, run
        self.cache = Cache()
        self.problem = ""
        """Why it cannot be shown."""
        self.version: Hashable = None
        """The state of its files when they had last been read to their end."""
        self.changed = 0.0

    def refresh(self, seconds: float) -> bool:
        """Reads what has changed for about this long, and says whether that was all."""
        folder, version = self.run.path.parent, None
        try:
            self._stay_inside(folder)
            paths = [*folder.glob("*.json*"), *folder.glob("*/*.json*")]
            version = tuple(self._states(paths))
            self.changed = max((changed for _, changed, _ in version), default=0.0)
            if version == self.version:
                return True
            if not self.run.catch_up(seconds):
                return False
            self.problem = ""
        except Exception as error:  # One run's damage, of whatever kind, must hide no other.
            self.problem = problem_text(error)
            self.run.clear()
        self.version = version
        return True

    @property
    def share_read(self) -> float:
        return self.run.follower.offset / max(1, self.run.path.stat().st_size)

    def _states(self, paths: Sequence[Path]) -> Iterator[tuple[Path, float, int]]:
        for path in paths:
            self._stay_inside(path)
            try:
                state = path.stat()
            except FileNotFoundError:  # An open game has just ended.
                continue
            yield path, state.st_mtime, state.st_size

    def _stay_inside(self, path: Path) -> None:
        if not path.resolve().is_relative_to(self._root):
            raise UsageError(_LEADS_OUTSIDE)


class Library:
    """The runs under a root, keyed by their paths from it. No path is made from a request."""

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.catalogue = Catalogue(searchable=True)
        self.cache = Cache()
        self._runs_by_key: dict[str, ViewedRun] = {}
        self._groups = Cache()

    def scan(self) -> list[ViewedRun]:
        """Looks through the folder again."""
        found = {self._key(path.parent): path for path in self._record_files()}
        for key, viewed in list(self._runs_by_key.items()):
            if found.get(key) != viewed.run.path:
                self._runs_by_key.pop(key).run.clear()
        for key, path in found.items():
            if key not in self._runs_by_key:
                self._runs_by_key[key] = ViewedRun(self.root, IndexedRun(self.catalogue, path, key))
        return list(self._runs_by_key.values())

    def refresh_all(self) -> list[tuple[ViewedRun, bool]]:
        """Every run, and whether it has been read. A large one holds up no other."""
        viewed_runs, deadline = self.scan(), time.monotonic() + 2 * READING_SECONDS
        return [
            (viewed, viewed.refresh((deadline - time.monotonic()) / (len(viewed_runs) - place)))
            for place, viewed in enumerate(viewed_runs)
        ]

    def group(self, keys: Sequence[str]) -> RunGroup:
        """These runs as they stand. Raises StillReading until they have been read."""
        viewed_runs = [self._find(run_id(key), f"no run {quote(key)}") for key in keys]
        for viewed in viewed_runs:
            if not viewed.refresh(READING_SECONDS):
                raise StillReading(viewed.share_read)
            if viewed.problem:
                raise UsageError(f"The run {viewed.run.key} cannot be shown. {viewed.problem}")
        state = (tuple(viewed_runs), tuple(viewed.version for viewed in viewed_runs))
        runs = [viewed.run for viewed in viewed_runs]
        return self._groups.get(tuple(keys), state, lambda: RunGroup(runs))

    def key_of(self, episode_id: str) -> str:
        """The run that an episode's id belongs to."""
        return self._find(episode_id[:RUN_ID_LENGTH], "no run with this episode").run.key

    def _find(self, id_: str, absence: str) -> ViewedRun:
        for viewed_runs in (self._runs_by_key.values, self.scan):
            for viewed in viewed_runs():
                if viewed.run.id == id_:
                    return viewed
        raise NotFound(f"This folder has {absence}. It may have been moved or renamed.")

    def _key(self, folder: Path) -> str:
        parts = folder.relative_to(self.root).parts or (folder.name,)
        return terminal_text("/".join(parts))

    def _record_files(self) -> Iterator[Path]:
        for here, folders, names in os.walk(self.root):
            folder = Path(here)
            name = next((name for name in (EPISODES_FILE, *VF_EVAL_FILES) if name in names), None)
            if name or SETTINGS_FILE in names:
                yield folder / (name or EPISODES_FILE)
            is_deep = len(folder.parts) - len(self.root.parts) >= _MAX_DEPTH
            folders[:] = [] if is_deep else sorted(n for n in folders if not n.startswith("."))
            for link in (folder / name for name in folders if (folder / name).is_symlink()):
                if not link.resolve().is_relative_to(self.root):
                    yield link / EPISODES_FILE  # It is listed with its reason, and never opened.
