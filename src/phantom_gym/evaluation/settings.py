"""The settings of a run. Each field is a keyword of `evaluate` and a flag of `eval`."""

import math
import os
import secrets
import time
from collections.abc import Iterable, Iterator, Mapping
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Self, get_args, get_origin
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, field_validator

from phantom_gym.core.errors import UsageError, quote, unknown
from phantom_gym.core.memory import memory_choices, read_memory
from phantom_gym.core.registry import check_seed
from phantom_gym.core.text import file_name
from phantom_gym.models.credentials import scrub
from phantom_gym.models.prices import is_price

MAX_CONCURRENCY = 10_000

# These change results, so they are stored, and a resumed run must keep them.
BOARD_SETTINGS = ("seed", "options", "reward_mode")
PROMPT_SETTINGS = ("memory", "observation", "system_prompt", "tool_calls")
MODEL_SETTINGS = ("base_url", "temperature", "max_tokens", "model_args")

_SHORT_FLAGS = {"n": ("-n",), "rollouts": ("-r", "--rollouts"), "options": ("-a", "--options")}
_VARIABLES = {
    "temperature": "LLM_TEMPERATURE",
    "max_tokens": "LLM_MAX_TOKENS",
    "openenv_url": "OPENENV_URL",
}
_KINDS = {int: "a whole number", float: "a number", dict: "a dict", Path: "a path"}
_RESERVED_MODEL_ARGS = ("model", "messages", "tools", "stream")
_OTHER_RUN_KEYS = ("players", "scenarios", "suite", "ladders", "entries", "system_prompt_file")
_ALSO_OF_MODELS = ("seed", "temperature", "max_tokens", "base_url", "options")
"""Settings whose names a provider takes too."""


def _setting(default: Any, help_text: str, **rules: Any) -> Any:
    """`rules` are pydantic's. `repr=False` marks a value that may hold a key."""
    return Field(default, description=help_text, **rules)


class RunSettings(BaseModel):
    """A run's settings. Make them with `read`, whose errors are meant for users."""

    model_config = ConfigDict(
        frozen=True, strict=True, allow_inf_nan=False, protected_namespaces=(), defer_build=True
    )

    n: int | None = _setting(
        None,
        "The number of boards for each scenario. The default is 1, or 20 if all players are "
        "built in.",
        ge=1,
    )
    rollouts: int = _setting(1, "How many times each board is played.", ge=1)
    seed: int = _setting(0, "The seed of the first board. Later boards count up from it.")
    options: dict[str, Any] = _setting(
        {}, "Set game options, as key=value or JSON. Each applies to the games that have it."
    )
    memory: str | None = _setting(
        None,
        f"What the model keeps between turns: {memory_choices()}. Give several, "
        "comma-separated, to compare them. The default depends on the game.",
    )
    memory_timeout: float = _setting(
        300.0, "How long a memory system may take over one turn, without its model's time.", ge=0.01
    )
    observation: str = _setting("text", "How the board is shown: text, svg or image.")
    reward_mode: str = _setting(
        "custom",
        "Which reward is paid: custom (each game's usual one), or openenv (step by step) in the "
        "games that have it.",
    )
    parallel: int = _setting(1, "How many models play at once.", ge=1)
    concurrency: int | None = _setting(
        None,
        "How many episodes each player plays at once. The default is 8, or 1 for a plain Python "
        "function.",
        ge=1,
        le=MAX_CONCURRENCY,
    )
    base_url: str | None = _setting(None, "The address of your own model server.", repr=False)
    temperature: float | None = _setting(
        None,
        "The sampling temperature. The default is LLM_TEMPERATURE, or else the provider's.",
        ge=0,
    )
    max_tokens: int | None = _setting(
        None,
        "The most tokens in a reply. The default is LLM_MAX_TOKENS, or else the provider's.",
        ge=1,
    )
    model_args: dict[str, Any] = _setting(
        {}, "More arguments for LiteLLM, such as reasoning_effort.", repr=False
    )
    system_prompt: str | None = _setting(
        None, "A file whose text goes before the rules in the system prompt."
    )
    tool_calls: str = _setting(
        "native", "How moves are made: native (as tool calls), or text for a model without those."
    )
    dry_run: bool = _setting(
        False, "Show the first prompt and estimate the cost, and send nothing."
    )
    max_cost: float | None = _setting(None, "Stop when the run has cost this many dollars.", ge=0)
    out: Path = _setting(Path("outputs"), "The folder for runs and exports.")
    run_id: str | None = _setting(None, "The run's name. If that run exists, it is resumed.")
    save: bool = _setting(False, "Also append the results to results/RUN_ID.md.")
    trajectory: bool = _setting(False, "Also write the episodes to trajectories/RUN_ID/MODEL.json.")
    openenv_url: str | None = _setting(
        None,
        "Repeat each move on this OpenEnv server, and check that it agrees. The default is "
        "OPENENV_URL.",
        repr=False,
    )
    scheduler: str | None = _setting(None, "Play on the Dask cluster at this address.")

    @classmethod
    def read(cls, **given: Any) -> Self:
        """Checks the values, and adds the environment's defaults and a run id."""
        for name in given.keys() - cls.model_fields.keys():
            raise UsageError(unknown("setting", name, cls.model_fields))
        values = {name: _plain(name, value) for name, value in given.items()}
        values |= {name: _from_variable(name) for name in _VARIABLES if values.get(name) is None}
        values["openenv_url"] = values["openenv_url"] or None
        stamp = f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
        values["run_id"] = values.get("run_id") or stamp
        try:
            settings = cls(**values)
        except ValidationError as invalid:
            error = invalid.errors()[0]
            if error["type"] == "value_error":
                raise UsageError(str(error["ctx"]["error"])) from None
            name = str(error["loc"][0])
            field = cls.model_fields[name]
            got = quote(values[name]) if field.repr else f"a {type(values[name]).__name__}"
            raise UsageError(f"{flags(name)[-1]} must be {_allowed(name)}; got {got}.") from None
        _check_model_args(settings.model_args, on_cluster=settings.scheduler is not None)
        return settings

    def pick(self, names: Iterable[str]) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names}

    @property
    def at_once(self) -> int:
        return self.concurrency or 8

    @property
    def folder(self) -> Path:
        return self.out / "runs" / str(self.run_id)

    @field_validator("seed", mode="before")
    @classmethod
    def _seed(cls, seed: Any) -> int:
        return check_seed(seed)

    @field_validator("observation", "reward_mode", "tool_calls", mode="before")
    @classmethod
    def _word(cls, word: Any) -> str:
        return str(word).strip().lower()

    @field_validator("memory", mode="before")
    @classmethod
    def _memory(cls, memory: Any) -> str | None:
        return None if memory is None else str(read_memory(memory))

    @field_validator("run_id")
    @classmethod
    def _run_id(cls, name: str) -> str:
        if name != file_name(name):
            raise UsageError(
                "--run-id names a folder: use up to 100 letters, digits, '-', '_' and '.', as in "
                f"{file_name(name)!r}; got {quote(name)}."
            )
        return name

    @field_validator("base_url")
    @classmethod
    def _base_url(cls, url: str | None) -> str | None:
        if url is None:
            return None
        try:
            parts = urlsplit(url)
            is_web = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_web = False
        if not is_web:
            shown = quote(scrub(url.rpartition("@")[2].partition("?")[0]))
            raise UsageError(f"--base-url must be like http://127.0.0.1:8080/v1; got {shown}.")
        if "@" in parts.netloc:
            raise UsageError(
                "--base-url cannot hold a login, which LiteLLM does not send. Put a key in .env, "
                "or a header in extra_headers of --model-args."
            )
        return url


def flags(name: str) -> tuple[str, ...]:
    return _SHORT_FLAGS.get(name, (f"--{name.replace('_', '-')}",))


def as_key(name: object) -> str:
    """Keys are read in any letter case, and with dashes as the flags have them."""
    return str(name).strip().lower().replace("-", "_")


def check_is_no_setting(name: object, taken_for: str) -> None:
    """Refuses a setting of the run that stands among other keys, where it would do nothing."""
    if (key := as_key(name)) in (*RunSettings.model_fields, *_OTHER_RUN_KEYS):
        raise UsageError(
            f"{key} is a setting of the run, and not {taken_for}. Give it as a flag or, in an "
            "experiment file, at the top, above every [heading]."
        )


def _check_model_args(arguments: Mapping[str, Any], on_cluster: bool) -> None:
    for name in _keys_within(arguments):
        if name not in _ALSO_OF_MODELS:
            check_is_no_setting(name, "an argument of the model")
    for name, value in arguments.items():
        if name in _RESERVED_MODEL_ARGS:
            raise UsageError(
                f"--model-args cannot set {name!r}, which Phantom Gym sets. Leave it out."
            )
        if value is not None and (name in ("num_retries", "timeout") or is_price(name)):
            kind, number = (int if name == "num_retries" else float), _plain_number(value)
            if type(number) not in (int, kind) or not 0 <= number < math.inf:
                raise UsageError(
                    f"{name} in --model-args must be {_KINDS[kind]}, at least 0; "
                    f"got {quote(value)}."
                )
    if on_cluster and arguments.get("api_key", "none") != "none":
        raise UsageError(
            "Keys are not sent to a cluster. Drop api_key from --model-args, and set the "
            "provider's variable on each worker."
        )


def _keys_within(table: Mapping[Any, Any]) -> Iterator[Any]:
    """A table's keys and those of the tables in it, but for a schema's, which are free."""
    for key, value in table.items():
        yield key
        if isinstance(value, Mapping) and key != "properties":
            yield from _keys_within(value)


def _kind(name: str) -> Any:
    """A setting's type, without None."""
    annotation = RunSettings.model_fields[name].annotation
    return dict if get_origin(annotation) is dict else (get_args(annotation) or [annotation])[0]


def _allowed(name: str) -> str:
    rules = RunSettings.model_fields[name].metadata
    limits = [getattr(rule, end) for end in ("ge", "le") for rule in rules if hasattr(rule, end)]
    words = ("", ", at least {}", " from {} to {}")[len(limits)]
    return _KINDS.get(_kind(name), "text") + words.format(*limits)


def _plain(name: str, value: Any) -> Any:
    """Python's own type for a value that stands for one, such as a NumPy number or a path."""
    kind = _kind(name)
    if kind is bool:
        return bool(value)
    if kind is dict and (isinstance(value, Mapping) or not value):
        return dict(value or {})
    if kind is Path and isinstance(value, str | os.PathLike):
        return Path(value)
    return _plain_number(value)


def _plain_number(value: Any) -> Any:
    if isinstance(value, Real) and not isinstance(value, bool):
        return int(value) if isinstance(value, Integral) else float(value)
    return value


def _from_variable(name: str) -> Any:
    text = os.environ.get(_VARIABLES[name], "").strip()
    try:
        return TypeAdapter(_kind(name)).validate_strings(text) if text else None
    except ValidationError:
        raise UsageError(
            f"{_VARIABLES[name]}, in .env or the environment, must be {_allowed(name)}; "
            f"got {quote(text)}."
        ) from None
