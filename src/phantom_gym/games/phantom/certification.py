"""Proves that a board can be won without a guess, and that a flash board needs memory."""

import math
from collections.abc import Iterator
from dataclasses import replace
from enum import StrEnum
from itertools import product

from phantom_gym.games.phantom import rules
from phantom_gym.games.phantom.board import Board
from phantom_gym.games.phantom.explorer import EFFORT_LIMIT, Explorer, Progress
from phantom_gym.games.phantom.frontier import WORK_LIMIT, TooHard
from phantom_gym.games.phantom.grid import mask_of, members
from phantom_gym.games.phantom.knowledge import GridKnowledge
from phantom_gym.games.phantom.observer import observe
from phantom_gym.games.phantom.options import Recipe
from phantom_gym.games.phantom.par import reference_action, reference_steps
from phantom_gym.games.phantom.state import start


class Fault(StrEnum):
    """Why a board is rejected, worded to follow "a board"."""

    NEEDS_A_GUESS = "needs a guess"
    NEEDS_NO_MEMORY = "can be won without remembering the flashes"
    FLASHES_HAZARDS = "flashes more than its share of hazards"
    TOO_LONG = "takes over two thirds of max_steps"
    TOO_HARD = "is beyond the solver's work limit"
    NO_ROOM = "has no room for its items"


class Rejected(Exception):
    def __init__(self, fault: Fault, stuck_at: int = 0) -> None:
        self.fault = fault
        self.stuck_at = stuck_at
        """The covered cells at which a player stops, on its way to what it lacks."""


class Certifier:
    """Certifies one recipe's boards, and counts its effort so that a hopeless search ends."""

    def __init__(self, recipe: Recipe, budget: int) -> None:
        self._recipe = recipe if recipe.max_steps == budget else replace(recipe, max_steps=budget)
        self._budget = budget
        self._effort = 0

    @property
    def exhausted(self) -> bool:
        return self._effort > EFFORT_LIMIT

    def certified(self, board: Board) -> Board:
        """The board with its signals and its par. Raises Rejected if it fails."""
        recipe = self._recipe
        explorer = Explorer(recipe, board)
        try:
            self._check_winnable(board, explorer)
            board = board.with_signals(recipe)
            if board.flashes and not self._needs_memory(board, explorer):
                raise Rejected(Fault.NEEDS_NO_MEMORY)
            steps = reference_steps(recipe, board, explorer.sweep)
        except TooHard:
            self._effort += WORK_LIMIT
            raise Rejected(Fault.TOO_HARD) from None
        finally:
            self._effort += recipe.grid.size + explorer.effort
        if steps is None:
            raise Rejected(Fault.NEEDS_A_GUESS)
        self._effort += steps * recipe.grid.size
        par = steps + (recipe.hazards if recipe.goal == "flag" else 0)
        if 3 * par > 2 * self._budget:
            raise Rejected(Fault.TOO_LONG)
        return board._replace(par=par)

    def _check_winnable(self, board: Board, explorer: Explorer) -> None:
        """With unlimited steps. It also rejects the flash boards that are quick to rule out."""
        grid, flashed = self._recipe.grid, board.flashed
        progress = Progress(opened=board.open)
        if flashed:
            if not board.keys and self._flashes_give_away_hazards(board, flashed):
                raise Rejected(Fault.FLASHES_HAZARDS)
            # Most layouts need no memory, and show it without an exact solve.
            glimpse = 0 if self._recipe.connected else next(self._glimpses(board, 0))
            glimpsed = explorer.explore(progress, glimpse, exactly=False)
            if glimpsed is None:
                raise Rejected(Fault.NEEDS_NO_MEMORY)
            progress = glimpsed
        if stuck := explorer.explore(progress, flashed=flashed):
            lacking = board.keys & ~stuck.opened or grid.all & ~stuck.known
            unexplored = ~(stuck.opened | stuck.known & board.hazards)
            edge = grid.flood(lacking, unexplored) & grid.grow(stuck.opened)
            raise Rejected(Fault.NEEDS_A_GUESS, edge)
        if flashed and not explorer.explore(progress):
            raise Rejected(Fault.NEEDS_NO_MEMORY)

    def _needs_memory(self, board: Board, explorer: Explorer) -> bool:
        """Whether it gets stuck without the flashes, and if each is used only while it shows."""
        explore = explorer.explore
        unaided = explore(Progress(opened=board.open), exactly=False)
        return bool(
            unaided
            and all(explore(unaided, cells) for cells in self._glimpses(board, unaided.opened))
            and explore(unaided, self._opened_while_flashes_show(board))
        )

    def _flashes_give_away_hazards(self, board: Board, flashed: int) -> bool:
        """Boards that need memory tend to flash hazards, which would pay for just copying them."""
        recipe = self._recipe
        covered = recipe.grid.size - recipe.open
        fair_share = math.ceil(flashed.bit_count() * recipe.hazards / covered)
        return (flashed & board.hazards).bit_count() > fair_share

    def _opened_while_flashes_show(self, board: Board) -> int:
        """What the reference uncovers up to the last flash, if it forgets each as it fades."""
        grid, state = self._recipe.grid, start(self._recipe, board)
        lasting = GridKnowledge.of(replace(observe(state), flashes=()))
        while state.end is None and state.steps <= max(board.flashes):
            view = observe(state)
            lasting = lasting.after(replace(view, flashes=()), {})
            action = reference_action(lasting.after(view, {}), board)
            if action is None:
                break
            state = rules.step(state, *action)[0]
            self._effort += 4 * grid.size
        return grid.all & ~board.hazards if state.end == "won" else state.table.opened

    def _glimpses(self, board: Board, opened: int) -> Iterator[int]:
        """Each way to uncover one safe cell of every flash, the likeliest to win first."""
        news = 0 if board.keys else ~(board.hazards | opened)  # Keys need only the way with none.
        around = self._recipe.grid.around
        choices = [
            sorted(members(shown & news), key=lambda c: (around[c] & board.hazards).bit_count())
            for shown in board.flashes.values()
        ]
        return map(mask_of, product(*filter(None, choices)))
