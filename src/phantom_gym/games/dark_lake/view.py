"""What the player is told and shown: as text, as data, as shapes and as controls."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

from phantom_gym.core.controls import Composer, Controls, Legend
from phantom_gym.core.drawing.shapes import Drawing, Line, Rect, Shape
from phantom_gym.core.facts import Cell
from phantom_gym.core.game import Ending
from phantom_gym.core.view import GridView, Tile
from phantom_gym.games.dark_lake.rules import (
    DARK,
    FARTHEST,
    HOLE,
    ICE,
    LONGEST_WALK,
    WALK,
    Crossing,
    hole_count,
)
from phantom_gym.games.figures import cell_size, flag, walker
from phantom_gym.games.ladder import ROUNDS
from phantom_gym.games.lake.rules import notation_for
from phantom_gym.games.lake.view import tile
from phantom_gym.games.stored import rows_of

_ENDINGS = {
    "won": "You made every crossing.",
    "lost": "You fell into a hole.",
    "truncated": "You ran out of steps.",
}
_MARKS = "Face: the start. Flag: the target."
_MAP_MARKS = "Dark circle: a hole. Light cell: safe ice."


def briefing(side: int, budget: int, picture: bool) -> str:
    marks = (
        "a light cell is safe ice and a dark circle is a hole"
        if picture
        else "F is safe ice and H is a hole"
    )
    return (
        f"You must make {ROUNDS} crossings of a frozen lake of {side} x {side} cells, of which "
        f"{hole_count(side)} are holes. A cell is named (row,column), both counted from 0 at the "
        "top left.\n\n"
        f"The first view shows the map: {marks}. After your first call, "
        "even a refused one, the lake is dark, and the game never shows the map again. The lake "
        "never changes.\n\n"
        "Each crossing names a new start and a new target, which may lie anywhere on the ice. "
        f"You are placed on the start, and there is always a safe way of at most {FARTHEST} "
        f"moves. Call walk with the whole way: at most {LONGEST_WALK} letters, each a move of one "
        "cell. U is row - 1, D is row + 1, L is column - 1 and R is column + 1, so RRD leads from "
        "(0,0) to (1,2). Any safe way is as good as the shortest.\n\n"
        "A walk that leaves the lake, or does not end on the target, is refused whatever holes "
        "lie on it, and you get the same crossing again. Any other walk that meets a hole loses "
        f"the game. Every call costs one of your {budget} steps, and running out ends the game. "
        "A win scores 1, and any other end half the share of crossings that you made."
    )


@dataclass(frozen=True)
class DarkView(GridView):
    game = "dark-lake"
    palette: ClassVar = {ICE: Tile("safe ice"), HOLE: Tile("a hole"), DARK: Tile("dark", "#64748b")}

    side: int
    cells: str
    crossing: Crossing
    crossed: int
    steps_left: int
    was_refused: bool
    end: Ending | None
    fall: tuple[int, ...] = ()
    """The walk that ended in a hole. Only the view of the true board has it."""

    @property
    def is_dark(self) -> bool:
        return not self.cells.strip(DARK)

    def name(self, cell: int) -> str:
        return notation_for(self.side, False).cells[cell]

    def tokens(self) -> list[list[str]]:
        return [list(row) for row in rows_of(self.cells, self.side)]

    @property
    def text(self) -> str:
        return "\n".join([*self._map_lines(), *self.captions()])

    @property
    def data(self) -> dict[str, Any]:
        start, target = (list(divmod(cell, self.side)) for cell in self.crossing)
        return {
            "cells": self.tokens(),
            "start": start,
            "target": target,
            "crossed": self.crossed,
            "steps_left": self.steps_left,
        }

    def drawing(self) -> Drawing:
        side, size = self.side, cell_size(self.side)
        marks = _MARKS if self.is_dark else f"{_MARKS} {_MAP_MARKS}"
        drawing = self.draw(size, [*self.captions(), marks])
        if not self.fall:
            return drawing
        x, y = drawing.grid.x + size / 2, drawing.grid.y + size / 2
        points = tuple((x + cell % side * size, y + cell // side * size) for cell in self.fall)
        return drawing._replace(shapes=(*drawing.shapes, Line(points, "#dc2626", size / 10)))

    def paint(self, cell: Cell, token: str, x: int, y: int, size: int) -> Iterator[Shape]:
        here = cell[0] * self.side + cell[1]
        if token == DARK and here not in self.crossing:
            yield Rect(x + 1, y + 1, size - 2, size - 2, self.palette[DARK].fill, None, size // 9)
        else:
            yield from tile(HOLE if token == HOLE else ICE, x, y, size)
        if here in self.crossing:
            yield from (walker if here == self.crossing.start else flag)(x, y, size)

    def _map_lines(self) -> list[str]:
        """The grid. Each row also lists its holes, so that nobody has to count columns."""
        if self.is_dark:
            return []
        header, *lines = (notation_for(self.side, False).template % tuple(self.cells)).splitlines()
        holes = (
            " ".join(str(col) for col, letter in enumerate(row) if letter == HOLE) or "none"
            for row in rows_of(self.cells, self.side)
        )
        rows = (f"{line} | {listed}" for line, listed in zip(lines, holes, strict=True))
        return ["The map. After each row's | stand the columns of its holes.", header, *rows]

    def captions(self) -> list[str]:
        if self.end is not None:
            return [f"Crossings made: {self.crossed} of {ROUNDS}", _ENDINGS[self.end]]
        start, target = map(self.name, self.crossing)
        return [
            *self.remarks(),
            f"Crossing {self.crossed + 1} of {ROUNDS}. Start: {start}  Target: {target}",
            f"Steps left: {self.steps_left}",
        ]

    def remarks(self) -> list[str]:
        dark = ["The lake is dark."] if self.is_dark else []
        return [*dark, "Nothing has changed."] if self.was_refused else dark

    def controls(self) -> Controls:
        side, (start, target) = self.side, self.crossing
        words = [self.palette[letter].meaning for letter in self.cells]
        words[start], words[target] = "the start", "the target"
        marks = {word.capitalize(): divmod(words.index(word), side) for word in sorted({*words})}
        hint = "Lay out a walk with the arrow keys, or by clicking cells in line with its end."
        ends = [divmod(start, side), divmod(target, side)]
        return Controls(
            cells=rows_of(words, side),
            composer=Composer("path", WALK.name, "moves", "Walk", ends, hint, LONGEST_WALK),
            status={
                "Crossing": f"{min(self.crossed + 1, ROUNDS)} of {ROUNDS}",
                "Start": self.name(start),
                "Target": self.name(target),
                "Steps left": str(self.steps_left),
            },
            remarks=self.remarks() or ["The map shows until your first call, and never again."],
            legend=Legend(marks),
            follow=ends[0],
        )
