"""What a player of Night Depot is given: the briefing, its tools, a report and its picture."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, ClassVar

from phantom_gym.core.controls import Button, Composer, Controls, Legend
from phantom_gym.core.drawing import FAINT_INK, INK, PAPER, Drawing, Label, Rect, Shape
from phantom_gym.core.facts import Cell
from phantom_gym.core.replies.text_calls import ToolCallForm
from phantom_gym.core.results import Step
from phantom_gym.core.tools import Action, Arguments, Param, Tool
from phantom_gym.core.view import GridView, Tile
from phantom_gym.games.night_depot.plan import AISLES
from phantom_gym.games.night_depot.wordings import events_in

_BAY = re.compile(r"(?:bay|aisle)?\s*([a-z])[\s,-]*(?:bay\s*)?0*([0-9]{1,3})")
_NO_BAY = ("", "null", "none", "unknown", "?", "n/a", "i do not know", "i don't know")
_CELL, _TEXT_SIZE, _LINE_HEIGHT = 34, 12, 16
EMPTY, ORDERED = ".", "*"


def _read_bay(value: Any) -> str | None:
    word = str(value).strip().strip("\"'`*.").strip().lower()
    if word in _NO_BAY:
        return None
    if bay := _BAY.fullmatch(word):
        return f"{bay[1].upper()}{bay[2]}"
    raise ValueError('a list with a bay or null for each order, such as ["K4", null]')


def _read_bays(value: Any) -> list[str | None]:
    if isinstance(value, str):
        text = value.strip()
        value = [] if text == "[]" else text.removeprefix("[").removesuffix("]").split(",")
    return [_read_bay(each) for each in (value if isinstance(value, list | tuple) else [value])]


class _AnswerTool(Tool):
    def read(self, given: Mapping[str, Any], *, may_quote: bool = True) -> Arguments:
        """Elsewhere null leaves an argument out. Here it is the answer to a single order."""
        lone_null = given.keys() == {"bays"} and given["bays"] is None
        return super().read({"bays": [None]} if lone_null else given, may_quote=may_quote)


_BAYS = Param(
    "bays",
    "For each order, in their order: its bay, such as K4, or null if you do not know.",
    {"type": "array", "items": {"anyOf": [{"type": "string"}, {"type": "null"}]}},
    _read_bays,
    ["K4", None],
)
ANSWER = _AnswerTool("answer", "Answer all of this report's orders, with a list of bays.", (_BAYS,))
NEXT = Tool("next", "Go on from a report that has no orders.")


def answering(bays: list[str | None]) -> Action:
    """The call that gives these answers. With none to give, it is `next`."""
    return Action(ANSWER.name, {"bays": bays}) if bays else Action(NEXT.name, {})


class QuietForm(ToolCallForm):
    """An accepted call is answered by the next report alone."""

    def tell(self, step: Step) -> str:
        return str(step.result.get("error", ""))


CRATE_RULES = (
    "- A crate arrives from a supplier, on a forklift, with a slip. It goes to the bay on its "
    "slip, unless a rule for its supplier is in force.\n"
    "- A rule sends a supplier's crates to one bay, whatever their slips say. It applies to "
    "crates that arrive after it is made and before it is lifted. Making or lifting a rule "
    "moves no crate that is already here.\n"
    "- A crate may be moved to another bay. A move that is turned down changes nothing.\n"
    "- A correction tells where a crate really went when it arrived. It names only the "
    "forklift and the slip's bay. No two crates share both of those, and a crate that has "
    "been moved or put on a cart is never corrected.\n"
    "- A crate may be put on a numbered cart. It stays in its bay until the cart is taken to "
    "another, and then it is in that bay. That line names only the cart.\n"
    "- A crate that is shipped out or ordered is gone for good.\n"
    "- All other lines are other business. They move nothing, even if they name a bay, goods "
    "or a forklift."
)


def briefing(reports: int, aisles: int, bays: int, picture: bool) -> str:
    shown = " The picture has the report's lines under a plan of the bays." if picture else ""
    return (
        "You are the clerk of Night Depot. Its bays are named by aisle and number, from A1 to "
        f"{AISLES[aisles - 1]}{bays}, and a bay can hold several crates. You will read {reports} "
        f"reports, each shown once. Every line has a day and a time.{shown}\n\n"
        "Some reports end with orders. Each order names a crate by its goods, and you must say "
        "which bay that crate is in now. No two crates hold the same goods.\n\n"
        f"{CRATE_RULES}\n\n"
        "Any crate in the depot may be ordered, however long ago it came. So for each one keep "
        "its goods and bay, its forklift and slip until it is moved or corrected, and any cart "
        "that it is on. Also keep each rule until it is lifted.\n\n"
        "When a report has orders, call answer once, with a bay for each order in their order, or "
        "null where you do not know. Otherwise call next. After four refused calls on one report, "
        "its orders count as unknown. You are never told whether an answer was right. Your score "
        "is the share of all orders that you answer rightly."
    )


def bay_at(cell: Cell) -> str:
    return f"{AISLES[cell[0]]}{cell[1] + 1}"


def cell_of(bay: str) -> Cell:
    """Its aisle and its place, from 0. A bay that the depot lacks gives a cell off the grid."""
    return AISLES.find(bay[0]), int(bay[1:]) - 1


@dataclass(frozen=True)
class DepotView(GridView):
    game = "night-depot"
    palette: ClassVar = {EMPTY: Tile("a bay"), ORDERED: Tile("an ordered crate", "#86efac")}
    other_tile = Tile("a bay whose crates number {}", "#fde68a")

    aisles: int
    bays: int
    number: int
    """The report's number. One past the last, the game is over."""
    reports: int
    report: str
    orders: tuple[str, ...]
    preface: tuple[str, ...] = ()
    """Lines before the report: what a perfect memory holds, or the truth."""
    marks: Mapping[str, str] = field(default_factory=dict)
    """The tokens of the bays that are known to hold crates. A report alone has none."""

    def tokens(self) -> list[list[str]]:
        names, places = self.axes()
        return [[self.marks.get(aisle + bay, EMPTY) for bay in places] for aisle in names]

    def axes(self) -> tuple[list[str], list[str]]:
        return list(AISLES[: self.aisles]), [str(bay + 1) for bay in range(self.bays)]

    def status(self) -> dict[str, str]:
        return {"Report": f"{min(self.number, self.reports)} of {self.reports}"}

    @property
    def text(self) -> str:
        if self.number > self.reports:
            return "\n".join([*self.preface, "There are no more reports."])
        orders = [f"Orders to answer: {len(self.orders)}", *self.orders] if self.orders else []
        return "\n".join([*self.preface, f"Report {self.number}", self.report, *orders])

    @property
    def data(self) -> dict[str, Any]:
        lines = [*self.preface, *self.report.splitlines()]
        report = {"report": self.number, "lines": lines, "orders": list(self.orders)}
        return {"cells": self.tokens(), **report}

    def drawing(self) -> Drawing:
        plan, lines = self.draw(_CELL, ()), self.text.splitlines()
        width = max(plan.width, 20 + int(0.56 * _TEXT_SIZE * max(map(len, lines))))
        height = plan.height + _LINE_HEIGHT * len(lines)
        labels = (
            Label(10, plan.height + _LINE_HEIGHT * row, line, _TEXT_SIZE, INK, "start")
            for row, line in enumerate(lines)
        )
        shift = (width - plan.width) // 2
        bays = (s._replace(x=s.x + shift) for s in plan.shapes if isinstance(s, Rect | Label))
        shapes = (Rect(0, 0, width, height, PAPER), *bays, *labels)
        return Drawing(width, height, shapes, plan.grid._replace(x=plan.grid.x + shift))

    def paint(self, cell: Cell, token: str, x: int, y: int, size: int) -> Iterator[Shape]:
        fill = self.palette.get(token, self.other_tile).fill
        yield Rect(x + 1, y + 1, size - 2, size - 2, fill, "#94a3b8", 4)
        yield Label(
            x + size / 2, y + size / 2, bay_at(cell), 11, FAINT_INK if token == EMPTY else INK
        )

    def controls(self) -> Controls:
        aisles, places = self.axes()
        plain = Controls(
            cells=[[f"bay {aisle}{place}" for place in places] for aisle in aisles],
            status=self.status(),
            passage=self.text.splitlines(),
            picture=self.draw(_CELL, ()),
            legend=Legend({"A bay": (0, 0)}, notes={"Cells": "K4 is the fourth bay of aisle K."}),
        )
        if not self.orders:
            button = Button("Next report", answering([]), key="n", primary=True)
            return replace(plain, buttons=[button])
        cells = list(product(range(self.aisles), range(self.bays)))
        composer = Composer(
            "names",
            ANSWER.name,
            "bays",
            "Answer",
            cells,
            "Type or click a bay for each order. Leave it empty if you do not know.",
            names=[bay_at(cell) for cell in cells],
            questions=[order.goods for order in events_in("\n".join(self.orders))],
        )
        return replace(plain, composer=composer)
