"""MCP's errors, batches and revisions, alike over HTTP and on standard input."""

import json
import logging
import subprocess
import sys

import anyio
import pytest
from mcp.server import streamable_http

import phantom_gym
from phantom_gym.server.app import create_app
from tests.support.server import INITIALIZE, http_to

NEWER = "2026-07-28"
META = {"_meta": {"io.modelcontextprotocol/protocolVersion": NEWER}}
OPENING = INITIALIZE | {"params": INITIALIZE["params"] | {"protocolVersion": "2025-03-26"}}
NOTICE = {"jsonrpc": "2.0", "method": "notifications/initialized"}


def rpc(method, number=7, **params):
    return {"jsonrpc": "2.0", "id": number, "method": method, "params": params}


PROBE, PINNED = rpc("server/discover", "probe", **META), rpc("tools/list", **META)


@pytest.fixture(scope="module")
def over_http(watched_server):
    with http_to(watched_server.url) as http:
        opened = http.post("/mcp/stream", json=OPENING)
        assert opened.json()["result"]["protocolVersion"] == "2025-03-26"
        http.headers["mcp-session-id"] = opened.headers["mcp-session-id"]

        def reply_to(message):
            response = http.post("/mcp/stream", json=message)
            if response.status_code == 202:
                return None
            reply = response.json()
            # A client's transport takes an HTTP error for its own failure, and not the call's.
            assert response.is_success == (isinstance(reply, list) or reply["id"] is not None)
            return reply

        yield reply_to
    assert watched_server.log.read_text() == ""


@pytest.fixture(scope="module")
def over_stdio():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-m", "phantom_gym", "mcp"], text=True, **pipes) as mcp:

        def reply_to(message):
            print(json.dumps(message), json.dumps(rpc("ping", "end")), sep="\n", file=mcp.stdin)
            mcp.stdin.flush()
            replies = [None]
            end = {"jsonrpc": "2.0", "id": "end", "result": {}}
            while (reply := json.loads(mcp.stdout.readline())) != end:
                replies.append(reply)
            return replies[-1]

        assert_explained(PROBE, reply_to(PROBE))
        assert reply_to(OPENING)["result"]["protocolVersion"] == "2025-03-26"
        yield reply_to
        assert mcp.communicate(timeout=600) == ("", "")


@pytest.fixture(params=["over_http", "over_stdio"])
def reply_to(request):
    return request.getfixturevalue(request.param)


def assert_explained(request, reply):
    assert reply["id"] == request["id"]
    # Only with one of JSON-RPC's own codes does every client fall back.
    assert reply["error"]["code"] == (-32601 if request is PROBE else -32600)
    assert NEWER in reply["error"]["message"] and "2025-11-25" in reply["error"]["message"]


@pytest.mark.parametrize(
    ("message", "code", "number"),
    [
        (rpc("dance"), -32601, 7),
        (rpc("tools/dance", "a"), -32601, "a"),
        (rpc("resources/read", 0), -32601, 0),
        (rpc("tools/call"), -32602, 7),
        (rpc("tools/call", name="move", arguments=[]), -32602, 7),
        (PINNED, -32600, 7),
        (rpc("ping", None), -32600, None),
        ({"id": 7}, -32600, None),
        (3, -32600, None),
        ([], -32600, None),
        ([rpc("ping")] * 101, -32600, None),
        (json.loads("[" * 300 + "]" * 300), -32700, None),
    ],
)
def test_each_wrong_message_has_its_own_code(reply_to, message, code, number):
    reply = reply_to(message)
    assert (reply["error"]["code"], reply["id"]) == (code, number)


def test_a_batch_is_answered_in_order(reply_to):
    load = rpc("tools/call", 1, name="load_scenario", arguments={"scenario_id": "frozen-lake"})
    move = rpc("tools/call", 2, name="move", arguments={"direction": "UP"})
    unknown_tool = rpc("tools/call", 3, name="dance")
    replies = reply_to([NOTICE, load, move, unknown_tool, rpc("dance", 4), [], rpc("ping", 5)])
    assert [reply["id"] for reply in replies] == [1, 2, 3, 4, None, 5]
    step = phantom_gym.make("frozen-lake").act("move", direction="UP")
    assert replies[1]["result"]["structuredContent"]["result"] == step.result
    assert replies[2]["result"]["isError"] and replies[5]["result"] == {}
    assert [reply["error"]["code"] for reply in replies[3:5]] == [-32601, -32600]


@pytest.mark.parametrize("message", [NOTICE, [NOTICE, NOTICE], NOTICE | {"method": "dance"}])
def test_notifications_get_no_reply(reply_to, message):
    assert reply_to(message) is None


def test_a_request_needs_a_live_session(watched_server):
    with http_to(watched_server.url) as http:
        for body in (rpc("ping"), [rpc("ping")], [OPENING]):
            reply = http.post("/mcp/stream", json=body)
            assert reply.status_code == 400 and "Begin with `initialize`" in reply.text
            gone = http.post("/mcp/stream", json=body, headers={"mcp-session-id": "gone"})
            assert gone.status_code == 404
        assert http.get("/mcp/stream").status_code == 400


def test_a_client_of_a_newer_revision_is_told_to_fall_back(watched_server):
    with http_to(watched_server.url) as http:
        for request in (PROBE, PINNED, rpc("tools/list")):
            reply = http.post("/mcp/stream", json=request, headers={"mcp-protocol-version": NEWER})
            assert reply.status_code == 400
            assert_explained(request, reply.json())


def test_a_stream_that_its_client_closed_logs_no_traceback(caplog):
    create_app()
    logger = logging.getLogger(streamable_http.__name__)
    for error in (anyio.ClosedResourceError(), OSError("a real fault")):
        logger.error("Error in standalone SSE writer", exc_info=error)
    assert [type(record.exc_info[1]) for record in caplog.records] == [OSError]
