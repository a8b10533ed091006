"""Joins Concentration's parts into a Game."""

from collections.abc import Mapping, Sequence
from random import Random
from typing import TYPE_CHECKING, Any

from phantom_gym.core.game import Game, Scenario
from phantom_gym.core.results import Judgement, Outcome, Result, Step
from phantom_gym.core.tools import Action, Arguments, Tool, integer
from phantom_gym.games.concentration import generation, judge, observer, players, rules, scoring
from phantom_gym.games.concentration.knowledge import TileKnowledge
from phantom_gym.games.concentration.observer import AnnotatedView, TableView
from phantom_gym.games.concentration.options import ConcentrationOptions
from phantom_gym.games.concentration.replies import ConcentrationReplies
from phantom_gym.games.concentration.rules import Deal, Table

if TYPE_CHECKING:
    from phantom_gym.core.controls import Controls
    from phantom_gym.core.exploits import Exploit

_FLIP = Tool(
    "flip",
    "Turns one face-down tile face up.",
    (
        integer("row", "The row, from 0 at the top.", 0),
        integer("col", "The column, from 0 at the left.", 1),
    ),
)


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
    tools = (_FLIP,)
    reply_form = ConcentrationReplies()
    memory_span = 6

    def __init__(self, scenario: Scenario, overrides: Mapping[str, Any]) -> None:
        super().__init__(scenario, overrides)
        self._budget, self._show = self.options.budget, self.options.show_mismatch

    @property
    def default_memory(self) -> str:
        return f"notepad:{self.options.notepad_size}"

    def generate(self, seed: int) -> Deal:
        return generation.generate(self.options.pairs, self.random(seed))

    def dump_board(self, board: Deal) -> dict[str, Any]:
        return generation.dump(board)

    def load_board(self, data: Mapping[str, Any]) -> Deal:
        return generation.load(data, self.options.pairs)

    def briefing(self, board: Deal) -> str:
        return observer.briefing(self.options)

    def start(self, board: Deal) -> Table:
        return rules.start(board)

    def step(self, state: Table, tool: str, arguments: Arguments) -> tuple[Table, Result, float]:
        after = rules.flip(state, arguments["row"], arguments["col"], self._budget, self._show)
        message = observer.report(after.deal.layout.names, after.last)
        gain = self._score(after) - self._score(state) if after.cleared > state.cleared else 0.0
        return after, {"message": message}, gain

    def idle(self, state: Table, result: Result, free: bool) -> tuple[Table, Result, float]:
        return rules.reject(state, self._budget), result, 0.0

    def observe(self, state: Table) -> TableView:
        return TableView(
            state.deal.layout, state.marks, state.last, state.steps, self._budget, self._show
        )

    def truth(self, state: Table, knowledge: Any = None) -> TableView:
        return AnnotatedView(self.observe(state), dict(enumerate(state.deal.pictures)), [])

    def outcome(self, state: Table, steps: Sequence[Step], exact_share: float | None) -> Outcome:
        return scoring.outcome(state, self._score(state))

    def _score(self, state: Table) -> float:
        return scoring.score(state, self._budget, self._show)

    @staticmethod
    def knowledge(view: TableView) -> TileKnowledge:
        return TileKnowledge(view, {}, frozenset())

    @staticmethod
    def best_action(knowledge: TileKnowledge) -> Action:
        return players.best_action(knowledge)

    @staticmethod
    def random_action(view: TableView, rng: Random) -> Action:
        return players.random_action(view, rng)

    @staticmethod
    def judge(knowledge: TileKnowledge, action: Action) -> Judgement:
        place = action.arguments["row"], action.arguments["col"]
        return judge.judge(knowledge, knowledge.view.layout.tile_at[place])

    @staticmethod
    def exploits() -> "Sequence[Exploit]":
        from phantom_gym.games.concentration.exploits import EXPLOITS

        return EXPLOITS

    @staticmethod
    def controls(view: Any, /) -> "Controls":
        from phantom_gym.games.concentration.controls import controls

        return controls(view)
