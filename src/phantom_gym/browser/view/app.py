"""The viewer: the report's page over the runs under a folder. It reads nothing outside that."""

import os
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import lru_cache, partial
from itertools import chain, islice
from pathlib import Path

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from phantom_gym.browser.web import Declined, Json, local_app
from phantom_gym.core.errors import UsageError, quote
from phantom_gym.core.text import terminal_text
from phantom_gym.reports.catalogue import Catalogue, EpisodeRow, IndexedRun, TableCell
from phantom_gym.reports.overview import overview, render, script, standings, style
from phantom_gym.reports.replays import Limits, Playback
from phantom_gym.reports.run_group import RunGroup
from phantom_gym.reports.transcript import problem_text
from phantom_gym.runs.run import EPISODES_FILE, SETTINGS_FILE, VF_EVAL_FILES

READING_SECONDS = 0.5
"""How long one request reads new records. The page asks again until all are read."""

_MAX_DEPTH = 6
_LIVE = timedelta(minutes=1)
_MOST_ON_A_BOARD = 40
_LEADS_OUTSIDE = "It links to something outside the folder that is being viewed, so it is not read."


class ViewedRun(IndexedRun):
    """One run of the library, and how far it has been read."""

    problem = ""
    """Why it cannot be shown."""
    version: Hashable = None
    """The state of its files when they had last been read to their end."""
    changed = datetime.min

    def refresh(self, root: Path, seconds: float) -> bool:
        """Reads what has changed for about this long, and says whether that was all."""
        folder, files = self.path.parent, []
        try:
            for path in chain([folder], folder.glob("*.json*"), folder.glob("*/*.json*")):
                if not path.resolve().is_relative_to(root):
                    raise UsageError(_LEADS_OUTSIDE)
                with suppress(FileNotFoundError):  # An open game has just ended.
                    files.append((path, (state := path.stat()).st_mtime, state.st_size))
            self.changed = datetime.fromtimestamp(max(mtime for _, mtime, _ in files[1:] or files))
            if tuple(files) != self.version:
                if not self.catch_up(seconds):
                    return False
                self.problem = ""
        except Exception as error:  # One run's damage, of whatever kind, must hide no other.
            self.problem = problem_text(error)
            self.clear()
        self.version = tuple(files)
        return True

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


def create_app(library: Library) -> ASGIApp:
    def page(request: Request) -> Response:
        title = ", ".join(request.query_params.getlist("run"))
        values = {"title": title or "Runs", "folder": str(library.root), "embedded": None}
        return HTMLResponse(render("page.html" if title else "library.html", overview="", **values))

    pages = [
        Route("/", page),
        Route("/page.css", lambda request: Response(style(), media_type="text/css")),
        Route("/page.js", lambda request: Response(script(), media_type="text/javascript")),
    ]
    routes = {"runs": _runs, "overview": _overview, "episodes": _episodes}
    routes |= {"episode": _episode, "rivals": _rivals}
    return local_app("localhost", pages, {path: partial(f, library) for path, f in routes.items()})


def _runs(library: Library, query: QueryParams) -> Json:
    def figures(run: ViewedRun) -> str:
        try:
            group = RunGroup([run])
            return render("run.html", run=group.runs[run], **standings(group, group.players))
        except Exception as error:
            return render("run.html", problem=problem_text(error))

    is_read = library.refresh_all()
    runs = sorted(is_read, key=lambda run: run.changed, reverse=True)
    shown = (run for run in runs if is_read[run] and not run.problem)
    tables = {run: library.kept(run.key, run.version, partial(figures, run)) for run in shown}
    html = render("runs.html", runs=runs, figures=tables, live_since=datetime.now() - _LIVE)
    return {"html": html, "more": not all(is_read.values())}


def _overview(library: Library, query: QueryParams) -> Json:
    group = library.group(keys := tuple(query.getlist("run")))
    state = tuple(library.runs[key].version for key in keys)
    return {"html": library.kept(keys, state, lambda: render("overview.html", **overview(group)))}


def _episodes(library: Library, query: QueryParams) -> Json:
    return library.group(query.getlist("run")).search(query, _number(query, "start"))


def _episode(library: Library, query: QueryParams) -> Json:
    group, listing = _listing(library, query)
    playback = _playback(listing.cell, listing.id, listing.offset)
    replay = playback.data(group, listing, _number(query, "around"), Limits())
    return {"row": group.row(listing), "replay": replay}


@lru_cache(maxsize=2)
def _playback(cell: TableCell, id_: str, _offset: int) -> Playback:
    """A long episode is asked for a part at a time, and two can stand side by side."""
    return Playback(next(cell.run.catalogue.select("id = ?", id_)).record())


def _rivals(library: Library, query: QueryParams) -> Json:
    """The other episodes on an episode's board, in any run, labelled by what sets them apart."""
    group, listing = _listing(library, query)
    is_read, own = library.refresh_all(), (listing.digest.board_hash, listing.id, listing.cell.id)
    found = library.catalogue.select("board = ? AND id != ? ORDER BY cell = ?, cell, rollout", *own)
    read = (each for each in found if is_read[library.runs[each.cell.run.key]])
    rivals = list(islice(read, _MOST_ON_A_BOARD))
    everyone = RunGroup([*dict.fromkeys([*group.runs, *(each.cell.run for each in rivals)])])
    return {"rows": list(map(everyone.row, rivals)), "more": not all(is_read.values())}


def _listing(library: Library, query: QueryParams) -> tuple[RunGroup, EpisodeRow]:
    """An id may come from a report, or from a viewer of another folder, so its run is a best fit.

    With an anchor it is among the page's runs. Without, it may be a rival from any run.
    """
    group, anchor = library.group(keys := query.getlist("run")), query.get("anchor", "")
    if not (id_ := query.get("id")):
        return group, group.at(anchor)
    episode, _, run_id = id_.partition("-")
    runs, name = [library.runs[key] for key in keys], run_id.partition("-")[0]
    if not anchor and run_id not in (run.id for run in runs):
        runs = [run for run in library.scan() if run.id.startswith(name)]
    fits = {
        run: (run.id.startswith(name), anchor.startswith(f"run-{place}-"), run.id == run_id)
        for place, run in enumerate(runs)
    }
    if (run := max(fits, key=fits.__getitem__, default=None)) is not None:
        group = group if run.key in keys else library.group([*keys, run.key])
        if listing := library.catalogue.find(f"{episode}-{run.id}"):
            return group, listing
    raise Declined(404, "These runs have no such episode. One may have been moved or renamed.")


def _number(query: QueryParams, name: str) -> int:
    text = query.get(name, "0")
    if not (text.isascii() and text.isdigit() and len(text) < 10):
        raise UsageError(f"{name} must be a whole number from 0; got {quote(text)}.")
    return int(text)
