"""What a reply used, and what it cost."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from phantom_gym.core.text import one_line
from phantom_gym.models.routes import Route, litellm

_PLAIN_RATES = ("input_cost_per_token", "output_cost_per_token")
_RATE = re.compile(
    r"(input_cost_per_token|output_cost_per_(reasoning_)?token"
    r"|cache_(read|creation)_input_token_cost)(_\w+)?"
)
_TOO_LARGE = 1e9  # No reply has that many tokens, or costs that many dollars.
_LONGEST_MODEL_ID = 200


class Price(NamedTuple):
    """What a model charges. `prompt` and `completion` are its plain US dollars a token."""

    prompt: float
    completion: float
    listing: Mapping[str, Any]
    """The model's entry in LiteLLM's list, with the user's prices written over it."""
    route: Route
    tier: str | None
    """The service tier that requests ask for."""

    def of(self, prompt_tokens: float, completion_tokens: float) -> float:
        """A rough cost, with no cache and no long-prompt rate."""
        return self.prompt * prompt_tokens + self.completion * completion_tokens

    def of_reply(self, usage: Mapping[str, Any], report: Mapping[str, Any] | None = None) -> float:
        """The cost of one reply's `usage`. `report` is the provider's own account of it."""
        written = usage.get("cache_write_tokens", 0)
        details = {"cached_tokens": usage.get("cached_tokens", 0), "cache_write_tokens": written}
        spans = _at(report, "prompt_tokens_details", "cache_creation_token_details")
        if for_an_hour := min(written, _count(spans, "ephemeral_1h_input_tokens")):
            details["cache_creation_token_details"] = {
                "ephemeral_1h_input_tokens": for_an_hour,
                "ephemeral_5m_input_tokens": written - for_an_hour,
            }
        counts = litellm().Usage(
            prompt_tokens=usage["prompt_tokens"],
            completion_tokens=usage["completion_tokens"],
            reasoning_tokens=usage.get("reasoning_tokens"),
            prompt_tokens_details=details,
            # Anthropic charges more for fast replies, and for those kept in one region.
            **{name: text for name in ("speed", "inference_geo") if (text := _text(report, name))},
        )
        served = _text(report, "service_tier")
        parts = litellm().cost_per_token(
            model=self.route.model,
            custom_llm_provider=self.route.provider,
            usage_object=counts,
            # LiteLLM writes "auto" where Groq names no tier.
            service_tier=self.tier if served in (None, "auto") else served,
            requested_model_info_override=self.listing,  # Or it may ask a server about the model.
        )
        return float(sum(parts))


def is_price(name: str) -> bool:
    """Whether a key of `--model-args` is a price a token. None is sent to the provider."""
    return bool(_RATE.fullmatch(name))


def find_price(route: Route, model_args: Mapping[str, Any]) -> Price | None:
    """The prices in the model's arguments, completed from the list that LiteLLM ships."""
    given = _given_prices(model_args)
    # A whole price of the user's may be another seller's, to whom no listed rate applies.
    listed = {} if all(name in given for name in _PLAIN_RATES) else _listed(route)
    listing = _overwritten(listed, given)
    if bands := listed.get("tiered_pricing"):  # Rates by the prompt's length, shortest first.
        listing["tiered_pricing"] = [_overwritten(band, given) for band in bands]
        listing = listing["tiered_pricing"][0] | listing
    tier = _text(model_args, "service_tier")
    prompt, completion = (listing.get(f"{name}_{tier}", listing.get(name)) for name in _PLAIN_RATES)
    if prompt is None or completion is None:
        return None
    return Price(prompt, completion, listing, route, tier)


def _given_prices(model_args: Mapping[str, Any]) -> dict[str, Any]:
    return {name: rate for name, rate in model_args.items() if rate is not None and is_price(name)}


def _listed(route: Route) -> Mapping[str, Any]:
    for name in (str(route), route.model):
        entry: Mapping[str, Any] = litellm().model_cost.get(name, {})
        if entry.get("litellm_provider", "").startswith(route.provider):
            return entry
    return {}


def _overwritten(listed: Mapping[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """A given rate also replaces its listed variants, such as that for a service tier."""
    replaced = tuple(given)
    return {name: value for name, value in listed.items() if not name.startswith(replaced)} | given


def read_usage(answer: Mapping[str, Any]) -> dict[str, Any]:
    """The token counts and the model id of a chat completion in OpenAI's form.

    `prompt_tokens` includes the cached ones, and `completion_tokens` the reasoning. Those two are
    always there. Any other key is left out if it is zero, unknown or nonsense.
    """
    usage = answer.get("usage")
    prompt, completion = _count(usage, "prompt_tokens"), _count(usage, "completion_tokens")
    details = _at(usage, "prompt_tokens_details")
    cached = _count(details, "cached_tokens") or _count(usage, "prompt_cache_hit_tokens")
    cached = min(prompt, cached or _count(usage, "cache_read_input_tokens"))
    written = _count(details, "cache_write_tokens") or _count(usage, "cache_creation_input_tokens")
    reasoning = _count(usage, "completion_tokens_details", "reasoning_tokens")
    # xAI, and Gemini in OpenAI's form, bill for reasoning that only the total includes.
    if prompt and completion and (more := _count(usage, "total_tokens") - prompt - completion) > 0:
        completion, reasoning = completion + more, reasoning or more
    optional = {
        "cached_tokens": cached,
        "cache_write_tokens": min(written, prompt - cached),
        "reasoning_tokens": min(reasoning, completion),
        "model": one_line((_text(answer, "model") or "")[:_LONGEST_MODEL_ID]),
    }
    known = {name: value for name, value in optional.items() if value}
    return {"prompt_tokens": prompt, "completion_tokens": completion, **known}


def priced_usage(
    route: Route, price: Price | None, model_args: Mapping[str, Any], answer: Mapping[str, Any]
) -> dict[str, Any]:
    """`read_usage` of a provider's answer, with its `cost` if that is known and not zero."""
    usage, counts = read_usage(answer), answer.get("usage")
    report = {"service_tier": answer.get("service_tier")}
    report |= counts if isinstance(counts, Mapping) else {}
    # OpenRouter's `cost` is its bill. Another server's may be in any unit, so a given price wins.
    cost = _billed(report) if route.provider == "openrouter" or not _given_prices(model_args) else 0
    if not cost and price:
        cost = price.of_reply(usage, report)
    return usage | ({"cost": cost} if cost else {})


def _billed(report: Mapping[str, Any]) -> float:
    """What the provider says that it charged, or 0."""
    cost = _amount(report, "cost") or _amount(report, "cost", "total_cost")  # Perplexity's form.
    if report.get("is_byok") is True:  # With the user's own upstream key, `cost` is only a fee.
        cost += _amount(report, "cost_details", "upstream_inference_cost")
    return cost


def _at(value: Any, *path: str) -> Any:
    for name in path:
        value = value.get(name) if isinstance(value, Mapping) else None
    return value


def _text(holder: Any, name: str) -> str | None:
    value = _at(holder, name)
    return value if isinstance(value, str) and value else None


def _amount(holder: Any, *path: str) -> float:
    """The number at `path`, or 0 if it is missing, negative, absurd or no number."""
    value = _at(holder, *path)
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return 0.0
    return number if 0 < number < _TOO_LARGE and value is not True else 0.0


def _count(holder: Any, *path: str) -> int:
    return int(_amount(holder, *path))
