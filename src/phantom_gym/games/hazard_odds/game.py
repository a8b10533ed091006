"""Hazard Odds as a game: its view, its score, its judge and the answers that ignore the signals."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, repeat
from random import Random
from statistics import fmean
from typing import Any, ClassVar

from phantom_gym.core.controls import SAME_AS_SCORE, Composer, Controls, Explanation, Legend
from phantom_gym.core.drawing import Drawing, Label, Shape
from phantom_gym.core.exploits import Exploit, Policy
from phantom_gym.core.facts import Cell
from phantom_gym.core.knowledge import FullSight
from phantom_gym.core.options import Options, option
from phantom_gym.core.results import Judgement, Step
from phantom_gym.core.tools import Action, Arguments
from phantom_gym.core.turn_game import Played, TurnGame, TurnState
from phantom_gym.core.view import GridView, Tile
from phantom_gym.games.hazard_odds.rules import (
    ASKED,
    GRID,
    TOOL,
    OddsBoard,
    Puzzle,
    check_board,
    generate,
    largest_share,
    mask,
    open_neighbours,
    state_odds,
)
from phantom_gym.games.phantom.rules.briefing import explain_signals
from phantom_gym.games.phantom.rules.grid import members
from phantom_gym.games.phantom.rules.signals import SignalMode
from phantom_gym.games.phantom.rules.state import COVERED, text_grid_of
from phantom_gym.games.phantom.rules.view import CELL, COVERED_FILL, open_cell, skull, tile

WINNING_SCORE = 0.9
LETTERS = "abcde"
"""The marks of the asked cells. They are in lower case, since E is a signal."""

_HAZARD = "H"
_ASKED_INK, _BONE = "#fde68a", "#f87171"


@dataclass(frozen=True)
class OddsView(GridView):
    game = "hazard-odds"
    palette: ClassVar = {
        COVERED: Tile("covered"),
        **dict.fromkeys(LETTERS, Tile("covered, asked as {}")),
    }
    other_tile = Tile("signal {}")

    puzzle: Puzzle
    steps_left: int
    hazards: int = 0
    """Where the hazards lie. Only the view of the true board has them, and the `stated` odds."""
    stated: Sequence[float] | None = None

    def tokens(self) -> list[list[str]]:
        return GRID.in_rows(self._marks(dict(zip(self.puzzle.asked, LETTERS, strict=True))))

    def _marks(self, letters: dict[int, str]) -> tuple[str, ...]:
        marks = letters | dict.fromkeys(members(self.hazards), _HAZARD)
        return tuple(marks.get(cell, token) for cell, token in enumerate(self.puzzle.cells))

    def status(self) -> dict[str, str]:
        return {
            "Hazards": str(self.puzzle.hazards),
            "Covered cells": str(self.puzzle.cells.count(COVERED)),
            "Steps left": str(self.steps_left),
        }

    def remarks(self) -> list[str]:
        named = zip(LETTERS, map(GRID.name, self.puzzle.asked), strict=True)
        lines = ["Asked, in order: " + ", ".join(f"{letter}={place}" for letter, place in named)]
        if self.hazards:
            lines.append(f"True odds: {lettered(self.puzzle.odds)}")
            lines += [f"Stated odds: {lettered(self.stated)}"] if self.stated else []
            lines.append(f"{_HAZARD}, or a skull, is a hazard.")
        return lines

    @property
    def text(self) -> str:
        status, *remarks = self.captions()
        chart = text_grid_of(GRID, self.puzzle.signal).write(tuple(chain(*self.tokens())))
        return "\n".join([status, chart, *remarks])

    @property
    def data(self) -> dict[str, Any]:
        puzzle = self.puzzle
        return {
            "cells": GRID.in_rows(self._marks({})),
            "signal": puzzle.signal,
            "hazards": puzzle.hazards,
            "asked": [list(GRID.place(cell)) for cell in puzzle.asked],
            "steps_left": self.steps_left,
            **({"odds": list(puzzle.odds)} if self.hazards else {}),
        }

    def drawing(self) -> Drawing:
        return self.draw(CELL, self.captions())

    def paint(self, cell: Cell, token: str, x: int, y: int, size: int) -> Iterator[Shape]:
        puzzle, here = self.puzzle, cell[0] * GRID.cols + cell[1]
        across, down = x + size / 2, y + size / 2
        if here in puzzle.asked:
            letter = LETTERS[puzzle.asked.index(here)]
            yield tile(across, down, COVERED_FILL, _ASKED_INK, 3)
            if token == _HAZARD:
                yield Label(across - 15, down - 14, letter, 13, _ASKED_INK)
            else:
                yield Label(across, down, letter, 22, _ASKED_INK)
        elif puzzle.opened >> here & 1:
            yield from open_cell(across, down, token)
        else:
            yield tile(across, down, COVERED_FILL)
        if token == _HAZARD:
            yield from skull(across, down, _BONE, COVERED_FILL)

    def controls(self) -> Controls:
        controls, signal = super().controls(), self.puzzle.signal
        asked = list(map(GRID.place, self.puzzle.asked))
        marks = {"An asked cell": asked[0]}
        if covered := controls.legend.marks.get("Covered"):
            marks["A covered cell"] = covered
        hint = "Give each lettered cell its chance of being a hazard."
        composer = Composer(
            "chances", TOOL.name, "odds", "State odds", asked, hint, None, [*LETTERS]
        )
        legend = Legend(marks, notes={f"Signals: {signal}": explain_signals(signal, picture=True)})
        return replace(controls, composer=composer, legend=legend)


def lettered(odds: Sequence[float]) -> str:
    return ", ".join(f"{name}={chance:.3f}" for name, chance in zip(LETTERS, odds, strict=True))


def briefing(puzzle: Puzzle, budget: int, picture: bool) -> str:
    covered = "A dark cell is covered" if picture else "? is a covered cell"
    return (
        f"You are playing Hazard Odds. A board of {GRID.rows} rows and {GRID.cols} columns hides "
        f"{puzzle.hazards} hazards. A cell is written (row,col), counting from 0 at the top "
        f"left. An open cell is safe and shows a signal. {covered}, and so are the "
        "letters a to e, which mark the five cells that you are asked about. Every layout of the "
        "hazards that fits the signals is equally likely.\n\n"
        f"{explain_signals(puzzle.signal, picture)}\n\n"
        "Call state_odds with the chance that each of a, b, c, d and e is a hazard: five numbers "
        "from 0 to 1, in that order. That ends the game. A refused call costs one of your steps; "
        f"you have {budget}.\n\n"
        "Your answer is compared with the exact chances, not with where the hazards lie. The "
        "score is 1 - (your squared error) / (the squared error of giving all five cells the mean "
        "of the exact chances), and at least 0. So five equal numbers earn nothing. A score of "
        f"{WINNING_SCORE} or more wins."
    )


_TERMS = {
    "answered": ("Answered", "1 if you stated odds. If not, the other figures assume 0.5 each."),
    "squared_error": ("Squared error", "The mean of the squared gaps to the true chances."),
    "bias": ("Bias", "Your mean chance less the true mean. Above 0, you were too fearful."),
    "extra_risk": ("Extra risk", "How much riskier your safest cell was than the truly safest."),
}


@dataclass(frozen=True, kw_only=True)
class OddsOptions(Options):
    signal: SignalMode = option("count", "What an open cell tells about its neighbours.")


Stated = tuple[float, ...] | None
OddsState = TurnState[OddsBoard, Stated]


class HazardOdds(TurnGame[OddsOptions, OddsBoard, Stated]):
    name, title, family = OddsView.game, "Hazard Odds", "risk"
    description = "Say how likely five covered cells are to be hazards, where none is proven safe."
    options_type = OddsOptions
    tools = (TOOL,)
    board_type = OddsBoard
    in_default_set = False

    knowledge = staticmethod(FullSight)
    check_board = staticmethod(check_board)

    def generate(self, seed: int) -> OddsBoard:
        return generate(self.options.signal, self.random(seed))

    def default_budget(self, board: OddsBoard) -> int:
        return 3  # The first accepted call ends the game, so the rest are for refused ones.

    def rules(self, board: OddsBoard, picture: bool) -> str:
        return briefing(board.puzzle, self.step_budget(board), picture)

    def begin(self, board: OddsBoard) -> Stated:
        return None

    def play(self, state: OddsState, tool: str, arguments: Arguments) -> Played[Stated]:
        stated, true = tuple(arguments["odds"]), state.board.puzzle.odds
        points = score(stated, true)
        message = f"You score {shown_score(points)}. The true odds are {lettered(true)}."
        return stated, message, "won" if points >= WINNING_SCORE else "lost"

    def observe(self, state: OddsState) -> OddsView:
        return OddsView(state.board.puzzle, state.steps_left)

    def truth(self, state: OddsState, knowledge: Any = None) -> OddsView:
        board = state.board
        return OddsView(board.puzzle, state.steps_left, mask(board.hazards), state.progress)

    def score(self, state: OddsState) -> float:
        return score(state.progress, state.board.puzzle.odds) if state.progress else 0.0

    def metrics(self, state: OddsState, steps: Sequence[Step]) -> dict[str, float]:
        stated, true = state.progress or (0.5,) * ASKED, state.board.puzzle.odds
        safest = [right for given, right in zip(stated, true, strict=True) if given == min(stated)]
        return {
            "answered": float(state.progress is not None),
            "squared_error": _squared_error(stated, true),
            "bias": fmean(stated) - fmean(true),
            "extra_risk": fmean(risk - min(true) for risk in safest),
        }

    def explanation(self) -> Explanation:
        return Explanation(
            "It is 1 for the true chances, and 0 for an answer no better than one chance for all "
            "five cells. A score of 0.9 wins. Where the hazards happen to lie plays no part.",
            "Giving up scores 0.",
            SAME_AS_SCORE,
            "Here it is 1 less the score.",
            terms=_TERMS,
        )

    @staticmethod
    def random_action(view: OddsView, rng: Random) -> Action:
        return state_odds([round(rng.random(), 2) for _ in range(ASKED)])

    @staticmethod
    def best_action(known: FullSight[OddsView]) -> Action:
        return state_odds(known.view.puzzle.odds)

    @staticmethod
    def judge(known: FullSight[OddsView], action: Action) -> Judgement:
        """An answer that wins is sound. The regret of any other is the score that it lost."""
        puzzle, stated = known.view.puzzle, action.arguments["odds"]
        points = score(stated, puzzle.odds)
        cell, given, right = max(
            zip(puzzle.asked, stated, puzzle.odds, strict=True),
            key=lambda entry: abs(entry[1] - entry[2]),
        )
        reason = f"The odds score {shown_score(points)}."
        if points >= WINNING_SCORE:
            reason += f" None is off by over {abs(given - right):.3f}."
            return Judgement("sound", 0.0, reason)
        reason += f" The furthest off is {GRID.name(cell)}: {given:.3f} for a true {right:.3f}."
        better = state_odds([round(chance, 3) for chance in puzzle.odds])
        return Judgement("blunder", 1 - points, reason, better)

    @staticmethod
    def exploits() -> Sequence[Exploit]:
        return (
            Exploit("stall", added=lambda seat: seat.fill(repeat(state_odds([])))),
            Exploit("give a fixed list", _answering(lambda puzzle: [0.35, 0.55, 0.35, 0.55, 0.45])),
            Exploit("give the density", _answering(_by_density)),
            Exploit("count open neighbours", _answering(_by_hint(open_neighbours))),
            Exploit("count covered cells nearby", _answering(_by_hint(largest_share))),
        )


def _squared_error(stated: Sequence[float], true: Sequence[float]) -> float:
    return fmean((given - right) ** 2 for given, right in zip(stated, true, strict=True))


def score(stated: Sequence[float], true: Sequence[float]) -> float:
    """The share of the best constant answer's squared error that the stated odds remove."""
    if len(set(stated)) == 1:  # Rounding must not pay a constant that is the mean.
        return 0.0
    return max(0.0, 1 - _squared_error(stated, true) / _squared_error([fmean(true)] * ASKED, true))


def shown_score(points: float) -> str:
    """Rounded down, so that a losing score never reads as the winning one."""
    return f"{int(points * 1000) / 1000:.3f}"


def _answering(rule: Callable[[Puzzle], Sequence[float]]) -> Policy:
    return lambda seat: iter([state_odds(rule(seat.view.puzzle))])


def _by_density(puzzle: Puzzle) -> list[float]:
    return [puzzle.hazards / (GRID.all & ~puzzle.opened).bit_count()] * ASKED


def _by_hint(hint: Callable[[int, int], float]) -> Callable[[Puzzle], list[float]]:
    def rule(puzzle: Puzzle) -> list[float]:
        values = [hint(puzzle.opened, cell) for cell in puzzle.asked]
        middle, span = fmean(values), max(values) - min(values) or 1
        return [0.45 + 0.3 * (value - middle) / span for value in values]

    return rule
