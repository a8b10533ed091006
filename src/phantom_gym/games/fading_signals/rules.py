"""The boards of Fading Signals, the cells that a call names, and what the player is shown."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from random import Random
from typing import Any, ClassVar

from phantom_gym.core.controls import Composer, Controls, Legend
from phantom_gym.core.drawing import FAINT_INK, INK, Circle, Drawing, Shape
from phantom_gym.core.errors import Refusal
from phantom_gym.core.facts import Cell
from phantom_gym.core.tools import Action, Param, Tool
from phantom_gym.core.view import GridView, Tile
from phantom_gym.games.ladder import SIDES
from phantom_gym.games.phantom.boards.certification import Certifier, Fault, Rejected
from phantom_gym.games.phantom.boards.generation import generate
from phantom_gym.games.phantom.boards.sweep import ClueSweep
from phantom_gym.games.phantom.rules import view as phantom
from phantom_gym.games.phantom.rules.briefing import read_positions
from phantom_gym.games.phantom.rules.grid import Grid, grid_of, mask_of, members
from phantom_gym.games.phantom.rules.options import Recipe
from phantom_gym.games.phantom.rules.signals import signals
from phantom_gym.games.phantom.rules.state import COVERED, HIT, Board
from phantom_gym.games.stored import MapBoard, rows_of

_HAZARD_SHARE, _OPEN_SHARE, _CALLS_A_SIDE = 0.17, 1 / 9, 3

REVEAL = Tool(
    "reveal",
    "Uncovers a list of covered cells at once. A hazard among them loses the game.",
    (
        Param(
            "cells",
            "The cells, as [[row, col], ...].",
            {"type": "array", "items": {"type": "array", "items": {"type": "integer"}}},
            read_positions,
            [[2, 3], [4, 0]],
        ),
    ),
)


@cache
def recipe_of(level: int) -> Recipe:
    side = SIDES[level - 1]
    return Recipe(
        rows=side,
        cols=side,
        hazards=round(_HAZARD_SHARE * side**2),
        open=round(_OPEN_SHARE * side**2),
        goal="safe",
        lives=1,
        max_steps=default_budget(side),
    )


class WaveCertifier(Certifier):
    """Accepts a board that a frozen policy wins, with no guess, in half the budget.

    Each of its calls uncovers all that single clues and pairs of clues prove safe, and it solves
    exactly only when they prove nothing. Any change to it changes the board that a seed gives.
    """

    def steps_to_win(self, board: Board, sweep: ClueSweep) -> int | None:
        safe = self._recipe.grid.all & ~board.hazards
        known = opened = board.open
        calls = 0
        while opened != safe:
            known = sweep.decided(known, opened)
            while paired := sweep.paired(known, opened):
                known = sweep.decided(known | paired, opened)
            if known & safe == opened:
                known = sum(sweep.deduction(known, opened).proof)
            if known & safe == opened:
                return None
            opened, calls = known & safe, calls + 1
        if 2 * calls > self._budget:
            raise Rejected(Fault.TOO_LONG)
        return calls


_HAZARD_BITS, _OPEN_BITS = str.maketrans("Xo.", "100"), str.maketrans("Xo.", "010")


@dataclass(frozen=True)
class Field(MapBoard):
    """The hidden board. X is a hazard, o is open and . is neither. Sets of cells are ints."""

    @cached_property
    def grid(self) -> Grid:
        return grid_of(len(self.map), len(self.map))

    @cached_property
    def hazards(self) -> int:
        return int("".join(self.map).translate(_HAZARD_BITS)[::-1], 2)

    @cached_property
    def open(self) -> int:
        return int("".join(self.map).translate(_OPEN_BITS)[::-1], 2)

    @property
    def safe(self) -> int:
        return self.grid.all & ~self.hazards

    def signals(self, cells: int) -> dict[int, str]:
        listed = members(cells)
        return dict(zip(listed, signals(self.grid, "count", self.hazards, (), listed), strict=True))


def default_budget(side: int) -> int:
    return _CALLS_A_SIDE * side


def draw_field(level: int, rng: Random) -> Field:
    recipe = recipe_of(level)
    board = generate(recipe, default_budget(recipe.rows), rng, WaveCertifier)
    marks = ["."] * recipe.grid.size
    for mark, cells in ("X", board.hazards), ("o", board.open):
        for cell in members(cells):
            marks[cell] = mark
    return Field(tuple(rows_of("".join(marks), recipe.rows)))


def covered_cells(grid: Grid, opened: int, places: Sequence[Sequence[int]]) -> int:
    """The cells of a call. Raises Refusal unless they are different, and all covered."""
    if not places:
        raise Refusal("The list is empty. Name at least one covered cell.")
    if not all(grid.holds(*place) for place in places):
        raise Refusal(
            f"A cell in the list is off the board. Rows and columns run from 0 to {grid.rows - 1}."
        )
    cells = cells_in(grid, places)
    if cells.bit_count() < len(places):
        raise Refusal("The list names a cell twice. Name each cell once.")
    if cells & opened:
        raise Refusal("A cell in the list is already open. Name only covered cells.")
    return cells


def cells_in(grid: Grid, places: Sequence[Sequence[int]]) -> int:
    return mask_of(row * grid.cols + col for row, col in places)


def revealing(grid: Grid, cells: int) -> Action:
    return Action(REVEAL.name, {"cells": grid.pairs(cells)})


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
        FADED: Tile("open, signal faded", phantom.EMPTY_FILL),
        HIT: Tile("hazard"),
        HAZARD: Tile("hazard"),
    }
    other_tile = Tile("signal {}", phantom.SIGNAL_FILL)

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

    @property
    def safe_left(self) -> int:
        return self.covered.bit_count() - self.hazards

    @property
    def calls_left(self) -> int:
        return self.budget - self.steps

    def tokens(self) -> list[list[str]]:
        tokens = dict.fromkeys(members(self.opened), FADED) | dict(self.signals)
        tokens |= dict.fromkeys(members(self.hit), HIT)
        return self.grid.in_rows(tuple(tokens.get(c, COVERED) for c in range(self.grid.size)))

    def status(self) -> dict[str, str]:
        return {
            "Calls left": str(self.calls_left),
            "Hazards": str(self.hazards),
            "Safe cells still covered": str(self.safe_left),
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
        return {"cells": self.tokens(), "hazards": self.hazards, "steps_left": self.calls_left}

    def drawing(self) -> Drawing:
        key = "Dark: covered. Dot: open, and its signal has faded."
        return self.draw(phantom.CELL, [*self.captions(), key])

    def paint(self, cell: Cell, token: str, x: int, y: int, size: int) -> Iterator[Shape]:
        centre = x + size / 2, y + size / 2
        is_open = self.opened >> cell[0] * self.side + cell[1] & 1
        if is_open:
            yield phantom.tile(*centre, self.palette.get(token, self.other_tile).fill, phantom.EDGE)
        else:
            yield phantom.tile(*centre, phantom.COVERED_FILL)
        if token in (HIT, HAZARD):
            bone = "#f87171" if token == HIT else phantom.EDGE
            yield from phantom.skull(*centre, bone, phantom.COVERED_FILL)
        elif token == FADED:
            yield Circle(*centre, 3, FAINT_INK)
        elif token != COVERED:
            yield phantom.signal(*centre, token, INK if is_open else phantom.EDGE)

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
