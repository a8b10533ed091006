"""What a perfect memory would hold, and the two usual ways to hold it."""

import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Generic, Self, TypeVar

from phantom_gym.core.facts import Cell, Fact
from phantom_gym.core.results import Result
from phantom_gym.core.tools import Action
from phantom_gym.core.view import View

ViewT = TypeVar("ViewT", bound=View)


class Knowledge(ABC):
    """All that a player has been shown so far. It is immutable: each call gives a new one.

    `Game.knowledge(view)` starts one from any single view. The built-in players, the `perfect`
    memory mode and the referee all use it. A game must write `after` and `recall`.
    """

    __slots__ = ()

    @abstractmethod
    def after(self, view: View, result: Result) -> Self:
        """Returns the knowledge after a call, given its `result` and the `view` that followed."""

    def after_unseen(self, view: View, result: Result) -> Self:
        """Like `after`, for a call in mid-reply: the player gets its result, but never that view.

        Only games that take several calls in one reply need this.
        """
        return self.after(view, result)

    @abstractmethod
    def recall(self) -> View:
        """Returns the current view, with everything seen so far drawn onto it."""

    def notes(self) -> str:
        """Returns notes that, with the next view and result, are enough to play on soundly.

        Only a game that hides things and gives no facts needs it. By default they list the facts,
        with a letter for each row and column: `owl=ADBC;` lies at (0,3) and (1,2).
        """
        places: dict[str, str] = defaultdict(str)
        for (row, col), content, _ in self.facts_to_note() or ():
            places[content] += chr(ord("A") + row) + chr(ord("A") + col)
        return "".join(f"{content}={letters};" for content, letters in places.items())

    def with_notes(self, notes: str) -> Self:
        """Returns this knowledge, joined with the `notes` that `notes()` wrote a turn earlier."""
        noted = [Fact(cell, content) for cell, content in _read_notes(notes)]
        return self.with_only([*noted, *(self.live_facts() or ())]) if noted else self

    def live_facts(self) -> Sequence[Fact] | None:
        """Returns the facts that it holds and that can still matter, the most useful first.

        It returns None if this game, or this scenario, gives no facts.
        """
        return None

    def facts_to_note(self) -> Sequence[Fact] | None:
        """The live facts that a position's notes are graded on. By default, all of them.

        A game leaves out a kind of fact that follows from the others, and is easy to guess.
        """
        return self.live_facts()

    def with_only(self, facts: Sequence[Fact]) -> Self:
        """Returns the same position, known through these `facts` and no others. They may be false.

        It keeps what the current view tells of the position, such as whose turn it is, but a fact
        in view that is left out is gone from the next turn on.
        """
        return self

    def expecting(self, action: Action) -> Self:
        """What the player knows after making an accepted call whose result it has yet to see.

        Only games that take several calls in one reply need this.
        """
        return self


class FullSight(Knowledge, Generic[ViewT]):
    """The knowledge of a game that hides nothing from one turn to the next. It is the `view`."""

    __slots__ = ("view",)

    def __init__(self, view: ViewT) -> None:
        self.view = view

    def after(self, view: Any, result: Result) -> Self:
        return type(self)(view)

    def recall(self) -> ViewT:
        return self.view


class FactStore(Knowledge, Generic[ViewT]):
    """Knowledge that is one fact for each cell. It gives all that a `Knowledge` can.

    The view must be a dataclass whose field `shown` maps each (row, col) in sight to its content.
    `FactStore(view)` knows only what that view shows.
    """

    def __init__(self, view: ViewT, held: Mapping[Cell, str] | None = None) -> None:
        self.view = view
        """The current view."""
        self._shown: Mapping[Cell, str] = view.shown  # type: ignore[attr-defined]
        is_live, facts = self.is_live, self._shown if held is None else held
        self.held = {cell: content for cell, content in facts.items() if is_live(cell)}
        """The facts that it carries into the next turn."""
        self.known = {**self.held, **self._shown}
        """Those facts and the ones in view: all that this turn's move can go on."""

    def is_live(self, cell: Cell) -> bool:
        """Whether a fact about `cell` can still matter. If not, it is dropped."""
        return True

    def updated(self, facts: Mapping[Cell, str], view: ViewT) -> Mapping[Cell, str]:
        """Returns `facts` after the changes that `view` announces. Some facts may be missing."""
        return facts

    def rank(self, cell: Cell) -> Any:
        """Returns a key that sorts the most useful of the held facts first."""
        return 0

    def after(self, view: Any, result: Result) -> Self:
        held = self.held if view == self.view else self.updated(self.held, view)
        return type(self)(view, {**held, **view.shown})

    def recall(self) -> ViewT:
        return replace(self.view, shown=self.known)  # type: ignore[type-var]

    def live_facts(self) -> list[Fact]:
        held, shown = self.held, self._shown
        return [Fact(cell, held[cell], cell in shown) for cell in sorted(held, key=self.rank)]

    def with_only(self, facts: Sequence[Fact]) -> Self:
        return type(self)(self.view, {cell: content for cell, content, _ in facts})

    def with_notes(self, notes: str) -> Self:
        noted = self.updated(dict(_read_notes(notes)), self.view)
        return type(self)(self.view, {**noted, **self.held})


def _read_notes(notes: str) -> list[tuple[Cell, str]]:
    return [
        ((ord(row) - ord("A"), ord(col) - ord("A")), content)
        for content, letters in re.findall("(?:^|(?<=;))([^;=]+)=([^;]+);", notes)
        for row, col in re.findall("(.)(.)", letters)
    ]
