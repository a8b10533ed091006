"""The routes of the play page. The query names the game, as in the page's address."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from starlette.routing import Mount
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from phantom_gym.browser.play.lobby import GameKey, HumanGame, Lobby
from phantom_gym.browser.play.screens import menu, review, screen
from phantom_gym.browser.web import Declined, Json, local_app
from phantom_gym.core.errors import Refusal, UsageError, unknown
from phantom_gym.core.registry import check_seed
from phantom_gym.core.tools import Action

_LONGEST_NOTES = 10_000  # Shorter ones are cut to the notepad's size, as a model's are.
_TYPE_NAMES = {str: "a string", dict: "an object", int: "a whole number"}

_Query = Mapping[str, str]


def create_app(lobby: Lobby, host: str) -> ASGIApp:
    def named(query: _Query) -> HumanGame:
        return lobby.find(_key(lobby, query))

    def as_shown(query: _Query, body: Json) -> HumanGame:
        game, position = named(query), _field(body, "position", str)
        if game.started_at is None:
            raise Declined(409, "This game has not been started, or the server has not kept it.")
        if game.record is not None or position != game.position:
            moved = "The game had moved on, so nothing was changed. This is how it stands."
            raise Declined(409, moved)
        return game

    def play(game: HumanGame, action: Action | None, notes: str = "") -> Json:
        game.play(action, notes)
        lobby.save(game)
        return screen(lobby, game)

    def move(query: _Query, body: Json) -> Json:
        """A slip in a form is no move, so it costs no step."""
        game, tool = as_shown(query, body), _field(body, "tool", str)
        if tool not in (tools := game.episode.game.tools_by_name):
            raise UsageError(unknown("tool", tool, tools))
        try:
            arguments = tools[tool].read(_field(body, "arguments", dict, {}))
        except Refusal as refusal:
            raise UsageError(str(refusal)) from None
        return play(game, Action(tool, arguments), _notes(body))

    def write_notes(query: _Query, body: Json) -> Json:
        game, notes, time = as_shown(query, body), _notes(body), _field(body, "time", int)
        if time > game.draft_time:
            game.draft, game.draft_time = notes, time
            lobby.save(game)
        return {"save_error": game.save_error}

    return local_app(
        host,
        [Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))],
        gets={
            "menu": lambda query: menu(lobby),
            "game": lambda query: screen(lobby, named(query)),
            "game/review": lambda query: review(named(query), _number(query, "move")),
        },
        posts={
            "game/start": lambda query, _: screen(lobby, lobby.start(_key(lobby, query))),
            "game/move": move,
            "game/forfeit": lambda query, body: play(as_shown(query, body), None),
            "game/notes": write_notes,
        },
    )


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


def _field(body: Json, name: str, kind: type, default: object = None) -> Any:
    if not isinstance(value := body.get(name, default), kind):
        raise UsageError(f"The field {name} must be {_TYPE_NAMES[kind]}.")
    return value


def _notes(body: Json) -> str:
    notes: str = _field(body, "notes", str, "")
    if len(notes) > _LONGEST_NOTES:
        raise UsageError(f"The notes are over {_LONGEST_NOTES:,} characters. Shorten them.")
    return notes
