"""What a player holds of the tiles, the best flip from that, and the verdict on any other."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from random import Random
from typing import Self

from phantom_gym.core.facts import Fact
from phantom_gym.core.knowledge import Knowledge
from phantom_gym.core.results import Judgement, Result
from phantom_gym.core.tools import Action
from phantom_gym.core.view import View
from phantom_gym.games.concentration.boards import PICTURE_NAME
from phantom_gym.games.concentration.knowledge import facts_of, pictures_in
from phantom_gym.games.concentration.rules import CLEARED
from phantom_gym.games.shifting_pairs.rules import swapped
from phantom_gym.games.shifting_pairs.view import PairsView

_NOTE = re.compile(rf"({PICTURE_NAME})([0-9]+)")


class PairsKnowledge(Knowledge):
    __slots__ = ("held", "pictures", "view")

    def __init__(self, view: PairsView, held: Mapping[int, str]) -> None:
        self.view = view
        self.held = {tile: name for tile, name in held.items() if view.marks[tile] != CLEARED}
        """The pictures that it carries into the next turn, each where its tile lies now."""
        self.pictures = {**self.held, **view.shown}
        """All that this turn's flip can go on."""

    def after(self, view: View, result: Result) -> Self:
        assert isinstance(view, PairsView)
        swaps = () if view.marks == self.view.marks else view.swaps  # A round's are made once.
        return type(self)(view, {**swapped(self.held, swaps), **view.shown})

    def recall(self) -> View:
        return replace(self.view, shown=self.pictures)

    def notes(self) -> str:
        """Each picture with the row and column of its tiles: `owl0312` lies at (0,3) and (1,2)."""
        codes = self._codes()
        places: dict[str, str] = {}
        for tile, picture in sorted(self.held.items()):
            places[picture] = places.get(picture, "") + codes[tile]
        return " ".join(picture + where for picture, where in places.items())

    def with_notes(self, notes: str) -> Self:
        codes = self._codes()
        tiles, width = {code: tile for tile, code in enumerate(codes)}, len(codes[0])
        noted = {
            tiles[code]: picture
            for picture, digits in _NOTE.findall(notes)
            for start in range(0, len(digits), width)
            if (code := digits[start : start + width]) in tiles
        }
        return type(self)(self.view, swapped(noted, self.view.swaps) | self.held)

    def _codes(self) -> list[str]:
        layout = self.view.layout
        digits = len(str(layout.cols - 1))
        return [f"{row:0{digits}}{col:0{digits}}" for row, col in layout.places]

    def live_facts(self) -> list[Fact]:
        """Whole pairs come first, since either tile may be turned, and they help elimination.

        The pair that is about to be cleared comes last, but for a partner that is out of view.
        """
        view, counts = self.view, Counter(self.held.values())
        wanted = None if view.face_up is None else view.shown[view.face_up]

        def rank(tile: int) -> tuple[int, str, int]:
            picture = self.held[tile]
            if picture == wanted:
                return 3 if tile in view.shown else 0, picture, tile
            return 1 if counts[picture] == 2 else 2, picture, tile

        return facts_of(view.layout, self.held, sorted(self.held, key=rank), view.shown)

    def with_only(self, facts: Sequence[Fact]) -> Self:
        return type(self)(self.view, pictures_in(self.view.layout, facts))

    @property
    def wanted(self) -> str:
        """The picture of the face-up tile."""
        assert self.view.face_up is not None
        return self.view.shown[self.view.face_up]

    def candidates(self) -> list[int]:
        """The tiles that may be the partner. Nothing tells them apart, so each is as likely."""
        tiles, pictures, wanted = self.view.face_down, self.pictures, self.wanted
        counts = Counter(pictures.values())
        return (
            [tile for tile in tiles if pictures.get(tile) == wanted]
            or [tile for tile in tiles if tile not in pictures]
            # A fact is false, and it lies among the pictures that are not on two tiles.
            or [tile for tile in tiles if counts[pictures[tile]] != 2]
        )


def best_action(knowledge: PairsKnowledge) -> Action:
    return knowledge.view.layout.flip(knowledge.candidates()[0])


def random_action(view: PairsView, rng: Random) -> Action:
    return view.layout.flip(rng.choice(view.face_down))


def judge(knowledge: PairsKnowledge, action: Action) -> Judgement:
    """The regret of a mistake is the chance of a match that it gave up."""
    names, wanted = knowledge.view.layout.names, knowledge.wanted
    tile, candidates = knowledge.view.layout.tile_of(action), knowledge.candidates()
    first = candidates[0]
    if len(candidates) > 1:
        reason = f"Any of {len(candidates)} tiles could be the other {wanted}"
    elif knowledge.pictures.get(first) == wanted:
        reason = f"The other {wanted} lay at {names[first]}"
    else:
        reason = f"Only {names[first]} could be the other {wanted}"
    if tile in candidates:
        return Judgement("sound" if len(candidates) == 1 else "forced_guess", 0.0, f"{reason}.")
    picture = knowledge.pictures.get(tile)
    reason += f", and {names[tile]} held {picture}." if picture else f", not {names[tile]}."
    return Judgement("blunder", 1 / len(candidates), reason, best_action(knowledge))
