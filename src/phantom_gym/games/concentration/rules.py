"""Concentration's options, deals and flips."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from random import Random
from typing import NamedTuple

from phantom_gym.core.chance import sample
from phantom_gym.core.errors import Refusal, quote
from phantom_gym.core.options import Options, option
from phantom_gym.core.tools import COL, ROW, Action, Tool
from phantom_gym.core.turn_game import bad_board

FACE_DOWN, FACE_UP, CLEARED = "?", "*", "-"
POINTS_A_PAIR = 100

USUAL_PAIRS, MAX_PAIRS = 11, 200

FLIP = Tool(
    "flip",
    "Turns one face-down tile face up.",
    (replace(ROW, example=0), replace(COL, example=1)),
)

_USUAL_PATTERN = (
    ".##.##.",
    "#.....#",
    "#.#.#.#",
    ".#...#.",
    "#.#.#.#",
    "#.....#",
    ".##.##.",
)


@dataclass(frozen=True, kw_only=True)
class ConcentrationOptions(Options):
    pairs: int = option(USUAL_PAIRS, "How many pairs are dealt.", ge=2, le=MAX_PAIRS)
    show_mismatch: bool = option(
        True, "Whether both pictures are named after a mismatch. If false, neither is."
    )

    @property
    def budget(self) -> int:
        return self.max_steps or self._scaled(80)

    @property
    def notepad_size(self) -> int:
        return max(1000, self._scaled(1000))

    def _scaled(self, usual: int) -> int:
        return -(-usual * self.pairs // USUAL_PAIRS)


class TileLayout:
    """Where the tiles lie, which depends only on their number. They count in reading order."""

    def __init__(self, pattern: tuple[str, ...]) -> None:
        self.pattern = pattern
        self.rows, self.cols = len(pattern), len(pattern[0])
        self.places = tuple(
            (row, col)
            for row, line in enumerate(pattern)
            for col, mark in enumerate(line)
            if mark == "#"
        )
        self.pairs = len(self.places) // 2
        self.tile_at = {place: tile for tile, place in enumerate(self.places)}
        self.names = tuple(f"({row},{col})" for row, col in self.places)
        self.tile_named = {name: tile for tile, name in enumerate(self.names)}

    def flip(self, tile: int) -> Action:
        row, col = self.places[tile]
        return Action("flip", {"row": row, "col": col})

    def tile_of(self, flip: Action) -> int:
        """The tile of an accepted call."""
        return self.tile_at[flip.arguments["row"], flip.arguments["col"]]

    def grid(self, tokens: Iterable[str]) -> list[list[str]]:
        """One token for each tile, laid out in rows, with `.` where no tile lies."""
        rest = iter(tokens)
        return [[next(rest) if mark == "#" else "." for mark in line] for line in self.pattern]


@cache
def layout_for(pairs: int) -> TileLayout:
    return TileLayout(_USUAL_PATTERN) if pairs == USUAL_PAIRS else compact_layout(pairs)


@cache
def compact_layout(pairs: int) -> TileLayout:
    """Nearly a square, in which only the last row may be short."""
    tiles = 2 * pairs
    cols = math.isqrt(tiles - 1) + 1
    rows = ("#" * min(cols, tiles - start) for start in range(0, tiles, cols))
    return TileLayout(tuple(row.ljust(cols, ".") for row in rows))


Flips = tuple[tuple[int, str | None], ...]
"""The tiles of one outcome, each with its picture if that is named."""


class Deal(NamedTuple):
    layout: TileLayout
    pictures: tuple[str, ...]


class Tiles(NamedTuple):
    marks: str
    """For each tile: face down, face up or cleared."""
    last: Flips = ()
    """The last outcome. If it has only one tile, that is face up."""
    seen: int = 0
    """A bit for each tile whose picture was shown, not counting the face-up tile's present flip."""
    cleared: int = 0
    reflips: int = 0


def face_down(marks: str) -> list[int]:
    return [tile for tile, mark in enumerate(marks) if mark == FACE_DOWN]


def flip(deal: Deal, tiles: Tiles, row: int, col: int, show_mismatch: bool) -> Tiles:
    marks, last, seen, cleared, reflips = tiles
    tile = deal.layout.tile_at.get((row, col))
    if tile is None:
        raise Refusal(f"Rejected: there is no tile at ({quote(row)},{quote(col)}).")
    if marks[tile] != FACE_DOWN:
        problem = "cleared" if marks[tile] == CLEARED else "face up"
        raise Refusal(f"Rejected: the tile at ({row},{col}) is already {problem}.")
    flipped = tile, deal.pictures[tile]
    if len(last) != 1:
        marks, last = marks[:tile] + FACE_UP + marks[tile + 1 :], (flipped,)
    else:
        first, picture = last[0]
        last += (flipped,)
        if picture == flipped[1]:
            marks = marks[:tile] + CLEARED + marks[tile + 1 :]
            marks, cleared = marks.replace(FACE_UP, CLEARED), cleared + 1
        else:
            marks = marks.replace(FACE_UP, FACE_DOWN)
            reflips += (seen >> first & 1) + (seen >> tile & 1)
            seen |= 1 << first | show_mismatch << tile
            if not show_mismatch:
                last = (first, None), (tile, None)
    return tuple.__new__(Tiles, (marks, last, seen, cleared, reflips))  # Quicker than Tiles(...).


PICTURE_NAME = "[a-z]{1,6}"

# A deal of n pairs takes the first n. Their order is part of what a seed means.
_PICTURES = """
    owl fox bell kite moon drum leaf ship apple crown tent anchor ant axe bag ball banana barn
    basket bat bear bed bee belt bench bike boat bone book boot bottle bowl box bread brick bridge
    broom brush bucket bus button cactus cake camel camera candle canoe car carrot castle cat chain
    chair cheese cherry clock cloud coat coin comb comet cow crab cup deer desk dice dog doll door
    dragon duck eagle egg fan fence fern fire fish flag flute fork frog gate ghost glove goat goose
    grape guitar hammer harp hat heart helmet hook horse house igloo jar jeep kettle knife koala
    ladder lamp lemon lion lizard lock magnet mango mask medal melon mirror monkey moose mouse nail
    needle nest oar olive onion otter oven panda parrot peach pear pencil piano pig pillow pipe
    pizza plane plum potato purse rabbit radio rake ring river robot rocket rope rose ruler saddle
    saw scarf seal shark sheep shell shield shirt shovel skate sled snail snake sock sofa spider
    spoon squid stamp star stool sun swan sword taxi teapot tiger tomato tooth torch tower train
    tree truck tulip turtle vase violin wagon wallet walrus wasp whale wheel window wolf worm yak
    zebra acorn arrow badge
"""


def generate(pairs: int, rng: Random) -> Deal:
    pictures = sample(rng, _PICTURES.split()[:pairs] * 2, 2 * pairs)
    return Deal(layout_for(pairs), tuple(pictures))


@dataclass(frozen=True)
class StoredDeal:
    cells: list[list[str]]


def read_deal(cells: list[list[str]], layout: TileLayout, setting: str) -> Deal:
    """The deal in a stored board's cells. `setting` words the option that chose the layout."""
    pictures = [token for row in cells for token in row if token != "."]
    if len(pictures) != len(layout.places):
        raise bad_board(f"it has {len(pictures)} tiles, but {setting}")
    for picture in pictures:
        if not re.fullmatch(PICTURE_NAME, picture):
            raise bad_board(f"a picture is 1 to 6 letters from a to z; got {quote(picture)}")
    if cells != layout.grid(pictures):
        raise bad_board(f"its tiles must lie on the pattern {' '.join(layout.pattern)}")
    for picture, count in Counter(pictures).items():
        if count != 2:
            raise bad_board(f"each picture must be on 2 tiles, but {picture} is on {count}")
    return Deal(layout, tuple(pictures))
