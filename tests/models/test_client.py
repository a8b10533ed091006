"""The real LiteLLM, against loopback mocks of the providers' wire forms."""

import asyncio
import json
import os
import subprocess
import sys
from email.utils import formatdate
from pathlib import Path
from random import Random
from types import SimpleNamespace

import pytest

from phantom_gym import evaluate
from phantom_gym.models import errors
from phantom_gym.models.client import _wait_in_line
from phantom_gym.models.errors import _backoff as real_backoff
from tests.support.ports import free_port
from tests.support.providers import PROTOCOLS, Asked
from tests.support.runs import LAKE, clean_workplace, timeless, walker  # noqa: F401
from tests.support.scripted_server import (
    GARBAGE,
    HANG_UP,
    Raw,
    Reply,
    failure,
    scripted_server,
    tool_calls,
)

GRID = "directional_trap_8x8"
KEY = "sk-test-0123456789abcdef"
TWO_STEPS = {"max_steps": 2}
THINKING = {"type": "thinking", "thinking": "Look first.", "signature": "signed"}


def play(script, model="scripted", scenario=LAKE, **settings):
    with scripted_server(script) as server:
        url = server.root if model.startswith(("anthropic", "ollama")) else server.url
        return evaluate(model, scenario, base_url=url, **settings), server.requests


def anthropic(request):
    call = {"type": "tool_use", "id": "toolu_1", "name": "get_status", "input": {}}
    usage = {"input_tokens": 100, "output_tokens": 10, "cache_read_input_tokens": 500}
    head = {"id": "msg", "type": "message", "role": "assistant", "model": request.model}
    return Raw(head | {"content": [THINKING, call], "stop_reason": "tool_use", "usage": usage})


def ollama(request):
    call = {"function": {"name": "flag_cell", "arguments": {"row": 0, "col": 0}}}
    message = {"role": "assistant", "content": "", "tool_calls": [call]}
    counts = {"prompt_eval_count": 100, "eval_count": 10}
    return Raw({"model": "m", "message": message, "done": True, "done_reason": "stop", **counts})


def calls(run):
    return [call["tool"] for r in run.episodes() for turn in r["turns"] for call in turn["calls"]]


def test_openai_gets_tools_settings_and_each_calls_answer(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    both = tool_calls(("get_status", {}), ("recall_log", {}))
    settings = {"temperature": 0.0, "max_tokens": 50, "model_args": {"top_p": 0.5}}
    run, (first, second) = play(
        lambda request: both, "openai/gpt-4o-mini", GRID, options={"max_steps": 4}, **settings
    )
    assert first.headers["authorization"] == f"Bearer {KEY}"
    assert len(first.body["tools"]) == 18
    assert [first.body[name] for name in ("temperature", "max_tokens", "top_p")] == [0.0, 50, 0.5]
    assert [m["role"] for m in second.messages[2:]] == ["assistant", "tool", "tool"]
    assert calls(run) == ["get_status", "recall_log"] * 2
    (total,) = run.summary()
    assert (total.prompt_tokens, total.completion_tokens) == (200, 20)
    assert total.cost == pytest.approx(200 * 0.15e-6 + 20 * 0.6e-6)


def test_no_setting_is_sent_that_was_not_asked_for():
    run, requests = play(walker, "Org/Model-7B")
    assert requests[0].body.keys() == {"model", "messages", "stream", "stream_options"}
    assert requests[0].model == "Org/Model-7B"
    assert run.summary()[0].cost is None


def test_anthropic_gets_its_thinking_back(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    thinking = {"thinking": {"type": "enabled", "budget_tokens": 1024}}
    run, (_, second) = play(
        anthropic, "anthropic/claude-sonnet-4-5", GRID, options=TWO_STEPS, model_args=thinking
    )
    assert (second.path, second.headers["x-api-key"]) == ("/v1/messages", KEY)
    _, said, answered = second.messages
    assert said["content"][0] == THINKING
    assert answered["content"][0]["tool_use_id"] == "toolu_1"
    assert calls(run) == ["get_status"] * 2
    assert next(run.episodes())["turns"][0]["reply"]["reasoning_content"] == "Look first."
    assert run.summary()[0].cost == pytest.approx(200 * 3e-6 + 1000 * 0.3e-6 + 20 * 15e-6)


def test_ollama_plays_with_tools_and_no_key():
    run, requests = play(ollama, "ollama/llama3.2", GRID, options=TWO_STEPS)
    chats = [request for request in requests if request.path == "/api/chat"]
    assert len(chats[0].body["tools"]) == 18
    assert [m["role"] for m in chats[1].messages] == ["system", "user", "assistant", "tool"]
    assert calls(run) == ["flag_cell"] * 2


def test_a_picture_reaches_the_model():
    _, requests = play(walker, observation="image", options={"max_steps": 1})
    assert requests[0].messages[1]["content"][1]["image_url"]["url"].startswith("data:image/png")


def test_a_flaky_server_gives_the_scores_of_a_clean_one():
    rng = Random(0)
    broken = [failure(429), failure(500), HANG_UP, Raw(b""), GARBAGE, Raw({"choices": []})]
    broken.append(Reply("", finish_reason="error"))
    clean, sent = play(walker, n=20)
    sent_back = []

    def script(request):
        sent_back.append(answer := rng.choice(broken) if rng.random() < 0.3 else walker(request))
        return answer

    flaky, resent = play(script, n=20)
    assert len(resent) > 1.2 * len(sent)
    games = [[record | {"usage": None} for record in timeless(run)] for run in (flaky, clean)]
    assert games[0] == games[1]
    # Only the bill differs: it has the replies that broke off, and not the empty ones.
    (summary,) = flaky.summary()
    assert summary.prompt_tokens == 100 * (len(sent) + sent_back.count(broken[-1]))
    assert summary.unpriced_requests == 0


@pytest.mark.parametrize("model", ["scripted", "anthropic/claude-sonnet-4-5", "ollama/m"])
def test_a_failing_provider_is_an_error_and_nothing_retries_underneath(model):
    run, requests = play(lambda request: failure(500), model, model_args={"num_retries": 2})
    (summary,) = run.summary()
    assert (summary.errors, summary.episodes, summary.score) == (1, 0, None)
    assert len([request for request in requests if "messages" in request.body]) == 3
    assert "scripted failure" in next(run.episodes())["error"]


def test_a_bad_request_is_not_repeated():
    run, requests = play(lambda request: failure(400, "tools are not supported"), scenario=GRID)
    assert len(requests) == 1
    assert "--tool-calls text" in next(run.episodes())["error"]


@pytest.mark.parametrize("model", PROTOCOLS)
def test_retry_after_is_honoured(model):
    assert Asked(lambda request: failure(429, retry_after=7), model, num_retries=1).waits == [7]


def test_waits_double_and_follow_a_date(monkeypatch):
    monkeypatch.setattr(errors, "_backoff", real_backoff)

    def wait(number, header):
        error = errors.FailedTry("slow down", 429, headers={"retry-after": header})
        outcome = SimpleNamespace(exception=lambda: error)
        return errors.seconds_to_wait(SimpleNamespace(attempt_number=number, outcome=outcome))

    for number in range(1, 7):
        assert wait(number, "soon") == pytest.approx(0.25 * 2 ** (number - 1), rel=0.26)
    monkeypatch.setattr(errors, "time", SimpleNamespace(time=lambda: 1000))
    assert wait(1, formatdate(1300, usegmt=True)) == 300
    assert wait(1, "1e9") == 600


def test_a_full_context_is_scored_and_a_cut_reply_is_unreadable():
    full = failure(400, "This model's maximum context length is 8 tokens.")
    replies = iter([Reply(">>> MOVE: DOWN", finish_reason="length"), ">>> MOVE: UP", full])
    run, _ = play(lambda request: next(replies))
    (summary,) = run.summary()
    assert calls(run) == [None, "move"]
    assert summary.statuses == {"context_overflow": 1}
    assert (summary.episodes, summary.cut_replies) == (1, 1)


@pytest.mark.parametrize("value", [None, ""])
@pytest.mark.parametrize(
    ("model", "variable"),
    [("gpt-4o-mini", "OPENAI_API_KEY"), ("anthropic/claude-sonnet-4-5", "ANTHROPIC_API_KEY")],
)
def test_a_missing_key_is_named_before_anything_starts(monkeypatch, model, variable, value):
    if value is not None:
        monkeypatch.setenv(variable, value)
    with scripted_server(walker) as server:
        monkeypatch.setenv(variable.replace("KEY", "BASE"), server.url)
        with pytest.raises(ValueError, match=f"needs a key. Set {variable}"):
            evaluate(model, LAKE)
    assert not server.requests and not Path("outputs").exists()


def test_the_last_models_rejected_key_shows_at_the_start(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)

    def script(request):
        return failure(401, f"Wrong key {KEY}") if request.model == "b" else walker(request)

    with scripted_server(script) as server, pytest.raises(ValueError) as refusal:
        evaluate("a,b", LAKE, n=20, base_url=server.url)
    assert "OPENAI_API_KEY" in str(refusal.value) and KEY not in str(refusal.value)
    assert [request.model for request in server.requests] == ["b"]


def test_a_wrong_name_or_address_stops_the_run():
    with pytest.raises(ValueError, match="There is no model scripted"):
        play(lambda request: failure(404), n=20)
    with pytest.raises(ValueError, match="Cannot reach scripted"):
        evaluate("scripted", LAKE, base_url=f"http://127.0.0.1:{free_port()}/v1")
    with pytest.raises(ValueError, match="Did you mean 'reference'"):
        evaluate("refrence", LAKE)


def test_keys_reach_no_file_and_no_log(monkeypatch, caplog):
    keys = [f"secret-{place}-0123" for place in ("env", "args", "header", "query")]
    monkeypatch.setenv("OPENAI_API_KEY", keys[0])
    caplog.set_level("INFO", "phantom_gym")
    arguments = {"api_key": keys[1], "extra_headers": {"X-Auth": f"Bearer {keys[2]}"}}
    with scripted_server(lambda request: failure(500, " ".join(keys))) as server:
        url = f"{server.url}?code={keys[3]}"
        files = {"save": True, "trajectory": True}
        evaluate("m", LAKE, base_url=url, model_args=arguments | {"num_retries": 1}, **files)
    written = [path.read_text() for path in Path("outputs").rglob("*") if path.is_file()]
    assert server.requests and len(written) >= 5 and "trying again" in caplog.text
    assert "secret-" not in "".join([*written, caplog.text])


_WATCHED = """
import json, os, sys
import httpx, phantom_gym

environment, send = dict(os.environ), httpx.AsyncClient.send

port, strays = int(sys.argv[1]), []

def refuse_strays(event, arguments):
    address = arguments[1] if event == "socket.connect" else arguments[:2]
    if event in ("socket.connect", "socket.getaddrinfo") and address[1] != port:
        strays.append(str(address))
        raise OSError("refused by the test")

sys.addaudithook(lambda event, arguments: event.startswith("socket.") and len(arguments) > 1
                 and refuse_strays(event, arguments))
models = "gpt-4o-mini,llama-3-8b,anthropic/claude-sonnet-4-5,ollama/llama3.2"
for dry_run in (True, False):
    run = phantom_gym.evaluate(models, "frozen-lake", base_url=f"http://127.0.0.1:{port}",
                               options={"max_steps": 1}, dry_run=dry_run)
import litellm
assert httpx.AsyncClient.send is send and not litellm.disable_hf_tokenizer_download
assert not [name for name in os.environ.keys() - environment.keys() if "LITELLM" in name]
print(json.dumps([strays, [summary.episodes for summary in run.summary()]]))
"""


def test_only_the_named_endpoint_is_called_and_the_process_is_left_as_it_was():
    def script(request):
        if request.path.startswith("/api/"):
            return ollama(request)
        return anthropic(request) if request.path == "/v1/messages" else walker(request)

    plain = {name: value for name, value in os.environ.items() if "LITELLM" not in name}
    with scripted_server(script) as server:
        command = [sys.executable, "-c", _WATCHED, str(server.server_port)]
        done = subprocess.run(command, env=plain, capture_output=True, text=True, timeout=300)
    assert done.stderr == ""
    assert json.loads(done.stdout.splitlines()[-1]) == [[], [1, 1, 1, 1]]


def test_requests_that_are_ready_together_leave_one_by_one():
    events = []

    async def send(number):
        await _wait_in_line()
        for _ in range(10):  # A client yields several times while it builds a request.
            events.append(number)
            await asyncio.sleep(0)

    async def send_all():
        await asyncio.gather(*map(send, range(5)))

    asyncio.run(send_all())
    assert events == [number for number in range(5) for _ in range(10)]
