"""phantom-gym eval"""

import gc
import json
import sys
from collections import Counter
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from phantom_gym.cli.flags import command_line, json_object, text_file
from phantom_gym.core.errors import UsageError
from phantom_gym.core.memory import memory_choices
from phantom_gym.core.text import terminal_text
from phantom_gym.evaluation.settings import Settings
from phantom_gym.models.credentials import HIDDEN, without_keys

if TYPE_CHECKING:
    from phantom_gym.api import Ending

_INTERRUPTED = 130


def command(
    context: typer.Context,
    model: Annotated[
        list[str] | None,
        Option(
            "-m",
            "--model",
            help="LiteLLM names or built-in players, parted by commas. By default LLM_MODEL, or "
            "else reference, forgetful and random.",
        ),
    ] = None,
    scenario: Annotated[
        list[str] | None,
        Option(help="Scenarios, games or scenario files, parted by commas. By default all."),
    ] = None,
    n: Annotated[
        int | None,
        Option("-n", help="Boards for each scenario. By default 1, or 20 for built-in players."),
    ] = None,
    rollouts: Annotated[int, Option("-r", "--rollouts", help="Episodes on each board.")] = 1,
    seed: Annotated[int, Option(help="Board i has this seed plus i.")] = 0,
    options: Annotated[
        str,
        Option(
            "-a", "--options", metavar="JSON", help="Game options, each for the games that have it."
        ),
    ] = "{}",
    memory: Annotated[
        str | None,
        Option(help=f"{memory_choices()}. By default the game's own."),
    ] = None,
    observation: Annotated[str, Option(help="text, svg or image.")] = "text",
    reward_mode: Annotated[
        str, Option(help="custom, or openenv for the games that have it.")
    ] = "custom",
    parallel: Annotated[int, Option(help="Models that play at once.")] = 1,
    concurrency: Annotated[int, Option(help="Episodes at once for each model.")] = 8,
    base_url: Annotated[
        str | None, Option(metavar="URL", help="Your own endpoint for the models.")
    ] = None,
    temperature: Annotated[
        float | None, Option(help="By default LLM_TEMPERATURE, or else the provider's.")
    ] = None,
    max_tokens: Annotated[
        int | None, Option(help="For each reply. By default LLM_MAX_TOKENS, or the provider's.")
    ] = None,
    model_args: Annotated[
        str, Option(metavar="JSON", help="More arguments for LiteLLM, such as reasoning_effort.")
    ] = "{}",
    system_prompt: Annotated[
        Path | None, Option(metavar="FILE", help="Text that goes before each briefing.")
    ] = None,
    tool_calls: Annotated[
        str, Option(help="native, or text for a model without tool calls.")
    ] = "native",
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show the first prompt and a cost estimate. Send nothing.")
    ] = False,
    max_cost: Annotated[
        float | None, Option(metavar="USD", help="Stop when the run has cost this much.")
    ] = None,
    out: Annotated[Path, Option(help="The folder for runs and exports.")] = Path("outputs"),
    run_id: Annotated[
        str | None, Option(help="The run's name. An existing run is resumed.")
    ] = None,
    save: Annotated[
        bool, Option("--save", help="Append each model's results to results/<run id>.md.")
    ] = False,
    trajectory: Annotated[
        bool, Option("--trajectory", help="Write trajectories/<run id>/<model>.json.")
    ] = False,
    openenv_url: Annotated[
        str | None,
        Option(metavar="URL", help="Play on this OpenEnv server too. By default OPENENV_URL."),
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Play on this Dask cluster.")
    ] = None,
    verbose: Annotated[
        bool, Option("-v", "--verbose", help="Print a line for each episode and each retry.")
    ] = False,
) -> None:
    """Play and score. With no arguments: the built-in players on every scenario."""
    from phantom_gym.api import carry_out, rehearse
    from phantom_gym.cli.terminal import logging_to_stderr, progress_bar
    from phantom_gym.evaluation.plan import make_plan

    settings = Settings(
        n=n,
        rollouts=rollouts,
        seed=seed,
        options=json_object("-a", options, '{"max_steps": 30}'),
        memory=memory,
        observation=observation,
        reward_mode=reward_mode,
        parallel=parallel,
        concurrency=concurrency,
        base_url=base_url,
        temperature=temperature,
        max_tokens=max_tokens,
        model_args=json_object("--model-args", model_args, '{"top_p": 0.9}'),
        system_prompt=text_file("--system-prompt", system_prompt) if system_prompt else None,
        tool_calls=tool_calls,
        max_cost=max_cost,
        out=out,
        run_id=run_id or "",
        save=save,
        trajectory=trajectory,
        openenv_url=openenv_url,
        scheduler=scheduler,
    )
    with logging_to_stderr(verbose):
        plan = make_plan(_joined(model), _joined(scenario), settings)
        if dry_run:
            rehearse(plan)
            return
        settings, played = plan.settings, Counter[str]()
        gc.freeze()  # LiteLLM is loaded by now, and each sweep of it would stall every episode.
        try:
            ending = carry_out(plan, partial(progress_bar, played))
        except KeyboardInterrupt:
            _say(f"Stopped. Finished episodes are kept. To go on:\n{_again(context, settings)}")
            raise typer.Exit(_INTERRUPTED) from None
        except UsageError:
            if played:
                _say(f"Finished episodes are kept. To go on:\n{_again(context, settings)}")
            raise
    _print_results(ending)
    if ending.missing:
        why = "ended in errors. To play them again"
        if settings.max_cost is not None and ending.spent >= settings.max_cost:
            why = f"are left: the run has cost ${ending.spent:.4f}. To go on, raise --max-cost in"
        _say(f"{ending.missing} episodes {why}:\n{_again(context, settings)}")
        raise typer.Exit(1)


def _joined(values: list[str] | None) -> str | None:
    return ",".join(values) if values else None


def _print_results(ending: "Ending") -> None:
    from phantom_gym.cli.terminal import print_tables
    from phantom_gym.runs.tables import scenario_tables, total_tables

    run = ending.run
    print_tables([*scenario_tables(run.summary()), *total_tables(run.summary(by_scenario=False))])
    for path in ending.files:
        print(terminal_text(path))


def _again(context: typer.Context, settings: Settings) -> str:
    """The command that resumes this run, with its keys hidden."""
    urls = {name: without_keys(context.params[name]) for name in ("base_url", "openenv_url")}
    model_args = json.dumps(without_keys(settings.model_args))
    line = command_line(context, {**urls, "model_args": model_args, "run_id": settings.run_id})
    return f"  {line}" + (f"\nPut your keys in place of {HIDDEN}." if HIDDEN in line else "")


def _say(text: str) -> None:
    print(terminal_text(text), file=sys.stderr)
