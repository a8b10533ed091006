"""Small figures that the lake and the maze both draw. Each fills a square cell at (x, y)."""

from phantom_gym.core.drawing.shapes import INK, Circle, Line, Point, Polygon, Shape


def cell_size(cells_across: int) -> int:
    """Large for a small board, and still readable for the largest."""
    return max(20, min(64, 560 // cells_across))


def placed(x: float, y: float, size: float, *points: Point) -> tuple[Point, ...]:
    """Points of the unit square, moved into the cell."""
    return tuple((x + across * size, y + down * size) for across, down in points)


def walker(x: float, y: float, size: float) -> list[Shape]:
    """The player: a round, smiling face."""
    pen = max(1.0, round(size / 28, 1))
    smile = placed(x, y, size, (0.39, 0.58), (0.45, 0.63), (0.55, 0.63), (0.61, 0.58))
    eyes = placed(x, y, size, (0.41, 0.44), (0.59, 0.44))
    return [
        Circle(x + size / 2, y + size / 2, size * 0.3, "#fcd34d", INK, pen),
        *(Circle(*eye, size * 0.04, INK) for eye in eyes),
        Line(smile, INK, pen),
    ]


def flag(x: float, y: float, size: float) -> list[Shape]:
    """The goal."""
    return [
        Polygon(placed(x, y, size, (0.33, 0.18), (0.8, 0.36), (0.33, 0.54)), "#15803d"),
        Line(placed(x, y, size, (0.32, 0.18), (0.32, 0.82)), INK, max(1.5, round(size / 18, 1))),
    ]
