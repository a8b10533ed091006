"""Files as release 0.3.0 stored them. Never write them again: every release must open them."""

import csv
import json
import re
import shutil
from pathlib import Path

import pyarrow.parquet
import pytest

import phantom_gym
from tests.support.memories import clerk
from tests.support.play import reference_steps
from tests.support.play_routes import saved, serving
from tests.support.quick import cli  # noqa: F401
from tests.support.releases import assert_holds, assert_replays, name_of, results
from tests.support.runs import clean_workplace  # noqa: F401
from tests.support.scripted_agents import ScriptedAgent
from tests.support.scripted_server import scripted_server

# ruff: noqa: F811

STORED = Path(__file__).parents[1] / "cases" / "release_0_3"
SMALL, LARGE = (f"runs/sizes/sizes-notepad_{size}b" for size in (50, 100))
SCORES = {
    "runs/eval": [1, 0.2, 1, 0.2, 1, 1],
    "runs/horizon": [0.6, 1, 0.333],
    SMALL: [1, 0.1, 0.071, 0.05],
    LARGE: [1, 1, 0.071, 0.05],
    "runs/agent": [0.667],
    "runs/diagnosed": [0.143, 0.143],
    "runs/scripted_play": [1],
}


@pytest.fixture(autouse=True)
def copies(clean_workplace, tmp_path):
    """Each test works on its own copy, in the working folder."""
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)


def lines(path):
    return [json.loads(line) for line in (STORED / path).read_text().splitlines() if line]


def scores(folder):
    return [score for *_, score in results(phantom_gym.load_run(folder))]


@pytest.mark.parametrize("folder", SCORES)
def test_a_run_opens_whole_replays_and_is_verified(folder):
    run = phantom_gym.load_run(folder)
    assert scores(folder) == SCORES[folder]
    stored = {name_of(line): line for line in lines(f"{folder}/episodes.jsonl")}
    assert_holds({name_of(record): record for record in run.episodes()}, stored)
    assert_replays(run)
    assert phantom_gym.verify(run).differences == []


@pytest.mark.parametrize("folder", ["runs/horizon", SMALL, LARGE])
def test_a_suite_gives_its_stored_scorecard(folder):
    stored = json.loads((STORED / folder / "scorecard.json").read_text())
    assert_holds(phantom_gym.load_run(folder).scorecard(), stored)


@pytest.mark.parametrize(
    ("command", "file", "again", "folder"),
    [
        ("horizon", "memories.toml", "again", "runs/horizon"),
        ("horizon", "runs/horizon/experiment.toml", "again", "runs/horizon"),
        ("bench", "sizes.toml", "again/again-notepad_100b", LARGE),
        ("bench", f"{SMALL}/experiment.toml", "again", SMALL),
    ],
)
def test_an_experiment_file_plays_the_same_games(command, file, again, folder, cli):
    assert cli(command, "--config", file, "--run-id", "again")[0] == 0
    assert scores(f"outputs/runs/{again}") == SCORES[folder]


@pytest.mark.parametrize("folder", ["runs/eval", "runs/horizon", SMALL])
def test_the_tables_can_be_made_again(folder, cli):
    tables = sorted(Path(folder).glob("*.csv"))
    for path in tables:
        path.unlink()
    assert cli("report", folder, "--csv")[0] == 0 and len(tables) > 1
    for path in tables:
        now, then = (csv.DictReader(p.read_text().splitlines()) for p in (path, STORED / path))
        assert_holds(list(now), list(then))


def test_a_report_that_is_written_again_keeps_the_episode_that_it_was_asked_for(cli):
    def embedded(folder):
        page = (folder / "runs/eval/report.html").read_text("utf-8")
        return re.findall(r'"id": ?"([0-9a-f]+)-', page)

    Path("runs/eval/report.html").write_text(
        (STORED / "runs/eval/report.html").read_text("utf-8") + "outdated", "utf-8"
    )
    assert cli("diagnose", "runs/eval", "-m", "short-span")[0] == 0
    assert "outdated" not in Path("runs/eval/report.html").read_text("utf-8")[-20:]
    assert embedded(Path()) == embedded(STORED) != []


def test_a_killed_horizon_goes_on_and_pays_for_nothing_twice():
    same = {"options": {"reports": 8}, "tool_calls": "text", "out": "."}
    same["model_args"] = {"input_cost_per_token": 0.01, "output_cost_per_token": 0.0}
    with scripted_server(lambda request: clerk(request.messages)) as server:
        same |= {"base_url": server.url, "run_id": "horizon_unfinished"}
        run = phantom_gym.horizon("scripted", "summary:3000", 1, **same)
    (player,) = run.scorecard()["players"]
    assert (player["recall"]["mean"], player["cost"], len(server.requests)) == (1, 5, 3)


def test_diagnoses_open_whole_and_ask_nothing_again():
    agent = ScriptedAgent("forgets")
    cases = [("diagnosed", "diagnoses", {"scripted": agent}), ("horizon", "orders", None)]
    for folder, file, players in cases:
        stored = lines(f"runs/{folder}/diagnosis/{file}.jsonl")
        assert {line.pop("format") for line in stored} == {1}
        found = phantom_gym.diagnose(f"runs/{folder}", players, with_probes=True)
        assert_holds(*(sorted(each, key=_place) for each in (found, stored)))
    assert agent.asked == []


def _place(result):
    return *name_of(result), result["turn"], result.get("order", {}).get("line")


def test_browser_play_goes_on_with_the_open_game_and_its_notes(tmp_path):
    Path("runs/scripted_play").rename("runs/human")
    with serving(tmp_path, ["frozen-lake", "shifting-pairs"]) as tab:
        waiting, _ = tab.menu()["games"]
        assert tab.visit(**waiting["address"]).json()["notepad"]["text"] == "scripted notes"
        for step in reference_steps("shifting-pairs", 0)[1:]:
            tab.call(step.tool, **step.arguments)
    assert saved(tmp_path) == [(0, "won", 6), (0, "won", 7)]


def episode_of(row):
    return phantom_gym.make(row["scenario"], row["seed"], **json.loads(row["options"]))


@pytest.mark.parametrize("split", ["train", "eval"])
def test_a_datasets_seeds_give_its_boards_and_its_demonstration_wins(split):
    for row in lines(f"datasets/boards/{split}.jsonl"):
        assert episode_of(row).board == json.loads(row["board"])
    turns = lines(f"datasets/demonstrations/{split}.jsonl")
    dialogue = phantom_gym.Dialogue(episode_of(turns[0]), turns[0]["memory"])
    for row in turns:
        dialogue.reply(row["messages"][-1])
    assert dialogue.outcome().won


@pytest.mark.parametrize("split", ["train", "eval"])
def test_positions_of_turns_and_of_summaries_keep_their_grades(split):
    (summary,) = pyarrow.parquet.read_table(f"datasets/summaries/{split}.parquet").to_pylist()
    for row in (summary, *lines(f"datasets/positions/{split}.jsonl")):
        replies = row["completion"], "I pass."
        assert [phantom_gym.grade(row["position"], reply) for reply in replies] == [1, 0]
    facts = json.loads(summary["position"])["summary"]["wanted"].splitlines()
    grade = phantom_gym.grade(summary["position"], "\n".join(facts[1:]))
    assert grade == pytest.approx(1 - 1 / len(facts))


def test_a_saved_curriculum_goes_on_from_its_estimates():
    curriculum = phantom_gym.Curriculum(["shifting-pairs", "dark-lake"])
    curriculum.load_state_dict(json.loads(Path("curriculum.json").read_text()))
    assert curriculum.levels == {"shifting-pairs": 4, "dark-lake": 2}
