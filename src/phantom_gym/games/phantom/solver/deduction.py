"""The exact solver: what a set of clues and the number of hazards prove, and each cell's odds."""

from collections.abc import Iterable
from fractions import Fraction
from functools import cached_property, lru_cache, reduce
from math import comb
from operator import mul, or_

from phantom_gym.games.phantom.rules.grid import members
from phantom_gym.games.phantom.rules.signals import Clue
from phantom_gym.games.phantom.solver.frontier import Frontier, TooHard, frontier_of


class Deduction:
    """What follows from some clues. It is immutable.

    `safe` and `hazards` follow from single clues. `proof` and `odds` are exact: they are worked out
    on first use, and raise TooHard past the work limit.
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
        return self.safe_by_pairs_among(-1)

    def safe_by_pairs_among(self, cells: int) -> int:
        """Those of the cells that are `safe_by_pairs`. It reads only the clues joined to them."""
        safe = self.safe
        for named, clues in self._parts:
            if named & cells:
                safe |= _safe_by_pairs(clues)
        return safe & cells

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
        return self.undecided & ~sum(named for named, _ in self._parts)

    @property
    def work(self) -> int:
        """The size of the exact problem, for generators to bound their effort by."""
        return sum(frontier.work for frontier in self._frontiers)

    @cached_property
    def is_settled(self) -> bool:
        """Whether only one layout fits. A small set of clues mostly shows that more do."""
        smaller = sorted((clues for _, clues in self._parts), key=len)[:-1]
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
        frontiers, used = self._frontiers, [1]
        for frontier in frontiers:
            used.append(_add(used[-1], frontier.totals))
        fewest = max(0, left - size)
        wanted = (1 << left + 1) - (1 << fewest) & used[-1]
        if wanted == 1 << left:
            safe |= free
        elif wanted == 1 << fewest and left >= size:
            hazards |= free
        all_totals_fit = used.pop() == wanted > 0  # Until late in a game, they nearly always do.
        for frontier in reversed(frontiers):
            allowed = frontier.totals
            if not all_totals_fit:
                allowed, wanted = _addends(wanted, allowed, used.pop())
            more_safe, more_hazards = frontier.proof(allowed)
            safe |= more_safe
            hazards |= more_hazards
        return safe, hazards

    @property
    def best_proof(self) -> tuple[int, int]:
        """`proof`, or past the work limit, what single clues prove."""
        try:
            return self.proof
        except TooHard:
            return self.safe, self.hazards

    @cached_property
    def odds(self) -> dict[int, Fraction]:
        """Each cell's chance of being a hazard, with all layouts that fit equally likely."""
        odds = dict.fromkeys(members(self.safe), Fraction(0))
        odds |= dict.fromkeys(members(self.hazards), Fraction(1))
        before, free, everything = [1], self.free, self.layouts
        for frontier, after in zip(self._frontiers, self._completions[1:], strict=True):
            layouts, groups = frontier.counts
            elsewhere = [_dot(before, after[extra:]) for extra in range(len(layouts))]
            for group, mined in groups:
                odds |= dict.fromkeys(members(group), Fraction(_dot(mined, elsewhere), everything))
            before = _convolved(before, layouts)
        if free:
            mined = self._ways_to_fill(free.bit_count() - 1, placed=1)
            odds |= dict.fromkeys(members(free), Fraction(_dot(before, mined), everything))
        return odds

    @property
    def layouts(self) -> int:
        """How many layouts fit."""
        return self._completions[0][0]

    def risk_of(self, cells: int) -> Fraction:
        """The chance that at least one of the cells is a hazard."""
        if cells & self.hazards:
            return Fraction(1)
        spared = self.given(safe=cells)
        return (
            Fraction(1) if spared.broken(self.clues) else 1 - Fraction(spared.layouts, self.layouts)
        )

    def broken(self, clues: Iterable[Clue]) -> int:
        """The cells of those clues that the decided cells contradict. `given` does not check."""
        cells, possible = 0, ~self.safe
        for mask, low, high in clues:
            if (mask & self.hazards).bit_count() > high or (mask & possible).bit_count() < low:
                cells |= mask
        return cells

    @property
    def impossible(self) -> int:
        """The cells whose clues fit no layout: all, if only the number of hazards is at fault."""
        if cells := sum(frontier.cells for frontier in self._frontiers if not frontier.totals):
            return cells
        left = self.total - self.hazards.bit_count()
        anywhere = (2 << self.free.bit_count()) - 1
        totals = reduce(_add, (frontier.totals for frontier in self._frontiers), anywhere)
        return 0 if left >= 0 and totals >> left & 1 else self.cells

    def linked(self, cells: int) -> int:
        """The cells, and the undecided ones that a chain of clues joins to them."""
        return reduce(or_, (named for named, _ in self._parts if named & cells), cells)

    @cached_property
    def _completions(self) -> list[list[int]]:
        """The ways to fill each frontier, those after it and the free cells.

        Each is a list by the hazards that the earlier frontiers hold beyond their fewest.
        """
        completions = [self._ways_to_fill(self.free.bit_count())]
        for frontier in reversed(self._frontiers):
            layouts, after = frontier.counts[0] or [0], completions[-1]
            extras = range(len(after) - len(layouts) + 1)
            completions.append([_dot(layouts, after[k : k + len(layouts)]) for k in extras])
        return completions[::-1]

    def _ways_to_fill(self, size: int, placed: int = 0) -> list[int]:
        """The layouts of `size` free cells, by the frontiers' hazards beyond their fewest."""
        left = self.total - self.hazards.bit_count() - placed
        fewest = sum(frontier.fewest for frontier in self._frontiers)
        most = sum(max(0, frontier.totals.bit_length() - 1) for frontier in self._frontiers)
        return [comb(size, left - k) if k <= left else 0 for k in range(fewest, most + 1)]

    @cached_property
    def _frontiers(self) -> list[Frontier]:
        return [frontier_of(clues) for _, clues in self._parts]

    @cached_property
    def _parts(self) -> list[tuple[int, tuple[Clue, ...]]]:
        """The clues, in sets that share no cell, each with the cells that it names."""
        parts: list[tuple[int, list[Clue]]] = []
        named = 0
        for clue in sorted(set(self.clues)):  # In this order, a clue joins a recent set.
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
        return [(cells, tuple(sorted(joined))) for cells, joined in parts]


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


def _dot(first: list[int], second: list[int]) -> int:
    return sum(map(mul, first, second))


def _convolved(first: list[int], second: list[int]) -> list[int]:
    product = [0] * (len(first) + len(second) - 1)
    for shift, factor in enumerate(second):
        for index, term in enumerate(first, shift):
            product[index] += term * factor
    return product


def _add(first: int, second: int) -> int:
    """Every sum of a total from each set."""
    sums = 0
    while second:
        sums |= first * (second & -second)
        second &= second - 1
    return sums


def _addends(sums: int, first: int, second: int) -> tuple[int, int]:
    """The totals of each set that give one of the sums with some total of the other."""
    in_first = in_second = 0
    for total in members(first):
        if fits := sums >> total & second:
            in_first |= 1 << total
            in_second |= fits
    return in_first, in_second
