"""Lakes. Cells are numbered row by row: the start is the first, and the goal the last."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from string import ascii_uppercase

from phantom_gym.core.drawing.shapes import numbered
from phantom_gym.core.options import Options, option
from phantom_gym.core.turn_game import TurnState, bad_board
from phantom_gym.games.stored import square_map
from phantom_gym.games.walking import OFFSETS, neighbour

DIRECTIONS = tuple(OFFSETS)

MIN_SIZE, MAX_SIZE = 2, 64
_USUAL_RECENT_MOVES = 5
_FROZEN_SHARE = 0.8

CONTENTS = {"S": "the start", "F": "frozen", "H": "a hole", "G": "the goal"}


@dataclass(frozen=True, kw_only=True)
class LakeOptions(Options):
    grid_size: int = option(4, "The lake is this many cells square.", ge=MIN_SIZE, le=MAX_SIZE)
    provide_neighbor_info: bool = option(False, "Names the cell in each direction.")
    use_memory: bool | int | None = option(
        None, "Shows this many recent moves; true means 5.", ge=0, le=1000
    )
    use_chess_notation: bool = option(
        False, "Names cells from A1 at the top left: letters are columns, numbers are rows."
    )

    @property
    def recent_moves(self) -> int:
        return _USUAL_RECENT_MOVES if self.use_memory is True else self.use_memory or 0


class Notation:
    """What the rows, columns and cells are called, and where they stand in the text map."""

    def __init__(self, size: int, chess: bool) -> None:
        if chess:
            self.rows = numbered(size + 1)[1:]
            self.cols = [a + b for a in ("", *ascii_uppercase) for b in ascii_uppercase][:size]
            self.cells = [col + row for row in self.rows for col in self.cols]
        else:
            self.rows = self.cols = numbered(size)
            self.cells = [f"({row},{col})" for row in self.rows for col in self.cols]
        pitch = max(len(self.rows[-1]), len(self.cols[-1])) + 1
        lines = [["", *self.cols], *([name, *"?" * size] for name in self.rows)]
        blank = "".join("".join(word.rjust(pitch) for word in line) + "\n" for line in lines)
        self.template = blank.replace("?", "%s")
        self.offsets = [index for index, mark in enumerate(blank) if mark == "?"]
        """Where each cell's letter is, once the template is filled."""


notation_for = cache(Notation)


class Lake:
    """A map, with what each step would otherwise have to work out again."""

    def __init__(self, size: int, cells: str, chess: bool) -> None:
        self.size = size
        self.cells = cells
        self.landings = landings_for(size)
        self.notation = notation_for(size, chess)
        self.chart = self.notation.template % tuple(cells)

    @cached_property
    def distances(self) -> dict[int, int]:
        """The fewest moves to the goal, from each cell that has a way there."""
        return distances_from(len(self.cells) - 1, self.cells, self.size, len(self.cells))


Trail = tuple[int, tuple[tuple[str, int, int], ...]]
"""The player's cell, and the direction, origin and landing of each recent move."""

LakeState = TurnState[Lake, Trail]


@cache
def landings_for(size: int) -> tuple[dict[str, int], ...]:
    """Where each move from each cell ends. A move off the edge stays put."""
    return tuple(
        {
            direction: cell if (ahead := neighbour(cell, direction, size)) is None else ahead
            for direction in DIRECTIONS
        }
        for cell in range(size * size)
    )


def distances_from(origin: int, cells: str, size: int, farthest: int) -> dict[int, int]:
    """The fewest moves around the holes to each cell that takes at most `farthest`."""
    landings, queue, found = landings_for(size), [origin], {origin: 0}
    for cell in queue:
        if found[cell] == farthest:
            break
        for landing in landings[cell].values():
            if landing not in found and cells[landing] != "H":
                found[landing] = found[cell] + 1
                queue.append(landing)
    return found


def generate(size: int, seed: int, chess: bool) -> Lake:
    from gymnasium.envs.toy_text.frozen_lake import generate_random_map

    return Lake(size, "".join(generate_random_map(size, _FROZEN_SHARE, seed)), chess)


def read_map(rows: Sequence[str], chess: bool) -> Lake:
    cells = square_map(rows, "SFHG", MIN_SIZE, MAX_SIZE)
    if cells[0] != "S" or cells[-1] != "G" or cells[1:-1].strip("FH"):
        raise bad_board("it needs one S, at the top left, and one G, at the bottom right")
    lake = Lake(len(rows), cells, chess)
    if 0 not in lake.distances:
        raise bad_board("holes cut S off from G")
    return lake
