"""A report's figures as CSV, for spreadsheets and data frames."""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from phantom_gym.core.files import replacing
from phantom_gym.core.text import csv_cell
from phantom_gym.core.verdicts import VERDICTS
from phantom_gym.runs.run import Run
from phantom_gym.runs.statistics import Estimate

_Row = dict[str, Any]
_USAGE = ("cut_replies", "prompt_tokens", "completion_tokens", "cost")
_MORE_USAGE = ("cached_tokens", "reasoning_tokens", "unpriced_requests")


def write_tables(runs: Sequence[Run], report: Path) -> list[Path]:
    """Beside the report: a row for each player and scenario, and a row for each episode."""
    tables = {".csv": _summaries, "_episodes.csv": _episodes}
    return [
        _write([row for run in runs for row in rows(run)], report.with_name(report.stem + ending))
        for ending, rows in tables.items()
    ]


def _summaries(run: Run) -> Iterator[_Row]:
    for summary in run.summary():
        row = {"run": run.name, **_pick(summary, "player", "scenario", "episodes", "errors")}
        estimates = _pick(summary, "score", "reward", "win_rate")
        estimates |= {f"reward_{mode}": value for mode, value in summary.reward_modes.items()}
        for name, value in estimates.items():
            row |= _estimate(name, value)
        row |= {"calls": summary.calls, **summary.verdicts, **_pick(summary, *_USAGE)}
        row["context_overflows"] = summary.statuses.get("context_overflow", 0)
        yield row | _pick(summary, *_MORE_USAGE)


def _episodes(run: Run) -> Iterator[_Row]:
    for number, digest in enumerate(run.digests()):
        labels = _pick(digest, "player", "scenario", "seed", "rollout", "memory", "status")
        # An error has no scores, so that a mean over a column leaves it out, as the report does.
        scored = digest.status != "error"
        yield {
            "run": run.name,
            "episode": number,
            **labels,
            "score": digest.score if scored else None,
            "reward": digest.reward if scored else None,
            **dict(zip(VERDICTS, digest.verdict_counts, strict=True)),
            **_pick(digest, *_USAGE),
            **_pick(digest.usage, *_MORE_USAGE),
            **{f"metric_{name}": value for name, value in digest.metrics.items() if scored},
        }


def _pick(source: object, *names: str) -> _Row:
    return {name: getattr(source, name) for name in names}


def _estimate(name: str, estimate: Estimate | None) -> _Row:
    return dict(zip((name, f"{name}_low", f"{name}_high"), estimate or [None] * 3, strict=True))


def _write(rows: list[_Row], path: Path) -> Path:
    columns = list(dict.fromkeys(name for row in rows for name in row))
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(csv_cell, columns))
        writer.writerows([csv_cell(row.get(name)) for name in columns] for row in rows)
    return path
