"""How far a player with unlimited steps gets on a board. It uncovers whole waves at once."""

from typing import NamedTuple

from phantom_gym.games.phantom.board import Board
from phantom_gym.games.phantom.frontier import TooHard
from phantom_gym.games.phantom.options import Recipe
from phantom_gym.games.phantom.sweep import Sweep

EFFORT_LIMIT = 3_000_000  # In solver edges. It takes seconds at most to use up.


class Progress(NamedTuple):
    known: int = 0
    """The decided cells, safe or not."""
    opened: int = 0
    heard: int = 0


class Explorer:
    def __init__(self, recipe: Recipe, board: Board) -> None:
        self._grid, self._connected, self._board = recipe.grid, recipe.connected, board
        self.sweep = Sweep(self._grid, recipe.signal, board.hazards, board.lenses)
        self.effort = 0

    def explore(
        self, so_far: Progress, uncovered: int = 0, flashed: int = 0, exactly: bool = True
    ) -> Progress | None:
        """Where it gets stuck, or None if it wins. If not `exactly`, it may stop too soon."""
        grid, sweep, board = self._grid, self.sweep, self._board
        hazards, keys, decoys = board.hazards, board.keys, board.decoys
        showing = decoys | (0 if board.flashes else keys)
        known, opened, heard = so_far
        opened |= uncovered
        heard |= flashed & ~(hazards | keys)
        while self.effort <= EFFORT_LIMIT:
            self.effort += 100
            heard |= opened
            beside = grid.grow(opened) if showing else 0
            reachable = grid.grow_by_edges(opened) if self._connected else grid.all
            reachable &= ~(opened | hazards) & ((beside | flashed) & ~decoys if decoys else -1)
            known = sweep.decided(known | heard | flashed | showing & beside, heard, reachable)
            opened |= known & reachable
            if not (keys & ~opened if keys else hazards & ~known):
                return None
            if known & reachable and (showing or self._connected):
                continue  # What it uncovered may show an item, or bring more cells within reach.
            heard |= opened
            news = sweep.paired(known, heard)
            if not news and exactly:
                news = self._proven(known, heard) & ~known
                if not news & reachable and (keys or hazards & ~(known | news)):
                    return Progress(known | news, opened, heard)
            if not news:
                return Progress(known, opened, heard)
            known |= news
        raise TooHard

    def _proven(self, known: int, heard: int) -> int:
        deduction = self.sweep.deduction(known, heard)
        self.effort += 100 + 20 * len(deduction.clues) + 2 * deduction.work
        return sum(deduction.proof)
