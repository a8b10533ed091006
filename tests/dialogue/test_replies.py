import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import phantom_gym
from phantom_gym import Dialogue

CASES = json.loads((Path(__file__).parents[1] / "cases" / "replies.json").read_bytes())["cases"]
GRID = "directional_trap_8x8"
FIRST = '{"tool": "flag_cell", "row": 0, "col": 1}'
GAMES = [GRID, "frozen-lake", "ascii-grid-maze", "concentration"]


def native(*calls, **fields):
    made = [
        {"id": f"id{index}", "type": "function", "function": {"name": name, "arguments": given}}
        for index, (name, given) in enumerate(calls)
    ]
    return {"role": "assistant", "content": None, "tool_calls": made, **fields}


def played(dialogue):
    calls = dialogue.record()["turns"][-1]["calls"]
    return [{"tool": c["tool"], "arguments": c["arguments"]} for c in calls if c["tool"]]


@pytest.mark.parametrize("case", CASES)
def test_a_reply_means_what_the_case_says(case):
    dialogue = Dialogue(phantom_gym.make(GRID if case["game"] == "phantom-grid" else case["game"]))
    dialogue.reply(case["reply"])
    assert played(dialogue) == case["actions"]
    assert dialogue.episode.state.steps == len(case["actions"])
    if "notes" in case:
        assert f"<notes>{case['notes']}</notes>" in dialogue.messages()[-1]["content"]


@pytest.mark.parametrize(
    ("reply", "columns"),
    [
        ('{"tool": "flag_cell", "row": 0, "col": 1}', [1]),
        ('\ufeff\r\n{"Tool": "FLAG_CELL",\r\n"Arguments": {"Row": 0, "Col": 1}}\r\n', [1]),
        (FIRST + ' No: {"tool": "flag_cell", "row": 0, "col": 2}', [2]),
        (FIRST + ' No: {"tool": "flag_cell", "row": 0,', []),
        (FIRST + " No: {'tool': 'flag_cell'}", []),
        (FIRST + ' leaves the set {"a", "b"}', [1]),
        (
            "[" + FIRST + ', {"tool": "flag_cell", "row": 0, "col": 2}]',
            [1, 2],
        ),
        (
            '<tool_call>{"name": "flag_cell", "arguments": {"row": 0, "col": 1}}</tool_call>' * 2,
            [1, 1],
        ),
        ('<think>{"tool": "flag_cell", "row": 0, "col": 1}</think>', []),
        ('{"tool": "flag_cell", "row": NaN, "col": 1}', []),
        ('{"tool": "flag_cell", "row": ' + "[" * 500 + "]" * 500 + "}", []),
        ('{"' * 400_000, []),
        ("<think>" * 100_000, []),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_text_calls(reply, columns):
    dialogue = Dialogue(phantom_gym.make(GRID))
    dialogue.reply(reply)
    assert [call["arguments"]["col"] for call in played(dialogue)] == columns


@pytest.mark.parametrize("memory", ["full", "notepad:100"])
@pytest.mark.parametrize("name", phantom_gym.scenarios())
def test_the_example_in_each_prompt_parses(name, memory):
    dialogue = Dialogue(phantom_gym.make(name), memory, tool_calls="text")
    dialogue.reply(dialogue.messages()[0]["content"].rpartition("For example:\n")[2])
    (call,) = next(turn for turn in dialogue.turns if not turn.get("automatic"))["calls"]
    assert (call["tool"], call["arguments"]) == dialogue.episode.game.reply_form.example


def test_each_native_call_gets_its_answer_and_the_history_stays_well_formed():
    dialogue = Dialogue(phantom_gym.make(GRID))
    thinking = [{"type": "thinking", "thinking": "hm", "signature": "abc"}]
    calls = [("get_status", ""), ("reveal_cell", '{"row": 1,'), ("a b!", "{}")]
    calls += [("submit_solution", "{}"), ("get_status", "{}")]
    dialogue.reply(native(*calls, thinking_blocks=thinking))
    _, _, assistant, *answers = dialogue.messages()
    assert assistant["thinking_blocks"] == thinking
    assert [call["function"]["name"] for call in assistant["tool_calls"]][2] == "a_b_"
    assert all(json.loads(call["function"]["arguments"]) == {} for call in assistant["tool_calls"])
    assert [answer["tool_call_id"] for answer in answers] == [f"id{index}" for index in range(5)]
    assert "JSON is broken" in answers[1]["content"]
    assert "game was over" in answers[4]["content"]
    assert ["Step 3 of 64" in answer["content"] for answer in answers] == [False] * 4 + [True]


def test_three_retries_then_a_forfeit():
    dialogue = Dialogue(phantom_gym.make(GRID))
    for reply in ["?"] * 3 + [native(("get_status", ""))] + ["?"] * 3:
        dialogue.reply(reply)
    assert not dialogue.done
    assert '{"tool": "reveal_cell"' in dialogue.messages()[-1]["content"]
    dialogue.reply("?")
    assert (dialogue.record()["status"], dialogue.episode.state.steps) == ("forfeit", 1)


def test_a_cut_or_oversized_reply_is_unreadable():
    dialogue = Dialogue(phantom_gym.make("frozen-lake"))
    dialogue.reply(">>> MOVE: DOWN", finish_reason="length")
    assert "token limit" in dialogue.messages()[-1]["content"]
    dialogue.reply("é" * 500_000 + "\n>>> MOVE: DOWN")
    assert "over 1 MB" in dialogue.messages()[-1]["content"]
    assert dialogue.episode.state.steps == 0


@pytest.mark.parametrize("reply", ["", FIRST, native(("get_status", "{}"))])
def test_a_call_that_the_provider_could_not_parse_is_unreadable(reply):
    dialogue = Dialogue(phantom_gym.make(GRID))
    for _ in range(4):
        dialogue.reply(reply, finish_reason="malformed_call")
    *_, assistant, answer = dialogue.messages()
    assert assistant["content"]
    assert "tool_calls" not in assistant
    assert "tool call was malformed" in answer["content"]
    assert (dialogue.record()["status"], dialogue.episode.state.steps) == ("forfeit", 0)


PIECES = ["<think>", "</think>", "<notes>", "</notes>", "<move>", "</move>", ">>> MOVE: ", "UP"]
PIECES += ["{", "}", "[", "]", '"row": 1', '"col": 0', '"notes": "', '"tool": "flag_cell"', ","]
PIECES += ['"', "\ud800", "\x00", "\n", "<tool_call>"]
TEXT = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)


@settings(max_examples=200)
@given(st.sampled_from(GAMES), TEXT, st.booleans(), st.sampled_from(["full", "notepad:9"]))
def test_no_reply_can_crash_a_dialogue_or_spoil_a_request(name, text, as_call, memory):
    dialogue = Dialogue(phantom_gym.make(name), memory)
    reply = native((text, text), content=text) if as_call else text
    dialogue.reply(reply)
    json.dumps(dialogue.messages(), ensure_ascii=False).encode()
    record = json.loads(json.dumps(dialogue.record(), allow_nan=False))
    assert record["turns"][0]["reply"] == reply
