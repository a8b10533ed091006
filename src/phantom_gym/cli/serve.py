"""phantom-gym serve"""

import math
import sys
from contextlib import suppress
from typing import Annotated

import typer

from phantom_gym.core.errors import UsageError
from phantom_gym.core.extras import require_extra
from phantom_gym.core.registry import scenarios
from phantom_gym.server.listening import address, listen
from phantom_gym.server.settings import ServerSettings


def command(
    host: Annotated[
        str, typer.Option(help="The address to bind. 0.0.0.0 lets other machines in.")
    ] = ServerSettings.host,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    max_sessions: Annotated[
        int, typer.Option(min=1, help="Live sessions, over all protocols.")
    ] = ServerSettings.max_sessions,
    idle_timeout: Annotated[
        float, typer.Option(help="Seconds of silence after which a session is closed.")
    ] = ServerSettings.idle_timeout,
    workers: Annotated[
        int,
        typer.Option(
            min=1,
            max=60,
            show_default="one less than the cores, at most 8",
            help="Processes that make and score boards.",
        ),
    ] = ServerSettings.workers,
) -> None:
    """Serve the games over OpenEnv and MCP, with a playground."""
    require_extra("server", "openenv")
    if not 0 < idle_timeout < math.inf:
        raise UsageError(f"--idle-timeout must be a number of seconds over 0; got {idle_timeout}.")
    scenarios()  # A plugin that cannot be loaded is reported now.
    _allow_open_files(2 * max_sessions + 256)  # An MCP client keeps two connections.
    settings = ServerSettings(
        host=host, max_sessions=max_sessions, idle_timeout=idle_timeout, workers=workers
    )
    with listen(host, port) as listener, suppress(KeyboardInterrupt):
        # OpenEnv imports Gradio if it can, for a page that we replace. It would double the start.
        sys.modules.setdefault("gradio", None)  # type: ignore[arg-type]
        from phantom_gym.server.app import serve

        url = address(listener)
        print(f"OpenEnv     {url}\nMCP         {url}/mcp/stream")
        print(f"Playground  {url}/web/", flush=True)
        serve(settings, listener)


def _allow_open_files(count: int) -> None:
    """Many shells start with room for 256 or 1,024 open files, and each session is one."""
    if sys.platform == "win32":
        return
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    allowed = count if hard == resource.RLIM_INFINITY else min(count, hard)
    if 0 <= soft < allowed:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
