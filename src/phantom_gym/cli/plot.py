"""phantom-gym plot"""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from phantom_gym.cli.flags import RunPaths
from phantom_gym.core.errors import UsageError
from phantom_gym.core.text import terminal_text


def command(
    runs: RunPaths,
    kind: Annotated[
        Literal["png", "svg", "pdf"],
        Option("--format", case_sensitive=False, help="The format of the pictures."),
    ] = "png",
    out: Annotated[
        Path | None,
        Option(
            help="The folder to write to. The default is plots in the run's folder or, for several "
            "runs, in the current folder."
        ),
    ] = None,
) -> None:
    """Draw levels, recalls, success rates, step counts and rewards as PNG, SVG or PDF."""
    from phantom_gym.reports.players import players_of
    from phantom_gym.reports.transcript import load_all

    opened, folder = load_all(runs)
    from phantom_gym.reports.plots import write_plots  # Matplotlib is slow to import.

    if all(episode.status == "error" for run in opened for episode in run.digests()):
        raise UsageError(
            f"Every episode of {opened[0].path} ended in an error, so there is nothing to plot. "
            "Run the same command with its --run-id to play them again."
        )
    for path in write_plots(players_of(opened), out or folder / "plots", kind):
        print(terminal_text(path), flush=True)
