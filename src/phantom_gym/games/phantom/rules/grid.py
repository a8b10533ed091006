"""Geometry. A cell is `row * cols + col`, and a set of cells is an int with those bits set."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import compress, count
from random import Random
from typing import Any

from phantom_gym.core.chance import sample

SIDES = "NESW"
_DIGIT_VALUES = bytes.maketrans(b"01", b"\0\1")


class Grid:
    def __init__(self, rows: int, cols: int) -> None:
        self.rows, self.cols, self.size = rows, cols, rows * cols
        self.all = (1 << self.size) - 1
        self._not_west = self.box(0, 1, rows, cols)
        self._not_east = self.box(0, 0, rows, cols - 2)
        self.around = tuple(self.grow(1 << cell) ^ 1 << cell for cell in range(self.size))
        self.sides = tuple(
            (self.widen(north), self.heighten(east), self.widen(south), self.heighten(west))
            for north, east, south, west in (self.shifted(*[1 << c] * 4) for c in range(self.size))
        )

    def place(self, cell: int) -> tuple[int, int]:
        return divmod(cell, self.cols)

    def at(self, cell: int) -> dict[str, Any]:
        return {"row": cell // self.cols, "col": cell % self.cols}

    def name(self, cell: int) -> str:
        return f"({cell // self.cols},{cell % self.cols})"

    def pairs(self, mask: int) -> list[list[int]]:
        return [list(self.place(cell)) for cell in members(mask)]

    def in_rows(self, tokens: Sequence[str]) -> list[list[str]]:
        return [list(tokens[start : start + self.cols]) for start in range(0, self.size, self.cols)]

    def holds(self, row: int, col: int) -> bool:
        return 0 <= row < self.rows and 0 <= col < self.cols

    def box(self, top: int, left: int, bottom: int, right: int) -> int:
        """The cells of a rectangle, corners included, that lie on the board."""
        left, right = max(left, 0), min(right, self.cols - 1)
        strip = (1 << max(0, right - left + 1)) - 1 << left
        rows = range(max(top, 0), min(bottom, self.rows - 1) + 1)
        return sum(strip << row * self.cols for row in rows)

    @lru_cache(maxsize=8192)  # noqa: B019 - grids are shared and few, so keeping them is harmless
    def window(self, centre: int, radius: int) -> int:
        row, col = self.place(centre)
        return self.box(row - radius, col - radius, row + radius, col + radius)

    def grow(self, mask: int) -> int:
        """The cells and their eight neighbours."""
        wide = mask | (mask & self._not_east) << 1 | (mask & self._not_west) >> 1
        return (wide | wide << self.cols | wide >> self.cols) & self.all

    def grow_by_edges(self, mask: int) -> int:
        """The cells and those that share an edge with one."""
        return self.widen(mask) | self.heighten(mask)

    def widen(self, mask: int) -> int:
        """The cells and those to their east and west."""
        return mask | (mask & self._not_east) << 1 | (mask & self._not_west) >> 1

    def heighten(self, mask: int) -> int:
        """The cells and those to their north and south."""
        return mask | mask >> self.cols | mask << self.cols & self.all

    def shifted(self, north: int, east: int, south: int, west: int) -> tuple[int, int, int, int]:
        """Four sets, each moved one cell in its direction."""
        east, west = (east & self._not_east) << 1, (west & self._not_west) >> 1
        return north >> self.cols, east, south << self.cols & self.all, west

    def count_around(self, mask: int) -> tuple[int, int, int, int]:
        """How many neighbours each cell has in a set, as binary digits: 8s, 4s, 2s and 1s."""
        east, west, cols = (mask & self._not_east) << 1, (mask & self._not_west) >> 1, self.cols
        beside_ones, beside_twos = east ^ west, east & west
        row_ones, row_twos = beside_ones ^ mask, beside_twos | beside_ones & mask
        ones, carry = _add(beside_ones, row_ones >> cols, row_ones << cols & self.all)
        twos, fours = _add(beside_twos, row_twos >> cols, row_twos << cols & self.all)
        more_fours = twos & carry
        return fours & more_fours, fours ^ more_fours, twos ^ carry, ones

    def best_placed(self, cells: int, mask: int) -> int:
        """The first of the cells with the most neighbours in a set."""
        for digit in self.count_around(mask):
            cells = cells & digit or cells
        return (cells & -cells).bit_length() - 1


grid_of = lru_cache(maxsize=64)(Grid)


def _add(first: int, second: int, third: int) -> tuple[int, int]:
    """Adds three bits at each cell: the sum's low digit, and its carry."""
    odd = first ^ second
    return odd ^ third, first & second | odd & third


def members(mask: int) -> list[int]:
    """The cells of a set, in reading order."""
    if 8 * mask.bit_count() > 48 + mask.bit_length():  # Then a pass over the digits is quicker.
        return list(compress(count(), bin(mask)[:1:-1].encode().translate(_DIGIT_VALUES)))
    cells = []
    while mask:
        cells.append(last := mask.bit_length() - 1)
        mask ^= 1 << last
    cells.reverse()
    return cells


def mask_of(cells: Iterable[int]) -> int:
    mask = 0
    for cell in cells:
        mask |= 1 << cell
    return mask


def sample_of(rng: Random, mask: int, size: int) -> int:
    """A random part of a set."""
    return mask_of(sample(rng, members(mask), size))
