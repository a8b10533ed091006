"""Hazard Odds, fitted to the game contract."""

from collections.abc import Sequence
from random import Random
from typing import Any

from phantom_gym.core.explanation import SAME_AS_SCORE, Explanation
from phantom_gym.core.exploits import Exploit
from phantom_gym.core.game import Game
from phantom_gym.core.replies.tool_call_form import ToolCallForm
from phantom_gym.core.results import Outcome, Result, Step
from phantom_gym.core.scenario import Scenario
from phantom_gym.core.tools import Action, Arguments
from phantom_gym.games.hazard_odds.boards import ASKED, Board, dump, generate, load
from phantom_gym.games.hazard_odds.judge import (
    EXPLOITS,
    OddsKnowledge,
    best_action,
    judge,
    shown_score,
)
from phantom_gym.games.hazard_odds.rules import (
    EXAMPLE,
    STEPS,
    TOOL,
    WINNING_SCORE,
    OddsOptions,
    OddsState,
    outcome,
    score,
    state_odds,
)
from phantom_gym.games.hazard_odds.view import OddsView, TruthView, briefing, controls, lettered

_TERMS = {
    "answered": ("Answered", "1 if you stated odds. If not, the other figures assume 0.5 each."),
    "squared_error": ("Squared error", "The mean of the squared gaps to the true chances."),
    "bias": ("Bias", "Your mean chance less the true mean. Above 0, you were too fearful."),
    "extra_risk": ("Extra risk", "How much riskier your safest cell was than the truly safest."),
}


class HazardOdds(Game[OddsOptions, Board, OddsState]):
    name = OddsView.game
    rules_version = 1
    options_type = OddsOptions
    scenarios = (
        Scenario(
            name,
            name,
            "Hazard Odds",
            "Say how likely five covered cells are to be hazards, where none is proven safe.",
            "risk",
        ),
    )
    tools = (TOOL,)
    reply_form = ToolCallForm(state_odds(EXAMPLE))
    in_default_set = False

    dump_board = staticmethod(dump)
    load_board = staticmethod(load)
    knowledge = staticmethod(OddsKnowledge)
    best_action = staticmethod(best_action)
    judge = staticmethod(judge)
    controls = staticmethod(controls)

    def generate(self, seed: int) -> Board:
        return generate(self.options.signal, self.random(seed))

    def step_budget(self, board: Board) -> int:
        return self.options.max_steps or STEPS

    def briefing(self, board: Board) -> str:
        return briefing(board.question, self.step_budget(board))

    def picture_briefing(self, board: Board) -> str:
        return briefing(board.question, self.step_budget(board), picture=True)

    def start(self, board: Board) -> OddsState:
        return OddsState(board, self.step_budget(board))

    def step(
        self, state: OddsState, tool: str, arguments: Arguments
    ) -> tuple[OddsState, Result, float]:
        stated, true = tuple(arguments["odds"]), state.board.question.odds
        points = score(stated, true)
        after = state._replace(
            steps=state.steps + 1, stated=stated, end="won" if points >= WINNING_SCORE else "lost"
        )
        message = f"You score {shown_score(points)}. The true odds are {lettered(true)}."
        return after, {"message": message}, points

    def idle(self, state: OddsState, result: Result, free: bool) -> tuple[OddsState, Result, float]:
        steps = state.steps + 1
        after = state._replace(steps=steps, end="truncated" if steps >= state.budget else None)
        return after, result, 0.0

    def observe(self, state: OddsState) -> OddsView:
        return OddsView(state.board.question, state.budget - state.steps)

    def truth(self, state: OddsState, knowledge: Any = None) -> TruthView:
        board = state.board
        return TruthView(board.question, state.budget - state.steps, board.hazards, state.stated)

    def explanation(self) -> Explanation:
        return Explanation(
            "It is 1 for the true chances, and 0 for an answer no better than one chance for all "
            "five cells. A score of 0.9 wins. Where the hazards happen to lie plays no part.",
            "Giving up scores 0.",
            SAME_AS_SCORE,
            "Here it is 1 less the score.",
            terms=_TERMS,
        )

    def outcome(
        self, state: OddsState, steps: Sequence[Step], exact_share: float | None
    ) -> Outcome:
        return outcome(state)

    @staticmethod
    def random_action(view: OddsView, rng: Random) -> Action:
        return state_odds([round(rng.random(), 2) for _ in range(ASKED)])

    @staticmethod
    def exploits() -> Sequence[Exploit]:
        return EXPLOITS
