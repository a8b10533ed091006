"""Mazes from seeds. Each is certified winnable, and its hazards are aimed at the direct route."""

from dataclasses import replace
from functools import cache
from itertools import product
from random import Random

from phantom_gym.core.chance import pick, sample
from phantom_gym.core.errors import UsageError
from phantom_gym.games.maze.carving import carve, routes_from, walk_to
from phantom_gym.games.maze.options import MazeOptions
from phantom_gym.games.maze.rules import (
    DAMAGE,
    FLOOR,
    FULL_HEALTH,
    GOAL,
    KEY,
    TRACK_LENGTHS,
    WALL,
    Blocker,
    Maze,
)
from phantom_gym.games.maze.search import shortest_win
from phantom_gym.games.walking import neighbour

_TRIES = 200
_CHOOSY_TRIES = 12
_CHOOSY_CELLS = 8000
"""Large mazes get fewer tries at one whose hazards all matter: together, about this many cells."""


def generate(options: MazeOptions, rng: Random) -> Maze:
    """The first winnable maze whose hazards all lengthen the best route, or else the nearest."""
    patience = min(_CHOOSY_TRIES, _CHOOSY_CELLS // options.map_width**2)
    winnable: list[tuple[int, Maze]] = []
    for _ in range(_TRIES):
        maze = _draw(options, rng)
        idle = _idle_hazards(maze)
        if idle is None:
            continue
        winnable.append((idle, maze))
        if not idle or len(winnable) >= patience:
            break
    if not winnable:
        raise UsageError(
            f"No winnable maze came in {_TRIES} tries. Lower damage_multiplier, "
            "or turn off damage_tiles or moving_blockers."
        )
    return min(winnable, key=lambda candidate: candidate[0])[1]


def _idle_hazards(maze: Maze) -> int | None:
    """How many kinds of hazard leave the best route as it is. None if the maze cannot be won."""
    # Without blockers the search is far smaller, and it rules out most mazes that fail.
    shortest = unblocked = shortest_win(replace(maze, blockers=()))
    if unblocked is not None and maze.blockers:
        shortest = shortest_win(maze)
    if shortest is None:
        return None
    idle = int(bool(maze.blockers) and unblocked == shortest)
    if DAMAGE in maze.cells and maze.hit_cost:
        idle += shortest_win(replace(maze, cells=maze.cells.replace(DAMAGE, FLOOR))) == shortest
    return idle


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
    """Takes their tracks out of `free`. Half cross the direct route; the rest lie anywhere."""
    wanted, on_route = max(1, size * size // 50), set(direct)
    tracks = list(filter(free.issuperset, _tracks(size)))
    tracks = sample(rng, tracks, len(tracks))
    crossing = [track for track in tracks if 0 < len(on_route.intersection(track)) < len(track)]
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
    """Enough on the direct route to make it deadly, if it has room, and a few elsewhere."""
    deadly = -(-FULL_HEALTH // max(1, options.damage_multiplier))
    on_route, elsewhere = sorted(free.intersection(direct)), sorted(free.difference(direct))
    tiles = sample(rng, on_route, min(deadly + 1, (len(on_route) + 2) // 3))
    return tiles + sample(rng, elsewhere, options.map_width**2 // 64 + 1)
