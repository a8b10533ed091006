"""What the player sees and is told."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any

from phantom_gym.core.drawing.shapes import Drawing, numbered
from phantom_gym.core.view import View
from phantom_gym.games.concentration.rules import (
    CLEARED,
    FACE_DOWN,
    FACE_UP,
    POINTS_A_PAIR,
    ConcentrationOptions,
    Flips,
    Layout,
)


class TableView(View):
    __slots__ = ("budget", "last", "layout", "marks", "show_mismatch", "turns")

    game = "concentration"

    def __init__(
        self, layout: Layout, marks: str, last: Flips, turns: int, budget: int, show_mismatch: bool
    ) -> None:
        self.layout = layout
        self.marks = marks
        self.last = last
        self.turns = turns
        self.budget = budget
        self.show_mismatch = show_mismatch

    @property
    def face_up(self) -> int | None:
        return self.last[0][0] if len(self.last) == 1 else None

    @property
    def points(self) -> int:
        return self.marks.count(CLEARED) // 2 * POINTS_A_PAIR

    @property
    def text(self) -> str:
        pieces = _pieces(self.layout).copy()
        pieces[1::2] = self.marks
        return "".join(pieces) + self._status()

    @property
    def data(self) -> dict[str, Any]:
        places = self.layout.places
        return {
            "cells": self.layout.grid(self._tokens()),
            "last": [
                {"row": places[tile][0], "col": places[tile][1], "picture": picture}
                for tile, picture in self.last
            ],
            "points": self.points,
            "turns": self.turns,
            "steps_left": self.budget - self.turns,
        }

    def drawing(self) -> Drawing:
        return self._draw({})

    def _draw(self, backs: Mapping[int, str]) -> Drawing:
        from phantom_gym.games.concentration.display import draw

        return draw(self.layout, self.marks, dict(self.last), backs, self._status().splitlines())

    def _tokens(self) -> list[str]:
        tokens = list(self.marks)
        if self.face_up is not None:
            tokens[self.face_up] = str(self.last[0][1])
        return tokens

    def _status(self) -> str:
        last, names = self.last, self.layout.names
        face_up = f"{names[last[0][0]]} {last[0][1]}" if len(last) == 1 else "none"
        return (
            f"Face up: {face_up}\nLast outcome: {report(names, last)}\n"
            f"Points: {self.points}  Turns used: {self.turns} of {self.budget}"
        )


class AnnotatedView(TableView):
    """A view with pictures written on the backs of tiles: those remembered, or all of them."""

    __slots__ = ("_backs", "_misses")

    def __init__(
        self, view: TableView, pictures: Mapping[int, str], misses: list[tuple[int, int]]
    ) -> None:
        marks = view.marks
        super().__init__(view.layout, marks, view.last, view.turns, view.budget, view.show_mismatch)
        self._backs = {t: name for t, name in sorted(pictures.items()) if marks[t] != FACE_UP}
        self._misses = misses

    @property
    def text(self) -> str:
        tokens = self._tokens()
        for tile, picture in self._backs.items():
            tokens[tile] = f"-{picture}-" if tokens[tile] == CLEARED else f"[{picture}]"
        grid = _template(self.layout, max(map(len, tokens))) % tuple(tokens)
        legend = "A picture in [brackets] is on a face-down tile.\n" if self._backs else ""
        return grid + legend + self._status()

    @property
    def data(self) -> dict[str, Any]:
        places = self.layout.places
        known = [
            {"row": places[tile][0], "col": places[tile][1], "picture": picture}
            for tile, picture in self._backs.items()
        ]
        misses = [[list(places[a]), list(places[b])] for a, b in self._misses]
        return super().data | {"known": known, "mismatches": misses}

    def drawing(self) -> Drawing:
        return self._draw(self._backs)

    def _status(self) -> str:
        names = self.layout.names
        misses = "; ".join(f"{names[a]} and {names[b]}" for a, b in self._misses)
        return super()._status() + (f"\nKnown not to match: {misses}" if misses else "")


def report(names: tuple[str, ...], last: Flips) -> str:
    """The last outcome in words."""
    if len(last) < 2:
        return f"{names[last[0][0]]} {last[0][1]} was turned face up." if last else "none yet."
    (first, picture), (second, other) = last
    if picture is None:
        return f"{names[first]} and {names[second]} do not match; both are face down again."
    ending = "match, and are cleared"
    if picture != other:
        ending = "do not match; both are face down again"
    return f"{names[first]} {picture} and {names[second]} {other} {ending}."


@cache
def _template(layout: Layout, token_width: int) -> str:
    """The labelled grid, with a `%s` for each tile."""
    width = max(token_width, len(str(layout.cols - 1)))
    slot = f"%{width}s" if width > 1 else "%s"
    lines = [("", numbered(layout.cols))]
    lines += zip(numbered(layout.rows), layout.grid([slot] * len(layout.places)), strict=True)
    return "".join(
        " ".join([name.rjust(2), *(t if t == slot else t.rjust(width) for t in tokens)]) + "\n"
        for name, tokens in lines
    )


@cache
def _pieces(layout: Layout) -> list[str]:
    """The labelled grid, with a tile at every second piece. It fills twice as fast as `%s`."""
    return re.split(f"([{FACE_DOWN}])", _template(layout, 1) % ((FACE_DOWN,) * len(layout.places)))


def briefing(options: ConcentrationOptions, picture: bool = False) -> str:
    marks = (
        "a dark tile is face down, the light one is face up, a tick marks a cleared tile, and a "
        "dot a position with no tile. A tile's picture is written as a word"
        if picture
        else "? is a face-down tile, * the face-up tile, - a cleared tile, and . a position with "
        "no tile"
    )
    pairs = options.pairs
    shown = (
        "The last outcome names both pictures, but only until your next flip."
        if options.show_mismatch
        else "You are then told only that they differ: the second picture is never named."
    )
    return (
        f"You are playing Concentration. {2 * pairs} tiles lie face down, and each of {pairs} "
        "pictures is on exactly two of them. Tiles never move. Clear all the pairs in as few "
        f"turns as you can; you have {options.budget}.\n\n"
        f"A position is (row,col), both counted from 0 at the top left. On the board, {marks}.\n\n"
        "Each turn you flip one face-down tile. A first flip stays face up, and you see its "
        "picture. The next flip is compared with it at once. A match clears both tiles, for "
        f"{POINTS_A_PAIR} points. A mismatch turns both face down. {shown}\n\n"
        "Flipping a cleared tile, the face-up tile or a position with no tile is rejected, and "
        "still costs the turn."
    )
