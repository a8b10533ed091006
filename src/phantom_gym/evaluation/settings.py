"""The settings of a run. Each field is a keyword of `evaluate` and a flag of `eval`."""

import math
import os
import secrets
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args
from urllib.parse import urlsplit

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    field_validator,
    model_validator,
)

from phantom_gym.core.errors import UsageError, quote, unknown
from phantom_gym.core.memory import memory_choices, read_memory
from phantom_gym.core.registry import check_seed
from phantom_gym.core.text import file_name
from phantom_gym.models.credentials import scrub
from phantom_gym.models.prices import is_price

MAX_CONCURRENCY = 10_000

_RESERVED_MODEL_ARGS = ("model", "messages", "tools", "stream")
_OTHER_RUN_KEYS = ("players", "scenarios", "suite", "ladders", "entries", "system_prompt_file")
_ALSO_OF_MODELS = ("seed", "temperature", "max_tokens", "base_url", "options")
"""Settings whose names a provider takes too."""

Shapes = Literal["boards", "prompts", "model"]


@dataclass(frozen=True)
class SettingInfo:
    """What the command line and the stored run need to know of a setting."""

    help: str
    shapes: Shapes | None = None
    """Set if it changes results, so that it is stored, and a resumed run must keep it. Those that
    shape `prompts` go to the Dialogue, and those that shape a `model` to its client."""
    flags: tuple[str, ...] = ()
    """Its flags, if they are not the field's name with dashes."""
    metavar: str | None = None
    variable: str | None = None
    """The environment variable that gives its default."""
    example: str | None = None
    """For a setting that is a dict: a value, as JSON."""
    from_file: bool = False
    """Whether the flag names a file that holds the value."""


class RunSettings(BaseModel):
    """A run's settings. Make them with `read`, whose errors are meant for users."""

    model_config = ConfigDict(
        frozen=True, strict=True, allow_inf_nan=False, protected_namespaces=(), defer_build=True
    )

    n: Annotated[
        int | None,
        SettingInfo(
            "The number of boards for each scenario. The default is 1, or 20 if all players "
            "are built in.",
            flags=("-n",),
        ),
    ] = Field(default=None, ge=1)
    rollouts: Annotated[
        int, SettingInfo("How many times each board is played.", flags=("-r", "--rollouts"))
    ] = Field(default=1, ge=1)
    seed: Annotated[
        int, SettingInfo("The seed of the first board. Later boards count up from it.", "boards")
    ] = 0
    options: Annotated[
        dict[str, Any],
        SettingInfo(
            "Set game options, as key=value or JSON. Each applies to the games that have it.",
            "boards",
            flags=("-a", "--options"),
            example='{"max_steps": 30}',
        ),
    ] = {}
    memory: Annotated[
        str | None,
        SettingInfo(
            f"What the model keeps between turns: {memory_choices()}. Give several, "
            "comma-separated, to compare them. The default depends on the game.",
            "prompts",
        ),
    ] = None
    memory_timeout: Annotated[
        float,
        SettingInfo(
            "How long a memory system may take over one turn, without its model's time.",
            metavar="SECONDS",
        ),
    ] = Field(default=300.0, ge=0.01)
    observation: Annotated[
        str, SettingInfo("How the board is shown: text, svg or image.", "prompts")
    ] = "text"
    reward_mode: Annotated[
        str,
        SettingInfo(
            "Which reward is paid: custom (each game's usual one), or openenv (step by "
            "step) in the games that have it.",
            "boards",
        ),
    ] = "custom"
    parallel: Annotated[int, SettingInfo("How many models play at once.")] = Field(default=1, ge=1)
    concurrency: Annotated[
        int | None,
        SettingInfo(
            "How many episodes each player plays at once. The default is 8, or 1 for a plain "
            "Python function."
        ),
    ] = Field(default=None, ge=1, le=MAX_CONCURRENCY)
    base_url: Annotated[
        str | None, SettingInfo("The address of your own model server.", "model", metavar="URL")
    ] = Field(default=None, repr=False)
    temperature: Annotated[
        float | None,
        SettingInfo(
            "The sampling temperature. The default is LLM_TEMPERATURE, or else the provider's.",
            "model",
            variable="LLM_TEMPERATURE",
        ),
    ] = Field(default=None, ge=0)
    max_tokens: Annotated[
        int | None,
        SettingInfo(
            "The most tokens in a reply. The default is LLM_MAX_TOKENS, or else the provider's.",
            "model",
            variable="LLM_MAX_TOKENS",
        ),
    ] = Field(default=None, ge=1)
    model_args: Annotated[
        dict[str, Any],
        SettingInfo(
            "More arguments for LiteLLM, such as reasoning_effort.",
            "model",
            example='{"top_p": 0.9}',
        ),
    ] = Field(default={}, repr=False)
    system_prompt: Annotated[
        str | None,
        SettingInfo(
            "A file whose text goes before the rules in the system prompt.",
            "prompts",
            metavar="FILE",
            from_file=True,
        ),
    ] = None
    tool_calls: Annotated[
        str,
        SettingInfo(
            "How moves are made: native (as tool calls), or text for a model without those.",
            "prompts",
        ),
    ] = "native"
    dry_run: Annotated[
        bool, SettingInfo("Show the first prompt and estimate the cost, and send nothing.")
    ] = False
    max_cost: Annotated[
        float | None, SettingInfo("Stop when the run has cost this many dollars.", metavar="USD")
    ] = Field(default=None, ge=0)
    out: Annotated[Path, SettingInfo("The folder for runs and exports.")] = Path("outputs")
    run_id: Annotated[
        str | None, SettingInfo("The run's name. If that run exists, it is resumed.")
    ] = None
    save: Annotated[bool, SettingInfo("Also append the results to results/RUN_ID.md.")] = False
    trajectory: Annotated[
        bool, SettingInfo("Also write the episodes to trajectories/RUN_ID/MODEL.json.")
    ] = False
    openenv_url: Annotated[
        str | None,
        SettingInfo(
            "Repeat each move on this OpenEnv server, and check that it agrees. The default "
            "is OPENENV_URL.",
            metavar="URL",
            variable="OPENENV_URL",
        ),
    ] = Field(default=None, repr=False)
    scheduler: Annotated[
        str | None, SettingInfo("Play on the Dask cluster at this address.", metavar="ADDRESS")
    ] = None

    @classmethod
    def read(cls, **given: Any) -> Self:
        """Checks the values, and adds the environment's defaults and a run id."""
        for name in given.keys() - cls.model_fields.keys():
            raise UsageError(unknown("setting", name, cls.model_fields))
        values = {name: _plain(name, value) for name, value in given.items()}
        for name in cls.model_fields:
            if values.get(name) is None and (variable := setting_info(name).variable):
                values[name] = _from_variable(name, variable)
        stamp = f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
        values["run_id"] = values.get("run_id") or stamp
        try:
            return cls(**values)
        except ValidationError as invalid:
            error = invalid.errors()[0]
            if error["type"] == "value_error":
                raise UsageError(str(error["ctx"]["error"])) from None
            name = str(error["loc"][0])
            field = cls.model_fields[name]
            got = quote(values[name]) if field.repr else f"a {type(values[name]).__name__}"
            raise UsageError(f"{flags(name)[-1]} must be {_allowed(name)}; got {got}.") from None

    def shaping(self, *parts: Shapes) -> dict[str, Any]:
        """The settings that shape these parts of the results."""
        return {name: getattr(self, name) for name in shaping_names(*parts)}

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

    @field_validator("openenv_url")
    @classmethod
    def _none_if_empty(cls, url: str | None) -> str | None:
        return url or None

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

    @model_validator(mode="after")
    def _model_args(self) -> Self:
        for name in _keys_within(self.model_args):
            if name not in _ALSO_OF_MODELS:
                check_is_no_setting(name, "an argument of the model")
        for name, value in self.model_args.items():
            if name in _RESERVED_MODEL_ARGS:
                raise UsageError(
                    f"--model-args cannot set {name!r}, which Phantom Gym sets. Leave it out."
                )
            if value is not None and (name in ("num_retries", "timeout") or is_price(name)):
                kind = Integral if name == "num_retries" else Real
                if isinstance(value, bool) or not (
                    isinstance(value, kind) and 0 <= float(value) < math.inf
                ):
                    wanted = _KINDS[int if kind is Integral else float]
                    raise UsageError(
                        f"{name} in --model-args must be {wanted}, at least 0; got {quote(value)}."
                    )
        if self.scheduler is not None and self.model_args.get("api_key", "none") != "none":
            raise UsageError(
                "Keys are not sent to a cluster. Drop api_key from --model-args, and set the "
                "provider's variable on each worker."
            )
        return self


_KINDS = {int: "a whole number", float: "a number", dict: "a dict", Path: "a path"}


def setting_info(name: str) -> SettingInfo:
    return next(
        part for part in RunSettings.model_fields[name].metadata if isinstance(part, SettingInfo)
    )


def check_is_no_setting(name: object, taken_for: str) -> None:
    """Refuses a setting of the run that stands among other keys, where it would do nothing."""
    key = str(name).strip().lower().replace("-", "_")
    if key in RunSettings.model_fields or key in _OTHER_RUN_KEYS:
        raise UsageError(
            f"{key} is a setting of the run, and not {taken_for}. Give it as a flag or, in an "
            "experiment file, at the top, above every [heading]."
        )


def shaping_names(*parts: Shapes) -> list[str]:
    return [name for name in RunSettings.model_fields if setting_info(name).shapes in parts]


def flags(name: str) -> tuple[str, ...]:
    return setting_info(name).flags or (f"--{name.replace('_', '-')}",)


def _keys_within(table: Mapping[Any, Any]) -> Iterator[Any]:
    """A table's keys and those of the tables in it, but for a schema's, which are free."""
    for key, value in table.items():
        yield key
        if isinstance(value, Mapping) and key != "properties":
            yield from _keys_within(value)


def _kind(name: str) -> Any:
    """A setting's type, without None."""
    annotation = RunSettings.model_fields[name].annotation
    return dict if setting_info(name).example else (get_args(annotation) or [annotation])[0]


def _allowed(name: str) -> str:
    rules = RunSettings.model_fields[name].metadata
    least, most = (
        [getattr(rule, end) for rule in rules if hasattr(rule, end)] for end in ("ge", "le")
    )
    limits = f" from {least[0]} to {most[0]}" if most else f", at least {least[0]}" if least else ""
    return _KINDS.get(_kind(name), "text") + limits


def _plain(name: str, value: Any) -> Any:
    """Python's own type for a value that stands for one, such as a NumPy number or a path."""
    kind = _kind(name)
    if kind is bool:
        return bool(value)
    if kind is dict and (isinstance(value, Mapping) or not value):
        return dict(value or {})
    if kind is Path and isinstance(value, str | os.PathLike):
        return Path(value)
    if isinstance(value, Real) and not isinstance(value, bool):
        return int(value) if isinstance(value, Integral) else float(value)
    return value


def _from_variable(name: str, variable: str) -> Any:
    if not (text := os.environ.get(variable, "").strip()):
        return None
    try:
        return TypeAdapter(_kind(name)).validate_strings(text)
    except ValidationError:
        raise UsageError(
            f"{variable}, in .env or the environment, must be {_allowed(name)}; got {quote(text)}."
        ) from None
