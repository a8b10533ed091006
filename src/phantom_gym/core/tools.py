"""Tools: their schemas, and the reading of arguments as models really write them."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NamedTuple

from phantom_gym.core.errors import Refusal, quote

Arguments = dict[str, Any]

_HUGE = 2**63


class Action(NamedTuple):
    """A call that a player wants to make: the name of a `tool`, and a dict of `arguments`."""

    tool: str
    arguments: Arguments


@dataclass(frozen=True, slots=True)
class Param:
    """A tool's argument of any kind. `integer` and `choice` make the usual ones.

    A model reads `name`, `description` and the JSON `schema`. `read` returns the clean value, or
    raises ValueError with words that follow "must be". `example` is a value for docs and forms.
    """

    name: str
    description: str
    schema: Mapping[str, Any]
    read: Callable[[Any], Any]
    example: Any
    required: bool = True


@dataclass(frozen=True, slots=True)
class Tool:
    """Something that a player can call. A model reads its `name` and its `description`."""

    name: str
    description: str
    params: tuple[Param, ...] = field(default=(), repr=False)
    """Its arguments, each made with `integer`, `choice` or `Param`."""

    @property
    def schema(self) -> dict[str, Any]:
        """The JSON schema of the arguments."""
        return {
            "type": "object",
            "properties": {p.name: {**p.schema, "description": p.description} for p in self.params},
            "required": [p.name for p in self.params if p.required],
        }

    @property
    def example(self) -> Arguments:
        """Well-formed arguments, for docs and forms."""
        return {p.name: p.example for p in self.params}

    def read(self, given: Mapping[str, Any], *, may_quote: bool = True) -> Arguments:
        """Returns the `given` arguments cleaned, or raises a Refusal that says which is wrong.

        Without `may_quote`, the refusal repeats nothing of what was given.
        """
        clean = {}
        for param in self.params:
            value = given.get(param.name)
            if value is not None:
                try:
                    clean[param.name] = param.read(value)
                except ValueError as expected:
                    got = f"; got {quote(value)}" if may_quote else ""
                    raise Refusal(f"{param.name} must be {expected}{got}.") from None
        if len(clean) == len(given) == len(self.params):
            return clean
        folded = {str(name).strip().lower(): value for name, value in given.items()}
        if len(folded) == len(given) and folded.keys() != given.keys():
            return self.read(folded, may_quote=may_quote)
        names = [p.name for p in self.params]
        takes = f"It takes: {', '.join(names)}." if names else "It takes none."
        for name in given:
            if name not in names:
                which = f"argument {quote(name)}" if may_quote else "such argument"
                raise Refusal(f"{self.name} has no {which}. {takes}")
        for param in self.params:
            if param.required and param.name not in clean:
                raise Refusal(f"{self.name} needs the argument {param.name}. {takes}")
        return clean


def whole_number(value: Any) -> int:
    """Reads 2, "2" and 2.0 alike."""
    if type(value) is int and -_HUGE < value < _HUGE:
        return value
    try:
        number = json.loads(value) if isinstance(value, str) else value
        if isinstance(number, Real) and not isinstance(number, bool):
            whole = int(number)  # type: ignore[call-overload]
            if whole == number and abs(whole) < _HUGE:
                return int(whole)
    except (ValueError, OverflowError, RecursionError):
        pass
    raise ValueError("a whole number")


def integer(name: str, description: str, example: int = 0, *, required: bool = True) -> Param:
    """Declares a tool's argument that is a whole number. It reads 2, "2" and 2.0 alike.

    A model reads `name` and `description`. `example` is a value for docs and forms.
    """
    return Param(name, description, {"type": "integer"}, whole_number, example, required)


def choice(name: str, description: str, choices: tuple[str, ...]) -> Param:
    """Declares a tool's argument that is one of `choices`. A player may write it in any case.

    A model reads `name` and `description`. The game gets the word as it stands in `choices`.
    """
    words = {word.upper(): word for word in choices}

    def read(value: Any) -> str:
        word = words.get(value.strip().upper()) if isinstance(value, str) else None
        if word is None:
            raise ValueError("one of " + ", ".join(choices))
        return word

    return Param(name, description, {"type": "string", "enum": list(choices)}, read, choices[0])


ROW = integer("row", "The row, from 0 at the top.", 2)
COL = integer("col", "The column, from 0 at the left.", 3)
