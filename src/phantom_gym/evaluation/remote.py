"""Plays an episode on an OpenEnv server as well, and checks that the server agrees.

It speaks OpenEnv's WebSocket messages itself: OpenEnv's client takes seconds to import, and it
answers a dead link by quietly opening a new session. What the server does wrong is a ProviderFault,
since the player is not at fault.
"""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from phantom_gym.core.episode import Episode
from phantom_gym.core.errors import UsageError, quote, require_extra
from phantom_gym.core.options import plain_value
from phantom_gym.core.registry import all_scenarios, check_remote_options
from phantom_gym.core.scenario import Scenario
from phantom_gym.evaluation.background import run_blocking
from phantom_gym.models.credentials import scrub
from phantom_gym.models.errors import ProviderFault

_CONNECT_SECONDS = 30
_ANSWER_SECONDS = 300
_SOCKET_SCHEMES = {"http": "ws", "https": "wss", "ws": "ws", "wss": "wss"}
_LOOPBACK = ("localhost", "127.0.0.1", "::1")

_to_json = partial(json.dumps, default=plain_value)


def check_server(
    url: str, scenarios: Iterable[Scenario] = (), options: Mapping[str, Any] = {}
) -> None:
    """Raises UsageError unless a Phantom Gym server at `url` could play these scenarios."""
    require_extra("server", "websockets")
    for scenario in scenarios:
        check_remote_options(scenario, options)
        if scenario not in all_scenarios():
            raise UsageError(
                f"A server plays only registered scenarios, and {quote(scenario.id)} comes from "
                "a file. Play it without --openenv-url."
            )

    async def check() -> None:
        async with _session(url, _CONNECT_SECONDS) as ask:
            if "scenario_id" not in await ask(type="state"):
                raise ProviderFault(f"{url} serves another OpenEnv environment")

    try:
        run_blocking(check())
    except ProviderFault as fault:
        advice = "Check the address, or start a server with `phantom-gym serve`."
        raise UsageError(f"{str(fault).rstrip('.')}. {advice}") from None


@asynccontextmanager
async def mirrored(
    url: str | None, episode: Episode
) -> AsyncIterator[Callable[[], Awaitable[None]]]:
    """Gives a function that repeats the episode's new calls on the server, if there is one."""
    sent = 0

    def compare(what: str, theirs: object, ours: object) -> None:
        if theirs != ours:
            raise ProviderFault(
                f"After {sent} calls the server's {what} is {quote(theirs)}, and ours "
                f"is {quote(ours)}. Run the same version of Phantom Gym on both sides."
            )

    async def follow() -> None:
        nonlocal sent
        answer = None
        for step in episode.steps_after(sent) if url else ():
            sent += 1
            call = {"tool_name": str(step.tool), "arguments_json": _to_json(step.arguments)}
            answer = await ask(type="step", data={"type": "call_tool"} | call)
            theirs = [answer["observation"].get("result"), answer["reward"], answer["done"]]
            compare("result", theirs, json.loads(_to_json([step.result, step.reward, step.done])))
        if answer is not None:
            compare("view", answer["observation"].get("board"), episode.view().text)

    if url is None:
        yield follow
        return
    async with _session(url, _ANSWER_SECONDS) as ask:
        start = {"scenario": episode.game.scenario.id, "options": dict(episode.options)}
        seen = (await ask(type="reset", data=start | {"seed": episode.seed}))["observation"]
        compare("briefing", seen.get("briefing"), episode.briefing)
        compare("view", seen.get("board"), episode.view().text)
        yield follow


@asynccontextmanager
async def _session(url: str, patience: int) -> AsyncIterator[Callable[..., Awaitable[Any]]]:
    """Gives a function that sends its keywords as a message, and returns the answer's data."""
    from websockets.asyncio.client import connect
    from websockets.exceptions import ConnectionClosed, WebSocketException

    async def ask(**message: Any) -> dict[str, Any]:
        try:
            with suppress(ConnectionClosed):  # The reason for closing may still be there to read.
                await link.send(_to_json(message))
            return _payload(await asyncio.wait_for(link.recv(), patience))
        except ConnectionClosed as error:
            raise ProviderFault(f"The connection to {url} was lost: {error}") from None
        except TimeoutError:
            raise ProviderFault(f"{url} gave no answer in {patience} s.") from None

    try:
        # A player may hold up this event loop for minutes, so a late pong is no fault.
        link = await connect(**_link_settings(url), max_size=None, ping_timeout=None)
    except (OSError, WebSocketException) as error:
        raise ProviderFault(scrub(f"Cannot connect to {url}: {error}", url)) from None
    try:
        yield ask
    except ProviderFault as fault:
        raise ProviderFault(scrub(str(fault), url)) from None
    finally:
        await link.close()


def _link_settings(url: str) -> dict[str, Any]:
    address = url.strip()
    try:
        parts = urlsplit(address if "://" in address else f"http://{address}")
        scheme, host, _ = _SOCKET_SCHEMES[parts.scheme], parts.hostname, parts.port
    except (KeyError, ValueError):
        problem = f"{quote(url)} is not a server address. Write it like http://127.0.0.1:8000"
        raise UsageError(scrub(problem, url)) from None
    return {
        "uri": parts._replace(scheme=scheme, path=parts.path.rstrip("/") + "/ws").geturl(),
        "proxy": None if host in _LOOPBACK else True,
        "open_timeout": _CONNECT_SECONDS,
    }


def _payload(text: str | bytes) -> dict[str, Any]:
    try:
        message = json.loads(text)
        kind, data = message["type"], dict(message["data"])
    except (ValueError, KeyError, TypeError):
        raise ProviderFault(f"The answer is not an OpenEnv message: {quote(text)}") from None
    if kind == "error":
        raise ProviderFault(f"The server refused: {data.get('message')}")
    return data
