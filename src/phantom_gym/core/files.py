"""Reads a text file that a user names, and writes a file whole or leaves it as it was."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from phantom_gym.core.errors import MAX_TEXT_BYTES, UsageError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a draft to write, which takes the place of `path` if the block ends without an error.

    It makes the folder, follows links and keeps a file's permissions. A failure to write, such
    as a full disk, raises UsageError.
    """
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if _is_stream(path):
            yield path
        else:
            yield from _draft_of(Path(os.path.realpath(path)))
    except OSError as error:
        fix = "Free some space, or choose" if error.errno == errno.ENOSPC else "Choose"
        raise UsageError(
            f"Cannot write {path}: {error.strerror or error}. {fix} another --out."
        ) from error


def replace_file(path: Path, content: str | bytes) -> None:
    """Writes `content`, text as UTF-8, with the guarantees of `replacing`."""
    with replacing(path) as draft:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)


def _is_stream(path: Path) -> bool:
    """Whether it is a device, a pipe or the file behind /dev/stdout, which cannot be replaced."""
    if not path.is_file():
        return path.exists()
    with suppress(OSError):
        return any(os.path.samestat(path.stat(), os.fstat(stream)) for stream in (1, 2))
    return False


def _draft_of(target: Path) -> Iterator[Path]:
    # Not from tempfile, whose files only their owner can read. Libraries go by the suffix.
    draft = target.with_name(f".draft-{secrets.token_hex(6)}{target.suffix}")
    draft.touch(exist_ok=False)
    try:
        if target.exists():
            target.open("ab").close()  # Refuses a read-only file, which a rename would replace.
            shutil.copymode(target, draft)
        yield draft
        with draft.open("ab") as file:
            os.fsync(file.fileno())  # Some file systems report a full disk only here.
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def text_file(flag: str, path: Path) -> str:
    """The text, without a BOM and with plain line ends. `flag` is what named the file."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_TEXT_BYTES + 1)
    except OSError as error:
        raise UsageError(f"{flag} takes a file. Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    if len(text.encode()) > MAX_TEXT_BYTES:
        raise UsageError(f"{path} is over 1 MB, the limit for {flag}. Give a shorter file.")
    return text
