import json
import re
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from phantom_gym import grade
from phantom_gym.core.errors import UsageError
from phantom_gym.core.tools import Action
from phantom_gym.datasets.grading import write_notes
from phantom_gym.dialogue.player_replies import as_reply
from tests.support.positions import LADDERS, random_move, refereed, turns_of

AGREEMENT = [
    *((name, "perfect", {}) for name in (*LADDERS, "concentration")),
    ("concentration", "full", {"show_mismatch": False, "pairs": 5}),
    ("concentration", "window:3", {"pairs": 5}),
    ("frozen-lake", "full", {"grid_size": 5, "max_steps": 9}),
    ("frozen-lake", "notepad:50", {"use_chess_notation": True, "reward": "referee"}),
    ("ascii-grid-maze", "window:1", {"map_width": 6}),
    ("hazard-odds", "full", {}),
    ("flash_fade_minefield_7x7", "full", {}),
    ("fog_key_hunt_8x8", "window:2", {}),
]


@pytest.mark.parametrize(("scenario", "memory", "options"), AGREEMENT)
def test_a_grade_agrees_with_the_referee_on_the_whole_game(scenario, memory, options):
    rng, grades = Random(0), set()
    for turn in turns_of(scenario, memory, boards=2, most=3, **options):
        example = turn.dialogue.episode.game.reply_form.example
        for move in (turn.move, example, random_move(turn, rng), random_move(turn, rng)):
            judged = refereed(turn, turn.reply(move))
            expected = {"sound": 1.0, "illegal": 0.0}.get(
                judged["calls"][0]["verdict"], 1 + judged["credit"]
            )
            assert grade(turn.position(), turn.reply(move)) == pytest.approx(expected)
            grades.add(expected)
    assert max(grades) == 1 and min(grades) < 0.5


def test_every_call_of_a_reply_counts_where_a_game_takes_several():
    turn = turns_of("flash_fade_minefield_7x7", "full", boards=2, most=3)[0]
    sound = {"tool": turn.move.tool, "arguments": turn.move.arguments}
    assert grade(turn.position(), json.dumps([sound])) == 1
    assert grade(turn.position(), json.dumps([sound, sound])) == pytest.approx(0.1)
    assert grade(turn.position(), '{"tool": "auto_solve", "arguments": {}}') == 0


@pytest.mark.parametrize("scenario", [*LADDERS, "concentration", "frozen-lake"])
def test_groups_of_a_half_sound_policy_have_unequal_grades(scenario):
    rng, unequal = Random(1), []
    for turn in turns_of(scenario) * 4:
        position = turn.position()
        moves = [turn.move if rng.random() < 0.5 else random_move(turn, rng) for _ in range(8)]
        unequal.append(len({grade(position, turn.reply(move)) for move in moves}) > 1)
    assert sum(unequal) >= 0.8 * len(unequal)


@pytest.mark.parametrize("scenario", LADDERS)
def test_a_reply_is_read_in_any_form(scenario):
    turn = turns_of(scenario)[0]
    message, position = turn.reply(), turn.position()
    native = turns_of(scenario, boards=1, tool_calls="native")[0].dialogue
    called = as_reply(native, turn.move, write_notes(turn.notes.written))
    text = message["content"]
    forms = [text, f"\ufeff<think>Hm.</think>\r\n{text}", message, [message], called]
    forms += [[*turn.prompt(), called], {"content": [{"type": "text", "text": text}]}]
    forms += [np.array([*turn.prompt(), message])]
    assert called["tool_calls"]
    assert [grade(position, reply) for reply in forms] == [1.0] * len(forms)


class Hostile:
    def model_dump(self, **_):
        raise RuntimeError


@pytest.mark.parametrize("scenario", [*LADDERS, "concentration", "frozen-lake"])
def test_an_unreadable_or_oversized_reply_gets_zero(scenario):
    turn = turns_of(scenario)[0]
    text, loop = turn.reply()["content"], []
    loop.append(loop)
    replies = [None, "", 7, text.encode(), [], {}, [None], "\ud800", "[" * 5000, Hostile(), loop]
    replies += [" " * 1_000_000 + text, [{"role": "user", "content": text}], f"<think>{text}"]
    replies += [{"tool_calls": 3}, {"tool_calls": [{"function": {"name": "flip"}}]}]
    assert [grade(turn.position(), reply) for reply in replies] == [0.0] * len(replies)


@settings(max_examples=60)
@given(st.text(alphabet="owlH1=,; \n(0)", max_size=300), st.sampled_from(LADDERS))
def test_any_notes_leave_a_sound_move_its_half(notes, scenario):
    turn = turns_of(scenario)[0]
    assert 0.5 <= grade(turn.position(), turn.reply(notes=notes)) <= 1


def pairs_turn():
    """A turn after swaps, with the true notes worked out from the hidden state."""
    turn = next(t for t in turns_of("shifting-pairs") if t.number == 2 and t.play == "sound")
    truth = turn.dialogue.episode.game.truth(turn.dialogue.episode.state)
    pictures, up = truth.shown, truth.shown[truth.face_up]
    entries = {tile: "{}={},{}".format(name, *tile) for tile, name in pictures.items()}
    live = [entry for tile, entry in entries.items() if pictures[tile] != up]
    return turn, live, [entry for entry in entries.values() if entry not in live]


def test_half_the_grade_is_the_share_of_live_facts_less_the_false_ones():
    turn, live, about_to_go = pairs_turn()

    def share(*entries, move=None):
        return 2 * grade(turn.position(), turn.reply(move, ";".join(entries))) - (move is None)

    assert len(live) == 12
    assert share(*live) == share(*live, *about_to_go) == 1
    assert share() == share(*about_to_go) == 0
    assert share(*live[:3]) == share(*live[:3], *live[:3]) == pytest.approx(3 / 12)
    assert share(*live, "yak=0,0", "owl=9,9") == pytest.approx(10 / 12)
    assert share(live[0], "yak=0,0 0,1") == 0
    assert share("x" * 200, *live) == 0  # The notepad has cut them off.
    decorated = [re.sub(r"=(\d),(\d)", r" = (\1, \2)", entry.upper()) for entry in live[:6]]
    assert share("\r\n".join(decorated)) == pytest.approx(0.5)
    row, col = turn.notes.wanted[0].cell
    assert share(*live, move=Action("flip", {"row": row, "col": col})) == pytest.approx(1.1)
    assert share(*live, move=Action("flip", {"row": 9, "col": 9})) == 0


def test_a_small_notepad_is_marked_out_of_as_many_facts_as_fit():
    turn = turns_of("shifting-pairs", "notepad:36b", boards=1, most=99)[0]
    pairs = write_notes(turn.notes.written).split(";")
    assert (turn.number, len(turn.notes.wanted), len(pairs)) == (1, 14, 3)
    assert grade(turn.position(), turn.reply()) == 1
    assert grade(turn.position(), turn.reply(notes=pairs[0])) == pytest.approx(0.5 + 1 / 6)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda position: None, "A position is JSON text"),
        (lambda position: position[:-9], "This is not a position"),
        (lambda position: "[]", "This is not a position"),
        (lambda position: position.replace("face_up", "other"), "This is not a position"),
        (lambda position: re.sub(r'"fit":\d+', '"fit":0', position), "This is not a position"),
        (lambda position: re.sub(r'"wanted":".*?"', '"wanted":3', position), "is not a position"),
        (lambda position: position.replace('"format":1', '"format":2'), "has format 2"),
        (lambda position: position.replace('version":1', 'version":9'), "version 9"),
    ],
)
def test_a_wrong_position_is_refused(change, message):
    with pytest.raises(UsageError, match=message):
        grade(change(turns_of("shifting-pairs")[0].position()), "")


@pytest.mark.parametrize("scenario", ["shifting-pairs", "fog_key_hunt_8x8"])
def test_a_reply_that_was_cut_gets_zero(scenario):
    turn = turns_of(scenario, "full", boards=1)[0]
    cut = f"One option is {turn.reply()['content']}. But wait, let me check the"
    assert grade(turn.position(), cut, finish_reason="length") == 0
    assert grade(turn.position(), cut, finish_reason="stop") == 1
