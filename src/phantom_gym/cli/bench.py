"""phantom-gym bench"""

from typing import Annotated, Any

import typer
from typer import Option

from phantom_gym.cli.flags import Config, Verbose
from phantom_gym.cli.mcp_flags import TIMEOUT, McpFlags, McpName, McpPort, McpTimeout
from phantom_gym.cli.playing import AsJson, exit_status, play_command, players_flag
from phantom_gym.cli.setting_flags import with_setting_flags

_HELP = {
    "n": "The most episodes to play on each ladder. The default is 40.",
    "rollouts": "This must be 1, because bench plays each board once.",
    "seed": "Seed 0 gives the public boards. Any other gives a private set.",
    "memory": "What the model keeps between turns. The default, notepad:200b, is 200 bytes of its "
    "own notes. With perfect, nothing has to be remembered.",
}


@with_setting_flags(_HELP)
def command(
    context: typer.Context,
    model: Annotated[
        list[str] | None, players_flag("LLM_MODEL, or else span:16, span:32 and span:64")
    ] = None,
    ladders: Annotated[
        list[str] | None,
        Option(
            "--ladders",
            "--scenario",
            metavar="NAMES",
            help="The games to play, comma-separated. The default is shifting-pairs, dark-lake, "
            "fading-signals and hazard-odds.",
        ),
    ] = None,
    mcp: McpName = None,
    mcp_port: McpPort = None,
    mcp_timeout: McpTimeout = TIMEOUT,
    config: Config = None,
    as_json: AsJson = False,
    verbose: Verbose = False,
    **flags: Any,
) -> None:
    """Measure a model's memory level, and print its scorecard.

    It plays three ladders, which are memory games with twelve levels each, and finds the level at
    which the model wins half its games. It also plays hazard-odds, which tests the sense of risk.
    """
    agent = McpFlags(mcp, mcp_port, mcp_timeout)
    raise exit_status(play_command(context, config, model, ladders, flags, agent, verbose, as_json))
