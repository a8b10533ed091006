"""All that a player of Phantom Grid has been shown, and what follows from it."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from phantom_gym.core.facts import Fact
from phantom_gym.core.knowledge import Knowledge
from phantom_gym.core.results import Result
from phantom_gym.core.scenario import SESSION_TOOL_NAMES
from phantom_gym.core.tools import Action
from phantom_gym.games.phantom.rules.grid import mask_of, members
from phantom_gym.games.phantom.rules.signals import Clue, clues
from phantom_gym.games.phantom.rules.state import (
    COVERED,
    FLAGGED,
    FOG,
    HIT,
    ITEM,
    TEETH,
    Flash,
    Item,
)
from phantom_gym.games.phantom.rules.view import PhantomView
from phantom_gym.games.phantom.solver.deduction import Deduction
from phantom_gym.games.phantom.solver.frontier import TooHard
from phantom_gym.games.phantom.solver.notes import Noted, read_notes, write_notes

DECOY = "decoy"
"""The content of the fact that a covered item does not look like a key."""

_SIGNAL = re.compile(r"[0-8](-[0-8])?|[NESW](,[NESW]){0,3}|[NESW][+-],[NESW][+-]")


@dataclass(slots=True)
class GridKnowledge(Knowledge):
    """What a player knows. It never changes once it is returned: learning fills in a copy."""

    view: PhantomView
    deduction: Deduction
    signals: Mapping[int, str]
    """The signals of uncovered cells."""
    items: Mapping[int, Item]
    flashes: Mapping[int, Flash]
    opened: int = 0
    hit: int = 0
    flags: int = 0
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
        blank = Deduction(view.setting.grid.all, view.setting.hazards)
        return cls(view, blank, {}, {}, {}).after(view, {})

    def after(self, view: Any, result: Result) -> "GridKnowledge":
        if self.to_forget or self.unverified:
            sure = self._blank()._with(self._noted(~(self.to_forget | self.unverified)))
            claims = [(cell, self._noted(1 << cell)) for cell in members(self.unverified)]
            return sure.after(view, result)._believing(claims)
        grid = view.setting.grid
        flags = self.flags & ~view.visible | view.flags
        if "flagged" in result:  # A flag in the fog shows in no view.
            bit = 1 << result["row"] * grid.cols + result["col"]
            flags = flags | bit if result["flagged"] else flags & ~bit
        known = GridKnowledge(
            view, self.deduction, self.signals, self.items, self.flashes,
            self.opened, self.hit, flags, self.keys, self.decoys, self.heard, self.searched,
        )  # fmt: skip
        uncovered = {cell: view.cells[cell] for cell in members(view.opened & ~self.opened)}
        known._learn(uncovered, view.hit, view.items, view.flashes)
        if view.setting.keys:
            known.searched |= grid.grow(known.opened | known.hit) & view.visible
        return known

    def after_unseen(self, view: Any, result: Result) -> "GridKnowledge":
        if "svg" in result:  # It holds the whole view.
            return self.after(view, result)
        # Signals and flashes come in results. A covered item does only if it was inspected.
        listed = result.get("items", ())
        told = [i for i in view.items if i.kind or i.data(view.setting.grid) in listed]
        known = self.after(replace(view, items=tuple(told)), result)
        known.searched = self.searched
        return known

    def expecting(self, action: Action) -> "GridKnowledge":
        tool, arguments = action
        if tool in SESSION_TOOL_NAMES:
            return self
        view, setting = replace(self.view, steps=self.view.steps + 1), self.view.setting
        telling = tool == "reveal_cell" or (tool == "move_viewport" and setting.keys > 0)
        news_due = self.news_due or telling or view.steps in setting.flash_steps
        known = replace(self, view=view, news_due=news_due)
        if "row" in arguments:
            cell = arguments["row"] * view.setting.grid.cols + arguments["col"]
            if tool == "reveal_cell":
                known.pending |= 1 << cell
            elif tool == "move_viewport":
                view.viewport = cell
            else:
                known.flags ^= 1 << cell
        return known

    def recall(self) -> PhantomView:
        view, grid = self.view, self.view.setting.grid
        # Beside an uncovered cell, a plain ? would say "no item here", which may not be known.
        unsearched = grid.grow(self.opened | self.hit) & ~self.searched if view.setting.keys else 0
        cells = [COVERED] * grid.size
        covered_items = (self.keys | self.decoys) & ~self.opened & self.searched
        for token, mask in ((FOG, unsearched), (ITEM, covered_items), (FLAGGED, self.flags)):
            for cell in members(mask):
                if token != ITEM or cell in self.items:
                    cells[cell] = token
        for cell, token in [*self.signals.items(), *((cell, HIT) for cell in members(self.hit))]:
            cells[cell] = token
        return replace(
            view,
            cells=tuple(cells),
            visible=grid.all & ~unsearched,
            opened=self.opened,
            hit=self.hit,
            flags=self.flags,
            items=tuple(self.items[cell] for cell in sorted(self.items)),
            flashes=tuple(sorted(self.flashes.values())),
        )

    def notes(self) -> str:
        in_fog = self.view.setting.fog_radius is not None
        return write_notes(self.recall(), self.searched, whole_board=in_fog)

    def with_notes(self, notes: str) -> "GridKnowledge":
        return self._with(read_notes(notes, self.view.setting.grid))

    def live_facts(self) -> Sequence[Fact]:
        """Keys come first, then flashes, decoys, and the signals that border on a covered cell."""
        left, in_view, facts = self.live, self.in_view, []
        if not left:
            return ()
        grid, covered = self.view.setting.grid, ~(self.opened | self.hit)
        special = self.keys, self._flashed, self.decoys
        bordering = self.opened & grid.grow(covered & grid.all)
        for kind in (*(cells & covered for cells in special), bordering, ~covered, left):
            facts += [self.fact(cell, in_view) for cell in members(left & kind)]
            left &= ~kind
        return facts

    def with_only(self, facts: Sequence[Fact]) -> "GridKnowledge":
        """A fact that was never shown is believed while it fits the view and the other facts.

        Flags are the player's own marks and no facts, so they stay.
        """
        setting = self.view.setting
        if setting.fog_radius is None and not setting.flash_steps:
            return self
        grid, shown, kept, claims = setting.grid, self.live & ~self.unverified, 0, []
        for place, content, _ in facts:
            if grid.holds(*place):
                cell = place[0] * grid.cols + place[1]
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
        setting = self.view.setting
        if setting.fog_radius is None:
            return self._flashed
        may_hide_items = setting.keys_show or setting.decoys
        bare = self.searched & ~self.deduction.hazards if may_hide_items else 0
        return self.opened | self.hit | self._flashed | self.keys | self.decoys | bare

    @property
    def in_view(self) -> int:
        """The cells of which the current view shows all that is known."""
        flashing = mask_of(flash.cell for flash in self.view.flashes)
        return self.view.visible & ~self._flashed | flashing

    def fact(self, cell: int, in_view: int = 0) -> Fact:
        place = divmod(cell, self.view.setting.grid.cols)
        return Fact(place, self._content(cell), bool(in_view >> cell & 1))

    def view_alone(self) -> "GridKnowledge":
        """The same position, with no fact that is out of view."""
        known = self._blank().after(self.view, {})
        known.flags, known.pending, known.news_due = self.flags, self.pending, self.news_due
        return known

    def with_facts_of(self, source: "GridKnowledge", cells: int) -> "GridKnowledge":
        """With what `source`, which knows the same position better, was shown of these cells."""
        view, known = self.view, self._with(source._noted(cells))
        if view.setting.keys:  # A ? in view rules out an item only beside an uncovered cell.
            beside = view.setting.grid.grow(known.opened | known.hit)
            known.searched = known.searched & ~view.visible | beside & view.visible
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

    def _claim(self, cell: int, content: str) -> Noted | None:
        """What it would mean if the cell had shown this. None if no cell can show it."""
        setting, bit = self.view.setting, 1 << cell
        is_signal = _SIGNAL.fullmatch(content)
        if is_signal and not bit & (self.view.visible | self._flashed):
            return Noted(uncovered={cell: content})
        if is_signal or content == "hazard" or (content == "key" and setting.keys):
            step = self.flashes[cell].step if cell in self.flashes else 0
            return Noted(flashes=[Flash(step, cell, content)])
        if content in (ITEM, DECOY) and (looks := setting.real_key):
            if content == DECOY:
                looks = looks._replace(teeth=TEETH[TEETH.index(looks.teeth) - 1])
            return Noted(items=[Item(cell, looks, None)], searched=bit)
        return {HIT: Noted(hit=bit), COVERED: Noted(searched=bit)}.get(content)

    def _believing(self, claims: Iterable[tuple[int, Noted]]) -> "GridKnowledge":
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
        setting, deduction = self.view.setting, self.deduction
        if self.keys.bit_count() > setting.keys or self.decoys.bit_count() > setting.decoys:
            return False
        for cell in members(self.heard):
            for cells, low, high in clues(setting.grid, cell, self._content(cell)):
                least = (cells & deduction.hazards).bit_count()
                if max(least, low) > min((cells & ~deduction.safe).bit_count(), high):
                    return False
        with suppress(TooHard):
            return deduction.is_possible
        return True

    def _blank(self) -> "GridKnowledge":
        nothing = Deduction(self.deduction.cells, self.deduction.total)
        return GridKnowledge(self.view, nothing, {}, {}, {}, flags=self.flags)

    def _noted(self, cells: int) -> Noted:
        return Noted(
            {cell: self.signals[cell] for cell in members(self.opened & cells)},
            self.hit & cells,
            [item for cell, item in self.items.items() if cells >> cell & 1],
            [flash for cell, flash in self.flashes.items() if cells >> cell & 1],
            self.searched & cells,
        )

    def _with(self, noted: Noted) -> "GridKnowledge":
        known = GridKnowledge(
            self.view, self.deduction, self.signals, self.items, self.flashes, self.opened,
            self.hit, self.flags, self.keys, self.decoys, self.heard,
            self.searched | noted.searched, self.pending, self.news_due, self.to_forget,
            self.unverified,
        )  # fmt: skip
        items = [item for item in noted.items if item.cell not in self.items]
        known._learn(noted.uncovered, noted.hit, items, noted.flashes)
        return known

    def _learn(
        self,
        uncovered: Mapping[int, str],
        hit: int,
        items: Iterable[Item],
        flashes: Iterable[Flash],
    ) -> None:
        setting = self.view.setting
        hazards = hit
        told: list[Clue] = []
        self.hit |= hit
        if uncovered:
            self.signals = {**self.signals, **uncovered}
        for cell, token in uncovered.items():
            self.opened |= 1 << cell
            told += clues(setting.grid, cell, token)
        self.heard |= self.opened
        for item in items:
            if self.items.get(item.cell) != item:
                self.items = {**self.items, item.cell: item}
                if item.features == setting.real_key:
                    self.keys |= 1 << item.cell
                else:
                    self.decoys |= 1 << item.cell
        for flash in flashes:
            self.flashes = {**self.flashes, flash.cell: flash}
            if flash.content == "hazard":
                hazards |= 1 << flash.cell
            elif flash.content == "key":
                self.keys |= 1 << flash.cell
            else:
                self.heard |= 1 << flash.cell
                told += clues(setting.grid, flash.cell, flash.content)
        before, safe = self.deduction, self.heard | self.keys | self.decoys
        if told or safe & ~before.safe or hazards & ~before.hazards:
            self.deduction = before.given(safe, hazards, told)

    @property
    def covered(self) -> int:
        return self.view.setting.grid.all & ~(self.opened | self.hit | self.pending)

    @property
    def reachable(self) -> int:
        """The cells that can be uncovered now, or once the window is over them."""
        setting = self.view.setting
        if setting.connected:
            return self.covered & setting.grid.grow_by_edges(self.opened | self.pending)
        return self.covered

    @property
    def window(self) -> int:
        return self.view.setting.window(self.view.viewport)

    @property
    def maybe_decoys(self) -> int:
        """The cells where a decoy could lie unseen."""
        if self.decoys.bit_count() == self.view.setting.decoys:
            return 0
        return self.covered & ~(self.searched | self.heard | self.keys)

    @property
    def flash_is_due(self) -> bool:
        steps = self.view.setting.flash_steps
        return bool(steps) and self.view.steps < steps[-1]

    @property
    def answer_is_proven(self) -> bool:
        return self.view.setting.goal != "keys" and self.deduction.is_settled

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
        unseen = self.view.setting.decoys - self.decoys.bit_count()
        for cell in hiding:
            risks[cell] += (1 - risks[cell]) * unseen / max(room, unseen)
        return risks | dict.fromkeys(members(self.decoys & self.covered), 1.0)
