"""Writes the training and evaluation sets as files: boards, demonstrations or positions."""

import copy
import json
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor
from functools import partial
from itertools import chain, groupby, islice
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

from phantom_gym.core.episode import Episode
from phantom_gym.core.errors import UsageError, require_extra, unknown
from phantom_gym.core.executors import map_in_order, open_executor
from phantom_gym.datasets.rows import RowFormat
from phantom_gym.datasets.splits import SPLITS, Row, Split, Splits, fingerprint
from phantom_gym.dialogue.parsing import reply_text

FORMATS = ("jsonl", "parquet")

_BOARDS_PER_TASK = 16
_ROWS_PER_GROUP = 1000


class WrittenFile(NamedTuple):
    path: Path
    boards: int
    rows: int
    longest: int
    """The size of its longest row, as `row_size` gives it."""


class _Lines(NamedTuple):
    """One board's part of a file."""

    fingerprint: bytes
    text: str
    longest: int


def write_dataset(
    splits: Splits,
    row_format: RowFormat,
    folder: Path,
    *,
    file_format: str = "jsonl",
    scheduler: str | None = None,
    overwrite: bool = False,
    on_board: Callable[[], object] = lambda: None,
) -> list[WrittenFile]:
    """Writes the files train and eval, which appear only once both are whole."""
    file_format = _checked_format(file_format, row_format)
    paths = {split: folder / f"{split}.{file_format}" for split in SPLITS}
    in_any_format = [folder / f"{split}.{suffix}" for split in SPLITS for suffix in FORMATS]
    if not any(splits.sizes.values()):
        raise UsageError("Both sets are empty. Ask for at least one board.")
    if not overwrite and any(map(os.path.exists, in_any_format)):
        raise UsageError(
            f"{folder} already holds a dataset. Choose another --out, or add --overwrite."
        )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with (
            tempfile.TemporaryDirectory(prefix=".draft-", dir=folder) as drafts,
            open_executor(scheduler) as executor,
        ):
            counts, longest = dict.fromkeys(SPLITS, 0), dict.fromkeys(SPLITS, 0)
            for split, boards in groupby(_boards(splits, row_format, executor), itemgetter(0)):
                with Path(drafts, split).open("w", encoding="utf-8", newline="\n") as file:
                    for _, lines in boards:
                        file.write(lines.text)
                        counts[split] += lines.text.count("\n")
                        longest[split] = max(longest[split], lines.longest)
                        on_board()
            finished = {paths[split]: Path(drafts, split) for split in SPLITS if counts[split]}
            if file_format == "parquet":
                finished = {path: _as_parquet(draft) for path, draft in finished.items()}
            for path in in_any_format:
                if path in finished:
                    finished[path].replace(path)
                else:  # An older file could share boards with the new ones.
                    path.unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"Cannot write to {folder}: {error.strerror or error}.") from None
    return [
        WrittenFile(paths[s], splits.sizes[s], counts[s], longest[s]) for s in SPLITS if counts[s]
    ]


def _checked_format(given: str, row_format: RowFormat) -> str:
    file_format = given.strip().lower()
    if file_format not in FORMATS:
        raise UsageError(unknown("format", given, FORMATS))
    if file_format == "parquet":
        if not row_format.positions_per_board:
            raise UsageError("--format parquet is only for positions. Add --positions.")
        if row_format.style.tool_calls != "text" or "image" in row_format.observation.lower():
            raise UsageError(
                "--format parquet is for verl, which grades a reply's text. Leave out "
                "--tool-calls native and --observation image."
            )
        require_extra("parquet", "pyarrow")
    return file_format


def _boards(
    splits: Splits, row_format: RowFormat, executor: Executor
) -> Iterator[tuple[Split, _Lines]]:
    """Each board's lines, the evaluation set's first."""
    # The held-out set may be large, so workers get a copy of `splits` from before it was made.
    work = partial(_first_draws, copy.copy(splits), row_format)

    def first_draws(split: Split) -> Iterator[_Lines]:
        rows = splits.rows(split)
        batches = iter(lambda: list(islice(rows, _BOARDS_PER_TASK)), [])
        return chain.from_iterable(map_in_order(executor, work, batches))

    marks = []
    for lines in first_draws("eval"):
        marks.append(lines.fingerprint)
        yield "eval", lines
    held_out = splits.hold_out(marks)
    for row, lines in zip(splits.rows("train"), first_draws("train"), strict=True):
        collides = lines.fingerprint in held_out  # Only small, cheap boards do.
        yield "train", _lines(row_format, "train", splits.episode(row)) if collides else lines


def _first_draws(splits: Splits, row_format: RowFormat, rows: list[Row]) -> list[_Lines]:
    return [_lines(row_format, row["split"], splits.draw(row)) for row in rows]


def _lines(row_format: RowFormat, split: Split, episode: Episode) -> _Lines:
    rows = row_format.rows(split, episode)
    text = "".join(json.dumps(row) + "\n" for row in rows)
    return _Lines(fingerprint(episode), text, max(map(row_size, rows), default=0))


def row_size(row: Mapping[str, Any]) -> int:
    """The bytes of text that a chat template gets from the row: words, calls and tools."""
    messages = [m for name in ("prompt", "completion", "messages") for m in row.get(name, ())]
    calls = [json.dumps(c["function"]) for m in messages for c in m.get("tool_calls", ())]
    return len("".join([*map(reply_text, messages), *calls, row["tools"]]).encode())


def _as_parquet(lines: Path) -> Path:
    """Writes a Parquet file beside a file of positions in JSON Lines, and gives its path."""
    import pyarrow.parquet

    path = lines.with_suffix(".parquet")
    with lines.open(encoding="utf-8") as file:
        rows = (_for_verl(index, json.loads(line)) for index, line in enumerate(file))
        batches = iter(lambda: list(islice(rows, _ROWS_PER_GROUP)), [])
        groups = map(pyarrow.Table.from_pylist, batches)
        first = next(groups)
        with pyarrow.parquet.ParquetWriter(path, first.schema) as writer:
            writer.write_table(first)
            for group in groups:
                writer.write_table(group)
    return path


def _for_verl(index: int, row: dict[str, Any]) -> dict[str, Any]:
    about = {name: row[name] for name in ("split", "scenario", "seed", "turn")}
    return row | {
        "data_source": f"phantom-gym/{row['scenario']}",
        "reward_model": {"style": "rule", "ground_truth": row["position"]},
        "extra_info": {"index": index, **about},
    }
