import json
import shutil
import socket
import sys
from pathlib import Path

import pytest

import phantom_gym
from phantom_gym import bench, evaluate, horizon, load_run, verify
from phantom_gym.browser.play.lobby import GameKey, open_lobby
from phantom_gym.core.tools import Action
from tests.evaluation.test_agents import Clerk
from tests.support.memories import SHORT, Digesting, clerk
from tests.support.quick import cli, quick_runs  # noqa: F401
from tests.support.runs import LAKE, clean_workplace, walk  # noqa: F401
from tests.support.scripted_server import scripted_server

CASES = Path(__file__).parents[1] / "cases"
RUN = Path("outputs/runs/r")
PAIRS = "shifting-pairs"


def edit(name, change, folder=RUN):
    """`change` gets the file's object, or the list of its records."""
    path = folder / name
    is_lines = name.endswith("jsonl")
    text = path.read_text()
    content = [json.loads(line) for line in text.splitlines()] if is_lines else json.loads(text)
    change(content)
    path.write_text("".join(json.dumps(row) + "\n" for row in (content if is_lines else [content])))


def rewrite_scorecard():
    run = load_run(RUN)
    (RUN / "scorecard.json").write_text(json.dumps(run.scorecard()))
    (RUN / "scorecard.md").write_text(run.suite.markdown(run.scorecard()), "utf-8")


def passes_fully(run):
    found = verify(run)
    assert found and found.replayed == len(load_run(run.folder)) > 0 == found.earlier, str(found)


def small_bench(**settings):
    return bench("notes:plain", PAIRS, 8, run_id="r", **settings)


def a_loss(records):
    return next(record for record in records if record["status"] == "lost")


def failing_once(reply, at):
    calls = iter(range(10**6))
    return lambda *asked: 1 / 0 if next(calls) == at else reply(*asked)


@pytest.mark.parametrize(
    "play",
    [
        lambda: evaluate("random", f"{LAKE},phantom-grid,night-depot", 1, options={"max_steps": 9}),
        lambda: evaluate(
            "forgetful", "ambiguous_cluster_10x10", 1, rollouts=2, seed=7, reward_mode="openenv"
        ),
        lambda: evaluate(walk, LAKE, 1, memory="window:1,perfect", options={"reward": "referee"}),
        lambda: evaluate(walk, LAKE, 1, observation="image", system_prompt="Hello."),
        lambda: evaluate(lambda messages, tools: "é" * 600_000, LAKE, 1),
        lambda: evaluate("random", CASES / "release_0_2/small_pairs.json", 2),
        lambda: evaluate("random", CASES / "format_1/scenario.json", 2),
        lambda: bench("span:4", f"{PAIRS},hazard-odds", 5, seed=99),
        lambda: bench("notes:plain", "dark-lake,hazard-odds", 4, memory="perfect"),
        lambda: horizon(n=1, seed=3, **SHORT),
        lambda: horizon(clerk, {"mine": Digesting, "pad": "notepad:9"}, 1, **SHORT),
        lambda: horizon([Clerk, "random"], n=1, **SHORT),
    ],
)
def test_honest_runs_pass_the_full_check(play):
    passes_fully(play())


def test_an_experiment_with_a_model_passes_and_nothing_is_contacted_or_written(cli, monkeypatch):  # noqa: F811
    with scripted_server(lambda request: walk(request.messages)) as server:
        flags = ("-m", "m,span:4", "--base-url", server.url, "--run-id", "r")
        Path("sweep.toml").write_text(
            f'scenarios = ["{LAKE}"]\nmemory = ["full", "notepad:20b"]\n'
            "options = { grid_size = [3, 4] }\n"
        )
        assert cli("eval", "--config", "sweep.toml", *flags)[0] == 0
    files = {path: path.stat().st_mtime_ns for path in Path().rglob("*")}
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("It connected."))
    status, output, _ = cli("verify", RUN)
    assert status == 0 and "Full check of 8 episodes" in output and "who wrote the" in output
    assert files == {path: path.stat().st_mtime_ns for path in Path().rglob("*")}


def test_a_memory_that_the_run_names_is_never_imported(monkeypatch):
    Path("planted.py").write_text("from tests.support.memories import Everything\n")
    monkeypatch.syspath_prepend(".")
    run = horizon(memory="planted:Everything", n=1, **SHORT)
    del sys.modules["planted"]
    passes_fully(run)
    assert "planted" not in sys.modules


def test_resumed_runs_pass_once_they_are_finished():
    flaky = failing_once(walk, 1)
    assert not verify(evaluate({"f": flaky}, LAKE, 3, run_id="r")).differences
    assert verify(RUN).missing == ["f on frozen-lake, seed 0 has no result"]
    evaluate({"f": flaky}, LAKE, 2, run_id="r")
    passes_fully(evaluate("random", "concentration", 1, rollouts=2, run_id="r"))
    edit("episodes.jsonl", lambda records: records.remove(records[1]))
    assert verify(RUN).missing == ["f on frozen-lake, seed 1 has no result"]


def test_an_agent_cannot_hide_that_it_started_again():
    class Fragile(Clerk):
        reply = failing_once(failing_once(lambda *asked: "Noted.", 2), 2)

    for _ in range(2):  # The second try fails before its first reply.
        assert horizon(Fragile, n=1, run_id="r", **SHORT).digests()[0].status == "error"
    passes_fully(horizon(Fragile, n=1, run_id="r", **SHORT))
    edit("episodes.jsonl", lambda records: [record.pop("restarted") for record in records[1:]])
    rewrite_scorecard()
    assert "started again" in str(verify(RUN))


def test_browser_play_passes_until_a_first_try_is_deleted():
    with open_lobby(LAKE, {}, Path("outputs"), "r", True) as lobby:
        for seed, moves in (50, [Action("move", {"direction": "UP"}), None]), (1, [None]), (2, []):
            game = lobby.start(GameKey(LAKE, seed))
            for move in moves:
                game.play(move)
                lobby.save(game)
    passes_fully(load_run(RUN))
    edit("episodes.jsonl", list.pop)
    assert "Missing: the first try" in str(verify(RUN))


# Release 0.3.0 stored enough for the full check, which tests/compatibility gives its runs.
EARLIER = sorted({*CASES.glob("**/run.json")} - {*CASES.glob("release_0_3/**/run.json")})


@pytest.mark.parametrize("path", EARLIER, ids=lambda p: p.parent.name)
def test_runs_of_earlier_releases_pass_by_boards_calls_and_scores(path):
    found = verify(path.parent)
    is_unfinished = path.parent.name in ("bench_unfinished", "eval_unfinished", "unfinished_run_1")
    assert not found.differences and bool(found.missing) == is_unfinished, str(found)
    assert not found.replayed and ("from an earlier release" in str(found) or is_unfinished)


def test_an_earlier_run_that_this_release_finished_passes():
    shutil.copytree(CASES / "release_0_2/runs/bench", RUN)
    found = verify(bench("span:3", PAIRS, 8, run_id="r"))
    assert found and found.earlier == 8 and found.replayed, str(found)


def swap_boards(records):
    loss = a_loss(records)
    loss["board"] = phantom_gym.make(PAIRS, 77, **loss["options"]).board


def swap_games(records):
    loss = a_loss(records)
    level, seed = loss["options"], loss["seed"]
    (other,) = evaluate("notes:dense", PAIRS, 1, seed=77, options=level).episodes()
    loss |= other | {"seed": seed, "player": loss["player"]}


RECORD_EDITS = {
    "score": lambda records: a_loss(records).update(score=1.0),
    "status": lambda records: a_loss(records).update(status="won"),
    "error": lambda records: a_loss(records).update(status="error"),
    "deleted": lambda records: records.remove(a_loss(records)),
    "duplicated": lambda records: records.append(a_loss(records)),
    "added": lambda records: records.append(a_loss(records) | {"rollout": 1}),
    "board": swap_boards,
    "game": swap_games,
    "call": lambda records: a_loss(records)["turns"][-1]["calls"][0]["arguments"].update(row=99),
    "last turn": lambda records: a_loss(records)["turns"].pop(),
}
TEXT_EDITS = {
    "reply": lambda records: a_loss(records)["turns"][0].update(reply="Something else."),
    "prompt": lambda records: a_loss(records)["turns"][0].update(shown="Easier rules."),
    "verdict": lambda records: a_loss(records)["turns"][-1]["calls"][0].update(verdict="sound"),
}


@pytest.fixture(scope="module")
def benches(tmp_path_factory):
    out = tmp_path_factory.mktemp("honest")
    return {"today": small_bench(out=out).folder, "earlier": CASES / "release_0_2/runs/bench"}


@pytest.mark.parametrize(
    ("release", "name"),
    [*(("today", n) for n in RECORD_EDITS | TEXT_EDITS), *(("earlier", n) for n in RECORD_EDITS)],
)
def test_an_edited_episode_is_named_even_if_the_scorecard_agrees(benches, cli, release, name):  # noqa: F811
    shutil.copytree(benches[release], RUN)
    loss = a_loss(map(json.loads, (RUN / "episodes.jsonl").read_text().splitlines()))
    edit("episodes.jsonl", (RECORD_EDITS | TEXT_EDITS)[name])
    if release == "today":
        rewrite_scorecard()
    status, output, _ = cli("verify", RUN)
    assert status == 1 and f"{loss['player']} on {loss['entry']}, seed {loss['seed']}" in output


@pytest.mark.parametrize("release", ["today", "earlier"])
@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("run.json", lambda about: about["bench"].update(n=40)),
        ("run.json", lambda about: [about[part].update(n=4) for part in ("bench", "settings")]),
        ("run.json", lambda about: about["bench"].update(hash="0" * 16)),
        ("run.json", lambda about: about["bench"].update(top=6)),
        ("run.json", lambda about: about["settings"].update(options={"max_steps": 500})),
        ("run.json", lambda about: about["settings"].update(seed=1)),
        ("run.json", lambda about: about["settings"].update(memory="full")),
        ("run.json", lambda about: about["scenarios"][f"{PAIRS}@12"]["options"].update(level=1)),
        ("run.json", lambda about: about["scenarios"].clear()),
        ("scorecard.json", lambda card: card.update(standard=True)),
        ("scorecard.json", lambda card: card["players"][0]["level"].update(text="above 12")),
        ("scorecard.json", dict.clear),
    ],
)
def test_edited_settings_and_scorecards_are_caught(benches, release, name, change):
    shutil.copytree(benches[release], RUN)
    edit(name, change)
    assert not verify(RUN)


def test_results_edited_into_a_standard_above_12_are_caught():
    bench("span:2", run_id="r")
    wins = {}
    for record in load_run(RUN).episodes():
        wins.setdefault(record["game"], record | {"status": "won", "score": 1.0})
    forged = [
        win | {"entry": f"{game}@{level}", "seed": seed}
        for game, win in wins.items()
        if game != "hazard-odds"
        for level in range(1, 13)
        for seed in range(40)
    ]
    edit("episodes.jsonl", lambda records: records.extend(forged))
    edit("run.json", lambda about: about["players"]["span:2"].update(kind="model"))
    rewrite_scorecard()
    card = load_run(RUN).scorecard()
    assert card["standard"] and card["players"][0]["level"]["text"].startswith("above 12")
    assert "Differs: span:2 on dark-lake@12, seed 0" in str(verify(RUN))


@pytest.mark.parametrize(
    "change",
    [
        lambda record: record["orders"][0].update(age=10**6),
        lambda record: [turn.pop("memory") for turn in record["turns"]],
    ],
)
def test_a_horizons_orders_and_contexts_are_checked(change):
    horizon(memory="search:1", n=1, run_id="r", **SHORT)
    edit("episodes.jsonl", lambda records: change(records[0]))
    rewrite_scorecard()
    assert "Differs: exact on night-depot/memory=search:1, seed 0" in str(verify(RUN))


@pytest.mark.parametrize("play", [small_bench, lambda: evaluate(walk, LAKE, 1, run_id="r")])
def test_claiming_an_earlier_release_escapes_nothing(play):
    play()
    edit("episodes.jsonl", lambda records: records[0]["turns"][0].update(shown="Easier rules."))
    edit("run.json", lambda about: about.pop("starts"))
    edit("run.json", lambda about: about["versions"].update({"phantom-gym": "0.1.0"}))
    found = verify(RUN)
    assert "turns[0].shown" in found.differences[0] and not found.earlier


def test_a_player_that_no_earlier_release_had_cannot_claim_an_earlier_start(benches):
    shutil.copytree(benches["today"], RUN)
    edit("episodes.jsonl", TEXT_EDITS["prompt"])
    edit("run.json", lambda about: about["starts"][0].update(earlier_release=True))
    assert "turns[0].shown" in str(verify(RUN))


def test_workers_find_in_a_large_run_what_this_process_finds(benches, monkeypatch):
    shutil.copytree(benches["today"], RUN)
    edit("episodes.jsonl", TEXT_EDITS["prompt"])
    here = verify(RUN)
    monkeypatch.setattr("phantom_gym.api.verify._BYTES_WORTH_WORKERS", 0)
    monkeypatch.setattr("phantom_gym.evaluation.verification._check_replies", None)  # Only here.
    assert verify(RUN) == here and "turns[0].shown" in here.differences[0] and here.replayed == 8
