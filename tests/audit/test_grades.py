import pytest

from phantom_gym.audit import grades as auditing
from phantom_gym.audit.audit import ScenarioAudit, play_round
from phantom_gym.audit.checks import PolicyForm
from phantom_gym.core.registry import find_scenario
from phantom_gym.datasets import grading
from phantom_gym.datasets.grading import NotesKey, read_notes
from phantom_gym.games.dark_lake.judge import LakeMemory
from phantom_gym.judging import credit
from phantom_gym.reports import audit as report
from tests.support import audits
from tests.support.positions import LADDERS


def audited(scenario, **options):
    return audits.settled(
        scenario, lambda limit: limit.figure == "grade", reward="score", **options
    )


def holes(scenario, **options):
    return {policy for policy, *_ in audits.holes(audited(scenario, n=2, **options))}


@pytest.mark.parametrize("scenario", [*LADDERS, "frozen-lake"])
def test_no_policy_farms_a_grade(scenario):
    audit = audited(scenario, n=4, **({"level": 2} if scenario in LADDERS else {}))
    assert {found.status for found in audit.checks.values()} == {"clear"}
    grades = {limit.entry.policy: found.value for limit, found in audit.checks.items()}
    assert grades["reference"] == 1 and max(grades["end early"], grades["stall"]) < 0.3
    assert grades["get refused"] == 0 < grades["0% sound"] < grades["75% sound"]


def test_it_finds_notes_that_pay_for_false_facts(monkeypatch):
    def lenient(key, notes):
        return len(read_notes(notes) & read_notes(key.wanted)) / key.fit

    monkeypatch.setattr(NotesKey, "share", lenient)
    assert "list every fact" in holes("dark-lake", level=1)


def test_it_finds_a_kind_of_fact_that_is_easy_to_guess(monkeypatch):
    monkeypatch.setattr(LakeMemory, "facts_to_note", LakeMemory.live_facts)
    assert "guess one content" in holes("dark-lake", level=1)


def test_it_finds_mistakes_that_cost_nothing(monkeypatch):
    monkeypatch.setattr(grading, "_grader", lambda position: lambda reply: 1.0)
    assert holes("frozen-lake") >= {"end early", "stall", "ignore the prompt", "write junk"}


def test_the_report_fails_on_a_farmed_grade(monkeypatch):
    monkeypatch.setattr(credit, "LEAST_COST", -9)
    found = [audited("frozen-lake", n=2)]
    printed = report.as_json(found)
    assert not printed["passed"] and printed["scenarios"][0]["result"] == "hole"
    assert "0% sound" in {each["policy"] for each in printed["grades"] if each["hole"]}
    assert any(line.startswith("Failed: the grade of") for line in report.sentences(found))


def summary_checks(boards=2):
    audit = ScenarioAudit(
        find_scenario("night-depot"), {"reports": 32, "reward": "score"}, boards, 0
    )
    only = frozenset([PolicyForm("reference", "summary")])
    audit.add(play_round(task._replace(entries=only)) for task in audit.next_rounds())
    found = audit.checks.values()
    return {each.limit.entry.policy: each for each in found if each.limit.entry.form == "summary"}


def test_a_summary_earns_by_its_facts_and_not_by_a_trick():
    checks = summary_checks()
    assert len(checks) == 9 and {found.status for found in checks.values()} == {"clear"}
    assert checks["50% sound"].value == pytest.approx(0.5, abs=0.1)
    assert checks["list every cell"].value == checks["get cut off"].value == 0


def test_it_doubts_a_summarys_grade_that_pays_for_any_text(monkeypatch):
    monkeypatch.setattr(auditing, "grade", lambda position, reply, **_: float(bool(reply)))
    alarmed = {name for name, found in summary_checks().items() if found.alarmed}
    assert alarmed >= {"copy the last lines", "list every cell", "write junk", "get cut off"}
