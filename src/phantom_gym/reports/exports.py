"""A run's results for other programs: the files of `--save`, `--trajectory` and `--csv`."""

import csv
import json
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from phantom_gym.core.files import replacing
from phantom_gym.core.text import csv_cell, file_names, markdown_cell
from phantom_gym.core.verdicts import VERDICTS
from phantom_gym.runs.run import Run
from phantom_gym.runs.statistics import Estimate, token_counts
from phantom_gym.runs.tables import scenario_tables, total_tables

_Row = dict[str, Any]
_USAGE = ("cut_replies", "prompt_tokens", "completion_tokens", "cost")
_MORE_USAGE = ("cached_tokens", "reasoning_tokens", "unpriced_requests")


def save_results(run: Run, players: Collection[str], out: Path) -> Path:
    """Appends a section for each player, unless the file holds that very section."""
    path = out / "results" / f"{run.name}.md"
    tables, totals = scenario_tables(run.summary()), run.summary(by_scenario=False)
    with replacing(path) as draft:
        text = path.read_bytes() if path.is_file() else b""
        text = text or f"# {markdown_cell(run.name)}\n".encode()
        for own, total in zip(tables, totals, strict=True):
            parts = [own.markdown(), *(table.markdown(level=3) for table in total_tables([total]))]
            section = ("\n" + "\n\n".join(parts) + "\n").encode()
            if total.player in players and section not in text.replace(b"\r\n", b"\n"):
                text += section
        draft.write_bytes(text)
    return path


def save_trajectories(run: Run, players: Collection[str], out: Path) -> Path:
    """Writes one JSON file for each player, an episode at a time. Returns their folder."""
    folder = out / "trajectories" / run.name
    for player, name in file_names(episode.player for episode in run.digests()).items():
        if player in players:
            _write_trajectory(run, player, folder / f"{name}.json")
    return folder


def write_tables(runs: Sequence[Run], report: Path) -> list[Path]:
    """Beside the report: a row for each player and scenario, and a row for each episode."""
    tables = {".csv": _summary_rows, "_episodes.csv": _episode_rows}
    return [
        _write_csv(
            [row for run in runs for row in rows(run)], report.with_name(report.stem + ending)
        )
        for ending, rows in tables.items()
    ]


def _write_trajectory(run: Run, player: str, path: Path) -> None:
    head = json.dumps({"run_id": run.name, "player": player, "settings": run.settings})
    with replacing(path) as draft, draft.open("w", encoding="utf-8") as file:
        file.write(head.removesuffix("}") + ', "episodes": [\n')
        for index, record in enumerate(run.episodes(lambda episode: episode.player == player)):
            file.write((",\n" if index else "") + json.dumps(record, indent=1))
        file.write("\n]}\n")


def _summary_rows(run: Run) -> Iterator[_Row]:
    for summary in run.summary():
        row = {"run": run.name, **_pick(summary, "player", "scenario", "episodes", "errors")}
        estimates = _pick(summary, "score", "reward", "win_rate")
        estimates |= {f"reward_{mode}": value for mode, value in summary.reward_modes.items()}
        for name, value in estimates.items():
            row |= _interval_columns(name, value)
        row |= {"calls": summary.calls, **summary.verdicts, **_pick(summary, *_USAGE)}
        row["context_overflows"] = summary.statuses.get("context_overflow", 0)
        yield row | _pick(summary, *_MORE_USAGE)


def _episode_rows(run: Run) -> Iterator[_Row]:
    for number, digest in enumerate(run.digests()):
        labels = _pick(digest, "player", "scenario", "seed", "rollout", "memory", "status")
        # An error has no scores, so that a mean over a column leaves it out, as the report does.
        scored = digest.status != "error"
        kind = run.description.get("players", {}).get(digest.player, {}).get("kind")
        yield {
            "run": run.name,
            "episode": number,
            **labels,
            "score": digest.score if scored else None,
            "reward": digest.reward if scored else None,
            **dict(zip(VERDICTS, digest.verdict_counts, strict=True)),
            **_pick(digest, *_USAGE),
            **_pick(digest.usage, *_MORE_USAGE),
            **token_counts(digest.usage, kind),
            **{f"metric_{name}": value for name, value in digest.metrics.items() if scored},
        }


def _pick(source: object, *names: str) -> _Row:
    return {name: getattr(source, name) for name in names}


def _interval_columns(name: str, estimate: Estimate | None) -> _Row:
    return dict(zip((name, f"{name}_low", f"{name}_high"), estimate or [None] * 3, strict=True))


def _write_csv(rows: list[_Row], path: Path) -> Path:
    columns = list(dict.fromkeys(name for row in rows for name in row))
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(csv_cell, columns))
        writer.writerows([csv_cell(row.get(name)) for name in columns] for row in rows)
    return path
