"""phantom-gym play"""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Option

from phantom_gym.cli.flags import GameOptions, Port, json_object
from phantom_gym.core.registry import all_scenarios
from phantom_gym.core.text import terminal_text
from phantom_gym.server.settings import address, listen


def command(
    scenario: Annotated[
        list[str] | None,
        Option(
            metavar="NAMES",
            help="The scenarios, games or scenario files to offer, comma-separated. The default "
            "is all.",
        ),
    ] = None,
    options: GameOptions = None,
    out: Annotated[
        Path, Option(help="The folder for results. Your games go into its runs folder.")
    ] = Path("outputs"),
    run_id: Annotated[
        str, Option(help="The name of the run that your games are added to.")
    ] = "human",
    save: Annotated[
        bool, Option(help="Save your first tries. With --no-save, nothing is written.")
    ] = True,
    host: Annotated[
        str, Option(help="The address to listen on. Anyone who can reach it can add to your run.")
    ] = "127.0.0.1",
    port: Port = 8001,
) -> None:
    """Play the games yourself in a browser. Your first try at each board is saved in a run."""
    given = json_object("-a", options, '{"grid_size": 8}')
    with listen(host, port) as listener, suppress(KeyboardInterrupt):
        from phantom_gym.browser.play.app import create_app
        from phantom_gym.browser.play.lobby import open_lobby
        from phantom_gym.browser.web import serve

        names = ",".join(scenario) if scenario else all_scenarios()
        with open_lobby(names, given, out, run_id, save) as lobby:
            saving = f"First tries are saved in {lobby.folder}." if save else "Nothing is saved."
            print(terminal_text(f"Play at {address(listener)}\n{saving} Ctrl+C stops."), flush=True)
            with suppress(KeyboardInterrupt):
                serve(create_app(lobby, host), listener)
            if save and (count := sum(not game.is_practice for game in lobby.unfinished())):
                print(f"\nUnfinished first tries: {count}. They go on when you next run play.")
