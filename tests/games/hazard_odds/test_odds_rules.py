"""The call, the score, the verdicts and the stored board of Hazard Odds."""

import json
import math
from fractions import Fraction
from statistics import fmean

import numpy as np
import pytest

import phantom_gym
from phantom_gym.games.hazard_odds import game as game_module
from phantom_gym.judging.causes import find_cause
from tests.support.game_checks import judged_calls, words_drawn
from tests.support.golden import assert_golden, playthrough

SIGNALS = ("count", "directional", "range", "partial")


def make(seed=0, **options):
    return phantom_gym.make("hazard-odds", seed, **options)


def true_odds(episode):
    return episode.game.truth(episode.state).data["odds"]


def answered(odds, seed=0):
    episode = make(seed)
    assert episode.act("state_odds", odds=odds).done
    return episode


@pytest.mark.parametrize("signal", SIGNALS)
def test_the_contract_and_the_golden_game(signal):
    phantom_gym.check_game("hazard-odds", 1, signal=signal)
    assert_golden(f"hazard-odds-{signal}", playthrough("hazard-odds", 0, signal=signal))


@pytest.mark.parametrize("seed", range(5))
def test_the_score_is_the_share_of_the_best_constants_error_that_is_removed(seed):
    true = true_odds(make(seed))
    mean = fmean(true)
    for share, points in ((1, 1), (0.8, 0.96), (0.5, 0.75), (0.1, 0.19)):
        outcome = answered([mean + share * (p - mean) for p in true], seed).outcome()
        assert outcome.score == outcome.reward == pytest.approx(points)
        assert outcome.won == (points >= 0.9)
    assert answered([round(p, 2) for p in true], seed).outcome().score > 0.99
    for worthless in ([mean] * 5, [0] * 5, [1] * 5, [float(p < mean) for p in true]):
        assert answered(worthless, seed).outcome().score == 0


def test_the_metrics():
    true = true_odds(make())
    mirrored = [1 - p for p in true]
    assert answered(mirrored).outcome().metrics == pytest.approx(
        {
            "answered": 1,
            "squared_error": fmean((1 - 2 * p) ** 2 for p in true),
            "bias": 1 - 2 * fmean(true),
            "extra_risk": max(true) - min(true),
        }
    )
    assert set(answered(true).outcome().metrics.values()) == {0, 1}
    halves = answered([0.5] * 5).outcome().metrics
    assert halves["extra_risk"] == pytest.approx(fmean(true) - min(true))
    assert make().outcome().metrics == halves | {"answered": 0}


@pytest.mark.parametrize(
    "odds",
    [
        (0, 0.25, 0.5, 0.125, 1),
        ["0", " 0.25 ", ".5", "1.25e-1", "1."],
        ["0%", "25%", "50 %", "12.5%", "100%"],
        ["0/3", "1/4", "1 / 2", Fraction(1, 8), 1.0],
        "[0, 0.25, 0.5, 0.125, 1]",
        '["0", "25%", "1/2", 0.125, 1]',
        "0,0.25,0.5,0.125,1\r\n",
        np.array([0, 0.25, 0.5, 0.125, 1], dtype=np.float32),
    ],
)
def test_odds_are_read_as_they_are_meant(odds):
    assert (
        json.dumps(answered(odds).last_step.arguments) == '{"odds": [0.0, 0.25, 0.5, 0.125, 1.0]}'
    )


_BAD_MEMBERS = [math.nan, math.inf, -0.01, 1.01, 25, 10**400, True, None, [0.5], {}, 1j]
_BAD_WORDS = ["", "high", "nan", "-0.1", "101%", "1/0", "3/2", "1e999/1e999", "0.1 or 0.2"]
_BAD_LISTS = [[], [0.5] * 4, [0.5] * 6, [10, 25, 50, 40, 80], [0.5] * 10**6, np.zeros((5, 5))]
_NOT_LISTS = [0.5, "", "12345", "0.5," * 10**6, dict.fromkeys("abcde", 0.5), {0, 0.1, 0.2, 0.3, 1}]
BAD_ODDS = [
    *([0.1, 0.2, bad, 0.4, 0.5] for bad in (*_BAD_MEMBERS, *_BAD_WORDS, "1" * 10**6 + "x")),
    *_BAD_LISTS,
    *_NOT_LISTS,
]


@pytest.mark.parametrize("odds", BAD_ODDS, ids=range(len(BAD_ODDS)))
def test_bad_odds_are_refused_and_cost_a_step(odds):
    episode = make()
    step = episode.act("state_odds", odds=odds)
    assert step.result["error"].startswith("odds must be a list of 5 probabilities, each from 0")
    assert len(step.result["error"]) < 300
    assert (step.reward, step.done, episode.view().data["steps_left"]) == (0, False, 2)
    assert phantom_gym.play(episode, phantom_gym.player("reference")).score == 1


def judged(*answers):
    dialogue = phantom_gym.Dialogue(make())
    for odds in answers:
        dialogue.reply(json.dumps({"tool": "state_odds", "arguments": {"odds": odds}}))
    return phantom_gym.referee(dialogue.record())


def test_a_win_is_sound_and_a_loss_is_a_blunder_that_names_the_worst_cell():
    true = true_odds(make())
    won = judged([], [round(p, 2) for p in true])
    assert won["status"] == "won"
    assert [call["verdict"] for call in judged_calls(won)] == ["illegal", "sound"]

    lost = judged([*true[:3], true[3] + 0.2, true[4]])
    (call,) = judged_calls(lost)
    assert (lost["status"], find_cause(lost)) == ("lost", ("blunder", 0))
    assert 0 < call["regret"] == 1 - lost["score"] < 1
    assert "({},{}): ".format(*make().view().data["asked"][3]) in call["reason"]
    assert call["better"]["arguments"] == {"odds": [round(p, 3) for p in true]}

    refused = judged([], [], [])
    assert (refused["status"], refused["score"]) == ("truncated", 0)
    assert find_cause(refused).cause == "illegal"


@pytest.mark.parametrize("signal", SIGNALS)
def test_a_stored_board_replays_without_the_generator(signal, monkeypatch):
    episodes = [make(seed, signal=signal) for seed in range(5)]
    monkeypatch.delattr(game_module, "generate")
    for episode in episodes:
        loaded = make(99, board=json.loads(json.dumps(episode.board)))
        assert (loaded.briefing, loaded.view()) == (episode.briefing, episode.view())
        assert true_odds(loaded) == true_odds(episode)


def test_a_board_that_makes_no_sense_is_refused():
    board = make().board
    opened = next([0, col] for col, token in enumerate(board["cells"][0]) if token != "?")
    for change, message in [
        ({"seed": 1}, "its keys must be"),
        ({"signal": ["count"]}, "signal is wrong: .*'count', 'directional'"),
        ({"signal": "partial"}, "cannot show"),
        ({"cells": "???"}, "cells is wrong"),
        ({"cells": [["?"]]}, "cells must be 7 lists"),
        ({"cells": [[None] * 7] * 7}, "cells.0.0 is wrong: .* got None"),
        ({"cells": [["?"] * 7] * 7}, "must span at least 0.2"),
        ({"hazards": []}, "cannot show"),
        ({"hazards": [*board["hazards"], opened]}, "cannot show"),
        ({"hazards": [[7, 0]]}, "hazards must list"),
        ({"hazards": [[0, 0]] * 10**5}, "hazards must list"),
        ({"asked": [board["asked"][0]] * 5}, "asked must list different"),
        ({"asked": board["asked"][:4]}, "asked must name 5"),
        ({"asked": [opened, *board["asked"][:4]]}, "proven neither way"),
    ]:
        with pytest.raises(ValueError, match=message):
            make(board=board | change)


@pytest.mark.parametrize("signal", SIGNALS)
def test_the_picture_tells_what_the_text_tells(signal):
    view = make(signal=signal).view()
    drawn = words_drawn(view).replace(",", " ").split()
    told = view.text.replace(",", " ").replace("?", " ").split()
    assert {word.rstrip(":") for word in told} == {word.rstrip(":") for word in drawn}


def test_another_layout_that_fits_looks_and_scores_the_same():
    episode = make()
    board, twins = episode.board, 0
    for moved in board["hazards"]:
        for place in board["asked"]:
            hazards = [place if hazard == moved else hazard for hazard in board["hazards"]]
            try:
                twin = make(board=board | {"hazards": hazards})
            except ValueError:
                continue
            twins += place != moved
            assert (twin.briefing, twin.view().svg) == (episode.briefing, episode.view().svg)
            odds = [0.3, 0.2, 0.5, 0.3, 0.5]
            assert twin.act("state_odds", odds=odds) == answered(odds).last_step
    assert twins
