"""The maze's rules. Cells are numbered row by row."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from phantom_gym.core.options import Options, option
from phantom_gym.games.walking import OFFSETS, neighbour

WALL, FLOOR, DAMAGE, KEY, GOAL = "#", ".", "D", "K", "G"
DIRECTIONS = (*OFFSETS, "WAIT")
FULL_HEALTH = 20
TRACK_LENGTHS = (2, 3, 4)
PHASES = 12
"""A round trip on a track takes 2, 4 or 6 turns, so the whole maze repeats after this many."""

Obstacle = Literal["wall", "entering", "oncoming"]

MIN_SIZE, MAX_SIZE = 4, 64


@dataclass(frozen=True, kw_only=True)
class MazeOptions(Options):
    map_width: int = option(10, "The maze is this many cells square.", ge=MIN_SIZE, le=MAX_SIZE)
    descriptive: bool = option(
        True, "Labels the values and gives a legend. False leaves them for the player to work out."
    )
    damage_multiplier: int = option(5, "The health that one hit costs, out of 20.", ge=0, le=1000)
    death_penalty: float = option(
        -1000.0, "The reward for losing all health, under reward=rubric.", ge=-(10**9), le=0
    )
    moving_blockers: bool = option(True, "Puts blockers in the maze.")
    damage_tiles: bool = option(True, "Puts damage tiles in the maze.")
    key: bool = option(True, "Locks the goal until a key is fetched.")


class Blocker(NamedTuple):
    track: tuple[int, ...]
    offset: int
    """How far along its round trip it starts."""

    def cell_at(self, phase: int) -> int:
        last = len(self.track) - 1
        return self.track[last - abs((self.offset + phase) % (2 * last) - last)]


class Patrol(NamedTuple):
    """A blocker at one moment. Its heading is the way that it moves next."""

    cell: int
    heading: str
    track: tuple[int, ...]


@dataclass(frozen=True)
class Maze:
    size: int
    cells: str
    start: int
    blockers: tuple[Blocker, ...]
    hit_cost: int

    @cached_property
    def traffic(self) -> tuple[dict[int, int], ...]:
        """For each phase, the cells that blockers are about to enter, with those they leave."""
        return tuple(
            {blocker.cell_at(phase + 1): blocker.cell_at(phase) for blocker in self.blockers}
            for phase in range(PHASES)
        )

    def terrain(self, has_key: bool) -> str:
        return self.cells.replace(KEY, FLOOR) if has_key else self.cells

    def patrols(self, phase: int) -> list[Patrol]:
        headings = {-1: "LEFT", self.size: "DOWN", 1: "RIGHT", -self.size: "UP"}
        moves = zip(self.traffic[phase].items(), self.blockers, strict=True)
        return [Patrol(at, headings[to - at], blocker.track) for (to, at), blocker in moves]


class Situation(NamedTuple):
    """All that the rest of a game depends on, but for the budget."""

    position: int
    has_key: bool
    phase: int
    health: int


class MoveResult(NamedTuple):
    after: Situation
    obstacle: Obstacle | None
    hit_by: Literal["damage tile", "blocker"] | None


def opening(maze: Maze) -> Situation:
    return Situation(maze.start, KEY not in maze.cells, 0, FULL_HEALTH)


def is_won(maze: Maze, situation: Situation) -> bool:
    return situation.has_key and maze.cells[situation.position] == GOAL


def play(maze: Maze, situation: Situation, direction: str) -> MoveResult:
    """One turn. The player and the blockers move at the same time."""
    position, has_key, phase, health = situation
    entering = maze.traffic[phase]
    obstacle: Obstacle | None = None
    hit_by: Literal["damage tile", "blocker"] | None = None
    if direction != "WAIT":
        target = neighbour(position, direction, maze.size)
        if target is None or maze.cells[target] == WALL:
            obstacle = "wall"
        elif target in entering:
            obstacle = "entering"
        elif entering.get(position) == target:
            obstacle = "oncoming"
        else:
            position, has_key = target, has_key or maze.cells[target] == KEY
            hit_by = "damage tile" if maze.cells[target] == DAMAGE else None
    if position in entering:
        hit_by = "blocker"
    if hit_by:
        health = max(0, health - maze.hit_cost)
    return MoveResult(Situation(position, has_key, (phase + 1) % PHASES, health), obstacle, hit_by)


class Journey(NamedTuple):
    situation: Situation
    visited: int
    """A bit for each cell that the player has stood on."""
    discoveries: int
    """The turns that ended on a new cell, and did not win or lose the game."""
