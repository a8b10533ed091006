"""Loads `.env`, and keeps keys out of everything that is printed or stored."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from phantom_gym.core.errors import UsageError
from phantom_gym.models.litellm_hooks import litellm
from phantom_gym.models.routes import Route

HIDDEN = "HIDDEN"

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

    try:
        values = dotenv_values(Path(".env"), encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(".env is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise UsageError(f"Cannot read .env: {error.strerror}.") from None
    for name, value in values.items():
        if value and not os.environ.get(name):
            os.environ[name] = value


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
        parts = [part for login in _URL_LOGIN.findall(value) for part in login.split(":", 1)[-1:]]
        parts += [
            v for _, query in _URL_QUERY.findall(value) for v in _URL_QUERY_VALUE.findall(query)
        ]
        yield from (*parts, *map(unquote, parts))


def key_variable(route: Route) -> str:
    """The name of the variable that holds the provider's key."""
    company = route.provider.upper().removesuffix("_CHAT")
    stem = company.partition("_")[0]
    in_use = [name for name in os.environ if name.startswith(stem) and name.endswith("_API_KEY")]
    return min(in_use, key=len, default=f"{company}_API_KEY")


def missing_keys(route: Route) -> list[str]:
    """The variables of which the provider needs one, if none is set."""
    variable = key_variable(route)
    if variable in os.environ and not os.environ[variable].strip():
        return [variable] if route.provider != "ollama_chat" else []
    missing = litellm().validate_environment(str(route))["missing_keys"]
    # Other credentials, such as a cloud's, have sources besides the environment.
    return [name for name in missing if name.endswith("_API_KEY")]


def check_key(name: str, route: Route, arguments: Mapping[str, Any]) -> None:
    """Raises UsageError, with the variable's name, if the provider's key is missing."""
    if arguments.get("api_base") or arguments.get("base_url") or "api_key" in arguments:
        return
    if missing := missing_keys(route):
        raise UsageError(
            f"{name} needs a key. Set {' or '.join(missing)} in .env or the environment "
            "(with --scheduler, in each worker's environment)."
        )


def key_arguments(route: Route, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """What a request needs beside `arguments` to pass LiteLLM's check for a key."""
    own_server = arguments.get("api_base") or arguments.get("base_url")
    if own_server and "api_key" not in arguments and not os.environ.get(key_variable(route)):
        return {"api_key": "none"}  # A local server needs none, but clients do.
    return {}
