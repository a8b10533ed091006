"""Dark Lake's boards and rules. Cells are numbered row by row."""

import re
from collections.abc import Mapping
from random import Random
from typing import Any, NamedTuple

from phantom_gym.core.chance import pick, sample
from phantom_gym.core.errors import Refusal, quote
from phantom_gym.core.game import Ending
from phantom_gym.core.tools import Action, Param, Tool
from phantom_gym.games.ladder import ROUNDS
from phantom_gym.games.lake.rules import distances_from
from phantom_gym.games.stored import bad_board, board_fields, rows_of, square_map
from phantom_gym.games.walking.moves import OFFSETS, neighbour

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


class Board(NamedTuple):
    side: int
    cells: str
    crossings: tuple[Crossing, ...]


class DarkState(NamedTuple):
    board: Board
    budget: int
    steps: int = 0
    crossed: int = 0
    was_refused: bool = False
    fall: tuple[int, ...] = ()
    """The cells of the walk that ended in a hole, from its start to that hole."""
    end: Ending | None = None


def hole_count(side: int) -> int:
    return round(HOLE_SHARE * side * side)


def generate(side: int, rng: Random) -> Board:
    # The crossings have a stream of their own, so that the map shows none of its draws.
    crossing_rng = Random(f"crossings/{rng.random()}/{rng.random()}")
    while True:
        holes = set(sample(rng, range(side * side), hole_count(side)))
        cells = "".join(HOLE if cell in holes else ICE for cell in range(side * side))
        crossings = []
        for start in sample(crossing_rng, range(len(cells)), len(cells)):
            if targets := _targets(cells, side, start):
                crossings.append(Crossing(start, pick(crossing_rng, targets)))
            if len(crossings) == ROUNDS:
                return Board(side, cells, tuple(crossings))


def _targets(cells: str, side: int, start: int) -> list[int]:
    if cells[start] == HOLE:
        return []
    near = distances_from(start, cells, side, FARTHEST)
    return sorted(cell for cell, moves in near.items() if moves >= NEAREST)


def dump(board: Board) -> dict[str, Any]:
    crossings = [[list(divmod(cell, board.side)) for cell in ends] for ends in board.crossings]
    return {"map": rows_of(board.cells, board.side), "crossings": crossings}


def load(data: Mapping[str, Any], side: int) -> Board:
    rows, listed = board_fields(data, "map", "crossings")
    if isinstance(rows, list) and len(rows) != side:
        raise bad_board(f"map has {len(rows)} rows, and this level has {side}. Check the level")
    cells = square_map(rows, ICE + HOLE, side, side)
    if cells.count(HOLE) != hole_count(side):
        raise bad_board(f"map must have {hole_count(side)} holes; got {cells.count(HOLE)}")
    if not isinstance(listed, list) or len(listed) != ROUNDS:
        raise bad_board(f"crossings must be a list of {ROUNDS}; got {quote(listed)}")
    return Board(side, cells, tuple(_load_crossing(ends, cells, side) for ends in listed))


def _load_crossing(ends: Any, cells: str, side: int) -> Crossing:
    match ends:
        case [[a, b], [c, d]] if all(type(n) is int and 0 <= n < side for n in (a, b, c, d)):
            start, target = a * side + b, c * side + d
            if target in _targets(cells, side, start):
                return Crossing(start, target)
    raise bad_board(
        "a crossing must be [[row, col], [row, col]], two cells of ice whose shortest way takes "
        f"{NEAREST} to {FARTHEST} moves; got {quote(ends)}"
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


def advance(state: DarkState, moves: str | None) -> DarkState:
    """The state one step on. With no moves, the step was spent on a refused call."""
    board, crossed, steps = state.board, state.crossed, state.steps + 1
    if moves is not None:
        cells = route(moves, board.crossings[crossed], board.side)
        under = "".join(board.cells[cell] for cell in cells)
        if HOLE in under:
            fall = tuple(cells[: under.index(HOLE) + 1])
            return state._replace(steps=steps, was_refused=False, fall=fall, end="lost")
        crossed += 1
    end: Ending | None = None
    if crossed == ROUNDS:
        end = "won"
    elif steps >= state.budget:
        end = "truncated"
    return state._replace(steps=steps, crossed=crossed, was_refused=moves is None, end=end)
