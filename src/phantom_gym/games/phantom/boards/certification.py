"""Proves that a board can be won without a guess, and that a flash board needs memory."""

import math
from collections.abc import Iterator
from dataclasses import replace
from enum import StrEnum
from itertools import product
from typing import NamedTuple

from phantom_gym.games.phantom.boards.frozen_policy import certifying_action, plain_steps
from phantom_gym.games.phantom.boards.sweep import ClueSweep
from phantom_gym.games.phantom.rules.grid import mask_of, members
from phantom_gym.games.phantom.rules.moves import step
from phantom_gym.games.phantom.rules.options import Recipe
from phantom_gym.games.phantom.rules.state import Board, start
from phantom_gym.games.phantom.rules.view import observe
from phantom_gym.games.phantom.solver.frontier import WORK_LIMIT, TooHard
from phantom_gym.games.phantom.solver.knowledge import GridKnowledge

EFFORT_LIMIT = 3_000_000  # In solver edges. It takes seconds at most to use up.


class Reach(NamedTuple):
    known: int = 0
    """The decided cells, safe or not."""
    opened: int = 0
    heard: int = 0


class Explorer:
    """Finds how far a player with unlimited steps gets. It uncovers whole waves at once."""

    def __init__(self, recipe: Recipe, board: Board) -> None:
        self._grid, self._connected, self._board = recipe.grid, recipe.connected, board
        self.sweep = ClueSweep(self._grid, recipe.signal, board.hazards, board.lenses)
        self.effort = 0

    def explore(
        self, so_far: Reach, uncovered: int = 0, flashed: int = 0, exactly: bool = True
    ) -> Reach | None:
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
                deduction = sweep.deduction(known, heard)
                self.effort += 100 + 20 * len(deduction.clues) + 2 * deduction.work
                news = sum(deduction.proof) & ~known
                if not news & reachable and (keys or hazards & ~(known | news)):
                    return Reach(known | news, opened, heard)
            if not news:
                return Reach(known, opened, heard)
            known |= news
        raise TooHard


class Fault(StrEnum):
    """Why a board is rejected, worded to follow "a board"."""

    NEEDS_A_GUESS = "needs a guess"
    NEEDS_NO_MEMORY = "can be won without remembering the flashes"
    IDLE_FLASHES = "flashes only cells that a player would work out anyway"
    FLASHES_HAZARDS = "flashes more than its share of hazards"
    TOO_LONG = "takes over two thirds of max_steps to win"
    TOO_HARD = "is beyond the solver's work limit"
    NO_ROOM = "has no room for its keys and decoys"


class Rejected(Exception):
    def __init__(self, fault: Fault, stuck_at: int = 0) -> None:
        self.fault = fault
        self.stuck_at = stuck_at
        """The covered cells at which a player stops, on its way to what it lacks."""


class Certifier:
    """Certifies one recipe's boards, and counts its effort so that a hopeless search ends.

    `fail_fast` is for a caller that throws a rejected board away, and so needs no exact fault.
    """

    def __init__(self, recipe: Recipe, budget: int, fail_fast: bool = False) -> None:
        self._recipe = recipe if recipe.max_steps == budget else replace(recipe, max_steps=budget)
        self._budget, self._fail_fast, self.effort = budget, fail_fast, 0

    def finished(self, board: Board) -> Board:
        """Like `certified`, but any board passes if the recipe allows guesses."""
        if self._recipe.no_guess:
            return self.certified(board)
        return board.with_signals(self._recipe)._replace(par=max(1, self._budget // 2))

    def certified(self, board: Board) -> Board:
        """The board with its signals and its par. Raises Rejected if it fails."""
        recipe, explorer = self._recipe, Explorer(self._recipe, board)
        try:
            self._check_winnable(board, explorer)
            board = board.with_signals(recipe)
            if board.flashes and not self._needs_memory(board, explorer):
                raise Rejected(Fault.NEEDS_NO_MEMORY)
            steps = self.steps_to_win(board, explorer.sweep)
        except TooHard:
            self.effort += WORK_LIMIT
            raise Rejected(Fault.TOO_HARD) from None
        finally:
            self.effort += recipe.grid.size + explorer.effort
        if steps is None:
            raise Rejected(Fault.NEEDS_A_GUESS)
        self.effort += steps * recipe.grid.size
        par = steps + (recipe.hazards if recipe.goal == "flag" else 0)
        if 3 * par > 2 * self._budget:
            raise Rejected(Fault.TOO_LONG)
        return board._replace(par=par)

    def steps_to_win(self, board: Board, sweep: ClueSweep) -> int | None:
        """The certifying policy's steps, or None if it must guess. Other rules bring their own."""
        recipe, is_plain = self._recipe, not (self._recipe.keys or self._recipe.connected)
        if is_plain and not board.flashes:
            return plain_steps(recipe, recipe.centre, sweep, board.open, board.open) or None
        state = start(recipe, board)
        known = GridKnowledge.of(observe(state))
        while state.end is None:
            if is_plain and not known.flash_is_due:
                decided = known.deduction.safe | known.deduction.hazards
                rest = plain_steps(recipe, state.viewport, sweep, decided, known.heard)
                return state.steps + rest if rest else None
            if (action := certifying_action(known, board.hazards)) is None:
                return None
            state, result, _ = step(state, *action)
            known = known.after(observe(state), result)
        return state.steps + (state.end != "won")

    def _check_winnable(self, board: Board, explorer: Explorer) -> None:
        """Rejects a board that unlimited steps cannot win, or whose flashes are plainly unfit."""
        recipe, grid, flashed = self._recipe, self._recipe.grid, board.flashed
        progress = Reach(opened=board.open)
        if flashed:
            # Boards that need memory tend to flash hazards, which would pay for copying them.
            fair_share = math.ceil(flashed.bit_count() * recipe.hazards / (grid.size - recipe.open))
            if not board.keys and (flashed & board.hazards).bit_count() > fair_share:
                raise Rejected(Fault.FLASHES_HAZARDS)
            # Most layouts need no memory, and show it without an exact solve.
            glimpse = 0 if recipe.connected else next(self._glimpses(board, 0))
            glimpsed = explorer.explore(progress, glimpse, exactly=False)
            if glimpsed is None:
                raise Rejected(Fault.NEEDS_NO_MEMORY)
            progress = glimpsed
            # With nothing new in its flashes, it fails one of the two tests below.
            if self._fail_fast and not flashed & ~(progress.heard | progress.known & board.hazards):
                raise Rejected(Fault.IDLE_FLASHES)
        if stuck := explorer.explore(progress, flashed=flashed):
            lacking = board.keys & ~stuck.opened or grid.all & ~stuck.known
            unexplored = ~(stuck.opened | stuck.known & board.hazards)
            while beyond := grid.grow(lacking) & unexplored & ~lacking:
                lacking |= beyond
            raise Rejected(Fault.NEEDS_A_GUESS, lacking & grid.grow(stuck.opened))
        if flashed and not explorer.explore(progress):
            raise Rejected(Fault.NEEDS_NO_MEMORY)

    def _needs_memory(self, board: Board, explorer: Explorer) -> bool:
        """Whether it gets stuck without the flashes, and if each is used only while it shows."""
        explore = explorer.explore
        unaided = explore(Reach(opened=board.open), exactly=False)
        return bool(
            unaided
            and all(explore(unaided, cells) for cells in self._glimpses(board, unaided.opened))
            and explore(unaided, self._opened_while_flashes_show(board))
        )

    def _opened_while_flashes_show(self, board: Board) -> int:
        """What the policy uncovers up to the last flash, if it forgets each as it fades."""
        grid, state = self._recipe.grid, start(self._recipe, board)
        lasting = GridKnowledge.of(replace(observe(state), flashes=()))
        while state.end is None and state.steps <= max(board.flashes):
            view = observe(state)
            lasting = lasting.after(replace(view, flashes=()), {})
            if (action := certifying_action(lasting.after(view, {}), board.hazards)) is None:
                break
            state = step(state, *action)[0]
            self.effort += 4 * grid.size
        return grid.all & ~board.hazards if state.end == "won" else state.opened

    def _glimpses(self, board: Board, opened: int) -> Iterator[int]:
        """Each way to uncover one safe cell of every flash, the likeliest to win first."""
        news = 0 if board.keys else ~(board.hazards | opened)  # Keys need only the way with none.
        around = self._recipe.grid.around
        choices = [
            sorted(members(shown & news), key=lambda c: (around[c] & board.hazards).bit_count())
            for shown in board.flashes.values()
        ]
        return map(mask_of, product(*filter(None, choices)))
