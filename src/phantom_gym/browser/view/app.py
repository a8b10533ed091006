"""The viewer's routes. They serve the report's page, and fetch what the report embeds."""

import time
from functools import lru_cache, partial
from itertools import islice

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from phantom_gym.browser.view.library import Library, ViewedRun
from phantom_gym.browser.web import Declined, Json, local_app
from phantom_gym.core.errors import UsageError, quote
from phantom_gym.reports import overview
from phantom_gym.reports.catalogue import Listing, TableCell
from phantom_gym.reports.overview import render, script, style
from phantom_gym.reports.replays import Limits, Playback
from phantom_gym.reports.run_group import RunGroup
from phantom_gym.reports.transcript import problem_text

_LIVE_SECONDS = 60
_MOST_ON_A_BOARD = 40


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
    return local_app(
        "localhost", pages, {path: partial(get, library) for path, get in _API.items()}
    )


def _runs(library: Library, query: QueryParams) -> Json:
    is_read, runs = library.refresh_all(), []
    for run in sorted(is_read, key=lambda run: -run.changed):
        listed = {
            "run": run,
            "changed": time.strftime("%Y-%m-%d %H:%M", time.localtime(run.changed)),
            "is_live": time.time() - run.changed < _LIVE_SECONDS,
            "figures": None,
        }
        if is_read[run] and not run.problem:
            listed["figures"] = library.kept(run.key, run.version, partial(_figures, run))
        runs.append(listed)
    return {"html": render("runs.html", runs=runs), "more": not all(is_read.values())}


def _figures(run: ViewedRun) -> str:
    try:
        group = RunGroup([run])
        standings = [overview.standing(group, player) for player in group.players]
        return render(
            "run.html",
            key=run.key,
            run=group.runs[run],
            standings=standings,
            warning=overview.ranking(group, standings)[1],
            is_unfinished=overview.is_unfinished(run, group.runs[run]),
        )
    except Exception as error:
        return render("run.html", problem=problem_text(error))


def _overview(library: Library, query: QueryParams) -> Json:
    group = library.group(keys := tuple(query.getlist("run")))
    versions = tuple(library.runs[key].version for key in keys)
    html = library.kept(keys, versions, lambda: render("overview.html", **overview.overview(group)))
    return {"html": html}


def _list(library: Library, query: QueryParams) -> Json:
    group = library.group(query.getlist("run"))
    return group.search(query, query.get("q", ""), _number(query, "start"))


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
    is_read = library.refresh_all()
    same_board = "board = ? AND id != ? ORDER BY cell = ?, cell, rollout"
    found = library.catalogue.select(
        same_board, listing.digest.board_hash, listing.id, listing.cell.id
    )
    read = (each for each in found if is_read[library.runs[each.cell.run.key]])
    rivals = list(islice(read, _MOST_ON_A_BOARD))
    everyone = RunGroup([*dict.fromkeys([*group.runs, *(each.cell.run for each in rivals)])])
    return {"rows": list(map(everyone.row, rivals)), "more": not all(is_read.values())}


def _listing(library: Library, query: QueryParams) -> tuple[RunGroup, Listing]:
    """An id may come from a report, or from a viewer of another folder, so its run is a best fit.

    With an anchor it is among the page's runs. Without, it may be a rival from any run.
    """
    group, anchor = library.group(keys := query.getlist("run")), query.get("anchor", "")
    if not (id_ := query.get("id")):
        return group, group.at(anchor)
    episode, _, run_id = id_.partition("-")
    runs = [library.runs[key] for key in keys]
    if anchor:
        named = [run for n, run in enumerate(runs) if anchor.startswith(f"run-{n}-")]
        run = max([*named, *runs], key=lambda run: run.is_named_in(run_id))
    else:
        known = runs if run_id in (run.id for run in runs) else library.scan()
        if not (namesakes := [run for run in known if run.is_named_in(run_id)]):
            raise Declined(
                404, "This folder has no run with this episode. It may have been renamed."
            )
        run = max(namesakes, key=lambda run: run.id == run_id)
        group = group if run in runs else library.group([*keys, run.key])
    if (listing := library.catalogue.find(f"{episode}-{run.id}")) is None:
        raise Declined(404, f"The run {run.key} has no such episode.")
    return group, listing


def _number(query: QueryParams, name: str) -> int:
    text = query.get(name, "0")
    if not (text.isascii() and text.isdigit() and len(text) < 10):
        raise UsageError(f"{name} must be a whole number from 0; got {quote(text)}.")
    return int(text)


_API = {
    "runs": _runs,
    "overview": _overview,
    "episodes": _list,
    "episode": _episode,
    "rivals": _rivals,
}
