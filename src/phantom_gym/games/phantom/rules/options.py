"""Recipes, whose options are the keys of a scenario file, and the ten built-in ones."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Literal

from phantom_gym.core.errors import UsageError
from phantom_gym.core.options import Options, option
from phantom_gym.core.scenario import Scenario
from phantom_gym.games.phantom.rules.grid import Grid, grid_of
from phantom_gym.games.phantom.rules.signals import SignalMode

MAX_SIDE = 24
_MAX_CELLS = MAX_SIDE**2
_MAX_FLASHES = 16


@dataclass(frozen=True)
class FlashPlan:
    __pydantic_config__: ClassVar = {"extra": "forbid"}

    step: int
    cells: int = 0
    keys: int = 0


@dataclass(frozen=True, kw_only=True)
class Recipe(Options):
    rows: int = option(0, "The board's height.", ge=2, le=MAX_SIDE)
    cols: int = option(0, "The board's width.", ge=2, le=MAX_SIDE)
    hazards: int = option(0, "How many cells are hazards.", ge=1, le=_MAX_CELLS - 1)
    signal: SignalMode = option("count", "What a safe cell tells about its neighbours.")
    open: int = option(1, "How many safe cells start uncovered.", ge=0, le=_MAX_CELLS - 1)
    goal: Literal["flag", "safe", "keys"] = option(
        "flag",
        "What wins: naming the hazards (`flag`) or the safe cells (`safe`), or finding the `keys`.",
    )
    lives: int = option(3, "Uncovering this many hazards or decoys ends the game.", ge=1, le=100)
    keys: int = option(0, "How many keys there are, if the goal is `keys`.", ge=0, le=50)
    decoys: int = option(0, "How many false keys there are. Each costs a life.", ge=0, le=50)
    fog_radius: int | None = option(
        None,
        "Only a movable window of this radius is visible. Null means no fog.",
        ge=1,
        le=MAX_SIDE,
    )
    flashes: tuple[FlashPlan, ...] = option(
        (),
        "The steps at which covered cells briefly show their content, and how many cells and keys.",
        allowed='a list such as [{"step": 0, "cells": 2, "keys": 0}]',
    )
    patch: bool = option(False, "Whether the cells that start uncovered form one patch.")
    item_distance: int = option(
        1, "The least distance from an open cell to a key or a decoy.", ge=1, le=MAX_SIDE
    )
    connected: bool = option(
        False, "Whether a cell must share an edge with an uncovered safe one to be uncovered."
    )
    no_guess: bool = option(True, "Whether boards are proven to be winnable without a guess.")
    layout: tuple[str, ...] | dict[str, Any] | None = option(
        None,
        "One exact board, which every seed then gives.",
        allowed='a list of rows such as ["o..X", ".K.D"], or an episode\'s `board`',
    )
    reward: Literal["rubric", "custom", "openenv", "score"] = option(  # type: ignore[assignment]
        "rubric",
        "Which reward is paid. `rubric` (or `custom`) and `openenv` are the game's own formulas, "
        "`score` is the score from 0 to 1, and `referee` is the score minus a penalty for each "
        "mistake.",
    )

    @cached_property
    def grid(self) -> Grid:
        return grid_of(self.rows, self.cols)

    @cached_property
    def public(self) -> "Recipe":
        """The recipe as a view may hold it."""
        return replace(self, layout=None)

    @cached_property
    def budget(self) -> int:
        return self.max_steps or 2 * self.grid.size

    @cached_property
    def flash_steps(self) -> list[int]:
        return sorted(plan.step for plan in self.flashes)

    @property
    def items_show(self) -> bool:
        """Whether an item can show beside an uncovered cell. With flashes, only decoys do."""
        return bool(self.decoys or (self.keys and not self.flashes))

    @property
    def centre(self) -> int:
        return self.rows // 2 * self.cols + self.cols // 2

    def window(self, viewport: int) -> int:
        return self.grid.window(viewport, self.fog_radius) if self.fog_radius else self.grid.all

    def check(self) -> None:
        for name in ("rows", "cols", "hazards"):
            _require(getattr(self, name), f"Option {name} is missing. Set it, or give a layout.")
        cells, items = self.rows * self.cols, self.keys + self.decoys
        _require(
            self.hazards + self.open + items <= cells and self.hazards < cells,
            f"{self.hazards} hazards, {self.open} open cells and {items} items do not fit in "
            f"{self.rows} x {self.cols} cells. Lower hazards or open, or raise rows and cols.",
        )
        if self.goal == "keys":
            _require(self.keys, "The goal keys needs the option keys to be at least 1.")
        else:
            _require(not items, f"With the goal {self.goal}, keys and decoys must be 0.")
        _require(
            self.open <= self.window(self.centre).bit_count(),
            f"{self.open} open cells do not fit in the window. Lower open or raise fog_radius.",
        )
        _require(
            self.open or not self.connected, "The option connected needs open to be at least 1."
        )
        if self.flashes:
            self._check_flashes(cells - self.open - items)

    def _check_flashes(self, plain_cells: int) -> None:
        plans = self.flashes
        _require(len(plans) <= _MAX_FLASHES, f"flashes can hold at most {_MAX_FLASHES} entries.")
        _require(
            all(min(p.step, p.cells, p.keys) >= 0 and p.cells + p.keys for p in plans),
            "Each entry of flashes needs a step from 0, and at least one cell or key.",
        )
        _require(
            len({p.step for p in plans}) == len(plans),
            "Two flashes have the same step. Merge them.",
        )
        _require(
            sum(p.keys for p in plans) == self.keys,
            f"Keys show only in flashes, so the keys in flashes must add up to keys ({self.keys}).",
        )
        _require(
            sum(p.cells for p in plans) <= plain_cells,
            f"flashes show more cells than the {plain_cells} that are covered. Show fewer.",
        )


def _require(holds: object, message: str) -> None:
    if not holds:
        raise UsageError(message)


GAME = "phantom-grid"


def _scenario(name: str, family: str, description: str, **options: Any) -> Scenario:
    words, size = name.rsplit("_", 1)
    rows, cols = map(int, size.split("x"))
    title = words.replace("_", " ").title()
    recipe = {"rows": rows, "cols": cols, **options}
    return Scenario(name, GAME, title, description, family, recipe)


# Run `phantom-gym audit` after changing a recipe.
# fmt: off
SCENARIOS = (
    _scenario(
        "directional_trap_8x8", "hidden grid",
        "Signals name the sides that hold a hazard, never how many.",
        hazards=12, signal="directional", open=6, max_steps=64,
    ),
    _scenario(
        "ambiguous_cluster_10x10", "hidden grid",
        "Signals give only a band that the count lies in.",
        hazards=12, signal="range", open=24, max_steps=84,
    ),
    _scenario(
        "partial_intel_9x9", "hidden grid",
        "Each signal reports on two of its four sides.",
        hazards=12, signal="partial", open=16, max_steps=72,
    ),
    _scenario(
        "cascading_deduction_11x11", "hidden grid",
        "A large board of exact counts, with long chains of deduction.",
        hazards=22, open=14, max_steps=128,
    ),
    _scenario(
        "safe_zone_identification_9x9", "hidden grid",
        "Name every covered cell that is safe.",
        hazards=14, open=10, goal="safe", max_steps=76,
    ),
    _scenario(
        "flash_fade_minefield_7x7", "pattern memory",
        "Cells flash once, and a player who forgets them has to guess.",
        hazards=10, open=3, max_steps=58,
        flashes=[{"step": step, "cells": 2} for step in (0, 2)],
    ),
    _scenario(
        "delayed_recall_keys_8x8", "pattern memory",
        "Three keys flash once. Remember their places while you dig to them.",
        hazards=14, open=3, patch=True, goal="keys", keys=3, lives=1, max_steps=64,
        connected=True, item_distance=3,
        flashes=[{"step": step, "cells": 2, "keys": 1} for step in (0, 1, 2)],
    ),
    _scenario(
        "fog_labyrinth_10x10", "fog of war",
        "Find every hazard while seeing only a small window of the board.",
        hazards=14, open=10, fog_radius=2, max_steps=130,
    ),
    _scenario(
        "fog_key_hunt_8x8", "fog of war",
        "Search the fog for three keys, with one life.",
        hazards=20, open=6, goal="keys", keys=3, lives=1, max_steps=72,
        fog_radius=2, item_distance=2,
    ),
    _scenario(
        "decoy_minefield_8x10", "distractor search",
        "Three keys lie among six decoys that differ from them in one feature.",
        hazards=16, open=6, patch=True, goal="keys", keys=3, decoys=6, lives=1, max_steps=76,
        item_distance=2,
    ),
)
# fmt: on
