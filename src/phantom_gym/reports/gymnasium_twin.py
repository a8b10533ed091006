"""A board as Gymnasium itself renders it, to hold beside ours."""

import base64
import io
import os
from typing import Any

from PIL import Image

from phantom_gym.core.drawing import PAPER, Drawing, Label, Rect, to_svg
from phantom_gym.core.episode import Episode
from phantom_gym.core.errors import UsageError, require_extra
from phantom_gym.core.png import to_image

_TITLE = 34


class GymnasiumTwin:
    """Gymnasium's own environment, on an episode's board."""

    def __init__(self, episode: Episode) -> None:
        game = episode.game
        twin = game.gymnasium_twin(game.load_board(episode.board))
        if twin is None:
            raise UsageError(
                f"Gymnasium has no game of its own like {game.scenario.id}. "
                "Leave out --gymnasium, or try: phantom-gym show frozen-lake --gymnasium"
            )
        self._name, self._keywords = twin
        self.titles = ("Phantom Gym", f"Gymnasium {self._name}")

    def text(self) -> str:
        """Gymnasium's text, with its colour codes."""
        return str(self._render("ansi")).rstrip("\n")

    def png_beside(self, ours: Drawing, scale: int) -> bytes:
        sheet, (x, y, width, height) = self._sheet(ours)
        image = to_image(sheet, scale)
        image.paste(self._picture().resize((width * scale, height * scale)), (x * scale, y * scale))
        return _png(image)

    def svg_beside(self, ours: Drawing) -> str:
        sheet, (x, y, width, height) = self._sheet(ours)
        source = "data:image/png;base64," + base64.b64encode(_png(self._picture())).decode()
        image = f'<image x="{x}" y="{y}" width="{width}" height="{height}" href="{source}"/>'
        return f"{to_svg(sheet).removesuffix('</svg>')}{image}\n</svg>"

    def _sheet(self, ours: Drawing) -> tuple[Drawing, tuple[int, int, int, int]]:
        """Our drawing with room on its right, and the box there that is level with our grid."""
        grid = ours.grid
        width, height = 2 * ours.width, ours.height + _TITLE
        centre = grid.x + grid.cols * grid.cell / 2
        titles = [
            Label(centre + side * ours.width, ours.height + _TITLE / 2 - 4, title, 15)
            for side, title in enumerate(self.titles)
        ]
        shapes = (Rect(0, 0, width, height, PAPER), *ours.shapes, *titles)
        box = (ours.width + grid.x, grid.y, grid.cols * grid.cell, grid.rows * grid.cell)
        return Drawing(width, height, shapes, grid), box

    def _picture(self) -> Image.Image:
        require_extra("render", "pygame")
        # Gymnasium starts pygame, which would greet the user and look for a screen and a speaker.
        os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
        os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
        os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
        return Image.fromarray(self._render("rgb_array"))

    def _render(self, mode: str) -> Any:
        import gymnasium

        with gymnasium.make(self._name, render_mode=mode, **self._keywords) as env:
            env.reset(seed=0)
            return env.render()


def _png(image: Image.Image) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "PNG")
    return buffer.getvalue()
