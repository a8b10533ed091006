"""What `eval`, `bench` and `horizon` do: play, show the results, and say how to go on."""

import gc
import json
import os
import shlex
import subprocess
import sys
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

import typer

from phantom_gym.api.evaluate import RunResult, play_and_save, print_forecast
from phantom_gym.cli import plot, terminal
from phantom_gym.cli.flags import MCP_PORT, json_object
from phantom_gym.core.errors import UsageError, require_extra
from phantom_gym.core.files import text_file
from phantom_gym.core.text import one_line, terminal_text
from phantom_gym.evaluation.experiment_plan import plan_experiment
from phantom_gym.evaluation.plan import Plan, make_plan
from phantom_gym.evaluation.players import NamedPlayer
from phantom_gym.evaluation.settings import RunSettings, flags
from phantom_gym.evaluation.suite_plan import make_suite_plan
from phantom_gym.models.credentials import HIDDEN, without_keys
from phantom_gym.runs.open_games import has_open_games
from phantom_gym.runs.run import Run
from phantom_gym.runs.suites import SUITES
from phantom_gym.runs.suites.scorecard import scorecard_notes
from phantom_gym.runs.tables import counted, scenario_tables, total_tables
from phantom_gym.server.settings import ServerSettings, address, listen

_JSON_EXAMPLES = {"options": '{"max_steps": 30}', "model_args": '{"top_p": 0.9}'}
_SET_BY_MCP = {"memory": "own", "tool_calls": "text", "concurrency": 1}


def play_command(
    context: typer.Context,
    players: list[str] | None,
    scenarios: list[str] | None,
    as_json: bool = False,
    fail_under: float | None = None,
    **values: Any,
) -> None:
    """Plans the running command from its flags and its experiment file, if any, and plays it."""
    if fail_under is not None and not 0 <= fail_under <= 1:
        raise UsageError(f"--fail-under is a share from 0 to 1, such as 0.95; got {fail_under:g}.")
    names = (name for name in RunSettings.model_fields if _is_given(context, name))
    given = {name: _read_flag(name, values[name]) for name in names}
    lists = {"players": players, "scenarios": scenarios}
    given |= {name: ",".join(words) for name, words in lists.items() if words}
    relay, config = _mcp_relay(context, values, given), values["config"]
    with terminal.logging_to_stderr(values["verbose"]), ExitStack() as closing:
        closing.enter_context(redirect_stdout(sys.stderr if as_json else sys.stdout))
        plans, results = _plans(str(context.command.name), config, given), []
        is_played = not plans[0].settings.dry_run
        if relay and is_played:
            closing.enter_context(_served(relay, values["mcp_port"]))
        for plan in plans:
            results.append(result := _play_and_show(context, plan))
            if result.missing:
                break
        if relay and is_played:
            relay.end(not result.missing)
        if config and is_played and not result.missing and _sweeps_memories(plan):
            home = result.run.folder.parent if plan.sweep else result.run.folder
            plot.command(runs=[each.run.folder for each in results], out=home / "plots")
    if as_json:
        cards = [each.run.scorecard() for each in results]
        print(json.dumps(cards if plan.sweep else cards[0], indent=2))
    if result.missing or (is_played and fail_under and _falls_short(result.run, fail_under)):
        raise typer.Exit(1)


def _plans(command: str, config: Path | None, given: dict[str, Any]) -> list[Plan]:
    suite = next((suite for suite in SUITES.values() if suite.command == command), None)
    if config is not None:
        return plan_experiment(config, given, suite)
    make = partial(make_suite_plan, suite) if suite else make_plan
    return [make(given.pop("players", None), given.pop("scenarios", None), **given)]


def _sweeps_memories(plan: Plan) -> bool:
    memories = {setup.memory_label for setup in plan.setups} - {None}
    return bool(plan.sweep or (plan.suite and len(memories) > 1))


def _play_and_show(context: typer.Context, plan: Plan) -> RunResult:
    """Prints the forecast of a dry run, or else plays and prints the results."""
    settings, played = plan.settings, Counter[str]()
    if plan.sweep:
        terminal.print_lines(["", f"With the memory {settings.memory}:", ""])
    if settings.dry_run:
        return RunResult(print_forecast(plan), missing=0, spent=0.0, files=[])
    gc.freeze()  # LiteLLM is loaded by now, and each sweep of it would stall every episode.
    advise = partial(_show_how_to_resume, context, settings)
    with terminal.stoppable(partial(advise, "Stopped. {kept} To go on")):
        try:
            result = play_and_save(plan, partial(terminal.episode_progress, played))
        except UsageError:
            if played or has_open_games(settings.folder) or settings.folder in plan.sweep[1:]:
                advise("{kept} To go on")
            raise
    _print_results(result)
    if result.missing:
        advise(_why_missing(result, played["error"], settings))
    return result


def _print_results(result: RunResult) -> None:
    run = result.run
    if run.suite is not None:
        card = run.scorecard()
        terminal.print_tables(run.suite.tables(card))
        terminal.print_lines([*run.suite.explanation(card), *scorecard_notes(card), ""])
    else:
        terminal.print_tables([*scenario_tables(run.summary()), *total_tables(run.summary(False))])
    for path in result.files:
        print(terminal_text(path))


def _falls_short(run: Run, least: float) -> bool:
    cards = [c for c in run.scorecard()["players"] if c["recall"] and c["recall"]["mean"] < least]
    for card in cards:
        whose, recall = one_line(f"{card['player']} with {card['memory']}"), card["recall"]["mean"]
        print(f"The recall of {whose} is {recall:.4g}, under {least:g}.", file=sys.stderr)
    return bool(cards)


def _why_missing(result: RunResult, errors: int, settings: RunSettings) -> str:
    if settings.max_cost is not None and result.spent >= settings.max_cost:
        return (
            f"The run has cost ${result.spent:.4f}, and stopped with "
            f"{counted(result.missing, 'episode')} left. To go on, raise --max-cost in this command"
        )
    later = result.missing - errors
    waiting = f", and up to {later} more cannot start before those are finished" * (later > 0)
    return f"{counted(errors, 'episode')} ended in errors{waiting}. To try again, run"


def _show_how_to_resume(context: typer.Context, settings: RunSettings, opening: str) -> None:
    """Prints the command that resumes this run, with its keys hidden."""
    values = dict(context.params, run_id=str(settings.run_id).partition("/")[0])
    values |= {name: without_keys(values[name]) for name in ("base_url", "openenv_url")}
    model_args = _read_flag("model_args", values["model_args"])
    values["model_args"] = json.dumps(without_keys(model_args)) if model_args else None
    words = ["phantom-gym", str(context.info_name)]
    for parameter in context.command.params:
        name, flag = str(parameter.name), max(parameter.opts, key=len)
        if (value := values[name]) is True:
            words.append(flag)
        elif value is not None and (value != parameter.default or _is_given(context, name)):
            for each in value if isinstance(value, list | tuple) else [value]:
                words += [flag, str(each)]
    line = subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
    also = ", and so is each reply of unfinished ones" if has_open_games(settings.folder) else ""
    opening = opening.format(kept=f"Finished episodes are kept{also}.")
    keys = f"\nPut your keys in place of {HIDDEN}." if HIDDEN in line else ""
    print(terminal_text(f"{opening}:\n  {line}{keys}"), file=sys.stderr)


def _is_given(context: typer.Context, name: str) -> bool:
    """Whether the command line has this flag, even with its default value."""
    source = context.get_parameter_source(name)
    return source is not None and source.name == "COMMANDLINE"


def _read_flag(name: str, value: Any) -> Any:
    if name in _JSON_EXAMPLES:
        return json_object(flags(name)[0], value, _JSON_EXAMPLES[name])
    return text_file(flags(name)[0], value).strip() if name == "system_prompt" else value


def _mcp_relay(context: typer.Context, values: dict[str, Any], given: dict[str, Any]) -> Any:
    """Under --mcp, puts the agent and its settings in `given`, and returns its Relay."""
    if values["mcp"] is None:
        if _is_given(context, "mcp_port") or _is_given(context, "mcp_timeout"):
            raise UsageError("--mcp-port and --mcp-timeout need --mcp NAME.")
        return None
    if "players" in given or values["config"]:
        raise UsageError("--mcp names the run's only player. Leave out -m and --config.")
    require_extra("server", "mcp")
    from phantom_gym.server.mcp_agent import Relay

    name, timeout = values["mcp"].strip(), values["mcp_timeout"]
    if not name or name.startswith("-"):
        raise UsageError("--mcp takes a name for the agent, such as --mcp my-agent.")
    if not 0 < timeout <= threading.TIMEOUT_MAX:
        raise UsageError(f"--mcp-timeout is a number of seconds over 0; got {timeout:g}.")
    for setting, value in _SET_BY_MCP.items():
        if str(given.get(setting, value)).strip().lower() != str(value):
            raise UsageError(f"--mcp sets {flags(setting)[-1]} to {value}. Leave that flag out.")
    relay = Relay(timeout)
    given.update(_SET_BY_MCP, players=NamedPlayer(name, "agent", relay.join))
    return relay


@contextmanager
def _served(relay: Any, port: int | None) -> Iterator[None]:
    from phantom_gym.server.mcp_agent import PATH, PROMPT, serving

    try:
        listener = listen(ServerSettings.host, MCP_PORT if port is None else port)
    except UsageError:
        if port is not None:
            raise UsageError(f"Cannot listen on port {port}. Try another --mcp-port.") from None
        listener = listen(ServerSettings.host, 0)
    with listener, serving(relay, listener):
        print(
            "Add this MCP server (streamable HTTP) to your agent, as phantom-gym:\n\n"
            f"  {address(listener)}{PATH}\n\nThen give the agent this prompt:\n\n"
            f"  {PROMPT}\n\nWaiting for the agent. Ctrl-C stops the run, which can be resumed.",
            flush=True,
        )
        yield
