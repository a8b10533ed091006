"""The reference player's choice of move, and the random player's."""

from contextlib import suppress
from random import Random

from phantom_gym.core.tools import Action
from phantom_gym.games.phantom.frontier import TooHard
from phantom_gym.games.phantom.grid import mask_of, members
from phantom_gym.games.phantom.knowledge import GridKnowledge
from phantom_gym.games.phantom.state import Setting
from phantom_gym.games.phantom.view import PhantomView


def best_action(known: GridKnowledge) -> Action:
    view = known.view
    answers = view.setting.goal != "keys"
    try:
        if answers and view.steps + 1 >= view.setting.max_steps:
            return likeliest_answer(known)
        if action := sure_action(known):
            return action
        if answers and (view.lives == 1 or not least_risky(known)):
            return likeliest_answer(known)
        return _approach(known, least_risky(known)) or Action("submit_solution", {})
    except TooHard:
        deduction = known.deduction
        return (
            _approach(known, known.harmless(deduction.safe) & known.reachable)
            or _approach(known, deduction.undecided & known.reachable)
            or _answer(known, deduction.hazards)
        )


def sure_action(known: GridKnowledge, answer_is_open: bool = False) -> Action | None:
    """A move that needs no guess, if there is one.

    A caller that knows of two layouts that fit passes `answer_is_open`, which saves a solve.
    """
    with suppress(TooHard):  # A move that one clue or two prove is sure all the same.
        if not answer_is_open and known.answer_is_proven:
            return _answer(known, known.deduction.proof[1])
    if targets := worthwhile(known):
        return _approach(known, targets)
    return Action("get_status", {}) if known.flash_is_due else None


def worthwhile(known: GridKnowledge) -> int:
    """The cells to go for: safe ones to uncover, or ones in the fog that may show an item."""
    setting, deduction = known.view.setting, known.deduction
    reachable = known.reachable
    if keys := known.keys & reachable:
        return keys
    telling = setting.grid.grow(_mysteries(known)) & (-1 if setting.keys else ~known.heard)
    digging = setting.connected and known.keys & known.covered
    # Most moves follow from one clue or two, and the exact solver could only add to those.
    wanted = _dig(known, reachable & ~deduction.hazards, ~deduction.hazards) if digging else telling
    wanted &= reachable
    easy = known.harmless(deduction.safe) & wanted
    if not easy & known.window:
        easy = known.harmless(deduction.safe_by_pairs) & wanted
    if easy & known.window:
        return easy
    safe = known.harmless(deduction.proof[0])
    if digging and (towards_keys := _dig(known, safe, ~deduction.proof[1])):
        return towards_keys
    unseen = _unsearched(known) & setting.grid.grow(known.opened | known.hit) & ~known.window
    return safe & reachable & telling or unseen or safe & reachable


def least_risky(known: GridKnowledge) -> int:
    """The reachable cells with the least risk, unless each is sure to cost a life."""
    risks, reachable = known.risks(), members(known.reachable)
    least = min((risks[cell] for cell in reachable), default=1)
    return mask_of(cell for cell in reachable if risks[cell] <= least < 1)


def likeliest_answer(known: GridKnowledge) -> Action:
    odds = known.deduction.odds
    return _answer(known, mask_of(cell for cell, chance in odds.items() if 2 * chance > 1))


def moves_to(known: GridKnowledge, viewport: int, targets: int) -> int:
    """How many viewport moves it takes to bring one of the targets into the window."""
    setting, moves = known.view.setting, 0
    while not setting.grid.window(viewport, (moves + 1) * (setting.fog_radius or 0)) & targets:
        moves += 1
    return moves


def next_viewport(setting: Setting, viewport: int, targets: int) -> int:
    """The centre that is fewest moves from seeing a target; of those, the one that sees most."""
    window, near = setting.window(viewport), targets
    while not near & window:
        for _ in range(setting.fog_radius or 1):
            near = setting.grid.grow(near)
    return max(members(near & window), key=lambda c: (setting.window(c) & targets).bit_count())


def _answer(known: GridKnowledge, hazards: int) -> Action:
    setting = known.view.setting
    if setting.goal == "safe":
        safe = setting.grid.all & ~(known.opened | known.hit | hazards)
        return Action("submit_solution", {"safe_positions": setting.grid.pairs(safe)})
    return Action(
        "submit_solution", {"flagged_positions": setting.grid.pairs(hazards & ~known.hit)}
    )


def _unsearched(known: GridKnowledge) -> int:
    """The cells that may yet turn out to hold an item."""
    setting = known.view.setting
    if not (setting.keys_show or setting.decoys):
        return 0
    return known.covered & ~(known.searched | known.deduction.hazards)


def _mysteries(known: GridKnowledge) -> int:
    return known.deduction.undecided | _unsearched(known)


def _dig(known: GridKnowledge, safe: int, passable: int) -> int:
    """The reachable safe cells that are nearest to a key, by way of passable cells."""
    grid, starts = known.view.setting.grid, safe & known.reachable
    reached = known.keys & known.covered
    passable &= known.covered
    while not reached & starts:
        wider = reached | grid.grow_by_edges(reached) & passable
        if wider == reached:
            return 0
        reached = wider
    return reached & starts


def _approach(known: GridKnowledge, targets: int) -> Action | None:
    """Uncovers the target in the window that tells most, or else moves the window towards one."""
    if not targets:
        return None
    setting, grid = known.view.setting, known.view.setting.grid
    if in_window := targets & known.window:
        cell = grid.best_placed(in_window, _mysteries(known))
        return Action("unflag_cell" if known.flags >> cell & 1 else "reveal_cell", grid.at(cell))
    return Action("move_viewport", grid.at(next_viewport(setting, known.view.viewport, targets)))


def random_action(view: PhantomView, rng: Random) -> Action:
    """Draws evenly from the legal reveals, flags and viewport moves, and the submission."""
    setting, grid = view.setting, view.setting.grid
    window = setting.window(view.viewport)
    plain = window & ~(view.opened | view.hit | view.flags)
    moves = {
        "reveal_cell": plain & grid.grow_by_edges(view.opened) if setting.connected else plain,
        "flag_cell": plain,
        "unflag_cell": view.flags,
        "move_viewport": window if setting.fog_radius else 0,
    }
    legal = [(tool, cell) for tool, cells in moves.items() for cell in members(cells)]
    drawn = rng.randrange(len(legal) + 1)
    if drawn == len(legal):
        return Action("submit_solution", {})
    return Action(legal[drawn][0], grid.at(legal[drawn][1]))
