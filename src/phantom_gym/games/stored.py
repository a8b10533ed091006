"""Maps as text: stored as a list of strings with a letter for each cell, or shown with labels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from phantom_gym.core.errors import quote
from phantom_gym.core.turn_game import bad_board

Cells = TypeVar("Cells", str, list[str])


@dataclass(frozen=True)
class MapBoard:
    map: tuple[str, ...]


def square_map(rows: Sequence[str], letters: str, smallest: int, largest: int) -> str:
    """The letters of a square map, row by row."""
    if not smallest <= len(rows) <= largest:
        raise bad_board(f"map must be a list of {smallest} to {largest} rows; got {quote(rows)}")
    for index, row in enumerate(rows):
        if len(row) != len(rows) or row.strip(letters):
            raise bad_board(
                f"row {index} of map must be a string of {len(rows)} characters "
                f"from {letters!r}; got {quote(row)}"
            )
    return "".join(rows)


def rows_of(cells: Cells, size: int) -> list[Cells]:
    return [cells[start : start + size] for start in range(0, len(cells), size)]


class TextGrid:
    """Tokens in named rows and columns. A `pattern` has a # wherever a token goes."""

    def __init__(self, rows: list[str], cols: list[str], width: int, pattern: Sequence[str] = ()):
        self._width = width = max(width, len(cols[-1]))
        lines = [("", cols), *zip(rows, pattern or ["#" * len(cols)] * len(rows), strict=True)]
        blank = "\n".join(
            " ".join([name.rjust(len(rows[-1])), *(token.rjust(width) for token in tokens)])
            for name, tokens in lines
        )
        self.ends = [index + 1 for index, mark in enumerate(blank) if mark == "#"]
        self._pieces = re.split("(#)", blank)
        self.template = blank.replace("#".rjust(width), f"%{width}s")

    def write(self, tokens: Sequence[str]) -> str:
        if self._width > 1:
            return self.template % tuple(tokens)
        pieces = self._pieces.copy()  # With nothing to pad, joining is twice as fast.
        pieces[1::2] = tokens
        return "".join(pieces)

    def changed(self, text: str, index: int, token: str) -> str:
        """The text with one token replaced, which is far quicker than writing it again."""
        end, width = self.ends[index], self._width
        return f"{text[: end - width]}{token.rjust(width)}{text[end:]}"
