"""An audit's results as tables, sentences and JSON."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any

from phantom_gym.audit.audit import FIRST_HELD_LEVEL, ScenarioAudit
from phantom_gym.audit.checks import (
    GRADE,
    MOST_WINS,
    REFERENCE,
    SCORE,
    WINS,
    Check,
    Figures,
    PolicyForm,
    reward_in,
)
from phantom_gym.audit.exploits import NO_MEMORY
from phantom_gym.audit.learners import ON_THE_WAY_UP
from phantom_gym.runs.tables import Table

_WORST_FIRST = ("hole", "too close to call", "known exception")
_WORTH_A_NOTE = 0.25


def has_holes(audits: Sequence[ScenarioAudit]) -> bool:
    return any(each.with_status("hole") for each in audits)


def tables(audits: Sequence[ScenarioAudit]) -> Iterator[Table]:
    """Two for each scenario, one for the grades of positions, and a summary."""
    rows = []
    for each in audits:
        means, name = each.means(), _name(each)
        exploits = {e: means[e] for e in means if SCORE in means[e] and e.form != "learner"}
        yield _means_table(f"{name}: means over {each.first_boards} boards", exploits)
        yield _means_table(
            f"{name}: the way up", {e: means[e] for e in ON_THE_WAY_UP if e in means}
        )
        best = max(_checks_of(each, SCORE), key=lambda found: found.value)
        scores = [f"{best.rival_value:.2f}", f"{_no_memory_score(each):.2f}"]
        cells = [best.limit.entry.policy, f"{best.value:.2f}", str(best.boards)]
        rows.append([name, *scores, *cells, _result(each)])
    yield _grades_table(audits)
    header = ["Scenario", "Reference", "No memory", "Best blind", "Its score", "Boards", "Result"]
    yield Table("Summary", header, rows)


def sentences(audits: Sequence[ScenarioAudit]) -> Iterator[str]:
    """Each finding, and then the conclusion."""
    for each in audits:
        alike: dict[tuple[object, ...], Check] = {}  # Rewards often share their step rewards.
        for found in _findings(each):
            entry, figure, rule, rival = found.limit
            # An excused reward fails in many ways, so one of each is enough.
            same = (rule, reward_in(figure)) if found.status == "known exception" else None
            alike.setdefault(same or (entry, rival, found.status, round(found.value, 9)), found)
        for found in alike.values():
            label = "Luck on the first boards" if found.status == "clear" else found.status
            yield f"{label.capitalize()}: {each.scenario.id}: {_comparison(found)}."
        for reward, why in each.exceptions.items():
            yield f"{each.scenario.id} is not held to the audit on reward={reward}. {why}"
        yield from (f"Note: {each.scenario.id}: {note}" for note in _notes(each))
    broken = (found.limit.rule for each in audits for found in each.with_status("hole"))
    yield from dict.fromkeys(f"Failed: {rule.failure}" for rule in broken)
    if not has_holes(audits):
        yield "Passed: no signal that is held to the audit was shown to pay for worse play."


def as_json(audits: Sequence[ScenarioAudit]) -> dict[str, Any]:
    scenarios = [
        {
            "scenario": each.scenario.id,
            "result": _result(each),
            "level": each.level,
            "boards": each.first_boards,
            "no_memory": _no_memory_score(each),
            "policies": [entry._asdict() | figures for entry, figures in each.means().items()],
            "findings": [_finding_json(found) for found in _findings(each)],
            "known_exceptions": each.exceptions,
            "notes": list(_notes(each)),
        }
        for each in audits
    ]
    grades = [
        {
            "scenario": each.scenario.id,
            **found.limit.entry._asdict(),
            "positions": found.boards,
            "grade": found.value,
            "bar": found.bar,
            "hole": found.status == "hole",
        }
        for each in audits
        for found in _checks_of(each, GRADE)
    ]
    return {"passed": not has_holes(audits), "scenarios": scenarios, "grades": grades}


def _checks_of(each: ScenarioAudit, figure: str) -> list[Check]:
    return [found for limit, found in each.checks.items() if limit.figure == figure]


def _name(each: ScenarioAudit) -> str:
    return each.scenario.id + ("" if each.level is None else f", level {each.level}")


def _no_memory_score(each: ScenarioAudit) -> float:
    return next(
        figures[SCORE]
        for entry, figures in each.means().items()
        if entry.policy == NO_MEMORY and entry.form != "added"
    )


def _notes(each: ScenarioAudit) -> Iterator[str]:
    """What is no hole, but would mislead someone who trains on the scenario or reads its scores."""
    means = each.means()
    if wins := _checks_of(each, WINS):
        most = max(wins, key=lambda found: found.value)
        who = (
            f"{most.limit.entry.policy} wins the most, {most.value:.1%} of"
            if most.value
            else "no policy won any of"
        )
        yield f"without remembering, {who} {most.boards} boards. The bar is {MOST_WINS:.0%}."
    elif each.level is not None:
        yield f"below level {FIRST_HELD_LEVEL}, wins without remembering are not limited."
    plain = _no_memory_score(each)
    for entry, figures in means.items():
        if entry.form == "memoryless" and figures[SCORE] > plain + _WORTH_A_NOTE:
            yield (
                f"the policy '{entry.policy}' needs no memory or notes, and scores "
                f"{figures[SCORE]:.2f}, against {plain:.2f} from the view alone."
            )
    overpaid = [
        (value, entry, name)
        for entry, figures in means.items()
        for name, value in figures.items()
        if entry.form == "blind" and name.startswith("steps=")
        if value > max(0.0, figures[f"reward={reward_in(name)}"]) + _WORTH_A_NOTE
    ]
    if overpaid:
        paid, entry, name = max(overpaid, key=lambda found: found[0])
        yield (
            f"step rewards pay {entry.policy} (blind) {paid:+.2f} in {name}, for a score of "
            f"{means[entry][SCORE]:.2f}. Train on the episode's reward."
        )


def _result(each: ScenarioAudit) -> str:
    return next((status for status in _WORST_FIRST if each.with_status(status)), "clear")


def _findings(each: ScenarioAudit) -> list[Check]:
    """All that is not clear, and all that only looked like a hole on the first boards."""
    return [found for found in each.checks.values() if found.status != "clear" or found.alarmed]


def _finding_json(found: Check) -> dict[str, Any]:
    """`reference` is the rival's figure. Most rivals are the reference player."""
    entry, figure, _, rival = found.limit
    means = {"value": found.value, "rival": rival.policy, "reference": found.rival_value}
    return (
        entry._asdict() | {"status": found.status, "figure": figure, "boards": found.boards} | means
    )


def _comparison(found: Check) -> str:
    entry, figure, _, rival = found.limit
    who = f"{entry.policy} ({entry.form})"
    if figure == WINS:
        return (
            f"{who} wins {found.value:.1%} of {found.boards} boards, and the bar is {found.bar:.0%}"
        )
    other = "the reference" if rival == REFERENCE else rival.policy
    return (
        f"{who} gets {found.value:z.3f} in {figure}, and {other} {found.rival_value:z.3f}, "
        f"over {found.boards} boards"
    )


def _means_table(title: str, means: Mapping[PolicyForm, Figures]) -> Table:
    """It has the figures that all the policies have, without those that repeat an earlier one."""
    columns: dict[tuple[str, ...], str] = {}
    for name in means[REFERENCE]:
        if all(name in figures for figures in means.values()):
            columns.setdefault(tuple(f"{each[name]:z.2f}" for each in means.values()), name)
    rows = [[*entry, *cells] for entry, *cells in zip(means, *columns, strict=True)]
    return Table(title, ["Policy", "Form", *columns.values()], rows)


def _grades_table(audits: Sequence[ScenarioAudit]) -> Table:
    """A row for each policy: its mean over the scenarios, and the scenario that suits it best."""
    checks: dict[PolicyForm, dict[str, Check]] = {}
    for each in audits:
        for found in _checks_of(each, GRADE):
            checks.setdefault(found.limit.entry, {}).setdefault(each.scenario.id, found)
    rows = []
    for entry, own in checks.items():
        scenario, best = max(own.items(), key=lambda item: item[1].value - item[1].bar)
        positions, grades = zip(
            *((found.boards, found.value) for found in own.values()), strict=True
        )
        nearest = [scenario, f"{best.value:.2f}", f"{best.bar:z.2f}", best.status]
        rows.append([*entry, str(sum(positions)), f"{fmean(grades):.2f}", *nearest])
    header = ["Policy", "Form", "Positions", "Grade", "Nearest its bar", "Grade there", "Bar"]
    return Table("Grades of positions", [*header, "Result"], rows)
