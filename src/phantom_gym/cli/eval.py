"""phantom-gym eval"""

from typing import Annotated, Any

import typer
from typer import Option

from phantom_gym.cli.flags import Config, Verbose
from phantom_gym.cli.mcp_flags import TIMEOUT, McpFlags, McpName, McpPort, McpTimeout
from phantom_gym.cli.playing import exit_status, play_command, players_flag
from phantom_gym.cli.setting_flags import with_setting_flags


@with_setting_flags()
def command(
    context: typer.Context,
    model: Annotated[
        list[str] | None, players_flag("LLM_MODEL, or else reference, forgetful and random")
    ] = None,
    scenario: Annotated[
        list[str] | None,
        Option(
            metavar="NAMES",
            help="Scenarios, games or scenario files, comma-separated. The default is all "
            "scenarios except those that bench and horizon play.",
        ),
    ] = None,
    mcp: McpName = None,
    mcp_port: McpPort = None,
    mcp_timeout: McpTimeout = TIMEOUT,
    config: Config = None,
    verbose: Verbose = False,
    **flags: Any,
) -> None:
    """Run models or built-in players on scenarios of your choice, and score them.

    With no flags, three built-in players play the default scenarios, which needs no key.
    """
    agent = McpFlags(mcp, mcp_port, mcp_timeout)
    raise exit_status(play_command(context, config, model, scenario, flags, agent, verbose))
