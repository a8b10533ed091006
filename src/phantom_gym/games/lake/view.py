"""What the player sees and is told. The lake hides nothing."""

from typing import Any

from phantom_gym.core.drawing.shapes import Drawing
from phantom_gym.core.view import View
from phantom_gym.games.lake.rules import CONTENTS, Lake, LakeOptions, LakeState
from phantom_gym.games.stored import rows_of

_ENDINGS = {
    "won": "You reached the goal.",
    "lost": "You fell into a hole.",
    "truncated": "You ran out of steps.",
}


class LakeView(View):
    __slots__ = ("_options", "_recent", "end", "lake", "position", "steps_left")

    game = "frozen-lake"

    def __init__(self, state: LakeState, options: LakeOptions) -> None:
        self.lake, self.position, steps, budget, self._recent, self.end = state
        self.steps_left = budget - steps
        self._options = options

    @property
    def text(self) -> str:
        grid, at = self.lake.chart, self.lake.notation.offsets[self.position]
        return f"{grid[:at]}P{grid[at + 1 :]}{self._status()}"

    @property
    def data(self) -> dict[str, Any]:
        size = self.lake.size
        data: dict[str, Any] = {
            "cells": [list(row) for row in rows_of(self.lake.cells, size)],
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
        from phantom_gym.games.lake.display import draw

        return draw(self.lake, self.position, self._status().splitlines())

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


def report(direction: str, origin: int, state: LakeState) -> str:
    """What a move did."""
    lake, position = state.lake, state.position
    place = lake.notation.cells[position]
    if position == origin:
        return f"{direction} leads off the lake, so you stay at {place}."
    return f"You moved {direction} to {place}, which is {CONTENTS[lake.cells[position]]}."


def briefing(lake: Lake, options: LakeOptions, picture: bool = False) -> str:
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
        f"You have {options.budget(size)} steps. Reach the goal in as few as you can."
    )
