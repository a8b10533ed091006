"""What the player sees and is told. A tile's picture is drawn as its name."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Self

from phantom_gym.core import drawing
from phantom_gym.core.controls import Controls, Legend
from phantom_gym.core.drawing import INK, Circle, Drawing, Label, Line, Polygon, Rect, Shape, placed
from phantom_gym.core.facts import Cell
from phantom_gym.core.tools import Action
from phantom_gym.core.view import GridView
from phantom_gym.games.concentration import rules
from phantom_gym.games.concentration.rules import CLEARED, FACE_DOWN, FACE_UP, Flips, TileLayout
from phantom_gym.games.stored import TextGrid

_WORDS = {FACE_DOWN: "face down", FACE_UP: "face up", CLEARED: "cleared"}

_MISMATCH = "The last mismatch, until your next flip"
_SIZE = 56
_TICK = (0.34, 0.51), (0.46, 0.63), (0.67, 0.38)
_DIAMOND = (0.5, 0.16), (0.84, 0.5), (0.5, 0.84), (0.16, 0.5)
_BACK, _HIGHLIGHT, _GREEN = "#4338ca", "#d97706", "#15803d"


def draw(
    layout: TileLayout,
    marks: str,
    last: Mapping[int, str | None],
    backs: Mapping[int, str],
    status: list[str],
    thick_edge: str = "in the last outcome",
) -> Drawing:
    """`last` holds the tiles with a thick edge; `backs`, the pictures to write on backs."""

    def paint(row: int, col: int, x: int, y: int) -> Iterator[Shape]:
        tile = layout.tile_at.get((row, col))
        if tile is None:
            yield Circle(x + _SIZE / 2, y + _SIZE / 2, 2, "#cbd5e1")
        elif marks[tile] == FACE_UP:
            yield from (_card(x, y, "#fffbeb", None), _name(x, y, str(last[tile]), INK))
        elif marks[tile] == CLEARED:
            yield _card(x, y, "#f0fdf4", None if tile in last else "#bbdfc6")
            if tile in backs:
                yield Line(placed(x + 14, y + 29, _SIZE / 2, *_TICK), _GREEN, 2)
                yield _name(x, y, backs[tile], _GREEN)
            else:
                yield Line(placed(x, y, _SIZE, *_TICK), _GREEN, 3)
        else:
            yield _card(x, y, _BACK, None if tile in last else "#312e81")
            if picture := backs.get(tile) or last.get(tile):
                yield _name(x, y, picture, "#ffffff")
            else:
                yield Polygon(placed(x, y, _SIZE, *_DIAMOND), "#6366f1")
                yield Label(x + _SIZE / 2, y + _SIZE / 2, "?", 20, "#ffffff")

    legend = f"Dark: face down. Light: face up. Tick: cleared. Thick edge: {thick_edge}."
    names = drawing.numbered(layout.rows), drawing.numbered(layout.cols)
    return drawing.draw_board(*names, _SIZE, paint, [*status, legend])


def _card(x: int, y: int, fill: str, edge: str | None) -> Shape:
    """With no `edge` of its own, it gets the thick one."""
    return Rect(x + 2, y + 2, _SIZE - 4, _SIZE - 4, fill, edge or _HIGHLIGHT, 8, 1 if edge else 3)


def _name(x: int, y: int, picture: str, fill: str) -> Shape:
    return Label(x + _SIZE / 2, y + _SIZE / 2, picture, min(16, 72 // len(picture)), fill)


def cells_in_words(layout: TileLayout, marks: str, shown: Flips) -> list[list[str]]:
    words = [_WORDS[mark] for mark in marks]
    for tile, picture in shown:
        words[tile] += f", {picture}" if picture else ""
    return [["no tile" if at == "." else at for at in row] for row in layout.grid(words)]


def tile_legend(layout: TileLayout, face_up: str, edged: str, picture: str | None) -> Legend:
    """A legend with these meanings for a face-up tile, and an edged one that shows `picture`."""
    marks = (FACE_DOWN + FACE_UP + FACE_DOWN + CLEARED).ljust(len(layout.places), FACE_DOWN)
    sheet = draw(layout, marks, {1: "abc", 2: picture}, {}, [])
    meanings = ["Face down", face_up, edged, "Cleared"]
    return Legend(dict(zip(meanings, layout.places, strict=False)), sheet)


@dataclass(slots=True, eq=False)
class TableView(GridView):
    game = "concentration"
    click_words = "Flip", "Click a face-down tile to flip it."

    layout: TileLayout
    marks: str
    last: Flips
    turns: int
    budget: int
    show_mismatch: bool
    backs: Mapping[int, str] | None = None
    """Pictures to write on the backs of tiles. A player's own view has none, and no `misses`."""
    misses: Sequence[tuple[int, int]] = ()

    def annotated(self, pictures: Mapping[int, str], misses: Iterable[tuple[int, int]]) -> Self:
        """The same view, with the pictures and mismatches that are remembered, or with all."""
        backs = {t: name for t, name in sorted(pictures.items()) if self.marks[t] != FACE_UP}
        return replace(self, backs=backs, misses=sorted(misses))

    @property
    def face_up(self) -> int | None:
        return self.last[0][0] if len(self.last) == 1 else None

    @property
    def points(self) -> int:
        return self.marks.count(CLEARED) // 2 * rules.POINTS_A_PAIR

    @property
    def text(self) -> str:
        if self.backs is None:
            return f"{_text_grid(self.layout, 1).write(self.marks)}\n{self._status()}"
        tokens = self._tokens()
        for tile, picture in self.backs.items():
            tokens[tile] = f"-{picture}-" if tokens[tile] == CLEARED else f"[{picture}]"
        grid = _text_grid(self.layout, max(map(len, tokens))).write(tokens)
        legend = "A picture in [brackets] is on a face-down tile.\n" if self.backs else ""
        return f"{grid}\n{legend}{self._status()}"

    @property
    def data(self) -> dict[str, Any]:
        places = self.layout.places

        def listed(tiles: Iterable[tuple[int, str | None]]) -> list[dict[str, Any]]:
            return [{"row": places[t][0], "col": places[t][1], "picture": at} for t, at in tiles]

        data = {
            "cells": self.tokens(),
            "last": listed(self.last),
            "points": self.points,
            "turns": self.turns,
            "steps_left": self.budget - self.turns,
        }
        if self.backs is None:
            return data
        misses = [[list(places[a]), list(places[b])] for a, b in self.misses]
        return data | {"known": listed(self.backs.items()), "mismatches": misses}

    def drawing(self) -> Drawing:
        status = self._status().splitlines()
        return draw(self.layout, self.marks, dict(self.last), self.backs or {}, status)

    def tokens(self) -> list[list[str]]:
        return self.layout.grid(self._tokens())

    def clicks(self) -> dict[Cell, Action]:
        layout = self.layout
        return {layout.places[tile]: layout.flip(tile) for tile in rules.face_down(self.marks)}

    def status(self) -> dict[str, str]:
        return {
            "Pairs": f"{self.marks.count(CLEARED) // 2} of {self.layout.pairs}",
            "Points": str(self.points),
            "Turns left": str(self.budget - self.turns),
        }

    def controls(self) -> Controls:
        layout, marks = self.layout, self.marks
        return replace(
            super(TableView, self).controls(),
            cells=cells_in_words(layout, marks, self.last),
            legend=tile_legend(layout, "Face up", _MISMATCH, "xyz" if self.show_mismatch else None),
            fleeting=[layout.places[tile] for tile, _ in self.last if marks[tile] == FACE_DOWN],
        )

    def _tokens(self) -> list[str]:
        tokens = list(self.marks)
        if self.face_up is not None:
            tokens[self.face_up] = str(self.last[0][1])
        return tokens

    def _status(self) -> str:
        last, names = self.last, self.layout.names
        face_up = f"{names[last[0][0]]} {last[0][1]}" if len(last) == 1 else "none"
        status = (
            f"Face up: {face_up}\nLast outcome: {report(names, last)}\n"
            f"Points: {self.points}  Turns used: {self.turns} of {self.budget}"
        )
        if self.misses:
            misses = "; ".join(f"{names[a]} and {names[b]}" for a, b in self.misses)
            status += f"\nKnown not to match: {misses}"
        return status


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
def _text_grid(layout: TileLayout, width: int) -> TextGrid:
    rows = [f"{row:>2}" for row in range(layout.rows)]
    return TextGrid(rows, drawing.numbered(layout.cols), width, layout.pattern)


def briefing(options: rules.ConcentrationOptions, picture: bool) -> str:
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
        f"{rules.POINTS_A_PAIR} points. A mismatch turns both face down. {shown}\n\n"
        "Flipping a cleared tile, the face-up tile or a position with no tile is rejected, and "
        "still costs the turn."
    )
