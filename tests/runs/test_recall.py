"""Recall by age, load and overwrites, and the intervals of shares."""

import copy
from random import Random

import pytest
from scipy.stats import binomtest

from phantom_gym.core.record import calls_of
from phantom_gym.runs.intervals import share_over_boards
from phantom_gym.runs.recall import recall_curves
from tests.support.runs import played


def test_a_short_memory_fails_past_its_span():
    records = [played("dark-lake", "forgetful", board) for board in range(6)]
    age, load, overwrites = recall_curves(iter(records))
    *held, lost = age.points
    assert [(p.label, p.share.mean) for p in held] == [(str(turns), 1.0) for turns in (1, 2, 3, 4)]
    assert lost.label == "5-8" and lost.sound < lost.moves
    needing = sum(bool(call["needed"]) for record in records for call in calls_of(record))
    assert {sum(p.moves for p in curve.points) for curve in (age, load, overwrites)} == {needing}


def test_records_without_needed_are_judged_again_and_games_without_facts_left_out():
    record = played("shifting-pairs")
    bare = copy.deepcopy(record)
    for call in calls_of(bare):
        del call["load"], call["needed"]
    curves = recall_curves([bare, played("frozen-lake")])
    assert curves == recall_curves([record]) and len(curves[2].points) > 1


@pytest.mark.parametrize("hits", [0, 7, 20])
def test_one_trial_a_board_gives_wilsons_interval(hits):
    wilson = binomtest(hits, 20).proportion_ci(method="wilson")
    assert share_over_boards((board < hits, 1) for board in range(20))[1:] == pytest.approx(wilson)


def test_the_interval_holds_when_a_boards_trials_are_alike():
    rng, held = Random(0), 0
    for _ in range(400):
        chances = [rng.choice([0.1, 0.9]) for _ in range(8)]
        share = share_over_boards((sum(rng.random() < p for _ in range(10)), 10) for p in chances)
        held += share.low <= 0.5 <= share.high
    assert held >= 0.92 * 400
