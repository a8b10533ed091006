"""The maze's rules, and the fewest moves that win under them. Cells are numbered row by row."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import lcm
from typing import Literal, NamedTuple

from phantom_gym.core.options import Options, option
from phantom_gym.games.stored import rows_of
from phantom_gym.games.walking import OFFSETS, neighbour

WALL, FLOOR, DAMAGE, KEY, GOAL = "#", ".", "D", "K", "G"
DIRECTIONS = (*OFFSETS, "WAIT")
FULL_HEALTH = 20
TRACK_LENGTHS = (2, 3, 4)
PHASES = 12
"""A round trip on a track takes 2, 4 or 6 turns, so the whole maze repeats after this many."""

MIN_SIZE, MAX_SIZE = 4, 64


@dataclass(frozen=True, kw_only=True)
class MazeOptions(Options):
    map_width: int = option(10, "The maze is this many cells square.", ge=MIN_SIZE, le=MAX_SIZE)
    descriptive: bool = option(
        True, "Labels the values and gives a legend. False leaves them for the player to work out."
    )
    damage_multiplier: int = option(5, "The health that one hit costs, out of 20.", ge=0, le=1000)
    death_penalty: float = option(
        -1000.0, "The reward for losing all health, under reward=published.", ge=-(10**9), le=0
    )
    moving_blockers: bool = option(True, "Puts blockers in the maze.")
    damage_tiles: bool = option(True, "Puts damage tiles in the maze.")
    key: bool = option(True, "Locks the goal until a key is fetched.")
    reward: Literal["rubric", "custom", "published", "score"] = option(  # type: ignore[assignment]
        "rubric",
        "Which reward is paid. `rubric` (or `custom`) is half for progress and half for the score, "
        "`published` is the published game's formula, `score` is the score from 0 to 1, and "
        "`referee` is the score minus a penalty for each mistake.",
    )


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
    obstacle: str | None
    hit_by: str | None


def opening(maze: Maze) -> Situation:
    return Situation(maze.start, KEY not in maze.cells, 0, FULL_HEALTH)


def is_won(maze: Maze, situation: Situation) -> bool:
    return situation.has_key and maze.cells[situation.position] == GOAL


def play(maze: Maze, situation: Situation, direction: str) -> MoveResult:
    """One turn. The player and the blockers move at the same time."""
    position, has_key, phase, health = situation
    entering = maze.traffic[phase]
    obstacle = hit_by = None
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
    nearest: int
    """The fewest moves that the player has been from a win."""


class Routes:
    """The fewest moves that win a maze, by a search back from the goal in all situations at once.

    A set of situations is one big integer with a bit for each, so that a step of the search is a
    few shifts and masks, not a loop over situations. From the lowest bits up, they are ordered by
    column, row, phase, key, and hits that can still be survived.
    """

    def __init__(self, maze: Maze) -> None:
        self.maze, self.size = maze, maze.size
        self._width = maze.size + 1  # A spare row and column keep shifts from wrapping round.
        self._padded = WALL.join(rows_of(maze.cells, maze.size))
        self._area = self._width**2
        # The turns until every blocker is back in place. With few blockers it is often under 12.
        self._phases = lcm(*(2 * len(blocker.track) - 2 for blocker in maze.blockers))
        self._cycle = self._phases * self._area
        self._hit_cost = maze.hit_cost or FULL_HEALTH
        self._levels = (FULL_HEALTH - 1) // self._hit_cost + 1
        self._bits = 2 * self._cycle * self._levels
        start = 1 << self._index(opening(maze))
        self.shortest = next((moves for moves, wave in enumerate(self._waves()) if wave & start), 0)
        """The fewest moves that win from the start, or 0 if none do."""

    def moves_from(self, situation: Situation) -> int | None:
        if situation.health == 0:
            return None
        (byte, bit), count = divmod(self._index(situation), 8), 0
        for held in self._digits:
            count += count + (held[byte] >> bit & 1)
        return count - 1 if count else None

    @cached_property
    def _digits(self) -> list[bytes]:
        """The sets of situations whose (moves + 1) has each binary digit, from the highest."""
        digits: list[int] = []
        for count, wave in enumerate(self._waves(), 1):
            digits += [0] * (count.bit_length() - len(digits))
            digits = [held | wave if count >> at & 1 else held for at, held in enumerate(digits)]
        return [held.to_bytes(self._bits // 8 + 1, "little") for held in reversed(digits)]

    def _index(self, situation: Situation) -> int:
        position, has_key, phase, health = situation
        layer = 2 * ((health - 1) // self._hit_cost) + has_key
        return layer * self._cycle + self._bit(position, phase % self._phases)

    def _waves(self) -> Iterator[int]:
        """The situations that are 0 moves from a win, then 1, and so on."""
        cycle, area = self._cycle, self._area
        everything = (1 << self._bits) - 1
        keyless = _repeat((1 << cycle) - 1, 2 * cycle, self._levels)
        first_phase = _repeat((1 << area) - 1, cycle, 2 * self._levels)
        damage, key = self._terrain(DAMAGE), self._terrain(KEY) & keyless
        plain = everything ^ damage ^ key
        entering, oncoming = self._traffic()
        clear = everything ^ entering
        approaches = [(shift, clear & ~blocked) for shift, blocked in oncoming.items()]
        hit = 2 * cycle if self.maze.hit_cost else 0
        wave = self._terrain(GOAL) & ~keyless
        unreached = self._terrain(FLOOR + DAMAGE + KEY + GOAL) ^ wave
        while wave:
            yield wave
            wrapping = wave & first_phase
            ahead = (wave ^ wrapping) >> area | wrapping << (cycle - area)
            hurt = ahead << hit
            landed = (ahead & plain) | (hurt & damage) | (ahead >> cycle & key)
            earlier = (ahead & clear) | (hurt & entering)  # A failed move is the same as waiting.
            for shift, allowed in approaches:
                arrivals = landed & allowed
                earlier |= arrivals >> shift if shift > 0 else arrivals << -shift
            wave = earlier & unreached
            unreached ^= wave

    def _traffic(self) -> tuple[int, dict[int, int]]:
        """The cells being entered; and for each move's shift, the cells of blockers facing it."""
        entering = 0
        oncoming = {down * self._width + right: 0 for down, right in OFFSETS.values()}
        for phase in range(self._phases):
            for target, origin in self.maze.traffic[phase].items():
                to, at = self._bit(target, phase), self._bit(origin, phase)
                entering |= 1 << to
                oncoming[at - to] |= 1 << at
        layers = 2 * self._levels
        spread = {shift: _repeat(mask, self._cycle, layers) for shift, mask in oncoming.items()}
        return _repeat(entering, self._cycle, layers), spread

    def _bit(self, cell: int, phase: int) -> int:
        return phase * self._area + cell + cell // self.size

    def _terrain(self, letters: str) -> int:
        digits = {ord(letter): "01"[letter in letters] for letter in set(self._padded)}
        one_phase = int(self._padded.translate(digits)[::-1], 2)
        return _repeat(one_phase, self._area, self._bits // self._area)


def _repeat(pattern: int, stride: int, times: int) -> int:
    """`times` copies of a bit pattern, `stride` bits apart."""
    copies = 1
    while copies < times:
        pattern |= pattern << stride * copies
        copies *= 2
    return pattern & (1 << stride * times) - 1
