"""Boards from JSON or a `layout`, and boards that are drawn or repaired until one is certified."""

from collections import Counter
from collections.abc import Mapping, Sequence
from random import Random
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from phantom_gym.core.chance import pick, sample
from phantom_gym.core.errors import UsageError, quote
from phantom_gym.games.phantom.boards.certification import EFFORT_LIMIT, Certifier, Fault, Rejected
from phantom_gym.games.phantom.rules.grid import Grid, mask_of, members, sample_of
from phantom_gym.games.phantom.rules.options import Recipe
from phantom_gym.games.phantom.rules.signals import LENSES
from phantom_gym.games.phantom.rules.state import COLOURS, SHAPES, TEETH, Board, Features

_MARKS = {"x": "hazards", "o": "open", "k": "keys", "d": "decoys"}

Pairs = list[tuple[int, int]]


class _StoredFlash(BaseModel):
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
    real_key: Features | None = None
    decoy_features: list[Features] = []
    flashes: list[_StoredFlash] = []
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
        if masks[1] & ~recipe.window(recipe.centre):
            raise UsageError(
                f"{field}.open has a cell that starts in the fog. Move it, or raise fog_radius."
            )
        return masks

    def board(self, recipe: Recipe, field: str, drawn: Board | None = None) -> Board:
        """What the layout leaves out comes from `drawn`."""
        grid, real_key = recipe.grid, self.real_key
        hazards, opened, keys, decoys = self.masks(recipe, field)
        looks = dict.fromkeys(members(keys), real_key) if real_key else {}
        for (row, col), features in zip(self.decoys, self.decoy_features, strict=False):
            looks[row * grid.cols + col] = features
        flashes = {f.step: _mask(grid, f.cells, f"{field}.flashes") for f in self.flashes}
        lenses = tuple(lens for row in self.lenses for lens in row)
        if drawn is not None:
            real_key, looks = (real_key, looks) if real_key else (drawn.real_key, dict(drawn.looks))
            flashes, lenses = flashes or dict(drawn.flashes), lenses or drawn.lenses

        if mask_of(looks) != keys | decoys or real_key in map(looks.get, members(decoys)):
            raise UsageError(
                f"{field} needs a real_key, and for each decoy, decoy_features that differ from it."
            )
        board = Board(hazards, opened, keys, decoys, real_key, looks, flashes, lenses, par=self.par)
        if sorted(flashes) != recipe.flash_steps or board.flashed & decoys:
            raise UsageError(
                f"{field}.flashes must have the same steps as the option flashes, and show no "
                "decoy."
            )
        choices = LENSES.get(recipe.signal, ())
        if len(lenses) != (grid.size if choices else 0) or not set(lenses) <= set(choices):
            raise UsageError(
                f"{field}.lenses does not fit the option signal, which is {recipe.signal}. "
                "Use the signal that the board was made with."
            )
        return board.with_signals(recipe)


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


_MAX_TRIES = 4000
_MAX_REPAIRS = 100  # Repairing moves only hazards, and a flaw may lie in the other parts.
_ADVICE = {
    Fault.NEEDS_A_GUESS: "Lower hazards, raise open, or set no_guess to false",
    Fault.NEEDS_NO_MEMORY: "Raise hazards, add cells to flashes, or lower open",
    Fault.IDLE_FLASHES: "Add cells to flashes, or set no_guess to false",
    Fault.FLASHES_HAZARDS: "Flash other cells, or set no_guess to false",
    Fault.TOO_LONG: "Raise max_steps in a scenario file, or lower hazards",
    Fault.TOO_HARD: "Lower hazards, rows and cols, or set no_guess to false",
    Fault.NO_ROOM: "Lower item_distance, keys, decoys, hazards or open",
}

_SMALL = 128
"""The most cells of a board that is only ever drawn whole."""

_CROWDED = 0.4
"""The density of hazards round a flash. Only a crowd makes cells that no signal decides."""

Places = Sequence[int]
"""The hazards, open cells, keys and decoys."""


def generate(recipe: Recipe, budget: int, rng: Random, kind: type[Certifier] = Certifier) -> Board:
    certifier, faults = kind(recipe, budget, fail_fast=recipe.grid.size <= _SMALL), Counter[Fault]()
    board = None
    for tries in range(1, _MAX_TRIES + 1):
        if certifier.effort > EFFORT_LIMIT:
            break
        try:
            board = board or _draw_details(recipe, _draw_places(recipe, rng), rng)
            return certifier.finished(board)
        except Rejected as rejection:
            faults[rejection.fault] += 1
            board = (
                repaired(recipe, board, rejection, rng) if board and tries % _MAX_REPAIRS else None
            )
    ((fault, _),) = faults.most_common(1)
    raise UsageError(
        f"These options gave no usable board in {faults.total()} tries. The most common problem "
        f"is that a board {fault}. {_ADVICE[fault]}."
    )


def fixed_board(recipe: Recipe, budget: int, layout: StoredBoard) -> Board:
    """The one board of a layout. Lenses and flashes that it lacks are drawn until it passes."""
    places = layout.masks(recipe, "layout")
    lacks_lenses = recipe.signal in LENSES and not layout.lenses
    certifier, rng = Certifier(recipe, budget), Random("layout")
    for _ in range(_MAX_TRIES if lacks_lenses or (recipe.flashes and not layout.flashes) else 1):
        drawn = _draw_details(recipe, places, rng)
        try:
            return certifier.finished(layout.board(recipe, "layout", drawn))
        except Rejected as rejection:
            fault = rejection.fault
        if certifier.effort > EFFORT_LIMIT:
            break
    raise UsageError(f"This layout {fault}. Change it, or set no_guess to false.")


def _draw_places(recipe: Recipe, rng: Random) -> Places:
    grid, window = recipe.grid, recipe.window(recipe.centre)
    opened = 0 if recipe.patch else sample_of(rng, window, recipe.open)
    while opened.bit_count() < recipe.open:
        opened |= 1 << pick(rng, members(grid.grow_by_edges(opened) & window & ~opened or window))
    hazards = sample_of(rng, grid.all & ~opened, recipe.hazards)
    if not recipe.keys:
        return hazards, opened, 0, 0
    near = opened
    for _ in range(recipe.item_distance - 1):
        near = grid.grow(near)
    items = sample(rng, members(grid.all & ~(near | hazards)), recipe.keys + recipe.decoys)
    if len(items) < recipe.keys + recipe.decoys:
        raise Rejected(Fault.NO_ROOM)
    return hazards, opened, mask_of(items[: recipe.keys]), mask_of(items[recipe.keys :])


def _draw_details(recipe: Recipe, places: Places, rng: Random) -> Board:
    """Draws all that does not depend on where the hazards are: lenses, features and flashes."""
    grid = recipe.grid
    hazards, opened, keys, decoys = places
    choices = LENSES.get(recipe.signal)
    lenses = tuple([pick(rng, choices) for _ in range(grid.size)]) if choices else ()
    real_key, looks = None, {}
    if keys:
        real_key = Features(
            pick(rng, COLOURS) if decoys else "gold", pick(rng, SHAPES), pick(rng, TEETH)
        )
        looks = dict.fromkeys(members(keys), real_key)
        looks |= {cell: pick(rng, real_key.look_alikes()) for cell in members(decoys)}
    flashes = {}
    if recipe.flashes:
        plain = members(grid.all & ~(opened | keys | decoys))
        cells = sample(rng, plain, sum(plan.cells for plan in recipe.flashes))
        key_cells = sample(rng, members(keys), recipe.keys)
        for plan in recipe.flashes:
            flashes[plan.step] = mask_of(cells[: plan.cells] + key_cells[: plan.keys])
            del cells[: plan.cells], key_cells[: plan.keys]
    return Board(hazards, opened, keys, decoys, real_key, looks, flashes, lenses)


def repaired(recipe: Recipe, board: Board, rejection: Rejected, rng: Random) -> Board | None:
    """The board with the hazards round its flaw drawn again, or None to start afresh.

    The chance that a random layout has no flaw anywhere falls exponentially with its cells, so
    large boards cannot be found by drawing whole ones. Small ones can, and are then free of bias.
    """
    grid = recipe.grid
    if grid.size <= _SMALL:
        return None
    room = grid.all & ~(board.open | board.keys | board.decoys)
    if rejection.fault in (Fault.NEEDS_NO_MEMORY, Fault.FLASHES_HAZARDS):
        flaw, density = grid.grow(board.flashed), _CROWDED
    else:
        # Players get stuck where hazards crowd, so the patch must not keep its own count.
        flaw, density = rejection.stuck_at, recipe.hazards / room.bit_count()
    if not 0 < flaw.bit_count() <= grid.size // 2:
        return None
    patch = grid.grow(flaw) & room
    hazards = board.hazards & ~patch | mask_of(c for c in members(patch) if rng.random() < density)
    surplus = hazards.bit_count() - recipe.hazards
    spare = hazards if surplus > 0 else room & ~hazards
    return board._replace(hazards=hazards ^ sample_of(rng, spare, abs(surplus)))
