"""The phantom-gym command. A subcommand is mostly the `command` of the file of its name."""

import io
import os
import pkgutil
import sys
from collections.abc import Sequence
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup, TyperOption

import phantom_gym
from phantom_gym.core.errors import UsageError

COMMANDS = {
    "Start here": ("bench", "horizon", "diagnose", "view"),
    "Play the games": ("list", "show", "eval", "play"),
    "Read results": ("report", "compare", "failures", "verify", "gif", "plot"),
    "Train and serve": ("dataset", "audit", "serve", "mcp", "space"),
}
_RUN_COMMANDS = {name: f"run_commands:{name}_command" for name in ("eval", "bench", "horizon")}

_HELP = """Grid games that test a language model's memory, spatial reasoning and sense of risk.

Measure a model with `phantom-gym bench -m MODEL`, find out why it failed with `diagnose`, and
browse its games with `view`. Without a model, `bench` runs built-in players and needs no key.
Test a memory system with `horizon`.
"""


class _PlainSwitches:
    """Typer's help shows `<bool>` after a switch, as if it took a value."""

    def get_params(self, ctx: Any) -> Any:
        parameters = super().get_params(ctx)  # type: ignore[misc]
        for parameter in parameters:
            if isinstance(parameter, TyperOption) and parameter.is_flag:
                parameter.metavar = ""
        return parameters


class _Command(_PlainSwitches, TyperCommand): ...


class _Group(_PlainSwitches, TyperGroup): ...


def _version_flag(
    version: bool = typer.Option(False, "--version", help="Show the version and exit."),
) -> None:
    if version:
        print(f"phantom-gym {phantom_gym.__version__}")
        raise typer.Exit


def build_app() -> typer.Typer:
    app = typer.Typer(
        cls=_Group,
        callback=_version_flag,
        invoke_without_command=True,
        help=_HELP,
        rich_markup_mode="markdown",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,  # Its tracebacks can print local variables, keys included.
    )
    for heading, names in COMMANDS.items():
        for name in names:
            path = _RUN_COMMANDS.get(name, f"{name}:command")
            command = pkgutil.resolve_name(f"{__name__}.{path}")
            app.command(name, cls=_Command, rich_help_panel=heading)(command)
    return app


def main(arguments: Sequence[str] | None = None) -> None:
    """Runs a command. Wrong use ends in one message and exit status 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # What the stream's encoding lacks is spelled out, as Python does on standard error.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        build_app()(arguments, prog_name="phantom-gym")
    except UsageError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    finally:
        _flush_output()


def _flush_output() -> None:
    """If the reader has gone, as `head` does, Python's own last flush would print an error."""
    if sys.stdout.closed:  # As it is after an MCP session.
        return
    try:
        print(end="", flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
