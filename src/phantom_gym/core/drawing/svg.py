"""Writes a drawing as SVG. The same drawing always gives the same bytes."""

from html import escape

from phantom_gym.core.drawing.shapes import (
    Circle,
    Drawing,
    Label,
    Line,
    Point,
    Polygon,
    Rect,
    Shape,
)


def to_svg(drawing: Drawing) -> str:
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
            return f"<text {place}>{escape(text, quote=False)}</text>"


def _paint(fill: str | None, stroke: str | None, stroke_width: float) -> str:
    outline = f' stroke="{stroke}" stroke-width="{stroke_width:g}"' if stroke else ""
    return f'fill="{fill or "none"}"{outline}'


def _points(points: tuple[Point, ...]) -> str:
    return " ".join(f"{round(x, 1):g},{round(y, 1):g}" for x, y in points)
