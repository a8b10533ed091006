"""On each ladder, a player that holds more facts climbs higher."""

import pytest

import phantom_gym
from phantom_gym.core.registry import all_scenarios, game_class

LADDERS = [s.id for s in all_scenarios() if game_class(s.game).is_ladder]
LEVELS = range(1, 13)


def win_rates(ladder, spans, boards):
    """For each span, the share of wins at each level."""
    rates = {span: [] for span in spans}
    for level in LEVELS:
        episodes = [phantom_gym.make(ladder, seed, level=level) for seed in range(boards)]
        for span, row in rates.items():
            player = phantom_gym.player(f"span:{span}")
            row.append(sum(phantom_gym.play(e.fork(), player).won for e in episodes) / boards)
    return rates


@pytest.mark.parametrize("boards", [4, pytest.param(40, marks=pytest.mark.slow)])
@pytest.mark.parametrize("ladder", LADDERS)
def test_wins_fall_with_the_level_and_the_half_way_level_rises_with_the_span(ladder, boards):
    half_way = []
    for row in win_rates(ladder, (0, 16, 48, 128), boards).values():
        thirds = [sum(row[first : first + 4]) for first in (0, 4, 8)]
        assert thirds == sorted(thirds, reverse=True)
        half_way.append(next((level for level in LEVELS if row[level - 1] < 0.5), 13))
    assert half_way == sorted(set(half_way)) and half_way[-1] <= 12
