"""A reply that the model never produced is no move, and a model that says nothing forfeits."""

import itertools
import json
import re

import pytest

from phantom_gym import bench, evaluate
from phantom_gym.models.errors import ProviderFault
from tests.support.bench import PAIRS_LADDER, knowing, pairs_player
from tests.support.providers import MOVE, PROTOCOLS, Asked, chunk, forms, reply, sse
from tests.support.quick import quick_runs  # noqa: F401
from tests.support.runs import LAKE, clean_workplace  # noqa: F401
from tests.support.scripted_server import Raw, Reply, scripted_server

NO_TOKENS = {"prompt_tokens": 0, "completion_tokens": 0}
OUTAGES = [
    Reply("", **NO_TOKENS),
    Reply({"content": None}, prompt_tokens=0),
    Reply(" \n", "length", **NO_TOKENS),
    Raw({"choices": [{"message": {"role": "assistant", "content": ""}, "finish_reason": "stop"}]}),
    Raw({"choices": [{"message": None}]}),
    Raw({"choices": [], "usage": NO_TOKENS}),
    Raw({}),
    Raw(b""),
    Raw(b"null"),
    Raw(sse("[DONE]")),
    Raw(chunk({"role": "assistant", "content": ""}) + sse("[DONE]")),
    Raw(chunk({}, "stop") + sse("[DONE]")),
]


def assert_retried_and_then_an_error(outage, model):
    answers = iter([outage])
    mended = Asked(lambda request: next(answers, reply)(request), model)
    assert (mended.outcome.message["content"], len(mended.waits), mended.charges) == (MOVE, 1, [])
    broken = Asked(outage, model, num_retries=1, needs_usage=True)
    assert isinstance(broken.outcome, ProviderFault) and len(broken.requests) == 2


@pytest.mark.parametrize("model", ["local", "openai/gpt-4o-mini"])
@pytest.mark.parametrize("answer", OUTAGES)
def test_an_answer_with_no_reply_is_retried_and_then_an_error(answer, model):
    assert_retried_and_then_an_error(lambda request: answer, model)


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize("model", PROTOCOLS)
def test_only_its_counts_tell_a_silent_model_from_an_outage(model, plain):
    def outage(request):
        body, events = forms(request, text="")
        sent = json.dumps(body).encode() if plain else b"".join(events)
        return Raw(re.sub(rb'(okens|ount)": \d+', rb'\1": 0', sent))

    assert_retried_and_then_an_error(outage, model)
    silent = Asked(lambda request: reply(request, plain, text=""), model)
    assert not silent.outcome.message.get("content") and len(silent.requests) == 1


def test_a_model_that_really_answers_with_nothing_forfeits():
    with scripted_server(lambda request: Reply("", completion_tokens=0)) as server:
        (record,) = evaluate("m", LAKE, base_url=server.url).episodes()
    assert (record["status"], len(server.requests)) == ("forfeit", 4)


def test_a_bench_that_is_resumed_after_an_outage_has_the_scorecard_of_an_unbroken_one():
    knowing(range(1, 4), 12)
    player, numbers, down = pairs_player(2), itertools.count(), range(0)

    def script(request):
        number = next(numbers)
        return OUTAGES[number % len(OUTAGES)] if number in down else player(request.messages)

    def card(name):
        arguments = {"num_retries": 1, "input_cost_per_token": 1, "output_cost_per_token": 1}
        run = bench("m", PAIRS_LADDER, n=8, base_url=server.url, model_args=arguments, run_id=name)
        return run.scorecard()["players"]

    with scripted_server(script) as server:
        unbroken, requests = card("unbroken"), len(server.requests)
        for start in (0, 1, requests // 3, 2 * requests // 3, requests - 1):
            numbers, down = itertools.count(), range(start, start + 200)
            assert not card(f"from-{start}")[0]["finished"]
            down = range(0)
            assert card(f"from-{start}") == unbroken


def completion(text, **more):
    return {"choices": [{"message": {"content": text}, "finish_reason": "stop"}], **more}


@pytest.mark.parametrize(
    "outage",
    [
        completion(""),
        completion(None, usage=NO_TOKENS),
        {"choices": []},
        {"choices": [{"message": {"content": "I will"}, "finish_reason": "abort"}]},
    ],
)
def test_a_function_that_hands_on_an_outage_is_asked_again(outage):
    answers = iter([outage])
    short = {"options": {"max_steps": 1}}
    (record,) = evaluate(lambda m, t: next(answers, MOVE), LAKE, **short).episodes()
    assert [turn["reply"] for turn in record["turns"]] == [MOVE]
    (record,) = evaluate(lambda m, t: outage, LAKE).episodes()
    assert (record["status"], record["turns"]) == ("error", [])


@pytest.mark.parametrize(
    "answer", ["", {"content": ""}, completion("", usage={"prompt_tokens": 9})]
)
def test_a_function_that_says_nothing_forfeits(answer):
    (record,) = evaluate(lambda messages, tools: answer, LAKE).episodes()
    assert record["status"] == "forfeit"
