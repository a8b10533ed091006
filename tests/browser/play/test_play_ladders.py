"""A person plays a ladder under a model's rule, and the run holds each game at its own level."""

import json

import pytest

import phantom_gym
from phantom_gym.core.errors import UsageError
from phantom_gym.runs.run import load_run
from tests.support.play import reference_steps
from tests.support.play_routes import serving

LADDERS = PAIRS, LAKE, SIGNALS = "shifting-pairs", "dark-lake", "fading-signals"


def send(tab, step, notes):
    return tab.call(step.tool, notes, **step.arguments)


@pytest.mark.parametrize("ladder", LADDERS)
def test_an_answer_holds_the_current_view_and_nothing_of_earlier_turns(tmp_path, ladder):
    episode, steps = phantom_gym.make(ladder), reference_steps(ladder, 0)
    with serving(tmp_path, [ladder]) as tab:
        earlier = tab.start(ladder).json()
        for turn, step in enumerate(steps[:-1]):
            answer = send(tab, step, f"note {turn}.")
            episode.act(step.tool, **step.arguments)
            screen = answer.json()
            assert (screen["text"], screen["history"]) == (episode.view().text, None)
            assert screen["notepad"]["text"] == f"note {turn}." and not screen["fleeting"]
            for past in (earlier["text"], earlier["picture"]["svg"], f"note {turn - 1}."):
                assert json.dumps(past)[1:-1] not in answer.text
            assert tab.reload().content == answer.content
            assert tab.review(0).status_code == 400
            earlier = screen


@pytest.mark.parametrize(
    ("notes", "kept"),
    [("a" * 200, "a" * 200), ("a" + "한" * 99, "a" + "한" * 66), ("", ""), (" <b>\n", " <b>\n")],
)
def test_notes_are_cut_and_recorded_as_a_models_are(tmp_path, notes, kept):
    first, second, *_ = reference_steps(LAKE, 0)
    with serving(tmp_path, [LAKE]) as tab:
        tab.start(LAKE)
        notepad = send(tab, first, notes).json()["notepad"]
        assert (notepad["text"], notepad["was_cut"]) == (kept, kept != notes)
        assert tab.call("walk", **second.arguments).json()["notepad"]["text"] == ""
        tab.give_up()
    (record,) = load_run(tmp_path / "runs/human").episodes()
    assert record["memory"] == "notepad:200b"
    assert [turn["notes"] for turn in record["turns"]] == [kept, ""]
    assert f"<notes>{kept}</notes>" in record["turns"][1]["shown"]


@pytest.mark.parametrize("ladder", LADDERS)
def test_notes_are_kept_as_typed_with_the_view_that_they_record(tmp_path, ladder):
    typed = "é🦉\n" * 50  # Too long, but only a move cuts them.
    with serving(tmp_path, [ladder]) as tab:
        first = tab.start(ladder).json()
        tab.post("notes", notes=typed, time=2)
        tab.post("notes", notes="overtaken on its way", time=1)
        assert tab.another().visit().json()["notepad"]["text"] == typed
    with serving(tmp_path, [ladder]) as tab:
        again = tab.visit().json()
        assert again["notepad"]["text"] == typed and again | {"notepad": first["notepad"]} == first
        tab.post("notes", notes="", time=3)
        assert tab.reload().json()["notepad"]["text"] == ""
        send(tab, reference_steps(ladder, 0)[0], "sent")
        late = tab.post("notes", notes="for the view before", time=4, position=first["position"])
        assert late.status_code == 409 and tab.reload().json()["notepad"]["text"] == "sent"


def test_one_seed_is_saved_at_each_level_with_its_own_options(tmp_path):
    for levels in ((3, "5"), (1,)):
        with serving(tmp_path, [PAIRS]) as tab:
            for level in levels:
                tab.start(PAIRS, level=level)
                for step in reference_steps(PAIRS, 0, level=int(level)):
                    send(tab, step, "")
    (tmp_path / "runs/human/seen.json").unlink()
    with serving(tmp_path, [PAIRS]) as tab:
        assert tab.menu()["scenarios"][0]["levels"] == list(range(1, 13))
        seeds = [tab.visit(level=level).json()["address"]["seed"] for level in range(1, 7)]
    assert seeds == ["1", "0", "1", "0", "1", "0"]
    run = load_run(tmp_path / "runs/human")
    levels = {PAIRS: 3, f"{PAIRS}@1": 1, f"{PAIRS}@5": 5}
    assert {
        name: e["recipe"]["level"] for name, e in run.description["scenarios"].items()
    } == levels
    assert len(run) == 3
    for record in run.episodes():
        assert (record["scenario"], record["status"]) == (PAIRS, "won")
        assert record["recipe"]["level"] == levels[record.get("entry", PAIRS)]
        assert record["board"] == phantom_gym.make(PAIRS, 0, **record["options"]).board
    with pytest.raises(UsageError, match="another --run-id"), serving(tmp_path, [PAIRS], level=5):
        pass


def test_the_commands_level_pairs_with_an_evaluation_at_that_level(tmp_path):
    with serving(tmp_path, [LAKE], level=6) as tab:
        assert tab.visit().json()["address"]["level"] == "6"
        tab.start(LAKE, level=6)
        tab.give_up()
    theirs = phantom_gym.evaluate("random", LAKE, n=1, options={"level": 6}, out=tmp_path)
    ours = load_run(tmp_path / "runs/human")
    assert [e.board for e in ours.digests()] == [e.board for e in theirs.digests()]


def test_bad_levels_and_notes_name_the_cause_and_cost_nothing(tmp_path):
    step = reference_steps(LAKE, 0)[0]
    with serving(tmp_path, [LAKE, "frozen-lake"]) as tab:
        before = tab.start(LAKE).content
        for answer, cause in [
            *((tab.start(LAKE, level=level), "from 1 to 12") for level in (0, 13, "x", 1.5, "")),
            (tab.start("frozen-lake", level=2), "has no levels"),
            (send(tab, step, ["a"]), "notes must be a string"),
            (send(tab, step, "a" * 10_001), "over 10,000 characters"),
        ]:
            assert answer.status_code == 400 and cause in answer.json()["error"]
        assert tab.reload().content == before
