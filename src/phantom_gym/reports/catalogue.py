"""An index of runs' episodes in a temporary SQLite file, so that memory does not grow with them.

The report and the viewer both find, count and filter episodes here. A tag is a name and a value,
such as `verdict=lapse`, and a filter is a set of tags that an episode must have.
"""

import hashlib
import json
import math
import pickle
import sqlite3
import time
from array import array
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from phantom_gym.core.record import Record, calls_of
from phantom_gym.core.text import terminal_text
from phantom_gym.core.usage import NO_USAGE, Usage
from phantom_gym.core.verdicts import MISTAKES, VERDICTS
from phantom_gym.judging.causes import find_cause
from phantom_gym.reports.players import without_memory
from phantom_gym.reports.transcript import readable_reply
from phantom_gym.runs.digest import Digest, EpisodeKey
from phantom_gym.runs.following import Follower
from phantom_gym.runs.losses import Loss
from phantom_gym.runs.record_file import Entry, Index, read_records
from phantom_gym.runs.run import SETTINGS_FILE, Run, in_run_order, read_description

Tag = tuple[str, str]

RUN_ID_LENGTH = 8

_STRIDE = 500

_SCHEMA = """
PRAGMA journal_mode = OFF;
CREATE TABLE episodes (
    id TEXT UNIQUE, cell INTEGER, seed INTEGER, rollout INTEGER, board BLOB, pairing BLOB,
    failed INTEGER, cost REAL, score REAL, tags TEXT, listing BLOB
);
CREATE INDEX in_order ON episodes (cell, seed, rollout);
CREATE INDEX on_board ON episodes (board);
CREATE TABLE replies (episode INTEGER PRIMARY KEY, text TEXT);
CREATE TABLE shared (pairing BLOB PRIMARY KEY);
"""


@dataclass(eq=False)
class TableCell:
    """One player's episodes of one entry in one run."""

    id: int
    run: "IndexedRun"
    sample: Entry
    """Any one of its episodes."""
    count: int = 0
    first: int = 0
    """The number of its first episode in the run."""
    tags: Counter[Tag] = field(default_factory=Counter)
    checkpoints: list[tuple[int, int]] = field(default_factory=list)
    """The seed and rollout of every _STRIDE-th episode, from which the others are counted."""

    @property
    def player(self) -> str:
        return self.sample.digest.player

    @property
    def scenario(self) -> str:
        """Its label in the run, without the memory's."""
        return without_memory(self.sample.digest).scenario

    @property
    def level(self) -> int | None:
        return self.sample.digest.level

    @property
    def family(self) -> str:
        """The scenario's label without its level."""
        return self.scenario.removesuffix(f"@{self.level}")


class EpisodeRow(NamedTuple):
    """What the index keeps of an episode."""

    id: str
    """It stays the same as the run grows, which the episode's number does not."""
    cell: TableCell
    entry: Entry
    tags: list[Tag]
    turns: int

    @property
    def digest(self) -> Digest:
        return self.entry.digest

    def record(self) -> Record:
        return next(read_records(self.cell.run.path, [self.entry]))


class Catalogue:
    """The database. With `searchable`, it also keeps the text of the replies."""

    def __init__(self, searchable: bool = False) -> None:
        self.searchable = searchable
        self.cells: dict[int, TableCell] = {}
        self.database = sqlite3.connect("", check_same_thread=False)
        self.database.executescript(_SCHEMA)

    def close(self) -> None:
        self.database.close()

    def select(self, clause: str, *values: Any) -> Iterator[EpisodeRow]:
        """The episodes that an SQL condition picks."""
        query = f"SELECT id, cell, listing FROM episodes WHERE {clause}"
        for id_, cell, listing in self.database.execute(query, values):
            yield EpisodeRow(id_, self.cells[cell], *pickle.loads(listing))

    def find(self, id_: str) -> EpisodeRow | None:
        return next(self.select("id = ?", id_), None)

    def episodes(self, cell: TableCell, clause: str = "1", *values: Any) -> Iterator[EpisodeRow]:
        """A cell's episodes, in the run's order."""
        return self.select(f"cell = ? AND {clause} ORDER BY seed, rollout", cell.id, *values)

    def number(self, listing: EpisodeRow) -> int:
        """The episode's place in its run, from 0, as `failures` and `gif` count."""
        cell, place = listing.cell, listing.digest.key[2:]
        if not cell.checkpoints:
            query = "SELECT seed, rollout FROM episodes WHERE cell = ? ORDER BY seed, rollout"
            cell.checkpoints = [*islice(self.database.execute(query, (cell.id,)), 0, None, _STRIDE)]
        passed = bisect_right(cell.checkpoints, place) - 1
        between = "(seed, rollout) >= (?, ?) AND (seed, rollout) < (?, ?)"
        query = f"SELECT count(*) FROM episodes WHERE cell = ? AND {between}"
        (since,) = self.database.execute(query, (cell.id, *cell.checkpoints[passed], *place))
        return cell.first + passed * _STRIDE + int(since[0])

    def costliest(self, cell: TableCell) -> EpisodeRow:
        """The episode with the cell's costliest mistake, or else its lowest score."""
        order = "failed, cost DESC, score, seed, rollout"
        return next(self.select(f"cell = ? ORDER BY {order} LIMIT 1", cell.id))

    def shared_boards(self, players: Sequence[Sequence[TableCell]]) -> tuple[str, int]:
        """A condition for the boards that every player was scored on, and how many they are."""
        scored = "SELECT pairing FROM episodes WHERE NOT failed AND cell IN ({})"
        self.database.execute("DELETE FROM shared")
        every = " INTERSECT ".join(scored.format(cell_ids(cells)) for cells in players)
        count = self.database.execute(f"INSERT INTO shared {every}").rowcount
        return "pairing IN shared", count


class IndexedRun(Index):
    """One run in a catalogue. `key` names it among the others, and is part of its episodes' ids."""

    def __init__(self, catalogue: Catalogue, path: Path, key: str) -> None:
        super().__init__()
        self.catalogue, self.path, self.key = catalogue, path, key
        self.id = run_id(key)
        self.description: dict[str, Any] = {}
        self.cells: dict[tuple[str, str], TableCell] = {}
        """By player and scenario, in the run's order."""
        self.follower = Follower(path)

    def __len__(self) -> int:
        return sum(cell.count for cell in self.cells.values())

    def catch_up(self, seconds: float = math.inf) -> bool:
        """Reads what is new for at most this long, and says whether that was all."""
        deadline, is_whole = time.monotonic() + seconds, True
        if not self.follower.is_intact():
            self.clear()
        self.description = read_description(self.path.with_name(SETTINGS_FILE))
        for entry, record in self.follower.read():
            self.add(entry.digest, entry.offset, record)
            if time.monotonic() > deadline:
                is_whole = False
                break
        self.catalogue.database.commit()
        ordered = in_run_order([cell.sample for cell in self.cells.values()], self.description)
        self.cells = {e.digest.key[:2]: self.cells[e.digest.key[:2]] for e in ordered}
        first = 0
        for cell in self.cells.values():
            cell.first, first = first, first + cell.count
        return is_whole

    def clear(self) -> None:
        own = f"FROM episodes WHERE cell IN ({cell_ids(list(self.cells.values()))})"
        self.catalogue.database.execute(
            f"DELETE FROM replies WHERE episode IN (SELECT rowid {own})"
        )
        self.catalogue.database.execute(f"DELETE {own}")
        for cell in self.cells.values():
            del self.catalogue.cells[cell.id]
        self.cells, self.follower = {}, Follower(self.path)

    def episode_id(self, key: EpisodeKey) -> str:
        return self.id + _hash(key).hex()

    def at(self, number: int) -> EpisodeRow | None:
        """The episode with this number."""
        for cell in self.cells.values():
            if 0 <= number - cell.first < cell.count:
                place = "SELECT rowid FROM episodes WHERE cell = ? ORDER BY seed, rollout"
                clause = f"rowid = ({place} LIMIT 1 OFFSET ?)"
                return next(self.catalogue.select(clause, cell.id, number - cell.first))
        return None

    def outline(self) -> Run:
        """The run with its name, settings and open games, but none of its episodes."""
        return Run(self.path, self, self.description)

    def whole(self) -> Run:
        """The run with every episode's digest in memory."""
        index = Index()
        for cell in self.cells.values():
            index.entries |= {each.digest.key: each.entry for each in self.catalogue.episodes(cell)}
        return Run(self.path, index, self.description)

    def usage(self, key: EpisodeKey) -> Usage:
        found = self.catalogue.find(self.episode_id(key))
        return found.digest.usage if found else NO_USAGE

    def is_finished(self, key: EpisodeKey) -> bool:
        found = self.catalogue.find(self.episode_id(key))
        return found is not None and found.digest.status != "error"

    def add(self, episode: Digest, offset: int, record: Record) -> None:
        catalogue, id_, entry = self.catalogue, self.episode_id(episode.key), Entry(episode, offset)
        cause = None if episode.status == "won" else find_cause(record).cause
        tags, cost = _tags(episode, cause), _mistake_cost(record, cause)
        if (cell := self.cells.get(episode.key[:2])) is None:
            cell = TableCell(max(catalogue.cells, default=0) + 1, self, entry)
            self.cells[episode.key[:2]] = catalogue.cells[cell.id] = cell
        if earlier := catalogue.find(id_):
            tries = Index()  # It knows how the usage of an episode's tries adds up.
            tries.entries[episode.key] = earlier.entry
            tries.add(episode, offset, record)
            entry = tries.entries[episode.key]
            cell.tags -= Counter(earlier.tags)
        cell.count += earlier is None
        cell.checkpoints = []
        cell.tags.update(tags)
        lean = entry.digest._replace(metric_names=(), metric_values=array("d"))
        row = catalogue.database.execute(
            "INSERT OR REPLACE INTO episodes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                *(id_, cell.id, episode.seed, episode.rollout, episode.board_hash),
                _hash(
                    [
                        *without_memory(episode).board[:2],
                        episode.board_hash.hex(),
                        episode.rules_version,
                    ]
                ),
                *(episode.status == "error", cost, episode.score, "".join(map(tag_text, tags))),
                pickle.dumps((Entry(lean, offset), tags, len(record["turns"]))),
            ),
        ).lastrowid
        if catalogue.searchable:
            text = "\n".join(readable_reply(turn["reply"]) for turn in record["turns"]).lower()
            catalogue.database.execute("INSERT OR REPLACE INTO replies VALUES (?, ?)", (row, text))


def run_id(key: str) -> str:
    return _hash(key).hex()[:RUN_ID_LENGTH]


def cell_ids(cells: Sequence[TableCell]) -> str:
    return ", ".join(str(cell.id) for cell in cells)


def tag_text(tag: Tag) -> str:
    """A tag as the column `tags` holds it. No tag's text is a part of another's."""
    return "<{}={}>".format(*(quote(part, errors="replace") for part in tag))


def missed_words(kind: str, band: int, mark: str) -> tuple[str, ...]:
    """The values of the tag `missed` that an order has, if its answer was not right."""
    return kind, f"band {band}", mark


def loser(loss: Loss) -> str:
    """A missed order's value of the tag `diagnosis`."""
    return loss["lost_by"] or "untraced"


def _hash(value: object) -> bytes:
    return hashlib.blake2b(json.dumps(value).encode(), digest_size=7).digest()


def _tags(episode: Digest, cause: str | None) -> list[Tag]:
    counts = zip(VERDICTS, episode.verdict_counts, strict=True)
    tags = [("status", terminal_text(episode.status)), *(("verdict", v) for v, n in counts if n)]
    tags += [("cause", cause)] if cause else []
    missed = (missed_words(o.kind, o.band, o.mark) for o in episode.orders if o.mark != "right")
    tags += sorted({("missed", word) for words in missed for word in words})
    return [*tags, ("reply", "cut off")] if episode.cut_replies else tags


def _mistake_cost(record: Record, cause: str | None) -> float:
    """Ranks a mistake that lost a game by the score lost, above all others, which go by regret."""
    regrets = [call["regret"] or 0.0 for call in calls_of(record) if call["verdict"] in MISTAKES]
    if cause in MISTAKES:
        return 3 - record["score"] + max(regrets) / 1000
    return max(regrets, default=-1.0)
