"""phantom-gym space"""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from phantom_gym.core.errors import require_extra


def command(
    folder: Annotated[
        Path, typer.Argument(help="The folder to write the Space's files to.")
    ] = Path("outputs/space"),
) -> None:
    """Write the files of a Hugging Face Space, ready for `openenv push`. Nothing is uploaded."""
    require_extra("server", "openenv")
    from phantom_gym.server.space import stage_space

    stage_space(folder)
    print(f"The Space is ready. To publish it, run: openenv push {shlex.quote(str(folder))}")
