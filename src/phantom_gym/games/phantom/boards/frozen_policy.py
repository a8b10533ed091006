"""The certifying policy: a way to play without a guess, whose steps give a board its par.

It is frozen. A board is accepted or rejected by this policy's steps, so any change to its moves
changes the board that a seed gives. Better play belongs in the reference player, which builds on
this module.
"""

from contextlib import suppress

from phantom_gym.core.tools import Action
from phantom_gym.games.phantom.boards.sweep import ClueSweep
from phantom_gym.games.phantom.rules.grid import members
from phantom_gym.games.phantom.rules.options import Recipe
from phantom_gym.games.phantom.solver.frontier import TooHard
from phantom_gym.games.phantom.solver.knowledge import GridKnowledge


def certifying_action(known: GridKnowledge, layout: int = 0) -> Action | None:
    """A move that needs no guess, if there is one.

    The true `layout` changes no move. It saves a solve where it shows that two layouts fit.
    """
    is_open = known.setting.keys or (layout and known.deduction.admits_a_swap(layout))
    with suppress(TooHard):  # A move that one clue or two prove is sure all the same.
        if not is_open and known.answer_is_proven:
            return submission(known, known.deduction.proof[1])
    if targets := cells_to_try(known):
        return approach(known, targets)
    return Action("get_status", {}) if known.flash_is_due else None


def cells_to_try(known: GridKnowledge) -> int:
    """The cells to go for: safe ones to uncover, or ones in the fog that may show an item."""
    setting, deduction, reachable = known.setting, known.deduction, known.reachable
    if keys := known.keys & reachable:
        return keys
    unsearched = _unsearched(known)
    telling = known.grid.grow(deduction.undecided | unsearched) & (
        -1 if setting.keys else ~known.heard
    )
    digging = setting.connected and known.keys & known.covered
    # Most moves follow from one clue or two, and the exact solver could only add to those.
    wanted = _dig(known, reachable & ~deduction.hazards, ~deduction.hazards) if digging else telling
    wanted, window = known.harmless(wanted & reachable), known.window
    easy = deduction.safe & wanted
    if wanted & window and not easy & window:
        easy = deduction.safe_by_pairs_among(wanted)
    if easy & window:
        return easy
    safe = known.harmless(deduction.proof[0])
    if digging and (towards_keys := _dig(known, safe, ~deduction.proof[1])):
        return towards_keys
    unseen = unsearched & known.beside_uncovered & ~window
    return safe & reachable & telling or unseen or safe & reachable


def _next_viewport(setting: Recipe, viewport: int, targets: int) -> int:
    """The centre that is fewest moves from seeing a target; of those, the one that sees most."""
    window, near = setting.window(viewport), targets
    while not near & window:
        for _ in range(setting.fog_radius or 1):
            near = setting.grid.grow(near)
    return max(members(near & window), key=lambda c: (setting.window(c) & targets).bit_count())


def submission(known: GridKnowledge, hazards: int) -> Action:
    if known.setting.goal == "safe":
        safe = known.grid.all & ~(known.opened | known.hit | hazards)
        return Action("submit_solution", {"safe_positions": known.grid.pairs(safe)})
    return Action("submit_solution", {"flagged_positions": known.grid.pairs(hazards & ~known.hit)})


def _unsearched(known: GridKnowledge) -> int:
    """The cells that may yet turn out to hold an item."""
    unseen = known.covered & ~(known.searched | known.deduction.hazards)
    return unseen if known.setting.items_show else 0


def _dig(known: GridKnowledge, safe: int, passable: int) -> int:
    """The reachable safe cells that are nearest to a key, by way of passable cells."""
    grid, starts = known.grid, safe & known.reachable
    reached = known.keys & known.covered
    passable &= known.covered
    while not reached & starts:
        wider = reached | grid.grow_by_edges(reached) & passable
        if wider == reached:
            return 0
        reached = wider
    return reached & starts


def approach(known: GridKnowledge, targets: int) -> Action | None:
    """Uncovers the target in the window that tells most, or else moves the window towards one."""
    if not targets:
        return None
    grid = known.grid
    if in_window := targets & known.window:
        cell = grid.best_placed(in_window, known.deduction.undecided | _unsearched(known))
        return Action("unflag_cell" if known.flags >> cell & 1 else "reveal_cell", grid.at(cell))
    centre = _next_viewport(known.setting, known.view.viewport, targets)
    return Action("move_viewport", grid.at(centre))


def plain_steps(recipe: Recipe, viewport: int, sweep: ClueSweep, known: int, heard: int) -> int:
    """Its steps, found without views, where no item, flash or digging matters. 0 is a guess."""
    grid, hazards, positions = recipe.grid, sweep.hazards, []
    known = sweep.decided(known, heard)
    while hazards & ~known:
        unknown = grid.all ^ known
        telling = grid.grow(unknown) & ~(heard | hazards)
        at_hand = telling & recipe.window(viewport)
        targets = known & at_hand
        if not targets and (paired := sweep.paired(known, heard)):
            targets = sweep.decided(known | paired, heard) & at_hand
        if not targets:
            safe, proven = sweep.deduction(known, heard).proof
            if proven == hazards:
                break
            targets = safe & telling
            if not targets:
                return 0
        positions.append((known, heard))
        if targets & at_hand:
            heard |= 1 << grid.best_placed(targets & at_hand, unknown)
            known = sweep.decided(known | heard, heard)
        else:
            viewport = _next_viewport(recipe, viewport, targets)
    # The policy stops at the first proof. A proof lasts, so it is quickest found from the end.
    while positions:
        deduction = sweep.deduction(*positions[-1])
        if deduction.admits_a_swap(hazards) or not deduction.is_settled:
            break
        positions.pop()
    return len(positions) + 1
