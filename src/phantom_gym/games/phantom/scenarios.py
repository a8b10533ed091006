"""The ten built-in recipes. Run `phantom-gym audit` after changing one."""

from typing import Any

from phantom_gym.core.scenario import Scenario
from phantom_gym.games.phantom.rules.view import PhantomView


def _scenario(name: str, family: str, description: str, **options: Any) -> Scenario:
    words, size = name.rsplit("_", 1)
    rows, cols = map(int, size.split("x"))
    title = words.replace("_", " ").title()
    recipe = {"rows": rows, "cols": cols, **options}
    return Scenario(name, PhantomView.game, title, description, family, recipe)


# fmt: off
SCENARIOS = (
    _scenario(
        "directional_trap_8x8", "hidden grid",
        "Signals name the sides that hold a hazard, never how many.",
        hazards=12, signal="directional", open=6, max_steps=64,
    ),
    _scenario(
        "ambiguous_cluster_10x10", "hidden grid",
        "Signals give only a band that the count lies in.",
        hazards=12, signal="range", open=24, max_steps=84,
    ),
    _scenario(
        "partial_intel_9x9", "hidden grid",
        "Each signal reports on two of its four sides.",
        hazards=12, signal="partial", open=16, max_steps=72,
    ),
    _scenario(
        "cascading_deduction_11x11", "hidden grid",
        "A large board of exact counts, with long chains of deduction.",
        hazards=22, open=14, max_steps=128,
    ),
    _scenario(
        "safe_zone_identification_9x9", "hidden grid",
        "Name every covered cell that is safe.",
        hazards=14, open=10, goal="safe", max_steps=76,
    ),
    _scenario(
        "flash_fade_minefield_7x7", "pattern memory",
        "Cells flash once, and a player who forgets them has to guess.",
        hazards=10, open=3, max_steps=58,
        flashes=[{"step": step, "cells": 2} for step in (0, 2)],
    ),
    _scenario(
        "delayed_recall_keys_8x8", "pattern memory",
        "Three keys flash once. Remember their places while you dig to them.",
        hazards=14, open=3, patch=True, goal="keys", keys=3, lives=1, max_steps=64,
        connected=True, item_distance=3,
        flashes=[{"step": step, "cells": 2, "keys": 1} for step in (0, 1, 2)],
    ),
    _scenario(
        "fog_labyrinth_10x10", "fog of war",
        "Find every hazard while seeing only a small window of the board.",
        hazards=14, open=10, fog_radius=2, max_steps=130,
    ),
    _scenario(
        "fog_key_hunt_8x8", "fog of war",
        "Search the fog for three keys, with one life.",
        hazards=20, open=6, goal="keys", keys=3, lives=1, max_steps=72,
        fog_radius=2, item_distance=2,
    ),
    _scenario(
        "decoy_minefield_8x10", "distractor search",
        "Three keys lie among six decoys that differ from them in one feature.",
        hazards=16, open=6, patch=True, goal="keys", keys=3, decoys=6, lives=1, max_steps=76,
        item_distance=2,
    ),
)
# fmt: on
