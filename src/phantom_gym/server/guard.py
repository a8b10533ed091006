"""Stands between clients and the libraries' handlers, and checks each request before they see it.

Left alone, those handlers fail on deeply nested JSON, drop a session over a message such as `[]`,
never close the socket of an idle one, and answer all of one client's waiting messages in a row.
"""

import asyncio
import codecs
import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import ContextVar

from mcp.types import INVALID_REQUEST, PARSE_ERROR
from openenv.core.env_server.types import WSErrorCode, WSErrorResponse
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from phantom_gym.server.messages import BadMessage, parse_message, rpc_error

StepHandler = Callable[[object], Awaitable[str | None]]
step_handler: ContextVar[StepHandler | None] = ContextVar("step_handler", default=None)
"""Answers this socket's steps, faster than OpenEnv would. Where it gives None, OpenEnv does."""

_SLACK_SECONDS = 1.0
"""Moving the idle timer costs as much as a move, so it is moved at most once in this time."""


class RequestGuard:
    """An ASGI middleware. It leaves an HTTP request's JSON in `scope["parsed"]`."""

    def __init__(self, app: ASGIApp, idle_timeout: float) -> None:
        self.app = app
        self.idle_timeout = idle_timeout
        self._lock = asyncio.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            await _GuardedSocket(self, scope, receive, send).serve()
        elif scope["type"] == "http":
            await self._serve_http(scope, receive, send)
        else:
            await self.app(scope, receive, send)

    async def take_turn(self) -> None:
        """Lets the loop run between requests. With the lock, busy connections go on one at a time,
        so a round of the loop stays short however many they are."""
        async with self._lock:
            await asyncio.sleep(0)

    async def _serve_http(self, scope: Scope, receive: Receive, send: Send) -> None:
        first = await receive()  # The limit on its size has gathered the whole body.
        if first["type"] != "http.request" or first.get("more_body"):
            return
        await self.take_turn()
        body = first.get("body", b"").removeprefix(codecs.BOM_UTF8)
        if body and scope["method"] == "POST":
            try:
                scope["parsed"] = parse_message(body)
            except BadMessage as problem:
                return await _http_error(scope["path"], str(problem))(scope, receive, send)
        unread = [{**first, "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        await self.app(scope, replay, send)


class _GuardedSocket:
    """One WebSocket, as its handler sees it. A message is read once the last has its answer."""

    def __init__(self, guard: RequestGuard, scope: Scope, receive: Receive, send: Send) -> None:
        self._guard, self._scope, self._receive, self._send = guard, scope, receive, send
        self._is_rpc = scope["path"].endswith("/mcp")
        self._clock = asyncio.get_running_loop().time
        self._deadline = self._clock() + guard.idle_timeout
        self._is_closed = False

    async def serve(self) -> None:
        step_handler.set(None)
        # Cancelling OpenEnv's handler makes it free the slot and close the socket.
        with suppress(TimeoutError):
            async with asyncio.timeout_at(self._deadline) as self._timer:
                await self._guard.app(self._scope, self._next_for_handler, self._deliver)

    async def _next_for_handler(self) -> Message:
        while not self._is_closed:
            await self._guard.take_turn()  # Before the read, to overlap the client's thinking.
            message = await self._receive()
            if self._clock() + self._guard.idle_timeout > self._deadline:
                self._deadline = self._clock() + self._guard.idle_timeout + _SLACK_SECONDS
                self._timer.reschedule(self._deadline)
            if message["type"] != "websocket.receive":
                return message
            reply = await self._own_reply(message.get("text"))
            if reply is None:
                return {**message, "text": message["text"].removeprefix("\ufeff")}
            await self._deliver({"type": "websocket.send", "text": reply})
        return {"type": "websocket.disconnect", "code": 1006}

    async def _own_reply(self, text: str | None) -> str | None:
        """The reply to a malformed message or to a step. Other messages are for the handler."""
        if text is None:
            return self._error("Send each message as text, not as binary.")
        try:
            message = parse_message(text.encode())
        except BadMessage as problem:
            return self._error(str(problem), WSErrorCode.INVALID_JSON)
        if not isinstance(message, dict):
            return self._error('A message is a JSON object, such as {"type": "reset", "data": {}}.')
        answer_step = step_handler.get()
        if self._is_rpc or not answer_step or message.get("type") != "step" or len(message) != 2:
            return None
        try:
            return await answer_step(message.get("data"))
        except Exception as error:  # As in OpenEnv's handler, the session outlives it.
            return self._error(str(error), WSErrorCode.EXECUTION_ERROR)

    async def _deliver(self, message: Message) -> None:
        if message["type"] == "websocket.close" and self._timer.expired():
            problem = f"The session was closed after {self._guard.idle_timeout:g} s of silence."
            text = self._error(problem, WSErrorCode.SESSION_ERROR)
            await self._deliver({"type": "websocket.send", "text": text})
        try:
            await self._send(message)
        except OSError:  # The handler hears of it when it next reads, and no traceback is logged.
            self._is_closed = True

    def _error(self, problem: str, code: WSErrorCode = WSErrorCode.VALIDATION_ERROR) -> str:
        if self._is_rpc:
            return json.dumps(rpc_error(INVALID_REQUEST, problem))
        return str(WSErrorResponse(data={"message": problem, "code": code}).model_dump_json())


def _http_error(path: str, problem: str) -> Response:
    """Refuses a body with the status and in the form that its route uses for broken JSON."""
    route = path.rstrip("/")
    if not route.endswith(("/mcp", "/mcp/stream")):
        detail = {"type": "json_invalid", "loc": ["body"], "msg": problem}
        return JSONResponse({"detail": [detail]}, 422)
    status = 200 if route.endswith("/mcp") else 400
    return JSONResponse(rpc_error(PARSE_ERROR, f"Parse error. {problem}"), status)
