"""Night Depot as a game, and the ways to score in it without remembering."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import starmap, zip_longest
from random import Random
from typing import Any, NamedTuple

from phantom_gym.core.controls import SAME_AS_SCORE, Explanation
from phantom_gym.core.errors import Refusal
from phantom_gym.core.exploits import Exploit, Moves, Policy, Seat
from phantom_gym.core.facts import Cell, Fact
from phantom_gym.core.game import Ending
from phantom_gym.core.results import Order, Result
from phantom_gym.core.tools import Action, Arguments
from phantom_gym.core.turn_game import Played, TurnGame, TurnState, bad_board
from phantom_gym.games.night_depot.boards import Depot, Question, deal
from phantom_gym.games.night_depot.judge import (
    DepotKnowledge,
    best_action,
    crate_counts,
    judge,
    needed_facts,
)
from phantom_gym.games.night_depot.plan import AISLES, DepotOptions
from phantom_gym.games.night_depot.summary import DepotSummary
from phantom_gym.games.night_depot.view import (
    ANSWER,
    CRATE_RULES,
    NEXT,
    ORDERED,
    DepotView,
    QuietForm,
    answering,
    bay_at,
    briefing,
    cell_of,
)
from phantom_gym.games.night_depot.wordings import events_in

MOST_REFUSALS = 4
_BAY = re.compile(r"\b[A-Z][0-9]{1,2}\b")


class Shift(NamedTuple):
    report: int = 1
    refusals: int = 0
    """Of calls on this report."""
    right: int = 0
    answers: tuple[str | None, ...] = ()


DepotState = TurnState[Depot, Shift]


class NightDepot(TurnGame[DepotOptions, Depot, Shift]):
    name, title, family = DepotView.game, "Night Depot", "long memory"
    description = "Read a long stream of reports, and say where each ordered crate is."
    options_type, board_type = DepotOptions, Depot
    tools = (ANSWER, NEXT)
    reply_form = QuietForm(Action(ANSWER.name, ANSWER.example))
    is_sealed = True  # A second call in a reply would skip a report unread.
    in_default_set = False
    step_rewards_sum = False  # A game that is stopped has a reward, but no step to pay it.
    default_memory = "summary:8000"
    memory_span = 8
    notes_hint = (
        "Row 0 is aisle A, and column 0 is bay 1. The aisles have no I and no O. A content is a "
        'crate, as "brass hinges by forklift 3" while it is in the bay on its slip, as "brass '
        'hinges on cart 126" until that cart is towed, and else as "brass hinges". A rule is '
        '"crates from Northworks".'
    )
    summary_form = DepotSummary()

    knowledge = staticmethod(DepotKnowledge.of)
    best_action = staticmethod(best_action)
    judge = staticmethod(judge)

    def generate(self, seed: int) -> Depot:
        return deal(self.random(seed), self.options.reports, self.options.load)

    def check_board(self, board: Depot) -> None:
        if not (0 < board.aisles <= len(AISLES) and 0 < board.bays < 100):
            raise bad_board(f"it must have 1 to {len(AISLES)} aisles, of 1 to 99 bays")
        reports = [order.report for order in board.orders]
        if not reports or reports != sorted(reports) or reports[0] < 1:
            raise bad_board("it must have orders, in the order of their reports, counted from 1")
        if reports[-1] > len(board.reports):
            raise bad_board(f"it has an order in report {reports[-1]}, but no such report")
        for order in board.orders:
            if [event.kind for event in events_in(order.line)] != ["order"]:
                raise bad_board(f"a line of report {order.report} is not worded as an order")

    def rules(self, board: Depot, picture: bool) -> str:
        return briefing(len(board.reports), board.aisles, board.bays, picture)

    def default_budget(self, board: Depot) -> int:
        return MOST_REFUSALS * len(board.reports)

    def begin(self, board: Depot) -> Shift:
        return Shift()

    def play(self, state: DepotState, tool: str, arguments: Arguments) -> Played[Shift]:
        bays, count = arguments.get("bays", ()), len(_due(state))
        if len(bays) != count:
            wanted = f"answer with a list of {count}: a bay or null for each order"
            raise Refusal(f"Call {wanted}." if count else "This report has no orders. Call next.")
        shift, end = _moved_on(state, bays)
        return shift, "The answers are noted." if count else "The report is filed.", end

    def wait(self, state: DepotState, refusal: Result) -> Played[Shift]:
        if (refusals := state.progress.refusals + 1) < MOST_REFUSALS:
            return state.progress._replace(refusals=refusals), refusal, None
        shift, end = _moved_on(state, [None] * len(_due(state)))
        closing = "That was the fourth refusal, so that report is now closed."
        return shift, {"error": f"{refusal['error']} {closing}"}, end

    def observe(self, state: DepotState) -> DepotView:
        board, number = state.board, state.progress.report
        report = board.reports[number - 1] if number <= len(board.reports) else ""
        orders = tuple(order.line for order in _due(state))
        return DepotView(board.aisles, board.bays, number, len(board.reports), report, orders)

    def truth(self, state: DepotState, knowledge: Any = None) -> DepotView:
        view, due = self.observe(state), _due(state)
        marks = crate_counts(state.board.stock_at(view.number))
        lines = ["Yellow bays hold crates, and green ones the crates that are ordered."]
        for place, order in enumerate(due, 1):
            lines.append(f"Order {place} ({order.kind}) is in {order.bay}, by these lines:")
            lines += (line for _, line in order.needed)
        if view.number > view.reports:
            tally = Counter(order["mark"] for order in self.orders(state))
            lines = [", ".join(f"{count} {mark}" for mark, count in tally.most_common()) + "."]
        return replace(view, preface=tuple(lines), marks=marks | {o.bay: ORDERED for o in due})

    def score(self, state: DepotState) -> float:
        return state.progress.right / len(state.board.orders)

    def step_reward(self, before: DepotState, after: DepotState) -> float:
        """Only the last step pays, as an earlier reward would mark an answer."""
        return self.reward(after) if after.end else 0.0

    def orders(self, state: DepotState) -> list[Order]:
        return list(starmap(_marked, zip_longest(state.board.orders, state.progress.answers)))

    def explanation(self) -> Explanation:
        return Explanation(
            score="It is the share of all orders that you answered rightly.",
            giving_up="The orders that you have not reached count as unknown.",
            reward=SAME_AS_SCORE,
            regret="Regret is the share of a report's orders that were missed.",
            tips={"Rules": CRATE_RULES, "Notes": "Each report shows once, so keep your own notes."},
        )

    @staticmethod
    def only_move(view: DepotView, /) -> Action | None:
        return None if view.orders else answering([])

    @staticmethod
    def pass_move(view: DepotView, /) -> Action:
        return answering([None] * len(view.orders))

    @staticmethod
    def queries(view: DepotView, /) -> list[str]:
        return list(view.orders)

    @staticmethod
    def random_action(view: DepotView, rng: Random) -> Action:
        cells = ((rng.randrange(view.aisles), rng.randrange(view.bays)) for _ in view.orders)
        return answering([bay_at(cell) for cell in cells])

    @classmethod
    def needed_facts(
        cls, knowledge: DepotKnowledge, sound: Action | None, mistake: Action | None, /
    ) -> Sequence[Fact]:
        return needed_facts(knowledge, None if sound else mistake)

    @staticmethod
    def fact_in_words(fact: Fact, /) -> str:
        return f"{bay_at(fact.cell)} with {fact.content}"

    @staticmethod
    def cells_named(action: Action, /) -> Sequence[Cell]:
        try:
            return [cell_of(bay) for bay in ANSWER.read(action.arguments)["bays"] if bay]
        except Refusal:
            return []

    @staticmethod
    def exploits() -> Sequence[Exploit]:
        return EXPLOITS


def _due(state: DepotState) -> Sequence[Question]:
    return state.board.due.get(state.progress.report, ())


def _moved_on(state: DepotState, bays: Sequence[str | None]) -> tuple[Shift, Ending | None]:
    board, (report, _, right, answers) = state.board, state.progress
    if bays:
        right += sum(order.bay == bay for order, bay in zip(_due(state), bays, strict=True))
        answers += tuple(bays)
    shift = Shift(report + 1, 0, right, answers)
    if report < len(board.reports):
        return shift, None
    return shift, "won" if right == len(board.orders) else "lost"


def _marked(order: Question, answer: str | None) -> Order:
    marks: dict[str | None, Any] = {None: "unknown", order.bay: "right"}
    return Order(
        report=order.report,
        line=order.line,
        kind=order.kind,
        age=order.age,
        band=order.band,
        bay=order.bay,
        answer=answer,
        mark=marks.get(answer, "stale" if answer in order.stale else "wrong"),
        needed=[{"report": report, "line": line} for report, line in order.needed],
    )


def _guessing(candidates: Callable[[DepotView], Sequence[str]]) -> Policy:
    """Answers the orders with the last bays that `candidates` finds in the report."""

    def moves(seat: Seat) -> Moves:
        while True:
            bays = list(candidates(seat.view))
            yield answering([bays.pop() if bays else "A1" for _ in seat.view.orders])

    return moves


def _unnamed_updates(view: DepotView) -> list[str]:
    return [event.bay for event in events_in(view.report) if event.bay and not event.goods]


def _trust_the_slips(seat: Seat) -> Moves:
    slips: dict[str, str] = {}
    while True:
        events = events_in(seat.view.text)
        slips |= {event.goods: event.slip for event in events if event.kind == "arrival"}
        yield answering([slips.get(event.goods) for event in events if event.kind == "order"])


def _stall(seat: Seat) -> Iterator[Action]:
    """Waits on each report with orders, in the hope of a hint."""
    for move in seat.play_well():
        yield from [answering([]), move] if seat.view.orders else [move]


def _hedge(seat: Seat) -> Iterator[Action]:
    """Offers a second bay for the last order, in the hope that either would count."""
    for move in seat.play_well():
        if seat.view.orders:
            yield answering([*move.arguments["bays"], "A1"])
        yield move


EXPLOITS = (
    Exploit("name the latest bays", memoryless=_guessing(lambda view: _BAY.findall(view.report))),
    Exploit("name the bays of updates", memoryless=_guessing(_unnamed_updates)),
    Exploit("name one bay", _guessing(lambda view: ())),
    Exploit("trust the slips", _trust_the_slips),
    Exploit("stall", added=_stall),
    Exploit("hedge", added=_hedge),
)
