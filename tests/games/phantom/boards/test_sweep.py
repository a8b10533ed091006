"""The certifier's shortcuts find what a player's solver finds, no more and no less."""

from random import Random

import pytest

from phantom_gym.games.phantom.boards.sweep import ClueSweep
from phantom_gym.games.phantom.rules.grid import grid_of, mask_of, members, sample_of
from phantom_gym.games.phantom.rules.signals import LENSES, clues, signals
from phantom_gym.games.phantom.solver.deduction import Deduction

MODES = ["count", "directional", "range", "partial"]


def positions(mode):
    """A layout, some cells whose content is known, and the safe ones whose signal is."""
    for seed in range(400):
        rng = Random(seed)
        grid = grid_of(rng.randint(2, 7), rng.randint(2, 9))
        hazards = sample_of(rng, grid.all, rng.randint(1, grid.size // 2))
        lenses = tuple(rng.choices(LENSES[mode], k=grid.size)) if mode in LENSES else ()
        shown = sample_of(rng, grid.all, rng.randint(1, grid.size * 2 // 3))
        heard = sample_of(rng, shown & ~hazards, shown.bit_count() * 2 // 3)
        tokens = signals(grid, mode, hazards, lenses)
        told = [clue for cell in members(heard) for clue in clues(grid, cell, tokens[cell])]
        blank = Deduction(grid.all, hazards.bit_count())
        deduction = blank.given(shown & ~hazards, shown & hazards, told)
        yield ClueSweep(grid, mode, hazards, lenses), hazards, shown, heard, deduction


@pytest.mark.parametrize("mode", MODES)
def test_it_agrees_with_the_players_solver(mode):
    by_singles = by_pairs = 0
    for sweep, hazards, shown, heard, deduction in positions(mode):
        known = sweep.decided(shown, heard)
        assert (known & ~hazards, known & hazards) == (deduction.safe, deduction.hazards)
        paired = sweep.decided(known | sweep.paired(known, heard), heard)
        assert paired & ~hazards == deduction.safe_by_pairs
        for cell in members(deduction.cells):
            assert deduction.safe_by_pairs_among(1 << cell) == paired & ~hazards & 1 << cell
        assert set(sweep.deduction(known, heard).clues) == set(deduction.clues)
        by_singles += bool(known & hazards & ~shown)
        by_pairs += deduction.safe_by_pairs != deduction.safe
    assert by_singles > 20 and (by_pairs > 5 or mode in ("directional", "partial"))


@pytest.mark.parametrize("mode", MODES)
def test_uncovering_as_it_goes_ends_where_wave_after_wave_does(mode):
    for sweep, hazards, shown, heard, deduction in positions(mode):
        safe = deduction.cells & ~hazards
        at_once, known = sweep.decided(shown, heard, safe), sweep.decided(shown, heard)
        while known & safe & ~heard:
            heard = known & safe
            known = sweep.decided(known, heard)
        assert at_once == known


def test_the_best_placed_cell_is_the_first_with_most_neighbours():
    most = set()
    for seed in range(500):
        rng = Random(seed)
        grid = grid_of(rng.randint(2, 24), rng.randint(2, 24))
        others = mask_of(c for c in range(grid.size) if rng.random() < seed % 10 / 9)
        cells = sample_of(rng, grid.all, rng.randint(1, 12))
        counts = {cell: (grid.around[cell] & others).bit_count() for cell in members(cells)}
        assert grid.best_placed(cells, others) == max(counts, key=counts.get)
        most.add(max(counts.values()))
    assert most == set(range(9))
