"""phantom-gym serve"""

import math
import sys
from contextlib import suppress
from typing import Annotated

import typer

from phantom_gym.cli.flags import Port
from phantom_gym.core.errors import UsageError, require_extra
from phantom_gym.core.registry import scenarios
from phantom_gym.server.settings import ServerSettings, address, listen


def command(
    host: Annotated[
        str,
        typer.Option(help="The address to listen on. Use 0.0.0.0 to let other machines connect."),
    ] = ServerSettings.host,
    port: Port = 8000,
    max_sessions: Annotated[
        int,
        typer.Option(
            min=1, help="How many sessions can be open at once, OpenEnv and MCP together."
        ),
    ] = ServerSettings.max_sessions,
    idle_timeout: Annotated[
        float, typer.Option(help="Close a session that has sent nothing for this many seconds.")
    ] = ServerSettings.idle_timeout,
    workers: Annotated[
        int,
        typer.Option(
            min=1,
            max=59,
            show_default="one less than the cores, at most 4",
            help="How many processes can make boards of one scenario at once.",
        ),
    ] = ServerSettings.workers,
    allow_origin: Annotated[
        list[str] | None,
        typer.Option(
            metavar="URL",
            envvar="PHANTOM_GYM_ALLOW_ORIGIN",
            help="Let the pages of this website use the server, such as https://example.org. "
            "Repeat it for more sites, or give * for all.",
        ),
    ] = None,
) -> None:
    """Serve the games to OpenEnv and MCP clients, with a web page for trying them by hand."""
    require_extra("server", "openenv")
    if not 0 < idle_timeout < math.inf:
        raise UsageError(f"--idle-timeout must be a number of seconds over 0; got {idle_timeout}.")
    from phantom_gym.server.origins import read_origin

    scenarios()  # A plugin that cannot be loaded is reported now.
    _allow_open_files(2 * max_sessions + 256)  # An MCP client keeps two connections.
    settings = ServerSettings(
        host=host,
        allowed_origins=tuple(map(read_origin, allow_origin or ())),
        max_sessions=max_sessions,
        idle_timeout=idle_timeout,
        workers=workers,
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
