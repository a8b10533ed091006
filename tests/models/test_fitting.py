"""What each provider is sent back, against stand-ins that enforce its documented rule."""

import hashlib
import json

import pytest

import phantom_gym
from phantom_gym.core.errors import UsageError
from phantom_gym.evaluation.background import run_blocking
from phantom_gym.models.errors import ContextOverflow
from tests.support.providers import (
    CLAUDE,
    GEMINI,
    MID_GAME,
    OLLAMA,
    OPENING,
    Asked,
    model_at,
    reply,
)
from tests.support.runs import LAKE, clean_workplace  # noqa: F401
from tests.support.scripted_server import Raw, failure, scripted_server

GRID = "directional_trap_8x8"
CALL = ("get_status", {})
TURNS = 4
MARK = {"type": "ephemeral"}


@pytest.fixture(params=["streamed text", "streamed call", "plain text", "plain call"])
def play(request):
    """Plays a game with a script that gives a refusal or a reply's parts. Gives the requests."""
    plain, native = "plain" in request.param, "call" in request.param

    def play(name, script, memory="full", observation="text", **model_args):
        def answer(request):
            parts = script(request)
            if isinstance(parts, Raw):
                return parts
            return reply(request, plain, call=CALL if native else None, **parts)

        async def converse(model):
            for _ in range(TURNS):
                messages, tools = dialogue.messages(), dialogue.tools
                completion = await model(messages, tools, keeps_history=memory == "full")
                assert messages == dialogue.messages()
                dialogue.reply(json.loads(json.dumps(completion.message)))

        episode = phantom_gym.make(GRID if native else LAKE, 0)
        dialogue = phantom_gym.Dialogue(episode, memory, observation=observation)
        with scripted_server(answer) as server:
            run_blocking(converse(model_at(server, name, **model_args)))
        assert len(episode.steps) == TURNS
        return server.requests

    play.native = native
    return play


def replies(request):
    return [message for message in request.messages if message["role"] == "assistant"]


def signature(messages):
    text = json.dumps(messages).replace(f', "cache_control": {json.dumps(MARK)}', "")
    return hashlib.sha256(text.encode()).hexdigest()


def binding_claude(request):
    """Signs its thinking together with the messages before it."""
    for index, message in enumerate(request.messages):
        for block in (block for block in message["content"] if block["type"] == "thinking"):
            if block["signature"] != signature(request.messages[:index]):
                return failure(400, "Invalid `signature` in `thinking` block.")
    return {"thought": "Look first.", "signature": signature(request.messages)}


def test_claude_gets_its_thinking_back_while_the_history_is_whole(play):
    requests = play(CLAUDE, binding_claude)
    assert len(requests) == TURNS
    assert [m["content"][0]["thinking"] for m in replies(requests[-1])] == ["Look first."] * 3


def test_claude_plays_in_a_window(play):
    assert len(play(CLAUDE, binding_claude, "window:1")) == TURNS


def test_an_older_claude_keeps_its_thinking_in_a_window_unless_it_refuses(play):
    older = "anthropic/claude-haiku-4-5"
    requests = play(older, lambda request: {"thought": "Hm.", "signature": "s"}, "window:1")
    assert replies(requests[-1])[0]["content"][0]["type"] == "thinking"
    assert len(play(older, binding_claude, "window:1")) > TURNS


def test_openrouter_gets_its_details_back(play):
    name = "openrouter/anthropic/claude-sonnet-5.5"
    parts = {"thought": "Look first.", "signature": "signed", "field": "reasoning"}
    detail = {"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0}
    detail |= {"text": "Look first.", "signature": "signed"}
    said = replies(play(name, lambda request: parts)[-1])
    assert [message["reasoning_details"] for message in said] == [[detail]] * 3
    (said,) = replies(play(name, lambda request: parts, "window:1")[-1])
    assert not any("reasoning" in field for field in said)


@pytest.mark.parametrize("thought", ["", "Look first."])
@pytest.mark.parametrize("name", ["deepseek/deepseek-v4-pro", "local"])
def test_deepseek_gets_even_an_empty_thought_back(play, name, thought):
    said = replies(play(name, lambda request: {"thought": thought})[-1])
    assert [message["reasoning_content"].strip() for message in said] == [thought] * 3


def test_gemini_gets_its_signatures_back(play):
    last = play(GEMINI, lambda request: {"signature": "c2ln"})[-1]
    said = [turn["parts"] for turn in last.body["contents"] if turn["role"] == "model"]
    assert [[part["thoughtSignature"] for part in parts] for parts in said] == [["c2ln"]] * 3


def strict(fields, **parts):
    def script(request):
        allowed = {"role", "content", "tool_calls", *fields}
        if extra := {name for message in replies(request) for name in message} - allowed:
            return failure(400, f"property 'messages.2.assistant.{min(extra)}' is unsupported")
        return {"thought": "Look first.", **parts}

    return script


@pytest.mark.parametrize("name", ["cerebras/gpt-oss-120b", "groq/openai/gpt-oss-120b", "local"])
def test_reasoning_goes_back_under_the_servers_own_name(play, name):
    requests = play(name, strict(["reasoning"], field="reasoning"))
    assert len(requests) == TURNS
    assert [message["reasoning"] for message in replies(requests[-1])] == ["Look first."] * 3


def test_a_field_that_is_refused_is_left_out_from_then_on(play):
    assert len(play("local", strict([]))) == TURNS + 1


@pytest.mark.parametrize(("name", "refusals"), [("mistral/mistral-small-latest", 0), ("local", 1)])
def test_mistral_gets_no_user_message_after_a_tool_message(play, name, refusals):
    def script(request):
        if "tool user" in " ".join(message["role"] for message in request.messages):
            return failure(400, "Unexpected role 'user' after role 'tool'")
        return {}

    requests = play(name, script, observation="image")
    assert len(requests) == TURNS + refusals * play.native
    assert requests[-1].messages[-1]["content"][-1]["type"] == "image_url"


def test_ollama_is_given_room_and_may_drop_nothing():
    def context(characters):
        messages = [*MID_GAME, {"role": "user", "content": "x" * characters}]
        run_blocking(model(messages, []))
        body = server.requests[-1].body
        assert (body["truncate"], body["shift"]) == (False, False)
        return body["options"]["num_ctx"]

    with scripted_server(reply) as server:
        model = model_at(server, OLLAMA)
        assert [context(size) for size in (10, 100_000, 10)] == [16_384, 65_536, 65_536]


def test_a_given_num_ctx_holds():
    assert Asked(reply, OLLAMA, num_ctx=2048).requests[0].body["options"]["num_ctx"] == 2048
    long = [{"role": "user", "content": "x" * 10_000}]
    assert isinstance(Asked(reply, OLLAMA, MID_GAME + long, num_ctx=2048).outcome, ContextOverflow)
    stop = Asked(reply, OLLAMA, long, num_ctx=2048).outcome
    assert isinstance(stop, UsageError) and "Raise num_ctx" in str(stop)


def test_ollama_is_found_from_its_v1_address():
    with scripted_server(reply) as server:
        phantom_gym.evaluate(OLLAMA, LAKE, base_url=f"{server.url}/", options={"max_steps": 1})
    assert [request.path for request in server.requests] == ["/api/chat"]
    hint = str(Asked(lambda request: failure(404), OLLAMA).outcome)
    assert "ollama pull gpt-oss" in hint and "/v1" not in hint


def marks(request):
    """For the system prompt and each later message, whether it is marked for the cache."""
    system = [request.body["system"]] if "system" in request.body else []
    return ["cache_control" in json.dumps(part) for part in (*system, *request.messages)]


@pytest.mark.parametrize("name", [CLAUDE, "openrouter/anthropic/claude-sonnet-5.5"])
def test_claude_caches_only_what_will_be_sent_again(play, name):
    whole = play(name, lambda request: {})[-1]
    assert marks(whole) == [True, False, False, False, False, True, False, True]
    assert marks(play(name, lambda request: {}, "window:1")[-1]) == [True, False, False, False]


def test_a_picture_is_cached_too():
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,iVBORw0KGgo="}}
    (request,) = Asked(reply, CLAUDE, [OPENING[0], {"role": "user", "content": [picture]}]).requests
    assert request.messages[0]["content"][0]["cache_control"] == MARK


def test_the_user_decides_about_caching():
    def sent(name=CLAUDE, **model_args):
        return Asked(reply, name, MID_GAME, **model_args).requests[0]

    for request in (sent(cache_control=False), sent("local"), sent("openrouter/openai/gpt-5.4")):
        assert "cache_control" not in json.dumps(request.body)
    own = sent(cache_control=MARK | {"ttl": "1h"})
    assert own.body["cache_control"]["ttl"] == "1h" and not any(marks(own))
    points = [{"location": "message", "role": "system"}]
    assert marks(sent(cache_control_injection_points=points)) == [True, False, False, False]
