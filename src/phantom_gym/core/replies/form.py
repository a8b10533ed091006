"""The contract for a game's reply form, and the parsing that forms share."""

import json
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, ClassVar, NamedTuple

from phantom_gym.core.errors import Unreadable
from phantom_gym.core.results import Step
from phantom_gym.core.tools import Action

MAX_JSON_DEPTH = 20

compiled: Callable[[str], re.Pattern[str]] = cache(re.compile)
"""Patterns are compiled on first use, since a game that is played through `act` reads no text."""

# Servers leave parts of gpt-oss's header, and of Kimi's call id, in the name of a call.
_AROUND_A_NAME = r"(?s)\Afunctions\.|(?:<\|.*|:[0-9]++|(?<=[a-z])commentary)\Z"


class Reading(NamedTuple):
    """The moves and the notes that were read from one reply."""

    actions: tuple[Action, ...]
    """The calls to make, in order."""
    notes: str | None = None
    """What the model wrote for its notepad, or None if it wrote nothing."""


class ReplyForm(ABC):
    """How a model writes its moves in text. Reading should forgive decoration, but never guess.

    In each method, `notepad` says whether the memory mode has the model write notes.
    """

    native_tools: ClassVar[bool] = False
    """Whether the game offers its tools to the model, and takes several calls in one reply."""

    example: Action
    """A move to show as an example in the instructions."""

    @abstractmethod
    def rule(self, notepad: bool) -> str:
        """Returns a sentence or two that tell the model how to write a reply."""

    @abstractmethod
    def read(self, text: str, notepad: bool) -> Reading:
        """Returns the moves in `text`, a reply without its thinking. Raises Unreadable if none."""

    @abstractmethod
    def write(self, action: Action, notes: str | None) -> str:
        """Returns a reply in exact form that makes `action`. `notes` is None without a notepad."""

    def for_one_call(self) -> "ReplyForm":
        """Returns this form for a sealed game, where only a reply's first call is played."""
        return self

    def is_exact(self, reply: str) -> bool:
        """Whether a readable reply, thinking included, is in exact form."""
        return True

    def tell(self, step: Step) -> str:
        """A call's result, as the model reads it. Empty if the view already tells it all."""
        return str(step.result.get("error") or step.result.get("message", ""))

    def instructions(self, notepad: bool) -> str:
        """Returns the `rule` with an example, as it stands in the prompt."""
        example = self.write(self.example, "what you want to remember" if notepad else None)
        return f"{self.rule(notepad)} For example:\n{example}"


def split_notes(text: str) -> tuple[str, str | None]:
    """Parts a reply into what stands outside `<notes>` tags, and its notes, verbatim."""
    parts: list[str] = []
    start = 0
    for tag in compiled("(?i)<(/?)notes>").finditer(plain(text)):
        if bool(tag[1]) == len(parts) % 2:
            parts.append(text[start : tag.start()])
            start = tag.end()
    parts.append(text[start:])
    return "\n".join(parts[::2]), last_notes(parts[1::2])


def last_notes(written: Iterable[str | None]) -> str | None:
    """The notes that count, of all that a reply holds: the last that are not blank."""
    kept = None
    for notes in written:
        if notes is not None and (notes.strip() or not (kept and kept.strip())):
            kept = notes
    return kept


def first_notes(written: Iterable[str | None]) -> str | None:
    """The notes that count where only the first call is played: the first that are not blank.

    Later notes would take later moves for granted.
    """
    return last_notes(reversed(list(written)))


def notes_text(value: Any) -> str | None:
    """Notes from a JSON field. A model that writes an object there gets it back as JSON."""
    if value is None or isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False)


def _finite(literal: str) -> float:
    number = float(literal)
    if not math.isfinite(number):
        raise ValueError(f"{literal[:20]} is not a finite number")
    return number


# Not strict, because models put raw line breaks inside strings.
json_decoder = json.JSONDecoder(strict=False, parse_float=_finite, parse_constant=_finite)


def parse_json(text: str) -> Any:
    """One JSON value from a model. Raises Unreadable if it is broken."""
    try:
        return check_depth(json_decoder.decode(text))
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"the JSON is broken ({error})") from None


def lower_keys(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {plain(key).strip().lower(): member for key, member in value.items()}


def check_depth(value: Any) -> Any:
    """Refuses nesting so deep that a record of it could not be written or read back."""
    level = [value]
    for _ in range(MAX_JSON_DEPTH):
        level = [
            child
            for parent in level
            if isinstance(parent, dict | list)
            for child in (parent.values() if isinstance(parent, dict) else parent)
        ]
        if not level:
            return value
    raise Unreadable("the JSON is nested too deeply")


def tool_name(written: str) -> str:
    """The name in a call, without what a model family writes around it."""
    return compiled(_AROUND_A_NAME).sub("", plain(written).strip()).strip() or written


def read_call(name: Any, arguments: Any) -> Reading:
    """One tool call, native or from text. Its arguments may be encoded once or twice, or empty."""
    if not isinstance(name, str) or not name.strip():
        raise Unreadable("the call names no tool")
    for _ in range(2):
        if isinstance(arguments, str):
            arguments = parse_json(arguments) if arguments.strip() else None
    if not isinstance(arguments, dict | None):
        raise Unreadable("the arguments are not a JSON object")
    given = lower_keys(arguments or {})
    notes = notes_text(given.pop("notes", None))
    return Reading((Action(tool_name(name), plain_strings(given)),), notes)


_PLAIN = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_PLAIN |= str.maketrans("\u3000\u3010\u3011\u2581", " []_")
_WIDE = f"[{''.join(map(chr, _PLAIN))}]+"


def plain(text: str) -> str:
    """The text with ASCII for the full-width forms that models write amid Chinese or Japanese.

    Its length is the same, so a match in it is a slice of `text`.
    """
    return text if text.isascii() else re.sub(_WIDE, lambda run: run[0].translate(_PLAIN), text)


def plain_strings(value: Any) -> Any:
    """A JSON value with plain names and numbers. Sentences in other scripts stay as they are."""
    if isinstance(value, str):
        folded = plain(value)
        return folded if folded.isascii() else value
    if isinstance(value, list):
        return [plain_strings(member) for member in value]
    if isinstance(value, dict):
        return {plain_strings(key): plain_strings(member) for key, member in value.items()}
    return value
