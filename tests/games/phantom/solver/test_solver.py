import json
from fractions import Fraction
from itertools import combinations
from pathlib import Path
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from phantom_gym.games.phantom.rules.grid import grid_of, mask_of
from phantom_gym.games.phantom.rules.signals import LENSES, clues, signals
from phantom_gym.games.phantom.solver.deduction import Deduction
from phantom_gym.games.phantom.solver.frontier import TooHard

CASES = json.loads((Path(__file__).parents[3] / "cases" / "risks.json").read_text())["cases"]


def deduce(cells, total):
    grid = grid_of(len(cells), len(cells[0]))
    tokens = dict(enumerate(token for row in cells for token in row))
    shown = {cell: token for cell, token in tokens.items() if token not in "?X"}
    hit = mask_of(cell for cell, token in tokens.items() if token == "X")
    told = [clue for cell, token in shown.items() for clue in clues(grid, cell, token)]
    return Deduction(grid.all, total).given(mask_of(shown), hit, told)


def assert_solves(deduction, expected):
    assert {cell: deduction.odds[cell] for cell in expected} == expected
    safe, hazards = deduction.proof
    assert safe & mask_of(expected) == mask_of(c for c, p in expected.items() if p == 0)
    assert hazards & mask_of(expected) == mask_of(c for c, p in expected.items() if p == 1)


@pytest.mark.parametrize("case", CASES)
def test_gives_the_known_probabilities(case):
    risks = enumerate(risk for row in case["risks"] for risk in row)
    expected = {cell: Fraction(risk) for cell, risk in risks if risk is not None}
    assert_solves(deduce(case["cells"], case["hazards"]), expected)


def fits(token, row, col, hazards):
    """The meaning of a signal, written from the rules with no code of the game's."""
    near = [(r - row, c - col) for r, c in hazards if max(abs(r - row), abs(c - col)) == 1]
    if token[0].isdigit():
        return int(token[0]) <= len(near) <= int(token[-1])
    holds = {
        "N": any(r < 0 for r, _ in near),
        "E": any(c > 0 for _, c in near),
        "S": any(r > 0 for r, _ in near),
        "W": any(c < 0 for _, c in near),
    }
    if token[-1] in "+-":
        return bool(near) and all(holds[side] == (sign == "+") for side, sign in token.split(","))
    return token == ",".join(side for side in "NESW" if holds[side])


def position(rng, rows, cols, mode, total, shown):
    grid = grid_of(rows, cols)
    hazards = rng.sample(range(grid.size), total)
    lenses = tuple(rng.choices(LENSES[mode], k=grid.size)) if mode in LENSES else ()
    tokens = signals(grid, mode, mask_of(hazards), lenses)
    cells = ["?"] * grid.size
    for cell in rng.sample(range(grid.size), shown):
        cells[cell] = "X" if cell in hazards else tokens[cell]
    return grid.in_rows(tuple(cells))


@settings(max_examples=250)
@given(
    st.integers(0, 2**32),
    st.integers(2, 4),
    st.integers(3, 5),
    st.sampled_from(["count", "directional", "range", "partial"]),
    st.integers(1, 4),
    st.integers(0, 6),
)
def test_agrees_with_brute_force(seed, rows, cols, mode, total, shown):
    cells = position(Random(seed), rows, cols, mode, total, shown)
    places = {(r, c): token for r, row in enumerate(cells) for c, token in enumerate(row)}
    covered = [place for place, token in places.items() if token == "?"]
    hit = tuple(place for place, token in places.items() if token == "X")
    told = [(token, *place) for place, token in places.items() if token not in "?X"]
    layouts = [
        layout
        for layout in combinations(covered, total - len(hit))
        if all(fits(*signal, layout + hit) for signal in told)
    ]
    expected = {
        r * cols + c: Fraction(sum((r, c) in layout for layout in layouts), len(layouts))
        for r, c in covered
    }
    deduction = deduce(cells, total)
    assert_solves(deduction, expected)
    assert deduction.layouts == len(layouts) and not deduction.impossible
    listed = Random(seed).sample(covered, min(3, len(covered)))
    hits = sum(not set(listed).isdisjoint(layout) for layout in layouts)
    risk = deduction.risk_of(mask_of(r * cols + c for r, c in listed))
    assert risk == Fraction(hits, len(layouts))


@pytest.mark.parametrize("mode", ["count", "directional", "range", "partial"])
def test_odds_add_up_to_the_hazards_on_large_boards(mode):
    deduction = deduce(position(Random(1), 12, 12, mode, 24, 30), 24)
    assert sum(deduction.odds.values()) == 24


def test_odds_add_up_to_the_hazards_on_the_largest_board():
    deduction = deduce(position(Random(1), 40, 40, "count", 272, 214), 272)
    assert sum(deduction.odds.values()) == 272
    assert mask_of(cell for cell, odds in deduction.odds.items() if not odds) == deduction.proof[0]


def test_finds_clues_that_fit_no_layout():
    odd_ring = ((0b0011, 1, 1), (0b0110, 1, 1), (0b0101, 1, 1))
    assert Deduction(0b11111, 2).given(clues=odd_ring).impossible == 0b111
    assert Deduction(0b11111, 5).given(clues=odd_ring[:1]).impossible == 0b11111
    clashing = ((0b011, 0, 0), (0b001, 1, 1))
    assert Deduction(0b111, 1).given(clues=clashing).broken(clashing) == 0b001


def test_gives_up_at_its_work_limit():
    cells = [["1-3" if r % 2 and c % 2 else "?" for c in range(24)] for r in range(24)]
    with pytest.raises(TooHard):
        _ = deduce(cells, 120).proof


@pytest.mark.parametrize("mode", ["count", "directional", "range", "partial"])
def test_the_shortcuts_never_contradict_the_exact_solver(mode):
    by_pairs = swaps = 0
    for seed in range(150):
        deduction = deduce(position(Random(seed), 5, 5, mode, 5, 12), 5)
        safe, hazards = deduction.proof
        assert not deduction.safe_by_pairs & ~safe
        by_pairs += deduction.safe_by_pairs != deduction.safe
        if deduction.admits_a_swap(mask_of(Random(seed).sample(range(25), 5))):
            swaps += 1
            assert hazards.bit_count() < 5
    assert swaps and (by_pairs or mode in ("directional", "partial"))


@pytest.mark.parametrize("mode", ["count", "directional", "range", "partial"])
def test_a_position_is_settled_exactly_when_every_hazard_is_proven(mode):
    settled = []
    for seed in range(300):
        deduction = deduce(position(Random(seed), 6, 8, mode, 8, 12 + seed % 30), 8)
        settled.append(deduction.is_settled)
        assert deduction.is_settled == (deduction.proof[1].bit_count() == 8)
    assert 20 < sum(settled) < 280
