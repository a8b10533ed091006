"""Turns an experiment file and the flags beside it into plans."""

import itertools
import json
import logging
import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from phantom_gym.core.errors import UsageError, unknown
from phantom_gym.core.files import text_file
from phantom_gym.core.levels import level_label
from phantom_gym.core.memory import Imported, read_memory
from phantom_gym.core.options import plain_value, whole_numbers
from phantom_gym.core.players import built_in_name
from phantom_gym.core.text import file_name, one_line
from phantom_gym.evaluation.addresses import address_of, safe_settings
from phantom_gym.evaluation.experiment_file import Sweep, Table, read_experiment
from phantom_gym.evaluation.memories import named_memory
from phantom_gym.evaluation.plan import Plan, Setup, plan_entries, read_scenarios, share_options
from phantom_gym.evaluation.players import NamedPlayer, default_players, listed, make_player
from phantom_gym.evaluation.settings import MODEL_SETTINGS, RunSettings
from phantom_gym.evaluation.suite_plan import make_suite_plan, suite_players
from phantom_gym.models.credentials import HIDDEN, load_env_file, scrub
from phantom_gym.runs.run import SETTINGS_FILE
from phantom_gym.runs.suites import SUITES
from phantom_gym.runs.suites.suite import Suite

_log = logging.getLogger(__name__)

MAX_COMBINATIONS = 1_000
"""A file's most combinations of a player, a scenario and a value from each sweep."""

_MERGED = ("options", "model_args")


def plan_experiment(path: Path, flags: Table, suite: Suite | None = None) -> list[Plan]:
    """Plans a file's run, or a run for each memory of a bench that sweeps them.

    `flags` holds the command line's settings, players and scenarios, and `suite` is the command's.
    """
    load_env_file()
    text = text_file("--config", path)
    try:
        top = _with_flags(read_experiment(path, text), flags)
        if (name := top.get("suite", suite and suite.name)) is None:
            return [_plan_entries(top, flags)]
        if name not in SUITES:
            raise UsageError(unknown("suite", name, SUITES))
        if suite and suite.name != name:
            raise UsageError(f"Play it with `phantom-gym {SUITES[name].command}`.")
        return _plan_suite(SUITES[name], top, flags)
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None


def _with_flags(top: Table, given: Table) -> Table:
    """A flag takes the place of the top level's value, and the players that of every entry's."""
    flags, entries = dict(given), top["entries"]
    if "players" in flags:
        flags["players"] = [{"model": name} for name in listed(flags["players"])]
        for table in (top, *entries):
            table.pop("players", None)
    if "scheduler" in top and "scheduler" not in flags:
        raise UsageError(
            "A cluster can run code on this machine, so a file alone cannot choose one. If you "
            f"trust it, add --scheduler {one_line(str(top['scheduler']))}."
        )
    _check_imports([table["memory"] for table in (top, *entries) if "memory" in table], flags)
    if "openenv_url" in top and "openenv_url" not in flags:
        _log.warning("Moves are repeated at %s.", one_line(scrub(str(top["openenv_url"]))))
    players = [player for table in (top, *entries) for player in table.get("players", ())]
    if flags.get("base_url") and flags["base_url"] in map(address_of, players):
        del flags["base_url"]  # It vouches for that player's address, and moves no other player.
    for table in (*entries, *players):
        for name in table.keys() & flags.keys():
            own, given = (t[name] if name in _MERGED else {name: t[name]} for t in (table, flags))
            if clashes := [key for key in given if own.get(key, given[key]) != given[key]]:
                raise UsageError(
                    f"A flag gives {clashes[0]}, which an entry or a player sets for itself. "
                    "Change it in the file."
                )
    return _overlaid(top, flags)


def _check_imports(memories: list[object], flags: Table) -> None:
    """A file's own memory systems are imported only if --memory names them too."""
    modes = (read_memory(m) for own in memories for m in (own if type(own) is Sweep else [own]))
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


def _overlaid(lower: Table, upper: Table) -> Table:
    """Both tables' keys. Where they share one, or share an option, the upper wins."""
    merged = {name: lower[name] | upper[name] for name in lower.keys() & upper.keys() & {*_MERGED}}
    return lower | upper | merged


def _sweeps(table: Table) -> dict[str, Sweep]:
    values = {**table.get("options", {}), **table}
    return {name: value for name, value in values.items() if isinstance(value, Sweep)}


def _settings(table: Table) -> Table:
    """The run settings in a table, without its sweeps."""

    def fixed(values: Table) -> Table:
        return {name: value for name, value in values.items() if not isinstance(value, Sweep)}

    given = {name: value for name, value in table.items() if name in RunSettings.model_fields}
    return fixed(given) | {"options": fixed(table.get("options", {}))}


def _check_size(combinations: int) -> None:
    if combinations > MAX_COMBINATIONS:
        raise UsageError(
            f"Its sweeps give more than {MAX_COMBINATIONS:,} combinations of players, scenarios "
            "and values, which is the limit. Shorten the lists, or split the file."
        )


def _plan_suite(suite: Suite, top: Table, flags: Table) -> list[Plan]:
    settings, sweeps = _settings(top), _sweeps(top)
    if top["entries"] or sweeps.keys() - {"memory"}:
        raise UsageError(
            f"A {suite.command} has no entries, and no sweeps but of memory. Give every other "
            "setting one value."
        )
    tables = top.get("players", [{"model": name} for name in suite_players(suite)])
    _check_size(math.prod(map(len, [tables, *sweeps.values()])))
    players = [_player(table, top, flags) for table in tables]
    games = top.get("scenarios", top.get("ladders"))
    if suite.compares_memories or not sweeps:
        return [make_suite_plan(suite, players, games, **settings | sweeps)]
    # Each memory gets an ordinary run, so that the standard one among them stays standard.
    whole, plans = RunSettings.read(**settings), []
    if (whole.folder / SETTINGS_FILE).exists():
        raise UsageError(f"The run {whole.run_id} is no sweep. Choose another --run-id.")
    for mode in dict.fromkeys(str(read_memory(each)) for each in sweeps["memory"]):
        plan = make_suite_plan(suite, players, games, **settings, memory=mode)
        inside = {"run_id": f"{whole.run_id}/{whole.run_id}-{file_name(mode)}"}
        plans.append(replace(plan, settings=plan.settings.model_copy(update=inside)))
    return [replace(plan, sweep=[each.settings.folder for each in plans]) for plan in plans]


def _plan_entries(top: Table, flags: Table) -> Plan:
    if "ladders" in top:
        raise UsageError('ladders belongs to a bench. Add suite = "phantom-1", or use scenarios.')
    top.setdefault("players", [{"model": name} for name in default_players()])
    named = {player["name"]: player for player in top["players"] if "name" in player}
    tables: dict[str, Table] = {}

    def name_of(table: Table) -> str:
        if table.keys() == {"model"}:  # An entry can give a top-level player by its name.
            table = named.get(table["model"], table)
        name: str = table.get("name") or built_in_name(table["model"]) or table["model"]
        if tables.setdefault(name, table) != table:
            raise UsageError(f"Two players are called {name!r}. Give each its own name.")
        return name

    settings, variants = RunSettings.read(**_settings(top)), list(_variants(top))
    shares = share_options([(each.scenario, each.options) for each, *_ in variants], settings)
    setups: list[Setup] = []
    players_of: list[list[str]] = []
    for (variant, told_apart_by, own), options in zip(variants, shares, strict=True):
        setup = _labelled(variant._replace(options=options), told_apart_by)
        if setup not in setups:  # Equal entries are one, with the players of all.
            setups.append(setup)
            players_of.append([])
        players_of[setups.index(setup)] += map(name_of, own)
    setups = [s._replace(players=tuple(own)) for s, own in zip(setups, players_of, strict=True)]
    return plan_entries([_player(table, top, flags) for table in tables.values()], setups, settings)


def _variants(top: Table) -> Iterator[tuple[Setup, list[str], list[Table]]]:
    """Each scenario of each entry, with one value from each of its sweeps.

    With it come the options and settings that its label must give, and its players.
    """
    size = 0
    for entry in top["entries"] or [{}]:
        whole, label = _overlaid(top, entry), entry.get("label")
        scenarios, sweeps = read_scenarios(whole.get("scenarios")), _sweeps(whole)
        if not whole["players"]:
            raise UsageError("It names no player. Add one to players, or give -m.")
        size += math.prod(map(len, [whole["players"], scenarios, *sweeps.values()]))
        _check_size(size)
        told_apart_by = [*sweeps, *([] if label else [*entry.get("options", {}), *entry])]
        for scenario, *values in itertools.product(scenarios, *sweeps.values()):
            picked = dict(zip(sweeps, values, strict=True))
            options = {name: picked.get(name, v) for name, v in whole.get("options", {}).items()}
            setup = Setup.of(scenario, options, RunSettings.read(**_settings(whole | picked)))
            if setup.chat["memory"]:
                setup = setup.under(named_memory(setup.chat["memory"]), is_labelled=False)
            name = f"{label}/{scenario.id}" if label and scenarios[1:] else label or scenario.id
            yield setup._replace(label=name), told_apart_by, whole["players"]


def _labelled(setup: Setup, told_apart_by: list[str]) -> Setup:
    """Gives it a label such as `dark-lake@6/memory=full`, without options that its game lacks."""
    values = {**whole_numbers(setup.options), **setup.chat}
    named = {n: v for n, v in values.items() if n in told_apart_by and n != "system_prompt"}
    name = level_label(setup.label, named.pop("level")) if "level" in named else setup.label
    words = {n: v if isinstance(v, str) else json.dumps(v, default=str) for n, v in named.items()}
    return setup._replace(label="/".join([name, *(f"{k}={word}" for k, word in words.items())]))


def _player(table: Table, top: Table, flags: Table) -> NamedPlayer:
    model, settings = table["model"], RunSettings.read(**_settings(_overlaid(top, table)))
    stored = settings.pick(MODEL_SETTINGS)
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
