"""All that a player of Phantom Grid has been shown, and what follows from it."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from phantom_gym.core.knowledge import Knowledge
from phantom_gym.core.results import Result
from phantom_gym.core.session_tools import SESSION_TOOL_NAMES
from phantom_gym.core.tools import Action
from phantom_gym.games.phantom.rules.board import Features, Flash, Item
from phantom_gym.games.phantom.rules.grid import Grid, mask_of, members
from phantom_gym.games.phantom.rules.signals import Clue, clues
from phantom_gym.games.phantom.rules.state import COVERED, FLAGGED, FOG, HIT, ITEM
from phantom_gym.games.phantom.rules.view import PhantomView
from phantom_gym.games.phantom.solver.deduction import Deduction


@dataclass(slots=True)
class GridKnowledge(Knowledge):
    """Never changed once it is returned: the methods that learn fill in a copy."""

    view: PhantomView
    deduction: Deduction
    signals: Mapping[int, str]
    """Of uncovered cells."""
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

    @classmethod
    def of(cls, view: PhantomView) -> "GridKnowledge":
        blank = Deduction(view.setting.grid.all, view.setting.hazards)
        return cls(view, blank, {}, {}, {}).after(view, {})

    def after(self, view: Any, result: Result) -> "GridKnowledge":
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
        return _write_notes(self.recall(), self.searched, whole_board=in_fog)

    def with_notes(self, notes: str) -> "GridKnowledge":
        uncovered, hit, items, flashes, searched = _read_notes(notes, self.view.setting.grid)
        known = replace(self, searched=self.searched | searched)
        known._learn(
            uncovered, hit, [item for item in items if item.cell not in self.items], flashes
        )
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
            bit & deduction.safe or bit & deduction.safe_by_pairs or bit & deduction.proof[0]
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


_LINE = re.compile(r"^(flash (\d+)|seen|items|no item): (.*)$", re.MULTILINE)
_ENTRY = re.compile(r"(\d+),(\d+)(?:=(\S+))?")


class _Noted(NamedTuple):
    uncovered: dict[int, str]
    hit: int
    items: list[Item]
    flashes: list[Flash]
    searched: int


def _write_notes(recalled: PhantomView, searched: int, whole_board: bool) -> str:
    """A careful player's notes: what it has seen that the next view may not show."""
    grid, uncovered = recalled.setting.grid, recalled.opened | recalled.hit
    lines: dict[str, list[tuple[int, str]]] = {}
    for step, cell, content in recalled.flashes:
        lines.setdefault(f"flash {step}", []).append((cell, f"={content}"))
    if whole_board:
        lines["seen"] = [(cell, f"={recalled.cells[cell]}") for cell in members(uncovered)]
        lines["items"] = [(i.cell, "={}/{}/{}".format(*i.features)) for i in recalled.items]
        empty = searched & ~uncovered & ~mask_of(item.cell for item in recalled.items)
        lines["no item"] = [(cell, "") for cell in members(empty)]
    return "\n".join(
        f"{label}: " + " ".join(grid.name(cell)[1:-1] + value for cell, value in entries)
        for label, entries in lines.items()
        if entries
    )


def _read_notes(notes: str, grid: Grid) -> _Noted:
    """The inverse of `_write_notes`. It is not meant for a model's own notes."""
    uncovered, hit, items, flashes, searched = {}, 0, [], [], 0
    for label, step, entries in _LINE.findall(notes):
        for row, col, value in _ENTRY.findall(entries):
            cell = int(row) * grid.cols + int(col)
            if step:
                flashes.append(Flash(int(step), cell, value))
                continue
            searched |= 1 << cell
            if label == "items":
                colour, shape, teeth = value.split("/")
                items.append(Item(cell, Features(colour, shape, int(teeth)), None))
            elif value == HIT:
                hit |= 1 << cell
            elif label == "seen":
                uncovered[cell] = value
    return _Noted(uncovered, hit, items, flashes, searched)
