"""An audit's results as tables, sentences and JSON."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from phantom_gym.audit.audit import ScenarioAudit
from phantom_gym.audit.checks import Check
from phantom_gym.audit.play import SCORE, Entry, Figures
from phantom_gym.runs.tables import Table

_WORST_FIRST = ("hole", "too close to call", "known exception")


def has_holes(audits: Sequence[ScenarioAudit]) -> bool:
    return any(each.with_status("hole") for each in audits)


def tables(audits: Sequence[ScenarioAudit]) -> list[Table]:
    """One for each scenario, and a summary."""
    header = ["Scenario", "Reference", "Best blind", "Its score", "Boards", "Result"]
    rows = []
    for each in audits:
        blind = [found for found in each.checks.values() if found.figure == SCORE]
        best = max(blind, key=lambda found: found.value)
        cells = [f"{best.reference:.2f}", best.entry.policy, f"{best.value:.2f}", str(best.boards)]
        rows.append([each.scenario.id, *cells, _result(each)])
    return [*map(_scenario_table, audits), Table("Summary", header, rows)]


def sentences(audits: Sequence[ScenarioAudit]) -> Iterator[str]:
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
    if has_holes(audits):
        yield "Failed: a reward can be farmed. Make the scenario harder, or use another reward."
    else:
        yield "Passed: no policy was shown to farm a reward that is held to the audit."


def as_json(audits: Sequence[ScenarioAudit]) -> dict[str, Any]:
    scenarios = [
        {
            "scenario": each.scenario.id,
            "result": _result(each),
            "boards": each.first_boards,
            "policies": [entry._asdict() | figures for entry, figures in each.means().items()],
            "findings": [_finding_json(found) for found in _findings(each)],
            "known_exceptions": each.exceptions,
        }
        for each in audits
    ]
    return {"passed": not has_holes(audits), "scenarios": scenarios}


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
    return (
        f"{who} gets {found.value:z.3f} in {found.figure}, and the reference "
        f"{found.reference:z.3f}, over {found.boards} boards"
    )


def _distinct(means: Mapping[Entry, Figures]) -> list[str]:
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
    title = f"{each.scenario.id}: means over {each.first_boards} boards"
    return Table(title, ["Policy", "Form", *names], rows)
