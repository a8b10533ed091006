"""A player who is shown the picture is told how to read the picture."""

import re

import pytest

import phantom_gym

TEXT_MARKS = re.compile(
    r"col=tile|\br2 starts|\bc5:"
    r"|[?*.-] (?:is|the|a|if) (?:a )?(?:covered|face|it|clear|position|an open)"
    r"|\b[FHPX] is|\bH a hole|as \*|N\+,E-"
)
NO_MARKS = ("ascii-grid-maze", "night-depot")


def rules(name, observation, **options):
    episode = phantom_gym.make(name, **options)
    return phantom_gym.Dialogue(episode, observation=observation).messages()[0]["content"]


@pytest.mark.parametrize("observation", ["svg", "image"])
@pytest.mark.parametrize("name", [n for n in phantom_gym.scenarios() if n not in NO_MARKS])
def test_the_rules_name_no_mark_that_only_the_text_has(name, observation):
    assert TEXT_MARKS.search(rules(name, "text"))
    assert not TEXT_MARKS.search(rules(name, observation))


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("shifting-pairs", "a tick marks a cleared"),
        ("dark-lake", "a dark circle is a hole"),
        ("fading-signals", "a dot is an open cell"),
        ("hazard-odds", "A dark cell is covered"),
        ("night-depot", "under a plan of the bays"),
        ("frozen-lake", "the face is you"),
        ("concentration", "a dark tile is face down"),
        ("flash_fade_minefield_7x7", "a yellow cell is covered"),
        ("fog_key_hunt_8x8", "the blue frame"),
    ],
)
def test_the_rules_explain_the_picture(name, words):
    assert words in rules(name, "image")
    assert words not in rules(name, "text")


def test_a_partial_signal_is_quoted_as_it_is_drawn():
    assert "N+ E- at (3,3)" in rules("hazard-odds", "image", signal="partial")


def test_rules_that_name_no_marks_serve_for_both():
    assert rules("ascii-grid-maze", "image") == rules("ascii-grid-maze", "text")
