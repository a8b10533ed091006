"""Loading the environments, and what is refused there."""

import importlib
import json
import subprocess
import sys
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

from phantom_gym.core.errors import UsageError
from phantom_gym.core.registry import game_class, game_names
from tests.support.vf_eval import CHECKOUT, bin_folder

WRONG = [
    ("frozen-lake", {"grid_size": 1}, "grid_size must be a whole number from 2 to 64"),
    ("frozen-lake", {"use_memory": -3}, "use_memory must be .* from 0 to"),
    ("frozen-lake", {"gridsize": 5}, "Did you mean 'grid_size'"),
    ("frozen-lake", {"num_scenarios": 3, "num_eval_examples": 4}, "another name"),
    ("frozen-lake", {"scenario": "concentration"}, "belongs to concentration"),
    ("ascii-grid-maze", {"map_width": "bar"}, "map_width must be a whole number from .* to 64"),
    ("ascii-grid-maze", {"num_train_examples": -1}, "num_train_examples must be .* from 0 to"),
    ("ascii-grid-maze", {"num_train_examples": 0, "num_eval_examples": 0}, "both 0"),
    ("ascii-grid-maze", {"reward": "openenv"}, "reward must be one of rubric"),
    ("concentration", {"pairs": 201}, "pairs must be .* to 200"),
    ("concentration", {"memory": "notepad"}, "memory must be full, perfect"),
    ("concentration", {"seed": 1.5}, "seed must be a whole number from 0 to"),
    ("concentration", {"memroy": "full"}, "Did you mean 'memory'"),
    ("phantom-grid", {"scenario": "fog"}, "Unknown scenario 'fog'.*fog_labyrinth_10x10"),
    ("phantom-grid", {"rows": 25}, "rows must be .* to 24"),
    ("shifting-pairs", {"level": 13}, "level must be a whole number from 1 to 12"),
    ("dark-lake", {"level": 0}, "level must be a whole number from 1 to 12"),
    ("fading-signals", {"level": "top"}, "level must be a whole number from 1 to 12"),
    ("hazard-odds", {"signal": "loud"}, "signal must be one of count"),
]


def load(game, **settings):
    return importlib.import_module(game.replace("-", "_")).load_environment(**settings)


def first_dialogue(environment):
    return environment.settings.dialogue(environment.get_dataset()[0]["info"])


@pytest.mark.parametrize(("game", "settings", "message"), WRONG)
def test_the_classic_api_refuses_a_wrong_setting_at_load(game, settings, message):
    with pytest.raises(UsageError, match=message):
        load(game, **settings)


def test_the_new_api_refuses_the_same_and_says_that_it_has_no_load_environment():
    code = """
import json, re, sys
import frozen_lake, verifiers.v1 as vf

def refused(attempt, message):
    try:
        attempt()
    except ValueError as error:
        assert re.search(message, str(error)), str(error)
    else:
        sys.exit(f"Accepted, in place of: {message}")

for game, settings, message in json.load(sys.stdin):
    refused(lambda: vf.taskset_config_type(game)(id=game, **settings), message)
refused(frozen_lake.load_environment, "classic API.*vf-eval frozen-lake")
"""
    python = bin_folder("0.4") / "python"
    subprocess.run([python, "-c", code], input=json.dumps(WRONG), text=True, check=True)


@pytest.mark.parametrize(
    ("game", "first_seed", "evaluation"),
    [
        ("frozen-lake", 42, 16),
        ("ascii-grid-maze", 0, 20),
        ("concentration", 0, 20),
        ("phantom-grid", 0, 20),
        ("shifting-pairs", 0, 20),
        ("dark-lake", 0, 20),
        ("fading-signals", 0, 20),
        ("hazard-odds", 0, 20),
    ],
)
def test_the_defaults_give_both_sets_and_name_each_reward_function(game, first_seed, evaluation):
    environment = load(game)
    assert len(environment.get_dataset()) == 2000
    assert len(environment.get_eval_dataset()) == evaluation
    assert environment.get_eval_dataset()[0]["info"]["seed"] == first_seed
    assert min(row["seed"] for row in environment.get_dataset()["info"]) >= 2**32
    parts = game_class(game).reward_parts
    assert {"score", *parts} <= set(environment.rubric._get_reward_func_names())


def test_loading_makes_one_board_however_large_the_sets_are(monkeypatch):
    maze, made = game_class("ascii-grid-maze"), []
    generate = maze.generate
    monkeypatch.setattr(maze, "generate", lambda *call: made.append(call) or generate(*call))
    environment = load("ascii-grid-maze", num_train_examples=10**7, num_eval_examples=1000)
    assert len(environment.get_eval_dataset()) == 1000
    assert len(made) == 1


def test_the_maze_pays_its_published_reward_unless_the_user_or_a_file_names_another(tmp_path):
    def reward(**settings):
        return first_dialogue(
            load("ascii-grid-maze", map_width=5, **settings)
        ).episode.game.options.reward

    path = tmp_path / "mine.json"
    path.write_text('{"format": 1, "game": "ascii-grid-maze", "reward": "score"}')
    assert (reward(), reward(reward=None)) == ("published", "published")
    assert (reward(reward="rubric"), reward(scenario=str(path))) == ("rubric", "score")


def test_num_scenarios_is_the_lakes_evaluation_set():
    rows = load("frozen-lake", num_scenarios=3, seed=5).get_eval_dataset()["info"]
    assert [row["seed"] for row in rows] == [5, 6, 7]


def test_a_lake_with_too_few_maps_can_be_evaluated_but_not_trained_on():
    environment = load("frozen-lake", grid_size=2, num_scenarios=100)
    assert len(environment.get_eval_dataset()) == 100
    with pytest.raises(UsageError, match="too few boards"):
        environment.get_dataset()


def test_difficulty_passes_through():
    def cells(game, **settings):
        return first_dialogue(load(game, **settings)).episode.view().data["cells"]

    assert len(cells("frozen-lake", grid_size=7)) == 7
    assert len(cells("ascii-grid-maze", map_width=13)) == 13
    assert sum(row.count("?") for row in cells("concentration", pairs=3)) == 6
    grid = load("phantom-grid", scenario="directional_trap_8x8", rows=6, hazards=4)
    episode = first_dialogue(grid).episode
    assert (len(episode.view().data["cells"]), len(episode.board["hazards"])) == (6, 4)


def test_the_wheel_holds_a_module_for_each_game():
    packed = {
        file.distribution_path for file in WheelBuilder(str(CHECKOUT)).recurse_included_files()
    }
    assert packed >= {str(Path(game.replace("-", "_"), "__init__.py")) for game in game_names()}


def test_the_id_packages_import_without_verifiers_and_name_the_extra():
    code = """
import sys
sys.modules["verifiers"] = None
import frozen_lake
frozen_lake.load_environment()
"""
    process = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'pip install ".[verifiers]"' in process.stderr
