"""What a player sees at one moment, and the usual kind of view: a grid of tokens."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from phantom_gym.core.controls import Controls, Legend, Mode
from phantom_gym.core.drawing import INK, Drawing, Label, Rect, Shape, draw_board, numbered, to_svg
from phantom_gym.core.facts import Cell
from phantom_gym.core.tools import Action


class View(ABC):
    """What a player sees at one moment. It must hold neither the hidden board nor the state."""

    __slots__ = ()

    game: ClassVar[str]
    """The name of the game that this is a view of."""

    @property
    @abstractmethod
    def text(self) -> str:
        """The board and the status, as a model reads them."""

    @property
    @abstractmethod
    def data(self) -> dict[str, Any]:
        """The same facts, ready for JSON. `cells` is a list of rows of tokens."""

    @abstractmethod
    def drawing(self) -> Drawing:
        """Returns the same facts as a picture: whatever the text tells, the picture tells."""

    @property
    def svg(self) -> str:
        """The picture as SVG text."""
        return to_svg(self.drawing())


class Tile(NamedTuple):
    """One entry of a palette: what a token means, and the colours in which it is drawn."""

    meaning: str
    """Words that follow "is", such as `a shut locker`. A `{}` in them stands for the token."""
    fill: str = "#ffffff"
    """The colour of the cell."""
    ink: str = INK
    """The colour of the token on it."""


class GridView(View):
    """A view of a grid. Write `tokens` and a `palette`; all else has a default."""

    __slots__ = ()

    palette: ClassVar[Mapping[str, Tile]] = {}
    """The tokens with a fixed meaning."""
    other_tile: ClassVar[Tile] = Tile("{}", "#fef3c7")
    """The tile of any other token, such as a number or a name."""
    click_words: ClassVar[tuple[str, str]] = "Play", "Click a cell."
    """What the play page calls a click, and a sentence on what it does."""

    @abstractmethod
    def tokens(self) -> list[list[str]]:
        """Returns what each cell shows, as a new list of rows."""

    def status(self) -> dict[str, str]:
        """Returns the figures beside the board, by their titles."""
        return {}

    def remarks(self) -> list[str]:
        """Returns the sentences under the board."""
        return []

    def clicks(self) -> Mapping[Cell, Action] | None:
        """Returns the call of each cell that can be played, if a move is one cell."""
        return None

    def axes(self) -> tuple[Sequence[str], Sequence[str]]:
        """Returns the names of the rows and of the columns, which by default count from 0."""
        rows = self.tokens()
        return numbered(len(rows)), numbered(len(rows[0]))

    @classmethod
    def key(cls) -> str:
        """Returns the palette as a sentence for the rules. It is true of the text and picture."""
        marks = (f"{token} is {tile.meaning}" for token, tile in cls.palette.items())
        return f"On the board, {', '.join(marks)}."

    def captions(self) -> list[str]:
        """Returns the lines that go with the board: the status, and then the remarks."""
        figures = " | ".join(f"{title}: {value}" for title, value in self.status().items())
        return [figures, *self.remarks()] if figures else self.remarks()

    @property
    def text(self) -> str:
        row_names, col_names = self.axes()
        lines = [["", *col_names]]
        lines += ([name, *row] for name, row in zip(row_names, self.tokens(), strict=True))
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        grid = (" ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
        return "\n".join([*grid, *self.captions()])

    @property
    def data(self) -> dict[str, Any]:
        return {"cells": self.tokens(), "status": self.status(), "remarks": self.remarks()}

    def drawing(self) -> Drawing:
        longest = max(len(token) for row in self.tokens() for token in row)
        return self.draw(max(48, 9 * longest + 12), self.captions())

    def draw(self, size: int, captions: Iterable[str]) -> Drawing:
        """Returns the picture with cells of `size` pixels, for a `drawing` of your own."""
        tokens = self.tokens()

        def paint(row: int, col: int, x: int, y: int) -> Iterable[Shape]:
            return self.paint((row, col), tokens[row][col], x, y, size)

        return draw_board(*self.axes(), size, paint, captions)

    def paint(self, cell: Cell, token: str, x: int, y: int, size: int) -> Iterable[Shape]:
        """Returns the shapes of the cell whose top left corner is at `x`, `y`."""
        _, fill, ink = self.palette.get(token, self.other_tile)
        yield Rect(x + 2, y + 2, size - 4, size - 4, fill, "#94a3b8", 6)
        yield Label(x + size / 2, y + size / 2, token, 13, ink)

    def controls(self) -> Controls:
        """Returns what the play page offers. The legend has the palette's tokens that show."""
        rows, palette, clicks = self.tokens(), self.palette, self.clicks()
        marks: dict[str, Cell] = {}
        for row, tokens in enumerate(rows):
            for col, token in enumerate(tokens):
                if token in palette:
                    marks.setdefault(palette[token].meaning.capitalize(), (row, col))
        label, hint = self.click_words
        calls = {cell: [action] for cell, action in (clicks or {}).items()}
        return Controls(
            cells=[[self._meaning(token) for token in row] for row in rows],
            modes=() if clicks is None else [Mode(label, calls, hint)],
            status=self.status(),
            remarks=self.remarks(),
            legend=Legend(marks),
        )

    def _meaning(self, token: str) -> str:
        return self.palette.get(token, self.other_tile).meaning.replace("{}", token)
