"""The facts out of view that a move rests on, and those that show a mistake."""

from collections.abc import Callable, Sequence

from phantom_gym.core.facts import Fact
from phantom_gym.core.tools import Action
from phantom_gym.games.phantom.judging.judge import assess, misjudged_cell
from phantom_gym.games.phantom.rules.grid import mask_of, members
from phantom_gym.games.phantom.rules.state import COVERED, HIT, ITEM
from phantom_gym.games.phantom.solver.frontier import TooHard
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
    if not hidden:
        return ()
    moves = [move for move in (sound, mistake) if move is not None]
    tests, own = [_keeps_verdict(known, move) for move in moves], 0
    cell = None if mistake is None else misjudged_cell(known, mistake)
    if cell is not None:
        tests.insert(0, _decides(known, cell))
        own = hidden & 1 << cell if cell in known.flashes or cell in known.items else 0
    alone = known.view_alone()
    search = _Search(known, alone.reminded(known, own) if own else alone, tests)
    found = search.fewest(_nearest_first(known, hidden & ~own, moves, cell))
    return [known.fact(cell) for cell in (*members(own), *found)]


def _keeps_verdict(known: GridKnowledge, move: Action) -> Test:
    verdict = assess(known, move).verdict
    if verdict == "sound" and move.tool == "submit_solution" and not known.view.setting.keys:
        layout = known.deduction.proof[1]  # Most parts admit a second layout without a solve.
        return lambda part: not part.deduction.admits_a_swap(layout) and part.answer_is_proven
    if verdict == "sound" and move.tool == "reveal_cell":
        cell = move.arguments["row"] * known.view.setting.grid.cols + move.arguments["col"]
        return lambda part: part.is_harmless(cell)
    return lambda part: assess(part, move).verdict == verdict


def _decides(known: GridKnowledge, cell: int) -> Test:
    """Whether the cell is known as what it is: a decoy, a hazard, or safe."""
    bit = 1 << cell

    def decides(part: GridKnowledge) -> bool:
        deduction = part.deduction
        return bool(bit & ~deduction.undecided or bit & sum(deduction.proof))

    return decides


def _nearest_first(
    known: GridKnowledge, cells: int, moves: Sequence[Action], misjudged: int | None
) -> list[int]:
    """The cells, by their distance from those that the moves are about."""
    grid, ordered = known.view.setting.grid, []
    named = [
        m.arguments["row"] * grid.cols + m.arguments["col"] for m in moves if "row" in m.arguments
    ]
    near = mask_of(named if misjudged is None else [*named, misjudged]) or grid.all
    while cells:
        ordered += members(cells & near)
        cells, near = cells & ~near, grid.grow(near)
    return ordered


class _Search:
    """Finds cells whose facts pass the tests, with none to spare."""

    def __init__(self, known: GridKnowledge, start: GridKnowledge, tests: Sequence[Test]) -> None:
        self._known, self._start, self._tests = known, start, tests
        self._passed: dict[int, bool] = {}

    def fewest(self, cells: list[int]) -> list[int]:
        size, part, taken = 0, self._start, 0
        while not self._passes(part, taken) and size < len(cells):
            more = mask_of(cells[size : 2 * size + 1])
            size, part, taken = 2 * size + 1, part.reminded(self._known, more), taken | more
        cells = cells[:size]
        # A verdict can come and go as facts are added, so one pass may leave some to spare.
        while cells and (fewer := self._thinned(self._start, 0, cells)) != cells:
            cells = fewer
        return cells

    def _thinned(self, part: GridKnowledge, taken: int, cells: list[int]) -> list[int]:
        """Drops cells, the last first, while the rest pass together with those taken."""
        if self._passes(part, taken):
            return []
        if len(cells) == 1:
            return cells
        first, second = cells[: len(cells) // 2], cells[len(cells) // 2 :]
        later = self._thinned(*self._adding(part, taken, first), second)
        return self._thinned(*self._adding(part, taken, later), first) + later

    def _adding(
        self, part: GridKnowledge, taken: int, cells: list[int]
    ) -> tuple[GridKnowledge, int]:
        more = mask_of(cells)
        return part.reminded(self._known, more) if more else part, taken | more

    def _passes(self, part: GridKnowledge, taken: int) -> bool:
        if taken not in self._passed:
            try:
                self._passed[taken] = all(test(part) for test in self._tests)
            except TooHard:
                self._passed[taken] = False
        return self._passed[taken]
