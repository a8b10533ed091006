"""Joins the parts of Shifting Pairs into a Game."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from phantom_gym.core.explanation import Explanation
from phantom_gym.core.replies.tool_call_form import ToolCallForm
from phantom_gym.core.results import Outcome, Result, Step
from phantom_gym.core.scenario import Scenario
from phantom_gym.core.tools import Action, Arguments
from phantom_gym.games.concentration.rules import FLIP, Deal, compact_layout
from phantom_gym.games.ladder import (
    PAIRS,
    Ladder,
    LadderOptions,
    explain_ladder,
    ladder_outcome,
    ladder_score,
)
from phantom_gym.games.shifting_pairs.boards import dump, generate, load
from phantom_gym.games.shifting_pairs.judge import PairsKnowledge, best_action, judge, random_action
from phantom_gym.games.shifting_pairs.rules import (
    Board,
    Round,
    Table,
    flip,
    rounds_for,
    spend_step,
    start,
)
from phantom_gym.games.shifting_pairs.view import PairsView, briefing, observe

if TYPE_CHECKING:
    from phantom_gym.core.exploits import Exploit


class ShiftingPairs(Ladder[LadderOptions, Board, Table]):
    name = PairsView.game
    rules_version = 1
    options_type = LadderOptions
    scenarios = (
        Scenario(
            name,
            name,
            "Shifting Pairs",
            "See every picture once, then find partners while the face-down tiles swap places.",
            "updating memory",
        ),
    )
    tools = (replace(FLIP, description="Flips the partner of the face-up tile."),)
    reply_form = ToolCallForm(Action("flip", FLIP.example))
    level_sizes, level_words = PAIRS, "holds {about} {size} pairs"
    notes_hint = (
        "A content is a tile's picture. Note where each tile lies after the swaps that you have "
        "just been told; your old notes are from before them."
    )

    start = staticmethod(start)
    dump_board = staticmethod(dump)
    best_action = staticmethod(best_action)
    random_action = staticmethod(random_action)
    judge = staticmethod(judge)
    controls = staticmethod(PairsView.controls)

    def __init__(self, scenario: Scenario, overrides: Mapping[str, Any]) -> None:
        super().__init__(scenario, overrides)
        self._pairs = PAIRS[self.options.level - 1]
        self._budget = self.options.max_steps or 2 * rounds_for(self._pairs)

    def generate(self, seed: int) -> Board:
        return generate(self.options.level, self.random(seed))

    def load_board(self, data: Mapping[str, Any]) -> Board:
        return load(data, self.options.level)

    def step_budget(self, board: Board) -> int:
        return self._budget

    def briefing(self, board: Board) -> str:
        return briefing(self._pairs, self._budget)

    def picture_briefing(self, board: Board) -> str:
        return briefing(self._pairs, self._budget, picture=True)

    def step(self, state: Table, tool: str, arguments: Arguments) -> tuple[Table, Result, float]:
        after = flip(state, arguments["row"], arguments["col"], self._budget)
        message = "No match: you lose." if after.end == "lost" else "A match: both are cleared."
        gain = ladder_score(after.end, after.share_done) - ladder_score(None, state.share_done)
        return after, {"message": message}, gain

    def idle(self, state: Table, result: Result, free: bool) -> tuple[Table, Result, float]:
        return spend_step(state, self._budget), result, 0.0

    def observe(self, state: Table) -> PairsView:
        return observe(state, self._budget)

    def truth(self, state: Table, knowledge: Any = None) -> PairsView:
        return replace(self.observe(state), shown=state.pictures)

    def snapshot(self, state: Table, knowledge: Any) -> dict[str, Any]:
        """The pictures, with none for a cleared tile, and the face-up tile."""
        assert state.round is not None
        pictures = [state.pictures.get(tile, "") for tile in range(2 * self._pairs)]
        return {"pictures": pictures, "face_up": state.round.face_up}

    def restore(self, snapshot: Mapping[str, Any]) -> tuple[Board, Table, PairsKnowledge]:
        """A game of this one round. Its first view tells what a perfect memory would hold."""
        deal = Deal(compact_layout(self._pairs), tuple(snapshot["pictures"]))
        board = Board(deal, (Round((), snapshot["face_up"]),))
        left = {tile: picture for tile, picture in enumerate(deal.pictures) if picture}
        state = start(board)._replace(pictures=left)
        return board, state, self.knowledge(self.observe(state))

    def explanation(self) -> Explanation:
        return explain_ladder(
            "the pairs asked for that you found",
            "The pictures show until your first move, and never again. After that, face-down "
            "tiles swap places. One wrong flip ends the game.",
            {
                "pairs_cleared": ("Pairs", "The pairs that you found."),
                "refused_calls": ("Refused moves", "Moves that the rules did not allow."),
            },
        )

    def outcome(self, state: Table, steps: Sequence[Step], exact_share: float | None) -> Outcome:
        refused = sum(not step.ok for step in steps)
        metrics = {"pairs_cleared": state.cleared, "refused_calls": refused}
        return ladder_outcome(state.end, state.share_done, metrics)

    @staticmethod
    def knowledge(view: PairsView) -> PairsKnowledge:
        return PairsKnowledge(view, view.shown)

    @staticmethod
    def legal_actions(view: PairsView, /) -> list[Action]:
        return list(map(view.layout.flip, view.face_down))

    @staticmethod
    def exploits() -> "Sequence[Exploit]":
        from phantom_gym.games.shifting_pairs.exploits import EXPLOITS

        return EXPLOITS
