"""Wrong messages get a clear error, and the game goes on as it was."""

import json

import pytest
from websockets.exceptions import ConnectionClosedError

import phantom_gym
from tests.support.server import INITIALIZE, ask, http_to, shared_server, socket_to

TRAP = "directional_trap_8x8"


@pytest.fixture
def link():
    with socket_to(shared_server()) as link:
        ask(link, "reset", scenario=TRAP, seed=1)
        ask(link, "step", tool_name="get_status")
        yield link


@pytest.fixture(scope="module")
def http():
    with http_to(shared_server()) as client:
        yield client


def assert_untouched(link):
    state = ask(link, "state")
    assert (state["scenario_id"], state["step_count"]) == (TRAP, 1)


@pytest.mark.parametrize(
    ("message", "words"),
    [
        pytest.param('{"type": "step",', "not valid JSON", id="cut"),
        pytest.param("", "not valid JSON", id="empty"),
        pytest.param("[]", "JSON object", id="list"),
        pytest.param("null", "JSON object", id="null"),
        pytest.param(b"{}", "as text", id="binary"),
        pytest.param("[" * 15_000, "not valid JSON", id="deep"),
        pytest.param('{"type": ' + "9" * 9000 + "}", "not valid JSON", id="long number"),
        pytest.param('{"type": "step", "data": {"\\ud800": 1}}', "not valid JSON", id="surrogate"),
        pytest.param('{"type": "dance"}', "Unknown message type", id="type"),
        pytest.param('{"type": "step", "data": 3}', "Invalid message", id="data"),
        pytest.param('{"type": "step", "data": {"tool_name": 3}}', "Invalid", id="name"),
        pytest.param(json.dumps({"pad": [0] * 20_001}), "over 20,000 commas", id="many values"),
        pytest.param(json.dumps({"pad": "[" * 900_000}), "over 20,000", id="many in a string"),
        pytest.param(json.dumps({"pad": "x" * 1_000_000}), "over 1 MB", id="oversized"),
    ],
)
def test_a_malformed_message_gets_an_error(link, message, words):
    link.send(message)
    reply = json.loads(link.recv(120))
    assert reply["type"] == "error" and words in reply["data"]["message"]
    assert_untouched(link)


def test_a_byte_order_mark_is_skipped(link, http):
    link.send('\ufeff{"type": "state"}\r\n')
    assert json.loads(link.recv(120))["data"]["scenario_id"] == TRAP
    body, headers = "\ufeff" + json.dumps(INITIALIZE), {"content-type": "application/json"}
    assert "result" in http.post("/mcp/stream", content=body, headers=headers).json()


def test_a_vast_message_is_refused_before_it_is_read(link):
    with pytest.raises(ConnectionClosedError) as closed:
        link.send("x" * 4_100_000)
        link.recv(120)
    assert closed.value.rcvd is None or closed.value.rcvd.code == 1009


@pytest.mark.parametrize(
    "action",
    [
        {"tool_name": "reveal_cell", "arguments_json": '{"row": 1,'},
        {"tool_name": "reveal_cell", "arguments_json": "[1, 2]"},
        {"tool_name": "reveal_cell", "arguments_json": '{"row": 1}', "arguments": {"col": 1}},
        {},
    ],
)
def test_an_unreadable_call_costs_no_step(link, action):
    answer = ask(link, "step", **action)
    assert "could not be read" in answer["observation"]["result"]["error"]
    assert answer["reward"] == 0
    assert_untouched(link)


@pytest.mark.parametrize(
    ("tool", "arguments", "kind"),
    [
        ("reveal", {}, "tool_not_found"),
        ("reveal_cell", {"row": "top", "col": 1}, "execution_error"),
        ("reveal_cell", {"row": 99, "col": 1}, "execution_error"),
        ("reveal_cell", {"row": "\ud800", "\ud800": 1, "self": 1}, "execution_error"),
    ],
)
def test_a_wrong_call_is_refused_as_in_process(link, tool, arguments, kind):
    episode = phantom_gym.make(TRAP, 1)
    episode.act("get_status")
    step = episode.act(tool, **arguments)
    answer = ask(link, "step", tool_name=tool, arguments_json=json.dumps(arguments))
    assert (answer["observation"]["result"], answer["reward"]) == (step.result, step.reward)
    assert answer["observation"]["error"] == {"error_type": kind, "message": step.result["error"]}
    assert "error" not in ask(link, "step", tool_name="get_action_history")["observation"]["result"]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(json.dumps({"center_row": 1, "center_col": 2})),
        '\ufeff\r\n{"Center_Row": "1",\r\n "center_col": 2.0}\r\n',
    ],
)
def test_arguments_as_people_write_them(link, text):
    clean = ask(
        link, "step", tool_name="inspect_region", arguments={"center_row": 1, "center_col": 2}
    )
    given = ask(link, "step", tool_name=" Inspect_Region", arguments_json=text)
    assert given["observation"]["error"] is None
    assert given["observation"]["result"] == clean["observation"]["result"]


@pytest.mark.parametrize(
    ("reset", "words"),
    [
        ({"scenario": "frozen_lak"}, "Did you mean 'frozen-lake'"),
        ({"scenario": TRAP, "seed": -1}, "seed must be"),
        ({"scenario": TRAP, "options": {"rows": 25}}, "rows must be"),
        ({"scenario": "frozen-lake", "options": {"grid_size": 65}}, "grid_size must be"),
        ({"scenario": "frozen-lake", "options": {"seed": 1}}, "Unknown option 'seed'"),
        ({"scenario": TRAP, "board": {}}, "Unknown reset argument 'board'"),
        ({"scenario_id": TRAP}, "Did you mean 'scenario'"),
        ({"formats": ["png"]}, "Unknown format"),
        ({"episode_id": 3}, "episode_id must be"),
    ],
)
def test_a_wrong_reset_keeps_the_game(link, reset, words):
    assert words in ask(link, "reset", **reset)["message"]
    assert_untouched(link)


def test_a_path_is_never_read(link, http, tmp_path):
    recipe = {"rows": 6, "cols": 6, "hazards": 5, "signal": "count", "open": 4, "goal": "flag"}
    path = tmp_path / "mine.json"
    path.write_text(json.dumps({"format": 1, **recipe}))
    assert not phantom_gym.make(str(path)).done
    assert "Unknown scenario" in ask(link, "reset", scenario=str(path))["message"]
    ask(link, "reset")
    loaded = ask(link, "step", tool_name="load_scenario", arguments={"scenario_id": str(path)})
    assert "Unknown scenario" in loaded["observation"]["result"]["error"]
    for reply in (
        http.post("/reset", json={"scenario": str(path)}),
        http.post("/mcp/stream", params={"scenario": str(path)}, json=INITIALIZE),
    ):
        assert reply.status_code == 400 and "Unknown scenario" in reply.text


@pytest.mark.parametrize("path", ["/reset", "/step", "/mcp", "/mcp/stream"])
def test_an_oversized_request_is_refused(http, path):
    reply = http.post(path, json={"pad": "x" * 1_000_000})
    assert reply.status_code == 413 and "too large" in reply.text


@pytest.mark.parametrize(
    ("query", "words"),
    [("seed=x", "seed must be"), ("game=x", "Unknown parameter"), ("options={", "an object")],
)
def test_a_wrong_mcp_address_is_explained(http, query, words):
    reply = http.post(f"/mcp/stream?{query}", json=INITIALIZE)
    assert reply.status_code == 400 and words in reply.json()["error"]["message"]


def test_an_mcp_session_outlives_malformed_json(http):
    opened = http.post("/mcp/stream", json=INITIALIZE)
    headers = {"mcp-session-id": opened.headers["mcp-session-id"]}
    broken = http.post(
        "/mcp/stream", content="{", headers=headers | {"content-type": "application/json"}
    )
    assert broken.status_code == 400 and "Parse error" in broken.text
    listing = {"jsonrpc": "2.0", "id": 2, "method": "tools/list"}
    assert (
        len(http.post("/mcp/stream", json=listing, headers=headers).json()["result"]["tools"]) == 18
    )
    assert http.delete("/mcp/stream", headers=headers).is_success


@pytest.mark.parametrize("path", ["/reset", "/step", "/mcp", "/mcp/stream", "/visual_memory/task"])
@pytest.mark.parametrize(
    "text", ["[" * 15_000, '{"a":' * 999 + "1" + "}" * 999], ids=["lists", "objects"]
)
def test_deeply_nested_json_is_refused_on_every_route(http, path, text):
    reply = http.post(path, content=text, headers={"content-type": "application/json"})
    assert reply.status_code == {"/mcp": 200, "/mcp/stream": 400}.get(path, 422)
    assert "nested too deeply" in reply.text


@pytest.mark.parametrize("path", ["/ws", "/mcp"])
def test_deeply_nested_json_is_refused_on_every_socket(path):
    with socket_to(shared_server(), path) as link:
        for _ in range(2):
            link.send("[" * 15_000)
            assert "nested too deeply" in link.recv(120)


@pytest.mark.parametrize("number", ["1e999", "NaN", "-Infinity"])
@pytest.mark.parametrize(
    ("path", "body", "field"),
    [("/reset", '{"seed": N}', "seed"), ("/step", '{"action": {"tool_name": N}}', "tool_name")],
)
def test_a_number_that_is_not_finite_is_refused(http, path, body, field, number):
    text = body.replace("N", number)
    reply = http.post(path, content=text, headers={"content-type": "application/json"})
    assert reply.status_code == 422 and reply.json()["detail"][0]["loc"][-1] == field


def test_deeply_nested_json_is_refused_inside_a_string(link, http):
    answer = ask(link, "step", tool_name="reveal_cell", arguments_json="[" * 15_000)
    assert "could not be read" in answer["observation"]["result"]["error"]
    assert_untouched(link)
    reply = http.post("/mcp/stream", params={"options": "[" * 2000}, json=INITIALIZE)
    assert reply.status_code == 400 and "must be an object" in reply.text


def test_openenvs_mcp_socket_outlives_a_message_that_is_no_object():
    with socket_to(shared_server(), "/mcp") as link:
        link.send("[]")
        assert "JSON object" in json.loads(link.recv(120))["error"]["message"]
        link.send(json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}))
        assert len(json.loads(link.recv(120))["result"]["tools"]) == 18
