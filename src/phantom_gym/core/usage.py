"""Tokens and money, added up over requests."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypedDict, cast


class StoredUsage(TypedDict, total=False):
    """The `usage` of a turn or a record. What a player did not report is absent."""

    requests: int
    unpriced_requests: int
    prompt_tokens: int
    cached_tokens: int
    cache_write_tokens: int
    completion_tokens: int
    reasoning_tokens: int
    cost: float | None
    seconds: float
    model: str
    """In a turn: the model id that the provider returned."""
    models: list[str]
    """In a record: those of its turns."""
    max_tokens: int
    """The limit on a reply that was in the request. In a record, the lowest of its turns'."""
    system_as_user: bool
    """The server refused a system message, so the rules were in the first user message."""


class Usage(NamedTuple):
    requests: int = 0
    """The requests that gave a reply, and those that gave none but may be billed."""
    unpriced_requests: int = 0
    """The requests whose use of tokens is unknown, as after a timeout."""
    prompt_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    completion_tokens: int = 0
    reasoning_tokens: int = 0
    cost: float | None = None
    """The cost in US dollars, or None if no price is known."""


NO_USAGE = Usage()


def stored_usage(stored: Mapping[str, Any]) -> Usage:
    """Reads a record's `usage`. Raises TypeError or ValueError if it is damaged."""
    cost = stored.get("cost")
    if cost is not None and not math.isfinite(cost):
        raise ValueError("cost is not finite")
    counts = [int(stored.get(name) or 0) for name in Usage._fields[:-1]]
    usage = Usage._make([*counts, cost])
    return NO_USAGE if usage == NO_USAGE else usage  # One object serves all built-in players.


def usage_entry(usage: Usage) -> StoredUsage:
    return cast(StoredUsage, usage._asdict())


def request_usage(reported: Mapping[str, Any]) -> Usage:
    """The usage of one request. `reported` is empty if its cost is unknown."""
    return stored_usage(reported or {"unpriced_requests": 1})._replace(requests=1)


def total_usage(parts: Iterable[Usage]) -> Usage:
    *counts, costs = zip(NO_USAGE, *parts, strict=True)
    known = [cost for cost in costs if cost is not None]
    # Rounded, so that a sum does not depend on where a run was stopped and resumed.
    return Usage._make([*map(sum, counts), round(math.fsum(known), 12) if known else None])


def request_facts(reports: Sequence[StoredUsage]) -> StoredUsage:
    """What the turns of a record say about their requests, other than sums."""
    facts = {
        "models": sorted({report["model"] for report in reports if "model" in report}),
        "max_tokens": min(
            filter(None, (report.get("max_tokens") for report in reports)), default=0
        ),
        "system_as_user": any(report.get("system_as_user") for report in reports),
    }
    return cast(StoredUsage, {name: fact for name, fact in facts.items() if fact})


def reported_totals(reports: Iterable[StoredUsage]) -> StoredUsage:
    """The sums of the figures that some turn reported, where nobody has counted the requests."""
    totals = total_usage(map(stored_usage, reports))._asdict()
    return cast(StoredUsage, {name: total for name, total in totals.items() if total})
