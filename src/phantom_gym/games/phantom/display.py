"""What only people see: the browser's controls, and the score in words."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from phantom_gym.core import controls as common
from phantom_gym.core.controls import Button, Controls, Explanation, Legend, Mode, Told
from phantom_gym.core.facts import Cell
from phantom_gym.core.results import Step
from phantom_gym.core.tools import Action
from phantom_gym.games.phantom.rules.briefing import TRAPS, explain_signals
from phantom_gym.games.phantom.rules.grid import mask_of, members
from phantom_gym.games.phantom.rules.moves import facts_recalled
from phantom_gym.games.phantom.rules.options import Recipe
from phantom_gym.games.phantom.rules.state import COVERED, FLAGGED, FOG, HIT, ITEM, Flash, Item
from phantom_gym.games.phantom.rules.view import PhantomView

_SUBMIT_HINTS = {
    "flag": "Ends the game. Your flags are the answer.",
    "safe": "Ends the game. Every covered cell without a flag is named as safe.",
    "keys": "Gives the game up: only the keys win it.",
}

_WORDS = {COVERED: "covered", ITEM: "covered", FLAGGED: "flagged", FOG: "fog", HIT: "hazard"}
_SAMPLE_SIGNALS = {"count": "2", "directional": "N,E", "range": "1-3", "partial": "N+,E-"}
_GOALS = {
    "flag": "Flag every hazard, then submit. Each reveal and each flag costs a step.",
    "safe": "Flag every hazard, then submit: the covered cells without a flag are named as safe.",
    "keys": "Uncover every key. The last one wins the game, with no need to submit.",
}
_TOLD = {  # By what a reveal found, or else by the tool.
    "safe": "({row},{col}) is safe, with signal {signal}.",
    "key": "({row},{col}) held a key.",
    "hazard": "({row},{col}) was a hazard. It cost a life.",
    "decoy": "({row},{col}) held a decoy. It cost a life.",
    "flag_cell": "Flagged ({row},{col}).",
    "unflag_cell": "Took the flag off ({row},{col}).",
    "move_viewport": "The window is centred on ({row},{col}).",
    "submit_solution": "You submitted your answer.",
    "get_status": "You let a step pass.",
}


def controls(view: PhantomView) -> Controls:
    setting, words = view.setting, [_WORDS.get(token, f"signal {token}") for token in view.cells]
    for cell, features, kind in view.items:
        words[cell] += f", {kind or 'item'}: {features}"
    for flash in view.flashes:
        words[flash.cell] += f", flashing: {flash.words}"
    keys = {"Keys": f"{view.keys_found} of {setting.keys}"}
    return Controls(
        cells=setting.grid.in_rows(words),
        modes=list(_modes(view)),
        buttons=list(_buttons(view)),
        status={
            "Lives": f"{view.lives} of {setting.lives}",
            "Steps left": str(setting.budget - view.steps),
            "Hazards": str(setting.hazards),
            **(keys if setting.keys else {"Flags": str(view.flag_count)}),
        },
        remarks=view.remarks,
        legend=_legend(view),
        fleeting=[setting.grid.place(flash.cell) for flash in view.flashes],
        tell=partial(_tell, view),
    )


def _modes(view: PhantomView) -> Iterator[Mode]:
    grid = view.setting.grid

    def clicks(cells: int, *tools: str) -> dict[Cell, list[Action]]:
        return {grid.place(at): [Action(t, grid.at(at)) for t in tools] for at in members(cells)}

    fog = grid.all & ~view.visible
    diggable = plain = view.visible & ~(view.opened | view.hit | view.flags)
    hint = "Click a covered cell to uncover it."
    if view.setting.connected:
        # The fog may hide an uncovered neighbour, so there the rules must decide.
        diggable &= grid.grow_by_edges(view.opened | fog)
        hint = "Click a covered cell that shares an edge with an uncovered one."
    yield Mode("Reveal", clicks(diggable, "reveal_cell"), hint, "r")
    # The view hides flags in the fog, so the two calls take turns there.
    flags = clicks(fog, "flag_cell", "unflag_cell")
    flags |= clicks(plain, "flag_cell") | clicks(view.flags, "unflag_cell")
    hint = "Click a covered cell to flag it, and again to unflag it."
    yield Mode("Flag Hazard", flags, hint, "f", "red", right_click=True)
    if view.setting.fog_radius:
        centres = clicks(view.visible & ~(1 << view.viewport), "move_viewport")
        hint = "Click a cell inside the window to centre the window on it."
        yield Mode("Move Viewport", centres, hint, "v", "green")


def _buttons(view: PhantomView) -> Iterator[Button]:
    setting, warning = view.setting, ""
    left = setting.hazards - (setting.lives - view.lives)
    if setting.keys:
        warning = "Only the keys win this game, so submitting gives it up. Submit anyway?"
    elif view.flag_count != left:
        warning = f"Flags placed: {view.flag_count}. Hazards still covered: {left}. Submit anyway?"
    submit, hint = Action("submit_solution", {}), _SUBMIT_HINTS[setting.goal]
    yield Button("Submit Solution", submit, hint, primary=not setting.keys, confirm=warning)
    hint = "Shows the signals of all uncovered cells, for one step. It holds no flash."
    yield Button("Recall Log", Action("recall_log", {}), hint, "l")
    if setting.flashes:
        hint = "Spends a step, to wait for the next flash."
        yield Button("Wait", Action("get_status", {}), hint, "w")
    for trap in TRAPS:  # A trap fails whichever cell it names.
        call = Action(trap.name, dict.fromkeys(trap.example, 0))
        yield Button(trap.name.replace("_", " ").title(), call, trap.description, group="Shortcuts")


def _legend(view: PhantomView) -> Legend:
    """The legend, whose sheet is a board of one row, with one of each mark."""
    setting, real_key = view.setting, view.real_key
    tokens = ("0", _SAMPLE_SIGNALS[setting.signal], COVERED, FLAGGED, HIT, ITEM, COVERED, FOG)
    sample = _made_up(view, tokens, len(tokens))
    sample.flags, sample.flashes = 1 << 3, (Flash(0, 6, "key" if setting.keys else "hazard"),)
    marks = {"Safe, with no hazard next to it": 0, "Safe, with a signal": 1, "Covered": 2}
    marks |= {"Your flag": 3, "A hazard that you uncovered": 4}
    notes = {
        "Goal": _GOALS[setting.goal],
        f"Signals: {setting.signal}": explain_signals(setting.signal, picture=True),
    }
    if real_key and setting.items_show:
        sample.items = (Item(5, real_key),)
        others = ". Any other is a decoy" if setting.decoys else ""
        marks[f"A real key: {real_key}{others}"] = 5
    if setting.flash_steps:
        steps = ", ".join(map(str, setting.flash_steps))
        marks[f"A flash, at steps {steps}. It fades at your next move"] = 6
    if setting.fog_radius:
        marks["Fog"] = 7
    return Legend({text: (0, col) for text, col in marks.items()}, sample.draw([]), notes)


def _tell(view: PhantomView, step: Step) -> Told:
    grid = view.setting.grid
    if step.result.get("trap"):
        return Told(f"A trap: {step.result['error']}")
    if step.ok and step.tool == "recall_log":
        known = dict(sorted(fact[:2] for fact in facts_recalled(step.result)))
        entries = "; ".join(f"({row},{col}) {token}" for (row, col), token in known.items())
        tokens = tuple(known.get(grid.place(cell), COVERED) for cell in range(grid.size))
        picture = _made_up(view, tokens, grid.cols).draw([])
        return Told(f"Recall log: {entries or 'nothing is uncovered'}.", picture)
    line = _TOLD.get(step.result.get("found", step.tool)) if step.ok else None
    return Told(line.format(**step.arguments | step.result)) if line else common.tell_plainly(step)


def _made_up(view: PhantomView, tokens: tuple[str, ...], cols: int) -> PhantomView:
    """A view of these tokens, only for drawing without captions."""
    opened = mask_of(cell for cell, token in enumerate(tokens) if token not in _WORDS)
    setting = replace(view.setting, rows=len(tokens) // cols, cols=cols, fog_radius=None)
    return PhantomView(setting, view.real_key, tokens, setting.grid.all, opened)


_TERMS = common.STEPS_TERM | {
    "final_correctness": ("Correctness", "The score."),
    "safety_score": ("Safety", "The share of your lives that were left."),
    "evidence_support": ("Evidence", "The share of your answer or keys that had been proven."),
    "guess_avoidance": ("No guessing", "The share of your reveals that were no needless risk."),
    "efficiency": ("Efficiency", "Par divided by your steps, and at most 1."),
    "trap_avoidance": ("No traps", "1 if you used none of the shortcuts, which always fail."),
    "ground_truth": ("Weighted parts", "The six parts in one figure, scaled by the score."),
    "reward_custom": ("Default reward", "The reward by the default formula."),
    "reward_openenv": ("OpenEnv reward", "The reward by a formula that rests on step rewards."),
    "step_rewards": ("Step rewards", "The sum of what a trainer is paid move by move."),
    "par": ("Par", "The steps that a careful solver needs on this board, flags included."),
    "lives_lost": ("Lives lost", "One for each hazard or decoy that you uncovered."),
    "trap_calls": ("Traps", "How often you used a shortcut."),
}


def explanation(recipe: Recipe) -> Explanation:
    tips = {}
    if recipe.keys:
        tips["When keys show"] = (
            "Keys show only in flashes. Remember where they were."
            if recipe.flashes
            else "A key shows on its covered cell once one of its eight neighbours is uncovered. "
            "Uncover the cell to take it."
        )
        score = "It is the share of the keys that you uncover, halved unless you get them all."
        giving_up = "Giving up halves the score: you get half the share of the keys that you have."
    else:
        score = (
            "It is your right flags less your wrong ones, as a share of all hazards, and at least "
            "0. A hazard that you uncovered earns nothing. The score is halved if you give up, or "
            "run out of lives or steps."
        )
        giving_up = "Giving up halves the score of your flags. Submit Solution counts them in full."
    if recipe.decoys:
        tips["Decoys"] = (
            "A decoy shows once a neighbour is uncovered. It differs from the real key in colour, "
            "shape or teeth, and uncovering it costs a life."
        )
    if recipe.fog_radius:
        tips["Fog"] = "You see and uncover only the cells in the window. Move Viewport moves it."
    return Explanation(
        score,
        giving_up,
        "It weighs how well you played, scaled by the score, and takes off 0.1 for each trap.",
        "Here it is the needless risk of a reveal or a flag, or the score that an answer lost.",
        tips,
        _TERMS,
        "a wrong flag, on a cell that holds no hazard",
    )
