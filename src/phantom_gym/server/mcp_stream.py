"""MCP's streamable HTTP transport, under the server's limits on sessions and idleness."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar
from typing import Any

import anyio
from mcp.server.streamable_http import MCP_SESSION_ID_HEADER
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from openenv.core.env_server.exceptions import SessionCapacityError
from openenv.core.env_server.mcp_types import JsonRpcErrorCode, JsonRpcResponse
from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from phantom_gym.core.errors import Unreadable, UsageError, unknown
from phantom_gym.core.replies.form import parse_json
from phantom_gym.server.mcp_server import GameServer, Seat
from phantom_gym.server.session import Dealer, Session
from phantom_gym.server.settings import ServerSettings
from phantom_gym.server.slots import Slots

_PARAMETERS = ("scenario", "seed", "options")
_LOOPBACK = ("127.0.0.1", "localhost", "[::1]")

# The manager starts a connection's task from its first request, so the task inherits this.
_arriving: ContextVar[Seat] = ContextVar("arriving")


class McpStream:
    """An ASGI app. `?scenario=…&seed=…&options=…` starts one scored episode, not the lobby."""

    def __init__(self, dealer: Dealer, slots: Slots, settings: ServerSettings) -> None:
        self._dealer = dealer
        self._slots = slots
        self._idle_timeout = settings.idle_timeout
        self._security = TransportSecurityMiddleware(_security(settings.host))
        self.manager = StreamableHTTPSessionManager(
            GameServer(_arriving.get, self._keep),
            json_response=True,
            session_idle_timeout=None,  # It counts a client with an open stream as busy.
            max_sessions=None,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        refusal = await self._security.validate_request(request)
        if refusal is not None:
            return await refusal(scope, receive, send)
        if MCP_SESSION_ID_HEADER in request.headers:
            return await self.manager.handle_request(scope, receive, send)
        session = Session(self._dealer)
        try:
            with self._slots.hold(session):
                _arriving.set(Seat(session, await session.reset(**_start(request.query_params))))
                await self.manager.handle_request(scope, receive, send)
        except SessionCapacityError as error:
            await _error(503, error)(scope, receive, send)
        except UsageError as error:
            await _error(400, error)(scope, receive, send)

    @asynccontextmanager
    async def _keep(self, seat: Seat) -> AsyncIterator[Seat]:
        with self._slots.hold(seat.session), anyio.move_on_after(self._idle_timeout) as life:

            def extend() -> None:
                life.deadline = anyio.current_time() + self._idle_timeout

            seat.on_call = extend
            yield seat


def _start(query: QueryParams) -> dict[str, Any]:
    start: dict[str, Any] = dict(query)
    for name, text in query.items():
        if name not in _PARAMETERS:
            raise UsageError(unknown("parameter", name, _PARAMETERS))
        if name != "scenario":
            with suppress(Unreadable):  # The session says what a seed or options must be.
                start[name] = parse_json(text)
    return start


def _security(host: str) -> TransportSecuritySettings | None:
    """On loopback, MCP asks that pages from other sites be kept out."""
    if host not in _LOOPBACK and f"[{host}]" not in _LOOPBACK:
        return None
    hosts = [name + port for name in _LOOPBACK for port in ("", ":*")]
    origins = [f"http://{name}" for name in hosts]
    return TransportSecuritySettings(allowed_hosts=hosts, allowed_origins=origins)


def _error(status: int, error: Exception) -> Response:
    reply = JsonRpcResponse.error_response(JsonRpcErrorCode.SERVER_ERROR, str(error))
    return JSONResponse(reply.model_dump(), status)
