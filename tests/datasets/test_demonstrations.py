import json
import re

import pytest

import phantom_gym
from phantom_gym.core.errors import UsageError
from phantom_gym.core.facts import Fact
from phantom_gym.datasets.rows import Positions, demonstrate
from phantom_gym.judging.records import referee
from tests.support.prompt_readers import cell, listed_notes, reply_from_text

SHORT = {"night-depot": {"reports": 12, "load": 8}}  # Its notes then fit in 2,000 characters.


def dialogue_of(name, memory, seed=0, **settings):
    return phantom_gym.Dialogue(
        phantom_gym.make(name, seed, **SHORT.get(name, {})), memory, **settings
    )


def assert_won_soundly(dialogue):
    record = referee(dialogue.record())
    assert record["status"] == "won"
    assert {call["verdict"] for turn in record["turns"] for call in turn["calls"]} == {"sound"}


def check_notepad_game(name, seed, **settings):
    transcripts = demonstrate(dialogue_of(name, "notepad:2000", seed, **settings))
    replay = dialogue_of(name, "notepad:2000", seed, **settings)
    episode, game = replay.episode, replay.episode.game
    known = game.knowledge(episode.view())
    for *prompt, reply in transcripts:
        system, *others = replay.messages()
        assert prompt[1:] == others and prompt[0]["content"].startswith(system["content"])
        assert episode.view().text in prompt[-1]["content"]
        tool, arguments = game.best_action(known)
        before = game.knowledge(episode.view())  # It has forgotten all but the notes that follow.
        replay.reply(reply)
        assert episode.last_step[:2] == (tool, game.tools_by_name[tool].read(arguments))
        groups = (group.rpartition("=") for group in replay.past.notes.split(";"))
        noted = [
            Fact(cell(*at.split(",")), content)
            for content, _, cells in groups
            for at in cells.split()
        ]
        known = before.with_only(noted).after(episode.view(), episode.last_step.result)
    assert_won_soundly(replay)


@pytest.mark.parametrize("name", phantom_gym.scenarios())
def test_each_notepad_move_follows_from_the_view_and_the_notes_in_its_prompt(name):
    check_notepad_game(name, 0)
    check_notepad_game(name, 1, tool_calls="text")


@pytest.mark.slow
@pytest.mark.parametrize("name", phantom_gym.scenarios())
def test_the_same_on_many_boards(name):
    for seed in range(2, 22):
        check_notepad_game(name, seed)


@pytest.mark.parametrize("name", phantom_gym.scenarios())
def test_a_full_transcript_is_the_whole_conversation(name):
    (transcript,) = demonstrate(dialogue_of(name, "full"))
    replay = dialogue_of(name, "full")
    for index, message in enumerate(transcript):
        if message["role"] == "assistant":
            assert transcript[:index] == replay.messages()
            replay.reply(message)
    assert_won_soundly(replay)


def test_with_perfect_memory_every_pair_that_it_goes_for_is_named_in_the_prompt():
    dialogue = dialogue_of("concentration", "perfect")
    transcripts = demonstrate(dialogue)
    assert_won_soundly(dialogue)
    replay, seen = phantom_gym.make("concentration"), {}
    for (*prompt, _), step in zip(transcripts, dialogue.episode.steps, strict=True):
        place = step.arguments["row"], step.arguments["col"]
        if place in seen:
            line = re.search(rf"^ *{place[0]} +([.?*\[-].*)", prompt[-1]["content"], re.MULTILINE)
            assert line[1].split()[place[1]] == f"[{seen[place]}]"
        replay.act(step.tool, **step.arguments)
        seen |= {(t["row"], t["col"]): t["picture"] for t in replay.view().data["last"]}
    assert len(transcripts) > 22  # So some tiles were flipped from memory.


@pytest.mark.parametrize("name", ["frozen-lake", "ascii-grid-maze", "directional_trap_8x8"])
def test_a_window_is_enough_where_one_view_is(name):
    dialogue = dialogue_of(name, "window:2")
    transcripts = demonstrate(dialogue)
    assert len(transcripts) == len(dialogue.episode.steps)
    assert max(map(len, transcripts)) == 7
    assert_won_soundly(dialogue)


@pytest.mark.parametrize("name", ["concentration", "delayed_recall_keys_8x8"])
def test_a_window_is_refused_where_the_game_needs_memory(name):
    with pytest.raises(UsageError, match=r"window:1.*needs what its prompt no longer shows"):
        demonstrate(dialogue_of(name, "window:1"))


def test_a_notepad_that_loses_what_a_move_needs_is_refused():
    with pytest.raises(UsageError, match=r"notepad:20.*needs notes of \d+ characters"):
        demonstrate(dialogue_of("concentration", "notepad:20"))


@pytest.mark.parametrize("name", ["shifting-pairs", "dark-lake", "fading-signals"])
def test_a_ladder_is_demonstrated_at_the_levels_where_its_notes_fit(name):
    dialogue = dialogue_of(name, None)
    assert len(demonstrate(dialogue)) == len(dialogue.episode.steps)
    assert_won_soundly(dialogue)
    with pytest.raises(UsageError, match=r"notepad:200b.*notes of \d+ bytes. Choose a lower level"):
        demonstrate(phantom_gym.Dialogue(phantom_gym.make(name, level=12)))


HIGHEST_LEVELS = [("shifting-pairs", 5), ("dark-lake", 5), ("fading-signals", 6)]


@pytest.mark.parametrize(("name", "highest"), HIGHEST_LEVELS)
def test_the_text_of_each_prompt_is_enough_to_win_the_highest_level(name, highest):
    for seed in range(3):
        start = phantom_gym.make(name, seed, level=highest)
        reader = phantom_gym.Dialogue(start.fork())
        for *prompt, reply in demonstrate(phantom_gym.Dialogue(start)):
            notes = json.loads(reply["tool_calls"][0]["function"]["arguments"])["notes"]
            assert len(notes.encode()) <= 200
            reader.reply(reply_from_text(name, prompt, listed_notes))
        assert_won_soundly(reader)


@pytest.mark.parametrize(("name", "highest"), HIGHEST_LEVELS)
def test_above_the_highest_level_the_message_names_it(name, highest):
    with pytest.raises(UsageError, match=f"demonstrations stop at level {highest}\\."):
        demonstrate(phantom_gym.Dialogue(phantom_gym.make(name, level=highest + 1)))


@pytest.mark.parametrize("name", ["shifting-pairs", "dark-lake", "fading-signals", "concentration"])
def test_a_turn_is_the_same_as_a_demonstration_and_as_a_position(name):
    shown = demonstrate(dialogue_of(name, None, tool_calls="text"))
    rows = Positions(name, eval_boards=1, per_board=99).rows("eval")
    sound = [row for row in rows if row["play"] == "sound"]
    assert sound
    for row in sound:
        assert shown[row["turn"] - 1] == row["prompt"] + row["completion"]
