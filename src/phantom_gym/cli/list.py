"""phantom-gym list"""

import json

from typer import Option

from phantom_gym.core.registry import all_scenarios, configure


def command(
    as_json: bool = Option(
        False, "--json", help="Print JSON, which includes each scenario's options."
    ),
) -> None:
    """List the scenarios, with the memory games first. A scenario is a game with set options."""
    # A game that needs memory does not give its player the full history.
    scenarios = sorted(all_scenarios(), key=lambda s: configure(s, {}).default_memory == "full")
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
