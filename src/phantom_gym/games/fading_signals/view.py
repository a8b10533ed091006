"""What a player of Fading Signals is shown: the briefing, the view, its picture and controls."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from phantom_gym.core.controls import Composer, Controls, Legend
from phantom_gym.core.drawing.shapes import (
    FAINT_INK,
    INK,
    Circle,
    Drawing,
    Shape,
    draw_board,
    numbered,
)
from phantom_gym.core.view import View
from phantom_gym.games.fading_signals.rules import REVEAL, Field, State
from phantom_gym.games.phantom.rules import picture
from phantom_gym.games.phantom.rules.grid import Grid, grid_of, members
from phantom_gym.games.phantom.rules.state import COVERED, HIT

FADED, HAZARD = ".", "H"
_BLOCK = 5  # Columns under one label in the text, so that nobody need count further.
_WORDS = {COVERED: "covered", FADED: "open, signal faded", HIT: "hazard", HAZARD: "hazard"}


def briefing(field: Field, budget: int, picture: bool = False) -> str:
    marks = (
        "a dark cell is covered, a digit is a signal, and a dot is an open cell whose signal has "
        "faded. The numbers along the edges name the rows and columns."
        if picture
        else f"{COVERED} is covered, a digit is a signal, and {FADED} is an open cell whose signal "
        "has faded. r2 starts row 2, and c5: starts the cells from column 5 on."
    )
    return (
        f"You are playing Fading Signals. A board of {field.side} rows and {field.side} columns "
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
class SignalsView(View):
    game = "fading-signals"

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

    @cached_property
    def cells(self) -> list[list[str]]:
        tokens = dict.fromkeys(members(self.opened), FADED) | dict(self.signals)
        tokens |= dict.fromkeys(members(self.hit), HIT)
        return self.grid.in_rows(tuple(tokens.get(c, COVERED) for c in range(self.grid.size)))

    @property
    def status(self) -> dict[str, str]:
        return {
            "Calls left": str(self.budget - self.steps),
            "Hazards": str(self.hazards),
            "Safe cells still covered": str(self.covered.bit_count() - self.hazards),
        }

    @property
    def remarks(self) -> list[str]:
        if self.hit:
            return [f"{HIT} is a hazard."]
        return ["Nothing has changed: no cell was uncovered."] if self.unchanged else []

    @property
    def captions(self) -> list[str]:
        return [" | ".join(f"{name}: {at}" for name, at in self.status.items()), *self.remarks]

    @property
    def text(self) -> str:
        lines, width = self.captions, len(str(self.side - 1))
        for row, tokens in enumerate(self.cells):
            starts = range(0, self.side, _BLOCK)
            blocks = (f"c{col}: {' '.join(tokens[col : col + _BLOCK])}" for col in starts)
            lines.append(f"r{row:<{width}} {' '.join(blocks)}")
        return "\n".join(lines)

    @property
    def data(self) -> dict[str, Any]:
        return {
            "cells": [list(row) for row in self.cells],
            "hazards": self.hazards,
            "steps_left": self.budget - self.steps,
        }

    def drawing(self) -> Drawing:
        def paint(row: int, col: int, left: int, top: int) -> Iterator[Shape]:
            token, x, y = self.cells[row][col], left + picture.CELL / 2, top + picture.CELL / 2
            is_open = self.opened >> row * self.side + col & 1
            if not is_open:
                yield picture.tile(x, y, picture.COVERED_FILL)
            else:
                fill = picture.EMPTY_FILL if token == FADED else picture.SIGNAL_FILL
                yield picture.tile(x, y, fill, picture.EDGE)
            if token in (HIT, HAZARD):
                bone = "#f87171" if token == HIT else picture.EDGE
                yield from picture.skull(x, y, bone, picture.COVERED_FILL)
            elif token == FADED:
                yield Circle(x, y, 3, FAINT_INK)
            elif token != COVERED:
                yield picture.signal(x, y, token, INK if is_open else picture.EDGE)

        names, legend = numbered(self.side), "Dark: covered. Dot: open, and its signal has faded."
        return draw_board(names, names, picture.CELL, paint, [*self.captions, legend])


def observe(state: State) -> SignalsView:
    field = state.field
    return SignalsView(
        field.side,
        field.hazards.bit_count(),
        state.opened,
        field.signals(state.fresh),
        state.hit,
        state.steps,
        state.budget,
        unchanged=state.steps > 0 and not state.fresh,
    )


def truth(state: State) -> SignalsView:
    field = state.field
    hazards = dict.fromkeys(members(field.hazards), HAZARD)
    return replace(observe(state), signals=field.signals(field.safe) | hazards)


def controls(view: SignalsView) -> Controls:
    grid = view.grid
    covered = [grid.place(cell) for cell in members(view.covered)]
    hint = "Click the covered cells to uncover, and then reveal them all in one step."
    sheet = SignalsView(2, 1, 0b0110, {1: "1"}, 0b1000, 0, 0).drawing()
    marks = {"Covered": (0, 0), "A signal, shown once": (0, 1), "Faded": (1, 0), "Hazard": (1, 1)}
    return Controls(
        cells=[[_WORDS.get(token, f"signal {token}") for token in row] for row in view.cells],
        composer=Composer("cells", REVEAL.name, "cells", "Reveal", covered, hint),
        status=view.status,
        remarks=view.remarks,
        legend=Legend(marks, sheet),
        fleeting=[grid.place(cell) for cell in view.signals],
    )
