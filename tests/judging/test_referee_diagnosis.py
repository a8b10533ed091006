"""A player with one planted fault is diagnosed as that fault."""

from collections import Counter

import pytest

import phantom_gym
from phantom_gym.core.registry import game_class
from tests.support import faulty
from tests.support.faulty import now_and_then, verdicts
from tests.support.phantom import SCENARIO_IDS

LAKE, MAZE, TILES = "frozen-lake", "ascii-grid-maze", "concentration"
FLASH, RECALL = "flash_fade_minefield_7x7", "delayed_recall_keys_8x8"
FOG, HUNT = "fog_labyrinth_10x10", "fog_key_hunt_8x8"


class NoMemory:
    """Plays as well as the current view allows."""

    def begin(self, briefing, tools):
        pass

    def act(self, view, result):
        game = game_class(view.game)
        return game.best_action(game.knowledge(view))


def forgetful():
    return phantom_gym.player("forgetful")


def fault(make_move):
    return lambda: now_and_then(make_move)


# The scenario, its options, the player, the verdict, and enough boards for ten bad turns.
# The lake and the maze hide nothing to forget, and no flip is merely a wasted one.
CASES = [
    *[(FLASH, {}, player, "lapse", 12) for player in (forgetful, NoMemory)],
    *[(RECALL, {}, player, "lapse", 30) for player in (forgetful, NoMemory)],
    *[(FOG, {}, player, "lapse", 2) for player in (forgetful, NoMemory)],
    *[(HUNT, {}, player, "lapse", 8) for player in (forgetful, NoMemory)],
    (TILES, {}, forgetful, "lapse", 5),
    (TILES, {"show_mismatch": False}, forgetful, "lapse", 5),
    *[(name, {}, fault(faulty.grid_guesses), "blunder", 12) for name in SCENARIO_IDS],
    (LAKE, {}, fault(faulty.lake_guesses), "blunder", 50),
    (MAZE, {"damage_multiplier": 20}, fault(faulty.maze_guesses), "blunder", 30),
    (TILES, {}, fault(faulty.tile_guesses), "blunder", 15),
    *[(name, {}, fault(faulty.grid_wanders), "wasted", 5) for name in SCENARIO_IDS],
    (LAKE, {}, fault(faulty.lake_wanders), "wasted", 30),
    (MAZE, {}, fault(faulty.maze_wanders), "wasted", 10),
    *[(name, {}, fault(faulty.garbles), "unreadable", 8) for name in (FOG, LAKE, MAZE, TILES)],
]
IDS = [f"{case[0]}-{case[3]}" for case in CASES]


def assert_diagnosed(found, verdict):
    bad = Counter({name: count for name, count in found.items() if name != "sound"})
    del bad["forced_guess"]
    print(dict(bad))
    assert bad.total() >= 10 and bad[verdict] >= 0.95 * bad.total(), bad


@pytest.mark.parametrize(("scenario", "options", "player", "verdict", "boards"), CASES, ids=IDS)
def test_a_planted_fault_is_named(scenario, options, player, verdict, boards):
    assert_diagnosed(verdicts(scenario, player(), range(boards), **options), verdict)


@pytest.mark.slow
@pytest.mark.parametrize(("scenario", "options", "player", "verdict", "boards"), CASES, ids=IDS)
def test_a_planted_fault_is_named_on_many_boards(scenario, options, player, verdict, boards):
    seeds = range(1000, 1000 + 8 * boards)
    assert_diagnosed(verdicts(scenario, player(), seeds, **options), verdict)


@pytest.mark.parametrize("scenario", phantom_gym.scenarios())
def test_the_reference_is_always_sound(scenario):
    assert verdicts(scenario, phantom_gym.player("reference"), range(5)).keys() == {"sound"}
