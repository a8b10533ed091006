"""phantom-gym list"""

import json
from typing import Annotated

from typer import Option

from phantom_gym.core.registry import all_scenarios


def command(
    as_json: Annotated[
        bool, Option("--json", help="Print JSON, which includes each scenario's options.")
    ] = False,
) -> None:
    """List the scenarios. A scenario is a game with a chosen set of options."""
    scenarios = list(all_scenarios())
    if as_json:
        fields = ("id", "game", "family", "title", "description", "options")
        print(json.dumps([{f: getattr(s, f) for f in fields} for s in scenarios], indent=2))
        return

    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    table = Table(Column("Scenario", no_wrap=True), "Family", "What it is", box=box.SIMPLE_HEAD)
    for scenario in scenarios:
        table.add_row(scenario.id, scenario.family, scenario.description)
    Console(markup=False).print(table)
