"""Counts the steps that the reference takes to win a board."""

from phantom_gym.core.tools import Action
from phantom_gym.games.phantom import rules
from phantom_gym.games.phantom.board import Board
from phantom_gym.games.phantom.knowledge import GridKnowledge
from phantom_gym.games.phantom.observer import observe
from phantom_gym.games.phantom.options import Recipe
from phantom_gym.games.phantom.players import next_viewport, sure_action
from phantom_gym.games.phantom.state import Setting, setting_of, start
from phantom_gym.games.phantom.sweep import Sweep


def reference_steps(recipe: Recipe, board: Board, sweep: Sweep) -> int | None:
    """None if it would have to guess. A count past `max_steps` means only that it ran out."""
    is_plain = not (recipe.keys or recipe.connected)
    if is_plain and not board.flashes:
        setting = setting_of(recipe, board)
        return _plain_steps(setting, recipe.centre, sweep, board.open, board.open)
    state = start(recipe, board)
    known = GridKnowledge.of(observe(state))
    while state.end is None:
        if is_plain and not known.flash_is_due:
            decided = known.deduction.safe | known.deduction.hazards
            rest = _plain_steps(state.setting, known.view.viewport, sweep, decided, known.heard)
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


def _plain_steps(
    setting: Setting, viewport: int, sweep: Sweep, known: int, heard: int
) -> int | None:
    """The moves of `sure_action` when no item, flash or digging bears on them, without views."""
    grid, hazards, positions = setting.grid, sweep.hazards, []
    known = sweep.decided(known, heard)
    while hazards & ~known:
        unknown = grid.all ^ known
        telling = grid.grow(unknown) & ~(heard | hazards)
        at_hand = telling & setting.window(viewport)
        targets = known & at_hand
        if not targets and (paired := sweep.paired(known, heard)):
            targets = sweep.decided(known | paired, heard) & at_hand
        if not targets:
            safe, proven = sweep.deduction(known, heard).proof
            if proven == hazards:
                break
            targets = safe & telling
            if not targets:
                return None
        positions.append((known, heard))
        if targets & at_hand:
            heard |= 1 << grid.best_placed(targets & at_hand, unknown)
            known = sweep.decided(known | heard, heard)
        else:
            viewport = next_viewport(setting, viewport, targets)
    # The reference stops at the first proof. A proof lasts, so it is quickest found from the end.
    while positions:
        deduction = sweep.deduction(*positions[-1])
        if deduction.admits_a_swap(hazards) or not deduction.is_settled:
            break
        positions.pop()
    return len(positions) + 1
