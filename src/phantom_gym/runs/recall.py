"""How often a player moves soundly when it must remember, by age, by load and by overwrites."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Literal, NamedTuple

from phantom_gym.core.record import Record
from phantom_gym.judging.records import BAD_MOVES, GOOD_MOVES, with_facts
from phantom_gym.runs.digest import episode_key
from phantom_gym.runs.intervals import Estimate, as_percent, share_over_boards
from phantom_gym.runs.tables import Table

Axis = Literal["age", "load", "overwrites"]

AXES: dict[Axis, str] = {
    "age": "Turns since the oldest needed fact was shown",
    "load": "Live facts out of view",
    "overwrites": "Most times that a needed fact was overwritten",
}

_Ranges = dict[tuple[int, int], list[tuple[int, int]]]
"""For each range of values, each board's sound moves and moves."""

_LAST_EXACT = 4
"""Above it, each range of values is twice as wide as the one before."""


class Point(NamedTuple):
    """The moves whose age, load or overwrites lie from `least` to `most`."""

    least: int
    most: int
    sound: int
    moves: int
    share: Estimate

    @property
    def label(self) -> str:
        return str(self.least) if self.least == self.most else f"{self.least}-{self.most}"


class Curve(NamedTuple):
    player: str
    game: str
    axis: Axis
    points: list[Point]


def recall_curves(records: Iterable[Record]) -> list[Curve]:
    """Three curves for each player and game, from the accepted moves that needed a fact.

    It holds one record at a time. A board's rollouts must follow each other, as a run's do.
    """
    tallies: dict[tuple[str, str], dict[Axis, _Ranges]] = defaultdict(
        lambda: {axis: defaultdict(list) for axis in AXES}
    )
    for (player, game, *_), rollouts in groupby(records, key=_board):
        moves, sound = Counter[tuple[Axis, int, int]](), Counter[tuple[Axis, int, int]]()
        for record in rollouts:
            for axis, value, is_sound in _measured(record):
                place = axis, *_range_of(value)
                moves[place] += 1
                sound[place] += is_sound
        for (axis, least, most), count in moves.items():
            tallies[player, game][axis][least, most].append((sound[axis, least, most], count))
    return [
        Curve(player, game, axis, _points(ranges))
        for (player, game), axes in tallies.items()
        for axis, ranges in axes.items()
    ]


def recall_tables(curves: Sequence[Curve]) -> list[Table]:
    """A table for each player and game."""
    return [
        Table(
            f"Recall of {player} in {game}",
            ["By", "Value", "Moves", "Sound (95%)"],
            [
                [curve.axis * (not place), point.label, str(point.moves), as_percent(point.share)]
                for curve in own
                for place, point in enumerate(curve.points)
            ],
        )
        for (player, game), own in groupby(curves, key=lambda curve: (curve.player, curve.game))
    ]


def _board(record: Record) -> tuple[str, str, str, int]:
    player, label, seed, _ = episode_key(record)
    return player, record["game"], label, seed


def _measured(record: Record) -> Iterator[tuple[Axis, int, bool]]:
    judged = None if record["status"] == "error" else with_facts(record)
    for number, turn in enumerate(judged["turns"] if judged else (), 1):
        for call in turn["calls"]:
            needed, is_sound = call.get("needed"), call["verdict"] in GOOD_MOVES
            if needed and (is_sound or call["verdict"] in BAD_MOVES):
                yield "age", number - min(fact["shown"] for fact in needed), is_sound
                yield "load", call["load"], is_sound
                yield "overwrites", max(fact["changes"] for fact in needed), is_sound


def _range_of(value: int) -> tuple[int, int]:
    if value <= _LAST_EXACT:
        return value, value
    most = 1 << (value - 1).bit_length()
    return most // 2 + 1, most


def _points(ranges: _Ranges) -> list[Point]:
    return [
        Point(least, most, sum(b[0] for b in own), sum(b[1] for b in own), share_over_boards(own))
        for (least, most), own in sorted(ranges.items())
    ]
