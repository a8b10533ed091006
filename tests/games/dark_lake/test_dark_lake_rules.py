"""Dark Lake's boards, rules and views."""

import json
import re
from itertools import product

import pytest

import phantom_gym
from phantom_gym.core.errors import UsageError
from phantom_gym.games.ladder import SIDES
from tests.support.dark_lake import cells_under, is_safe, lake, shortest_way
from tests.support.game_checks import words_drawn
from tests.support.golden import assert_golden, playthrough

LEVELS = range(1, 13)


def test_golden():
    assert_golden("dark-lake", playthrough("dark-lake", 0))


@pytest.mark.parametrize("level", [1, 6, 12])
def test_it_keeps_the_contract(level):
    phantom_gym.check_game("dark-lake", 1, level=level)


@pytest.mark.parametrize("level", LEVELS)
def test_a_board_has_its_share_of_holes_and_twelve_crossings_of_6_to_10_moves(level):
    for seed in range(3):
        board, side = lake(seed, level).board, SIDES[level - 1]
        assert [len(row) for row in board["map"]] == [side] * side
        assert abs("".join(board["map"]).count("H") - 0.27 * side**2) <= 0.5
        assert len(board["crossings"]) == 12
        assert all(6 <= len(shortest_way(board["map"], *ends)) <= 10 for ends in board["crossings"])


def assert_reference_wins(level, seeds):
    for seed in range(seeds):
        assert phantom_gym.play(lake(seed, level), phantom_gym.player("reference")).score == 1


@pytest.mark.parametrize("level", LEVELS)
def test_the_reference_wins(level):
    assert_reference_wins(level, 5)


@pytest.mark.slow
@pytest.mark.parametrize("level", LEVELS)
def test_the_reference_wins_every_board(level):
    assert_reference_wins(level, 1000 if level <= 6 else 100)


def test_a_walk_is_refused_whatever_holes_it_meets_and_otherwise_loses_only_in_a_hole():
    start = lake(4, 1)
    rows, (origin, target) = start.board["map"], start.board["crossings"][0]
    kinds = set()
    for moves in map("".join, product("UDLR", repeat=len(shortest_way(rows, origin, target)))):
        cells, episode = cells_under(origin, moves), start.fork()
        step = episode.act("walk", moves=moves)
        if not all(0 <= row < 6 and 0 <= col < 6 for row, col in cells):
            expected = {"error": "That walk leaves the lake, so it was not made."}, None
        elif list(cells[-1]) != target:
            expected = {"error": "That walk does not end on the target, so it was not made."}, None
        elif is_safe(rows, cells):
            expected = {"message": "You reached the target."}, None
        else:
            expected = {"message": "The walk met a hole."}, "lost"
        assert (step.result, episode.status) == expected
        kinds.add(str(expected))
    assert len(kinds) == 4


def test_a_refusal_costs_a_step_and_the_map_but_keeps_the_crossing():
    episode = lake()
    first = episode.view().data
    episode.act("walk", moves="U")
    view = episode.view()
    assert view.data == first | {"cells": [["?"] * 8] * 8, "steps_left": 23}
    assert "Nothing has changed." in view.text and "Nothing has changed." in words_drawn(view)
    assert not re.search(r"\b[FH]\b", view.text)
    for _ in range(23):
        episode.act("walk", moves="U")
    assert (episode.status, episode.outcome().score) == ("truncated", 0)


def test_what_follows_a_safe_walk_does_not_depend_on_the_walk():
    board = lake().board
    way = shortest_way(board["map"], *board["crossings"][0])
    longer = way + way[-1].translate(str.maketrans("UDLR", "DURL")) + way[-1]
    seen = []
    for moves in (way, longer):
        episode = lake()
        seen.append((episode.act("walk", moves=moves).result, episode.view()))
    assert seen[0] == seen[1] and seen[0][1].crossed == 1


def test_a_loss_scores_half_the_share_of_crossings():
    episode = lake()
    rows, crossings = episode.board["map"], episode.board["crossings"]
    for ends in crossings[:6]:
        episode.act("walk", moves=shortest_way(rows, *ends))
    episode.stop()
    assert episode.outcome().score == 0.25


@pytest.mark.parametrize("write", [str.lower, " ".join, ", ".join, list, "{}\r\n".format])
def test_moves_are_read_as_models_write_them(write):
    episode = lake()
    way = shortest_way(episode.board["map"], *episode.board["crossings"][0])
    step = episode.act("walk", moves=write(way))
    assert step.ok and step.arguments == {"moves": way}


@pytest.mark.parametrize(
    "moves", ["", "UP", "3R", "R" * 17, "LR" * 10**6, ["R"] * 10**6, [1], 7, {"a": 1}], ids=type
)
def test_bad_moves_are_refused(moves):
    error = lake().act("walk", moves=moves).result["error"]
    assert "1 to 16 of the letters U, D, L and R" in error and len(error) < 200


@pytest.mark.parametrize("level", [0, 13, 2.5, "high", True])
def test_a_bad_level_is_refused(level):
    with pytest.raises(UsageError, match="level must be a whole number from 1 to 12"):
        lake(0, level)


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"map": ["F" * 6] * 6}, "Check the level"),
        ({"map": ["F" * 8] * 8}, "17 holes"),
        ({"map": ["G" * 8] * 8}, "row 0"),
        ({"map": None}, "map is wrong: .* array; got None"),
        ({"crossings": []}, "list of 12"),
        ({"crossings": [[[0, 0], [0, 1]]] * 12}, "6 to 10 moves"),
        ({"crossings": [[[0, 0], [0, 99]]] * 12}, "a crossing must be"),
        ({"crossings": ["ab"] * 12}, "crossings.0 is wrong"),
        ({"level": 3}, "its keys"),
    ],
)
def test_a_bad_board_is_refused(change, problem):
    with pytest.raises(UsageError, match=problem):
        phantom_gym.make("dark-lake", board=lake().board | change)


def test_the_largest_map_names_the_column_of_every_hole():
    episode = lake(0, 12)
    listed = re.findall(r"^ *(\d+) [FH ]+\| (.*)$", episode.view().text, re.MULTILINE)
    holes = {(int(row), int(col)) for row, cols in listed for col in cols.split()}
    rows = episode.board["map"]
    assert holes == {(r, c) for r, c in product(range(40), repeat=2) if rows[r][c] == "H"}


def test_a_level_6_episode_is_short():
    dialogue, characters = phantom_gym.Dialogue(lake(0, 6), tool_calls="text"), 0
    for ends in dialogue.episode.board["crossings"]:
        characters += len(json.dumps(dialogue.messages()))
        moves = shortest_way(dialogue.episode.board["map"], *ends)
        dialogue.reply(json.dumps({"tool": "walk", "moves": moves, "notes": "x" * 200}))
    assert dialogue.episode.status == "won"
    assert characters / 2 < 25_000  # English takes about four characters a token.
