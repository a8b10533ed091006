"""Joins Concentration's parts into a Game."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from phantom_gym.core.explanation import SAME_AS_SCORE, Explanation
from phantom_gym.core.game import Game
from phantom_gym.core.results import Outcome, Result, Step
from phantom_gym.core.scenario import Scenario
from phantom_gym.core.tools import Arguments
from phantom_gym.games.concentration.boards import dump, generate, load
from phantom_gym.games.concentration.judge import (
    best_action,
    judge,
    legal_actions,
    needed_facts,
    random_action,
)
from phantom_gym.games.concentration.knowledge import TileKnowledge
from phantom_gym.games.concentration.replies import ConcentrationReplies
from phantom_gym.games.concentration.rules import (
    FLIP,
    ConcentrationOptions,
    Deal,
    Table,
    flip,
    layout_for,
    outcome,
    reject,
    score,
    start,
)
from phantom_gym.games.concentration.view import AnnotatedView, TableView, briefing, report

if TYPE_CHECKING:
    from phantom_gym.core.controls import Controls
    from phantom_gym.core.exploits import Exploit

_TERMS = {
    "pairs_cleared": ("Pairs", "The pairs that you found."),
    "points": ("Points", "100 for each pair."),
    "reflips": ("Repeated flips", "Flips of a tile that you had seen, outside a match."),
    "rejected_actions": ("Refused moves", "Moves that the rules did not allow."),
    "turns": ("Turns", "The flips that you used."),
}


class Concentration(Game[ConcentrationOptions, Deal, Table]):
    name = TableView.game
    rules_version = 1
    options_type = ConcentrationOptions
    scenarios = (
        Scenario(
            name,
            name,
            "Concentration",
            "Find the pairs among face-down tiles, with only your own notes to go on.",
            "working memory",
        ),
    )
    tools = (FLIP,)
    reply_form = ConcentrationReplies()
    memory_span = 6
    notes_hint = (
        "A content is a tile's picture. Where a mismatch hides the second picture, note the first "
        "tile under the content no match for (row,col) too."
    )

    start = staticmethod(start)
    best_action = staticmethod(best_action)
    random_action = staticmethod(random_action)
    legal_actions = staticmethod(legal_actions)
    judge = staticmethod(judge)
    needed_facts = staticmethod(needed_facts)

    def __init__(self, scenario: Scenario, overrides: Mapping[str, Any]) -> None:
        super().__init__(scenario, overrides)
        self._budget, self._show = self.options.budget, self.options.show_mismatch

    @property
    def default_memory(self) -> str:
        return f"notepad:{self.options.notepad_size}"

    def generate(self, seed: int) -> Deal:
        return generate(self.options.pairs, self.random(seed))

    def dump_board(self, board: Deal) -> dict[str, Any]:
        return dump(board)

    def load_board(self, data: Mapping[str, Any]) -> Deal:
        return load(data, self.options.pairs)

    def step_budget(self, board: Deal) -> int:
        return self._budget

    def briefing(self, board: Deal) -> str:
        return briefing(self.options)

    def picture_briefing(self, board: Deal) -> str:
        return briefing(self.options, picture=True)

    def step(self, state: Table, tool: str, arguments: Arguments) -> tuple[Table, Result, float]:
        after = flip(state, arguments["row"], arguments["col"], self._budget, self._show)
        message = report(after.deal.layout.names, after.last)
        gain = self._score(after) - self._score(state) if after.cleared > state.cleared else 0.0
        return after, {"message": message}, gain

    def idle(self, state: Table, result: Result, free: bool) -> tuple[Table, Result, float]:
        return reject(state, self._budget), result, 0.0

    def observe(self, state: Table) -> TableView:
        return TableView(
            state.deal.layout, state.marks, state.last, state.steps, self._budget, self._show
        )

    def truth(self, state: Table, knowledge: Any = None) -> TableView:
        return AnnotatedView(self.observe(state), dict(enumerate(state.deal.pictures)), [])

    def snapshot(self, state: Table, knowledge: TileKnowledge) -> dict[str, Any]:
        return {
            "pictures": state.deal.pictures,
            "marks": state.marks,
            "last": state.last,
            "seen": list(knowledge.pictures),
            "misses": sorted(knowledge.misses),
        }

    def restore(self, snapshot: Mapping[str, Any]) -> tuple[Deal, Table, TileKnowledge]:
        deal = Deal(layout_for(self.options.pairs), tuple(snapshot["pictures"]))
        last = tuple(map(tuple, snapshot["last"]))
        state = start(deal)._replace(marks=snapshot["marks"], last=last)
        seen = {tile: deal.pictures[tile] for tile in snapshot["seen"]}
        misses = frozenset(map(tuple, snapshot["misses"]))
        return deal, state, TileKnowledge(self.observe(state), seen, misses)

    def explanation(self) -> Explanation:
        return Explanation(
            "It is the share of pairs that you find, scaled down if you take more than "
            f"{4 if self._show else 6} flips a pair. An unfinished game counts as having used all "
            "its turns.",
            "Giving up scores the pairs that you have, as if you had used all your turns.",
            SAME_AS_SCORE,
            "Here it rests on the flips that a move is expected to add.",
            terms=_TERMS,
        )

    def outcome(self, state: Table, steps: Sequence[Step], exact_share: float | None) -> Outcome:
        return outcome(state, self._score(state))

    def _score(self, state: Table) -> float:
        return score(state, self._budget, self._show)

    @staticmethod
    def knowledge(view: TableView) -> TileKnowledge:
        return TileKnowledge(view, {}, frozenset())

    @staticmethod
    def exploits() -> "Sequence[Exploit]":
        from phantom_gym.games.concentration.exploits import EXPLOITS

        return EXPLOITS

    @staticmethod
    def controls(view: TableView, /) -> "Controls":
        from phantom_gym.games.concentration.display import controls

        turns_left = view.budget - view.turns
        return controls(view.layout, view.marks, view.last, turns_left, view.show_mismatch)
