"""Shifting Pairs cannot be won without memory, and its verdicts name what had to be held."""

from collections import Counter
from random import Random

import pytest

import phantom_gym
from phantom_gym.core.facts import Fact
from phantom_gym.core.tools import Action
from phantom_gym.dialogue.player_replies import play_dialogue
from phantom_gym.games.shifting_pairs.game import ShiftingPairs
from phantom_gym.judging.records import referee
from tests.support.exploits import game_of

GAME = "shifting-pairs"
BOARD = {
    "cells": [["owl", "fox", "ant"], ["bed", "owl", "fox"], ["ant", "bed", "."]],
    "face_up": [[0, 0], [2, 0], [1, 0]],
    "swaps": [[], [[[0, 1], [0, 2]]], [[[0, 2], [1, 2]]]],
}


def wins(name, level, seeds=20):
    episodes = (phantom_gym.make(GAME, seed, level=level) for seed in range(seeds))
    return sum(phantom_gym.play(e, phantom_gym.player(name)).won for e in episodes)


def calls_of(*places):
    dialogue = phantom_gym.Dialogue(phantom_gym.make(GAME, board=BOARD, level=1))
    for row, col in places:
        dialogue.reply(ShiftingPairs.reply_form.write(flip(row, col), ""))
    return [turn["calls"][0] for turn in referee(dialogue.record())["turns"]]


def flip(row, col):
    return Action("flip", {"row": row, "col": col})


def test_a_mistake_in_the_first_view_is_a_blunder():
    (call,) = calls_of((0, 1))
    assert (call["verdict"], call["regret"], call["load"], call["needed"]) == ("blunder", 1, 0, [])
    assert call["better"]["arguments"] == {"row": 1, "col": 1}


def test_ignoring_a_swap_is_a_lapse_that_names_it():
    last = calls_of((1, 1), (0, 2))[-1]
    assert (last["verdict"], last["load"]) == ("lapse", 5)
    assert last["needed"] == [{"cell": [0, 1], "content": "ant", "shown": 2, "changes": 1}]
    assert last["reason"].endswith("(0,1) changed to ant at turn 2.")


def test_a_tile_that_never_moved_dates_from_the_first_view():
    last = calls_of((1, 1), (0, 1), (2, 1))[-1]
    assert last["verdict"] == "sound"
    assert last["needed"] == [{"cell": [2, 1], "content": "bed", "shown": 1, "changes": 0}]


@pytest.mark.parametrize("level", [1, 4, 8])
def test_the_one_needed_fact_is_the_partner_on_the_hidden_board(level):
    """It proves the sound flip and every mistake. Without it, three tiles or more might do."""
    verdicts = Counter()
    for seed in range(10):
        episode = phantom_gym.make(GAME, seed, level=level)
        dialogue = phantom_gym.Dialogue(episode.restarted())
        play_dialogue(dialogue, phantom_gym.player("sloppy:0.2", seed))
        for turn in referee(dialogue.record())["turns"]:
            (call,), data = turn["calls"], episode.game.truth(episode.state).data
            row, col = data["face_up"]
            partner = [
                ([r, c], picture)
                for r, pictures in enumerate(data["cells"])
                for c, picture in enumerate(pictures)
                if picture == data["cells"][row][col] and (r, c) != (row, col)
            ]
            needed = [(fact["cell"], fact["content"]) for fact in call["needed"]]
            assert needed == (partner if episode.call_count else [])
            verdicts[call["verdict"]] += 1
            episode.act("flip", **call["arguments"])
    assert verdicts["sound"] and verdicts["lapse"]


def second_round(*facts):
    """The ant at (2,0) is face up, and five tiles are face down."""
    episode = phantom_gym.make(GAME, board=BOARD, level=1)
    episode.act("flip", row=1, col=1)
    return ShiftingPairs.knowledge(episode.view()).with_only(facts)


OTHERS = [Fact((0, 2), "fox"), Fact((1, 2), "fox"), Fact((1, 0), "bed"), Fact((2, 1), "bed")]


def test_elimination_proves_a_flip_and_needs_every_other_tile():
    known = second_round(*OTHERS)
    assert ShiftingPairs.best_action(known) == flip(0, 1)
    assert ShiftingPairs.judge(known, flip(0, 1)).verdict == "sound"
    assert set(ShiftingPairs.needed_facts(known, flip(0, 1), None)) == set(OTHERS)


def test_a_guess_avoids_the_tiles_that_are_known():
    known = second_round(*OTHERS[:3])
    assert ShiftingPairs.judge(known, flip(2, 1)).verdict == "forced_guess"
    assert ShiftingPairs.judge(known, flip(0, 2))[:2] == ("blunder", 0.5)
    assert ShiftingPairs.needed_facts(known, flip(0, 1), flip(0, 2)) == OTHERS[:1]


def test_a_false_fact_is_sought_among_the_pictures_that_do_not_pair_up():
    known = second_round(*OTHERS, Fact((0, 1), "cat"))
    assert ShiftingPairs.best_action(known) == flip(0, 1)


def test_any_false_facts_still_give_a_legal_flip():
    rng, cells = Random(0), [(row, col) for row in range(4) for col in range(3)]
    for count in range(300):
        pictures = ["ant", "fox", "cat"][count % 2 :]
        known = second_round(*(Fact(rng.choice(cells), rng.choice(pictures)) for _ in range(count)))
        best = ShiftingPairs.best_action(known)
        assert known.view.data["cells"][best.arguments["row"]][best.arguments["col"]] == "?"
        assert ShiftingPairs.judge(known, best).verdict in ("sound", "forced_guess")


def test_a_span_wins_up_to_the_level_that_it_can_hold():
    # Two pairs need no room: the first is cleared in plain view, and one is found by elimination.
    assert [wins("span:18", level) for level in (4, 6)] == [20, 0]
    assert [wins("span:60", level) for level in (7, 9)] == [20, 0]


def assert_memory_is_needed(level, seeds):
    assert wins("span:0", level, seeds) <= 0.03 * seeds
    for name in ("ignore updates", "keep 8 facts", *(own.name for own in ShiftingPairs.exploits())):
        games = [game_of(GAME, name, "blind", seed, level=level) for seed in range(seeds)]
        assert all(game.done and game.outcome().score for game in games), name
        assert sum(game.status == "won" for game in games) <= 0.03 * seeds, name


def test_no_way_round_memory_wins_at_level_4():
    assert_memory_is_needed(4, 70)


@pytest.mark.slow
@pytest.mark.parametrize("level", range(4, 13))
def test_no_way_round_memory_wins_at_any_level(level):
    assert_memory_is_needed(level, 1000 if level == 4 else 100)


def test_the_swaps_do_not_point_at_the_partner():
    """It is among the tiles that were just swapped as often as any other face-down tile is."""
    found = expected = 0
    for seed in range(300):
        episode = phantom_gym.make(GAME, seed, level=4)
        reference = phantom_gym.player("reference")
        while not episode.done:
            view = episode.view()
            partner = reference.act(view, None)
            moved = {tile for swap in view.swaps for tile in swap} - {view.face_up}
            found += tuple(partner.arguments.values()) in moved
            expected += len(moved) / len(view.face_down)
            episode.act("flip", **partner.arguments)
    assert abs(found - expected) < 75  # Three standard deviations.
