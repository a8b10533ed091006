"""The runs under a folder: finds them, keeps their index up to date, and reads nothing outside."""

import os
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from pathlib import Path

from phantom_gym.browser.web import Declined
from phantom_gym.core.errors import UsageError, quote
from phantom_gym.core.text import terminal_text
from phantom_gym.reports.catalogue import Catalogue, IndexedRun
from phantom_gym.reports.run_group import RunGroup
from phantom_gym.reports.transcript import problem_text
from phantom_gym.runs.run import EPISODES_FILE, SETTINGS_FILE, VF_EVAL_FILES

READING_SECONDS = 0.5
"""How long one request reads new records. The page asks again until all are read."""

_MAX_DEPTH = 6
_LEADS_OUTSIDE = "It links to something outside the folder that is being viewed, so it is not read."


class ViewedRun(IndexedRun):
    """One run of the library, and how far it has been read."""

    problem = ""
    """Why it cannot be shown."""
    version: Hashable = None
    """The state of its files when they had last been read to their end."""
    changed = 0.0

    def refresh(self, root: Path, seconds: float) -> bool:
        """Reads what has changed for about this long, and says whether that was all."""
        folder, files = self.path.parent, []
        try:
            for path in chain([folder], folder.glob("*.json*"), folder.glob("*/*.json*")):
                if not path.resolve().is_relative_to(root):
                    raise UsageError(_LEADS_OUTSIDE)
                with suppress(FileNotFoundError):  # An open game has just ended.
                    files.append((path, (state := path.stat()).st_mtime, state.st_size))
            self.changed = max((changed for _, changed, _ in files[1:]), default=0.0)
            if tuple(files) != self.version:
                if not self.catch_up(seconds):
                    return False
                self.problem = ""
        except Exception as error:  # One run's damage, of whatever kind, must hide no other.
            self.problem = problem_text(error)
            self.clear()
        self.version = tuple(files)
        return True

    def is_named_in(self, run_id: str) -> bool:
        return self.id.partition("-")[0] == run_id.partition("-")[0]

    @property
    def share_read(self) -> float:
        return self.follower.offset / max(1, self.path.stat().st_size)


class Library:
    """The runs under a root, keyed by their paths from it. No path is made from a request."""

    def __init__(self, root: Path) -> None:
        self.root, self.catalogue = root.resolve(), Catalogue(searchable=True)
        self.runs: dict[str, ViewedRun] = {}
        self._groups = lru_cache(8)(lambda runs, versions: RunGroup(runs))
        self._kept: dict[Hashable, tuple[Hashable, str, float]] = {}

    def scan(self) -> list[ViewedRun]:
        """Looks through the folder again."""
        found = dict(self._record_files())
        for key in [key for key, run in self.runs.items() if found.get(key) != run.path]:
            self.runs.pop(key).clear()
        for key, path in found.items():
            if key not in self.runs:
                self.runs[key] = ViewedRun(self.catalogue, path, key)
        return list(self.runs.values())

    def refresh_all(self) -> dict[ViewedRun, bool]:
        """Every run, and whether it has been read. A large one holds up no other."""
        runs, deadline = self.scan(), time.monotonic() + 2 * READING_SECONDS
        return {
            run: run.refresh(self.root, (deadline - time.monotonic()) / (len(runs) - place))
            for place, run in enumerate(runs)
        }

    def group(self, keys: Sequence[str]) -> RunGroup:
        """These runs as they stand. Until they have been read, it declines with status 202."""
        if not keys:
            raise UsageError("Name a run, as in ?run=runs/first.")
        if not self.runs.keys() >= set(keys):
            self.scan()
        for key in keys:
            if (run := self.runs.get(key)) is None:
                advice = "It may have been moved or renamed."
                raise Declined(404, f"This folder has no run {quote(key)}. {advice}")
            if not run.refresh(self.root, READING_SECONDS):
                raise Declined(202, f"Reading the run for the first time: {run.share_read:.0%}")
            if run.problem:
                raise UsageError(f"The run {key} cannot be shown. {run.problem}")
        runs = tuple(self.runs[key] for key in dict.fromkeys(keys))
        return self._groups(runs, tuple(run.version for run in runs))

    def kept(self, key: Hashable, version: Hashable, make: Callable[[], str]) -> str:
        """Keeps slow results. One that took long to make is kept a while after its runs change."""
        made_for, text, fresh_until = self._kept.get(key, (object(), "", 0.0))
        if made_for != version and time.monotonic() >= fresh_until:
            start, text = time.process_time(), make()
            used = time.process_time() - start
            self._kept[key] = version, text, time.monotonic() + 5 * used * (used > READING_SECONDS)
        return text

    def _record_files(self) -> Iterator[tuple[str, Path]]:
        def named(folder: Path, name: str | None = None) -> tuple[str, Path]:
            parts = folder.relative_to(self.root).parts or (folder.name,)
            return terminal_text("/".join(parts)), folder / (name or EPISODES_FILE)

        for here, folders, names in os.walk(self.root):
            folder = Path(here)
            name = next((name for name in (EPISODES_FILE, *VF_EVAL_FILES) if name in names), None)
            if name or SETTINGS_FILE in names:
                yield named(folder, name)
            is_deep = len(folder.parts) - len(self.root.parts) >= _MAX_DEPTH
            folders[:] = [] if is_deep else sorted(n for n in folders if not n.startswith("."))
            for link in (folder / name for name in folders if (folder / name).is_symlink()):
                if not link.resolve().is_relative_to(self.root):
                    yield named(link)  # It is listed with its reason, and never opened.
