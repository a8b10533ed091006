"""What a player holds of the map, the least risky walk, and the verdict on any other."""

import heapq
import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

from phantom_gym.core.facts import Fact
from phantom_gym.core.knowledge import Knowledge
from phantom_gym.core.results import Judgement, Result
from phantom_gym.core.tools import Action
from phantom_gym.games.dark_lake.rules import (
    DARK,
    HOLE,
    ICE,
    LONGEST_WALK,
    DarkView,
    hole_count,
    route,
    walk,
)
from phantom_gym.games.lake.rules import landings_for


class LakeMemory(Knowledge):
    """What a player knows of the lake. `held` is the map that it keeps, with ? for the rest."""

    def __init__(self, view: DarkView, held: str | None = None) -> None:
        self.view = view
        self.held = _with_view(view.cells, view) if held is None else held

    def after(self, view: Any, result: Result) -> Self:
        return type(self)(view, _with_view(self.held, view))

    @cached_property
    def known(self) -> str:
        """The map as far as it is held or in view. With every hole known, the rest is ice."""
        cells = _with_view(self.held, self.view)
        has_every_hole = cells.count(HOLE) >= hole_count(self.view.side)
        return cells.replace(DARK, ICE) if has_every_hole else cells

    def recall(self) -> DarkView:
        return replace(self.view, cells=self.known)

    def notes(self) -> str:
        """A bit for each cell. The audit's carriers of state have no room for a list of holes."""
        bits = self.known.replace(ICE, "0").replace(HOLE, "1")
        return "" if DARK in bits else f"{int(bits, 2):x};"

    def with_notes(self, notes: str) -> Self:
        if not re.fullmatch("[0-9a-f]+;", notes):
            return self
        bits = f"{int(notes[:-1], 16):0{len(self.held)}b}"[: len(self.held)]
        return type(self)(self.view, bits.replace("0", ICE).replace("1", HOLE))

    def live_facts(self) -> list[Fact]:
        """Holes come first: they are the fewer, and all of them together tell the ice too."""
        cells = list(enumerate(self.held))
        return [self.fact(cell) for kind in (HOLE, ICE) for cell, at in cells if at == kind]

    def facts_to_note(self) -> list[Fact]:
        """Only the holes. Most cells are ice, so calling them all ice would be mostly right."""
        return [fact for fact in self.live_facts() if fact.content == HOLE]

    def with_only(self, facts: Sequence[Fact]) -> Self:
        side = self.view.side
        held = [DARK] * side**2
        for (row, col), content, _ in facts:
            if content in (ICE, HOLE) and 0 <= row < side and 0 <= col < side:
                held[row * side + col] = content
        return type(self)(self.view, "".join(held))

    def fact(self, cell: int) -> Fact:
        view = self.view
        is_in_view = view.cells[cell] != DARK or cell in view.crossing
        return Fact(divmod(cell, view.side), self.held[cell], is_in_view)

    def under(self, action: Action) -> list[int]:
        """The cells of an accepted walk, each once, in the order in which it meets them."""
        view = self.view
        return list(dict.fromkeys(route(action.arguments["moves"], view.crossing, view.side)))

    def risk(self, cells: Iterable[int]) -> float:
        """The chance of a hole among them, with the holes that are not known spread evenly."""
        letters = [self.known[cell] for cell in cells]
        if HOLE in letters:
            return 1.0
        dark, unsure = self.known.count(DARK), letters.count(DARK)
        ice = max(0, dark - max(0, hole_count(self.view.side) - self.known.count(HOLE)))
        return 1 - math.comb(ice, unsure) / math.comb(dark, unsure)


def _with_view(held: str, view: DarkView) -> str:
    """A map with what the view tells laid over it. The start and the target are ice."""
    if not view.is_dark:
        pairs = zip(held, view.cells, strict=True)
        held = "".join(kept if shown == DARK else shown for kept, shown in pairs)
    for cell in view.crossing:
        held = held[:cell] + ICE + held[cell + 1 :]
    return held


def cheapest_walk(view: DarkView, cost_of: Callable[[int], float]) -> Action:
    """Of the walks that the rules accept, the shortest of those whose cells cost the least."""
    side, (start, target) = view.side, view.crossing
    landings = landings_for(side)
    queue = [(0.0, 0, "", start)]
    fewest_moves: dict[int, int] = {}
    while True:
        cost, _, moves, cell = heapq.heappop(queue)
        if cell == target:
            return walk(moves)
        # A dearer way to a cell is worth following only if it leaves more moves.
        if len(moves) >= fewest_moves.get(cell, LONGEST_WALK):
            continue
        fewest_moves[cell] = len(moves)
        for direction, ahead in landings[cell].items():
            to_go = abs(ahead // side - target // side) + abs(ahead % side - target % side)
            length = len(moves) + 1 + to_go
            if ahead != cell and length <= LONGEST_WALK:
                heapq.heappush(queue, (cost + cost_of(ahead), length, moves + direction[0], ahead))


def best_action(memory: LakeMemory) -> Action:
    costs, known = {ICE: 0, DARK: 1, HOLE: LONGEST_WALK}, memory.known
    return cheapest_walk(memory.view, lambda cell: costs[known[cell]])


def judge(memory: LakeMemory, action: Action) -> Judgement:
    """Only a known hole is a blunder. Dark cells make a guess: its regret is the extra risk."""
    cells = memory.under(action)
    risk = memory.risk(cells)
    if not risk:
        return Judgement("sound", 0.0, "The walk meets no hole.")
    best = best_action(memory)
    least, instead = memory.risk(memory.under(best)), best.arguments["moves"]
    holes = [cell for cell in cells if memory.known[cell] == HOLE]
    if holes and least < 1:
        reason = f"The walk meets the hole at {memory.view.name(holes[0])}; {instead} avoids it."
        return Judgement("blunder", 1 - least, reason, best)
    reason = f"The walk has a {risk:.0%} chance of meeting a hole"
    if risk <= least:
        return Judgement("forced_guess", 0.0, f"{reason}, and no walk has less.")
    return Judgement("forced_guess", risk - least, f"{reason}; {instead} has {least:.0%}.", best)


def needed_facts(memory: LakeMemory, sound: Action | None, mistake: Action | None) -> list[Fact]:
    """The first hole that the mistake meets, and the ice under the sound walk."""
    holes = [cell for cell in memory.under(mistake) if memory.held[cell] == HOLE] if mistake else []
    ice = [cell for cell in memory.under(sound) if memory.held[cell] == ICE] if sound else []
    return [fact for fact in map(memory.fact, holes[:1] + ice) if not fact.in_view]
