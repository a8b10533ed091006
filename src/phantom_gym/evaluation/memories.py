"""Memory systems: how they are named, the two built-in ones, and how any of them is consulted.

docs/memory.md describes the interface. The built-in systems use it like anyone else's.
"""

import inspect
import os
import re
import sqlite3
import sys
from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from pkgutil import resolve_name
from typing import Any, NamedTuple

from phantom_gym.core.errors import MAX_TEXT_BYTES, UsageError, describe, quote
from phantom_gym.core.memory import Imported, Memory, Summarised, read_memory, token_count
from phantom_gym.dialogue.parsing import Message, reply_text, utf8_safe
from phantom_gym.dialogue.past import Cue

MAX_CONTEXT_BYTES = 20 * MAX_TEXT_BYTES
"""It is a little more than the longest game's whole history."""

_STOP_WORDS = {"a", "an", "and", "at", "for", "has", "in", "is", "it", "of", "on", "the", "there"}

Factory = Callable[..., Any]


class RollingSummary:
    """Keeps the history, and has the model summarise all but the last turn when it is too long."""

    def __init__(self, mode: Summarised, llm: Callable[..., str], rules: str) -> None:
        self._mode, self._llm, self._rules = mode, llm, rules
        self._history: list[Message] = []

    def add(self, messages: list[Message]) -> None:
        earlier, self._history = self._history, [*self._history, *messages]
        if earlier and sum(token_count(m["content"]) for m in self._history) > self._mode.size:
            summary = self._llm(self._mode.request(self._rules, earlier))
            self._history = [self._mode.message(summary), *messages]

    def context(self) -> list[Message]:
        return self._history


class KeywordSearch:
    """Stores each line, and returns those that SQLite's FTS5 ranks best for a query."""

    def __init__(self, size: int) -> None:
        self._size, self._store = size, sqlite3.connect(":memory:")
        self._store.execute("CREATE VIRTUAL TABLE lines USING fts5(text)")
        self._count, self._lines_with = 0, Counter[str]()

    def add(self, messages: list[Message]) -> None:
        lines = [line for m in messages for line in m["content"].splitlines() if line.strip()]
        self._store.executemany("INSERT INTO lines VALUES (?)", zip(lines))
        self._lines_with.update(word for line in lines for word in _telling_words(line))
        self._count += len(lines)

    def search(self, query: str) -> list[str]:
        # BM25 gives no weight to a word of most lines, yet it would have them all ranked.
        asked = _telling_words(query)
        telling = {word for word in asked if 2 * self._lines_with[word] <= self._count} or asked
        words = " OR ".join(f'"{word}"' for word in sorted(telling))
        best = "SELECT rowid, text FROM lines(?) ORDER BY rank, rowid DESC LIMIT ?"
        return [text for _, text in sorted(self._store.execute(best, (words or '""', self._size)))]

    def close(self) -> None:
        self._store.close()


def _telling_words(text: str) -> set[str]:
    """A bare number is mostly a date or a time, which says nothing of the subject."""
    return set(re.findall(r"\b[^\W\d]\w*", text.lower())) - _STOP_WORDS


class NamedMemory(NamedTuple):
    """A memory that a run was asked for."""

    name: str
    mode: str
    """What the records call it."""
    factory: Factory | None = None
    """A user's own system."""


def named_memory(given: Any) -> NamedMemory:
    """Reads a mode, a factory, or `module:Name`, which it imports."""
    if callable(given):
        inner = given.func if isinstance(given, partial) else given
        name = getattr(inner, "__name__", type(inner).__name__)
        path = re.sub(r"[^\w.:]", "_", f"{getattr(inner, '__module__', '')}:{name}")
        is_path = re.fullmatch(r"(?!(summary|search|window|notepad|full|own):)[^\W\d].*", path)
        return NamedMemory(name, path if is_path else f"_{path}", _checked(name, given))
    if hasattr(given, "add"):
        raise UsageError(
            "Each episode needs a memory of its own. Pass the class, or a function that makes one."
        )
    mode = read_memory(given)
    if not isinstance(mode, Imported):
        return NamedMemory(str(mode), str(mode))
    if os.getcwd() not in sys.path:  # As under `python -m`.
        sys.path.append(os.getcwd())
    try:
        factory = resolve_name(mode.name)
    except Exception as error:
        raise UsageError(
            f"Cannot import the memory {mode.name}: {describe(error)}. Give module:Name for a "
            "module that is installed or in this folder."
        ) from None
    return NamedMemory(mode.name, mode.name, _checked(mode.name, factory))


def _checked(name: str, factory: Factory) -> Factory:
    if not callable(factory) or (isinstance(factory, type) and _lacks_methods(factory)):
        raise UsageError(
            f"The memory {name} must be a class, or a function that makes an object, with `add`, "
            "and with `context`, `search` or both."
        )
    return factory


def _lacks_methods(system: object) -> bool:
    add, *readers = (callable(getattr(system, n, None)) for n in ("add", "context", "search"))
    return not (add and any(readers))


def built_in_factory(mode: Memory) -> Factory:
    if isinstance(mode, Summarised):
        return partial(RollingSummary, mode)
    return partial(KeywordSearch, mode.size)


def make_named(factory: Factory, **offered: Any) -> Any:
    """Calls the factory with those of `offered` that it names."""
    named = inspect.signature(factory).parameters
    return factory(**{name: value for name, value in offered.items() if name in named})


def consult(
    system: Any, cue: Cue, wait: Callable[[Any], Any] = lambda answer: answer
) -> tuple[list[Message], list[list[str]]]:
    """Tells the system a turn, and returns its context and what its searches found.

    `wait` gives the value of what a method returned, which may be awaitable.
    """
    if _lacks_methods(system):
        raise TypeError("it needs the method `add`, and `context`, `search` or both")
    if cue.added:
        wait(system.add([dict(message) for message in cue.added]))
    if cue.queries is None:
        return [], []
    context = _context(wait(system.context())) if hasattr(system, "context") else []
    queries = cue.queries if hasattr(system, "search") else ()
    return context, [_found(wait(system.search(query))) for query in queries]


def _context(given: Any) -> list[Message]:
    parts = [] if given is None else given if isinstance(given, list | tuple) else [given]
    messages = [{"content": part} if isinstance(part, str) else part for part in parts]
    for message in messages:
        content = message.get("content", 0) if isinstance(message, Mapping) else 0
        if not isinstance(content, str | list | None):
            raise TypeError(f"context must return text or messages, and returned {quote(message)}")
    texts = _within("context", [reply_text(message) for message in messages], MAX_CONTEXT_BYTES)
    # Templates take a system message only at the start, and a tool's only after its call.
    roles = ("assistant" if m.get("role") == "assistant" else "user" for m in messages)
    return [
        {"role": role, "content": text} for role, text in zip(roles, texts, strict=True) if text
    ]


def _found(given: Any) -> list[str]:
    texts = [] if given is None else [given] if isinstance(given, str) else given
    if not isinstance(texts, list | tuple) or not all(isinstance(text, str) for text in texts):
        raise TypeError(f"search must return text or a list of texts, and returned {quote(given)}")
    return _within("search", list(texts), MAX_TEXT_BYTES)


def _within(method: str, texts: list[str], limit: int) -> list[str]:
    if sum(map(len, texts)) + len(texts) > limit:
        raise ValueError(f"{method} returned over {limit // MAX_TEXT_BYTES} MB, which is the limit")
    return [utf8_safe(text) for text in texts]
