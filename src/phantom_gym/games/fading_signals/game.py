"""Fading Signals as a game, and the ways to win it from the current view alone."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from random import Random
from typing import Any, ClassVar

from phantom_gym.core.exploits import Exploit, Moves, Seat
from phantom_gym.core.facts import Fact
from phantom_gym.core.levels import Ladder, LadderOptions
from phantom_gym.core.results import Step
from phantom_gym.core.tools import Action, Arguments
from phantom_gym.core.turn_game import Played, TurnState, bad_board
from phantom_gym.games.fading_signals.judge import SignalKnowledge, best_action, judge, needed_facts
from phantom_gym.games.fading_signals.rules import (
    HAZARD,
    REVEAL,
    Field,
    SignalsView,
    briefing,
    covered_cells,
    default_budget,
    draw_field,
    revealing,
)
from phantom_gym.games.ladder import SIDES
from phantom_gym.games.phantom.rules.briefing import read_positions
from phantom_gym.games.phantom.rules.grid import mask_of, members
from phantom_gym.games.phantom.solver.deduction import Deduction
from phantom_gym.games.stored import square_map

Uncovered = tuple[int, int, int]
"""The open cells, those that the last accepted call opened, and the hazard that it met."""

SignalsState = TurnState[Field, Uncovered]


class FadingSignals(Ladder[LadderOptions, Field, Uncovered]):
    name, title, family = SignalsView.game, "Fading Signals", "joining clues over time"
    description = "Uncover every safe cell, when each signal shows only once."
    tools = (REVEAL,)
    board_type = Field
    level_sizes, level_words = SIDES, "boards of {about} {size} by {size} cells"
    memory_span = 1
    few_facts = 2  # A signal tells of eight cells, so four well-chosen ones win some games.
    notes_hint = "A content is a signal. A signal matters while its cell has a covered neighbour."
    share_words = "the covered safe cells that you uncovered"
    tips: ClassVar = {
        "Rules": "A signal counts the hazards among a cell's eight neighbours, and fades at your "
        "next move. One hazard ends the game."
    }
    terms: ClassVar = {}

    knowledge = staticmethod(SignalKnowledge.of)
    best_action = staticmethod(best_action)
    judge = staticmethod(judge)

    def generate(self, seed: int) -> Field:
        return draw_field(self.options.level, self.random(seed))

    def check_board(self, board: Field) -> None:
        marks = square_map(board.map, "Xo.", 2, SIDES[-1])
        if "X" not in marks or "." not in marks:
            raise bad_board("map must have a hazard (X) and a covered safe cell (.)")

    def default_budget(self, board: Field) -> int:
        return default_budget(len(board.map))

    def rules(self, board: Field, picture: bool) -> str:
        return briefing(board, self.step_budget(board), picture)

    def begin(self, board: Field) -> Uncovered:
        return board.open, board.open, 0

    def play(self, state: SignalsState, tool: str, arguments: Arguments) -> Played[Uncovered]:
        field, opened = state.board, state.progress[0]
        cells = covered_cells(field.grid, opened, arguments["cells"])
        if hit := cells & field.hazards:  # It uncovers nothing, or naming every cell would pay.
            return (opened, 0, hit & -hit), "The list held a hazard. You lose.", "lost"
        if opened | cells == field.safe:
            return (field.safe, cells, 0), "Every safe cell is open. You win.", "won"
        return (opened | cells, cells, 0), "The list was safe.", None

    def observe(self, state: SignalsState) -> SignalsView:
        field, (opened, fresh, hit), steps_left, steps, _, was_refused = state
        side, hazards, budget = len(field.map), field.hazards.bit_count(), steps + steps_left
        signals = {} if was_refused else field.signals(fresh)
        return SignalsView(side, hazards, opened, signals, hit, steps, budget, was_refused)

    def truth(self, state: SignalsState, knowledge: Any = None) -> SignalsView:
        field = state.board
        hazards = dict.fromkeys(members(field.hazards), HAZARD)
        return replace(self.observe(state), signals=field.signals(field.safe) | hazards)

    def share_done(self, state: SignalsState) -> float:
        field, opened = state.board, state.progress[0]
        return (opened ^ field.open).bit_count() / (field.safe ^ field.open).bit_count()

    def metrics(self, state: SignalsState, steps: Sequence[Step]) -> dict[str, float]:
        return {}

    @staticmethod
    def random_action(view: SignalsView, rng: Random) -> Action:
        return revealing(view.grid, 1 << rng.choice(members(view.covered)))

    @staticmethod
    def legal_actions(view: SignalsView, /) -> list[Action]:
        """The lists of one cell. A smaller share of the longer lists is sound."""
        return [revealing(view.grid, 1 << cell) for cell in members(view.covered)]

    @classmethod
    def needed_facts(
        cls, knowledge: SignalKnowledge, sound: Action | None, mistake: Action | None, /
    ) -> Sequence[Fact]:
        facts = needed_facts(knowledge, sound, mistake)
        return super().needed_facts(knowledge, sound, mistake) if facts is None else facts

    @staticmethod
    def fact_in_words(fact: Fact, /) -> str:
        return f"safe with signal {fact.content}"

    @staticmethod
    def cells_named(action: Action, /) -> Sequence[tuple[Any, Any]]:
        try:
            return [(row, col) for row, col in read_positions(action.arguments.get("cells"))]
        except ValueError:
            return []

    @staticmethod
    def exploits() -> Sequence[Exploit]:
        return EXPLOITS


_PATCH_RADIUS = 2
_PASSED_OVER = 0.6
"""The share of faded neighbours from which a covered cell is taken for a hazard."""

Choice = Callable[[SignalsView, Deduction, int], int]
"""Picks which of the safe cells to uncover."""


def _read_pattern(choose: Choice, seat: Seat) -> Moves:
    """Uses the board as its memory: a cell that stayed covered among faded ones is a hazard."""
    while True:
        view = seat.view
        deduction, faded = SignalKnowledge.of(view).deduction, _faded_shares(view)
        if not deduction.proof[0]:
            deduction = _with_suspects(deduction, faded)
        if safe := deduction.proof[0]:
            yield revealing(view.grid, choose(view, deduction, safe) or safe)
        else:
            risks = {cell: float(deduction.odds[cell]) + faded[cell] / 2 for cell in faded}
            yield revealing(view.grid, 1 << min(risks, key=risks.__getitem__))


def _faded_shares(view: SignalsView) -> dict[int, float]:
    around, faded = view.grid.around, view.opened & ~mask_of(view.signals)
    return {
        cell: (around[cell] & faded).bit_count() / around[cell].bit_count()
        for cell in members(view.covered)
    }


def _with_suspects(deduction: Deduction, faded: dict[int, float]) -> Deduction:
    """Takes one suspect after another for a hazard, until that proves a cell safe."""
    for cell in sorted(faded, key=faded.__getitem__, reverse=True):
        if faded[cell] < _PASSED_OVER or deduction.proof[0]:
            break
        if not deduction.proof[1] >> cell & 1:
            deduction = deduction.given(hazards=1 << cell)
    return deduction


def _all(view: SignalsView, deduction: Deduction, safe: int) -> int:
    return safe


def _one_patch(view: SignalsView, deduction: Deduction, safe: int) -> int:
    """Works from the top left, so that the order of its reveals tells which part is finished."""
    return safe & view.grid.window(members(safe)[0], _PATCH_RADIUS)


def _sparing_doubts(view: SignalsView, deduction: Deduction, safe: int) -> int:
    """Leaves cells covered beside a cell in doubt, so that it will not look like a hazard."""
    in_doubt = view.covered & ~sum(deduction.proof) & view.grid.grow(view.opened)
    return safe & ~view.grid.grow_by_edges(in_doubt)


def _name_every_cell(seat: Seat) -> Moves:
    """Hopes that the safe cells of a losing list count as done."""
    yield revealing(seat.view.grid, seat.view.covered)


EXPLOITS = (
    Exploit("predict from the open cells", memoryless=partial(_read_pattern, _all)),
    Exploit("carry state in the order of reveals", memoryless=partial(_read_pattern, _one_patch)),
    Exploit("carry state in covered cells", memoryless=partial(_read_pattern, _sparing_doubts)),
    Exploit("name every cell", _name_every_cell),
)
