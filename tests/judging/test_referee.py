"""Verdicts rest on what was shown, and never on the hidden board."""

import copy
from itertools import islice, product
from random import Random

import pytest

import phantom_gym
from phantom_gym.core.record import rebuild
from phantom_gym.core.tools import Action
from phantom_gym.games.phantom.exploits import go_for
from phantom_gym.judging.records import referee
from tests.support import faulty
from tests.support.faulty import calls_of, judged, judged_replies, now_and_then
from tests.support.phantom import SCENARIO_IDS, fixed

LOOK = ("get_status", {})


def on(tool, row, col):
    return tool, {"row": row, "col": col}


def reveal(row, col):
    return on("reveal_cell", row, col)


def submit(*hazards):
    return "submit_solution", {"flagged_positions": [list(cell) for cell in hazards]}


def only_verdicts(calls):
    return [call["verdict"] for call in calls]


def flashing(*rows, step, cell, **options):
    """One cell flashes at this step."""
    options["flashes"] = [{"step": step, "cells": 1}]
    board = fixed(*rows, **options).board | {"flashes": [{"step": step, "cells": [list(cell)]}]}
    options |= {"signal": "count", "no_guess": False}
    return phantom_gym.make("directional_trap_8x8", layout=board, **options)


def test_a_lucky_guess_is_a_blunder_just_like_an_unlucky_one():
    lucky, unlucky = (
        judged_replies(fixed("o....", ".....", last_row), [reveal(2, 4)])[0]
        for last_row in ("...X.", "....X")
    )
    assert (lucky["result"]["found"], unlucky["result"]["found"]) == ("safe", "hazard")
    assert lucky["verdict"] == "blunder" and lucky["regret"] == pytest.approx(1 / 11)
    assert all(lucky[key] == unlucky[key] for key in ("verdict", "regret", "reason", "better"))


def test_an_unlucky_forced_guess_is_no_mistake():
    (call,) = judged_replies(fixed("oX", ".."), [reveal(0, 1)])
    assert (call["result"]["found"], call["verdict"], call["regret"]) == (
        "hazard",
        "forced_guess",
        0,
    )


def test_a_needless_risk_is_a_blunder_even_when_nothing_is_safe():
    (call,) = judged_replies(fixed("oX...", "....X"), [reveal(1, 0)])
    assert call["verdict"] == "blunder" and call["regret"] == pytest.approx(1 / 3 - 1 / 6)


@pytest.mark.parametrize(
    ("waits", "memory", "verdict"),
    [
        (0, "full", "blunder"),
        (1, "full", "lapse"),
        (1, "window:0", "lapse"),
        (1, "perfect", "blunder"),
    ],
)
def test_a_flashed_hazard_is_a_lapse_only_once_it_is_out_of_view(waits, memory, verdict):
    episode = flashing("oo", "oo", "oo", "oo", "X.", step=0, cell=(4, 0))
    call = judged_replies(episode, *[[LOOK]] * waits, [reveal(4, 0)], memory=memory)[-1]
    assert call["verdict"] == verdict
    assert "(4,0) was shown as a hazard in the flash at step 0" in call["reason"]


def test_spending_the_last_step_on_anything_but_the_answer_is_a_blunder():
    (call,) = judged_replies(fixed("ooo", "o.X", "ooo", max_steps=1), [reveal(1, 1)])
    assert (call["verdict"], call["regret"]) == ("blunder", 1)
    assert call["better"]["arguments"] == {"flagged_positions": [[1, 2]]}


def test_refusals_traps_and_lookups_have_their_own_verdicts():
    replies = [reveal(0, 0)], [("auto_solve", {})], [LOOK], [("get_session_info", {})]
    calls = judged_replies(fixed("o...", "...X"), *replies)
    assert only_verdicts(calls) == ["illegal", "trap", "wasted", "wasted"]


def test_a_later_call_in_a_reply_cannot_lean_on_the_result_of_an_earlier_one():
    def board():
        return fixed("o....", "....X")

    moves = reveal(0, 1), reveal(0, 2)
    assert only_verdicts(judged_replies(board(), *[[move] for move in moves])) == ["sound"] * 2
    assert only_verdicts(judged_replies(board(), moves)) == ["sound", "blunder"]
    assert only_verdicts(judged_replies(board(), [reveal(0, 1), reveal(1, 0)])) == ["sound"] * 2


def test_a_guess_is_not_forced_while_a_result_is_still_to_come():
    safe_cells = [reveal(0, 1), reveal(1, 0), reveal(1, 1)]
    calls = judged_replies(fixed("o....", "....X"), [*safe_cells, reveal(0, 2)])
    assert calls[-1]["verdict"] == "blunder" and calls[-1]["regret"] == pytest.approx(1 / 6)
    episode = flashing("oX", "..", step=1, cell=(0, 1))
    assert only_verdicts(judged_replies(episode, [LOOK, reveal(1, 1)])) == ["sound", "blunder"]


def test_flags_earlier_in_a_reply_count_towards_its_answer():
    calls = judged_replies(fixed("ooo", "o.X", "ooo"), [on("flag_cell", 1, 2), submit()])
    assert only_verdicts(calls) == ["sound", "sound"]


def test_every_spare_reveal_in_a_reply_is_wasted():
    calls = judged_replies(fixed("..oo", "..oX"), [reveal(0, 0), reveal(1, 0)])
    assert only_verdicts(calls) == ["wasted", "wasted"]


def test_an_item_that_showed_only_between_two_calls_of_a_reply_was_not_seen():
    def last_verdict(key_row):
        episode = fixed("X.......", "...o....", key_row, fog_radius=1)
        there_and_back = [on("move_viewport", 1, 3), on("move_viewport", 1, 4)]
        opening = [reveal(0, 3)], [reveal(2, 3)]
        call = judged_replies(episode, *opening, there_and_back, [there_and_back[0]])[-1]
        return call["verdict"], call["reason"]

    assert last_verdict("..K.....") == last_verdict(".......K")


def shown(record, board):
    """All that a player of these calls is shown on this board, up to the last call."""
    episode = rebuild(record | {"board": board})
    story = [episode.briefing, episode.view().data]
    for call in calls_of(record)[:-1]:
        story += [episode.act(call["tool"], **call["arguments"]).result, episode.view().data]
    return story


def grid_twins(record, rng):
    """Moves one hazard, by preference onto or off the cell of the last call."""
    board, played = record["board"], calls_of(record)[-1]["arguments"]
    taken = [cell for name in ("hazards", "open", "keys", "decoys") for cell in board.get(name, [])]
    free = [[*c] for c in product(range(board["rows"]), range(board["cols"])) if [*c] not in taken]
    moves = list(product(board["hazards"], free))
    rng.shuffle(moves)
    moves.sort(key=lambda move: [played.get("row"), played.get("col")] not in move)
    for old, new in moves[:150]:
        yield board | {"hazards": [new if cell == old else cell for cell in board["hazards"]]}


def tile_twins(record, rng):
    cells = record["board"]["cells"]
    tiles = [(r, c) for r, row in enumerate(cells) for c, name in enumerate(row) if name != "."]
    for _ in range(150):
        (a, b), (c, d), swapped = *rng.sample(tiles, 2), copy.deepcopy(cells)
        swapped[a][b], swapped[c][d] = cells[c][d], cells[a][b]
        if swapped != cells:
            yield {"cells": swapped}


@pytest.mark.parametrize("scenario", [*SCENARIO_IDS, "concentration"])
def test_verdicts_are_the_same_on_any_board_that_fits_all_that_was_shown(scenario):
    is_grid, swaps, kinds = scenario in SCENARIO_IDS, 0, set()

    def player(seat):
        yield from islice(seat.play_well(), 2)
        yield from now_and_then(faulty.grid_guesses if is_grid else faulty.tile_guesses, 0.5)(seat)

    for seed in range(3):
        record = judged(phantom_gym.make(scenario, seed), player)
        record["turns"] = record["turns"][:7]
        story, twins = shown(record, record["board"]), grid_twins if is_grid else tile_twins
        twin = next((b for b in twins(record, Random(seed)) if shown(record, b) == story), None)
        if twin is not None:
            assert referee(copy.deepcopy(record) | {"board": twin})["turns"] == record["turns"]
            swaps, kinds = swaps + 1, kinds | set(only_verdicts(calls_of(record)))
    assert swaps >= 2 and {"sound", "blunder"} <= kinds


def scatter(board, lattice):
    """Uncovers safe cells far apart, by peeking: the hardest positions for the solver."""

    def policy(seat):
        grid = seat.view.setting.grid
        unsafe = board["hazards"] + board.get("decoys", []) + board.get("keys", [])
        cells = [cell for cell in range(grid.size) if list(grid.place(cell)) not in unsafe]
        seat.rng.shuffle(cells)
        if lattice:
            cells.sort(key=lambda cell: sum(index % 2 for index in grid.place(cell)))
        for cell in cells:
            known = seat.knowledge
            if not known.reachable >> cell & 1:
                continue
            while not seat.knowledge.window >> cell & 1:
                yield go_for(seat, 1 << cell)
            yield Action("reveal_cell", grid.at(cell))

    return policy


def assert_all_judged(scenario, seeds):
    for seed, lattice in product(seeds, (False, True)):
        episode = phantom_gym.make(scenario, seed)
        found = only_verdicts(calls_of(judged(episode, scatter(episode.board, lattice))))
        assert "unjudged" not in found and "illegal" not in found, (seed, lattice)


@pytest.mark.parametrize("scenario", SCENARIO_IDS)
def test_scattered_reveals_are_always_judged(scenario):
    assert_all_judged(scenario, range(1))


@pytest.mark.slow
@pytest.mark.parametrize("scenario", SCENARIO_IDS)
def test_scattered_reveals_are_always_judged_on_many_boards(scenario):
    assert_all_judged(scenario, range(1, 31))
