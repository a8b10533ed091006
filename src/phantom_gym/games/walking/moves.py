"""Directions on a square grid whose cells are numbered row by row."""

import re

from phantom_gym.core.errors import Unreadable, quote
from phantom_gym.core.tools import Action

OFFSETS = {"LEFT": (0, -1), "DOWN": (1, 0), "RIGHT": (0, 1), "UP": (-1, 0)}

_WORD = re.compile(r"[A-Z]+")


def move(direction: str) -> Action:
    return Action("move", {"direction": direction})


def neighbour(cell: int, direction: str, size: int) -> int | None:
    """The next cell of a square grid that is numbered row by row, or None past its edge."""
    down, right = OFFSETS[direction]
    row, col = cell // size + down, cell % size + right
    return row * size + col if 0 <= row < size and 0 <= col < size else None


def read_direction(text: str, directions: tuple[str, ...]) -> Action:
    """The move that `text` opens with. A second direction makes it a guess, so it is refused."""
    first, *others = _WORD.findall(text.upper()) or [""]
    if first not in directions or any(word in directions for word in others):
        choices = ", ".join(directions)
        raise Unreadable(f"the move must be exactly one of {choices}; got {quote(text.strip())}")
    return move(first)
