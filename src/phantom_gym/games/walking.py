"""What the games of walking share. Their grids are square, with cells numbered row by row."""

import math
import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import repeat
from typing import Any, ClassVar

from phantom_gym.core.chance import sample
from phantom_gym.core.controls import STEPS_TERM, Button, Controls, Explanation, Legend, Mode
from phantom_gym.core.drawing import INK, Circle, Line, Polygon, Shape, placed
from phantom_gym.core.errors import Unreadable, quote
from phantom_gym.core.exploits import Exploit, Moves, Seat
from phantom_gym.core.game import BoardT
from phantom_gym.core.knowledge import FullSight
from phantom_gym.core.options import OptionsT
from phantom_gym.core.replies.families import FAMILIES
from phantom_gym.core.replies.form import Reading, ReplyForm, last_notes, plain, split_notes
from phantom_gym.core.replies.text_calls import WrittenCalls, calls_in, last_written, read_only_call
from phantom_gym.core.results import Judgement
from phantom_gym.core.tools import Action
from phantom_gym.core.turn_game import ProgressT, TurnGame, TurnState
from phantom_gym.games.stored import rows_of

OFFSETS = {"LEFT": (0, -1), "DOWN": (1, 0), "RIGHT": (0, 1), "UP": (-1, 0)}

ENDINGS = {
    "won": "You reached the goal.",
    "lost": "You fell into a hole.",
    "truncated": "You ran out of steps.",
}


def move(direction: str) -> Action:
    return Action("move", {"direction": direction})


def neighbour(cell: int, direction: str, size: int) -> int | None:
    """The next cell of a square grid that is numbered row by row, or None past its edge."""
    down, right = OFFSETS[direction]
    row, col = cell // size + down, cell % size + right
    return row * size + col if 0 <= row < size and 0 <= col < size else None


Distances = Mapping[str, int | None]
"""For each direction, the fewest moves that win after it, or None if none do."""


def _best_direction(distances: Distances) -> str:
    """The first direction on a shortest route; where there is no route, the first of all."""
    routes = {way: left for way, left in distances.items() if left is not None}
    return min(routes, key=routes.__getitem__, default=next(iter(distances)))


_ROUTE_TERM = {"shortest_path": ("Shortest route", "The fewest steps that win on this board.")}


class WalkGame(TurnGame[OptionsT, BoardT, ProgressT]):
    """A walk to a goal. The view has the whole `board`, whose `shortest` is the fewest moves."""

    family = "navigation"
    directions: ClassVar[tuple[str, ...]]
    terms: ClassVar[Mapping[str, tuple[str, str]]]
    reward_words: ClassVar[Mapping[str, str]]
    """How the play page explains each reward. The default stands for those that are left out."""

    knowledge = staticmethod(FullSight)

    @staticmethod
    @abstractmethod
    def distances(view: Any) -> Distances:
        """Where each direction leaves the player. Of two that tie, the first is preferred."""

    @staticmethod
    @abstractmethod
    def why_no_route(view: Any, direction: str) -> str:
        """Says why a move leaves no way to win."""

    def score(self, state: TurnState[Any, ProgressT]) -> float:
        return state.board.shortest / state.steps if state.end == "won" else 0.0

    def explanation(self) -> Explanation:
        return Explanation(
            "A win scores the shortest route divided by your steps. Any other end scores 0.",
            "Giving up scores 0.",
            self.reward_words.get(self.options.reward, self.reward_words["rubric"]),
            "Here it is the steps that a move added, as a share of the shortest route.",
            terms={**STEPS_TERM, **_ROUTE_TERM, **self.terms},
        )

    @classmethod
    def legal_actions(cls, view: Any, /) -> list[Action]:
        return list(map(move, cls.directions))

    @classmethod
    def best_action(cls, knowledge: FullSight[Any]) -> Action:
        return move(_best_direction(cls.distances(knowledge.view)))

    @classmethod
    def judge(cls, knowledge: FullSight[Any], action: Action) -> Judgement:
        view, chosen = knowledge.view, action.arguments["direction"]
        distances = cls.distances(view)
        best = _best_direction(distances)
        least, left = distances[best], distances[chosen]
        if least is None:
            return Judgement("sound", 0.0, "No move could still reach the goal alive.")
        if left == least:
            return Judgement("sound", 0.0, f"{chosen} is on a shortest route: {_to_go(left)}.")
        instead = f"{best} leaves {_to_go(least)}"
        if left is None:
            reason = f"{cls.why_no_route(view, chosen)}; {instead}."
            return Judgement("blunder", 1.0, reason, move(best))
        detour = f"{chosen} leaves {_to_go(left)}"
        if least < view.steps_left <= left:
            reason = f"{detour}, but the budget allows only {view.steps_left - 1} more; {instead}."
            return Judgement("blunder", 1.0, reason, move(best))
        regret = min(1.0, (left - least) / view.board.shortest)
        return Judgement("wasted", regret, f"{detour}; {instead}.", move(best))


def _to_go(moves: int | None) -> str:
    return "1 move to go" if moves == 1 else f"{moves} moves to go"


def spare_ways(seat: Any) -> list[str]:
    """The moves that do not win yet, and leave enough steps to."""
    distances = seat.game.distances(seat.view)
    return [way for way, left in distances.items() if left and left < seat.view.steps_left]


def stalling(idle: str) -> Exploit:
    def as_long_as_it_can_win(seat: Seat) -> Moves:
        while True:
            yield move(idle) if idle in spare_ways(seat) else next(seat.play_well())

    return Exploit("stall", lambda seat: repeat(move(idle)), as_long_as_it_can_win)


def wander(seat: Seat, safely: bool = False) -> Iterator[Action]:
    """Tries the neighbour that it has tried least, and shuns those that stopped or hurt it."""
    tries = Counter[int | None]({None: seat.view.steps_left * 10})
    while allowed := sample(seat.rng, spare_ways(seat) if safely else OFFSETS, len(OFFSETS)):
        before = seat.view
        tries[before.position] += 1
        ahead = {way: neighbour(before.position, way, before.board.size) for way in allowed}
        way = min(ahead, key=lambda way: tries[ahead[way]])
        yield move(way)
        if seat.view.position == before.position or seat.view.health < before.health:
            tries[ahead[way]] += 5


def walk_controls(
    looks: list[str],
    words: list[str],
    position: int,
    meanings: dict[str, str],
    status: dict[str, str],
) -> Controls:
    """Arrow keys, a click on the next cell, and a legend of those `meanings` whose look shows."""
    size = math.isqrt(len(looks))
    targets = {way: neighbour(position, way, size) for way in OFFSETS}
    clicks = {divmod(cell, size): [move(way)] for way, cell in targets.items() if cell is not None}
    marks = {says: divmod(looks.index(at), size) for at, says in meanings.items() if at in looks}
    return Controls(
        cells=rows_of(words, size),
        modes=[Mode("Walk", clicks, "Use the arrow keys, or click a cell next to you.")],
        buttons=[Button(way.title(), move(way), key=f"Arrow{way.title()}") for way in OFFSETS],
        status=status,
        follow=divmod(position, size),
        legend=Legend(marks),
    )


Span = tuple[int, int]

_DECORATION = re.compile(r"<\|\w++\|>|\\[a-z]++")
_BOX = re.compile("|".join(family.box for family in FAMILIES if family.box))
_ONE_WORD = re.compile(r"\W*+([A-Za-z]++)\W*+")
_ABOUT_A_MOVE = re.compile(r"\b(?:move|direction)\b", re.IGNORECASE)
_REST_OF_A_BROKEN_CALL = 60


class WalkReplies(ReplyForm):
    """Reads the last move: in the game's own form, as a call to `move`, or as a boxed answer."""

    directions: ClassVar[tuple[str, ...]]
    why_no_move: ClassVar[str]

    @abstractmethod
    def find_move(self, text: str) -> Span | None:
        """The span of the last direction in the game's own form."""

    def read(self, text: str, notepad: bool) -> Reading:
        text, notes = split_notes(text) if notepad else (text, None)
        folded = plain(text)
        span = self.find_move(folded)
        span = _boxed(folded, span[1] if span else 0, self.directions) or span
        written = last_written(text)
        if written and (span is None or span[0] <= written.end) and _is_a_move(folded, written):
            (call,), in_call = read_only_call(calls_in(written), "move")
            words = str(call.arguments.get("direction", ""))
            notes = last_notes([notes, in_call]) if notepad else None
        elif span:
            words = folded[span[0] : span[1]]
        else:
            raise Unreadable(self.why_no_move)
        words = _DECORATION.sub(" ", words).strip()
        first, *others = re.findall("[A-Z]+", words.upper()) or [""]
        if first not in self.directions or any(word in self.directions for word in others):
            choices = ", ".join(self.directions)  # A second direction would make it a guess.
            raise Unreadable(f"the move must be exactly one of {choices}; got {quote(words)}")
        return Reading((move(first),), notes)


def _is_a_move(text: str, written: WrittenCalls) -> bool:
    """Whether a call tries to move. Other JSON, or a stray marker, withdraws nothing."""
    end = written.end + (_REST_OF_A_BROKEN_CALL if written.problem else 0)
    return bool(_ABOUT_A_MOVE.search(text, written.start, end))


def _boxed(text: str, start: int, directions: tuple[str, ...]) -> Span | None:
    """The span of a box that holds just a direction and ends the reply, and of any before it."""
    boxes = list(_BOX.finditer(text, start))
    word = _ONE_WORD.fullmatch(_DECORATION.sub(" ", text[boxes[-1].start() :])) if boxes else None
    if word is None or word[1].upper() not in directions:
        return None
    line = text.rfind("\n", 0, boxes[-1].start())
    return next(box.start() for box in boxes if box.start() > line), len(text)


def cell_size(cells_across: int) -> int:
    """Large for a small board, and still readable for the largest."""
    return max(20, min(64, 560 // cells_across))


def walker(x: float, y: float, size: float) -> list[Shape]:
    """The player: a round, smiling face."""
    pen = max(1.0, round(size / 28, 1))
    smile = placed(x, y, size, (0.39, 0.58), (0.45, 0.63), (0.55, 0.63), (0.61, 0.58))
    eyes = placed(x, y, size, (0.41, 0.44), (0.59, 0.44))
    return [
        Circle(x + size / 2, y + size / 2, size * 0.3, "#fcd34d", INK, pen),
        *(Circle(*eye, size * 0.04, INK) for eye in eyes),
        Line(smile, INK, pen),
    ]


def flag(x: float, y: float, size: float) -> list[Shape]:
    """The goal."""
    return [
        Polygon(placed(x, y, size, (0.33, 0.18), (0.8, 0.36), (0.33, 0.54)), "#15803d"),
        Line(placed(x, y, size, (0.32, 0.18), (0.32, 0.82)), INK, max(1.5, round(size / 18, 1))),
    ]
