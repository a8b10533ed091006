"""The errors that people and models are meant to read, and helpers that word them."""

import reprlib
from collections.abc import Iterable
from importlib.util import find_spec

MAX_TEXT_BYTES = 1_000_000
"""The most that a reply, a message or a scenario file may hold."""


class UsageError(ValueError):
    """Wrong input from a person or a program. The message names the cause and the fix."""


class Refusal(Exception):
    """A call that the rules do not allow. The player gets the message, and the game goes on."""


class Unreadable(Exception):
    """A reply that holds no move. The message says why, after "Your reply could not be read:"."""


_quoter = reprlib.Repr()
_quoter.maxstring = _quoter.maxother = 80


def quote(value: object) -> str:
    """A value as it appears in a message, cut short so that huge input is not echoed."""
    try:
        return _quoter.repr(value)
    except ValueError:  # Python refuses to write out an int of thousands of digits.
        return "a huge number"


def unknown(kind: str, name: object, known: Iterable[str]) -> str:
    """Says that `name` is no `kind`, with the nearest one and all that exist."""
    import difflib

    choices = list(known)
    nearest = difflib.get_close_matches(str(name)[:200].lower(), choices, n=1, cutoff=0.5)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return f"Unknown {kind} {quote(name)}.{hint} Choose from: {', '.join(choices)}."


def describe(error: BaseException) -> str:
    """An unexpected exception on one line, with the place that raised it."""
    import traceback

    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} (in {frame.name}, line {frame.lineno})"


def require_extra(extra: str, module: str) -> None:
    """Raises UsageError with the install command if the extra's `module` is missing."""
    if find_spec(module) is None:
        raise UsageError(
            f"This needs the {extra} extra. In a clone of Phantom Gym, run: "
            f'pip install ".[{extra}]"'
        )
