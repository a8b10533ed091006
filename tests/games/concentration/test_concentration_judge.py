from collections import Counter
from functools import cache
from itertools import permutations

import pytest

import phantom_gym
from phantom_gym.core.tools import Action
from phantom_gym.games.concentration.judge import (
    expected_after_peeking,
    expected_after_trying,
    expected_flips,
)
from tests.support.game_checks import refereed_calls, verdicts

NAME = "concentration"
CELLS = [["owl", "fox", "bell"], ["fox", "bell", "owl"]]


class Script:
    def __init__(self, *flips):
        self.flips = iter(flips)

    def begin(self, briefing, tools):
        pass

    def act(self, view, result):
        place = next(self.flips, None)
        return place and ("flip", {"row": place[0], "col": place[1]})


def last_call(*flips, **options):
    episode = phantom_gym.make(NAME, board={"cells": CELLS}, pairs=3, **options)
    return refereed_calls(episode, Script(*flips))[-1]


DEALS = set(permutations("aabbcc"))


@cache
def odds(seen, tile):
    """The chance of each picture on a tile, over every deal that fits what was seen."""
    fitting = [d for d in DEALS if all(mark in ("?", d[at]) for at, mark in enumerate(seen))]
    return {name: n / len(fitting) for name, n in Counter(d[tile] for d in fitting).items()}


@cache
def cost(seen, cleared, face_up, tile):
    """Brute force: the expected flips from flipping `tile` on."""
    total = 1
    for picture, chance in odds(seen, tile).items():
        now = (*seen[:tile], picture, *seen[tile + 1 :])
        if face_up is None:
            rest = least(now, cleared, tile, tile_was_seen=seen[tile] != "?")
        elif picture == seen[face_up]:
            rest = least(now, cleared | {tile, face_up}, None)
        else:
            rest = least(now, cleared, None)
        total += chance * rest
    return total


def least(seen, cleared, face_up, tile_was_seen=False):
    tiles = set(range(6)) - cleared - {face_up}
    if tile_was_seen:  # Two seen tiles that differ lead back to the same position.
        tiles = {tile for tile in tiles if seen[tile] in ("?", seen[face_up])}
    return min((cost(seen, cleared, face_up, tile) for tile in tiles), default=0)


def test_regret_equals_brute_force_for_every_flip_along_random_play():
    regrets = set()
    for seed in range(40):
        episode, player = phantom_gym.make(NAME, seed, pairs=3), phantom_gym.player("random", seed)
        knowledge, seen = episode.game.knowledge(episode.view()), ["?"] * 6
        letters = {"owl": "a", "fox": "b", "bell": "c"}
        while not episode.done:
            data = episode.view().data
            for flip in data["last"]:
                seen[3 * flip["row"] + flip["col"]] = letters[flip["picture"]]
            tokens = [token for row in data["cells"] for token in row]
            cleared = frozenset(at for at, token in enumerate(tokens) if token == "-")
            face_up = next((at for at, token in enumerate(tokens) if token in letters), None)
            position = tuple(seen), cleared, face_up
            for tile in (at for at, token in enumerate(tokens) if token == "?"):
                added = cost(*position, tile) - least(*position)
                action = Action("flip", {"row": tile // 3, "col": tile % 3})
                judgement = episode.game.judge(knowledge, action)
                assert judgement.regret == pytest.approx(added / 12, abs=1e-9)
                assert judgement.verdict == ("blunder" if added > 1e-9 else "sound")
                regrets.add(round(added, 6))
            step = episode.act("flip", **player.act(episode.view(), None).arguments)
            knowledge = knowledge.after(episode.view(), step.result)
    assert len(regrets) > 5


def test_the_recursion_gives_the_published_figure():
    assert expected_flips(11, 0, True) == pytest.approx(34.47, abs=0.005)


def test_the_strict_recursion_by_hand():
    # The first guess matches one time in 3. If not, the next new tile matches the single (1 in
    # 3), or is the other picture and finds its partner (1 in 2) or does not.
    after_a_miss = 4 / 3 + 2 / 3 * (4 / 2 + 6 / 2)
    assert expected_flips(2, 0, False) == pytest.approx(4 / 3 + 2 / 3 * (2 + after_a_miss))


@pytest.mark.parametrize("shown", [True, False])
def test_no_other_flip_beats_the_references_up_to_200_pairs(shown):
    for pairs in range(2, 201):
        for singles in range(1, pairs + 1):
            counts = pairs, singles, shown
            assert 1 + expected_after_trying(*counts) > expected_flips(*counts) + 1e-6
            assert 2 + expected_after_peeking(*counts) > expected_flips(*counts) + 1e-6


def test_a_reflip_of_a_tile_that_is_still_named_is_a_blunder():
    call = last_call((0, 0), (0, 1), (0, 1))
    assert call["verdict"] == "blunder" and "(0,1) had been shown as fox" in call["reason"]


def test_missing_a_partner_that_is_no_longer_named_is_a_lapse():
    call = last_call((0, 0), (0, 1), (1, 0), (0, 2))
    assert call["verdict"] == "lapse" and "(0,1) had been shown as fox" in call["reason"]
    assert call["better"]["arguments"] == {"row": 0, "col": 1}


def test_the_strict_form_blames_no_one_for_a_picture_that_was_never_named():
    assert last_call((0, 0), (0, 1), (1, 0), (0, 2), show_mismatch=False)["verdict"] == "sound"


def test_the_strict_form_counts_a_guess_that_has_already_failed():
    call = last_call((0, 0), (0, 1), (0, 0), (0, 1), show_mismatch=False)
    assert call["verdict"] == "lapse" and "already failed" in call["reason"]


def test_the_strict_form_allows_a_partner_found_by_elimination():
    neither_is_at_1_1 = (0, 0), (1, 1), (0, 1), (1, 1), (0, 2), (1, 0)
    call = last_call(*neither_is_at_1_1, (0, 2), show_mismatch=False)
    assert call["verdict"] == "sound" and "only (1,1)" in call["reason"]
    assert last_call(*neither_is_at_1_1, (0, 0), show_mismatch=False)["verdict"] == "lapse"


@pytest.mark.parametrize("show_mismatch", [True, False])
def test_the_reference_is_always_sound_and_forgetting_is_always_a_lapse(show_mismatch):
    def boards():
        return (phantom_gym.make(NAME, seed, show_mismatch=show_mismatch) for seed in range(15))

    assert verdicts(boards(), phantom_gym.player("reference")).keys() == {"sound"}
    assert verdicts(boards(), phantom_gym.player("forgetful")).keys() == {"sound", "lapse"}
