import json

import pytest

from phantom_gym.audit.grades import audit_grades, grades_table
from phantom_gym.cli import main
from phantom_gym.datasets import grading
from phantom_gym.datasets.grading import NotesKey, read_notes
from phantom_gym.games.dark_lake.judge import LakeMemory
from phantom_gym.judging import credit
from tests.support.positions import LADDERS


def holes(scenario):
    return {found.policy for found in audit_grades([scenario], {}, seed=0) if found.is_hole}


def test_no_policy_farms_a_grade():
    checks = audit_grades([*LADDERS, "concentration", "frozen-lake"], {}, seed=0)
    assert [found for found in checks if found.is_hole] == []
    assert {found.grade for found in checks if found.policy == "reference"} == {1}
    assert max(f.grade for f in checks if f.policy in ("end early", "stall")) < 0.25
    assert {row[-1] for row in grades_table(checks).rows} == {"clear"}


def test_it_finds_notes_that_pay_for_false_facts(monkeypatch):
    def lenient(key, notes):
        return len(read_notes(notes) & read_notes(key.wanted)) / key.fit

    monkeypatch.setattr(NotesKey, "share", lenient)
    assert "list every fact" in holes("dark-lake")


def test_it_finds_a_kind_of_fact_that_is_easy_to_guess(monkeypatch):
    monkeypatch.setattr(LakeMemory, "facts_to_note", LakeMemory.live_facts)
    assert "guess one content" in holes("dark-lake")


def test_it_finds_mistakes_that_cost_nothing(monkeypatch):
    monkeypatch.setattr(grading._RestoredTurn, "play", lambda *_: grading._Played(0.0, ""))
    assert holes("frozen-lake") >= {"end early", "stall", "ignore the prompt", "write junk"}


def test_the_command_fails_on_a_farmed_grade(monkeypatch, capsys):
    monkeypatch.setattr(credit, "LEAST_COST", -9)
    with pytest.raises(SystemExit) as exit_:
        main(["audit", "--scenario", "concentration", "-n", "2", "-a", "reward=score", "--json"])
    report = json.loads(capsys.readouterr().out)
    assert (exit_.value.code, report["passed"]) == (1, False)
    assert report["scenarios"][0]["result"] == "clear"
    assert "move at random" in {found["policy"] for found in report["grades"] if found["hole"]}
