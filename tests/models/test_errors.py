"""Which party is blamed for each answer, through the real LiteLLM."""

import asyncio
import json
import pickle
import threading
from pathlib import Path

import pytest

from phantom_gym import evaluate
from phantom_gym.core.errors import UsageError
from phantom_gym.core.usage import request_usage
from phantom_gym.evaluation.background import run_blocking
from phantom_gym.models.completion import read_completion
from phantom_gym.models.errors import ContextOverflow, ProviderFault, is_overflow
from phantom_gym.models.routes import litellm
from tests.support.providers import (
    CLAUDE,
    GEMINI,
    MID_GAME,
    OLLAMA,
    OPENING,
    Asked,
    address,
    forms,
    model_at,
    reply,
)
from tests.support.runs import LAKE, clean_workplace  # noqa: F401
from tests.support.scripted_server import Raw, Reply, failure, scripted_server

CASES = json.loads((Path(__file__).parents[1] / "cases/providers.json").read_text())["cases"]


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['model']}-{case['expect']}")
def test_each_case_has_its_outcome(case):
    def script(request):
        number = len(server.requests)
        if not {"first": True, "later": number >= 3, "once": number == 3}[case["when"]]:
            return reply(request)
        usual = forms(request)[0] if case["status"] == 200 else {}
        usual = {name: usual[name] for name in ("id", "model", "usage") if name in usual}
        return Raw(usual | case["body"], case["status"], case.get("headers", {}))

    model, expected = case["model"], case["expect"]
    with scripted_server(script) as server:
        settings = {"base_url": address(server, model), "options": {"max_steps": 4}}
        settings["model_args"] = {"num_retries": 2}
        if expected == "stop":
            with pytest.raises(UsageError, match=r"out of credit|Lower --max-tokens") as stop:
                evaluate(model, LAKE, **settings)
            assert case["body"]["error"]["message"] in str(stop.value)
            assert len(server.requests) == {"first": 1, "later": 3}[case["when"]]
            return
        (record,) = evaluate(model, LAKE, **settings).episodes()
    calls = [call for turn in record["turns"] for call in turn["calls"]]
    tools = [call["tool"] for call in calls]
    if expected in ("error", "context_overflow"):
        assert (record["status"], tools) == (expected, ["move"] * 2)
        causes = ("insufficient_system_resource", "abort", "without a reply", "OTHER", "refusal")
        assert expected != "error" or any(cause in record["error"] for cause in causes)
    elif expected == "played":
        assert "RIGHT" in json.dumps(calls[2]).upper() and tools[:3] == ["move"] * 3
    else:
        assert len(server.requests) == 5
        assert tools == ["move"] * 2 + [None] * (expected == "unreadable") + ["move"] * 2


def outcome(answer, model="local", messages=MID_GAME, answered=True):
    """What becomes of a provider's answer, if a good reply would follow it."""
    answers = iter([answer])
    script = lambda request: next(answers, None) or reply(request)  # noqa: E731
    asked = Asked(script, model, messages, answered=answered)
    if isinstance(asked.outcome, Exception):
        names = {UsageError: "stop", ProviderFault: "error", ContextOverflow: "overflow"}
        return names[type(asked.outcome)]
    if asked.outcome.finish_reason == "malformed_call":
        return "malformed"
    return "retried" if asked.waits else "played"


VLLM = "This model's maximum context length is 4096 tokens"
OVERFLOWS = [
    f"{VLLM}. However, you requested 4300 tokens (3300 in the messages, 1000 in the completion).",
    f"'max_tokens' is too large: 2000. {VLLM} and your request has 2104 input tokens.",
    "Input length (40000) exceeds model's maximum context length (32768).",
    "max_tokens must be at least 1, got -53.",
    "The input (5000 tokens) is longer than the model's context length (4096 tokens).",
    "Requested token count exceeds the model's maximum context length of 4096 tokens.",
    "request (5000 tokens) exceeds the available context size (4096 tokens), try increasing it",
    "Trying to keep the first 5000 tokens when context the overflows.",
    "Cannot truncate prompt with n_keep (5000) >= n_ctx (4096)",
    "the input length exceeds the context length",
    "prompt too long; exceeded max context length by 4 tokens",
    "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 4096.",
    "Input validation error: `inputs` must have less than 4096 tokens. Given: 5000",
    "Your input exceeds the context window of this model.",
    "prompt is too long: 213462 tokens > 200000 maximum",
    "input length and `max_tokens` exceed context limit: 190000 + 20000 > 200000",
    "The input token count (1196265) exceeds the maximum number of tokens allowed (1048575).",
    "This model's maximum prompt length is 131072 but the request contains 537812 tokens.",
    "Prompt contains 40000 tokens, too large for model with 32768 maximum context length",
    "Current length is 9000 while limit is 8192",
    "Input is too long for requested model.",
    "Your request exceeded model token limit: 262144",
    "Range of input length should be [1, 30720]",
    "Prompt exceeds max length",
]
WORDINGS = [
    *((400, words, "overflow") for words in OVERFLOWS),
    (500, OVERFLOWS[3], "overflow"),
    (429, "Too many tokens, please wait before trying again.", "retried"),
    (429, "Rate limit reached on tokens per min (TPM). Add a card at /billing.", "retried"),
    (429, "This would exceed your limit per minute. Reduce the prompt length.", "retried"),
    (429, "You exceeded your current quota. Please retry in 3.2s.", "retried"),
    (498, "Flex tier capacity exceeded", "retried"),
    (529, "Overloaded", "retried"),
    (503, "Loading model", "retried"),
    (500, "Context size has been exceeded.", "retried"),
    (429, "Rate limit reached on tokens per day (TPD). Please try again in 9m38s.", "stop"),
    (429, "Rate limit exceeded: free-models-per-day", "stop"),
    (429, "You exceeded your current quota, please check your plan and billing details.", "stop"),
    (429, "Your prepayment credits are depleted.", "stop"),
    (429, "Your account org-1 is suspended due to insufficient balance", "stop"),
    (402, "Insufficient Balance", "stop"),
    (402, "This request requires more credits, or fewer max_tokens.", "stop"),
    (400, "You have reached your specified API usage limits.", "stop"),
    (403, "Your team has used all available credits or reached its spending limit.", "stop"),
    (403, "Key limit exceeded (total limit).", "stop"),
    (400, "API key not valid. Please pass a valid API key.", "stop"),
    (403, "Forbidden", "stop"),
    (403, "The security token included in the request is expired", "stop"),
    (400, "ExpiredTokenException", "stop"),
    (400, "At most 1 image(s) may be provided in one prompt.", "stop"),
    (400, "Too many images in request: 21", "error"),
    (413, "Request too large for model on tokens per minute (TPM): Limit 6000", "error"),
    (403, "This model requires moderation. Your input was flagged.", "error"),
    (400, "The response was filtered by Azure's content management policy.", "error"),
    (400, "max_tokens: 200000 > 64000, the maximum allowed number of output tokens", "error"),
    (400, "Something that no one has seen before.", "error"),
    (404, "No such route.", "error"),
    (500, "Failed to parse input at pos 12: <tool_call>{", "malformed"),
    (500, "XML syntax error on line 3: element <parameter> closed by </function>", "malformed"),
    (424, "Model produced invalid sequence as part of ToolUse.", "malformed"),
    (500, "error parsing tool call: raw='my credit balance is too low'", "malformed"),
]


@pytest.mark.parametrize(("status", "words", "expected"), WORDINGS)
def test_other_wordings_in_mid_game(status, words, expected):
    assert outcome(failure(status, words)) == expected
    assert outcome(Raw({"error": {"message": words, "code": status}})) == expected


@pytest.mark.parametrize("words", OVERFLOWS)
def test_an_overflow_is_known_in_any_clients_exception(words):
    assert is_overflow(RuntimeError(words))


def test_a_rate_limit_is_no_overflow():
    error = RuntimeError("Too many input tokens per minute: the prompt exceeds the limit of 6000")
    error.status_code = 429
    assert not is_overflow(error) and not is_overflow(RuntimeError("max_tokens is too large"))


@pytest.mark.parametrize(
    ("status", "words", "messages", "expected"),
    [
        (400, OVERFLOWS[0], OPENING, "stop"),
        (400, OVERFLOWS[1], OPENING, "stop"),
        (400, "max_tokens is too large: 200000. This model supports 16384.", OPENING, "stop"),
        (400, OVERFLOWS[1], MID_GAME, "overflow"),  # As in a resumed run.
        (400, f"'max_tokens' is too large: 8192. {VLLM}", MID_GAME, "stop"),
        (400, OVERFLOWS[6], OPENING, "overflow"),
        (413, "Request too large for model on tokens per minute (TPM)", OPENING, "stop"),
        (403, "Your input was flagged.", OPENING, "error"),
        (403, "Forbidden", OPENING, "stop"),
        (400, "x is not a valid model ID", OPENING, "stop"),
    ],
)
def test_before_any_reply(status, words, messages, expected):
    assert outcome(failure(status, words), messages=messages, answered=False) == expected


def candidate(reason, **more):
    usage = {"promptTokenCount": 900, "totalTokenCount": 900}
    return Raw({"candidates": [{"finishReason": reason, **more}], "usageMetadata": usage})


def quota(name, delay="37s"):
    details = [{"violations": [{"quotaId": name}]}, {"@type": "RetryInfo", "retryDelay": delay}]
    said = "You exceeded your current quota, please check your plan and billing details."
    return Raw({"error": {"code": 429, "message": said, "details": details}}, 429)


@pytest.mark.parametrize(
    ("model", "answer", "expected"),
    [
        (GEMINI, quota("GenerateRequestsPerDayPerProjectPerModel-FreeTier"), "stop"),
        (GEMINI, candidate("MALFORMED_FUNCTION_CALL"), "malformed"),
        (GEMINI, candidate("UNEXPECTED_TOOL_CALL"), "malformed"),
        (GEMINI, candidate("SAFETY"), "error"),
        (GEMINI, candidate("MAX_TOKENS"), "played"),
        ("local", Reply("I will", "content_filter"), "error"),
        ("local", Reply("I will", "network_error"), "retried"),
        ("local", Reply("I will", "eos_token"), "played"),
        ("local", Reply({"content": None, "refusal": "I cannot help."}), "error"),
        ("mistral/mistral-small-latest", Reply("I will", "model_length"), "overflow"),
        ("local", Raw({"object": "error", "message": OVERFLOWS[2], "code": 400}, 400), "overflow"),
        ("local", Raw({"detail": OVERFLOWS[2]}), "overflow"),
        ("local", Raw(OVERFLOWS[9].encode(), 400), "overflow"),
        (OLLAMA, Raw({"error": OVERFLOWS[9]}, 400), "overflow"),
        (CLAUDE, Raw({"type": "error", "error": {"type": "overloaded_error"}}), "retried"),
    ],
)
def test_other_forms(model, answer, expected):
    assert outcome(answer, model) == expected


def test_the_wait_in_a_body_is_honoured():
    per_minute = quota("GenerateRequestsPerMinutePerProjectPerModel")
    assert Asked(lambda request: per_minute, GEMINI, num_retries=1).waits == [37]
    slow_down = failure(429, "Please try again in 1m2.5s.")
    asked = Asked(lambda request: slow_down, num_retries=1)
    assert (asked.waits, asked.charges) == ([62.5], [])


def test_a_shared_cache_that_stays_full_is_a_full_context():
    asked = Asked(lambda request: failure(500, "Context size has been exceeded."), num_retries=1)
    assert isinstance(asked.outcome, ContextOverflow) and len(asked.requests) == 2


def test_a_malformed_call_keeps_its_text_and_does_not_stop_a_run_with_a_limit():
    body = {"error": {"code": "tool_use_failed", "failed_generation": "<function=f>{"}}
    asked = Asked(lambda request: Raw(body, 400), "groq/openai/gpt-oss-120b", needs_usage=True)
    assert (asked.outcome.message["content"], asked.charges) == ("<function=f>{", [])
    assert request_usage(asked.outcome.usage)[:2] == (1, 1)  # One request, of unknown cost.
    answer = candidate("MALFORMED_FUNCTION_CALL", finishMessage="Malformed function call: f(")
    asked = Asked(lambda request: answer, GEMINI)
    assert asked.outcome.message["content"].endswith("f(") and asked.outcome.usage["cost"] > 0


@pytest.mark.parametrize(
    ("model", "answer", "tokens"),
    [
        ("deepseek/deepseek-v4-pro", Reply("I will", "abort"), 100),
        (GEMINI, Raw({"usageMetadata": {"promptTokenCount": 900}}), 900),
    ],
)
def test_a_failed_reply_is_charged_as_reported(model, answer, tokens):
    asked = Asked(lambda request: answer, model, num_retries=1)
    assert [usage["prompt_tokens"] for usage in asked.charges] == [tokens] * 2
    assert all(usage["cost"] > 0 for usage in asked.charges)


def test_what_pause_raises_passes_through_and_a_model_pickles():
    async def pause(seconds):
        raise KeyError("paused")

    with scripted_server(lambda request: failure(429)) as server:
        model = pickle.loads(pickle.dumps(model_at(server, "local")))
        with pytest.raises(KeyError, match="paused"):
            run_blocking(model(OPENING, [], pause=pause))
    assert len(server.requests) == 1


@pytest.mark.parametrize("name", ["local", CLAUDE, "openai/gpt-5.5-pro"])
def test_a_request_can_be_cancelled(name):
    async def ask(model):
        task = asyncio.create_task(model(OPENING, []))
        while not server.requests:
            await asyncio.sleep(0.01)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    with scripted_server(lambda request: Reply("late", delay=600)) as server:
        run_blocking(ask(model_at(server, name)))
        assert len(server.requests) == 1


def test_a_request_that_is_cancelled_while_it_is_built_is_never_sent(monkeypatch):
    began, cancelled, ended = (threading.Event() for _ in range(3))
    complete = litellm().completion

    def complete_late(**arguments):
        began.set()
        cancelled.wait()
        try:
            return complete(**arguments)
        finally:
            ended.set()

    async def ask(model):
        task = asyncio.create_task(model(OPENING, []))
        await asyncio.to_thread(began.wait)
        task.cancel()
        await asyncio.wait([task])
        cancelled.set()
        await asyncio.to_thread(ended.wait)

    monkeypatch.setattr(litellm(), "completion", complete_late)
    with scripted_server(lambda request: "late") as server:
        run_blocking(ask(model_at(server, "openai/gpt-5.5-pro")))
    assert not server.requests


def test_a_users_own_completion_is_sorted_by_its_finish_reason():
    def ending(reason):
        return read_completion(
            {"choices": [{"message": {"content": "I"}, "finish_reason": reason}]}
        )

    assert ending("MALFORMED_FUNCTION_CALL").finish_reason == "malformed_call"
    with pytest.raises(ProviderFault, match="abort"):
        ending("abort")
    with pytest.raises(ContextOverflow):
        ending("model_length")


def test_a_context_that_is_no_number_is_refused():
    with pytest.raises(UsageError, match="num_ctx in --model-args"):
        Asked(reply, OLLAMA, num_ctx="large")
