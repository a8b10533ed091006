"""Files as release 0.2.0 stored them. Never write them again: every release must open them."""

import csv
import json
import shutil
from pathlib import Path

import pyarrow.parquet
import pytest
from starlette.testclient import TestClient

import phantom_gym
from phantom_gym.adapters.verl import compute_score
from phantom_gym.browser.view.app import Library, create_app
from tests.support.play import reference_steps
from tests.support.play_routes import saved, serving
from tests.support.quick import cli  # noqa: F401
from tests.support.releases import assert_holds, assert_replays, name_of, results
from tests.support.runs import clean_workplace, timeless, walk  # noqa: F401
from tests.support.scripted_agents import ScriptedAgent
from tests.support.scripted_server import scripted_server

# ruff: noqa: F811

STORED = Path(__file__).parents[1] / "cases" / "release_0_2"
PRICED = {"input_cost_per_token": 0.01, "output_cost_per_token": 0.0}  # A dollar a reply.
PAIRS, SMALL_PAIRS = "shifting-pairs", "small_pairs/memory=notepad:120b"
FORGETTER = [("scripted", PAIRS, seed, "lost", 0.143) for seed in (0, 1)]
EPISODES = {
    "runs/eval": [
        ("scripted", "refereed-lake", 3, "won", 1),
        ("scripted", SMALL_PAIRS, 3, "lost", 0.2),
        ("short-span", "refereed-lake", 3, "won", 1),
        ("short-span", SMALL_PAIRS, 3, "lost", 0.2),
        ("short-span", "dark-lake@1", 3, "lost", 0.083),
        ("short-span", "dark-lake@2", 3, "lost", 0.042),
        ("short-span", "fading-signals", 3, "lost", 0.37),
        ("short-span", "hazard-odds", 3, "won", 1),
    ],
    "runs/eval_unfinished": [
        ("scripted", "frozen-lake", 0, "truncated", 0),
        ("scripted", "frozen-lake", 1, "error", 0),
    ],
    "runs/bench": [
        ("span:9", f"{PAIRS}@1", 0, "won", 1),
        ("span:9", f"{PAIRS}@2", 0, "won", 1),
        ("span:9", f"{PAIRS}@3", 0, "lost", 0.214),
        ("span:9", f"{PAIRS}@3", 1, "won", 1),
        ("span:9", f"{PAIRS}@4", 0, "lost", 0.05),
        ("span:9", f"{PAIRS}@6", 0, "lost", 0.042),
        ("span:9", f"{PAIRS}@6", 1, "lost", 0.042),
        ("span:9", f"{PAIRS}@7", 0, "lost", 0.042),
    ],
    "runs/bench_unfinished": [
        ("scripted", f"{PAIRS}@1", 0, "lost", 0),
        ("scripted", f"{PAIRS}@2", 0, "lost", 0),
        ("scripted", f"{PAIRS}@3", 0, "error", 0.071),
        ("scripted", "hazard-odds", 0, "lost", 0),
        ("scripted", "hazard-odds", 1, "lost", 0),
    ],
    "runs/diagnosed": FORGETTER,
    "runs/diagnosis_unfinished": FORGETTER,
    "runs/scripted_play": [
        ("human", "frozen-lake", 0, "won", 1),
        ("human", f"{PAIRS}@1", 0, "forfeit", 0),
    ],
    "vf_eval/classic": [("scripted", "frozen-lake", 3, "lost", 0)],
    "vf_eval/0.4": [("scripted", "frozen-lake", 3, "lost", 0)],
}


@pytest.fixture(autouse=True)
def copies(clean_workplace, tmp_path):
    """Each test works on its own copy, in the working folder."""
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)


def lines(path):
    return [json.loads(line) for line in (STORED / path).read_text().splitlines() if line]


def document(path):
    return json.loads((STORED / path).read_text())


@pytest.mark.parametrize("folder", EPISODES)
def test_a_run_opens_whole_and_replays(folder):
    run = phantom_gym.load_run(folder)
    assert results(run) == EPISODES[folder]
    if folder.startswith("runs"):
        stored = {name_of(line): line for line in lines(f"{folder}/episodes.jsonl")}
        assert_holds({name_of(record): record for record in run.episodes()}, stored)
        assert_holds(run.settings, document(f"{folder}/run.json")["settings"])
    assert_replays(run)


def test_records_keep_their_credit_facts_and_usage():
    lake, pairs, *_ = phantom_gym.load_run("runs/eval").episodes()
    assert [turn["calls"][0]["reward"] for turn in lake["turns"]] == [0, 0, 0, 1]
    assert_holds(lake["usage"], {"requests": 4, "cost": 4.0, "models": ["scripted"]})
    assert [turn["credit"] for turn in pairs["turns"]] == [0, 0, -1]
    (lapse,) = pairs["turns"][-1]["calls"]
    assert lapse["verdict"] == "lapse" and lapse["load"] >= len(lapse["needed"]) > 0


def test_the_viewer_shows_every_episode():
    client = TestClient(create_app(Library(Path.cwd())), base_url="http://127.0.0.1")

    def get(path, **values):
        while (answer := client.get(f"/api/{path}", params=values)).status_code == 202:
            pass
        assert answer.status_code == 200, answer.text
        return answer.json()

    for folder, episodes in EPISODES.items():
        for number, (player, _, seed, status, _) in enumerate(episodes):
            row = get("episode", run=folder, anchor=number)["row"]
            name, _, _memory = row["player"].partition(" (")
            assert (name, int(row["seed"]), row["status"]) == (player, seed, status)
    assert "about 8 pairs" in get("overview", run="runs/bench")["html"]
    assert "the notes of turn 2 dropped it" in get("overview", run="runs/diagnosed")["html"]


def eval_script(request):
    is_lake = ">>> MOVE" in request.messages[0]["content"]
    agent = walk if is_lake else ScriptedAgent("forgets")
    return agent(request.messages, request.body.get("tools"))


@pytest.mark.parametrize("file", ["sweep.toml", "runs/eval/experiment.toml"])
def test_an_experiment_file_plays_the_same_games(file, cli):
    with scripted_server(eval_script) as server:
        assert cli("eval", "--config", file, "--base-url", server.url, "--run-id", "again")[0] == 0
    again, stored = map(phantom_gym.load_run, ("outputs/runs/again", "runs/eval"))
    assert results(again) == EPISODES["runs/eval"]
    for now, then in zip(again.episodes(), stored.episodes(), strict=True):
        assert_holds(now, {key: then[key] for key in ("board", "recipe", "memory", "reward")})


def test_a_scenario_file_and_its_copy_give_the_board_that_they_gave():
    _, record, *_ = phantom_gym.load_run("runs/eval").episodes()
    for path in ("small_pairs.json", *Path("runs/eval/scenarios").rglob("*.json")):
        assert phantom_gym.make(path, 3).board == record["board"]


def test_the_exports_can_be_made_again_and_lose_nothing(cli):
    flags = ["--out", ".", "--run-id", "eval", "--save", "--trajectory"]
    shutil.rmtree("trajectories")
    with scripted_server(eval_script) as server:
        flags += ["--base-url", server.url, "--model-args", json.dumps(PRICED)]
        assert cli("eval", "--config", "sweep.toml", *flags)[0] == 0
    assert server.requests == []
    assert Path("results/eval.md").read_text().startswith((STORED / "results/eval.md").read_text())
    for path in ("trajectories/eval/scripted.json", "trajectories/eval/short-span.json"):
        assert_holds(json.loads(Path(path).read_text()), document(path))
    tables = [Path("runs/eval/report.csv"), Path("runs/eval/report_episodes.csv")]
    for path in tables:
        path.unlink()
    assert cli("report", "runs/eval", "--csv")[0] == 0
    for path in tables:
        now, then = (csv.DictReader(p.read_text().splitlines()) for p in (path, STORED / path))
        assert_holds(list(now), list(then))


def test_a_killed_run_goes_on_from_its_open_game():
    assert phantom_gym.load_run("runs/eval_unfinished").summary()[0].cost == 5 + 1 + 2
    with scripted_server(lambda request: ">>> MOVE: UP") as server:
        same = {"options": {"grid_size": 5, "max_steps": 5}, "model_args": PRICED}
        same |= {"n": 3, "base_url": server.url, "out": "."}
        resumed = phantom_gym.evaluate("scripted", "frozen-lake", run_id="eval_unfinished", **same)
        assert len(server.requests) == 3 * 5 - 8
        unbroken = phantom_gym.evaluate("scripted", "frozen-lake", **same)
    (stored, *later), (again, *others) = timeless(resumed), timeless(unbroken)
    # The episode that had finished keeps the credit that its release gave it.
    assert {turn.pop("credit") for turn in stored["turns"]} != {
        turn.pop("credit") for turn in again["turns"]
    }
    assert [stored, *later] == [again, *others]
    assert not Path("runs/eval_unfinished/open").exists()


@pytest.mark.parametrize(
    ("folder", "level", "finished"),
    [("runs/bench", "2.8 (below 1 to 7.6)", True), ("runs/bench_unfinished", "below 1", False)],
)
def test_a_bench_gives_its_stored_scorecard(folder, level, finished):
    card, stored = phantom_gym.load_run(folder).scorecard(), document(f"{folder}/scorecard.json")
    assert (card["suite"], card["hash"]) == ("phantom-1", "878a989b9e9cb5f4")
    (player,) = card["players"]
    assert player["level"]["text"].startswith(level) and player["finished"] == finished
    for holder in (card, player, stored, *stored["players"]):
        holder["caveats"] = len(holder["caveats"])  # Their wording may change.
    assert_holds(card, stored)


def test_a_benchs_experiment_file_plays_the_same_bench(cli):
    assert cli("bench", "--config", "runs/bench/experiment.toml", "--run-id", "again")[0] == 0
    assert results(phantom_gym.load_run("outputs/runs/again")) == EPISODES["runs/bench"]


def fixed_reply(request):
    if "Hazard Odds" in request.messages[0]["content"]:
        return '{"tool": "state_odds", "arguments": {"odds": [0.1, 0.25, 0.5, 0.4, 0.8]}}'
    return '{"tool": "flip", "arguments": {"row": 0, "col": 0}}'


def test_a_stopped_bench_goes_on_and_pays_for_no_reply_twice():
    with scripted_server(fixed_reply) as server:
        same = {"base_url": server.url, "model_args": PRICED, "tool_calls": "text", "out": "."}
        parts = [PAIRS, "hazard-odds"]
        run = phantom_gym.bench("scripted", parts, 8, run_id="bench_unfinished", **same)
    (player,) = run.scorecard()["players"]
    assert player["finished"] and player["odds"]["episodes"] == 100
    replies = sum(len(record["turns"]) for record in run.episodes())
    assert player["cost"] == replies == 9 + len(server.requests)
    assert {r for r in EPISODES["runs/bench_unfinished"] if r[3] != "error"} < set(results(run))


@pytest.mark.parametrize(("folder", "requests"), [("diagnosed", 0), ("diagnosis_unfinished", 6)])
def test_a_diagnosis_opens_whole_and_asks_only_what_it_lacks(folder, requests):
    agent = ScriptedAgent("forgets")
    found = phantom_gym.diagnose(f"runs/{folder}", {"scripted": agent}, with_probes=True)
    assert len(agent.asked) == requests
    told = [(each["seed"], each["turn"], each["cause"], each["lost_at"]) for each in found]
    assert told == [(0, 3, "forgotten", 2), (1, 3, "forgotten", 2)]
    for line in lines("runs/diagnosed/diagnosis/diagnoses.jsonl"):
        assert line.pop("format") == 1
        assert_holds(found[line["seed"]], line)


def test_browser_play_reopens_its_games_and_goes_on_with_the_first_try(tmp_path):
    Path("runs/scripted_play").rename("runs/human")
    with serving(tmp_path, ["frozen-lake", PAIRS]) as tab:
        waiting, *finished = tab.menu()["games"]
        endings = [tab.visit(**game["address"]).json()["ending"] for game in finished]
        assert [ending["status"] for ending in endings] == ["forfeit", "won"]
        assert tab.visit(**waiting["address"]).json()["notepad"]["text"] == "scripted notes"
        for step in reference_steps(PAIRS, 0)[1:]:
            tab.call(step.tool, **step.arguments)
    assert saved(tmp_path) == [(0, "won", 6), (0, "forfeit", 0), (0, "won", 7)]


def test_browser_play_knows_the_boards_that_only_seen_json_names(tmp_path):
    Path("runs/scripted_play").rename("runs/human")
    shutil.rmtree("runs/human/playing")
    with serving(tmp_path, [PAIRS]) as tab:
        addresses = [tab.start(PAIRS, seed).json()["address"] for seed in (0, 1)]
    assert ["practice" in address for address in addresses] == [True, False]


def rows(dataset):
    return [*lines(f"datasets/{dataset}/train.jsonl"), *lines(f"datasets/{dataset}/eval.jsonl")]


def episode_of(row):
    return phantom_gym.make(row["scenario"], row["seed"], **json.loads(row["options"]))


def test_a_datasets_seeds_give_its_boards():
    assert [(row["split"], row["scenario"], row["seed"]) for row in rows("boards")] == [
        ("train", "frozen-lake", 2**32),
        ("train", "dark-lake", 2**32),
        ("eval", "frozen-lake", 0),
    ]
    for row in rows("boards"):
        assert episode_of(row).board == json.loads(row["board"])


@pytest.mark.parametrize("split", ["train", "eval"])
def test_a_demonstration_still_wins_its_game(split):
    turns = lines(f"datasets/demonstrations/{split}.jsonl")
    dialogue = phantom_gym.Dialogue(episode_of(turns[0]), turns[0]["memory"])
    for row in turns:
        assert dialogue.messages() == row["messages"][:-1]
        dialogue.reply(row["messages"][-1])
    assert len(turns) == 3 and dialogue.outcome().won


def test_positions_keep_their_grades_in_both_file_formats():
    paths = [f"datasets/positions_parquet/{split}.parquet" for split in ("train", "eval")]
    table = [row for path in paths for row in pyarrow.parquet.read_table(path).to_pylist()]
    assert len(table) == 6
    assert_holds(table, rows("positions_jsonl"))
    for row in table:
        reply = row["completion"][0]["content"]
        call = json.loads(reply)
        without_notes = json.dumps(call | {"arguments": call["arguments"] | {"notes": ""}})
        grades = [phantom_gym.grade(row["position"], r) for r in (reply, without_notes, "I pass.")]
        assert grades == [1, 0.5, 0]
        truth = row["reward_model"]["ground_truth"]
        assert compute_score(row["data_source"], reply, truth, row["extra_info"]) == 1


def test_a_saved_curriculum_goes_on_from_its_estimates():
    curriculum = phantom_gym.Curriculum([PAIRS, "dark-lake"])
    curriculum.load_state_dict(document("curriculum.json"))
    assert curriculum.levels == {PAIRS: 4, "dark-lake": 2}
    curriculum.update(PAIRS, 4, False)
    assert curriculum.levels == {PAIRS: 3, "dark-lake": 2}
