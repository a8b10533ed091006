"""phantom-gym eval, bench and horizon, which have a flag for each run setting."""
# ruff: noqa: B008 (Typer reads a flag from the default of its parameter.)

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option

from phantom_gym.cli.flags import MCP_PORT
from phantom_gym.evaluation.settings import RunSettings, flags
from phantom_gym.server.settings import ServerSettings

_METAVARS = {
    "options": "JSON",
    "model_args": "JSON",
    "system_prompt": "FILE",
    "memory_timeout": "SECONDS",
    "max_cost": "USD",
    "base_url": "URL",
    "openenv_url": "URL",
    "scheduler": "ADDRESS",
}
_TYPES = {"JSON": list[str] | None, "FILE": Path | None}
_PRIVATE_SEED = "Seed 0 gives the public boards. Any other gives a private set."

Command = Callable[..., None]
Names = list[str] | None
AsJson = Annotated[
    bool, Option("--json", help="Print the scorecard as JSON. Other output goes to standard error.")
]


def _shared_flags(
    mcp: str | None = Option(
        None,
        metavar="NAME",
        help="Serve this run to an agent that speaks MCP, and store its results under this name.",
    ),
    mcp_port: int | None = Option(
        None,
        min=0,
        max=65535,
        help=f"The port for --mcp. The default is {MCP_PORT}, or a free one if that is taken.",
    ),
    mcp_timeout: float = Option(
        ServerSettings.idle_timeout,
        metavar="SECONDS",
        help="With --mcp, end an episode as an error if a reply takes longer than this.",
    ),
    config: Path | None = Option(
        None, metavar="FILE", help="Read the settings from this TOML file. Flags override it."
    ),
    verbose: bool = Option(
        False, "-v", "--verbose", help="Print a line for each episode and each retry."
    ),
) -> None: ...


def _with_run_flags(**helps: str) -> Callable[[Command], Command]:
    """Adds the shared flags and the settings' flags, which arrive in the command's `**` parameter.

    `helps` rewords those that mean something else in this command.
    """

    def add_flags(command: Command) -> Command:
        *own, _ = inspect.signature(command).parameters.values()
        *shared, verbose = inspect.signature(_shared_flags).parameters.values()
        for name, field in RunSettings.model_fields.items():
            metavar, text = _METAVARS.get(name, ""), helps.get(name, field.description)
            default = None if metavar == "JSON" else field.default
            option = Option(default, *flags(name), help=text, metavar=metavar or None)
            kind = _TYPES.get(metavar, field.annotation)
            shared.append(verbose.replace(name=name, default=option, annotation=kind))
        command.__signature__ = inspect.Signature([*own, *shared, verbose])  # type: ignore[attr-defined]
        command.__annotations__ |= {each.name: each.annotation for each in (*shared, verbose)}
        return command

    return add_flags


def _names(what: str, default: str, *flags: str) -> Any:
    text = f"{what}, comma-separated. The default is {default}."
    return Option(None, *flags, metavar="NAMES", help=text)


def _players(default: str) -> Any:
    return _names(
        "The models, by their LiteLLM names, or built-in players", default, "-m", "--model"
    )


def _play(*arguments: Any, **flags: Any) -> None:
    from phantom_gym.cli.playing import play_command

    play_command(*arguments, **flags)


@_with_run_flags()
def eval_command(
    context: Context,
    model: Names = _players("LLM_MODEL, or else reference, forgetful and random"),
    scenario: Names = _names(
        "Scenarios, games or scenario files",
        "all scenarios except those that bench and horizon play",
    ),
    **flags: Any,
) -> None:
    """Run models or built-in players on scenarios of your choice, and score them.

    With no flags, three built-in players play the default scenarios, which needs no key.
    """
    _play(context, model, scenario, **flags)


@_with_run_flags(
    n="The most episodes to play on each ladder. The default is 40.",
    rollouts="This must be 1, because bench plays each board once.",
    seed=_PRIVATE_SEED,
    memory="What the model keeps between turns. The default, notepad:200b, is 200 bytes of its "
    "own notes. With perfect, nothing has to be remembered.",
)
def bench_command(
    context: Context,
    model: Names = _players("LLM_MODEL, or else span:16, span:32 and span:64"),
    ladders: Names = _names(
        "The games to play",
        "shifting-pairs, dark-lake, fading-signals and hazard-odds",
        "--ladders",
        "--scenario",
    ),
    as_json: AsJson = False,
    **flags: Any,
) -> None:
    """Measure a model's memory level, and print its scorecard.

    It plays three ladders, which are memory games with twelve levels each, and finds the level at
    which the model wins half its games. It also plays hazard-odds, which tests the sense of risk.
    """
    _play(context, model, ladders, as_json, **flags)


@_with_run_flags(
    n="The number of episodes for each player and memory. The default is 5.",
    rollouts="This must be 1, because horizon plays each board once.",
    seed=_PRIVATE_SEED,
    memory="The memories to compare, comma-separated: modes such as summary:8000, or your own "
    "system as module:Name. The default is window:8, summary:8000, search:5 and full for exact, "
    "and summary:8000 for a model.",
)
def horizon_command(
    context: Context,
    model: Names = _players("exact, which reads only the game's own sentences"),
    as_json: AsJson = False,
    fail_under: float | None = Option(
        None, metavar="RECALL", help="Exit with status 1 if any recall is below this share."
    ),
    **flags: Any,
) -> None:
    """Measure how long a memory system keeps a fact, and print its scorecard.

    It plays Night Depot, a stream of 128 reports with orders about earlier ones. With no flags, it
    compares four built-in memories, and needs no key.
    """
    _play(context, model, None, as_json, fail_under, **flags)
