"""phantom-gym play"""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Option

from phantom_gym.cli.flags import json_object
from phantom_gym.core.registry import all_scenarios
from phantom_gym.core.text import terminal_text
from phantom_gym.server.listening import address, listen


def command(
    scenario: Annotated[
        list[str] | None,
        Option(help="The scenarios, games or files to offer, parted by commas. By default all."),
    ] = None,
    options: Annotated[
        list[str] | None,
        Option("-a", "--options", metavar="KEY=VALUE", help="Game options, as for eval."),
    ] = None,
    out: Annotated[Path, Option(help="Games are saved in runs/ inside it.")] = Path("outputs"),
    run_id: Annotated[str, Option(help="The run that finished games are added to.")] = "human",
    save: Annotated[bool, Option(help="Whether first tries are written to the run.")] = True,
    host: Annotated[
        str, Option(help="The address to bind. Whoever reaches it can add to your run.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 8001,
) -> None:
    """Play the games in a browser, and save your first tries as a run."""
    given = json_object("-a", options, '{"grid_size": 8}')
    with listen(host, port) as listener, suppress(KeyboardInterrupt):
        import uvicorn

        from phantom_gym.browser.play.app import create_app
        from phantom_gym.browser.play.scorebook import open_scorebook
        from phantom_gym.browser.play.tabs import Tabs
        from phantom_gym.evaluation.plan import make_plan

        # The plan is a stand-in player's: the scorebook puts the person in its place.
        names = ",".join(scenario) if scenario else all_scenarios()
        plan = make_plan("reference", names, options=given, out=out, run_id=run_id)
        with open_scorebook(plan, save) as book:
            app = create_app(Tabs(plan.setups, book), host)
            config = uvicorn.Config(
                app, log_level="warning", ws="none", lifespan="on", timeout_graceful_shutdown=5
            )
            saving = f"First tries are saved in {book.folder}." if save else "Nothing is saved."
            print(terminal_text(f"Play at {address(listener)}\n{saving} Ctrl+C stops."), flush=True)
            uvicorn.Server(config).run(sockets=[listener])
