"""What a game tells the play page, which knows no game: its controls, and its score in words."""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from phantom_gym.core.drawing import Drawing
from phantom_gym.core.facts import Cell
from phantom_gym.core.results import Step
from phantom_gym.core.tools import Action


class Mode(NamedTuple):
    """One meaning of a click on the board. With several, the player switches between them."""

    label: str
    """The text of the button that picks this mode."""
    clicks: Mapping[Cell, Sequence[Action]]
    """The calls of each cell that can be clicked. Several alternate, as flag and unflag do."""
    hint: str = ""
    """A sentence that says what a click does."""
    key: str = ""
    """The key that picks this mode, as a browser's `KeyboardEvent.key` names it."""
    colour: Literal["blue", "red", "green"] = "blue"
    """The colour of the mode's button, and of the cell under the pointer."""
    right_click: bool = False
    """Whether a right click uses this mode, whichever is picked."""


class Button(NamedTuple):
    """A button for a call that needs no cell. Those with arrow keys are laid out as a pad."""

    label: str
    """The text on the button."""
    action: Action
    """The call that it makes."""
    hint: str = ""
    """Its tooltip."""
    key: str = ""
    """The key that presses it, as a browser's `KeyboardEvent.key` names it."""
    group: str = ""
    """The heading that it stands under."""
    primary: bool = False
    """Whether it is highlighted as the main button."""
    confirm: str = ""
    """A question to ask first."""


class Composer(NamedTuple):
    """One call that a person puts together from several clicks or keys, and then sends.

    - `path`: a string of U, D, L and R. `cells` are the start and the cell that it must end on.
    - `cells`: a list of [row, col], picked from `cells`.
    - `chances`: a list with one probability for each of `cells`, in their order.
    - `names`: a list with one of `names`, or null, for each of `questions`. A click on one of
      `cells` gives its name.
    """

    kind: Literal["path", "cells", "chances", "names"]
    """The kind of value that the person puts together."""
    tool: str
    """The name of the tool that is called."""
    argument: str
    """The name of the argument that takes the value."""
    label: str
    """The text of the button that sends the call."""
    cells: Sequence[Cell]
    """Rows and columns, whose meaning depends on `kind`."""
    hint: str = ""
    """A sentence that says how to put the call together."""
    limit: int | None = None
    """The most moves or cells that one call takes."""
    names: Sequence[str] = ()
    """What the picture calls each of `cells`, if it marks them."""
    questions: Sequence[str] = ()
    """The label of each field, for the kind `names`."""


class Legend(NamedTuple):
    """The key to a view's picture, which the play page shows beside the board."""

    marks: Mapping[str, Cell] = {}
    """What each mark means, with a cell of `sheet` that shows it."""
    sheet: Drawing | None = None
    """The picture that the marks are cut from. None is the view's own picture."""
    notes: Mapping[str, str] = {}
    """Headings and paragraphs, for what no single cell can show."""


class Told(NamedTuple):
    """A call's result, for a person. It shows until the next call."""

    text: str
    """The result in a sentence or two."""
    picture: Drawing | None = None
    """A picture to show with the text."""


def tell_plainly(step: Step) -> Told:
    """The result's error or message, or else its JSON."""
    words = step.result.get("error") or step.result.get("message")
    return Told(str(words or json.dumps(step.result, ensure_ascii=False)))


@dataclass(frozen=True, kw_only=True)
class Controls:
    """What the play page offers for one view. It is made from that view, so it leaks nothing."""

    cells: Sequence[Sequence[str]] = ()
    """Each cell in words, by row, for screen readers. Left out, `view.data["cells"]` is read."""
    modes: Sequence[Mode] = ()
    """What a click on the board can do."""
    buttons: Sequence[Button] = ()
    """The calls that need no cell."""
    composer: Composer | None = None
    """A call that is put together from several clicks. It takes the place of `modes`."""
    status: Mapping[str, str] = field(default_factory=dict)
    """Figures such as lives. If any is given, they and `remarks` replace the picture's captions."""
    remarks: Sequence[str] = ()
    """Sentences to show under the board."""
    passage: Sequence[str] = ()
    """Lines to read before moving, for a view that is mostly text. They stand above the board."""
    picture: Drawing | None = None
    """The board without that text. None is the view's own picture."""
    legend: Legend = field(default_factory=Legend)
    """What the marks in the picture mean."""
    fleeting: Collection[Cell] = ()
    """The cells whose content shows in this view only. They fade after the next call."""
    follow: Cell | None = None
    """The cell to keep in sight, on a board too large for the screen."""
    tell: Callable[[Step], Told] = tell_plainly
    """A function that puts the call that led to this view into words."""


SAME_AS_SCORE = "In this game it equals the score."
STEPS_TERM = {"steps": ("Steps", "The steps that you used.")}


class Explanation(NamedTuple):
    """What the play page tells a person about a game. The defaults are true of every game."""

    score: str = "The game's own rules set it."
    """How the score is worked out."""
    giving_up: str = "The game is scored as one that was not finished."
    """What giving up scores."""
    reward: str = "It follows the game's own formula."
    """How the game's own reward is worked out."""
    regret: str = ""
    """What a move's regret measures."""
    tips: Mapping[str, str] = {}
    """Headings and paragraphs, for the rules that the legend leaves out."""
    terms: Mapping[str, tuple[str, str]] = STEPS_TERM
    """The title and the meaning of each metric, by its name."""
    cross: str = "a wrong mark"
    """What a cell of `Game.wrong_marks` is, worded to follow "An orange cross marks"."""
