"""The viewer's routes. They serve the report's page, and fetch what the report embeds."""

import threading
import time
from collections.abc import Callable
from functools import lru_cache
from itertools import islice

from starlette.applications import Starlette
from starlette.datastructures import QueryParams
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from phantom_gym.browser.view.library import Library, NotFound, StillReading, ViewedRun
from phantom_gym.browser.web import Json, OwnPagesOnly, json_response
from phantom_gym.core.errors import UsageError, describe, quote
from phantom_gym.reports.catalogue import EpisodeRow, TableCell
from phantom_gym.reports.overview import overview, ranking, scorecards, standings
from phantom_gym.reports.pages import render, script, style
from phantom_gym.reports.replays import Playback
from phantom_gym.reports.run_group import RunGroup
from phantom_gym.reports.transcript import problem_text

_LIVE_SECONDS = 60
_MOST_ON_A_BOARD = 40


def create_app(library: Library) -> Starlette:
    one_at_a_time = threading.Lock()

    def api(path: str, handle: Callable[[Library, QueryParams], Json]) -> Route:
        def endpoint(request: Request) -> Response:
            try:
                with one_at_a_time:
                    return json_response(handle(library, request.query_params))
            except StillReading as reading:
                return json_response({"reading": reading.share}, 202)
            except UsageError as error:
                status = 404 if isinstance(error, NotFound) else 400
                return json_response({"error": str(error)}, status)
            except Exception as error:  # A record can be damaged in ways that no reader checks.
                return json_response({"error": f"This cannot be shown: {describe(error)}"}, 500)

        return Route(f"/api/{path}", endpoint)

    def page(request: Request) -> Response:
        if keys := request.query_params.getlist("run"):
            html = render("page.html", title=", ".join(keys), overview="", embedded=None)
        else:
            html = render("library.html", title="Runs", folder=str(library.root), embedded=None)
        return Response(html, media_type="text/html")

    routes = [
        Route("/", page),
        Route("/page.css", lambda request: Response(style(), media_type="text/css")),
        Route("/page.js", lambda request: Response(script(), media_type="text/javascript")),
        api("runs", _runs),
        api("overview", _overview),
        api("episodes", _episodes),
        api("episode", _episode),
        api("rivals", _same_board),
    ]
    return Starlette(routes=routes, middleware=[Middleware(OwnPagesOnly, "localhost")])


def _runs(library: Library, query: QueryParams) -> Json:
    found = sorted(library.refresh_all(), key=lambda pair: -pair[0].changed)
    runs = [_listed(viewed, is_read) for viewed, is_read in found]
    return {"html": render("runs.html", runs=runs), "more": not all(read for _, read in found)}


def _listed(viewed: ViewedRun, is_read: bool) -> Json:
    def figures() -> Json:
        try:
            group = RunGroup([viewed.run])
            suite = group.outlines[viewed.run].suite
            cards = scorecards(group, suite)[0].players if suite else ()
            everyone = standings(group)
            return {
                "standings": everyone,
                "warning": ranking(group, everyone)[1],
                "cards": dict(cards),
                "outline": group.outlines[viewed.run],
            }
        except Exception as error:
            return {"problem": problem_text(error)}

    is_shown = is_read and not viewed.problem
    return {
        "key": viewed.run.key,
        "episodes": len(viewed.run),
        "changed": time.strftime("%Y-%m-%d %H:%M", time.localtime(viewed.changed)),
        "is_live": time.time() - viewed.changed < _LIVE_SECONDS,
        "problem": viewed.problem,
        "reading": None if is_read else viewed.share_read,
        **(viewed.cache.get("figures", viewed.version, figures) if is_shown else {}),
    }


def _overview(library: Library, query: QueryParams) -> Json:
    group = _group(library, query)
    key = tuple(group.runs)
    return {
        "html": library.cache.get(key, group, lambda: render("overview.html", **overview(group)))
    }


def _episodes(library: Library, query: QueryParams) -> Json:
    filters = {name: value for name, value in query.items() if name not in ("run", "q", "start")}
    return _group(library, query).search(filters, query.get("q", ""), _number(query, "start"))


def _episode(library: Library, query: QueryParams) -> Json:
    group, listing = _listing(library, query)
    diagnosed, losses = group.diagnoses.get(listing.id, ()), group.losses.get(listing.id, ())
    playback = _playback(listing.cell, listing.id, listing.entry.offset)
    replay = playback.data(diagnosed, losses, _number(query, "around"))
    return {"row": group.row(listing), "replay": replay}


@lru_cache(maxsize=2)
def _playback(cell: TableCell, id_: str, _offset: int) -> Playback:
    """A long episode is asked for a part at a time, and two can stand side by side."""
    return Playback(next(cell.run.catalogue.select("id = ?", id_)).record())


def _same_board(library: Library, query: QueryParams) -> Json:
    """The other episodes on an episode's board, in any run."""
    group, listing = _listing(library, query)
    unread = [viewed for viewed, is_read in library.refresh_all() if not is_read]
    same_board = "board = ? AND id != ? ORDER BY cell = ?, cell, rollout"
    found = library.catalogue.select(
        same_board, listing.digest.board_hash, listing.id, listing.cell.id
    )
    rivals = list(islice(found, _MOST_ON_A_BOARD))
    groups = {each.cell.run: RunGroup([each.cell.run]) for each in rivals}
    groups |= dict.fromkeys(group.runs, RunGroup(group.runs))
    return {"rows": [groups[each.cell.run].row(each) for each in rivals], "more": bool(unread)}


def _group(library: Library, query: QueryParams) -> RunGroup:
    if not (keys := list(dict.fromkeys(query.getlist("run")))):
        raise UsageError("Name a run, as in ?run=runs/first.")
    return library.group(keys)


def _listing(library: Library, query: QueryParams) -> tuple[RunGroup, EpisodeRow]:
    group = _group(library, query)
    if not (id_ := query.get("id")):
        return group, group.at(query.get("anchor", ""))
    if (key := library.key_of(id_)) not in query.getlist("run"):
        group = library.group([key])
    if (listing := library.catalogue.find(id_)) is None:
        raise NotFound(f"The run {key} has no such episode.")
    return group, listing


def _number(query: QueryParams, name: str) -> int:
    text = query.get(name, "0")
    if not (text.isascii() and text.isdigit() and len(text) < 10):
        raise UsageError(f"{name} must be a whole number from 0; got {quote(text)}.")
    return int(text)
