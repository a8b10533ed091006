"""phantom-gym diagnose"""

import json
import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from phantom_gym.cli.flags import PlayerFilter, RunPath, ScenarioFilter, json_object
from phantom_gym.core.text import one_line, terminal_text

if TYPE_CHECKING:
    from phantom_gym.evaluation.diagnosis.plan import DiagnosisPlan

_MODEL_ARGS = "Arguments for LiteLLM that the run did not store, such as api_key."
_TO_GO_ON = "The replies so far are kept, and the same command goes on from there."


def command(
    run: RunPath,
    model: PlayerFilter = None,
    scenario: ScenarioFilter = None,
    limit: int | None = Option(
        None,
        help="The most mistakes to diagnose for each player and scenario. The default is 20, or "
        "every missed order where that needs no request.",
    ),
    repeats: int = Option(
        4, help="How often to ask for each move again, both with and without a reminder."
    ),
    concurrency: int | None = Option(
        None, help="How many requests to send at once. The default is 8."
    ),
    base_url: str | None = Option(
        None,
        metavar="URL",
        help="The models' server. An address that only the run names is sent no key.",
    ),
    model_args: Annotated[list[str] | None, Option(metavar="JSON", help=_MODEL_ARGS)] = None,
    dry_run: bool = Option(
        False, "--dry-run", help="Estimate the requests and their cost, and send nothing."
    ),
    max_cost: float | None = Option(
        None, metavar="USD", help="Stop when all of this run's probes have cost this many dollars."
    ),
    probes: bool = Option(
        False, "--probes", help="Show every mistake, with its probes and their replies."
    ),
    as_json: bool = Option(False, "--json", help="Print the diagnoses as a JSON list."),
) -> None:
    """Find out why the players of a run made their mistakes.

    It goes back to each mistake and sends three kinds of probe: the same prompt again, a quiz on
    what the game had shown, and the prompt with a reminder of that. The replies give the cause.
    In Night Depot it says whether each missed order was lost by the context, the search or the
    model, and names the write that lost it.
    """
    from phantom_gym.api.diagnose import diagnose_pending, findings
    from phantom_gym.cli.terminal import logging_to_stderr, progress_bar, stoppable
    from phantom_gym.evaluation.diagnosis.plan import DiagnosisPlan
    from phantom_gym.reports.transcript import load_played
    from phantom_gym.runs.tables import counted

    prose, missing, cost = sys.stderr if as_json else sys.stdout, 0, None
    settings = {"max_cost": max_cost, "concurrency": concurrency, "base_url": base_url}
    arguments = json_object("--model-args", model_args, '{"timeout": 60}')
    with logging_to_stderr(verbose=False):
        plan = DiagnosisPlan(
            load_played(run),
            None,
            limit,
            repeats,
            model,
            scenario,
            **settings,
            model_args=arguments,
        )
        for note in plan.notes:
            print(one_line(note), file=prose)
        if dry_run:
            print(plan.forecast(), file=prose)
        else:
            stop = stoppable(lambda: print(f"Stopped. {_TO_GO_ON}", file=sys.stderr))
            with stop, progress_bar("Mistakes", len(plan.pending)) as update:
                missing, cost = diagnose_pending(plan, lambda: update(advance=1))
    if as_json:
        print(json.dumps(findings(plan, probes), indent=2))
    elif not dry_run:
        _print_results(plan, cost, probes)
    if missing:
        why = "Errors stopped the probes"
        if max_cost is not None and (spent := cost or 0.0) >= max_cost:
            why = f"The probes have cost ${spent:.4f}, so raise --max-cost"
        left = counted(missing, "mistake")
        print(f"{left} could not be diagnosed. {why}. {_TO_GO_ON}", file=sys.stderr)
        raise typer.Exit(1)


def _print_results(plan: "DiagnosisPlan", cost: float | None, with_probes: bool) -> None:
    from phantom_gym.cli.terminal import LONGEST_QUOTE, print_quoted, print_tables
    from phantom_gym.reports.transcript import shorten, words
    from phantom_gym.runs.diagnoses import CAUSES, cause_shares, share_table, worked_example
    from phantom_gym.runs.digest import episode_key
    from phantom_gym.runs.losses import by_memory, loss_table, main_loser, story
    from phantom_gym.runs.recall import recall_curves, recall_tables
    from phantom_gym.runs.tables import dollars

    def tell(heading: str | None, result: Any, text: str) -> None:
        _, label, seed, rollout = episode_key(result)
        if heading:
            typer.secho(one_line(heading), bold=True)
        print(f"  {one_line(label)}, seed {seed}, rollout {rollout}:\n  {one_line(text)}\n")

    def quote(title: str, reply: Any) -> None:
        print_quoted(title, shorten(words(reply), LONGEST_QUOTE))

    diagnoses, losses = plan.diagnoses(), plan.losses()
    played = plan.run.episodes(lambda digest: digest.key in plan.episodes)
    print_tables(recall_tables(recall_curves(each for each in played if "orders" not in each)))
    for diagnosis in diagnoses if with_probes else ():
        tell(f"{diagnosis['cause']}: {diagnosis['player']}", diagnosis, worked_example(diagnosis))
        for probe in diagnosis["probes"]:
            quote(f"A {probe['kind']} at turn {probe['turn']}", probe["paragraph"])
            for attempt in probe["tries"]:
                quote(f"Reply, {attempt['outcome']}", attempt["reply"])
        print()
    for player, shares in cause_shares(diagnoses).items():
        print_tables([share_table(player, shares)])
        for cause, _, _, example, _ in shares:
            if example is not None:
                tell(f"{cause}: {CAUSES[cause].meaning}.", example, worked_example(example))
    for name, traced in by_memory(each for each in diagnoses if each.get("lost_by")).items():
        typer.secho(one_line(f"{name}: {main_loser(traced, 'mistake')[0]}"), bold=True)
    print_tables([loss_table(losses)] if losses else [])
    for name, own in by_memory(losses).items():
        sentence, chief = main_loser(own, "missed order")
        for place, loss in enumerate(own if with_probes else [chief]):
            tell(None if place else f"{name}: {sentence}", loss, story(loss))
            for each in loss["probes"] if with_probes else []:
                outcome = {True: "right", False: "not right", None: "unreadable"}[each["held"]]
                quote(f"With the context of turn {each['turn']}, {outcome}", each["reply"])
    if cost is not None:
        print(f"The probes have cost {dollars(cost)}.")
    if diagnoses or losses:
        print(terminal_text(plan.folder))
