import base64
import io
import json

import pytest
from PIL import Image

import phantom_gym
from phantom_gym import Dialogue
from phantom_gym.core.tools import Action
from phantom_gym.dialogue.player_replies import as_reply, play_dialogue

GAMES = ["delayed_recall_keys_8x8", "frozen-lake", "ascii-grid-maze", "concentration"]


def talk(name, memory, turns=4, **settings):
    """The reference plays, marking each turn's words and notes. Gives its views too."""
    dialogue = Dialogue(phantom_gym.make(name, 1), memory, **settings)
    episode, player, result, views = dialogue.episode, phantom_gym.player("reference"), None, []
    for turn in range(turns):
        views.append(episode.view().text)
        reply = as_reply(dialogue, Action(*player.act(episode.view(), result)), f"note-{turn}")
        dialogue.reply(reply | {"content": f"words-{turn}\n{reply['content'] or ''}"})
        result = episode.last_step.result
    assert episode.state.steps == turns
    return dialogue, views


def prompt(dialogue):
    return "\n".join(message["content"] or "" for message in dialogue.messages()[1:])


@pytest.mark.parametrize("name", GAMES)
@pytest.mark.parametrize(
    ("memory", "kept"),
    [
        ("full", 4),
        ("window:9", 4),
        ("window:2", 2),
        ("window:0", 0),
        ("notepad:50", 0),
        ("perfect", 0),
    ],
)
def test_a_mode_keeps_just_its_turns(name, memory, kept):
    dialogue, views = talk(name, memory)
    expected = [False] * (4 - kept) + [True] * kept
    assert [f"words-{turn}" in prompt(dialogue) for turn in range(4)] == expected
    assert [view in prompt(dialogue) for view in views] == expected
    assert [message["role"] for message in dialogue.messages()[:2]] == ["system", "user"]


@pytest.mark.parametrize("tool_calls", ["native", "text"])
@pytest.mark.parametrize("name", GAMES)
def test_a_notepad_prompt_is_just_the_last_results_the_notes_and_the_view(name, tool_calls):
    dialogue, _ = talk(name, "notepad:50", tool_calls=tool_calls)
    episode = dialogue.episode
    told = episode.game.reply_form.tell(episode.last_step)
    expected = f"{told}\n\nYour notes:\n<notes>note-3</notes>\n\n{episode.view().text}".lstrip()
    assert prompt(dialogue) == expected
    assert (
        dialogue.messages()[0]
        == talk(name, "notepad:50", 0, tool_calls=tool_calls)[0].messages()[0]
    )


def test_long_notes_are_cut_and_survive_an_unreadable_reply():
    dialogue = Dialogue(phantom_gym.make("frozen-lake"), "notepad:5")
    dialogue.reply("<notes> a\nb MOVE: DOWN</notes>\n>>> MOVE: LEFT")
    assert "<notes> a\nb </notes>\nYour notes were cut to 5 characters." in prompt(dialogue)
    dialogue.reply("no move")
    assert "<notes> a\nb </notes>" in prompt(dialogue)
    dialogue.reply(">>> MOVE: LEFT")
    assert "<notes></notes>" in prompt(dialogue)
    assert [turn["notes"] for turn in dialogue.record()["turns"]] == [" a\nb ", " a\nb ", ""]


@pytest.mark.parametrize(
    ("written", "kept", "was_cut"),
    [
        ("abcde", "abcde", False),
        ("abcdef", "abcde", True),
        ("ab\ud55c", "ab\ud55c", False),
        ("abc\ud55c", "abc", True),
        ("\U0001f34e\U0001f34e", "\U0001f34e", True),
        ("abcd\ud83e", "abcd?", False),
    ],
)
def test_a_notepad_in_bytes_never_splits_a_character(written, kept, was_cut):
    dialogue = Dialogue(phantom_gym.make("frozen-lake"), " Notepad: 5B ")
    assert "in at most 5 bytes" in dialogue.messages()[0]["content"]
    dialogue.reply(f"<notes>{written}</notes>\n>>> MOVE: LEFT")
    assert f"<notes>{kept}</notes>" in prompt(dialogue)
    assert ("Your notes were cut to 5 bytes." in prompt(dialogue)) == was_cut
    record = dialogue.record()
    assert (record["memory"], record["turns"][0]["notes"]) == ("notepad:5b", kept)
    assert Dialogue.from_record(record, 2).messages() == dialogue.messages()


def test_notes_never_come_back_through_the_history_tool():
    dialogue, _ = talk("fog_labyrinth_10x10", "notepad:50")
    assert all("notes" in tool["function"]["parameters"]["properties"] for tool in dialogue.tools)
    dialogue.reply(as_reply(dialogue, Action("get_action_history", {}), "new"))
    assert dialogue.episode.state.steps == 5
    assert "reveal_cell" in prompt(dialogue)
    assert "note-" not in prompt(dialogue)


def test_a_flash_in_the_middle_of_a_reply_reaches_the_model_once():
    dialogue = Dialogue(phantom_gym.make("flash_fade_minefield_7x7"), "notepad:50")
    dialogue.reply(json.dumps([{"tool": "get_status"}] * 3))
    assert '"flashes"' in prompt(dialogue)
    dialogue.reply('{"tool": "recall_log"}')
    assert "flash" not in prompt(dialogue).lower()


def test_perfect_memory_draws_old_flashes_and_old_windows():
    flashes = prompt(talk("delayed_recall_keys_8x8", "perfect")[0])
    assert all(f"Flash at step {step}" in flashes for step in range(3))
    fog, _ = talk("fog_labyrinth_10x10", "perfect", turns=30)
    rows = [line.split()[1:] for line in prompt(fog).splitlines() if line[1:2] == ":"]
    signals = fog.episode.act("recall_log").result["signals"]
    assert len(signals) > 25
    assert {(s["row"], s["col"]): s["signal"] for s in signals} == {
        (r, c): token for r, row in enumerate(rows) for c, token in enumerate(row) if token != "?"
    }


@pytest.mark.parametrize(
    "memory",
    [
        "notepad",
        "notepad:0",
        "notepad:0b",
        "notepad:b",
        "notepad:2kb",
        "window:3b",
        "window:-1",
        "window:x",
        "all",
        3,
    ],
)
def test_a_wrong_mode_is_explained(memory):
    with pytest.raises(ValueError, match="memory must be full, perfect, window:K"):
        Dialogue(phantom_gym.make("frozen-lake"), memory)


def test_the_default_mode_is_the_games():
    modes = [str(Dialogue(phantom_gym.make(name)).memory) for name in GAMES]
    assert modes == ["full", "full", "full", "notepad:1000"]


@pytest.mark.parametrize("memory", ["full", "perfect"])
@pytest.mark.parametrize("name", GAMES)
def test_a_fork_goes_its_own_way(name, memory):
    dialogue, _ = talk(name, memory)
    before, twin = (dialogue.messages(), dialogue.record()), dialogue.fork()
    play_dialogue(twin, phantom_gym.player("random"))
    assert (dialogue.messages(), dialogue.record()) == before
    assert twin.record()["turns"][:4] == before[1]["turns"]


@pytest.mark.parametrize("name", GAMES)
def test_a_picture_takes_the_place_of_the_text(name):
    as_svg, _ = talk(name, "full", observation="svg")
    view = as_svg.episode.view()
    assert view.svg in prompt(as_svg)
    assert view.text not in prompt(as_svg)
    words, picture = talk(name, "full", observation="image")[0].messages()[-1]["content"]
    assert view.text not in words["text"]
    image = Image.open(io.BytesIO(base64.b64decode(picture["image_url"]["url"].split(",")[1])))
    assert (image.format, image.size) == ("PNG", view.drawing()[:2])
