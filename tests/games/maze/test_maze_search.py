import pytest

import phantom_gym
from phantom_gym.games.maze.rules import DIRECTIONS, is_won, opening, play

NAME = "ascii-grid-maze"


def plain_search(maze, situation):
    """The fewest moves that win, by trying every move through the rules themselves."""
    frontier, seen, moves = {situation}, {situation}, 0
    while frontier := {s for s in frontier if s.health}:
        if any(is_won(maze, s) for s in frontier):
            return moves
        frontier = {play(maze, s, way).after for s in frontier for way in DIRECTIONS} - seen
        seen |= frontier
        moves += 1
    return None


def shortest(board):
    return phantom_gym.make(NAME, board=board).outcome().metrics["shortest_path"]


@pytest.mark.parametrize("damage", [0, 4, 5, 7, 20])
def test_the_search_agrees_with_the_rules_all_along_random_play(damage):
    found = set()
    for seed in range(4):
        episode = phantom_gym.make(NAME, seed, map_width=6, damage_multiplier=damage)
        player, routes = phantom_gym.player("random", seed), episode.state.board
        while not episode.done:
            episode.act("move", **player.act(episode.view(), None).arguments)
            situation = episode.state.progress.situation
            found.add(routes.moves_from(situation))
            assert routes.moves_from(situation) == plain_search(routes.maze, situation)
    assert len(found) > 8 and (None in found or damage < 5)


@pytest.mark.parametrize("seeds", [17, pytest.param(1000, marks=pytest.mark.slow)])
def test_the_reference_wins_every_seed_by_a_shortest_path(seeds):
    for seed in range(seeds):
        episode = phantom_gym.make(NAME, seed, map_width=4 + seed % 17)
        maze = episode.state.board.maze
        fewest = plain_search(maze, opening(maze))
        assert episode.view().data["steps_left"] == max(40, 3 * fewest)
        assert phantom_gym.play(episode, phantom_gym.player("reference")).won
        assert len(episode.steps) == fewest
        assert phantom_gym.make(NAME, board=episode.board).board == episode.board


@pytest.mark.parametrize("seeds", [40, pytest.param(1000, marks=pytest.mark.slow)])
def test_blockers_and_damage_tiles_each_lengthen_the_best_route(seeds):
    both = 0
    for seed in range(seeds):
        board = phantom_gym.make(NAME, seed).board
        harmless = [row.replace("D", ".") for row in board["map"]]
        easier = shortest(board | {"blockers": []}), shortest(board | {"map": harmless})
        both += max(easier) < shortest(board)
    assert both >= 0.95 * seeds


@pytest.mark.parametrize(
    ("option", "gone"), [("key", "K"), ("damage_tiles", "D"), ("moving_blockers", "track")]
)
def test_each_feature_can_be_turned_off(option, gone):
    assert gone in str(phantom_gym.make(NAME).board)
    assert gone not in str(phantom_gym.make(NAME, **{option: False}).board)


def test_the_largest_maze_is_won_and_drawn_at_a_sensible_size():
    episode = phantom_gym.make(NAME, map_width=64)
    assert max(episode.view().drawing()[:2]) < 1500
    assert phantom_gym.play(episode, phantom_gym.player("reference")).score == 1
