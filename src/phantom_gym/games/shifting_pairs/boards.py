"""Boards from seeds, and from stored boards."""

from collections.abc import Mapping
from random import Random
from typing import Any

from phantom_gym.core.chance import pick, sample
from phantom_gym.core.errors import quote
from phantom_gym.games.concentration.boards import read_deal
from phantom_gym.games.concentration.rules import Deal, Layout, compact_layout
from phantom_gym.games.ladder import PAIRS
from phantom_gym.games.shifting_pairs.rules import (
    Board,
    Round,
    rounds_for,
    swapped,
    swaps_for,
    without_pair,
)
from phantom_gym.games.stored import bad_board, board_fields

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


def generate(level: int, rng: Random) -> Board:
    """Swaps and turned tiles are drawn uniformly, and never with an eye on the pictures.

    Any preference, even against swapping a tile with its partner, would tell something of them.
    """
    pairs = PAIRS[level - 1]
    dealt = tuple(sample(rng, _PICTURES.split()[:pairs] * 2, 2 * pairs))
    pictures = dict(enumerate(dealt))
    rounds: list[Round] = []
    for _ in range(rounds_for(pairs)):
        tiles = sorted(pictures)
        couples = (sample(rng, tiles, 2) for _ in range(swaps_for(pairs) if rounds else 0))
        swaps = tuple((one, other) for one, other in couples)
        rounds.append(Round(swaps, pick(rng, tiles)))
        pictures = without_pair(swapped(pictures, swaps), rounds[-1].face_up)
    return Board(Deal(compact_layout(pairs), dealt), tuple(rounds))


def dump(board: Board) -> dict[str, Any]:
    layout = board.deal.layout
    return {
        "cells": layout.grid(list(board.deal.pictures)),
        "face_up": [list(layout.places[face_up]) for _, face_up in board.rounds],
        "swaps": [
            [[list(layout.places[tile]) for tile in swap] for swap in swaps]
            for swaps, _ in board.rounds
        ],
    }


def load(data: Mapping[str, Any], level: int) -> Board:
    cells, turned, swaps = board_fields(data, "cells", "face_up", "swaps")
    pairs = PAIRS[level - 1]
    deal = read_deal(cells, compact_layout(pairs), f"the option level is {level}, for {2 * pairs}")
    _check_length(turned, rounds_for(pairs), "face_up")
    _check_length(swaps, rounds_for(pairs), "swaps")
    pictures = dict(enumerate(deal.pictures))
    rounds: list[Round] = []
    for number, (place, couples) in enumerate(zip(turned, swaps, strict=True), 1):
        _check_length(couples, swaps_for(pairs) if rounds else 0, f"the swaps of round {number}")
        made = []
        for couple in couples:
            _check_length(couple, 2, f"a swap of round {number}")
            one, other = (_tile(at, deal.layout, pictures, number) for at in couple)
            if one == other:
                raise bad_board(f"round {number} swaps {deal.layout.names[one]} with itself")
            made.append((one, other))
        rounds.append(Round(tuple(made), _tile(place, deal.layout, pictures, number)))
        pictures = without_pair(swapped(pictures, made), rounds[-1].face_up)
    return Board(deal, tuple(rounds))


def _check_length(value: Any, length: int, name: str) -> None:
    if not isinstance(value, list) or len(value) != length:
        raise bad_board(f"{name} must be a list of length {length}; got {quote(value)}")


def _tile(place: Any, layout: Layout, left: Mapping[int, str], number: int) -> int:
    is_place = isinstance(place, list) and [type(part) for part in place] == [int, int]
    tile = layout.tile_at.get((place[0], place[1])) if is_place else None
    if tile is None or tile not in left:
        raise bad_board(
            f"round {number} names {quote(place)}, which is not the [row, col] of a tile that "
            "is still on the table"
        )
    return tile
