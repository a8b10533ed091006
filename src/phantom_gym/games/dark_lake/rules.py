"""Dark Lake's boards and walks. Cells are numbered row by row."""

import re
from dataclasses import dataclass
from functools import cached_property
from random import Random
from typing import Any, NamedTuple

from phantom_gym.core.chance import pick, sample
from phantom_gym.core.errors import Refusal, quote
from phantom_gym.core.facts import Cell
from phantom_gym.core.tools import Action, Param, Tool
from phantom_gym.core.turn_game import bad_board
from phantom_gym.games.ladder import ROUNDS
from phantom_gym.games.lake.rules import distances_from
from phantom_gym.games.stored import rows_of, square_map
from phantom_gym.games.walking import OFFSETS, neighbour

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
    if (rows := len(board.map)) != side:
        raise bad_board(f"map has {rows} rows, and this level has {side}. Check the level")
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
