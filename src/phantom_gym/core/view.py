"""What a player sees at one moment."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from phantom_gym.core.drawing.shapes import Drawing


class View(ABC):
    """Holds visible facts only, never the board or the state, so nothing made from it can leak."""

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
        """The same facts as shapes: whatever the text tells, the picture tells."""

    @property
    def svg(self) -> str:
        from phantom_gym.core.drawing.svg import to_svg

        return to_svg(self.drawing())
