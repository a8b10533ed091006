"""Dark Lake as a game, and the ways to cross it without holding its map."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from random import Random
from typing import Any, ClassVar

from phantom_gym.core.controls import STEPS_TERM
from phantom_gym.core.exploits import Exploit, Moves, Policy, Seat
from phantom_gym.core.facts import Fact
from phantom_gym.core.levels import Ladder, LadderOptions
from phantom_gym.core.results import Step
from phantom_gym.core.tools import Action, Arguments
from phantom_gym.core.turn_game import Played, TurnState
from phantom_gym.games.dark_lake.judge import (
    LakeMemory,
    best_action,
    cheapest_walk,
    judge,
    needed_facts,
)
from phantom_gym.games.dark_lake.rules import (
    DARK,
    HOLE,
    ICE,
    WALK,
    DarkBoard,
    DarkView,
    briefing,
    check_board,
    generate,
    route,
    walk,
)
from phantom_gym.games.ladder import ROUNDS, SIDES
from phantom_gym.games.stored import rows_of

_KEPT_CELLS = 12

Crossed = tuple[int, tuple[int, ...]]
"""The crossings made, and the cells of a walk that ended in a hole, from its start to that hole."""

DarkState = TurnState[DarkBoard, Crossed]


class DarkLake(Ladder[LadderOptions, DarkBoard, Crossed]):
    name, title, family = DarkView.game, "Dark Lake", "spatial memory"
    description = "Cross a lake twelve times, from the memory of a map that is shown once."
    tools = (WALK,)
    board_type = DarkBoard
    level_sizes, level_words = SIDES, "maps of {about} {size} by {size} cells"
    notes_hint = "Note only the holes, under the content H. Every other cell is ice."
    share_words = "the crossings that you made"
    tips: ClassVar = {
        "Rules": "Walk from the start to the target without meeting a hole. The map shows until "
        "your first walk, and never again. One hole ends the game."
    }
    terms = STEPS_TERM | {"crossings": ("Crossings", "The crossings that you made.")}

    knowledge = staticmethod(LakeMemory)
    best_action = staticmethod(best_action)
    judge = staticmethod(judge)
    needed_facts = staticmethod(needed_facts)

    def generate(self, seed: int) -> DarkBoard:
        return generate(self.size, self.random(seed))

    def board_size(self, board: DarkBoard) -> int:
        return len(board.map)

    def check_board(self, board: DarkBoard) -> None:
        check_board(board, self.size)

    def default_budget(self, board: DarkBoard) -> int:
        return 2 * ROUNDS

    def rules(self, board: DarkBoard, picture: bool) -> str:
        return briefing(self.size, self.step_budget(board), picture)

    def begin(self, board: DarkBoard) -> Crossed:
        return 0, ()

    def play(self, state: DarkState, tool: str, arguments: Arguments) -> Played[Crossed]:
        board, (crossed, _) = state.board, state.progress
        cells = route(arguments["moves"], board.crossing(crossed), self.size)
        under = "".join(board.cells[cell] for cell in cells)
        if HOLE in under:
            return (crossed, tuple(cells[: under.index(HOLE) + 1])), "The walk met a hole.", "lost"
        is_won = crossed + 1 == len(board.crossings)
        return (crossed + 1, ()), "You reached the target.", "won" if is_won else None

    def observe(self, state: DarkState) -> DarkView:
        board, (crossed, _), steps_left, steps, end, was_refused = state
        cells = DARK * len(board.cells) if steps else board.cells
        crossing = board.crossing(min(crossed, len(board.crossings) - 1))
        return DarkView(self.size, cells, crossing, crossed, steps_left, was_refused, end)

    def truth(self, state: DarkState, knowledge: Any = None) -> DarkView:
        return replace(self.observe(state), cells=state.board.cells, fall=state.progress[1])

    def share_done(self, state: DarkState) -> float:
        return state.progress[0] / ROUNDS

    def metrics(self, state: DarkState, steps: Sequence[Step]) -> dict[str, float]:
        return {"crossings": state.progress[0], "steps": state.steps}

    def snapshot(self, state: DarkState, knowledge: Any) -> dict[str, Any]:
        return {"cells": state.board.cells, "crossing": state.board.crossing(state.progress[0])}

    def restore(self, snapshot: Mapping[str, Any]) -> tuple[DarkBoard, DarkState, LakeMemory]:
        """A game that opens with this crossing. Its first view tells the whole map."""
        side, (start, target) = self.size, snapshot["crossing"]
        ends = divmod(start, side), divmod(target, side)
        board = DarkBoard(tuple(rows_of(snapshot["cells"], side)), (ends,) * ROUNDS)
        state = self.start(board)
        return board, state, LakeMemory(self.observe(state))

    @staticmethod
    def random_action(view: DarkView, rng: Random) -> Action:
        return cheapest_walk(view, lambda cell: rng.random())

    @staticmethod
    def fact_in_words(fact: Fact, /) -> str:
        return DarkView.palette[fact.content].meaning

    @staticmethod
    def exploits() -> Sequence[Exploit]:
        return (
            Exploit("probe with refused walks", _probe),
            Exploit("retrace safe walks", _retrace),
            Exploit("predict the crossings", _keeping(lambda v: divmod(v.crossing.target, v.side))),
            Exploit("keep only the middle", _keeping(lambda view: ((view.side - 1) / 2,) * 2)),
        )


def _probe(seat: Seat) -> Moves:
    """Sends each walk a move short first, in the hope that the refusal tells of a hole."""
    yield seat.glance()
    while True:
        guess = seat.glance()
        yield walk(guess.arguments["moves"][:-1])
        yield guess


def _retrace(seat: Seat) -> Moves:
    """Holds nothing of the map, but keeps to earlier starts, targets and safe walks."""
    trodden: list[Fact] = []
    for _ in range(ROUNDS):
        memory = LakeMemory(seat.view).with_only(trodden)
        action = best_action(memory)
        trodden += [Fact(divmod(cell, seat.view.side), ICE) for cell in memory.under(action)]
        yield action


def _keeping(centre: Callable[[DarkView], Sequence[float]]) -> Policy:
    """Keeps the few facts that lie nearest to where it expects the later crossings."""

    def moves(seat: Seat) -> Moves:
        (row, col), facts = centre(seat.view), LakeMemory(seat.view).live_facts()
        facts.sort(key=lambda fact: abs(fact.cell[0] - row) + abs(fact.cell[1] - col))
        while True:
            yield best_action(LakeMemory(seat.view).with_only(facts[:_KEPT_CELLS]))

    return moves
