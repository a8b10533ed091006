"""Phantom Grid as a game, and its rewards: six components of play, weighed in two ways."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from phantom_gym.core.controls import Explanation
from phantom_gym.core.episode import Episode
from phantom_gym.core.facts import Cell
from phantom_gym.core.game import Game
from phantom_gym.core.options import whole_numbers
from phantom_gym.core.replies.text_calls import ToolCallForm
from phantom_gym.core.results import Outcome, Result, Step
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
from phantom_gym.games.phantom.judge import (
    best_action,
    is_time_to_wait,
    judge,
    legal_actions,
    random_action,
)
from phantom_gym.games.phantom.needed import fact_in_words, needed_facts
from phantom_gym.games.phantom.rules.briefing import TOOLS, briefing
from phantom_gym.games.phantom.rules.grid import members
from phantom_gym.games.phantom.rules.moves import (
    answer_of,
    cell_at,
    correctness,
    facts_recalled,
    idle,
    step,
)
from phantom_gym.games.phantom.rules.options import SCENARIOS, Recipe
from phantom_gym.games.phantom.rules.state import Board, State, setting_of, start
from phantom_gym.games.phantom.rules.view import PhantomView, observe
from phantom_gym.games.phantom.solver.frontier import TooHard
from phantom_gym.games.phantom.solver.knowledge import GridKnowledge

WEIGHTS = {
    "final_correctness": 0.35,
    "safety_score": 0.20,
    "evidence_support": 0.15,
    "guess_avoidance": 0.10,
    "efficiency": 0.10,
    "trap_avoidance": 0.10,
}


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
        return self._reward_parts(state, steps).outcome(self.options.reward)

    def reward_terms(
        self, state: State, steps: Sequence[Step], metrics: Mapping[str, float]
    ) -> Mapping[str, float]:
        parts = self._reward_parts(state, steps)
        return (parts.openenv() if self.options.reward == "openenv" else parts.custom()).terms

    def _reward_parts(self, state: State, steps: Sequence[Step]) -> "RewardParts":
        return RewardParts(Episode(self, state.board, 0, {}), [step[:2] for step in steps])


class Breakdown(NamedTuple):
    """An episode's reward, and the terms that it is made of."""

    structural: float
    efficiency: float
    ground_truth: float
    penalty: float

    @property
    def total(self) -> float:
        weighted = 0.25 * self.structural + 0.15 * self.efficiency + 0.60 * self.ground_truth
        return max(-1.0, min(1.0, weighted + self.penalty))

    @property
    def terms(self) -> dict[str, float]:
        """The amounts that add up to `total`."""
        terms = {
            "0.6 × weighted parts": 0.6 * self.ground_truth,
            "0.25 × score × use of tools": 0.25 * self.structural,
            "0.15 × score × efficiency": 0.15 * self.efficiency,
            "-0.1 × traps": self.penalty,
        }
        below = -1.0 - sum(terms.values())
        return terms | ({"Raised to the least reward, -1": below} if below > 0 else {})


class _ReplayedCall(NamedTuple):
    step: Step
    known: GridKnowledge
    """What the player knew before the call."""
    free: bool


class RewardParts:
    """Replays a game, to find what the player could prove at each move."""

    def __init__(self, fresh: Episode, calls: Iterable[tuple[str, Mapping[str, Any]]]) -> None:
        self._first = self._last = GridKnowledge.of(observe(fresh.state))
        self._calls = list(self._replay(fresh, calls))
        self._state: State = fresh.state
        self.score = correctness(self._state)
        self._traps = [call.step.tool for call in self._calls if call.step.result.get("trap")]
        self._reveals = [c for c in self._calls if c.step.tool == "reveal_cell" and c.step.ok]
        self.components = {
            "final_correctness": self.score,
            "safety_score": self._state.table.lives / self._state.setting.lives,
            "evidence_support": self._evidence(),
            "guess_avoidance": _mean([_was_no_gamble(call) for call in self._reveals], 1.0),
            "efficiency": min(1.0, self._state.board.par / max(1, self._state.steps)),
            "trap_avoidance": float(not self._traps),
        }

    @property
    def ground_truth(self) -> float:
        """The components' total. The score scales it all, so doing nothing earns nothing."""
        factors = self.components | {"final_correctness": 1.0}
        return self.score * sum(weight * factors[name] for name, weight in WEIGHTS.items())

    def custom(self) -> Breakdown:
        accepted = _mean(
            [call.step.ok for call in self._calls if not _is_accepted_free_call(call)], 0.0
        )
        return self._breakdown(0.6 * self._tool_f1() + 0.4 * accepted)

    def openenv(self, rescore: Callable[[Result], float] | None = None) -> Breakdown:
        """The reward `openenv`. `rescore` gives other step rewards than the game's own."""
        steps = [
            c.step for c in self._calls if not (_is_accepted_free_call(c) or _is_needed_pause(c))
        ]
        rewards = [rescore(step.result) if rescore else step.reward for step in steps]
        quality = [1.0 if reward > 0 else 0.0 if reward < 0 else 0.5 for reward in rewards]
        return self._breakdown(_mean(quality, 0.0))

    def outcome(self, reward: str) -> Outcome:
        state, custom, openenv = self._state, self.custom(), self.openenv()
        metrics = self.components | {
            "ground_truth": self.ground_truth,
            "reward_custom": custom.total,
            "reward_openenv": openenv.total,
            "step_rewards": sum(call.step.reward for call in self._calls),
            "steps": state.steps,
            "par": state.board.par,
            "lives_lost": state.setting.lives - state.table.lives,
            "trap_calls": len(self._traps),
        }
        paid = {"score": self.score, "openenv": openenv.total}.get(reward, custom.total)
        return Outcome(state.end == "won", self.score, paid, metrics)

    def _replay(
        self, episode: Episode, calls: Iterable[tuple[str, Mapping[str, Any]]]
    ) -> Iterator[_ReplayedCall]:
        for tool, arguments in calls:
            if episode.done:
                return
            spent, known = episode.state.steps, self._last
            step = episode.act(tool, **arguments)
            self._last = known.after(observe(episode.state), step.result)
            yield _ReplayedCall(step, known, episode.state.steps == spent)

    def _breakdown(self, structure: float) -> Breakdown:
        efficiency = self.score * self.components["efficiency"]
        penalty = 0.0 - 0.1 * len(self._traps)
        return Breakdown(self.score * structure, efficiency, self.ground_truth, penalty)

    def _evidence(self) -> float:
        if self._state.setting.goal == "keys":
            keys = [call for call in self._reveals if call.step.result["found"] == "key"]
            return _mean([_was_proven(call) for call in keys], 0.0)
        answer, deduction = answer_of(self._state.table), self._last.deduction
        proven = deduction.hazards
        if answer & ~proven:
            with suppress(TooHard):
                proven = deduction.proof[1]
        return (answer & proven).bit_count() / max(1, answer.bit_count())

    def _tool_f1(self) -> float:
        needed = {"reveal_cell"}
        if self._state.setting.goal != "keys":
            needed.add("submit_solution")
            with suppress(TooHard):
                if not self._reveals and self._first.answer_is_proven:
                    needed.remove("reveal_cell")
        used = len(needed & {call.step.tool for call in self._calls if call.step.ok})
        return 2 * used / (len(needed) + used + len(set(self._traps)))


def _was_proven(call: _ReplayedCall) -> bool:
    try:
        return call.known.is_harmless(cell_at(call.known.view.setting.grid, **call.step.arguments))
    except TooHard:
        return False


def _was_no_gamble(call: _ReplayedCall) -> bool:
    action = Action(call.step.tool, call.step.arguments)
    return _was_proven(call) or judge(call.known, action).verdict == "forced_guess"


def _is_accepted_free_call(call: _ReplayedCall) -> bool:
    """An accepted free call counts nowhere, or 20 of them could water down the mistakes."""
    return call.free and call.step.ok


def _is_needed_pause(call: _ReplayedCall) -> bool:
    """Sound play must move the window and wait for flashes, so neither may lower its reward."""
    if not call.step.ok or call.step.reward:
        return False
    try:
        return call.step.tool == "move_viewport" or is_time_to_wait(call.known)
    except TooHard:
        return False


def _mean(values: Sequence[float], if_none: float) -> float:
    return sum(values) / len(values) if values else if_none
