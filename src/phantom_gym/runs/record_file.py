"""Reads a JSON Lines file of records: a run's own, or one in which a host saved them."""

import codecs
import json
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, cast

from phantom_gym.core.errors import UsageError, quote
from phantom_gym.core.record import FORMAT, Record, calls_of
from phantom_gym.core.usage import NO_USAGE, Usage, total_usage
from phantom_gym.judging.records import judge_in_place
from phantom_gym.runs.digest import Digest, EpisodeKey, digest

_log = logging.getLogger(__name__)

_NOT_ONE_OBJECT = "it is not one JSON object"
_RECORD = re.compile(rb'(?!.*"episodes": ?\[)\s*\{.*"rules_version\\?"')


class Entry(NamedTuple):
    digest: Digest
    offset: int


class Index:
    """Where each episode's last line stands."""

    def __init__(self) -> None:
        self.entries: dict[EpisodeKey, Entry] = {}
        self.torn_at: int | None = None
        """Where a last line begins that was cut short."""

    def add(self, episode: Digest, offset: int, record: Record) -> None:
        """Puts a line in the place of any earlier one for the same episode."""
        if episode.key in self.entries and "requests" not in record["usage"]:
            # The first release played an episode again from its start, and counted that try alone.
            episode = episode._replace(usage=total_usage([self.usage(episode.key), episode.usage]))
        self.entries[episode.key] = Entry(episode, offset)

    def digests(self) -> Iterator[Digest]:
        return (entry.digest for entry in self.entries.values())

    def usage(self, key: EpisodeKey) -> Usage:
        return self.entries[key].digest.usage if key in self.entries else NO_USAGE

    def is_finished(self, key: EpisodeKey) -> bool:
        """Whether the episode has a result, and need not be played again."""
        return key in self.entries and self.entries[key].digest.status != "error"


def index_records(path: Path, default_player: str) -> Index:
    """Reads the file once. Damage raises UsageError with its line, but a torn row only warns."""
    index = Index()
    hosted: Counter[EpisodeKey] = Counter()
    torn: list[tuple[int, int]] = []
    unrecorded = 0
    with _open(path) as file:
        for number, offset, line in _lines(file):
            try:
                row = json.loads(line)
            except (ValueError, RecursionError) as error:
                if not _looks_torn(line, error):
                    raise _damaged(path, number, _NOT_ONE_OBJECT) from None
                torn.append((number, offset))
                continue
            # Our own files tear only at their end. When vf-eval resumes, it writes on after a tear.
            if torn and not _is_a_hosts(row):
                raise _damaged(path, torn[0][0], _NOT_ONE_OBJECT)
            try:
                found = read_row(row, default_player, hosted)
            except KeyError as error:
                raise _damaged(path, number, f"it lacks the key {error}") from None
            except UsageError as error:
                raise UsageError(f"{path}, line {number}: {error}") from None
            except (TypeError, ValueError, AttributeError, OverflowError) as error:
                raise _damaged(path, number, str(error)) from None
            if found is None:
                unrecorded += 1
            else:
                index.add(found[0], offset, found[1])
    if len(torn) > 1 and not (hosted or unrecorded):
        raise _damaged(path, torn[0][0], _NOT_ONE_OBJECT)
    if unrecorded and not index.entries:
        raise UsageError(f"{path} holds no Phantom Gym records.")
    for number, offset in torn:
        index.torn_at = None if hosted else offset
        _log.warning("Left out line %d of %s: it was cut short.", number, path)
    if unrecorded:
        _log.warning(
            "Left out %d rollouts of %s that have no Phantom Gym record.", unrecorded, path
        )
    return index


def has_records(path: Path) -> bool:
    """Whether any line of a file looks like a record, even a damaged one."""
    with _open(path) as file:
        return any(_RECORD.match(line) for _, _, line in _lines(file))


def read_row(
    row: Any, default_player: str, hosted: Counter[EpisodeKey]
) -> tuple[Digest, Record] | None:
    """The episode in one parsed line, if any. `hosted` counts the rollouts that a host saved."""
    if (record := _record_in(row, default_player)) is None:
        return None
    episode = digest(record)
    if record is not row:  # A host does not number its rollouts, and replaces none.
        hosted[episode.key] += 1
        episode = episode._replace(rollout=hosted[episode.key] - 1)
    return episode, record


def read_records(path: Path, entries: Iterable[Entry]) -> Iterator[Record]:
    """The whole records of indexed episodes, one at a time."""
    with _open(path) as file:
        for episode, offset in entries:
            file.seek(offset)
            record = _record_in(json.loads(file.readline()), episode.player)
            assert record is not None
            record["rollout"] = episode.rollout
            yield record


def all_records(path: Path) -> Iterator[Record]:
    """Each whole line of a run's own file, also those that a later one has replaced."""
    with _open(path) as file:
        for _, _, line in _lines(file):
            with suppress(json.JSONDecodeError):  # `index_records` tells of a torn last line.
                yield json.loads(line)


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


def _is_a_hosts(row: Any) -> bool:
    return isinstance(row, dict) and "format" not in row and ("info" in row or "traces" in row)


def _record_in(row: Any, default_player: str) -> Record | None:
    """The row itself, or the record that verifiers keeps in its `info`, if any."""
    if not isinstance(row, dict):
        raise TypeError("it is not a JSON object")
    hosted = _is_a_hosts(row)
    holder = (row.get("traces") or [row])[-1]  # verifiers 0.4 saves traces; 0.3 saves the rollout.
    found = (holder.get("info") or {}).get("record") if hosted else row
    if found is None:
        return None
    record = cast(Record, json.loads(found) if isinstance(found, str) else found)
    if not isinstance(record["format"], int | float):
        raise TypeError("format has the wrong type")
    if record["format"] != FORMAT:
        raise UsageError(
            f"the record has format {quote(record['format'])}, and this version reads format "
            f"{FORMAT}. Upgrade Phantom Gym."
        )
    record["player"] = record["player"] or default_player
    if any(call["verdict"] is None for call in calls_of(record)):
        judge_in_place(record)
    return record


def _damaged(path: Path, number: int, problem: str) -> UsageError:
    return UsageError(
        f"{path}, line {number} is damaged: {problem}. Fix or delete that line. "
        "Nothing was changed."
    )
