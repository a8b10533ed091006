"""The facts out of view that a move rests on, and those that show a mistake."""

from collections.abc import Callable, Sequence
from functools import cache

from phantom_gym.core.facts import Fact, fewest
from phantom_gym.core.tools import Action
from phantom_gym.games.phantom.judge import CELL_TOOLS, assess, misjudged_cell
from phantom_gym.games.phantom.rules.grid import mask_of, members
from phantom_gym.games.phantom.rules.moves import cell_at, named_hazards
from phantom_gym.games.phantom.rules.signals import clues
from phantom_gym.games.phantom.rules.state import COVERED, HIT, ITEM
from phantom_gym.games.phantom.solver.deduction import Deduction
from phantom_gym.games.phantom.solver.frontier import unless_too_hard
from phantom_gym.games.phantom.solver.knowledge import DECOY, GridKnowledge

Test = Callable[[GridKnowledge], bool]
"""Whether a part of what is known shows something that the whole does."""

_WORDS = {
    "hazard": "a hazard",
    "key": "a key",
    HIT: "an uncovered hazard",
    ITEM: "an item that looks like a key",
    DECOY: "a decoy",
    COVERED: "covered, with no item",
}


def fact_in_words(fact: Fact, /) -> str:
    return _WORDS.get(fact.content) or f"safe with signal {fact.content}"


def needed_facts(
    known: GridKnowledge, sound: Action | None, mistake: Action | None, /
) -> Sequence[Fact]:
    """The fewest facts with which both moves keep their verdicts.

    Where a mistake is wrong about a cell for certain, the facts must show that too, even if the
    view alone shows that it was a gamble. That cell's own fact comes first, if it has one.
    """
    hidden = known.live & ~known.in_view
    if not hidden or (sound and mistake is None and _is_plainly_safe(known, sound)):
        return ()
    grid, moves = known.grid, [move for move in (sound, mistake) if move is not None]
    near = mask_of(cell_at(grid, **move.arguments) for move in moves if move.tool in CELL_TOOLS)
    misjudged, own = None if mistake is None else misjudged_cell(known, mistake), 0
    if misjudged is not None:
        near |= 1 << misjudged
        own = hidden & 1 << misjudged if misjudged in {*known.flashes, *known.items} else 0
    # What proves the answer decides every cell, and so every move.
    answers = sound and sound.tool == "submit_solution" and not known.setting.keys
    answer = sound if sound and answers and assess(known, sound).verdict == "sound" else None
    if answer is not None:
        # An answer may pass over uncovered cells, and looks wrong to whoever forgot them.
        named = named_hazards(known.setting, answer.arguments, known.pending, known.flags)
        own |= hidden & (known.opened & named | known.hit & ~named)
    start = known.view_alone().with_facts_of(known, own) if own else known.view_alone()
    cells, left, near = [], hidden & ~own, near or grid.all
    while left:  # The nearest come first.
        cells += members(left & near)
        left, near = left & ~near, grid.grow(near)
    if answer is not None:
        found = _fewest_that_settle(known, start, cells)
    else:
        tests = [] if misjudged is None else [_decides(misjudged)]
        tests += [_keeps_verdict(known, move) for move in moves]
        found = _fewest_that_pass(known, start, cells, tests)
    return [known.fact(cell) for cell in (*members(own), *found)]


def _is_plainly_safe(known: GridKnowledge, move: Action) -> bool:
    """Whether it uncovers a cell beside a 0 in view, as many moves do. That spares the search."""
    view, grid = known.view, known.grid
    if move.tool != "reveal_cell" or view.setting.decoys:
        return False
    beside = grid.around[cell_at(grid, **move.arguments)] & view.opened
    return any(view.cells[cell] == "0" for cell in members(beside))


def _keeps_verdict(known: GridKnowledge, move: Action) -> Test:
    verdict = assess(known, move).verdict
    if verdict == "sound" and move.tool == "reveal_cell":
        cell = cell_at(known.grid, **move.arguments)
        return lambda part: part.is_harmless(cell)
    return lambda part: assess(part, move).verdict == verdict


def _decides(cell: int) -> Test:
    bit = 1 << cell
    return lambda part: bool(bit & ~part.deduction.undecided or bit & sum(part.deduction.proof))


def _fewest_that_settle(known: GridKnowledge, start: GridKnowledge, cells: list[int]) -> list[int]:
    """The fewest cells whose facts leave only one layout."""
    layout, grid = known.deduction.proof[1], known.grid
    told = {cell: clues(grid, cell, known.fact(cell).content) for cell in members(known.heard)}

    def adding(part: Deduction, more: Sequence[int]) -> Deduction:
        mask, said = mask_of(more), [clue for cell in more for clue in told.get(cell, ())]
        return part.given(mask & ~layout, mask & layout, said)

    def is_enough(part: Deduction) -> bool:
        return not part.admits_a_swap(layout) and bool(unless_too_hard(lambda: part.is_settled))

    # A signal beside no hazard settles nine cells by itself, so those are kept first.
    cells = sorted(cells, key=lambda cell: cell not in told or bool(grid.around[cell] & layout))
    return fewest(cells, is_enough, start.deduction, adding)


def _fewest_that_pass(
    known: GridKnowledge, start: GridKnowledge, cells: list[int], tests: Sequence[Test]
) -> list[int]:
    """The fewest cells whose facts pass the tests."""
    is_open = not known.setting.keys and not unless_too_hard(lambda: known.answer_is_proven)

    @cache
    def is_enough(taken: int) -> bool:
        part = start.with_facts_of(known, taken) if taken else start
        if is_open:  # Fewer facts cannot settle it either, which spares a solve.
            part.deduction.is_settled = False
        return all(unless_too_hard(test, part) for test in tests)

    size = 0
    while size < len(cells) and not is_enough(mask_of(cells[:size])):
        size = 2 * size + 1
    cells = cells[:size]
    # A verdict can come and go as facts are added, so one pass may leave some to spare.
    while (fewer := fewest(cells, is_enough, 0, lambda old, new: old | mask_of(new))) != cells:
        cells = fewer
    return cells
