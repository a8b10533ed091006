"""What replies used and cost, through LiteLLM and a scripted server."""

import json
import math
import pickle

import pytest

import phantom_gym
from phantom_gym.models.prices import find_price, is_price, read_usage
from phantom_gym.models.routes import Route, litellm
from tests.support.providers import Asked
from tests.support.runs import LAKE, clean_workplace  # noqa: F401
from tests.support.scripted_server import Raw, scripted_server

MESSAGE = {"role": "assistant", "content": ">>> MOVE: DOWN"}
PLAIN = {"prompt_tokens": 1000, "completion_tokens": 100}
DETAILED = PLAIN | {
    "prompt_tokens_details": {"cached_tokens": 600, "cache_write_tokens": 100},
    "completion_tokens_details": {"reasoning_tokens": 40},
}
OWN = {"input_cost_per_token": 1.0, "output_cost_per_token": 10.0}


@pytest.fixture(autouse=True)
def listed(monkeypatch):
    """A model in LiteLLM's list whose prices no upgrade changes."""
    rates = {
        "input_cost_per_token": 2.0,
        "input_cost_per_token_flex": 1.0,
        "input_cost_per_token_priority": 4.0,
        "input_cost_per_token_above_200k_tokens": 3.0,
        "output_cost_per_token": 8.0,
        "output_cost_per_token_flex": 4.0,
        "output_cost_per_token_priority": 16.0,
        "cache_read_input_token_cost": 0.2,
        "cache_read_input_token_cost_flex": 0.1,
        "cache_creation_input_token_cost": 2.5,
        "cache_creation_input_token_cost_above_1hr": 4.0,
    }
    for provider in ("openai", "anthropic", "openrouter"):
        entry = rates | {"litellm_provider": provider, "mode": "chat"}
        monkeypatch.setitem(litellm().model_cost, f"{provider}/listed", entry)


def completion(usage, **fields):
    choice = {"index": 0, "message": MESSAGE, "finish_reason": "stop"}
    head = {"id": "1", "created": 1, "object": "chat.completion", "model": "served-1"}
    return head | {"choices": [choice], "usage": usage} | fields


def answering(body):
    """A script that gives this chat completion, as a stream if one is asked for."""

    def script(request):
        if not request.body.get("stream"):
            return Raw(body)
        head = body | {"object": "chat.completion.chunk", "usage": None}
        chunks = [
            head | {"choices": [{"index": 0, "delta": MESSAGE}]},
            head | {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]},
            head | {"choices": [], "usage": body["usage"]},
        ]
        events = "".join(f"data: {data}\n\n" for data in [*map(json.dumps, chunks), "[DONE]"])
        return Raw(events.encode(), headers={"content-type": "text/event-stream"})

    return script


def usage_of(name, body, **arguments):
    """The usage that a model reads from this body."""
    return Asked(lambda request: Raw(body), name, **arguments).outcome.usage


def first_turn(name, body, **model_args):
    """The usage that a run stores for its first reply, and the request that it sent."""
    with scripted_server(answering(body)) as server:
        run = phantom_gym.evaluate(name, LAKE, 1, base_url=server.url, model_args=model_args)
    usage = next(iter(run.episodes()))["turns"][0]["usage"]
    return {key: value for key, value in usage.items() if key != "seconds"}, server.requests[0]


def test_a_run_stores_every_count_and_the_returned_model():
    usage, _ = first_turn("listed", completion(DETAILED))
    assert usage == PLAIN | {
        "cached_tokens": 600,
        "cache_write_tokens": 100,
        "reasoning_tokens": 40,
        "model": "served-1",
        "cost": pytest.approx(300 * 2 + 600 * 0.2 + 100 * 2.5 + 100 * 8),
    }


def test_a_run_counts_the_upstream_cost_of_a_key_brought_to_openrouter():
    bill = {"cost": 0.25, "is_byok": True, "cost_details": {"upstream_inference_cost": 5}}
    assert first_turn("openrouter/listed", completion(PLAIN | bill))[0]["cost"] == 5.25


def test_a_run_is_priced_at_the_tier_that_came_back():
    usage, _ = first_turn("listed", completion(PLAIN, service_tier="priority"))
    assert usage["cost"] == 5600


def test_no_price_reaches_the_provider():
    names = {name for entry in litellm().model_cost.values() for name in entry}
    prices = dict.fromkeys(filter(is_price, names), 1e-6)
    assert {*OWN, "cache_read_input_token_cost", "output_cost_per_reasoning_token"} < prices.keys()
    assert "_cost" not in json.dumps(first_turn("m", completion(PLAIN), **prices)[1].body)
    assert not any(map(is_price, ["timeout", "service_tier"]))


@pytest.mark.parametrize(
    ("given", "cost"),
    [
        (OWN, 1000 + 1000),
        (OWN | {"cache_read_input_token_cost": 0.5}, 400 + 300 + 1000),
        (OWN | {"cache_read_input_token_cost": 0}, 400 + 1000),
        (OWN | {"cache_creation_input_token_cost": 3}, 900 + 300 + 1000),
        (OWN | {"output_cost_per_reasoning_token": 20}, 1000 + 600 + 800),
        (OWN | {"service_tier": "flex"}, 1000 + 1000),
        ({"cache_read_input_token_cost": 1}, 600 + 600 + 250 + 800),
        ({"output_cost_per_token": 1}, 600 + 120 + 250 + 100),
        ({"output_cost_per_token": 1, "service_tier": "flex"}, 300 + 60 + 250 + 100),
        (dict.fromkeys(OWN, 0), 0),
    ],
)
def test_a_given_price_wins_over_the_list(given, cost):
    assert usage_of("listed", completion(DETAILED), **given).get("cost", 0) == pytest.approx(cost)


@pytest.mark.parametrize(
    ("asked", "served", "cost"),
    [
        ("flex", None, 1400),
        ("flex", "default", 2800),
        ("priority", "flex", 1400),
        (None, "x", 2800),
    ],
)
def test_the_tier_that_came_back_wins(asked, served, cost):
    body = completion(PLAIN, service_tier=served)
    assert usage_of("listed", body, service_tier=asked)["cost"] == cost


def test_a_long_prompt_has_its_own_rate():
    body = completion({"prompt_tokens": 300_000, "completion_tokens": 0})
    assert usage_of("listed", body)["cost"] == 900_000


@pytest.mark.parametrize(
    ("name", "given", "bill", "cost"),
    [
        ("openrouter/a/unlisted", {}, {"cost": 7}, 7),
        ("openrouter/listed", OWN, {"cost": 7}, 7),
        ("openrouter/listed", {}, {"cost": 7, "cost_details": {"upstream_inference_cost": 7}}, 7),
        ("openrouter/listed", {}, {"cost": -7}, 2800),
        ("openrouter/listed", {}, {"cost": math.nan}, 2800),
        ("openrouter/listed", {}, {"cost": "free"}, 2800),
        ("a/unlisted", {}, {"cost": 7}, 7),
        ("a/unlisted", OWN, {"cost": 7}, 2000),
        ("a/unlisted", {}, {}, None),
    ],
)
def test_what_the_provider_billed_is_the_cost(name, given, bill, cost):
    assert usage_of(name, completion(PLAIN | bill), **given).get("cost") == cost


def test_anthropic_counts_its_cache_apart_from_its_input():
    body = {
        "id": "1",
        "type": "message",
        "role": "assistant",
        "model": "served-1",
        "content": [{"type": "text", "text": "Down."}],
        "stop_reason": "end_turn",
        "usage": {
            "input_tokens": 300,
            "output_tokens": 100,
            "cache_read_input_tokens": 600,
            "cache_creation_input_tokens": 100,
            "cache_creation": {"ephemeral_5m_input_tokens": 70, "ephemeral_1h_input_tokens": 30},
        },
    }
    assert usage_of("anthropic/listed", body, max_tokens=9) == PLAIN | {
        "cached_tokens": 600,
        "cache_write_tokens": 100,
        "model": "served-1",
        "max_tokens": 9,
        "cost": pytest.approx(600 + 120 + 70 * 2.5 + 30 * 4 + 800),
    }


def test_a_model_priced_by_the_length_of_its_prompt(monkeypatch):
    bands = [OWN | {"range": [0, 500]}, dict.fromkeys(OWN, 20.0) | {"range": [500, 5000]}]
    entry = {"litellm_provider": "dashscope", "tiered_pricing": bands}
    monkeypatch.setitem(litellm().model_cost, "dashscope/banded", entry)
    route = Route("dashscope", "banded")
    price = pickle.loads(pickle.dumps(find_price(route, {})))
    assert (price.of(1000, 100), price.of_reply(PLAIN)) == (2000, 22_000)
    assert find_price(route, {"input_cost_per_token": 1}).of_reply(PLAIN) == 3000


def test_every_listed_chat_model_can_be_priced():
    usage, priced = read_usage(completion(DETAILED)), 0
    for name, entry in litellm().model_cost.items():
        provider = entry.get("litellm_provider", "")
        route = Route(provider, name.removeprefix(f"{provider}/"))
        if entry.get("mode") == "chat" and (price := find_price(route, {})):
            cost = price.of_reply(usage)
            assert 0 <= cost < math.inf and (cost or not price.of(1, 1)), name
            priced += 1
    assert priced > 1000


@pytest.mark.parametrize(
    "junk",
    [-5, math.nan, math.inf, 10**400, "many", True, None, [1], {}],
    ids=lambda x: f"{x!r:.9}",
)
def test_nonsense_is_left_out(junk):
    nothing = {"prompt_tokens": 0, "completion_tokens": 0}
    assert read_usage({"usage": junk}) == nothing
    assert read_usage({"usage": dict.fromkeys(DETAILED, junk), "model": 7}) == nothing
    details = {name: dict.fromkeys(DETAILED[name], junk) for name in DETAILED.keys() - PLAIN.keys()}
    assert read_usage({"usage": PLAIN | details | {"total_tokens": junk}}) == PLAIN


@pytest.mark.parametrize(
    ("reported", "read"),
    [
        ({"prompt_cache_hit_tokens": 64}, {"cached_tokens": 64}),
        ({"prompt_tokens_details": {"cached_tokens": 5000}}, {"cached_tokens": 1000}),
        ({"total_tokens": 1500}, {"completion_tokens": 500, "reasoning_tokens": 400}),
        ({"cost": 3}, {}),
    ],
)
def test_the_counts_in_a_completion_that_a_function_returns(reported, read):
    assert read_usage(completion(PLAIN | reported)) == PLAIN | {"model": "served-1"} | read
