import pytest

import phantom_gym
from tests.support.game_checks import assert_reply_case, reply_cases, words_drawn
from tests.support.golden import assert_golden, playthrough

NAME = "concentration"
CELLS = [["owl", "fox", "bell"], ["fox", "bell", "owl"]]


def table(*flips, cells=CELLS, **options):
    episode = phantom_gym.make(NAME, board={"cells": cells}, pairs=3, **options)
    for row, col in flips:
        episode.act("flip", row=row, col=col)
    return episode


@pytest.mark.parametrize("options", [{}, {"show_mismatch": False}, {"pairs": 2}, {"pairs": 7}])
def test_keeps_the_contract(options):
    phantom_gym.check_game(NAME, **options)


def test_golden_playthroughs():
    assert_golden(NAME, playthrough(NAME, 0))
    assert_golden(f"{NAME}-strict", playthrough(NAME, 1, pairs=6, show_mismatch=False))


@pytest.mark.parametrize("case", reply_cases(NAME))
def test_shared_reply_cases(case):
    assert_reply_case(case)


@pytest.mark.parametrize(
    ("reply", "memory", "played"),
    [
        ('{"row": 0, "col": 1}', "full", True),
        ('[{"ROW": 0.0, "Col": 1, "notes": {"a": 1}}]', None, True),
        ('{"row": 0, "col": 1, "notes": null}', None, False),
        ('{"row": 0, "notes": ""}', None, False),
        ('{"row": true, "col": 1, "notes": ""}', None, False),
        ('[{"row": 0, "col": 1}, {"row": 0, "col": 2}]', "full", False),
    ],
)
def test_other_replies(reply, memory, played):
    dialogue = phantom_gym.Dialogue(phantom_gym.make(NAME), memory)
    dialogue.reply(reply)
    assert [step.arguments for step in dialogue.episode.steps] == [{"row": 0, "col": 1}] * played


def test_a_first_flip_stays_up_and_a_match_clears_both():
    assert table((0, 0)).view().data["cells"] == [["owl", "?", "?"], ["?", "?", "?"]]
    data = table((0, 0), (1, 2)).view().data
    assert (data["cells"], data["points"]) == ([["-", "?", "?"], ["?", "?", "-"]], 100)


def test_a_mismatch_is_named_until_the_next_accepted_flip():
    named = [{"row": 0, "col": 0, "picture": "owl"}, {"row": 0, "col": 1, "picture": "fox"}]
    view = table((0, 0), (0, 1), (9, 9)).view()
    assert view.data["last"] == named and view.data["cells"] == [["?"] * 3] * 2
    assert "(0,0) owl and (0,1) fox" in view.text and "(0,0) owl and (0,1) fox" in words_drawn(view)
    later = table((0, 0), (0, 1), (0, 2)).view()
    assert "owl" not in later.text + later.svg + str(later.data)


def test_boards_that_look_alike_give_the_same_bytes_in_the_strict_form():
    def everything_shown(cells):
        episode = table((0, 0), (0, 1), (0, 1.5), cells=cells, show_mismatch=False)
        view = episode.view()
        return episode.briefing, episode.steps, view.text, view.data, view.svg

    other = [["owl", "bell", "owl"], ["fox", "fox", "bell"]]
    assert everything_shown(CELLS) == everything_shown(other)
    assert "owl" not in str(everything_shown(CELLS)[2:])


def test_rejected_flips_are_counted_apart_and_cost_the_turn():
    episode = table((0, 0), (1, 2), (0, 1), (0, 0), (0, 1), (-1, 0), ("x", 0))
    assert [step.ok for step in episode.steps] == [True] * 3 + [False] * 4
    assert episode.outcome().metrics == {
        "pairs_cleared": 1,
        "points": 100,
        "reflips": 0,
        "rejected_actions": 4,
        "turns": 7,
    }
    assert episode.view().data["cells"][0][1] == "fox"


@pytest.mark.parametrize(
    ("later", "show_mismatch", "reflips"),
    [
        ([(0, 0), (0, 1)], True, 2),
        ([(0, 0), (0, 1)], False, 1),
        ([(0, 0), (1, 2)], True, 0),
        ([(0, 2), (0, 1)], True, 1),
        ([(0, 0)], True, 1),
    ],
)
def test_reflips_are_flips_of_seen_tiles_outside_a_match(later, show_mismatch, reflips):
    episode = table((0, 0), (0, 1), *later, show_mismatch=show_mismatch)
    assert episode.outcome().metrics["reflips"] == reflips


@pytest.mark.parametrize(("show_mismatch", "allowance"), [(True, 12), (False, 18)])
def test_the_score_counts_every_turn_of_an_unfinished_game(show_mismatch, allowance):
    quitter = table((0, 0), (1, 2), show_mismatch=show_mismatch)
    quitter.stop()
    assert quitter.outcome().score == pytest.approx(allowance / 22 / 3)
    clearing = (0, 0), (1, 2), (0, 1), (1, 0), (0, 2), (1, 1)
    slow = table(*[(9, 9)] * 14, *clearing, show_mismatch=show_mismatch).outcome()
    assert slow.won and slow.score == slow.reward == allowance / 20


def test_the_largest_table():
    episode = phantom_gym.make(NAME, pairs=200)
    assert len({picture for row in episode.board["cells"] for picture in row}) == 200
    assert phantom_gym.make(NAME, board=episode.board, pairs=200).board == episode.board
    assert episode.view().data["steps_left"] == 1455
    assert max(episode.view().drawing()[:2]) < 1400
    assert len({len(line) for line in episode.view().text.splitlines()[:21]}) == 1


def test_the_truth_shows_every_picture():
    episode = table((0, 0), (1, 2), (0, 1))
    truth = episode.game.truth(episode.state)
    assert truth.text.splitlines()[2].split() == ["1", "[fox]", "[bell]", "-owl-"]
    assert words_drawn(truth).count("bell") == words_drawn(truth).count("owl") == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pairs": 201}, "pairs must be a whole number from 2 to 200"),
        ({"pairs": 2.5}, "pairs must be a whole number from 2 to 200"),
        ({"show_mismatch": "no"}, "show_mismatch must be true or false"),
        ({"board": {"cells": CELLS}}, "6 tiles, but the option pairs is 11"),
        ({"board": {"cells": ["ab"]}}, "cells.0 is wrong: .* array"),
        ({"pairs": 2, "board": {"cells": [["a", "a", "b", "b"]]}}, "must lie on the pattern"),
        ({"pairs": 2, "board": {"cells": [["a", "a"], ["a", "b"]]}}, "a is on 3"),
        ({"pairs": 2, "board": {"cells": [["a", "a"], [[], "a"]]}}, "cells.1.0 is wrong"),
        ({"pairs": 2, "board": {"cells": [["a", "a"], ["<b>", "<b>"]]}}, "1 to 6 letters"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        phantom_gym.make(NAME, **options)
