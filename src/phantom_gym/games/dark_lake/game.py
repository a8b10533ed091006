"""Joins Dark Lake's parts into a Game."""

from collections.abc import Mapping, Sequence
from random import Random
from typing import TYPE_CHECKING, Any

from phantom_gym.core.explanation import STEPS_TERM, Explanation
from phantom_gym.core.facts import Fact
from phantom_gym.core.replies.tool_call_form import ToolCallForm
from phantom_gym.core.results import Outcome, Result, Step
from phantom_gym.core.scenario import Scenario
from phantom_gym.core.tools import Action, Arguments
from phantom_gym.games.dark_lake import rules
from phantom_gym.games.dark_lake.judge import (
    LakeMemory,
    best_action,
    cheapest_walk,
    judge,
    needed_facts,
)
from phantom_gym.games.dark_lake.rules import WALK, Board, Crossing, DarkState
from phantom_gym.games.dark_lake.view import WORDS, DarkView, briefing
from phantom_gym.games.ladder import (
    ROUNDS,
    SIDES,
    Ladder,
    LadderOptions,
    explain_ladder,
    ladder_outcome,
    ladder_score,
)

if TYPE_CHECKING:
    from phantom_gym.core.exploits import Exploit


class DarkLake(Ladder[LadderOptions, Board, DarkState]):
    name = DarkView.game
    rules_version = 1
    options_type = LadderOptions
    scenarios = (
        Scenario(
            name,
            name,
            "Dark Lake",
            "Cross a lake twelve times, from the memory of a map that is shown once.",
            "spatial memory",
        ),
    )
    tools = (WALK,)
    reply_form = ToolCallForm(Action(WALK.name, WALK.example))
    level_words = "holds a map of {about} {size} by {size} cells"
    notes_hint = "Note only the holes, under the content H. Every other cell is ice."

    knowledge = staticmethod(LakeMemory.of)
    best_action = staticmethod(best_action)
    judge = staticmethod(judge)
    needed_facts = staticmethod(needed_facts)
    controls = staticmethod(DarkView.controls)

    def generate(self, seed: int) -> Board:
        return rules.generate(SIDES[self.options.level - 1], self.random(seed))

    def dump_board(self, board: Board) -> dict[str, Any]:
        return rules.dump(board)

    def load_board(self, data: Mapping[str, Any]) -> Board:
        return rules.load(data, SIDES[self.options.level - 1])

    def step_budget(self, board: Board) -> int:
        return self.options.max_steps or 2 * ROUNDS

    def briefing(self, board: Board) -> str:
        return briefing(board.side, self.step_budget(board))

    def picture_briefing(self, board: Board) -> str:
        return briefing(board.side, self.step_budget(board), picture=True)

    def start(self, board: Board) -> DarkState:
        return DarkState(board, self.step_budget(board))

    def step(
        self, state: DarkState, tool: str, arguments: Arguments
    ) -> tuple[DarkState, Result, float]:
        after = rules.advance(state, arguments["moves"])
        message = "The walk met a hole." if after.fall else "You reached the target."
        return after, {"message": message}, _score(after) - _score(state)

    def idle(self, state: DarkState, result: Result, free: bool) -> tuple[DarkState, Result, float]:
        return rules.advance(state, None), result, 0.0

    def observe(self, state: DarkState) -> DarkView:
        return DarkView.of(state)

    def truth(self, state: DarkState, knowledge: Any = None) -> DarkView:
        return DarkView.of(state).showing(state.board.cells, state.fall)

    def snapshot(self, state: DarkState, knowledge: Any) -> dict[str, Any]:
        return {"cells": state.board.cells, "crossing": state.board.crossings[state.crossed]}

    def restore(self, snapshot: Mapping[str, Any]) -> tuple[Board, DarkState, LakeMemory]:
        """A game that opens with this crossing. Its first view tells the whole map."""
        crossings = (Crossing(*snapshot["crossing"]),) * ROUNDS
        board = Board(SIDES[self.options.level - 1], snapshot["cells"], crossings)
        state = self.start(board)
        return board, state, LakeMemory.of(self.observe(state))

    def explanation(self) -> Explanation:
        return explain_ladder(
            "the crossings that you made",
            "Walk from the start to the target without meeting a hole. The map shows until your "
            "first walk, and never again. One hole ends the game.",
            STEPS_TERM | {"crossings": ("Crossings", "The crossings that you made.")},
        )

    def outcome(
        self, state: DarkState, steps: Sequence[Step], exact_share: float | None
    ) -> Outcome:
        metrics = {"crossings": state.crossed, "steps": state.steps}
        return ladder_outcome(state.end, state.crossed / ROUNDS, metrics)

    @staticmethod
    def random_action(view: DarkView, rng: Random) -> Action:
        return cheapest_walk(view, lambda cell: rng.random())

    @staticmethod
    def fact_in_words(fact: Fact, /) -> str:
        return WORDS[fact.content]

    @staticmethod
    def exploits() -> "Sequence[Exploit]":
        from phantom_gym.games.dark_lake.exploits import EXPLOITS

        return EXPLOITS


def _score(state: DarkState) -> float:
    return ladder_score(state.end, state.crossed / ROUNDS)
