"""An index of runs' episodes in a temporary SQLite file, so that memory does not grow with them.

The report and the viewer both find, count and filter episodes here. A tag is a name and a value,
such as `verdict=lapse`, and a filter is a set of tags that an episode must have.
"""

import hashlib
import json
import math
import pickle
import re
import sqlite3
import time
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from phantom_gym.core.record import Record, calls_of
from phantom_gym.core.text import terminal_text
from phantom_gym.core.usage import NO_USAGE, Usage
from phantom_gym.core.verdicts import MISTAKES
from phantom_gym.judging.causes import find_cause
from phantom_gym.reports.players import verdict_counts, without_memory
from phantom_gym.reports.transcript import missed_words, readable, words
from phantom_gym.runs.digest import Digest, EpisodeKey
from phantom_gym.runs.following import Follower
from phantom_gym.runs.record_file import Entry, Index, read_records
from phantom_gym.runs.run import SETTINGS_FILE, Run, in_run_order, read_description

Tag = tuple[str, str]

_SCHEMA = """
PRAGMA journal_mode = OFF;
CREATE TABLE episodes (
    id TEXT UNIQUE, cell INTEGER, seed INTEGER, rollout INTEGER, board BLOB, pairing TEXT,
    failed INTEGER, cost REAL, score REAL, tags TEXT, listing BLOB
);
CREATE INDEX in_order ON episodes (cell, seed, rollout);
CREATE INDEX on_board ON episodes (board);
CREATE TABLE replies (episode INTEGER PRIMARY KEY, text TEXT);
CREATE TABLE shared (pairing TEXT PRIMARY KEY);
"""


@dataclass(eq=False)
class TableCell:
    """One player's episodes of one entry in one run."""

    id: int
    run: "IndexedRun"
    sample: Digest
    """Any one of its episodes."""
    count: int = 0
    tags: Counter[Tag] = field(default_factory=Counter)

    @property
    def scenario(self) -> str:
        """Its label in the run, without the memory's."""
        return without_memory(self.sample).scenario

    @property
    def family(self) -> str:
        """The scenario's label without its level."""
        return self.scenario.removesuffix(f"@{self.sample.level}")

    def episodes(self, clause: str = "1") -> Iterator["EpisodeRow"]:
        return self.run.catalogue.select(f"cell = {self.id} AND {clause} ORDER BY seed, rollout")

    def costliest(self) -> "EpisodeRow":
        """The episode with the costliest mistake, or else the lowest score."""
        order = "failed, cost DESC, score, seed, rollout"
        return next(self.run.catalogue.select(f"cell = {self.id} ORDER BY {order} LIMIT 1"))


class EpisodeRow(NamedTuple):
    """What the index keeps of an episode."""

    rowid: int
    id: str
    cell: TableCell
    digest: Digest
    offset: int
    tags: list[Tag]
    turns: int

    @property
    def number(self) -> int:
        """Its place in its run, from 0, as `failures` and `gif` count."""
        return int((self.cell.run.rowids == self.rowid).argmax())

    def record(self) -> Record:
        return next(read_records(self.cell.run.path, [Entry(self.digest, self.offset)]))


class Catalogue:
    """The database. With `searchable`, it also keeps the text of the replies."""

    def __init__(self, searchable: bool = False) -> None:
        self.searchable = searchable
        self.cells: dict[int, TableCell] = {}
        self.database = sqlite3.connect("", check_same_thread=False)
        self.database.executescript(_SCHEMA)
        self.database.create_function("regexp", 2, lambda *given: bool(re.search(*given)))

    def select(self, clause: str, *values: Any) -> Iterator[EpisodeRow]:
        """The episodes that an SQL condition picks."""
        query = f"SELECT rowid, id, cell, listing FROM episodes WHERE {clause}"
        for rowid, id_, cell, listing in self.database.execute(query, values):
            yield EpisodeRow(rowid, id_, self.cells[cell], *pickle.loads(listing))

    def find(self, id_: str) -> EpisodeRow | None:
        return next(self.select("id = ?", id_), None)

    def shared_boards(self, players: Iterable[Sequence[TableCell]]) -> tuple[str, int]:
        """A condition for the boards that every player was scored on, and how many they are."""
        scored = "SELECT pairing FROM episodes WHERE NOT failed AND"
        self.database.execute("DELETE FROM shared")
        every = " INTERSECT ".join(f"{scored} {in_cells(cells)}" for cells in players)
        return "pairing IN shared", self.database.execute(f"INSERT INTO shared {every}").rowcount


class IndexedRun(Index):
    """One run in a catalogue. `key` names it among the others.

    An episode's id stays the same as the run grows, which its number does not. It has three
    hashes: of the episode's key, of the folder's name and of `key`. The viewer and a report differ
    only in the last, which tells apart folders of one name.
    """

    def __init__(self, catalogue: Catalogue, path: Path, key: str) -> None:
        super().__init__()
        self.catalogue, self.path, self.key = catalogue, path, key
        self.id = f"{_hash(path.resolve().parent.name, 2)}-{_hash(key, 4)}"
        self.description: dict[str, Any] = {}
        self.cells: dict[tuple[str, str], TableCell] = {}
        """By player and scenario, in the run's order."""
        self.rowids = np.empty(0, int)
        """By episode number."""
        self.follower = Follower(path)

    def __len__(self) -> int:
        return sum(cell.count for cell in self.cells.values())

    def catch_up(self, seconds: float = math.inf) -> bool:
        """Reads what is new for at most this long, and says whether that was all."""
        deadline, database = time.monotonic() + seconds, self.catalogue.database
        if not self.follower.is_intact():
            self.clear()
        self.description = read_description(self.path.with_name(SETTINGS_FILE))
        with database:
            for entry, record in self.follower.read():
                self.add(entry.digest, entry.offset, record)
                if time.monotonic() > deadline:
                    return False
        samples = in_run_order([Entry(c.sample, 0) for c in self.cells.values()], self.description)
        self.cells = {e.digest.key[:2]: self.cells[e.digest.key[:2]] for e in samples}
        query = "SELECT rowid FROM episodes WHERE cell = ? ORDER BY seed, rollout"
        rows = (row for cell in self.cells.values() for row in database.execute(query, [cell.id]))
        self.rowids = np.fromiter((rowid for (rowid,) in rows), int)
        return True

    def clear(self) -> None:
        own = f"FROM episodes WHERE {in_cells(self.cells.values())}"
        script = f"DELETE FROM replies WHERE episode IN (SELECT rowid {own}); DELETE {own}"
        self.catalogue.database.executescript(script)
        for cell in self.cells.values():
            del self.catalogue.cells[cell.id]
        self.cells, self.follower = {}, Follower(self.path)

    def episode_id(self, key: EpisodeKey) -> str:
        """A suite's boards are counted, so that no id gives a private seed away."""
        player, label, seed, rollout = key
        board = seed - self.description.get("bench", {}).get("first_seed", 0)
        return f"{_hash([player, label, board, rollout], 7)}-{self.id}"

    def opened(self) -> Run:
        """The run with its settings and open games. Only a suite's has its digests in memory."""
        cells = self.cells.values() if "bench" in self.description else ()
        listings = (each for cell in cells for each in cell.episodes())
        self.entries = {each.digest.key: Entry(each.digest, each.offset) for each in listings}
        return Run(self.path, self, self.description)

    def usage(self, key: EpisodeKey) -> Usage:
        found = self.catalogue.find(self.episode_id(key))
        return found.digest.usage if found else NO_USAGE

    def is_finished(self, key: EpisodeKey) -> bool:
        found = self.catalogue.find(self.episode_id(key))
        return found is not None and found.digest.status != "error"

    def add(self, episode: Digest, offset: int, record: Record) -> None:
        catalogue, id_ = self.catalogue, self.episode_id(episode.key)
        cause = None if episode.status == "won" else find_cause(record).cause
        if (cell := self.cells.get(episode.key[:2])) is None:
            cell = TableCell(max(catalogue.cells, default=0) + 1, self, episode)
            self.cells[episode.key[:2]] = catalogue.cells[cell.id] = cell
        if earlier := catalogue.find(id_):
            self.entries[episode.key] = Entry(earlier.digest, earlier.offset)
            super().add(episode, offset, record)  # It knows how the usage of tries adds up.
            episode = self.entries.pop(episode.key).digest
            cell.tags -= Counter(earlier.tags)
        cell.count += earlier is None
        cell.tags.update(tags := _tags(episode, cause))
        label, seed, board = without_memory(episode).board
        lean = episode._replace(metric_names=(), metric_values=array("d"))
        row = (
            *(id_, cell.id, seed, episode.rollout, board),
            _hash([label, seed, board.hex(), episode.rules_version], 7),
            *(episode.status == "error", _mistake_cost(record, cause), episode.score),
            json.dumps(tags),
            pickle.dumps((lean, offset, tags, len(record["turns"]))),
        )
        query = "INSERT OR REPLACE INTO episodes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
        rowid = catalogue.database.execute(query, row).lastrowid
        if catalogue.searchable:
            text = "\n".join(readable(words(turn["reply"])) for turn in record["turns"]).lower()
            catalogue.database.execute("REPLACE INTO replies VALUES (?, ?)", (rowid, text))


def in_cells(cells: Iterable[TableCell]) -> str:
    return f"cell IN ({', '.join(str(cell.id) for cell in cells)})"


def _hash(value: object, size: int) -> str:
    return hashlib.blake2b(json.dumps(value).encode(), digest_size=size).hexdigest()


def _tags(episode: Digest, cause: str | None) -> list[Tag]:
    tags = [("status", terminal_text(episode.status))]
    tags += [("verdict", verdict) for verdict, count in verdict_counts(episode).items() if count]
    tags += [("cause", cause)] if cause else []
    missed = (missed_words(o.kind, o.band, o.mark) for o in episode.orders)
    tags += sorted({("missed", word) for own in missed for word in own})
    return [*tags, ("reply", "cut off")] if episode.cut_replies else tags


def _mistake_cost(record: Record, cause: str | None) -> float:
    """Ranks a mistake that lost a game by the score lost, above all others, which go by regret."""
    regrets = [call["regret"] or 0.0 for call in calls_of(record) if call["verdict"] in MISTAKES]
    if cause in MISTAKES:
        return 3 - record["score"] + max(regrets) / 1000
    return max(regrets, default=-1.0)
