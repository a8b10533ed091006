"""What the player sees and is told, in words, in shapes and in the browser."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from phantom_gym.core.drawing.shapes import Drawing
from phantom_gym.core.view import View
from phantom_gym.games.concentration.rules import CLEARED, FACE_DOWN, FACE_UP, Layout, face_down
from phantom_gym.games.shifting_pairs.rules import Swap, Table, rounds_for, swaps_for

if TYPE_CHECKING:
    from phantom_gym.core.controls import Controls


@dataclass(frozen=True, slots=True)
class PairsView(View):
    game = "shifting-pairs"

    layout: Layout
    marks: str
    """For each tile: face down, face up or cleared."""
    shown: Mapping[int, str]
    """The pictures in view, each where its tile lies after `swaps`."""
    swaps: tuple[Swap, ...]
    was_refused: bool
    steps_left: int

    @property
    def face_up(self) -> int | None:
        return self.marks.index(FACE_UP) if FACE_UP in self.marks else None

    @property
    def face_down(self) -> list[int]:
        return face_down(self.marks)

    @property
    def text(self) -> str:
        rows = (
            f"row {row}: " + " ".join(f"{col}={at}" for col, at in enumerate(tokens) if at != ".")
            for row, tokens in enumerate(self._cells())
        )
        return "\n".join([*rows, *self._news(), self._progress()])

    @property
    def data(self) -> dict[str, Any]:
        places = self.layout.places
        return {
            "cells": self._cells(),
            "face_up": None if self.face_up is None else list(places[self.face_up]),
            "swaps": [[list(places[tile]) for tile in swap] for swap in self.swaps],
            "steps_left": self.steps_left,
        }

    def drawing(self) -> Drawing:
        from phantom_gym.games.concentration.display import draw

        edged = {tile: None for swap in self.swaps for tile in swap}
        turned = {} if self.face_up is None else {self.face_up: self.shown[self.face_up]}
        status = [*self._news(), self._progress()]
        return draw(
            self.layout, self.marks, edged | turned, self.shown, status, "face up or just swapped"
        )

    def controls(self) -> "Controls":
        from phantom_gym.core.controls import Controls
        from phantom_gym.games.concentration.display import cells_in_words, flipping, tile_legend

        layout, marks = self.layout, self.marks
        return Controls(
            cells=cells_in_words(layout, marks, tuple(self.shown.items())),
            modes=[flipping(layout, marks, "Click the partner of the face-up tile.")],
            status={"Pairs": self._pairs_cleared(), "Steps left": str(self.steps_left)},
            remarks=self._news(),
            legend=tile_legend(layout, "Face up: find its partner", "Just swapped", None),
            fleeting=[layout.places[tile] for tile in self.shown if marks[tile] == FACE_DOWN],
        )

    def _cells(self) -> list[list[str]]:
        return self.layout.grid([self.shown.get(tile, at) for tile, at in enumerate(self.marks)])

    def _news(self) -> list[str]:
        names = self.layout.names
        lines = ["Nothing has changed."] if self.was_refused else []
        if self.swaps:
            couples = ", ".join(f"{names[one]}<->{names[other]}" for one, other in self.swaps)
            lines.append(f"Swapped, in this order: {couples}")
            if len(self.shown) > 1:
                lines.append("The pictures are shown where their tiles lie after these swaps.")
        if self.face_up is not None:
            lines.append(f"Face up: {names[self.face_up]} {self.shown[self.face_up]}")
        return lines

    def _pairs_cleared(self) -> str:
        return f"{self.marks.count(CLEARED) // 2} of {rounds_for(self.layout.pairs)}"

    def _progress(self) -> str:
        return f"Pairs cleared: {self._pairs_cleared()}. Steps left: {self.steps_left}."


def observe(table: Table, budget: int) -> PairsView:
    now = table.round
    shown = {} if now is None else {now.face_up: table.pictures[now.face_up]}
    return PairsView(
        table.board.deal.layout,
        table.marks,
        shown if table.steps else table.pictures,
        now.swaps if now is not None and table.is_new_round else (),
        not table.is_new_round and table.end != "lost",
        budget - table.steps,
    )


def briefing(pairs: int, budget: int, picture: bool = False) -> str:
    marks = (
        "The numbers along the edges name the rows and columns. A tile's picture is written on it "
        "as a word. A dark tile is face down, the light one is face up, and a tick marks a cleared "
        "one. The swaps are listed under the board."
        if picture
        else "Each row of the board lists col=tile, where a tile is its picture, ? if it is face "
        "down, or - if it is cleared."
    )
    swaps, rounds = swaps_for(pairs), rounds_for(pairs)
    swapping = "1 swap" if swaps == 1 else f"{swaps} swaps, one after another"
    return (
        f"You are playing Shifting Pairs. There are {2 * pairs} tiles, and each of {pairs} "
        "pictures is on exactly two of them. Only the first view shows all the pictures.\n\n"
        "In each round the game turns one tile face up, at random. Flip its partner: the other "
        "tile with that picture. A mismatch loses at once. A match clears both tiles. Then the "
        f"game makes {swapping}, and only then turns the next tile. In a swap, written "
        "(0,1)<->(2,0), the face-down tiles at two positions change places. A tile can be swapped "
        "more than once. Swaps are announced only once.\n\n"
        f"Clear {rounds} pairs to win, which scores 1. Any other end scores half the share of "
        f"those that you cleared. You have {budget} steps, and each call uses one. A call that "
        "names no face-down tile is refused; nothing changes, and neither pictures nor swaps are "
        "shown again.\n\n"
        f"A position is (row,col), both counted from 0 at the top left. {marks}"
    )
