"""What the player sees and is told. The lake hides nothing."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from phantom_gym.core.controls import Controls
from phantom_gym.core.drawing.shapes import Circle, Drawing, Label, Line, Rect, Shape
from phantom_gym.core.facts import Cell
from phantom_gym.core.view import GridView
from phantom_gym.games.figures import cell_size, flag, placed, walker
from phantom_gym.games.lake.rules import CONTENTS, Lake, LakeOptions, LakeState
from phantom_gym.games.stored import rows_of
from phantom_gym.games.walking import walk_controls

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


_ENDINGS = {
    "won": "You reached the goal.",
    "lost": "You fell into a hole.",
    "truncated": "You ran out of steps.",
}


class LakeView(GridView):
    __slots__ = ("_options", "_recent", "end", "lake", "position", "steps_left")

    game = "frozen-lake"

    def __init__(self, state: LakeState, options: LakeOptions) -> None:
        self.lake, (self.position, self._recent), self.steps_left, _, self.end, _ = state
        self._options = options

    def tokens(self) -> list[list[str]]:
        return [list(row) for row in rows_of(self.lake.cells, self.lake.size)]

    def axes(self) -> tuple[list[str], list[str]]:
        return self.lake.notation.rows, self.lake.notation.cols

    @property
    def text(self) -> str:
        grid, at = self.lake.chart, self.lake.notation.offsets[self.position]
        return f"{grid[:at]}P{grid[at + 1 :]}{self._status()}"

    @property
    def data(self) -> dict[str, Any]:
        size = self.lake.size
        data: dict[str, Any] = {
            "cells": self.tokens(),
            "position": list(divmod(self.position, size)),
            "steps_left": self.steps_left,
        }
        if self._options.provide_neighbor_info:
            data["neighbors"] = {
                direction: None if cell == self.position else self.lake.cells[cell]
                for direction, cell in self.lake.landings[self.position].items()
            }
        if self._options.recent_moves:
            data["recent_moves"] = [
                {"direction": way, "from": list(divmod(a, size)), "to": list(divmod(b, size))}
                for way, a, b in self._recent
            ]
        return data

    def drawing(self) -> Drawing:
        return self.draw(cell_size(self.lake.size), [*self._status().splitlines(), _LEGEND])

    def paint(self, cell: Cell, token: str, x: int, y: int, size: int) -> Iterator[Shape]:
        yield from tile(token, x, y, size)
        if token == "G":
            yield from flag(x, y, size)
        if cell == divmod(self.position, self.lake.size):
            yield from walker(x, y, size)
        elif token == "S":
            yield Label(x + size / 2, y + size / 2, "S", size // 2, "#475569")

    def controls(self) -> Controls:
        lake, position = self.lake, self.position
        looks, words = list(lake.cells), [CONTENTS[letter] for letter in lake.cells]
        looks[position], words[position] = _YOU, f"you, on {words[position]}"
        here, goal = lake.notation.cells[position], lake.notation.cells[-1]
        status = {"Position": here, "Goal": goal, "Steps left": str(self.steps_left)}
        return replace(walk_controls(looks, words, position, _MEANINGS), status=status)

    def _status(self) -> str:
        lake, position, options = self.lake, self.position, self._options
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
        return status if self.end is None else f"{status}\n{_ENDINGS[self.end]}"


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
