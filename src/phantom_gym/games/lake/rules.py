"""Lakes, and what the player sees of them, which is everything.

Cells are numbered row by row: the start is the first, and the goal the last.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from string import ascii_uppercase
from typing import Any

from phantom_gym.core.controls import Controls
from phantom_gym.core.drawing import Circle, Drawing, Label, Line, Rect, Shape, numbered, placed
from phantom_gym.core.facts import Cell
from phantom_gym.core.options import Options, option
from phantom_gym.core.turn_game import TurnState, bad_board
from phantom_gym.core.view import GridView
from phantom_gym.games import walking
from phantom_gym.games.stored import TextGrid, rows_of, square_map
from phantom_gym.games.walking import ENDINGS, OFFSETS, cell_size, flag, neighbour, walker

DIRECTIONS = tuple(OFFSETS)

MIN_SIZE, MAX_SIZE = 2, 64

CONTENTS = {"S": "the start", "F": "frozen", "H": "a hole", "G": "the goal"}


@dataclass(frozen=True, kw_only=True)
class LakeOptions(Options):
    grid_size: int = option(4, "The lake is this many cells square.", ge=MIN_SIZE, le=MAX_SIZE)
    provide_neighbor_info: bool = option(False, "Names the cell in each direction.")
    use_memory: bool | int | None = option(
        None, "Shows this many recent moves; true means 5.", ge=0, le=1000
    )
    use_chess_notation: bool = option(
        False, "Names cells from A1 at the top left: letters are columns, numbers are rows."
    )

    @property
    def recent_moves(self) -> int:
        return 5 if self.use_memory is True else self.use_memory or 0


class Notation:
    """What the rows, columns and cells are called, and where they stand in the text map."""

    def __init__(self, size: int, chess: bool) -> None:
        if chess:
            self.rows = numbered(size + 1)[1:]
            self.cols = [a + b for a in ("", *ascii_uppercase) for b in ascii_uppercase][:size]
            self.cells = [col + row for row in self.rows for col in self.cols]
        else:
            self.rows = self.cols = numbered(size)
            self.cells = [f"({row},{col})" for row in self.rows for col in self.cols]
        width = max(len(self.rows[-1]), len(self.cols[-1]))
        self.grid = TextGrid([name.rjust(width + 1) for name in self.rows], self.cols, width)
        self.template = self.grid.template


notation_for = cache(Notation)


class Lake:
    """A map, with what each step would otherwise have to work out again."""

    def __init__(self, size: int, cells: str, chess: bool) -> None:
        self.size, self.cells = size, cells
        self.landings, self.notation = landings_for(size), notation_for(size, chess)
        self.chart = self.notation.grid.write(cells)

    @cached_property
    def distances(self) -> dict[int, int]:
        """The fewest moves to the goal, from each cell that has a way there."""
        return distances_from(len(self.cells) - 1, self.cells, self.size, len(self.cells))

    @property
    def shortest(self) -> int:
        return self.distances[0]


Trail = tuple[int, tuple[tuple[str, int, int], ...]]
"""The player's cell, and the direction, origin and landing of each recent move."""

LakeState = TurnState[Lake, Trail]


@cache
def landings_for(size: int) -> tuple[dict[str, int], ...]:
    """Where each move from each cell ends. A move off the edge stays put."""
    return tuple(
        {way: cell if (to := neighbour(cell, way, size)) is None else to for way in DIRECTIONS}
        for cell in range(size * size)
    )


def distances_from(origin: int, cells: str, size: int, farthest: int) -> dict[int, int]:
    """The fewest moves around the holes to each cell that takes at most `farthest`."""
    landings, queue, found = landings_for(size), [origin], {origin: 0}
    for cell in queue:
        if found[cell] == farthest:
            break
        for landing in landings[cell].values():
            if landing not in found and cells[landing] != "H":
                found[landing] = found[cell] + 1
                queue.append(landing)
    return found


def read_map(rows: Sequence[str], chess: bool) -> Lake:
    cells = square_map(rows, "SFHG", MIN_SIZE, MAX_SIZE)
    if cells[0] != "S" or cells[-1] != "G" or cells[1:-1].strip("FH"):
        raise bad_board("it needs one S, at the top left, and one G, at the bottom right")
    lake = Lake(len(rows), cells, chess)
    if 0 not in lake.distances:
        raise bad_board("holes cut S off from G")
    return lake


_TILES = {"S": "#e2e8f0", "F": "#d7eefc", "H": "#d7eefc", "G": "#bbf7d0"}
_LEGEND = "Face: you. Dark circle: a hole. Flag: the goal. S: the start. The rest is safe ice."

_YOU = "you"
_MEANINGS = {
    _YOU: "You",
    "G": "The goal",
    "H": "A hole, which ends the game",
    "F": "Safe ice",
    "S": "The start",
}


def tile(letter: str, x: int, y: int, size: int) -> Iterator[Shape]:
    """A cell's ice, with its hole if it has one."""
    yield Rect(x + 1, y + 1, size - 2, size - 2, _TILES[letter], "#a5c8e1", size // 9)
    if letter == "H":
        yield Circle(x + size / 2, y + size / 2, size * 0.39, "#12304f", "#ffffff", size // 16)
        if size >= 32:
            ripple = (0.32, 0.53), (0.41, 0.47), (0.5, 0.53), (0.59, 0.47), (0.68, 0.53)
            yield Line(placed(x, y, size, *ripple), "#4f86b8", 1.5)


class LakeView(GridView):
    __slots__ = ("_options", "_recent", "board", "end", "position", "steps_left")

    game = "frozen-lake"
    health = 1  # One fall ends the game.

    def __init__(self, state: LakeState, options: LakeOptions) -> None:
        self.board, (self.position, self._recent), self.steps_left, _, self.end, _ = state
        self._options = options

    def tokens(self) -> list[list[str]]:
        return [list(row) for row in rows_of(self.board.cells, self.board.size)]

    def axes(self) -> tuple[list[str], list[str]]:
        return self.board.notation.rows, self.board.notation.cols

    @property
    def text(self) -> str:
        chart, end = self.board.chart, self.board.notation.grid.ends[self.position]
        return f"{chart[: end - 1]}P{chart[end:]}\n{self._status()}"

    @property
    def data(self) -> dict[str, Any]:
        size = self.board.size
        data: dict[str, Any] = {
            "cells": self.tokens(),
            "position": list(divmod(self.position, size)),
            "steps_left": self.steps_left,
        }
        if self._options.provide_neighbor_info:
            data["neighbors"] = {
                direction: None if cell == self.position else self.board.cells[cell]
                for direction, cell in self.board.landings[self.position].items()
            }
        if self._options.recent_moves:
            data["recent_moves"] = [
                {"direction": way, "from": list(divmod(a, size)), "to": list(divmod(b, size))}
                for way, a, b in self._recent
            ]
        return data

    def drawing(self) -> Drawing:
        return self.draw(cell_size(self.board.size), [*self._status().splitlines(), _LEGEND])

    def paint(self, cell: Cell, token: str, x: int, y: int, size: int) -> Iterator[Shape]:
        yield from tile(token, x, y, size)
        if token == "G":
            yield from flag(x, y, size)
        if cell == divmod(self.position, self.board.size):
            yield from walker(x, y, size)
        elif token == "S":
            yield Label(x + size / 2, y + size / 2, "S", size // 2, "#475569")

    def controls(self) -> Controls:
        lake, position = self.board, self.position
        looks, words = list(lake.cells), [CONTENTS[letter] for letter in lake.cells]
        looks[position], words[position] = _YOU, f"you, on {words[position]}"
        here, goal = lake.notation.cells[position], lake.notation.cells[-1]
        status = {"Position": here, "Goal": goal, "Steps left": str(self.steps_left)}
        return walking.walk_controls(looks, words, position, _MEANINGS, status)

    def _status(self) -> str:
        lake, position, options = self.board, self.position, self._options
        places = lake.notation.cells
        status = f"Position: {places[position]}  Goal: {places[-1]}\nSteps left: {self.steps_left}"
        if options.provide_neighbor_info:
            status += "\nNeighbours: " + "; ".join(
                f"{direction} is the edge"
                if cell == position
                else f"{direction} {places[cell]} is {CONTENTS[lake.cells[cell]]}"
                for direction, cell in lake.landings[position].items()
            )
        if self._recent:
            status += "\nRecent moves, oldest first: " + "; ".join(
                f"{way} from {places[a]} to {places[b]}" for way, a, b in self._recent
            )
        return status if self.end is None else f"{status}\n{ENDINGS[self.end]}"


def briefing(lake: Lake, options: LakeOptions, budget: int, picture: bool) -> str:
    marks = (
        "the face is you, S the start, a dark circle a hole, the flag the goal and the rest safe"
        if picture
        else "P is you, S the start, F safe frozen ice, H a hole and G the goal"
    )
    size, places = lake.size, lake.notation.cells
    naming = (
        "A cell is named by its column letter and its row number, with A1 at the top left."
        if options.use_chess_notation
        else "A cell is named (row,column), both counted from 0 at the top left."
    )
    return (
        f"You are crossing a frozen lake of {size} x {size} cells, from the start at {places[0]} "
        f"to the goal at {places[-1]}. {naming}\n\n"
        f"On the map, {marks}. Stepping into a hole loses the game.\n\n"
        "Each turn you move one cell: LEFT, DOWN, RIGHT or UP, as seen on the map. The ice is not "
        "slippery. A move off the edge leaves you where you are, and still costs a step. "
        f"You have {budget} steps. Reach the goal in as few as you can."
    )
