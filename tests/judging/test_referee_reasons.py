"""Each claim in a reason is checked against the transcript, the board or a brute-force count."""

import re
from collections import Counter
from itertools import combinations

import pytest

import phantom_gym
from phantom_gym.judging.replay import replay
from tests.support import faulty
from tests.support.faulty import judged, now_and_then

CELL = r"\((\d+),(\d+)\)"
SMALL = {"rows": 4, "cols": 4, "hazards": 3, "open": 2, "signal": "count", "no_guess": False}


def any_move(seat):
    return [seat.game.random_action(seat.view, seat.rng)]


def check_claims(claims, scenario, fault, seeds, **options):
    """Every claim that is found must hold, and each kind of claim must be found."""
    made = Counter()
    for seed in range(seeds):
        record = judged(phantom_gym.make(scenario, seed, **options), now_and_then(fault, 0.4))
        for moment in replay(record):
            reason = moment.call["reason"]
            assert reason and "\n" not in reason and 0 <= moment.call["regret"] <= 1
            for pattern, holds in claims.items():
                for found in re.finditer(pattern, reason):
                    parts = [int(p) if p.isdigit() else p for p in found.groups()]
                    assert holds(moment, *parts), (seed, moment.turn, reason)
                    made[pattern] += 1
            if better := moment.call["better"]:
                assert moment.before.fork().act(better["tool"], **better["arguments"]).ok
    assert made.keys() == claims.keys()


def risks(moment):
    """Counts the layouts that fit a small board of exact counts."""
    data = moment.before.view().data
    tokens = {(r, c): token for r, row in enumerate(data["cells"]) for c, token in enumerate(row)}
    covered = [cell for cell, token in tokens.items() if token in "?F"]
    hit = tuple(cell for cell, token in tokens.items() if token == "X")
    signals = [(cell, int(token)) for cell, token in tokens.items() if token.isdigit()]
    layouts = [
        layout
        for layout in combinations(covered, data["hazards"] - len(hit))
        if all(
            sum(max(abs(r - row), abs(c - col)) == 1 for r, c in layout + hit) == count
            for (row, col), count in signals
        )
    ]
    return {cell: sum(cell in layout for layout in layouts) / len(layouts) for cell in covered}


def has_risk(moment, row, col, percent):
    return 100 * risks(moment)[row, col] == pytest.approx(float(percent), rel=0.005)


def is_least(moment, percent):
    return 100 * min(risks(moment).values()) == pytest.approx(float(percent), rel=0.005)


def test_proofs_and_risks_agree_with_brute_force():
    claims = {
        rf"{CELL}(?:, which)? was proven safe": lambda m, *cell: risks(m)[cell] == 0,
        rf"{CELL} (?:was proven to be a hazard|is a hazard in every layout)": (
            lambda m, *cell: risks(m)[cell] == 1
        ),
        rf"{CELL} had (?:a risk of )?([\d.]+)%": has_risk,
        rf"{CELL} was a hazard with a chance of ([\d.]+)%": has_risk,
        r"([\d.]+)% was the least risk": is_least,
        r"Nothing was safe": lambda m: min(risks(m).values()) > 0,
        r"answer was (?:already )?proven": lambda m: set(risks(m).values()) <= {0, 1},
        r"answer was not proven": lambda m: not set(risks(m).values()) <= {0, 1},
    }
    check_claims(claims, "directional_trap_8x8", any_move, 40, **SMALL)


def is_safe(moment, row, col):
    board = moment.before.board
    return [row, col] not in board["hazards"] + board.get("decoys", [])


def test_a_cited_flash_was_shown_by_then():
    def flashed_as_hazard(moment, row, col, step):
        board = moment.before.board
        (cells,) = [flash["cells"] for flash in board["flashes"] if flash["step"] == step]
        has_come = step <= moment.before.state.steps
        return has_come and [row, col] in cells and not is_safe(moment, row, col)

    claims = {
        rf"{CELL} was shown as a hazard in the flash at step (\d+)": flashed_as_hazard,
        rf"{CELL} was proven safe": is_safe,
        r"a flash was (?:still )?due": lambda m: m.before.state.steps < 2,
    }
    check_claims(claims, "flash_fade_minefield_7x7", faulty.grid_guesses, 20)


def test_a_cited_decoy_was_in_view_with_those_features():
    def showed(moment, row, col, colour, shape, teeth, key):
        item = {"row": row, "col": col, "colour": colour, "shape": shape, "teeth": teeth}
        is_listed = item | {"kind": None} in moment.before.view().data["items"]
        return is_listed and not is_safe(moment, row, col) and key in moment.before.briefing

    claims = {rf"{CELL} showed as (\w+), (\w+), (\d) teeth, and a key is ([^;]+)": showed}
    check_claims(claims, "decoy_minefield_8x10", faulty.grid_guesses, 30)


def test_a_cell_cited_in_the_fog_is_there():
    def in_fog(moment, row, col):
        return moment.before.view().data["cells"][row][col] == "~"

    claims = {rf"{CELL}, in the fog": in_fog, rf"{CELL}(?:, in the fog,)? was proven safe": is_safe}
    check_claims(claims, "fog_key_hunt_8x8", faulty.grid_guesses, 40)


def after(moment, direction):
    episode = moment.before.fork()
    episode.act("move", direction=direction)
    return episode


def takes(moment, direction, moves):
    episode = after(moment, direction)
    start = episode.state.steps
    won = phantom_gym.play(episode, phantom_gym.player("reference")).won
    return won and episode.state.steps - start == moves


def is_fatal(moment, direction, *cell):
    episode = after(moment, direction)
    return episode.status == "lost" and episode.view().data["position"] == list(cell)


@pytest.mark.parametrize(
    ("scenario", "options"), [("frozen-lake", {}), ("ascii-grid-maze", {"damage_multiplier": 20})]
)
def test_cited_routes_can_be_walked_in_just_that_many_moves(scenario, options):
    claims = {
        r"([A-Z]+) (?:leaves|is on a shortest route:) (\d+) moves? to go": takes,
        rf"([A-Z]+) (?:steps into the hole|loses the last health [a-z ]+) at {CELL}": is_fatal,
    }
    check_claims(claims, scenario, any_move, 8, max_steps=500, **options)


def test_cited_pictures_were_shown():
    def told(moment):
        return " ".join(step.result["message"] for step in moment.before.steps)

    claims = {
        rf"{CELL} had been shown as (\w+)": lambda m, r, c, name: f"({r},{c}) {name} " in told(m),
        rf"{CELL} had not been seen": lambda m, r, c: f"({r},{c})" not in told(m),
        r"nor the other (\w+) had been seen": (
            lambda m, name: len(set(re.findall(rf"{CELL} {name} ", told(m)))) == 1
        ),
    }
    check_claims(claims, "concentration", any_move, 3)
