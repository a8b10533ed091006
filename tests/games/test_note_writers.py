# ruff: noqa: F811
import copy

import pytest

import phantom_gym
from phantom_gym.core.memory import notes_were_cut
from phantom_gym.core.players import NOTE_WRITERS, note_writer
from phantom_gym.runs.suites import PHANTOM_1
from phantom_gym.runs.suites.ladders import MARKS
from tests.support.quick import cli, quick_runs  # noqa: F401
from tests.support.runs import clean_workplace  # noqa: F401


def played(name, ladder, level, memory=None, **chat):
    game = phantom_gym.Dialogue(phantom_gym.make(ladder, 7, level=level), memory, **chat)
    while not game.done:
        game.reply(note_writer(name)(copy.deepcopy(game.messages()), game.tools))
    record = game.record(credit=False)
    calls = [call for turn in record["turns"] for call in turn["calls"]]
    assert not any(notes_were_cut(record["turns"])) and all(
        "error" not in c["result"] for c in calls
    )
    return record


@pytest.mark.parametrize("ladder", PHANTOM_1.ladders)
@pytest.mark.parametrize("name", NOTE_WRITERS)
def test_a_writer_wins_when_its_notes_fit_and_needs_them(name, ladder):
    for memory, form in (
        ("notepad:9000", "text"),
        ("notepad:9000b", "native"),
        ("perfect", "text"),
    ):
        assert played(name, ladder, 7, memory, tool_calls=form)["status"] == "won"
    for limit in (1, 5, 13):
        assert played(name, ladder, 8, f"notepad:{limit}b")["status"] == "lost"


def test_plain_notes_are_as_the_scorecard_shows_them():
    notes = played("notes:plain", "shifting-pairs", 1)["turns"][0]["notes"]
    assert len(notes.splitlines()) == 3 and notes[3:6] == ": (" and notes[8:12].count(")") == 1


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[pytest.mark.slow] * (n != "notes:plain")) for n in NOTE_WRITERS]
)
def test_the_marks_are_what_a_bench_measures(name):
    run = phantom_gym.bench(name)
    card = run.scorecard()
    (player,) = card["players"]
    assert {n: round(own["mean"], 2) for n, own in player["ladders"].items()} == MARKS[name]
    assert player["finished"] and player["odds"] is None and not player["warnings"]
    assert player["level"]["text"].startswith(card["marks"][name]["text"])
    words = (run.folder / "scorecard.md").read_text()
    assert "note-keeping in 200 bytes" in words and "above 12 with dense notes" in words


def test_the_marks_stand_only_beside_the_notepad_that_they_were_measured_with():
    assert not phantom_gym.bench("random", "dark-lake", 1, memory="perfect").scorecard()["marks"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("eval -m notes:plain", "plays only shifting-pairs"),
        ("bench -m notes:dense --memory full", "with a notepad"),
        ("bench -m notes:dense --observation image", "as text"),
        ("bench -m Notes:dens", "Did you mean 'notes:dense'"),
    ],
)
def test_a_writer_is_refused_where_it_cannot_play(cli, flags, words):
    status, _, err = cli(*flags.split())
    assert status == 2 and words in err
