"""What single clues decide on a known layout, for all cells at once.

It finds the same cells as `Deduction.given`, in a time that hardly depends on the board's size.
Knowing the layout spares all counting: a clue at its high bound decides its cells once its hazards
are known, and a clue at its low bound once its safe cells are. No player may use it.
"""

from functools import lru_cache

from phantom_gym.games.phantom.rules.grid import SIDES, Grid, members
from phantom_gym.games.phantom.rules.signals import BANDS, LENSES, SignalMode, clues, signals
from phantom_gym.games.phantom.solver.deduction import Deduction

# What each lens does, as a row of digits: where its bands end and begin, or which sides it sees.
_TRAITS = {
    lens: "".join(
        "01"[token[end] == str(count)] for end in (-1, 0) for count, token in enumerate(tokens)
    )
    for lens, tokens in BANDS.items()
} | {lens: "".join("01"[side in lens] for side in SIDES) for lens in LENSES["partial"]}


class ClueSweep:
    """Deduction on a known layout. `known` is the decided cells, `heard` those with a signal."""

    def __init__(self, grid: Grid, mode: SignalMode, hazards: int, lenses: tuple[str, ...]) -> None:
        self._grid, self._mode, self.hazards, self._lenses = grid, mode, hazards, lenses
        self._safe = grid.all ^ hazards
        self._deductions: dict[tuple[int, int], Deduction] = {}
        # The cells whose clue on all eight neighbours is at a bound, and those that see each side.
        self._at_high = self._at_low = grid.all if mode == "count" else 0
        self._seeing = [grid.all] * 4 if mode == "directional" else []
        if mode == "range":
            traits = _traits(lenses)
            for count, cells in enumerate(_by_count(grid, hazards)):
                self._at_high |= cells & traits[count]
                self._at_low |= cells & traits[9 + count]
        elif mode == "partial":
            self._at_high, self._at_low = _by_count(grid, hazards)[:2]
            self._seeing = _traits(lenses)
        if self._seeing:
            north, east, south, west = grid.shifted(hazards, hazards, hazards, hazards)
            self._flat_sides = _none_and_one(east, hazards, west)
            self._upright_sides = _none_and_one(north, hazards, south)

    def decided(self, known: int, heard: int, within_reach: int = 0) -> int:
        """`known` and all that single clues add to it, uncovering safe cells `within_reach`."""
        grow, hazards, safe = self._grid.grow, self.hazards, self._safe
        while True:
            heard |= known & within_reach
            if self._seeing:
                known = self._by_sides(known, heard)
            unknown, ready = self._grid.all ^ known, 0
            if at_high := heard & self._at_high:
                ready = at_high & ~grow(unknown & hazards)
            if at_low := heard & self._at_low:
                ready |= at_low & ~grow(unknown & safe)
            news = ready and grow(ready) & unknown
            if not (news or known & within_reach & ~heard):
                return known
            known |= news

    def paired(self, known: int, heard: int) -> int:
        """The cells that two clues decide together, once single clues have decided all they can."""
        if self._seeing:  # Two clues that each say "at least one" decide nothing together.
            return 0
        around, unknown = self._grid.around, self._grid.all ^ known
        telling = heard & self._grid.grow(unknown)
        at_high, news = telling & self._at_high, 0
        for cell in members(telling & self._at_low):
            # It pairs with a clue that holds all its safe cells, and no hazard that it lacks.
            first = around[cell] & unknown
            safe = first & self._safe
            partners = around[safe.bit_length() - 1] & around[(safe & -safe).bit_length() - 1]
            partners = (partners ^ 1 << cell) & at_high
            while partners:
                partner = partners.bit_length() - 1
                partners ^= 1 << partner
                second = around[partner] & unknown
                if not (safe & ~second or second & self.hazards & ~first):
                    news |= first ^ second
        return news

    def deduction(self, known: int, heard: int) -> Deduction:
        """The same position as a player holds it, for the exact solver."""
        grid, hazards = self._grid, self.hazards
        telling = heard & grid.grow(grid.all ^ known)
        if (known, telling) not in self._deductions:
            cells = members(telling)
            tokens = signals(grid, self._mode, hazards, self._lenses, cells)
            told = [clue for at in zip(cells, tokens, strict=True) for clue in clues(grid, *at)]
            blank = Deduction(grid.all, hazards.bit_count(), known & self._safe, known & hazards)
            self._deductions[known, telling] = blank.given(clues=told)
        return self._deductions[known, telling]

    def _by_sides(self, known: int, heard: int) -> int:
        """A side is three cells in a line, and stands here as the middle one."""
        grid, (north, east, south, west) = self._grid, self._seeing
        north, east, south, west = grid.shifted(
            heard & north, heard & east, heard & south, heard & west
        )
        flat, upright = north | south, east | west
        (flat_none, flat_one), (upright_none, upright_one) = self._flat_sides, self._upright_sides
        known |= grid.widen(flat & flat_none) | grid.heighten(upright & upright_none)
        unknown_safe = self._safe & ~known
        flat &= flat_one & ~grid.widen(unknown_safe)
        upright &= upright_one & ~grid.heighten(unknown_safe)
        return known | grid.widen(flat) | grid.heighten(upright)


def _none_and_one(first: int, second: int, third: int) -> tuple[int, int]:
    """The cells in none of three sets, and those in exactly one."""
    return ~(first | second | third), (first ^ second ^ third) & ~(first & second)


def _by_count(grid: Grid, hazards: int) -> list[int]:
    """The cells with no hazard beside them, those with one, and so on to eight."""
    groups = [grid.all]
    for digit in grid.count_around(hazards):
        groups = [part for cells in groups for part in (cells & ~digit, cells & digit)][:9]
    return groups


@lru_cache(maxsize=1)  # A layout that is being repaired keeps its lenses.
def _traits(lenses: tuple[str, ...]) -> list[int]:
    """For each trait, the cells whose lens has it."""
    rows = [_TRAITS[lens] for lens in reversed(lenses)]
    digits, width = "".join(rows), len(rows[0])
    return [int(digits[trait::width], 2) for trait in range(width)]
