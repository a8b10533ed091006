"""Compares the players of a suite by its own figures: a horizon's recall, or a bench's levels.

Mean scores would mislead in a bench, because the search gives a stronger player harder boards.
"""

import itertools
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from phantom_gym.core.errors import UsageError
from phantom_gym.core.memory import Perfect
from phantom_gym.reports.comparison import (
    Comparison,
    changed_games,
    compare,
    diagnosis_table,
    pair_table,
    paired_difference,
    players_of,
    recall_difference,
)
from phantom_gym.reports.players import CHOICE_OF_BOARDS, OWN_MEMORY, StoredPlayer, differences
from phantom_gym.runs.diagnoses import CAUSES
from phantom_gym.runs.run import Run
from phantom_gym.runs.suites import HORIZON_1, PHANTOM_1, horizon
from phantom_gym.runs.suites.level_card import HEADLINE_HEADER, headline_cells, ladder_fit
from phantom_gym.runs.suites.levels import LevelDifference, level_difference
from phantom_gym.runs.suites.scorecard import Scorecard, scorecard_notes
from phantom_gym.runs.tables import Table

_Cards = Mapping[Run, Scorecard]
_Parts = tuple[str, list[Table], list[str]]
"""The method in words, the tables and the notes."""

_RECALL_METHOD = (
    "A difference is the first's recall less the second's, with a paired 95% t interval over the "
    "boards that both played. Their tokens are the prompt tokens of a mean episode on those boards."
)
_LEVEL_METHOD = (
    "A difference is the first player's level less the second's, with its 95% interval. It is "
    "beyond noise if that interval excludes 0."
)


def compare_runs(runs: Sequence[Run], causes: Collection[str] = CAUSES) -> Comparison:
    """Compares runs by the figures of their suite if they share one, and else by score."""
    _check_one_bench(runs)
    suites = {run.suite for run in runs}
    if suites not in ({PHANTOM_1}, {HORIZON_1}):
        return compare(runs, causes)
    players, cards = players_of(runs), {run: run.scorecard() for run in runs}
    method, tables, notes = (_by_level if PHANTOM_1 in suites else _by_recall)(players, cards)
    tables.append(diagnosis_table(players, causes))
    notes += [*differences(players), *_other_boards(runs)]
    notes += (f"{run.name}: {note}" for run in runs for note in scorecard_notes(cards[run]))
    return Comparison([run.name for run in runs], method, notes, [t for t in tables if t.rows])


def _check_one_bench(runs: Sequence[Run]) -> None:
    """Raises UsageError if the benches among these runs played different suites."""
    benches = [(run.name, run.description["bench"]) for run in runs if run.is_bench]
    if len({(bench["suite"], bench["hash"]) for _, bench in benches}) > 1:
        each = "; ".join(f"{name}: {b['suite']}, hash {b['hash']}" for name, b in benches)
        raise UsageError(
            f"These runs played different suites ({each}), so their levels cannot be ranked "
            "together. Play one suite, with one release, for all of them."
        )


def _by_recall(players: Sequence[StoredPlayer], cards: _Cards) -> _Parts:
    rows = [[p.label, *horizon.headline_cells(p.card_in(cards[p.run]))] for p in players]
    headlines = Table(f"Recall on {HORIZON_1.name}", ["Player", *horizon.HEADLINE_HEADER], rows)
    tables = [headlines, pair_table(players, recall_difference)]
    return _RECALL_METHOD, tables, changed_games(list(cards))


def _by_level(players: Sequence[StoredPlayer], cards: _Cards) -> _Parts:
    gaps = [
        [a.label, b.label, *row]
        for a, b in itertools.combinations(players, 2)
        for row in (*_levels(a, b, cards), *_odds(a, b))
    ]
    losses, without_control = _lost_to_memory(players, cards)
    headlines = [[p.label, *headline_cells(p.card_in(cards[p.run]))] for p in players]
    tables = [
        Table(
            f"Levels on {cards[players[0].run]['suite']}", ["Player", *HEADLINE_HEADER], headlines
        ),
        Table("Differences", ["First", "Second", "In", "Difference (95%)", "Beyond noise"], gaps),
        Table(
            "Levels lost to memory alone: under perfect memory, less under the limited one",
            ["Player", "Memory", "In", "Levels lost (95%)", "Beyond noise"],
            losses,
        ),
    ]
    return _LEVEL_METHOD, tables, without_control


def _lost_to_memory(
    players: Sequence[StoredPlayer], cards: _Cards
) -> tuple[list[list[str]], list[str]]:
    """The rows of levels lost to memory, and a note for each player whose controls are unfair."""
    rows: list[list[str]] = []
    notes = []
    memories = {player: cards[player.run]["memory"] for player in players}
    models = {player: player.stored.get("model", player.name) for player in players}
    limited = [p for p in players if p.memory_modes not in (Perfect.mode, OWN_MEMORY)]
    namesakes = Counter((player.name, memories[player]) for player in limited)
    for one in limited:
        name = one.label if namesakes[one.name, memories[one]] > 1 else one.name
        controls = [p for p in players if memories[p] == Perfect.mode and models[p] == models[one]]
        fair = [p for p in controls if _beside_memory(p) == _beside_memory(one)]
        rows += ([name, memories[one], *row] for p in fair for row in _levels(p, one, cards))
        if controls and not fair:
            notes.append(
                f"The levels that {name} loses to memory alone are not given, because its run "
                "under perfect memory differs in other settings too."
            )
    return rows, notes


def _beside_memory(player: StoredPlayer) -> dict[str, Any]:
    """The other settings that can move its level."""
    idle = (*CHOICE_OF_BOARDS, "base_url", "memory")
    return {name: v for name, v in player.settings.items() if v is not None and name not in idle}


def _levels(first: StoredPlayer, second: StoredPlayer, cards: _Cards) -> Iterator[list[str]]:
    """The difference in the mean over the ladders that both played, and on each of them."""
    top = cards[first.run]["top"]
    ours, theirs = (player.card_in(cards[player.run])["ladders"] for player in (first, second))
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


def _odds(first: StoredPlayer, second: StoredPlayer) -> Iterator[list[str]]:
    """The difference in the odds score. It is paired, as one seed gives all the same boards."""
    ours, theirs = ([e for e in p.digests if e.level is None] for p in (first, second))
    if (difference := paired_difference(ours, theirs)).boards:
        yield ["Odds score", *difference.cells()[1:]]


def _other_boards(runs: Sequence[Run]) -> Iterator[str]:
    """The settings that choose boards, which ordinary comparisons have no need to name."""
    if len({run.settings["n"] for run in runs}) > 1:
        each = "; ".join(f"{run.name}: {run.settings['n']}" for run in runs)
        yield f"The runs differ in n ({each})."
    if len({run.settings["seed"] for run in runs}) > 1:
        yield "The runs differ in seed, so they played different boards of the same kinds."
