"""What a player of Phantom Grid sees. What is hidden stops at `observe`."""

from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from phantom_gym.core.drawing.shapes import Drawing
from phantom_gym.core.view import View
from phantom_gym.games.phantom.rules.grid import members
from phantom_gym.games.phantom.rules.state import COVERED, FOG, ITEM, Flash, Item, Setting, State


@dataclass(slots=True)
class PhantomView(View):
    """A view of Phantom Grid. Its sets of cells hold only those that are `visible`."""

    game = "phantom-grid"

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
    charted: str = field(default="", init=False, compare=False)
    """`cells` as text, if that is at hand. A copy made with `replace` starts without it."""

    @property
    def text(self) -> str:
        setting = self.setting
        text = f"{self.status}\n{self.charted or setting.chart.write(self.cells)}"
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
        from phantom_gym.games.phantom.rules.picture import draw_cells, painter

        marks = self.cells, self.opened, self.flags, self.items, self.flashes
        paint = painter(*marks, self.setting.real_key)
        return draw_cells(self.setting, self.viewport, paint, [self.status, *self.remarks])


def observe(state: State) -> PhantomView:
    board, setting, table, steps, _, _ = state
    cells, charted, opened, hit, flags, lives, viewport, _, _ = table
    visible, count = setting.grid.all, flags.bit_count()
    view = PhantomView(setting, cells, visible, opened, hit, flags, count, lives, steps, viewport)
    if setting.fog_radius:
        _hide_in_fog(view, setting.window(viewport))
    if setting.keys:
        _show_items(view, state)
    if steps in board.flashes:
        view.flashes = flashes_now(state)
    if view.cells is cells:
        view.charted = charted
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
