import json
import re
from collections import Counter
from itertools import combinations

import pytest

import phantom_gym
from phantom_gym.core.errors import UsageError
from phantom_gym.datasets.rows import demonstrate
from phantom_gym.games.ladder import PAIRS
from tests.support.game_checks import words_drawn
from tests.support.golden import assert_golden, playthrough

GAME = "shifting-pairs"
LEVELS = range(1, 13)


def tiles_in(data):
    cells = data["cells"]
    return {(r, c): at for r, row in enumerate(cells) for c, at in enumerate(row) if at not in ".-"}


def follow(episode):
    """Plays from `view.data` alone, and gives each view with the partner, before flipping it."""
    tiles = tiles_in(episode.view().data)
    while not episode.done:
        view = episode.view()
        for one, other in (map(tuple, swap) for swap in view.data["swaps"]):
            tiles[one], tiles[other] = tiles[other], tiles[one]
        picture = tiles.pop(tuple(view.data["face_up"]))
        (partner,) = (place for place in tiles if tiles[place] == picture)
        yield view, partner
        del tiles[partner]
        episode.act("flip", row=partner[0], col=partner[1])


@pytest.mark.parametrize("level", [3, 6])
def test_golden(level):
    assert_golden(f"{GAME}-{level}", playthrough(GAME, 0, level=level))


@pytest.mark.parametrize("level", [1, 4, 12])
def test_it_keeps_the_contract(level):
    phantom_gym.check_game(GAME, 1, level=level)


@pytest.mark.parametrize("level", LEVELS)
def test_a_level_has_its_pairs_rounds_and_swaps(level):
    episode, pairs = phantom_gym.make(GAME, 5, level=level), PAIRS[level - 1]
    first, *later = [view.data for view, _ in follow(episode)]
    assert list(Counter(tiles_in(first).values()).values()) == [2] * pairs
    assert first["swaps"] == [] and len(later) + 1 == min(12, pairs - 1)
    assert episode.status == "won" and episode.budget == 2 * (len(later) + 1)
    for cleared, data in enumerate(later, 1):
        tiles = tiles_in(data)
        assert len(tiles) == 2 * (pairs - cleared) and len(data["swaps"]) == pairs // 4
        assert [list(place) for place in tiles if tiles[place] != "?"] == [data["face_up"]]


def assert_the_reference_wins(level, seeds):
    for seed in range(seeds):
        episode = phantom_gym.make(GAME, seed, level=level)
        assert phantom_gym.play(episode, phantom_gym.player("reference")).won, seed


@pytest.mark.parametrize("level", LEVELS)
def test_the_reference_wins(level):
    assert_the_reference_wins(level, 5)


@pytest.mark.slow
@pytest.mark.parametrize("level", LEVELS)
def test_the_reference_wins_every_board(level):
    assert_the_reference_wins(level, 1000 if level <= 6 else 100)


def test_the_pictures_are_easy_to_tell_apart():
    pictures = set(tiles_in(phantom_gym.make(GAME, level=12).view().data).values())
    assert len({picture[:3] for picture in pictures}) == 181
    for one, other in combinations(sorted(pictures, key=len), 2):
        assert len(one) != len(other) or sum(map(str.__ne__, one, other)) > 1
        assert one not in (other[:at] + other[at + 1 :] for at in range(len(other)))


def test_a_mismatch_loses_with_half_the_share_done_and_shows_nothing():
    episode = phantom_gym.make(GAME, 2)
    for view, partner in follow(episode):
        if episode.call_count == 3:
            row, col = next(
                p for p, at in tiles_in(view.data).items() if at == "?" and p != partner
            )
            break
    assert episode.act("flip", row=row, col=col).result == {"message": "No match: you lose."}
    assert episode.status == "lost" and episode.outcome().score == pytest.approx(3 / 7 / 2)
    assert episode.view().data["cells"] == view.data["cells"]


def test_every_wrong_position_is_refused_alike_and_nothing_is_shown_again():
    episode = phantom_gym.make(GAME, 1, level=4)
    for view, partner in follow(episode):
        cells = view.data["cells"]
        empty = [(r, c) for r in range(5) for c in range(5) if cells[r][c] in ".-"]
        told = set()
        for row, col in [view.data["face_up"], *empty, (-1, 0), (5, 0), (2**62, 7)]:
            twin = episode.fork()
            step, after = twin.act("flip", row=row, col=col), twin.view()
            told.add((step.result["error"], after.text, after.svg))
        assert len(told) == 1 and "Nothing has changed." in after.text
        assert after.data["swaps"] == [] and after.data["steps_left"] == view.data["steps_left"] - 1
        assert sum(at != "?" for at in tiles_in(after.data).values()) == 1
        assert "error" not in twin.act("flip", row=partner[0], col=partner[1]).result
        assert twin.outcome().metrics["pairs_cleared"] == episode.call_count + 1


def test_the_text_labels_every_tile_and_the_picture_tells_as_much():
    for view, _ in list(follow(phantom_gym.make(GAME, level=12)))[:2]:
        read = {
            (int(row), int(col)): token
            for row, line in re.findall(r"^row (\d+): (.*)", view.text, re.MULTILINE)
            for col, token in re.findall(r"(\d+)=([^-\s]+)", line)
        }
        assert read == tiles_in(view.data)
        swaps = [f"({a},{b})<->({c},{d})" for (a, b), (c, d) in view.data["swaps"]]
        assert ", ".join(swaps) in view.text
        news = " ".join(line for line in view.text.splitlines() if not line.startswith("row"))
        assert news in words_drawn(view)
        assert not Counter(read.values()) - Counter(words_drawn(view).split())


def test_the_perfect_mode_draws_the_tiles_where_they_lie_now():
    episode = phantom_gym.make(GAME, 3, level=5)
    known = episode.game.knowledge(episode.view())
    for view, partner in follow(episode):
        known = known.after(view, {}).after(view, {})  # A view that comes twice swaps once.
        tiles = tiles_in(known.recall().data)
        assert tiles[partner] == tiles[tuple(view.data["face_up"])] and "?" not in tiles.values()
        assert tiles == tiles_in(episode.game.truth(episode.state).data)


@pytest.mark.parametrize(("level", "memory"), [(5, "notepad:200b"), (12, "notepad:3000b")])
def test_the_notes_are_enough_to_win(level, memory):
    dialogue = phantom_gym.Dialogue(phantom_gym.make(GAME, level=level), memory)
    assert len(demonstrate(dialogue)) == 12 and dialogue.outcome().won


@pytest.mark.parametrize("tool_calls", ["native", "text"])
def test_a_level_6_episode_is_short(tool_calls):
    episode = phantom_gym.make(GAME, level=6)
    dialogue, characters = phantom_gym.Dialogue(episode.restarted(), tool_calls=tool_calls), 0
    for _, (row, col) in follow(episode):
        characters += len(json.dumps([dialogue.messages(), dialogue.tools]))
        dialogue.reply(json.dumps({"tool": "flip", "row": row, "col": col, "notes": "x" * 200}))
    assert dialogue.outcome().won
    assert characters / 2 < 25_000  # English takes about four characters a token.


@pytest.mark.parametrize("level", [0, 13, 2.5, "high"])
def test_a_bad_level_is_refused(level):
    with pytest.raises(UsageError, match="level must be a whole number from 1 to 12"):
        phantom_gym.make(GAME, level=level)


def test_a_stored_board_plays_like_its_seed():
    episode = phantom_gym.make(GAME, 4, level=7)
    loaded = phantom_gym.make(GAME, board=json.loads(json.dumps(episode.board)), level=7)
    assert list(follow(loaded)) == list(follow(episode))
    with pytest.raises(UsageError, match="size is 32, but the option level is 3, for a size of 8"):
        phantom_gym.make(GAME, board=episode.board)


BOARD = {
    "cells": [["owl", "fox", "ant"], ["bed", "owl", "fox"], ["ant", "bed", "."]],
    "face_up": [[0, 0], [0, 1], [2, 0]],
    "swaps": [[], [[[0, 1], [0, 2]]], [[[0, 2], [1, 0]]]],
}


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({}, r"round 3 names \[2, 0\]"),  # The swap put an ant at (0,1), so both ants are gone.
        ({"seed": 1}, "its keys must be cells, face_up, swaps"),
        ({"cells": [["<b>"] * 3] * 2 + [["a", "a", "."]]}, "a picture is 1 to 6 letters"),
        ({"face_up": [[0, 0]] * 100_000}, "face_up and swaps must each be a list of length 3"),
        ({"face_up": [[2, 2]] * 3}, r"round 1 names \[2, 2\]"),
        ({"face_up": [[[0], True]] * 3}, "face_up.0.0 is wrong"),
        ({"swaps": None}, "swaps is wrong: .* array"),
        ({"swaps": [[], [], []]}, "the swaps of round 2 must be a list of length 1"),
        ({"swaps": [[], [7], [7]]}, "swaps.1.0 is wrong"),
        ({"swaps": [[], [[[0, 0], [0, 1]]], []]}, r"round 2 names \[0, 0\]"),
        ({"swaps": [[], [[[0, 1], [0, 1]]], []]}, r"swaps \(0,1\) with itself"),
    ],
)
def test_a_board_that_cannot_be_played_is_refused(change, problem):
    with pytest.raises(UsageError, match=problem):
        phantom_gym.make(GAME, board=BOARD | change, level=1)


def test_a_losing_flip_is_not_told_that_nothing_has_changed():
    episode = phantom_gym.make(GAME, 1, level=4)
    phantom_gym.play(episode, phantom_gym.player("random"))
    assert episode.status == "lost" and "Nothing has changed" not in episode.view().text
