"""The replies of games that have not ended, stored as they arrive so that none is paid for twice.

Each open game has a file, with a line for each request. The file goes when the game's record is
stored. Every line says how many requests the episode's stored record had when it was written, so
a file that a kill left behind is known to be in the newer record already.
"""

import hashlib
import json
import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from phantom_gym.core.errors import UsageError
from phantom_gym.core.options import plain_value
from phantom_gym.core.record import MemoryReply, Turn
from phantom_gym.core.usage import NO_USAGE, Usage, request_usage, total_usage
from phantom_gym.runs.digest import EpisodeKey
from phantom_gym.runs.record_file import Index

FOLDER = "open"

_log = logging.getLogger(__name__)


class Request(NamedTuple):
    key: EpisodeKey
    usage: Usage
    number: int
    """How many turns the game had after it."""
    turn: Turn | None
    """As in a record. None if the request gave no reply."""
    memory_reply: MemoryReply | None


class OpenGame(NamedTuple):
    """What a game's file adds to the stored records."""

    usage: Usage
    has_replies: bool
    models: frozenset[str] = frozenset()
    """The model ids of its replies."""

    def after(self, usage: Usage, turn: Turn | None) -> "OpenGame":
        models = self.models | {turn["usage"].get("model", "")} - {""} if turn else self.models
        return OpenGame(total_usage([self.usage, usage]), self.has_replies or bool(turn), models)


UNPLAYED = OpenGame(NO_USAGE, False)


def line_usage(reported: Mapping[str, Any] | None) -> Usage:
    """A turn that played itself has a line with no usage, and took no request."""
    return NO_USAGE if reported is None else request_usage(reported)


def game_file(run_folder: Path, key: EpisodeKey) -> Path:
    name = hashlib.blake2b(json.dumps(key).encode(), digest_size=12).hexdigest()
    return run_folder / FOLDER / f"{name}.jsonl"


def has_open_games(run_folder: Path) -> bool:
    return any((run_folder / FOLDER).glob("*.jsonl"))


def append_request(
    path: Path,
    index: Index,
    key: EpisodeKey,
    number: int,
    usage: Mapping[str, Any] | None,
    turn: Turn | None,
    memory_reply: MemoryReply | None,
) -> None:
    line: dict[str, Any] = {"episode": key, "after": index.usage(key).requests, "number": number}
    line |= {"memory_reply": memory_reply} if memory_reply else {}
    text = json.dumps(line | {"usage": usage, "turn": turn}, default=plain_value)
    try:
        path.parent.mkdir(exist_ok=True)
        with path.open("ab") as file:
            file.write(b"\n" + text.encode())  # The break comes first, to close a torn line.
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror or error}.") from error


def read_requests(path: Path, index: Index) -> Iterator[Request]:
    """The requests in a file that no stored record holds."""
    try:
        file = path.open("rb")
    except FileNotFoundError:  # It has none, or its game has just ended in another process.
        return
    with file:
        for text in filter(bytes.strip, file):
            try:
                line = json.loads(text)
                key: EpisodeKey = tuple(line["episode"])
                used = line_usage(line["usage"])
                request = Request(key, used, line["number"], line["turn"], line.get("memory_reply"))
                is_new = not index.is_finished(key) and line["after"] == index.usage(key).requests
            except (ValueError, LookupError, TypeError, AttributeError):
                _log.info("Skipped a line of %s that was cut short.", path)
                continue
            if is_new:
                yield request


def read_open_games(run_folder: Path, index: Index) -> dict[EpisodeKey, OpenGame]:
    games: dict[EpisodeKey, OpenGame] = {}
    for path in sorted((run_folder / FOLDER).glob("*.jsonl")):
        for key, usage, _, turn, _ in read_requests(path, index):
            games[key] = games.get(key, UNPLAYED).after(usage, turn)
    return games


def remove_stale_files(run_folder: Path, still_open: Iterable[EpisodeKey]) -> None:
    """Removes the files that a kill left behind, and the folder once no game is open."""
    wanted = {game_file(run_folder, key) for key in still_open}
    with suppress(OSError):
        for path in set((run_folder / FOLDER).glob("*.jsonl")) - wanted:
            path.unlink()
        (run_folder / FOLDER).rmdir()
