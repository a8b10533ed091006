"""phantom-gym compare"""

from pathlib import Path
from typing import Annotated

import typer

from phantom_gym.cli.flags import RunPaths
from phantom_gym.core.files import replace_file
from phantom_gym.core.text import terminal_text


def command(
    runs: RunPaths,
    out: Annotated[
        Path, typer.Option(help="The Markdown file to write, or a folder to put comparison.md in.")
    ] = Path("comparison.md"),
    diagnosis: Annotated[
        str | None,
        typer.Option(
            metavar="CAUSES",
            help="List the shares of only these causes from `diagnose`, comma-separated.",
        ),
    ] = None,
) -> None:
    """Compare players and memories, and say whether their differences could be luck.

    Runs of `bench` are compared by level, and other runs on the boards that both played.
    """
    from phantom_gym.cli.terminal import print_tables
    from phantom_gym.reports.comparison import compare
    from phantom_gym.runs.diagnoses import CAUSES
    from phantom_gym.runs.filters import choose_names
    from phantom_gym.runs.run import load_run

    causes = choose_names("diagnosis", diagnosis, CAUSES)
    comparison = compare([load_run(run) for run in runs], causes)
    path = out if out.suffix.lower() == ".md" else out / "comparison.md"
    replace_file(path, comparison.markdown())
    print_tables(comparison.verdicts)
    print(terminal_text("\n".join([*comparison.notes, f"Wrote {path}"])))
