"""Small fixed boards of Phantom Grid."""

from dataclasses import replace

import phantom_gym
from phantom_gym.core.registry import configure, find_scenario
from phantom_gym.games.phantom.boards.frozen_policy import certifying_action
from phantom_gym.games.phantom.rules.options import SCENARIOS
from phantom_gym.games.phantom.solver.knowledge import GridKnowledge

SCENARIO_IDS = [scenario.id for scenario in SCENARIOS]
MEMORY_SCENARIOS = ["flash_fade_minefield_7x7", "delayed_recall_keys_8x8"]


def fixed(*rows, **options):
    """An uncertified game on these rows: X is a hazard, o open, K a key and D a decoy."""
    goal = "keys" if any("K" in row for row in rows) else "flag"
    options = {"signal": "count", "goal": goal, "no_guess": False, **options}
    return phantom_gym.make("directional_trap_8x8", layout=list(rows), **options)


def reference_moves(episode):
    """Yields each step as the reference plays the episode out."""
    player, result = phantom_gym.player("reference"), None
    player.begin(episode.briefing, episode.tools)
    while not episode.done:
        tool, arguments = player.act(episode.view(), result)
        step = episode.act(tool, **arguments)
        result = step.result
        yield step


def enlarged(name, side):
    """Options for a square board with the scenario's density. Under fog, no more cells can open."""
    recipe = configure(find_scenario(name), {}).options
    growth = side**2 / recipe.grid.size
    opened = recipe.open if recipe.fog_radius else round(recipe.open * growth)
    return {"rows": side, "cols": side, "hazards": round(recipe.hazards * growth), "open": opened}


def assert_reference_wins_at_par(episode):
    """Par counts the certifying policy's steps. The reference may take fewer, but never more."""
    steps = certifying_steps_from_views(episode.fork())
    outcome = phantom_gym.play(episode, phantom_gym.player("reference"))
    recipe, played = episode.game.options, outcome.metrics
    assert (outcome.won, played["lives_lost"], played["guess_avoidance"]) == (True, 0, 1)
    assert played["par"] == steps + recipe.hazards * (recipe.goal == "flag")
    assert played["steps"] <= steps
    assert 3 * played["par"] <= 2 * recipe.max_steps
    return played


def certifying_steps_from_views(episode):
    known = GridKnowledge.of(episode.view())
    while not episode.done:
        tool, arguments = certifying_action(known)
        result = episode.act(tool, **arguments).result
        known = known.after(episode.view(), result)
    assert episode.status == "won"
    return len(episode.steps)


def wins_without_keeping_flashes(episode, while_it_shows):
    while not episode.done:
        view = episode.view() if while_it_shows else replace(episode.view(), flashes=())
        action = certifying_action(GridKnowledge.of(view))
        if action is None:
            return False
        episode.act(action.tool, **action.arguments)
    return True
