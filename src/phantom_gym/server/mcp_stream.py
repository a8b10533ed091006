"""MCP's streamable HTTP transport, under the server's limits on sessions and idleness."""

import json
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar
from typing import Any

import anyio
from mcp.server import streamable_http
from mcp.server.streamable_http import MCP_PROTOCOL_VERSION_HEADER, MCP_SESSION_ID_HEADER
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from openenv.core.env_server.exceptions import SessionCapacityError
from openenv.core.env_server.mcp_types import JsonRpcErrorCode
from pydantic_core import to_json
from starlette.datastructures import Headers, QueryParams
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import Message, Receive, Scope, Send

from phantom_gym.core.errors import Unreadable, UsageError, unknown
from phantom_gym.core.replies.form import parse_json
from phantom_gym.server.environment import SessionLimit
from phantom_gym.server.mcp_server import GameServer, McpSession
from phantom_gym.server.messages import check_rpc, is_request, rpc_error
from phantom_gym.server.session import Session
from phantom_gym.server.workers import Workers

_PARAMETERS = ("scenario", "seed", "options")
_NO_SESSION = "There is no session. Begin with `initialize`, and send back its Mcp-Session-Id."

# The manager starts a connection's task from its first request, so the task inherits this.
_new_session: ContextVar[McpSession] = ContextVar("new_session")


class McpStream:
    """An ASGI app. `?scenario=…&seed=…&options=…` starts one scored episode, not the lobby."""

    def __init__(self, workers: Workers, limit: SessionLimit, idle_timeout: float) -> None:
        self._workers = workers
        self._limit = limit
        self._idle_timeout = idle_timeout
        self.manager = StreamableHTTPSessionManager(
            GameServer(_new_session.get, self._hold),
            json_response=True,
            session_idle_timeout=None,  # It counts a client with an open stream as busy.
            max_sessions=None,
        )
        logging.getLogger(streamable_http.__name__).addFilter(_should_log)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        content, has_session = scope.get("parsed"), MCP_SESSION_ID_HEADER in request.headers
        revision = request.headers.get(MCP_PROTOCOL_VERSION_HEADER)
        refusal = check_rpc(content, revision) if request.method == "POST" else None
        try:
            if refusal is not None:
                is_bad_request = refusal["id"] is None or not has_session
                await JSONResponse(refusal, 400 if is_bad_request else 200)(scope, receive, send)
            elif not has_session:
                await self._open(request, receive, send)
            elif isinstance(content, list):
                await (await self._answer_batch(scope, content, revision))(scope, receive, send)
            elif request.method == "POST" and not is_request(content):
                await Response(status_code=202)(scope, receive, send)
            else:
                await self.manager.handle_request(scope, receive, send)
        except (SessionCapacityError, UsageError) as error:
            reply = rpc_error(JsonRpcErrorCode.SERVER_ERROR, str(error))
            status = 400 if isinstance(error, UsageError) else 503
            await JSONResponse(reply, status)(scope, receive, send)

    async def _open(self, request: Request, receive: Receive, send: Send) -> None:
        content = request.scope.get("parsed")
        if not (is_request(content) and content["method"] == "initialize"):
            raise UsageError(_NO_SESSION)
        session = Session(self._workers)
        with self._limit.hold(session):
            opening = await session.reset(**_reset_arguments(request.query_params))
            _new_session.set(McpSession(session, opening))
            await self.manager.handle_request(request.scope, receive, send)

    async def _answer_batch(self, scope: Scope, batch: list[Any], revision: str | None) -> Response:
        replies = []
        for message in batch:
            if refusal := check_rpc(message, revision, in_batch=True):
                replies.append(refusal)
            elif is_request(message):
                response = await self._post(scope, message)
                if response.status_code != 200:  # Such as for a session that has ended.
                    return response
                replies.append(json.loads(bytes(response.body)))
        return JSONResponse(replies) if replies else Response(status_code=202)

    async def _post(self, scope: Scope, message: dict[str, Any]) -> Response:
        """The manager's response to a request that holds only this message."""
        sent: list[Message] = []

        async def receive() -> Message:
            return {"type": "http.request", "body": to_json(message)}

        async def send(event: Message) -> None:
            sent.append(event)

        await self.manager.handle_request(scope, receive, send)
        start, body = sent
        return Response(body["body"], start["status"], Headers(scope=start))

    @asynccontextmanager
    async def _hold(self, client: McpSession) -> AsyncIterator[McpSession]:
        with self._limit.hold(client.session), anyio.move_on_after(self._idle_timeout) as timer:

            def extend() -> None:
                timer.deadline = anyio.current_time() + self._idle_timeout

            client.on_call = extend
            yield client


def _reset_arguments(query: QueryParams) -> dict[str, Any]:
    arguments: dict[str, Any] = dict(query)
    for name, text in query.items():
        if name not in _PARAMETERS:
            raise UsageError(unknown("parameter", name, _PARAMETERS))
        if name != "scenario":
            with suppress(Unreadable):  # The session says what a seed or options must be.
                arguments[name] = parse_json(text)
    return arguments


def _should_log(record: logging.LogRecord) -> bool:
    """The transport logs a traceback when a client leaves with its stream open."""
    return not (record.exc_info and isinstance(record.exc_info[1], anyio.ClosedResourceError))
