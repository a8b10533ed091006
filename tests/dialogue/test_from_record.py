import copy
import gzip
import json
from pathlib import Path

import pytest

from phantom_gym import Dialogue, make, referee
from phantom_gym.core.tools import Action
from phantom_gym.dialogue.player_replies import as_reply
from tests.support.chatter import GAMES, MODES, chatter

# `chatter.conversations`, as the first release played them. Never write this file again.
STORED = Path(__file__).parents[1] / "cases" / "conversations_1.json.gz"
FIRST_RELEASE = json.loads(gzip.decompress(STORED.read_bytes()))


def converse(scenario, memory, **settings):
    dialogue = Dialogue(make(scenario, max_steps=7), memory, system_prompt="A\n\nB", **settings)
    reply, asked = chatter(scenario, seed=1)
    while not dialogue.done:
        dialogue.reply(reply(dialogue.messages(), dialogue.tools))
    return json.loads(json.dumps(dialogue.record())), asked


def prompts_of(record):
    turns = range(1, len(record["turns"]) + 1)
    return [Dialogue.from_record(record, turn).messages() for turn in turns]


@pytest.mark.parametrize("tool_calls", ["native", "text"])
@pytest.mark.parametrize("memory", MODES)
@pytest.mark.parametrize("scenario", GAMES)
def test_every_turn_has_the_messages_that_it_had(scenario, memory, tool_calls):
    record, asked = converse(scenario, memory, tool_calls=tool_calls)
    assert prompts_of(record) == asked
    assert Dialogue.from_record(record, len(asked) + 1).record() == record


@pytest.mark.parametrize("observation", ["svg", "image"])
def test_pictures_come_back_too(observation):
    record, asked = converse(GAMES[0], "window:1", observation=observation)
    assert prompts_of(record) == asked


@pytest.mark.parametrize("played", FIRST_RELEASE, ids=lambda played: played["record"]["memory"])
def test_so_do_the_messages_of_the_first_release(played):
    assert prompts_of(played["record"]) == played["asked"]


@pytest.mark.parametrize("played", FIRST_RELEASE, ids=lambda played: played["record"]["memory"])
def test_the_stored_wording_holds_and_not_todays(played):
    def reworded(text):
        for old, new in [("brief.", "brief.\n\nAnd kind."), ("left", "remaining"), ("You", "We")]:
            text = text.replace(old, new)
        return text.replace("could not be read", "was garbled")

    record, asked = copy.deepcopy((played["record"], played["asked"]))
    for turn in record["turns"]:
        turn["shown"] = reworded(turn["shown"])
    for message in (m for messages in asked for m in messages if m["role"] != "assistant"):
        message["content"] = reworded(message["content"])
    assert prompts_of(record) == asked != played["asked"]


@pytest.mark.parametrize("tool_calls", ["native", "text"])
@pytest.mark.parametrize("notes", ["a\n\nb", "\n\n\n\na\n\n\n\n", "</notes>\n\nYour notes:\n\n"])
@pytest.mark.parametrize("told", ["", "Old words.\n\n", "Old words.\n\nMore.\n\n"])
def test_notes_with_blank_lines_come_back_whatever_the_old_results_said(tool_calls, notes, told):
    dialogue = Dialogue(make(GAMES[0]), "notepad:99", tool_calls=tool_calls)
    for _ in range(2):
        dialogue.reply(as_reply(dialogue, Action("get_status", {}), notes))
    record = dialogue.record()
    second = record["turns"][1]
    second["shown"] = told + second["shown"][second["shown"].index("Your notes:") :]
    assert f"<notes>{notes}</notes>" in second["shown"]
    assert prompts_of(record)[1][1:] == [{"role": "user", "content": second["shown"]}]
    assert Dialogue.from_record(record, 3).record() == record


def test_another_reply_plays_on_and_leaves_the_record_as_it_was():
    record, _ = converse("frozen-lake", "full")
    before = copy.deepcopy(record)
    dialogue = Dialogue.from_record(record, 3)
    dialogue.reply(">>> MOVE: RIGHT")
    branch = referee(dialogue.record())
    assert record == before
    assert branch["turns"][:2] == referee(record)["turns"][:2] and len(branch["turns"]) == 3
    assert branch["turns"][2]["shown"] == record["turns"][2]["shown"]
    assert branch["turns"][2]["calls"][0]["arguments"] == {"direction": "RIGHT"}


def test_a_reply_is_played_as_it_was_read_then():
    dialogue = Dialogue(make("frozen-lake"))
    for reply in ("Hm.", ">>> MOVE: UP", "Hm."):
        dialogue.reply(reply)
    record = dialogue.record()
    record["turns"][0]["reply"], record["turns"][1]["reply"] = ">>> MOVE: DOWN", "Up, I say."
    steps = Dialogue.from_record(record, 3).episode.steps
    assert [step.arguments for step in steps] == [{"direction": "UP"}]


@pytest.mark.parametrize("turn", [0, -1, 99, 1.5, "1", None, True])
def test_a_turn_that_is_not_there_is_refused(turn):
    with pytest.raises(ValueError, match="turn must be a whole number from 1 to"):
        Dialogue.from_record(FIRST_RELEASE[0]["record"], turn)
