"""What the report, the GIFs and the plots draw alike: colours, and the marks on a board."""

from collections.abc import Mapping
from typing import Any

from phantom_gym.core.drawing import Drawing, Rect

GOOD, BAD = "#15803d", "#b91c1c"
PLAYED, BETTER = "#c026d3", "#16a34a"

VERDICT_COLOURS = {
    "sound": GOOD,
    "forced_guess": "#0369a1",
    "wasted": "#a16207",
    "lapse": "#7c3aed",
    "blunder": BAD,
    "illegal": "#c2410c",
    "unreadable": "#475569",
    "trap": "#be185d",
    "unjudged": "#6b7280",
}


def ringed(drawing: Drawing, call: Mapping[str, Any] | None, colour: str) -> Drawing:
    """The drawing with a ring around the cell that a call names, if it names one."""
    arguments = call["arguments"] if call else {}
    row, col, grid = arguments.get("row", -1), arguments.get("col", -1), drawing.grid
    if row not in range(grid.rows) or col not in range(grid.cols):
        return drawing
    x, y, side = grid.x + col * grid.cell - 1, grid.y + row * grid.cell - 1, grid.cell + 2
    # A round ring for the better move, so that the two differ by more than colour.
    ring = Rect(x, y, side, side, None, colour, side / 2 if colour == BETTER else 5, 3)
    return drawing._replace(shapes=(*drawing.shapes, ring))
