"""What run.json holds, and which changes a run that goes on must refuse."""

import hashlib
import json
import logging
import math
import platform
from collections.abc import Container, Iterable, Iterator, Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from itertools import chain
from typing import Any

from phantom_gym.core.errors import UsageError, quote
from phantom_gym.core.options import plain_json, plain_value
from phantom_gym.core.record import FORMAT, recipe_of
from phantom_gym.core.registry import all_scenarios, configure
from phantom_gym.core.scenario import FORMAT as SCENARIO_FORMAT
from phantom_gym.core.scenario import Scenario
from phantom_gym.dialogue.dialogue import Dialogue
from phantom_gym.evaluation.plan import Plan, Setup, with_reward_mode
from phantom_gym.evaluation.players import NamedPlayer, is_edited, source_hash
from phantom_gym.evaluation.settings import BOARD_SETTINGS, PROMPT_SETTINGS, RunSettings
from phantom_gym.models.client import affects_results
from phantom_gym.models.credentials import HIDDEN, without_keys
from phantom_gym.runs.run import Run, suite_of
from phantom_gym.runs.store import read_index

_log = logging.getLogger(__name__)

SHARED_SETTINGS = (*BOARD_SETTINGS, *PROMPT_SETTINGS)

Json = dict[str, Any]


def describe_run(plan: Plan, run: Run) -> Json:
    """The new run.json. Raises UsageError if the plan contradicts results or stored replies."""
    settings, stored = plan.settings, run.description
    if stored.get("format", FORMAT) != FORMAT:
        raise UsageError(f"A later version of Phantom Gym wrote {settings.folder}. Upgrade to it.")
    tried = {key[:2] for key in (*(e.key for e in run.digests()), *run.open_games)}
    played = {e.key[:2] for e in run.digests() if e.status != "error" or e.has_replies}
    played |= {key[:2] for key, game in run.open_games.items() if game.has_replies}
    # Those that have no episode are forgotten, such as a model whose name was misspelt.
    old = {
        "settings": stored.get("settings", {}),
        "players": only(stored.get("players", {}), {player for player, _ in tried}),
        "scenarios": only(stored.get("scenarios", {}), {label for _, label in tried}),
    }
    fresh = {
        "settings": {**settings.pick(SHARED_SETTINGS), "n": plan.n, "rollouts": settings.rollouts},
        "players": {player.name: _player(player) for player in plan.players},
        "scenarios": {setup.label: _entry(setup, plan) for setup in plan.setups},
    }
    fresh = as_json(fresh)
    starts = stored.get("starts", [start_of(old, is_earlier=True)]) if tried else []
    conflicts = _conflicts(plan, stored, fresh, played)
    if any("earlier_release" in start for start in starts):
        conflicts = chain(conflicts, _changed_rewards(plan, run))
    if tried and (conflict := next(conflicts, None)):
        raise UsageError(
            f"The run {settings.run_id} cannot go on. {conflict}, or choose another --run-id."
        )
    for label in fresh["scenarios"].keys() & {label for _, label in played}:
        before, now = old["scenarios"].get(label, {}), fresh["scenarios"][label]
        now["players"] = list(dict.fromkeys([*before.get("players", ()), *now["players"]]))
        now["prompts_hash"] = before.get("prompts_hash")  # The first release stored none.
    bench, start = plan.bench(stored.get("bench") if tried else None), start_of(fresh)
    has_model = any(player.kind == "model" for player in plan.players)
    packages = ["phantom-gym", *(["litellm"] if has_model else [])]
    return {
        "run_id": settings.run_id,
        "created": stored.get("created") or datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": {"python": platform.python_version()} | {p: version(p) for p in packages},
        **({"bench": bench} if bench else {}),
        # In the plan's order if it has them all, or else with the new ones last.
        **{p: new if new.keys() >= old[p].keys() else old[p] | new for p, new in fresh.items()},
        "starts": [*(each for each in starts if each != start), start],
    }


def start_of(description: Mapping[str, Any], is_earlier: bool = False) -> Json:
    """What one start of a run set out to play. Earlier releases kept no list of those."""
    return {
        **{name: description["settings"].get(name, 1) for name in ("n", "rollouts")},
        **{part: list(description[part]) for part in ("players", "scenarios")},
        **({"earlier_release": True} if is_earlier else {}),
    }


def prompts_hash(setup: Setup) -> str | None:
    """A hash of the tools, and of seed 0's prompts: first, after a bad reply and after a move."""
    try:
        dialogue = setup.sample(0)
    except UsageError:  # A recipe that is nearly impossible has no board for some seeds.
        return None
    form = dialogue.episode.game.reply_form
    while dialogue.past.is_waiting:
        dialogue.give([], [])
    dialogue.reply("")
    dialogue.reply(form.write(form.example, "notes" if dialogue.memory.notepad else None))
    texts = [dialogue.tools, [turn["shown"] for turn in dialogue.turns_as_played], dialogue.news]
    return hashlib.sha256(json.dumps(texts).encode()).hexdigest()[:16]


def shaping_arguments(model_args: Mapping[str, Any]) -> Json:
    """The stored model arguments that can change a reply, so no keys, prices or timeouts."""
    return {
        key: value
        for key, value in model_args.items()
        if affects_results(key) and HIDDEN not in json.dumps(value)
    }


def as_json(value: Any) -> Any:
    """The value as it is once stored and read back."""
    return json.loads(json.dumps(value, default=plain_value))


def only(values: Mapping[str, Any], keys: Container[str]) -> Json:
    return {key: value for key, value in values.items() if key in keys}


def _player(player: NamedPlayer) -> Json:
    if player.kind == "model":
        return {"kind": "model", "model": player.agent.name, **without_keys(player.model_settings)}
    if player.kind != "built-in":
        return {"kind": player.kind, "source": source_hash(player.agent)}
    is_renamed = player.agent != player.name
    return {"kind": player.kind, **({"built_in": player.agent} if is_renamed else {})}


def _entry(setup: Setup, plan: Plan) -> Json:
    game, settings = configure(setup.scenario, setup.options), plan.settings
    shared_options = with_reward_mode(settings.options, settings.reward_mode)
    return {
        "game": game.name,
        "rules_version": game.rules_version,
        "recipe": recipe_of(game, setup.options),
        "prompts_hash": prompts_hash(setup),
        "scenario": setup.scenario.id,
        **({} if setup.scenario in all_scenarios() else {"file": _file_of(setup.scenario)}),
        **({"memory": setup.memory_label} if setup.memory_label else {}),
        **({"memory_source": source_hash(setup.factory)} if setup.factory else {}),
        "options": _overrides(setup.options, shared_options),
        "prompts": _overrides(setup.chat, settings.pick(PROMPT_SETTINGS)),
        "players": [player.name for player in plan.players if setup.is_played_by(player)],
    }


def _overrides(values: Mapping[str, Any], shared: Mapping[str, Any]) -> Json:
    """What an entry sets for itself, apart from the run's settings."""
    return {
        name: value
        for name, value in values.items()
        if name not in shared or plain_json({name: value}) != plain_json({name: shared[name]})
    }


def _file_of(scenario: Scenario) -> Json:
    """A scenario file that gives the same boards. One without an id is named by its file."""
    named = {} if scenario.seed_name == "custom" else {"id": scenario.seed_name or scenario.id}
    about = {"game": scenario.game, "title": scenario.title, "description": scenario.description}
    return {"format": SCENARIO_FORMAT, **named, **about, **scenario.options}


def _conflicts(
    plan: Plan, stored: Json, fresh: Json, played: set[tuple[str, str]]
) -> Iterator[str]:
    """Why the run cannot go on, each with a remedy, and without a full stop."""
    if played and not stored:
        yield "It has episodes but no run.json, so their settings are unknown. Restore that file"
    if (suite := suite_of(stored)) and plan.suite:
        # The last rounds of a search depend on n, so a suite's run cannot grow as others do.
        yield from _changes("", stored["bench"], plan.bench(), ("suite", "hash", "n"))
    elif suite:
        yield f"It is a {suite.command}. Resume it with `phantom-gym {suite.command}`"
    elif plan.suite:
        yield f"It is not a {plan.suite.command}. Resume it with `phantom-gym eval`"
    if played:  # A run that is older than a setting was played with its default.
        before = {name: RunSettings.model_fields[name].default for name in SHARED_SETTINGS}
        before |= stored.get("settings", {})
        yield from _changes("", before, fresh["settings"], SHARED_SETTINGS)
    names, labels = {name for name, _ in played}, {label for _, label in played}
    for setup in (setup for setup in plan.setups if setup.label in labels):
        before, now = (each.get("scenarios", {}).get(setup.label, {}) for each in (stored, fresh))
        whose, recipe = f"{setup.label}: ", before.get("recipe", {})
        yield from _changes(whose, before, now, ("game", "rules_version"))
        yield from _changes(whose, recipe, now["recipe"], recipe)  # A newer option is no change.
        was, will_be = (fresh["settings"] | entry.get("prompts", {}) for entry in (before, now))
        yield from _changes(whose, was, will_be, PROMPT_SETTINGS)
        if setup.factory and is_edited(before.get("memory_source"), setup.factory):
            yield f"The code of the memory {now['memory']} has been edited since. Undo that"
        if before.get("prompts_hash") not in (None, now["prompts_hash"]):
            yield (
                f"The prompts of {setup.label} have been reworded since it began. Resume it with "
                "the release that began it"
            )
    for name, _, agent, _ in (player for player in plan.players if player.name in names):
        before, now = (each.get("players", {}).get(name, {}) for each in (stored, fresh))
        fixed = [k for k in now if k in before and k not in ("base_url", "model_args", "source")]
        yield from _changes(f"{name}: ", before, now, fixed)
        if is_edited(before.get("source"), agent):
            yield f"The code of {name} has been edited since it played. Give it another name"
        was, will_be = before.get("model_args", {}), now.get("model_args", {})
        yield from _changes(f"{name}: model_args ", was, will_be, shaping_arguments(was | will_be))
        if before.get("base_url") != now.get("base_url"):
            _log.warning("The player %r was at %s before.", name, before.get("base_url"))


def _changed_rewards(plan: Plan, run: Run) -> Iterator[str]:
    """No game may gain episodes if its finished ones would be paid differently today."""
    index = read_index(run.folder)
    growing = {label for p in plan.players for label, left in plan.left(p, index).items() if left}
    games = {setup.scenario.game for setup in plan.setups if setup.label in growing}
    for record in run.episodes(lambda e: e.status != "error" and e.game in games):
        dialogue = Dialogue.from_record(record, len(record["turns"]) + 1)
        if not dialogue.done:
            dialogue.stop(str(record["status"]))
        if not math.isclose(dialogue.outcome().reward, record["reward"], abs_tol=1e-6):
            yield (
                f"The reward of {record['scenario']} has a new formula, and one mean must not "
                "mix the two. Finish it with the release that began it"
            )


def _changes(whose: str, before: Json, now: Json, names: Iterable[str]) -> Iterator[str]:
    for name in names:
        if before.get(name) != now.get(name):
            yield (
                f"It was played with other settings ({whose}{name} was {quote(before.get(name))}, "
                f"and is now {quote(now.get(name))}). Use the earlier value"
            )
