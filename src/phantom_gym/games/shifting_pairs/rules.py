"""The boards of Shifting Pairs, and how their tiles move."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from random import Random

from phantom_gym.core.chance import pick, sample
from phantom_gym.core.facts import Cell, cell_name
from phantom_gym.core.turn_game import bad_board
from phantom_gym.games.concentration.rules import compact_layout, read_deal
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


def check_board(board: PairsBoard, pairs: int, level: int) -> None:
    layout, rounds = compact_layout(pairs), rounds_for(pairs)
    deal = read_deal(board.cells, layout, f"the option level is {level}, for {2 * pairs}")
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
