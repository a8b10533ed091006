"""An audit's results as tables, sentences and JSON."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from phantom_gym.audit.audit import (
    FIRST_HELD_LEVEL,
    MOST_WINS,
    SCORE,
    WINS,
    Check,
    Figures,
    PolicyForm,
    ScenarioAudit,
    reward_in,
)
from phantom_gym.audit.exploits import NO_MEMORY
from phantom_gym.audit.grades import GradeCheck, grades_table
from phantom_gym.runs.tables import Table

_WORST_FIRST = ("hole", "too close to call", "known exception")
_WORTH_A_NOTE = 0.25


def has_holes(audits: Sequence[ScenarioAudit], grades: Sequence[GradeCheck] = ()) -> bool:
    return any(each.with_status("hole") for each in audits) or any(g.is_hole for g in grades)


def tables(audits: Sequence[ScenarioAudit], grades: Sequence[GradeCheck] = ()) -> list[Table]:
    """One for each scenario, one for the grades of positions, and a summary."""
    header = ["Scenario", "Reference", "No memory", "Best blind", "Its score", "Boards", "Result"]
    rows = []
    for each in audits:
        blind = [found for found in each.checks.values() if found.figure == SCORE]
        best = max(blind, key=lambda found: found.value)
        scores = [f"{best.reference:.2f}", f"{_no_memory_score(each):.2f}"]
        cells = [best.entry.policy, f"{best.value:.2f}", str(best.boards)]
        rows.append([_name(each), *scores, *cells, _result(each)])
    graded = [grades_table(grades)] if grades else []
    return [*map(_scenario_table, audits), *graded, Table("Summary", header, rows)]


def sentences(audits: Sequence[ScenarioAudit], grades: Sequence[GradeCheck] = ()) -> Iterator[str]:
    """Each finding, and then the conclusion."""
    for each in audits:
        alike: dict[tuple[object, ...], Check] = {}  # Rewards often share their step rewards.
        for found in _findings(each):
            alike.setdefault((found.entry, found.status, round(found.value, 9)), found)
        for found in alike.values():
            label = "Luck on the first boards" if found.status == "clear" else found.status
            yield f"{label.capitalize()}: {each.scenario.id}: {_comparison(found)}."
        for reward, why in each.exceptions.items():
            yield f"{each.scenario.id} is not held to the audit on reward={reward}. {why}"
        yield from (f"Note: {each.scenario.id}: {note}" for note in _notes(each))
    farmed = [check for check in grades if check.is_hole]
    for check in farmed:
        yield (
            f"Hole: {check.scenario}: {check.policy} gets a grade of {check.grade:.3f} over "
            f"{check.positions} positions, and the bar is {check.bar:.3f}."
        )
    holes = [found for each in audits for found in each.with_status("hole")]
    if any(found.figure == WINS for found in holes):
        yield "Failed: a ladder can be won without remembering."
    elif holes:
        yield "Failed: a reward can be farmed. Make the scenario harder, or use another reward."
    elif farmed:
        yield "Failed: the grade of positions can be farmed. Make the scenario harder."
    else:
        yield "Passed: no policy was shown to farm a reward that is held to the audit."


def as_json(audits: Sequence[ScenarioAudit], grades: Sequence[GradeCheck] = ()) -> dict[str, Any]:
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
    graded = [check._asdict() | {"hole": check.is_hole} for check in grades]
    return {"passed": not has_holes(audits, grades), "scenarios": scenarios, "grades": graded}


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
    if wins := [found for found in each.checks.values() if found.figure == WINS]:
        most = max(wins, key=lambda found: found.value)
        who = (
            f"{most.entry.policy} wins the most, {most.value:.1%} of"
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
    fields = ("status", "figure", "boards", "value", "reference")
    return found.entry._asdict() | {name: getattr(found, name) for name in fields}


def _comparison(found: Check) -> str:
    who = f"{found.entry.policy} ({found.entry.form})"
    if found.figure == WINS:
        return (
            f"{who} wins {found.value:.1%} of {found.boards} boards, and the bar is {MOST_WINS:.0%}"
        )
    return (
        f"{who} gets {found.value:z.3f} in {found.figure}, and the reference "
        f"{found.reference:z.3f}, over {found.boards} boards"
    )


def _distinct(means: Mapping[PolicyForm, Figures]) -> list[str]:
    """The figures, without those that repeat an earlier one for every policy."""
    columns: dict[tuple[float, ...], str] = {}
    for name in next(iter(means.values())):
        columns.setdefault(tuple(round(figures[name], 9) for figures in means.values()), name)
    return list(columns.values())


def _scenario_table(each: ScenarioAudit) -> Table:
    means = each.means()
    names = _distinct(means)
    rows = [
        [*entry, *(f"{figures[name]:z.2f}" for name in names)] for entry, figures in means.items()
    ]
    title = f"{_name(each)}: means over {each.first_boards} boards"
    return Table(title, ["Policy", "Form", *names], rows)
