"""The signals that a player holds, the reference's move, and the verdict on a list of cells."""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from phantom_gym.core.facts import Fact, fewest
from phantom_gym.core.knowledge import Knowledge
from phantom_gym.core.results import Judgement, Result
from phantom_gym.core.tools import Action
from phantom_gym.games.fading_signals.rules import SignalsView, cells_in, revealing
from phantom_gym.games.phantom.judge import BEYOND_THE_SOLVER, percent
from phantom_gym.games.phantom.rules.grid import Grid, mask_of, members
from phantom_gym.games.phantom.rules.signals import Clue
from phantom_gym.games.phantom.solver.deduction import Deduction
from phantom_gym.games.phantom.solver.frontier import TooHard

_SIGNALS = frozenset("012345678")

_Held = tuple[Deduction, int]
"""What follows from some remembered signals, and their cells."""


@dataclass(frozen=True)
class SignalKnowledge(Knowledge):
    view: SignalsView
    held: Mapping[int, str]
    """The signals that it takes into the next turn. Some may be missing, or false."""

    @classmethod
    def of(cls, view: SignalsView) -> "SignalKnowledge":
        return cls(view, view.signals)

    def after(self, view: Any, result: Result) -> "SignalKnowledge":
        return SignalKnowledge(view, {**self.held, **view.signals})

    def recall(self) -> SignalsView:
        return replace(self.view, signals=self.signals)

    def live_facts(self) -> list[Fact]:
        """A signal is live while it has a covered neighbour, even one that is a proven hazard:
        without the signal, that cell would be in doubt again."""
        return self.facts(self._by_worth)

    def facts(self, cells: Iterable[int]) -> list[Fact]:
        place, shown = self.view.grid.place, self.view.signals
        return [Fact(place(cell), self.signals[cell], cell in shown) for cell in cells]

    def with_only(self, facts: Sequence[Fact]) -> "SignalKnowledge":
        view, held = self.view, {}
        for (row, col), content, _ in facts:
            cell = row * view.side + col
            if view.grid.holds(row, col) and view.opened >> cell & 1 and content in _SIGNALS:
                held[cell] = content
        return SignalKnowledge(view, held)

    @cached_property
    def signals(self) -> dict[int, str]:
        """The signals that it holds and those in view."""
        return {**self.held, **self.view.signals}

    @cached_property
    def clues(self) -> dict[int, Clue]:
        """What each live signal says about the covered cells."""
        around, covered = self.view.grid.around, self.view.covered
        return {
            cell: (cells, int(token), int(token))
            for cell, token in sorted(self.signals.items())
            if (cells := around[cell] & covered)
        }

    @cached_property
    def remembered(self) -> int:
        """The cells of the live signals that are out of view."""
        return mask_of(self.clues) & ~mask_of(self.view.signals)

    @cached_property
    def from_view(self) -> Deduction:
        """What follows from the view alone."""
        view = self.view
        clues = [self.clues[cell] for cell in view.signals if cell in self.clues]
        return Deduction(view.covered, view.hazards).given(clues=clues)

    @property
    def deduction(self) -> Deduction:
        """What follows from the view and the remembered signals that it trusts."""
        return self._trusted[1]

    @property
    def forgotten(self) -> int:
        """The open cells whose signals it lacks or distrusts."""
        return self.view.opened & ~(self._trusted[0] | mask_of(self.view.signals))

    @cached_property
    def _trusted(self) -> tuple[int, Deduction]:
        """Where no layout fits, it distrusts the nearest remembered signals until one does."""
        grid, trusted = self.view.grid, self.remembered
        while trusted:
            clues = [self.clues[cell] for cell in members(trusted)]
            deduction = self.from_view.given(clues=clues)
            flaw = deduction.broken([*clues, *self.from_view.clues])
            with suppress(TooHard):
                flaw = flaw or deduction.impossible
            if not flaw:
                return trusted, deduction
            while not flaw & trusted:
                flaw = grid.grow(flaw)
            trusted &= ~flaw
        return 0, self.from_view

    @cached_property
    def _by_worth(self) -> list[int]:
        """First the signals that still have cells to decide, and those that prove the hazards
        near such cells. Then one for each other hazard, and last those that add nothing
        once the proven cells are uncovered."""
        grid, deduction = self.view.grid, self.deduction
        with suppress(TooHard):
            deduction = deduction.given(*deduction.proof)
        unfinished = self.view.covered & ~deduction.hazards
        wanted = grid.grow(unfinished | grid.grow(deduction.undecided) & self.view.opened)
        ranks, unproven = {}, deduction.hazards
        for cell, (cells, count, _) in sorted(self.clues.items(), key=lambda item: -item[1][1]):
            if cells & deduction.undecided:
                ranks[cell] = 0
            elif cells & unproven and count:
                ranks[cell] = 0 if cells & unproven & wanted else 1
                unproven &= ~cells
            else:
                ranks[cell] = 2
        return sorted(self.clues, key=ranks.__getitem__)


def best_action(known: SignalKnowledge) -> Action:
    """Every cell that is proven safe, or else one with the least risk."""
    deduction = known.deduction
    try:
        cells = deduction.proof[0] or _least_risky(deduction)
    except TooHard:
        cells = deduction.safe_by_pairs or _first(deduction.free or deduction.undecided)
    return revealing(known.view.grid, cells)


def judge(known: SignalKnowledge, action: Action) -> Judgement:
    try:
        return _judge(known, cells_in(known.view.grid, action.arguments["cells"]))
    except TooHard:
        return BEYOND_THE_SOLVER


def _judge(known: SignalKnowledge, cells: int) -> Judgement:
    grid, deduction = known.view.grid, known.deduction
    if _are_safe(deduction, cells):
        return _judge_pace(known, cells)
    safe, hazards = deduction.proof
    # Few cells, from the view if they can be, so that the facts named are those behind the mistake.
    best = _first(known.from_view.safe or safe) or _least_risky(deduction)
    risk, least = deduction.risk_of(cells & ~safe), deduction.odds[best.bit_length() - 1]
    if risk <= least:
        reason = f"Nothing was safe, and {percent(float(risk))} was the least risk."
        return Judgement("forced_guess", 0.0, reason)
    better = revealing(grid, _up_to_pace(known, best))
    if not _shows_mistake(deduction, cells, grid.grow(known.forgotten)):
        reason = "Whether the list was safe depends on signals that are no longer known."
        return Judgement("forced_guess", 0.0, reason, better)
    doubtful = cells & ~safe
    if cells & hazards:
        danger = f"{_name(grid, cells & hazards)} is a hazard in every layout that fits the signals"
    elif doubtful & doubtful - 1:
        danger = (
            f"{_name(grid, doubtful)} and {doubtful.bit_count() - 1} more were not proven safe, "
            f"which was a risk of {percent(float(risk))}"
        )
    else:
        danger = f"{_name(grid, doubtful)} had a risk of {percent(float(risk))}"
    instead = "was proven safe" if safe else f"had {percent(float(least))}"
    reason = f"{danger}; {_name(grid, best)} {instead}."
    return Judgement("blunder", float(risk - least), reason, better)


def _judge_pace(known: SignalKnowledge, cells: int) -> Judgement:
    """A list of proven cells may leave others out, unless lists of its length cannot finish."""
    view, listed = known.view, cells.bit_count()
    subject = "Every cell in the list" if listed > 1 else _name(view.grid, cells)
    if (longer := _up_to_pace(known, cells)) == cells:
        return Judgement("sound", 0.0, f"{subject} was proven safe.")
    reason = (
        f"{subject} was proven safe, but so was {_name(view.grid, longer ^ cells)}. At {listed} a "
        f"call, the {view.calls_left} left cannot uncover {view.safe_left} cells."
    )
    # It has no regret, or a gamble on one cell would cost less than one proven cell.
    return Judgement("wasted", 0.0, reason, revealing(view.grid, longer))


def _up_to_pace(known: SignalKnowledge, cells: int) -> int:
    """The list with proven cells added, those in view first, until its pace can finish."""
    lacking = math.ceil(known.view.safe_left / max(1, known.view.calls_left)) - cells.bit_count()
    if lacking <= 0:
        return cells
    others, in_view = _proven(known.deduction) & ~cells, known.from_view.safe
    return cells | mask_of((members(others & in_view) + members(others & ~in_view))[:lacking])


def _proven(deduction: Deduction) -> int:
    try:
        return deduction.proof[0]
    except TooHard:
        return deduction.safe_by_pairs


def _are_safe(deduction: Deduction, cells: int) -> bool:
    """Whether they are all proven safe. It solves exactly only if it must."""
    with suppress(TooHard):
        return not cells & ~deduction.safe or not cells & ~deduction.proof[0]
    if cells & ~deduction.safe_by_pairs:
        raise TooHard
    return True


def _shows_mistake(deduction: Deduction, cells: int, beside_forgotten: int) -> bool:
    """Whether the list has a proven hazard, or a cell in doubt that no lost signal bears on.

    A lost signal might have proven a cell safe, so the rest cannot show that cell to be a mistake.
    """
    safe, hazards = deduction.proof
    return bool(cells & hazards or cells & ~safe & ~deduction.linked(beside_forgotten))


def needed_facts(
    known: SignalKnowledge, sound: Action | None, mistake: Action | None
) -> list[Fact] | None:
    """The remembered signals that prove `sound` safe and show `mistake`, with none to spare.

    None if no move is safe, since a least risk rests on every signal.
    """
    grid, clues, deduction = known.view.grid, known.clues, known.deduction
    safe, wrong = (cells_in(grid, m.arguments["cells"]) if m else 0 for m in (sound, mistake))
    if wrong and _are_safe(deduction, wrong):  # A short list is shown up by what it left out.
        safe, wrong = safe | _up_to_pace(known, wrong), 0
    lost = known.view.opened & ~mask_of(known.view.signals)

    def adding(held: _Held, cells: Sequence[int]) -> _Held:
        return held[0].given(clues=[clues[cell] for cell in cells]), held[1] | mask_of(cells)

    def are_enough(held: _Held) -> bool:
        partial, signals = held
        try:
            if not _are_safe(partial, safe):
                return False
            if not wrong or wrong & partial.proof[1]:
                return True
            beside_lost = grid.grow(lost & ~signals)
            return bool(partial.proof[0]) and _shows_mistake(partial, wrong, beside_lost)
        except TooHard:
            return False

    trusted, near, nearest_first = known.remembered & ~known.forgotten, safe | wrong, list[int]()
    while trusted and (near := grid.grow(near)):
        nearest_first += members(trusted & near)
        trusted &= ~near
    start = known.from_view, 0
    if not are_enough(adding(start, nearest_first)):
        return None
    return known.facts(fewest(nearest_first, are_enough, start, adding))


def _least_risky(deduction: Deduction) -> int:
    odds = deduction.odds
    return 1 << min(members(deduction.cells), key=lambda cell: float(odds[cell]))


def _first(cells: int) -> int:
    return cells & -cells


def _name(grid: Grid, cells: int) -> str:
    """The name of the first of the cells."""
    return grid.name(_first(cells).bit_length() - 1)
