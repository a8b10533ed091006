"""The play page's routes, and what they send. The query names the game, as in the page's address.

Until a game is over, all that is sent is made from the view and the last result.
"""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from starlette.routing import Mount
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from phantom_gym.browser.play.lobby import GameKey, HumanGame, Lobby, level_of, levels_of
from phantom_gym.browser.web import Declined, Json, local_app
from phantom_gym.core.controls import Controls, Mode
from phantom_gym.core.drawing import Drawing, Line, Shape, to_svg
from phantom_gym.core.episode import Episode
from phantom_gym.core.errors import Refusal, UsageError, unknown
from phantom_gym.core.facts import Cell
from phantom_gym.core.options import REFEREE
from phantom_gym.core.record import Record, calls_of
from phantom_gym.core.registry import check_seed
from phantom_gym.core.results import Step
from phantom_gym.core.tools import Action
from phantom_gym.core.verdicts import COLOURS, VERDICTS
from phantom_gym.judging.replay import replay
from phantom_gym.reports.transcript import call_text, marked

_LONGEST_NOTES = 10_000  # Shorter ones are cut to the notepad's size, as a model's are.
_TYPE_NAMES = {str: "a string", dict: "an object", int: "a whole number"}
_REWARD_DECIMALS = 4
_REWARD_RULES = {
    "score": "With the option reward=score, it equals the score.",
    REFEREE: "With the option reward=referee, the score is divided by 1 plus the cost of your "
    "mistakes. Giving up pays 0, and so does running out of steps on a mistake.",
}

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
        return _screen(lobby, game)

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
            "menu": lambda query: _menu(lobby),
            "game": lambda query: _screen(lobby, named(query)),
            "game/review": lambda query: _review(named(query), _number(query, "move")),
        },
        posts={
            "game/start": lambda query, _: _screen(lobby, lobby.start(_key(lobby, query))),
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


def _menu(lobby: Lobby) -> Json:
    """The scenarios, and the games that can be opened, newest first."""
    results: dict[GameKey, Json] = {
        GameKey(game.scenario, game.seed): {"status": game.status, "score": game.score}
        for game in lobby.saved()
        if game.scenario in lobby.entries
    }
    for key, game in lobby.games.items():
        results.pop(key, None)
        results[key] = {
            "status": game.episode.status,
            "score": game.record and game.record["score"],
        }
    facts = ("id", "title", "family", "description")
    return {
        "scenarios": [
            {name: getattr(setup.scenario, name) for name in facts}
            | {"levels": [*levels_of(setup)]}
            for setup in lobby.scenarios.values()
        ],
        "run": lobby.folder and str(lobby.folder),
        "games": [{"address": _address(lobby, key)} | results[key] for key in reversed(results)],
    }


def _screen(lobby: Lobby, game: HumanGame) -> Json:
    """A game as it stands. Before it is started, that is only its name and its rules."""
    words = game.episode.game.explanation()
    advice = {"tips": list(words.tips.items()), "score": words.score, "giving_up": words.giving_up}
    about = {"address": _address(lobby, game.key), "help": advice}
    return about if game.started_at is None else about | _board(game)


def _review(game: HumanGame, move: object) -> Json:
    """The board before a move of a finished game, as it looked and as it was."""
    if game.record is None:
        raise UsageError("Moves can be reviewed once the game is over.")
    if not isinstance(move, int) or move >= len(game.episode.steps):
        raise UsageError(f"The game has {len(game.episode.steps)} moves, numbered from 0.")
    seen, truth = marked(next(itertools.islice(replay(game.record), move, None)))
    return {"seen": _picture(seen), "truth": _picture(truth)}


def _address(lobby: Lobby, key: GameKey) -> dict[str, str]:
    """The query that names a game. JavaScript's numbers cannot hold the largest seeds."""
    setup = lobby.entries[key.label]
    parts = {"scenario": setup.scenario.id, "level": level_of(setup), "seed": key.seed}
    address = {name: str(value) for name, value in parts.items() if value is not None}
    return address | {"practice": "1"} if key.is_practice else address


def _board(game: HumanGame) -> Json:
    episode = game.episode
    view, steps, is_ladder = episode.view(), episode.steps, episode.game.is_ladder
    own = episode.game.controls(view)
    controls = own or Controls()
    legend, history = controls.legend, [{"call": call_text(s._asdict()), "ok": s.ok} for s in steps]
    return {
        "position": game.position,
        "picture": _picture(controls.picture or view.drawing()),
        "text": view.text,
        "briefing": episode.briefing,
        "tools": [
            {"name": tool.name, "description": tool.description, "schema": tool.schema}
            for tool in episode.tools
        ],
        "plain": own is None,
        "cells": controls.cells or view.data["cells"],
        "modes": [_mode(mode, steps) for mode in controls.modes],
        "buttons": [b._asdict() | {"action": b.action._asdict()} for b in controls.buttons],
        "composer": controls.composer and controls.composer._asdict(),
        "status": list(controls.status.items()),
        "remarks": list(controls.remarks),
        "passage": list(controls.passage),
        "legend": {
            "marks": list(legend.marks.items()),
            "sheet": legend.sheet and _picture(legend.sheet),
            "notes": list(legend.notes.items()),
        },
        "follow": controls.follow,
        "told": _told(controls, steps[-1]) if steps else None,
        # On a ladder, only the notepad may carry anything from one view to the next.
        "notepad": _notepad(game) if is_ladder else None,
        "fleeting": [] if is_ladder else list(controls.fleeting),
        "history": None if is_ladder else history,  # Without results, which are to be remembered.
        "save_error": game.save_error,
        "ending": game.record and _ending(episode, game.record),
    }


def _notepad(game: HumanGame) -> Json | None:
    memory, written = game.memory, game.moves[-1][1] if game.moves else ""
    if (kept := memory.kept_notes(written)) is None:
        return None
    return {
        "text": kept if game.draft is None else game.draft,
        "time": game.draft_time,
        "size": memory.size,
        "unit": memory.unit,
        "was_cut": len(kept) < len(written),
    }


def _picture(drawing: Drawing) -> Json:
    size = {"width": drawing.width, "height": drawing.height}
    return {"svg": to_svg(drawing), **size, "grid": drawing.grid._asdict()}


def _mode(mode: Mode, steps: Sequence[Step]) -> Json:
    played = [Action(step.tool, step.arguments) for step in reversed(steps) if step.ok]
    clicks = {}
    for (row, col), cycle in mode.clicks.items():
        # A click makes the call after the one of its cycle that was played last.
        places = (cycle.index(action) for action in played if action in cycle)
        place = next(places, -1) + 1 if len(cycle) > 1 else 0
        clicks[f"{row},{col}"] = cycle[place % len(cycle)]._asdict()
    return mode._asdict() | {"clicks": clicks}


def _told(controls: Controls, step: Step) -> Json:
    text, picture = controls.tell(step)
    return {"text": text, "ok": step.ok, "picture": picture and _picture(picture)}


def _ending(episode: Episode, record: Record) -> Json:
    game, metrics = episode.game, record["metrics"]
    words, wrong = game.explanation(), game.wrong_marks(episode.state)
    return {
        "status": record["status"],
        "score": record["score"],
        "reward": round(record["reward"], _REWARD_DECIMALS),
        "reward_terms": _rounded(_reward_terms(episode, record), record["reward"]),
        "colours": COLOURS,
        "metrics": list(metrics.items()),
        "terms": {name: words.terms[name] for name in metrics if name in words.terms},
        "meanings": {name: traits.meaning for name, traits in VERDICTS.items()},
        "reward_rule": _REWARD_RULES.get(record["recipe"]["reward"], words.reward),
        "regret_rule": words.regret,
        "crossed": list(wrong),
        "cross_meaning": words.cross,
        "truth": _picture(_crossed(game.truth(episode.state).drawing(), wrong)),
        "moves": [
            {"verdict": call["verdict"], "regret": call["regret"], "reason": call["reason"]}
            | {"call": call_text(call), "better": call_text(call["better"])}
            for call in calls_of(record)
        ],
    }


def _reward_terms(episode: Episode, record: Record) -> Mapping[str, float]:
    kind, score, reward = record["recipe"]["reward"], record["score"], record["reward"]
    if kind == REFEREE:
        cause = "Giving up" if record["status"] == "forfeit" else "Mistakes"
        return {"The score": score, cause: reward - score}
    game, state = episode.game, episode.state
    if kind != "score" and (own := game.reward_terms(state, episode.steps, record["metrics"])):
        return own
    return {"The score" if reward == score else "The game's own formula": reward}


def _rounded(terms: Mapping[str, float], total: float) -> list[tuple[str, float]]:
    """The running sum is what is rounded, so that the figures on the screen add up exactly."""
    if abs(rest := total - sum(terms.values())) > 1e-9:
        terms = {**terms, "Other terms": rest}
    *earlier, _ = itertools.accumulate(terms.values(), initial=0.0)
    sums = [round(each, _REWARD_DECIMALS) for each in (*earlier, total)]
    amounts = (round(new - old, _REWARD_DECIMALS) for old, new in itertools.pairwise(sums))
    return list(zip(terms, amounts, strict=True))


def _crossed(drawing: Drawing, places: Sequence[Cell]) -> Drawing:
    grid, strokes = drawing.grid, list[Shape]()
    for row, col in places:
        left, right = (grid.x + (col + share) * grid.cell for share in (0.15, 0.85))
        top, bottom = (grid.y + (row + share) * grid.cell for share in (0.15, 0.85))
        for ends in ((left, top), (right, bottom)), ((left, bottom), (right, top)):
            strokes.append(Line(ends, "#fb923c", 4))
    return drawing._replace(shapes=(*drawing.shapes, *strokes))
