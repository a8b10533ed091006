"""Turns an experiment file and the flags beside it into a plan."""

import itertools
import json
import logging
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from phantom_gym.core.errors import UsageError
from phantom_gym.core.files import text_file
from phantom_gym.core.levels import level_label
from phantom_gym.core.memory import Imported, read_memory
from phantom_gym.core.options import plain_value, whole_numbers
from phantom_gym.core.players import built_in_name
from phantom_gym.core.scenario import Scenario
from phantom_gym.core.text import one_line
from phantom_gym.evaluation.addresses import address_of, safe_settings
from phantom_gym.evaluation.experiments.reading import Sweep, Table, read_experiment
from phantom_gym.evaluation.memories import named_memory
from phantom_gym.evaluation.plan import Plan, Setup, plan_entries, read_scenarios, share_options
from phantom_gym.evaluation.players import NamedPlayer, default_players, listed, make_player
from phantom_gym.evaluation.settings import RunSettings, shaping_names
from phantom_gym.evaluation.suite_plan import make_suite_plan, suite_players
from phantom_gym.models.credentials import HIDDEN, load_env_file, scrub
from phantom_gym.runs.suites import PHANTOM_1, SUITES

_log = logging.getLogger(__name__)

MAX_COMBINATIONS = 1_000
"""A file's most combinations of a player, a scenario and a value from each sweep."""

_MERGED = ("options", "model_args")


class _Variant(NamedTuple):
    """One scenario of an entry, with one value from each of its sweeps."""

    name: str
    scenario: Scenario
    options: Table
    prompts: Table
    told_apart_by: list[str]
    """The options and settings that its label gives."""
    players: list[Table]


def plan_experiment(path: Path, flags: Mapping[str, Any], suite: str | None = None) -> Plan:
    """Plans a file's run. `flags` holds the command line's settings, players and scenarios.

    `suite` is that of the command, if it has one.
    """
    load_env_file()
    text = text_file("--config", path)
    try:
        top = _with_flags(read_experiment(path, text), flags)
        if suite and top.setdefault("suite", suite) in SUITES.keys() - {suite}:
            raise UsageError(f"Play it with `phantom-gym {SUITES[top['suite']].command}`.")
        return _plan_suite(top, flags) if "suite" in top else _plan_entries(top, flags)
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None


def _with_flags(top: Table, flags: Mapping[str, Any]) -> Table:
    """A flag takes the place of the top level's value, and the players that of every entry's."""
    flags = dict(flags)
    if "players" in flags:
        flags["players"] = [{"model": name} for name in listed(flags["players"])]
        for table in (top, *top["entries"]):
            table.pop("players", None)
    if "scheduler" in top and "scheduler" not in flags:
        raise UsageError(
            "A cluster can run code on this machine, so a file alone cannot choose one. If you "
            f"trust it, add --scheduler {one_line(str(top['scheduler']))}."
        )
    _check_imports(top, flags)
    if "openenv_url" in top and "openenv_url" not in flags:
        _log.warning("Moves are repeated at %s.", one_line(scrub(str(top["openenv_url"]))))
    players = [player for table in (top, *top["entries"]) for player in table.get("players", ())]
    if flags.get("base_url") and flags["base_url"] in map(address_of, players):
        del flags["base_url"]  # It vouches for that player's address, and moves no other player.
    for table in (*top["entries"], *players):
        for name in table.keys() & flags.keys():
            own, given = (t[name] if name in _MERGED else {name: t[name]} for t in (table, flags))
            if clashes := [key for key in given if own.get(key, given[key]) != given[key]]:
                raise UsageError(
                    f"A flag gives {clashes[0]}, which an entry or a player sets for itself. "
                    "Change it in the file."
                )
    return _overlaid(top, flags)


def _check_imports(top: Table, flags: dict[str, Any]) -> None:
    """A file's own memory systems are imported only if --memory names them too."""
    given = [table["memory"] for table in (top, *top["entries"]) if "memory" in table]
    modes = [
        read_memory(m) for own in given for m in (own.values if isinstance(own, Sweep) else [own])
    ]
    imported = {str(mode) for mode in modes if isinstance(mode, Imported)}
    named = listed(flags.get("memory") or "")
    if named and imported == set(named):
        del flags["memory"]  # It vouches for them, and leaves the file's other memories.
    elif imported and not named:
        raise UsageError(
            f"It names code to import. If you trust it, add --memory {','.join(sorted(imported))}."
        )
    elif named[1:]:
        flags["memory"] = Sweep(named)


def _overlaid(lower: Table, upper: Mapping[str, Any]) -> Table:
    """Both tables' keys. Where they share one, or share an option, the upper wins."""
    merged = {
        name: lower[name] | upper[name] for name in _MERGED if name in lower and name in upper
    }
    return {**lower, **upper, **merged}


def _settings(table: Table) -> Table:
    """The run settings in a table, without its sweeps."""

    def fixed(values: Table) -> Table:
        return {name: value for name, value in values.items() if not isinstance(value, Sweep)}

    given = {name: value for name, value in table.items() if name in RunSettings.model_fields}
    return fixed(given) | {"options": fixed(table.get("options", {}))}


def _plan_suite(top: Table, flags: Mapping[str, Any]) -> Plan:
    name, sweeps = top["suite"], _sweeps(top)
    suite = SUITES.get(name, PHANTOM_1)
    if top["entries"] or sweeps.keys() - ({"memory"} if suite.compares_memories else set()):
        raise UsageError(
            f"A {suite.command} has no entries and no sweeps. Give each setting one value."
        )
    usual = [{"model": m} for m in suite_players(suite)]
    _check_size(len(top.get("players", ())))
    players = [_player(table, top, flags) for table in top.get("players", usual)]
    return make_suite_plan(
        players, top.get("scenarios", top.get("ladders")), name, **_settings(top) | sweeps
    )


def _plan_entries(top: Table, flags: Mapping[str, Any]) -> Plan:
    if "ladders" in top:
        raise UsageError('ladders belongs to a bench. Add suite = "phantom-1", or use scenarios.')
    top.setdefault("players", [{"model": name} for name in default_players()])
    settings, variants = RunSettings.read(**_settings(top)), _variants(top)
    shares = share_options([(variant.scenario, variant.options) for variant in variants], settings)
    players = _Players(top, flags)
    setups: list[Setup] = []
    for variant, options in zip(variants, shares, strict=True):
        own = RunSettings.read(**_settings(top) | variant.prompts)
        setup = Setup.of(variant.scenario, options, own)
        setup = setup._replace(label=_label(variant, setup))
        setup = setup.under(named_memory(own.memory), False) if own.memory else setup
        _add(setups, setup, [players.name_of(player) for player in variant.players])
    return plan_entries(list(players.by_name.values()), setups, settings)


def _add(setups: list[Setup], setup: Setup, players: list[str]) -> None:
    """Adds an entry, or adds its players to an equal entry that is already there."""
    for place, other in enumerate(setups):
        if other.label == setup.label and other._replace(players=None) == setup:
            setups[place] = other._replace(players=(*(other.players or ()), *players))
            return
    setups.append(setup._replace(players=tuple(players)))


def _sweeps(table: Table) -> dict[str, list[Any]]:
    values = {**table.get("options", {}), **table}
    return {name: value.values for name, value in values.items() if isinstance(value, Sweep)}


def _variants(top: Table) -> list[_Variant]:
    variants: list[_Variant] = []
    size = 0
    for entry in top["entries"] or [{}]:
        whole = _overlaid(top, entry)
        scenarios = read_scenarios(whole.get("scenarios"))
        if not whole["players"]:
            raise UsageError("It names no player. Add one to players, or give -m.")
        size += math.prod(map(len, [whole["players"], scenarios, *_sweeps(whole).values()]))
        _check_size(size)
        variants += _variants_of(entry, whole, scenarios)
    return variants


def _variants_of(entry: Table, whole: Table, scenarios: list[Scenario]) -> Iterator[_Variant]:
    """`whole` is the entry with what it takes from the top level."""
    sweeps, label = _sweeps(whole), entry.get("label")
    own = [] if label else [*entry.get("options", {}), *entry]
    for scenario, *values in itertools.product(scenarios, *sweeps.values()):
        picked = dict(zip(sweeps, values, strict=True))
        options = {name: picked.get(name, v) for name, v in whole.get("options", {}).items()}
        prompts = {n: picked.get(n, whole[n]) for n in shaping_names("prompts") if n in whole}
        name = f"{label}/{scenario.id}" if label and scenarios[1:] else label or scenario.id
        yield _Variant(name, scenario, options, prompts, [*own, *sweeps], whole["players"])


def _check_size(combinations: int) -> None:
    if combinations > MAX_COMBINATIONS:
        raise UsageError(
            f"Its sweeps give more than {MAX_COMBINATIONS:,} combinations of players, scenarios "
            "and values, which is the limit. Shorten the lists, or split the file."
        )


def _label(variant: _Variant, setup: Setup) -> str:
    """An entry's label, such as `dark-lake@6/memory=full`, without options that its game lacks."""
    values = {**whole_numbers(setup.options), **setup.chat}
    named = {n: v for n, v in values.items() if n in variant.told_apart_by and n != "system_prompt"}
    name = level_label(variant.name, named.pop("level")) if "level" in named else variant.name
    words = {n: v if isinstance(v, str) else json.dumps(v, default=str) for n, v in named.items()}
    return "/".join([name, *(f"{key}={word}" for key, word in words.items())])


class _Players:
    """The players of a file's entries. An entry can give a top-level player by its name."""

    def __init__(self, top: Table, flags: Mapping[str, Any]) -> None:
        self._top, self._flags = top, flags
        self._named = {player["name"]: player for player in top["players"] if "name" in player}
        self._tables: dict[str, Table] = {}
        self.by_name: dict[str, NamedPlayer] = {}

    def name_of(self, table: Table) -> str:
        if table.keys() == {"model"}:
            table = self._named.get(table["model"], table)
        for name, known in self._tables.items():
            if known == table:
                return name
        player = _player(table, self._top, self._flags)
        if player.name in self._tables:
            raise UsageError(f"Two players are called {player.name!r}. Give each its own name.")
        self._tables[player.name], self.by_name[player.name] = table, player
        return player.name


def _player(table: Table, top: Table, flags: Mapping[str, Any]) -> NamedPlayer:
    model, settings = table["model"], RunSettings.read(**_settings(_overlaid(top, table)))
    stored = settings.shaping("model")
    if HIDDEN in json.dumps(stored, default=plain_value):
        raise UsageError(
            f"A setting of {model} has {HIDDEN} in place of a key. Give that setting as a flag."
        )
    if built_in_name(model) is None:
        by_user = {**flags, "model": model if "players" in flags else None}
        if flags.get("base_url") not in (address_of(stored), settings.base_url):
            by_user.pop("base_url", None)  # It is another player's.
        settings = settings.model_copy(update=safe_settings(model, stored, by_user))
    player = make_player(model, settings)
    return player._replace(name=table.get("name", player.name), model_settings=stored)
