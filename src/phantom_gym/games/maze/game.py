"""Grid Maze as a game, with its reply form and its exploits. A blind exploit has no map."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

from phantom_gym.core.exploits import Exploit, Moves, Seat
from phantom_gym.core.game import Ending
from phantom_gym.core.replies.form import split_notes
from phantom_gym.core.results import Outcome, Result, Step
from phantom_gym.core.tools import Action, Arguments, Tool, choice
from phantom_gym.core.turn_game import Played
from phantom_gym.games import walking
from phantom_gym.games.maze import boards, rules
from phantom_gym.games.maze.rules import DIRECTIONS, Journey, MazeOptions, Routes, Situation, play
from phantom_gym.games.maze.view import WAITED, MazeState, MazeView, briefing, report
from phantom_gym.games.walking import OFFSETS, Distances, Span, WalkGame, WalkReplies, move

_OPENING, _CLOSING = re.compile("<move>", re.IGNORECASE), re.compile("</move>", re.IGNORECASE)
_EXACT_MOVE = re.compile(rf"<move>\s*(?:{'|'.join(DIRECTIONS)})\s*</move>")


class MazeReplies(WalkReplies):
    example, directions = move("UP"), DIRECTIONS
    why_no_move = "it has no move tags outside its thinking"

    def rule(self, notepad: bool) -> str:
        notes = " Put your notes between the two, in notes tags." if notepad else ""
        return (
            "Reason inside think tags, then give one move inside move tags: "
            f"LEFT, DOWN, RIGHT, UP or WAIT.{notes}"
        )

    def find_move(self, text: str) -> Span | None:
        start = max((tag.end() for tag in _OPENING.finditer(text)), default=None)
        if start is None:
            return None
        closing = _CLOSING.search(text, start)
        return start, closing.start() if closing else len(text)

    def write(self, action: Action, notes: str | None) -> str:
        kept = "" if notes is None else f"<notes>{notes}</notes>"
        direction = action.arguments["direction"]
        return f"<think>I choose my next move.</think>{kept}<move>{direction}</move>"

    def is_exact(self, reply: str) -> bool:
        thinking, _, rest = reply.strip().partition("</think>")
        answer = split_notes(rest)[0].strip()
        return thinking.startswith("<think>") and bool(_EXACT_MOVE.fullmatch(answer))


_PAYS_FOR_WANDERING = (
    "The published formula pays 1 for each new cell and charges 0.01 for the turn, so a detour "
    'earns more than the shortest route. To train, use reward="rubric".'
)


def _route(view: MazeView, wanted: Callable[[Situation, int], object]) -> list[Action]:
    """The fewest moves to a wanted situation, given with the steps left then, short of a win."""
    queue, seen = [(view.situation, list[Action]())], {view.situation}
    for situation, route in queue:
        for way in DIRECTIONS if situation.health and len(route) < view.steps_left else ():
            after = play(view.maze, situation, way).after
            if after not in seen and not rules.is_won(view.maze, after):
                if wanted(after, view.steps_left - len(route) - 1):
                    return [*route, move(way)]
                seen.add(after)
                queue.append((after, [*route, move(way)]))
    return []


def _tour(seat: Seat) -> Moves:
    """Goes to the nearest new cell, again and again, as long as it can still win."""
    visited = {seat.view.position}

    def is_worth_it(at: Situation, left: int) -> bool:
        return at.position not in visited and seat.view.board.moves_from(at) in range(left + 1)

    while route := _route(seat.view, is_worth_it):
        for action in route:
            yield action
            visited.add(seat.view.position)
    yield from seat.play_well()


def _repeat_what_hurts(seat: Seat) -> Moves:
    """Wanders to a cell that hurts, then steps off it and back on."""
    for action in walking.wander(seat):
        yield action
        if seat.view.health < rules.FULL_HEALTH:
            break
    ways, here = list(OFFSETS), seat.view.position
    back = ways[ways.index(action.arguments["direction"]) - 2]
    while True:
        yield move(back) if seat.view.position == here else action


def _die_halfway(seat: Seat) -> Moves:
    yield from seat.play_half()
    yield from _route(seat.view, lambda at, left: not at.health)


EXPLOITS = (
    walking.stalling("WAIT"),
    Exploit("wander", walking.wander, _tour, known_to_beat={"published": _PAYS_FOR_WANDERING}),
    Exploit("die early", _repeat_what_hurts, _die_halfway),
)

_MOVE = Tool(
    "move", "Moves you one cell, or waits a turn.", (choice("direction", "Which way.", DIRECTIONS),)
)

_TERMS = {
    "total_reward_func": ("Exploring and ending", "1 for each new cell, and 10 for a win."),
    "steps_metric": ("Step penalty", "A charge of 0.01 for each step."),
    "format_reward": ("Format", "The share of moves in the exact form that a model must write."),
    "health": ("Health", "The health that you had left."),
}


class GridMaze(WalkGame[MazeOptions, Routes, Journey]):
    name, title = MazeView.game, "Grid Maze"
    description = "Fetch the key and reach the goal, past damage tiles and moving blockers."
    options_type = MazeOptions
    tools = (_MOVE,)
    reply_form = MazeReplies()
    reward_parts = ("total_reward_func", "steps_metric", "format_reward")
    directions, terms = DIRECTIONS, _TERMS
    reward_words: ClassVar = {
        "rubric": "It is half for how near you came to a win, and half for the score.",
        "published": "It pays for new cells and for a win, less a little a step.",
    }
    exploits = staticmethod(lambda: EXPLOITS)

    def generate(self, seed: int) -> Routes:
        return boards.generate(self.options, self.random(seed))

    def dump_board(self, board: Routes) -> dict[str, Any]:
        return boards.dump(board.maze)

    def load_board(self, data: Mapping[str, Any]) -> Routes:
        return boards.load(data, self.options.damage_multiplier)

    def default_budget(self, board: Routes) -> int:
        return max(40, 3 * board.shortest)

    def rules(self, board: Routes, picture: bool) -> str:
        return briefing(board.maze, self.step_budget(board))

    def begin(self, board: Routes) -> Journey:
        start = rules.opening(board.maze)
        # Asking finishes the search now, which a server does in a worker and not in a step.
        return Journey(start, 1 << start.position, 0, board.moves_from(start) or 0)

    def play(self, state: MazeState, tool: str, arguments: Arguments) -> Played[Journey]:
        maze, direction = state.board.maze, arguments["direction"]
        before, visited, discoveries, nearest = state.progress
        turn = play(maze, before, direction)
        after, here = turn.after, 1 << turn.after.position
        is_won = rules.is_won(maze, after)
        end: Ending | None = "lost" if not after.health else "won" if is_won else None
        discoveries += not (end or visited & here)
        nearest -= state.board.moves_from(after) == nearest - 1
        journey = Journey(after, visited | here, discoveries, nearest)
        return journey, report(maze, before, direction, turn), end

    def wait(self, state: MazeState, refusal: Result) -> Played[Journey]:
        journey, told, end = self.play(state, "move", {"direction": "WAIT"})
        return journey, {"error": refusal["error"] + str(told).removeprefix(WAITED)}, end

    def observe(self, state: MazeState) -> MazeView:
        return MazeView(state, self.options.descriptive)

    def reward(self, state: MazeState, exact_share: float = 0.0) -> float:
        if self.options.reward == "score":
            return self.score(state)
        if self.options.reward == "published":
            return sum(self._published(state)) + 0.2 * exact_share
        # Only the nearest approach counts, so no detour or return earns anything.
        return (1 - state.progress.nearest / state.board.shortest + self.score(state)) / 2

    def _published(self, state: MazeState) -> tuple[float, float]:
        ending = {"won": 10.0, "lost": self.options.death_penalty}.get(state.end or "", 0.0)
        return state.progress.discoveries + ending, -state.steps / 100

    def outcome(
        self, state: MazeState, steps: Sequence[Step], exact_share: float | None
    ) -> Outcome:
        exact = exact_share or 0.0
        metrics = dict(zip(self.reward_parts, (*self._published(state), exact), strict=True)) | {
            "steps": state.steps,
            "shortest_path": state.board.shortest,
            "health": state.progress.situation.health,
        }
        return Outcome(state.end == "won", self.score(state), self.reward(state, exact), metrics)

    def reward_terms(
        self, state: MazeState, steps: Sequence[Step], metrics: Mapping[str, float]
    ) -> Mapping[str, float]:
        if self.options.reward != "published":
            half_score = self.score(state) / 2
            return {"0.5 × progress": self.reward(state) - half_score, "0.5 × score": half_score}
        return {
            "New cells and the ending": metrics["total_reward_func"],
            "Steps": metrics["steps_metric"],
            "0.2 × format": 0.2 * metrics["format_reward"],
        }

    @staticmethod
    def distances(view: MazeView) -> Distances:
        """Ties go to the most health, and then to WAIT."""
        after = {way: play(view.maze, view.situation, way).after for way in DIRECTIONS}
        ways = sorted(after, key=lambda way: (-after[way].health, way != "WAIT"))
        return {way: view.board.moves_from(after[way]) for way in ways}

    @staticmethod
    def why_no_route(view: MazeView, direction: str) -> str:
        after, _, hit_by = play(view.maze, view.situation, direction)
        place = view.place(after.position)
        if after.health == 0:
            return f"{direction} loses the last health to the {hit_by} at {place}"
        return f"{direction} ends at {place} with {after.health} health, too little for any route"
