"""Facts: what a game showed about single cells, and the fewest of them that a move rests on."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

T = TypeVar("T")

Cell = tuple[int, int]
"""A row and a column."""


class Fact(NamedTuple):
    """What the game showed about one cell: a picture, a hole, a signal, a flash, an item."""

    cell: Cell
    """The cell's row and column."""
    content: str
    """The cell's token in `view.data["cells"]`, at the time when it was shown."""
    in_view: bool = False
    """Whether the current view shows it."""


class SummaryForm(Protocol):
    """How a game's facts are written in a summary, so that it can be graded with no model."""

    instructions: str

    def write(self, facts: Sequence[Fact]) -> str: ...

    def share(self, summary: str, wanted: str, allowed: str) -> float:
        """The share of `wanted` that it keeps, less its claims that are in neither text."""


def cell_name(cell: Cell) -> str:
    return f"({cell[0]},{cell[1]})"


def fewest(
    items: Sequence[T],
    is_enough: Callable[[Any], bool],
    start: Any = (),
    adding: Callable[[Any, Sequence[T]], Any] = lambda part, more: [*part, *more],
) -> list[T]:
    """Some items that are enough when added to `start`, with none to spare. It prefers early ones.

    All of them together must be enough. For k items out of n it asks about k log(n / k) times, and
    builds each part on an earlier one, which lets a solver use its work again.
    """

    def search(part: Any, rest: Sequence[T], may_do: bool) -> list[T]:
        if may_do and is_enough(part):
            return []
        if len(rest) <= 1:
            return list(rest)
        first, second = rest[: len(rest) // 2], rest[len(rest) // 2 :]
        later = search(adding(part, first), second, True)
        return search(adding(part, later) if later else part, first, bool(later)) + later

    return search(start, items, True)
