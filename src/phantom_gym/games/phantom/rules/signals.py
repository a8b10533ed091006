"""The four signal modes: the token that a cell shows, and the clues that a token gives."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import combinations
from typing import Literal

from phantom_gym.games.phantom.rules.grid import SIDES, Grid

SignalMode = Literal["count", "directional", "range", "partial"]

Clue = tuple[int, int, int]
"""The hazards in a set of cells number from a low bound to a high one."""


def _band_widths(counts: int) -> Iterator[str]:
    if counts == 0:
        yield ""
    for width in range(1, min(3, counts) + 1):
        yield from (f"{width}{rest}" for rest in _band_widths(counts - width))


def _bands(widths: str) -> tuple[str, ...]:
    tokens = ["0"]
    for width in map(int, widths):
        low, high = len(tokens), len(tokens) + width - 1
        tokens += [f"{low}-{high}" if width > 1 else str(low)] * width
    return tuple(tokens)


BANDS = {widths: _bands(widths) for widths in _band_widths(8)}
"""For each lens of the range mode, the token of each count."""

LENSES: dict[str, tuple[str, ...]] = {
    "range": tuple(BANDS),
    "partial": tuple(map("".join, combinations(SIDES, 2))),
}
"""What a cell draws before the hazards are placed: its bands' widths, or its two sides."""

TOKEN_WIDTH = {"count": 1, "directional": 7, "range": 3, "partial": 5}

# Tokens by a code that has a bit for each side with a hazard.
_OCCUPIED = [[side for bit, side in enumerate(SIDES) if code >> bit & 1] for code in range(16)]
_DIRECTIONS = [",".join(sides) or "0" for sides in _OCCUPIED]
_PARTIALS = {
    lens: [",".join(s + "-+"[s in sides] for s in lens) if sides else "0" for sides in _OCCUPIED]
    for lens in LENSES["partial"]
}


def signals(
    grid: Grid,
    mode: SignalMode,
    hazards: int,
    lenses: tuple[str, ...],
    cells: Sequence[int] | None = None,
) -> tuple[str, ...]:
    """The token that each of the cells shows if it is safe. By default, the whole board's."""
    cells = range(grid.size) if cells is None else cells
    around = grid.around
    if mode == "count":
        return tuple(["012345678"[(hazards & around[cell]).bit_count()] for cell in cells])
    if mode == "range":
        return tuple([BANDS[lenses[cell]][(hazards & around[cell]).bit_count()] for cell in cells])
    codes = [
        (1 if hazards & north else 0)
        + (2 if hazards & east else 0)
        + (4 if hazards & south else 0)
        + (8 if hazards & west else 0)
        for north, east, south, west in map(grid.sides.__getitem__, cells)
    ]
    if mode == "directional":
        return tuple([_DIRECTIONS[code] for code in codes])
    return tuple([_PARTIALS[lenses[cell]][code] for cell, code in zip(cells, codes, strict=True)])


@lru_cache(maxsize=32768)
def clues(grid: Grid, cell: int, token: str) -> tuple[Clue, ...]:
    """All that a signal tells. Its form shows its mode."""
    around = grid.around[cell]
    if token[0].isdigit():
        return ((around, int(token[0]), int(token[-1])),)
    sides = dict(zip(SIDES, grid.sides[cell], strict=True))
    if token[-1] in "+-":
        told = {part[0]: part[1] == "+" for part in token.split(",")}
    else:
        told = {side: side in token for side in SIDES}
    clear = 0
    for side, holds in told.items():
        clear |= 0 if holds else sides[side]
    occupied = [sides[side] for side, holds in told.items() if holds] or [around]
    return ((clear, 0, 0), *((cells & ~clear, 1, 8) for cells in occupied))
