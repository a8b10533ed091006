"""Phantom Grid, fitted to the game contract."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from phantom_gym.core.episode import Episode
from phantom_gym.core.game import Game, Scenario
from phantom_gym.core.results import Outcome, Step
from phantom_gym.core.tool_call_form import ToolCallForm
from phantom_gym.core.tools import Action
from phantom_gym.games.phantom import judge, observer, players, rules, scenarios, tools
from phantom_gym.games.phantom.board import Board
from phantom_gym.games.phantom.board_json import board_from, dump_board, read_layout
from phantom_gym.games.phantom.briefing import briefing
from phantom_gym.games.phantom.certification import Certifier, Rejected
from phantom_gym.games.phantom.generation import fixed_board, generate
from phantom_gym.games.phantom.knowledge import GridKnowledge
from phantom_gym.games.phantom.options import Recipe
from phantom_gym.games.phantom.scoring import WEIGHTS, Scorecard
from phantom_gym.games.phantom.state import State, setting_of, start
from phantom_gym.games.phantom.truth import TruthView, truth

if TYPE_CHECKING:
    from phantom_gym.core.controls import Controls
    from phantom_gym.core.exploits import Exploit


class PhantomGrid(Game[Recipe, Board, State]):
    name = scenarios.NAME
    rules_version = 1
    options_type = Recipe
    scenarios = scenarios.SCENARIOS
    tools = tools.TOOLS
    reply_form = ToolCallForm(Action("reveal_cell", {"row": 2, "col": 3}))
    reward_parts = tuple(WEIGHTS)
    step_rewards_sum = False

    step = staticmethod(rules.step)
    idle = staticmethod(rules.idle)
    observe = staticmethod(observer.observe)
    knowledge = staticmethod(GridKnowledge.of)
    best_action = staticmethod(players.best_action)
    random_action = staticmethod(players.random_action)
    judge = staticmethod(judge.judge)

    def __init__(self, scenario: Scenario, overrides: Mapping[str, Any]) -> None:
        own = dict(scenario.options)
        given = overrides.get("layout", own.get("layout"))
        self._layout = None if given is None else read_layout(given, "layout")
        sizes = self._layout.sizes() if self._layout else {}
        # A layout stands in for the sizes that are not stated beside it.
        merged = own | sizes if "layout" in overrides else sizes | own
        super().__init__(replace(scenario, options=merged), overrides)
        self.scenario, recipe = scenario, self.options
        resized = any(
            own.get(s, getattr(recipe, s)) != getattr(recipe, s) for s in ("rows", "cols")
        )
        # Boards are certified against the recipe's budget, so that max_steps never changes them.
        stated = None if resized else own.get("max_steps")
        self._budget: int = stated if type(stated) is int else 2 * recipe.grid.size
        self.options = replace(recipe, max_steps=overrides.get("max_steps") or self._budget)
        self._fixed: Board | None = None

    def generate(self, seed: int) -> Board:
        if self._layout is None:
            return generate(self.options, self._budget, self.random(seed))
        self._fixed = self._fixed or fixed_board(self.options, self._budget, self._layout)
        return self._fixed

    def dump_board(self, board: Board) -> dict[str, Any]:
        return dump_board(board, self.options.grid)

    def load_board(self, data: Mapping[str, Any]) -> Board:
        board = board_from(read_layout(data, "board"), self.options, "board")
        try:
            return board if board.par else Certifier(self.options, self._budget).certified(board)
        except Rejected:
            return board._replace(par=self._budget // 2)

    def briefing(self, board: Board) -> str:
        return briefing(setting_of(self.options, board), self.options.no_guess)

    def start(self, board: Board) -> State:
        return start(self.options, board)

    def truth(self, state: State, knowledge: GridKnowledge | None = None) -> TruthView:
        return truth(state, knowledge)

    def outcome(self, state: State, steps: Sequence[Step], exact_share: float | None) -> Outcome:
        card = Scorecard(Episode(self, state.board, 0, {}), [step[:2] for step in steps])
        return card.outcome(self.options.reward)

    @staticmethod
    def exploits() -> "Sequence[Exploit]":
        from phantom_gym.games.phantom.exploits import EXPLOITS

        return EXPLOITS

    @staticmethod
    def controls(view: Any, /) -> "Controls":
        from phantom_gym.games.phantom.controls import controls

        return controls(view)
