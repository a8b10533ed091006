"""Streamed replies in each protocol, through the real LiteLLM."""

import asyncio
import gzip
import json
import time
from itertools import repeat

import pytest

from phantom_gym.core.errors import UsageError
from phantom_gym.core.usage import request_usage
from phantom_gym.models.errors import ContextOverflow, ProviderFault
from phantom_gym.models.transport import AnswerScan
from tests.support.providers import (
    CLAUDE,
    GEMINI,
    MOVE,
    OLLAMA,
    PROTOCOLS,
    Asked,
    chunk,
    forms,
    reply,
    sse,
    streams,
)
from tests.support.runs import clean_workplace  # noqa: F401
from tests.support.scripted_server import Raw, Reply, failure

RESPONSES = "openai/gpt-5.5-pro"
THOUGHT = "Ice \u2028 ahead → go round.\n"


@pytest.mark.parametrize("call", [None, ("flag_cell", {"row": 1, "col": 2})])
@pytest.mark.parametrize("model", PROTOCOLS)
def test_a_stream_and_a_plain_answer_give_the_same_reply(model, call):
    parts = {"thought": THOUGHT, "call": call, "signature": "c2ln"}
    both = [Asked(lambda r, p=plain: reply(r, p, **parts), model) for plain in (False, True)]
    for asked in both:
        (request,) = asked.requests
        message, _, usage = asked.outcome
        assert streams(request) and not asked.charges
        assert message["reasoning_content"] == THOUGHT
        assert (usage["prompt_tokens"], usage["completion_tokens"]) == (100, 10)
        assert usage.get("cached_tokens") == (None if model == OLLAMA else 40)
        assert usage["model"] == "returned" and "reasoning_tokens" not in usage
        if call:
            (made,) = message["tool_calls"]
            made.pop("id", None)  # Where the provider gives none, one may be made up.
            assert (made["function"]["name"], json.loads(made["function"]["arguments"])) == call
        else:
            assert message["content"] == MOVE
    assert both[0].outcome == both[1].outcome


@pytest.mark.parametrize("model", PROTOCOLS)
def test_a_body_is_read_however_it_is_packed(model):
    packings = [
        lambda body, events: Raw(b"\xef\xbb\xbf" + json.dumps(body, indent=2).encode()),
        lambda body, events: Raw(body, headers={"content-type": "text/event-stream"}),
        lambda body, events: Raw(bytes([byte]) for byte in b"".join(events)),
        lambda body, events: Raw(
            gzip.compress(b"".join(events)), headers={"content-encoding": "gzip"}
        ),
    ]
    for pack in packings:
        asked = Asked(lambda request, pack=pack: pack(*forms(request, "é→")), model)
        assert (asked.outcome.message["content"], len(asked.requests)) == ("é→", 1)


def test_openrouters_bill_and_the_tier_survive_a_stream():
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    usage["completion_tokens_details"] = {"reasoning_tokens": 4}

    def billed(model, usage, **more):
        events = [b": PROCESSING\n\n", chunk({"content": MOVE}, **more), chunk({}, "stop", **usage)]
        return Asked(lambda request: Raw(iter([*events, sse("[DONE]")])), model).outcome.usage

    bill = billed("openrouter/openai/gpt-5.4-mini", {"usage": usage | {"cost": 0.25}})
    assert (bill["cost"], bill["reasoning_tokens"]) == (0.25, 4)
    usual = billed("openai/gpt-5.4-mini", {"usage": usage})
    flex = billed("openai/gpt-5.4-mini", {"usage": usage}, service_tier="flex")
    assert flex["cost"] == pytest.approx(usual["cost"] / 2)
    assert billed("groq/openai/gpt-oss-120b", {"x_groq": {"usage": usage}})["prompt_tokens"] == 100


def test_calls_are_told_apart_with_or_without_an_index():
    def call(id_, name, **more):
        return {"id": id_, "function": {"name": name, "arguments": "{}"}, **more}

    for more in ({}, {"index": 0}):
        calls = [chunk({"tool_calls": [call(name, name, **more)]}) for name in "ab"]
        answer = Raw(b"".join([*calls, chunk({}, "tool_calls")]))
        made = Asked(lambda request, answer=answer: answer).outcome.message["tool_calls"]
        assert [(c["id"], c["function"]["arguments"]) for c in made] == [("a", "{}"), ("b", "{}")]


def responses(*output):
    """An answer of the Responses API: its plain body, and the events of its stream."""
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    whole = {"id": "r", "object": "response", "created_at": 1, "model": "returned", "error": None}
    begun = whole | {"status": "in_progress", "output": []}
    whole |= {"status": "completed", "output": list(output), "usage": usage}
    events = [
        {"type": "response.created", "response": begun},
        {"type": "response.reasoning_summary_text.delta", "delta": "Hm."},
        {"type": "response.completed", "response": whole},
    ]
    return whole, [sse(event) for event in events]


def said(**part):
    head = {"type": "message", "id": "m", "role": "assistant", "status": "completed"}
    return head | {"content": [part]}


REASONED = {"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": "c2ln"}


def test_openais_responses_are_streamed():
    _, events = responses(REASONED, said(type="output_text", text=MOVE, annotations=[]))
    answers = iter([Raw(iter(events[:2])), Raw(iter(events))])
    asked = Asked(lambda request: next(answers), RESPONSES, max_tokens=50)
    assert [(r.path, r.body["stream"]) for r in asked.requests] == [("/v1/responses", True)] * 2
    message, _, usage = asked.outcome
    assert (message["content"], asked.charges) == (MOVE, [{}])
    assert message["reasoning_items"][0]["encrypted_content"] == "c2ln"
    assert (usage["prompt_tokens"], usage["model"], usage["max_tokens"]) == (100, "returned", 50)


@pytest.mark.parametrize("model", [RESPONSES, "azure/gpt-5.5-pro"])
@pytest.mark.parametrize("plain", [False, True])
def test_a_responses_refusal_is_an_error_and_mere_reasoning_is_the_models_reply(model, plain):
    def ask(*output):
        body, events = responses(*output)
        asked = Asked(lambda request: Raw(body if plain else iter(events)), model)
        assert len(asked.requests) == 1
        return asked

    refused = ask(REASONED, said(type="refusal", refusal="I cannot help."))
    assert isinstance(refused.outcome, ProviderFault) and "refusal" in str(refused.outcome)
    assert [usage["prompt_tokens"] for usage in refused.charges] == [100]
    message, _, usage = ask(REASONED).outcome
    assert (message.get("content") or "", usage["completion_tokens"]) == ("", 10)


@pytest.mark.parametrize("line", [": still working", "keep-alive", ""])
@pytest.mark.parametrize("model", ["local", "openai/gpt-4o-mini", CLAUDE, GEMINI])
def test_a_sign_of_life_among_the_events_is_passed_over(model, line):
    asked = Asked(lambda r: Raw(iter([sse(line), *forms(r)[1]])), model)
    assert (asked.outcome.message["content"], len(asked.requests)) == (MOVE, 1)


def test_a_stream_of_nothing_readable_shows_its_line():
    asked = Asked(lambda request: Raw(sse("upstream is busy")), num_retries=0)
    assert "upstream is busy" in str(asked.outcome)


@pytest.mark.parametrize(
    "model",
    [
        *(f"{provider}/m" for provider in ("openrouter", "hosted_vllm", "deepseek", "groq", "xai")),
        *(f"{provider}/m" for provider in ("fireworks_ai", "mistral", "together_ai", "cerebras")),
        *("litellm_proxy/m", "deepinfra/m", "lm_studio/gpt-4o", "hosted_vllm/gpt-4o", "gpt-4o"),
    ],
)
def test_each_provider_with_openais_protocol_is_read_alike(model):
    for plain in (False, True):
        asked = Asked(lambda request, plain=plain: reply(request, plain), model)
        message, _, usage = asked.outcome
        assert (message["content"], usage["model"], len(asked.requests)) == (MOVE, "returned", 1)


@pytest.mark.parametrize("model", ["azure/m", "edenai/m"])
def test_any_other_provider_is_left_to_litellms_stream(model):
    message, _, usage = Asked(lambda request: reply(request, thought="Hm."), model).outcome
    assert (message["content"], message["reasoning_content"]) == (MOVE, "Hm.")
    assert (usage["prompt_tokens"], usage["cached_tokens"]) == (100, 40)
    assert "reasoning_tokens" not in usage and usage.get("model") != "m"
    cut = Asked(lambda request: Raw(iter(forms(request)[1][:3])), model, num_retries=0)
    assert isinstance(cut.outcome, ProviderFault) and cut.charges == [{}]
    uncounted = Asked(lambda request: Raw(iter(forms(request)[1][:-2])), model).outcome
    assert uncounted.usage["prompt_tokens"] == 0
    assert Asked(lambda r: failure(429, retry_after=7), model, num_retries=1).waits == [7]
    lost = Asked(lambda request: failure(404), model)
    assert lost.requests[0].path.partition("?")[0] in str(lost.outcome)


def test_a_think_block_that_the_server_left_in_is_kept_as_reasoning():
    message = Asked(lambda request: f"<think>Hm.</think>{MOVE}").outcome.message
    assert (message["reasoning_content"], message["content"]) == ("Hm.", MOVE)


@pytest.mark.parametrize("end", [[], [None], [b'data: {"cho'], [sse("[DONE]")]])
@pytest.mark.parametrize("model", [GEMINI, OLLAMA, CLAUDE, "local"])
def test_a_cut_stream_is_not_played(model, end):
    def script(request):
        return Raw(iter(forms(request, f"{MOVE} would be a mistake")[1][:7] + end))

    asked = Asked(script, model, num_retries=1)
    assert isinstance(asked.outcome, ProviderFault)
    assert (len(asked.requests), asked.charges) == (2, [{}, {}])


@pytest.mark.parametrize("model", PROTOCOLS)
def test_an_error_in_mid_stream_is_sorted_like_any_other(model):
    def failing(words):
        error = {"error": words} if model == OLLAMA else {"error": {"message": words}}
        line = json.dumps(error).encode() + b"\n" if model == OLLAMA else sse(error)
        return Asked(lambda r: Raw(iter([*forms(r)[1][:4], line])), model, num_retries=1)

    asked = failing("The engine died.")
    assert "The engine died." in str(asked.outcome) and asked.charges == [{}, {}]
    assert isinstance(failing("prompt is too long").outcome, ContextOverflow)
    assert failing("error parsing tool call: raw='{'").outcome.message["content"] == "{"


def slowly(events, seconds):
    for event in events:
        time.sleep(seconds)
        yield event


@pytest.mark.parametrize("event", [{"text": "x"}, {"type": "ping"}])
def test_a_reply_may_take_any_time_while_its_text_arrives(event):
    async def read():
        loop, seconds = asyncio.get_running_loop(), [0]
        loop.time = lambda: seconds[0]

        async def events():
            for _ in range(100):
                seconds[0] += 1
                await asyncio.sleep(0)
                yield event

        await AnswerScan(timeout=2).read(events())
        return seconds[0]

    if "text" in event:
        assert asyncio.run(read()) == 100
    else:
        with pytest.raises(TimeoutError):
            asyncio.run(read())


@pytest.mark.parametrize("silent", [True, False])
def test_a_timeout_is_tried_once_more_and_its_cost_is_unknown(silent):
    def script(request):
        return Reply("late", delay=600) if silent else Raw(slowly(repeat(b": alive\n\n"), 0.01))

    asked = Asked(script, timeout=0.15)
    assert "timed out, and its cost is unknown" in str(asked.outcome)
    assert asked.charges == [{}, {}] and len(asked.waits) == 1


@pytest.mark.parametrize(
    "piece",
    [chunk({"reasoning_content": "x" * 5000}), chunk({"content": "x" * 5000}), b"x" * 100_000],
    ids=["reasoning", "text", "one line"],
)
def test_an_endless_stream_is_a_reply_that_was_too_long(piece):
    asked = Asked(lambda request: Raw(repeat(piece)), needs_usage=True)
    assert asked.outcome.finish_reason == "length" and "1 MB" in asked.outcome.message["content"]
    assert (len(asked.requests), asked.charges) == (1, [])
    assert request_usage(asked.outcome.usage)[:2] == (1, 1)  # One request, of unknown cost.


def test_a_link_that_breaks_after_the_end_costs_no_second_request():
    asked = Asked(lambda request: Raw(iter([*forms(request)[1], None])))
    assert (asked.outcome.message["content"], len(asked.requests)) == (MOVE, 1)


@pytest.mark.parametrize("model", PROTOCOLS)
def test_no_token_counts_are_made_up(model):
    def script(request):
        counts = ("usage", "usageMetadata", "prompt_eval_count", "eval_count")
        return Raw({name: v for name, v in forms(request)[0].items() if name not in counts})

    usage = Asked(script, model).outcome.usage
    assert (usage["prompt_tokens"], usage["completion_tokens"]) == (0, 0)
    stopped = Asked(script, model, needs_usage=True).outcome
    assert isinstance(stopped, UsageError) and "reports no token counts" in str(stopped)


def test_a_stream_without_counts_cannot_hold_a_limit():
    asked = Asked(lambda request: Raw(chunk({"content": MOVE}, "stop")), needs_usage=True)
    assert "reports no token counts" in str(asked.outcome)


@pytest.mark.parametrize(
    ("field", "status", "words"),
    [
        ("stream_options", 400, "Unrecognized request argument supplied: stream_options"),
        ("stream", 400, "Your organization must be verified to stream this model."),
        ("stream", 500, "Cannot use tools with stream"),
    ],
)
def test_a_server_that_refuses_streaming_is_asked_without(field, status, words):
    asked = Asked(lambda r: failure(status, words) if field in r.body else reply(r))
    assert (asked.outcome.message["content"], len(asked.requests), asked.waits) == (MOVE, 2, [])


@pytest.mark.parametrize("model", PROTOCOLS)
def test_streaming_can_be_turned_off(model):
    asked = Asked(reply, model, streaming=False)
    assert asked.outcome.message["content"] == MOVE and not streams(asked.requests[0])


@pytest.mark.parametrize("stop", ["error", "Other"])
def test_a_stop_string_is_no_finish_reason(stop):
    choice = {"message": {"content": MOVE}, "finish_reason": "stop", "stop_reason": stop}
    asked = Asked(lambda request: Raw({"choices": [choice]}), stop=[stop])
    assert (asked.outcome.message["content"], len(asked.requests)) == (MOVE, 1)


def test_the_first_piece_of_a_nested_text_is_kept():
    pieces = [{"name": "flag_cell", "arguments": '{"row": 1,'}, {"arguments": ' "col": 2}'}]
    events = [*(chunk({"function_call": piece}) for piece in pieces), chunk({}, "stop")]
    asked = Asked(lambda request: Raw(iter(events)))
    assert json.loads(asked.outcome.message["function_call"]["arguments"]) == {"row": 1, "col": 2}
