import json

import pytest

import phantom_gym
from phantom_gym.core.errors import UsageError
from phantom_gym.datasets.splits import Splits


def boards(splits, split):
    return [json.dumps(splits.episode(row).board) for row in splits.rows(split)]


def test_no_training_lake_is_an_evaluation_lake():
    splits = Splits("frozen-lake", num_train_examples=2000, num_eval_examples=200)
    training = [splits.episode(row) for row in splits.rows("train")]
    held_out = set(boards(splits, "eval"))
    assert len(training) == 2000
    assert not held_out & {json.dumps(episode.board) for episode in training}
    drawn_again = [episode for episode in training if episode.seed >= 2**33]
    assert len(drawn_again) > 100
    for episode in drawn_again:
        assert phantom_gym.make("frozen-lake", episode.seed).board == episode.board


def test_a_row_gives_its_board_in_any_order_and_with_any_training_size():
    small, large = (Splits("frozen-lake", num_train_examples=n) for n in (50, 5000))
    backwards = [large.episode(large.row("train", i)).board for i in reversed(range(50))]
    assert list(map(json.dumps, reversed(backwards))) == boards(small, "train")


def test_rows_take_the_scenarios_in_turn_with_the_seeds_of_eval():
    splits = Splits(" Frozen-Lake, concentration,", num_eval_examples=3, seed=5)
    assert [(row["scenario"], row["seed"]) for row in splits.rows("eval")] == [
        ("frozen-lake", 5),
        ("concentration", 5),
        ("frozen-lake", 6),
    ]
    assert next(splits.rows("train"))["seed"] == 2**32 + 5


def test_a_game_with_too_few_boards_says_so():
    splits = Splits("frozen-lake", {"grid_size": 2}, num_eval_examples=100)
    with pytest.raises(UsageError, match=r"too few boards.*larger board.*\(now 100\)"):
        splits.episode(splits.row("train", 0))


@pytest.mark.parametrize("value", [-1, 2**63, 1.0, "3", True, None])
@pytest.mark.parametrize("name", ["num_train_examples", "num_eval_examples", "seed"])
def test_a_wrong_number_is_refused_with_its_range(name, value):
    with pytest.raises(UsageError, match=f"{name} must be a whole number from 0 to"):
        Splits("frozen-lake", **{name: value})


@pytest.mark.parametrize(
    ("scenarios", "message"), [(" , ", "at least one"), ([], "at least one"), (3, "Unknown")]
)
def test_wrong_scenarios_are_refused(scenarios, message):
    with pytest.raises(UsageError, match=message):
        Splits(scenarios)
