"""A maze in progress, with its score and the published rubric."""

from typing import NamedTuple

from phantom_gym.core.game import Ending
from phantom_gym.core.results import Outcome
from phantom_gym.games.maze.rules import MazeOptions, Situation, is_won, opening
from phantom_gym.games.maze.search import Routes

REWARD_PARTS = ("total_reward_func", "steps_metric", "format_reward")


class MazeState(NamedTuple):
    routes: Routes
    situation: Situation
    visited: int
    """A bit for each cell that the player has stood on."""
    discoveries: int
    """The turns that ended on a new cell, and did not end the game."""
    steps: int
    budget: int
    end: Ending | None


def start(routes: Routes, budget: int) -> MazeState:
    return MazeState(routes, opening(routes.maze), 1 << routes.maze.start, 0, 0, budget, None)


def advance(state: MazeState, situation: Situation) -> MazeState:
    routes, _, visited, discoveries, steps, budget, end = state
    here = 1 << situation.position
    if situation.health == 0:
        end = "lost"
    elif is_won(routes.maze, situation):
        end = "won"
    else:
        discoveries += not visited & here
        end = "truncated" if steps + 1 >= budget else None
    return MazeState(routes, situation, visited | here, discoveries, steps + 1, budget, end)


def _parts(state: MazeState, options: MazeOptions, exact: float) -> tuple[float, float, float]:
    ending = {"won": 10.0, "lost": options.death_penalty}.get(state.end or "", 0.0)
    return state.discoveries + ending, -state.steps / 100, exact


def _score(state: MazeState) -> float:
    return state.routes.shortest / state.steps if state.end == "won" else 0.0


def reward(state: MazeState, options: MazeOptions, exact_share: float = 0.0) -> float:
    if options.reward == "score":
        return _score(state)
    total, steps, exact = _parts(state, options, exact_share)
    return total + steps + 0.2 * exact


def outcome(state: MazeState, options: MazeOptions, exact_share: float) -> Outcome:
    metrics = dict(zip(REWARD_PARTS, _parts(state, options, exact_share), strict=True)) | {
        "steps": state.steps,
        "shortest_path": state.routes.shortest,
        "health": state.situation.health,
    }
    return Outcome(state.end == "won", _score(state), reward(state, options, exact_share), metrics)
