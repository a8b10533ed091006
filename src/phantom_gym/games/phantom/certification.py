"""Proves that a board can be won without a guess, and that a flash board needs memory."""

import math
from collections.abc import Iterator
from dataclasses import replace
from enum import StrEnum
from itertools import product
from typing import NamedTuple

from phantom_gym.games.phantom import rules
from phantom_gym.games.phantom.board import Board
from phantom_gym.games.phantom.frontier import WORK_LIMIT, TooHard
from phantom_gym.games.phantom.grid import mask_of, members
from phantom_gym.games.phantom.knowledge import GridKnowledge
from phantom_gym.games.phantom.observer import observe
from phantom_gym.games.phantom.options import Recipe
from phantom_gym.games.phantom.par import reference_steps
from phantom_gym.games.phantom.players import sure_action
from phantom_gym.games.phantom.solver import Deduction
from phantom_gym.games.phantom.state import start
from phantom_gym.games.phantom.sweep import Sweep

_EFFORT_LIMIT = 3_000_000  # In solver edges. It takes a few seconds to use up.


class Fault(StrEnum):
    """Why a board is rejected, worded to follow "a board"."""

    NEEDS_A_GUESS = "needs a guess"
    NEEDS_NO_MEMORY = "can be won without remembering the flashes"
    FLASHES_HAZARDS = "flashes more than its share of hazards"
    TOO_LONG = "takes over two thirds of max_steps"
    TOO_HARD = "is beyond the solver's work limit"
    NO_ROOM = "has no room for its items"


class Rejected(Exception):
    def __init__(self, fault: Fault, where: int = 0) -> None:
        self.fault = fault
        self.where = where
        """The cells that are to blame, if the fault lies in part of the board."""


class _Progress(NamedTuple):
    known: int = 0
    opened: int = 0
    heard: int = 0


class Certifier:
    """Certifies one recipe's boards, and counts its effort so that a hopeless search ends."""

    def __init__(self, recipe: Recipe, budget: int) -> None:
        self._recipe = recipe if recipe.max_steps == budget else replace(recipe, max_steps=budget)
        self._grid = recipe.grid
        self._budget = budget
        self._effort = 0

    @property
    def exhausted(self) -> bool:
        return self._effort > _EFFORT_LIMIT

    def certified(self, board: Board) -> Board:
        """The board with its signals and its par. Raises Rejected if it fails."""
        recipe, grid = self._recipe, self._grid
        self._effort += grid.size
        sweep = Sweep(grid, recipe.signal, board.hazards, board.lenses)
        try:
            stuck = self._check_winnable(board, sweep)
            board = board.with_signals(recipe)
            if stuck:
                self._check_needs_memory(board, sweep, stuck)
            steps = reference_steps(recipe, board, sweep)
        except TooHard:
            self._effort += WORK_LIMIT
            raise Rejected(Fault.TOO_HARD) from None
        if steps is None:
            raise Rejected(Fault.NEEDS_A_GUESS)
        self._effort += steps * grid.size
        par = steps + (recipe.hazards if recipe.goal == "flag" else 0)
        if 3 * par > 2 * self._budget:
            raise Rejected(Fault.TOO_LONG)
        return board._replace(par=par)

    def _check_winnable(self, board: Board, sweep: Sweep) -> _Progress | None:
        """On a board with flashes, it returns where a player who sees none gets stuck."""
        flashed = board.flashed
        if flashed and not board.keys and self._flashes_give_away_hazards(board):
            raise Rejected(Fault.FLASHES_HAZARDS, flashed)
        end = unaided = self._explore(board, sweep, _Progress(), board.open)
        if flashed:
            if unaided is None:
                raise Rejected(Fault.NEEDS_NO_MEMORY, flashed)
            end = self._explore(board, sweep, unaided, 0, flashed)
        if end:
            lacking = board.keys & ~end.opened or self._grid.all & ~end.known
            unexplored = ~(end.opened | end.known & board.hazards)
            raise Rejected(Fault.NEEDS_A_GUESS, self._grid.flood(lacking, unexplored))
        return unaided

    def _explore(
        self, board: Board, sweep: Sweep, so_far: _Progress, uncovered: int, flashed: int = 0
    ) -> _Progress | None:
        """Where unlimited steps get stuck, or None if they win. It opens whole waves at once."""
        grid, hazards, keys, decoys = self._grid, board.hazards, board.keys, board.decoys
        showing = decoys | (0 if board.flashes else keys)
        known, opened, heard = so_far
        opened |= uncovered
        heard |= flashed & ~(hazards | keys)
        while not self.exhausted:
            if keys and not keys & ~opened:
                return None
            self._effort += 10
            heard |= opened
            beside = grid.grow(opened) if showing else 0
            known = sweep.decided(known | heard | flashed | showing & beside, heard)
            if not keys and not hazards & ~known:
                return None
            reachable = grid.grow_by_edges(opened) if self._recipe.connected else grid.all
            reachable &= ~(opened | hazards) & ((beside | flashed) & ~decoys if decoys else -1)
            if not known & reachable:
                news = self._beyond_single_clues(sweep.deduction(known, heard), reachable) & ~known
                if not news:
                    return _Progress(known, opened, heard)
                known |= news
            opened |= known & reachable
        raise TooHard

    def _beyond_single_clues(self, deduction: Deduction, wanted: int) -> int:
        """The cells that pairs of clues decide, or the exact solver if they find none wanted."""
        self._effort += 10 * len(deduction.clues) + len(deduction.clues) ** 2 // 16
        paired = deduction.by_pairs()
        if paired.safe & wanted:
            return paired.safe | paired.hazards
        self._effort += 100 + 2 * paired.work
        return paired.proof[0] | paired.proof[1]

    def _flashes_give_away_hazards(self, board: Board) -> bool:
        """Boards that need memory tend to flash hazards, which would pay for just copying them."""
        flashed, covered = board.flashed, self._grid.size - self._recipe.open
        fair_share = math.ceil(flashed.bit_count() * self._recipe.hazards / covered)
        return (flashed & board.hazards).bit_count() > fair_share

    def _check_needs_memory(self, board: Board, sweep: Sweep, stuck: _Progress) -> None:
        """It must stay stuck if each flash is used only while it shows."""
        for opened in self._ways_to_use_flashes(board, stuck):
            if not self._explore(board, sweep, stuck, opened):
                raise Rejected(Fault.NEEDS_NO_MEMORY, board.flashed)

    def _ways_to_use_flashes(self, board: Board, stuck: _Progress) -> Iterator[int]:
        if not board.keys:
            news = ~(board.hazards | stuck.opened)
            choices = [members(shown & news) for shown in board.flashes.values()]
            yield from filter(None, map(mask_of, product(*filter(None, choices))))
        yield self._opened_while_flashes_show(board)

    def _opened_while_flashes_show(self, board: Board) -> int:
        """What the reference uncovers up to the last flash, if it forgets each as it fades."""
        state = start(self._recipe, board)
        lasting = GridKnowledge.of(replace(observe(state), flashes=()))
        while state.end is None and state.steps <= max(board.flashes):
            view = observe(state)
            lasting = lasting.after(replace(view, flashes=()), {})
            action = sure_action(lasting.after(view, {}))
            if action is None:
                break
            state = rules.step(state, *action)[0]
            self._effort += 4 * self._grid.size
        return self._grid.all & ~board.hazards if state.end == "won" else state.table.opened
