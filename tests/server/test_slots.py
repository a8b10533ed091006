"""Sessions are limited, and come back when their clients leave, fall silent or vanish."""

import asyncio
import json
import socket
import struct
import time
from contextlib import ExitStack

import httpx
import pytest
from websockets.exceptions import ConnectionClosed

from phantom_gym.server.app import create_app, uvicorn_config
from phantom_gym.server.settings import ServerSettings
from tests.support.clients import mcp_http, ours
from tests.support.server import ask, running_server, shared_server, socket_to
from visual_memory import VisualMemoryEnv

CREATE = {"jsonrpc": "2.0", "id": 1, "method": "openenv/session/create"}


@pytest.fixture(scope="module")
def two_slots():
    with running_server("--max-sessions", "2") as url:
        yield url


def first_reply(link):
    try:
        return ask(link, "state")
    except ConnectionClosed:
        return json.loads(link.recv(120))["data"]


def seated(stack, url):
    """A live session, as soon as a slot is free."""
    deadline = time.monotonic() + 60
    while True:
        link = stack.enter_context(socket_to(url))
        if "mode" in first_reply(link):
            return link
        assert time.monotonic() < deadline, "No slot came back."
        time.sleep(0.1)


def test_sessions_past_the_limit_are_refused_on_every_protocol(two_slots):
    with ExitStack() as stack:
        links = [seated(stack, two_slots) for _ in range(2)]
        with VisualMemoryEnv(two_slots).sync() as env, pytest.raises(RuntimeError) as refusal:
            env.reset()
        stream = httpx.post(f"{two_slots}/mcp/stream", json={}, timeout=120)
        own_mcp = httpx.post(f"{two_slots}/mcp", json=CREATE, timeout=120)
        assert stream.status_code == 503
        for words in (str(refusal.value), stream.text, own_mcp.text):
            assert "all 2 sessions are in use" in words and "--max-sessions" in words
        assert all(ask(link, "state")["mode"] == "lobby" for link in links)


def test_mcp_and_openenv_share_the_slots(two_slots):
    async def play(stack):
        with ExitStack() as waiting:
            links = [seated(waiting, two_slots) for _ in range(2)]
            for link in links:  # The server frees the slot before it closes the socket.
                link.send('{"type": "close"}')
                assert list(link) == []
        async with mcp_http(two_slots):
            seated(stack, two_slots)
            with socket_to(two_slots) as third:
                assert first_reply(third)["code"] == "CAPACITY_REACHED"
        seated(stack, two_slots)

    with ExitStack() as stack:
        asyncio.run(play(stack))


def test_clients_that_vanish_give_their_slots_back(two_slots):
    with ExitStack() as stack:
        for _ in range(7):
            link = seated(stack, two_slots)
            link.send(json.dumps({"type": "reset", "data": {"scenario": "ascii-grid-maze"}}))
            link.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            link.socket.shutdown(socket.SHUT_RDWR)


def test_idle_sessions_of_every_protocol_give_their_slots_back():
    async def play(url, stack):
        assert "result" in httpx.post(f"{url}/mcp", json=CREATE, timeout=120).json()
        async with mcp_http(url):
            link = seated(stack, url)
            assert "after 3 s of silence" in await asyncio.to_thread(link.recv, 120)
            assert list(link) == []
            deadline, links = time.monotonic() + 60, []
            while len(links) < 3:
                assert time.monotonic() < deadline, "No slot came back."
                await asyncio.sleep(0.3)
                links.append(stack.enter_context(socket_to(url)))
                links = [link for link in links if "mode" in first_reply(link)]

    with running_server("--max-sessions", "3", "--idle-timeout", "3") as url, ExitStack() as stack:
        asyncio.run(play(url, stack))


def test_neither_side_hangs_up_on_a_thinking_model():
    assert ServerSettings().idle_timeout > 5 * 60
    assert uvicorn_config(create_app()).ws_ping_timeout is None
    assert VisualMemoryEnv("http://127.0.0.1:1")._websocket_ping_timeout_s is None


@pytest.mark.slow
def test_sessions_live_through_five_minutes_of_a_blocked_event_loop():
    async def play():
        url, reset = shared_server(), {"scenario": "frozen-lake"}
        async with ours(url, **reset) as first, mcp_http(url, **reset) as second:
            time.sleep(305)
            await asyncio.sleep(1)
            return [await seat.call("move", direction="UP") for seat in (first, second)]

    assert not any("error" in answer["result"] for answer in asyncio.run(play()))
