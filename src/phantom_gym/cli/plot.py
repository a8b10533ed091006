"""phantom-gym plot"""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from phantom_gym.cli.flags import RunPath
from phantom_gym.core.errors import UsageError
from phantom_gym.core.text import terminal_text


def command(
    run: RunPath,
    kind: Annotated[
        Literal["png", "svg"],
        Option("--format", case_sensitive=False, help="The format of the pictures."),
    ] = "png",
    out: Annotated[
        Path | None,
        Option(help="The folder to write to. The default is plots in the run's folder."),
    ] = None,
) -> None:
    """Chart success rates, step counts and reward distributions."""
    from phantom_gym.reports.transcript import load_played

    opened = load_played(run)
    from phantom_gym.reports.plots import gather, write_plots  # Matplotlib is slow to import.

    cells = gather(opened)
    if not cells:
        raise UsageError(
            f"Every episode of {opened.path} ended in an error, so there is nothing to plot. "
            "Run the same `phantom-gym eval` with its --run-id to play them again."
        )
    for path in write_plots(cells, opened.name, out or opened.folder / "plots", kind):
        print(terminal_text(path))
