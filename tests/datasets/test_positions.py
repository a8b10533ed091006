import json
import re
from pathlib import Path

import pytest

import phantom_gym
from phantom_gym.core import registry
from phantom_gym.core.errors import UsageError
from phantom_gym.datasets.rows import Positions
from tests.support.positions import LADDERS, turns_of
from tests.support.prompt_readers import listed_notes, reply_from_text

WITH_FACTS = (*LADDERS, "concentration", "fog_key_hunt_8x8", "delayed_recall_keys_8x8")


@pytest.mark.parametrize("scenario", WITH_FACTS)
def test_the_reference_earns_one_and_half_of_it_is_for_notes(scenario):
    turns = turns_of(scenario, "notepad:200b", boards=1)
    for turn in turns:
        assert "content=row,col" in turn.prompt()[0]["content"]
        assert phantom_gym.grade(turn.position(), turn.reply()) == 1
        silent = phantom_gym.grade(turn.position(), turn.reply(notes=""))
        assert silent == (0.5 if turn.notes.wanted else 1)
    assert any(turn.notes.wanted for turn in turns)


@pytest.mark.parametrize("memory", ["full", "perfect", "window:1", "notepad:40b"])
@pytest.mark.parametrize("scenario", ["shifting-pairs", "concentration", "frozen-lake"])
def test_at_most_half_of_the_legal_moves_are_sound(scenario, memory):
    for turn in turns_of(scenario, memory, boards=2, most=3):
        cells = [{"row": row, "col": col} for row in range(7) for col in range(7)]
        ways = [{"direction": way} for way in ("LEFT", "DOWN", "RIGHT", "UP")]
        episode, verdicts = turn.dialogue.episode, []
        for arguments in ways if scenario == "frozen-lake" else cells:
            if episode.fork().act(turn.move.tool, **arguments).ok:
                move = turn.move._replace(arguments=arguments)
                verdicts.append(episode.game.judge(turn.everything, move).verdict)
        assert 0 < verdicts.count("sound") <= len(verdicts) / 2


@pytest.mark.parametrize("level", [1, 3, 6])
@pytest.mark.parametrize("scenario", LADDERS)
def test_a_sound_move_can_be_found_from_the_text_of_the_prompt(scenario, level):
    rows = Positions(scenario, eval_boards=2, level=level).rows("eval")
    for row in rows:
        reply = reply_from_text(scenario, row["prompt"], listed_notes)
        assert phantom_gym.grade(row["position"], reply) == 0.5


def test_a_window_gives_only_turns_whose_answer_it_still_shows():
    assert {turn.number for turn in turns_of("dark-lake", "window:2", most=99)} <= {1, 2, 3}


def test_a_prompt_holds_nothing_hidden():
    for turn in turns_of("concentration", boards=2, most=99):
        words = set(re.findall("[a-z]+", turn.prompt()[-1]["content"] + turn.reply()["content"]))
        shown = " ".join(str(step.result) for step in turn.dialogue.episode.steps)
        pictures = set(turn.dialogue.episode.native_board.pictures)
        assert words & pictures <= set(re.findall("[a-z]+", shown))
        assert turn.prompt()[1:] == turn.dialogue.messages()[1:]


def test_sloppy_play_gives_turns_that_sound_play_does_not():
    turns = turns_of("frozen-lake", boards=5, most=99)
    off_route = {
        turn.play
        for turn in turns
        if any(earlier["credit"] for earlier in turn.dialogue.record()["turns"])
    }
    assert off_route == {"sloppy"}
    assert "sound" in {turn.play for turn in turns}


def test_the_sets_share_no_board_and_come_out_alike_each_time():
    def rows(split):
        return list(Positions("frozen-lake", train_boards=60, eval_boards=30).rows(split))

    train, held_out = (
        {str(json.loads(row["position"])["snapshot"]["board"]) for row in rows(split)}
        for split in ("train", "eval")
    )
    assert train and held_out and not train & held_out
    assert rows("eval") == rows("eval")


def test_a_plugin_gives_positions_and_is_told_what_its_notes_lack(monkeypatch):
    folder = Path(__file__).parents[2] / "examples" / "treasure_line"
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setitem(registry._BUILT_IN, "treasure-line", "treasure_line:TreasureLine")
    rows = list(Positions("treasure-line", eval_boards=2).rows("eval"))
    assert {phantom_gym.grade(row["position"], row["completion"]) for row in rows} == {1}
    assert phantom_gym.grade(rows[0]["position"], '{"tool": "dig", "col": 0}') < 0.5
    with pytest.raises(UsageError, match="gives no facts to grade them by"):
        Positions("treasure-line", memory="notepad:100")


def test_settings_that_leave_no_position_are_refused():
    with pytest.raises(UsageError, match="dark-lake gives no positions"):
        Positions("dark-lake", memory="notepad:2")


def test_stored_positions_keep_their_grades():
    cases = json.loads((Path(__file__).parents[1] / "cases" / "positions_1.json").read_text())
    for case in cases:
        for reply, expected in case["replies"]:
            assert phantom_gym.grade(case["position"], reply) == pytest.approx(expected)


@pytest.mark.parametrize("levels", [[1, 3], (1, 3), range(1, 4, 2)])
def test_levels_can_be_mixed(levels):
    rows = Positions("fading-signals", train_boards=4, per_board=1, level=levels).rows("train")
    assert [json.loads(row["position"])["recipe"]["level"] for row in rows] == [1, 3, 1, 3]
