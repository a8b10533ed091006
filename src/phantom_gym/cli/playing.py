"""What `eval`, `bench` and `horizon` share: playing, showing results, and saying how to go on."""

import gc
import json
import signal
import sys
import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, redirect_stdout
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from phantom_gym.cli.flags import command_line, is_given
from phantom_gym.cli.mcp_flags import McpFlags, McpPlayer
from phantom_gym.cli.setting_flags import read_flags
from phantom_gym.core.errors import UsageError
from phantom_gym.core.text import terminal_text
from phantom_gym.evaluation.settings import RunSettings
from phantom_gym.models.credentials import HIDDEN, without_keys

if TYPE_CHECKING:
    from phantom_gym.api.evaluate import RunResult
    from phantom_gym.evaluation.plan import Plan

INTERRUPTED = 130
"""The exit status after Ctrl-C."""

TERMINATED = 143
"""The exit status after SIGTERM."""


AsJson = Annotated[
    bool,
    typer.Option(
        "--json", help="Print the scorecard as JSON. Other output goes to standard error."
    ),
]


def players_flag(default: str) -> Any:
    words = "The models, by their LiteLLM names, or built-in players, comma-separated."
    return typer.Option("-m", "--model", metavar="NAMES", help=f"{words} The default is {default}.")


def play_command(
    context: typer.Context,
    config: Path | None,
    players: list[str] | None,
    scenarios: list[str] | None,
    flags: Mapping[str, Any],
    mcp: McpFlags,
    verbose: bool,
    as_json: bool = False,
) -> "RunResult":
    """Plans the running command from its flags and its experiment file, if any, and plays it."""
    from phantom_gym.cli.terminal import logging_to_stderr
    from phantom_gym.evaluation.experiments.planning import plan_experiment
    from phantom_gym.evaluation.plan import make_plan
    from phantom_gym.evaluation.suite_plan import make_suite_plan
    from phantom_gym.runs.suites import SUITES

    suite = next((name for name, s in SUITES.items() if s.command == context.command.name), None)
    given = read_flags({name: value for name, value in flags.items() if is_given(context, name)})
    lists = {"players": players, "scenarios": scenarios}
    named = {name: ",".join(values) for name, values in lists.items() if values}
    agent = None
    if mcp.name is not None:
        if players or config:
            raise UsageError("--mcp names the run's only player. Leave out -m and --config.")
        agent = McpPlayer(mcp, given)
        given = agent.settings
    elif is_given(context, "mcp_port") or is_given(context, "mcp_timeout"):
        raise UsageError("--mcp-port and --mcp-timeout need --mcp NAME.")
    who = agent.player if agent else named.get("players")
    with logging_to_stderr(verbose), redirect_stdout(sys.stderr if as_json else sys.stdout):
        if config is not None:
            plan = plan_experiment(config, given | named, suite)
        elif suite is not None:
            plan = make_suite_plan(who, named.get("scenarios"), suite, **given)
        else:
            plan = make_plan(who, named.get("scenarios"), **given)
        agent = None if plan.settings.dry_run else agent
        with agent.served() if agent else nullcontext() as tell_the_end:
            result = _play_and_show(context, plan)
            if tell_the_end:
                tell_the_end(not result.missing)
    if as_json:
        print(json.dumps(result.run.scorecard(), indent=2))
    return result


def _play_and_show(context: typer.Context, plan: "Plan") -> "RunResult":
    """Prints the forecast of a dry run, or else plays and prints the results."""
    from phantom_gym.api.evaluate import RunResult, play_and_save, print_forecast
    from phantom_gym.cli.terminal import episode_progress
    from phantom_gym.runs.open_games import has_open_games

    settings, played = plan.settings, Counter[str]()
    if settings.dry_run:
        return RunResult(print_forecast(plan), missing=0, spent=0.0, files=[])
    gc.freeze()  # LiteLLM is loaded by now, and each sweep of it would stall every episode.
    with sigterm_as_ctrl_c() as terminated:
        try:
            result = play_and_save(plan, partial(episode_progress, played))
        except KeyboardInterrupt:
            _show_how_to_resume(f"Stopped. {_what_is_kept(settings)} To go on", context, settings)
            raise typer.Exit(TERMINATED if terminated.is_set() else INTERRUPTED) from None
        except UsageError:
            if played or has_open_games(settings.folder):
                _show_how_to_resume(f"{_what_is_kept(settings)} To go on", context, settings)
            raise
    _print_results(result)
    if result.missing:
        _show_how_to_resume(_why_missing(result, played["error"], settings), context, settings)
    return result


@contextmanager
def sigterm_as_ctrl_c() -> Iterator[threading.Event]:
    """Makes SIGTERM raise KeyboardInterrupt, and gives an event that it sets."""
    terminated = threading.Event()

    def stop(number: int, frame: object) -> None:
        # `timeout` sends it twice, and a second Ctrl-C would drop the replies under way.
        if not terminated.is_set():
            terminated.set()
            raise KeyboardInterrupt

    is_ours = (
        threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
    )
    if is_ours:
        signal.signal(signal.SIGTERM, stop)
    try:
        yield terminated
    finally:
        if is_ours:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


def exit_status(result: "RunResult") -> typer.Exit:
    return typer.Exit(1 if result.missing else 0)


def _why_missing(result: "RunResult", errors: int, settings: RunSettings) -> str:
    from phantom_gym.runs.tables import counted

    if settings.max_cost is not None and result.spent >= settings.max_cost:
        return (
            f"The run has cost ${result.spent:.4f}, and stopped with "
            f"{counted(result.missing, 'episode')} left. To go on, raise --max-cost in this command"
        )
    later = result.missing - errors
    waiting = f", and up to {later} more cannot start before those are finished" * (later > 0)
    return f"{counted(errors, 'episode')} ended in errors{waiting}. To try again, run"


def _what_is_kept(settings: RunSettings) -> str:
    from phantom_gym.runs.open_games import has_open_games

    also = ", and so is each reply of unfinished ones" if has_open_games(settings.folder) else ""
    return f"Finished episodes are kept{also}."


def _print_results(result: "RunResult") -> None:
    from phantom_gym.cli.terminal import print_lines, print_tables
    from phantom_gym.runs.suites.scorecard import scorecard_notes
    from phantom_gym.runs.tables import scenario_tables, total_tables

    run = result.run
    if run.suite is not None:
        card = run.scorecard()
        print_tables(run.suite.tables(card))
        print_lines([*run.suite.explanation(card), *scorecard_notes(card), ""])
    else:
        print_tables([*scenario_tables(run.summary()), *total_tables(run.summary(False))])
    for path in result.files:
        print(terminal_text(path))


def _show_how_to_resume(opening: str, context: typer.Context, settings: RunSettings) -> None:
    """Prints the command that resumes this run, with its keys hidden."""
    given = context.params
    urls = {name: without_keys(given[name]) for name in ("base_url", "openenv_url")}
    model_args = read_flags({"model_args": given["model_args"]})["model_args"]
    shown = json.dumps(without_keys(model_args)) if model_args else None
    line = command_line(context, {**urls, "model_args": shown, "run_id": settings.run_id})
    keys = f"\nPut your keys in place of {HIDDEN}." if HIDDEN in line else ""
    print(terminal_text(f"{opening}:\n  {line}{keys}"), file=sys.stderr)
