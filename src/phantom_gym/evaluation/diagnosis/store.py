"""Stores each reply as it arrives, and each diagnosis, in a folder beside the run."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from phantom_gym.core.errors import UsageError
from phantom_gym.core.usage import NO_USAGE, request_usage, total_usage
from phantom_gym.evaluation.diagnosis.rewind import ProbeReply
from phantom_gym.runs.diagnoses import DIAGNOSES_FILE, FORMAT, Diagnosis, read_lines
from phantom_gym.runs.losses import LOSSES_FILE, Loss

PROBES_FILE = "probes.jsonl"


class ProbeStore:
    """A run's stored probes. To add to them, get it from `locked`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.replies: dict[str, ProbeReply] = {}
        self.sources: dict[str, str] = {}
        """The hash of each function that has answered, by its name in the run."""
        self.usage = NO_USAGE
        """What all the probes of this run have used."""
        for _ in read_lines(folder / PROBES_FILE, self._take_in):
            pass

    def add_request(
        self,
        id_: str,
        source: Mapping[str, str],
        usage: Mapping[str, Any],
        reply: ProbeReply | None,
    ) -> None:
        """Stores a request. `reply` is None if it gave none, but may be billed."""
        line = {"id": id_, "usage": usage, "response": reply and reply._asdict()}
        self._take_in(self._append(PROBES_FILE, line | ({"source": source} if source else {})))

    def add_diagnosis(self, diagnosis: Diagnosis | Loss) -> None:
        """Stores a diagnosis, in place of any earlier one for the same turn or order."""
        self._append(LOSSES_FILE if "order" in diagnosis else DIAGNOSES_FILE, diagnosis)

    def _take_in(self, line: Mapping[str, Any]) -> str:
        id_, usage = str(line["id"]), request_usage(line["usage"])
        if line["response"] is not None:
            reply = ProbeReply(**line["response"])
            if not isinstance(reply.reply, str | dict):
                raise TypeError("not a reply")
            self.sources |= {name: str(hash_) for name, hash_ in line.get("source", {}).items()}
            self.replies[id_] = reply
        self.usage = total_usage([self.usage, usage])
        return id_

    def _append(self, name: str, line: Mapping[str, Any]) -> Any:
        """Writes a line, and returns it as it will be read, so that resuming changes no result."""
        text, path = json.dumps({"format": FORMAT, **line}, default=str), self._folder / name
        try:
            with path.open("ab") as file:
                file.write(text.encode() + b"\n")
        except OSError as error:
            raise UsageError(f"Cannot write {path}: {error.strerror or error}.") from error
        return json.loads(text)


@contextmanager
def locked(folder: Path) -> Iterator[ProbeStore]:
    """Makes the folder and gives its store. A second process is refused."""
    with ExitStack() as closing:
        try:
            folder.mkdir(exist_ok=True)
            closing.enter_context(FileLock(folder / ".lock", blocking=False))
            for path in folder.glob("*.jsonl"):
                _end_last_line(path)
        except Timeout:
            raise UsageError(
                f"Another process is diagnosing the run in {folder.parent}. Wait for it to end."
            ) from None
        except OSError as error:
            raise UsageError(
                f"Cannot write to {folder}: {error.strerror}. Diagnose a copy of the run."
            ) from None
        yield ProbeStore(folder)


def _end_last_line(path: Path) -> None:
    """A line that a crash cut short goes, as it would look like damage once it is not last."""
    last = path.read_bytes().rpartition(b"\n")[2]
    try:
        json.loads(last)
    except (ValueError, RecursionError):
        os.truncate(path, path.stat().st_size - len(last))
    else:
        with path.open("ab") as file:
            file.write(b"\n")
