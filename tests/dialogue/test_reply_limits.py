"""What holds for a reply as a whole: it has one set of notes, and one limit on its size."""

import json

import pytest

import phantom_gym
from phantom_gym import Dialogue
from tests.dialogue.family_forms import CALLS
from tests.dialogue.test_replies import GRID, native

MOVE = ">>> MOVE: DOWN"
BULK = "x" * 5_000_000


def as_native(calls):
    return native(*((name, json.dumps(arguments)) for name, arguments in calls))


@pytest.mark.parametrize("write", [as_native, CALLS["bare"], CALLS["hermes"], CALLS["qwen-coder"]])
@pytest.mark.parametrize(
    ("written", "kept"),
    [(["a", ""], "a"), (["a", " \n", None], "a"), (["", "a", "b", ""], "b"), (["", None], "")],
)
def test_the_last_notes_that_are_not_blank_count(write, written, kept):
    dialogue = Dialogue(phantom_gym.make(GRID), "notepad:99")
    dialogue.reply(write([("get_status", {"notes": "old"})]))
    dialogue.reply(write([("get_status", {} if n is None else {"notes": n}) for n in written]))
    assert dialogue.episode.state.steps == 1 + len(written)
    assert f"<notes>{kept}</notes>" in dialogue.messages()[-1]["content"]


def test_empty_notes_tags_do_not_wipe_the_notes_before_them():
    dialogue = Dialogue(phantom_gym.make("frozen-lake"), "notepad:99")
    dialogue.reply(f"<notes>a</notes><notes></notes>{MOVE}")
    assert "<notes>a</notes>" in dialogue.messages()[-1]["content"]


def test_notes_are_asked_for_once_a_reply():
    for tool in Dialogue(phantom_gym.make(GRID), "notepad:99").tools:
        schema = tool["function"]["parameters"]
        assert "notes" not in schema["required"]
        assert "once in each reply" in schema["properties"]["notes"]["description"]
    in_text = Dialogue(phantom_gym.make(GRID), "notepad:99", tool_calls="text")
    assert "once in each reply" in in_text.messages()[0]["content"]


@pytest.mark.parametrize(
    "fields",
    [
        {"reasoning_content": BULK},
        {"reasoning": "é" * 500_001},
        {"thinking_blocks": [{"type": "redacted_thinking", "data": BULK}]},
        {"provider_specific_fields": {"a": {"b": [BULK]}}},
        {"content": [{"type": "thinking", "thinking": BULK}, {"type": "text", "text": MOVE}]},
        {"role": BULK},
        {BULK: None},
        {"audio": {BULK: 1}},
        {"annotations": [["x" * 20]] * 50_000},
        {"content": BULK[:600_000] + MOVE, "reasoning_content": BULK[:600_000]},
        {"reasoning_content": BULK[:600_000], "reasoning": "y" * 600_000},
        {"reasoning_content": BULK[:600_000], "reasoning_details": [{"text": BULK[:600_000]}] * 2},
    ],
    ids=lambda fields: "+".join(fields)[:40],
)
def test_the_limit_holds_whichever_field_carries_the_bulk(fields):
    dialogue = Dialogue(phantom_gym.make("frozen-lake"))
    dialogue.reply({"role": "assistant", "content": MOVE} | fields)
    assert dialogue.episode.state.steps == 0
    assert "over 1 MB" in dialogue.messages()[-1]["content"]
    assert len(json.dumps([dialogue.record(), dialogue.messages()])) < 20_000


def test_a_thought_that_is_given_in_several_fields_counts_once():
    pieces = ["a" * 450_000, "b" * 450_000]
    blocks = [{"type": "thinking", "thinking": piece, "signature": "s"} for piece in pieces]
    thought = "\n".join(pieces)
    copies = {"thinking_blocks": blocks, "reasoning": thought}
    copies["reasoning_details"] = [{"type": "reasoning.text", "text": piece} for piece in pieces]
    dialogue = Dialogue(phantom_gym.make("frozen-lake"))
    fields = {"reasoning_content": thought, "thinking_blocks": blocks}
    dialogue.reply({"content": MOVE, **fields, "provider_specific_fields": copies})
    assert dialogue.episode.state.steps == 1


@pytest.mark.parametrize(("size", "steps"), [(1_000_000, 1), (1_000_001, 0)])
def test_a_reply_may_be_just_1_mb(size, steps):
    dialogue = Dialogue(phantom_gym.make("frozen-lake"))
    dialogue.reply({"role": "assistant", "content": MOVE.rjust(size)})
    assert dialogue.episode.state.steps == steps
