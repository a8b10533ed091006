"""Datasets follow the reports that a dialogue plays by itself."""

import json

import pytest

import phantom_gym
from phantom_gym.datasets.rows import Positions
from phantom_gym.games.night_depot import exact
from tests.games.night_depot.support import NAME


@pytest.mark.parametrize("memory", ["full", "window:9", "perfect", "notepad:2000"])
def test_a_position_is_graded_by_the_turn_that_its_prompt_shows(memory):
    rows = list(Positions(NAME, eval_boards=2, memory=memory, reports=16, load=12).rows("eval"))
    assert rows
    for row in rows:
        best = json.loads(row["completion"][0]["content"])
        assert phantom_gym.grade(row["position"], row["completion"]) == 1
        if not memory.startswith("notepad"):
            assert json.loads(exact.reply(row["prompt"])) == best
        best["arguments"]["bays"][0] = None
        assert 0 <= phantom_gym.grade(row["position"], json.dumps(best)) < 0.75
