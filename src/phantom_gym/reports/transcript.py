"""Stored episodes as people read them: what the player saw, what it said, and what it did.

The terminal, the pages and the GIFs share these words and marks.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from phantom_gym.core.drawing import Drawing, Rect
from phantom_gym.core.errors import UsageError, describe
from phantom_gym.core.game import AnyGame
from phantom_gym.core.record import Call, Move, Record
from phantom_gym.core.text import terminal_text
from phantom_gym.core.tools import Action
from phantom_gym.core.verdicts import COLOURS
from phantom_gym.dialogue.parsing import reply_text
from phantom_gym.judging.replay import Position
from phantom_gym.runs.run import Run, load_run

GOOD, BAD = COLOURS["sound"], COLOURS["blunder"]
PLAYED, BETTER = "#c026d3", "#16a34a"

# JSON's escapes beyond ASCII. Arguments that were encoded twice have two backslashes.
_ESCAPES = re.compile(r"(?<!\\)(?:\\{1,2}u(?!00[0-7])[0-9a-fA-F]{4})+")


def load_played(path: Path) -> Run:
    """A run that has something to show."""
    run = load_run(path)
    if not len(run):
        raise UsageError(
            f"{run.path} is empty: it holds no episodes. `phantom-gym eval` plays some."
        )
    return run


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


def words(reply: str | Mapping[str, Any] | None) -> str:
    """All that a model wrote in a turn: its thinking, its text, and its tool calls as sent."""
    if not isinstance(reply, Mapping):
        return reply or ""
    thinking, calls = reply.get("reasoning_content"), reply.get("tool_calls") or []
    parts = [f"<think>{thinking}</think>" if thinking else "", reply_text(reply)]
    parts += map(_native_call, calls if isinstance(calls, list) else [calls])
    return "\n".join(part for part in parts if part)


def readable_reply(reply: str | Mapping[str, Any] | None) -> str:
    """A turn's `words` for a page, with the characters that JSON's escapes stand for."""

    def characters(escapes: re.Match[str]) -> str:
        return bytes.fromhex(re.sub(r"\\+u", "", escapes[0])).decode("utf-16-be", "surrogatepass")

    return terminal_text(_ESCAPES.sub(characters, words(reply)))


def problem_text(error: Exception) -> str:
    """Why a run or a record cannot be shown."""
    return str(error) if isinstance(error, UsageError) else describe(error)


def shorten(text: str, limit: int) -> str:
    """Drops the middle of a long text, since a reply's move stands at its end."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]} [... {len(text) - 2 * half:,} characters left out ...] {text[-half:]}"


def _value(value: object) -> str:
    if isinstance(value, str) and value.isidentifier():
        return value
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)


def _native_call(call: object) -> str:
    function = call.get("function") if isinstance(call, Mapping) else None
    if not isinstance(function, Mapping):
        return _value(call)
    arguments = function.get("arguments")
    written = arguments if isinstance(arguments, str) else _value(arguments)
    return f"{function.get('name')} {written}"


def with_rings(drawing: Drawing, game: AnyGame, call: Call | Move | None, colour: str) -> Drawing:
    """The drawing with a ring around each cell that a call names."""
    if call is None or call["tool"] is None:
        return drawing
    grid, rings = drawing.grid, []
    for row, col in game.cells_named(Action(call["tool"], call["arguments"])):
        if row in range(grid.rows) and col in range(grid.cols):
            x, y, side = grid.x + col * grid.cell - 1, grid.y + row * grid.cell - 1, grid.cell + 2
            # A round ring for the better move, so that the two differ by more than colour.
            corner = side / 2 if colour == BETTER else 5
            rings.append(Rect(x, y, side, side, None, colour, corner, 3))
    return drawing._replace(shapes=(*drawing.shapes, *rings))


def marked(position: Position) -> tuple[Drawing, Drawing]:
    """The board as the player saw it and as it was, with the move played and the better one."""
    game, call = position.before.game, position.call
    seen, truth = position.view, game.truth(position.before.state, position.knowledge)
    return with_moves(seen.drawing(), game, call), with_moves(truth.drawing(), game, call)


def with_moves(drawing: Drawing, game: AnyGame, call: Call) -> Drawing:
    return with_rings(with_rings(drawing, game, call.get("better"), BETTER), game, call, PLAYED)
