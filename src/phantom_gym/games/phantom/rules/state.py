"""The hidden board with its items and flashes, and a position in a game on it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache, reduce
from operator import or_
from typing import Any, NamedTuple

from phantom_gym.core.game import Ending
from phantom_gym.core.tools import Arguments
from phantom_gym.games.phantom.rules.grid import Grid, members
from phantom_gym.games.phantom.rules.options import Goal, Recipe
from phantom_gym.games.phantom.rules.signals import TOKEN_WIDTH, SignalMode, signals

COLOURS = ("gold", "green", "purple")
SHAPES = ("round", "square", "diamond")
TEETH = (2, 3, 4)


class Features(NamedTuple):
    """What a key or a decoy looks like."""

    colour: str
    shape: str
    teeth: int

    def __str__(self) -> str:
        return f"{self.colour}, {self.shape}, {self.teeth} teeth"


class Board(NamedTuple):
    hazards: int
    open: int
    keys: int
    decoys: int
    real_key: Features | None
    looks: Mapping[int, Features]
    """The features of each key and decoy."""
    flashes: Mapping[int, int]
    """The cells that show at each step."""
    lenses: tuple[str, ...]
    signals: tuple[str, ...] = ()
    """Each cell's signal. They are left out of a board that is only a candidate."""
    par: int = 0
    """The steps in which the certifying policy wins, with one more for each flag."""

    @property
    def flashed(self) -> int:
        """The cells of all flashes."""
        return reduce(or_, self.flashes.values(), 0)

    def with_signals(self, recipe: Recipe) -> "Board":
        return self._replace(signals=signals(recipe.grid, recipe.signal, self.hazards, self.lenses))

    def content(self, cell: int) -> str:
        """What a flash shows of a cell."""
        if self.hazards >> cell & 1:
            return "hazard"
        return "key" if self.keys >> cell & 1 else self.signals[cell]


class Flash(NamedTuple):
    step: int
    cell: int
    content: str
    """`hazard`, `key` or a signal."""

    @property
    def words(self) -> str:
        is_signal = self.content not in ("hazard", "key")
        return f"safe with signal {self.content}" if is_signal else f"a {self.content}"

    def data(self, grid: Grid) -> dict[str, Any]:
        return grid.at(self.cell) | {"content": self.content, "step": self.step}


class Item(NamedTuple):
    cell: int
    features: Features
    kind: str | None
    """`key` or `decoy`, once it is uncovered."""

    def data(self, grid: Grid) -> dict[str, Any]:
        return grid.at(self.cell) | self.features._asdict() | {"kind": self.kind}


COVERED, FLAGGED, FOG, HIT, ITEM = "?", "F", "~", "X", "*"


class TextGrid:
    """The board as text: a grid of tokens under its column numbers."""

    def __init__(self, grid: Grid, mode: str) -> None:
        self._width = max(TOKEN_WIDTH[mode], len(str(grid.cols - 1)))
        margin, slots = len(str(grid.rows - 1)), f" %{self._width}s" * grid.cols
        header = " " * (margin + 1) + slots % tuple(range(grid.cols))
        lines = [header, *(f"{row:>{margin}}:{slots}" for row in range(grid.rows))]
        self._template = "\n".join(lines)
        marked = self.write(("#".ljust(self._width),) * grid.size)
        self._offsets = [offset for offset, mark in enumerate(marked) if mark == "#"]

    def write(self, cells: tuple[str, ...]) -> str:
        return self._template % cells

    def changed(self, text: str, cell: int, token: str) -> str:
        """The text with one token replaced, which is far quicker than writing it again."""
        start, width = self._offsets[cell], self._width
        return f"{text[:start]}{token.rjust(width)}{text[start + width :]}"


text_grid_of = lru_cache(maxsize=64)(TextGrid)


@dataclass(frozen=True, slots=True)
class Setting:
    """What the briefing tells the player. Nothing in it is hidden."""

    grid: Grid
    text_grid: TextGrid
    hazards: int
    signal: SignalMode
    goal: Goal
    lives: int
    max_steps: int
    keys: int
    decoys: int
    real_key: Features | None
    connected: bool
    fog_radius: int | None
    flash_steps: tuple[int, ...]

    @property
    def keys_show(self) -> bool:
        """Whether a covered key shows beside an uncovered cell. If not, only flashes show it."""
        return bool(self.keys) and not self.flash_steps

    def window(self, viewport: int) -> int:
        if self.fog_radius is None:
            return self.grid.all
        return self.grid.window(viewport, self.fog_radius)


class Progress(NamedTuple):
    """What the player's moves have done to the board."""

    cells: tuple[str, ...]
    """Each cell's token, before fog and items. Kept up to date so that a view is cheap."""
    grid_text: str
    """The same tokens as text."""
    opened: int
    """The uncovered safe cells."""
    hit: int
    flags: int
    lives: int
    viewport: int
    viewport_moves: int = 0
    answer: int | None = None
    """The cells that the submission named as hazards."""


History = tuple[str | None, Arguments, bool, "History"] | list[dict[str, Any]] | None
"""Each step's tool, arguments and acceptance, newest first, back to those last listed."""


class State(NamedTuple):
    board: Board
    setting: Setting
    table: Progress
    steps: int = 0
    history: History = None
    end: Ending | None = None


def setting_of(recipe: Recipe, board: Board) -> Setting:
    return Setting(
        grid=recipe.grid,
        text_grid=text_grid_of(recipe.grid, recipe.signal),
        hazards=recipe.hazards,
        signal=recipe.signal,
        goal=recipe.goal,
        lives=recipe.lives,
        max_steps=recipe.max_steps or 2 * recipe.grid.size,
        keys=recipe.keys,
        decoys=recipe.decoys,
        real_key=board.real_key,
        connected=recipe.connected,
        fog_radius=recipe.fog_radius,
        flash_steps=tuple(sorted(plan.step for plan in recipe.flashes)),
    )


def start(recipe: Recipe, board: Board) -> State:
    cells = [COVERED] * recipe.grid.size
    for cell in members(board.open):
        cells[cell] = board.signals[cell]
    setting, tokens = setting_of(recipe, board), tuple(cells)
    grid_text = setting.text_grid.write(tokens)
    return State(
        board, setting, Progress(tokens, grid_text, board.open, 0, 0, recipe.lives, recipe.centre)
    )
