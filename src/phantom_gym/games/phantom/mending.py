"""Mends a large board where it failed.

The chance that a random layout has no flaw anywhere falls exponentially with its cells, so large
boards cannot be found by drawing whole ones. Small ones can, and are then free of any bias.
"""

from random import Random

from phantom_gym.games.phantom.board import Board
from phantom_gym.games.phantom.certification import Fault, Rejected
from phantom_gym.games.phantom.grid import mask_of, members, sample_of
from phantom_gym.games.phantom.options import Recipe

_SMALL = 128
"""The most cells of a board that is only ever drawn whole."""

_CROWDED = 0.4
"""The density of hazards round a flash. Only a crowd makes cells that no signal decides."""


def mended(recipe: Recipe, board: Board, rejection: Rejected, rng: Random) -> Board | None:
    """The board with the hazards round its flaw drawn again, or None to start afresh."""
    grid = recipe.grid
    if grid.size <= _SMALL:
        return None
    room = grid.all & ~(board.open | board.keys | board.decoys)
    if rejection.fault in (Fault.NEEDS_NO_MEMORY, Fault.FLASHES_HAZARDS):
        flaw, density = grid.grow(board.flashed), _CROWDED
    else:
        # Players get stuck where hazards crowd, so the patch must not keep its own count.
        flaw, density = rejection.stuck_at, recipe.hazards / room.bit_count()
    if not 0 < flaw.bit_count() <= grid.size // 2:
        return None
    patch = grid.grow(flaw) & room
    hazards = board.hazards & ~patch | mask_of(c for c in members(patch) if rng.random() < density)
    surplus = hazards.bit_count() - recipe.hazards
    spare = hazards if surplus > 0 else room & ~hazards
    return board._replace(hazards=hazards ^ sample_of(rng, spare, abs(surplus)))
