"""phantom-gym report"""

from pathlib import Path
from typing import Annotated

import typer

from phantom_gym.core.errors import UsageError
from phantom_gym.core.text import terminal_text


def command(
    runs: Annotated[
        list[Path],
        typer.Argument(help="Run folders, their episodes.jsonl, or results saved by vf-eval."),
    ],
    out: Annotated[
        Path | None,
        typer.Option(help="The HTML file. By default report.html, beside one run, or here."),
    ] = None,
    csv: Annotated[
        bool, typer.Option("--csv", help="Also write the summaries and the episodes as CSV.")
    ] = False,
    replays: Annotated[
        int | None,
        typer.Option(min=0, max=2000, help="How many replays to embed, in place of the sample."),
    ] = None,
) -> None:
    """Write an HTML report: leaderboard, heat map, mistakes and replays."""
    from phantom_gym.reports.files import load_played
    from phantom_gym.reports.report import write_report
    from phantom_gym.reports.spreadsheets import write_tables
    from phantom_gym.runs.run import REPORT_FILE

    if out is not None and out.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"--out must name an .html file; got {out}.")
    opened = list({run.path.resolve(): run for run in map(load_played, runs)}.values())
    path = out or (opened[0].folder if len(opened) == 1 else Path()) / REPORT_FILE
    write_report(opened, path, replays)
    for written in [path, *(write_tables(opened, path) if csv else ())]:
        print(terminal_text(written))
