"""A seed keeps its board, its budget and its par, whatever happens to the players and judges."""

import hashlib
import json
import sys

import pytest

import phantom_gym
from tests.support.phantom import enlarged

# Of seeds 0 to 29, as the first release gave them.
DIGESTS = {
    "directional_trap_8x8": "f25be8df4c67",
    "ambiguous_cluster_10x10": "3f2514a5b366",
    "partial_intel_9x9": "3531041075b5",
    "cascading_deduction_11x11": "5933aba71346",
    "safe_zone_identification_9x9": "7ff1912ef8d2",
    "flash_fade_minefield_7x7": "79cdbcbb7d4c",
    "delayed_recall_keys_8x8": "c82f689e0505",
    "fog_labyrinth_10x10": "91af869489ca",
    "fog_key_hunt_8x8": "e0d43d7e75dd",
    "decoy_minefield_8x10": "667a2acf63cd",
    "frozen-lake": "ad8799f4f3d6",
    "ascii-grid-maze": "398383149547",
    "concentration": "6aad3d0a41a9",
}


def digest(name):
    episodes = (phantom_gym.make(name, seed) for seed in range(30))
    text = json.dumps([(episode.board, episode.view().data["steps_left"]) for episode in episodes])
    return hashlib.sha256(text.encode()).hexdigest()[:12]


@pytest.mark.parametrize("name", DIGESTS)
def test_a_seed_keeps_its_board(name):
    assert digest(name) == DIGESTS[name]


def players_and_judges_run_by(work):
    run = set()
    sys.setprofile(
        lambda frame, *_: run.add(f"{frame.f_globals.get('__name__')}.{frame.f_code.co_name}")
    )
    try:
        work()
    finally:
        sys.setprofile(None)
    words = {"judge", "judging", "players", "best_action", "best_direction"}
    return [name for name in run if name.startswith("phantom_gym.") and words & {*name.split(".")}]


@pytest.mark.parametrize("name", DIGESTS)
def test_no_player_or_judge_has_a_part_in_making_a_board(name):
    episode = phantom_gym.make(name)

    def make_boards():
        phantom_gym.make(name, 1)
        if "par" in episode.board:
            phantom_gym.make(name, board=episode.board | {"par": 0})  # It is certified again.
            phantom_gym.make(name, **enlarged(name, 13))

    assert not players_and_judges_run_by(make_boards)
    game = episode.game
    assert players_and_judges_run_by(lambda: game.best_action(game.knowledge(episode.view())))
