"""What the player sees and is told, and the same with the hidden board drawn in."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, ClassVar

from phantom_gym.core.controls import Composer, Controls, Legend
from phantom_gym.core.drawing.shapes import Drawing, Label, Shape
from phantom_gym.core.facts import Cell
from phantom_gym.core.view import GridView, Tile
from phantom_gym.games.hazard_odds.rules import GRID, TOOL, WINNING_SCORE, Question
from phantom_gym.games.phantom.rules.briefing import explain_signals
from phantom_gym.games.phantom.rules.grid import members
from phantom_gym.games.phantom.rules.picture import CELL, COVERED_FILL, painter, skull, tile
from phantom_gym.games.phantom.rules.state import COVERED, chart_of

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

    question: Question
    steps_left: int
    hazards: int = 0
    """Where the hazards lie. Only the view of the true board has them, and the `stated` odds."""
    stated: Sequence[float] | None = None

    def tokens(self) -> list[list[str]]:
        return GRID.in_rows(self._marks(dict(zip(self.question.asked, LETTERS, strict=True))))

    def _marks(self, letters: dict[int, str]) -> tuple[str, ...]:
        marks = letters | dict.fromkeys(members(self.hazards), _HAZARD)
        return tuple(marks.get(cell, token) for cell, token in enumerate(self.question.cells))

    def status(self) -> dict[str, str]:
        return {
            "Hazards": str(self.question.hazards),
            "Covered cells": str(self.question.cells.count(COVERED)),
            "Steps left": str(self.steps_left),
        }

    def remarks(self) -> list[str]:
        named = zip(LETTERS, map(GRID.name, self.question.asked), strict=True)
        lines = ["Asked, in order: " + ", ".join(f"{letter}={place}" for letter, place in named)]
        if self.hazards:
            lines.append(f"True odds: {lettered(self.question.odds)}")
            lines += [f"Stated odds: {lettered(self.stated)}"] if self.stated else []
            lines.append(f"{_HAZARD}, or a skull, is a hazard.")
        return lines

    @property
    def text(self) -> str:
        status, *remarks = self.captions()
        chart = chart_of(GRID, self.question.signal).write(tuple(chain(*self.tokens())))
        return "\n".join([status, chart, *remarks])

    @property
    def data(self) -> dict[str, Any]:
        question = self.question
        return {
            "cells": GRID.in_rows(self._marks({})),
            "signal": question.signal,
            "hazards": question.hazards,
            "asked": [list(GRID.place(cell)) for cell in question.asked],
            "steps_left": self.steps_left,
            **({"odds": list(question.odds)} if self.hazards else {}),
        }

    def drawing(self) -> Drawing:
        return self.draw(CELL, self.captions())

    def paint(self, cell: Cell, token: str, x: int, y: int, size: int) -> Iterator[Shape]:
        question, here = self.question, cell[0] * GRID.cols + cell[1]
        across, down = x + size / 2, y + size / 2
        if here in question.asked:
            letter = LETTERS[question.asked.index(here)]
            yield tile(across, down, COVERED_FILL, _ASKED_INK, 3)
            if token == _HAZARD:
                yield Label(across - 15, down - 14, letter, 13, _ASKED_INK)
            else:
                yield Label(across, down, letter, 22, _ASKED_INK)
        else:
            yield from painter(question.cells, question.opened, 0, (), (), None)(here, across, down)
        if token == _HAZARD:
            yield from skull(across, down, _BONE, COVERED_FILL)

    def controls(self) -> Controls:
        controls, signal = super().controls(), self.question.signal
        asked = list(map(GRID.place, self.question.asked))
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


def briefing(question: Question, budget: int, picture: bool) -> str:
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
