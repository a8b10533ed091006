"""Writes the experiment file that repeats a run. It is made from run.json, which holds no key."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w

from phantom_gym.core.files import replace_file
from phantom_gym.core.text import file_name, file_names, one_line
from phantom_gym.evaluation.settings import RunSettings, shaping_names
from phantom_gym.models.credentials import HIDDEN
from phantom_gym.runs.run import EXPERIMENT_FILE, suite_of

Table = dict[str, Any]


def write_experiment(description: Mapping[str, Any], folder: Path) -> None:
    """Writes experiment.toml into a run's folder, with a copy of each scenario file beside it."""
    players, bench = description["players"], description.get("bench", {})
    known = {name: p for name, p in players.items() if p["kind"] in ("model", "built-in")}
    asked = [_model_settings(about) for about in known.values() if about["kind"] == "model"]
    shared = asked[0] if asked and all(each == asked[0] for each in asked) else {}
    settings = {
        name: value
        for name, value in description["settings"].items()
        if name in RunSettings.model_fields and value != RunSettings.model_fields[name].default
    }
    top = {"players": [_player(name, about, shared) for name, about in known.items()]}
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
    settings = {name: about.get(name) for name in shaping_names("model")}
    settings["model_args"] = {
        name: value
        for name, value in about.get("model_args", {}).items()
        if HIDDEN not in json.dumps(value) or "://" in json.dumps(value)
    }
    return settings


def _player(name: str, about: Table, shared: Table) -> str | Table:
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
