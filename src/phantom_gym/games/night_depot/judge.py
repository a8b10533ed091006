"""What a clerk with a perfect memory knows, and the verdict on an answer."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from phantom_gym.core.facts import Fact
from phantom_gym.core.knowledge import Knowledge
from phantom_gym.core.results import Judgement, Result
from phantom_gym.core.tools import Action
from phantom_gym.games.night_depot.stock import Crate, Stock
from phantom_gym.games.night_depot.view import DepotView, answering, bay_at, cell_of
from phantom_gym.games.night_depot.wordings import Event, events_in

_RULE = "crates from "
"""With a supplier's name, the content of a rule's fact. A crate's fact has its goods."""


class DepotKnowledge(Knowledge):
    """`stock` has taken in the view's report. The crates of its orders are still there."""

    def __init__(self, view: DepotView, stock: Stock) -> None:
        self.view, self.stock = view, stock

    @classmethod
    def of(cls, view: DepotView) -> "DepotKnowledge":
        return cls(view, Stock().after(events_in("\n".join([*view.preface, view.report]))))

    @cached_property
    def orders(self) -> list[Event]:
        return events_in("\n".join(self.view.orders))

    def after(self, view: Any, result: Result) -> "DepotKnowledge":
        if view.number == self.view.number:
            return self
        return DepotKnowledge(view, self.stock.after([*self.orders, *events_in(view.report)]))

    def recall(self) -> DepotView:
        earlier = [e.line for e in self.stock.live_events() if e.day < self.view.number]
        preface = ("What still matters from earlier reports", *earlier) if earlier else ()
        return replace(self.view, preface=preface, marks=crate_counts(self.stock))

    def notes(self) -> str:
        return "\n".join(event.line for event in self.stock.after(self.orders).live_events())

    def with_notes(self, notes: str) -> "DepotKnowledge":
        events = {*events_in(notes), *events_in(self.view.report)}
        return DepotKnowledge(self.view, Stock().after(sorted(events)))

    def live_facts(self) -> list[Fact]:
        """The newest come first, as they are the likeliest to be ordered soon."""
        dated = [(crate.events, goods, crate.bay) for goods, crate in self.stock.crates.items()]
        dated += [((rule,), _RULE + name, rule.bay) for name, rule in self.stock.rules.items()]
        return [
            Fact(cell_of(bay), content, bool(events) and events[0].day == self.view.number)
            for events, content, bay in sorted(dated, key=lambda each: each[0][-1:], reverse=True)
            if bay
        ]

    def with_only(self, facts: Sequence[Fact]) -> "DepotKnowledge":
        stock, known = Stock(), self.stock
        for cell, content, _ in facts:
            bay, supplier = bay_at(cell), content.removeprefix(_RULE)
            if supplier in known.rules:
                stock.rules[supplier] = known.rules[supplier]._replace(bay=bay)
            elif supplier == content:
                is_true = known.bay_of(content) == bay
                stock.crates[content] = known.crates[content] if is_true else Crate(bay)
        return DepotKnowledge(self.view, stock)


def crate_counts(stock: Stock) -> dict[str, str]:
    counts = Counter(crate.bay for crate in stock.crates.values())
    return {bay: str(count) for bay, count in counts.items() if bay}


def best_action(knowledge: DepotKnowledge) -> Action:
    return answering([knowledge.stock.bay_of(order.goods) for order in knowledge.orders])


def judge(knowledge: DepotKnowledge, action: Action) -> Judgement:
    orders, best = knowledge.orders, best_action(knowledge)
    if not orders:
        return Judgement("sound", 0.0, "The report had no orders.")
    known = best.arguments["bays"]
    faults = [
        f"The crate of {order.goods} was in {bay}, and the answer was {given or 'null'}. "
        + " ".join(event.line for event in knowledge.stock.crates[order.goods].events)
        for order, bay, given in zip(orders, known, action.arguments["bays"], strict=True)
        if bay and given != bay
    ]
    if faults:
        return Judgement("blunder", len(faults) / len(orders), " ".join(faults).strip(), best)
    if None in known:
        return Judgement("forced_guess", 0.0, "Nothing that was known placed every ordered crate.")
    return Judgement("sound", 0.0, "Every order got the bay that the reports gave.")


def needed_facts(knowledge: DepotKnowledge, mistake: Action | None) -> list[Fact]:
    """The ordered crates that are out of view: those that `mistake` got wrong, or else all."""
    given = mistake.arguments["bays"] if mistake else [""] * len(knowledge.orders)
    answers = zip(knowledge.orders, given, strict=True)
    missed = {order.goods for order, bay in answers if bay != knowledge.stock.bay_of(order.goods)}
    facts = knowledge.live_facts() if missed else []
    return [fact for fact in facts if fact.content in missed and not fact.in_view]
