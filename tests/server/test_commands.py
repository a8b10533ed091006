"""`serve`, `mcp` and `eval --openenv-url`, as typed."""

import json
import signal
import socket
import subprocess
import sys

import pytest

import phantom_gym
from phantom_gym.cli import main
from tests.support.server import ask, server_process, shared_server, socket_to


def refusal(capsys, *arguments):
    with pytest.raises(SystemExit) as exit_:
        main(arguments)
    said = capsys.readouterr()
    assert (exit_.value.code, said.out) == (2, "")
    return said.err


def test_a_taken_port_is_explained(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "another --port" in refusal(capsys, "serve", "--port", str(taken.getsockname()[1]))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["serve", "--idle-timeout", "0"], "--idle-timeout must be"),
        (["serve", "--allow-origin", "example.org"], "such as https://example.org"),
        (["mcp", "--scenario", "lake"], "Unknown scenario"),
        (["mcp", "--seed", "-1"], "seed must be"),
        (["mcp", "--scenario", "frozen-lake", "-a", "{"], "takes a JSON object"),
    ],
)
def test_wrong_flags_are_explained(capsys, arguments, words):
    assert words in refusal(capsys, *arguments)


def test_a_container_can_name_allowed_sites_in_its_environment(capsys, monkeypatch):
    monkeypatch.setenv("PHANTOM_GYM_ALLOW_ORIGIN", "https://friend.invalid example.org")
    assert "got 'example.org'" in refusal(capsys, "serve", "--port", "0")


def test_mcp_writes_only_its_messages_and_ends_with_its_input():
    about = {"protocolVersion": "2025-06-18", "capabilities": {}}
    about["clientInfo"] = {"name": "test", "version": "0"}
    load = {"name": "load_scenario", "arguments": {"scenario_id": "frozen-lake"}}
    command = [sys.executable, "-m", "phantom_gym", "mcp"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as process:
        for number, (method, params) in enumerate([("initialize", about), ("tools/call", load)]):
            request = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
            print(f"not JSON\r\n\n{json.dumps(request)}\r", file=process.stdin, flush=True)
            while (reply := json.loads(process.stdout.readline())).get("id") != number:
                assert "method" in reply or reply["error"]["code"] == -32700
            assert "result" in reply
        rest, _ = process.communicate(timeout=120)
    assert (rest, process.returncode) == ("", 0)


def test_ctrl_c_stops_a_busy_server_without_a_traceback():
    hopeless = {"rows": 24, "cols": 24, "hazards": 170, "open": 30, "signal": "range"}
    reset = {"scenario": "directional_trap_8x8", "options": hopeless}
    with (
        server_process(stderr=subprocess.PIPE) as server,
        socket_to(server.url) as busy,
        socket_to(server.url) as other,
    ):
        busy.send(json.dumps({"type": "reset", "data": reset}))
        ask(other, "reset", scenario="frozen-lake")
        server.send_signal(signal.SIGINT)
        _, errors = server.communicate(timeout=120)
    assert (errors, server.returncode) == ("", 0)


def test_eval_through_a_server_writes_the_same_records(tmp_path):
    def records(name, *flags):
        scenarios = "flash_fade_minefield_7x7,frozen-lake,ascii-grid-maze,concentration"
        settings = ["-m", "reference,random", "--scenario", scenarios, "-n", "1", "--seed", "3"]
        with pytest.raises(SystemExit) as exit_:
            main(["eval", *settings, "--out", str(tmp_path), "--run-id", name, *flags])
        assert exit_.value.code == 0
        found = phantom_gym.load_run(tmp_path / "runs" / name).episodes()
        return {(record["player"], record["scenario"]): untimed(record) for record in found}

    def untimed(record):
        return record | {"usage": None, "turns": [t | {"usage": None} for t in record["turns"]]}

    local = records("local")
    assert len(local) == 8
    assert records("remote", "--openenv-url", shared_server()) == local
