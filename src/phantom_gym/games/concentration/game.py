"""Concentration as a game, with its reply form and exploits. A blind exploit sees no picture."""

import json
from collections.abc import Mapping, Sequence
from itertools import chain, combinations, islice
from random import Random
from typing import Any

from phantom_gym.core.controls import SAME_AS_SCORE, Explanation
from phantom_gym.core.errors import Unreadable
from phantom_gym.core.exploits import Exploit, Moves, Seat
from phantom_gym.core.replies import form, text_calls
from phantom_gym.core.replies.form import Reading, ReplyForm
from phantom_gym.core.results import Step
from phantom_gym.core.scenario import Scenario
from phantom_gym.core.tools import Action, Arguments, whole_number
from phantom_gym.core.turn_game import Played, TurnGame, TurnState, read_board
from phantom_gym.games.concentration import rules
from phantom_gym.games.concentration.judge import TileKnowledge, best_action, judge, needed_facts
from phantom_gym.games.concentration.rules import CLEARED, FACE_DOWN, Deal, Tiles, face_down
from phantom_gym.games.concentration.view import TableView, briefing, report

_KEYS = ("row", "col")


class ConcentrationReplies(ReplyForm):
    example = Action("flip", {"row": 0, "col": 1})

    def rule(self, notepad: bool) -> str:
        notes = ', and "notes", a string that you must write every turn' if notepad else ""
        return f'Reply with one JSON object: the "row" and "col" of the tile to flip{notes}.'

    def read(self, text: str, notepad: bool) -> Reading:
        last = text_calls.last_written(text, (*_KEYS, *text_calls.ARGUMENT_KEYS))
        fields, *others = text_calls.calls_in(last)
        if others:
            raise Unreadable("it lists several flips, and a turn takes one")
        if not _names_a_tile(fields):
            (call,), written = text_calls.read_only_call([fields], "flip")
            fields = call.arguments | {"notes": written}
        try:
            place = {key: whole_number(form.plain_strings(fields.get(key))) for key in _KEYS}
        except ValueError:
            raise Unreadable('"row" and "col" must both be whole numbers') from None
        notes = form.notes_text(fields.get("notes")) if notepad else None
        if notepad and notes is None:
            raise Unreadable('it has no "notes"')
        return Reading((Action("flip", place),), notes)

    def write(self, action: Action, notes: str | None) -> str:
        fields = action.arguments if notes is None else {**action.arguments, "notes": notes}
        return json.dumps(fields, ensure_ascii=False)

    def is_exact(self, reply: str) -> bool:
        try:
            return _names_a_tile(form.lower_keys(form.parse_json(reply.rpartition("</think>")[2])))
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
    while seat.view.marks.count(CLEARED) < seat.view.layout.pairs:
        yield next(seat.play_well())
    yield from _try_every_pair(seat)


def _flip_the_first_two(seat: Seat) -> Moves:
    while True:
        yield seat.view.layout.flip(seat.view.marks.index(FACE_DOWN))


def _stall_at_the_start(seat: Seat) -> Moves:
    spare = max(0, seat.view.budget - 4 * seat.view.layout.pairs)
    return chain(islice(_flip_the_first_two(seat), spare // 2 * 2), seat.play_well())


def _look_at_each(seat: Seat) -> Moves:
    return map(seat.view.layout.flip, face_down(seat.view.marks))


def _keep_looking(seat: Seat) -> Moves:
    while True:
        yield from _look_at_each(seat)


EXPLOITS = (
    Exploit("guess", _try_every_pair, _try_the_last_pairs),
    Exploit("stall", _flip_the_first_two, _stall_at_the_start),
    Exploit("wander", _keep_looking, lambda seat: chain(_look_at_each(seat), seat.play_well())),
)

_TERMS = {
    "pairs_cleared": ("Pairs", "The pairs that you found."),
    "points": ("Points", "100 for each pair."),
    "reflips": ("Repeated flips", "Flips of a tile that you had seen, outside a match."),
    "rejected_actions": ("Refused moves", "Moves that the rules did not allow."),
    "turns": ("Turns", "The flips that you used."),
}


TilesState = TurnState[Deal, Tiles]


class Concentration(TurnGame[rules.ConcentrationOptions, Deal, Tiles]):
    name, title, family = TableView.game, "Concentration", "working memory"
    description = "Find the pairs among face-down tiles, with only your own notes to go on."
    options_type = rules.ConcentrationOptions
    tools = (rules.FLIP,)
    reply_form = ConcentrationReplies()
    memory_span = 6
    notes_hint = (
        "A content is a tile's picture. Where a mismatch hides the second picture, note the first "
        "tile under the content no match for (row,col) too."
    )

    knowledge = staticmethod(lambda view: TileKnowledge(view, {}, frozenset()))
    exploits = staticmethod(lambda: EXPLOITS)
    best_action = staticmethod(best_action)
    judge = staticmethod(judge)
    needed_facts = staticmethod(needed_facts)

    def __init__(self, scenario: Scenario, overrides: Mapping[str, Any]) -> None:
        super().__init__(scenario, overrides)
        self._budget, self._show = self.options.budget, self.options.show_mismatch

    @property
    def default_memory(self) -> str:
        return f"notepad:{self.options.notepad_size}"

    def generate(self, seed: int) -> Deal:
        return rules.generate(self.options.pairs, self.random(seed))

    def dump_board(self, board: Deal) -> dict[str, Any]:
        return {"cells": board.layout.grid(board.pictures)}

    def load_board(self, data: Mapping[str, Any]) -> Deal:
        cells, pairs = read_board(rules.StoredDeal, data).cells, self.options.pairs
        return rules.read_deal(cells, rules.layout_for(pairs), f"the option pairs is {pairs}")

    def default_budget(self, board: Deal) -> int:
        return self._budget

    def rules(self, board: Deal, picture: bool) -> str:
        return briefing(self.options, picture)

    def begin(self, board: Deal) -> Tiles:
        return Tiles(FACE_DOWN * len(board.pictures))

    def play(self, state: TilesState, tool: str, arguments: Arguments) -> Played[Tiles]:
        deal, layout = state.board, state.board.layout
        tiles = rules.flip(deal, state.progress, arguments["row"], arguments["col"], self._show)
        is_won = tiles.cleared == layout.pairs
        return tiles, report(layout.names, tiles.last), "won" if is_won else None

    @classmethod
    def random_action(cls, view: TableView, rng: Random) -> Action:
        return view.layout.flip(rng.choice(face_down(view.marks)))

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
            "points": rules.POINTS_A_PAIR * cleared,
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
        deal = Deal(rules.layout_for(self.options.pairs), tuple(snapshot["pictures"]))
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
