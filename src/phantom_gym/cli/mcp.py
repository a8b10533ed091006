"""phantom-gym mcp"""

import asyncio
from contextlib import suppress
from typing import Annotated

import typer

from phantom_gym.cli.flags import GameOptions, json_object
from phantom_gym.core.errors import require_extra


def command(
    scenario: Annotated[
        str | None,
        typer.Option(help="Start one scored game of this scenario. Without it, the agent chooses."),
    ] = None,
    seed: Annotated[int, typer.Option(help="The seed that the board is made from.")] = 0,
    options: GameOptions = None,
) -> None:
    """Serve the games to one MCP agent, on standard input and output."""
    require_extra("server", "mcp")
    chosen = json_object("-a", options, '{"max_steps": 50}')
    from phantom_gym.server.mcp_server import serve_stdio

    with suppress(KeyboardInterrupt):
        asyncio.run(serve_stdio(seed, scenario, chosen))
