"""Dark Lake's boards and walks, and what the player is shown. Cells are numbered row by row."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from random import Random
from typing import Any, ClassVar, NamedTuple

from phantom_gym.core.chance import pick, sample
from phantom_gym.core.controls import Composer, Controls, Legend
from phantom_gym.core.drawing import Drawing, Line, Rect, Shape
from phantom_gym.core.errors import Refusal, quote
from phantom_gym.core.facts import Cell
from phantom_gym.core.game import Ending
from phantom_gym.core.tools import Action, Param, Tool
from phantom_gym.core.turn_game import bad_board
from phantom_gym.core.view import GridView, Tile
from phantom_gym.games.ladder import ROUNDS
from phantom_gym.games.lake.rules import distances_from, notation_for, tile
from phantom_gym.games.stored import rows_of, square_map
from phantom_gym.games.walking import ENDINGS, OFFSETS, cell_size, flag, neighbour, walker

ICE, HOLE, DARK = "F", "H", "?"
WAYS = {direction[0]: direction for direction in OFFSETS}

HOLE_SHARE = 0.27
NEAREST, FARTHEST = 6, 10
"""The moves that a crossing's shortest way may take."""
LONGEST_WALK = 16

_SEPARATORS = re.compile(r"[\s,]+")
_LONGEST_TEXT = 8 * LONGEST_WALK


class Crossing(NamedTuple):
    start: int
    target: int


@dataclass(frozen=True)
class DarkBoard:
    map: tuple[str, ...]
    crossings: tuple[tuple[Cell, Cell], ...]

    @cached_property
    def cells(self) -> str:
        return "".join(self.map)

    def crossing(self, number: int) -> Crossing:
        side, ((row, col), (target_row, target_col)) = len(self.map), self.crossings[number]
        return Crossing(row * side + col, target_row * side + target_col)


def hole_count(side: int) -> int:
    return round(HOLE_SHARE * side * side)


def generate(side: int, rng: Random) -> DarkBoard:
    # The crossings have a stream of their own, so that the map shows none of its draws.
    crossing_rng = Random(f"crossings/{rng.random()}/{rng.random()}")
    while True:
        holes = set(sample(rng, range(side * side), hole_count(side)))
        cells = "".join(HOLE if cell in holes else ICE for cell in range(side * side))
        crossings = []
        for start in sample(crossing_rng, range(len(cells)), len(cells)):
            if targets := _targets(cells, side, start):
                crossings.append((divmod(start, side), divmod(pick(crossing_rng, targets), side)))
            if len(crossings) == ROUNDS:
                return DarkBoard(tuple(rows_of(cells, side)), tuple(crossings))


def _targets(cells: str, side: int, start: int) -> list[int]:
    if cells[start] == HOLE:
        return []
    near = distances_from(start, cells, side, FARTHEST)
    return sorted(cell for cell, moves in near.items() if moves >= NEAREST)


def check_board(board: DarkBoard, side: int) -> None:
    cells = square_map(board.map, ICE + HOLE, side, side)
    if cells.count(HOLE) != hole_count(side):
        raise bad_board(f"map must have {hole_count(side)} holes; got {cells.count(HOLE)}")
    if len(board.crossings) != ROUNDS:
        raise bad_board(f"crossings must be a list of {ROUNDS}; got {len(board.crossings)}")
    for number, ends in enumerate(board.crossings):
        start, target = board.crossing(number)
        is_inside = all(0 <= index < side for cell in ends for index in cell)
        if not is_inside or target not in _targets(cells, side, start):
            raise bad_board(
                "a crossing must be [[row, col], [row, col]], two cells of ice whose shortest way "
                f"takes {NEAREST} to {FARTHEST} moves; got {quote(ends)}"
            )


def _read_moves(value: Any) -> str:
    """Reads "RRD", "r, r, d" and ["R", "R", "D"] alike."""
    is_short = isinstance(value, list) and len(value) <= LONGEST_WALK
    if is_short and all(isinstance(move, str) for move in value):
        value = "".join(value)
    if isinstance(value, str) and len(value) <= _LONGEST_TEXT:
        moves = _SEPARATORS.sub("", value).upper()
        if 0 < len(moves) <= LONGEST_WALK and set(moves) <= WAYS.keys():
            return moves
    raise ValueError(f"a string of 1 to {LONGEST_WALK} of the letters U, D, L and R")


_MOVES = Param(
    "moves",
    f"At most {LONGEST_WALK} of the letters U, D, L and R.",
    {"type": "string"},
    _read_moves,
    "RRDDLD",
)
WALK = Tool("walk", "Walks from the start to the target, one cell for each letter.", (_MOVES,))


def walk(moves: str) -> Action:
    return Action(WALK.name, {"moves": moves})


def route(moves: str, crossing: Crossing, side: int) -> list[int]:
    """The cells of a walk, from its start on. It gets no map, so a refusal tells of no hole."""
    cells = [crossing.start]
    for move in moves:
        ahead = neighbour(cells[-1], WAYS[move], side)
        if ahead is None:
            raise Refusal("That walk leaves the lake, so it was not made.")
        cells.append(ahead)
    if cells[-1] != crossing.target:
        raise Refusal("That walk does not end on the target, so it was not made.")
    return cells


_ENDINGS = ENDINGS | {"won": "You made every crossing."}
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

    @property
    def text(self) -> str:
        """Each row of the map also lists its holes, so that nobody has to count columns."""
        if self.is_dark:
            return "\n".join(self.captions())
        header, *lines = (notation_for(self.side, False).template % tuple(self.cells)).splitlines()
        holes = (
            " ".join(str(col) for col, letter in enumerate(row) if letter == HOLE) or "none"
            for row in rows_of(self.cells, self.side)
        )
        rows = (f"{line} | {listed}" for line, listed in zip(lines, holes, strict=True))
        key = "The map. After each row's | stand the columns of its holes."
        return "\n".join([key, header, *rows, *self.captions()])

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
