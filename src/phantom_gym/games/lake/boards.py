"""Lakes from seeds, and from stored boards."""

from collections.abc import Mapping
from typing import Any

from phantom_gym.games.lake.rules import MAX_SIZE, MIN_SIZE, Lake
from phantom_gym.games.stored import bad_board, board_fields, rows_of, square_map

_FROZEN_SHARE = 0.8


def generate(size: int, seed: int, chess: bool) -> Lake:
    from gymnasium.envs.toy_text.frozen_lake import generate_random_map

    return Lake(size, "".join(generate_random_map(size, _FROZEN_SHARE, seed)), chess)


def dump(lake: Lake) -> dict[str, Any]:
    return {"map": rows_of(lake.cells, lake.size)}


def load(data: Mapping[str, Any], chess: bool) -> Lake:
    (rows,) = board_fields(data, "map")
    cells = square_map(rows, "SFHG", MIN_SIZE, MAX_SIZE)
    if cells[0] != "S" or cells[-1] != "G" or cells[1:-1].strip("FH"):
        raise bad_board("it needs one S, at the top left, and one G, at the bottom right")
    lake = Lake(len(rows), cells, chess)
    if 0 not in lake.distances:
        raise bad_board("holes cut S off from G")
    return lake
