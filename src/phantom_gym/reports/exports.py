"""A run's results for other programs: the files of `--save`, `--trajectory` and `--csv`."""

import csv
import json
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from phantom_gym.core.files import replacing
from phantom_gym.core.text import csv_cell, file_names, markdown_cell
from phantom_gym.reports.players import players_of, verdict_counts
from phantom_gym.runs.run import Run
from phantom_gym.runs.statistics import token_counts
from phantom_gym.runs.suites import HORIZON_1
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
    """Beside the report: the summaries, the episodes, and any suite's levels or recalls."""
    tables = {"": _summaries, "_episodes": _episodes, "_levels": _levels, "_recalls": _recalls}
    paths = []
    for ending, table in tables.items():
        if rows := [{"run": run.name, **row} for run in runs for row in table(run)]:
            paths.append(path := report.with_name(f"{report.stem}{ending}.csv"))
            columns = list(dict.fromkeys(name for row in rows for name in row))
            lines: list[Any] = [columns, *(map(row.get, columns) for row in rows)]
            with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
                csv.writer(file).writerows(map(csv_cell, line) for line in lines)
    return paths


def _write_trajectory(run: Run, player: str, path: Path) -> None:
    head = json.dumps({"run_id": run.name, "player": player, "settings": run.settings})
    with replacing(path) as draft, draft.open("w", encoding="utf-8") as file:
        file.write(head.removesuffix("}") + ', "episodes": [\n')
        for index, record in enumerate(run.episodes(lambda episode: episode.player == player)):
            file.write((",\n" if index else "") + json.dumps(record, indent=1))
        file.write("\n]}\n")


def _summaries(run: Run) -> Iterator[_Row]:
    for summary in run.summary():
        row = _pick(summary, "player", "scenario", "episodes", "errors")
        estimates = _pick(summary, "score", "reward", "win_rate")
        estimates |= {f"reward_{mode}": value for mode, value in summary.reward_modes.items()}
        for name, value in estimates.items():
            row |= _interval(name, value and value._asdict())
        row |= {"calls": summary.calls, **summary.verdicts, **_pick(summary, *_USAGE)}
        row["context_overflows"] = summary.statuses.get("context_overflow", 0)
        yield row | _pick(summary, *_MORE_USAGE)


def _episodes(run: Run) -> Iterator[_Row]:
    for number, digest in enumerate(run.digests()):
        # An error has no scores, so that a mean over a column leaves it out, as the report does.
        scored = digest.status != "error"
        kind = run.description.get("players", {}).get(digest.player, {}).get("kind")
        yield {
            "episode": number,
            **_pick(digest, "player", "scenario", "seed", "rollout", "memory", "status"),
            **{name: getattr(digest, name) if scored else None for name in ("score", "reward")},
            **verdict_counts(digest),
            **_pick(digest, *_USAGE),
            **_pick(digest.usage, *_MORE_USAGE),
            **token_counts(digest.usage, kind),
            **{f"metric_{name}": value for name, value in digest.metrics.items() if scored},
        }


def _levels(run: Run) -> Iterator[_Row]:
    for player in players_of([run]) if run.is_bench else ():
        card = player.card
        who = {"player": player.name, "memory": player.memory_modes, "standard": card["standard"]}
        for ladder, level in {"all": card["level"], **card["ladders"]}.items():
            if level:
                yield {**who, "ladder": ladder, **_interval("level", level), "text": level["text"]}


def _recalls(run: Run) -> Iterator[_Row]:
    for card in run.scorecard()["players"] if run.suite is HORIZON_1 else ():
        who = {key: card[key] for key in ("player", "memory", "standard")}
        yield {
            **who,
            **{"by": "all", "value": None, "orders": sum(card["answers"].values())},
            **_interval("recall", card["recall"]),
            **_interval("horizon", card["horizon"]),
            "horizon_text": card["horizon"] and card["horizon"]["text"],
            **{key: card[key] for key in ("episodes", "context_tokens", "prompt_tokens", "cost")},
        }
        parts = [("age", own["ages"], own) for own in card["by_age"]]
        parts += [("kind", kind, own) for kind, own in card["by_kind"].items()]
        for by, value, own in parts:
            part = {"by": by, "value": value, "orders": own["orders"]}
            yield who | part | _interval("recall", own)


def _pick(source: object, *names: str) -> _Row:
    return {name: getattr(source, name) for name in names}


def _interval(name: str, estimate: _Row | None) -> _Row:
    columns = {name: "mean", f"{name}_low": "low", f"{name}_high": "high"}
    return {column: estimate and estimate[key] for column, key in columns.items()}
