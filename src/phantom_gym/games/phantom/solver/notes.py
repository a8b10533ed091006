"""The reference player's notes: what it writes down, and how it reads that back."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from phantom_gym.games.phantom.rules.grid import Grid, mask_of, members
from phantom_gym.games.phantom.rules.state import HIT, Features, Flash, Item
from phantom_gym.games.phantom.rules.view import PhantomView


class Noted(NamedTuple):
    """What was shown of some cells."""

    uncovered: Mapping[int, str] = {}
    hit: int = 0
    items: Sequence[Item] = ()
    flashes: Sequence[Flash] = ()
    searched: int = 0


_LINE = re.compile(r"^(flash (\d+)|seen|items|no item): (.*)$", re.MULTILINE)
_ENTRY = re.compile(r"(\d+),(\d+)(?:=(\S+))?")


def write_notes(recalled: PhantomView, searched: int, whole_board: bool) -> str:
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


def read_notes(notes: str, grid: Grid) -> Noted:
    """The inverse of `write_notes`. It is not meant for a model's own notes."""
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
    return Noted(uncovered, hit, items, flashes, searched)
