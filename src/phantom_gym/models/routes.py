"""Which provider a model's name stands for, by LiteLLM, which loads only when it is needed."""

import os
import re
from functools import cache
from importlib import import_module
from threading import Lock
from typing import Any, NamedTuple

from phantom_gym.core.errors import UsageError, quote, unknown
from phantom_gym.core.players import BUILT_IN_PLAYERS

_OFFLINE = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_MODE": "PRODUCTION",  # Or it loads a .env from some folder above its own.
}
_loading = Lock()

OPENAI_COMPATIBLE = ("openai", "hosted_vllm", "lm_studio")
"""The providers that, with a base URL, name a server of the user's with OpenAI's protocol."""
_OLLAMAS_PORT = re.compile(r"\w+://[^/]+:11434(/|$)")


@cache
def litellm() -> Any:
    """LiteLLM, with the lists that it ships in place of those that it would download."""
    with _loading:
        added = {name: value for name, value in _OFFLINE.items() if name not in os.environ}
        os.environ.update(added)
        try:
            import_module("litellm.anthropic_beta_headers_manager").reload_beta_headers_config()
        finally:
            for name in added:
                del os.environ[name]
    module: Any = import_module("litellm")
    module.suppress_debug_info = True  # Or each failed try prints a banner among the results.
    return module


class Route(NamedTuple):
    provider: str
    model: str

    def __str__(self) -> str:
        return f"{self.provider}/{self.model}"


def find_route(name: str, base_url: str | None) -> Route:
    """A name without a provider, at a base URL, is Ollama's by its port, or else OpenAI's."""
    prefix, _, model = name.partition("/")
    if not (model and prefix in litellm().provider_list):
        # Through OpenAI's protocol, Ollama would drop messages from a full window unnoticed.
        own_server = "ollama" if _OLLAMAS_PORT.match(base_url or "") else "openai"
        prefix, model = own_server if base_url else _provider_of(name), name
    # LiteLLM's plain "ollama" flattens the conversation, and has no tool calls.
    return Route("ollama_chat" if prefix == "ollama" else prefix, model)


def _provider_of(name: str) -> str:
    try:
        return str(litellm().get_llm_provider(name)[1])
    except litellm().BadRequestError:
        built_in = unknown("player", name, BUILT_IN_PLAYERS).removesuffix(".")
        raise UsageError(
            f"{built_in}; or a model with its provider, such as openai/gpt-5.4-mini or "
            f"ollama/llama3.1. If your own server has {quote(name)}, add --base-url."
        ) from None


def api_base(route: Route, base_url: str) -> str:
    """The address as LiteLLM takes it: without the part of the path that LiteLLM adds."""
    base, mark, query = base_url.partition("?")
    base = re.sub(r"(/chat/completions|/responses|/messages|/api/chat)?/*$", "", base, count=1)
    if route.provider in ("ollama_chat", "anthropic"):
        base = base.removesuffix("/v1")
    return base + mark + query


def how_to_find(route: Route, url: str) -> str:
    """What to check when the server knows no such model or path."""
    if url.partition("?")[0].endswith("/responses"):
        return "This model, with these settings, needs a server that has OpenAI's Responses API."
    if route.provider == "ollama_chat":
        return (
            f"Run `ollama pull {route.model}`. If the server is not Ollama, leave out ollama/ "
            "from the name."
        )
    if route.provider in OPENAI_COMPATIBLE:
        return "Check the name and --base-url (an OpenAI-compatible one usually ends in /v1)."
    return "Check the name, and --base-url if you gave one."
