"""Writes the training and evaluation sets as JSON Lines: boards, or demonstrations on them."""

import json
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, groupby, islice
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

from phantom_gym.core.episode import Episode
from phantom_gym.core.errors import UsageError
from phantom_gym.core.executors import map_in_order, open_executor
from phantom_gym.core.options import plain_json
from phantom_gym.core.registry import make
from phantom_gym.core.scenario import Scenario
from phantom_gym.datasets.demonstrations import demonstrate
from phantom_gym.datasets.splits import SPLITS, Row, Split, Splits, fingerprint
from phantom_gym.dialogue.dialogue import Dialogue
from phantom_gym.dialogue.parsing import Message

_BOARDS_A_TASK = 16


@dataclass(frozen=True)
class Contents:
    """What is written for a board. `dialogue` holds the Dialogue's arguments, such as `memory`."""

    demonstrations: bool = False
    dialogue: Mapping[str, Any] = field(default_factory=dict)

    def lines(self, split: Split, episode: Episode) -> str:
        dialogue = Dialogue(episode, **self.dialogue)
        # What differs in shape between games is JSON text, so that every row has the same columns.
        row = {
            "split": split,
            "scenario": episode.game.scenario.id,
            "seed": episode.seed,
            "options": plain_json(episode.options),
            "memory": str(dialogue.memory),
            "tools": json.dumps(dialogue.tools),
        }
        if self.demonstrations:
            transcripts = demonstrate(dialogue)
            row["score"] = float(dialogue.outcome().score)
            rows = [row | {"messages": _uniform(messages)} for messages in transcripts]
        else:
            board = json.dumps(episode.board)
            rows = [row | {"prompt": _uniform(dialogue.messages()), "board": board}]
        return "".join(json.dumps(row) + "\n" for row in rows)


def _uniform(messages: list[Message]) -> list[Message]:
    """Beside a picture, text goes into parts too. `datasets` reads a column that mixes strings
    and lists as JSON, and would turn a reply written in JSON into an object."""
    if not any(isinstance(message["content"], list) for message in messages):
        return messages
    return [
        message | {"content": [{"type": "text", "text": message["content"]}]}
        if isinstance(message["content"], str)
        else message
        for message in messages
    ]


class Written(NamedTuple):
    path: Path
    boards: int
    rows: int


def write_dataset(
    splits: Splits,
    contents: Contents,
    folder: Path,
    *,
    scheduler: str | None = None,
    overwrite: bool = False,
    on_board: Callable[[], object] = lambda: None,
) -> list[Written]:
    """Writes train.jsonl and eval.jsonl, which appear only once both are whole."""
    paths = {split: folder / f"{split}.jsonl" for split in SPLITS}
    if not any(splits.sizes.values()):
        raise UsageError("Both sets are empty. Ask for at least one board.")
    if not overwrite and any(map(os.path.exists, paths.values())):
        raise UsageError(f"{folder} holds a dataset. Choose another --out, or add --overwrite.")
    for index in range(len(splits.scenarios)):  # Wrong settings fail here, before any worker.
        contents.lines("eval", splits.episode(splits.row("eval", index)))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with (
            tempfile.TemporaryDirectory(prefix=".draft-", dir=folder) as drafts,
            open_executor(scheduler) as executor,
        ):
            counts = dict.fromkeys(SPLITS, 0)
            for split, boards in groupby(_boards(splits, contents, executor), itemgetter(0)):
                with Path(drafts, split).open("w", encoding="utf-8", newline="\n") as file:
                    for _, lines in boards:
                        file.write(lines)
                        counts[split] += lines.count("\n")
                        on_board()
            for split, path in paths.items():
                if counts[split]:
                    Path(drafts, split).replace(path)
                else:  # An older file could share boards with the new one.
                    path.unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"Cannot write to {folder}: {error.strerror or error}.") from None
    return [Written(paths[s], splits.sizes[s], counts[s]) for s in SPLITS if counts[s]]


def _boards(splits: Splits, contents: Contents, executor: Executor) -> Iterator[tuple[Split, str]]:
    """Each board's lines, the evaluation set's first."""
    work = partial(_first_draws, splits.scenarios, splits.options, contents)

    def first_draws(split: Split) -> Iterator[tuple[bytes, str]]:
        rows = splits.rows(split)
        batches = iter(lambda: list(islice(rows, _BOARDS_A_TASK)), [])
        return chain.from_iterable(map_in_order(executor, work, batches))

    marks = []
    for mark, lines in first_draws("eval"):
        marks.append(mark)
        yield "eval", lines
    # The held-out set may be large, so it stays here. Only small, cheap boards collide with it.
    held_out = splits.hold_out(marks)
    for row, (mark, lines) in zip(splits.rows("train"), first_draws("train"), strict=True):
        yield "train", contents.lines("train", splits.episode(row)) if mark in held_out else lines


def _first_draws(
    scenarios: Mapping[str, Scenario],
    options: Mapping[str, Any],
    contents: Contents,
    rows: list[Row],
) -> list[tuple[bytes, str]]:
    episodes = (make(scenarios[row["scenario"]], row["seed"], **options) for row in rows)
    return [
        (fingerprint(episode), contents.lines(row["split"], episode))
        for row, episode in zip(rows, episodes, strict=True)
    ]
