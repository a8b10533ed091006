import io
import json
import os
import subprocess
import sys

import pytest

from phantom_gym.cli import main
from tests.support.runs import clean_workplace, played, stored  # noqa: F401

REPLY = "left → up, café 🧊"


@pytest.fixture
def run():
    record = played(by="random", player=REPLY, status="lost")
    for turn in record["turns"]:
        turn["reply"] = REPLY
    return str(stored("run", [record, played()]).folder)


@pytest.fixture(params=["cp1252", "ascii"])
def piped(request, monkeypatch):
    def output(*arguments):
        pipe = io.BytesIO()
        monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(pipe, request.param))
        with pytest.raises(SystemExit) as stop:
            main(arguments)
        assert not stop.value.code
        return pipe.getvalue().decode("latin-1")  # Typer sends its headings to ASCII as UTF-8.

    return output


def test_what_a_pipe_cannot_encode_is_spelled_out(piped, run):
    assert r"| left \u2192 up" in piped("failures", run)
    assert r"left \u2192 up" in piped("compare", run)
    assert "frozen-lake" in piped("list")
    assert "Usage" in piped("--help")


def test_json_stays_whole_on_such_a_pipe(piped, run):
    (failure,) = json.loads(piped("failures", run, "--json"))
    assert failure["reply"] == REPLY


@pytest.mark.parametrize("command", ["show", "list", "failures {run} --json"])
def test_a_closed_pipe_ends_a_command_quietly(command, run):
    reading, writing = os.pipe()
    os.close(reading)
    buffered = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    with open(writing, "wb") as pipe:
        done = subprocess.run(
            [sys.executable, "-m", "phantom_gym", *command.format(run=run).split()],
            stdout=pipe,
            stderr=subprocess.PIPE,
            env=buffered,
        )
    assert done.stderr == b"" and done.returncode in (0, 1)
