import json
import os
import subprocess
import sys

import pytest
from distributed import LocalCluster, get_task_stream

from phantom_gym.cli import main

LEAKY_LAKE = '''
from dataclasses import replace

from phantom_gym.core.scenario import Scenario
from phantom_gym.games.lake.game import FrozenLake


class LeakyLake(FrozenLake):
    """Pays a little for each step, in the episode's reward alone."""

    name = "leaky-lake"
    scenarios = (Scenario(name, name, "Leaky Lake", options={"grid_size": 6, "max_steps": 16}),)

    def outcome(self, state, steps, exact_share):
        fair = super().outcome(state, steps, exact_share)
        return replace(fair, reward=fair.reward + state.steps / 1000)
'''


@pytest.fixture
def audit(capsys):
    def run(*words):
        with pytest.raises(SystemExit) as exit_:
            main(["audit", *map(str, words)])
        return exit_.value.code, *capsys.readouterr()

    return run


def test_the_mazes_rubric_is_a_known_exception_and_its_score_is_not_farmed(audit):
    status, out, _ = audit("--scenario", "ascii-grid-maze", "-n", 2)
    rows = [line.split() for line in out.splitlines()]
    assert status == 0 and ["reference", "honest", "1.00"] in [row[:3] for row in rows]
    assert "Known exception: ascii-grid-maze: wander (added)" in out
    assert out.splitlines()[-1].startswith("Passed")
    options = '{"reward": "score"}'
    status, out, _ = audit("--scenario", "ascii-grid-maze", "-n", 2, "-a", options, "--json")
    assert status == 0 and json.loads(out)["scenarios"][0]["result"] == "clear"


def test_a_scenario_file_that_blind_play_wins_fails(audit, tmp_path):
    path = tmp_path / "pond.json"
    recipe = {"format": 1, "id": "[red]\x1b[2J", "game": "frozen-lake", "grid_size": 2}
    path.write_text(json.dumps(recipe | {"max_steps": 4}))
    status, out, _ = audit("--scenario", path)
    assert status == 1 and out.splitlines()[-1].startswith("Failed")
    assert r"Hole: [red]\x1b[2J: guess (blind)" in out and "\x1b" not in out


def test_a_game_that_pays_for_stalling_fails(tmp_path):
    (tmp_path / "leaky.py").write_text(LEAKY_LAKE)
    (info := tmp_path / "leaky-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: leaky\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[phantom_gym.games]\nleaky-lake = leaky:LeakyLake\n")
    command = [sys.executable, "-m", "phantom_gym", "audit", "--scenario", "leaky-lake", "--json"]
    done = subprocess.run(
        [*command, "-a", '{"reward": "rubric"}'],
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
    )
    report = json.loads(done.stdout)
    findings = report["scenarios"][0]["findings"]
    holes = {(f["policy"], f["form"], f["figure"]) for f in findings if f["status"] == "hole"}
    assert done.returncode == 1 and not report["passed"]
    assert ("stall", "added", "reward=rubric") in holes
    assert {figure for *_, figure in holes} == {"reward=rubric"}


def test_a_cluster_gives_the_same_bytes_and_another_seed_does_not(audit):
    words = "--scenario", "concentration", "-n", 2, "--json"
    quiet = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        LocalCluster(
            host="127.0.0.1", n_workers=2, processes=False, protocol="tcp", **quiet
        ) as cluster,
        cluster.get_client() as client,
        get_task_stream(client) as stream,
    ):
        remote = audit(*words, "--scheduler", cluster.scheduler_address)[:2]
        other = audit(*words, "--scheduler", cluster.scheduler_address, "--seed", 9)[:2]
    assert len(stream.data) >= 4 and audit(*words)[:2] == remote != other


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--scenario", "frozen-lak"], "Did you mean 'frozen-lake'"),
        (["--scenario", " , "], "Name at least one scenario"),
        (["--scenario", "missing.json"], "Cannot read the scenario file"),
        (["-n", 0], "-n must be from 1"),
        (["--seed", -1], "--seed must be from 0"),
        (["-a", "[1]"], "-a takes a JSON object"),
        (["-a", '{"pairs": 4}'], "directional_trap_8x8: Unknown option 'pairs'"),
        (["--scenario", "fog_key_hunt_8x8", "-a", '{"item_distance": 9}'], "Lower item_distance"),
    ],
)
def test_wrong_use_is_explained(audit, words, message):
    status, out, error = audit(*words)
    assert (status, out) == (2, "") and message in error and "Traceback" not in error


@pytest.mark.slow
def test_no_built_in_reward_can_be_farmed(audit):
    status, out, _ = audit("--json")
    results = {each["scenario"]: each["result"] for each in json.loads(out)["scenarios"]}
    assert status == 0 and results.pop("ascii-grid-maze") == "known exception"
    assert set(results.values()) == {"clear"}
