"""Reads values that are nearly JSON: Python's literals, Gemma's, and JSON with full-width signs.

`ast` cannot do this job: it needs to know where a value ends, and refuses line breaks in strings.
"""

import re
from collections.abc import Callable
from typing import Any, TypeVar

from phantom_gym.core.errors import Unreadable
from phantom_gym.core.replies.form import MAX_JSON_DEPTH, compiled, parse_json, plain

T = TypeVar("T")

_MAX_VALUES = 50_000
_RAW_QUOTE = '<|"|>'
_QUOTES = {quote: quote for quote in (_RAW_QUOTE, '"""', "'''", '"', "'", "\uff02", "\uff07")}
_QUOTES |= {"\u201c": "\u201d", "\u2018": "\u2019", "\u300c": "\u300d"}
_OPENING_QUOTE = "|".join(map(re.escape, _QUOTES))
_ESCAPE = r"""(?:\\u[0-9a-fA-F]{4})++|\\["'\\/bfnrt]"""
_CONSTANTS = {"true": True, "false": False, "null": None, "none": None}


class Cursor:
    """A position in a reply. Markers are matched in `plain`, and strings are taken from `text`."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.plain = plain(text)
        self.position = 0
        self.values_read = 0

    def match(self, pattern: str) -> re.Match[str] | None:
        """Moves past `pattern` if it comes next."""
        found = compiled(pattern).match(self.plain, self.position)
        if found:
            self.position = found.end()
        return found

    def skip_space(self) -> None:
        while self.plain[self.position : self.position + 1].isspace():
            self.position += 1

    def take(self, sign: str) -> bool:
        """Moves past white space, and past `sign` if it comes next."""
        self.skip_space()
        found = self.plain.startswith(sign, self.position)
        self.position += len(sign) * found
        return found

    def expect(self, sign: str) -> None:
        if not self.take(sign):
            raise Unreadable(f'the call is broken (it lacks a "{sign}")')


def read_literal(cursor: Cursor, depth: int = 0) -> Any:
    """The next value. A bare word is a string, and a tuple is a list."""
    if depth >= MAX_JSON_DEPTH:
        raise Unreadable("the call is nested too deeply")
    for opening, closing in ("[]", "()"):
        if cursor.take(opening):
            return _members(cursor, closing, lambda: read_literal(cursor, depth + 1))
    if cursor.take("{"):
        return dict(_members(cursor, "}", lambda: _pair(cursor, ":", depth)))
    string = _string(cursor)
    if string is not None:
        return string
    word = _word(cursor)
    return parse_json(word) if re.match("-?[0-9]", word) else _CONSTANTS.get(word.lower(), word)


def read_python_calls(cursor: Cursor) -> list[dict[str, Any]]:
    """A call such as `flag_cell(row=2, col=3)`, or several in a list or on lines of their own."""

    def call() -> dict[str, Any]:
        name = _word(cursor)
        cursor.expect("(")
        return {"name": name, "arguments": dict(_members(cursor, ")", lambda: _pair(cursor, "=")))}

    if cursor.take("["):
        return _members(cursor, "]", call)
    calls = [call()]
    while cursor.match(r"\r?\n(?=[\w.]++\()"):
        calls.append(call())
    return calls


def _members(cursor: Cursor, closing: str, read: Callable[[], T]) -> list[T]:
    members = []
    while not cursor.take(closing):
        cursor.values_read += 1
        if cursor.values_read > _MAX_VALUES:
            cursor.position = len(cursor.text)
            raise Unreadable(f"its calls hold more than {_MAX_VALUES} values")
        members.append(read())
        if not cursor.take(","):
            cursor.expect(closing)
            break
    return members


def _pair(cursor: Cursor, sign: str, depth: int = 0) -> tuple[str, Any]:
    key = _string(cursor)
    key = _word(cursor) if key is None else key
    if not cursor.take(sign):
        raise Unreadable(f"each argument must be written as name{sign}value")
    return key, read_literal(cursor, depth + 1)


def _word(cursor: Cursor) -> str:
    cursor.skip_space()
    word = cursor.match(r"[\w.+-]++")
    if word is None:
        raise Unreadable("the call is broken (it lacks a name or a value)")
    return word[0]


def _string(cursor: Cursor) -> str | None:
    cursor.skip_space()
    quote = compiled(_OPENING_QUOTE).match(cursor.text, cursor.position)
    if quote is None:
        return None
    is_raw, closing = quote[0] == _RAW_QUOTE, re.escape(_QUOTES[quote[0]])
    inside = ".*?" if is_raw else rf"(?:(?!{closing})[^\\]|\\.)*+"
    rest = compiled(f"(?s)({inside}){closing}").match(cursor.text, quote.end())
    cursor.position = rest.end() if rest else len(cursor.text)
    if rest is None:
        raise Unreadable("the call is broken (a string is not closed)")
    return rest[1] if is_raw else re.sub(_ESCAPE, _unescaped, rest[1])


def _unescaped(escape: re.Match[str]) -> str:
    return "'" if escape[0] == r"\'" else str(parse_json(f'"{escape[0]}"'))
