"""Sessions are limited, and come back when their clients leave, fall silent or vanish."""

import asyncio
import json
import socket
import struct
import time
from contextlib import ExitStack

import httpx
import pytest
from openenv.core.env_client import EnvClient
from websockets.exceptions import ConnectionClosed

from phantom_gym.server.app import create_app, uvicorn_config
from phantom_gym.server.settings import ServerSettings
from tests.support.clients import mcp_http, ours
from tests.support.server import INITIALIZE, ask, http_to, running_server, shared_server, socket_to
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
    deadline = time.monotonic() + 600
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
        stream = httpx.post(f"{two_slots}/mcp/stream", json=INITIALIZE, timeout=120)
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
    """There is one slot, so each session opens only after the last one has timed out."""

    def post_until_seated(http, path, body):
        deadline = time.monotonic() + 600
        while "result" not in http.post(path, json=body).json():
            assert time.monotonic() < deadline, "No slot came back."
            time.sleep(0.1)

    with running_server("--max-sessions", "1", "--idle-timeout", "1") as url, http_to(url) as http:
        with socket_to(url) as link:
            assert "after 1 s of silence" in link.recv(600)
            assert list(link) == []
        for path, body in (("/mcp/stream", INITIALIZE), ("/mcp", CREATE), ("/mcp", CREATE)):
            post_until_seated(http, path, body)


def test_neither_side_hangs_up_on_a_thinking_model(monkeypatch):
    assert ServerSettings().idle_timeout > 5 * 60
    assert uvicorn_config(create_app()).ws_ping_timeout is None
    given = {}
    monkeypatch.setattr(EnvClient, "__init__", lambda _, url, **settings: given.update(settings))
    VisualMemoryEnv("http://127.0.0.1:1")
    assert given["websocket_ping_timeout_s"] is None


@pytest.mark.slow
def test_sessions_live_through_five_minutes_of_a_blocked_event_loop():
    async def play():
        url, reset = shared_server(), {"scenario": "frozen-lake"}
        async with ours(url, **reset) as first, mcp_http(url, **reset) as second:
            time.sleep(305)
            await asyncio.sleep(1)
            return [await seat.call("move", direction="UP") for seat in (first, second)]

    assert not any("error" in answer["result"] for answer in asyncio.run(play()))
