"""Keeps other websites away from the server, whatever address it listens on.

Any page that a person has open can send requests to a port that their machine reaches. The browser
then names the page's site in the `Origin` header. Programs send none.
"""

import ipaddress
import os
import socket
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from phantom_gym.core.errors import UsageError, quote
from phantom_gym.server.settings import ServerSettings

_USUAL_PORTS = {"http": ":80", "https": ":443"}
_PRIVATE_DOMAINS = (".localhost", ".local", ".internal", ".home.arpa")


def read_origin(text: str) -> str:
    """An `--allow-origin` as a browser would write it."""
    origin = text.strip().lower()
    if origin in ("*", "null"):
        return origin
    if not _host_in(origin) or "*" in origin:
        raise UsageError(
            "--allow-origin takes a site's address, such as https://example.org, or * for every "
            f"site; got {quote(text)}."
        )
    return _origin_of(*urlsplit(origin)[:2])


class OriginGuard:
    def __init__(self, app: ASGIApp, settings: ServerSettings) -> None:
        self._app = app
        self._names = (settings.host.lower(), socket.gethostname().lower())
        self._listens_locally = _is_loopback(settings.host.lower())
        space = os.environ.get("SPACE_HOST", "").replace(",", " ").split()  # Set by Hugging Face.
        self._allowed = (*settings.allowed_origins, *(f"https://{name.lower()}" for name in space))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_open = scope["type"] == "lifespan" or "*" in self._allowed
        refusal = None if is_open else self._refusal(scope)
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers = Headers(scope=scope)
        address, _ = scope.get("server") or ("", None)  # A launcher may have bound any.
        is_local = self._listens_locally and _is_loopback(address)
        for origin in map(str.lower, headers.getlist("origin")):
            is_local_page = is_local and _is_loopback(_host_in(origin))
            if not (origin in self._allowed or is_local_page or self._is_own(origin, headers)):
                problem = (
                    f"This server refuses requests from pages of {quote(origin)}. "
                    "To allow that site, start the server with --allow-origin and its address."
                )
                return JSONResponse({"detail": problem}, 403)
        # MCP asks a local server to check the name too.
        if is_local and scope["path"].rstrip("/").endswith("/mcp/stream"):
            name = _host_in(f"http://{headers.get('host', '')}")
            if not _is_loopback(name) and name not in map(_host_in, self._allowed):
                problem = (
                    f"This server does not answer to the name {quote(name)}. Use localhost, or "
                    "start the server with --allow-origin and an address that has this name."
                )
                return JSONResponse({"detail": problem}, 421)
        return None

    def _is_own(self, origin: str, headers: Headers) -> bool:
        """Whether the page came from this server, under whichever name and port it is reached."""
        name, scheme = _host_in(origin), origin.partition(":")[0]
        hosts = (headers.get(header, "").lower() for header in ("host", "x-forwarded-host"))
        if not name or origin not in (_origin_of(scheme, host) for host in hosts):
            return False
        # A website can point its own name at this server (DNS rebinding). That does not work with
        # a bare address, with a name outside the public DNS, or over HTTPS.
        is_private = "." not in name or name.endswith(_PRIVATE_DOMAINS) or name in self._names
        return scheme == "https" or is_private or _ip_address(name) is not None


def _origin_of(scheme: str, host: str) -> str:
    return f"{scheme}://{host.removesuffix(_USUAL_PORTS.get(scheme, ''))}"


def _ip_address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


def _is_loopback(name: str) -> bool:
    address = _ip_address(name)
    return name == "localhost" if address is None else address.is_loopback


def _host_in(origin: str) -> str:
    """The origin's host name, or "" if the text is not an origin."""
    try:
        parts = urlsplit(origin)
        _ = parts.port  # Reading it checks it.
    except ValueError:
        return ""
    return parts.hostname or "" if parts.scheme and parts.username is None else ""
