"""Reads an experiment file into tables whose keys are known and whose paths are whole."""

import json
import os
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from phantom_gym.core.errors import UsageError, quote, unknown
from phantom_gym.core.files import text_file
from phantom_gym.evaluation.players import listed
from phantom_gym.evaluation.settings import RunSettings, check_is_no_setting, shaping_names
from phantom_gym.models.credentials import scrub

Table = dict[str, Any]

_ENTRY_KEYS = ("players", "scenarios", "options", *shaping_names("prompts"), "system_prompt_file")
_TOP_KEYS = tuple(
    dict.fromkeys([*_ENTRY_KEYS, *RunSettings.model_fields, "entries", "suite", "ladders"])
)
_PLAYER_KEYS = ("name", "model", *shaping_names("model"))
_SWEPT_SETTINGS = ("memory", "observation", "tool_calls")
_LIKELY_MEANT = {"model": "players", "models": "players", "entry": "entries"}
"""Likely keys that are not spelt like the true one."""


class Sweep(NamedTuple):
    """The values that a setting or an option takes in turn."""

    values: list[Any]


def read_experiment(path: Path, text: str) -> Table:
    """The top level. `players` becomes a list of tables, and each list to sweep a Sweep."""
    try:
        document = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"It is not valid TOML: {error}.") from None
    if not document:
        raise UsageError('It is empty. Give it some keys, such as scenarios = ["dark-lake"].')
    top = _entry(document, _TOP_KEYS, "", path.parent)
    if "ladders" in top and "scenarios" in top:
        raise UsageError("Give ladders or scenarios, and not both.")
    entries = top.get("entries", [])
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise UsageError("entries must be a list of tables. Begin each with a line [[entries]].")
    top["entries"] = [
        _entry(entry, ("label", *_ENTRY_KEYS), f" in entry {number}", path.parent)
        for number, entry in enumerate(entries, 1)
    ]
    if isinstance(top.get("out"), str):
        top["out"] = _beside(path.parent, top["out"])
    return top


def _entry(given: Table, keys: Sequence[str], where: str, folder: Path) -> Table:
    table = _table(given, keys, where)
    for name in filter(table.__contains__, _SWEPT_SETTINGS):
        table[name] = _swept(name, table[name], where)
    if "players" in table:
        table["players"] = [_player(player, where) for player in _members(table["players"])]
    if "scenarios" in table:
        table["scenarios"] = [_scenario(name, folder) for name in _members(table["scenarios"])]
    prompt = table.get("system_prompt")
    if "system_prompt_file" in table:
        if prompt is not None:
            raise UsageError(f"Give system_prompt or system_prompt_file{where}, and not both.")
        file = _beside(folder, table.pop("system_prompt_file"))
        table["system_prompt"] = text_file("system_prompt_file", file).strip()
        if scrub(words := table["system_prompt"].replace("://", " ")) != words:
            raise UsageError(f"{file} holds one of your keys, which a prompt would give away.")
    elif isinstance(prompt, str) and os.path.isfile(folder / prompt):
        raise UsageError(
            f"system_prompt{where} is the text itself. To read the file {quote(prompt)}, give it "
            "as system_prompt_file."
        )
    return table


def _table(given: Table, keys: Sequence[str], where: str) -> Table:
    """Keys are read in any letter case, and with dashes as the flags have them."""
    table: Table = {}
    for key, value in given.items():
        name = key.strip().lower().replace("-", "_")
        if name not in keys:
            if where:
                check_is_no_setting(name, f"a key{where}")
            message = unknown("key", key, keys)
            if _LIKELY_MEANT.get(name) in keys:
                message = f"Unknown key {quote(key)}. Did you mean {_LIKELY_MEANT[name]!r}?"
            raise UsageError(message.replace(quote(key), quote(key) + where, 1))
        if name in table:
            raise UsageError(f"The key {name} is given twice{where}. Keep one.")
        table[name] = _checked(name, value, where)
    return table


def _checked(name: str, value: Any, where: str) -> Any:
    if name in ("options", "model_args"):
        return _arguments(name, value, where)
    if name in ("label", "name", "model", "suite", "system_prompt_file"):
        if not (isinstance(value, str) and value.strip()):
            raise UsageError(f"{name}{where} must be some text in quotes; got {quote(value)}.")
        return value.strip()
    if isinstance(value, list) and name in RunSettings.model_fields.keys() - _SWEPT_SETTINGS:
        raise UsageError(
            f"{name}{where} takes one value. You can give a list for players, scenarios, "
            f"{', '.join(_SWEPT_SETTINGS)} and each option, and players can differ in "
            f"{', '.join(shaping_names('model'))}."
        )
    return value


def _arguments(name: str, value: Any, where: str) -> Table:
    """A table, or JSON text, which can hold a null and in which no list is a sweep."""
    if isinstance(value, dict):
        is_swept = name == "options"
        return {k: _swept(k, v, where) for k, v in value.items()} if is_swept else value
    try:
        arguments = json.loads(value)
    except (TypeError, ValueError, RecursionError):
        arguments = None
    if not isinstance(arguments, dict):  # The value is not echoed, as it may hold a key.
        raise UsageError(f"{name}{where} must be a table, such as {name} = {{ key = 1 }}.")
    return arguments


def _swept(name: str, value: Any, where: str) -> Any:
    if value == []:
        raise UsageError(f"The list for {name}{where} is empty. Give it a value, or leave it out.")
    return Sweep(value) if isinstance(value, list) else value


def _members(value: Any) -> list[Any]:
    return [value] if isinstance(value, dict) else listed(value)


def _player(given: Any, where: str) -> Table:
    player = _table(
        given if isinstance(given, dict) else {"model": given}, _PLAYER_KEYS, " of a player"
    )
    if "model" not in player:
        raise UsageError(f'A player{where} lacks its model, such as model = "openai/gpt-5.4-mini".')
    return player


def _scenario(name: Any, folder: Path) -> Any:
    is_path = isinstance(name, str) and (name.lower().endswith(".json") or os.path.dirname(name))
    return _beside(folder, name) if is_path else name


def _beside(folder: Path, name: str) -> Path:
    return folder / os.path.expanduser(name)
