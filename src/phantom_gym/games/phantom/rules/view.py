"""What a player sees, as text, data and a picture. What is hidden stops at `observe`.

Every mark in the picture has its own shape, so none rests on colour alone.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from phantom_gym.core.drawing import (
    INK,
    Circle,
    Drawing,
    Label,
    Line,
    Polygon,
    Rect,
    Shape,
    draw_board,
    numbered,
)
from phantom_gym.core.view import View
from phantom_gym.games.phantom.rules.grid import members
from phantom_gym.games.phantom.rules.options import GAME
from phantom_gym.games.phantom.rules.state import (
    COVERED,
    FOG,
    HIT,
    ITEM,
    Features,
    Flash,
    Item,
    Setting,
    State,
)

CELL = 48
COVERED_FILL, _FOG_FILL, EMPTY_FILL, SIGNAL_FILL = "#475569", "#e2e8f0", "#ffffff", "#dbeafe"
EDGE, _FAINT, RED, PALE_RED = "#cbd5e1", "#94a3b8", "#dc2626", "#fee2e2"
_FLASH, _FLASH_EDGE, _WINDOW = "#fef9c3", "#ca8a04", "#2563eb"
_KEY_COLOURS = {"gold": "#f5b70a", "green": "#22c55e", "purple": "#c084fc"}
_PLAIN_KEY = Features("gold", "round", 2)


Painter = Callable[[int, float, float], Iterator[Shape]]
"""Gives the shapes of a cell, from its number and its centre."""


@dataclass(slots=True)
class PhantomView(View):
    """A view of Phantom Grid. Its sets of cells hold only those that are `visible`."""

    game = GAME

    setting: Setting
    cells: tuple[str, ...]
    visible: int
    opened: int
    hit: int
    flags: int
    flag_count: int
    lives: int
    steps: int
    viewport: int
    keys_found: int = 0
    items: tuple[Item, ...] = ()
    flashes: tuple[Flash, ...] = ()
    grid_text: str = field(default="", init=False, compare=False)
    """`cells` as text, if that is at hand. A copy made with `replace` starts without it."""

    @property
    def text(self) -> str:
        setting = self.setting
        text = f"{self.status}\n{self.grid_text or setting.text_grid.write(self.cells)}"
        if setting.fog_radius or self.items or self.flashes:
            return "\n".join([text, *self.remarks])
        return text

    @property
    def status(self) -> str:
        setting = self.setting
        tally = f"Keys: {self.keys_found} of {setting.keys}" if setting.keys else None
        return (
            f"Step {self.steps} of {setting.max_steps} | Lives: {self.lives} | "
            f"Hazards: {setting.hazards} | {tally or f'Flags: {self.flag_count}'}"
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
            "steps_left": setting.max_steps - self.steps,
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
        grid, radius, paint = self.setting.grid, self.setting.fog_radius, self.painter()
        drawing = draw_board(
            numbered(grid.rows),
            numbered(grid.cols),
            CELL,
            lambda row, col, x, y: paint(row * grid.cols + col, x + CELL / 2, y + CELL / 2),
            captions,
        )
        if radius is None:
            return drawing
        row, col = grid.place(self.viewport)
        top, left = max(0, row - radius), max(0, col - radius)
        rows, cols = min(grid.rows, row + radius + 1) - top, min(grid.cols, col + radius + 1) - left
        x, y = drawing.grid.x + left * CELL, drawing.grid.y + top * CELL
        frame = Rect(x, y, cols * CELL, rows * CELL, None, _WINDOW, 6, 3)
        return drawing._replace(shapes=(*drawing.shapes, frame))

    def painter(self) -> Painter:
        items = {item.cell: item for item in self.items}
        flashes = {flash.cell: flash.content for flash in self.flashes}

        def paint(cell: int, x: float, y: float) -> Iterator[Shape]:
            token, item = self.cells[cell], items.get(cell)
            if token == HIT:
                yield from (tile(x, y, PALE_RED, RED), *skull(x, y, RED, PALE_RED))
            elif self.opened >> cell & 1:
                yield from open_cell(x, y, token, 9 if item else 0)
                if item:
                    yield from key(x, y + 11, item.features, 0.7)
                    if item.kind == "decoy":
                        yield Line(((x - 14, y + 18), (x + 14, y + 4)), RED, 3)
            elif cell in flashes:
                yield from _flash(x, y, flashes[cell], self.setting.real_key)
            elif token == FOG:
                yield from (tile(x, y, _FOG_FILL), Label(x, y, FOG, 18, _FAINT))
            else:
                yield tile(x, y, COVERED_FILL)
                if item:
                    yield from key(x, y, item.features)
            if self.flags >> cell & 1:
                crowded = item or cell in flashes
                yield from flag(x + 14, y - 13, 0.5) if crowded else flag(x, y, 1)

        return paint


def observe(state: State) -> PhantomView:
    board, setting, table, steps, _, _ = state
    cells, grid_text, opened, hit, flags, lives, viewport, _, _ = table
    visible, count = setting.grid.all, flags.bit_count()
    view = PhantomView(setting, cells, visible, opened, hit, flags, count, lives, steps, viewport)
    if setting.fog_radius:
        _hide_in_fog(view, setting.window(viewport))
    if setting.keys:
        _show_items(view, state)
    if steps in board.flashes:
        view.flashes = flashes_now(state)
    if view.cells is cells:
        view.grid_text = grid_text
    return view


def flashes_now(state: State) -> tuple[Flash, ...]:
    board, table = state.board, state.table
    covered = board.flashes.get(state.steps, 0) & ~(table.opened | table.hit)
    return tuple(Flash(state.steps, cell, board.content(cell)) for cell in members(covered))


def _hide_in_fog(view: PhantomView, window: int) -> None:
    cells = [FOG] * len(view.cells)
    for cell in members(window):
        cells[cell] = view.cells[cell]
    view.cells, view.visible = tuple(cells), window
    view.opened &= window
    view.hit &= window
    view.flags &= window


def _show_items(view: PhantomView, state: State) -> None:
    board, setting, table = state[:3]
    showing = board.decoys | (board.keys if setting.keys_show else board.keys & table.opened)
    cells, items = list(view.cells), []
    for cell in members(showing & setting.grid.grow(table.opened | table.hit) & view.visible):
        kind = "key" if board.keys >> cell & 1 else "decoy"
        items.append(Item(cell, board.looks[cell], kind if table.opened >> cell & 1 else None))
        if cells[cell] == COVERED:
            cells[cell] = ITEM
    view.cells, view.items = tuple(cells), tuple(items)
    view.keys_found = (board.keys & table.opened).bit_count()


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


def _flash(x: float, y: float, content: str, real_key: Features | None) -> Iterator[Shape]:
    yield tile(x, y, _FLASH, _FLASH_EDGE, 3)
    if content == "hazard":
        yield from skull(x, y, RED, _FLASH)
    elif content == "key":
        yield from key(x, y, real_key or _PLAIN_KEY)
    else:
        yield signal(x, y, content, INK)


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
