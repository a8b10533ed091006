import codecs
import json
import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path
from random import Random

import pytest

import phantom_gym
from phantom_gym.cli import main
from tests.support.runs import (  # noqa: F401
    LAKE,
    clean_workplace,
    line_count,
    start,
    timeless,
    wait_until,
    walker,
)
from tests.support.scripted_server import failure, scripted_server, tool_calls

ROOT = Path(__file__).parents[2]
GRID = "directional_trap_8x8"
EPISODES = Path("outputs/runs/r/episodes.jsonl")


@pytest.fixture
def cli(capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(["eval", *map(str, arguments)])
        return (stop.value.code or 0, *capsys.readouterr())

    return run


def row(text, start):
    return [line.split() for line in text.splitlines() if line.startswith(start + " ")]


def test_with_no_model_the_built_in_players_play_the_13_default_scenarios(cli):
    status, out, err = cli("-n", 1, "--run-id", "r")
    assert (status, err) == (0, "")
    players = ("reference", "forgetful", "random")
    played = [(s.player, s.scenario) for s in phantom_gym.load_run(EPISODES).summary()]
    assert played == [(player, name) for player in players for name in phantom_gym.scenarios()[:13]]
    assert "Lapses   Blunders   Wasted   Illegal   Format" in out
    assert row(out, "reference")[-1] == ["reference", *["0.0%"] * 5]


def test_the_launcher_plays_two_models_and_saves_them():
    with scripted_server(lambda request: tool_calls(("submit_solution", {}))) as server:
        flags = "--model a,org/b --parallel 3 --reward-mode openenv --save --trajectory"
        flags += f" --scenario {GRID}"
        command = [sys.executable, ROOT / "run_eval.py", *flags.split(), "--base-url", server.url]
        done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stderr) == (0, "")
    (folder,) = Path("outputs/runs").iterdir()
    results = Path(f"outputs/results/{folder.name}.md").read_text()
    assert "\n## a\n" in results and "\n## org/b\n" in results
    trajectory = json.loads(Path(f"outputs/trajectories/{folder.name}/org_b.json").read_text())
    assert trajectory["episodes"] == list(phantom_gym.load_run(folder).episodes())[1:]


def test_saving_again_adds_only_new_sections(cli):
    for players in ("reference", "reference,random"):
        cli("-m", players, "--scenario", LAKE, "--save", "--run-id", "r")
    headings = [x for x in Path("outputs/results/r.md").read_text().split("\n") if x[:3] == "## "]
    assert headings == ["## reference", "## random"]
    assert line_count(EPISODES) == 40


def test_env_and_prompt_files_read_the_same_from_windows(cli):
    lines = ["LLM_MODEL=m", "", "LLM_TEMPERATURE = 0.25", "LLM_MAX_TOKENS=7", "OPENAI_API_KEY=k1"]
    example = (ROOT / ".env.example").read_text().splitlines()
    unset = [line for line in example if line.partition("=")[0] not in "".join(lines)]
    Path(".env").write_bytes(codecs.BOM_UTF8 + "\r\n".join(lines + unset).encode())
    Path("prompt.txt").write_bytes(codecs.BOM_UTF8 + b"Be\r\nbrief.\r\n")
    with scripted_server(walker) as server:
        flags = ["--max-tokens", 9, "--system-prompt", "prompt.txt", "--base-url", server.url]
        assert cli("--scenario", LAKE, *flags)[0] == 0
    first = server.requests[0]
    assert (first.model, first.body["temperature"], first.body["max_tokens"]) == ("m", 0.25, 9)
    assert first.headers["authorization"] == "Bearer k1"
    assert first.messages[0]["content"].startswith("Be\nbrief.\n\n")


def test_errors_give_status_1_and_a_command_without_keys(cli):
    arguments = '{"num_retries": 0, "api_key": "secret-0123"}'
    with scripted_server(lambda request: failure(500, "\x1b[2J[bold]down")) as server:
        flags = ["--base-url", server.url, "--model-args", arguments, "-n", 2, "-v"]
        status, out, err = cli("-m", "[red]m\x1b[0m", "--scenario", LAKE, *flags)
    assert status == 1 and "2 episodes ended in errors" in err and "--run-id" in err
    assert "0 + 2 failed" in out and "[red]m\\x1b[0m" in out and "[bold]down" in err
    assert "secret-0123" not in out + err and "\x1b" not in out + err


def test_the_cost_limit_says_how_to_go_on(cli):
    with scripted_server(walker) as server:
        flags = ["--base-url", server.url, "--max-cost", 0.0001, "-n", 20]
        status, _, err = cli("-m", "gpt-4o-mini", "--scenario", LAKE, *flags)
    assert status == 1 and "raise --max-cost" in err


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--scenario frozen_lak", "Did you mean 'frozen-lake'"),
        ("""-a '{"grid_sise": 5}'""", "Did you mean 'grid_size'"),
        ("""-a '{"grid_size": 999}'""", "frozen-lake: Option grid_size must be"),
        ("-a {grid", "-a takes a JSON object"),
        ("--model-args []", "--model-args takes a JSON object"),
        ("""--model-args '{"stream": true}'""", "cannot set 'stream'"),
        ("-n 0", "-n must be a whole number, at least 1"),
        ("-n 99999999999", "at most 100,000,000 episodes"),
        ("--concurrency 0", "--concurrency must be"),
        ("--max-cost nan", "--max-cost must be"),
        ("--seed -1", "The seed must be"),
        ("--memory window", "memory must be full"),
        ("--observation png", "Unknown observation"),
        ("--tool-calls json", "Unknown tool_calls"),
        ("--reward-mode dense", "Unknown reward mode"),
        (f"--reward-mode openenv --scenario {LAKE}", "frozen-lake: Option reward must be"),
        ("--run-id ../up", "--run-id names a folder"),
        ("--base-url localhost:8080", "--base-url must be like"),
        ("--base-url http://me:secret@127.0.0.1:1/v1", "cannot hold a login"),
        ("--system-prompt absent.txt", "Cannot read absent.txt"),
        (f"--out {os.devnull}/x", "Cannot write"),
        ("-m ,", "Name a model"),
    ],
)
def test_wrong_use_gives_one_message_and_status_2(cli, flags, words):
    status, out, err = cli(*shlex.split(flags))
    assert (status, out, err.count("\n")) == (2, "", 1) and words in err
    assert not os.listdir()


def test_help_loads_nothing_heavy():
    code = (
        "import sys, phantom_gym.cli.run_commands, phantom_gym.cli.compare\n"
        "print({'litellm', 'scipy', 'distributed', 'matplotlib'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_ctrl_c_keeps_what_has_finished_and_a_second_process_is_refused(cli):
    flags = ["-m", "random", "--scenario", LAKE, "-n", 100_000_000, "--run-id", "r"]
    # Tests that run in a shell's background would pass on its deafness to Ctrl-C.
    with start("eval", *flags, start_new_session=True) as process:
        try:
            wait_until(lambda: line_count(EPISODES) >= 5, process)
            status, _, refusal = cli(*flags)
            finished = line_count(EPISODES)
            os.killpg(process.pid, signal.SIGINT)  # As a terminal does: to its workers too.
            _, err = process.communicate(timeout=120)
        finally:
            process.kill()
    assert status == 2 and "Another process" in refusal
    assert process.returncode == 130
    assert err.splitlines() == [
        "Stopped. Finished episodes are kept. To go on:",
        f"  phantom-gym eval --model random --scenario {LAKE} -n 100000000 --run-id r",
    ]
    assert len(phantom_gym.load_run(EPISODES)) == line_count(EPISODES) >= finished


@pytest.mark.parametrize(
    ("kills", "player"),
    [
        (3, "random"),
        pytest.param(20, "random", marks=pytest.mark.slow),
        pytest.param(2, "scripted", marks=pytest.mark.slow),
    ],
)
def test_a_run_killed_again_and_again_ends_like_an_unbroken_one(cli, kills, player):
    rng = Random(0)
    with scripted_server(walker) as server:
        flags = ["-m", player, "--scenario", LAKE, "--base-url", server.url]
        for _ in range(kills):
            goal = line_count(EPISODES) + rng.randrange(1, 30)
            # No machine gets through so many boards before the kill.
            with start("eval", *flags, "-n", 100_000_000, "--run-id", "r") as process:
                try:
                    wait_until(lambda goal=goal: line_count(EPISODES) >= goal, process)
                    time.sleep(rng.uniform(0, 0.01))
                finally:
                    process.kill()
                process.communicate(timeout=60)  # The pipes close only once its workers are gone.
            assert process.returncode == -signal.SIGKILL
        seeds = [record["seed"] for record in phantom_gym.load_run(EPISODES).episodes()]
        flags += ["-n", max(seeds) + 50]
        assert cli(*flags, "--run-id", "r")[0] == cli(*flags, "--run-id", "unbroken")[0] == 0
    unbroken = phantom_gym.load_run("outputs/runs/unbroken")
    assert timeless(phantom_gym.load_run(EPISODES)) == timeless(unbroken)
    assert line_count(EPISODES) == len(unbroken)
