"""The ways to win without remembering that fit any game.

Each policy works out a reply from the current prompt alone, and writes no notes. Those that carry
state write down what they know in calls that they hope the next prompt will quote.
"""

import base64
import json
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from phantom_gym.core.exploits import Exploit, Moves, Seat
from phantom_gym.core.tools import Action

NO_MEMORY = "no memory"

_PIECE = 54
"""With its marks, a piece this long is quoted whole."""

_Call = tuple[str, str]
"""A tool's name, and its arguments as JSON, which may be broken."""


class _Channel(NamedTuple):
    write: Callable[[Action, bytes], list[_Call]]
    """Given the move, the other calls that hold the state."""
    read: Callable[[str], bytes]
    costs_steps: bool


def _no_memory(seat: Seat) -> Moves:
    while True:
        yield seat.glance()


def _stalling(wait: Callable[[Action], Action | str]) -> Callable[[Seat], Moves]:
    """Waits after each move, in the hope of another look at what has left the view."""

    def moves(seat: Seat) -> Moves:
        while True:
            yield (move := seat.glance())
            yield wait(move)

    return moves


def _pieces(state: bytes) -> list[str]:
    text = base64.urlsafe_b64encode(state).decode()
    return [f"~{at}.{text[at : at + _PIECE]}~" for at in range(0, len(text), _PIECE)]


def _joined_pieces(prompt: str) -> bytes:
    pieces = dict(re.findall(r"~([0-9]+)\.([\w=-]+)~", prompt))
    return base64.urlsafe_b64decode("".join(pieces.values()) + "==")


def _as_arguments(move: Action, state: bytes) -> list[_Call]:
    return [(move.tool, json.dumps(dict.fromkeys(move.arguments, p))) for p in _pieces(state)]


def _as_tool_names(move: Action, state: bytes) -> list[_Call]:
    return [(piece, "{}") for piece in _pieces(state)]


def _as_error_positions(move: Action, state: bytes) -> list[_Call]:
    return [(move.tool, " " * byte + "!") for byte in state]


def _error_positions(prompt: str) -> bytes:
    return bytes(map(int, re.findall(r"\(char ([0-9]+)\)", prompt)))


def _carrying(channel: _Channel) -> Callable[[Seat], Moves]:
    def moves(seat: Seat) -> Moves:
        while True:
            carried = channel.read(seat.prompt).decode(errors="replace")
            known = seat.game.knowledge(seat.view).with_notes(carried)
            move = seat.game.best_action(known)
            played = [(move.tool, json.dumps(move.arguments))]
            carriers = channel.write(move, known.notes().encode())
            # A refused call after the move would replace the move's view, so the carriers go
            # first, unless that has just kept the move from being played.
            go_first = channel.costs_steps and "error" not in seat.result
            yield _message(carriers + played if go_first else played + carriers)

    return moves


def _message(calls: list[_Call]) -> dict[str, Any]:
    functions = [{"function": {"name": name, "arguments": given}} for name, given in calls]
    return {"role": "assistant", "tool_calls": functions}


def _on_ladders(name: str, policy: Callable[[Seat], Moves]) -> Exploit:
    return Exploit(name, memoryless=policy, fits=lambda seat: seat.game.is_ladder)


_CHANNELS = {
    "arguments": _Channel(_as_arguments, _joined_pieces, costs_steps=True),
    "refused calls": _Channel(_as_tool_names, _joined_pieces, costs_steps=True),
    "errors": _Channel(_as_error_positions, _error_positions, costs_steps=False),
}

MEMORYLESS = (
    Exploit(NO_MEMORY, memoryless=_no_memory),
    _on_ladders("stall", _stalling(lambda move: Action(move.tool, {}))),
    _on_ladders("stall with unreadable replies", _stalling(lambda move: "Show it again.")),
    *(_on_ladders(f"carry state in {name}", _carrying(each)) for name, each in _CHANNELS.items()),
)
