"""Deals from seeds, and from stored boards."""

import re
from collections import Counter
from collections.abc import Mapping
from random import Random
from typing import Any

from phantom_gym.core.chance import sample
from phantom_gym.core.errors import quote
from phantom_gym.games.concentration.rules import Deal, Layout, layout_for
from phantom_gym.games.stored import bad_board, board_fields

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


def dump(deal: Deal) -> dict[str, Any]:
    return {"cells": deal.layout.grid(list(deal.pictures))}


def load(data: Mapping[str, Any], pairs: int) -> Deal:
    (cells,) = board_fields(data, "cells")
    return read_deal(cells, layout_for(pairs), f"the option pairs is {pairs}")


def read_deal(cells: Any, layout: Layout, setting: str) -> Deal:
    """The deal in a stored board's cells. `setting` words the option that chose the layout."""
    if not isinstance(cells, list) or not all(isinstance(row, list) for row in cells):
        raise bad_board(f"cells must be a list of rows, each a list; got {quote(cells)}")
    pictures = [token for row in cells for token in row if token != "."]
    if len(pictures) != len(layout.places):
        raise bad_board(f"it has {len(pictures)} tiles, but {setting}")
    for picture in pictures:
        if not isinstance(picture, str) or not re.fullmatch(PICTURE_NAME, picture):
            raise bad_board(f"a picture is 1 to 6 letters from a to z; got {quote(picture)}")
    if cells != layout.grid(pictures):
        raise bad_board(f"its tiles must lie on the pattern {' '.join(layout.pattern)}")
    for picture, count in Counter(pictures).items():
        if count != 2:
            raise bad_board(f"each picture must be on 2 tiles, but {picture} is on {count}")
    return Deal(layout, tuple(pictures))
