"""`phantom-gym play` as a process."""

import signal
import socket
import subprocess
from pathlib import Path

import httpx
import pytest

from phantom_gym.cli import main
from tests.support.play import playing
from tests.support.play_routes import Tab

LAUNCHER = Path(__file__).parents[2] / "play_server.py"
ON_A_BASE_INSTALL = (
    "import runpy, sys; sys.modules.update(openenv=None, fastapi=None, litellm=None); "
    f"runpy.run_path({str(LAUNCHER)!r}, run_name='__main__')"
)


def test_no_way_of_stopping_loses_a_move_or_gives_up_a_game(tmp_path):
    launch = {"launcher": ("-c", ON_A_BASE_INSTALL), "stderr": subprocess.PIPE}
    for moves, stop in enumerate((signal.SIGKILL, signal.SIGTERM, signal.SIGINT), 1):
        with (
            playing(tmp_path, "--scenario", "frozen-lake", **launch) as server,
            httpx.Client(base_url=server.url, trust_env=False, timeout=None) as http,
        ):
            assert "Phantom Gym" in http.get("/").text
            tab = Tab(http)
            tab.start("frozen-lake")
            assert len(tab.call("move", direction="UP").json()["history"]) == moves
            server.send_signal(stop)
            last_words = server.stdout.read()
            assert server.stderr.read() == ""
            server.wait()
    assert server.returncode == 0 and "Unfinished first tries: 1" in last_words
    assert not (tmp_path / "outputs/runs/human/episodes.jsonl").exists()


def refusal(capsys, *flags):
    with pytest.raises(SystemExit) as stop:
        main(["play", *flags])
    assert stop.value.code == 2
    return capsys.readouterr().err


def test_a_busy_port_is_named(tmp_path, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        message = refusal(capsys, "--port", port, "--out", str(tmp_path))
    assert port in message and "--port" in message
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--scenario", "frozen-lak"), "Did you mean 'frozen-lake'"),
        (("--scenario", "absent.json"), "Cannot read the scenario file"),
        (("--run-id", "../up"), "--run-id names a folder"),
        (("-a", '{"grid_size": 1}'), "grid_size must be"),
    ],
)
def test_wrong_use_is_refused_before_anything_is_written(tmp_path, capsys, flags, cause):
    assert cause in refusal(capsys, "--port", "0", "--out", str(tmp_path), *flags)
    assert list(tmp_path.iterdir()) == []
