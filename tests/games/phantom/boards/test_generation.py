import os
import subprocess
import sys
from statistics import mean

import pytest

import phantom_gym
from tests.support.golden import assert_golden, playthrough
from tests.support.phantom import (
    MEMORY_SCENARIOS,
    SCENARIO_IDS,
    assert_reference_wins_at_par,
    reference_moves,
    wins_without_keeping_flashes,
)

SEEDS = [25, pytest.param(1000, marks=pytest.mark.slow)]


@pytest.mark.parametrize("seeds", SEEDS)
@pytest.mark.parametrize("name", SCENARIO_IDS)
def test_the_reference_wins_from_views_alone(name, seeds):
    metrics = [assert_reference_wins_at_par(phantom_gym.make(name, seed)) for seed in range(seeds)]
    assert mean(played["reward_custom"] for played in metrics) >= 0.98
    assert mean(played["reward_openenv"] for played in metrics) >= 0.98


@pytest.mark.parametrize("seeds", SEEDS)
@pytest.mark.parametrize("while_it_shows", [False, True])
@pytest.mark.parametrize("name", MEMORY_SCENARIOS)
def test_a_memory_board_cannot_be_won_without_keeping_the_flashes(name, while_it_shows, seeds):
    for seed in range(seeds):
        episode = phantom_gym.make(name, seed, max_steps=1000)
        assert not wins_without_keeping_flashes(episode, while_it_shows)


@pytest.mark.parametrize("name", SCENARIO_IDS)
def test_golden_playthrough(name):
    assert_golden(name, playthrough(name, 0))


def test_passes_the_checker():
    phantom_gym.check_game("phantom-grid", seeds=1)


def test_a_board_is_the_same_in_another_process():
    code = "import phantom_gym as p; print([p.make(n, 3).board for n in p.scenarios()])"
    environment = os.environ | {"PYTHONHASHSEED": "123"}
    printed = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    assert printed.strip() == str([phantom_gym.make(n, 3).board for n in phantom_gym.scenarios()])


@pytest.mark.parametrize("name", ["delayed_recall_keys_8x8", "decoy_minefield_8x10"])
def test_items_keep_their_distance_from_one_patch(name):
    for seed in range(20):
        episode = phantom_gym.make(name, seed)
        board, distance = episode.board, episode.game.options.item_distance
        for row, col in board["keys"] + board.get("decoys", []):
            assert [row, col] not in board["hazards"]
            assert min(max(abs(row - r), abs(col - c)) for r, c in board["open"]) >= distance
        for row, col in board["open"]:
            assert any(abs(row - r) + abs(col - c) == 1 for r, c in board["open"])


@pytest.mark.parametrize(
    "options",
    [
        {"rows": 24, "cols": 24, "hazards": 70, "open": 40},
        {"rows": 2, "cols": 3, "hazards": 1, "open": 1},
        {"signal": "range", "goal": "safe", "open": 20, "fog_radius": 3, "hazards": 8},
        {"connected": True, "fog_radius": 1, "open": 3, "patch": True, "hazards": 6},
        {"goal": "keys", "keys": 2, "decoys": 3, "fog_radius": 2, "connected": True},
        {"goal": "keys", "keys": 3, "decoys": 2, "flashes": [{"step": 3, "keys": 3, "cells": 2}]},
        {"fog_radius": 2, "flashes": [{"step": 1, "cells": 3}, {"step": 4, "cells": 3}]},
    ],
)
def test_twists_combine(options):
    phantom_gym.check_game("directional_trap_8x8", seeds=2, **options)


def test_a_new_size_gets_its_own_budget():
    episode = phantom_gym.make("directional_trap_8x8", rows=10, cols=10)
    assert episode.view().data["steps_left"] == 200


def test_an_uncertified_board_has_half_the_budget_as_par():
    episode = phantom_gym.make("directional_trap_8x8", hazards=40, no_guess=False, max_steps=500)
    assert episode.board["par"] == 32
    assert "without a guess" not in episode.briefing
    assert all(step.ok for step in reference_moves(episode))


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"hazards": 60}, "do not fit"),
        ({"hazards": 40, "open": 1}, "Lower hazards"),
        ({"rows": 24, "cols": 24, "hazards": 220, "open": 150, "signal": "range"}, "Lower hazards"),
        ({"goal": "keys", "keys": 3, "item_distance": 9}, "Lower item_distance"),
        ({"goal": "keys"}, "keys to be at least 1"),
        ({"decoys": 2}, "keys and decoys must be 0"),
        ({"fog_radius": 1, "open": 10}, "raise fog_radius"),
        ({"rows": 25}, "rows must be a whole number from 2 to 24"),
        ({"signal": "colour"}, "one of count, directional, range, partial"),
        ({"flashes": [{"step": 0, "cell": 2}]}, "flashes must be a list such as"),
        ({"flashes": [{"step": 0, "cells": 1}] * 2}, "same step"),
        ({"hazard": 3}, "Did you mean 'hazards'?"),
    ],
)
def test_a_bad_recipe_is_refused_with_the_fix(options, says):
    with pytest.raises(ValueError, match=says.replace("?", r"\?")):
        phantom_gym.make("directional_trap_8x8", **options)


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ({"hazards": [[0, 0]]}, "board has 1 hazards"),
        ({"open": "everything"}, "board.open is wrong"),
        ({"lenses": [["NE"]]}, "lenses"),
        ({"rows": 9}, "board has 9 rows"),
    ],
)
def test_a_faulty_board_is_refused(change, says):
    board = phantom_gym.make("directional_trap_8x8").board
    with pytest.raises(ValueError, match=says):
        phantom_gym.make("directional_trap_8x8", board=board | change)
