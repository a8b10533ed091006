"""Boards as JSON: `episode.board`, and the `layout` of a scenario file."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from phantom_gym.core.errors import UsageError, quote
from phantom_gym.games.phantom.rules.grid import Grid, mask_of, members
from phantom_gym.games.phantom.rules.options import Recipe
from phantom_gym.games.phantom.rules.signals import LENSES
from phantom_gym.games.phantom.rules.state import Board, Features

_MARKS = {"x": "hazards", "o": "open", "k": "keys", "d": "decoys"}

Pairs = list[tuple[int, int]]
Looks = tuple[
    Literal["gold", "green", "purple"], Literal["round", "square", "diamond"], Literal[2, 3, 4]
]


class _Flash(BaseModel):
    step: int
    cells: Pairs


class StoredBoard(BaseModel):
    """A board as JSON. A stored board has every part; a layout may leave some to be drawn."""

    model_config = ConfigDict(extra="forbid")

    rows: int | None = None
    cols: int | None = None
    hazards: Pairs
    open: Pairs = []
    keys: Pairs = []
    decoys: Pairs = []
    real_key: Looks | None = None
    decoy_features: list[Looks] = []
    flashes: list[_Flash] = []
    lenses: list[list[str]] = []
    par: int = Field(0, ge=0)

    def sizes(self) -> dict[str, int]:
        """The options that this layout fixes."""
        sides = {"rows": self.rows, "cols": self.cols}
        counts = {name: len(set(getattr(self, name))) for name in _MARKS.values()}
        return {name: side for name, side in sides.items() if side is not None} | counts

    def masks(self, recipe: Recipe, field: str) -> list[int]:
        """The hazards, open cells, keys and decoys, checked against the recipe."""
        for name, size in self.sizes().items():
            if size != getattr(recipe, name):
                raise UsageError(
                    f"{field} has {size} {name}, but the option {name} is {getattr(recipe, name)}. "
                    "Make them agree."
                )
        masks = [_mask(recipe.grid, getattr(self, n), f"{field}.{n}") for n in _MARKS.values()]
        if sum(masks).bit_count() != sum(mask.bit_count() for mask in masks):
            raise UsageError(
                f"{field} lists a cell under several of hazards, open, keys and decoys. Keep one."
            )
        if masks[1] & ~recipe.first_window:
            raise UsageError(
                f"{field}.open has a cell that starts in the fog. Move it, or raise fog_radius."
            )
        return masks


def read_layout(given: Any, field: str) -> StoredBoard:
    """Reads a board's JSON, or rows of marks."""
    if isinstance(given, list | tuple) and all(isinstance(row, str) for row in given):
        given = _from_marks(["".join(row.lower().split()) for row in given if row.strip()])
    try:
        return StoredBoard.model_validate(given)
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, (field, *fault["loc"])))
        raise UsageError(f"{where} is wrong: {fault['msg']}.") from None


def board_from(
    layout: StoredBoard, recipe: Recipe, field: str, drawn: Board | None = None
) -> Board:
    """The board of a layout. What it leaves out comes from `drawn`."""
    grid = recipe.grid
    hazards, opened, keys, decoys = layout.masks(recipe, field)
    real_key = Features(*layout.real_key) if layout.real_key else None
    looks = dict.fromkeys(members(keys), real_key) if real_key else {}
    for (row, col), features in zip(layout.decoys, layout.decoy_features, strict=False):
        looks[row * grid.cols + col] = Features(*features)
    flashes = {f.step: _mask(grid, f.cells, f"{field}.flashes") for f in layout.flashes}
    lenses = tuple(lens for row in layout.lenses for lens in row)
    if drawn is not None:
        real_key, looks = (real_key, looks) if real_key else (drawn.real_key, dict(drawn.looks))
        flashes, lenses = flashes or dict(drawn.flashes), lenses or drawn.lenses

    if mask_of(looks) != keys | decoys or any(looks[cell] == real_key for cell in members(decoys)):
        raise UsageError(
            f"{field} needs a real_key, and for each decoy, decoy_features that differ from it."
        )
    if flashes.keys() != {plan.step for plan in recipe.flashes} or any(
        shown & decoys for shown in flashes.values()
    ):
        raise UsageError(
            f"{field}.flashes must have the same steps as the option flashes, and show no decoy."
        )
    choices = LENSES.get(recipe.signal, ())
    if len(lenses) != (grid.size if choices else 0) or not set(lenses) <= set(choices):
        raise UsageError(
            f"{field}.lenses does not fit the option signal, which is {recipe.signal}. "
            "Use the signal that the board was made with."
        )
    board = Board(hazards, opened, keys, decoys, real_key, looks, flashes, lenses, par=layout.par)
    return board.with_signals(recipe)


def dump_board(board: Board, grid: Grid) -> dict[str, Any]:
    data: dict[str, Any] = {"rows": grid.rows, "cols": grid.cols}
    data |= {"hazards": grid.pairs(board.hazards), "open": grid.pairs(board.open)}
    if board.real_key:
        data |= {"keys": grid.pairs(board.keys), "real_key": list(board.real_key)}
    if board.decoys:
        features = [list(board.looks[cell]) for cell in members(board.decoys)]
        data |= {"decoys": grid.pairs(board.decoys), "decoy_features": features}
    if board.flashes:
        shown = sorted(board.flashes.items())
        data["flashes"] = [{"step": step, "cells": grid.pairs(cells)} for step, cells in shown]
    if board.lenses:
        data["lenses"] = grid.in_rows(board.lenses)
    return data | {"par": board.par}


def _mask(grid: Grid, pairs: Pairs, field: str) -> int:
    for row, col in pairs:
        if not grid.holds(row, col):
            raise UsageError(f"{field} has [{row}, {col}], which is off the board.")
    return mask_of(row * grid.cols + col for row, col in pairs)


def _from_marks(rows: list[str]) -> Mapping[str, Any]:
    if len({len(row) for row in rows}) != 1:
        raise UsageError("layout must have rows, all of the same length.")
    cells: dict[str, Pairs] = {name: [] for name in _MARKS.values()}
    for row, marks in enumerate(rows):
        for col, mark in enumerate(marks):
            if mark in _MARKS:
                cells[_MARKS[mark]].append((row, col))
            elif mark != ".":
                raise UsageError(
                    f"layout has {quote(mark)} in row {row}. Use X (hazard), o (open), K (key), "
                    "D (decoy) or . (safe and covered)."
                )
    return {"rows": len(rows), "cols": len(rows[0]), **cells}
