"""What a user's function may return."""

from typing import Any

import pytest
from pydantic import BaseModel

import phantom_gym
from phantom_gym import evaluate
from tests.support.quick import quick_runs  # noqa: F401
from tests.support.runs import clean_workplace  # noqa: F401

GRID = "directional_trap_8x8"
CELL = {"row": 1, "col": 2}
CALL = {"name": "flag_cell", "args": CELL, "id": "1", "type": "tool_call"}


class AIMessage(BaseModel):
    """Has the fields of LangChain's."""

    content: Any = ""
    additional_kwargs: dict = {}
    response_metadata: dict = {}
    type: str = "ai"
    tool_calls: list = []
    invalid_tool_calls: list = []
    usage_metadata: dict | None = None


def record_of(answer):
    run = evaluate(lambda messages, tools: answer, GRID, options={"max_steps": 1})
    return next(run.episodes())


USE = {"type": "tool_use", "id": "1", "name": "flag_cell", "input": CELL}


@pytest.mark.parametrize(
    "answer",
    [
        AIMessage(tool_calls=[CALL]),
        AIMessage(tool_calls=[CALL], content=[{"type": "text", "text": "Here."}, USE]),
        AIMessage(content='{"tool": "flag_cell", "arguments": {"row": 1, "col": 2}}'),
        {"role": "assistant", "tool_calls": [{"name": "flag_cell", "arguments": CELL}]},
        {"role": "assistant", "type": "message", "content": [USE], "stop_reason": "tool_use"},
        {"role": "assistant", "function_call": {"name": "flag_cell", "arguments": CELL}},
    ],
)
def test_the_call_is_played_by_evaluate_and_in_a_loop_of_ones_own(answer):
    dialogue = phantom_gym.Dialogue(phantom_gym.make(GRID, 0))
    dialogue.reply(answer)
    for record in (record_of(answer), dialogue.record()):
        ((call,),) = (turn["calls"] for turn in record["turns"])
        assert (call["tool"], call["arguments"]) == ("flag_cell", CELL)


def test_langchains_counts_and_finish_reason_are_read():
    counts = {"input_tokens": 90, "output_tokens": 9, "input_token_details": {"cache_read": 40}}
    about = {"model_name": "served-1", "finish_reason": "tool_calls"}
    answer = AIMessage(tool_calls=[CALL], usage_metadata=counts, response_metadata=about)
    usage = record_of(answer)["usage"]
    assert [usage[f"{kind}_tokens"] for kind in ("prompt", "cached", "completion")] == [90, 40, 9]
    assert usage["models"] == ["served-1"]
    for reason, status in [
        ("content_filter", "error"),
        ("model_length", "context_overflow"),
        ("max_tokens", "forfeit"),
    ]:
        answer = AIMessage(tool_calls=[CALL], response_metadata={"stop_reason": reason})
        assert record_of(answer)["status"] == status


def test_a_call_that_langchain_could_not_parse_is_the_models_fault():
    broken = {"name": "flag_cell", "args": "{row", "id": "1", "error": "no JSON"}
    assert record_of(AIMessage(invalid_tool_calls=[broken]))["status"] == "forfeit"


@pytest.mark.parametrize(
    "answer",
    [
        None,
        7,
        [AIMessage(tool_calls=[CALL])],
        {},
        {"messages": [AIMessage(tool_calls=[CALL])]},
        {"tool": "flag_cell", "arguments": CELL},
        {"role": "user", "content": "Go."},
        {"content": {"tool": "flag_cell"}},
        {"tool_calls": [{"tool": "flag_cell"}]},
        AIMessage(type="tool", content="Done."),
    ],
)
def test_anything_else_is_an_error_of_the_function(answer):
    record = record_of(answer)
    assert (record["status"], record["turns"]) == ("error", [])
    assert "the function returned" in record["error"]
