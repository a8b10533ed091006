"""Tables and spreadsheets write 40 as 40.0. Every game plays, stores and replays it as 40."""

import json

import pytest

import phantom_gym
from phantom_gym.core.record import rebuild

GRID = {"rows": 5, "cols": 5, "hazards": 3, "open": 4, "max_steps": 40}
RECIPES = [
    ("phantom-grid", GRID),
    ("phantom-grid", GRID | {"hazards": 6, "flashes": [{"step": 0, "cells": 2}], "lives": 2}),
    ("phantom-grid", GRID | {"goal": "keys", "keys": 1, "decoys": 1, "fog_radius": 2}),
    ("phantom-grid", {"layout": {"rows": 2, "cols": 3, "hazards": [[0, 2]]}, "no_guess": False}),
    ("frozen-lake", {"grid_size": 5, "use_memory": 2, "max_steps": 40}),
    ("ascii-grid-maze", {"map_width": 8, "damage_multiplier": 4, "max_steps": 40}),
    ("concentration", {"pairs": 4, "max_steps": 40}),
]


def as_floats(value):
    return json.loads(json.dumps(value), parse_int=float)


def as_text(episode):
    """What is played, stored and replayed. As text, because 40.0 == 40."""
    record = phantom_gym.Dialogue(episode, "own").record()
    shown = [(e.briefing, e.view().text, e.view().data) for e in (episode, rebuild(record))]
    assert shown[0] == shown[1]
    return json.dumps([shown, record["recipe"], record["board"]])


@pytest.mark.parametrize(("game", "recipe"), RECIPES)
def test_in_a_file(game, recipe, tmp_path):
    def played(values):
        path = tmp_path / "scenario.json"
        path.write_text(json.dumps({"format": 1, "game": game} | values))
        return phantom_gym.make(path)

    # The floats go first, so that no game that was cached for the whole numbers can answer.
    assert as_text(played(as_floats(recipe))) == as_text(played(recipe))


@pytest.mark.parametrize(("game", "recipe"), RECIPES)
def test_as_options(game, recipe):
    name = "cascading_deduction_11x11" if game == "phantom-grid" else game
    floats = phantom_gym.make(name, **as_floats(recipe))
    assert as_text(floats) == as_text(phantom_gym.make(name, **recipe))


@pytest.mark.parametrize("name", phantom_gym.scenarios())
def test_in_a_board(name):
    episode = phantom_gym.make(name)
    assert as_text(phantom_gym.make(name, board=as_floats(episode.board))) == as_text(episode)


def test_a_record_that_stored_a_float_budget_replays_with_it():
    record = phantom_gym.Dialogue(phantom_gym.make("directional_trap_8x8", max_steps=41)).record()
    assert "Step 0 of 41 " in rebuild(record | {"recipe": as_floats(record["recipe"])}).view().text


@pytest.mark.parametrize(
    "options", [{"max_steps": 40.5}, {"flashes": [{"step": 0.5, "cells": 1}]}, {"lives": True}]
)
def test_other_numbers_are_refused(options):
    with pytest.raises(ValueError, match=f"Option {next(iter(options))} must be"):
        phantom_gym.make("directional_trap_8x8", **options)
