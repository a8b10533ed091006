"""The local web server that `play` and `view` share."""

import ipaddress
import json
import socket
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders, QueryParams
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from phantom_gym.core.errors import MAX_TEXT_BYTES, UsageError, describe

Json = dict[str, Any]

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Declined(UsageError):
    """A request that is answered with another status than 400."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def serve(app: ASGIApp, listener: socket.socket) -> None:
    config = uvicorn.Config(
        app, log_level="warning", ws="none", lifespan="off", timeout_graceful_shutdown=5
    )
    uvicorn.Server(config).run(sockets=[listener])


def local_app(
    host: str,
    pages: Sequence[BaseRoute],
    gets: Mapping[str, Callable[[QueryParams], Json]],
    posts: Mapping[str, Callable[[QueryParams, Json], Json]] = {},
) -> ASGIApp:
    """Answers under /api/, one request at a time, and keeps other websites out.

    Any page that a person has open can send requests to this port.
    """
    one_at_a_time = threading.Lock()

    def route(path: str, method: str, handle: Callable[..., Json]) -> Route:
        def locked(*given: Any) -> Json:
            with one_at_a_time:
                return handle(*given)

        async def endpoint(request: Request) -> Response:
            try:
                body = [await _read(request)] if method == "POST" else []
                return _json(await run_in_threadpool(locked, request.query_params, *body))
            except UsageError as error:
                return _json({"error": str(error)}, getattr(error, "status", 400))
            except Exception as error:  # A record can be damaged in ways that no reader checks.
                return _json({"error": f"This cannot be shown: {describe(error)}"}, 500)

        return Route(f"/api/{path}", endpoint, methods=[method])

    routes = [route(path, "GET", handle) for path, handle in gets.items()]
    routes += (route(path, "POST", handle) for path, handle in posts.items())
    app = Starlette(routes=[*routes, *pages])

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        problem = scope["type"] == "http" and _foreign(Headers(scope=scope), host)
        await (_json({"error": problem}, 403) if problem else app)(scope, receive, with_headers)

    return guarded


def _json(content: Json, status: int = 200) -> Response:
    # As ASCII, because users' texts can hold lone surrogates, which UTF-8 cannot.
    return Response(json.dumps(content, separators=(",", ":")), status, None, "application/json")


async def _read(request: Request) -> Json:
    # A form on another website cannot send this type.
    if request.headers.get("content-type", "").partition(";")[0].lower() != "application/json":
        raise UsageError("Send the request with the header Content-Type: application/json.")
    content = bytearray()
    async for chunk in request.stream():
        content += chunk
        if len(content) > MAX_TEXT_BYTES:
            raise UsageError("The request is over 1 MB, the limit.")
    with suppress(ValueError, RecursionError):
        if isinstance(body := json.loads(content), dict):
            return body
    raise UsageError("The request must be one JSON object.")


def _foreign(headers: Headers, own_name: str) -> str:
    """Why a request is refused, if it is."""
    host = headers.get("host", "").lower()
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    try:
        if name not in ("localhost", own_name.lower()):
            ipaddress.ip_address(name)  # A website can point a name here, but is never an address.
    except ValueError:
        return "Open this page by its IP address, as localhost, or by the name given to --host."
    is_own = headers.get("origin", f"http://{host}").lower() == f"http://{host}"
    return "" if is_own else "Requests from other websites are refused."
