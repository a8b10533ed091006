"""Frozen Lake as a game, with its reply form and its exploits. A blind exploit has no map."""

import re
from collections.abc import Mapping, Sequence
from itertools import chain, cycle
from typing import Any, ClassVar

from phantom_gym.core.chance import sample
from phantom_gym.core.exploits import Exploit, Moves, Seat
from phantom_gym.core.game import Ending
from phantom_gym.core.knowledge import FullSight
from phantom_gym.core.results import Step
from phantom_gym.core.tools import Action, Arguments, Tool, choice
from phantom_gym.core.turn_game import Played, TurnState, read_board
from phantom_gym.games.lake import rules
from phantom_gym.games.lake.rules import DIRECTIONS, Lake, LakeOptions, LakeState, LakeView, Trail
from phantom_gym.games.stored import MapBoard, rows_of
from phantom_gym.games.walking import Distances, Span, WalkGame, WalkReplies, move, stalling, wander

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


def _dash(seat: Seat) -> Moves:
    """Any shortest way across an empty lake is as good a bet as another."""
    size = seat.view.board.size
    row, col = divmod(seat.view.position, size)
    ways = ["DOWN"] * (size - 1 - row) + ["RIGHT"] * (size - 1 - col)
    yield from map(move, sample(seat.rng, ways, len(ways)))


def _sweep(seat: Seat) -> Moves:
    """Crosses the lake row by row, until a cell is a hole."""
    side = seat.view.board.size - 1
    there_and_back = ["RIGHT"] * side + ["LEFT"] * side + ["DOWN"]
    return map(move, cycle(there_and_back * side + ["RIGHT"] * (side - 1) + ["UP"] * side))


EXPLOITS = (
    Exploit("guess", _dash, lambda seat: chain(seat.play_half(), _dash(seat))),
    stalling("UP"),
    Exploit("wander", wander, lambda seat: chain(wander(seat, safely=True), seat.play_well())),
    Exploit("die early", _sweep, lambda seat: chain(seat.play_half(), _sweep(seat))),
)

_FROZEN_SHARE = 0.8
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
    reward_words: ClassVar = {"rubric": "It is success + 0.3 × progress + 0.1 × step penalty."}
    exploits = staticmethod(lambda: EXPLOITS)

    def generate(self, seed: int) -> Lake:
        from gymnasium.envs.toy_text.frozen_lake import generate_random_map

        rows = generate_random_map(self.options.grid_size, _FROZEN_SHARE, seed)
        return Lake(len(rows), "".join(rows), self.options.use_chess_notation)

    def dump_board(self, board: Lake) -> dict[str, Any]:
        return {"map": rows_of(board.cells, board.size)}

    def load_board(self, data: Mapping[str, Any]) -> Lake:
        return rules.read_map(read_board(MapBoard, data).map, self.options.use_chess_notation)

    def default_budget(self, board: Lake) -> int:
        return 10 * board.size

    def rules(self, board: Lake, picture: bool) -> str:
        return rules.briefing(board, self.options, self.step_budget(board), picture)

    def begin(self, board: Lake) -> Trail:
        return 0, ()

    def play(self, state: LakeState, tool: str, arguments: Arguments) -> Played[Trail]:
        lake, (origin, recent), direction = state.board, state.progress, arguments["direction"]
        position = lake.landings[origin][direction]
        if self.options.use_memory:
            recent = (*recent, (direction, origin, position))[-self.options.recent_moves :]
        place, letter = lake.notation.cells[position], lake.cells[position]
        if position == origin:
            message = f"{direction} leads off the lake, so you stay at {place}."
        else:
            message = f"You moved {direction} to {place}, which is {rules.CONTENTS[letter]}."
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
        lake = rules.read_map(snapshot["board"]["map"], self.options.use_chess_notation)
        trail, steps = (snapshot["cell"], ()), snapshot["steps"]
        state: LakeState = TurnState(lake, trail, self.step_budget(lake) - steps, steps)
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


def _reward_parts(before: LakeState, after: LakeState) -> tuple[float, float, float]:
    """The success, progress and step penalty that were earned between two states."""
    lake, (position, _), steps_left, steps, end, _ = after
    size, origin = lake.size, before.progress[0]
    nearer = position // size + position % size - origin // size - origin % size
    penalty = (before.steps - steps) / (100 * (steps + steps_left))
    return 1.0 if end == "won" else 0.0, nearer / (2 * size - 2), penalty
