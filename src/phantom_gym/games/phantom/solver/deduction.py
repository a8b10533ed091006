"""The exact solver: what a set of clues and the number of hazards prove, and each cell's odds."""

from collections.abc import Iterable
from fractions import Fraction
from functools import cached_property, lru_cache, reduce
from math import prod
from operator import or_

from phantom_gym.games.phantom.rules.grid import members
from phantom_gym.games.phantom.rules.signals import Clue
from phantom_gym.games.phantom.solver.frontier import Frontier, frontier_of


class Deduction:
    """Immutable. `safe` and `hazards` follow from single clues; `proof` and `odds` are exact.

    The exact ones are worked out on first use, and raise TooHard past the work limit.
    """

    def __init__(
        self, cells: int, total: int, safe: int = 0, hazards: int = 0, clues: tuple[Clue, ...] = ()
    ) -> None:
        self.cells, self.total, self.safe, self.hazards = cells, total, safe, hazards
        self.clues = clues
        """What is left of the clues: they name undecided cells only."""
        self.undecided = cells & ~(safe | hazards)

    def given(self, safe: int = 0, hazards: int = 0, clues: Iterable[Clue] = ()) -> "Deduction":
        """With more facts, and all that follows from one clue at a time."""
        safe |= self.safe
        hazards |= self.hazards
        fresh, settled = list(clues), list(self.clues)
        known = self.safe | self.hazards
        while fresh or known != safe | hazards:
            if known != safe | hazards:
                known = safe | hazards
                fresh += [clue for clue in settled if clue[0] & known]
                settled = [clue for clue in settled if not clue[0] & known]
            for mask, low, high in fresh:
                found = (mask & hazards).bit_count()
                mask &= ~(safe | hazards)
                low, high, size = low - found, high - found, mask.bit_count()
                if high <= 0:
                    safe |= mask
                elif low >= size:
                    hazards |= mask
                elif low > 0 or high < size:
                    settled.append((mask, low if low > 0 else 0, high if high < size else size))
            fresh = []
        return Deduction(self.cells, self.total, safe, hazards, tuple(settled))

    @property
    def safe_by_pairs(self) -> int:
        """The cells that are safe if two clues are also read together. It spares most solves."""
        return reduce(or_, map(_safe_by_pairs, self._parts), self.safe)

    def admits_a_swap(self, layout: int) -> bool:
        """Whether moving one hazard of a layout that fits gives another that fits."""
        at_low, at_high = [], []
        for mask, low, high in self.clues:
            count = (mask & layout).bit_count()
            if count == low:
                at_low.append(mask)
            if count == high:
                at_high.append(mask)
        movable = self.undecided & layout
        while movable:
            hazard = movable & -movable
            movable ^= hazard
            places = self.undecided & ~layout
            for mask in at_low:
                if mask & hazard:
                    places &= mask
            for mask in at_high:
                if not mask & hazard:
                    places &= ~mask
            if places:
                return True
        return False

    @property
    def free(self) -> int:
        """The undecided cells that no clue names."""
        named = 0
        for clue in self.clues:
            named |= clue[0]
        return self.undecided & ~named

    @property
    def work(self) -> int:
        """The size of the exact problem, for generators to bound their effort by."""
        return sum(frontier.work for frontier in self._frontiers)

    @cached_property
    def is_settled(self) -> bool:
        """Whether only one layout fits. A small set of clues mostly shows that more do."""
        smaller = sorted(self._parts, key=len)[:-1]
        if any(frontier_of(part).is_ambiguous for part in smaller):
            return False
        return self.proof[1].bit_count() == self.total

    @cached_property
    def proof(self) -> tuple[int, int]:
        """The cells that are safe, and those that are hazards, in every layout that fits."""
        safe, hazards, free = self.safe, self.hazards, self.free
        left, size = self.total - hazards.bit_count(), free.bit_count()
        if not left:
            return safe | self.undecided, hazards
        # Each set of possible totals is an int whose bit k stands for k hazards.
        used = [1]
        for frontier in self._frontiers:
            used.append(_add(used[-1], frontier.totals))
        fewest = max(0, left - size)
        wanted = (1 << left + 1) - (1 << fewest) & used.pop()
        if wanted == 1 << left:
            safe |= free
        elif wanted == 1 << fewest and left >= size:
            hazards |= free
        for frontier in reversed(self._frontiers):
            before, allowed, earlier = used.pop(), 0, 0
            for count in members(frontier.totals):
                if fits := wanted >> count & before:
                    allowed |= 1 << count
                    earlier |= fits
            wanted = earlier
            more_safe, more_hazards = frontier.proof(allowed)
            safe |= more_safe
            hazards |= more_hazards
        return safe, hazards

    @cached_property
    def odds(self) -> dict[int, Fraction]:
        """Each cell's chance of being a hazard, with all layouts that fit equally likely."""
        left, free = self.total - self.hazards.bit_count(), self.free
        # Polynomials are packed into ints, so that one multiplication convolves two of them.
        width = self.undecided.bit_count() + 1
        needed = (1 << (left + 1) * width) - 1
        parts = [frontier.count(width) for frontier in self._frontiers]
        if free:
            one_less = ((1 << width) + 1) ** (free.bit_count() - 1) & needed
            parts.append((one_less + (one_less << width), [(free, one_less << width)]))
        everything = prod(layouts for layouts, _ in parts)

        def at_total(polynomial: int) -> int:
            return (polynomial & needed) >> left * width

        odds = dict.fromkeys(members(self.safe), Fraction(0))
        odds |= dict.fromkeys(members(self.hazards), Fraction(1))
        for layouts, groups in parts:
            elsewhere = everything // layouts & needed
            for group, mined in groups:
                chance = Fraction(at_total(mined * elsewhere), at_total(everything))
                odds |= dict.fromkeys(members(group), chance)
        return odds

    @cached_property
    def _frontiers(self) -> list[Frontier]:
        return list(map(frontier_of, self._parts))

    @cached_property
    def _parts(self) -> list[tuple[Clue, ...]]:
        """The clues, in sets that share no cell. In sorted order, a clue joins a recent set."""
        parts: list[tuple[int, list[Clue]]] = []
        named = 0
        for clue in sorted(set(self.clues)):
            cells, joined = clue[0], [clue]
            shared, index = cells & named, len(parts)
            named |= cells
            while shared:
                index -= 1
                if parts[index][0] & shared:
                    more_cells, more_clues = parts.pop(index)
                    cells, joined = cells | more_cells, more_clues + joined
                    shared &= ~more_cells
            parts.append((cells, joined))
        return [tuple(sorted(joined)) for _, joined in parts]


@lru_cache(maxsize=256)
def _safe_by_pairs(clues: tuple[Clue, ...]) -> int:
    """The clues are sorted, so each can overlap only those shortly before it."""
    safe = hazards = 0
    for index, (first, low, high) in enumerate(clues):
        lowest = first & -first
        for second, least, most in reversed(clues[:index]):
            if second < lowest:
                break
            if shared := first & second:
                only_first, only_second = first ^ shared, second ^ shared
                if low - most >= only_first.bit_count():
                    safe, hazards = safe | only_second, hazards | only_first
                elif least - high >= only_second.bit_count():
                    safe, hazards = safe | only_first, hazards | only_second
    return safe | hazards and Deduction(0, 0, clues=clues).given(safe, hazards).safe


def _add(first: int, second: int) -> int:
    """Every sum of a total from each set."""
    sums = 0
    while second:
        sums |= first * (second & -second)
        second &= second - 1
    return sums
