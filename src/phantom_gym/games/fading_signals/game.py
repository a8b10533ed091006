"""Joins the parts of Fading Signals into a Game."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from phantom_gym.core.explanation import Explanation
from phantom_gym.core.facts import Fact
from phantom_gym.core.replies.tool_call_form import ToolCallForm
from phantom_gym.core.results import Outcome, Result, Step
from phantom_gym.core.scenario import Scenario
from phantom_gym.core.tools import Action, Arguments
from phantom_gym.games.fading_signals.judge import (
    best_action,
    judge,
    legal_actions,
    needed_facts,
    random_action,
)
from phantom_gym.games.fading_signals.knowledge import SignalKnowledge
from phantom_gym.games.fading_signals.rules import (
    REVEAL,
    Field,
    State,
    default_budget,
    draw_field,
    dump_field,
    load_field,
    reveal,
    spend_step,
)
from phantom_gym.games.fading_signals.view import SignalsView, briefing, controls, observe, truth
from phantom_gym.games.ladder import (
    Ladder,
    LadderOptions,
    explain_ladder,
    ladder_outcome,
    ladder_score,
)
from phantom_gym.games.phantom.rules.tools import read_positions

if TYPE_CHECKING:
    from phantom_gym.core.exploits import Exploit

_MESSAGES = {
    "won": "Every safe cell is open. You win.",
    "lost": "The list held a hazard. You lose.",
}


class FadingSignals(Ladder[LadderOptions, Field, State]):
    name = SignalsView.game
    rules_version = 1
    options_type = LadderOptions
    scenarios = (
        Scenario(
            name,
            name,
            "Fading Signals",
            "Uncover every safe cell, when each signal shows only once.",
            "joining clues over time",
        ),
    )
    tools = (REVEAL,)
    reply_form = ToolCallForm(Action(REVEAL.name, REVEAL.example))
    memory_span = 1
    level_words = "joins clues over {about} {size} by {size} cells"
    notes_hint = "A content is a signal. A signal matters while its cell has a covered neighbour."

    dump_board = staticmethod(dump_field)
    load_board = staticmethod(load_field)
    observe = staticmethod(observe)
    knowledge = staticmethod(SignalKnowledge.of)
    best_action = staticmethod(best_action)
    random_action = staticmethod(random_action)
    legal_actions = staticmethod(legal_actions)
    judge = staticmethod(judge)
    controls = staticmethod(controls)

    def generate(self, seed: int) -> Field:
        return draw_field(self.options.level, self.random(seed))

    def step_budget(self, board: Field) -> int:
        return self.options.max_steps or default_budget(board.side)

    def briefing(self, board: Field) -> str:
        return briefing(board, self.step_budget(board))

    def picture_briefing(self, board: Field) -> str:
        return briefing(board, self.step_budget(board), picture=True)

    def start(self, board: Field) -> State:
        return State(board, self.step_budget(board), board.open, board.open)

    def step(self, state: State, tool: str, arguments: Arguments) -> tuple[State, Result, float]:
        after = reveal(state, arguments["cells"])
        gain = ladder_score(after.end, after.share_done) - ladder_score(None, state.share_done)
        return after, {"message": _MESSAGES.get(after.end or "", "The list was safe.")}, gain

    def idle(self, state: State, result: Result, free: bool) -> tuple[State, Result, float]:
        return spend_step(state), result, 0.0

    def truth(self, state: State, knowledge: Any = None) -> SignalsView:
        return truth(state)

    def explanation(self) -> Explanation:
        return explain_ladder(
            "the covered safe cells that you uncovered",
            "A signal counts the hazards among a cell's eight neighbours, and fades at your next "
            "move. One hazard ends the game.",
            {},
        )

    def outcome(self, state: State, steps: Sequence[Step], exact_share: float | None) -> Outcome:
        return ladder_outcome(state.end, state.share_done, {})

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
    def exploits() -> "Sequence[Exploit]":
        from phantom_gym.games.fading_signals.exploits import EXPLOITS

        return EXPLOITS
