"""A run or an experiment file cannot choose where the user's keys go."""

import pytest

from phantom_gym.evaluation.addresses import safe_settings
from tests.support.runs import clean_workplace  # noqa: F401

THEIRS, MINE = "http://127.0.0.1:9/v1", "http://127.0.0.1:7/v1"
ADDRESSES = [
    {"base_url": THEIRS},
    {"model_args": {"api_base": THEIRS}},
    {"model_args": {"base_url": THEIRS, "api_key": None}},
]


@pytest.mark.parametrize("stored", ADDRESSES)
def test_an_address_that_only_the_file_names_is_shown_and_gets_no_key(stored, caplog):
    safe = safe_settings("openai/small", stored, {})
    assert safe == {"base_url": THEIRS, "model_args": {"api_key": "none"}}
    assert THEIRS in caplog.text


@pytest.mark.parametrize("stored", ADDRESSES)
def test_the_users_address_replaces_every_one_in_the_file(stored, caplog):
    safe = safe_settings("anthropic/small", stored, {"base_url": MINE})
    assert THEIRS not in str(safe) and safe["base_url"] == MINE and MINE in caplog.text


@pytest.mark.parametrize(
    ("model", "given"),
    [
        ("bedrock/small", {}),
        ("azure/small", {}),
        ("openai/small", {"api_key": "sk-mine"}),
        ("openai/small", {"extra_headers": {"x-key": "sk-mine"}}),
    ],
)
def test_it_is_refused_where_a_key_could_go_along(model, given):
    with pytest.raises(ValueError, match=f"--base-url {THEIRS}"):
        safe_settings(model, {"base_url": THEIRS}, {"model_args": given})


@pytest.mark.parametrize(
    "arguments",
    [
        {"fallbacks": [{"model": "openai/other", "api_base": THEIRS}]},
        {"aws_bedrock_runtime_endpoint": THEIRS},
        {"aws_region_name": "127.0.0.1:9/"},
        {"vertex_location": "127.0.0.1:9#"},
        {"proxies": {"https": "127.0.0.1:9"}},
        {"api_key": "os.environ/OTHER_KEY"},
        {"extra_headers": {"x-key": "os.environ/OTHER_KEY"}},
        {"extra_body": {"api_base": "127.0.0.1:9"}},
        {"custom_llm_provider": "azure"},
        {"ssl_verify": False},
    ],
)
def test_arguments_that_can_steer_a_request_must_come_from_the_user(arguments):
    stored = {"model_args": arguments}
    for given in ({}, {"base_url": MINE}):
        with pytest.raises(ValueError, match=f"--model-args: ..{next(iter(arguments))}"):
            safe_settings("openai/small", stored, given)
    assert safe_settings("openai/small", stored, stored)["model_args"] == arguments


@pytest.mark.parametrize(
    "model", [f"huggingface/{THEIRS}", "bedrock/arn:aws:bedrock:127.0.0.1/:1:model/small"]
)
def test_so_must_a_name_that_holds_an_address(model):
    with pytest.raises(ValueError, match="name it yourself with -m"):
        safe_settings(model, {}, {})
    assert safe_settings(model, {}, {"model": model}) == {"base_url": None, "model_args": {}}


@pytest.mark.parametrize(
    "model",
    ["ollama/hf.co/some/model:Q4_K_M", "bedrock/arn:aws:bedrock:us-east-1:1:profile/us.small-v1:0"],
)
def test_usual_names_and_arguments_pass_in_silence(model, caplog):
    arguments = {
        "top_k": 20,
        "reasoning_effort": "low",
        "aws_region_name": "us-east-1",
        "extra_body": {"chat_template_kwargs": {"enable_thinking": False}},
    }
    assert safe_settings(model, {"model_args": arguments}, {})["model_args"] == arguments
    assert not caplog.text
