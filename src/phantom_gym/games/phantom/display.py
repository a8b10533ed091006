"""What only people see: the browser's controls, the score in words, and the hidden truth."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from phantom_gym.core.controls import (
    STEPS_TERM,
    Button,
    Controls,
    Explanation,
    Legend,
    Mode,
    Told,
    tell_plainly,
)
from phantom_gym.core.drawing import INK, Drawing, Label, Line, Shape
from phantom_gym.core.facts import Cell
from phantom_gym.core.results import Result, Step
from phantom_gym.core.tools import Action
from phantom_gym.games.phantom.rules.briefing import TRAPS, explain_signals
from phantom_gym.games.phantom.rules.grid import Grid, grid_of, mask_of, members
from phantom_gym.games.phantom.rules.options import Recipe
from phantom_gym.games.phantom.rules.state import (
    COVERED,
    FLAGGED,
    FOG,
    HIT,
    ITEM,
    Flash,
    Item,
    Setting,
    State,
)
from phantom_gym.games.phantom.rules.view import (
    COVERED_FILL,
    EDGE,
    EMPTY_FILL,
    PALE_RED,
    RED,
    SIGNAL_FILL,
    Painter,
    PhantomView,
    flag,
    key,
    signal,
    skull,
    tile,
)
from phantom_gym.games.phantom.solver.frontier import TooHard
from phantom_gym.games.phantom.solver.knowledge import GridKnowledge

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
_FINDS = {
    "safe": "({row},{col}) is safe, with signal {signal}.",
    "key": "({row},{col}) held a key.",
    "hazard": "({row},{col}) was a hazard. It cost a life.",
    "decoy": "({row},{col}) held a decoy. It cost a life.",
}
_DONE = {
    "flag_cell": "Flagged ({row},{col}).",
    "unflag_cell": "Took the flag off ({row},{col}).",
    "move_viewport": "The window is centred on ({row},{col}).",
    "submit_solution": "You submitted your answer.",
    "get_status": "You let a step pass.",
}


def controls(view: PhantomView) -> Controls:
    grid = view.setting.grid
    return Controls(
        cells=grid.in_rows(cell_words(view)),
        modes=_modes(view),
        buttons=_buttons(view),
        status=_status(view),
        remarks=view.remarks,
        legend=legend(view.setting),
        fleeting=[grid.place(flash.cell) for flash in view.flashes],
        tell=partial(tell, view),
    )


def _modes(view: PhantomView) -> list[Mode]:
    setting, grid = view.setting, view.setting.grid
    covered = grid.all & ~(view.opened | view.hit)
    diggable = covered & view.visible & ~view.flags
    reveal_hint = "Click a covered cell to uncover it."
    if setting.connected:
        # The fog may hide an uncovered neighbour, so there the rules must decide.
        diggable &= grid.grow_by_edges(view.opened | (grid.all & ~view.visible))
        reveal_hint = "Click a covered cell that shares an edge with an uncovered one."
    # The view hides flags in the fog, so the two calls take turns there.
    flags = _clicks(grid, covered & ~view.visible, "flag_cell", "unflag_cell")
    flags |= _clicks(grid, covered & view.visible & ~view.flags, "flag_cell")
    flags |= _clicks(grid, view.flags, "unflag_cell")
    flag_hint = "Click a covered cell to flag it, and again to unflag it."
    modes = [
        Mode("Reveal", _clicks(grid, diggable, "reveal_cell"), reveal_hint, "r"),
        Mode("Flag Hazard", flags, flag_hint, "f", "red", right_click=True),
    ]
    if setting.fog_radius:
        centres = _clicks(grid, view.visible & ~(1 << view.viewport), "move_viewport")
        hint = "Click a cell inside the window to centre the window on it."
        modes.append(Mode("Move Viewport", centres, hint, "v", "green"))
    return modes


def _clicks(grid: Grid, cells: int, *tools: str) -> dict[Cell, list[Action]]:
    return {
        grid.place(cell): [Action(tool, grid.at(cell)) for tool in tools] for cell in members(cells)
    }


def _buttons(view: PhantomView) -> list[Button]:
    setting = view.setting
    recall_hint = "Shows the signals of all uncovered cells, for one step. It holds no flash."
    buttons = [
        Button(
            "Submit Solution",
            Action("submit_solution", {}),
            _SUBMIT_HINTS[setting.goal],
            primary=setting.goal != "keys",
            confirm=_submit_warning(view),
        ),
        Button("Recall Log", Action("recall_log", {}), recall_hint, "l"),
    ]
    if setting.flash_steps:
        hint = "Spends a step, to wait for the next flash."
        buttons.append(Button("Wait", Action("get_status", {}), hint, "w"))
    # A trap fails whichever cell it names.
    return buttons + [
        Button(
            trap.name.replace("_", " ").title(),
            Action(trap.name, {param.name: 0 for param in trap.params}),
            trap.description,
            group="Shortcuts",
        )
        for trap in TRAPS
    ]


def _submit_warning(view: PhantomView) -> str:
    """Why a submission cannot win, where counting is enough to see it."""
    setting = view.setting
    if setting.goal == "keys":
        return "Only the keys win this game, so submitting gives it up. Submit anyway?"
    covered = setting.hazards - (setting.lives - view.lives)
    if view.flag_count == covered:
        return ""
    return f"Flags placed: {view.flag_count}. Hazards still covered: {covered}. Submit anyway?"


def _status(view: PhantomView) -> dict[str, str]:
    setting = view.setting
    status = {
        "Lives": f"{view.lives} of {setting.lives}",
        "Steps left": str(setting.max_steps - view.steps),
        "Hazards": str(setting.hazards),
    }
    if setting.keys:
        return status | {"Keys": f"{view.keys_found} of {setting.keys}"}
    return status | {"Flags": str(view.flag_count)}


def cell_words(view: PhantomView) -> tuple[str, ...]:
    words = [_WORDS.get(token, f"signal {token}") for token in view.cells]
    for cell, features, kind in view.items:
        words[cell] += f", {kind or 'item'}: {features}"
    for flash in view.flashes:
        words[flash.cell] += f", flashing: {flash.words}"
    return tuple(words)


def legend(setting: Setting) -> Legend:
    """The legend, whose sheet is a board of one row, with one of each mark."""
    tokens = ("0", _SAMPLE_SIGNALS[setting.signal], COVERED, FLAGGED, HIT, ITEM, COVERED, FOG)
    sample = _plain_view(replace(setting, grid=grid_of(1, len(tokens))), tokens)
    sample.flags, sample.flashes = 1 << 3, (Flash(0, 6, "key" if setting.keys else "hazard"),)
    marks = {"Safe, with no hazard next to it": 0, "Safe, with a signal": 1, "Covered": 2}
    marks |= {"Your flag": 3, "A hazard that you uncovered": 4}
    notes = {
        "Goal": _GOALS[setting.goal],
        f"Signals: {setting.signal}": explain_signals(setting.signal, picture=True),
    }
    if setting.real_key and (setting.keys_show or setting.decoys):
        sample.items = (Item(5, setting.real_key, None),)
        others = ". Any other is a decoy" if setting.decoys else ""
        marks[f"A real key: {setting.real_key}{others}"] = 5
    if setting.flash_steps:
        steps = ", ".join(map(str, setting.flash_steps))
        marks[f"A flash, at steps {steps}. It fades at your next move"] = 6
    if setting.fog_radius:
        marks["Fog"] = 7
    return Legend({text: (0, col) for text, col in marks.items()}, sample.draw([]), notes)


def tell(view: PhantomView, step: Step) -> Told:
    if step.result.get("trap"):
        return Told(f"A trap: {step.result['error']}")
    if not step.ok:
        return tell_plainly(step)
    if step.tool == "reveal_cell":
        return Told(_FINDS[step.result["found"]].format(**step.result))
    if step.tool == "recall_log":
        return _recalled(view.setting, step.result)
    done = _DONE.get(step.tool)
    return Told(done.format(**step.arguments)) if done else tell_plainly(step)


def _recalled(setting: Setting, log: Result) -> Told:
    known = {(at["row"], at["col"]): at["signal"] for at in log["signals"]}
    known |= dict.fromkeys(map(tuple, log["hazards_hit"]), HIT)
    entries = "; ".join(f"({row},{col}) {token}" for (row, col), token in sorted(known.items()))
    grid = setting.grid
    tokens = tuple(known.get(grid.place(cell), COVERED) for cell in range(grid.size))
    picture = _plain_view(setting, tokens).draw([])
    return Told(f"Recall log: {entries or 'nothing is uncovered'}.", picture)


def _plain_view(setting: Setting, tokens: tuple[str, ...]) -> PhantomView:
    """A made-up view of these tokens, only for drawing without captions."""
    opened = mask_of(cell for cell, token in enumerate(tokens) if token not in _WORDS)
    clear = replace(setting, fog_radius=None)
    return PhantomView(clear, tokens, clear.grid.all, opened, 0, 0, 0, 0, 0, 0)


_TERMS = STEPS_TERM | {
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


HAZARD, KEY, DECOY = "H", "K", "D"


@dataclass(slots=True)
class TruthView(PhantomView):
    risks: Mapping[int, float] = field(default_factory=dict)

    @property
    def text(self) -> str:
        legend = f"{HAZARD} is a hazard, {KEY} a key and {DECOY} a decoy."
        return (
            f"{super(TruthView, self).text}\n{legend if self.items else f'{HAZARD} is a hazard.'}"
        )

    @property
    def data(self) -> dict[str, Any]:
        grid = self.setting.grid
        risks = [grid.at(cell) | {"risk": risk} for cell, risk in self.risks.items()]
        return super(TruthView, self).data | {"risks": risks}

    def drawing(self) -> Drawing:
        legend = "Dark cells are covered." + (" A percentage is the risk." if self.risks else "")
        decoys = [f"Struck keys are decoys. A key is {self.setting.real_key}."]
        return self.draw([self.status, legend, *(decoys if self.setting.decoys else [])])

    def painter(self) -> Painter:
        items = {item.cell: item.features for item in self.items}

        def paint(cell: int, x: float, y: float) -> Iterator[Shape]:
            token, covered = self.cells[cell], not (self.opened | self.hit) >> cell & 1
            risk = self.risks.get(cell) if covered else None
            fill = (
                COVERED_FILL
                if covered
                else {HIT: PALE_RED, "0": EMPTY_FILL}.get(token, SIGNAL_FILL)
            )
            yield tile(x, y, fill, None if covered else EDGE)
            middle = y if risk is None else y - 6
            if token in (HAZARD, HIT):
                yield from skull(x, middle, "#f87171" if covered else RED, fill)
            elif cell in items:
                yield from key(x, middle, items[cell])
                if items[cell] != self.setting.real_key:
                    yield Line(((x - 14, middle + 9), (x + 14, middle - 9)), "#f87171", 3)
            else:
                yield signal(x, middle, token, EDGE if covered else INK)
            if risk is not None:
                yield Label(x, y + 15, f"{risk:.0%}", 11, "#fde68a" if risk else "#86efac")
            if self.flags >> cell & 1:
                yield from flag(x + 15, y - 14, 0.45)

        return paint


def truth(state: State, known: GridKnowledge | None) -> TruthView:
    board, setting, table = state[:3]
    cells = list(board.signals)
    marks = {HAZARD: board.hazards, HIT: table.hit, KEY: board.keys, DECOY: board.decoys}
    for mark, mask in marks.items():
        for cell in members(mask):
            cells[cell] = mark
    view = TruthView(
        setting=setting,
        cells=tuple(cells),
        visible=setting.grid.all,
        opened=table.opened,
        hit=table.hit,
        flags=table.flags,
        flag_count=table.flags.bit_count(),
        lives=table.lives,
        steps=state.steps,
        viewport=table.viewport,
        keys_found=(board.keys & table.opened).bit_count(),
        items=tuple(Item(cell, board.looks[cell], None) for cell in sorted(board.looks)),
    )
    if known is not None:
        with suppress(TooHard):
            view.risks = known.risks()
    return view
