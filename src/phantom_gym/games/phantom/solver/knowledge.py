"""All that a player of Phantom Grid has been shown, and what follows from it."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import Any, NamedTuple

from phantom_gym.core.facts import Fact
from phantom_gym.core.knowledge import Knowledge
from phantom_gym.core.results import Result
from phantom_gym.core.scenario import SESSION_TOOL_NAMES
from phantom_gym.core.tools import Action
from phantom_gym.games.phantom.rules.grid import Grid, mask_of, members
from phantom_gym.games.phantom.rules.options import Recipe
from phantom_gym.games.phantom.rules.signals import Clue, clues
from phantom_gym.games.phantom.rules.state import COVERED, FLAGGED, FOG, HIT, ITEM, Flash, Item
from phantom_gym.games.phantom.rules.view import PhantomView
from phantom_gym.games.phantom.solver.deduction import Deduction
from phantom_gym.games.phantom.solver.frontier import unless_too_hard

DECOY = "decoy"
"""The content of the fact that a covered item does not look like a key."""

_SIGNAL = re.compile(r"[0-8](-[0-8])?|[NESW](,[NESW]){0,3}|[NESW][+-],[NESW][+-]")


class Sighting(NamedTuple):
    """What was shown of some cells."""

    signals: Mapping[int, str] = {}
    hit: int = 0
    items: Sequence[Item] = ()
    flashes: Sequence[Flash] = ()
    searched: int = 0


@dataclass(slots=True)
class GridKnowledge(Knowledge):
    """What a player knows. It never changes once it is returned: learning fills in a copy."""

    view: PhantomView
    setting: Recipe
    grid: Grid
    deduction: Deduction
    flags: int = 0
    signals: Mapping[int, str] = field(default_factory=dict)
    """The signals of uncovered cells."""
    items: Mapping[int, Item] = field(default_factory=dict)
    flashes: Mapping[int, Flash] = field(default_factory=dict)
    opened: int = 0
    hit: int = 0
    keys: int = 0
    decoys: int = 0
    heard: int = 0
    """The cells whose signal is known, from uncovering or from a flash."""
    searched: int = 0
    """The cells that were seen while any item on them would have shown."""
    pending: int = 0
    """Cells uncovered earlier in the same reply, whose results have yet to be seen."""
    news_due: bool = False
    """Whether an earlier call in the same reply may have shown something new."""
    to_forget: int = 0
    """The cells in view whose facts `with_only` left out. They are forgotten at the next move."""
    unverified: int = 0
    """The cells whose facts came from `with_only` alone. They last while they fit the rest."""

    @classmethod
    def of(cls, view: PhantomView) -> "GridKnowledge":
        return cls._blank(view, 0).after(view, {})

    @classmethod
    def _blank(cls, view: PhantomView, flags: int) -> "GridKnowledge":
        setting = view.setting
        return cls(view, setting, setting.grid, Deduction(setting.grid.all, setting.hazards), flags)

    def after(self, view: Any, result: Result) -> "GridKnowledge":
        if doubtful := self.to_forget | self.unverified:
            sure = self._blank(self.view, self.flags)._with(self._sighting(~doubtful))
            claims = [(cell, self._sighting(1 << cell)) for cell in members(self.unverified)]
            return sure.after(view, result)._believing(claims)
        signals = {cell: view.cells[cell] for cell in members(view.opened & ~self.opened)}
        known = self._with((signals, view.hit, view.items, view.flashes, 0))
        known.view, known.pending, known.news_due = view, 0, False
        known.flags = self.flags & ~view.visible | view.flags
        if "flagged" in result:  # A flag in the fog shows in no view.
            bit = 1 << result["row"] * self.grid.cols + result["col"]
            known.flags = known.flags | bit if result["flagged"] else known.flags & ~bit
        if self.setting.keys:
            known.searched |= known.beside_uncovered & view.visible
        return known

    def after_unseen(self, view: Any, result: Result) -> "GridKnowledge":
        if "svg" in result:  # It holds the whole view.
            return self.after(view, result)
        # Signals and flashes come in results. A covered item does only if it was inspected.
        told = [i for i in view.items if i.kind or i.data(self.grid) in result.get("items", ())]
        known = self.after(replace(view, items=tuple(told)), result)
        known.searched = self.searched
        return known

    def expecting(self, action: Action) -> "GridKnowledge":
        tool, arguments = action
        if tool in SESSION_TOOL_NAMES:
            return self
        view = replace(self.view, steps=self.view.steps + 1)
        telling = tool == "reveal_cell" or (tool == "move_viewport" and self.setting.keys > 0)
        news_due = self.news_due or telling or view.steps in self.setting.flash_steps
        known = replace(self, view=view, news_due=news_due)
        if "row" in arguments:
            cell = arguments["row"] * self.grid.cols + arguments["col"]
            if tool == "reveal_cell":
                known.pending |= 1 << cell
            elif tool == "move_viewport":
                view.viewport = cell
            else:
                known.flags ^= 1 << cell
        return known

    def recall(self) -> PhantomView:
        # Beside an uncovered cell, a plain ? would say "no item here", which may not be known.
        unsearched = self.beside_uncovered & ~self.searched if self.setting.keys else 0
        items = mask_of(self.items) & self.searched
        marks = {FOG: unsearched, ITEM: items, FLAGGED: self.flags, HIT: self.hit}
        tokens = {cell: mark for mark, cells in marks.items() for cell in members(cells)}
        cells = [COVERED] * self.grid.size
        for cell, token in {**tokens, **self.signals}.items():
            cells[cell] = token
        return replace(
            self.view,
            cells=tuple(cells),
            visible=self.grid.all & ~unsearched,
            opened=self.opened,
            hit=self.hit,
            flags=self.flags,
            items=tuple(sorted(self.items.values())),
            flashes=tuple(sorted(self.flashes.values())),
        )

    def live_facts(self) -> Sequence[Fact]:
        """Keys come first, then flashes, decoys, and the signals that border on a covered cell."""
        left, in_view, facts = self.live, self.in_view, []
        if not left:
            return ()
        covered = self.grid.all & ~(self.opened | self.hit)
        special = self.keys & covered, self._flashed, self.decoys & covered
        for kind in (*special, self.opened & self.grid.grow(covered), ~covered, left):
            facts += [self.fact(cell, in_view) for cell in members(left & kind)]
            left &= ~kind
        return facts

    def with_only(self, facts: Sequence[Fact]) -> "GridKnowledge":
        """A fact that was never shown is believed while it fits the view and the other facts.

        Flags are the player's own marks and no facts, so they stay.
        """
        if not (self.setting.fog_radius or self.setting.flashes):
            return self
        shown, kept, claims = self.live & ~self.unverified, 0, []
        for (row, col), content, _ in facts:
            if self.grid.holds(row, col):
                cell = row * self.grid.cols + col
                if shown >> cell & 1 and content == self._content(cell):
                    kept |= 1 << cell
                elif claim := self._claim(cell, content):
                    claims.append((cell, claim))
        known = self.view_alone().with_facts_of(self, kept)._believing(claims)
        listed = kept | mask_of(cell for cell, _ in claims)
        known.to_forget = (known.live | known.searched) & known.in_view & ~listed
        return known

    @property
    def live(self) -> int:
        """The cells whose facts can leave the view and still matter.

        In fog that is every uncovered cell: whoever forgets one cannot tell it from a covered one.
        """
        if self.setting.fog_radius is None:
            return self._flashed
        bare = self.searched & ~self.deduction.hazards if self.setting.items_show else 0
        return self.opened | self.hit | self._flashed | self.keys | self.decoys | bare

    @property
    def in_view(self) -> int:
        """The cells of which the current view shows all that is known."""
        flashing = mask_of(flash.cell for flash in self.view.flashes)
        return self.view.visible & ~self._flashed | flashing

    def fact(self, cell: int, in_view: int = 0) -> Fact:
        return Fact(divmod(cell, self.grid.cols), self._content(cell), bool(in_view >> cell & 1))

    def view_alone(self) -> "GridKnowledge":
        """The same position, with no fact that is out of view."""
        known = self.of(self.view)
        known.flags, known.pending, known.news_due = self.flags, self.pending, self.news_due
        return known

    def with_facts_of(self, source: "GridKnowledge", cells: int) -> "GridKnowledge":
        """With what `source`, which knows the same position better, was shown of these cells."""
        known, visible = self._with(source._sighting(cells)), self.view.visible
        if self.setting.keys:  # A ? in view rules out an item only beside an uncovered cell.
            known.searched = known.searched & ~visible | known.beside_uncovered & visible
        return known

    @property
    def _flashed(self) -> int:
        return mask_of(self.flashes) & ~(self.opened | self.hit)

    def _content(self, cell: int) -> str:
        if cell in self.signals:
            return self.signals[cell]
        if self.hit >> cell & 1:
            return HIT
        if cell in self.flashes:
            return self.flashes[cell].content
        if cell in self.items:
            return DECOY if self.decoys >> cell & 1 else ITEM
        return COVERED

    def _claim(self, cell: int, content: str) -> Sighting | None:
        """What it would mean if the cell had shown this. None if no cell can show it."""
        bit, is_signal = 1 << cell, _SIGNAL.fullmatch(content)
        if is_signal and not bit & (self.view.visible | self._flashed):
            return Sighting({cell: content})
        if is_signal or content == "hazard" or (content == "key" and self.setting.keys):
            step = self.flashes[cell].step if cell in self.flashes else 0
            return Sighting(flashes=[Flash(step, cell, content)])
        if content in (ITEM, DECOY) and (looks := self.view.real_key):
            features = looks if content == ITEM else looks.look_alikes()[-1]
            return Sighting(items=[Item(cell, features)], searched=bit)
        return {HIT: Sighting(hit=bit), COVERED: Sighting(searched=bit)}.get(content)

    def _believing(self, claims: Iterable[tuple[int, Sighting]]) -> "GridKnowledge":
        known = self
        for cell, claim in claims:
            taken = known.opened | known.hit | known._flashed | known.keys | known.decoys
            if not claim.flashes:  # The view shows all else that there is to a visible cell.
                taken |= self.view.visible
            if not taken >> cell & 1 and (believer := known._with(claim))._is_possible():
                known = believer
                known.unverified |= 1 << cell
        return known

    def _is_possible(self) -> bool:
        """Whether some board fits all of it. A position too hard to tell gets the benefit."""
        setting, safe, hazards = self.setting, self.deduction.safe, self.deduction.hazards
        if self.keys.bit_count() > setting.keys or self.decoys.bit_count() > setting.decoys:
            return False
        if safe & hazards or hazards.bit_count() > setting.hazards:
            return False
        for cell in members(self.heard):
            for cells, low, high in clues(self.grid, cell, self._content(cell)):
                if max((cells & hazards).bit_count(), low) > min((cells & ~safe).bit_count(), high):
                    return False
        return not unless_too_hard(lambda: self.deduction.impossible)

    def _sighting(self, cells: int) -> Sighting:
        return Sighting(
            {cell: self.signals[cell] for cell in members(self.opened & cells)},
            self.hit & cells,
            [item for cell, item in self.items.items() if cells >> cell & 1],
            [flash for cell, flash in self.flashes.items() if cells >> cell & 1],
            self.searched & cells,
        )

    def _with(self, sighting: tuple[Any, ...]) -> "GridKnowledge":
        """With a `Sighting`, or a plain tuple like one, which is quicker to make."""
        signals, hazards, items, flashes, searched = sighting
        known = GridKnowledge(*_fields_of(self))
        known.hit |= hazards
        known.searched |= searched
        told: list[Clue] = []
        if signals:
            known.signals = {**self.signals, **signals}
        for cell, token in signals.items():
            known.opened |= 1 << cell
            told += clues(self.grid, cell, token)
        known.heard |= known.opened
        for item in items:
            if self.items.get(item.cell) != item:
                known.items = {**known.items, item.cell: item}
                if item.features == self.view.real_key:
                    known.keys |= 1 << item.cell
                else:
                    known.decoys |= 1 << item.cell
        for flash in flashes:
            known.flashes = {**known.flashes, flash.cell: flash}
            if flash.content == "hazard":
                hazards |= 1 << flash.cell
            elif flash.content == "key":
                known.keys |= 1 << flash.cell
            else:
                known.heard |= 1 << flash.cell
                told += clues(self.grid, flash.cell, flash.content)
        before, safe = self.deduction, known.heard | known.keys | known.decoys
        if told or safe & ~before.safe or hazards & ~before.hazards:
            known.deduction = before.given(safe, hazards, told)
        return known

    @property
    def covered(self) -> int:
        return self.grid.all & ~(self.opened | self.hit | self.pending)

    @property
    def beside_uncovered(self) -> int:
        """The cells on which an item shows, once the window is over them."""
        return self.grid.grow(self.opened | self.hit)

    @property
    def reachable(self) -> int:
        """The cells that can be uncovered now, or once the window is over them."""
        if self.setting.connected:
            return self.covered & self.grid.grow_by_edges(self.opened | self.pending)
        return self.covered

    @property
    def window(self) -> int:
        return self.setting.window(self.view.viewport)

    @property
    def maybe_decoys(self) -> int:
        """The cells where a decoy could lie unseen."""
        if self.decoys.bit_count() == self.setting.decoys:
            return 0
        return self.covered & ~(self.searched | self.heard | self.keys)

    @property
    def flash_is_due(self) -> bool:
        steps = self.setting.flash_steps
        return bool(steps) and self.view.steps < steps[-1]

    @property
    def answer_is_proven(self) -> bool:
        return not self.setting.keys and self.deduction.is_settled

    def harmless(self, safe: int) -> int:
        """Those of the safe cells that are covered and hold no decoy."""
        return safe & self.covered & ~(self.decoys | self.maybe_decoys)

    def is_harmless(self, cell: int) -> bool:
        """Whether uncovering it is proven to cost no life. Solves exactly only if it must."""
        bit, deduction = self.harmless(1 << cell), self.deduction
        return bool(
            bit & deduction.safe or deduction.safe_by_pairs_among(bit) or bit & deduction.proof[0]
        )

    def risks(self) -> dict[int, float]:
        """For each covered cell, the chance that uncovering it costs a life."""
        odds = self.deduction.odds
        risks = {cell: float(odds[cell]) for cell in members(self.covered)}
        # The unseen decoys are taken to lie evenly over the safe cells that could hide one.
        hiding = members(self.maybe_decoys)
        room = sum(1 - risks[cell] for cell in hiding)
        unseen = self.setting.decoys - self.decoys.bit_count()
        for cell in hiding:
            risks[cell] += (1 - risks[cell]) * unseen / max(room, unseen)
        return risks | dict.fromkeys(members(self.decoys & self.covered), 1.0)


_fields_of = attrgetter(*GridKnowledge.__match_args__)  # Several times quicker than `replace`.
