"""The boards of Fading Signals, and the cells that a call names."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from random import Random

from phantom_gym.core.errors import Refusal
from phantom_gym.core.tools import Action, Param, Tool
from phantom_gym.games.ladder import SIDES
from phantom_gym.games.phantom.boards.certification import Certifier, Fault, Rejected
from phantom_gym.games.phantom.boards.generation import generate
from phantom_gym.games.phantom.boards.sweep import ClueSweep
from phantom_gym.games.phantom.rules.grid import Grid, grid_of, mask_of, members
from phantom_gym.games.phantom.rules.options import Recipe
from phantom_gym.games.phantom.rules.signals import signals
from phantom_gym.games.phantom.rules.state import Board
from phantom_gym.games.phantom.rules.tools import read_positions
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
