"""The runs that one page shows: their players' labels, and their episodes as the page asks."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple
from urllib.parse import urlencode

from phantom_gym.core.errors import UsageError
from phantom_gym.core.record import Record
from phantom_gym.core.text import terminal_text
from phantom_gym.core.verdicts import MISTAKES, VERDICTS
from phantom_gym.judging.records import with_facts
from phantom_gym.reports.catalogue import (
    EpisodeRow,
    IndexedRun,
    TableCell,
    Tag,
    cell_ids,
    loser,
    tag_text,
)
from phantom_gym.reports.players import OWN_MEMORY, StoredPlayer, stored_players
from phantom_gym.runs.diagnoses import Diagnosis, stored_diagnoses
from phantom_gym.runs.digest import episode_key
from phantom_gym.runs.losses import Loss, stored_losses
from phantom_gym.runs.recall import Curve, Point, recall_curves
from phantom_gym.runs.run import Run
from phantom_gym.runs.suites import HORIZON_1

PAGE_SIZE = 25
MOST_FOR_PLOTS = 3_000
"""How many episodes of a page are read again for the plots of recall, and of stated odds."""

_MENUS = ("player", "scenario", "level", "status", "verdict", "cause", "diagnosis")
_ANCHOR = re.compile(r"#?(?:run-([0-9]{1,4})-)?(?:episode-)?([0-9]{1,18})")


class RecallCurves(NamedTuple):
    curves: list[tuple[StoredPlayer, Curve]]
    tags: dict[str, set[Tag]]
    """By episode id: the points that each episode has a move in."""
    is_sample: bool


class RunGroup:
    """A view of some runs as they stand."""

    def __init__(self, runs: Sequence[IndexedRun]) -> None:
        self.runs, self.catalogue = runs, runs[0].catalogue
        self.outlines = {run: run.outline() for run in runs}
        self.players = stored_players(
            (run.key, outline, [cell.sample.digest for cell in run.cells.values()])
            for run, outline in self.outlines.items()
        )
        self.cells = {
            player: [cell for cell in run.cells.values() if player.played(cell.sample.digest.key)]
            for run in runs
            for player in self.players
            if player.run_name == run.key
        }
        self._player_of = {cell: player for player, own in self.cells.items() for cell in own}
        self.game_players = [p for p in self.players if p.run.suite is not HORIZON_1]
        """Those that play to win games. A horizon's scorecard says all that is said of the rest."""

    @cached_property
    def losses(self) -> dict[str, list[Loss]]:
        """By episode id: the missed orders that `diagnose` has traced."""
        return self._by_episode(
            stored_losses, lambda loss: (loss["order"]["report"], loss["order"]["line"])
        )

    @cached_property
    def diagnoses(self) -> dict[str, list[Diagnosis]]:
        return self._by_episode(stored_diagnoses, lambda diagnosis: diagnosis["turn"])

    def _by_episode(
        self, read: Callable[[Run], Iterable[Any]], place: Callable[[Any], Any]
    ) -> dict[str, list[Any]]:
        """By episode id, in the order of the runs. A later finding replaces one in its `place`."""
        found: dict[str, dict[Any, Any]] = defaultdict(dict)
        for run, outline in self.outlines.items():
            for each in read(outline):
                found[run.episode_id(episode_key(each))][place(each)] = each
        listings = sorted(filter(None, map(self.catalogue.find, found)), key=self.order)
        return {each.id: [d for _, d in sorted(found[each.id].items())] for each in listings}

    @cached_property
    def causes(self) -> dict[str, list[str]]:
        """By episode id: the causes that `diagnose` found, and what lost the facts."""
        found: dict[str, list[Any]] = defaultdict(list)
        for id_, own in self.diagnoses.items():
            found[id_] += filter(None, (d.get(key) for d in own for key in ("cause", "lost_by")))
        for id_, losses in self.losses.items():
            found[id_] += dict.fromkeys(map(loser, losses))
        return dict(found)

    @cached_property
    def recall(self) -> RecallCurves:
        cells = [
            c for p in self.game_players for c in self.cells[p] if _with_facts(self.first_of(c))
        ]
        limit, tags = episodes_to_plot(cells), defaultdict[str, set[Tag]](set)

        def records(player: StoredPlayer) -> Iterator[Record]:
            for cell in (cell for cell in self.cells[player] if cell in cells):
                for listing in islice(self.catalogue.episodes(cell), limit):
                    if record := _with_facts(listing):
                        for curve in recall_curves([record]):
                            tags[listing.id].update(recall_tag(curve, p) for p in curve.points)
                        yield record

        curves = [
            (player, curve) for player in self.players for curve in recall_curves(records(player))
        ]
        return RecallCurves(curves, dict(tags), any(cell.count > limit for cell in cells))

    def first_of(self, cell: TableCell) -> EpisodeRow:
        return next(self.catalogue.episodes(cell))

    def order(self, listing: EpisodeRow) -> tuple[int, ...]:
        return self.runs.index(listing.cell.run), listing.cell.first, *listing.digest.key[2:]

    def player_of(self, cell: TableCell) -> StoredPlayer:
        return self._player_of[cell]

    def anchor(self, listing: EpisodeRow) -> str:
        """The start of an episode's address, such as `episode-390`."""
        place = self.runs.index(listing.cell.run)
        return f"{f'run-{place}-' if place else ''}episode-{self.catalogue.number(listing)}"

    def at(self, anchor: str) -> EpisodeRow:
        """The episode that an anchor, or a bare number, names. Raises UsageError if none."""
        if not (found := _ANCHOR.fullmatch(anchor.strip())):
            raise UsageError(
                f"{anchor!r} is not an episode. Give its number, such as 390, or the name in its "
                "address, such as run-1-episode-390."
            )
        place, number = int(found[1] or 0), int(found[2])
        if place >= len(self.runs):
            raise UsageError(f"There is no run {place}. The first run that you name is run 0.")
        if (listing := self.runs[place].at(number)) is None:
            raise UsageError(
                f"Episode {number} is out of range: this run has {len(self.runs[place]):,} "
                "episodes, numbered from 0."
            )
        return listing

    def link(self, listing: EpisodeRow, **more: object) -> str:
        return f"#{self.anchor(listing)}?{urlencode({'id': listing.id, **more})}"

    def row(self, listing: EpisodeRow) -> dict[str, Any]:
        """An episode as the page lists it."""
        digest, counts = listing.digest, zip(VERDICTS, listing.digest.verdict_counts, strict=True)
        player = self.player_of(listing.cell)
        has_own_memory = player.memory_modes == OWN_MEMORY
        return {
            "id": listing.id,
            "anchor": self.anchor(listing),
            "run": terminal_text(listing.cell.run.key),
            "player": player.label,
            "scenario": terminal_text(listing.cell.scenario),
            "memory": OWN_MEMORY
            if has_own_memory
            else terminal_text(player.memory or digest.memory),
            "seed": str(digest.seed),  # JavaScript's numbers cannot hold the largest.
            "rollout": digest.rollout,
            "status": terminal_text(digest.status),
            "cause": dict(listing.tags).get("cause"),
            "score": None if digest.status == "error" else digest.score,
            "turns": listing.turns,
            "mistakes": {verdict: n for verdict, n in counts if n and verdict in MISTAKES},
            "diagnosed": self.causes.get(listing.id, []),
        }

    def tags(self, listing: EpisodeRow) -> list[Tag]:
        """All that a filter can ask of an episode."""
        later = (self._derived_tags(name).get(listing.id, ()) for name in ("diagnosis", "recall"))
        return [*self._cell_tags(listing.cell), *listing.tags, *sorted(set[Tag]().union(*later))]

    def menus(self) -> dict[str, list[str]]:
        """The values that each filter offers."""
        tags = [tag for cell in self._player_of for tag in (*self._cell_tags(cell), *cell.tags)]
        tags += [tag for own in self._derived_tags("diagnosis").values() for tag in own]
        menus = {name: list(dict.fromkeys(v for n, v in tags if n == name)) for name in _MENUS}
        for name in ("status", "verdict", "cause", "diagnosis"):
            menus[name].sort()
        menus["level"].sort(key=int)
        return menus

    def search(self, filters: Mapping[str, str], text: str, start: int) -> dict[str, Any]:
        """A page of the episodes that have all these tags, and `text` in a reply."""
        cells, clause, values = self._condition(filters.items(), text)
        query = (
            f"SELECT cell, count(*) FROM episodes WHERE cell IN ({cell_ids(cells)}) AND {clause}"
        )
        counts = dict(self.catalogue.database.execute(f"{query} GROUP BY cell", values))
        found: list[EpisodeRow] = []
        for cell in cells:
            if start < counts.get(cell.id, 0) and len(found) < PAGE_SIZE:
                page = f"cell = ? AND {clause} ORDER BY seed, rollout LIMIT ? OFFSET ?"
                found += self.catalogue.select(
                    page, cell.id, *values, PAGE_SIZE - len(found), start
                )
            start = max(0, start - counts.get(cell.id, 0))
        return {"total": sum(counts.values()), "rows": [self.row(each) for each in found]}

    def _condition(self, tags: Iterable[Tag], text: str) -> tuple[list[TableCell], str, list[Any]]:
        cells = [cell for run in self.runs for cell in run.cells.values()]
        clauses, values = ["1"], list[Any]()
        for tag in tags:
            if tag[0] in ("player", "game", "scenario", "entry", "level"):
                cells = [cell for cell in cells if tag in self._cell_tags(cell)]
            elif tag[0] in ("diagnosis", "recall"):
                clauses.append("id IN (SELECT value FROM json_each(?))")
                tagged = self._derived_tags(tag[0])
                values.append(json.dumps([id_ for id_, own in tagged.items() if tag in own]))
            else:
                clauses.append("instr(tags, ?)")
                values.append(tag_text(tag))
        if text:
            clauses.append("instr((SELECT text FROM replies WHERE episode = episodes.rowid), ?)")
            values.append(terminal_text(text).lower())
        return cells, " AND ".join(clauses), values

    def _cell_tags(self, cell: TableCell) -> list[Tag]:
        tags = {
            "player": self.player_of(cell).label,
            "game": cell.sample.digest.game,
            "scenario": cell.family,
            "entry": cell.scenario,
            "level": cell.level,
        }
        return [(name, terminal_text(value)) for name, value in tags.items() if value is not None]

    def _derived_tags(self, name: str) -> Mapping[str, set[Tag]]:
        """By episode id: the tags that come from a diagnosis, or from the plots of recall."""
        if name == "recall":
            return self.recall.tags
        return {id_: {(name, cause) for cause in own} for id_, own in self.causes.items()}


def list_link(**filters: object) -> str:
    """The address of the list of episodes, with these filters."""
    given = {name: terminal_text(value) for name, value in filters.items() if value is not None}
    return f"#episodes?{urlencode(given)}"


def recall_tag(curve: Curve, point: Point) -> Tag:
    return "recall", f"{curve.axis} {point.label}"


def episodes_to_plot(cells: Sequence[TableCell]) -> int:
    """How many episodes of each cell a plot reads, so that all of them come to MOST_FOR_PLOTS."""
    left = MOST_FOR_PLOTS
    for place, count in enumerate(sorted(cell.count for cell in cells)):
        if count * (len(cells) - place) > left:
            return max(1, left // (len(cells) - place))
        left -= count
    return MOST_FOR_PLOTS


def _with_facts(listing: EpisodeRow) -> Record | None:
    try:
        return with_facts(listing.record())
    except Exception:  # A game that is missing or faulty must not cost the other figures.
        return None
