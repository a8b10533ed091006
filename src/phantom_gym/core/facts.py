"""Facts: what a game showed about single cells, and the fewest of them that a move rests on."""

from collections.abc import Callable, Sequence
from typing import NamedTuple


class Fact(NamedTuple):
    """What the game showed about one cell: a picture, a hole, a signal, a flash, an item."""

    cell: tuple[int, int]
    content: str
    """As the cell's token in `view.data["cells"]` read when it was shown."""
    in_view: bool = False
    """Whether the current view shows it."""


def fewest(facts: Sequence[Fact], are_enough: Callable[[Sequence[Fact]], bool]) -> list[Fact]:
    """Some of the facts that are enough, with none to spare. Earlier ones are preferred.

    All of them together must be enough. For k facts out of n it asks about k log(n / k) times.
    """

    def search(taken: list[Fact], rest: Sequence[Fact], may_do: bool) -> list[Fact]:
        if may_do and are_enough(taken):
            return []
        if len(rest) <= 1:
            return list(rest)
        first, second = rest[: len(rest) // 2], rest[len(rest) // 2 :]
        later = search([*taken, *first], second, True)
        return search([*taken, *later], first, bool(later)) + later

    return search([], facts, True)
