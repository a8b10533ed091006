"""The episode's rewards: six components of play, and the two ways to weigh them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from phantom_gym.core.episode import Episode
from phantom_gym.core.results import Outcome, Result, Step
from phantom_gym.core.tools import Action
from phantom_gym.games.phantom.judging.judge import is_time_to_wait, judge
from phantom_gym.games.phantom.rules.moves import answer_of, cell_at, correctness
from phantom_gym.games.phantom.rules.state import State
from phantom_gym.games.phantom.rules.view import observe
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
