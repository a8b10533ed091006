import itertools
import json
import os
import re
import signal

import datasets
import pytest
from distributed import LocalCluster, get_task_stream

import phantom_gym
from phantom_gym.cli import main
from phantom_gym.datasets.splits import SPLITS, Splits
from tests.support.ports import free_port


def dataset(out, *words):
    with pytest.raises(SystemExit) as exit_:
        main(["dataset", "--out", str(out), *words])
    return exit_.value.code


def rows(out, split):
    return [json.loads(line) for line in (out / f"{split}.jsonl").read_text().splitlines()]


def files(out):
    return {path.name: path.read_bytes() for path in out.iterdir()}


def test_boards_are_those_of_the_environments_and_none_is_in_both_sets(tmp_path, capsys):
    assert dataset(tmp_path, "--scenario", "frozen-lake", "--eval", "100") == 0
    assert "train.jsonl: 2000 boards, 2000 rows" in capsys.readouterr().out
    splits = Splits("frozen-lake", num_eval_examples=100)
    for split in SPLITS:
        for row, source in zip(rows(tmp_path, split), splits.rows(split), strict=True):
            episode = splits.episode(source)
            assert (row["seed"], json.loads(row["board"])) == (episode.seed, episode.board)
            assert row["prompt"] == phantom_gym.Dialogue(episode).messages()
    train, held_out = ({row["board"] for row in rows(tmp_path, split)} for split in SPLITS)
    assert not train & held_out


def test_demonstrations_keep_off_the_evaluation_boards_too(tmp_path):
    words = "--scenario frozen-lake --demonstrations --train 200 --eval 10"
    assert dataset(tmp_path, *words.split(), "-a", '{"grid_size": 3}') == 0
    train, held_out = ({r["messages"][1]["content"] for r in rows(tmp_path, s)} for s in SPLITS)
    assert train and not train & held_out


@pytest.mark.parametrize(
    "words",
    [
        "--train 26",
        "--train 13 --demonstrations",
        "--train 13 --demonstrations --memory notepad:2000",
        "--train 1 --demonstrations --observation image --scenario concentration",
    ],
)
def test_hugging_face_datasets_gives_back_what_was_written(words, tmp_path):
    out = tmp_path / "out"
    assert dataset(out, "--eval", "1", *words.split()) == 0
    paths = {split: str(out / f"{split}.jsonl") for split in SPLITS}
    loaded = datasets.load_dataset("json", data_files=paths, cache_dir=tmp_path / "cache")
    for split in SPLITS:
        assert list(loaded[split]) == rows(out, split)


@pytest.mark.parametrize(
    ("scenario", "options"),
    [
        ("ascii-grid-maze", {"map_width": 13}),
        ("concentration", {"pairs": 3}),
        ("directional_trap_8x8", {"rows": 6, "hazards": 4}),
    ],
)
def test_difficulty_passes_through(scenario, options, tmp_path):
    words = ["--scenario", scenario, "--train", "1", "--eval", "0", "-a", json.dumps(options)]
    assert dataset(tmp_path, *words) == 0
    (row,) = rows(tmp_path, "train")
    assert json.loads(row["options"]) == options
    assert json.loads(row["board"]) == phantom_gym.make(scenario, row["seed"], **options).board
    assert json.loads(row["board"]) != phantom_gym.make(scenario, row["seed"]).board


@pytest.mark.integration
def test_a_cluster_writes_the_same_bytes_even_if_a_worker_is_killed(tmp_path, monkeypatch):
    words = ["--scenario", "frozen-lake,concentration", "--demonstrations", "--train", "300"]
    assert dataset(tmp_path / "local", *words) == 0
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        cluster.get_client() as client,
    ):
        victim, boards = cluster.workers[0].process.process, []

        def advance(*_, **__):
            boards.append(None)
            if len(boards) == 21:  # The first training board: the others are under way.
                os.kill(victim.pid, signal.SIGKILL)

        monkeypatch.setattr("rich.progress.Progress.update", advance)
        with get_task_stream(client) as stream:
            address = cluster.scheduler_address
            assert dataset(tmp_path / "cluster", *words, "--scheduler", address) == 0
        assert stream.data and not victim.is_alive()
    assert files(tmp_path / "cluster") == files(tmp_path / "local")


def test_an_old_dataset_is_kept_unless_it_is_wholly_replaced(tmp_path, capsys):
    lake = ["--scenario", "frozen-lake", "--train", "3"]
    assert dataset(tmp_path, *lake) == 0
    before = files(tmp_path)
    assert dataset(tmp_path, *lake, "--seed", "1") == 2
    assert "--overwrite" in capsys.readouterr().err
    assert dataset(tmp_path, *lake, "--overwrite", "--eval", "99", "-a", '{"grid_size": 2}') == 2
    assert "too few boards" in capsys.readouterr().err
    assert files(tmp_path) == before
    assert dataset(tmp_path, *lake, "--overwrite", "--eval", "0") == 0
    assert list(files(tmp_path)) == ["train.jsonl"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--scenario", "frozen"], "Did you mean 'frozen-lake'"),
        (["-a", "{pairs: 3}"], "-a takes a JSON object"),
        (["-a", "[3]"], "-a takes a JSON object"),
        (["-a", '{"pairs": 0}'], "pairs must be a whole number from"),
        (["--train", "-1"], "--train must be a whole number from 0 to"),
        (["--eval", "1000001"], "--eval must be a whole number from 0 to 1000000"),
        (["--train", "0", "--eval", "0"], "Both sets are empty"),
        (["--memory", "all"], "memory must be full"),
        (["--demonstrations", "--memory", "window:2"], "cannot be demonstrated"),
        (["--scheduler", "tcp://127.0.0.1:{port}"], "Cannot reach a Dask scheduler"),
        (["--out", "file/inside"], "Cannot write to file/inside"),
    ],
)
def test_wrong_use_gets_one_clear_message(words, message, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    words = [word.replace("{port}", str(free_port())) for word in words]
    assert dataset(tmp_path / "out", "--scenario", "concentration", *words) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.glob("out/*"))


def test_boards_offer_native_tools_by_default(tmp_path):
    assert dataset(tmp_path, "--scenario", "fog_key_hunt_8x8", "--train", "0", "--eval", "1") == 0
    assert json.loads(rows(tmp_path, "eval")[0]["tools"])


@pytest.mark.parametrize("kind", [[], ["--demonstrations"], ["--positions"]])
def test_a_list_of_levels_gives_one_set_in_which_each_game_has_each_level(kind, tmp_path, capsys):
    games = "shifting-pairs", "dark-lake"
    words = ["--scenario", ",".join(games), "--train", "6", "--eval", "6", "--seed", "4"]
    assert dataset(tmp_path, *words, *kind, "-a", '{"level":[2,3,4]}') == 0
    for split in SPLITS:
        found = {(r["scenario"], json.loads(r["options"])["level"]) for r in rows(tmp_path, split)}
        assert found == set(itertools.product(games, (2, 3, 4)))
    everything = rows(tmp_path, "train") + rows(tmp_path, "eval")
    chats = [row.get("messages") or row["prompt"] + row.get("completion", []) for row in everything]
    words_alone = max(sum(len(m["content"] or "") for m in chat) for chat in chats)
    longest = int(re.search(r"longest row has (\d+) bytes", capsys.readouterr().out)[1])
    assert words_alone <= longest <= max(len(json.dumps(row)) for row in everything)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("-a level=[]", "level is an empty list"),
        ("-a level=[2,13]", "level must be a whole number from 1 to 12"),
        ("-a level=[2,9] --demonstrations", "demonstrations stop at level 5"),
    ],
)
def test_each_level_of_a_list_is_checked_at_once(words, message, tmp_path, capsys):
    assert dataset(tmp_path / "out", "--scenario", "dark-lake", *words.split()) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(("flags", "kind"), [([], dict), (["--tool-calls", "OpenAI"], str)])
def test_a_calls_arguments_are_an_object_unless_openais_form_is_asked_for(flags, kind, tmp_path):
    words = "--demonstrations --scenario directional_trap_8x8 --train 1 --eval 0"
    assert dataset(tmp_path, *words.split(), *flags) == 0
    (row,) = rows(tmp_path, "train")
    replies = [message for message in row["messages"] if message["role"] == "assistant"]
    assert {type(reply["tool_calls"][0]["function"]["arguments"]) for reply in replies} == {kind}
    dialogue = phantom_gym.Dialogue(phantom_gym.make(row["scenario"], row["seed"]))
    for reply in replies:
        dialogue.reply(reply)
    assert dialogue.outcome().won


@pytest.mark.parametrize("kind", [[], ["--demonstrations"], ["--positions"]])
def test_a_long_game_gets_fewer_boards_by_default(kind, tmp_path, monkeypatch):
    monkeypatch.setattr("phantom_gym.datasets.rows._DEFAULT_SET_BYTES", 300_000)
    words = ["--scenario", "night-depot", "-a", "reports=16", "--eval", "0", *kind]
    assert dataset(tmp_path, *words) == 0
    assert 150_000 < (tmp_path / "train.jsonl").stat().st_size < 350_000
    assert dataset(tmp_path, *words, "--train", "9", "--overwrite") == 0
    assert len({row["seed"] for row in rows(tmp_path, "train")}) == 9
