"""report, failures, gif and plot, and their launchers."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from tests.support.runs import played, stored, walker
from tests.support.scripted_server import scripted_server
from tests.support.showing import MARKUP, ODD_NAME, WINNING, cli, moves, scripted  # noqa: F401
from tests.support.vf_eval import saved_file, vf_eval

# ruff: noqa: F811

COMMANDS = ["report", "failures", "gif", "plot"]
SCRIPTS = Path(__file__).parents[2] / "scripts"


@pytest.fixture
def run(tmp_path):
    """Episode 0 is won, 1 and 3 are blunders, 2 is unreadable, and 4 is an error."""
    records = [
        scripted(moves(*WINNING), player=ODD_NAME),
        scripted([f"{MARKUP}\n>>> MOVE: DOWN"], player=ODD_NAME) | {"rollout": 1},
        scripted(["hm"] * 4, player=ODD_NAME, seed=1),
        scripted(moves("DOWN"), player="b"),
        scripted([], player="b", stop="error", seed=1) | {"error": "HTTP 500"},
    ]
    return stored(tmp_path / "runs" / "first", records).folder


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "There is no run at"),
        (b"", "is empty"),
        (b"\n\n", "is empty"),
        (b"name,score\na,1\n", "line 1"),
        (b'{"question": "2 + 2"}\n', "line 1"),
        (b'{"prompt": "2 + 2", "info": {}}\n', "no Phantom Gym records"),
    ],
)
def test_a_missing_empty_or_foreign_file_is_named(cli, tmp_path, command, content, cause):
    if content is not None:
        (tmp_path / "results.jsonl").write_bytes(content)
    message = cli(command, "results.jsonl", status=2)
    assert cause in message and "results.jsonl" in message
    assert set(names(tmp_path)) <= {"results.jsonl"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (
            ["gif", "--episodes", 0, 5],
            "Episode 5 is out of range: this run's episodes are numbered",
        ),
        (["gif", "--episodes", -1], "0 to 4"),
        (["gif", "--episodes", 0, "two"], "whole numbers"),
        (["gif", 1], "follow --episodes"),
        (["gif", "--max-cols", 0], "--max-cols"),
        (["gif", "--out", "runs/first/episodes.jsonl"], "Cannot write"),
        (["plot", "--format", "jpg"], "png"),
        (["report", "--out", "runs/first/episodes.jsonl"], ".html"),
        (["failures", "-m", "c"], "Unknown player 'c'"),
        (["failures", "--cause", "laps"], "Did you mean 'lapse'"),
    ],
)
def test_wrong_use_names_its_cause_and_writes_nothing(cli, run, arguments, cause):
    before = names(run)
    assert cause in cli(arguments[0], run, *arguments[1:], status=2)
    assert names(run) == before


def test_a_run_of_errors_has_nothing_to_plot(cli, tmp_path):
    stored(tmp_path, [scripted([], stop="error")])
    assert "ended in an error" in cli("plot", tmp_path, status=2)


def test_failures_prints_each_cause_with_its_decisive_turn(cli, run):
    text = cli("failures", run)
    assert text.startswith("4 of 5 episodes were not won.\n      2  blunder")
    assert f"Episode 1: {ODD_NAME} on frozen-lake, seed 0, rollout 1: lost" in text
    assert "Turn 1 of 1 decided it" in text and "Better: move(direction=RIGHT)" in text
    assert "HTTP 500" in text
    assert "\x1b" not in text and r"\x1b[31m [bold]" in text
    assert "1 more, which a higher --limit explains: episodes 3" in cli(
        "failures", run, "--limit", 1
    )


def test_failures_filters_and_gives_json(cli, run):
    def listed(*filters):
        return json.loads(cli("failures", run, "--json", *filters))

    assert [failure["episode"] for failure in listed()] == [1, 3, 2, 4]
    assert listed()[0]["reply"].startswith(MARKUP)
    assert [failure["episode"] for failure in listed("-m", "B")] == [3, 4]
    assert [failure["episode"] for failure in listed("--cause", "Error, unreadable")] == [2, 4]
    assert len(listed("--scenario", "frozen-lake", "--limit", 1)) == 3
    assert listed("--cause", "lapse") == []


@pytest.mark.parametrize(
    "arguments",
    [
        ["RUN", "--episodes", 0, 2, "--max-cols", 5],
        ["--episodes", 0, 2, "RUN"],
        ["RUN", "--episodes", "1,2"],
        ["RUN", "--episodes=2", "--episodes", 0],
    ],
)
def test_gif_takes_a_list_of_episodes(cli, run, arguments):
    cli("gif", *(run / "episodes.jsonl" if word == "RUN" else word for word in arguments))
    expected = ["episode_0_frozen-lake_seed0.gif", "episode_2_frozen-lake_seed1.gif"]
    assert names(run / "gifs") == expected


def test_gifs_from_workers_are_those_of_one_process(cli, run, monkeypatch):
    alone = {Path(path).name: Path(path).read_bytes() for path in cli("gif", run).split()}
    monkeypatch.setattr("phantom_gym.cli.gif._FEW", 0)
    paths = cli("gif", run, "--out", "shared").split()
    assert {Path(path).name: Path(path).read_bytes() for path in paths} == alone
    assert "Cannot write" in cli("gif", run, "--out", run / "episodes.jsonl", status=2)


def test_gif_says_when_it_stops_at_its_limit(cli, run):
    assert "1 of 2 GIFs" in cli("gif", run, "--limit", 1)
    assert len(names(run / "gifs")) == 1


def test_report_writes_csv_that_no_spreadsheet_runs(cli, run):
    written = cli("report", run, "--csv").split()
    assert written == [str(run / f"report{end}") for end in (".html", ".csv", "_episodes.csv")]
    summary, episodes = (
        list(csv.DictReader(Path(p).read_text().splitlines())) for p in written[1:]
    )
    assert [row["player"] for row in summary] == [f"'{ODD_NAME}", "b"]
    assert [(r["score"], r["episodes"], r["errors"]) for r in summary] == [
        ("0.25", "3", "0"),
        ("0.0", "1", "1"),
    ]
    assert [row["score"] for row in episodes] == ["1.0", "0.0", "0.0", "0.0", ""]
    assert [row["unreadable"] for row in episodes] == ["0", "0", "4", "0", "0"]


def test_a_report_of_several_runs_leaves_their_own_alone(cli, run, tmp_path):
    other = stored(tmp_path / "second", [played()]).folder
    assert cli("report", run, other, "--replays", 2) == "report.html\n"
    assert "A sample of 2 of the 6 episodes" in (tmp_path / "report.html").read_text("utf-8")
    assert not (run / "report.html").exists()


def read_with_every_command(cli, path):
    for command in ("report", "gif", "plot"):
        assert all(Path(line).stat().st_size > 1000 for line in cli(command, path).splitlines())
    assert {"report.html", "gifs", "plots"} <= set(names(path.parent))
    for chart in ("success_rates", "step_counts", "reward_distributions"):
        with Image.open(path.parent / "plots" / f"{chart}.png") as picture:
            assert len(picture.getcolors(100_000)) > 50
    return json.loads(cli("failures", path, "--json"))


def test_a_hosts_results_are_refereed_and_read(cli, tmp_path):
    record = scripted(moves("DOWN"), player=None)
    record["turns"][0]["calls"][0] |= {"verdict": None, "regret": None, "reason": None}
    path = tmp_path / "results.jsonl"
    path.write_bytes(
        b"\xef\xbb\xbf" + (json.dumps({"info": {"record": record}}) + "\r\n").encode() * 2
    )
    failures = read_with_every_command(cli, path)
    assert [(each["rollout"], each["cause"]) for each in failures] == [
        (0, "blunder"),
        (1, "blunder"),
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("api", "flags"),
    [("classic", ["-s", "-d"]), ("0.4", ["--no-rich", "--env.player.runtime.type", "subprocess"])],
)
def test_the_results_of_the_real_vf_eval_are_read(cli, tmp_path, api, flags):
    with scripted_server(walker) as server:
        arguments = ["frozen-lake", "-m", "scripted", "-n", "3", "-r", "2", *flags]
        path = saved_file(vf_eval(api, arguments, server.url, tmp_path), tmp_path)
    assert read_with_every_command(cli, path)
    assert len(names(path.parent / "gifs")) == 3


@pytest.mark.parametrize(
    ("script", "arguments", "printed"),
    [
        ("render_gif", ["episodes.jsonl", "--episodes", "2", "3", "4", "--max-cols", "5"], ".gif"),
        ("plot_results", [".", "--format", "SVG"], "step_counts.svg"),
        ("find_failed_rollouts", ["."], "4 of 5 episodes were not won"),
        ("visualize_board", ["concentration"], "Face up"),
        ("inspect_render", [], "Gymnasium FrozenLake-v1"),
    ],
)
def test_the_launchers(run, script, arguments, printed):
    command = [sys.executable, SCRIPTS / f"{script}.py", *arguments]
    done = subprocess.run(command, cwd=run, capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stderr) == (0, "")
    assert printed in done.stdout
