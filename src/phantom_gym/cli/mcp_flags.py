"""The flags that let an agent play `eval`, `bench` or `horizon` over MCP."""

import socket
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any, NamedTuple

from typer import Option

from phantom_gym.core.errors import UsageError, require_extra
from phantom_gym.evaluation.settings import flags
from phantom_gym.server.settings import ServerSettings, address, listen

TIMEOUT = ServerSettings.idle_timeout
_USUAL_PORT = 8004
_FIXED = {"memory": "own", "tool_calls": "text", "concurrency": 1}

McpName = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="Serve this run to an agent that speaks MCP, and store its results under this name.",
    ),
]
McpPort = Annotated[
    int | None,
    Option(
        min=0,
        max=65535,
        help=f"The port for --mcp. The default is {_USUAL_PORT}, or a free one if that is taken.",
    ),
]
McpTimeout = Annotated[
    float,
    Option(
        metavar="SECONDS",
        help="With --mcp, end an episode as an error if a reply takes longer than this.",
    ),
]


class McpFlags(NamedTuple):
    name: str | None
    port: int | None
    timeout: float


class McpPlayer:
    """The agent that --mcp names. `given` holds the command's other flags."""

    def __init__(self, own: McpFlags, given: Mapping[str, Any]) -> None:
        require_extra("server", "mcp")
        from phantom_gym.evaluation.players import NamedPlayer
        from phantom_gym.server.mcp_agent import Relay

        if not (name := (own.name or "").strip()) or name.startswith("-"):
            raise UsageError("--mcp takes a name for the agent, such as --mcp my-agent.")
        if not 0 < own.timeout <= threading.TIMEOUT_MAX:
            raise UsageError(f"--mcp-timeout is a number of seconds over 0; got {own.timeout:g}.")
        for setting, value in _FIXED.items():
            if str(given.get(setting, value)).strip().lower() != str(value):
                raise UsageError(
                    f"--mcp sets {flags(setting)[-1]} to {value}. Leave that flag out."
                )
        self._relay, self._port = Relay(own.timeout), own.port
        self.player = NamedPlayer(name, "agent", self._relay.join)
        self.settings = {**given, **_FIXED}

    @contextmanager
    def served(self) -> Iterator[Callable[[bool], None]]:
        """Gives a function that tells the agent of the run's end, and whether it is finished."""
        from phantom_gym.server.mcp_agent import PATH, PROMPT, serving

        with self._listen() as listener, serving(self._relay, listener):
            print(
                "Add this MCP server (streamable HTTP) to your agent, as phantom-gym:\n\n"
                f"  {address(listener)}{PATH}\n\nThen give the agent this prompt:\n\n"
                f"  {PROMPT}\n\nWaiting for the agent. Ctrl-C stops the run, which can be resumed.",
                flush=True,
            )
            yield self._relay.end

    def _listen(self) -> socket.socket:
        try:
            return listen(ServerSettings.host, _USUAL_PORT if self._port is None else self._port)
        except UsageError:
            if self._port is None:
                return listen(ServerSettings.host, 0)
            raise UsageError(
                f"Cannot listen on port {self._port}. Try another --mcp-port."
            ) from None
