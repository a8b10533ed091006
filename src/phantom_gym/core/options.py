"""A game's options: a frozen dataclass whose fields carry their ranges and descriptions."""

import dataclasses
import json
import types
import typing
from collections.abc import Callable, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, Literal, TypeVar, cast

from phantom_gym.core.errors import UsageError, quote, unknown

if TYPE_CHECKING:
    from pydantic import TypeAdapter

MAX_STEPS_LIMIT = 100_000

REFEREE = "referee"
"""A value of the option `reward` in every game. The referee pays it, so no game ever sees it."""


def option(default: Any, description: str, **rules: Any) -> Any:
    """Declares a field of an `Options` class, with its `default` and a `description` for users.

    The keywords `ge` and `le` give a number's least and greatest value. `allowed` says in words
    which values are taken, for the error message, where the type and the bounds do not tell.
    """
    return dataclasses.field(default=default, metadata={"description": description, **rules})


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """The options that every game takes. Subclass it as a frozen dataclass to add your own.

    Declare each field with `option`, and check the rules between options in `check`.
    """

    max_steps: int | None = option(
        None,
        "The most steps that an episode may take. It never changes the board.",
        ge=1,
        le=MAX_STEPS_LIMIT,
    )
    """How many steps an episode may take. None leaves that to the game."""
    reward: Literal["rubric", "custom", "score"] = option(
        "rubric",
        "Which reward is paid. `rubric` (or `custom`) is the game's own formula, `score` is the "
        "score from 0 to 1, and `referee` is the score minus a penalty for each mistake.",
    )
    """Which reward is paid: `rubric` (or `custom`) is the game's own, and `score` the score."""

    def check(self) -> None:
        """Raises UsageError if the options contradict each other."""


OptionsT = TypeVar("OptionsT", bound=Options)


def asks_for_referee(values: Mapping[str, Any]) -> bool:
    reward = values.get("reward")
    return isinstance(reward, str) and reward.strip().lower() == REFEREE


def read_options(kind: type[OptionsT], values: Mapping[str, Any]) -> OptionsT:
    """Validates `values`, or raises UsageError with the option's name and its range."""
    if asks_for_referee(values):
        values = {name: value for name, value in values.items() if name != "reward"}
    options = _validated(kind, values) if values else kind()  # Importing pydantic is slow.
    options.check()
    return options


def _validated(kind: type[OptionsT], values: Mapping[str, Any]) -> OptionsT:
    from pydantic import ValidationError

    names, folded = [field.name for field in dataclasses.fields(kind)], {}
    for name, value in values.items():
        if name not in names:
            raise UsageError(unknown("option", name, names))
        is_choice = isinstance(value, str) and typing.get_origin(_hints(kind)[name]) is Literal
        folded[name] = value.strip().lower() if is_choice else whole_numbers(value)
    try:
        return cast(OptionsT, adapter_for(kind).validate_json(plain_json(folded), strict=True))
    except ValidationError as error:
        if not (where := error.errors()[0]["loc"]):
            raise UsageError("The options must be plain JSON values.") from None
        name = str(where[0])
        raise UsageError(
            f"Option {name} must be {allowed(kind, name)}; got {quote(values[name])}."
        ) from None


def allowed(kind: type[Options], name: str) -> str:
    """The values that an option takes, in words."""
    rules = next(field.metadata for field in dataclasses.fields(kind) if field.name == name)
    if "allowed" in rules:
        return str(rules["allowed"])
    hint = _hints(kind)[name]
    is_union = typing.get_origin(hint) in (typing.Union, types.UnionType)
    bounds = (("ge", "from"), ("le", "to" if "ge" in rules else "up to"))
    span = "".join(f" {word} {rules[bound]}" for bound, word in bounds if bound in rules)
    words = {int: f"a whole number{span}", float: f"a number{span}"}
    words |= {bool: "true or false", str: "a string"}
    also = (REFEREE,) if name == "reward" else ()
    return ", or ".join(
        words.get(member) or "one of " + ", ".join((*typing.get_args(member), *also))
        for member in (typing.get_args(hint) if is_union else [hint])
        if member is not types.NoneType
    )


def plain_json(values: Mapping[str, Any]) -> str:
    """Options as canonical JSON. Trainers hand over NumPy scalars, which count as numbers."""
    return json.dumps(values, sort_keys=True, default=plain_value)


def plain_value(value: object) -> object:
    """What stands in JSON for a value that JSON lacks."""
    return value.tolist() if hasattr(value, "tolist") else repr(value)


def whole_numbers(value: Any, depth: int = 8) -> Any:
    """The value with 6 for each 6.0 in it, because tables and spreadsheets write it so.

    It looks `depth` levels down, so that hostile nesting cannot use up the stack.
    """
    if isinstance(value, Mapping) and depth:
        return {key: whole_numbers(part, depth - 1) for key, part in value.items()}
    if isinstance(value, list | tuple) and depth:
        return [whole_numbers(part, depth - 1) for part in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _adapter(kind: type) -> "TypeAdapter[Any]":
    from pydantic import TypeAdapter

    return TypeAdapter(kind)


_hints: Callable[[type], dict[str, Any]] = cache(typing.get_type_hints)
adapter_for: Callable[[type], "TypeAdapter[Any]"] = cache(_adapter)
