"""Writes docs/reference.md from the code. A test fails when the page is out of date."""

import dataclasses
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import typer

from phantom_gym.cli import build_app
from phantom_gym.core.game import AnyGame
from phantom_gym.core.options import allowed
from phantom_gym.core.registry import all_scenarios, game_class, game_names

PAGE = Path(__file__).parent.parent / "docs" / "reference.md"
RUN_COMMANDS = ("bench", "horizon", "eval")
OPTION_HEADER = ("Option", "Default", "Values", "Meaning")

EXIT_STATUSES = (
    "A command exits with status 0 if it succeeded, 1 if it left work unfinished or a check "
    "failed, 2 if it was used wrongly, 130 after Ctrl-C and 143 after SIGTERM. If writing a "
    "report, a picture or another export fails, the old file is kept."
)
PAIRS = (
    "`-a` and `--model-args` take a JSON object, or `key=value` pairs, which need no quotes: "
    "`-a grid_size=6,max_steps=30`. A value is read as JSON if it is JSON (`true`, `0.5`, "
    "`[1,2]`), and otherwise as text. Both flags can be repeated, and the last value wins."
)

Row = tuple[str, ...]


def table(header: Sequence[str], rows: Iterable[Row]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    cells = ([cell.replace("|", "\\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def common_rows(tables: Iterable[list[Row]], least: int) -> list[Row]:
    """The rows that stand in at least so many of the tables."""
    counts = Counter(row for rows in tables for row in rows)
    return [row for row, count in counts.items() if count >= least]


def scenario_table() -> str:
    def written(options: Any) -> str:
        return ", ".join(f"`{name}={json.dumps(value)}`" for name, value in options.items())

    rows = [(f"`{s.id}`", s.description, written(s.options)) for s in all_scenarios()]
    return table(["Name", "What it is", "Options"], rows)


def option_rows(game: type[AnyGame]) -> list[Row]:
    kind = game.options_type  # type: ignore[misc]

    def default(field: dataclasses.Field[Any]) -> str:
        unset = isinstance(field.default, int) and field.default < field.metadata.get("ge", 0)
        return "required" if unset else f"`{json.dumps(field.default)}`"

    return [
        (
            f"`{field.name}`",
            default(field),
            allowed(kind, field.name).replace("a whole number from ", "").removeprefix("one of "),
            field.metadata["description"],
        )
        for field in dataclasses.fields(kind)
    ]


def tool_table(game: type[AnyGame]) -> str:
    rows = []
    for tool in game.tools:
        names = ", ".join(p.name if p.required else f"[{p.name}]" for p in tool.params)
        rows.append((f"`{tool.name}({names})`", tool.description))
    return table(["Tool", "What the player is told"], rows)


def game_sections() -> Iterator[str]:
    options = {name: option_rows(game_class(name)) for name in game_names()}
    shared = common_rows(options.values(), least=len(options) // 2 + 1)
    yield "## Games"
    yield "Every game has these options, unless its own table replaces one."
    yield table(OPTION_HEADER, shared)
    for name, rows in options.items():
        yield f"### `{name}`"
        if own := [row for row in rows if row not in shared]:
            yield table(OPTION_HEADER, own)
        yield tool_table(game_class(name))


def flag_row(param: Any) -> Row:
    spelling = ", ".join(param.opts) if param.opts[0].startswith("-") else param.name.upper()
    is_shown = str(param.default) not in ("None", "False", "{}", "")
    default = f" The default is `{param.default}`." if is_shown else ""
    return f"`{spelling}`", f"{param.help or ''}{default}"


def command_sections() -> Iterator[str]:
    commands: Any = typer.main.get_command(build_app()).commands  # type: ignore[attr-defined]
    flags = {name: [flag_row(param) for param in each.params] for name, each in commands.items()}
    shared = common_rows((flags[name] for name in RUN_COMMANDS), least=len(RUN_COMMANDS))
    yield from ("## Commands", EXIT_STATUSES, PAIRS)
    yield "### Flags of a run"
    yield "`bench`, `horizon` and `eval` all take these flags."
    yield table(["Flag", "Meaning"], shared)
    for name, command in commands.items():
        yield f"### `phantom-gym {name}`"
        yield " ".join(command.help.split("\n\n")[0].split())
        rows = flags[name]
        if name in RUN_COMMANDS:
            yield "It takes the [flags of a run](#flags-of-a-run), and these."
            rows = [row for row in rows if row not in shared]
        if rows:
            yield table(["Argument", "Meaning"], rows)


def page() -> str:
    parts = [
        "# Reference",
        "This page lists every scenario, option, tool and flag. "
        "`python scripts/make_reference.py` writes it from the code.",
        "## Scenarios",
        "An option that is not listed here keeps its game's default.",
        scenario_table(),
        *game_sections(),
        *command_sections(),
    ]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
