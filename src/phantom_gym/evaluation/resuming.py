"""What run.json holds, and which changes a run that goes on must refuse."""

import hashlib
import json
import logging
import platform
from collections.abc import Container, Iterable, Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from phantom_gym.core.errors import UsageError, quote
from phantom_gym.core.options import plain_json, plain_value
from phantom_gym.core.record import FORMAT, recipe_of
from phantom_gym.core.registry import all_scenarios, configure
from phantom_gym.core.scenario import FORMAT as SCENARIO_FORMAT
from phantom_gym.core.scenario import Scenario
from phantom_gym.evaluation.plan import Plan, Setup, with_reward_mode
from phantom_gym.evaluation.players import NamedPlayer
from phantom_gym.evaluation.settings import RunSettings
from phantom_gym.evaluation.source_hash import is_edited, source_hash
from phantom_gym.models.client import affects_results
from phantom_gym.models.credentials import HIDDEN, without_keys
from phantom_gym.runs.run import Run, suite_of

_log = logging.getLogger(__name__)


def describe_run(plan: Plan, run: Run) -> dict[str, Any]:
    """The new run.json. Raises UsageError if the plan contradicts results or stored replies."""
    settings, stored = plan.settings, run.description
    played = {e.key[:2] for e in run.digests() if e.status != "error" or e.has_replies}
    played |= {key[:2] for key, game in run.open_games.items() if game.has_replies}
    if stored.get("format", FORMAT) != FORMAT:
        raise UsageError(f"A later version of Phantom Gym wrote {settings.folder}. Upgrade to it.")
    if played and not stored:
        raise UsageError(
            f"{settings.folder} has episodes but no run.json, so their settings are unknown. "
            "Restore it, or choose another --run-id."
        )
    # Those that have no episode are forgotten, such as a model whose name was misspelt.
    tried = {key[:2] for key in (*(e.key for e in run.digests()), *run.open_games)}
    if tried:
        _check_suite(stored.get("bench"), plan.bench(), settings)
    bench = plan.bench(stored.get("bench") if tried else None)
    shared = settings.shaping("boards", "prompts")
    fresh = {
        "settings": {**shared, "n": plan.boards, "rollouts": settings.rollouts},
        "players": {player.name: _player(player) for player in plan.players},
        "scenarios": {setup.label: _scenario(setup, plan) for setup in plan.setups},
    }
    fresh = json.loads(json.dumps(fresh, default=plain_value))
    old = {
        "settings": stored.get("settings", {}),
        "players": _only(stored.get("players", {}), {player for player, _ in tried}),
        "scenarios": _only(stored.get("scenarios", {}), {scenario for _, scenario in tried}),
    }
    if played:
        # A run that is older than a setting was played with its default.
        defaults = {name: RunSettings.model_fields[name].default for name in shared}
        _require_same("", defaults | old["settings"], fresh["settings"], shared, settings)
    for name in fresh["scenarios"].keys() & {scenario for _, scenario in played}:
        before, now = old["scenarios"].get(name, {}), fresh["scenarios"][name]
        _require_same(f"{name}: ", before, now, ("game", "rules_version"), settings)
        recipe = before.get("recipe", {})  # An option that a later version adds is no change.
        _require_same(f"{name}: ", recipe, now["recipe"], recipe, settings)
        was, will_be = (fresh["settings"] | entry.get("prompts", {}) for entry in (before, now))
        _require_same(f"{name}: ", was, will_be, settings.shaping("prompts"), settings)
        factory = next(setup.factory for setup in plan.setups if setup.label == name)
        if factory and is_edited(before.get("memory_source"), factory):
            raise UsageError(
                f"The code of the memory {now['memory']} has been edited since it played in the "
                f"run {settings.run_id}. Choose another --run-id."
            )
        now["players"] = list(dict.fromkeys([*before.get("players", ()), *now["players"]]))
        if before.get("prompts_hash") not in (None, now["prompts_hash"]):
            raise UsageError(
                f"The prompts of {name} have been reworded since the run {settings.run_id} began. "
                "Resume it with the release that began it, or choose another --run-id."
            )
        now["prompts_hash"] = before.get("prompts_hash")  # The first release stored none.
    for player in plan.players:
        if any(name == player.name for name, _ in played):
            before, now = (each["players"].get(player.name, {}) for each in (old, fresh))
            _check_player(player, before, now, settings)
    start = start_of(fresh)
    starts = stored.get("starts", [start_of(old, is_earlier=True)]) if tried else []
    has_model = any(player.kind == "model" for player in plan.players)
    packages = ["phantom-gym", *(["litellm"] if has_model else [])]
    return {
        "run_id": settings.run_id,
        "created": stored.get("created") or datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": {"python": platform.python_version()} | {p: version(p) for p in packages},
        **({"bench": bench} if bench else {}),
        **{part: _joined(old[part], fresh[part]) for part in fresh},
        "starts": [*(each for each in starts if each != start), start],
    }


def start_of(description: Mapping[str, Any], is_earlier: bool = False) -> dict[str, Any]:
    """What one start of a run set out to play. Earlier releases kept no list of those."""
    return {
        **{name: description["settings"].get(name, 1) for name in ("n", "rollouts")},
        **{part: list(description[part]) for part in ("players", "scenarios")},
        **({"earlier_release": True} if is_earlier else {}),
    }


def _only(described: Mapping[str, Any], names: Container[str]) -> dict[str, Any]:
    return {name: value for name, value in described.items() if name in names}


def _joined(old: dict[str, Any], fresh: dict[str, Any]) -> dict[str, Any]:
    """Both sets of keys, in the plan's order if it has them all, or else with new ones last."""
    return fresh if fresh.keys() >= old.keys() else old | fresh


def _check_suite(
    before: Mapping[str, Any] | None, now: Mapping[str, Any] | None, settings: RunSettings
) -> None:
    if before is not None and now is not None:
        # The last rounds of a search depend on n, so a suite's run cannot grow as others do.
        _require_same("", before, now, ("suite", "hash", "n"), settings)
    elif suite := suite_of({"bench": before or now}):
        kind, command = ("not a", "eval") if before is None else ("a", suite.command)
        raise UsageError(
            f"The run {settings.run_id} is {kind} {suite.command}. Resume it with `phantom-gym "
            f"{command}`, or choose another --run-id."
        )


def _player(player: NamedPlayer) -> dict[str, Any]:
    if player.kind == "model":
        return {
            "kind": "model",
            "model": player.agent.name,
            **without_keys(player.model_settings),
        }
    if player.kind != "built-in":
        return {"kind": player.kind, "source": source_hash(player.agent)}
    is_renamed = player.agent != player.name
    return {"kind": player.kind, **({"built_in": player.agent} if is_renamed else {})}


def _scenario(setup: Setup, plan: Plan) -> dict[str, Any]:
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
        "prompts": _overrides(setup.chat, settings.shaping("prompts")),
        "players": [e.name for e in plan.players if setup.is_played_by(e)],
    }


def _overrides(values: Mapping[str, Any], shared: Mapping[str, Any]) -> dict[str, Any]:
    """What an entry sets for itself, apart from the run's settings."""
    return {
        name: value
        for name, value in values.items()
        if name not in shared or plain_json({name: value}) != plain_json({name: shared[name]})
    }


def _file_of(scenario: Scenario) -> dict[str, Any]:
    """A scenario file that gives the same boards. One without an id is named by its file."""
    named = {} if scenario.seed_name == "custom" else {"id": scenario.seed_name or scenario.id}
    about = {"game": scenario.game, "title": scenario.title, "description": scenario.description}
    return {"format": SCENARIO_FORMAT, **named, **about, **scenario.options}


def prompts_hash(setup: Setup) -> str | None:
    """A hash of the tools, and of seed 0's prompts: first, after a bad reply and after a move."""
    try:
        dialogue = setup.dialogue(0)
    except UsageError:  # A recipe that is nearly impossible has no board for some seeds.
        return None
    form = dialogue.episode.game.reply_form
    while dialogue.past.is_waiting:
        dialogue.give([], [])
    dialogue.reply("")
    dialogue.reply(form.write(form.example, "notes" if dialogue.memory.notepad else None))
    texts = [dialogue.tools, [turn["shown"] for turn in dialogue.turns_as_played], dialogue.news]
    return hashlib.sha256(json.dumps(texts).encode()).hexdigest()[:16]


def _check_player(
    player: NamedPlayer, before: Mapping[str, Any], now: Mapping[str, Any], settings: RunSettings
) -> None:
    name = player.name
    _require_same(
        f"{name}: ",
        before,
        now,
        [key for key in now if key in before and key not in ("base_url", "model_args", "source")],
        settings,
    )
    if is_edited(before.get("source"), player.agent):
        raise UsageError(
            f"The code of {name} has been edited since it played in the run {settings.run_id}. "
            "Choose another run_id, or give the new version another name."
        )
    old, new = before.get("model_args", {}), now.get("model_args", {})
    shaping = list(shaping_arguments(old | new))
    _require_same(f"{name}: model_args ", old, new, shaping, settings)
    if before.get("base_url") != now.get("base_url"):
        _log.warning("The player %r was at %s before.", name, before.get("base_url"))


def shaping_arguments(model_args: Mapping[str, Any]) -> dict[str, Any]:
    """The stored model arguments that can change a reply, so no keys, prices or timeouts."""
    return {
        key: value
        for key, value in model_args.items()
        if affects_results(key) and HIDDEN not in json.dumps(value)
    }


def _require_same(
    whose: str,
    before: Mapping[str, Any],
    now: Mapping[str, Any],
    names: Iterable[str],
    settings: RunSettings,
) -> None:
    for name in names:
        if before.get(name) != now.get(name):
            raise UsageError(
                f"The run {settings.run_id} was played with other settings ({whose}{name} was "
                f"{quote(before.get(name))}, and is now {quote(now.get(name))}). Use the earlier "
                "value, or choose another --run-id."
            )
