"""phantom-gym verify"""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer


def command(run: Annotated[Path, typer.Argument(help="The run's folder.")]) -> None:
    """Check that a run's results follow from its replies, and exit with 1 if they do not.

    It deals the boards again, replays every reply, follows the search, and compares scores, prompts
    and the scorecard. It needs no key, and changes nothing.
    """
    from phantom_gym.api.verify import check_run
    from phantom_gym.cli.terminal import progress_bar
    from phantom_gym.runs.run import load_run

    opened = load_run(run)
    with progress_bar("Episodes", len(opened)) as update:
        found = check_run(opened, partial(update, advance=1))
    print(found)
    raise typer.Exit(0 if found else 1)
