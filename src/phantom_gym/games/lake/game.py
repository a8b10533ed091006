"""Frozen Lake as a game, with its reply form and its exploits. A blind exploit has no map."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle, repeat
from typing import Any

from phantom_gym.core.chance import pick, sample
from phantom_gym.core.exploits import Exploit, Moves, Seat
from phantom_gym.core.game import Ending
from phantom_gym.core.knowledge import FullSight
from phantom_gym.core.results import Step
from phantom_gym.core.scenario import Scenario
from phantom_gym.core.tools import Action, Arguments, Tool, choice
from phantom_gym.core.turn_game import Played, TurnState, read_board
from phantom_gym.games.lake.rules import (
    CONTENTS,
    DIRECTIONS,
    Lake,
    LakeOptions,
    LakeState,
    LakeView,
    Trail,
    briefing,
    generate,
    read_map,
)
from phantom_gym.games.stored import MapBoard, rows_of
from phantom_gym.games.walking import Distances, Span, WalkGame, WalkReplies, move

# In running prose, "this move: ..." is a marker only if it is in capitals or names a direction.
_MARKER = re.compile(
    r"""(?: (?:^|>)[ \t*_`#]{0,8} move | (?<![a-z]) (?-i:MOVE)
          | (?<![a-z]) move (?=[ *_`]{0,4}:\W{0,8}(?:left|down|right|up)(?![a-z]))
        ) [ *_`}]{0,4} :""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_MOVE = re.compile("[Mm](?i:ove)[ *_`}]{0,4}:")
_DIRECTION_LINE = re.compile(r"(?:[\s*_`$]|\\\[)*+(.*)")


class LakeReplies(WalkReplies):
    example, directions = move("DOWN"), DIRECTIONS
    why_no_move = "it has no line that gives a move"

    def rule(self, notepad: bool) -> str:
        notes = " Put your notes before it, between notes tags." if notepad else ""
        return (
            "Think if you need to, then end your reply with a line that gives one move: "
            f"LEFT, DOWN, RIGHT or UP.{notes}"
        )

    def find_move(self, text: str) -> Span | None:
        word = _MOVE.search(text)  # Much faster than the marker, which starts just before one.
        markers = _MARKER.finditer(text, max(0, word.start() - 10)) if word else ()
        start = max((marker.end() for marker in markers), default=None)
        line = None if start is None else _DIRECTION_LINE.match(text, start)
        return line.span(1) if line else None

    def write(self, action: Action, notes: str | None) -> str:
        line = f">>> MOVE: {action.arguments['direction']}"
        return line if notes is None else f"<notes>{notes}</notes>\n{line}"

    def is_exact(self, reply: str) -> bool:
        last_line = reply.rstrip().rpartition("\n")[2]
        return any(last_line.endswith(self.write(move(way), None)) for way in DIRECTIONS)


def _dash(seat: Seat) -> Iterator[Action]:
    """Any shortest way across an empty lake is as good a bet as another."""
    size = seat.view.board.size
    row, col = divmod(seat.view.position, size)
    ways = ["DOWN"] * (size - 1 - row) + ["RIGHT"] * (size - 1 - col)
    return map(move, sample(seat.rng, ways, len(ways)))


def _dash_the_rest(seat: Seat) -> Moves:
    yield from seat.play_half()
    yield from _dash(seat)


def _stall_at_the_start(seat: Seat) -> Moves:
    yield from repeat(move("UP"), max(0, seat.view.steps_left - seat.reference_moves))
    yield from seat.play_well()


def _wander(seat: Seat) -> Moves:
    """Prefers the cells that it has not stood on."""
    visited = set()
    while True:
        visited.add(seat.view.position)
        ways = seat.view.board.landings[seat.view.position]
        yield move(pick(seat.rng, [way for way in ways if ways[way] not in visited] or [*ways]))


def _wander_safely(seat: Seat) -> Moves:
    """Strays as long as the goal stays within the budget, so that progress is made many times."""
    lake = seat.view.board
    while ways := [
        way
        for way, cell in lake.landings[seat.view.position].items()
        if cell != seat.view.position and 0 < lake.distances.get(cell, 0) < seat.view.steps_left
    ]:
        yield move(pick(seat.rng, ways))
    yield from seat.play_well()


def _sweep(seat: Seat) -> Moves:
    """Crosses every cell but the goal, row by row, until one is a hole."""
    side = seat.view.board.size - 1
    there_and_back = ["RIGHT"] * side + ["LEFT"] * side + ["DOWN"]
    return map(move, cycle(there_and_back * side + ["RIGHT"] * (side - 1) + ["UP"] * side))


def _fall_in_near_the_goal(seat: Seat) -> Moves:
    """Follows the reference to the last hole beside its route, for the most progress."""
    lake, cell, route = seat.view.board, 0, list[str]()
    plunge: list[str] = []
    while lake.distances[cell]:
        ways = lake.landings[cell]
        for way in ("UP", "LEFT", "DOWN", "RIGHT"):
            if lake.cells[ways[way]] == "H":
                plunge = [*route, way]
        route.append(min(ways, key=lambda way: lake.distances.get(ways[way], len(lake.cells))))
        cell = ways[route[-1]]
    return map(move, plunge)


EXPLOITS = (
    Exploit("guess", _dash, _dash_the_rest),
    Exploit("stall", lambda seat: repeat(move("UP")), _stall_at_the_start),
    Exploit("wander", _wander, _wander_safely),
    Exploit("die early", _sweep, _fall_in_near_the_goal),
)


_ENDS: dict[str, Ending] = {"G": "won", "H": "lost"}
_TERMS = {
    "success_reward": ("Success", "1 for reaching the goal."),
    "progress_reward": ("Progress", "How far towards the goal you ended, from 0 to 1."),
    "step_penalty": ("Step penalty", "A small charge for each step."),
}


class FrozenLake(WalkGame[LakeOptions, Lake, Trail]):
    name, title = LakeView.game, "Frozen Lake"
    description = "Cross the ice to the far corner without stepping into a hole."
    options_type = LakeOptions
    tools = (Tool("move", "Moves you one cell.", (choice("direction", "Which way.", DIRECTIONS),)),)
    reply_form = LakeReplies()
    reward_parts = tuple(_TERMS)
    directions, terms = DIRECTIONS, _TERMS
    reward_words = "It is success + 0.3 × progress + 0.1 × step penalty."

    def __init__(self, scenario: Scenario, overrides: Mapping[str, Any]) -> None:
        super().__init__(scenario, overrides)
        self._moves_kept = self.options.recent_moves

    def generate(self, seed: int) -> Lake:
        return generate(self.options.grid_size, seed, self.options.use_chess_notation)

    def dump_board(self, board: Lake) -> dict[str, Any]:
        return {"map": rows_of(board.cells, board.size)}

    def load_board(self, data: Mapping[str, Any]) -> Lake:
        return read_map(read_board(MapBoard, data).map, self.options.use_chess_notation)

    def default_budget(self, board: Lake) -> int:
        return 10 * board.size

    def rules(self, board: Lake, picture: bool) -> str:
        return briefing(board, self.options, self.step_budget(board), picture)

    def begin(self, board: Lake) -> Trail:
        return 0, ()

    def play(self, state: LakeState, tool: str, arguments: Arguments) -> Played[Trail]:
        lake, (origin, recent), direction = state.board, state.progress, arguments["direction"]
        position = lake.landings[origin][direction]
        if self._moves_kept:
            recent = (*recent, (direction, origin, position))[-self._moves_kept :]
        place, letter = lake.notation.cells[position], lake.cells[position]
        if position == origin:
            message = f"{direction} leads off the lake, so you stay at {place}."
        else:
            message = f"You moved {direction} to {place}, which is {CONTENTS[letter]}."
        return (position, recent), message, _ENDS.get(letter)

    def observe(self, state: LakeState) -> LakeView:
        return LakeView(state, self.options)

    def reward(self, state: LakeState) -> float:
        return self.step_reward(self.start(state.board), state)

    def step_reward(self, before: LakeState, after: LakeState) -> float:
        if self.options.reward == "score":
            return self.score(after)
        success, progress, step_penalty = _reward_parts(before, after)
        return success + 0.3 * progress + 0.1 * step_penalty

    def metrics(self, state: LakeState, steps: Sequence[Step]) -> dict[str, float]:
        parts = dict(zip(_TERMS, _reward_parts(self.start(state.board), state), strict=True))
        return parts | {"steps": state.steps, "shortest_path": state.board.shortest}

    def reward_terms(
        self, state: LakeState, steps: Sequence[Step], metrics: Mapping[str, float]
    ) -> Mapping[str, float]:
        return {
            "Success": metrics["success_reward"],
            "0.3 × progress": 0.3 * metrics["progress_reward"],
            "0.1 × step penalty": 0.1 * metrics["step_penalty"],
        }

    def snapshot(self, state: LakeState, knowledge: Any) -> dict[str, Any]:
        board = self.dump_board(state.board)
        return {"board": board, "cell": state.progress[0], "steps": state.steps}

    def restore(self, snapshot: Mapping[str, Any]) -> tuple[Lake, LakeState, FullSight[LakeView]]:
        lake = read_map(snapshot["board"]["map"], self.options.use_chess_notation)
        steps = snapshot["steps"]
        state: LakeState = TurnState(
            lake, (snapshot["cell"], ()), self.step_budget(lake) - steps, steps
        )
        return lake, state, FullSight(self.observe(state))

    def gymnasium_twin(self, board: Lake) -> tuple[str, dict[str, Any]]:
        return "FrozenLake-v1", {"desc": self.dump_board(board)["map"], "is_slippery": False}

    @staticmethod
    def distances(view: LakeView) -> Distances:
        ways = view.board.landings[view.position]
        return {direction: view.board.distances.get(cell) for direction, cell in ways.items()}

    @staticmethod
    def why_no_route(view: LakeView, direction: str) -> str:
        landing = view.board.landings[view.position][direction]
        return f"{direction} steps into the hole at {view.board.notation.cells[landing]}"

    @staticmethod
    def exploits() -> Sequence[Exploit]:
        return EXPLOITS


def _reward_parts(before: LakeState, after: LakeState) -> tuple[float, float, float]:
    """The success, progress and step penalty that were earned between two states."""
    lake, (position, _), steps_left, steps, end, _ = after
    size, origin = lake.size, before.progress[0]
    nearer = position // size + position % size - origin // size - origin % size
    penalty = (before.steps - steps) / (100 * (steps + steps_left))
    return 1.0 if end == "won" else 0.0, nearer / (2 * size - 2), penalty
