"""A record as people read it: what the player saw, what it said, and what it did."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from phantom_gym.core.episode import Episode
from phantom_gym.core.errors import UsageError, quote
from phantom_gym.core.record import Record, rebuild
from phantom_gym.core.view import View
from phantom_gym.dialogue.parsing import reply_text
from phantom_gym.judging.referee import Moment, replay
from phantom_gym.runs.run import Run

MISTAKES = ("blunder", "lapse", "wasted", "illegal", "unreadable", "trap")
"""The verdicts that are the player's fault."""


def records_at(run: Run, numbers: Iterable[int]) -> Iterator[Record]:
    """The records with these episode numbers, in the run's order. No others are read."""
    digests = run.digests()
    keys = {digests[number].key for number in numbers}
    return run.episodes(lambda digest: digest.key in keys)


def opening(record: Mapping[str, Any]) -> Episode:
    """The episode before its first call. Raises UsageError if it cannot be replayed truly."""
    refusal = f"Cannot replay {quote(record['player'])} on {quote(record['scenario'])}"
    try:
        episode = rebuild(record)
    except KeyError as error:
        raise UsageError(f"{refusal}: its record lacks the key {error}.") from None
    except UsageError as error:
        raise UsageError(f"{refusal}: {error}") from None
    if record["rules_version"] != episode.game.rules_version:
        raise UsageError(
            f"{refusal}: it was played under version {record['rules_version']} of the rules, and "
            f"these are version {episode.game.rules_version}. Use the release that played it."
        )
    return episode


def replay_with_views(record: Mapping[str, Any]) -> Iterator[tuple[Moment, View]]:
    """Each call, with the view that the player had before it when it wrote that reply."""
    turn, view = None, None
    for moment in replay(record):
        if view is None or moment.turn != turn:
            perfect = record.get("memory") == "perfect"
            view = moment.knowledge.recall() if perfect else moment.turn_start.view()
            turn = moment.turn
        yield moment, view


def call_text(call: Mapping[str, Any] | None) -> str:
    """A call or a better move on one line, such as `reveal_cell(row=2, col=3)`."""
    if call is None:
        return ""
    if call["tool"] is None:
        return "(no readable move)"
    arguments = ", ".join(f"{name}={_value(value)}" for name, value in call["arguments"].items())
    return f"{call['tool']}({arguments})"


def words(reply: str | Mapping[str, Any] | None) -> str:
    """All that a model wrote in a turn: its thinking, its text, and its tool calls as sent."""
    if not isinstance(reply, Mapping):
        return reply or ""
    thinking, calls = reply.get("reasoning_content"), reply.get("tool_calls") or []
    parts = [f"<think>{thinking}</think>" if thinking else "", reply_text(reply)]
    parts += map(_native_call, calls if isinstance(calls, list) else [calls])
    return "\n".join(part for part in parts if part)


def shorten(text: str, limit: int) -> str:
    """Drops the middle of a long text, since a reply's move stands at its end."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]} [... {len(text) - 2 * half:,} characters left out ...] {text[-half:]}"


def _value(value: object) -> str:
    if isinstance(value, str) and value.isidentifier():
        return value
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)


def _native_call(call: object) -> str:
    function = call.get("function") if isinstance(call, Mapping) else None
    if not isinstance(function, Mapping):
        return _value(call)
    arguments = function.get("arguments")
    written = arguments if isinstance(arguments, str) else _value(arguments)
    return f"{function.get('name')} {written}"
