"""Pictures as lists of shapes, and their SVG. A game draws its view once, for every format."""

import textwrap
from collections.abc import Callable, Iterable, Sequence
from typing import Literal, NamedTuple

Vertex = tuple[float, float]

PAPER = "#f8fafc"
INK = "#0f172a"
FAINT_INK = "#52606d"
HTML_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


class Rect(NamedTuple):
    """A rectangle whose top left corner is at `x`, `y`, with corners rounded by `radius`.

    In every shape, lengths are pixels and colours are such as `"#0f172a"`. `fill` colours the
    inside and `stroke` the outline; None leaves that part out.
    """

    x: float
    y: float
    width: float
    height: float
    fill: str | None
    stroke: str | None = None
    radius: float = 0
    stroke_width: float = 1


class Circle(NamedTuple):
    """A circle whose centre is at `x`, `y`. `fill` colours the inside and `stroke` the outline."""

    x: float
    y: float
    radius: float
    fill: str | None
    stroke: str | None = None
    stroke_width: float = 1


class Polygon(NamedTuple):
    """An area of the colour `fill`, whose corners are the `(x, y)` pairs in `points`."""

    points: tuple[Vertex, ...]
    fill: str


class Line(NamedTuple):
    """A line of the colour `stroke`, through the `(x, y)` pairs in `points`."""

    points: tuple[Vertex, ...]
    stroke: str
    stroke_width: float = 2


class Label(NamedTuple):
    """One line of text, centred on `y`. Keep to ASCII, as the PNG writer's font has little else.

    `anchor` says whether `x` is the middle or the start of the text. `size` is the font's, in
    pixels.
    """

    x: float
    y: float
    text: str
    size: float = 14
    fill: str = INK
    anchor: Literal["start", "middle"] = "middle"


Shape = Rect | Circle | Polygon | Line | Label


class GridBox(NamedTuple):
    """Where a drawing's cells lie, so that a page can lay click targets over them."""

    x: int
    y: int
    cell: int
    rows: int
    cols: int


class Drawing(NamedTuple):
    """A picture of `width` by `height` pixels, as `draw_board` makes it.

    Later `shapes` are drawn over earlier ones. `grid` says where the board's cells lie.
    """

    width: int
    height: int
    shapes: tuple[Shape, ...]
    grid: GridBox


_MARGIN, _GUTTER, _LINE_HEIGHT, _CAPTION_SIZE, _MIN_WIDTH = 10, 22, 18, 13, 320
_CHAR_WIDTH = 0.56 * _CAPTION_SIZE


def draw_board(
    row_names: Sequence[str],
    col_names: Sequence[str],
    cell: int,
    paint: Callable[[int, int, int, int], Iterable[Shape]],
    captions: Iterable[str],
) -> Drawing:
    """Returns a drawing of a grid, with its rows and columns named and `captions` under it.

    `row_names` and `col_names` also set the size of the grid, and `cell` is a cell's side in
    pixels. `paint(row, col, x, y)` gives the shapes of the cell whose top left corner is at `x`,
    `y`.
    """
    rows, cols = len(row_names), len(col_names)
    width = max(_MIN_WIDTH, cols * cell + _GUTTER + 2 * _MARGIN)
    left, top = (width - cols * cell + _GUTTER) // 2, _GUTTER + _MARGIN // 2
    size = min(12, cell * 0.55)
    shapes: list[Shape] = []
    for col, name in enumerate(col_names):
        shapes.append(Label(left + (col + 0.5) * cell, top - 11, name, size, FAINT_INK))
    for row, name in enumerate(row_names):
        shapes.append(Label(left - 12, top + (row + 0.5) * cell, name, size, FAINT_INK))
        for col in range(cols):
            shapes.extend(paint(row, col, left + col * cell, top + row * cell))
    bottom = top + rows * cell + _MARGIN
    for caption in captions:
        for line in textwrap.wrap(caption, int((width - 2 * _MARGIN) / _CHAR_WIDTH)):
            shapes.append(Label(_MARGIN, bottom + 9, line, _CAPTION_SIZE, INK, "start"))
            bottom += _LINE_HEIGHT
    height = bottom + _MARGIN
    background = Rect(0, 0, width, height, PAPER)
    return Drawing(width, height, (background, *shapes), GridBox(left, top, cell, rows, cols))


def numbered(count: int) -> list[str]:
    """Row or column names that count from 0."""
    return [str(index) for index in range(count)]


def placed(x: float, y: float, size: float, *points: Vertex) -> tuple[Vertex, ...]:
    """Points of the unit square, moved into the cell."""
    return tuple((x + across * size, y + down * size) for across, down in points)


def to_svg(drawing: Drawing) -> str:
    """The same drawing always gives the same bytes."""
    width, height = drawing.width, drawing.height
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="Helvetica, Arial, sans-serif" '
        'text-anchor="middle" stroke-linecap="round" stroke-linejoin="round">'
    )
    return "\n".join([head, *map(_element, drawing.shapes), "</svg>"])


def _element(shape: Shape) -> str:
    match shape:
        case Rect(x, y, width, height, fill, stroke, radius, stroke_width):
            corners = f' rx="{radius:g}"' if radius else ""
            box = f'x="{x:g}" y="{y:g}" width="{width:g}" height="{height:g}"{corners}'
            return f"<rect {box} {_paint(fill, stroke, stroke_width)}/>"
        case Circle(x, y, radius, fill, stroke, stroke_width):
            paint = _paint(fill, stroke, stroke_width)
            return f'<circle cx="{x:g}" cy="{y:g}" r="{radius:g}" {paint}/>'
        case Polygon(points, fill):
            return f'<polygon points="{_points(points)}" fill="{fill}"/>'
        case Line(points, stroke, stroke_width):
            return f'<polyline points="{_points(points)}" {_paint(None, stroke, stroke_width)}/>'
        case Label(x, y, text, size, fill, anchor):
            align = "" if anchor == "middle" else f' text-anchor="{anchor}"'
            baseline = round(y + 0.35 * size, 1)
            place = f'x="{x:g}" y="{baseline:g}" font-size="{size:g}" fill="{fill}"{align}'
            return f"<text {place}>{text.translate(HTML_ESCAPES)}</text>"


def _paint(fill: str | None, stroke: str | None, stroke_width: float) -> str:
    outline = f' stroke="{stroke}" stroke-width="{stroke_width:g}"' if stroke else ""
    return f'fill="{fill or "none"}"{outline}'


def _points(points: tuple[Vertex, ...]) -> str:
    return " ".join(f"{round(x, 1):g},{round(y, 1):g}" for x, y in points)
