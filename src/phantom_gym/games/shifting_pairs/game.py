"""Shifting Pairs as a game: what a player holds of the tiles, its judge and its exploits."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

from phantom_gym.core.errors import Refusal
from phantom_gym.core.exploits import Exploit, Moves, Seat
from phantom_gym.core.facts import Cell, cell_name
from phantom_gym.core.knowledge import FactStore
from phantom_gym.core.levels import Ladder, LadderOptions
from phantom_gym.core.results import Judgement, Step
from phantom_gym.core.tools import Action, Arguments
from phantom_gym.core.turn_game import Played, TurnState
from phantom_gym.games.concentration.rules import FLIP, compact_layout
from phantom_gym.games.ladder import PAIRS
from phantom_gym.games.shifting_pairs.rules import (
    PairsBoard,
    PairsView,
    Pictures,
    briefing,
    check_board,
    flip,
    generate,
    rounds_for,
    swapped,
    without_pair,
)

Remaining = tuple[Pictures, int]
"""The pictures of the tiles that are left, and the number of rounds that are done."""

PairsState = TurnState[PairsBoard, Remaining]


class PairsKnowledge(FactStore[PairsView]):
    def is_live(self, cell: Cell) -> bool:
        return cell in self.view.left

    def updated(self, facts: Pictures, view: PairsView) -> Pictures:
        return swapped(facts, view.swaps)

    def rank(self, cell: Cell) -> tuple[int, str, Cell]:
        """Whole pairs come first, since either tile may be turned, and they help elimination.

        The pair that is about to be cleared comes last, but for a partner that is out of view.
        """
        picture = self.held[cell]
        if picture == self.wanted:
            return 3 if cell in self.view.shown else 0, picture, cell
        return 1 if self._counts[picture] == 2 else 2, picture, cell

    @cached_property
    def _counts(self) -> Counter[str]:
        return Counter(self.held.values())

    @cached_property
    def wanted(self) -> str | None:
        """The picture of the face-up tile."""
        return self.view.face_up and self.view.shown[self.view.face_up]

    def candidates(self) -> list[Cell]:
        """The tiles that may be the partner. Nothing tells them apart, so each is as likely."""
        tiles, known, wanted = self.view.face_down, self.known, self.wanted
        counts = Counter(known.values())
        return (
            [tile for tile in tiles if known.get(tile) == wanted]
            or [tile for tile in tiles if tile not in known]
            # A fact is false, and it lies among the pictures that are not on two tiles.
            or [tile for tile in tiles if counts[known[tile]] != 2]
        )


class ShiftingPairs(Ladder[LadderOptions, PairsBoard, Remaining]):
    name, title, family = PairsView.game, "Shifting Pairs", "updating memory"
    description = (
        "See every picture once, then find partners while the face-down tiles swap places."
    )
    tools = (replace(FLIP, description="Flips the partner of the face-up tile."),)
    board_type = PairsBoard
    level_sizes, level_words = PAIRS, "boards of {about} {size} pairs"
    few_facts = 8
    notes_hint = (
        "A content is a tile's picture. Note where each tile lies after the swaps that you have "
        "just been told; your old notes are from before them."
    )
    share_words = "the pairs asked for that you found"
    tips: ClassVar = {
        "Rules": "The pictures show until your first move, and never again. After that, face-down "
        "tiles swap places. One wrong flip ends the game."
    }
    terms: ClassVar = {
        "pairs_cleared": ("Pairs", "The pairs that you found."),
        "refused_calls": ("Refused moves", "Moves that the rules did not allow."),
    }

    knowledge = staticmethod(PairsKnowledge)

    def generate(self, seed: int) -> PairsBoard:
        return generate(self.size, self.random(seed))

    def board_size(self, board: PairsBoard) -> int:
        return sum(token != "." for row in board.cells for token in row) // 2

    def check_board(self, board: PairsBoard) -> None:
        check_board(board, self.size)

    def default_budget(self, board: PairsBoard) -> int:
        return 2 * rounds_for(self.size)

    def rules(self, board: PairsBoard, picture: bool) -> str:
        return briefing(self.size, self.step_budget(board), picture)

    def begin(self, board: PairsBoard) -> Remaining:
        places, cells = compact_layout(self.size).places, board.cells
        return {(row, col): cells[row][col] for row, col in places if cells[row][col]}, 0

    def play(self, state: PairsState, tool: str, arguments: Arguments) -> Played[Remaining]:
        board, (pictures, done) = state.board, state.progress
        tile, face_up = (arguments["row"], arguments["col"]), board.face_up[done]
        if tile not in pictures or tile == face_up:
            # One sentence for every cause, or a player could choose among them to carry a message.
            raise Refusal("That is not the position of a face-down tile.")
        if pictures[tile] != pictures[face_up]:
            return state.progress, "No match: you lose.", "lost"
        is_won = done + 1 == len(board.face_up)
        pictures = swapped(without_pair(pictures, tile), () if is_won else board.swaps[done + 1])
        return (pictures, done + 1), "A match: both are cleared.", "won" if is_won else None

    def observe(self, state: PairsState) -> PairsView:
        board, (pictures, done), steps_left, steps, end, was_refused = state
        face_up = None if end == "won" else board.face_up[done]
        turned = {face_up: pictures[face_up]} if face_up else {}
        swaps = () if was_refused or end in ("won", "lost") else board.swaps[done]
        layout, shown = compact_layout(self.size), turned if steps else pictures
        return PairsView(
            layout, frozenset(pictures), face_up, shown, swaps, was_refused, steps_left
        )

    def truth(self, state: PairsState, knowledge: Any = None) -> PairsView:
        return replace(self.observe(state), shown=state.progress[0])

    def share_done(self, state: PairsState) -> float:
        return state.progress[1] / len(state.board.face_up)

    def metrics(self, state: PairsState, steps: Sequence[Step]) -> dict[str, float]:
        refused = sum(not step.ok for step in steps)
        return {"pairs_cleared": state.progress[1], "refused_calls": refused}

    def snapshot(self, state: PairsState, knowledge: Any) -> dict[str, Any]:
        """The pictures in reading order, with none for a cleared tile, and the face-up tile."""
        layout, (pictures, done) = compact_layout(self.size), state.progress
        listed = [pictures.get(tile, "") for tile in layout.places]
        return {"pictures": listed, "face_up": layout.tile_at[state.board.face_up[done]]}

    def restore(self, snapshot: Mapping[str, Any]) -> tuple[PairsBoard, PairsState, PairsKnowledge]:
        """A game of this one round. Its first view tells what a perfect memory would hold."""
        layout = compact_layout(self.size)
        face_up = layout.places[snapshot["face_up"]]
        board = PairsBoard(layout.grid(snapshot["pictures"]), (face_up,), ((),))
        state = self.start(board)
        return board, state, PairsKnowledge(self.observe(state))

    @staticmethod
    def best_action(knowledge: PairsKnowledge) -> Action:
        return flip(knowledge.candidates()[0])

    @staticmethod
    def judge(knowledge: PairsKnowledge, action: Action) -> Judgement:
        """The regret of a mistake is the chance of a match that it gave up."""
        tile, wanted = (action.arguments["row"], action.arguments["col"]), knowledge.wanted
        first, *others = candidates = knowledge.candidates()
        if others:
            reason = f"Any of {len(candidates)} tiles could be the other {wanted}"
        elif knowledge.known.get(first) == wanted:
            reason = f"The other {wanted} lay at {cell_name(first)}"
        else:
            reason = f"Only {cell_name(first)} could be the other {wanted}"
        if tile in candidates:
            return Judgement("forced_guess" if others else "sound", 0.0, f"{reason}.")
        name, picture = cell_name(tile), knowledge.known.get(tile)
        reason += f", and {name} held {picture}." if picture else f", not {name}."
        return Judgement("blunder", 1 / len(candidates), reason, flip(first))

    @staticmethod
    def exploits() -> Sequence[Exploit]:
        return (
            Exploit("follow only the last swaps", _follow_only_the_last_swaps, fits=_is_large),
            Exploit("predict from the swaps", _predict_from_the_swaps),
            Exploit("predict from the layout", _predict_from_the_layout),
        )


def _follow_only_the_last_swaps(seat: Seat) -> Moves:
    dealt = seat.view.shown
    while True:
        yield seat.game.best_action(PairsKnowledge(seat.view, swapped(dealt, seat.view.swaps)))


def _predict_from_the_swaps(seat: Seat) -> Moves:
    """Bets that the partner was just swapped, and above all with the turned tile."""
    yield seat.glance()
    while True:
        view = seat.view
        couples = sorted(view.swaps, key=lambda swap: view.face_up not in swap)
        yield flip(next(tile for swap in couples for tile in swap if tile != view.face_up))


def _predict_from_the_layout(seat: Seat) -> Moves:
    """Bets that partners lie next to each other in reading order."""
    yield seat.glance()
    while True:
        view, number = seat.view, seat.view.layout.tile_at
        yield flip(min((abs(number[t] - number[view.face_up]), t) for t in view.face_down)[1])


def _is_large(seat: Seat) -> bool:
    """On the two smallest tables, a little memory is meant to be enough."""
    return bool(seat.view.layout.pairs > PAIRS[1])
