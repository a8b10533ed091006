"""Tells whether a user's function or class has been edited since a run stored its results."""

import functools
import hashlib
import inspect
import sys
import textwrap
from types import CodeType
from typing import Any


def source_hash(agent: Any) -> str | None:
    """A hash of its own source text, and of nothing that it calls. None if it is not Python.

    A lambda shares its line with other code, and what was typed at a prompt has no file. Those are
    hashed by their bytecode, which compares only within one version of Python.
    """
    while isinstance(agent, functools.partial):
        agent = agent.func
    agent = inspect.unwrap(agent)
    own = agent if inspect.isroutine(agent) or inspect.isclass(agent) else type(agent)
    if own.__name__ != "<lambda>":
        try:
            return _hash("text", textwrap.dedent(inspect.getsource(own)).strip())
        except (OSError, TypeError):
            pass
    functions = vars(own).values() if inspect.isclass(own) else [own]
    code = [_bytecode(each.__code__) for each in functions if hasattr(each, "__code__")]
    return _hash(sys.implementation.cache_tag, repr(code)) if code else None


def is_edited(stored: str | None, agent: Any) -> bool:
    """Whether the agent differs from the one that had this hash, as far as can be told."""
    now = source_hash(agent)
    if stored is None or now is None:
        return False
    return stored != now and stored.partition(":")[0] == now.partition(":")[0]


def _hash(form: str, text: str) -> str:
    return f"{form}:{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:16]}"


def _bytecode(value: object) -> object:
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, [_bytecode(each) for each in value.co_consts]
    return sorted(map(repr, value)) if isinstance(value, frozenset) else value
