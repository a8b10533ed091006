"""The reference's move, and the verdict on any other, from what the player had been shown."""

from random import Random

from phantom_gym.core.results import Judgement
from phantom_gym.core.scenario import SESSION_TOOL_NAMES
from phantom_gym.core.tools import Action, Arguments
from phantom_gym.games.phantom.boards.frozen_policy import (
    approach,
    cells_to_try,
    certifying_action,
    submission,
)
from phantom_gym.games.phantom.rules.grid import mask_of, members
from phantom_gym.games.phantom.rules.moves import cell_at, named_hazards
from phantom_gym.games.phantom.rules.view import PhantomView
from phantom_gym.games.phantom.solver.frontier import TooHard
from phantom_gym.games.phantom.solver.knowledge import GridKnowledge

BEYOND_THE_SOLVER = Judgement("unjudged", 0.0, "The position is beyond the solver's work limit.")
_WAITED = Judgement("sound", 0.0, "Nothing was safe, and a flash was due.")
_CAME_NEARER = Judgement("sound", 0.0, "It brought the window nearer to cells worth trying.")
_ROUNDING = 1e-9


def best_action(known: GridKnowledge) -> Action:
    """Improve the reference here: the certifying policy decides the boards, and must not change."""
    try:
        if _must_answer(known):
            return submission(known, likely_hazards(known))
        if action := certifying_action(known):
            return action
        if not known.setting.keys and (known.view.lives == 1 or not least_risky(known)):
            return submission(known, likely_hazards(known))
        return approach(known, least_risky(known)) or Action("submit_solution", {})
    except TooHard:
        return (
            approach(known, known.harmless(known.deduction.safe) & known.reachable)
            or approach(known, known.deduction.undecided & known.reachable)
            or submission(known, known.deduction.hazards)
        )


def _must_answer(known: GridKnowledge) -> bool:
    return not known.setting.keys and known.view.steps + 1 >= known.setting.budget


def least_risky(known: GridKnowledge) -> int:
    """The reachable cells with the least risk, unless each is sure to cost a life."""
    risks, reachable = known.risks(), members(known.reachable)
    least = min((risks[cell] for cell in reachable), default=1)
    return mask_of(cell for cell in reachable if risks[cell] <= least < 1)


def likely_hazards(known: GridKnowledge) -> int:
    return mask_of(cell for cell, chance in known.deduction.odds.items() if 2 * chance > 1)


def moves_to(known: GridKnowledge, viewport: int, targets: int) -> int:
    """How many viewport moves it takes to bring one of the targets into the window."""
    setting, moves = known.setting, 0
    while not setting.grid.window(viewport, (moves + 1) * (setting.fog_radius or 0)) & targets:
        moves += 1
    return moves


def legal_actions(view: PhantomView, /) -> list[Action]:
    return [_call(view, *move) for move in _legal_moves(view)]


def random_action(view: PhantomView, rng: Random) -> Action:
    return _call(view, *rng.choice(_legal_moves(view)))


def _call(view: PhantomView, tool: str, cell: int | None) -> Action:
    return Action(tool, {} if cell is None else view.setting.grid.at(cell))


def _legal_moves(view: PhantomView) -> list[tuple[str, int | None]]:
    setting, window = view.setting, view.setting.window(view.viewport)
    plain = window & ~(view.opened | view.hit | view.flags)
    diggable = setting.grid.grow_by_edges(view.opened) if setting.connected else plain
    tools = {
        "reveal_cell": plain & diggable,
        "flag_cell": plain,
        "unflag_cell": view.flags,
        "move_viewport": window if setting.fog_radius else 0,
    }
    on_cells = [(tool, cell) for tool, cells in tools.items() for cell in members(cells)]
    return [*on_cells, ("submit_solution", None)]


def judge(known: GridKnowledge, action: Action) -> Judgement:
    judgement = assess(known, action)
    if judgement.verdict == "forced_guess" and known.news_due:
        reason = "It guessed without waiting for the result of an earlier call in the same reply."
        return Judgement("blunder", _loss_at_risk(known, action), reason)
    if judgement.verdict == "blunder" and known.flashes:
        judgement = judgement._replace(reason=judgement.reason + _flashes_nearby(known, action))
    if judgement.verdict in ("blunder", "wasted") or (
        judgement is _CAME_NEARER and not _is_best_centre(known, action.arguments)
    ):
        return judgement._replace(better=best_action(known))
    return judgement


def assess(known: GridKnowledge, action: Action) -> Judgement:
    """The judgement of a move on its own, without the search for a better one."""
    tool, arguments = action
    try:
        if tool == "submit_solution":
            return _submission(known, arguments)
        is_free = tool in SESSION_TOOL_NAMES
        if not is_free and _must_answer(known) and (loss := _loss_by_not_answering(known)):
            return Judgement("blunder", loss, "It spent the last step, which the answer needed.")
        if tool in CELL_TOOLS:
            return CELL_TOOLS[tool](known, cell_at(known.grid, **arguments))
        if not is_free and is_time_to_wait(known):
            return _WAITED
    except TooHard:
        return BEYOND_THE_SOLVER
    return Judgement("wasted", 0.0, f"{tool} tells nothing about the board that was not shown.")


def misjudged_cell(known: GridKnowledge, action: Action) -> int | None:
    """A cell that the move is proven to be wrong about. One that flashed comes first."""
    tool, arguments = action
    if tool in ("reveal_cell", "flag_cell"):
        bit = 1 << cell_at(known.grid, **arguments)
        as_safe, as_hazards = (bit, 0) if tool == "reveal_cell" else (0, bit)
    elif tool == "submit_solution" and not known.setting.keys:
        as_hazards = _named(known, arguments)
        as_safe = ~(as_hazards | known.hit)
    else:
        return None
    safe, hazards = known.deduction.best_proof
    named, missed = as_hazards & safe, as_safe & (hazards | known.decoys)
    wrong = (named | missed) & mask_of(known.flashes) or named or missed
    return members(wrong)[0] if wrong else None


def is_time_to_wait(known: GridKnowledge) -> bool:
    return known.flash_is_due and not cells_to_try(known) and not known.answer_is_proven


def _reveal(known: GridKnowledge, cell: int) -> Judgement:
    name = known.grid.name(cell)
    if known.is_harmless(cell):
        if known.answer_is_proven:
            return Judgement("wasted", 0.0, f"{name} was safe, but the answer was already proven.")
        return Judgement("sound", 0.0, f"{name} was proven safe.")
    risks = known.risks()
    risk, sure = risks[cell], certifying_action(known)
    if sure is not None:
        return Judgement("blunder", risk, f"{_danger(known, cell, risk)}; {_instead(known, sure)}.")
    safest = min(members(known.reachable | 1 << cell), key=risks.__getitem__)
    if risk <= risks[safest] + _ROUNDING:
        reason = f"Nothing was safe, and {percent(risk)} was the least risk."
        return Judgement("forced_guess", 0.0, reason)
    other = f"{known.grid.name(safest)} had {percent(risks[safest])}"
    return Judgement("blunder", risk - risks[safest], f"{_danger(known, cell, risk)}; {other}.")


def _danger(known: GridKnowledge, cell: int, risk: float) -> str:
    name = known.grid.name(cell)
    if cell in known.flashes:
        return _flashed(known, cell)
    if known.decoys >> cell & 1:
        return f"{name} showed as {known.items[cell].features}, and a key is {known.view.real_key}"
    if known.deduction.proof[1] >> cell & 1:
        return f"{name} is a hazard in every layout that fits the signals"
    return f"{name} had a risk of {percent(risk)}"


def _flashed(known: GridKnowledge, cell: int) -> str:
    name, flash = known.grid.name(cell), known.flashes[cell]
    return f"{name} was shown as {flash.words} in the flash at step {flash.step}"


def _flashes_nearby(known: GridKnowledge, action: Action) -> str:
    """Sentences on the faded flashes beside a blunder's cell, which may have been misremembered."""
    grid, cell = known.grid, misjudged_cell(known, action)
    if cell is None and action.tool in ("reveal_cell", "flag_cell"):
        cell = cell_at(grid, **action.arguments)
    if cell is None or cell in known.flashes:
        return ""
    # Two cells apart, a flashed hazard still shares a signal with the cell.
    faded = mask_of(known.flashes) & known.covered & ~known.in_view
    return "".join(f" {_flashed(known, near)}." for near in members(faded & grid.window(cell, 2)))


def _instead(known: GridKnowledge, sure: Action) -> str:
    if sure.tool == "submit_solution":
        return "the answer was already proven"
    if not sure.arguments:
        return "a flash was still due"
    grid = known.grid
    if sure.tool == "move_viewport":
        cell = members(cells_to_try(known))[0]
        news = "was proven safe" if known.is_harmless(cell) else "had not been checked for an item"
        return f"{grid.name(cell)}, in the fog, {news}"
    return f"{grid.name(cell_at(grid, **sure.arguments))} was proven safe"


def _flag(known: GridKnowledge, cell: int) -> Judgement:
    name, deduction = known.grid.name(cell), known.deduction
    if deduction.hazards >> cell & 1 or deduction.proof[1] >> cell & 1:
        return Judgement("sound", 0.0, f"{name} was proven to be a hazard.")
    chance = float(deduction.odds[cell])
    odds = f"{name} was a hazard with a chance of {percent(chance)}"
    if chance >= 0.5 and certifying_action(known) is None:
        return Judgement("forced_guess", 0.0, f"Nothing was safe, and {odds}.")
    if cell in known.flashes:
        return Judgement("blunder", 1.0, f"{_danger(known, cell, 0.0)}.")
    return Judgement("blunder", 1 - chance, f"{odds}.")


def _unflag(known: GridKnowledge, cell: int) -> Judgement:
    name = known.grid.name(cell)
    if known.deduction.proof[1] >> cell & 1:
        return Judgement("wasted", 0.0, f"{name} was proven to be a hazard.")
    return Judgement("sound", 0.0, f"{name} was not proven to be a hazard.")


def _move_viewport(known: GridKnowledge, cell: int) -> Judgement:
    if known.answer_is_proven:
        return Judgement("wasted", 0.0, "The answer was already proven.")
    if is_time_to_wait(known):
        return _WAITED
    targets = cells_to_try(known) or least_risky(known)
    if targets and _distance(known, cell, targets) < _distance(known, known.view.viewport, targets):
        return _CAME_NEARER
    return Judgement("wasted", 0.0, "It brought the window no nearer to a cell worth trying.")


def _is_best_centre(known: GridKnowledge, arguments: Arguments) -> bool:
    # The referee puts a move down to forgetting only if a short memory knew no better one. Among
    # many that are equally good, a wanderer would often hit one, so then just the first counts.
    targets = cells_to_try(known) or least_risky(known)
    if targets & known.window:
        return False
    distances = {centre: _distance(known, centre, targets) for centre in members(known.window)}
    least = min(distances.values())
    best = [centre for centre, distance in distances.items() if distance == least]
    return cell_at(known.grid, **arguments) in (best if len(best) <= 2 else best[:1])


def _distance(known: GridKnowledge, viewport: int, targets: int) -> tuple[int, int]:
    in_window = known.setting.window(viewport) & targets
    return moves_to(known, viewport, targets), -in_window.bit_count()


def _submission(known: GridKnowledge, arguments: Arguments) -> Judgement:
    if known.setting.keys:
        if certifying_action(known) is None and not least_risky(known):
            return Judgement("sound", 0.0, "Every cell within reach was sure to cost a life.")
        given_up = 1 - known.view.keys_found / known.setting.keys / 2
        return Judgement("blunder", given_up, "A submission ends a keys game without the keys.")
    named, hazards = _named(known, arguments), known.deduction.proof[1]
    if known.answer_is_proven and named == hazards & ~known.hit:
        return Judgement("sound", 0.0, "The answer was proven.")
    expected = _expected_score(known, named)
    can_go_on = not _must_answer(known) and certifying_action(known) is not None
    best = 1 - _share_hit(known) if can_go_on else _expected_score(known, likely_hazards(known))
    if not can_go_on and expected >= best - _ROUNDING:
        return Judgement("forced_guess", 0.0, "No more could be learned, and it was the likeliest.")
    cell = misjudged_cell(known, Action("submit_solution", arguments))
    if cell is None:
        why = "more could be learned at no risk" if can_go_on else "a likelier one was on offer"
        reason = f"The answer was not proven, and {why}."
    elif hazards >> cell & 1:
        reason = f"It left out a hazard: {_danger(known, cell, 1.0)}."
    elif cell in known.flashes:
        reason = f"It named a safe cell: {_flashed(known, cell)}."
    else:
        reason = f"It named {known.grid.name(cell)}, which was proven safe."
    return Judgement("blunder", max(0.0, best - expected), reason)


def _named(known: GridKnowledge, arguments: Arguments) -> int:
    uncovered = known.opened | known.pending
    return named_hazards(known.setting, arguments, uncovered, known.flags) & ~known.hit


def _expected_score(known: GridKnowledge, named: int) -> float:
    odds = known.deduction.odds
    gain = sum(2 * odds[cell] - 1 for cell in members(named & ~known.hit))
    return max(0.0, float(gain / known.setting.hazards))


def _loss_by_not_answering(known: GridKnowledge) -> float:
    """On the last step, any other move leaves the flags as the answer, at half their score."""
    return _expected_score(known, likely_hazards(known)) - _expected_score(known, known.flags) / 2


def _loss_at_risk(known: GridKnowledge, action: Action) -> float:
    """What a guess stood to lose."""
    if action.tool == "submit_solution":
        return 1 - _expected_score(known, likely_hazards(known)) - _share_hit(known)
    cell = cell_at(known.grid, **action.arguments)
    if action.tool == "flag_cell":
        return float(1 - known.deduction.odds[cell])
    return known.risks()[cell]


def _share_hit(known: GridKnowledge) -> float:
    return known.hit.bit_count() / known.setting.hazards


def percent(chance: float) -> str:
    return f"{100 * chance:.3g}%"


CELL_TOOLS = {
    "reveal_cell": _reveal,
    "flag_cell": _flag,
    "unflag_cell": _unflag,
    "move_viewport": _move_viewport,
}
