"""The runs that one page shows: their players' labels, and their episodes as the page asks."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import Any
from urllib.parse import urlencode

from phantom_gym.core.errors import UsageError
from phantom_gym.core.record import Record
from phantom_gym.core.text import terminal_text
from phantom_gym.core.verdicts import MISTAKES
from phantom_gym.judging.records import with_facts
from phantom_gym.reports.catalogue import EpisodeRow, IndexedRun, TableCell, Tag, in_cells
from phantom_gym.reports.players import OWN_MEMORY, StoredPlayer, stored_players, verdict_counts
from phantom_gym.reports.transcript import loser
from phantom_gym.runs.diagnoses import stored_diagnoses
from phantom_gym.runs.digest import episode_key
from phantom_gym.runs.losses import stored_losses
from phantom_gym.runs.recall import Axis, Curve, recall_curves
from phantom_gym.runs.suites import HORIZON_1

PAGE_SIZE = 25
MOST_FOR_PLOTS = 3_000
"""How many episodes of a page are read again for the plots of recall, and of stated odds."""

MENUS = ("player", "scenario", "level", "status", "verdict", "cause", "diagnosis")
FILTERS = (*MENUS, "game", "entry", "missed", "recall", "reply")

_OF_CELLS = ("player", "game", "scenario", "entry", "level")
_ANCHOR = re.compile(r"#?(?:run-([0-9]{1,4})-)?(?:episode-)?([0-9]{1,18})")

_Curves = dict[str, dict[Axis, dict[StoredPlayer, Curve]]]


class RunGroup:
    """A view of some runs as they stand."""

    def __init__(self, runs: Sequence[IndexedRun]) -> None:
        self.runs, self.catalogue = {run: run.opened() for run in runs}, runs[0].catalogue
        self.players = stored_players(
            (run.key, opened, [cell.sample for cell in run.cells.values()])
            for run, opened in self.runs.items()
        )
        self.cells: dict[StoredPlayer, list[TableCell]] = {}
        for player in self.players:
            cells = next(run for run in runs if run.key == player.run_name).cells.values()
            self.cells[player] = [cell for cell in cells if player.played(cell.sample.key)]
        self.player_of = {cell: player for player, own in self.cells.items() for cell in own}
        self.game_players = [p for p in self.players if p.run.suite is not HORIZON_1]
        """Those that play to win games. A horizon's scorecard says all that is said of the rest."""

    @cached_property
    def findings(self) -> dict[str, list[Any]]:
        """By episode id, in the runs' order: its diagnosed mistakes and its traced orders."""
        found: dict[str, dict[tuple[int, str], Any]] = defaultdict(dict)
        for run, opened in self.runs.items():  # A later finding replaces one in its place.
            for diagnosis in stored_diagnoses(opened):
                found[run.episode_id(episode_key(diagnosis))][diagnosis["turn"], ""] = diagnosis
            for loss in stored_losses(opened):
                place = loss["order"]["report"], loss["order"]["line"]
                found[run.episode_id(episode_key(loss))][place] = loss
        listings = sorted(filter(None, map(self.catalogue.find, found)), key=self.order)
        return {each.id: [f for _, f in sorted(found[each.id].items())] for each in listings}

    @cached_property
    def causes(self) -> dict[str, list[str]]:
        """By episode id: the causes that `diagnose` found, and what lost the facts."""
        return {
            id_: list(dict.fromkeys(word for f in own for word in (f["cause"], loser(f)) if word))
            for id_, own in self.findings.items()
        }

    @cached_property
    def recall(self) -> tuple[_Curves, dict[str, list[str]], bool]:
        """The curves by game, the points of each episode by its id, and whether it is a sample."""
        cells = [c for p in self.game_players for c in self.cells[p] if _judged(next(c.episodes()))]
        limit, points = episodes_to_plot(cells), dict[str, list[str]]()

        def records(player: StoredPlayer) -> Iterator[Record]:
            for cell in (cell for cell in self.cells[player] if cell in cells):
                for listing in islice(cell.episodes(), limit):
                    if record := _judged(listing):
                        own = recall_curves([record])
                        points[listing.id] = [f"{c.axis} {p.label}" for c in own for p in c.points]
                        yield record

        curves: _Curves = {}
        for player in self.players:
            for curve in recall_curves(records(player)):
                curves.setdefault(curve.game, {}).setdefault(curve.axis, {})[player] = curve
        return curves, points, any(cell.count > limit for cell in cells)

    def order(self, listing: EpisodeRow) -> tuple[int, int]:
        return [*self.runs].index(listing.cell.run), listing.number

    def anchor(self, listing: EpisodeRow) -> str:
        """The start of an episode's address, such as `episode-390`."""
        place, number = self.order(listing)
        return f"{f'run-{place}-' if place else ''}episode-{number}"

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
        if number >= len(run := [*self.runs][place]):
            raise UsageError(
                f"Episode {number} is out of range: this run has {len(run):,} episodes, numbered "
                "from 0."
            )
        return next(self.catalogue.select("rowid = ?", int(run.rowids[number])))

    def link(self, listing: EpisodeRow, **more: object) -> str:
        return f"#{self.anchor(listing)}?{urlencode({'id': listing.id, **more})}"

    def row(self, listing: EpisodeRow) -> dict[str, Any]:
        """An episode as the page lists it."""
        digest, player = listing.digest, self.player_of[listing.cell]
        memory = OWN_MEMORY if player.memory_modes == OWN_MEMORY else player.memory or digest.memory
        return {
            "id": listing.id,
            "anchor": self.anchor(listing),
            "run": terminal_text(listing.cell.run.key),
            "player": player.label,
            "scenario": terminal_text(listing.cell.scenario),
            "memory": terminal_text(memory),
            "seed": str(digest.seed),  # JavaScript's numbers cannot hold the largest.
            "rollout": digest.rollout,
            "status": terminal_text(digest.status),
            "cause": dict(listing.tags).get("cause"),
            "score": None if digest.status == "error" else digest.score,
            "turns": listing.turns,
            "mistakes": {v: n for v, n in verdict_counts(digest).items() if n and v in MISTAKES},
            "diagnosed": self.causes.get(listing.id, []),
        }

    def tags(self, listing: EpisodeRow) -> list[Tag]:
        """All that a filter can ask of an episode."""
        found = {"diagnosis": self.causes, "recall": self.recall[1]}
        later = [(name, value) for name, own in found.items() for value in own.get(listing.id, ())]
        return [*self._cell_tags(listing.cell), *listing.tags, *later]

    def menus(self) -> dict[str, list[str]]:
        """The values that each filter offers."""
        tags = [tag for cell in self.player_of for tag in (*self._cell_tags(cell), *cell.tags)]
        tags += [("diagnosis", cause) for own in self.causes.values() for cause in own]
        menus = {name: list(dict.fromkeys(v for n, v in tags if n == name)) for name in MENUS}
        for name in ("status", "verdict", "cause", "diagnosis"):
            menus[name].sort()
        menus["level"].sort(key=int)
        return menus

    def search(self, filters: Mapping[str, str], start: int) -> dict[str, Any]:
        """A page of the episodes that have these tags, and the text `q` in a reply."""
        cells = [cell for run in self.runs for cell in run.cells.values()]
        conditions: list[tuple[str, ...]] = []
        for name, value in filters.items():
            if name in _OF_CELLS:
                cells = [cell for cell in cells if (name, value) in self._cell_tags(cell)]
            elif name in ("diagnosis", "recall"):
                tagged = self.causes if name == "diagnosis" else self.recall[1]
                ids = json.dumps([id_ for id_, own in tagged.items() if value in own])
                conditions.append(("id IN (SELECT value FROM json_each(?))", ids))
            elif name == "q" and value.strip():
                conditions.append(_saying(value))
            elif name in FILTERS:
                conditions.append(("instr(tags, ?)", json.dumps([name, value])))
        clause = " AND ".join(condition[0] for condition in conditions) or "1"
        values = [value for condition in conditions for value in condition[1:]]
        query = f"SELECT cell, count(*) FROM episodes WHERE {in_cells(cells)} AND {clause}"
        counts = dict(self.catalogue.database.execute(f"{query} GROUP BY cell", values))
        page = f"cell = ? AND {clause} ORDER BY seed, rollout LIMIT ? OFFSET ?"
        rows: list[EpisodeRow] = []
        for cell in cells:
            if start < counts.get(cell.id, 0):
                rows += self.catalogue.select(page, cell.id, *values, PAGE_SIZE - len(rows), start)
            start = max(0, start - counts.get(cell.id, 0))
        return {"total": sum(counts.values()), "rows": [self.row(each) for each in rows]}

    def _cell_tags(self, cell: TableCell) -> list[Tag]:
        sample = cell.sample
        values = self.player_of[cell].label, sample.game, cell.family, cell.scenario, sample.level
        tags = zip(_OF_CELLS, values, strict=True)
        return [(name, terminal_text(value)) for name, value in tags if value is not None]


def episodes_to_plot(cells: Sequence[TableCell]) -> int:
    """How many episodes of each cell a plot reads, to stay within MOST_FOR_PLOTS."""
    fit = sum(cell.count for cell in cells) <= MOST_FOR_PLOTS
    return MOST_FOR_PLOTS if fit else max(1, MOST_FOR_PLOTS // len(cells))


def _saying(text: str) -> tuple[str, ...]:
    """A condition and its values. Notes stand in JSON, so its escapes count as their characters."""
    parts = re.split(r'(\s+|\\+|["/])', terminal_text(text).lower().strip())
    pattern = "".join(
        r"(?:\s|\\+[nrt])+" if part.isspace() else r"\\*" * (place % 2) + re.escape(part)
        for place, part in enumerate(parts)
    )
    # Looking for the longest plain part first spares most replies the slow pattern.
    replies = "SELECT 1 FROM replies WHERE episode = episodes.rowid AND instr(text, ?)"
    return f"EXISTS ({replies} AND text REGEXP ?)", max(parts[::2], key=len), pattern


def _judged(listing: EpisodeRow) -> Record | None:
    """Its record with the facts that each call needed, if its game has facts."""
    with suppress(Exception):  # A game that is missing or faulty must not cost the other figures.
        return with_facts(listing.record())
    return None
