"""The referee that anyone can call, and the one that takes a turn at a time."""

import copy
import json
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest

import phantom_gym
from phantom_gym import Dialogue, evaluate, make, referee
from phantom_gym.adapters.frameworks import rollout_info
from phantom_gym.core.memory import read_memory
from phantom_gym.core.record import calls_of
from phantom_gym.core.verdicts import VERDICTS, Verdict
from phantom_gym.dialogue.player_replies import as_reply, play_dialogue
from phantom_gym.games.lake.game import FrozenLake
from phantom_gym.judging.causes import find_cause
from phantom_gym.judging.referee import Referee
from phantom_gym.runs.tables import total_tables
from tests.support.runs import LAKE, clean_workplace, timeless  # noqa: F401
from tests.support.scripted_server import tool_calls
from tests.support.work import functions_called

GRID = "directional_trap_8x8"


def unjudged(scenario, player="forgetful", seed=0, memory=None, **options):
    dialogue = Dialogue(make(scenario, seed, **options), memory)
    play_dialogue(dialogue, phantom_gym.player(player, seed))
    return dialogue.record()


def verdicts(record):
    return [call["verdict"] for call in calls_of(record)]


def test_the_table_has_every_verdict():
    assert tuple(VERDICTS) == get_args(Verdict)


def test_referee_gives_a_judged_copy_equal_to_the_runners():
    record = unjudged("concentration")
    before = copy.deepcopy(record)
    judged = referee(record)
    (stored,) = evaluate("forgetful", "concentration", n=1).episodes()
    assert record == before and set(verdicts(record)) == {None}
    assert judged["turns"] == stored["turns"] and "lapse" in verdicts(judged)
    assert referee(json.loads(json.dumps(judged))) == judged
    judged["turns"][0]["calls"][0]["result"].clear()
    assert record == before


@pytest.mark.parametrize("wrong", [None, "runs/first", [], {}, {"turns": []}])
@pytest.mark.parametrize("call", [referee, lambda record: Dialogue.from_record(record, 1)])
def test_what_is_no_record_is_refused_in_words(call, wrong):
    with pytest.raises(ValueError, match="record"):
        call(wrong)


@pytest.mark.parametrize("memory", ["full", "notepad:50", "perfect"])
@pytest.mark.parametrize("scenario", ["fog_key_hunt_8x8", "concentration", "ascii-grid-maze"])
def test_a_turn_at_a_time_gives_the_verdicts_of_the_finished_record(scenario, memory):
    dialogue = Dialogue(make(scenario, 1, max_steps=25), memory)
    judge = Referee(dialogue.episode.restarted(), read_memory(memory))
    player, live = phantom_gym.player("forgetful"), []
    while not dialogue.done:
        last = dialogue.episode.last_step
        action = player.act(dialogue.episode.view(), last and last.result)
        for reply in ["Hm."] * (len(live) == 3) + [as_reply(dialogue, action)]:
            dialogue.reply(reply)
            live.append(judge.judge_turn(dialogue.turns[-1]["calls"]))
        if len(live) < 6:
            assert [turn["calls"] for turn in referee(dialogue.record())["turns"]] == live
    assert [turn["calls"] for turn in referee(dialogue.record())["turns"]] == live


@pytest.mark.parametrize(
    ("scenario", "reply"),
    [(LAKE, ">>> MOVE: UP"), ("fog_key_hunt_8x8", '{"tool": "get_status"}'), ("concentration", "")],
)
def test_a_late_turn_takes_no_more_work_than_an_early_one(scenario, reply):
    dialogue = Dialogue(make(scenario, max_steps=400), "full")
    judge, work = Referee(dialogue.episode.restarted(), dialogue.memory), []
    for turn in range(120):
        text = reply or json.dumps({"row": 0, "col": turn % 2})

        def take_turn(text=text):
            dialogue.reply(text)
            judge.judge_turn(dialogue.turns[-1]["calls"])

        work.append(functions_called(take_turn))
    assert not dialogue.done
    assert sum(work[-4:]) <= 1.05 * sum(work[20:24])


def test_a_failing_judge_loses_no_episode_in_any_shell(monkeypatch):
    dialogue = Dialogue(make(LAKE))
    dialogue.reply(">>> MOVE: UP")
    monkeypatch.setattr(FrozenLake, "judge", staticmethod(lambda *_: 1 / 0))
    for record in (referee(dialogue.record()), rollout_info(dialogue, "m")["record"]):
        assert verdicts(record) == ["unjudged"] and "ZeroDivisionError" in record["referee_error"]
    monkeypatch.undo()
    again = referee(record)
    assert verdicts(again) == ["wasted"] and "referee_error" not in again


def test_a_record_of_other_rules_is_left_unjudged(tmp_path):
    record = unjudged(LAKE) | {"rules_version": 0, "player": "old"}
    (tmp_path / "episodes.jsonl").write_text(json.dumps(record))
    (loaded,) = phantom_gym.load_run(tmp_path).episodes()
    assert set(verdicts(loaded)) == set(verdicts(referee(record))) == {"unjudged"}
    judged_then = referee(unjudged(LAKE)) | {"rules_version": 0}
    assert referee(judged_then) == judged_then
    with pytest.raises(ValueError, match="version 0 of the rules"):
        Dialogue.from_record(record, 1)


def test_a_memory_mode_does_not_touch_a_player_that_reads_no_prompts():
    plain = evaluate("forgetful", "concentration", n=2)
    perfect = evaluate("forgetful", "concentration", n=2, memory="perfect")
    assert timeless(perfect) == timeless(plain) and perfect.summary()[0].verdicts["lapse"]


def test_steps_made_before_or_beside_a_dialogue_are_in_its_record():
    episode, reference = make(GRID), phantom_gym.player("reference")
    dialogue = None
    while not episode.done:
        action = reference.act(episode.view(), episode.last_step and episode.last_step.result)
        if episode.call_count == 5:
            dialogue = Dialogue(episode)
        if episode.call_count in (0, 1, 2, 3, 4, 8):
            episode.act(action.tool, **action.arguments)
        else:
            asked = dialogue.messages()
            dialogue.reply(as_reply(dialogue, action))
    record = referee(dialogue.record())
    assert verdicts(record) == ["sound"] * len(episode.steps)
    assert Dialogue.from_record(record, len(record["turns"])).messages() == asked


@pytest.mark.parametrize("stores_budget", [True, False])
def test_the_cause_of_a_loss_does_not_depend_on_how_the_budget_was_given(stores_budget):
    def cause(**options):
        dialogue = Dialogue(make(LAKE, board={"map": ["SH", "FG"]}, **options))
        for direction in ["UP"] * (dialogue.episode.budget - 1) + ["RIGHT"]:
            dialogue.reply(f">>> MOVE: {direction}")
        record = referee(dialogue.record())
        assert record["status"] == "lost"
        budget = record["budget"] if stores_budget else record.pop("budget")
        return find_cause(record), budget

    by_default, budget = cause()
    assert by_default.cause == "wasted" and cause(max_steps=budget)[0] == by_default


def test_traps_are_counted_among_the_mistakes():
    run = evaluate(lambda *_: tool_calls(("auto_solve", {})), GRID, options={"max_steps": 2})
    table = next(t for t in total_tables(run.summary(False)) if t.title.startswith("Mistakes"))
    assert dict(zip(table.header, table.rows[0], strict=True))["Traps"] == "100.0%"


def test_a_player_that_edits_its_results_changes_nothing():
    class Vandal:
        name = "reference"

        def begin(self, briefing, tools):
            self.inner = phantom_gym.player("reference")

        def act(self, view, result):
            action = self.inner.act(view, copy.deepcopy(result))
            for value in (result or {}).values():
                if isinstance(value, list | dict):
                    value.clear()
            (result or {}).update(error="mine", trap=True)
            return action

    honest, edited = (evaluate(player, GRID, n=1) for player in ("reference", Vandal()))
    assert timeless(edited) == timeless(honest)
    assert phantom_gym.play(episode := make(GRID), Vandal()).score == 1
    assert all(step.ok for step in episode.steps)


@pytest.mark.parametrize("reason", ["won", " WON ", None, 1])
def test_nothing_outside_the_rules_can_declare_a_win(reason):
    dialogue = Dialogue(make(LAKE))
    for stopped in (dialogue, dialogue.episode):
        with pytest.raises(ValueError, match="cannot be stopped"):
            stopped.stop(reason)
    assert not dialogue.done


def test_mypy_catches_a_misspelt_key_of_a_record():
    Path("mine.py").write_text(
        "from phantom_gym.core.record import Record\n"
        "def read(record: Record) -> None:\n"
        "    record['turns'][0]['calls'][0]['verdict']\n"
        "    record['turns'][0]['calls'][0]['verdcit']\n"
    )
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", "mine.py"]
    said = subprocess.run(command, capture_output=True, text=True).stdout
    assert 'mine.py:4: error: TypedDict "Call" has no key "verdcit"' in said
    assert "Found 1 error" in said
