"""The phantom-gym command. Each subcommand is the `command` function of the file of its name."""

import importlib
import io
import os
import sys
from collections.abc import Sequence
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup, TyperOption

import phantom_gym
from phantom_gym.core.errors import UsageError

COMMANDS = {
    "Start here": ("bench", "diagnose", "view"),
    "Play the games": ("list", "show", "eval", "play"),
    "Read results": ("report", "compare", "failures", "gif", "plot"),
    "Train and serve": ("dataset", "audit", "serve", "mcp", "space"),
}

_HELP = """Grid games that test a language model's memory, spatial reasoning and sense of risk.

Measure a model with `phantom-gym bench -m MODEL`, find out why it failed with `diagnose`, and
browse its games with `view`. Without a model, `bench` runs built-in players and needs no key.
"""


class _Command(TyperCommand):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        super().format_help(_with_plain_switches(ctx), formatter)


class _Group(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        super().format_help(_with_plain_switches(ctx), formatter)


def _with_plain_switches(context: Any) -> Any:
    """Typer shows `<bool>` after a switch, as if it took a value."""
    for parameter in context.command.get_params(context):
        if isinstance(parameter, TyperOption) and parameter.is_flag:
            parameter.metavar = ""
    return context


def _print_version(asked: bool) -> None:
    if asked:
        print(f"phantom-gym {phantom_gym.__version__}")
        raise typer.Exit


_VERSION = typer.Option(
    "--version", callback=_print_version, is_eager=True, help="Show the version and exit."
)


def _own_flags(version: Annotated[bool, _VERSION] = False) -> None:
    pass


def build_app() -> typer.Typer:
    app = typer.Typer(
        cls=_Group,
        callback=_own_flags,
        help=_HELP,
        rich_markup_mode="markdown",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,  # Its tracebacks can print local variables, keys included.
    )
    for heading, names in COMMANDS.items():
        for name in names:
            module = importlib.import_module(f"{__name__}.{name}")
            app.command(name, cls=_Command, rich_help_panel=heading)(module.command)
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
