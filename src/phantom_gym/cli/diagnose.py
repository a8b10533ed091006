"""phantom-gym diagnose"""

import json
import sys
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from phantom_gym.cli.flags import PlayerFilter, RunPath, ScenarioFilter, json_object
from phantom_gym.cli.playing import INTERRUPTED, TERMINATED, sigterm_as_ctrl_c
from phantom_gym.core.text import one_line, terminal_text

if TYPE_CHECKING:
    from phantom_gym.api.diagnose import DiagnosisResult
    from phantom_gym.evaluation.diagnosis.plan import DiagnosisPlan
    from phantom_gym.runs.diagnoses import Diagnosis
    from phantom_gym.runs.losses import ContextProbe, Loss

_TO_GO_ON = "The replies so far are kept, and the same command goes on from there."


def command(
    run: RunPath,
    model: PlayerFilter = None,
    scenario: ScenarioFilter = None,
    limit: Annotated[
        int | None,
        Option(
            help="The most mistakes to diagnose for each player and scenario. The default is 20, "
            "or every missed order where that needs no request."
        ),
    ] = None,
    repeats: Annotated[
        int, Option(help="How often to ask for each move again, both with and without a reminder.")
    ] = 4,
    concurrency: Annotated[
        int | None, Option(help="How many requests to send at once. The default is 8.")
    ] = None,
    base_url: Annotated[
        str | None,
        Option(
            metavar="URL",
            help="The models' server. An address that only the run names is sent no key.",
        ),
    ] = None,
    model_args: Annotated[
        list[str] | None,
        Option(
            metavar="JSON",
            help="Arguments for LiteLLM that the run did not store, such as api_key.",
        ),
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Estimate the requests and their cost, and send nothing.")
    ] = False,
    max_cost: Annotated[
        float | None,
        Option(
            metavar="USD", help="Stop when all of this run's probes have cost this many dollars."
        ),
    ] = None,
    probes: Annotated[
        bool, Option("--probes", help="Show every mistake, with its probes and their replies.")
    ] = False,
    as_json: Annotated[bool, Option("--json", help="Print the diagnoses as a JSON list.")] = False,
) -> None:
    """Find out why the players of a run made their mistakes.

    It goes back to each mistake and sends three kinds of probe: the same prompt again, a quiz on
    what the game had shown, and the prompt with a reminder of that. The replies give the cause.
    In Night Depot it says whether each missed order was lost by the context, the search or the
    model, and names the write that lost it.
    """
    from phantom_gym.api.diagnose import findings
    from phantom_gym.cli.terminal import logging_to_stderr
    from phantom_gym.evaluation.diagnosis.plan import plan_diagnosis
    from phantom_gym.reports.transcript import load_played
    from phantom_gym.runs.tables import counted

    with logging_to_stderr(verbose=False):
        plan = plan_diagnosis(
            load_played(run),
            None,
            limit=limit,
            repeats=repeats,
            only=model,
            scenarios=scenario,
            max_cost=max_cost,
            concurrency=concurrency,
            base_url=base_url,
            model_args=json_object("--model-args", model_args, '{"timeout": 60}'),
        )
        prose = sys.stderr if as_json else sys.stdout
        for note in plan.notes:
            print(one_line(note), file=prose)
        if dry_run:
            print(plan.forecast(), file=prose)
            if as_json:
                print(json.dumps(findings(plan, probes), indent=2))
            return
        result = _diagnose_with_progress(plan)
    if as_json:
        print(json.dumps(findings(plan, probes), indent=2))
    else:
        _print_results(plan, result, probes)
    if result.missing:
        why = "Errors stopped the probes"
        if max_cost is not None and (spent := result.usage.cost or 0.0) >= max_cost:
            why = f"The probes have cost ${spent:.4f}, so raise --max-cost"
        left = counted(result.missing, "mistake")
        print(f"{left} could not be diagnosed. {why}. {_TO_GO_ON}", file=sys.stderr)
        raise typer.Exit(1)


def _diagnose_with_progress(plan: "DiagnosisPlan") -> "DiagnosisResult":
    from phantom_gym.api.diagnose import diagnose_pending
    from phantom_gym.cli.terminal import progress_bar

    with sigterm_as_ctrl_c() as terminated:
        try:
            with progress_bar("Mistakes", len(plan.pending)) as update:
                return diagnose_pending(plan, lambda: update(advance=1))
        except KeyboardInterrupt:
            print(f"Stopped. {_TO_GO_ON}", file=sys.stderr)
            raise typer.Exit(TERMINATED if terminated.is_set() else INTERRUPTED) from None


def _print_results(plan: "DiagnosisPlan", result: "DiagnosisResult", with_probes: bool) -> None:
    from phantom_gym.cli.terminal import print_tables
    from phantom_gym.runs.diagnoses import (
        CAUSES,
        cause_shares,
        diagnosis_folder,
        share_table,
        worked_example,
    )
    from phantom_gym.runs.losses import by_memory, loss_table, main_loser, story
    from phantom_gym.runs.recall import recall_curves, recall_tables
    from phantom_gym.runs.tables import dollars

    diagnoses, losses = plan.diagnoses(), plan.losses()
    played = plan.run.episodes(lambda digest: digest.key in plan.episodes)
    print_tables(recall_tables(recall_curves(each for each in played if "orders" not in each)))
    for diagnosis in diagnoses if with_probes else ():
        typer.secho(f"{diagnosis['cause']}: {one_line(diagnosis['player'])}", bold=True)
        _print_story(diagnosis, worked_example(diagnosis))
        _print_probes(diagnosis)
    for player, shares in cause_shares(diagnoses).items():
        print_tables([share_table(player, shares)])
        for cause, _, _, example, _ in shares:
            if example is not None:
                typer.secho(f"{cause}: {CAUSES[cause].meaning}.", bold=True)
                _print_story(example, worked_example(example))
    for name, traced in by_memory(each for each in diagnoses if each.get("lost_by")).items():
        typer.secho(one_line(f"{name}: {main_loser(traced, 'mistake')[0]}"), bold=True)
    print_tables([loss_table(losses)] if losses else [])
    for name, own in by_memory(losses).items():
        sentence, loss = main_loser(own, "missed order")
        typer.secho(one_line(f"{name}: {sentence}"), bold=True)
        for each in own if with_probes else [loss]:
            _print_story(each, story(each))
            _print_readings(each["probes"] if with_probes else [])
    if result.usage.cost is not None:
        print(f"The probes have cost {dollars(result.usage.cost)}.")
    if diagnoses or losses:
        print(terminal_text(diagnosis_folder(plan.run)))


def _print_story(result: "Diagnosis | Loss", story: str) -> None:
    from phantom_gym.runs.digest import episode_key

    _, label, seed, rollout = episode_key(result)
    print(f"  {one_line(label)}, seed {seed}, rollout {rollout}:")
    print(f"  {one_line(story)}\n")


def _print_readings(readings: "list[ContextProbe]") -> None:
    from phantom_gym.cli.terminal import LONGEST_QUOTE, print_quoted
    from phantom_gym.reports.transcript import shorten, words

    for each in readings:
        outcome = {True: "right", False: "not right", None: "unreadable"}[each["held"]]
        title = f"With the context of turn {each['turn']}, {outcome}"
        print_quoted(title, shorten(words(each["reply"]), LONGEST_QUOTE))


def _print_probes(diagnosis: "Diagnosis") -> None:
    from phantom_gym.cli.terminal import LONGEST_QUOTE, print_quoted
    from phantom_gym.reports.transcript import shorten, words

    for probe in diagnosis["probes"]:
        blocks = [(f"A {probe['kind']} at turn {probe['turn']}", probe["paragraph"])]
        blocks += [(f"Reply, {each['outcome']}", words(each["reply"])) for each in probe["tries"]]
        for title, text in blocks:
            print_quoted(title, shorten(text, LONGEST_QUOTE))
    print()
