"""The hidden board with its items and flashes, and a position in a game on it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, lru_cache, reduce
from operator import attrgetter, or_
from typing import Any, Literal, NamedTuple, get_args

from phantom_gym.core.drawing import numbered
from phantom_gym.core.game import Ending
from phantom_gym.core.results import Result
from phantom_gym.games.phantom.rules.grid import Grid, members
from phantom_gym.games.phantom.rules.options import Recipe
from phantom_gym.games.phantom.rules.signals import TOKEN_WIDTH, signals
from phantom_gym.games.stored import TextGrid

COVERED, FLAGGED, FOG, HIT, ITEM = "?", "F", "~", "X", "*"


class Features(NamedTuple):
    """What a key or a decoy looks like."""

    colour: Literal["gold", "green", "purple"]
    shape: Literal["round", "square", "diamond"]
    teeth: Literal[2, 3, 4]

    def __str__(self) -> str:
        return f"{self.colour}, {self.shape}, {self.teeth} teeth"

    @cache  # noqa: B019 - there are only 27 looks
    def look_alikes(self) -> list["Features"]:
        """The looks that differ from this one in a single feature."""
        colours = [self._replace(colour=colour) for colour in COLOURS]
        shapes = [self._replace(shape=shape) for shape in SHAPES]
        teeth = [self._replace(teeth=count) for count in TEETH]
        return [look for look in colours + shapes + teeth if look != self]


COLOURS, SHAPES, TEETH = map(get_args, Features.__annotations__.values())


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
    kind: str | None = None
    """`key` or `decoy`, once it is uncovered."""

    def data(self, grid: Grid) -> dict[str, Any]:
        return grid.at(self.cell) | self.features._asdict() | {"kind": self.kind}


@lru_cache(maxsize=64)
def text_grid_of(grid: Grid, mode: str) -> TextGrid:
    return TextGrid([f"{row}:" for row in range(grid.rows)], numbered(grid.cols), TOKEN_WIDTH[mode])


History = tuple[str | None, Mapping[str, Any], bool, "History"] | None


@dataclass(slots=True)
class State:
    """A position. It never changes once it is returned: a step fills in a copy."""

    board: Board
    setting: Recipe
    """The recipe without its layout, so that nothing in it is hidden."""
    cells: tuple[str, ...]
    """Each cell's token, before fog and items. Kept up to date so that a view is cheap."""
    text_grid: TextGrid
    grid_text: str
    opened: int
    """The uncovered safe cells."""
    lives: int
    viewport: int
    hit: int = 0
    flags: int = 0
    viewport_moves: int = 0
    answer: int | None = None
    """The cells that the submission named as hazards."""
    steps: int = 0
    history: History = None
    """The steps since the last `get_action_history`, newest first, each as a bare tuple."""
    listed: tuple[Result, ...] = ()
    """What that call listed. Later listings share its entries, so repeating it costs no memory."""
    end: Ending | None = None

    def next(self) -> "State":
        """The copy that the next step fills in."""
        state = State(*_fields_of(self))
        state.steps += 1
        return state

    def put(self, cell: int, token: str) -> None:
        cells = list(self.cells)
        cells[cell] = token
        self.cells = tuple(cells)
        self.grid_text = self.text_grid.changed(self.grid_text, cell, token)

    @property
    def named(self) -> int:
        """The submission, or else the flags. A hazard that was hit is neither right nor wrong."""
        return (self.flags if self.answer is None else self.answer) & ~self.hit

    @property
    def score(self) -> float:
        """It is halved unless the game ended with an answer, or with every key."""
        board, setting = self.board, self.setting
        if setting.keys:
            share = (board.keys & self.opened).bit_count() / setting.keys
            return share if self.end == "won" else share / 2
        gain = (self.named & board.hazards).bit_count() - (self.named & ~board.hazards).bit_count()
        return max(0, gain) / setting.hazards / (2 if self.answer is None else 1)

    @property
    def flashes(self) -> tuple[Flash, ...]:
        covered = self.board.flashes.get(self.steps, 0) & ~(self.opened | self.hit)
        return tuple(Flash(self.steps, cell, self.board.content(cell)) for cell in members(covered))


_fields_of = attrgetter(*State.__match_args__)  # Several times quicker than `replace`.


def start(recipe: Recipe, board: Board) -> State:
    cells = [COVERED] * recipe.grid.size
    for cell in members(board.open):
        cells[cell] = board.signals[cell]
    text_grid = text_grid_of(recipe.grid, recipe.signal)
    shown = tuple(cells), text_grid, text_grid.write(cells)
    return State(board, recipe.public, *shown, board.open, recipe.lives, recipe.centre)
