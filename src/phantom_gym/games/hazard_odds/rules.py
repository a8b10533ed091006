"""The boards of Hazard Odds, and the reading of its one call.

The solver takes all layouts that fit the signals to be equally likely, and three rules keep that
true. The first open cells are drawn before the hazards, which then fall uniformly on the rest.
Only cells that are proven safe are opened, so no layout is thinned out by a guess. And every
choice after that, whether to keep a position and which cells to ask, reads only what is visible.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import fsum
from numbers import Real
from random import Random
from typing import Any, NamedTuple

from phantom_gym.core.chance import pick, sample
from phantom_gym.core.errors import quote
from phantom_gym.core.facts import Cell
from phantom_gym.core.tools import Action, Param, Tool
from phantom_gym.core.turn_game import bad_board
from phantom_gym.games.phantom.rules.grid import grid_of, mask_of, members, sample_of
from phantom_gym.games.phantom.rules.signals import LENSES, SignalMode, clues, signals
from phantom_gym.games.phantom.rules.state import COVERED
from phantom_gym.games.phantom.solver.deduction import Deduction

GRID = grid_of(7, 7)
ASKED = 5
LEAST_SPAN = 0.2

_OPENING = 6
_MEANS = 0.25, 0.65
"""The asked cells' mean odds are drawn from this range, so that no constant is near them."""
_NEAR_THE_MEAN = 0.04
_MOST_CORRELATION = 0.3


@dataclass(frozen=True)
class Puzzle:
    """All that the player is shown."""

    signal: SignalMode
    cells: tuple[str, ...]
    hazards: int
    """How many hazards there are."""
    asked: tuple[int, ...]

    @cached_property
    def opened(self) -> int:
        return mask_of(cell for cell, token in enumerate(self.cells) if token != COVERED)

    @cached_property
    def deduction(self) -> Deduction:
        return _given_signals(Deduction(GRID.all, self.hazards), self.opened, self.cells)

    @cached_property
    def odds(self) -> tuple[float, ...]:
        """The true chance that each asked cell is a hazard."""
        return tuple(float(self.deduction.odds[cell]) for cell in self.asked)


@dataclass(frozen=True)
class OddsBoard:
    signal: SignalMode
    cells: list[list[str]]
    hazards: tuple[Cell, ...]
    asked: tuple[Cell, ...]

    @cached_property
    def puzzle(self) -> Puzzle:
        tokens = tuple(token for row in self.cells for token in row)
        return Puzzle(self.signal, tokens, len(self.hazards), tuple(members(mask(self.asked))))


def mask(cells: Sequence[Cell]) -> int:
    return mask_of(row * GRID.cols + col for row, col in cells)


def open_neighbours(opened: int, cell: int) -> float:
    return (GRID.around[cell] & opened).bit_count()


def largest_share(opened: int, cell: int) -> float:
    """One over the fewest covered cells around any of the cell's open neighbours."""
    neighbours = members(GRID.around[cell] & opened)
    return max((1 / (GRID.around[n] & ~opened).bit_count() for n in neighbours), default=0.0)


def _open_edges(opened: int, cell: int) -> float:
    return (GRID.grow_by_edges(1 << cell) & opened).bit_count()


def _covered_neighbours(opened: int, cell: int) -> float:
    return (GRID.around[cell] & ~opened).bit_count()


class _Sampling(NamedTuple):
    hazards: int = 12
    widest_span: float = 1.0
    hints: tuple[Callable[[int, int], float], ...] = open_neighbours, largest_share
    """What goes with a cell's odds in most positions, and takes no signal to see."""
    tries: int = 20
    """How many sets of cells are tried in one position."""


# Under signals that name sides, the shape of the open area gives large differences away.
_SAMPLINGS = {
    "count": _Sampling(),
    "range": _Sampling(),
    "partial": _Sampling(14, 0.3),
    "directional": _Sampling(16, 0.3, (*_Sampling().hints, _open_edges, _covered_neighbours), 60),
}


def generate(signal: SignalMode, rng: Random) -> OddsBoard:
    sampling, (low, high) = _SAMPLINGS[signal], _MEANS
    mean = low + (high - low) * rng.random()
    while True:
        opening = sample_of(rng, GRID.all, _OPENING)
        lenses = tuple(pick(rng, LENSES[signal]) for _ in range(GRID.size) if signal in LENSES)
        hazards = sample_of(rng, GRID.all & ~opening, sampling.hazards)
        tokens = signals(GRID, signal, hazards, lenses)
        opened, deduction = _open_all_that_is_proven(opening, sampling.hazards, tokens)
        if asked := _choose_cells(opened, deduction, mean, sampling, rng):
            cells = tuple(t if opened >> cell & 1 else COVERED for cell, t in enumerate(tokens))
            mined, named = (tuple(map(GRID.place, some)) for some in (members(hazards), asked))
            return OddsBoard(signal, GRID.in_rows(cells), mined, named)


def _given_signals(deduction: Deduction, cells: int, tokens: Sequence[str]) -> Deduction:
    told = [clue for cell in members(cells) for clue in clues(GRID, cell, tokens[cell])]
    return deduction.given(cells, 0, told)


def _open_all_that_is_proven(
    opening: int, count: int, tokens: Sequence[str]
) -> tuple[int, Deduction]:
    opened, fresh, deduction = 0, opening, Deduction(GRID.all, count)
    while fresh:
        opened |= fresh
        deduction = _given_signals(deduction, fresh, tokens)
        fresh = deduction.safe & ~opened or deduction.proof[0] & ~opened
    return opened, deduction


def _choose_cells(
    opened: int, deduction: Deduction, mean: float, sampling: _Sampling, rng: Random
) -> tuple[int, ...]:
    """Five cells beside open ones, whose odds only the signals tell. Empty if none are found."""
    beside = members(GRID.grow(opened) & ~opened & ~deduction.proof[1])
    if len(beside) < ASKED:
        return ()
    chances = {cell: float(deduction.odds[cell]) for cell in beside}
    for _ in range(sampling.tries):
        asked = sorted(sample(rng, beside, ASKED))
        odds = [chances[cell] for cell in asked]
        if (
            abs(fsum(odds) / ASKED - mean) <= _NEAR_THE_MEAN
            and LEAST_SPAN <= max(odds) - min(odds) <= sampling.widest_span
            and all(
                _unrelated([hint(opened, cell) for cell in asked], odds) for hint in sampling.hints
            )
        ):
            return tuple(asked)
    return ()


def _unrelated(first: Sequence[float], second: Sequence[float]) -> bool:
    """Whether the correlation is weak. Unlike `statistics`, this rounds alike in every Python."""

    def covariance(these: Sequence[float], those: Sequence[float]) -> float:
        pairs = [(a, b) for a in range(ASKED) for b in range(a)]
        return fsum((these[a] - these[b]) * (those[a] - those[b]) for a, b in pairs)

    shared, limit = covariance(first, second), _MOST_CORRELATION * _MOST_CORRELATION
    return shared * shared <= limit * covariance(first, first) * covariance(second, second)


def check_board(board: OddsBoard) -> None:
    if [len(row) for row in board.cells] != [GRID.cols] * GRID.rows:
        shape = f"{GRID.rows} lists of {GRID.cols} tokens"
        raise bad_board(f"cells must be {shape}; got {quote(board.cells)}")
    for name, cells in ("hazards", board.hazards), ("asked", board.asked):
        if len(set(cells)) < len(cells) or not all(GRID.holds(*cell) for cell in cells):
            wanted = "different [row, col] on the board"
            raise bad_board(f"{name} must list {wanted}; got {quote(cells)}")
    puzzle, hazards = board.puzzle, mask(board.hazards)
    for cell, token in enumerate(puzzle.cells):
        if token != COVERED and token not in _true_tokens(board.signal, hazards, cell):
            raise bad_board(f"{GRID.name(cell)} cannot show {quote(token)} with these hazards")
    if len(board.asked) != ASKED or not all(0 < chance < 1 for chance in puzzle.odds):
        raise bad_board(f"asked must name {ASKED} covered cells that are proven neither way")
    if max(puzzle.odds) - min(puzzle.odds) < LEAST_SPAN:
        raise bad_board(f"the odds of the asked cells must span at least {LEAST_SPAN}")


def _true_tokens(signal: SignalMode, hazards: int, cell: int) -> list[str]:
    """What a cell could show, under any lens. A hazard shows nothing."""
    lenses = () if hazards >> cell & 1 else LENSES.get(signal, ("",))
    return [signals(GRID, signal, hazards, (lens,) * GRID.size, [cell])[0] for lens in lenses]


_LONGEST_TEXT = 400
_EXPECTED = f"a list of {ASKED} probabilities, each from 0 to 1 (write 25% as 0.25)"
_DECIMAL = r"(?:\d+\.?\d*|\.\d+)(?:e-?\d+)?"
_NUMBER = re.compile(rf"({_DECIMAL})\s*(?:(%)|/\s*({_DECIMAL}))?", re.IGNORECASE)


def _read_odds(value: Any) -> list[float]:
    """Reads a list, an array, or text with commas. A bare 25 is refused, as 1 would be unclear."""
    if isinstance(value, str) and len(value) <= _LONGEST_TEXT:
        value = value.strip().strip("[]()").split(",")
    elif getattr(value, "shape", None) == (ASKED,):
        value = value.tolist()
    if not isinstance(value, list | tuple) or len(value) != ASKED:
        raise ValueError(_EXPECTED)
    return [_read_chance(member) for member in value]


def _read_chance(value: Any) -> float:
    """Reads 0.25, "0.25", "25%" and "1/4" alike."""
    is_text = isinstance(value, str) and len(value) <= _LONGEST_TEXT
    if is_text and (written := _NUMBER.fullmatch(value.strip().strip("\"'"))):
        divisor = 100 if written[2] else float(written[3] or 1)
        value = float(written[1]) / divisor if divisor else None
    if not isinstance(value, Real) or isinstance(value, bool) or value < 0 or not value <= 1:
        raise ValueError(_EXPECTED)
    return float(value)


_ODDS = Param(
    "odds",
    f"{ASKED} probabilities from 0 to 1, in the order in which the cells are asked.",
    {"type": "array", "items": {"type": "number"}},
    _read_odds,
    [0.1, 0.25, 0.5, 0.4, 0.8],
)
TOOL = Tool(
    "state_odds", "States the chance that each asked cell is a hazard, and ends the game.", (_ODDS,)
)


def state_odds(odds: Sequence[float]) -> Action:
    return Action(TOOL.name, {"odds": list(odds)})
