"""Which provider a model's name stands for."""

from typing import NamedTuple

from phantom_gym.core.errors import UsageError, quote, unknown
from phantom_gym.core.players import BUILT_IN_PLAYERS
from phantom_gym.models.litellm_hooks import litellm


class Route(NamedTuple):
    provider: str
    model: str

    def __str__(self) -> str:
        return f"{self.provider}/{self.model}"


def find_route(name: str, base_url: str | None) -> Route:
    """A name without a provider, at a base URL, is taken to speak OpenAI's protocol."""
    prefix, _, model = name.partition("/")
    if not (model and prefix in litellm().provider_list):
        prefix, model = ("openai", name) if base_url else (_provider_of(name), name)
    # LiteLLM's plain "ollama" flattens the conversation, and has no tool calls.
    return Route("ollama_chat" if prefix == "ollama" else prefix, model)


def _provider_of(name: str) -> str:
    try:
        return str(litellm().get_llm_provider(name)[1])
    except litellm().BadRequestError:
        built_in = unknown("player", name, BUILT_IN_PLAYERS).removesuffix(".")
        raise UsageError(
            f"{built_in}; or a model with its provider, such as openai/gpt-4o-mini or "
            f"ollama/llama3.2. If your own server has {quote(name)}, add --base-url."
        ) from None
