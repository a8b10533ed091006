"""Finds the tool calls that a reply writes as text: bare, or in the form of a model family."""

import copy
import json
from contextlib import suppress
from typing import Any, NamedTuple

from phantom_gym.core.errors import Unreadable, quote
from phantom_gym.core.replies.families import FAMILIES, CallForm, Tags
from phantom_gym.core.replies.form import (
    Reading,
    ReplyForm,
    check_depth,
    compiled,
    first_notes,
    json_decoder,
    last_notes,
    lower_keys,
    notes_text,
    parse_json,
    read_call,
)
from phantom_gym.core.replies.literals import Cursor, read_literal, read_python_calls
from phantom_gym.core.results import Step
from phantom_gym.core.tools import Action

TOOL_KEYS = ("tool", "name", "tool_name")
ARGUMENT_KEYS = ("arguments", "args", "parameters", "arguments_json")
_MAX_CANDIDATES = 2000

_OBJECT = r"""\{\s*+(?:["'\u201c\u2018\u300c]|\w++\s*+:)"""
_BARE_JSON = rf"{_OBJECT}|\[\s*+{_OBJECT}"
# Prose has brackets too, so amid a line a list must open with `name()` or `name(argument=`.
_BARE_PYTHON = r"\[\s*+[A-Za-z_][\w.]*+\(\s*+(?:\)|\w++\s*+=)|\[(?<![^\n]\[)[a-z_]{3,}+\("
_FORMS = [form for family in FAMILIES for form in family.calls]
_MARKERS = list(dict.fromkeys(form.marker for form in _FORMS))
_CANDIDATE = "|".join([*_MARKERS, _BARE_JSON, _BARE_PYTHON])
_NEXT_OBJECT = r"[\s;,]*+(?=\{)"
_NEXT_BARE_OBJECT = r"\s*+;\s*+(?=\{)"
_ARGUMENTS_START = r"""\s*+(?:```\w*+\s*+)?(?:(?P<given>(?=[{"]))|(?=<[|/]))"""
_LINE_END = r"[ \t\r`*.\u3002]*+(?:\n|<|\Z)"


class WrittenCalls(NamedTuple):
    """Calls that are meant to run together, each as a JSON object, and where they stand."""

    calls: list[Any]
    problem: str | None
    """Why they cannot be read, if they cannot."""
    start: int
    end: int
    marker: str | None = None


def last_written(text: str, keys: tuple[str, ...] = TOOL_KEYS) -> WrittenCalls | None:
    """The calls that a reply settles on. Bare JSON is a call only if it has one of `keys`.

    Calls that follow one another under the same marker all run. Any other attempt, even a broken
    one, withdraws those before it: a draft is never played.
    """
    cursor = Cursor(text)
    last: WrittenCalls | None = None
    for _ in range(_MAX_CANDIDATES + 1):
        candidate = compiled(_CANDIDATE).search(cursor.plain, cursor.position)
        if candidate is None:
            return last
        cursor.position = candidate.start()
        found = _read_candidate(cursor, keys)
        cursor.position = max(cursor.position, candidate.end())
        if found and last and found.marker and found.marker == last.marker:
            last.calls.extend(found.calls)
            last = last._replace(problem=last.problem or found.problem, end=found.end)
        else:
            last = found or last
    raise Unreadable(f"it holds more than {_MAX_CANDIDATES} calls or JSON objects")


def calls_in(written: WrittenCalls | None) -> list[Any]:
    """The calls as JSON objects. Raises Unreadable if there are none, or one is broken."""
    if written is None:
        raise Unreadable("it holds no JSON object with a move")
    if written.problem:
        raise Unreadable(written.problem)
    return written.calls


def read_object(call: Any) -> Reading:
    """A call that is written as a JSON object, with its arguments in a field or beside its name."""
    if not isinstance(call, dict):
        raise Unreadable("the list holds something that is not a call")
    name = next((call[key] for key in TOOL_KEYS if key in call), None)
    inline = {key: value for key, value in call.items() if key not in TOOL_KEYS}
    reading = read_call(name, next((call[key] for key in ARGUMENT_KEYS if key in call), inline))
    if reading.notes is None or not reading.notes.strip():
        return reading._replace(notes=notes_text(call.get("notes")) or reading.notes)
    return reading


def read_only_call(calls: list[Any], tool: str) -> Reading:
    """The call in a game that has one tool and takes one move a turn."""
    if len(calls) > 1:
        raise Unreadable("it makes several moves, and a turn takes one")
    reading = read_object(calls[0])
    name = reading.actions[0].tool
    if name.lower() != tool:
        raise Unreadable(f"it calls {quote(name)}, which this game does not have")
    return reading


def _read_candidate(cursor: Cursor, keys: tuple[str, ...]) -> WrittenCalls | None:
    start = cursor.position
    if compiled(_BARE_JSON).match(cursor.plain, start):
        return _bare_json(cursor, keys)
    marker = next((each for each in _MARKERS if compiled(each).match(cursor.plain, start)), None)
    try:
        calls = _marked(cursor, marker) if marker else _bare_python(cursor)
    except Unreadable as problem:
        return WrittenCalls([], str(problem), start, cursor.position, marker)
    return WrittenCalls(calls, None, start, cursor.position, marker)


def _bare_json(cursor: Cursor, keys: tuple[str, ...]) -> WrittenCalls | None:
    start = cursor.position
    try:
        calls = _json_objects(cursor, _NEXT_BARE_OBJECT)
    except Unreadable as problem:
        names_a_key = compiled(rf"(?i)\b(?:{'|'.join(keys)})[^\w\s]?\s*+:")
        took_the_rest = cursor.position == len(cursor.text)
        if took_the_rest or names_a_key.search(cursor.plain, start, cursor.position + 20):
            return WrittenCalls([], str(problem), start, cursor.position)
        return None
    if any(isinstance(call, dict) and call.keys() & keys for call in calls):
        return WrittenCalls(calls, None, start, cursor.position)
    return None


def _bare_python(cursor: Cursor) -> list[Any]:
    calls = read_python_calls(cursor)
    if not compiled(_LINE_END).match(cursor.plain, cursor.position):
        raise Unreadable("it has a list of calls in the middle of a sentence")
    return calls


def _marked(cursor: Cursor, marker: str) -> list[Any]:
    for form in _FORMS:
        head = cursor.match(marker + form.head) if form.marker == marker else None
        if head is None:
            continue
        if form.body == "python_calls":
            return read_python_calls(cursor)
        if form.body == "json_calls":
            return _json_objects(cursor, _NEXT_OBJECT)
        return [{"name": head["name"], "arguments": _arguments(cursor, form)}]
    raise Unreadable("it starts a tool call, but gives none")


def _arguments(cursor: Cursor, form: CallForm) -> Any:
    if isinstance(form.body, Tags):
        return _tagged_arguments(cursor, form.body)
    start = cursor.match(_ARGUMENTS_START)
    if start is None:
        raise Unreadable("the call's arguments are missing")
    if start["given"] is None:
        return {}
    return read_literal(cursor) if form.body == "loose_arguments" else _json(cursor)


def _tagged_arguments(cursor: Cursor, tags: Tags) -> dict[str, Any]:
    arguments = {}
    cursor.skip_space()
    while tag := cursor.match(tags.opening):
        close = compiled(tags.closing).search(cursor.plain, cursor.position)
        cursor.position = close.end() if close else len(cursor.text)
        if close is None:
            break
        value = cursor.text[tag.end() : close.start()]
        is_text = tag["key"].lower() == "notes" or tag.groupdict().get("string")
        arguments[tag["key"]] = value if is_text else _json_or_text(value.strip())
        cursor.skip_space()
    if not cursor.match(tags.end):
        raise Unreadable("the call is broken (a tag is not closed)")
    return arguments


def _json_or_text(value: str) -> Any:
    """Templates write strings as they are, and all other values as JSON or as Python does."""
    with suppress(Unreadable):
        return parse_json(value)
    with suppress(Unreadable):
        if value.startswith("["):
            members = read_literal(cursor := Cursor(value))
            return members if cursor.position == len(value) else value
    return value


def _json_objects(cursor: Cursor, separator: str) -> list[Any]:
    value = _json(cursor)
    members = value if type(value) is list else [value]
    while cursor.match(separator):
        members.append(_json(cursor))
    return [lower_keys(member) for member in members]


def _json(cursor: Cursor) -> Any:
    start = cursor.position
    try:
        value, cursor.position = json_decoder.raw_decode(cursor.text, start)
    except (ValueError, RecursionError) as error:
        stop = getattr(error, "pos", start)
        if not cursor.text[stop : stop + 1].isascii():  # It may have met a full-width sign.
            try:
                return read_literal(cursor)
            finally:
                cursor.position = max(cursor.position, stop)
        cursor.position = max(stop, start + 1)
        raise Unreadable(f"the JSON is broken ({getattr(error, 'msg', error)})") from None
    return check_depth(value)


class ToolCallForm(ReplyForm):
    """A reply form for any game: native tool calls, or the same calls written as text.

    `example` is a move to show in the instructions.
    """

    native_tools = True
    _takes_one_call = False

    def __init__(self, example: Action) -> None:
        self.example = example

    def for_one_call(self) -> "ToolCallForm":
        form = copy.copy(self)
        form._takes_one_call = True
        return form

    def rule(self, notepad: bool) -> str:
        if self._takes_one_call:
            notes = ' Write your notes in its argument "notes".' if notepad else ""
            return f"Make one call a turn: end your reply with it, as a JSON object.{notes}"
        notes = ' Write "notes" once in each reply, in any one of its calls.' if notepad else ""
        return f"End your reply with one call as a JSON object, or several as a JSON list.{notes}"

    def read(self, text: str, notepad: bool) -> Reading:
        readings: list[Reading] = []
        for call in calls_in(last_written(text)):
            try:
                readings.append(read_object(call))
            except Unreadable:  # A call that will not be played cannot spoil the one that will.
                if not (self._takes_one_call and readings):
                    raise
        choose = first_notes if self._takes_one_call else last_notes
        return Reading(tuple(r.actions[0] for r in readings), choose(r.notes for r in readings))

    def write(self, action: Action, notes: str | None) -> str:
        arguments = action.arguments if notes is None else action.arguments | {"notes": notes}
        return json.dumps({"tool": action.tool, "arguments": arguments})

    def tell(self, step: Step) -> str:
        return f"{step.tool[:64]}: {json.dumps(step.result)}"
