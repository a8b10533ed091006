from random import Random

import gymnasium
import pytest
from gymnasium.envs.toy_text.frozen_lake import generate_random_map

import phantom_gym
from tests.support.game_checks import judge_move, verdicts, walk, words_drawn
from tests.support.golden import assert_golden, playthrough

DIRECTIONS = ("LEFT", "DOWN", "RIGHT", "UP")
EVERY_OPTION = {"provide_neighbor_info": True, "use_memory": 2, "use_chess_notation": True}
SEEDS = [200, pytest.param(1000, marks=pytest.mark.slow)]


def lake(**options):
    return phantom_gym.make(
        "frozen-lake", board={"map": ["SFFF", "FHFH", "FFFH", "HFFG"]}, **options
    )


def shortest_path(rows):
    reached, moves, size = {(0, 0)}, 0, len(rows)
    while (size - 1, size - 1) not in reached:
        around = {(r + a, c + b) for r, c in reached for a, b in ((0, 1), (1, 0), (0, -1), (-1, 0))}
        reached = {(r, c) for r, c in around if 0 <= r < size > c >= 0 and rows[r][c] != "H"}
        moves += 1
    return moves


@pytest.mark.parametrize("options", [{}, {"grid_size": 2}, {"grid_size": 10, **EVERY_OPTION}])
def test_keeps_the_contract(options):
    phantom_gym.check_game("frozen-lake", **options)


def test_golden_playthroughs():
    assert_golden("frozen-lake", playthrough("frozen-lake", 0))
    assert_golden(
        "frozen-lake-options", playthrough("frozen-lake", 1, grid_size=10, **EVERY_OPTION)
    )


@pytest.mark.parametrize("seeds", SEEDS)
def test_maps_and_moves_equal_gymnasiums_on_random_walks(seeds):
    endings = set()
    for seed in range(seeds):
        size, rng = 2 + seed % 7, Random(seed)
        rows = generate_random_map(size, p=0.8, seed=seed)
        ours = phantom_gym.make("frozen-lake", seed, grid_size=size)
        assert ours.board == {"map": rows}
        theirs = gymnasium.make(
            "FrozenLake-v1", desc=rows, is_slippery=False, max_episode_steps=10 * size
        )
        theirs.reset(seed=seed)
        while not ours.done:
            action = rng.randrange(4)
            cell, reward, terminated, truncated, _ = theirs.step(action)
            assert walk(ours, DIRECTIONS[action]).done == (terminated or truncated)
            assert ours.view().data["position"] == list(divmod(cell, size))
            assert ours.outcome().metrics["success_reward"] == reward
        endings.add(ours.status)
    assert endings == {"won", "lost", "truncated"}


def test_the_gymnasium_twin_has_the_same_map():
    episode = lake()
    name, keywords = episode.game.gymnasium_twin(episode.state.board)
    cells = gymnasium.make(name, **keywords).unwrapped.desc.astype(str).tolist()
    assert cells == episode.view().data["cells"]


@pytest.mark.parametrize("seeds", SEEDS)
def test_the_reference_wins_every_seed_by_a_shortest_path(seeds):
    for seed in range(seeds):
        episode = phantom_gym.make("frozen-lake", seed, grid_size=2 + seed % 19)
        assert phantom_gym.play(episode, phantom_gym.player("reference")).won
        assert len(episode.steps) == shortest_path(episode.board["map"])


def test_the_rubric_and_the_score():
    episode = lake()
    walk(episode, "UP", "DOWN", "DOWN", "RIGHT", "DOWN", "RIGHT", "RIGHT")
    outcome = episode.outcome()
    assert outcome.reward == pytest.approx(1 + 0.3 + 0.1 * -0.01 * 7 / 40)
    assert outcome.score == 6 / 7
    assert outcome.metrics["step_penalty"] == pytest.approx(-0.01 * 7 / 40)


def test_a_fall_keeps_its_progress_and_scores_nothing():
    episode = lake()
    walk(episode, "DOWN", "RIGHT")
    assert (episode.status, episode.outcome().score) == ("lost", 0)
    assert episode.outcome().metrics["progress_reward"] == pytest.approx(1 - 4 / 6)


def test_a_refused_call_costs_a_step_and_its_penalty():
    episode = lake()
    step = walk(episode, "SIDEWAYS")
    assert not step.ok and episode.view().data["steps_left"] == 39
    assert step.reward == pytest.approx(episode.outcome().reward) and step.reward < 0


def test_verdicts():
    episode = lake()
    walk(episode, "DOWN")
    assert judge_move(episode, "DOWN")[:2] == ("sound", 0)
    assert judge_move(episode, "LEFT")[:2] == ("wasted", 1 / 6)
    assert judge_move(episode, "UP")[:2] == ("wasted", 2 / 6)
    verdict, regret, reason, better = judge_move(episode, "RIGHT")
    assert (verdict, regret, better.arguments) == ("blunder", 1, {"direction": "DOWN"})
    assert "hole at (1,1)" in reason


def test_a_detour_is_a_blunder_only_on_the_turn_that_it_breaks_the_budget():
    episode, seen = lake(max_steps=7), []
    for _ in range(3):
        seen.append(judge_move(episode, "UP").verdict)
        walk(episode, "UP")
    assert seen == ["wasted", "blunder", "wasted"]
    assert judge_move(episode, "DOWN").verdict == "sound"


def test_the_referee_finds_no_lapse_where_nothing_is_hidden():
    def boards():
        return (phantom_gym.make("frozen-lake", seed, grid_size=6) for seed in range(30))

    assert verdicts(boards(), phantom_gym.player("reference")).keys() == {"sound"}
    assert verdicts(boards(), phantom_gym.player("random")).keys() == {"sound", "wasted", "blunder"}


@pytest.mark.parametrize(
    ("use_memory", "shown"), [(None, 0), (False, 0), (1, 1), (True, 5), (9, 7)]
)
def test_recent_moves(use_memory, shown):
    episode = lake(use_memory=use_memory)
    walk(episode, *["UP"] * 6, "RIGHT")
    text = episode.view().text
    assert text.count(" from ") == shown
    assert text.endswith("RIGHT from (0,0) to (0,1)") == bool(shown)


def test_chess_notation_is_used_in_every_message_and_picture():
    episode = lake(**EVERY_OPTION)
    message, view = walk(episode, "DOWN").result["message"], episode.view()
    for words in (message, view.text, words_drawn(view), judge_move(episode, "RIGHT").reason):
        assert "(" not in words
    assert "A2" in message and "D4" in episode.briefing and "(" not in episode.briefing
    for words in (view.text, words_drawn(view)):
        assert "RIGHT B2 is a hole" in words and "LEFT is the edge" in words
        assert "DOWN from A1 to A2" in words


def test_the_largest_lake_has_two_letter_columns_that_line_up():
    episode = phantom_gym.make("frozen-lake", grid_size=64, use_chess_notation=True)
    walk(episode, "DOWN")
    header, *rows = episode.view().text.splitlines()[:65]
    assert header.split()[25:28] == ["Z", "AA", "AB"]
    assert {len(row) for row in rows} == {len(header)}
    expected = episode.view().data["cells"]
    expected[1][0] = "P"
    assert [row.split()[1:] for row in rows] == expected
    assert episode.view().drawing().width < 1400


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"grid_size": 1}, "grid_size must be a whole number from 2 to 64"),
        ({"grid_size": 65}, "grid_size must be a whole number from 2 to 64"),
        ({"use_memory": -3}, "use_memory must be true or false, or a whole number from 0 to 1000"),
        ({"use_chess_notation": "yes"}, "use_chess_notation must be true or false"),
        ({"gridsize": 4}, "Did you mean 'grid_size'"),
        ({"board": {}}, "keys must be map"),
        ({"board": {"map": "SFFG"}}, "map is wrong: .* array"),
        ({"board": {"map": ["S"]}}, "list of 2 to 64 rows"),
        ({"board": {"map": ["SF", "G"]}}, "row 1"),
        ({"board": {"map": ["SFF", "FxF", "FFG"]}}, "row 1"),
        ({"board": {"map": ["SG", "FG"]}}, "one G"),
        ({"board": {"map": ["SH", "HG"]}}, "cut S off"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        phantom_gym.make("frozen-lake", **options)
