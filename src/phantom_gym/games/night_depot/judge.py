"""What a clerk with a perfect memory knows, and the verdict on an answer."""

import re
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

_CONTENT = re.compile(r"crates from (.+)|(.+?)(?: by forklift (.+)| on cart (.+))?")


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

    def live_facts(self) -> list[Fact]:
        """The newest come first, as they are the likeliest to be ordered soon."""
        crates, rules = self.stock.crates.items(), self.stock.rules.items()
        dated = [(crate.events, _content(goods, crate), crate.bay) for goods, crate in crates]
        dated += [((rule,), f"crates from {name}", rule.bay) for name, rule in rules]
        return [
            Fact(cell_of(bay), content, bool(events) and events[0].day == self.view.number)
            for events, content, bay in sorted(dated, key=lambda each: each[0][-1:], reverse=True)
            if bay
        ]

    def facts_to_note(self) -> list[Fact]:
        """The crates that this report orders are gone by the next."""
        return DepotKnowledge(self.view, self.stock.after(self.orders)).live_facts()

    def with_only(self, facts: Sequence[Fact]) -> "DepotKnowledge":
        stock, known = Stock(), self.stock
        for cell, content, _ in facts:
            bay, parts = bay_at(cell), _CONTENT.fullmatch(content)
            supplier, goods, forklift, cart = parts.groups("") if parts else ("", content, "", "")
            if supplier in known.rules:
                stock.rules[supplier] = known.rules[supplier]._replace(bay=bay)
            elif goods:
                events = known.crates[goods].events if known.bay_of(goods) == bay else ()
                alias = (forklift, bay, "") if forklift else ("", "", cart) if cart else None
                stock.crates[goods] = Crate(bay, events, alias)
        return DepotKnowledge(self.view, stock)


def _content(goods: str, crate: Crate) -> str:
    """A crate's fact has all that it takes to follow a later correction, or the cart."""
    forklift, slip, cart = crate.alias or ("", "", "")
    if cart:
        return f"{goods} on cart {cart}"
    return f"{goods} by forklift {forklift}" if slip == crate.bay else goods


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
    stock, orders = knowledge.stock, knowledge.orders
    given = mistake.arguments["bays"] if mistake else [""] * len(orders)
    missed = {
        _content(order.goods, stock.crates[order.goods])
        for order, bay in zip(orders, given, strict=True)
        if stock.bay_of(order.goods) not in (bay, None)
    }
    facts = knowledge.live_facts() if missed else []
    return [fact for fact in facts if fact.content in missed and not fact.in_view]
