"""The fewest moves that win a maze, from every situation at once.

The search runs backwards from the goal. A set of situations is one big integer with a bit for
each, so that a step of the search is a few shifts and masks, not a loop over situations. From the
lowest bits up, they are ordered by column, row, phase, key, and hits that can still be survived.
"""

from collections.abc import Iterator
from math import lcm

from phantom_gym.games.maze.rules import (
    DAMAGE,
    FLOOR,
    FULL_HEALTH,
    GOAL,
    KEY,
    WALL,
    Maze,
    Situation,
    opening,
)
from phantom_gym.games.stored import rows_of
from phantom_gym.games.walking import OFFSETS


def shortest_win(maze: Maze) -> int | None:
    """The fewest moves that win from the start. Quicker than `Routes`, as it stops there."""
    space = _Space(maze)
    start = 1 << space.index(opening(maze))
    return next((moves for moves, wave in enumerate(space.waves()) if wave & start), None)


class Routes:
    """A maze with its search done."""

    def __init__(self, maze: Maze) -> None:
        self.maze = maze
        self._space = _Space(maze)
        digits: list[int] = []  # The sets of situations whose (moves + 1) has each binary digit.
        for count, wave in enumerate(self._space.waves(), 1):
            digits += [0] * (count.bit_length() - len(digits))
            digits = [held | wave if count >> at & 1 else held for at, held in enumerate(digits)]
        self._digits = [held.to_bytes(self._space.bits // 8 + 1, "little") for held in digits]
        self.shortest = self.moves_from(opening(maze)) or 0
        """The fewest moves that win from the start, or 0 if none do."""

    def moves_from(self, situation: Situation) -> int | None:
        if situation.health == 0:
            return None
        byte, bit = divmod(self._space.index(situation), 8)
        count = sum((held[byte] >> bit & 1) << at for at, held in enumerate(self._digits))
        return count - 1 if count else None


class _Space:
    def __init__(self, maze: Maze) -> None:
        self._maze = maze
        self._width = maze.size + 1  # A spare row and column keep shifts from wrapping round.
        self._padded = WALL.join(rows_of(maze.cells, maze.size))
        self._area = self._width**2
        # The turns until every blocker is back in place. With few blockers it is often under 12.
        self._phases = lcm(*(2 * len(blocker.track) - 2 for blocker in maze.blockers))
        self._cycle = self._phases * self._area
        self._levels = self._spare_hits(FULL_HEALTH) + 1
        self.bits = 2 * self._cycle * self._levels

    def index(self, situation: Situation) -> int:
        position, has_key, phase, health = situation
        layer = 2 * self._spare_hits(health) + has_key
        return layer * self._cycle + self._bit(position, phase % self._phases)

    def waves(self) -> Iterator[int]:
        """The situations that are 0 moves from a win, then 1, and so on."""
        cycle, area = self._cycle, self._area
        everything = (1 << self.bits) - 1
        keyless = _repeat((1 << cycle) - 1, 2 * cycle, self._levels)
        first_phase = _repeat((1 << area) - 1, cycle, 2 * self._levels)
        damage, key = self._terrain(DAMAGE), self._terrain(KEY) & keyless
        plain = everything ^ damage ^ key
        entering, oncoming = self._traffic()
        clear = everything ^ entering
        approaches = [(shift, clear & ~blocked) for shift, blocked in oncoming.items()]
        hit = 2 * cycle if self._maze.hit_cost else 0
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
            for target, origin in self._maze.traffic[phase].items():
                to, at = self._bit(target, phase), self._bit(origin, phase)
                entering |= 1 << to
                oncoming[at - to] |= 1 << at
        layers = 2 * self._levels
        spread = {shift: _repeat(mask, self._cycle, layers) for shift, mask in oncoming.items()}
        return _repeat(entering, self._cycle, layers), spread

    def _spare_hits(self, health: int) -> int:
        return (health - 1) // self._maze.hit_cost if self._maze.hit_cost else 0

    def _bit(self, cell: int, phase: int = 0) -> int:
        return phase * self._area + cell + cell // self._maze.size

    def _terrain(self, letters: str) -> int:
        digits = {ord(letter): "01"[letter in letters] for letter in set(self._padded)}
        one_phase = int(self._padded.translate(digits)[::-1], 2)
        return _repeat(one_phase, self._area, self.bits // self._area)


def _repeat(pattern: int, stride: int, times: int) -> int:
    """`times` copies of a bit pattern, `stride` bits apart."""
    copies = 1
    while copies < times:
        pattern |= pattern << stride * copies
        copies *= 2
    return pattern & (1 << stride * times) - 1
