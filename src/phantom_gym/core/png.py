"""Paints a drawing with Pillow, in the font that Pillow ships, so no system font is needed."""

import io
from functools import cache

from PIL import Image, ImageDraw, ImageFont

from phantom_gym.core.drawing import Circle, Drawing, Label, Line, Polygon, Rect, Shape

_OVERSAMPLE = 2  # Pillow does not smooth edges, so paint large and shrink.


def to_image(drawing: Drawing, scale: int = 1) -> Image.Image:
    zoom = scale * _OVERSAMPLE
    image = Image.new("RGB", (drawing.width * zoom, drawing.height * zoom), "white")
    pen = ImageDraw.Draw(image)
    for shape in drawing.shapes:
        _paint(pen, shape, zoom)
    return image.reduce(_OVERSAMPLE)


def to_png(drawing: Drawing, scale: int = 1) -> bytes:
    buffer = io.BytesIO()
    to_image(drawing, scale).save(buffer, "PNG")
    return buffer.getvalue()


@cache
def font(size: float) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def _paint(pen: ImageDraw.ImageDraw, shape: Shape, zoom: int) -> None:
    match shape:
        case Rect(x, y, width, height, fill, stroke, radius, stroke_width):
            box = (x * zoom, y * zoom, (x + width) * zoom - 1, (y + height) * zoom - 1)
            pen.rounded_rectangle(box, radius * zoom, fill, stroke, round(stroke_width * zoom))
        case Circle(x, y, radius, fill, stroke, stroke_width):
            box = (
                (x - radius) * zoom,
                (y - radius) * zoom,
                (x + radius) * zoom,
                (y + radius) * zoom,
            )
            pen.ellipse(box, fill, stroke, round(stroke_width * zoom))
        case Polygon(points, fill):
            pen.polygon([(x * zoom, y * zoom) for x, y in points], fill)
        case Line(points, stroke, stroke_width):
            path = [(x * zoom, y * zoom) for x, y in points]
            pen.line(path, stroke, round(stroke_width * zoom), joint="curve")
        case Label(x, y, text, size, fill, anchor):
            align = "mm" if anchor == "middle" else "lm"
            pen.text((x * zoom, y * zoom), text, fill, font(size * zoom), anchor=align)
