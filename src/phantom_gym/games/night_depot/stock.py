"""What a run of events implies: where each crate is, and which lines still matter."""

from collections.abc import Iterable
from typing import NamedTuple

from phantom_gym.games.night_depot.wordings import Event


class Crate(NamedTuple):
    bay: str | None
    """None if all that is known is the cart that it is on."""
    events: tuple[Event, ...] = ()
    """The lines that its bay rests on, oldest first."""
    alias: tuple[str, str, str] | None = None
    """The forklift and slip, or the cart, by which a later line may speak of it."""


class Stock:
    """The depot as some events tell it. Any of the real ones may be missing."""

    def __init__(self) -> None:
        self.crates: dict[str, Crate] = {}
        """By their goods."""
        self.rules: dict[str, Event] = {}
        """By their supplier."""
        self._strays: list[Event] = []  # About something that it was never told of.

    def after(self, events: Iterable[Event]) -> "Stock":
        """Returns a new stock, given later events in their order."""
        stock = Stock()
        stock.crates, stock.rules = self.crates.copy(), self.rules.copy()
        stock._strays = self._strays.copy()
        for event in events:
            if not stock._apply(event):
                stock._strays.append(event)
        return stock

    def bay_of(self, goods: str) -> str | None:
        return self.crates[goods].bay if goods in self.crates else None

    def live_events(self) -> list[Event]:
        """Those that can still matter, oldest first. A stray may, to whoever holds its subject."""
        placing = (event for crate in self.crates.values() for event in crate.events)
        return sorted({*placing, *self.rules.values(), *self._strays})

    def _apply(self, event: Event) -> bool:
        """Takes the event in, and says whether its subject was known."""
        crates, goods = self.crates, event.goods
        alias = event.forklift, event.slip, event.cart
        match event.kind:
            case "arrival" if rule := self.rules.get(event.supplier):
                crates[goods] = Crate(rule.bay, (rule, event), alias)
            case "arrival":
                crates[goods] = Crate(event.slip, (event,), alias)
            case "move":
                crates[goods] = Crate(event.bay, (event,))
            case "loading":
                bay, earlier, _ = crates.get(goods, Crate(None))
                crates[goods] = Crate(bay, (*earlier, event), alias)
            case "correction" | "towing":
                goods = next((name for name in crates if crates[name].alias == alias), "")
                if not goods:
                    return False
                crates[goods] = Crate(event.bay, (*crates[goods].events[-1:], event))
            case "rule":
                self.rules[event.supplier] = event
            case "lifting":
                if (rule := self.rules.pop(event.supplier, None)) is None:
                    return False
                for name, crate in crates.items():  # Whoever keeps the rule must keep its end.
                    if rule in crate.events:
                        crates[name] = crate._replace(events=(*crate.events, event))
            case "shipment" | "order":
                return crates.pop(goods, None) is not None
        return True
