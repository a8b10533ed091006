"""Loads `.env`, finds keys, and keeps them out of everything that is printed or stored."""

import logging
import os
import re
from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from io import StringIO
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from phantom_gym.core.errors import UsageError
from phantom_gym.models.routes import Route, litellm

_log = logging.getLogger(__name__)

HIDDEN = "HIDDEN"

_AZURE_SIGN_IN = "AZURE_AD_TOKEN AZURE_CLIENT_ID AZURE_USERNAME"
_KEY_VARIABLES = {
    "anthropic": "ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN ANTHROPIC_FEDERATION_RULE_ID",
    "azure": f"AZURE_API_KEY AZURE_OPENAI_API_KEY AZURE_OPENAI_AD_TOKEN {_AZURE_SIGN_IN}",
    "azure_ai": f"AZURE_AI_API_KEY {_AZURE_SIGN_IN}",
    "bedrock": "AWS_BEARER_TOKEN_BEDROCK AWS_ACCESS_KEY_ID AWS_PROFILE",
    "cohere": "COHERE_API_KEY CO_API_KEY",
    "cometapi": "COMETAPI_KEY",
    "gemini": "GEMINI_API_KEY GOOGLE_API_KEY PALM_API_KEY",
    "huggingface": "HF_TOKEN HUGGINGFACE_API_KEY",
    "openai": "OPENAI_API_KEY",
    "openrouter": "OPENROUTER_API_KEY OR_API_KEY",
    "replicate": "REPLICATE_API_KEY REPLICATE_API_TOKEN",
    "vertex_ai": "GOOGLE_APPLICATION_CREDENTIALS VERTEXAI_CREDENTIALS",
}
"""The variables that LiteLLM reads only as it sends a request, the usual one first.

Other providers read PROVIDER_API_KEY, or variables that LiteLLM's `get_llm_provider` looks up.
"""
_OWN_SIGN_IN = (
    *("bedrock", "sagemaker", "vertex_ai", "databricks", "watsonx", "oci", "sap", "gigachat"),
    *("github_copilot", "chatgpt"),
)
"""Providers whose clients also find credentials in files, in a machine's role or by a login."""
_CREDENTIAL_ARGUMENTS = {"api_key", "azure_ad_token", "azure_ad_token_provider", "client_secret"}

_SECRET_NAME = re.compile(
    r"(key|key_id|token|secret|password|credentials|authorization|headers)$", re.IGNORECASE
)
_URL_LOGIN = re.compile(r"(?<=://)([^/\s]+)(?=@)")
_URL_QUERY_VALUE = re.compile(r"(?<==)([^&\s\"']+)")
_URL_QUERY = re.compile(r"(://[^?\s]+)(\?\S+)")
_SHORTEST_KEY = 6  # Hiding a stand-in such as "x" wherever it occurs would garble a message.


def load_env_file() -> None:
    """Reads `.env` in the working folder. The environment wins, and an empty value is none."""
    from dotenv import dotenv_values
    from dotenv.parser import parse_stream

    readable = []
    for entry in parse_stream(StringIO(_read_env_file())):
        text, line = entry.original
        if entry.error or (entry.key and (entry.value is None or "=" in entry.key)):
            line += text.removesuffix(text.lstrip()).count("\n")  # Blank lines come with it.
            _log.warning(".env, line %d, is skipped: write NAME=value, and close any quote.", line)
        else:
            readable.append(text)
    for name, value in dotenv_values(stream=StringIO("".join(readable))).items():
        if value and not os.environ.get(name):
            os.environ[name] = value


def _read_env_file() -> str:
    path = Path(".env")
    try:
        if not path.exists() or path.is_dir():  # A virtual environment may have that name.
            return ""
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise UsageError(f"Cannot read .env: {error.strerror}.") from None
    if wrong := re.search("[\0\ufffd]", text):
        line = text.count("\n", 0, wrong.start()) + 1
        raise UsageError(
            f".env is not UTF-8 text at line {line}. Retype that line in an editor, and save the "
            "file as UTF-8. (Windows PowerShell's > and >> write UTF-16.)"
        )
    return text


def without_keys(value: Any, secret: bool = False) -> Any:
    """Settings as they may be stored or printed."""
    if isinstance(value, Mapping):
        return {
            name: without_keys(member, secret or bool(_SECRET_NAME.search(str(name))))
            for name, member in value.items()
        }
    if isinstance(value, list | tuple):
        return [without_keys(member, secret) for member in value]
    if isinstance(value, str):
        return HIDDEN if secret else scrub(value)
    return value


def scrub(text: str, *settings: Any) -> str:
    """Hides the logins and queries of URLs, and each key in the environment or in `settings`."""
    keys = {key for key in _keys_in([os.environ, *settings]) if len(key) >= _SHORTEST_KEY}
    for key in sorted(keys, key=len, reverse=True):
        text = text.replace(key, HIDDEN)
    text = _URL_QUERY.sub(lambda url: url[1] + _URL_QUERY_VALUE.sub(HIDDEN, url[2]), text)
    return _URL_LOGIN.sub(HIDDEN, text)


def _keys_in(value: Any, secret: bool = False) -> Iterator[str]:
    if isinstance(value, Mapping):
        for name, member in value.items():
            yield from _keys_in(member, secret or bool(_SECRET_NAME.search(str(name))))
    elif isinstance(value, list | tuple):
        for member in value:
            yield from _keys_in(member, secret)
    elif isinstance(value, str) and secret:
        yield from (value.strip(), value.strip().rpartition(" ")[2])  # As in "Bearer KEY".
    elif isinstance(value, str):
        parts = [login.split(":", 1)[-1] for login in _URL_LOGIN.findall(value)]
        for _, query in _URL_QUERY.findall(value):
            parts += _URL_QUERY_VALUE.findall(query)
        yield from (*parts, *map(unquote, parts))


def key_variable(route: Route) -> str:
    """The name of the variable that holds the provider's key, or that should."""
    company = route.provider.removesuffix("_chat")
    names = _KEY_VARIABLES.get(company, f"{company.upper()}_API_KEY").split()
    return next(filter(_is_set, names), names[0])


def check_key(name: str, route: Route, arguments: Mapping[str, Any]) -> None:
    """Raises UsageError, which names what is missing, if no request could be authorised."""
    where = "in .env or the environment (with --scheduler, in each worker's environment)"
    if route.provider.startswith("vertex_ai") and not _has_google_sdk():
        raise UsageError(
            f"{name} needs Google Cloud's SDK. Install it: pip install 'litellm[google]'."
        )
    if arguments.get("api_base"):
        return
    if route.provider == "azure" and not _is_set("AZURE_API_BASE"):
        raise UsageError(
            f"{name} needs the address of your Azure resource. Set AZURE_API_BASE {where}, "
            "or give --base-url."
        )
    if not _has_credentials(route, arguments) and _needs_key(route):
        raise UsageError(f"{name} needs a key. Set {key_variable(route)} {where}.")


def key_arguments(route: Route, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """A stand-in for a missing key. Without one, LiteLLM fails or sends OpenAI's key instead."""
    if _has_credentials(route, arguments):
        return {}
    is_exposed = "api_base" in arguments or route.provider in litellm().openai_compatible_providers
    return {"api_key": "none"} if is_exposed else {}


def find_key(route: Route, arguments: Mapping[str, Any]) -> str:
    """The key for a provider that takes a plain one, or an empty string."""
    key = arguments.get("api_key") or os.environ.get(key_variable(route))
    return str(key or _found(route, arguments)).strip()


def has_own_sign_in(route: Route) -> bool:
    return route.provider.startswith(_OWN_SIGN_IN)


def _is_set(variable: str) -> bool:
    return bool(os.environ.get(variable, "").strip())


def _has_credentials(route: Route, arguments: Mapping[str, Any]) -> bool:
    """Whether LiteLLM has something to authorise a request with, or a search of its own for it."""
    if has_own_sign_in(route) or arguments.keys() & _CREDENTIAL_ARGUMENTS:
        return True
    return _is_set(key_variable(route)) or bool(_found(route, arguments))


def _found(route: Route, arguments: Mapping[str, Any]) -> str:
    """The key that LiteLLM finds under a name of its own, or makes up for a local server."""
    if route.provider in _KEY_VARIABLES:
        return ""
    key = litellm().get_llm_provider(str(route), api_base=arguments.get("api_base"))[2]
    return str(key or "").strip()


def _needs_key(route: Route) -> bool:
    """Whether the provider is known to refuse a request without a key. If not, it is asked."""
    if route.provider == "openai" and _is_set("OPENAI_IDENTITY_PROVIDER_ID"):
        return False  # A workload identity, which LiteLLM uses only at OpenAI's own address.
    if route.provider in _KEY_VARIABLES:
        return True
    missing = litellm().validate_environment(str(route))["missing_keys"]
    is_blank = key_variable(route) in os.environ and route.provider != "ollama_chat"
    return is_blank or any(name.endswith("_API_KEY") for name in missing)


def _has_google_sdk() -> bool:
    return bool(find_spec("google") and find_spec("google.auth"))
