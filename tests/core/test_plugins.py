"""Builds the example game's wheel, and uses it through its real entry point."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

import phantom_gym

EXAMPLE = Path(__file__).parents[2] / "examples" / "treasure_line"


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugin")
    (wheel,) = WheelBuilder(str(EXAMPLE)).build(directory=str(folder), versions=["standard"])

    def run(*arguments):
        source = Path(phantom_gym.__file__).parents[1]  # This checkout's, whichever is installed.
        environment = os.environ | {"PYTHONPATH": f"{wheel}{os.pathsep}{source}"}
        command = [sys.executable, *arguments]
        return subprocess.check_output(command, env=environment, cwd=folder, text=True)

    return run


def test_the_example_game_is_found_and_passes_the_checker(python):
    code = "import phantom_gym as p; p.check_game('treasure-line', 31); print(p.scenarios()[-1])"
    assert python("-c", code).strip() == "treasure-line"


def test_every_command_takes_it(python):
    def command(*arguments):
        return python("-m", "phantom_gym", *arguments, "--scenario", "treasure-line")

    assert "treasure-line" in command("audit")
    command("eval", "-n", "4", "--run-id", "line")
    failures = json.loads(python("-m", "phantom_gym", "failures", "outputs/runs/line", "--json"))
    assert "It was known to lie in" in json.dumps(failures)
