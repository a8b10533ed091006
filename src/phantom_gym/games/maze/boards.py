"""Mazes from seeds and from JSON. Each is winnable, and its hazards lie on the direct route."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from random import Random
from typing import Any

from phantom_gym.core.chance import pick, sample
from phantom_gym.core.errors import UsageError, quote
from phantom_gym.core.turn_game import bad_board, read_board
from phantom_gym.games.maze.rules import (
    DAMAGE,
    FLOOR,
    FULL_HEALTH,
    GOAL,
    KEY,
    MAX_SIZE,
    MIN_SIZE,
    TRACK_LENGTHS,
    WALL,
    Blocker,
    Maze,
    MazeOptions,
    Routes,
    shortest_win,
)
from phantom_gym.games.stored import MapBoard, rows_of, square_map
from phantom_gym.games.walking import OFFSETS, neighbour

_TRIES = 200
_MOST_CANDIDATES = 12
_CANDIDATE_CELLS = 8000
"""Large mazes get fewer tries at one whose hazards all matter: together, about this many cells."""

_BRANCHING = 0.25
_LOOPS = 0.4

_START = "S"


def generate(options: MazeOptions, rng: Random) -> Maze:
    """The first winnable maze whose hazards all lengthen the best route, or else the nearest."""
    candidates = min(_MOST_CANDIDATES, _CANDIDATE_CELLS // options.map_width**2)
    winnable: list[tuple[int, Maze]] = []
    for _ in range(_TRIES):
        maze = _draw(options, rng)
        irrelevant = _irrelevant_hazards(maze)
        if irrelevant is None:
            continue
        winnable.append((irrelevant, maze))
        if not irrelevant or len(winnable) >= candidates:
            break
    if not winnable:
        raise UsageError(
            f"No winnable maze was found in {_TRIES} tries. Lower damage_multiplier, "
            "or turn off damage_tiles or moving_blockers."
        )
    return min(winnable, key=lambda candidate: candidate[0])[1]


def _irrelevant_hazards(maze: Maze) -> int | None:
    """How many kinds of hazard leave the best route as it is. None if the maze cannot be won."""
    # Without blockers the search is far smaller, and it rules out most mazes that fail.
    shortest = unblocked = shortest_win(replace(maze, blockers=()))
    if unblocked is not None and maze.blockers:
        shortest = shortest_win(maze)
    if shortest is None:
        return None
    irrelevant = int(bool(maze.blockers) and unblocked == shortest)
    if DAMAGE in maze.cells and maze.hit_cost:
        harmless = replace(maze, cells=maze.cells.replace(DAMAGE, FLOOR))
        irrelevant += shortest_win(harmless) == shortest
    return irrelevant


def _draw(options: MazeOptions, rng: Random) -> Maze:
    size = options.map_width
    floor = carve(size, rng)
    marks: dict[int, str] = {}
    start = here = pick(rng, floor)
    direct: list[int] = []
    for mark in (KEY, GOAL) if options.key else (GOAL,):
        before = routes_from(here, floor, size)
        by_distance = [cell for cell in before if cell != start and cell not in marks]
        here = pick(rng, by_distance[len(by_distance) * 2 // 3 :])
        marks[here] = mark
        direct += walk_to(here, before)
    free = set(floor) - {start, *marks}
    blockers = _blockers(direct, free, size, rng) if options.moving_blockers else ()
    if options.damage_tiles:
        marks |= dict.fromkeys(_damage_tiles(direct, free, options, rng), DAMAGE)
    marks = dict.fromkeys(floor, FLOOR) | marks
    cells = "".join(marks.get(cell, WALL) for cell in range(size * size))
    return Maze(size, cells, start, blockers, options.damage_multiplier)


def _blockers(direct: list[int], free: set[int], size: int, rng: Random) -> tuple[Blocker, ...]:
    """Draws blockers, and takes their tracks out of `free`. Half cross the direct route."""
    wanted, on_route = max(1, size * size // 50), set(direct)
    tracks = list(filter(free.issuperset, _tracks(size)))
    tracks = sample(rng, tracks, len(tracks))
    crossing = (track for track in tracks if 0 < len(on_route.intersection(track)) < len(track))
    blockers: list[Blocker] = []
    for candidates, count in ((crossing, (wanted + 1) // 2), (tracks, wanted)):
        for track in candidates:
            if len(blockers) >= count:
                break
            if free.issuperset(track):
                free.difference_update(track)
                blockers.append(Blocker(track, pick(rng, range(2 * len(track) - 2))))
    return tuple(sorted(blockers))


@cache
def _tracks(size: int) -> list[tuple[int, ...]]:
    """Every straight run of cells that is as long as a track."""
    tracks = []
    for cell, direction in product(range(size * size), ("RIGHT", "DOWN")):
        track: tuple[int, ...] = (cell,)
        while len(track) < max(TRACK_LENGTHS):
            ahead = neighbour(track[-1], direction, size)
            if ahead is None:
                break
            track += (ahead,)
            tracks.append(track)
    return tracks


def _damage_tiles(
    direct: list[int], free: set[int], options: MazeOptions, rng: Random
) -> list[int]:
    """Draws damage tiles: enough to make the direct route deadly if they fit, and a few more."""
    deadly = -(-FULL_HEALTH // max(1, options.damage_multiplier))
    on_route, elsewhere = sorted(free.intersection(direct)), sorted(free.difference(direct))
    tiles = sample(rng, on_route, min(deadly + 1, (len(on_route) + 2) // 3))
    return tiles + sample(rng, elsewhere, options.map_width**2 // 64 + 1)


@cache
def neighbours(size: int) -> tuple[tuple[int, ...], ...]:
    """The cells that share an edge with each cell."""
    around = ((neighbour(cell, way, size) for way in OFFSETS) for cell in range(size * size))
    return tuple(tuple(cell for cell in cells if cell is not None) for cells in around)


def carve(size: int, rng: Random) -> list[int]:
    """The open cells: a tree of corridors, with some walls knocked through to give a choice."""
    around, digs = neighbours(size), _digs(size)
    growing = [pick(rng, range(size * size))]
    floor = set(growing)
    while growing:
        index = pick(rng, range(len(growing))) if rng.random() < _BRANCHING else -1
        tip = growing[index]
        choices = [cell for cell, walls in digs[tip] if floor.isdisjoint(walls)]
        if choices:
            growing.append(pick(rng, choices))
            floor.add(growing[-1])
        else:
            growing.pop(index)
    for cell in range(size * size):
        sides = [side for side in around[cell] if side in floor]
        if len(sides) == 2 and sum(sides) == 2 * cell and rng.random() < _LOOPS:
            floor.add(cell)
    return sorted(floor)


@cache
def _digs(size: int) -> list[list[tuple[int, list[int]]]]:
    """From each cell, where a corridor can go on, and what must still be wall for that."""
    return [
        [(cell, _must_be_walls(cell, tip, size)) for cell in cells]
        for tip, cells in enumerate(neighbours(size))
    ]


def _must_be_walls(cell: int, tip: int, size: int) -> list[int]:
    """Digging on from `tip` must meet no other corridor, even at a corner."""
    around = neighbours(size)
    beside = [side for side in around[cell] if side != tip]
    ahead = 2 * cell - tip
    corners = around[ahead] if ahead in beside else ()
    return [cell, *beside, *(c for c in corners if c != 2 * ahead - cell)]


def routes_from(origin: int, floor: list[int], size: int) -> dict[int, int]:
    """Each open cell, nearest first, with the cell before it on a shortest walk from `origin`."""
    around, unvisited = neighbours(size), set(floor) - {origin}
    before, queue = {origin: origin}, [origin]
    for cell in queue:
        for side in around[cell]:
            if side in unvisited:
                unvisited.remove(side)
                before[side] = cell
                queue.append(side)
    return before


def walk_to(cell: int, before: dict[int, int]) -> list[int]:
    """The cells of a shortest walk, without its origin."""
    walk = []
    while before[cell] != cell:
        walk.append(cell)
        cell = before[cell]
    return walk[::-1]


@dataclass(frozen=True)
class _StoredMaze(MapBoard):
    blockers: list[Any]


def dump(maze: Maze) -> dict[str, Any]:
    cells = maze.cells[: maze.start] + _START + maze.cells[maze.start + 1 :]
    return {
        "map": rows_of(cells, maze.size),
        "blockers": [
            {"track": [list(divmod(cell, maze.size)) for cell in track], "offset": offset}
            for track, offset in maze.blockers
        ],
    }


def load(data: Mapping[str, Any], hit_cost: int) -> Routes:
    stored = read_board(_StoredMaze, data)
    rows, entries = stored.map, stored.blockers
    cells = square_map(rows, WALL + FLOOR + DAMAGE + KEY + GOAL + _START, MIN_SIZE, MAX_SIZE)
    if cells.count(_START) != 1 or cells.count(GOAL) != 1 or cells.count(KEY) > 1:
        raise bad_board(f"it needs one {_START}, one {GOAL} and at most one {KEY}")
    size = len(rows)
    free = {divmod(cell, size): cell for cell, letter in enumerate(cells) if letter == FLOOR}
    blockers = tuple(_blocker(entry, free) for entry in entries)
    maze = Maze(size, cells.replace(_START, FLOOR), cells.index(_START), blockers, hit_cost)
    routes = Routes(maze)
    if not routes.shortest:
        raise bad_board(f"no route reaches the goal alive when damage_multiplier is {hit_cost}")
    return routes


def _blocker(entry: Any, free: dict[tuple[int, int], int]) -> Blocker:
    """Reads one stored blocker, and takes its track out of `free`."""
    match entry:
        case {"track": [[int(row), int(col)], *rest] as track, "offset": int(offset)} if len(
            track
        ) in TRACK_LENGTHS and 0 <= offset < 2 * len(rest):
            steps = range(len(track))
            for line in ([[row, col + n] for n in steps], [[row + n, col] for n in steps]):
                if track == line and all((r, c) in free for r, c in line):
                    return Blocker(tuple(free.pop((r, c)) for r, c in line), offset)
    raise bad_board(
        "a blocker needs a track of 2 to 4 free floor cells that runs right or down, and an "
        f"offset of fewer turns than its round trip; got {quote(entry)}"
    )
