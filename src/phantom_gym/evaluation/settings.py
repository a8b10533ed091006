"""The settings of an evaluation, which `eval` and `evaluate` share."""

import math
import os
import secrets
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral, Real
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from phantom_gym.core.errors import UsageError, quote
from phantom_gym.core.registry import check_seed
from phantom_gym.core.text import file_name
from phantom_gym.models.credentials import scrub
from phantom_gym.models.prices import is_price

MAX_CONCURRENCY = 10_000

_RUNNERS_OWN = ("model", "messages", "tools", "stream", "n")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Each field is a keyword of `evaluate`, and a flag of `eval`."""

    n: int | None = None
    rollouts: int = 1
    seed: int = 0
    options: Mapping[str, Any] = field(default_factory=dict)
    memory: str | None = None
    observation: str = "text"
    reward_mode: str = "custom"
    parallel: int = 1
    concurrency: int = 8
    base_url: str | None = field(default=None, repr=False)
    temperature: float | None = None
    max_tokens: int | None = None
    model_args: Mapping[str, Any] = field(default_factory=dict, repr=False)
    system_prompt: str | None = None
    tool_calls: str = "native"
    max_cost: float | None = None
    out: str | os.PathLike[str] = "outputs"
    run_id: str = ""
    save: bool = False
    trajectory: bool = False
    openenv_url: str | None = field(default=None, repr=False)
    scheduler: str | None = None

    @property
    def folder(self) -> Path:
        return Path(self.out, "runs", self.run_id)

    def completed(self) -> "Settings":
        """With the environment's defaults and a run id. Raises UsageError if a value is wrong."""
        full = replace(
            self,
            seed=check_seed(self.seed),
            observation=str(self.observation).strip().lower(),
            tool_calls=str(self.tool_calls).strip().lower(),
            reward_mode=str(self.reward_mode).strip().lower(),
            temperature=_or_variable(self.temperature, "LLM_TEMPERATURE", float),
            max_tokens=_or_variable(self.max_tokens, "LLM_MAX_TOKENS", int),
            openenv_url=_or_variable(self.openenv_url, "OPENENV_URL", str) or None,
            run_id=self.run_id or f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}",
        )
        full._check()
        return full

    def _check(self) -> None:
        _check_number("-n", self.n, Integral, 1)
        _check_number("--rollouts", self.rollouts, Integral, 1)
        _check_number("--parallel", self.parallel, Integral, 1)
        _check_number("--concurrency", self.concurrency, Integral, 1, MAX_CONCURRENCY)
        _check_number("--max-tokens", self.max_tokens, Integral, 1)
        _check_number("--temperature", self.temperature, Real, 0)
        _check_number("--max-cost", self.max_cost, Real, 0)
        _check_url("--base-url", self.base_url)
        for name, value in (("options", self.options), ("model_args", self.model_args)):
            if not isinstance(value, Mapping):
                raise UsageError(f"{name} must be a dict; got a {type(value).__name__}.")
        for name in _RUNNERS_OWN:
            if name in self.model_args:
                raise UsageError(f"--model-args cannot set {name!r}, which the runner decides.")
        retries = self.model_args.get("num_retries")
        _check_number("num_retries in --model-args", retries, Integral, 0)
        for name in ("timeout", *filter(is_price, self.model_args)):
            _check_number(f"{name} in --model-args", self.model_args.get(name), Real, 0)
        if self.scheduler is not None and "api_key" in self.model_args:
            raise UsageError(
                "Keys are not sent to a cluster. Drop api_key from --model-args, and set the "
                "provider's variable on each worker."
            )
        if self.run_id != file_name(str(self.run_id)):
            raise UsageError(
                "--run-id names a folder: use up to 100 letters, digits, '-', '_' and '.', as in "
                f"{file_name(str(self.run_id))!r}; got {quote(self.run_id)}."
            )


def _or_variable(given: Any, variable: str, kind: Callable[[str], Any]) -> Any:
    text = os.environ.get(variable, "").strip()
    if given is not None or not text:
        return given
    try:
        return kind(text)
    except ValueError:
        wanted = "a whole number" if kind is int else "a number"
        raise UsageError(
            f"{variable}, in .env or the environment, must be {wanted}; got {quote(text)}."
        ) from None


def _check_number(name: str, value: Any, kind: Any, least: int, most: float = math.inf) -> None:
    if value is None:
        return
    is_number = isinstance(value, kind) and not isinstance(value, bool)
    if not (is_number and least <= value <= most and value != math.inf):
        wanted = "a whole number" if kind is Integral else "a number"
        limit = "" if most == math.inf else f" to {most}"
        raise UsageError(f"{name} must be {wanted} from {least}{limit}; got {quote(value)}.")


def _check_url(name: str, url: str | None) -> None:
    if url is None:
        return
    try:
        parts = urlsplit(url)
        is_web = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_web = False
    if not is_web:
        shown = scrub(str(url).rpartition("@")[2].partition("?")[0])
        raise UsageError(f"{name} must be like http://127.0.0.1:8080/v1; got {quote(shown)}.")
    if "@" in parts.netloc:
        raise UsageError(
            f"{name} cannot hold a login, which LiteLLM does not send. Put a key in .env, or a "
            "header in extra_headers of --model-args."
        )
