"""Concentration's rules."""

from typing import NamedTuple

from phantom_gym.core.errors import Refusal, quote
from phantom_gym.core.game import Ending
from phantom_gym.games.concentration.layout import Layout

FACE_DOWN, FACE_UP, CLEARED = "?", "*", "-"
POINTS_A_PAIR = 100

Flips = tuple[tuple[int, str | None], ...]
"""The tiles of one outcome, each with its picture if that is named."""


class Deal(NamedTuple):
    layout: Layout
    pictures: tuple[str, ...]


class Table(NamedTuple):
    deal: Deal
    marks: str
    """For each tile: face down, face up or cleared."""
    last: Flips
    """The last outcome. If it has only one tile, that is face up."""
    seen: int
    """A bit for each tile whose picture was shown, not counting the face-up tile's present flip."""
    cleared: int
    reflips: int
    rejected: int
    steps: int
    end: Ending | None


def start(deal: Deal) -> Table:
    return Table(deal, FACE_DOWN * len(deal.pictures), (), 0, 0, 0, 0, 0, None)


def flip(table: Table, row: int, col: int, budget: int, show_mismatch: bool) -> Table:
    deal, marks, last, seen, cleared, reflips, rejected, steps, _ = table
    tile = deal.layout.tile_at.get((row, col))
    if tile is None:
        raise Refusal(f"Rejected: there is no tile at ({quote(row)},{quote(col)}).")
    if marks[tile] != FACE_DOWN:
        problem = "cleared" if marks[tile] == CLEARED else "face up"
        raise Refusal(f"Rejected: the tile at ({row},{col}) is already {problem}.")
    flipped = tile, deal.pictures[tile]
    if len(last) != 1:
        marks, last = marks[:tile] + FACE_UP + marks[tile + 1 :], (flipped,)
    else:
        first, picture = last[0]
        last += (flipped,)
        if picture == flipped[1]:
            marks = marks[:tile] + CLEARED + marks[tile + 1 :]
            marks, cleared = marks.replace(FACE_UP, CLEARED), cleared + 1
        else:
            marks = marks.replace(FACE_UP, FACE_DOWN)
            reflips += (seen >> first & 1) + (seen >> tile & 1)
            seen |= 1 << first | show_mismatch << tile
            if not show_mismatch:
                last = (first, None), (tile, None)
    steps += 1
    end: Ending | None = None
    if cleared == deal.layout.pairs:
        end = "won"
    elif steps >= budget:
        end = "truncated"
    return Table(deal, marks, last, seen, cleared, reflips, rejected, steps, end)


def reject(table: Table, budget: int) -> Table:
    steps = table.steps + 1
    end: Ending | None = "truncated" if steps >= budget else None
    return table._replace(rejected=table.rejected + 1, steps=steps, end=end)
