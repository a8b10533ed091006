"""Reads a JSON Lines file of records: a run's own, or one in which a host saved them."""

import codecs
import json
import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from phantom_gym.core.errors import UsageError, quote
from phantom_gym.core.record import FORMAT, Record
from phantom_gym.judging.referee import referee
from phantom_gym.runs.digest import Digest, EpisodeKey, digest

_log = logging.getLogger(__name__)


class Entry(NamedTuple):
    digest: Digest
    offset: int


class Index(NamedTuple):
    """Where each episode's last line stands."""

    entries: dict[EpisodeKey, Entry]
    spent: float
    """The cost of every line, also of episodes that were played again."""
    torn_at: int | None
    """Where a last line begins that was cut short."""


def index_records(path: Path, default_player: str) -> Index:
    """Reads the file once. Damage raises UsageError with its line, but a torn end only warns."""
    entries: dict[EpisodeKey, Entry] = {}
    hosted: Counter[EpisodeKey] = Counter()
    spent, torn_at, unrecorded = 0.0, None, 0
    with _open(path) as file:
        lines = _lines(file)
        for number, offset, line in lines:
            try:
                row = json.loads(line)
            except (ValueError, RecursionError) as error:
                if not _looks_torn(line, error) or next(lines, None) is not None:
                    raise _damaged(path, number, "it is not one JSON object") from None
                _log.warning("Dropped line %d of %s, the last: it was cut short.", number, path)
                torn_at = offset
                break
            try:
                record = _record_in(row, default_player)
                episode = None if record is None else digest(record)
            except KeyError as error:
                raise _damaged(path, number, f"it lacks the key {error}") from None
            except UsageError as error:
                raise UsageError(f"{path}, line {number}: {error}") from None
            except (TypeError, ValueError, AttributeError, OverflowError) as error:
                raise _damaged(path, number, str(error)) from None
            if episode is None:
                unrecorded += 1
                continue
            if record is not row:  # A host does not number its rollouts, and replaces none.
                hosted[episode.key] += 1
                episode = episode._replace(rollout=hosted[episode.key] - 1)
            entries[episode.key] = Entry(episode, offset)
            spent += episode.cost or 0.0
    if unrecorded and not entries:
        raise UsageError(f"{path} holds no Phantom Gym records.")
    if unrecorded:
        _log.warning("Left out %d rollouts of %s that hold no record.", unrecorded, path)
    return Index(entries, spent, torn_at)


def read_records(path: Path, entries: Iterable[Entry]) -> Iterator[Record]:
    """The whole records of indexed episodes, one at a time."""
    with _open(path) as file:
        for episode, offset in entries:
            file.seek(offset)
            record = _record_in(json.loads(file.readline()), episode.player)
            assert record is not None
            record["rollout"] = episode.rollout
            yield record


def _open(path: Path) -> BinaryIO:
    try:
        return path.open("rb")
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None


def _lines(file: BinaryIO) -> Iterator[tuple[int, int, bytes]]:
    """Each line that is not blank, with its number and offset."""
    offset = 0
    for number, line in enumerate(file, 1):
        content = line.removeprefix(codecs.BOM_UTF8)
        if content.strip():
            yield number, offset, content
        offset += len(line)


def _looks_torn(line: bytes, error: Exception) -> bool:
    """A record that stops short, or the zeros that a power cut leaves. Resuming deletes it."""
    return line.lstrip().startswith((b"{", b"\0")) and getattr(error, "msg", "") != "Extra data"


def _record_in(row: Any, default_player: str) -> Record | None:
    """The row itself, or the record that verifiers keeps in its `info`, if any."""
    if not isinstance(row, dict):
        raise TypeError("it is not a JSON object")
    hosted = "format" not in row and ("info" in row or "traces" in row)
    holder = (row.get("traces") or [row])[-1]  # verifiers 0.4 saves traces; 0.3 saves the rollout.
    record = (holder.get("info") or {}).get("record") if hosted else row
    if record is None:
        return None
    if isinstance(record, str):
        record = json.loads(record)
    if not isinstance(record["format"], int | float):
        raise TypeError("format has the wrong type")
    if record["format"] != FORMAT:
        raise UsageError(
            f"the record has format {quote(record['format'])}, and this version reads format "
            f"{FORMAT}. Upgrade Phantom Gym."
        )
    record["player"] = record["player"] or default_player
    if any(call["verdict"] is None for turn in record["turns"] for call in turn["calls"]):
        referee(record)
    return dict(record) if hosted else row


def _damaged(path: Path, number: int, problem: str) -> UsageError:
    return UsageError(
        f"{path}, line {number} is damaged: {problem}. Mend or delete that line. "
        "Nothing was changed."
    )
