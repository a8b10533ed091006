"""Phantom Grid, fitted to the game contract."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from phantom_gym.core.controls import Explanation
from phantom_gym.core.episode import Episode
from phantom_gym.core.facts import Cell
from phantom_gym.core.game import Game
from phantom_gym.core.options import whole_numbers
from phantom_gym.core.replies.text_calls import ToolCallForm
from phantom_gym.core.results import Outcome, Step
from phantom_gym.core.scenario import Scenario
from phantom_gym.core.tools import Action
from phantom_gym.games.phantom.boards.certification import Certifier, Rejected
from phantom_gym.games.phantom.boards.generation import (
    board_from,
    dump_board,
    fixed_board,
    generate,
    read_layout,
)
from phantom_gym.games.phantom.display import controls, explanation, truth
from phantom_gym.games.phantom.exploits import EXPLOITS
from phantom_gym.games.phantom.judging.judge import best_action, judge, legal_actions, random_action
from phantom_gym.games.phantom.judging.needed import fact_in_words, needed_facts
from phantom_gym.games.phantom.judging.scoring import WEIGHTS, RewardParts
from phantom_gym.games.phantom.rules.briefing import briefing
from phantom_gym.games.phantom.rules.grid import members
from phantom_gym.games.phantom.rules.moves import facts_recalled, idle, step
from phantom_gym.games.phantom.rules.options import Recipe
from phantom_gym.games.phantom.rules.state import Board, State, setting_of, start
from phantom_gym.games.phantom.rules.tools import TOOLS
from phantom_gym.games.phantom.rules.view import PhantomView, observe
from phantom_gym.games.phantom.scenarios import SCENARIOS
from phantom_gym.games.phantom.solver.knowledge import GridKnowledge


class PhantomGrid(Game[Recipe, Board, State]):
    name = PhantomView.game
    rules_version = 1
    options_type = Recipe
    scenarios = SCENARIOS
    tools = TOOLS
    reply_form = ToolCallForm(Action("reveal_cell", {"row": 2, "col": 3}))
    reward_parts = tuple(WEIGHTS)
    step_rewards_sum = False
    notes_hint = (
        "Note what a flash showed: a signal, hazard or key. In fog, note also each uncovered "
        "cell's signal or X, * for an item that looks like a key, decoy for one that does not, "
        "and ? for a covered cell that was seen to hold no item."
    )

    step = staticmethod(step)
    idle = staticmethod(idle)
    observe = staticmethod(observe)
    knowledge = staticmethod(GridKnowledge.of)
    best_action = staticmethod(best_action)
    random_action = staticmethod(random_action)
    legal_actions = staticmethod(legal_actions)
    judge = staticmethod(judge)
    needed_facts = staticmethod(needed_facts)
    facts_recalled = staticmethod(facts_recalled)
    fact_in_words = staticmethod(fact_in_words)
    controls = staticmethod(controls)
    exploits = staticmethod(lambda: EXPLOITS)

    def __init__(self, scenario: Scenario, overrides: Mapping[str, Any]) -> None:
        own = whole_numbers(scenario.options)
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
        if not overrides.get("max_steps"):
            self.options = replace(recipe, max_steps=self._budget)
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

    def step_budget(self, board: Board) -> int:
        return self.options.max_steps or self._budget

    def briefing(self, board: Board) -> str:
        return briefing(setting_of(self.options, board), self._is_certified(board))

    def picture_briefing(self, board: Board) -> str:
        return briefing(setting_of(self.options, board), self._is_certified(board), picture=True)

    def _is_certified(self, board: Board) -> bool:
        """A loaded board that failed has half the budget as its par, as a few that passed do."""
        if not self.options.no_guess or board.par != self._budget // 2:
            return self.options.no_guess
        try:
            return bool(Certifier(self.options, self._budget).certified(board))
        except Rejected:
            return False

    def start(self, board: Board) -> State:
        return start(self.options, board)

    def truth(self, state: State, knowledge: GridKnowledge | None = None) -> PhantomView:
        return truth(state, knowledge)

    def explanation(self) -> Explanation:
        return explanation(self.options)

    def wrong_marks(self, state: State) -> Sequence[Cell]:
        return list(map(self.options.grid.place, members(state.table.flags & ~state.board.hazards)))

    def outcome(self, state: State, steps: Sequence[Step], exact_share: float | None) -> Outcome:
        card = RewardParts(Episode(self, state.board, 0, {}), [step[:2] for step in steps])
        return card.outcome(self.options.reward)
