"""Counts the steps that the reference takes to win a board."""

from phantom_gym.core.tools import Action
from phantom_gym.games.phantom import rules
from phantom_gym.games.phantom.board import Board
from phantom_gym.games.phantom.grid import Grid
from phantom_gym.games.phantom.knowledge import GridKnowledge
from phantom_gym.games.phantom.observer import observe
from phantom_gym.games.phantom.options import Recipe
from phantom_gym.games.phantom.players import sure_action
from phantom_gym.games.phantom.state import start
from phantom_gym.games.phantom.sweep import Sweep


def reference_steps(recipe: Recipe, board: Board, sweep: Sweep) -> int | None:
    """None if it would have to guess. A count past `max_steps` means only that it ran out."""
    grid = recipe.grid
    is_plain = not (recipe.keys or recipe.fog_radius or recipe.connected)
    if is_plain and not board.flashes:
        return _plain_steps(grid, board.hazards, sweep, board.open, board.open)
    state = start(recipe, board)
    known = GridKnowledge.of(observe(state))
    while state.end is None:
        if is_plain and not known.flash_is_due:
            decided = known.deduction.safe | known.deduction.hazards
            rest = _plain_steps(grid, board.hazards, sweep, decided, known.heard)
            return rest and state.steps + rest
        action = reference_action(known, board)
        if action is None:
            return None
        state, result, _ = rules.step(state, *action)
        known = known.after(observe(state), result)
    return state.steps + (state.end != "won")


def reference_action(known: GridKnowledge, board: Board) -> Action | None:
    """The move of `sure_action`. The board only shows, without a solve, that the answer is open."""
    return sure_action(known, bool(board.keys) or known.deduction.admits_a_swap(board.hazards))


def _plain_steps(grid: Grid, hazards: int, sweep: Sweep, known: int, heard: int) -> int | None:
    """The moves of `sure_action` where nothing fades, hides or bars the way, without the views."""
    positions = []
    known = sweep.decided(known, heard)
    while hazards & ~known:
        unknown = grid.all ^ known
        telling = grid.grow(unknown) & ~(heard | hazards)
        targets = known & telling or sweep.paired(known, heard) & telling
        if not targets:
            safe, proven = sweep.deduction(known, heard).proof
            if proven == hazards:
                break
            targets = safe & telling
            if not targets:
                return None
        positions.append((known, heard))
        heard |= 1 << grid.best_placed(targets, unknown)
        known = sweep.decided(known | heard, heard)
    # The reference stops at the first proof. A proof lasts, so it is quickest found from the end.
    while positions:
        deduction = sweep.deduction(*positions[-1])
        if deduction.admits_a_swap(hazards) or not deduction.is_settled:
            break
        positions.pop()
    return len(positions) + 1
