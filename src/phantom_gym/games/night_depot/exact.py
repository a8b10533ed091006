"""The player `exact`, which asks one thing of a memory: did what was needed reach the prompt?

It finds the game's own sentences wherever they stand, and cannot read a paraphrase.
"""

import json
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any

from phantom_gym.games.night_depot.stock import Stock
from phantom_gym.games.night_depot.wordings import (
    Event,
    dated_in,
    event_of,
    events_in,
    is_other_business,
)

Messages = Sequence[Mapping[str, Any]]

_LONGEST_CACHED = 20_000
_cached_events_in = lru_cache(maxsize=4096)(events_in)


def reply(messages: Messages, tools: Sequence[Any] = ()) -> str:
    """The call that answers the orders at the end of the last message, or else `next`."""
    last = _text(messages[-1])
    orders = _closing_orders(last)
    stock = Stock().after(sorted(_events(messages).difference(orders)))
    arguments: dict[str, Any] = {"bays": [stock.bay_of(o.goods) for o in orders]} if orders else {}
    if "<notes>" in last:
        arguments["notes"] = _in_lines(stock.after(orders))
    return json.dumps({"tool": "answer" if orders else "next", "arguments": arguments})


def summarise(messages: Messages) -> str:
    """The sentences of the messages that still matter, word for word and oldest first."""
    return _in_lines(Stock().after(sorted(_events(messages))))


def has_sentences(text: str) -> bool:
    """Whether the text holds any line of a report, with its day and time."""
    return any(event_of(found) or is_other_business(found) for found in dated_in(text))


def _text(message: Mapping[str, Any]) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else json.dumps(content, default=str)


def _events(messages: Messages) -> set[Event]:
    """A history repeats its reports in every prompt, so each is read only once."""
    texts = map(_text, messages)
    found = ((events_in if len(t) > _LONGEST_CACHED else _cached_events_in)(t) for t in texts)
    return set(chain.from_iterable(found))


def _closing_orders(text: str) -> list[Event]:
    """Every report has other lines before its orders, so those of a memory are never taken."""
    orders = []
    for event in map(event_of, reversed(dated_in(text[-_LONGEST_CACHED:]))):
        if event is None or event.kind != "order":
            break
        orders.append(event)
    return orders[::-1]


def _in_lines(stock: Stock) -> str:
    return "\n".join(event.line for event in stock.live_events())
