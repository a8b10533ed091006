"""Phantom Grid as a game, and its rewards: six components of play, weighed in two ways."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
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
from phantom_gym.games.phantom import display, judge, needed
from phantom_gym.games.phantom.boards import generation
from phantom_gym.games.phantom.boards.certification import Certifier, Rejected
from phantom_gym.games.phantom.exploits import EXPLOITS
from phantom_gym.games.phantom.rules import moves
from phantom_gym.games.phantom.rules.briefing import TOOLS, briefing
from phantom_gym.games.phantom.rules.grid import members
from phantom_gym.games.phantom.rules.options import SCENARIOS, Recipe
from phantom_gym.games.phantom.rules.state import Board, State, start
from phantom_gym.games.phantom.rules.view import PhantomView, observe, truth
from phantom_gym.games.phantom.solver.frontier import unless_too_hard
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

    step = staticmethod(moves.step)
    idle = staticmethod(moves.idle)
    facts_recalled = staticmethod(moves.facts_recalled)
    observe = staticmethod(observe)
    knowledge = staticmethod(GridKnowledge.of)
    best_action = staticmethod(judge.best_action)
    random_action = staticmethod(judge.random_action)
    legal_actions = staticmethod(judge.legal_actions)
    judge = staticmethod(judge.judge)
    needed_facts = staticmethod(needed.needed_facts)
    fact_in_words = staticmethod(needed.fact_in_words)
    controls = staticmethod(display.controls)
    exploits = staticmethod(lambda: EXPLOITS)

    def __init__(self, scenario: Scenario, overrides: Mapping[str, Any]) -> None:
        own = whole_numbers(scenario.options)
        given = overrides.get("layout", own.get("layout"))
        self._layout = None if given is None else generation.read_layout(given, "layout")
        sizes = self._layout.sizes() if self._layout else {}
        # A layout stands in for the sizes that are not stated beside it.
        merged = own | sizes if "layout" in overrides else sizes | own
        super().__init__(replace(scenario, options=merged), overrides)
        self.scenario, recipe = scenario, self.options
        size = own.get("rows", recipe.rows), own.get("cols", recipe.cols)
        # Boards are certified against the recipe's budget, so that max_steps never changes them.
        stated = own.get("max_steps") if size == (recipe.rows, recipe.cols) else None
        self._budget: int = stated if type(stated) is int else 2 * recipe.grid.size
        if not overrides.get("max_steps"):
            self.options = replace(recipe, max_steps=self._budget)

    @cached_property
    def _fixed(self) -> Board | None:
        layout = self._layout
        return generation.fixed_board(self.options, self._budget, layout) if layout else None

    def generate(self, seed: int) -> Board:
        return self._fixed or generation.generate(self.options, self._budget, self.random(seed))

    def dump_board(self, board: Board) -> dict[str, Any]:
        return generation.dump_board(board, self.options.grid)

    def load_board(self, data: Mapping[str, Any]) -> Board:
        board = generation.read_layout(data, "board").board(self.options, "board")
        return board._replace(par=board.par or self._certified_par(board) or self._budget // 2)

    def _certified_par(self, board: Board) -> int | None:
        try:
            return Certifier(self.options, self._budget).certified(board).par
        except Rejected:
            return None

    def briefing(self, board: Board, picture: bool = False) -> str:
        # A loaded board that failed has half the budget as its par, as a few that passed do.
        is_certified = self.options.no_guess and (
            board.par != self._budget // 2 or self._certified_par(board) is not None
        )
        return briefing(self.options, board.real_key, is_certified, picture)

    def picture_briefing(self, board: Board) -> str:
        return self.briefing(board, picture=True)

    def start(self, board: Board) -> State:
        return start(self.options, board)

    def truth(self, state: State, knowledge: GridKnowledge | None = None) -> PhantomView:
        return truth(state, (knowledge and unless_too_hard(knowledge.risks)) or {})

    def explanation(self) -> Explanation:
        return display.explanation(self.options)

    def wrong_marks(self, state: State) -> Sequence[Cell]:
        return list(map(self.options.grid.place, members(state.flags & ~state.board.hazards)))

    def outcome(self, state: State, steps: Sequence[Step], exact_share: float | None) -> Outcome:
        parts = RewardParts(Episode(self, state.board, 0, {}), (step[:2] for step in steps))
        paid = {"custom": parts.custom().total, "openenv": parts.openenv().total}
        metrics = parts.components | {
            "ground_truth": parts.ground_truth,
            **{f"reward_{name}": reward for name, reward in paid.items()},
            "step_rewards": sum(step.reward for step in parts.steps),
            "steps": state.steps,
            "par": state.board.par,
            "lives_lost": self.options.lives - state.lives,
            "trap_calls": len(parts.traps),
        }
        reward = (paid | {"score": state.score}).get(self.options.reward, paid["custom"])
        return Outcome(state.end == "won", state.score, reward, metrics)

    def reward_terms(
        self, state: State, steps: Sequence[Step], metrics: Mapping[str, float]
    ) -> Mapping[str, float]:
        parts = RewardParts(Episode(self, state.board, 0, {}), (step[:2] for step in steps))
        terms = (parts.openenv() if self.options.reward == "openenv" else parts.custom()).terms
        below = -1.0 - sum(terms.values())
        return terms | ({"Raised to the least reward, -1": below} if below > 0 else {})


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
        return {
            "0.6 × weighted parts": 0.6 * self.ground_truth,
            "0.25 × score × use of tools": 0.25 * self.structural,
            "0.15 × score × efficiency": 0.15 * self.efficiency,
            "-0.1 × traps": self.penalty,
        }


class RewardParts:
    """Replays a game, to find what the player could prove at each move."""

    def __init__(self, episode: Episode, calls: Iterable[tuple[str, Mapping[str, Any]]]) -> None:
        self._first = known = GridKnowledge.of(observe(episode.state))
        # An accepted free call counts nowhere, or 20 of them could water down the mistakes.
        self._counted: list[tuple[Step, GridKnowledge]] = []
        no_gambles, proven_keys = [], []
        for tool, arguments in calls:
            if episode.done:
                break
            spent, step = episode.state.steps, episode.act(tool, **arguments)
            if episode.state.steps > spent or not step.ok:
                self._counted.append((step, known))
            if "found" in step.result:
                cell = moves.cell_at(known.grid, **step.arguments)
                proven = bool(unless_too_hard(known.is_harmless, cell))
                gamble = None if proven else judge.assess(known, Action(*step[:2]))
                no_gambles.append(gamble is None or gamble.verdict == "forced_guess")
                if step.result["found"] == "key":
                    proven_keys.append(proven)
            known = known.after(observe(episode.state), step.result)
        state, self.steps = episode.state, episode.steps
        self.traps = [step.tool for step in self.steps if step.result.get("trap")]
        evidence = _mean(proven_keys) if state.board.keys else _proven(state, known)
        self.components = {
            "final_correctness": state.score,
            "safety_score": state.lives / state.setting.lives,
            "evidence_support": evidence,
            "guess_avoidance": _mean(no_gambles or [True]),
            "efficiency": min(1.0, state.board.par / max(1, state.steps)),
            "trap_avoidance": float(not self.traps),
        }
        # The score scales it all, so doing nothing earns nothing.
        factors = self.components | {"final_correctness": 1.0}
        self.ground_truth = state.score * sum(WEIGHTS[name] * factors[name] for name in WEIGHTS)

    def custom(self) -> Breakdown:
        used = {step.tool for step in self.steps if step.ok}
        wanted = {"reveal_cell"} if self._first.setting.keys else {"reveal_cell", "submit_solution"}
        if "reveal_cell" not in used and unless_too_hard(lambda: self._first.answer_is_proven):
            wanted.remove("reveal_cell")
        f1 = 2 * len(wanted & used) / (len(wanted) + len(wanted & used) + len(set(self.traps)))
        accepted = _mean([step.ok for step, _ in self._counted])
        return self._breakdown(0.6 * f1 + 0.4 * accepted)

    def openenv(self, rescore: Callable[[Result], float] | None = None) -> Breakdown:
        """The reward `openenv`. `rescore` gives other step rewards than the game's own."""
        steps = [step for step, known in self._counted if not _is_needed_pause(step, known)]
        rewards = [rescore(step.result) if rescore else step.reward for step in steps]
        quality = [1.0 if reward > 0 else 0.0 if reward < 0 else 0.5 for reward in rewards]
        return self._breakdown(_mean(quality))

    def _breakdown(self, structure: float) -> Breakdown:
        score, efficiency = self.components["final_correctness"], self.components["efficiency"]
        penalty = 0.0 - 0.1 * len(self.traps)
        return Breakdown(score * structure, score * efficiency, self.ground_truth, penalty)


def _proven(state: State, known: GridKnowledge) -> float:
    """The share of the answer that had been proven."""
    named, deduction = state.named, known.deduction
    hazards = deduction.best_proof[1] if named & ~deduction.hazards else deduction.hazards
    return (named & hazards).bit_count() / max(1, named.bit_count())


def _is_needed_pause(step: Step, known: GridKnowledge) -> bool:
    """Sound play must move the window and wait for flashes, so neither may lower its reward."""
    if not step.ok or step.reward:
        return False
    return step.tool == "move_viewport" or bool(unless_too_hard(judge.is_time_to_wait, known))


def _mean(values: Sequence[float]) -> float:
    return sum(values) / max(1, len(values))
