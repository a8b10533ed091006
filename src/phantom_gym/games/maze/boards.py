"""Mazes from seeds and from JSON. Each is winnable, and its hazards lie on the direct route."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from random import Random
from typing import Any

from phantom_gym.core.chance import pick, sample
from phantom_gym.core.errors import UsageError, quote
from phantom_gym.core.turn_game import bad_board, read_board
from phantom_gym.games.maze import rules
from phantom_gym.games.maze.rules import DAMAGE, FLOOR, GOAL, KEY, WALL, Blocker, Maze, Routes
from phantom_gym.games.stored import MapBoard, rows_of, square_map
from phantom_gym.games.walking import OFFSETS, neighbour

_TRIES = 200
_MOST_CANDIDATES = 12
_CANDIDATE_CELLS = 8000
"""Large mazes get fewer tries at one whose hazards all matter: together, about this many cells."""

_BRANCHING = 0.25
_LOOPS = 0.4

_START = "S"


def generate(options: rules.MazeOptions, rng: Random) -> Routes:
    """The first winnable maze whose hazards all lengthen the best route, or else the nearest."""
    candidates = min(_MOST_CANDIDATES, _CANDIDATE_CELLS // options.map_width**2)
    winnable: dict[Routes, int] = {}  # With how many kinds of hazard leave the best route as it is.
    for _ in range(_TRIES):
        maze = _draw(options, rng)
        # Without blockers the search is far smaller, and it rules out most mazes that fail.
        unblocked = Routes(replace(maze, blockers=()))
        routes = Routes(maze) if unblocked.shortest and maze.blockers else unblocked
        if not routes.shortest:
            continue
        easier = [unblocked] if maze.blockers else []
        if DAMAGE in maze.cells and maze.hit_cost:
            easier.append(Routes(replace(maze, cells=maze.cells.replace(DAMAGE, FLOOR))))
        winnable[routes] = sum(other.shortest == routes.shortest for other in easier)
        if not winnable[routes] or len(winnable) >= candidates:
            break
    if not winnable:
        raise UsageError(
            f"No winnable maze was found in {_TRIES} tries. Lower damage_multiplier, "
            "or turn off damage_tiles or moving_blockers."
        )
    return min(winnable, key=winnable.__getitem__)


def _draw(options: rules.MazeOptions, rng: Random) -> Maze:
    size = options.map_width
    floor = _carve(size, rng)
    marks: dict[int, str] = {}
    start = here = pick(rng, floor)
    direct: set[int] = set()
    for mark in (KEY, GOAL) if options.key else (GOAL,):
        walks = _walks_from(here, floor, size)
        by_distance = [cell for cell in walks if cell != start and cell not in marks]
        here = pick(rng, by_distance[len(by_distance) * 2 // 3 :])
        marks[here] = mark
        direct.update(walks[here])
    free = set(floor) - {start, *marks}
    blockers = _blockers(direct, free, size, rng) if options.moving_blockers else ()
    if options.damage_tiles:
        # Enough to make the direct route deadly if they fit, and a few more.
        deadly = -(-rules.FULL_HEALTH // max(1, options.damage_multiplier))
        tiles = sample(rng, sorted(free & direct), min(deadly + 1, (len(free & direct) + 2) // 3))
        tiles += sample(rng, sorted(free - direct), size**2 // 64 + 1)
        marks |= dict.fromkeys(tiles, DAMAGE)
    marks = dict.fromkeys(floor, FLOOR) | marks
    cells = "".join(marks.get(cell, WALL) for cell in range(size * size))
    return Maze(size, cells, start, blockers, options.damage_multiplier)


def _blockers(direct: set[int], free: set[int], size: int, rng: Random) -> tuple[Blocker, ...]:
    """Draws blockers, and takes their tracks out of `free`. Half cross the direct route."""
    wanted = max(1, size * size // 50)
    tracks = list(filter(free.issuperset, _tracks(size)))
    tracks = sample(rng, tracks, len(tracks))
    crossing = (track for track in tracks if 0 < len(direct.intersection(track)) < len(track))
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
    return [
        tuple(range(cell, cell + length * stride, stride))
        for cell in range(size * size)
        for stride, place in ((1, cell % size), (size, cell // size))
        for length in rules.TRACK_LENGTHS
        if place + length <= size
    ]


@cache
def _neighbours(size: int) -> tuple[tuple[int, ...], ...]:
    """The cells that share an edge with each cell."""
    around = ((neighbour(cell, way, size) for way in OFFSETS) for cell in range(size * size))
    return tuple(tuple(cell for cell in cells if cell is not None) for cells in around)


def _carve(size: int, rng: Random) -> list[int]:
    """The open cells: a tree of corridors, with some walls knocked through to give a choice."""
    around, digs = _neighbours(size), _digs(size)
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
    around = _neighbours(size)

    def walls(cell: int, tip: int) -> list[int]:
        """Digging on from `tip` must meet no other corridor, even at a corner."""
        beside, ahead = [side for side in around[cell] if side != tip], 2 * cell - tip
        corners = around[ahead] if ahead in beside else ()
        return [cell, *beside, *(c for c in corners if c != 2 * ahead - cell)]

    return [[(cell, walls(cell, tip)) for cell in cells] for tip, cells in enumerate(around)]


def _walks_from(origin: int, floor: list[int], size: int) -> dict[int, tuple[int, ...]]:
    """Each open cell, nearest first, with the cells of a shortest walk to it."""
    around, unvisited = _neighbours(size), set(floor) - {origin}
    walks: dict[int, tuple[int, ...]] = {origin: ()}
    queue = [origin]
    for cell in queue:
        for side in around[cell]:
            if side in unvisited:
                unvisited.remove(side)
                walks[side] = (*walks[cell], side)
                queue.append(side)
    return walks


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
    letters, size = WALL + FLOOR + DAMAGE + KEY + GOAL + _START, len(stored.map)
    cells = square_map(stored.map, letters, rules.MIN_SIZE, rules.MAX_SIZE)
    if cells.count(_START) != 1 or cells.count(GOAL) != 1 or cells.count(KEY) > 1:
        raise bad_board(f"it needs one {_START}, one {GOAL} and at most one {KEY}")
    free = {divmod(cell, size): cell for cell, letter in enumerate(cells) if letter == FLOOR}
    blockers = tuple(_blocker(entry, free) for entry in stored.blockers)
    maze = Maze(size, cells.replace(_START, FLOOR), cells.index(_START), blockers, hit_cost)
    routes = Routes(maze)
    if not routes.shortest:
        raise bad_board(f"no route reaches the goal alive when damage_multiplier is {hit_cost}")
    return routes


def _blocker(entry: Any, free: dict[tuple[int, int], int]) -> Blocker:
    """Reads one stored blocker, and takes its track out of `free`."""
    match entry:
        case {"track": [[int(row), int(col)], *rest] as track, "offset": int(offset)}:
            steps = range(len(track))
            fits = len(track) in rules.TRACK_LENGTHS and 0 <= offset < 2 * len(rest)
            for line in ([[row, col + n] for n in steps], [[row + n, col] for n in steps]):
                if fits and track == line and all((r, c) in free for r, c in line):
                    return Blocker(tuple(free.pop((r, c)) for r, c in line), offset)
    raise bad_board(
        "a blocker needs a track of 2 to 4 free floor cells that runs right or down, and an "
        f"offset of fewer turns than its round trip; got {quote(entry)}"
    )
