"""All layouts of one connected set of clues, as paths through a layered graph.

Cells that lie in the same clues form a group. Groups are decided one at a time, and a node holds
only the running counts of the clues that are partly decided, packed into one int.
"""

from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache
from math import comb
from typing import TypeVar
from weakref import WeakValueDictionary

from phantom_gym.games.phantom.rules.grid import members
from phantom_gym.games.phantom.rules.signals import Clue

WORK_LIMIT = 400_000
"""The most edges in one graph. It is a count and not a time, so results never vary."""

_FIELD = 5  # Bits for a clue's count: at most 8, with room for a bias and a guard bit.
_GUARD = 1 << _FIELD - 1
_NOT_BEGUN, _FINISHED = 9, 10  # As counts of cells to go, they rank after every clue under way.

Edge = tuple[int, int, int]
"""From a node, with this many hazards in the group, to a node."""


Answer = TypeVar("Answer")


class TooHard(Exception):
    """The position needs more work than the limit allows."""


def unless_too_hard(ask: Callable[..., Answer], *arguments: object) -> Answer | None:
    try:
        return ask(*arguments)
    except TooHard:
        return None


class Frontier:
    def __init__(self, clues: tuple[Clue, ...]) -> None:
        self.work = 0
        self._layers: list[tuple[int, list[Edge], dict[int, int]]] = []
        self._proofs: dict[int, tuple[int, int]] = {}
        bounds = _Bounds(clues)
        totals = {0: 1}  # For each node, the hazard counts that reach it, as a set of bits.
        for group, touched in _groups(clues):
            edges, reached = bounds.extend(totals, group.bit_count(), touched)
            self._layers.append((group, edges, totals))
            totals = reached
            self.work += len(edges)
            if self.work > WORK_LIMIT:
                raise TooHard
        self.totals = totals.get(0, 0)
        """Bit k is set if some layout has k hazards."""
        self.fewest = max(0, (self.totals & -self.totals).bit_length() - 1)
        self.cells = sum(group for group, _, _ in self._layers)

    @cached_property
    def is_ambiguous(self) -> bool:
        """Whether each total has several layouts, so that nothing outside can settle it."""
        return all(sum(self.proof(1 << total)) != self.cells for total in members(self.totals))

    def proof(self, allowed: int) -> tuple[int, int]:
        """The cells that are safe, and that are hazards, in all layouts with an allowed total."""
        if allowed not in self._proofs:
            safe = hazards = 0
            wanted = {0: allowed}
            for group, edges, totals in reversed(self._layers):
                possible = 0
                earlier: dict[int, int] = {}
                for source, count, target in edges:
                    fits = wanted.get(target, 0) >> count & totals[source]
                    if fits:
                        earlier[source] = earlier.get(source, 0) | fits
                        possible |= 1 << count
                wanted = earlier
                if possible == 1:
                    safe |= group
                elif possible == 1 << group.bit_count():
                    hazards |= group
            self._proofs[allowed] = safe, hazards
        return self._proofs[allowed]

    @cached_property
    def counts(self) -> tuple[list[int], list[tuple[int, list[int]]]]:
        """The number of layouts, and for each group the number with a hazard on a given cell.

        Each is a list by the number of hazards, from `fewest` up.
        """
        # Polynomials are packed into ints, so that one multiplication convolves two of them.
        width = self.cells.bit_count() + 1
        totals = range(self.fewest, self.totals.bit_length())

        def unpacked(polynomial: int) -> list[int]:
            return [polynomial >> total * width & (1 << width) - 1 for total in totals]

        forward = [{0: 1}]
        for group, edges, _ in self._layers:
            size, before, after = group.bit_count(), forward[-1], dict[int, int]()
            for source, count, target in edges:
                ways = before[source] * comb(size, count) << count * width
                after[target] = after.get(target, 0) + ways
            forward.append(after)
        layouts = forward.pop().get(0, 0)
        groups, backward = [], {0: 1}
        for group, edges, _ in reversed(self._layers):
            size, before, earlier, mined = group.bit_count(), forward.pop(), dict[int, int](), 0
            for source, count, target in edges:
                if target in backward:
                    rest = backward[target] << count * width
                    earlier[source] = earlier.get(source, 0) + rest * comb(size, count)
                    if count:
                        mined += before[source] * rest * comb(size - 1, count - 1)
            groups.append((group, unpacked(mined)))
            backward = earlier
        return unpacked(layouts), groups


_small_frontier = lru_cache(maxsize=256)(Frontier)
_last_frontier = lru_cache(maxsize=2)(Frontier)
_in_use = WeakValueDictionary[tuple[Clue, ...], Frontier]()


def frontier_of(clues: tuple[Clue, ...]) -> Frontier:
    """Most frontiers outlive a move, so they are cached: many small ones, and few large.

    A large board has more than a few large ones, so those that are still in use are found too.
    """
    if len(clues) <= 16:
        return _small_frontier(clues)
    _in_use[clues] = frontier = _in_use.get(clues) or _last_frontier(clues)
    return frontier


def _groups(clues: tuple[Clue, ...]) -> Iterator[tuple[int, int]]:
    """The groups, ordered to keep few clues open, each with a 1 in the fields of its clues."""
    entries = [(clue[0], index, 1 << index * _FIELD) for index, clue in enumerate(clues)]
    to_go, undecided = [_NOT_BEGUN] * len(clues), -1
    # Finish next the clue that has begun and has the fewest cells to go.
    while (fewest := min(to_go)) != _FINISHED:
        cells = clues[to_go.index(fewest)][0] & undecided
        undecided ^= cells
        near = [entry for entry in entries if entry[0] & cells]
        for mask, index, _ in near:
            to_go[index] = (mask & undecided).bit_count() or _FINISHED
        while cells:
            group, lowest, touched = cells, cells & -cells, 0
            for mask, _, unit in near:
                if mask & lowest:
                    group &= mask
                    touched |= unit
                else:
                    group &= ~mask
            yield group, touched
            cells ^= group


class _Bounds:
    """All clues' bounds, packed like a node. A count that passes one carries into its guard bit."""

    def __init__(self, clues: tuple[Clue, ...]) -> None:
        left = lows = highs = counted = 0
        for mask, low, high in reversed(clues):
            size = mask.bit_count()
            left = left << _FIELD | size
            lows = lows << _FIELD | _GUARD - low
            highs = highs << _FIELD | _GUARD - 1 - high
            # "At least one" needs only a mark and no count, which merges many nodes.
            counted = counted << _FIELD | (low != 1 or high != size)
        self._left, self._lows, self._highs, self._counted = left, lows, highs, counted

    def extend(
        self, totals: dict[int, int], size: int, touched: int
    ) -> tuple[list[Edge], dict[int, int]]:
        """Decides the next group."""
        self._left = left = self._left - size * touched
        step, guards = touched & self._counted, touched * _GUARD
        mark, high_bias, low_bias = touched ^ step, self._highs, self._lows + left
        finished = guards & ~(left + guards - touched)
        keep, counts = ~(finished - finished // _GUARD), range(size + 1)
        edges: list[Edge] = []
        reached: dict[int, int] = {}
        for source, sums in totals.items():
            node = source
            for count in counts:
                if (node + high_bias) & guards:
                    break
                if (node + low_bias) & guards == guards:
                    target = node & keep
                    edges.append((source, count, target))
                    reached[target] = reached.get(target, 0) | sums << count
                node = node + step | mark
        return edges, reached
