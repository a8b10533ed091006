"""The best move on the lake, and the verdict on any other."""

from phantom_gym.core.results import Judgement
from phantom_gym.core.tools import Action
from phantom_gym.games.lake.view import LakeView
from phantom_gym.games.walking.judge import Distances, FullSight, best_direction, judge_direction
from phantom_gym.games.walking.moves import move


def distances(view: LakeView) -> Distances:
    ways = view.lake.landings[view.position]
    return {direction: view.lake.distances.get(cell) for direction, cell in ways.items()}


def best_action(knowledge: FullSight[LakeView]) -> Action:
    return move(best_direction(distances(knowledge.view)))


def judge(knowledge: FullSight[LakeView], action: Action) -> Judgement:
    view, direction = knowledge.view, action.arguments["direction"]
    landing = view.lake.landings[view.position][direction]
    ruin = f"{direction} steps into the hole at {view.lake.notation.cells[landing]}"
    shortest = view.lake.distances[0]
    return judge_direction(distances(view), direction, view.steps_left, shortest, ruin)
