"""The rules: a state and a call give a new state, a result and a step reward."""

from collections.abc import Callable, Mapping
from typing import Any

from phantom_gym.core.errors import Refusal
from phantom_gym.core.facts import Fact
from phantom_gym.core.results import Result
from phantom_gym.core.tools import Arguments
from phantom_gym.games.phantom.rules.grid import Grid, mask_of, members
from phantom_gym.games.phantom.rules.options import Recipe
from phantom_gym.games.phantom.rules.state import COVERED, FLAGGED, HIT, State
from phantom_gym.games.phantom.rules.view import observe

MAX_HISTORY = 200
"""`get_action_history` lists this many steps at most. No built-in scenario allows as many."""

SAFE_REVEAL = 0.15
_LIFE, _LAST_LIFE = 1.3, 0.7  # With a single life, a higher charge would make it pay not to try.
_STAKE = 0.2
"""The mean life costs at least this, times the odds that a covered cell is harmless. It is more
than a safe reveal pays, so a blind dig loses on average, however few the hazards are."""

Transition = tuple[State, Result, float]


def step_reward(result: Mapping[str, Any]) -> float:
    """The reward for a result. A flag earns nothing, or it would tell whether it is right."""
    if "error" in result:
        return -0.1 if result.get("trap") else -0.05
    if "status" in result and (result["status"] == "won" or "submitted" in result):
        # An unused step pays like a safe reveal, so that stalling gains nothing.
        return float(result["score"] * (1 + SAFE_REVEAL * result.get("unused_steps", 0)))
    if result.get("found") in ("hazard", "decoy"):
        return -_LIFE if result.get("lives", 1) else -_LAST_LIFE
    return SAFE_REVEAL if "found" in result else 0.0


def step(state: State, tool: str, arguments: Arguments) -> Transition:
    after = state.next()  # The step is spent first, so no lookup can show the last flash again.
    if play := _TOOLS.get(tool):
        result = play(after, **arguments)
    else:
        error = f"{tool} failed. There are no shortcuts: work from the signals."
        result = {"error": error, "trap": True}
    after.history = tool, arguments, play is not None, after.history
    reward = _conclude(after, result)
    if after.lives < state.lives:
        reward = min(reward, -_sparse_charge(state))
    return after, result, reward


def _sparse_charge(state: State) -> float:
    """What a life costs where the usual charges would let blind digging pay, and else 0."""
    board, lives = state.board, state.setting.lives
    harmful = (board.hazards | board.decoys).bit_count()
    covered = (state.setting.grid.all & ~board.open).bit_count()
    charge = _STAKE * (covered - harmful) / harmful
    return charge if charge * lives > _LIFE * (lives - 1) + _LAST_LIFE else 0.0


def idle(state: State, result: Result, free: bool) -> Transition:
    if free:
        return state, result, step_reward(result)
    after = state.next()
    after.history = None, {}, "error" not in result, state.history
    return after, result, _conclude(after, result)


def _conclude(state: State, result: Result) -> float:
    """Adds any flash and ending to a step's result, and gives its reward."""
    if state.steps in state.board.flashes and (flashes := state.flashes):
        result["flashes"] = [flash.data(state.setting.grid) for flash in flashes]
    if state.end is None and state.steps >= state.setting.budget:
        state.end = "truncated"
    if state.end is not None:
        result |= {"status": state.end, "score": state.score}
        if state.end == "won":
            result["unused_steps"] = state.setting.budget - state.steps + state.viewport_moves
    return step_reward(result)


def _reveal(state: State, row: int, col: int) -> Result:
    board, setting = state.board, state.setting
    cell = cell_at(setting.grid, row, col)
    bit = 1 << cell
    if setting.fog_radius and not bit & setting.window(state.viewport):
        raise Refusal(f"({row},{col}) is in the fog. Bring it into view with move_viewport.")
    if state.cells[cell] != COVERED:
        why = "flagged. Use unflag_cell first" if bit & state.flags else "already uncovered"
        raise Refusal(f"({row},{col}) is {why}.")
    if setting.connected and not bit & setting.grid.grow_by_edges(state.opened):
        raise Refusal(f"({row},{col}) shares no edge with an uncovered safe cell. Dig towards it.")
    result: Result = {"row": row, "col": col, "found": "hazard"}
    if bit & board.hazards:
        state.hit |= bit
    else:
        state.opened |= bit
        result["found"] = "key" if bit & board.keys else "decoy" if bit & board.decoys else "safe"
        result["signal"] = board.signals[cell]
    state.put(cell, result.get("signal", HIT))
    if bit & (board.hazards | board.decoys):
        result["lives"] = state.lives = state.lives - 1
        state.end = None if state.lives else "lost"
    elif board.keys and not board.keys & ~state.opened:
        state.end = "won"
    return result


def _flag(state: State, row: int, col: int) -> Result:
    cell = cell_at(state.setting.grid, row, col)
    if state.cells[cell] != COVERED:
        why = "flagged" if state.flags >> cell & 1 else "uncovered"
        raise Refusal(f"({row},{col}) is already {why}.")
    state.put(cell, FLAGGED)
    state.flags |= 1 << cell
    return {"row": row, "col": col, "flagged": True}


def _unflag(state: State, row: int, col: int) -> Result:
    cell = cell_at(state.setting.grid, row, col)
    if not state.flags >> cell & 1:
        raise Refusal(f"({row},{col}) has no flag.")
    state.put(cell, COVERED)
    state.flags ^= 1 << cell
    return {"row": row, "col": col, "flagged": False}


def _move_viewport(state: State, row: int, col: int) -> Result:
    if state.setting.fog_radius is None:
        raise Refusal("This board has no fog, so there is no viewport to move.")
    cell = cell_at(state.setting.grid, row, col)
    if not state.setting.window(state.viewport) >> cell & 1:
        raise Refusal(f"({row},{col}) is in the fog. Name a cell inside the window.")
    state.viewport = cell
    state.viewport_moves += 1
    return {"viewport": [row, col]}


def _submit(state: State, **lists: Any) -> Result:
    state.answer = named_hazards(state.setting, lists, state.opened, state.flags)
    covered = state.board.hazards & ~state.hit  # With none left to name, an answer is worthless.
    state.end = "won" if not state.setting.keys and covered and state.named == covered else "lost"
    return {"submitted": True}


def cell_at(grid: Grid, row: int, col: int) -> int:
    if 0 <= row < grid.rows and 0 <= col < grid.cols:
        return row * grid.cols + col
    raise Refusal(
        f"({row},{col}) is off the board. "
        f"Rows run from 0 to {grid.rows - 1}, and columns from 0 to {grid.cols - 1}."
    )


def named_hazards(setting: Recipe, arguments: Arguments, opened: int, flags: int) -> int:
    """The cells that a submission names as hazards. Given two lists, the goal's own counts."""
    grid = setting.grid
    flagged, safe = (
        mask_of(cell_at(grid, *pair) for pair in arguments.get(name, ()))
        for name in ("flagged_positions", "safe_positions")
    )
    if flagged & safe:
        both = grid.name(members(flagged & safe)[0])
        raise Refusal(f"{both} is in both lists. A cell is a hazard or safe, not both.")
    if setting.goal == "safe":
        # An empty list is a real answer here: every covered cell that is left is a hazard.
        by_safe_list = safe or ("safe_positions" in arguments and not flagged)
    else:
        by_safe_list = safe and not flagged
    return grid.all & ~(opened | safe) if by_safe_list else flagged or flags


def _status(state: State) -> Result:
    data = observe(state).data
    return {name: data[name] for name in ("lives", "steps_left", "hazards", "flags", "keys_found")}


def _inspect(state: State, center_row: int, center_col: int, radius: int = 1) -> Result:
    grid, view = state.setting.grid, observe(state)
    centre = cell_at(grid, center_row, center_col)
    if radius < 0:
        raise Refusal("radius must be 0 or more.")
    region = grid.window(centre, min(radius, grid.size))
    return {
        "cells": [grid.at(cell) | {"shows": view.cells[cell]} for cell in members(region)],
        "items": [item.data(grid) for item in view.items if region >> item.cell & 1],
    }


def _recall_log(state: State) -> Result:
    grid = state.setting.grid
    signals = [grid.at(cell) | {"signal": state.cells[cell]} for cell in members(state.opened)]
    return {"signals": signals, "hazards_hit": grid.pairs(state.hit)}


def _history(state: State) -> Result:
    entries: list[Result] = []
    history, step = state.history, state.steps - 1  # This call's own step is not yet logged.
    while history and len(entries) < MAX_HISTORY:
        tool, arguments, is_accepted, history = history
        call = {"tool": tool, "arguments": arguments} if tool else {}
        entries.append({"step": step, **call, "accepted": is_accepted})
        step -= 1
    state.listed, state.history = (*state.listed, *entries[::-1])[-MAX_HISTORY:], None
    earlier = state.steps - 1 - len(state.listed)
    return {"steps": [*state.listed], **({"earlier_steps_left_out": earlier} if earlier else {})}


_TOOLS: dict[str, Callable[..., Result]] = {
    "reveal_cell": _reveal,
    "flag_cell": _flag,
    "unflag_cell": _unflag,
    "move_viewport": _move_viewport,
    "submit_solution": _submit,
    # These only report, and tell nothing that the player has not been able to see.
    "get_board_view": lambda state: {"svg": observe(state).svg, "text": observe(state).text},
    "get_status": _status,
    "inspect_region": _inspect,
    "recall_log": _recall_log,
    "get_action_history": _history,
    "get_progress_stats": lambda state: {
        "safe_cells_uncovered": state.opened.bit_count(),
        "hazards_hit": state.hit.bit_count(),
        "covered": state.setting.grid.size - (state.opened | state.hit).bit_count(),
        "flags": state.flags.bit_count(),
        "steps": state.steps,
    },
}


def facts_recalled(result: Result, /) -> list[Fact]:
    """What the two logs tell again. The history says only that a cell was uncovered."""
    facts = [Fact((at["row"], at["col"]), at["signal"]) for at in result.get("signals", ())]
    if "signals" in result:
        facts += [Fact((row, col), HIT) for row, col in result["hazards_hit"]]
    elif isinstance(steps := result.get("steps"), list):
        dug = (s["arguments"] for s in steps if s["accepted"] and s.get("tool") == "reveal_cell")
        facts += [Fact((at["row"], at["col"]), "uncovered") for at in dug]
    return facts
