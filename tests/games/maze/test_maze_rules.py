import unicodedata

import pytest

import phantom_gym
from tests.support.game_checks import judge_move, verdicts, walk, words_drawn
from tests.support.golden import assert_golden, playthrough

NAME = "ascii-grid-maze"
OPEN = ["S...", "....", "....", "...G"]
ACROSS = [[0, 1], [0, 2], [0, 3]]


def maze(rows=OPEN, track=None, offset=0, **options):
    blockers = [{"track": track, "offset": offset}] if track else []
    return phantom_gym.make(NAME, board={"map": rows, "blockers": blockers}, **options)


def standing(episode):
    data = episode.view().data
    return data["position"], data["health"]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"map_width": 4, "descriptive": False},
        {"moving_blockers": False, "damage_tiles": False, "key": False},
        {"map_width": 6, "damage_multiplier": 0},
        {"map_width": 6, "damage_multiplier": 50, "death_penalty": -1},
    ],
)
def test_keeps_the_contract(options):
    phantom_gym.check_game(NAME, seeds=2, **options)


def test_golden_playthroughs():
    assert_golden(NAME, playthrough(NAME, 0))
    assert_golden(f"{NAME}-bare", playthrough(NAME, 1, map_width=7, descriptive=False))


def test_a_blocker_goes_back_and_forth_as_its_heading_says_even_on_refused_calls():
    episode, seen = maze(track=ACROSS), []
    for direction in ("WAIT", "UP", "SIDEWAYS", "DOWN", "WAIT"):
        (blocker,) = episode.view().data["blockers"]
        seen.append((blocker["position"][1], blocker["heading"]))
        walk(episode, direction)
    assert seen == [(1, "RIGHT"), (2, "RIGHT"), (3, "LEFT"), (2, "LEFT"), (1, "RIGHT")]


def test_a_move_into_the_cell_that_a_blocker_enters_fails_without_harm():
    episode = maze(track=ACROSS, offset=3)
    step = walk(episode, "RIGHT")
    assert step.ok and "entering" in step.result["message"]
    assert standing(episode) == ([0, 0], 20)


def test_a_move_through_a_blocker_fails_and_the_two_share_a_cell():
    episode = maze(track=ACROSS)
    walk(episode, "RIGHT", "RIGHT")
    assert standing(episode) == ([0, 2], 20)
    assert "runs into you" in walk(episode, "RIGHT").result["message"]
    assert standing(episode) == ([0, 2], 15)
    assert episode.view().text.startswith("⬜🟨💥🟨")
    walk(episode, "RIGHT")
    assert standing(episode) == ([0, 3], 15)


def test_a_refused_call_can_be_fatal_and_says_so():
    episode = maze(track=[[0, 1], [0, 2]], damage_multiplier=20)
    step = walk(episode, "RIGHT", "SIDEWAYS")
    assert "runs into you" in step.result["error"] and episode.status == "lost"


def test_a_damage_tile_hurts_on_each_entry_and_death_pays_the_penalty():
    episode = maze(
        ["SD..", *OPEN[1:]], damage_multiplier=7, death_penalty=-50.0, reward="published"
    )
    walk(episode, "RIGHT", "WAIT", "UP")
    assert standing(episode) == ([0, 1], 13)
    assert "Standing on: a damage tile" in episode.view().text
    step = walk(episode, "LEFT", "RIGHT", "LEFT", "RIGHT")
    assert (episode.status, standing(episode)[1]) == ("lost", 0)
    assert step.reward == pytest.approx(-50.01)
    assert episode.outcome().metrics["total_reward_func"] == 1 - 50


def test_the_goal_is_floor_until_the_key_is_held():
    episode = maze(["SGK.", "....", "....", "...."], reward="published")
    steps = [walk(episode, way) for way in ("RIGHT", "WAIT", "RIGHT", "LEFT")]
    assert [step.done for step in steps] == [False, False, False, True]
    assert [step.reward for step in steps] == pytest.approx([0.99, -0.01, 0.99, 9.99])
    assert episode.outcome().score == 3 / 4
    assert episode.view().data["has_key"] and "K" not in episode.view().data["cells"][0]


def test_the_reward_pays_once_for_each_step_nearer_and_then_for_the_score():
    episode = maze(["SGK.", "....", "....", "...."])
    ways = ("RIGHT", "LEFT", "RIGHT", "DOWN", "UP", "RIGHT", "LEFT")
    rewards = [walk(episode, way).reward for way in ways]
    assert rewards == pytest.approx([1 / 6, 0, 0, 0, 0, 1 / 6, 1 / 6 + 3 / 7 / 2])
    assert episode.outcome().reward == pytest.approx(sum(rewards))


def test_a_move_that_leaves_too_little_health_to_win_is_no_progress():
    episode = maze(["SDDG", ".##.", "....", "####"], damage_multiplier=10)
    assert [walk(episode, "RIGHT").reward for _ in range(2)] == [0, 0]
    assert (episode.status, episode.outcome().reward) == ("lost", 0)


def test_verdicts():
    episode = maze(["SDDG", ".##.", "....", "####"], damage_multiplier=10)
    assert judge_move(episode, "DOWN")[:2] == ("sound", 0)
    assert judge_move(episode, "WAIT")[:2] == judge_move(episode, "UP")[:2] == ("wasted", 1 / 7)
    assert judge_move(episode, "RIGHT")[:2] == ("wasted", 2 / 7)
    walk(episode, "RIGHT")
    verdict, regret, reason, better = judge_move(episode, "RIGHT")
    assert (verdict, regret, better.arguments) == ("blunder", 1, {"direction": "LEFT"})
    assert "damage tile at (0,2)" in reason


def test_spending_health_that_is_needed_later_is_a_blunder_and_play_goes_on():
    episode = maze(["DSDG", "####", "####", "####"], damage_multiplier=10)
    verdict, _, reason, _ = judge_move(episode, "LEFT")
    assert verdict == "blunder" and "10 health" in reason
    walk(episode, "LEFT")
    assert judge_move(episode, "RIGHT")[:2] == ("sound", 0)
    assert not phantom_gym.play(episode, phantom_gym.player("reference")).won


def test_the_referee_finds_no_lapse_where_nothing_is_hidden():
    def boards():
        return (phantom_gym.make(NAME, seed, map_width=6) for seed in range(10))

    assert verdicts(boards(), phantom_gym.player("reference")).keys() == {"sound"}
    assert verdicts(boards(), phantom_gym.player("random")).keys() == {"sound", "wasted", "blunder"}


def test_all_emoji_have_the_same_width():
    legend = phantom_gym.make(NAME).view().text.splitlines()[-1]
    symbols = {symbol for symbol in legend if not symbol.isascii()}
    assert len(symbols) == 12
    assert {unicodedata.east_asian_width(symbol) for symbol in symbols} == {"W"}
    rows = phantom_gym.make(NAME).view().text.splitlines()[:10]
    assert all(len(row) == 10 and set(row) <= symbols for row in rows)


def test_descriptive_false_gives_bare_values_in_text_and_picture():
    labelled, bare = (phantom_gym.make(NAME, descriptive=flag).view() for flag in (True, False))
    assert "Health: 20" in labelled.text and "Legend" in labelled.text
    assert "Health: 20" in words_drawn(labelled) and "Flame: damage tile" in words_drawn(labelled)
    assert "20" in bare.text.splitlines() and "20 | no" in words_drawn(bare)
    assert ":" not in bare.text + words_drawn(bare)
    assert bare.data == labelled.data


def test_the_picture_tells_headings_and_tracks_apart():
    ends_here = [[0, 1], [0, 2]]
    mazes = (
        maze(track=ACROSS, offset=1),
        maze(track=ACROSS, offset=3),
        maze(track=ends_here, offset=1),
    )
    assert {tuple(m.view().data["blockers"][0]["position"]) for m in mazes} == {(0, 2)}
    assert len({m.view().drawing().shapes[:-5] for m in mazes}) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"map_width": "bar"}, "map_width must be a whole number from 4 to 64"),
        ({"map_width": 65}, "map_width must be a whole number from 4 to 64"),
        ({"damage_multiplier": -1}, "damage_multiplier must be a whole number from 0 to 1000"),
        ({"death_penalty": 5}, "death_penalty must be a number from"),
        ({"death_penalty": float("nan")}, "death_penalty must be a number from"),
        ({"key": 1}, "key must be true or false"),
        ({"board": {"map": OPEN}}, "keys must be map, blockers"),
        ({"board": {"map": OPEN, "blockers": 3}}, "blockers is wrong: .* array"),
        ({"board": {"map": ["S..."] * 4, "blockers": []}}, "one S, one G"),
        ({"board": {"map": ["S#..", "#...", *OPEN[2:]], "blockers": []}}, "no route"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        phantom_gym.make(NAME, **options)


@pytest.mark.parametrize(
    ("track", "offset"),
    [
        ([[0, 0], [0, 1]], 0),
        ([[0, 1], [1, 2]], 0),
        ([[0, 3], [0, 4]], 0),
        ([[0, 1]], 0),
        (ACROSS, 4),
        (ACROSS, "0"),
        ([[0, 1], None], 0),
        ("track", 0),
    ],
)
def test_a_bad_blocker_is_refused(track, offset):
    with pytest.raises(ValueError, match="a blocker needs a track"):
        maze(track=track, offset=offset)
