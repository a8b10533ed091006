"""Which key a request carries, what is said when one is missing, and how `.env` is read.

The cloud providers' clients look for credentials on the network, so no test sends them a request.
"""

import codecs
import os
import pickle
from pathlib import Path

import pytest

import phantom_gym
from phantom_gym.core.errors import UsageError
from phantom_gym.models import credentials
from phantom_gym.models.credentials import check_key, key_arguments, key_variable, load_env_file
from phantom_gym.models.routes import Route
from tests.support.providers import PROTOCOLS, Asked, reply
from tests.support.runs import LAKE, clean_workplace  # noqa: F401
from tests.support.scripted_server import Raw, failure, scripted_server

KEY = "sk-test-0123456789abcdef"
OWN_SERVER = {"api_base": "http://127.0.0.1:1/v1"}
VARIABLES = [
    ("openai", "OPENAI_API_KEY"),
    ("anthropic", "ANTHROPIC_API_KEY"),
    ("anthropic", "ANTHROPIC_AUTH_TOKEN"),
    ("gemini", "GEMINI_API_KEY"),
    ("gemini", "GOOGLE_API_KEY"),
    ("gemini", "PALM_API_KEY"),
    ("openrouter", "OR_API_KEY"),
    ("cohere_chat", "CO_API_KEY"),
    ("together_ai", "TOGETHER_AI_TOKEN"),
    ("fireworks_ai", "FIREWORKS_AI_TOKEN"),
    ("perplexity", "PERPLEXITYAI_API_KEY"),
    ("vercel_ai_gateway", "VERCEL_OIDC_TOKEN"),
    ("meta_llama", "LLAMA_API_KEY"),
    ("hosted_vllm", "HOSTED_VLLM_API_KEY"),
    ("groq", "GROQ_API_KEY"),
]


@pytest.fixture(autouse=True)
def no_keys(monkeypatch):
    for name in list(os.environ):
        if name.endswith(("_KEY", "_TOKEN")) or name.startswith(("AZURE_", "AWS_")):
            monkeypatch.delenv(name)


def headers_sent(name):
    """The headers of a run's first request to a server of the user's own, as one text."""
    with scripted_server(lambda request: failure(401)) as server, pytest.raises(UsageError):
        phantom_gym.evaluate(name, LAKE, 1, base_url=server.url)
    return " ".join(server.requests[0].headers.values())


@pytest.mark.parametrize(("provider", "variable"), VARIABLES)
def test_every_variable_that_litellm_reads_is_a_key(monkeypatch, provider, variable):
    monkeypatch.setenv(variable, KEY)
    check_key("m", Route(provider, "m"), {})
    assert KEY in headers_sent(f"{provider}/m")


@pytest.mark.parametrize(
    ("name", "variable"),
    [
        ("m", "OPENAI_ADMIN_API_KEY"),
        ("m", "OPENAI_LIKE_API_KEY"),
        ("m", "OPENAI_IDENTITY_PROVIDER_ID"),
        ("anthropic/m", "ANTHROPIC_ADMIN_API_KEY"),
        ("groq/m", "OPENAI_API_KEY"),
    ],
)
def test_an_unrelated_variable_neither_breaks_a_keyless_server_nor_reaches_it(
    monkeypatch, name, variable
):
    monkeypatch.setenv(variable, KEY)
    assert KEY not in headers_sent(name)


@pytest.mark.parametrize("provider", ["openai", "gemini", "groq", "deepseek", "openrouter"])
@pytest.mark.parametrize("blank", [None, "", " "])
def test_a_missing_key_is_named(monkeypatch, provider, blank):
    variable = f"{provider.upper()}_API_KEY"
    monkeypatch.setenv(f"{provider.upper()}_ADMIN_API_KEY", KEY)
    if blank is not None:
        monkeypatch.setenv(variable, blank)
    with pytest.raises(UsageError, match=f"needs a key. Set {variable} "):
        check_key("m", Route(provider, "m"), {})


def test_the_variable_in_use_is_the_one_to_check(monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", "")
    monkeypatch.setenv("GOOGLE_API_KEY", KEY)
    check_key("m", Route("gemini", "m"), {})
    assert key_variable(Route("gemini", "m")) == "GOOGLE_API_KEY"


@pytest.mark.parametrize("provider", ["bedrock", "sagemaker_chat", "vertex_ai"])
def test_a_cloud_client_is_left_to_find_its_credentials(monkeypatch, provider):
    monkeypatch.setattr(credentials, "litellm", None)
    monkeypatch.setattr(credentials, "_has_google_sdk", lambda: True)
    check_key("m", Route(provider, "m"), {})
    assert key_arguments(Route(provider, "m"), OWN_SERVER) == {}


def test_vertex_names_its_missing_sdk(monkeypatch):
    monkeypatch.setattr(credentials, "find_spec", lambda name: name == "google")
    with pytest.raises(UsageError, match=r"pip install 'litellm\[google\]'"):
        check_key("m", Route("vertex_ai", "m"), OWN_SERVER)


@pytest.mark.parametrize("variable", ["AZURE_API_KEY", "AZURE_OPENAI_API_KEY", "AZURE_AD_TOKEN"])
def test_azure_needs_an_address_and_a_key_but_no_version(monkeypatch, variable):
    monkeypatch.setattr(credentials, "litellm", None)
    route = Route("azure", "m")
    with pytest.raises(UsageError, match=r"address of your Azure resource\. Set AZURE_API_BASE"):
        check_key("m", route, {"api_key": KEY})
    monkeypatch.setenv("AZURE_API_BASE", OWN_SERVER["api_base"])
    with pytest.raises(UsageError, match=r"needs a key\. Set AZURE_API_KEY"):
        check_key("m", route, {})
    monkeypatch.setenv(variable, KEY)
    check_key("m", route, {})
    assert key_arguments(route, OWN_SERVER) == {}


LINE = f"OPENAI_API_KEY={KEY}\r\n"


@pytest.mark.parametrize(
    ("content", "line"),
    [
        (b"LLM_MODEL=m\r\n" + LINE.encode("utf-16-le"), 2),
        (b"LLM_MODEL=m\n\n" + LINE.encode("utf-16"), 3),
        (LINE.encode("utf-16"), 1),
        (LINE.encode() + b"\0\0\0", 2),
        (LINE.encode() + "# clé".encode("cp1252"), 2),
    ],
)
def test_an_env_file_that_is_not_utf8_is_named_and_not_echoed(content, line):
    Path(".env").write_bytes(content)
    with pytest.raises(UsageError, match=rf"^\.env is not UTF-8 text at line {line}\.") as refusal:
        load_env_file()
    assert KEY not in str(refusal.value).replace("\0", "")


@pytest.mark.parametrize(
    "line", [f"OPENAI_API_KEY: {KEY}", f'OPENAI_API_KEY="{KEY}', KEY, f"'A=B'={KEY}", f"={KEY}"]
)
def test_an_unreadable_line_is_named_and_the_others_are_read(caplog, line):
    text = f"LLM_MODEL=m\r\n\r\n{line}\r\nexport LLM_MAX_TOKENS = '7' # short\r\n"
    Path(".env").write_bytes(codecs.BOM_UTF8 + text.encode())
    load_env_file()
    (warning,) = caplog.messages
    assert warning.startswith(".env, line 3, is skipped") and KEY not in warning
    assert (os.environ["LLM_MODEL"], os.environ["LLM_MAX_TOKENS"]) == ("m", "7")


def test_a_folder_named_env_is_no_fault():
    Path(".env").mkdir()
    before = dict(os.environ)
    load_env_file()
    assert os.environ == before


@pytest.mark.parametrize("provider", ["hosted_vllm", "lm_studio", "llamafile", "litellm_proxy"])
def test_openais_key_does_not_stand_in_for_another_providers(monkeypatch, provider):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with scripted_server(lambda request: failure(401)) as server, pytest.raises(UsageError):
        monkeypatch.setenv(f"{provider.upper()}_API_BASE", server.url)
        phantom_gym.evaluate(f"{provider}/m", LAKE, 1)
    assert KEY not in " ".join(server.requests[0].headers.values())


@pytest.mark.parametrize("model", PROTOCOLS)
def test_a_redirect_takes_no_key_to_another_server(model):
    def moved(request, root=""):
        is_there = request.path.startswith("/new")
        return (
            reply(request) if is_there else Raw(b"", 307, {"location": f"{root}/new{request.path}"})
        )

    assert Asked(moved, model, api_key=KEY).outcome.message["content"]
    with scripted_server(reply) as other:
        stop = Asked(lambda request: moved(request, other.root), model, api_key=KEY).outcome
    assert isinstance(stop, UsageError) and other.root in str(stop) and not other.requests


def test_a_model_that_has_played_pickles_without_its_key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    asked = Asked(reply)
    assert asked.requests[0].headers["authorization"] == f"Bearer {KEY}"
    assert KEY.encode() not in pickle.dumps(asked.model)
