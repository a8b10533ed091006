"""`load` and `needed` on judged calls, and the facts that a lapse's reason names."""

import json

import pytest

import phantom_gym
from phantom_gym import Dialogue
from phantom_gym.authoring import Fact
from phantom_gym.core.record import calls_of
from phantom_gym.dialogue.player_replies import play_dialogue
from phantom_gym.games.dark_lake.game import DarkLake
from phantom_gym.judging.referee import Ledger
from phantom_gym.reports.failures import explain


def judged(player, memory=None, scenario="dark-lake", first=()):
    dialogue = Dialogue(phantom_gym.make(scenario, 1), memory)
    if first:
        move = phantom_gym.player("reference").act(dialogue.episode.view(), None)
        for reply in [*first[:1], json.dumps(move._asdict()), *first[1:]]:
            dialogue.reply(reply)
    else:
        play_dialogue(dialogue, phantom_gym.player(player))
    return phantom_gym.referee(dialogue.record())


def test_a_fact_dates_from_its_last_showing_or_change():
    ledger, cell = Ledger(), (3, 2)

    def after(turn, content, in_view=False):
        ledger.take_in(turn, [fact := Fact(cell, content, in_view)])
        dated = ledger.dated(fact)
        return dated["shown"], dated["changes"], ledger.in_words([(fact, content)])

    assert after(1, "owl", in_view=True) == (1, 0, "(3,2) was shown as owl at turn 1.")
    assert after(2, "owl", in_view=True)[:2] == after(3, "owl")[:2] == (2, 0)
    assert after(4, "cat") == after(5, "cat") == (4, 1, "(3,2) changed to cat at turn 4.")
    assert after(6, "owl")[:2] == (6, 2)
    assert after(7, "owl", in_view=True) == (7, 2, "(3,2) was shown as owl at turn 7.")


def test_two_facts_about_one_cell_do_not_overwrite_each_other():
    ledger, item, signal = Ledger(), Fact((0, 0), "key"), Fact((0, 0), "2")
    for turn, facts in enumerate([[item], [item, signal], [item, signal]], 1):
        ledger.take_in(turn, facts)
    dates = [(d["shown"], d["changes"]) for d in map(ledger.dated, (item, signal))]
    assert dates == [(1, 0), (2, 0)]


def test_sound_moves_from_memory_name_true_facts():
    record = judged("reference")
    cells = phantom_gym.make("dark-lake", 1).view().data["cells"]
    first, *later = calls_of(json.loads(json.dumps(record)))
    assert (first["load"], first["needed"]) == (0, [])
    for call in later:
        assert call["load"] == 8 * 8 - 2 and call["needed"]
        assert all(cells[f["cell"][0]][f["cell"][1]] == f["content"] for f in call["needed"])
    assert {fact["shown"] for fact in later[0]["needed"]} == {1}


def test_a_lapse_names_the_hole_first_and_counts_what_it_leaves_out():
    record = judged("span:0")
    *_, last = calls_of(record)
    (hole,) = [fact for fact in last["needed"] if fact["content"] == "H"]
    named = "({},{}) was shown as a hole at turn 1.".format(*hole["cell"])
    assert last["verdict"] == "lapse" and f"no longer in view. {named}" in last["reason"]
    assert last["reason"].count("was shown as") == 4
    assert f" {len(last['needed']) - 4} more fact" in last["reason"]
    failure = explain(0, record)
    assert (failure["load"], failure["needed"]) == (last["load"], last["needed"])


def test_calls_that_were_not_played_get_the_best_moves_facts():
    *_, unreadable, illegal = calls_of(judged(None, first=["?", "?", '{"tool": "jump"}']))
    sound = list(calls_of(judged("reference")))[1]
    assert (unreadable["verdict"], illegal["verdict"]) == ("unreadable", "illegal")
    # The first reply could not be read, so turn 2 showed the map again.
    expected = [fact | {"shown": 2} for fact in sound["needed"]]
    assert unreadable["needed"] == illegal["needed"] == expected


def test_under_perfect_memory_nothing_is_out_of_view():
    assert {(c["load"], *c["needed"]) for c in calls_of(judged("span:0", "perfect"))} == {(0,)}


@pytest.mark.parametrize("memory", ["full", "perfect"])
def test_a_game_without_facts_has_neither_key(memory):
    calls = list(calls_of(judged("reference", memory, "frozen-lake")))
    assert calls and not any(call.keys() & {"load", "needed"} for call in calls)


def test_a_fault_in_finding_facts_keeps_the_verdicts(monkeypatch):
    verdicts = [call["verdict"] for call in calls_of(judged("span:0"))]
    monkeypatch.setattr(DarkLake, "needed_facts", lambda *given: 1 / 0)
    record = judged("span:0")
    assert [call["verdict"] for call in calls_of(record)] == verdicts
    assert "ZeroDivisionError" in record["referee_error"]
