"""`diagnose`: what the `diagnose` command does, for Python."""

import logging
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from phantom_gym.core.text import one_line
from phantom_gym.evaluation.background import run_blocking
from phantom_gym.evaluation.diagnosis.driver import Prober
from phantom_gym.evaluation.diagnosis.plan import DiagnosisPlan
from phantom_gym.evaluation.diagnosis.store import ProbeStore, locked
from phantom_gym.runs.diagnoses import Diagnosis, Finding
from phantom_gym.runs.run import REPORT_FILE, Run, load_run
from phantom_gym.runs.tables import counted

__all__ = ["diagnose"]

_log = logging.getLogger(__name__)


def diagnose(
    run: Run | str | os.PathLike[str],
    players: Any = None,
    limit: int | None = None,
    repeats: int = 4,
    *,
    only: str | Iterable[str] | None = None,
    scenarios: str | Iterable[str] | None = None,
    with_probes: bool = False,
    dry_run: bool = False,
    max_cost: float | None = None,
    concurrency: int | None = None,
    base_url: str | None = None,
    model_args: Mapping[str, Any] | None = None,
) -> list[dict[str, Any]]:
    """Finds the cause of a run's mistakes, by going back to their turns and asking again.

    For each mistake it sends three kinds of probe: the same prompt again, a quiz on what the game
    had shown, and the prompt with a reminder of that. The replies are stored beside the run, so a
    second call sends only what is missing. In Night Depot it follows the lines that each missed
    order needed through the stored contexts, and says where they were lost.

    Args:
        run: A run, or any path that `load_run` takes.
        players: Your own reply functions, in a dict by their names in the run. Models and
            built-in players are found from the run's settings.
        limit: The most mistakes to diagnose for each player and scenario. Those that decided a
            game come first. The default is 20, or every missed order where that needs no request.
        repeats: How often to ask for each move again, both with and without a reminder.
        only: Diagnose only the players with these names.
        scenarios: Diagnose only these scenarios.
        with_probes: Include each mistake's probes and their replies.
        dry_run: Print an estimate of the requests and their cost, and send nothing.
        max_cost: Stop when all of this run's probes have cost this many US dollars.
        concurrency: How many requests to send at once. The default is 8, or 1 for a plain function.
        base_url: The models' server. An address that only the run names is sent no key.
        model_args: Arguments for LiteLLM that the run did not store, such as `api_key`.

    Returns:
        A dict for each diagnosed mistake. `player`, `scenario`, `seed`, `rollout` and `turn`
            (from 1) say where it was made. `cause` is `forgotten`, `misremembered`, `overlooked`,
            `slip`, `reasoning` or `unclear`. `facts` lists what the player had to remember, and
            `lost_at` is the turn at which it lost the first of those, or None. `notes_cut`
            or `keeps_state` is there, and true, if the notes' limit lost the fact, or if the player
            cannot be rewound. `lost_by` is `context`, `search`, `model`, or None where it does not
            apply. A missed order has `order`, the lost `line`, and as `lost_at` a report.

    Raises:
        ValueError: If a name or a setting is wrong, a function was edited since it played, or none
            of the players can be asked again.
    """
    opened = run if isinstance(run, Run) else load_run(run)
    settings = {"max_cost": max_cost, "concurrency": concurrency, "base_url": base_url}
    plan = DiagnosisPlan(
        opened, players, limit, repeats, only, scenarios, **settings, model_args=model_args
    )
    for note in plan.notes:
        _log.warning("%s", one_line(note))
    if dry_run:
        print(plan.forecast())
    elif missing := diagnose_pending(plan, lambda: None)[0]:
        left = counted(missing, "mistake")
        _log.warning("%s could not be diagnosed. Call again to go on.", left)
    return findings(plan, with_probes)


def findings(plan: DiagnosisPlan, with_probes: bool) -> list[dict[str, Any]]:
    keys = (Diagnosis if with_probes else Finding).__annotations__
    moves = ({k: v for k, v in each.items() if k in keys} for each in plan.diagnoses())
    orders = ({k: v for k, v in e.items() if with_probes or k != "probes"} for e in plan.losses())
    return [each | {"lost_by": each.get("lost_by")} for each in (*moves, *orders)]


def diagnose_pending(plan: DiagnosisPlan, on_done: Callable[[], None]) -> tuple[int, float | None]:
    """Diagnoses the pending mistakes, and writes the run's report again to show them.

    Returns how many are left, and what all the run's probes have cost, the earlier ones too.
    """
    from phantom_gym.reports.report import write_report

    if not plan.pending:
        return 0, ProbeStore(plan.folder).usage.cost
    for player in plan.players.values():
        if player.kind == "model":
            player.agent.check_key()
    with locked(plan.folder) as store:
        run_blocking(Prober(plan, store, on_done).run())
        missing = len(plan.undiagnosed(plan.pending))
        if missing < len(plan.pending):
            write_report([plan.run], plan.run.folder / REPORT_FILE)
    return missing, store.usage.cost
