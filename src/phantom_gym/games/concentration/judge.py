"""What a player holds of the tiles, the best flip from that, and the verdict on any other.

Verdicts rest on the flips that perfect play expects to need. A position comes down to two counts:
the `pairs` that are not fully located, and the `singles` among them, of which one tile has been
seen. A located pair takes two more flips whenever it is cleared, so it is left out.

The strict form counts pictures seen. That some unseen tile once failed to match a single is a
further clue, which shifts the odds a little; these figures leave it out.
"""

from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from itertools import islice
from typing import Any, Self

from phantom_gym.core.facts import Fact, fewest
from phantom_gym.core.knowledge import Knowledge
from phantom_gym.core.results import Judgement, Result
from phantom_gym.core.tools import Action
from phantom_gym.games.concentration.rules import CLEARED, face_down
from phantom_gym.games.concentration.view import TableView

_MISS = "no match for "


class TileKnowledge(Knowledge):
    def __init__(
        self, view: TableView, pictures: Mapping[int, str], misses: frozenset[tuple[int, int]]
    ) -> None:
        """Joins what was known before with what `view` shows."""
        marks, last = view.marks, view.last
        if len(last) == 2 and last[0][1] is None:
            misses |= {(last[0][0], last[1][0])}
        shown = {**pictures, **{tile: picture for tile, picture in last if picture}}
        self.view = view
        self.pictures = {tile: name for tile, name in shown.items() if marks[tile] != CLEARED}
        self.misses = frozenset(
            (seen, other)
            for seen, other in misses
            if CLEARED not in (marks[seen], marks[other]) and other not in self.pictures
        )
        """Strict form only: each is a first flip, and an unseen tile that did not match it."""
        self._carried = self.pictures, self.misses
        """What goes into the next turn. Only `with_only` makes it less than all."""

    def after(self, view: Any, result: Result) -> Self:
        return type(self)(view, *self._carried)

    def recall(self) -> TableView:
        return self.view.annotated(self.pictures, self.misses)

    def live_facts(self) -> list[Fact]:
        """Located pairs, then singles from the oldest on, then the strict form's mismatches.

        A mismatch is a fact about its first tile, such as `no match for (2,4)`.
        """
        view, layout, partners = self.view, self.view.layout, self.partners
        pictures, misses = self._carried
        # Of a pair, the tile that is flipped first is in view again when the other is needed.
        located = [tile for low in sorted(partners) if (tile := partners[low]) in pictures]
        tiles = dict.fromkeys([*located, *pictures])
        if view.face_up in partners and view.face_up in tiles:
            tiles[view.face_up] = tiles.pop(view.face_up)  # It is about to be cleared.
        shown = [tile for tile, picture in view.last if picture]
        last = tuple(tile for tile, _ in view.last)
        return [Fact(layout.places[tile], pictures[tile], tile in shown) for tile in tiles] + [
            Fact(layout.places[first], _MISS + layout.names[second], (first, second) == last)
            for first, second in sorted(misses)
            if first not in partners
        ]

    def with_only(self, facts: Sequence[Fact]) -> Self:
        layout = self.view.layout
        # A false fact about a place with no tile is left out.
        told = [(layout.tile_at[at], content) for at, content, _ in facts if at in layout.tile_at]
        pictures = {tile: content for tile, content in told if not content.startswith(_MISS)}
        misses = frozenset(
            (tile, layout.tile_named[name])
            for tile, content in told
            if (name := content.removeprefix(_MISS)) in layout.tile_named
        )
        partial = type(self)(self.view, pictures, misses)
        kept = {tile: partial.pictures[tile] for tile in pictures if tile in partial.pictures}
        partial._carried = kept, partial.misses & misses
        return partial

    @cached_property
    def unseen(self) -> list[int]:
        marks = self.view.marks
        return [t for t, mark in enumerate(marks) if mark != CLEARED and t not in self.pictures]

    @cached_property
    def partners(self) -> dict[int, int]:
        """Each seen tile whose partner has been seen too, with that partner."""
        first_with: dict[str, int] = {}
        partners = {}
        for tile, picture in self.pictures.items():
            other = first_with.setdefault(picture, tile)
            if other != tile:
                partners[tile], partners[other] = other, tile
        return partners


_ROUNDING = 1e-9


def best_action(knowledge: TileKnowledge) -> Action:
    """Takes a known pair if it can, and otherwise looks at a new tile."""
    view, partners = knowledge.view, knowledge.partners
    face_up = view.face_up
    if face_up in partners:
        return view.layout.flip(partners[face_up])
    if face_up is None and partners:
        return view.layout.flip(min(partners))
    new = [tile for tile in knowledge.unseen if (face_up, tile) not in knowledge.misses]
    if new and face_up is not None and not view.show_mismatch:
        # A miss shows nothing, so guess the same tile every time: in the end it must match.
        return view.layout.flip(new[-1])
    # Going on from the last flip keeps a short memory from circling among the first few tiles.
    latest = view.last[0][0] if view.last else -1
    tile = min(new or face_down(view.marks), key=lambda tile: (tile <= latest, tile))
    return view.layout.flip(tile)


def judge(knowledge: TileKnowledge, action: Action) -> Judgement:
    """A mistake is any flip that adds to the expected number of flips."""
    tile = knowledge.view.layout.tile_of(action)
    added, reason = _FlipCosts(knowledge).flip(tile)
    if added < _ROUNDING:
        return Judgement("sound", 0.0, reason)
    regret = added / (4 * knowledge.view.layout.pairs)
    return Judgement("blunder", regret, reason, best_action(knowledge))


def needed_facts(
    knowledge: TileKnowledge, sound: Action | None, mistake: Action | None
) -> list[Fact]:
    """A flip that is sure to clear a pair rests on the facts that make it sure.

    Asking `judge` would not find them: to an empty memory, every flip is a sound look at a new
    tile. Such a look rests on no fact.
    """
    layout, whole = knowledge.view.layout, _FlipCosts(knowledge)
    right, wrong = (None if move is None else layout.tile_of(move) for move in (sound, mistake))
    sure = right if right is not None and whole.clears_a_pair(right) else None
    if sure is None and wrong is None:
        return []

    def are_enough(some: Sequence[Fact]) -> bool:
        position = _FlipCosts(knowledge.with_only(some))
        is_proven = sure is None or position.clears_a_pair(sure)
        return is_proven and (wrong is None or position.flip(wrong)[0] >= _ROUNDING)

    # The pictures of the tiles in play are nearly always enough. Elimination takes more.
    tiles = [tile for tile in (knowledge.view.face_up, sure, wrong) if tile is not None]
    in_play = dict.fromkeys([*(whole.partners.get(tile, tile) for tile in tiles), *tiles])
    shown = {tile for tile, picture in knowledge.view.last if picture}
    known = [tile for tile in in_play if tile in knowledge.pictures and tile not in shown]
    likely = [Fact(layout.places[tile], knowledge.pictures[tile]) for tile in known]
    if wrong is None and sure in whole.partners and not whole.is_last_pair:
        return likely
    if not are_enough(likely):
        likely += [f for f in knowledge.live_facts() if not f.in_view and f not in likely]
    return fewest(likely, are_enough)


class _FlipCosts:
    """Gives the expected flips that a flip adds, with the reason."""

    def __init__(self, knowledge: TileKnowledge) -> None:
        self.names, self.face_up = knowledge.view.layout.names, knowledge.view.face_up
        self.pictures, self.misses = knowledge.pictures, knowledge.misses
        self.partners, self.unseen = knowledge.partners, knowledge.unseen
        self.singles = [tile for tile in knowledge.pictures if tile not in self.partners]
        # False facts can leave an odd tile, or more singles than there are tiles to match them.
        pairs = max(len(self.singles), (len(self.singles) + len(self.unseen) + 1) // 2)
        self.counts = pairs, len(self.singles), knowledge.view.show_mismatch
        self.is_last_pair = len(self.pictures) + len(self.unseen) == 2

    def clears_a_pair(self, tile: int) -> bool:
        """Whether the flip is sure to match, or to turn up a seen tile whose partner is sure."""
        face_up = self.face_up
        if face_up in self.partners:
            return self.partners[face_up] == tile
        if face_up is not None:
            # The other singles can each rule out one tile at most, and that search is slow.
            may_be_sure = len(self._untried(face_up)) <= len(self.singles)
            return may_be_sure and self._possible_partners(face_up) == [tile]
        if tile in self.singles:
            return len(self._possible_partners(tile)) == 1
        return tile in self.partners or self.is_last_pair

    def flip(self, tile: int) -> tuple[float, str]:
        if self.face_up is not None:
            return self._second(self.face_up, tile)
        if tile not in self.pictures:
            return 0, f"{self.names[tile]} had not been seen."
        if tile in self.partners:
            return 0, f"{self._shown(tile)}, and so had {self.names[self.partners[tile]]}."
        possible = self._possible_partners(tile)
        if len(possible) == 1:
            return 0, f"{self._shown(tile)}; only {self.names[possible[0]]} can be its partner."
        added = 1 + expected_after_trying(*self.counts) - expected_flips(*self.counts)
        return added, f"{self._shown(tile)}, and its partner had not: the flip tells nothing new."

    def _second(self, face_up: int, tile: int) -> tuple[float, str]:
        picture, seen = self.pictures[face_up], tile in self.pictures
        partner = self.partners.get(face_up)
        if partner is not None:
            reason = f"{self._shown(partner)}, the partner of the face-up {self.names[face_up]}."
            if tile == partner:
                return 0, reason
            if seen:
                return 2, reason
            return 2 - (expected_flips(*self.counts) - expected_after_peeking(*self.counts)), reason
        if seen:
            reason = f"{self._shown(tile)}, so it could not match the face-up {picture}."
        elif (face_up, tile) in self.misses:
            reason = f"{self.names[tile]} had already failed to match {self.names[face_up]}."
        else:
            return 0, f"Neither {self.names[tile]} nor the other {picture} had been seen."
        return 1 + expected_flips(*self.counts) - expected_after_trying(*self.counts), reason

    def _shown(self, tile: int) -> str:
        return f"{self.names[tile]} had been shown as {self.pictures[tile]}"

    def _possible_partners(self, single: int) -> list[int]:
        """Up to two tiles that can be its partner, leaving a possible one for each other single."""
        if not self.misses:
            return self.unseen[:2]
        others = [other for other in self.singles if other != single]

        def leaves_room(tile: int) -> bool:
            taken: dict[int, int] = {}
            return all(self._assign(other, taken, {tile}) for other in others)

        return list(islice(filter(leaves_room, self._untried(single)), 2))

    def _untried(self, single: int) -> list[int]:
        return [tile for tile in self.unseen if (single, tile) not in self.misses]

    def _assign(self, single: int, taken: dict[int, int], barred: set[int]) -> bool:
        """Finds the single a tile of its own, moving other singles aside if it must."""
        for tile in sorted(self._untried(single), key=taken.__contains__):
            if tile not in barred:
                barred.add(tile)
                if tile not in taken or self._assign(taken[tile], taken, barred):
                    taken[tile] = single
                    return True
        return False


def expected_flips(pairs: int, singles: int, show_mismatch: bool) -> float:
    """The flips that perfect play expects to need, with no tile face up."""
    return _expected_by_singles(pairs, show_mismatch)[singles]


def expected_after_trying(pairs: int, singles: int, show_mismatch: bool) -> float:
    """A single is face up: the flips to come if the second flip is an unseen tile."""
    row, fewer = (_expected_by_singles(left, show_mismatch) for left in (pairs, pairs - 1))
    return _expected_with_single_up(pairs, singles, row, fewer, show_mismatch)


def expected_after_peeking(pairs: int, singles: int, show_mismatch: bool) -> float:
    """The flips still to come once an unseen tile has been spent on a certain mismatch."""
    if not show_mismatch:
        return expected_flips(pairs, singles, show_mismatch)
    locates = singles / (2 * pairs - singles)
    located = 2 + expected_flips(pairs - 1, singles - 1, True) if singles else 0
    new = expected_flips(pairs, singles + 1, True) if singles < pairs else 0
    return locates * located + (1 - locates) * new


def _expected_with_single_up(
    pairs: int, singles: int, row: Sequence[float], fewer: Sequence[float], show_mismatch: bool
) -> float:
    unseen, cleared = 2 * pairs - singles, fewer[singles - 1]
    if not show_mismatch:
        return 1 + (cleared + (unseen - 1) * row[singles]) / unseen
    new = (unseen - singles) * row[singles + 1] if singles < pairs else 0
    return 1 + (cleared + (singles - 1) * (2 + cleared) + new) / unseen


@cache
def _expected_by_singles(pairs: int, show_mismatch: bool) -> Sequence[float]:
    """The expected flips for each number of singles, when every first flip is an unseen tile."""
    row = [2.0 * pairs] * (pairs + 1)  # With a single of every pair, no flip misses.
    fewer = _expected_by_singles(pairs - 1, show_mismatch) if pairs else ()
    for singles in reversed(range(pairs)):
        locates = singles / (2 * pairs - singles)
        matched = 1 + fewer[singles - 1] if singles else 0
        tried = _expected_with_single_up(pairs, singles + 1, row, fewer, show_mismatch)
        row[singles] = 1 + locates * matched + (1 - locates) * tried
    return row
