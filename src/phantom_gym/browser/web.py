"""The local web server that `play` and `view` share."""

import ipaddress
import json
import socket
from typing import Any

import uvicorn
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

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


def serve(app: ASGIApp, listener: socket.socket) -> None:
    config = uvicorn.Config(
        app, log_level="warning", ws="none", lifespan="off", timeout_graceful_shutdown=5
    )
    uvicorn.Server(config).run(sockets=[listener])


def json_response(content: Json, status: int = 200) -> Response:
    # As ASCII, because users' texts can hold lone surrogates, which UTF-8 cannot.
    return Response(json.dumps(content, separators=(",", ":")), status, None, "application/json")


class OwnPagesOnly:
    """Keeps other websites out. Any page that a person has open can send requests to this port."""

    def __init__(self, app: ASGIApp, host: str) -> None:
        self._app = app
        self._names = {"localhost", host.lower()}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        problem = self._problem(Headers(scope=scope))
        answer = json_response({"error": problem}, 403) if problem else self._app
        await answer(scope, receive, with_headers)

    def _problem(self, headers: Headers) -> str:
        host = headers.get("host", "").lower()
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        # A website can point its own name at this machine, but it cannot be an address.
        if name not in self._names and not _is_address(name):
            return "Open this page by its IP address, as localhost, or by the name given to --host."
        if headers.get("origin", f"http://{host}").lower() != f"http://{host}":
            return "Requests from other websites are refused."
        return ""


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
