"""What a player sees, as text, data and a picture. What is hidden stops at `observe`.

Every mark in the picture has its own shape, so none rests on colour alone.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby
from typing import Any, TypeVar

from phantom_gym.core import drawing
from phantom_gym.core.drawing import INK, Circle, Drawing, Label, Line, Polygon, Rect, Shape
from phantom_gym.core.view import View
from phantom_gym.games.phantom.rules.grid import members
from phantom_gym.games.phantom.rules.options import GAME, Recipe
from phantom_gym.games.phantom.rules.state import (
    COVERED,
    FOG,
    HIT,
    ITEM,
    Features,
    Flash,
    Item,
    State,
    text_grid_of,
)

CELL = 48
COVERED_FILL, _FOG_FILL, EMPTY_FILL, SIGNAL_FILL = "#475569", "#e2e8f0", "#ffffff", "#dbeafe"
EDGE, _FAINT, RED, PALE_RED = "#cbd5e1", "#94a3b8", "#dc2626", "#fee2e2"
_FLASH, _FLASH_EDGE, _WINDOW = "#fef9c3", "#ca8a04", "#2563eb"
_KEY_COLOURS = {"gold": "#f5b70a", "green": "#22c55e", "purple": "#c084fc"}

Mark = TypeVar("Mark", Item, Flash)
ViewT = TypeVar("ViewT", bound="PhantomView")

_members_of_window = lru_cache(maxsize=1024)(members)


@dataclass(slots=True)
class PhantomView(View):
    """A view of Phantom Grid. Its sets of cells hold only those that are `visible`."""

    game = GAME

    setting: Recipe
    real_key: Features | None
    cells: tuple[str, ...]
    visible: int
    opened: int
    hit: int = 0
    flags: int = 0
    flag_count: int = 0
    lives: int = 0
    steps: int = 0
    viewport: int = 0
    keys_found: int = 0
    items: tuple[Item, ...] = ()
    flashes: tuple[Flash, ...] = ()
    grid_text: str = field(default="", init=False, compare=False)
    """`cells` as text, if that is at hand. A copy made with `replace` starts without it."""

    @property
    def text(self) -> str:
        setting = self.setting
        grid_text = self.grid_text or text_grid_of(setting.grid, setting.signal).write(self.cells)
        if setting.fog_radius or self.items or self.flashes:
            return "\n".join([self.status, grid_text, *self.remarks])
        return f"{self.status}\n{grid_text}"

    @property
    def status(self) -> str:
        setting = self.setting
        keys = setting.keys
        tally = f"Keys: {self.keys_found} of {keys}" if keys else f"Flags: {self.flag_count}"
        return (
            f"Step {self.steps} of {setting.budget} | Lives: {self.lives} | "
            f"Hazards: {setting.hazards} | {tally}"
        )

    @property
    def remarks(self) -> list[str]:
        """What the grid cannot show: the window's place, items' features, and flashes."""
        name = self.setting.grid.name
        lines = [f"Window centre: {name(self.viewport)}"] if self.setting.fog_radius else []
        for cell, features, kind in self.items:
            lines.append(f"{f'Uncovered {kind}' if kind else 'Item'} at {name(cell)}: {features}")
        for step, flashes in groupby(self.flashes, key=lambda flash: flash.step):
            shown = "; ".join(f"{name(flash.cell)} is {flash.words}" for flash in flashes)
            lines.append(f"Flash at step {step}: {shown}")
        return lines

    @property
    def data(self) -> dict[str, Any]:
        setting, grid = self.setting, self.setting.grid
        radius = setting.fog_radius
        return {
            "cells": grid.in_rows(self.cells),
            "signal": setting.signal,
            "goal": setting.goal,
            "hazards": setting.hazards,
            "lives": self.lives,
            "steps": self.steps,
            "steps_left": setting.budget - self.steps,
            "flags": self.flag_count,
            "keys": setting.keys,
            "keys_found": self.keys_found,
            "flashes": [flash.data(grid) for flash in self.flashes],
            "items": [item.data(grid) for item in self.items],
            "viewport": grid.at(self.viewport) | {"radius": radius} if radius else None,
        }

    def drawing(self) -> Drawing:
        return self.draw([self.status, *self.remarks])

    def draw(self, captions: list[str]) -> Drawing:
        grid, window = self.setting.grid, members(self.setting.window(self.viewport))

        def paint(row: int, col: int, x: int, y: int) -> Iterator[Shape]:
            return self.paint(row * grid.cols + col, x + CELL / 2, y + CELL / 2)

        names = drawing.numbered(grid.rows), drawing.numbered(grid.cols)
        board = drawing.draw_board(*names, CELL, paint, captions)
        if self.setting.fog_radius is None:
            return board
        (top, left), (bottom, right) = grid.place(window[0]), grid.place(window[-1])
        corner = board.grid.x + left * CELL, board.grid.y + top * CELL
        sides = (right - left + 1) * CELL, (bottom - top + 1) * CELL
        return board._replace(shapes=(*board.shapes, Rect(*corner, *sides, None, _WINDOW, 6, 3)))

    def paint(self, cell: int, x: float, y: float) -> Iterator[Shape]:
        """The shapes of the cell whose centre is at `x`, `y`."""
        token, item, flash = self.cells[cell], _on(cell, self.items), _on(cell, self.flashes)
        if token == HIT:
            yield from (tile(x, y, PALE_RED, RED), *skull(x, y, RED, PALE_RED))
        elif self.opened >> cell & 1:
            yield from open_cell(x, y, token, 9 if item else 0)
            if item:
                yield from key(x, y + 11, item.features, 0.7)
                if item.kind == "decoy":
                    yield Line(((x - 14, y + 18), (x + 14, y + 4)), RED, 3)
        elif flash:
            yield tile(x, y, _FLASH, _FLASH_EDGE, 3)
            if flash.content == "hazard":
                yield from skull(x, y, RED, _FLASH)
            elif flash.content == "key":
                yield from key(x, y, self.real_key or Features("gold", "round", 2))
            else:
                yield signal(x, y, flash.content, INK)
        elif token == FOG:
            yield from (tile(x, y, _FOG_FILL), Label(x, y, FOG, 18, _FAINT))
        else:
            yield from (tile(x, y, COVERED_FILL), *(key(x, y, item.features) if item else ()))
        if self.flags >> cell & 1:
            yield from flag(x + 14, y - 13, 0.5) if item or flash else flag(x, y, 1)


def _on(cell: int, marks: tuple[Mark, ...]) -> Mark | None:
    return next((mark for mark in marks if mark.cell == cell), None) if marks else None


def _unfogged(kind: type[ViewT], state: State) -> ViewT:
    board, setting, flags = state.board, state.setting, state.flags
    return kind(
        setting, board.real_key, state.cells, setting.grid.all, state.opened, state.hit, flags,
        flags.bit_count(), state.lives, state.steps, state.viewport,
        (board.keys & state.opened).bit_count(),
    )  # fmt: skip


def observe(state: State) -> PhantomView:
    board, setting, view = state.board, state.setting, _unfogged(PhantomView, state)
    if state.steps in board.flashes:
        view.flashes = state.flashes
    if setting.fog_radius:
        view.visible = window = setting.window(state.viewport)
        view.opened, view.hit = state.opened & window, state.hit & window
        view.flags, cells = state.flags & window, [FOG] * len(state.cells)
        for cell in _members_of_window(window):
            cells[cell] = state.cells[cell]
        view.cells = tuple(cells)
    items = board.decoys | (board.keys & state.opened if board.flashes else board.keys)
    if items and (items := items & setting.grid.grow(state.opened | state.hit) & view.visible):
        cells = list(view.cells)
        for cell in members(items):
            kind, is_open = "key" if board.keys >> cell & 1 else "decoy", view.opened >> cell & 1
            view.items += (Item(cell, board.looks[cell], kind if is_open else None),)
            cells[cell] = ITEM if cells[cell] == COVERED else cells[cell]
        view.cells = tuple(cells)
    if view.cells is state.cells:
        view.grid_text = state.grid_text
    return view


@dataclass(slots=True)
class TruthView(PhantomView):
    risks: Mapping[int, float] = field(default_factory=dict)

    @property
    def text(self) -> str:
        legend = "H is a hazard, K a key and D a decoy." if self.items else "H is a hazard."
        return f"{super(TruthView, self).text}\n{legend}"

    @property
    def data(self) -> dict[str, Any]:
        grid = self.setting.grid
        risks = [grid.at(cell) | {"risk": risk} for cell, risk in self.risks.items()]
        return super(TruthView, self).data | {"risks": risks}

    def drawing(self) -> Drawing:
        legend = "Dark cells are covered." + (" A percentage is the risk." if self.risks else "")
        decoys = [f"Struck keys are decoys. A key is {self.real_key}."]
        return self.draw([self.status, legend, *(decoys if self.setting.decoys else [])])

    def paint(self, cell: int, x: float, y: float) -> Iterator[Shape]:
        token, covered = self.cells[cell], not (self.opened | self.hit) >> cell & 1
        risk = self.risks.get(cell) if covered else None
        fill = COVERED_FILL if covered else {HIT: PALE_RED, "0": EMPTY_FILL}.get(token, SIGNAL_FILL)
        yield tile(x, y, fill, None if covered else EDGE)
        middle = y if risk is None else y - 6
        if token in ("H", HIT):
            yield from skull(x, middle, "#f87171" if covered else RED, fill)
        elif item := _on(cell, self.items):
            yield from key(x, middle, item.features)
            if token == "D":
                yield Line(((x - 14, middle + 9), (x + 14, middle - 9)), "#f87171", 3)
        else:
            yield signal(x, middle, token, EDGE if covered else INK)
        if risk is not None:
            yield Label(x, y + 15, f"{risk:.0%}", 11, "#fde68a" if risk else "#86efac")
        if self.flags >> cell & 1:
            yield from flag(x + 15, y - 14, 0.45)


def truth(state: State, risks: Mapping[int, float]) -> TruthView:
    board, view = state.board, _unfogged(TruthView, state)
    marks = {"H": board.hazards, HIT: state.hit, "K": board.keys, "D": board.decoys}
    hidden = {cell: mark for mark, cells in marks.items() for cell in members(cells)}
    view.cells = tuple(hidden.get(cell, token) for cell, token in enumerate(board.signals))
    view.items, view.risks = tuple(Item(*look) for look in sorted(board.looks.items())), risks
    return view


def open_cell(x: float, y: float, token: str, lift: int = 0) -> Iterator[Shape]:
    yield tile(x, y, EMPTY_FILL if token == "0" else SIGNAL_FILL, EDGE)
    yield signal(x, y - lift, token, _FAINT if token == "0" else INK)


def tile(x: float, y: float, fill: str, edge: str | None = None, width: float = 1) -> Rect:
    side = CELL - 4
    return Rect(x - side / 2, y - side / 2, side, side, fill, edge, 5, width)


def signal(x: float, y: float, token: str, ink: str) -> Label:
    if token[-1] in "+-":  # Beside a comma, a small minus is easy to miss.
        return Label(x, y, token.replace(",", " "), 15, ink)
    return Label(x, y, token, {1: 20, 3: 17, 5: 13}.get(len(token), 10), ink)


def skull(x: float, y: float, bone: str, hollow: str) -> Iterator[Shape]:
    yield Circle(x, y - 3, 11, bone)
    yield Rect(x - 6, y + 4, 12, 9, bone, radius=2)
    for side in (-1, 1):
        yield Circle(x + 4.5 * side, y - 2, 3, hollow)
        yield Line(((x + 2 * side, y + 9), (x + 2 * side, y + 13)), hollow, 1)


def flag(x: float, y: float, scale: float) -> Iterator[Shape]:
    pole, top = x - 6 * scale, y - 13 * scale
    yield Line(((pole, top), (pole, y + 13 * scale)), "#f1f5f9", 2)
    yield Polygon(((pole, top), (x + 13 * scale, y - 6 * scale), (pole, y + scale)), "#f87171")


def key(x: float, y: float, features: Features, scale: float = 1) -> Iterator[Shape]:
    colour, bow, size = _KEY_COLOURS[features.colour], x - 11 * scale, 8 * scale
    yield Line(((bow, y), (x + 18 * scale, y)), colour, 3 * scale)
    for tooth in range(features.teeth):
        along = x + (17 - 5.5 * tooth) * scale
        yield Line(((along, y), (along, y + 7 * scale)), colour, 2.5 * scale)
    if features.shape == "round":
        yield Circle(bow, y, size, colour)
    elif features.shape == "square":
        yield Rect(bow - size + 1, y - size + 1, 2 * size - 2, 2 * size - 2, colour)
    else:
        reach = size + 1.5
        corners = ((bow - reach, y), (bow, y - reach), (bow + reach, y), (bow, y + reach))
        yield Polygon(corners, colour)
    yield Circle(bow, y, 2.5 * scale, COVERED_FILL)
