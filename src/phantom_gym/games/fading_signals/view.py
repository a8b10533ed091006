"""What a player of Fading Signals is shown: the briefing, the view, its picture and controls."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from phantom_gym.core.controls import Composer, Controls, Legend
from phantom_gym.core.drawing.shapes import FAINT_INK, INK, Circle, Drawing, Shape
from phantom_gym.core.facts import Cell
from phantom_gym.core.view import GridView, Tile
from phantom_gym.games.fading_signals.rules import REVEAL, Field
from phantom_gym.games.phantom.rules import picture
from phantom_gym.games.phantom.rules.grid import Grid, grid_of, members
from phantom_gym.games.phantom.rules.state import COVERED, HIT

FADED, HAZARD = ".", "H"
_MARKS = {"Covered": (0, 0), "A signal, shown once": (0, 1), "Faded": (1, 0), "Hazard": (1, 1)}
_BLOCK = 5  # Columns under one label in the text, so that nobody need count further.


def briefing(field: Field, budget: int, picture: bool) -> str:
    side = field.grid.rows
    marks = (
        "a dark cell is covered, a digit is a signal, and a dot is an open cell whose signal has "
        "faded. The numbers along the edges name the rows and columns."
        if picture
        else f"{COVERED} is covered, a digit is a signal, and {FADED} is an open cell whose signal "
        "has faded. r2 starts row 2, and c5: starts the cells from column 5 on."
    )
    return (
        f"You are playing Fading Signals. A board of {side} rows and {side} columns "
        f"hides {field.hazards.bit_count()} hazards. Rows and columns count from 0 at the top "
        "left. Uncover every safe cell to win. No guess is needed if you forget nothing.\n\n"
        "An open cell's signal is the number of hazards among its eight neighbours. It shows in "
        "one view only: the first for the cells that start open, and otherwise the view after you "
        "uncover the cell. There are no flags, and a 0 does not open its neighbours for you.\n\n"
        f"reveal uncovers a list of cells. You have {budget} calls, one a turn, so name many "
        "cells at once. A list with a hazard uncovers nothing and loses the game. A list with an "
        "open, repeated or off-board cell is refused whole: it costs a call, and the signals fade "
        "all the same. A win scores 1. Any other end scores half the share of the covered safe "
        "cells that you uncovered.\n\n"
        f"On the board, {marks}"
    )


@dataclass(frozen=True)
class SignalsView(GridView):
    game = "fading-signals"
    palette: ClassVar = {
        COVERED: Tile("covered"),
        FADED: Tile("open, signal faded", picture.EMPTY_FILL),
        HIT: Tile("hazard"),
        HAZARD: Tile("hazard"),
    }
    other_tile = Tile("signal {}", picture.SIGNAL_FILL)

    side: int
    hazards: int
    opened: int
    signals: Mapping[int, str]
    """The tokens that show, by cell."""
    hit: int
    steps: int
    budget: int
    unchanged: bool = False
    """Whether the last call was refused."""

    @property
    def grid(self) -> Grid:
        return grid_of(self.side, self.side)

    @property
    def covered(self) -> int:
        return self.grid.all & ~self.opened

    def tokens(self) -> list[list[str]]:
        tokens = dict.fromkeys(members(self.opened), FADED) | dict(self.signals)
        tokens |= dict.fromkeys(members(self.hit), HIT)
        return self.grid.in_rows(tuple(tokens.get(c, COVERED) for c in range(self.grid.size)))

    def status(self) -> dict[str, str]:
        return {
            "Calls left": str(self.budget - self.steps),
            "Hazards": str(self.hazards),
            "Safe cells still covered": str(self.covered.bit_count() - self.hazards),
        }

    def remarks(self) -> list[str]:
        if self.hit:
            return [f"{HIT} is a hazard."]
        return ["Nothing has changed: no cell was uncovered."] if self.unchanged else []

    @property
    def text(self) -> str:
        lines, width = self.captions(), len(str(self.side - 1))
        for row, tokens in enumerate(self.tokens()):
            starts = range(0, self.side, _BLOCK)
            blocks = (f"c{col}: {' '.join(tokens[col : col + _BLOCK])}" for col in starts)
            lines.append(f"r{row:<{width}} {' '.join(blocks)}")
        return "\n".join(lines)

    @property
    def data(self) -> dict[str, Any]:
        steps_left = self.budget - self.steps
        return {"cells": self.tokens(), "hazards": self.hazards, "steps_left": steps_left}

    def drawing(self) -> Drawing:
        key = "Dark: covered. Dot: open, and its signal has faded."
        return self.draw(picture.CELL, [*self.captions(), key])

    def paint(self, cell: Cell, token: str, x: int, y: int, size: int) -> Iterator[Shape]:
        centre = x + size / 2, y + size / 2
        is_open = self.opened >> cell[0] * self.side + cell[1] & 1
        if is_open:
            yield picture.tile(*centre, self.palette.get(token, self.other_tile).fill, picture.EDGE)
        else:
            yield picture.tile(*centre, picture.COVERED_FILL)
        if token in (HIT, HAZARD):
            bone = "#f87171" if token == HIT else picture.EDGE
            yield from picture.skull(*centre, bone, picture.COVERED_FILL)
        elif token == FADED:
            yield Circle(*centre, 3, FAINT_INK)
        elif token != COVERED:
            yield picture.signal(*centre, token, INK if is_open else picture.EDGE)

    def controls(self) -> Controls:
        covered = list(map(self.grid.place, members(self.covered)))
        hint = "Click the covered cells to uncover, and then reveal them all in one step."
        sheet = SignalsView(2, 1, 0b0110, {1: "1"}, 0b1000, 0, 0).drawing()
        return replace(
            super().controls(),
            composer=Composer("cells", REVEAL.name, "cells", "Reveal", covered, hint),
            legend=Legend(_MARKS, sheet),
            fleeting=list(map(self.grid.place, self.signals)),
        )
