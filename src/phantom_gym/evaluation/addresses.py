"""Keeps the user's keys from the addresses in runs and experiment files, which anyone can write."""

import json
import logging
import os
import re
from collections.abc import Mapping
from typing import Any

from phantom_gym.core.errors import UsageError, quote
from phantom_gym.core.text import one_line
from phantom_gym.models.credentials import HIDDEN, scrub, without_keys
from phantom_gym.models.routes import find_route

_log = logging.getLogger(__name__)

_ADDRESS_ARGUMENTS = ("api_base", "base_url")
_PLAIN_ARGUMENTS = frozenset(
    {"reasoning_effort", "reasoning", "thinking", "think", "enable_thinking", "include_reasoning"}
    | {"verbosity", "stop", "logit_bias", "logprobs", "response_format", "format", "modalities"}
    | {"tool_choice", "parallel_tool_calls", "chat_template_kwargs", "extra_body", "provider"}
    | {"safety_settings", "service_tier", "speed", "inference_geo", "store", "user", "api_key"}
    | {"cache_control", "prompt_cache_key", "prompt_cache_retention", "keep_alive", "streaming"}
    | {"stream_options", "drop_params", "allowed_openai_params", "api_version"}
)
"""Beside numbers, what a file may set. LiteLLM has too many ways to name a host to list those."""
_ROUTING = re.compile(
    r'://|os\.environ|(base|url|uri|endpoint|host|proxy|proxies|region_name|location|headers)": ',
    re.IGNORECASE,
)
_REGION_ARGUMENTS = ("aws_region_name", "vertex_location", "vertex_project")
_PLAIN_NAME = re.compile(r"(?!.*(//|\.\.|os\.environ|arn:(?![\w-]+:[\w-]+:[\w-]+:)))[\w .:@/+=-]+")
"""Hugging Face takes a URL for a model's name, and Bedrock makes a host of an ARN's region."""
_ONE_KEY_PROVIDERS = ("openai", "hosted_vllm", "lm_studio", "llamafile", "ollama_chat")
"""Given `api_key`, these look for no other credentials."""


def address_of(settings: Mapping[str, Any]) -> Any:
    """The server that a model's settings name, or None for its provider's own."""
    arguments = settings.get("model_args") or {}
    return arguments.get("api_base") or settings.get("base_url") or arguments.get("base_url")


def safe_settings(
    model: str, from_file: Mapping[str, Any], from_user: Mapping[str, Any]
) -> dict[str, Any]:
    """The `base_url` and `model_args` to ask a model with: the file's, with the user's over them.

    Both mappings may hold those two. `from_user` also holds `model` if the user named the model.
    An address that only the file names gets no key but the file's own. If that is not sure, or
    the file could steer a request in another way, it raises UsageError.
    """
    given = dict(from_user.get("model_args") or {})
    stored = {
        name: value
        for name, value in (from_file.get("model_args") or {}).items()
        if name not in given and name not in _ADDRESS_ARGUMENTS
    }
    if model != from_user.get("model") and not _PLAIN_NAME.fullmatch(model):
        raise UsageError(
            f"The file names the model {quote(scrub(model))}, which could send your key to "
            "another address. If you trust it, name it yourself with -m."
        )
    if doubtful := {name: value for name, value in stored.items() if not _is_plain(name, value)}:
        raise UsageError(
            f"The file's model_args for {one_line(model)} could send your key to another address. "
            f"If you trust them, give them yourself in --model-args: "
            f"{json.dumps(without_keys(doubtful), default=str)}"
        )
    settings = {"base_url": address_of(from_user), "model_args": stored | given}
    if settings["base_url"]:
        _log.warning("%s", one_line(f"{model} is asked at {scrub(str(settings['base_url']))}."))
    elif address := address_of(from_file):
        where = scrub(str(address))
        if (
            find_route(model, where).provider not in _ONE_KEY_PROVIDERS
            or not all(_is_plain(*argument) for argument in given.items())
            or "api_key" in given
            or os.environ.get("OPENAI_CUSTOM_HEADERS")
        ):
            raise UsageError(
                one_line(
                    f"{model} would be asked at {where}, and only the file names that address. "
                    f"If you trust it with your key, name it yourself: --base-url {where}"
                )
            )
        # Any key here is the file's own: one that names the environment was refused above.
        key = stored.get("api_key")
        is_own = isinstance(key, str) and key.strip() and HIDDEN not in key
        _log.warning(
            "%s is asked at %s, with %s, as only the file names that address. To send your "
            "key there, name it with --base-url.",
            one_line(model),
            one_line(where),
            "the file's own key" if is_own else "no key",
        )
        arguments = stored | given | {"api_key": key if is_own else "none"}
        settings = {"base_url": address, "model_args": arguments}
    return settings


def _is_plain(name: str, value: Any) -> bool:
    """Whether an argument can neither name a host nor fetch a secret."""
    if value is None or (isinstance(value, int | float) and name != "ssl_verify"):
        return True
    if name in _REGION_ARGUMENTS:
        return bool(re.fullmatch(r"[a-z0-9-]+", str(value)))
    return name in _PLAIN_ARGUMENTS and not _ROUTING.search(json.dumps(value, default=str))
