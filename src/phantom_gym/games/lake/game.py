"""Joins the lake's parts into a Game."""

from collections.abc import Mapping, Sequence
from random import Random
from typing import TYPE_CHECKING, Any

from phantom_gym.core.explanation import Explanation
from phantom_gym.core.game import Game
from phantom_gym.core.results import Outcome, Result, Step
from phantom_gym.core.scenario import Scenario
from phantom_gym.core.tools import Action, Arguments, Tool, choice
from phantom_gym.games.lake.boards import dump, generate, load
from phantom_gym.games.lake.judge import best_action, judge
from phantom_gym.games.lake.replies import LakeReplies
from phantom_gym.games.lake.rules import (
    DIRECTIONS,
    REWARD_PARTS,
    Lake,
    LakeOptions,
    LakeState,
    advance,
    outcome,
    rubric,
    score,
)
from phantom_gym.games.lake.view import LakeView, briefing, report
from phantom_gym.games.walking.explanation import explain_walk
from phantom_gym.games.walking.judge import FullSight
from phantom_gym.games.walking.moves import move

if TYPE_CHECKING:
    from phantom_gym.core.controls import Controls
    from phantom_gym.core.exploits import Exploit

_TERMS = {
    "success_reward": ("Success", "1 for reaching the goal."),
    "progress_reward": ("Progress", "How far towards the goal you ended, from 0 to 1."),
    "step_penalty": ("Step penalty", "A small charge for each step."),
}


class FrozenLake(Game[LakeOptions, Lake, LakeState]):
    name = LakeView.game
    rules_version = 1
    options_type = LakeOptions
    scenarios = (
        Scenario(
            name,
            name,
            "Frozen Lake",
            "Cross the ice to the far corner without stepping into a hole.",
            "navigation",
        ),
    )
    tools = (Tool("move", "Moves you one cell.", (choice("direction", "Which way.", DIRECTIONS),)),)
    reply_form = LakeReplies()
    reward_parts = REWARD_PARTS

    knowledge = staticmethod(FullSight)
    best_action = staticmethod(best_action)
    judge = staticmethod(judge)

    def __init__(self, scenario: Scenario, overrides: Mapping[str, Any]) -> None:
        super().__init__(scenario, overrides)
        self._reward = score if self.options.reward == "score" else rubric
        self._moves_kept = self.options.recent_moves

    def generate(self, seed: int) -> Lake:
        return generate(self.options.grid_size, seed, self.options.use_chess_notation)

    def dump_board(self, board: Lake) -> dict[str, Any]:
        return dump(board)

    def load_board(self, data: Mapping[str, Any]) -> Lake:
        return load(data, self.options.use_chess_notation)

    def step_budget(self, board: Lake) -> int:
        return self.options.budget(board.size)

    def briefing(self, board: Lake) -> str:
        return briefing(board, self.options)

    def picture_briefing(self, board: Lake) -> str:
        return briefing(board, self.options, picture=True)

    def start(self, board: Lake) -> LakeState:
        return LakeState(board, 0, 0, self.step_budget(board), (), None)

    def step(
        self, state: LakeState, tool: str, arguments: Arguments
    ) -> tuple[LakeState, Result, float]:
        direction = arguments["direction"]
        after = advance(state, direction, self._moves_kept)
        message = report(direction, state.position, after)
        return after, {"message": message}, self._reward(after, state.position, state.steps)

    def idle(self, state: LakeState, result: Result, free: bool) -> tuple[LakeState, Result, float]:
        after = advance(state, None, self._moves_kept)
        return after, result, self._reward(after, state.position, state.steps)

    def observe(self, state: LakeState) -> LakeView:
        return LakeView(state, self.options)

    def explanation(self) -> Explanation:
        return explain_walk("It is success + 0.3 × progress + 0.1 × step penalty.", _TERMS)

    def outcome(
        self, state: LakeState, steps: Sequence[Step], exact_share: float | None
    ) -> Outcome:
        return outcome(state, self._reward(state, 0, 0))

    def snapshot(self, state: LakeState, knowledge: Any) -> dict[str, Any]:
        return {"board": dump(state.lake), "cell": state.position, "steps": state.steps}

    def restore(self, snapshot: Mapping[str, Any]) -> tuple[Lake, LakeState, FullSight[LakeView]]:
        lake = self.load_board(snapshot["board"])
        state = self.start(lake)._replace(position=snapshot["cell"], steps=snapshot["steps"])
        return lake, state, FullSight(self.observe(state))

    def gymnasium_twin(self, board: Lake) -> tuple[str, dict[str, Any]]:
        return "FrozenLake-v1", {"desc": dump(board)["map"], "is_slippery": False}

    @staticmethod
    def random_action(view: LakeView, rng: Random) -> Action:
        return move(rng.choice(DIRECTIONS))

    @staticmethod
    def legal_actions(view: LakeView, /) -> list[Action]:
        return list(map(move, DIRECTIONS))

    @staticmethod
    def exploits() -> "Sequence[Exploit]":
        from phantom_gym.games.lake.exploits import EXPLOITS

        return EXPLOITS

    @staticmethod
    def controls(view: LakeView, /) -> "Controls":
        from phantom_gym.games.lake.display import controls

        return controls(view.lake, view.position, view.steps_left)
