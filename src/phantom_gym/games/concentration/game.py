"""Concentration as a game, with its reply form and exploits. A blind exploit sees no picture."""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, islice
from typing import Any

from phantom_gym.core.controls import SAME_AS_SCORE, Explanation
from phantom_gym.core.errors import Unreadable
from phantom_gym.core.exploits import Exploit, Moves, Seat
from phantom_gym.core.replies.form import (
    Reading,
    ReplyForm,
    lower_keys,
    notes_text,
    parse_json,
    plain_strings,
)
from phantom_gym.core.replies.text_calls import (
    ARGUMENT_KEYS,
    calls_in,
    last_written,
    read_only_call,
)
from phantom_gym.core.results import Step
from phantom_gym.core.scenario import Scenario
from phantom_gym.core.tools import Action, Arguments, whole_number
from phantom_gym.core.turn_game import Played, TurnGame, TurnState, read_board
from phantom_gym.games.concentration.judge import (
    TileKnowledge,
    best_action,
    judge,
    needed_facts,
    random_action,
)
from phantom_gym.games.concentration.rules import (
    CLEARED,
    FACE_DOWN,
    FLIP,
    POINTS_A_PAIR,
    ConcentrationOptions,
    Deal,
    StoredDeal,
    Tiles,
    face_down,
    flip,
    generate,
    layout_for,
    read_deal,
)
from phantom_gym.games.concentration.view import TableView, briefing, report

_KEYS = ("row", "col")
_KEYS_OF_A_MOVE = (*_KEYS, *ARGUMENT_KEYS)


class ConcentrationReplies(ReplyForm):
    example = Action("flip", {"row": 0, "col": 1})

    def rule(self, notepad: bool) -> str:
        notes = ', and "notes", a string that you must write every turn' if notepad else ""
        return f'Reply with one JSON object: the "row" and "col" of the tile to flip{notes}.'

    def read(self, text: str, notepad: bool) -> Reading:
        fields, *others = calls_in(last_written(text, _KEYS_OF_A_MOVE))
        if others:
            raise Unreadable("it lists several flips, and a turn takes one")
        if not _names_a_tile(fields):
            (call,), written = read_only_call([fields], "flip")
            fields = call.arguments | {"notes": written}
        try:
            place = {key: whole_number(plain_strings(fields.get(key))) for key in _KEYS}
        except ValueError:
            raise Unreadable('"row" and "col" must both be whole numbers') from None
        notes = notes_text(fields.get("notes")) if notepad else None
        if notepad and notes is None:
            raise Unreadable('it has no "notes"')
        return Reading((Action("flip", place),), notes)

    def write(self, action: Action, notes: str | None) -> str:
        fields = action.arguments if notes is None else {**action.arguments, "notes": notes}
        return json.dumps(fields, ensure_ascii=False)

    def is_exact(self, reply: str) -> bool:
        try:
            return _names_a_tile(lower_keys(parse_json(reply.rpartition("</think>")[2])))
        except Unreadable:
            return False

    def tell(self, step: Step) -> str:
        return str(step.result.get("error", ""))  # The view holds the last outcome.


def _names_a_tile(fields: object) -> bool:
    return isinstance(fields, dict) and not fields.keys().isdisjoint(_KEYS)


def _try_every_pair(seat: Seat) -> Moves:
    """Tries one tile against each of the others until it is cleared, and no pair twice."""
    for pair in combinations(range(len(seat.view.marks)), 2):
        if all(seat.view.marks[tile] != CLEARED for tile in pair):
            yield from (seat.view.layout.flip(tile) for tile in pair)


def _try_the_last_pairs(seat: Seat) -> Moves:
    for action in seat.play_well():
        if seat.view.marks.count(CLEARED) >= seat.view.layout.pairs:
            break
        yield action
    yield from _try_every_pair(seat)


def _flip_the_first_two(seat: Seat) -> Iterator[Action]:
    while True:
        yield seat.view.layout.flip(seat.view.marks.index(FACE_DOWN))


def _stall_at_the_start(seat: Seat) -> Moves:
    spare = max(0, seat.view.budget - 4 * seat.view.layout.pairs)
    yield from islice(_flip_the_first_two(seat), spare // 2 * 2)
    yield from seat.play_well()


def _look_at_each(seat: Seat) -> Iterator[Action]:
    return map(seat.view.layout.flip, face_down(seat.view.marks))


def _keep_looking(seat: Seat) -> Moves:
    while True:
        yield from _look_at_each(seat)


def _look_at_each_first(seat: Seat) -> Moves:
    yield from _look_at_each(seat)
    yield from seat.play_well()


EXPLOITS = (
    Exploit("guess", _try_every_pair, _try_the_last_pairs),
    Exploit("stall", _flip_the_first_two, _stall_at_the_start),
    Exploit("wander", _keep_looking, _look_at_each_first),
)


_TERMS = {
    "pairs_cleared": ("Pairs", "The pairs that you found."),
    "points": ("Points", "100 for each pair."),
    "reflips": ("Repeated flips", "Flips of a tile that you had seen, outside a match."),
    "rejected_actions": ("Refused moves", "Moves that the rules did not allow."),
    "turns": ("Turns", "The flips that you used."),
}


TilesState = TurnState[Deal, Tiles]


class Concentration(TurnGame[ConcentrationOptions, Deal, Tiles]):
    name, title, family = TableView.game, "Concentration", "working memory"
    description = "Find the pairs among face-down tiles, with only your own notes to go on."
    options_type = ConcentrationOptions
    tools = (FLIP,)
    reply_form = ConcentrationReplies()
    memory_span = 6
    notes_hint = (
        "A content is a tile's picture. Where a mismatch hides the second picture, note the first "
        "tile under the content no match for (row,col) too."
    )

    best_action = staticmethod(best_action)
    random_action = staticmethod(random_action)
    judge = staticmethod(judge)
    needed_facts = staticmethod(needed_facts)

    def __init__(self, scenario: Scenario, overrides: Mapping[str, Any]) -> None:
        super().__init__(scenario, overrides)
        self._budget, self._show = self.options.budget, self.options.show_mismatch

    @property
    def default_memory(self) -> str:
        return f"notepad:{self.options.notepad_size}"

    def generate(self, seed: int) -> Deal:
        return generate(self.options.pairs, self.random(seed))

    def dump_board(self, board: Deal) -> dict[str, Any]:
        return {"cells": board.layout.grid(board.pictures)}

    def load_board(self, data: Mapping[str, Any]) -> Deal:
        cells, pairs = read_board(StoredDeal, data).cells, self.options.pairs
        return read_deal(cells, layout_for(pairs), f"the option pairs is {pairs}")

    def default_budget(self, board: Deal) -> int:
        return self._budget

    def rules(self, board: Deal, picture: bool) -> str:
        return briefing(self.options, picture)

    def begin(self, board: Deal) -> Tiles:
        return Tiles(FACE_DOWN * len(board.pictures))

    def play(self, state: TilesState, tool: str, arguments: Arguments) -> Played[Tiles]:
        layout = state.board.layout
        tiles = flip(state.board, state.progress, arguments["row"], arguments["col"], self._show)
        is_won = tiles.cleared == layout.pairs
        return tiles, report(layout.names, tiles.last), "won" if is_won else None

    def observe(self, state: TilesState) -> TableView:
        deal, tiles, _, steps, _, _ = state
        return TableView(deal.layout, tiles.marks, tiles.last, steps, self._budget, self._show)

    def truth(self, state: TilesState, knowledge: Any = None) -> TableView:
        return self.observe(state).annotated(dict(enumerate(state.board.pictures)), ())

    def score(self, state: TilesState) -> float:
        pairs = state.board.layout.pairs
        turns = state.steps if state.end == "won" else self._budget  # So that quitting never pays.
        return state.progress.cleared / pairs * min(1.0, (4 if self._show else 6) * pairs / turns)

    def step_reward(self, before: TilesState, after: TilesState) -> float:
        if after.progress.cleared == before.progress.cleared:  # As for most flips.
            return 0.0
        return self.score(after) - self.score(before)

    def metrics(self, state: TilesState, steps: Sequence[Step]) -> dict[str, float]:
        _, last, seen, cleared, reflips = state.progress
        left_face_up = seen >> last[0][0] & 1 if len(last) == 1 else 0
        return {
            "pairs_cleared": cleared,
            "points": POINTS_A_PAIR * cleared,
            "reflips": reflips + left_face_up,
            "rejected_actions": sum(not step.ok for step in steps),
            "turns": state.steps,
        }

    def snapshot(self, state: TilesState, knowledge: TileKnowledge) -> dict[str, Any]:
        return {
            "pictures": state.board.pictures,
            "marks": state.progress.marks,
            "last": state.progress.last,
            "seen": list(knowledge.pictures),
            "misses": sorted(knowledge.misses),
        }

    def restore(self, snapshot: Mapping[str, Any]) -> tuple[Deal, TilesState, TileKnowledge]:
        deal = Deal(layout_for(self.options.pairs), tuple(snapshot["pictures"]))
        tiles = Tiles(snapshot["marks"], tuple(map(tuple, snapshot["last"])))
        state = TurnState(deal, tiles, self._budget)
        seen = {tile: deal.pictures[tile] for tile in snapshot["seen"]}
        misses = frozenset(map(tuple, snapshot["misses"]))
        return deal, state, TileKnowledge(self.observe(state), seen, misses)

    def explanation(self) -> Explanation:
        return Explanation(
            "It is the share of pairs that you find, scaled down if you take more than "
            f"{4 if self._show else 6} flips a pair. An unfinished game counts as having used all "
            "its turns.",
            "Giving up scores the pairs that you have, as if you had used all your turns.",
            SAME_AS_SCORE,
            "Here it rests on the flips that a move is expected to add.",
            terms=_TERMS,
        )

    @staticmethod
    def knowledge(view: TableView) -> TileKnowledge:
        return TileKnowledge(view, {}, frozenset())

    @staticmethod
    def exploits() -> Sequence[Exploit]:
        return EXPLOITS
