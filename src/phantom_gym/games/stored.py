"""Maps that are stored as a list of strings, with a letter for each cell."""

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
