"""What the player sees and is told, and the same with the hidden board drawn in."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from phantom_gym.core.controls import Composer, Controls, Legend
from phantom_gym.core.drawing.shapes import Drawing, Label, Shape, draw_board, numbered
from phantom_gym.core.view import View
from phantom_gym.games.hazard_odds.boards import GRID, Question
from phantom_gym.games.hazard_odds.rules import TOOL, WINNING_SCORE
from phantom_gym.games.phantom.rules.briefing import explain_signals
from phantom_gym.games.phantom.rules.picture import CELL, COVERED_FILL, painter, skull, tile
from phantom_gym.games.phantom.rules.state import COVERED, chart_of

LETTERS = "abcde"
"""The marks of the asked cells. They are in lower case, since E is a signal."""

_HAZARD = "H"
_ASKED_INK, _BONE = "#fde68a", "#f87171"


@dataclass(frozen=True, slots=True)
class OddsView(View):
    game = "hazard-odds"

    question: Question
    steps_left: int

    @property
    def text(self) -> str:
        status, *remarks = self._captions()
        chart = chart_of(GRID, self.question.signal).write(self._marks())
        return "\n".join([status, chart, *remarks])

    @property
    def data(self) -> dict[str, Any]:
        question = self.question
        return {
            "cells": GRID.in_rows(question.cells),
            "signal": question.signal,
            "hazards": question.hazards,
            "asked": [list(GRID.place(cell)) for cell in question.asked],
            "steps_left": self.steps_left,
        }

    def drawing(self) -> Drawing:
        def paint(row: int, col: int, x: int, y: int) -> Iterator[Shape]:
            return self._paint(row * GRID.cols + col, x + CELL / 2, y + CELL / 2)

        return draw_board(numbered(GRID.rows), numbered(GRID.cols), CELL, paint, self._captions())

    def _marks(self) -> tuple[str, ...]:
        letters = dict(zip(self.question.asked, LETTERS, strict=True))
        return tuple(letters.get(cell, token) for cell, token in enumerate(self.question.cells))

    def _captions(self) -> list[str]:
        figures = " | ".join(f"{name}: {value}" for name, value in _status(self).items())
        return [figures, _asking(self.question)]

    def _paint(self, cell: int, x: float, y: float) -> Iterator[Shape]:
        question = self.question
        if cell in question.asked:
            yield tile(x, y, COVERED_FILL, _ASKED_INK, 3)
            yield Label(x, y, LETTERS[question.asked.index(cell)], 22, _ASKED_INK)
        else:
            yield from painter(question.cells, question.opened, 0, (), (), None)(cell, x, y)


@dataclass(frozen=True, slots=True)
class TruthView(OddsView):
    """The view with the hazards and the odds drawn in, for people, once the game is over."""

    hazards: int
    stated: Sequence[float] | None

    @property
    def data(self) -> dict[str, Any]:
        question = self.question
        tokens = [_HAZARD if self.hazards >> c & 1 else t for c, t in enumerate(question.cells)]
        truth = {"cells": GRID.in_rows(tuple(tokens)), "odds": list(question.odds)}
        return super(TruthView, self).data | truth

    def _marks(self) -> tuple[str, ...]:
        marks = super(TruthView, self)._marks()
        return tuple(_HAZARD if self.hazards >> c & 1 else mark for c, mark in enumerate(marks))

    def _captions(self) -> list[str]:
        return [
            *super(TruthView, self)._captions(),
            f"True odds: {lettered(self.question.odds)}",
            *([f"Stated odds: {lettered(self.stated)}"] if self.stated else []),
            f"{_HAZARD}, or a skull, is a hazard.",
        ]

    def _paint(self, cell: int, x: float, y: float) -> Iterator[Shape]:
        asked, is_hazard = self.question.asked, self.hazards >> cell & 1
        if is_hazard and cell in asked:
            yield tile(x, y, COVERED_FILL, _ASKED_INK, 3)
            yield Label(x - 15, y - 14, LETTERS[asked.index(cell)], 13, _ASKED_INK)
        else:
            yield from super(TruthView, self)._paint(cell, x, y)
        if is_hazard:
            yield from skull(x, y, _BONE, COVERED_FILL)


def lettered(odds: Sequence[float]) -> str:
    return ", ".join(f"{name}={chance:.3f}" for name, chance in zip(LETTERS, odds, strict=True))


def _status(view: OddsView) -> dict[str, str]:
    return {
        "Hazards": str(view.question.hazards),
        "Covered cells": str(view.question.cells.count(COVERED)),
        "Steps left": str(view.steps_left),
    }


def _asking(question: Question) -> str:
    named = zip(LETTERS, map(GRID.name, question.asked), strict=True)
    return "Asked, in order: " + ", ".join(f"{letter}={place}" for letter, place in named)


def briefing(question: Question, budget: int, picture: bool = False) -> str:
    covered = "A dark cell is covered" if picture else "? is a covered cell"
    return (
        f"You are playing Hazard Odds. A board of {GRID.rows} rows and {GRID.cols} columns hides "
        f"{question.hazards} hazards. A cell is written (row,col), counting from 0 at the top "
        f"left. An open cell is safe and shows a signal. {covered}, and so are the "
        "letters a to e, which mark the five cells that you are asked about. Every layout of the "
        "hazards that fits the signals is equally likely.\n\n"
        f"{explain_signals(question.signal, picture)}\n\n"
        "Call state_odds with the chance that each of a, b, c, d and e is a hazard: five numbers "
        "from 0 to 1, in that order. That ends the game. A refused call costs one of your steps; "
        f"you have {budget}.\n\n"
        "Your answer is compared with the exact chances, not with where the hazards lie. The "
        "score is 1 - (your squared error) / (the squared error of giving all five cells the mean "
        "of the exact chances), and at least 0. So five equal numbers earn nothing. A score of "
        f"{WINNING_SCORE} or more wins."
    )


def controls(view: OddsView) -> Controls:
    question = view.question
    words = ["covered" if token == COVERED else f"signal {token}" for token in question.cells]
    marks = {"An asked cell": GRID.place(question.asked[0])}
    for cell, letter in zip(question.asked, LETTERS, strict=True):
        words[cell] = f"covered, asked as {letter}"
    if "covered" in words:
        marks["A covered cell"] = GRID.place(words.index("covered"))
    asked = [GRID.place(cell) for cell in question.asked]
    hint = "Give each lettered cell its chance of being a hazard."
    return Controls(
        composer=Composer(
            "chances", TOOL.name, "odds", "State odds", asked, hint, names=[*LETTERS]
        ),
        cells=GRID.in_rows(tuple(words)),
        status=_status(view),
        remarks=[_asking(question)],
        legend=Legend(
            marks,
            notes={f"Signals: {question.signal}": explain_signals(question.signal)},
        ),
    )
