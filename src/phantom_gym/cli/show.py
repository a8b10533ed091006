"""phantom-gym show"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from phantom_gym.cli.flags import GameOptions, json_object
from phantom_gym.core.errors import UsageError
from phantom_gym.core.files import replace_file
from phantom_gym.core.registry import configure, find_scenario, make
from phantom_gym.core.text import terminal_text

if TYPE_CHECKING:
    from phantom_gym.reports.gymnasium_twin import GymnasiumTwin

_PNG_SCALE = 2


def command(
    name: str = Argument("frozen-lake", help="A scenario's name, or the path of a scenario file."),
    seed: int = Option(0, help="The seed that the board is made from."),
    options: GameOptions = None,
    truth: bool = Option(False, "--truth", help="Also draw what is hidden from the player."),
    gymnasium: bool = Option(
        False, "--gymnasium", help="Put Gymnasium's own picture of the board beside it."
    ),
    out: Annotated[Path | None, Option(help="Write the board to this .svg or .png file.")] = None,
) -> None:
    """Draw one board, in the terminal or as SVG or PNG."""
    from phantom_gym.core.drawing import to_svg
    from phantom_gym.core.png import to_png
    from phantom_gym.reports.gymnasium_twin import GymnasiumTwin

    if out is not None and out.suffix.lower() not in (".svg", ".png"):
        raise UsageError(f"--out must name a .svg or .png file; got {out}.")
    scenario, given = find_scenario(name), json_object("-a", options, '{"max_steps": 30}')
    configure(scenario, given)  # Refuses `seed` and `board`, which `make` would take as its own.
    episode = make(scenario, seed, **given)
    game, view = episode.game, episode.view()
    if truth:
        view = game.truth(episode.state, game.knowledge(view))
    twin = GymnasiumTwin(episode) if gymnasium else None
    if out is not None:
        if out.suffix.lower() == ".svg":
            replace_file(out, (twin.svg_beside if twin else to_svg)(view.drawing()))
        else:
            replace_file(out, (twin.png_beside if twin else to_png)(view.drawing(), _PNG_SCALE))
        print(terminal_text(out))
    elif twin is not None:
        _print_beside(view.text, twin)
    else:
        print(terminal_text(view.text))


def _print_beside(text: str, twin: "GymnasiumTwin") -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    sides = Text(text), Text.from_ansi(twin.text())
    table = Table(*twin.titles, box=None, padding=(0, 4, 0, 0), pad_edge=False)
    table.add_row(*sides)
    # As wide as it needs, because a wrapped grid cannot be read.
    Console(width=sum(map(len, sides)) + 80).print(table)
