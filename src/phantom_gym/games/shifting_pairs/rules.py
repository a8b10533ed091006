"""The boards of Shifting Pairs, how their tiles move, and what the player is shown."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from random import Random
from typing import Any

from phantom_gym.core.chance import pick, sample
from phantom_gym.core.controls import Controls
from phantom_gym.core.drawing import Drawing
from phantom_gym.core.facts import Cell, cell_name
from phantom_gym.core.tools import Action
from phantom_gym.core.turn_game import bad_board
from phantom_gym.core.view import GridView
from phantom_gym.games.concentration.rules import (
    CLEARED,
    FACE_DOWN,
    FACE_UP,
    TileLayout,
    compact_layout,
    read_deal,
)
from phantom_gym.games.concentration.view import cells_in_words, draw, tile_legend
from phantom_gym.games.ladder import ROUNDS

Swap = tuple[Cell, Cell]
Pictures = Mapping[Cell, str]

# A deal of n pairs takes the first n, so their order is part of what a seed means. No two are one
# letter apart, or begin with the same three letters.
_PICTURES = """
    owl fox ant bed cup egg gem hat ink jar key log map net pig sun van web yak zip axe bus toy drum
    kite moon leaf ship bell frog lamp ring tent wolf duck fish harp lion rose sofa taxi crab desk
    vase worm star milk comb door flag gift kiwi mask oven pear seal swan tree yoyo barn cake coin
    dice fern goat hook iron mule nail plum sock tuba wand bike claw dove fork hive jeep knot lime
    moth apple arrow acorn badge bench bread brick broom camel canoe chair cloud crown eagle fence
    flute ghost glove grape heart horse igloo knife koala lemon mango medal olive onion otter panda
    piano pizza plane purse radio river robot ruler scarf shark sheep skate snake spoon squid stool
    sword tiger tooth torch tower train truck tulip wagon whale wheel zebra angel banjo bison cabin
    cobra daisy donut easel fairy gecko hippo honey jelly kayak llama pasta quilt raven rhino salad
    sloth straw sushi table watch yacht anchor basket bottle bucket cactus carrot castle cheese
    dragon guitar hammer helmet kettle ladder
"""


@dataclass(frozen=True)
class PairsBoard:
    """Only one flip goes on to the next round, so all rounds can be fixed in advance."""

    cells: list[list[str]]
    """The pictures as they are dealt, with `.` where no tile lies."""
    face_up: tuple[Cell, ...]
    """The tile that each round turns face up."""
    swaps: tuple[tuple[Swap, ...], ...]
    """The swaps that open each round."""


def rounds_for(pairs: int) -> int:
    """The number of rounds. The last pair is never asked for, since it would come free."""
    return min(ROUNDS, pairs - 1)


def swaps_for(pairs: int) -> int:
    return pairs // 4


def swapped(pictures: Pictures, swaps: Iterable[Swap]) -> dict[Cell, str]:
    """Where these pictures lie after the swaps. Tiles may be missing, as in a partial memory."""
    moved = dict(pictures)
    for one, other in swaps:
        first, second = moved.pop(one, None), moved.pop(other, None)
        if first is not None:
            moved[other] = first
        if second is not None:
            moved[one] = second
    return moved


def without_pair(pictures: Pictures, tile: Cell) -> dict[Cell, str]:
    cleared = pictures[tile]
    return {other: picture for other, picture in pictures.items() if picture != cleared}


def generate(pairs: int, rng: Random) -> PairsBoard:
    """Swaps and turned tiles are drawn uniformly, and never with an eye on the pictures.

    Any preference, even against swapping a tile with its partner, would tell something of them.
    """
    layout, dealt = compact_layout(pairs), sample(rng, _PICTURES.split()[:pairs] * 2, 2 * pairs)
    pictures = dict(zip(layout.places, dealt, strict=True))
    face_up: list[Cell] = []
    swaps: list[tuple[Swap, ...]] = []
    for _ in range(rounds_for(pairs)):
        tiles = [tile for tile in layout.places if tile in pictures]
        couples = (sample(rng, tiles, 2) for _ in range(swaps_for(pairs) if swaps else 0))
        swaps.append(tuple((one, other) for one, other in couples))
        face_up.append(pick(rng, tiles))
        pictures = without_pair(swapped(pictures, swaps[-1]), face_up[-1])
    return PairsBoard(layout.grid(dealt), tuple(face_up), tuple(swaps))


def check_board(board: PairsBoard, pairs: int) -> None:
    layout, rounds = compact_layout(pairs), rounds_for(pairs)
    deal = read_deal(board.cells, layout, f"this level has {2 * pairs}")
    pictures = dict(zip(layout.places, deal.pictures, strict=True))
    if len(board.face_up) != rounds or len(board.swaps) != rounds:
        raise bad_board(f"face_up and swaps must each be a list of length {rounds}")
    for number, (face_up, swaps) in enumerate(zip(board.face_up, board.swaps, strict=True), 1):
        if len(swaps) != (count := swaps_for(pairs) if number > 1 else 0):
            raise bad_board(f"the swaps of round {number} must be a list of length {count}")
        for tile in (*(tile for swap in swaps for tile in swap), face_up):
            if tile not in pictures:
                raise bad_board(
                    f"round {number} names {list(tile)}, which is not the [row, col] of a tile "
                    "that is still on the table"
                )
        if twice := [one for one, other in swaps if one == other]:
            raise bad_board(f"round {number} swaps {cell_name(twice[0])} with itself")
        pictures = without_pair(swapped(pictures, swaps), face_up)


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
