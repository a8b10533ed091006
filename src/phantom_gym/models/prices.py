"""What a reply used, and what it cost."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from phantom_gym.models.litellm_hooks import litellm
from phantom_gym.models.routes import Route


class Price(NamedTuple):
    """US dollars a token."""

    prompt: float
    completion: float

    def of(self, prompt_tokens: float, completion_tokens: float) -> float:
        return self.prompt * prompt_tokens + self.completion * completion_tokens


def find_price(route: Route, model_args: Mapping[str, Any]) -> Price | None:
    """From the model's arguments, or else from the list that LiteLLM ships."""
    listed = litellm().model_cost
    for prices in (model_args, listed.get(str(route), {}), listed.get(route.model, {})):
        found: list[Any] = [prices.get(f"{side}_cost_per_token") for side in ("input", "output")]
        same_provider = prices.get("litellm_provider", route.provider).startswith(route.provider)
        if None not in found and same_provider:
            return Price(*found)
    return None


def listed_cost(route: Route, usage: Any) -> float:
    """A reply's cost by LiteLLM's list, which knows cache discounts and long-prompt rates."""
    parts = litellm().cost_per_token(
        model=route.model,
        custom_llm_provider=route.provider,
        prompt_tokens=usage.prompt_tokens,
        completion_tokens=usage.completion_tokens,
        usage_object=usage,
    )
    return float(sum(parts))


def read_usage(answer: Mapping[str, Any]) -> dict[str, Any]:
    """The token counts of a chat completion in OpenAI's form."""
    usage = answer.get("usage") or {}
    return {name: usage.get(name) or 0 for name in ("prompt_tokens", "completion_tokens")}


def priced_usage(route: Route, arguments: Mapping[str, Any], response: Any) -> dict[str, Any]:
    """`read_usage` of LiteLLM's response, with its `cost` if a price is known."""
    usage = read_usage(response.model_dump(exclude_none=True, warnings=False))
    if (price := find_price(route, arguments)) is not None:
        usage["cost"] = cost = price.of(**usage)
        if cost and "input_cost_per_token" not in arguments:
            with suppress(Exception):  # Then the plain rates stand.
                usage["cost"] = listed_cost(route, response.usage) or cost
    return usage
