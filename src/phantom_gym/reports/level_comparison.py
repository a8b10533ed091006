"""Compares the players of benches by their levels.

Mean scores would mislead here, because the search gives a stronger player harder boards.
"""

import itertools
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from phantom_gym.core.errors import UsageError
from phantom_gym.core.memory import Perfect
from phantom_gym.reports.comparison import (
    Comparison,
    Contender,
    contenders_of,
    diagnosis_table,
    paired_difference,
)
from phantom_gym.reports.contenders import CHOICE_OF_BOARDS, OWN_MEMORY, differences
from phantom_gym.runs.diagnoses import CAUSES
from phantom_gym.runs.run import Run
from phantom_gym.runs.suites.level_card import HEADLINE_HEADER, Card, headline_cells, ladder_fit
from phantom_gym.runs.suites.levels import LevelDifference, level_difference
from phantom_gym.runs.suites.scorecard import Scorecard, scorecard_notes
from phantom_gym.runs.tables import Table

_METHOD = (
    "A difference is the first player's level less the second's, with its 95% interval. It is "
    "beyond noise if that interval excludes 0."
)


class _Side(NamedTuple):
    contender: Contender
    card: Scorecard
    player: Card

    @property
    def label(self) -> str:
        return self.contender.label

    @property
    def is_control(self) -> bool:
        return bool(self.card["memory"] == Perfect.mode)

    @property
    def model(self) -> str:
        stored = self.contender.run.description["players"][self.contender.player]
        return str(stored.get("model", self.contender.player))

    @property
    def settings_beside_memory(self) -> dict[str, Any]:
        """The other settings that can move its level."""
        conditions = self.contender.conditions
        settings = conditions.run_settings | conditions.model_settings
        return {
            name: value
            for name, value in settings.items()
            if value is not None and name not in (*CHOICE_OF_BOARDS, "base_url")
        }


def check_one_suite(runs: Sequence[Run]) -> None:
    """Raises UsageError if the benches among these runs played different suites."""
    benches = [(run.name, run.description["bench"]) for run in runs if run.is_bench]
    if len({(bench["suite"], bench["hash"]) for _, bench in benches}) > 1:
        each = "; ".join(f"{name}: {b['suite']}, hash {b['hash']}" for name, b in benches)
        raise UsageError(
            f"These runs played different suites ({each}), so their levels cannot be ranked "
            "together. Play one suite, with one release, for all of them."
        )


def compare_levels(runs: Sequence[Run], causes: Collection[str] = CAUSES) -> Comparison:
    """Compares benches, which must be of one suite."""
    cards = {run: run.scorecard() for run in runs}
    contenders = contenders_of(runs)
    sides = [
        _Side(contender, cards[contender.run], player)
        for contender in contenders
        for player in cards[contender.run]["players"]
        if player["player"] == contender.player
    ]
    pairs = list(itertools.combinations(sides, 2))
    gaps = [[a.label, b.label, *row] for a, b in pairs for row in (*_levels(a, b), *_odds(a, b))]
    losses, without_control = _lost_to_memory(sides)
    headlines = [[side.label, *headline_cells(side.player)] for side in sides]
    tables = [
        Table(f"Levels on {sides[0].card['suite']}", ["Player", *HEADLINE_HEADER], headlines),
        Table("Differences", ["First", "Second", "In", "Difference (95%)", "Beyond noise"], gaps),
        Table(
            "Levels lost to memory alone: under perfect memory, less under the limited one",
            ["Player", "Memory", "In", "Levels lost (95%)", "Beyond noise"],
            losses,
        ),
        diagnosis_table(contenders, causes),
    ]
    notes = [
        *without_control,
        *differences([contender.conditions for contender in contenders]),
        *_other_boards(runs),
        *(f"{run.name}: {note}" for run in runs for note in scorecard_notes(cards[run])),
    ]
    return Comparison([run.name for run in runs], _METHOD, notes, [t for t in tables if t.rows])


def _lost_to_memory(sides: Sequence[_Side]) -> tuple[list[list[str]], list[str]]:
    """The rows of levels lost to memory, and a note for each player whose controls are unfair."""
    rows: list[list[str]] = []
    notes = []
    limited = [
        side
        for side in sides
        if side.contender.conditions.memory_modes not in (Perfect.mode, OWN_MEMORY)
    ]
    namesakes = Counter((side.contender.player, side.card["memory"]) for side in limited)
    for side in limited:
        player, memory = side.contender.player, side.card["memory"]
        name = side.label if namesakes[player, memory] > 1 else player
        controls = [other for other in sides if other.is_control and other.model == side.model]
        fair = [c for c in controls if c.settings_beside_memory == side.settings_beside_memory]
        rows += ([name, memory, *row] for control in fair for row in _levels(control, side))
        if controls and not fair:
            notes.append(
                f"The levels that {name} loses to memory alone are not given, because its run "
                "under perfect memory differs in other settings too."
            )
    return rows, notes


def _levels(first: _Side, second: _Side) -> Iterator[list[str]]:
    """The difference in the mean over the ladders that both played, and on each of them."""
    top, ours, theirs = first.card["top"], first.player["ladders"], second.player["ladders"]
    fits = {
        name: (ladder_fit(own, top), ladder_fit(other, top))
        for name, own in ours.items()
        if own and (other := theirs.get(name))
    }
    if len(fits) > 1:
        is_whole = fits.keys() == ours.keys() == theirs.keys()
        mean = level_difference(*zip(*fits.values(), strict=True))
        yield ["Memory level" if is_whole else "Mean of the shared ladders", *_cells(mean)]
    for name, (one, another) in fits.items():
        yield [name, *_cells(level_difference([one], [another]))]


def _cells(difference: LevelDifference) -> list[str]:
    if difference.estimate is None:
        return ["past an end of the ladder", "cannot tell"]
    mean, low, high = difference.estimate
    text = f"{difference.bound or ''} {mean:z.1f} ({low:z.1f} to {high:z.1f})".strip()
    return [text, "yes" if difference.beyond_noise else "no"]


def _odds(first: _Side, second: _Side) -> Iterator[list[str]]:
    """The difference in the odds score. It is paired, as one seed gives all the same boards."""
    ours, theirs = ([e for e in s.contender.digests if e.level is None] for s in (first, second))
    if (difference := paired_difference(ours, theirs)).boards:
        yield ["Odds score", *difference.cells()[1:]]


def _other_boards(runs: Sequence[Run]) -> Iterator[str]:
    """The settings that choose boards, which ordinary comparisons have no need to name."""
    if len({run.settings["n"] for run in runs}) > 1:
        each = "; ".join(f"{run.name}: {run.settings['n']}" for run in runs)
        yield f"The runs differ in n ({each})."
    if len({run.settings["seed"] for run in runs}) > 1:
        yield "The runs differ in seed, so they played different boards of the same kinds."
