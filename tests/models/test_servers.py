"""Servers that need another address, another request, or advice."""

import shutil
import ssl
import subprocess

import pytest

from phantom_gym import bench, evaluate
from phantom_gym.core.errors import UsageError
from phantom_gym.evaluation.background import run_blocking
from phantom_gym.models.client import Model
from phantom_gym.models.errors import ProviderFault
from phantom_gym.models.routes import find_route
from tests.support.providers import (
    CLAUDE,
    GEMINI,
    MOVE,
    OLLAMA,
    OPENING,
    Asked,
    forms,
    model_at,
    reply,
)
from tests.support.quick import quick_runs  # noqa: F401
from tests.support.runs import LAKE, clean_workplace, walker  # noqa: F401
from tests.support.scripted_server import Raw, failure, scripted_server


def ask(name, url, **model_args):
    unset = {"temperature": None, "max_tokens": None, "needs_usage": False}
    return run_blocking(Model(name, base_url=url, model_args=model_args, **unset)(OPENING, []))


@pytest.mark.parametrize("observation", ["text", "image"])
@pytest.mark.parametrize(
    ("status", "words"),
    [
        (400, "System role not supported"),
        (400, "Only user, assistant and tool roles are allowed, got role 'system'"),
        (400, "Bad template"),
        (400, "Only user, assistant and tool roles are supported."),
        (500, "Only user and assistant roles are supported!"),
        (500, "Conversation roles must alternate user/assistant/user/assistant/..."),
    ],
)
def test_the_rules_go_into_the_first_user_message_if_they_must(status, words, observation):
    def script(request):
        return failure(status, words) if request.messages[0]["role"] == "system" else MOVE

    with scripted_server(script) as server:
        settings = {"options": {"max_steps": 2}, "observation": observation, "concurrency": 3}
        run = evaluate("m", LAKE, 5, base_url=server.url, **settings)
    assert [record["usage"]["system_as_user"] for record in run.episodes()] == [True] * 5
    assert run.summary()[0].errors == 0 and len(server.requests) <= 10 + 3
    first = server.requests[-1].messages[0]["content"]
    text = first if observation == "text" else first[0]["text"]
    assert text.startswith(server.requests[0].messages[0]["content"])


def test_the_scorecard_says_where_the_rules_went_and_which_limit_was_sent():
    def script(request):
        return failure(400, "Odd.") if "system" in request.body else reply(request)

    with scripted_server(script) as server:
        run = bench(CLAUDE, "shifting-pairs", n=4, base_url=server.url)
    (player,) = run.scorecard()["players"]
    assert player["system_as_user"] and player["finished"]
    assert player["max_tokens"] == server.requests[-1].body["max_tokens"]


def test_a_refusal_with_another_cause_is_tried_once_without_the_role_and_changes_nothing():
    answers = iter([failure(400, "Odd.")] * 2)
    with scripted_server(lambda request: next(answers, MOVE)) as server:
        model = model_at(server, "local")
        with pytest.raises(ProviderFault, match="Odd"):
            run_blocking(model(OPENING, []))
        assert "system_as_user" not in run_blocking(model(OPENING, [])).usage
    assert [r.messages[0]["role"] for r in server.requests] == ["system", "user", "system"]


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")
    folder = tmp_path_factory.mktemp("tls")
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key"
    command += " -out cert -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "cert", folder / "key")
    return tls, str(folder / "cert")


@pytest.mark.parametrize("name", ["local", "gpt-4o-mini", CLAUDE, OLLAMA])
def test_a_certificate_that_is_not_trusted_stops_the_run_at_once(name, certificate, caplog):
    tls, path = certificate
    caplog.set_level("INFO", "phantom_gym")
    with scripted_server(reply, tls) as server:
        with pytest.raises(UsageError, match="Set SSL_CERT_FILE"):
            ask(name, server.url)
        assert "trying again" not in caplog.text
        for trusted in (False, path):
            assert ask(name, server.url, ssl_verify=trusted).message["content"] == MOVE


def test_the_advice_about_a_certificate_works(certificate, monkeypatch):
    tls, path = certificate
    with scripted_server(reply, tls) as server:
        with pytest.raises(UsageError):
            ask("local", server.url)
        monkeypatch.setenv("SSL_CERT_FILE", path)
        assert ask("local", server.url).message["content"] == MOVE


@pytest.mark.parametrize(
    ("name", "given", "asked"),
    [
        (CLAUDE, "/v1", "/v1/messages"),
        (CLAUDE, "/proxy/v1/messages/?tenant=a", "/proxy/v1/messages?tenant=a"),
        ("local", "/v1?tenant=a", "/v1/chat/completions?tenant=a"),
        ("local", "/v1/chat/completions", "/v1/chat/completions"),
        ("gpt-4o-mini", "/v1/?tenant=a&b=c", "/v1/chat/completions?tenant=a&b=c"),
        ("gpt-5.5-pro", "/v1?tenant=a", "/v1/responses?tenant=a"),
        (OLLAMA, "/v1?tenant=a", "/api/chat?tenant=a"),
        (GEMINI, "/v1?t=a", "/v1/models/gemini-3.5-flash:streamGenerateContent?alt=sse&t=a"),
    ],
)
def test_the_right_address_is_asked_and_a_404_names_it(name, given, asked):
    with scripted_server(lambda r: failure(404)) as server, pytest.raises(UsageError) as stop:
        ask(name, server.root + given)
    assert [request.path for request in server.requests] == [asked]
    assert server.root + asked.partition("?")[0] in str(stop.value)
    assert ("Responses API" in str(stop.value)) == ("responses" in asked)


def test_a_bare_name_at_ollamas_port_uses_ollamas_own_protocol():
    assert find_route("hf.co/a/b", "http://box:11434/v1") == ("ollama_chat", "hf.co/a/b")
    assert find_route("openai/b", "http://box:11434/v1") == ("openai", "b")
    assert find_route("b", "http://box:8000/v1") == ("openai", "b")


def thinker(tokens):
    """An Ollama whose model writes this many tokens, if the window has room for them."""

    def script(request):
        room = request.body["options"]["num_ctx"] - 100
        cut = {"done_reason": "length", "eval_count": min(room, 40_000)}
        return Raw(forms(request)[0] | (cut if tokens > min(room, 40_000) else {}))

    return script


def windows(asked):
    return [request.body["options"]["num_ctx"] for request in asked.requests]


def test_ollamas_window_grows_for_a_long_reply_unless_the_user_set_a_limit():
    asked = Asked(thinker(20_000), OLLAMA)
    assert (windows(asked), asked.outcome.finish_reason) == ([16_384, 32_768], "stop")
    assert [usage["completion_tokens"] for usage in asked.charges] == [16_284]
    assert windows(Asked(thinker(35_000), OLLAMA))[-1] == 65_536
    endless = Asked(thinker(10**9), OLLAMA)  # It stops growing when that no longer helps.
    assert (windows(endless)[-1], endless.outcome.finish_reason) == (131_072, "length")
    for limit in ({"num_ctx": 4096}, {"max_tokens": 500}):
        assert len(Asked(thinker(20_000), OLLAMA, **limit).requests) == 1


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("At most 1 image(s) may be provided in one request.", "--memory window:0"),
        ("This model supports only one image per request", "--memory window:0"),
        ("`max_tokens` must be greater than `thinking.budget_tokens`.", "Raise --max-tokens"),
        ("thinking_budget (4096) must be less than max_tokens (50)", "Raise --max-tokens"),
    ],
)
def test_a_stop_gives_advice_that_would_work(words, advice):
    stop = Asked(lambda request: failure(400, words), max_tokens=50).outcome
    assert isinstance(stop, UsageError) and advice in str(stop)


@pytest.mark.parametrize("memory", ["window:0", "notepad:200"])
def test_the_advised_memories_send_one_picture(memory):
    with scripted_server(lambda request: MOVE) as server:
        settings = {"memory": memory, "observation": "image", "options": {"max_steps": 3}}
        evaluate("m", LAKE, base_url=server.url, **settings)
    assert [str(r.messages).count("data:image") for r in server.requests] == [1] * 3


@pytest.mark.parametrize("name", ["alias", "litellm_proxy/alias"])
def test_an_alias_that_needs_the_new_name_for_the_limit_gets_it(name):
    words = "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
    asked = Asked(
        lambda r: failure(400, words) if "max_tokens" in r.body else MOVE, name, max_tokens=50
    )
    assert (
        asked.requests[1].body["max_completion_tokens"] == asked.outcome.usage["max_tokens"] == 50
    )


def test_a_token_that_expires_stops_a_run_that_then_goes_on():
    def script(request):
        return failure(403, "Forbidden") if 1 < len(server.requests) < last else walker(request)

    last = 100
    with scripted_server(script) as server:
        same = {"base_url": server.url, "run_id": "r", "concurrency": 1}
        with pytest.raises(UsageError, match="then resume the run"):
            evaluate("m", LAKE, 5, **same)
        assert len(server.requests) == 2
        last, harmless = 0, {"ssl_verify": False, "keep_alive": "1h"}
        (summary,) = evaluate("m", LAKE, 5, model_args=harmless, **same).summary()
        with pytest.raises(UsageError, match="top_p"):
            evaluate("m", LAKE, 5, model_args={"top_p": 0.5}, **same)
    assert (summary.episodes, summary.errors) == (5, 0)


@pytest.mark.parametrize(
    ("name", "model_args", "path"),
    [
        ("anthropic/claude-haiku-4-5", {"reasoning_effort": "high"}, ["max_tokens"]),
        (CLAUDE, {}, ["max_tokens"]),
        (OLLAMA, {"max_tokens": 50}, ["options", "num_predict"]),
        (GEMINI, {"max_tokens": 50}, ["generationConfig", "max_output_tokens"]),
        ("gpt-5.4-mini", {"max_tokens": 50}, ["max_completion_tokens"]),
    ],
)
def test_the_record_has_the_limit_that_was_sent(name, model_args, path):
    with scripted_server(reply) as server:
        settings = {"options": {"max_steps": 1}, "model_args": model_args}
        (record,) = evaluate(name, LAKE, base_url=server.url, **settings).episodes()
    sent = server.requests[0].body
    for key in path:
        sent = sent[key]
    assert record["usage"]["max_tokens"] == sent


def test_a_users_own_server_gets_the_arguments_and_litellms_own_go_to_litellm():
    given = {"top_k": 3, "extra_body": {"min_p": 0.1}, "extra_headers": {"x-team": "a"}}
    for more in ({}, {"drop_params": True}):
        (request,) = Asked(reply, **given, **more).requests
        assert (request.body["top_k"], request.body["min_p"]) == (3, 0.1)
        assert request.headers["x-team"] == "a" and "drop_params" not in request.body
