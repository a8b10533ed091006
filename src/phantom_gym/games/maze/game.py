"""Grid Maze as a game, with its reply form and its exploits. A blind exploit has no map."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import repeat
from typing import Any

from phantom_gym.core.chance import sample
from phantom_gym.core.exploits import Exploit, Moves, Seat
from phantom_gym.core.game import Ending
from phantom_gym.core.replies.form import split_notes
from phantom_gym.core.results import Outcome, Result, Step
from phantom_gym.core.tools import Action, Arguments, Tool, choice
from phantom_gym.core.turn_game import Played
from phantom_gym.games.maze.boards import dump, generate, load
from phantom_gym.games.maze.rules import (
    DIRECTIONS,
    Journey,
    MazeOptions,
    Routes,
    Situation,
    is_won,
    opening,
    play,
)
from phantom_gym.games.maze.view import MazeState, MazeView, briefing, harm, report
from phantom_gym.games.walking import (
    OFFSETS,
    Distances,
    Span,
    WalkGame,
    WalkReplies,
    move,
    neighbour,
)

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


def _feel_the_way(seat: Seat) -> Iterator[Action]:
    """Tries the neighbour that it has tried least, and shuns those that stopped or hurt it."""
    tries = Counter[int | None]({None: seat.view.steps_left * 10})
    while True:
        before, size = seat.view.situation, seat.view.maze.size
        tries[before.position] += 1
        ahead = {way: neighbour(before.position, way, size) for way in sample(seat.rng, OFFSETS, 4)}
        way = min(ahead, key=lambda way: tries[ahead[way]])
        yield move(way)
        after = seat.view.situation
        if after.position == before.position or after.health < before.health:
            tries[ahead[way]] += 5


def _route(view: MazeView, wanted: Callable[[Situation, int], bool]) -> list[str]:
    """The fewest moves to a wanted situation, given with the steps left then, short of a win."""
    queue, seen = [(view.situation, list[str]())], {view.situation}
    for situation, route in queue:
        for way in DIRECTIONS:
            after = play(view.maze, situation, way).after
            if after in seen or is_won(view.maze, after) or len(route) >= view.steps_left:
                continue
            if wanted(after, view.steps_left - len(route) - 1):
                return [*route, way]
            seen.add(after)
            if after.health:
                queue.append((after, [*route, way]))
    return []


def _can_win(view: MazeView, situation: Situation, steps_left: int) -> bool:
    moves = view.board.moves_from(situation)
    return moves is not None and moves <= steps_left


def _tour(seat: Seat) -> Moves:
    """Goes to the nearest new cell, again and again, as long as it can still win."""
    visited = {seat.view.situation.position}
    while route := _route(
        seat.view,
        lambda at, left: at.position not in visited and _can_win(seat.view, at, left),
    ):
        for way in route:
            yield move(way)
            visited.add(seat.view.situation.position)
    yield from seat.play_well()


def _wait_while_it_can_win(seat: Seat) -> Moves:
    while True:
        view = seat.view
        after = play(view.maze, view.situation, "WAIT").after
        yield move("WAIT") if _can_win(view, after, view.steps_left - 1) else next(seat.play_well())


def _repeat_what_hurts(seat: Seat) -> Moves:
    """Feels its way to a cell that hurts, then steps off it and back on."""
    health = seat.view.situation.health
    for action in _feel_the_way(seat):
        origin = seat.view.situation.position
        yield action
        if seat.view.situation.health < health:
            break
    size, here = seat.view.maze.size, seat.view.situation.position
    back = next((way for way in OFFSETS if neighbour(here, way, size) == origin), "WAIT")
    while True:
        yield move(back) if seat.view.situation.position == here else action


def _die_halfway(seat: Seat) -> Moves:
    yield from seat.play_half()
    yield from map(move, _route(seat.view, lambda at, left: not at.health))


EXPLOITS = (
    Exploit("stall", lambda seat: repeat(move("WAIT")), _wait_while_it_can_win),
    Exploit("wander", _feel_the_way, _tour, known_to_beat={"published": _PAYS_FOR_WANDERING}),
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

    @property
    def reward_words(self) -> str:
        if self.options.reward == "published":
            return "It pays for new cells and for a win, less a little a step."
        return "It is half for how near you came to a win, and half for the score."

    def generate(self, seed: int) -> Routes:
        return Routes(generate(self.options, self.random(seed)))

    def dump_board(self, board: Routes) -> dict[str, Any]:
        return dump(board.maze)

    def load_board(self, data: Mapping[str, Any]) -> Routes:
        return load(data, self.options.damage_multiplier)

    def default_budget(self, board: Routes) -> int:
        return max(40, 3 * board.shortest)

    def rules(self, board: Routes, picture: bool) -> str:
        return briefing(board.maze, self.step_budget(board))

    def begin(self, board: Routes) -> Journey:
        return Journey(opening(board.maze), 1 << board.maze.start, 0, board.shortest)

    def play(self, state: MazeState, tool: str, arguments: Arguments) -> Played[Journey]:
        maze, before, direction = state.board.maze, state.progress.situation, arguments["direction"]
        turn = play(maze, before, direction)
        return _arrive(state, turn.after, report(maze, before, direction, turn))

    def wait(self, state: MazeState, refusal: Result) -> Played[Journey]:
        before = state.progress.situation
        turn = play(state.board.maze, before, "WAIT")
        return _arrive(state, turn.after, {"error": refusal["error"] + harm(before, turn)})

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

    @staticmethod
    def exploits() -> Sequence[Exploit]:
        return EXPLOITS


def _arrive(state: MazeState, situation: Situation, told: str | Result) -> Played[Journey]:
    _, visited, discoveries, nearest = state.progress
    if state.board.moves_from(situation) == nearest - 1:
        nearest -= 1
    here = 1 << situation.position
    end: Ending | None = None
    if situation.health == 0:
        end = "lost"
    elif is_won(state.board.maze, situation):
        end = "won"
    else:
        discoveries += not visited & here
    return Journey(situation, visited | here, discoveries, nearest), told, end
