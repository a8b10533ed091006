"""What the player sees and is told, in words, in shapes and in the browser."""

from dataclasses import dataclass, replace
from typing import Any

from phantom_gym.core.controls import Controls
from phantom_gym.core.drawing.shapes import Drawing
from phantom_gym.core.facts import Cell, cell_name
from phantom_gym.core.tools import Action
from phantom_gym.core.view import GridView
from phantom_gym.games.concentration.rules import CLEARED, FACE_DOWN, FACE_UP, TileLayout
from phantom_gym.games.concentration.view import cells_in_words, draw, tile_legend
from phantom_gym.games.shifting_pairs.rules import Pictures, Swap, rounds_for, swaps_for


def flip(tile: Cell) -> Action:
    return Action("flip", {"row": tile[0], "col": tile[1]})


@dataclass(frozen=True)
class PairsView(GridView):
    game = "shifting-pairs"
    click_words = "Flip", "Click the partner of the face-up tile."

    layout: TileLayout
    left: frozenset[Cell]
    """The tiles that are not cleared."""
    face_up: Cell | None
    shown: Pictures
    """The pictures in view, each where its tile lies after `swaps`."""
    swaps: tuple[Swap, ...]
    was_refused: bool
    steps_left: int

    @property
    def face_down(self) -> list[Cell]:
        return [tile for tile in self.layout.places if tile in self.left and tile != self.face_up]

    def tokens(self) -> list[list[str]]:
        shown, left, places = self.shown, self.left, self.layout.places
        return self.layout.grid(
            [shown.get(tile) or (FACE_DOWN if tile in left else CLEARED) for tile in places]
        )

    def clicks(self) -> dict[Cell, Action]:
        return {tile: flip(tile) for tile in self.face_down}

    def status(self) -> dict[str, str]:
        pairs = self.layout.pairs
        cleared = f"{pairs - len(self.left) // 2} of {rounds_for(pairs)}"
        return {"Pairs": cleared, "Steps left": str(self.steps_left)}

    def remarks(self) -> list[str]:
        lines = ["Nothing has changed."] if self.was_refused else []
        if self.swaps:
            couples = ", ".join(f"({a},{b})<->({c},{d})" for (a, b), (c, d) in self.swaps)
            lines.append(f"Swapped, in this order: {couples}")
            if len(self.shown) > 1:
                lines.append("The pictures are shown where their tiles lie after these swaps.")
        if self.face_up is not None:
            lines.append(f"Face up: {cell_name(self.face_up)} {self.shown[self.face_up]}")
        return lines

    def captions(self) -> list[str]:
        progress = "Pairs cleared: {}. Steps left: {}.".format(*self.status().values())
        return [*self.remarks(), progress]

    @property
    def text(self) -> str:
        rows = (
            f"row {row}: " + " ".join(f"{col}={at}" for col, at in enumerate(tokens) if at != ".")
            for row, tokens in enumerate(self.tokens())
        )
        return "\n".join([*rows, *self.captions()])

    @property
    def data(self) -> dict[str, Any]:
        return {
            "cells": self.tokens(),
            "face_up": self.face_up and list(self.face_up),
            "swaps": [list(map(list, swap)) for swap in self.swaps],
            "steps_left": self.steps_left,
        }

    def drawing(self) -> Drawing:
        (marks, shown), number = self._by_number(), self.layout.tile_at
        turned = {number[self.face_up]: self.shown[self.face_up]} if self.face_up else {}
        edged = {number[tile]: None for swap in self.swaps for tile in swap} | turned
        return draw(self.layout, marks, edged, shown, self.captions(), "face up or just swapped")

    def controls(self) -> Controls:
        marks, shown = self._by_number()
        return replace(
            super().controls(),
            cells=cells_in_words(self.layout, marks, tuple(shown.items())),
            legend=tile_legend(self.layout, "Face up: find its partner", "Just swapped", None),
            fleeting=[tile for tile in self.shown if tile != self.face_up],
        )

    def _by_number(self) -> tuple[str, dict[int, str]]:
        """The marks and the pictures in view, as Concentration draws them."""
        layout, marks = self.layout, dict.fromkeys(self.left, FACE_DOWN)
        marks |= {self.face_up: FACE_UP} if self.face_up else {}
        shown = {layout.tile_at[tile]: picture for tile, picture in self.shown.items()}
        return "".join(marks.get(tile, CLEARED) for tile in layout.places), shown


def briefing(pairs: int, budget: int, picture: bool) -> str:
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
