"""Writes a run: one process at a time, one line an episode, safe to kill at any moment."""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from filelock import FileLock, Timeout

from phantom_gym.core.errors import UsageError, quote
from phantom_gym.core.files import replace_file
from phantom_gym.core.options import plain_value
from phantom_gym.core.record import FORMAT, MemoryReply, Record, Turn
from phantom_gym.core.usage import Usage, total_usage
from phantom_gym.runs.digest import Digest, EpisodeKey, digest
from phantom_gym.runs.open_games import (
    UNPLAYED,
    append_request,
    game_file,
    line_usage,
    read_open_games,
    read_requests,
    remove_stale_files,
)
from phantom_gym.runs.record_file import Index, index_records, read_records
from phantom_gym.runs.run import EPISODES_FILE, SETTINGS_FILE, Run, read_description

_LOCK_FILE = ".lock"


class RunStore:
    """A locked run folder. Nothing in it changes until `describe` or `append` is called."""

    def __init__(self, folder: Path, closing: ExitStack) -> None:
        self.folder = folder
        self.description = read_description(folder / SETTINGS_FILE)
        """What run.json holds. Empty for a new run."""
        self._path = folder / EPISODES_FILE
        self.index = read_index(folder)
        """The stored episodes. It grows as they are appended."""
        self.on_turn: Callable[[], None] = lambda: None
        """It is called whenever a turn of an open game is stored."""
        self._closing = closing
        self._file: BinaryIO | None = None
        self.open_games = read_open_games(folder, self.index)
        self._earlier_models: dict[str, set[str]] = defaultdict(set)
        for episode in self.digests():
            self._earlier_models[episode.player].update(episode.models)
        for key, game in self.open_games.items():
            self._earlier_models[key[0]].update(game.models)

    @property
    def spent(self) -> float:
        """All that the run has cost, in US dollars."""
        recorded = total_usage(episode.usage for episode in self.digests())
        return total_usage([recorded, *(g.usage for g in self.open_games.values())]).cost or 0.0

    def is_finished(self, key: EpisodeKey) -> bool:
        return self.index.is_finished(key)

    def usage(self, key: EpisodeKey) -> Usage:
        """All that has been spent on an episode."""
        return total_usage([self.index.usage(key), self.open_games.get(key, UNPLAYED).usage])

    def begun(self) -> list[EpisodeKey]:
        """The episodes that have been paid for and lack a result, the furthest first."""
        failed = (e.key for e in self.digests() if e.status == "error" and e.has_replies)
        keys = dict.fromkeys([*self.open_games, *failed])
        return sorted(keys, key=lambda key: (-self.usage(key).requests, key))

    def stored_replies(self, key: EpisodeKey) -> tuple[list[Turn], list[MemoryReply]]:
        """The turns that an episode without a result has so far, and its memory's replies."""
        turns: list[Turn] = []
        replies: list[MemoryReply] = []
        if self.index.usage(key).requests:
            record = next(read_records(self._path, [self.index.entries[key]]))
            turns, replies = record["turns"], record.get("memory_replies", [])
        if key in self.open_games:
            for request in read_requests(game_file(self.folder, key), self.index):
                if request.turn is not None and request.number == len(turns) + 1:
                    turns.append(request.turn)
                replies += [request.memory_reply] if request.memory_reply else []
        return turns, replies

    def add_request(
        self,
        key: EpisodeKey,
        number: int,
        usage: Mapping[str, Any] | None,
        turn: Turn | None,
        memory_reply: MemoryReply | None = None,
    ) -> None:
        """Stores what a request of an open game used and, if it gave a reply, turn `number`.

        A reply from another model than the player had before this start is paid for but not kept,
        and raises UsageError.
        """
        earlier, model = self._earlier_models.get(key[0], set()), usage and usage.get("model")
        is_other = (turn or memory_reply) and model and len(earlier) == 1 and model not in earlier
        turn, memory_reply = (None, None) if is_other else (turn, memory_reply)
        append_request(
            game_file(self.folder, key), self.index, key, number, usage, turn, memory_reply
        )
        self.open_games[key] = self.open_games.get(key, UNPLAYED).after(line_usage(usage), turn)
        if turn is not None:
            self.on_turn()
        if is_other:
            raise UsageError(
                f"{key[0]} has played this run as the model {quote(min(earlier))}, and the server "
                f"now answers as {quote(model)}. Serve the earlier model, or choose another "
                "--run-id."
            )

    def digests(self) -> Iterator[Digest]:
        return self.index.digests()

    def describe(self, description: dict[str, Any]) -> None:
        """Writes run.json."""
        self.description = {"format": FORMAT, **description}
        text = json.dumps(self.description, indent=2, default=plain_value)
        replace_file(self.folder / SETTINGS_FILE, text + "\n")
        self._opened()

    def append(self, record: Record) -> None:
        """Adds an episode. It takes the place of any earlier line for the same one."""
        episode, file = digest(record), self._opened()
        offset = file.tell()
        # ASCII, because a model can send lone surrogates, which UTF-8 cannot hold.
        file.write(json.dumps(record, separators=(",", ":"), default=plain_value).encode() + b"\n")
        file.flush()
        self.index.add(episode, offset, record)
        if self.open_games.pop(episode.key, None):
            game_file(self.folder, episode.key).unlink(missing_ok=True)

    def run(self) -> Run:
        """The run as it stands, without reading it again."""
        return Run(self._path, self.index, self.description)

    def _opened(self) -> BinaryIO:
        if self._file is None:
            self._file = file = self._closing.enter_context(self._path.open("a+b"))
            self._closing.callback(os.fsync, file.fileno())
            self._closing.callback(remove_stale_files, self.folder, self.open_games)
            if self.index.torn_at is not None:
                file.truncate(self.index.torn_at)
            if file.seek(0, os.SEEK_END):
                file.seek(-1, os.SEEK_END)
                if file.read(1) != b"\n":
                    file.write(b"\n")
        return self._file


@contextmanager
def open_store(folder: str | os.PathLike[str]) -> Iterator[RunStore]:
    """Creates a run folder or opens one to go on. A second process on it is refused."""
    path = Path(folder)
    with ExitStack() as closing:
        try:
            path.mkdir(parents=True, exist_ok=True)
            closing.enter_context(FileLock(path / _LOCK_FILE, blocking=False))
        except Timeout:
            raise UsageError(
                f"Another process is writing the run {path}. Wait for it to end, or choose "
                "another --run-id."
            ) from None
        except OSError as error:
            raise UsageError(
                f"Cannot write to {path}: {error.strerror}. Choose another --out."
            ) from None
        yield RunStore(path, closing)


def read_index(folder: Path) -> Index:
    path = folder / EPISODES_FILE
    return index_records(path, "model") if os.path.exists(path) else Index()
