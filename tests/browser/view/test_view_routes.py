"""What the viewer reads, and what it refuses."""

import csv
import json
import shutil
import socket
from pathlib import Path

import pytest
from starlette.testclient import TestClient

import phantom_gym
from phantom_gym.browser.view import app
from phantom_gym.browser.view.app import Library, create_app
from phantom_gym.dialogue.contexts import contexts_of
from phantom_gym.reports import catalogue, run_group
from phantom_gym.reports.exports import write_tables
from phantom_gym.runs import record_file
from tests.support.runs import played, stored
from tests.support.showing import cli, moves, scripted  # noqa: F401
from tests.support.viewing import messy_pairs

# ruff: noqa: F811

CASES = Path(__file__).parents[2] / "cases"


class Viewer:
    def __init__(self, root):
        self.client = TestClient(create_app(Library(root)), base_url="http://127.0.0.1:8002")

    def get(self, path, code=200, **values):
        while (answer := self.client.get(f"/api/{path}", params=values)).status_code == 202:
            pass
        assert answer.status_code == code, answer.text
        return answer.json()

    def runs(self):
        while (answer := self.get("runs"))["more"]:
            pass
        return answer["html"]

    def numbers(self, run="a", **filters):
        rows = self.get("episodes", run=run, **filters)["rows"]
        return [int(row["anchor"].removeprefix("episode-")) for row in rows]


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root").mkdir()
    return tmp_path / "root"


def line(record):
    return json.dumps(record).encode() + b"\n"


def test_the_list_of_runs_warns_of_scores_on_different_boards(root):
    stored(root / "a", [played(player="one"), played(player="two")])
    viewer = Viewer(root)
    assert "do not compare" not in viewer.runs()
    stored(root / "a", [played(board=1, player="one")])
    assert "do not compare" in viewer.runs()


def test_episodes_are_filtered_searched_and_paged_in_the_runs_order(root, monkeypatch):
    lost = scripted(["Die ÜBUNG 100%", *moves("DOWN")], player="b", seed=0)
    records = [lost, messy_pairs("b"), *(played(board=seed, player="a") for seed in (2, 0, 1))]
    run, viewer = stored(root / "a", records), Viewer(root)
    rows = viewer.get("episodes", run="a")["rows"]
    assert [(r["player"], int(r["seed"])) for r in rows] == [
        (d.player, d.seed) for d in run.digests()
    ]
    assert viewer.numbers(player="b") == viewer.numbers(verdict="unreadable") == [3, 4]
    assert viewer.numbers(scenario="shifting-pairs") == viewer.numbers(level=3) == [4]
    assert viewer.numbers(status="won") == [0, 1, 2]
    assert viewer.numbers(q="übung 100%") == viewer.numbers(cause="blunder", player="b") == [3]
    assert viewer.numbers(q="🦉") == [4]
    assert viewer.numbers(q="%") == [3] and viewer.numbers(status="wo") == []
    monkeypatch.setattr(run_group, "PAGE_SIZE", 2)
    assert [viewer.numbers(start=start) for start in (0, 2, 4, 6)] == [[0, 1], [2, 3], [4], []]
    assert "whole number" in viewer.get("episodes", 400, run="a", start="-1")["error"]


def test_a_growing_run_is_read_once_and_its_addresses_hold(root, monkeypatch):
    path, viewer = stored(root / "a", [played(board=5, status="error")]).path, Viewer(root)
    id_ = viewer.get("episode", run="a", anchor="episode-0")["row"]["id"]
    parsed, digest = [], record_file.digest
    monkeypatch.setattr(record_file, "digest", lambda record: parsed.append(1) or digest(record))
    half, rest = line(played(board=1))[:300], line(played(board=1))[300:]
    with path.open("ab", buffering=0) as file:
        file.write(line(played(board=5)) + half)
        assert (viewer.numbers(), viewer.numbers(status="error")) == ([0], [])
        file.write(rest)
    assert "2 episodes" in viewer.get("overview", run="a")["html"] and len(parsed) == 2
    for each in (viewer, Viewer(root)):
        row = each.get("episode", run="a", id=id_, anchor="episode-0")["row"]
        assert (row["seed"], row["anchor"], row["status"]) == ("5", "episode-1", "won")

    path.write_bytes(b"".join(line(played(board=seed, player="new")) for seed in range(4)))
    assert viewer.numbers(player="new") == viewer.numbers() == [0, 1, 2, 3]
    assert "no such episode" in viewer.get("episode", 404, run="a", id=id_)["error"]


def test_a_large_run_is_read_a_part_at_a_time_and_holds_up_no_other(root, monkeypatch):
    monkeypatch.setattr(app, "READING_SECONDS", 0)
    stored(root / "a", [played(rollout=n) for n in range(9)])
    stored(root / "b", [played(player="quick")])
    viewer = Viewer(root)
    viewer.get("runs")
    answer = viewer.get("runs")
    assert answer["more"] and "Reading the records" in answer["html"] and "quick" in answer["html"]
    assert viewer.numbers() == list(range(9))


def test_first_release_runs_and_vf_eval_results_open_and_nothing_is_written(root):
    shutil.copytree(CASES / "format_1/run", root / "old")
    shutil.copytree(CASES / "unfinished_run_1", root / "unfinished")
    unjudged = played(player=None)
    unjudged["turns"][0]["calls"][0]["verdict"] = None
    info = {"info": {"record": json.dumps(unjudged)}}
    for name, row in (("results", info), ("traces", {"traces": [info]})):
        (root / name).mkdir()
        rows = [line(row), b'{"info": {"rec\n', line({"info": {}}), line(row)]
        (root / name / f"{name}.jsonl").write_bytes(b"\xef\xbb\xbf" + b"".join(rows))
        (root / name / "metadata.json").write_text('{"model": "hosted-model"}')

    def files():
        return {path: path.stat().st_mtime_ns for path in root.rglob("*")}

    before, viewer = files(), Viewer(root)
    assert "hosted-model" in viewer.runs()
    assert viewer.runs().count("warning") == viewer.runs().count("episodes left to play") == 1
    for name in ("old", "unfinished", "results", "traces"):
        digests = phantom_gym.load_run(root / name).digests()
        assert f"{len(digests)} episodes" in viewer.get("overview", run=name)["html"]
        for number, digest in enumerate(digests):
            row, replay = viewer.get("episode", run=name, anchor=number).values()
            assert (row["player"], row["scenario"], int(row["seed"]), row["rollout"]) == digest.key
            assert not replay["problem"] and all(frame["pictures"] for frame in replay["frames"])
    assert files() == before


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("episodes.jsonl", b"nonsense", "line 1 is damaged"),
        ("episodes.jsonl", b'{"format": 1}\n', "lacks the key"),
        ("episodes.jsonl", b'{"format": 2}\n', "Upgrade Phantom Gym"),
        ("run.json", b"[]", "does not describe a run"),
        ("run.json", b'{"bench": 3}', "damaged"),
    ],
)
def test_a_damaged_run_is_listed_with_its_reason_and_hides_no_other(root, name, content, reason):
    stored(root / "a", [played(player="healthy")])
    stored(root / "b", [played()])
    (root / "b" / name).write_bytes(content)
    viewer = Viewer(root)
    assert reason in viewer.runs() and "healthy" in viewer.runs()
    assert reason in viewer.get("overview", 400, run="b")["error"]
    shutil.rmtree(root / "b")
    stored(root / "b", [played()])
    assert reason not in viewer.runs()


def test_no_address_and_no_link_reads_outside_the_folder(root):
    outside = stored(root.parent / "outside", [played(player="secret")])
    (root / "folder").symlink_to(outside.folder)
    (root / "file").mkdir()
    (root / "file/episodes.jsonl").symlink_to(outside.path)
    (outside.folder / "run.json").write_text('{"settings": {"note": "secret"}}')
    (stored(root / "settings", [played()]).folder / "run.json").symlink_to(
        outside.folder / "run.json"
    )
    viewer = Viewer(root)
    assert viewer.runs().count("outside the folder") == 3 and "secret" not in viewer.runs()
    for key in ("folder", "file", "settings"):
        assert "outside the folder" in viewer.get("episodes", 400, run=key)["error"]
    for key in ("../outside", str(outside.folder), "file/../../outside"):
        assert "has no run" in viewer.get("episodes", 404, run=key)["error"]
    assert viewer.client.get("/%2e%2e/outside/episodes.jsonl").status_code == 404


@pytest.mark.parametrize("headers", [{"Host": "other.test"}, {"Origin": "http://other.test"}])
def test_other_websites_are_refused(root, headers):
    client = Viewer(root).client
    assert {client.get(path, headers=headers).status_code for path in ("/", "/api/runs")} == {403}
    assert client.post("/api/runs").status_code == 405


def test_a_player_objects_episode_has_its_own_memory_and_unknown_tokens(root):
    players = [phantom_gym.player("reference"), "notes:plain"]
    run = phantom_gym.evaluate(players, "shifting-pairs", 1, out=root, run_id="a")
    rows = Viewer(root).get("episodes", run="runs/a")["rows"]
    assert [row["memory"] for row in rows] == ["its own", "notepad:200b"]
    table = write_tables([run], root / "report.html")[1].read_text().splitlines()
    assert [row["prompt_tokens"] for row in csv.DictReader(table)] == ["", "0"]


def test_a_missing_folder_or_a_taken_port_names_the_fix(cli):
    assert "phantom-gym bench" in cli("view", status=2)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "another --port" in cli("view", ".", "--port", taken.getsockname()[1], status=2)


def test_a_diagnosis_shows_as_it_arrives(root):
    run, viewer = (
        phantom_gym.evaluate("span:2", "shifting-pairs", 1, out=root, run_id="a"),
        Viewer(root),
    )
    assert viewer.numbers("runs/a", diagnosis="forgotten") == []
    (finding,) = phantom_gym.diagnose(run)
    assert viewer.numbers("runs/a", diagnosis=finding["cause"]) == [0]
    fact = finding["facts"][0]["history"]
    assert fact in viewer.get("overview", run="runs/a")["html"]


def test_a_long_depot_is_read_once_and_sent_a_part_at_a_time(root, monkeypatch):
    settings = {"n": 1, "options": {"reports": 96}, "out": root, "run_id": "a"}
    (record,) = phantom_gym.horizon(memory="summary:4000", **settings).episodes()
    viewer, reads, read = Viewer(root / "runs"), [], catalogue.read_records
    monkeypatch.setattr(catalogue, "read_records", lambda *given: reads.append(1) or read(*given))
    contexts = {turn: lines for turn, lines, _ in contexts_of(record)}
    for order in (record["orders"][0], record["orders"][-1]):
        number = order["report"]
        replay = viewer.get("episode", run="a", anchor=0, around=number - 1)["replay"]
        assert len(replay["turns"]) == 96 and sum("shown" in t for t in replay["turns"]) <= 41
        memory = replay["turns"][number - 1]["memory"]
        assert order["line"] in [each["line"] for each in memory["orders"]]
        shown = [replay["lines"][line] for line in memory["context"]["lines"]]
        assert shown == [
            line.replace("\nuser", "[user]").replace("\nassistant", "[assistant]")
            for line in contexts[number]
        ]
    assert len(reads) == 1
