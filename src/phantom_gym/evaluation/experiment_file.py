"""Reads an experiment file into tables of known keys, and writes the one that repeats a run."""

import json
import os
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import tomli_w

from phantom_gym.core.errors import UsageError, quote, unknown
from phantom_gym.core.files import replace_file, text_file
from phantom_gym.core.text import file_name, file_names, one_line
from phantom_gym.evaluation.players import listed
from phantom_gym.evaluation.settings import (
    MODEL_SETTINGS,
    PROMPT_SETTINGS,
    RunSettings,
    as_key,
    check_is_no_setting,
)
from phantom_gym.models.credentials import HIDDEN, scrub
from phantom_gym.runs.run import EXPERIMENT_FILE, suite_of

Table = dict[str, Any]

_ENTRY_KEYS = ("players", "scenarios", "options", *PROMPT_SETTINGS, "system_prompt_file")
_TOP_KEYS = dict.fromkeys([*_ENTRY_KEYS, *RunSettings.model_fields, "entries", "suite", "ladders"])
_PLAYER_KEYS = ("name", "model", *MODEL_SETTINGS)
_SWEPT_SETTINGS = ("memory", "observation", "tool_calls")
_LIKELY_MEANT = {"model": "players", "models": "players", "entry": "entries"}
"""Likely keys that are not spelt like the true one."""


class Sweep(list[Any]):
    """The values that a setting or an option takes in turn."""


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


def _entry(given: Table, keys: Collection[str], where: str, folder: Path) -> Table:
    table = _table(given, keys, where)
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


def _table(given: Table, keys: Collection[str], where: str) -> Table:
    table: Table = {}
    for key, value in given.items():
        name = as_key(key)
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
    if name == "options" and isinstance(value, dict):
        return {key: _swept(key, each, where) for key, each in value.items()}
    if name in ("options", "model_args"):
        return _arguments(name, value, where)
    if name in _SWEPT_SETTINGS:
        return _swept(name, value, where)
    if name in ("label", "name", "model", "suite", "system_prompt_file"):
        if not (isinstance(value, str) and value.strip()):
            raise UsageError(f"{name}{where} must be some text in quotes; got {quote(value)}.")
        return value.strip()
    if isinstance(value, list) and name in RunSettings.model_fields:
        raise UsageError(
            f"{name}{where} takes one value. You can give a list for players, scenarios, "
            f"{', '.join(_SWEPT_SETTINGS)} and each option, and players can differ in "
            f"{', '.join(MODEL_SETTINGS)}."
        )
    return value


def _arguments(name: str, value: Any, where: str) -> Table:
    """A table, or JSON text, which can hold a null and in which no list is a sweep."""
    try:
        arguments = value if isinstance(value, dict) else json.loads(value)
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
    table = given if isinstance(given, dict) else {"model": given}
    player = _table(table, _PLAYER_KEYS, " of a player")
    if "model" not in player:
        raise UsageError(f'A player{where} lacks its model, such as model = "openai/gpt-5.4-mini".')
    return player


def _scenario(name: Any, folder: Path) -> Any:
    is_path = isinstance(name, str) and (name.lower().endswith(".json") or os.path.dirname(name))
    return _beside(folder, name) if is_path else name


def _beside(folder: Path, name: str) -> Path:
    return folder / os.path.expanduser(name)


def write_experiment(description: Mapping[str, Any], folder: Path) -> None:
    """Writes experiment.toml and any scenario file, from run.json, which holds no key."""
    players, bench = description["players"], description.get("bench", {})
    known = {name: p for name, p in players.items() if p["kind"] in ("model", "built-in")}
    asked = [_model_settings(about) for about in known.values() if about["kind"] == "model"]
    shared = asked[0] if asked and all(each == asked[0] for each in asked) else {}
    settings = {
        name: value
        for name, value in description["settings"].items()
        if name in RunSettings.model_fields and value != RunSettings.model_fields[name].default
    }
    top = {"players": [_player_table(name, about, shared) for name, about in known.items()]}
    suite = suite_of(description)
    if suite and suite.compares_memories:
        modes = (entry["prompts"]["memory"] for entry in description["scenarios"].values())
        top = {"suite": bench["suite"], "memory": list(dict.fromkeys(modes)), **top}
    elif suite:
        odds = [bench["odds"]] if bench["odds"] else []
        top = {"suite": bench["suite"], "ladders": [*bench["ladders"], *odds], **top}
    else:
        top |= _entries(description["scenarios"], list(players), list(known), folder)
    command = suite.command if suite else "eval"
    lines = [f"Repeats the run {description['run_id']}: phantom-gym {command} --config THIS_FILE"]
    if own := [name for name in players if name not in known]:
        lines.append(f"Left out, as a file cannot give them: {', '.join(own)}.")
    if HIDDEN in json.dumps(players):
        lines.append("Keys are left out. Give them in .env, or with --model-args or --base-url.")
    comments = "".join(f"# {one_line(line)}\n" for line in lines)
    text = f"{comments}\n{tomli_w.dumps(_for_toml(top | settings | shared))}"
    replace_file(folder / EXPERIMENT_FILE, text.encode(errors="replace"))


def _model_settings(about: Table) -> Table:
    """A model's settings without its keys. An address stays, with its key hidden."""
    settings = {name: about.get(name) for name in MODEL_SETTINGS}
    settings["model_args"] = {
        name: value
        for name, value in about.get("model_args", {}).items()
        if HIDDEN not in json.dumps(value) or "://" in json.dumps(value)
    }
    return settings


def _player_table(name: str, about: Table, shared: Table) -> str | Table:
    model = about.get("model") or about.get("built_in", name)
    own = _for_toml(_model_settings(about)) if about["kind"] == "model" and not shared else {}
    return {"name": name, "model": model, **own} if own or model != name else name


def _entries(scenarios: Table, players: list[str], known: list[str], folder: Path) -> Table:
    """`entries`, or just `scenarios` if none has a label or a setting of its own."""
    entries, is_plain, folders = [], True, file_names(scenarios)
    for label, stored in scenarios.items():
        name = source = stored.get("scenario", label)
        if "file" in stored:
            source = f"scenarios/{folders[label]}/{file_name(name)}.json"
            replace_file(folder / source, json.dumps(stored["file"], indent=2) + "\n")
            name = stored["file"].get("id", file_name(name))
        own = _for_toml({"options": stored.get("options"), **stored.get("prompts", {})})
        if set(stored.get("players", players)) != set(players):
            own["players"] = [player for player in stored["players"] if player in known]
        if own.get("players") != []:
            is_plain &= name == label and not own
            entries.append({"label": label, "scenarios": [source], **own})
    if is_plain:
        return {"scenarios": [entry["scenarios"][0] for entry in entries]}
    return {"entries": entries}


def _for_toml(table: Table) -> Table:
    """The values that are set. Arguments become JSON text if TOML would lose or sweep one."""
    kept = {name: value for name, value in table.items() if value not in (None, {})}
    for name in kept.keys() & {"options", "model_args"}:
        if any(isinstance(value, list | dict | None) for value in kept[name].values()):
            kept[name] = json.dumps(kept[name])
    return kept
