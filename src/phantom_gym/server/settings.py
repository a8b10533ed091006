"""What an operator can set, and the port that a server listens on.

It is free of slow imports, so that the command line shows defaults and a taken port at once.
"""

import os
import socket
from dataclasses import dataclass

from phantom_gym.core.errors import UsageError, quote

ENV_NAME = "visual_memory"


@dataclass(frozen=True, kw_only=True)
class ServerSettings:
    host: str = "127.0.0.1"
    allowed_origins: tuple[str, ...] = ()
    max_sessions: int = 2000
    idle_timeout: float = 1800.0
    workers: int = max(1, min(4, (os.cpu_count() or 2) - 1))


def listen(host: str, port: int) -> socket.socket:
    """A listening socket for uvicorn's `run(sockets=…)`. Port 0 takes any free one."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, TypeError) as error:
        raise UsageError(
            f"Cannot listen on {quote(host)}, port {port}: {error}. Try another --port or --host."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address(listener: socket.socket) -> str:
    """The URL at which this machine reaches the listener."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
