"""The rules: a state and a call give a new state, a result and a step reward."""

from collections.abc import Callable, Mapping
from typing import Any

from phantom_gym.core.errors import Refusal
from phantom_gym.core.facts import Fact
from phantom_gym.core.game import Ending
from phantom_gym.core.results import Result
from phantom_gym.core.tools import Arguments
from phantom_gym.games.phantom.rules.grid import Grid, mask_of, members
from phantom_gym.games.phantom.rules.state import COVERED, FLAGGED, HIT, Progress, Setting, State
from phantom_gym.games.phantom.rules.view import flashes_now, observe

MAX_HISTORY = 200
"""`get_action_history` lists this many steps at most. No built-in scenario allows as many."""

SAFE_REVEAL = 0.15
_REVEAL_REWARDS = {"safe": SAFE_REVEAL, "key": SAFE_REVEAL, "hazard": -1.3, "decoy": -1.3}
_STAKE = 0.2
"""The least that a lost life costs for each harmless cell that was covered, per harmful one. It is
more than a safe reveal pays, so a blind dig loses on average however few the hazards are. It
raises the usual charge only on boards that are sparser than the built-in ones."""

Effect = tuple[Progress, Result, Ending | None]
Transition = tuple[State, Result, float]


def step_reward(result: Mapping[str, Any]) -> float:
    """The reward for a result. A flag earns nothing, or it would tell whether it is right."""
    if "error" in result:
        return -0.1 if result.get("trap") else -0.05
    if "status" in result and (result["status"] == "won" or "submitted" in result):
        # An unused step pays like a safe reveal, so that stalling gains nothing.
        return float(result["score"] * (1 + SAFE_REVEAL * result.get("unused_steps", 0)))
    return _REVEAL_REWARDS.get(result.get("found", ""), 0.0)


def step(state: State, tool: str, arguments: Arguments) -> Transition:
    move = _MOVES.get(tool)
    if move is not None:
        return _spend(state, tool, arguments, *move(state, arguments))
    if tool in _LOOKUPS:
        # It looks after the step is spent, so that it cannot show the last flash again.
        after, news, reward = _spend(state, tool, arguments, state.table, {}, None)
        return after, _LOOKUPS[tool](after, arguments) | news, reward
    if tool == "get_action_history":
        return _list_history(*_spend(state, tool, arguments, state.table, {}, None))
    trap = {"error": f"{tool} failed. There are no shortcuts: work from the signals.", "trap": True}
    return _spend(state, tool, arguments, state.table, trap, None)


def idle(state: State, result: Result, free: bool) -> Transition:
    if free:
        return state, result, step_reward(result)
    return _spend(state, None, {}, state.table, result, None)


def _spend(
    state: State,
    tool: str | None,
    arguments: Arguments,
    table: Progress,
    result: Result,
    end: Ending | None,
) -> Transition:
    board, setting, before, steps, history, _ = state
    steps += 1
    if end is None and steps >= setting.max_steps:
        end = "truncated"
    history = (tool, arguments, "error" not in result, history)
    state = State(board, setting, table, steps, history, end)
    if steps in board.flashes and (flashes := flashes_now(state)):
        result["flashes"] = [flash.data(setting.grid) for flash in flashes]
    if end is not None:
        result |= {"status": end, "score": correctness(state)}
        if end == "won":
            result["unused_steps"] = setting.max_steps - steps + table.viewport_moves
    reward = step_reward(result)
    if table.lives < before.lives:
        covered = setting.grid.all & ~(before.opened | before.hit)
        harmful = (covered & (board.hazards | board.decoys)).bit_count()
        reward = min(reward, -_STAKE * (covered.bit_count() - harmful) / harmful)
    return state, result, reward


def _reveal(state: State, arguments: Arguments) -> Effect:
    board, setting, table, _, _, _ = state
    row, col = arguments["row"], arguments["col"]
    cell = cell_at(setting.grid, row, col)
    cells, _, opened, hit, flags, lives, viewport, moves, _ = table
    bit = 1 << cell
    if setting.fog_radius and not bit & setting.window(viewport):
        raise Refusal(f"({row},{col}) is in the fog. Bring it into view with move_viewport.")
    if cells[cell] != COVERED:
        why = "flagged. Use unflag_cell first" if bit & flags else "already uncovered"
        raise Refusal(f"({row},{col}) is {why}.")
    if setting.connected and not bit & setting.grid.grow_by_edges(opened):
        raise Refusal(f"({row},{col}) shares no edge with an uncovered safe cell. Dig towards it.")

    result: Result
    end: Ending | None = None
    if bit & board.hazards:
        token, hit, lives = HIT, hit | bit, lives - 1
        result = {"row": row, "col": col, "found": "hazard", "lives": lives}
    else:
        token, opened = board.signals[cell], opened | bit
        result = {"row": row, "col": col, "found": "safe", "signal": token}
        if bit & board.decoys:
            lives -= 1
            result |= {"found": "decoy", "lives": lives}
        elif bit & board.keys:
            result["found"] = "key"
            end = None if board.keys & ~opened else "won"
    cells, grid_text = _put(state, cell, token)
    table = Progress(cells, grid_text, opened, hit, flags, lives, viewport, moves)
    return table, result, end if lives else "lost"


def _flag(state: State, arguments: Arguments) -> Effect:
    table, cell = state.table, cell_at(state.setting.grid, **arguments)
    if table.cells[cell] != COVERED:
        why = "flagged" if table.flags >> cell & 1 else "uncovered"
        raise Refusal(f"{state.setting.grid.name(cell)} is already {why}.")
    cells, grid_text = _put(state, cell, FLAGGED)
    table = table._replace(cells=cells, grid_text=grid_text, flags=table.flags | 1 << cell)
    return table, arguments | {"flagged": True}, None


def _unflag(state: State, arguments: Arguments) -> Effect:
    table, cell = state.table, cell_at(state.setting.grid, **arguments)
    if not table.flags >> cell & 1:
        raise Refusal(f"{state.setting.grid.name(cell)} has no flag.")
    cells, grid_text = _put(state, cell, COVERED)
    table = table._replace(cells=cells, grid_text=grid_text, flags=table.flags ^ 1 << cell)
    return table, arguments | {"flagged": False}, None


def _move_viewport(state: State, arguments: Arguments) -> Effect:
    setting, table = state.setting, state.table
    if setting.fog_radius is None:
        raise Refusal("This board has no fog, so there is no viewport to move.")
    cell = cell_at(setting.grid, **arguments)
    if not setting.window(table.viewport) >> cell & 1:
        raise Refusal(f"{setting.grid.name(cell)} is in the fog. Name a cell inside the window.")
    table = table._replace(viewport=cell, viewport_moves=table.viewport_moves + 1)
    return table, {"viewport": list(setting.grid.place(cell))}, None


def _submit(state: State, arguments: Arguments) -> Effect:
    board, setting, table = state[:3]
    table = table._replace(answer=named_hazards(setting, arguments, table.opened, table.flags))
    covered = board.hazards & ~table.hit  # With none left to name, the answer is worth nothing.
    won = setting.goal != "keys" and covered and answer_of(table) == covered
    return table, {"submitted": True}, "won" if won else "lost"


def _put(state: State, cell: int, token: str) -> tuple[tuple[str, ...], str]:
    cells = list(state.table.cells)
    cells[cell] = token
    return tuple(cells), state.setting.text_grid.changed(state.table.grid_text, cell, token)


_MOVES: dict[str, Callable[[State, Arguments], Effect]] = {
    "reveal_cell": _reveal,
    "flag_cell": _flag,
    "unflag_cell": _unflag,
    "move_viewport": _move_viewport,
    "submit_solution": _submit,
}


def cell_at(grid: Grid, row: int, col: int) -> int:
    if 0 <= row < grid.rows and 0 <= col < grid.cols:
        return row * grid.cols + col
    raise Refusal(
        f"({row},{col}) is off the board. "
        f"Rows run from 0 to {grid.rows - 1}, and columns from 0 to {grid.cols - 1}."
    )


def named_hazards(setting: Setting, arguments: Arguments, opened: int, flags: int) -> int:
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


def answer_of(table: Progress) -> int:
    """The submission, or else the flags. A hazard that was hit is neither right nor wrong."""
    return (table.flags if table.answer is None else table.answer) & ~table.hit


def correctness(state: State) -> float:
    """The score. It is halved unless the game ended with an answer, or with every key."""
    board, setting, table = state[:3]
    if setting.goal == "keys":
        share, finished = (board.keys & table.opened).bit_count() / setting.keys, state.end == "won"
    else:
        answer = answer_of(table)
        right, wrong = (answer & board.hazards).bit_count(), (answer & ~board.hazards).bit_count()
        share, finished = max(0, right - wrong) / setting.hazards, table.answer is not None
    return share if finished else share / 2


def _board_view(state: State, arguments: Arguments) -> Result:
    view = observe(state)
    return {"svg": view.svg, "text": view.text}


def _status(state: State, arguments: Arguments) -> Result:
    data = observe(state).data
    return {name: data[name] for name in ("lives", "steps_left", "hazards", "flags", "keys_found")}


def _inspect(state: State, arguments: Arguments) -> Result:
    grid, view = state.setting.grid, observe(state)
    centre = cell_at(grid, arguments["center_row"], arguments["center_col"])
    radius = arguments.get("radius", 1)
    if radius < 0:
        raise Refusal("radius must be 0 or more.")
    region = grid.window(centre, min(radius, grid.size))
    return {
        "cells": [grid.at(cell) | {"shows": view.cells[cell]} for cell in members(region)],
        "items": [item.data(grid) for item in view.items if region >> item.cell & 1],
    }


def _recall_log(state: State, arguments: Arguments) -> Result:
    grid, table = state.setting.grid, state.table
    return {
        "signals": [
            grid.at(cell) | {"signal": table.cells[cell]} for cell in members(table.opened)
        ],
        "hazards_hit": grid.pairs(table.hit),
    }


def _list_history(state: State, news: Result, reward: float) -> Transition:
    """Answers `get_action_history`, whose own step is the state's last.

    The state keeps the entries, so that the results of repeated calls share them.
    """
    entries: list[Result] = []
    history = state.history
    while isinstance(history, tuple) and len(entries) <= MAX_HISTORY:
        tool, given, accepted, history = history
        call = {"tool": tool, "arguments": given} if tool else {}
        entries.append({"step": state.steps - len(entries), **call, "accepted": accepted})
    listed = history if isinstance(history, list) else []
    entries = (listed + entries[::-1])[-MAX_HISTORY - 1 :]
    result: Result = {"steps": entries[:-1]}
    if left_out := state.steps - len(entries):
        result["earlier_steps_left_out"] = left_out
    return state._replace(history=entries), result | news, reward


def facts_recalled(result: Result, /) -> list[Fact]:
    """What the two logs tell again. The history says only that a cell was uncovered."""
    facts = [Fact((at["row"], at["col"]), at["signal"]) for at in result.get("signals", ())]
    if "signals" in result:
        facts += [Fact((row, col), HIT) for row, col in result["hazards_hit"]]
    elif isinstance(steps := result.get("steps"), list):
        dug = (s["arguments"] for s in steps if s["accepted"] and s.get("tool") == "reveal_cell")
        facts += [Fact((at["row"], at["col"]), "uncovered") for at in dug]
    return facts


def _progress(state: State, arguments: Arguments) -> Result:
    table = state.table
    return {
        "safe_cells_uncovered": table.opened.bit_count(),
        "hazards_hit": table.hit.bit_count(),
        "covered": state.setting.grid.size - (table.opened | table.hit).bit_count(),
        "flags": table.flags.bit_count(),
        "steps": state.steps,
    }


# These only report, and tell nothing that the player has not been able to see.
_LOOKUPS: dict[str, Callable[[State, Arguments], Result]] = {
    "get_board_view": _board_view,
    "get_status": _status,
    "inspect_region": _inspect,
    "recall_log": _recall_log,
    "get_progress_stats": _progress,
}
