"""Plays an episode on an OpenEnv server as well, and checks that the server agrees.

It speaks OpenEnv's WebSocket messages itself: OpenEnv's client takes seconds to import, and it
answers a dead link by quietly opening a new session.
"""

import asyncio
import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import urlsplit

from phantom_gym.core.episode import Episode
from phantom_gym.core.errors import UsageError, quote, require_extra
from phantom_gym.core.options import plain_value
from phantom_gym.core.registry import all_scenarios, check_remote_options
from phantom_gym.core.scenario import Scenario

if TYPE_CHECKING:
    from websockets.asyncio.client import ClientConnection

_CONNECT_SECONDS = 30
_ANSWER_SECONDS = 300
_SOCKET_SCHEMES = {"http": "ws", "https": "wss", "ws": "ws", "wss": "wss"}
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class RemoteError(Exception):
    """The server refused, disagreed or went away. The player is not at fault."""


def check_server(
    url: str, scenarios: Iterable[Scenario] = (), options: Mapping[str, Any] | None = None
) -> None:
    """Raises UsageError unless a Phantom Gym server at `url` could play these scenarios."""
    require_extra("server", "websockets")
    from websockets.exceptions import WebSocketException
    from websockets.sync.client import connect

    for scenario in scenarios:
        check_remote_options(scenario, options or {})
        if scenario not in all_scenarios():
            raise UsageError(
                f"A server plays only registered scenarios, and {quote(scenario.id)} comes from "
                "a file. Play it without --openenv-url."
            )
    settings = _link_settings(url)
    try:
        with connect(**settings) as link:
            link.send(json.dumps({"type": "state"}))
            state = _payload(link.recv(_CONNECT_SECONDS))
    except (OSError, WebSocketException, RemoteError) as error:
        raise UsageError(
            f"Cannot play on {url}: {str(error).rstrip('.')}. "
            "Check the address, or start a server with `phantom-gym serve`."
        ) from None
    if "scenario_id" not in state:
        raise UsageError(
            f"{url} serves another OpenEnv environment. Start this one with `phantom-gym serve`."
        )


class RemoteMirror:
    """The same game in a session on the server. Enter it before the episode's first call."""

    _link: "ClientConnection"

    def __init__(self, url: str, episode: Episode) -> None:
        self._url = url
        self._episode = episode
        self._calls_sent = 0

    async def __aenter__(self) -> Self:
        from websockets.asyncio.client import connect
        from websockets.exceptions import WebSocketException

        episode = self._episode
        try:
            # A player may hold up this event loop for minutes, so a late pong is no fault.
            self._link = await connect(**_link_settings(self._url), ping_timeout=None)
        except (OSError, WebSocketException) as error:
            raise RemoteError(f"Cannot connect to {self._url}: {error}") from None
        start = {"scenario": episode.game.scenario.id, "options": dict(episode.options)}
        try:
            seen = (await self._ask("reset", start | {"seed": episode.seed}))["observation"]
            self._compare("briefing", seen.get("briefing"), episode.briefing)
            self._compare("view", seen.get("board"), episode.view().text)
        except BaseException:
            await self._link.close()
            raise
        return self

    async def __aexit__(self, *error: object) -> None:
        await self._link.close()

    async def follow(self) -> None:
        """Sends the calls made since the last time. Raises RemoteError if the answers differ."""
        answer = None
        for step in self._episode.steps_after(self._calls_sent):
            self._calls_sent += 1
            call = {"tool_name": str(step.tool), "arguments_json": _to_json(step.arguments)}
            answer = await self._ask("step", {"type": "call_tool"} | call)
            theirs = [answer["observation"].get("result"), answer["reward"], answer["done"]]
            ours = json.loads(_to_json([step.result, step.reward, step.done]))
            self._compare("result", theirs, ours)
        if answer is not None:
            self._compare("view", answer["observation"].get("board"), self._episode.view().text)

    async def _ask(self, kind: str, data: Mapping[str, Any]) -> dict[str, Any]:
        from websockets.exceptions import ConnectionClosed

        try:
            with suppress(ConnectionClosed):  # The reason for closing may still be there to read.
                await self._link.send(_to_json({"type": kind, "data": data}))
            async with asyncio.timeout(_ANSWER_SECONDS):
                return _payload(await self._link.recv())
        except ConnectionClosed as error:
            raise RemoteError(f"The connection to {self._url} was lost: {error}") from None
        except TimeoutError:
            raise RemoteError(f"{self._url} gave no answer in {_ANSWER_SECONDS} s.") from None

    def _compare(self, what: str, theirs: object, ours: object) -> None:
        if theirs != ours:
            raise RemoteError(
                f"After {self._calls_sent} calls the server's {what} is {quote(theirs)}, and ours "
                f"is {quote(ours)}. Run the same version of Phantom Gym on both sides."
            )


def _link_settings(url: str) -> dict[str, Any]:
    address = url.strip()
    try:
        parts = urlsplit(address if "://" in address else f"http://{address}")
        scheme, host, _ = _SOCKET_SCHEMES[parts.scheme], parts.hostname, parts.port
    except (KeyError, ValueError):
        raise UsageError(
            f"{quote(url)} is not a server address. Write it like http://127.0.0.1:8000"
        ) from None
    return {
        "uri": parts._replace(scheme=scheme, path=parts.path.rstrip("/") + "/ws").geturl(),
        "proxy": None if host in _LOOPBACK else True,
        "open_timeout": _CONNECT_SECONDS,
        "max_size": None,
    }


def _payload(text: str | bytes) -> dict[str, Any]:
    try:
        message = json.loads(text)
        kind, data = message["type"], dict(message["data"])
    except (ValueError, KeyError, TypeError):
        raise RemoteError(f"The server's answer is not an OpenEnv message: {quote(text)}") from None
    if kind == "error":
        raise RemoteError(f"The server refused: {data.get('message')}")
    return data


def _to_json(value: object) -> str:
    return json.dumps(value, default=plain_value)
