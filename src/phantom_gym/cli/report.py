"""phantom-gym report"""

import re
from pathlib import Path
from typing import Annotated

import typer

from phantom_gym.cli.flags import RunPaths
from phantom_gym.core.errors import UsageError
from phantom_gym.core.text import terminal_text

_EPISODES = re.compile(r"(#?(run-[0-9]+-)?(episode-)?[0-9]++,?)+")


def command(
    runs: RunPaths,
    out: Annotated[
        Path | None,
        typer.Option(
            help="The HTML file to write. The default is report.html in the run's folder or, for "
            "several runs, in the current folder."
        ),
    ] = None,
    csv: Annotated[
        bool, typer.Option("--csv", help="Also write scores, episodes, levels and recalls as CSV.")
    ] = False,
    replays: Annotated[
        int | None,
        typer.Option(
            min=0,
            max=2000,
            help="How many replays to include. The default is a sample that is quick to draw.",
        ),
    ] = None,
    episodes: Annotated[
        list[str] | None,
        typer.Option(
            metavar="N...",
            help="Also include these episodes. Give numbers from 0, or names such as "
            "run-1-episode-5.",
        ),
    ] = None,
) -> None:
    """Write the results, the mistakes and some replays as one HTML file that you can share."""
    from phantom_gym.reports.exports import write_tables
    from phantom_gym.reports.report import write_report
    from phantom_gym.reports.transcript import load_all
    from phantom_gym.runs.run import REPORT_FILE

    if out is not None and out.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"--out must name an .html file; got {out}.")
    # An option takes one value, so the rest of `--episodes 0 1 2` arrives among the runs.
    rest = [run for run in runs if episodes and _EPISODES.fullmatch(str(run)) and not run.exists()]
    named = ",".join([*(episodes or ()), *map(str, rest)]).replace(",", " ").split()
    opened, folder = load_all([run for run in runs if run not in rest] or runs)
    path = out or folder / REPORT_FILE
    write_report(opened, path, replays, named)
    for written in [path, *(write_tables(opened, path) if csv else ())]:
        print(terminal_text(written))
