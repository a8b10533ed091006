"""Scenarios, each a game with a set of options: their files, and the tools that load them.

Those tools never buy a second try at an episode.
"""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from phantom_gym.core.errors import MAX_TEXT_BYTES, UsageError, quote
from phantom_gym.core.results import Result
from phantom_gym.core.tools import Param, Tool, integer


@dataclass(frozen=True)
class Scenario:
    """A game with a named set of options. It gives a board for any seed."""

    id: str
    """The name that `make` and `--scenario` take."""
    game: str
    """The name of its game."""
    title: str
    """Its name for people."""
    description: str = ""
    """A sentence on what the player must do."""
    family: str = ""
    """The heading under which it is listed, such as `navigation`."""
    options: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """The options that it sets. Those that are passed to `make` override them."""
    seed_name: str | None = None
    """What is hashed with the seed, if not the id. Renaming a file must not change its boards."""


FORMAT = 1
_TEXT_FIELDS = ("id", "game", "title", "description")
_SHAPE = 'A scenario file holds one JSON object, such as {"format": 1, "rows": 6}.'


def read_scenario_file(name: str | os.PathLike[str], default_game: str) -> Scenario:
    path = os.fspath(name)
    stem, fields = os.path.splitext(os.path.basename(path))[0], _read_object(path)
    version = fields.pop("format", None)
    if version != FORMAT or isinstance(version, bool):
        found = "is missing" if version is None else f"is {quote(version)}"
        raise UsageError(
            f'{path}: the field format {found}. This version reads "format": {FORMAT}.'
        )
    text = {key: fields.pop(key, None) for key in _TEXT_FIELDS}
    for key, value in text.items():
        if not isinstance(value, str | None):
            raise UsageError(f"{path}: the field {key} must be a string; got {quote(value)}.")
    text = {key: (value or "").strip() for key, value in text.items()}
    return Scenario(
        id=text["id"] or stem,
        game=text["game"].lower() or default_game,
        title=text["title"] or text["id"] or stem,
        description=text["description"],
        family="custom",
        options=fields,
        seed_name=text["id"] or "custom",
    )


def _read_object(path: str) -> dict[str, Any]:
    try:
        with open(path, "rb") as file:
            content = file.read(MAX_TEXT_BYTES + 1)
    except OSError as error:
        raise UsageError(
            f"Cannot read the scenario file {path}: {error.strerror}. Give the path of a JSON "
            "file, or an id from `phantom-gym list`."
        ) from None
    if len(content) > MAX_TEXT_BYTES:
        raise UsageError(f"{path} is over 1 MB, the limit for a scenario file. Check the path.")
    try:
        fields = json.loads(content, object_pairs_hook=_fold_keys)
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8. {_SHAPE}") from None
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
    except (ValueError, RecursionError) as error:
        yaml = "YAML is not read. " if path.lower().endswith((".yaml", ".yml")) else ""
        raise UsageError(f"{path} is not valid JSON: {error}. {yaml}{_SHAPE}") from None
    if not isinstance(fields, dict):
        raise UsageError(f"{path} holds no scenario. {_SHAPE}")
    return fields


def _fold_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        name = key.strip().lower()
        if name in fields:
            raise UsageError(f"the field {quote(name)} appears twice. Remove one of them.")
        fields[name] = value
    return fields


FREE_CALLS = 20
"""Session calls beyond this many cost a step, so that every episode ends."""


def _scenario_id(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError("a scenario's id, as a string")
    return value.strip()


SESSION_TOOLS = (
    Tool("get_session_info", "Says which scenario is loaded and how far it has got."),
    Tool("list_scenarios", "Lists the scenarios."),
    Tool(
        "load_scenario",
        "Starts a scenario. Refused once a scored episode is under way.",
        (
            Param(
                "scenario_id",
                "An id from list_scenarios.",
                {"type": "string"},
                _scenario_id,
                "directional_trap_8x8",
            ),
            integer("seed", "Picks the board.", required=False),
        ),
    ),
    Tool("reset_scenario", "Restarts the scenario. Refused in a scored episode."),
)
SESSION_TOOL_NAMES = frozenset(tool.name for tool in SESSION_TOOLS)


def scenario_list(scenarios: tuple[Scenario, ...]) -> Result:
    fields = ("id", "title", "family", "description")
    return {"scenarios": [{name: getattr(s, name) for name in fields} for s in scenarios]}
