"""The routes of the play page. The query names the game, as in the page's address."""

import json
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from phantom_gym.browser.play.game import GameKey, HumanGame
from phantom_gym.browser.play.lobby import Lobby
from phantom_gym.browser.play.screens import menu, review, screen
from phantom_gym.browser.web import Json, OwnPagesOnly, json_response
from phantom_gym.core.errors import MAX_TEXT_BYTES, UsageError
from phantom_gym.core.registry import check_seed
from phantom_gym.core.tools import Action

_LONGEST_NOTES = 10_000  # Shorter ones are cut to the notepad's size, as a model's are.
_TYPE_NAMES = {str: "a string", dict: "an object", int: "a whole number"}

_Query = Mapping[str, str]


class _StaleTab(UsageError):
    """The game is not in the position that the tab shows."""


def create_app(lobby: Lobby, host: str) -> Starlette:
    one_at_a_time = threading.Lock()

    def route(method: str, path: str, handle: Callable[[_Query, Json], Json]) -> Route:
        def locked(query: _Query, body: Json) -> Json:
            with one_at_a_time:
                return handle(query, body)

        async def endpoint(request: Request) -> Response:
            try:
                body = {} if method == "GET" else await _read(request)
                return json_response(await run_in_threadpool(locked, request.query_params, body))
            except UsageError as error:
                status = 409 if isinstance(error, _StaleTab) else 400
                return json_response({"error": str(error)}, status)

        return Route(f"/api/{path}", endpoint, methods=[method])

    def named(query: _Query) -> HumanGame:
        return lobby.find(_key(lobby, query))

    def as_shown(query: _Query, body: Json) -> HumanGame:
        game, position = named(query), _field(body, "position", str)
        if game.started_at is None:
            raise _StaleTab("This game has not been started, or the server has not kept it.")
        if game.record is not None or position != game.position:
            raise _StaleTab("The game had moved on, so nothing was changed. This is how it stands.")
        return game

    def move(query: _Query, body: Json) -> Json:
        game = as_shown(query, body)
        action = Action(_field(body, "tool", str), _field(body, "arguments", dict, {}))
        game.play(game.read(action), _notes(body))
        lobby.save(game)
        return screen(lobby, game)

    def forfeit(query: _Query, body: Json) -> Json:
        game = as_shown(query, body)
        game.play(None)
        lobby.save(game)
        return screen(lobby, game)

    def write_notes(query: _Query, body: Json) -> Json:
        game, notes, time = as_shown(query, body), _notes(body), _field(body, "time", int)
        if time > game.draft_time:
            game.draft, game.draft_time = notes, time
            lobby.save(game)
        return {"save_error": game.save_error}

    routes = [
        route("GET", "menu", lambda query, _: menu(lobby)),
        route("GET", "game", lambda query, _: screen(lobby, named(query))),
        route("GET", "game/review", lambda query, _: review(named(query), _number(query, "move"))),
        route(
            "POST", "game/start", lambda query, _: screen(lobby, lobby.start(_key(lobby, query)))
        ),
        route("POST", "game/move", move),
        route("POST", "game/forfeit", forfeit),
        route("POST", "game/notes", write_notes),
        Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True)),
    ]
    return Starlette(routes=routes, middleware=[Middleware(OwnPagesOnly, host)])


def _key(lobby: Lobby, query: _Query) -> GameKey:
    """Fills in what is left out: the game that was played last, or else the next board."""
    if not query.keys() & {"scenario", "seed", "level"} and (waiting := lobby.unfinished()):
        return waiting[-1].key
    label = lobby.label(query.get("scenario", next(iter(lobby.scenarios))), _number(query, "level"))
    seed = check_seed(_number(query, "seed")) if "seed" in query else lobby.next_seed(label)
    return GameKey(label, seed, query.get("practice") == "1")


def _number(query: _Query, name: str) -> int | str | None:
    """A text that is no number is passed on, for the error that says which are allowed."""
    text = query.get(name)
    return int(text) if text and text.strip().isdecimal() and len(text) < 100 else text


async def _read(request: Request) -> Json:
    # A form on another website cannot send this type.
    if request.headers.get("content-type", "").partition(";")[0].lower() != "application/json":
        raise UsageError("Send the request with the header Content-Type: application/json.")
    content = bytearray()
    async for chunk in request.stream():
        content += chunk
        if len(content) > MAX_TEXT_BYTES:
            raise UsageError("The request is over 1 MB, the limit.")
    try:
        body = json.loads(content)
    except (ValueError, RecursionError):
        body = None
    if not isinstance(body, dict):
        raise UsageError("The request must be one JSON object.")
    return body


def _field(body: Json, name: str, kind: type, default: object = None) -> Any:
    if not isinstance(value := body.get(name, default), kind):
        raise UsageError(f"The field {name} must be {_TYPE_NAMES[kind]}.")
    return value


def _notes(body: Json) -> str:
    notes: str = _field(body, "notes", str, "")
    if len(notes) > _LONGEST_NOTES:
        raise UsageError(f"The notes are over {_LONGEST_NOTES:,} characters. Shorten them.")
    return notes
