"""`dataset --positions`, read back as each trainer reads it."""

import importlib.util

import datasets
import pytest

import phantom_gym.adapters.verl
from phantom_gym.adapters.trl import position_reward
from phantom_gym.core.errors import UsageError
from phantom_gym.datasets.rows import Positions
from phantom_gym.datasets.splits import SPLITS
from tests.cli.test_dataset import dataset, files, rows

GAMES = "shifting-pairs,frozen-lake,flash_fade_minefield_7x7,night-depot"
SMALL = ["--positions", "--scenario", GAMES, "--train", "4", "--eval", "4", "--per-board", "2"]


def load(kind, out, suffix):
    paths = {split: str(out / f"{split}.{suffix}") for split in SPLITS}
    return datasets.load_dataset(kind, data_files=paths, cache_dir=out.parent / "cache")


def test_trl_grades_the_rows_that_datasets_gives_back(tmp_path):
    out = tmp_path / "out"
    assert dataset(out, *SMALL) == 0
    train = load("json", out, "jsonl")["train"]
    in_process = Positions(GAMES, train_boards=4, eval_boards=4, per_board=2)
    assert list(train) == rows(out, "train") == list(in_process.rows("train"))
    columns = train[:]
    assert position_reward(columns.pop("prompt"), columns.pop("completion"), **columns) == [1] * 8
    assert position_reward(completions=["pass"] * 8, **columns) == [0] * 8
    with pytest.raises(UsageError, match="no column `position`"):
        position_reward(prompts=[""], completions=[""])


def test_verl_grades_the_parquet_rows_with_a_function_loaded_by_path(tmp_path, monkeypatch):
    monkeypatch.setattr("phantom_gym.datasets.writing._ROWS_PER_GROUP", 4)
    out = tmp_path / "out"
    out.mkdir()
    (out / "train.jsonl").touch()
    assert dataset(out, *SMALL, "--format", "parquet") == 2
    assert dataset(out, *SMALL, "--format", "Parquet", "--overwrite") == 0
    assert sorted(files(out)) == ["eval.parquet", "train.parquet"]
    path = phantom_gym.adapters.verl.__file__
    spec = importlib.util.spec_from_file_location("custom_module", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    train = load("parquet", out, "parquet")["train"]
    assert [row["extra_info"]["index"] for row in train] == list(range(8))
    for row in train:
        assert row["prompt"][0]["role"] == "system" and row["reward_model"]["style"] == "rule"
        known = {name: row[name] for name in ("data_source", "extra_info")}
        known["ground_truth"] = row["reward_model"]["ground_truth"]
        assert module.compute_score(solution_str=row["completion"][0]["content"], **known) == 1
        assert module.compute_score(solution_str="I pass.", **known) == 0


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--positions --demonstrations", "not both"),
        ("--per-board 3", "Add --positions"),
        ("--positions --per-board 0", "--per-board must be a whole number from 1"),
        ("--positions --format csv", "Choose from: jsonl, parquet"),
        ("--format parquet", "Add --positions"),
        ("--positions --format parquet --tool-calls native", "Leave out --tool-calls native"),
        ("--positions --memory notepad:2", "shifting-pairs gives no positions"),
    ],
)
def test_wrong_use_gets_one_clear_message(words, message, tmp_path, capsys):
    assert dataset(tmp_path / "out", "--scenario", "shifting-pairs", *words.split()) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.glob("out/*"))
