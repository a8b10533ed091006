"""Stored episodes as people read them: what the player saw, what it said, and what it did.

The terminal, the pages and the GIFs share these words and marks.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

from phantom_gym.core.drawing import Circle, Drawing, GridBox, Line, Rect, Shape
from phantom_gym.core.errors import Refusal, UsageError, describe
from phantom_gym.core.game import AnyGame
from phantom_gym.core.record import Call, Move, Record
from phantom_gym.core.replies.families import split_thinking
from phantom_gym.core.text import terminal_text
from phantom_gym.core.tools import Action
from phantom_gym.core.view import View
from phantom_gym.dialogue.parsing import reply_text
from phantom_gym.dialogue.reasoning import is_thought
from phantom_gym.judging.replay import Position
from phantom_gym.runs.run import Run, load_run

PLAYED, BETTER = "#c026d3", "#16a34a"

_PATH = re.compile(r"[UDLR\W]+", re.IGNORECASE)
_WAYS = {"U": (-1, 0), "D": (1, 0), "L": (0, -1), "R": (0, 1)}
# JSON's escapes beyond ASCII. Arguments that were encoded twice have two backslashes.
_ESCAPES = re.compile(r"(?<!\\)(?:\\{1,2}u(?!00[0-7])[0-9a-fA-F]{4})+")

_Reply = str | Mapping[str, Any] | None


def load_played(path: Path) -> Run:
    """A run that has something to show."""
    run = load_run(path)
    if not len(run):
        raise UsageError(
            f"{run.path} is empty: it holds no episodes. `phantom-gym eval` plays some."
        )
    return run


def load_all(paths: Iterable[Path]) -> tuple[list[Run], Path]:
    """Each of these runs once, and the folder for what is made of them."""
    runs = list({run.path.resolve(): run for run in map(load_played, paths)}.values())
    return runs, runs[0].folder if len(runs) == 1 else Path()


def records_at(run: Run, numbers: Iterable[int]) -> Iterator[Record]:
    """The records with these episode numbers, in the run's order. No others are read."""
    digests = run.digests()
    keys = {digests[number].key for number in numbers}
    return run.episodes(lambda digest: digest.key in keys)


def call_text(call: Mapping[str, Any] | None) -> str:
    """A call or a better move on one line, such as `reveal_cell(row=2, col=3)`."""
    if call is None:
        return ""
    if call["tool"] is None:
        return "(no readable move)"
    arguments = ", ".join(f"{name}={_value(value)}" for name, value in call["arguments"].items())
    return f"{call['tool']}({arguments})"


def words(reply: _Reply) -> str:
    """All that a model wrote in a turn: its thinking, its text, and its tool calls as sent."""
    thinking, text, calls = _parts(reply)
    return _lines(thinking and f"<think>{thinking}</think>", text, *calls)


def thinking_and_answer(reply: _Reply) -> tuple[str, str]:
    """A turn's `words`, split as they were when the reply was read."""
    thinking, text, calls = _parts(reply)
    thoughts, answer = split_thinking(text)
    return _lines(thinking, *map(str.strip, thoughts)), _lines(answer.strip(), *calls)


def readable(text: str) -> str:
    """A reply's text for a page, with the characters that JSON's escapes stand for."""

    def characters(escapes: re.Match[str]) -> str:
        return bytes.fromhex(re.sub(r"\\+u", "", escapes[0])).decode("utf-16-be", "surrogatepass")

    return terminal_text(_ESCAPES.sub(characters, text))


def missed_words(kind: str, band: int, mark: str) -> tuple[str, ...]:
    """An order's values of the tag `missed`."""
    return () if mark == "right" else (kind, f"band {band}", mark)


def loser(finding: Mapping[str, Any]) -> str | None:
    """What lost the fact behind a diagnosed mistake or a missed order, as a tag's value."""
    return finding.get("lost_by") or ("untraced" if "order" in finding else None)


def problem_text(error: Exception) -> str:
    """Why a run or a record cannot be shown."""
    return str(error) if isinstance(error, UsageError) else describe(error)


def shorten(text: str, limit: int) -> str:
    """Drops the middle of a long text, since a reply's move stands at its end."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]} [... {len(text) - 2 * half:,} characters left out ...] {text[-half:]}"


def _parts(reply: _Reply) -> tuple[str, str, list[str]]:
    """The thoughts that a provider sent apart, the text, and the tool calls."""
    if not isinstance(reply, Mapping):
        return "", reply or "", []
    content, calls = reply.get("content"), reply.get("tool_calls") or []
    parts = filter(is_thought, content if isinstance(content, list) else ())
    thoughts = (reply_text({"content": part.get("thinking") or part.get("text")}) for part in parts)
    thinking = reply.get("reasoning_content") or reply.get("reasoning") or _lines(*thoughts)
    calls = calls if isinstance(calls, list) else [calls]
    return str(thinking), reply_text(reply), list(map(_native_call, calls))


def _lines(*texts: str) -> str:
    return "\n".join(filter(None, texts))


def _value(value: object) -> str:
    if isinstance(value, str) and value.isidentifier():
        return value
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)


def _native_call(call: object) -> str:
    function = call.get("function") if isinstance(call, Mapping) else None
    if not isinstance(function, Mapping):
        return _value(call)
    given = function.get("arguments")
    return f"{function.get('name')} {given if isinstance(given, str) else _value(given)}"


def marked(position: Position) -> list[Drawing]:
    """The board as the player saw it and as it was, with the move played and the better one."""
    game, call, seen = position.before.game, position.call, position.view
    truth = game.truth(position.before.state, position.knowledge)
    return [with_moves(view.drawing(), game, seen, call) for view in (seen, truth)]


def with_moves(drawing: Drawing, game: AnyGame, view: View, call: Call) -> Drawing:
    """The played move is square or solid, and the better one round or dotted."""
    grid, shapes = drawing.grid, list(drawing.shapes)
    for move, colour in ((call.get("better"), BETTER), (call, PLAYED)):
        if move and move["tool"]:
            shapes += rings(grid, game, move, colour) or _walk(grid, game, view, move, colour)
    return drawing._replace(shapes=tuple(shapes))


def rings(grid: GridBox, game: AnyGame, move: Call | Move, colour: str) -> list[Shape]:
    """One around each cell that a call names."""
    x, y, cell, side = grid.x - 1, grid.y - 1, grid.cell, grid.cell + 2
    corner = side / 2 if colour == BETTER else 5
    return [
        Rect(x + col * cell, y + row * cell, side, side, None, colour, corner, 3)
        for row, col in game.cells_named(Action(str(move["tool"]), move["arguments"]))
        if row in range(grid.rows) and col in range(grid.cols)
    ]


def _walk(grid: GridBox, game: AnyGame, view: View, move: Call | Move, colour: str) -> list[Shape]:
    """The way that a call takes, if it is a path, as far as the board's edge."""
    may_be_path = any(_PATH.fullmatch(str(value)) for value in move["arguments"].values())
    composer = may_be_path and getattr(game.controls(view), "composer", None)
    if not composer or (composer.kind, composer.tool) != ("path", move["tool"]):
        return []
    try:
        letters = game.tools_by_name[composer.tool].read(move["arguments"])[composer.argument]
    except Refusal:
        return []
    # The two ways keep to different sides of a cell's middle, so that they hide little.
    (row, col), side, points = composer.cells[0], 0.76 if colour == BETTER else 0.24, []
    for down, across in ((0, 0), *(_WAYS[letter] for letter in letters)):
        row, col = row + down, col + across
        if row not in range(grid.rows) or col not in range(grid.cols):
            break
        points.append((grid.x + (col + side) * grid.cell, grid.y + (row + side) * grid.cell))
    width = max(2, grid.cell / 11)
    if colour == PLAYED:
        return [Line(tuple(points), colour, width)]
    halves = (((a[0] + b[0]) / 2, (a[1] + b[1]) / 2) for a, b in pairwise(points))
    return [Circle(x, y, width, colour, "#ffffff") for x, y in (*points, *halves)]
