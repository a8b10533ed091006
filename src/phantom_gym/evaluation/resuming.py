"""What run.json holds, and which changes a run that goes on must refuse."""

import dataclasses
import hashlib
import json
import logging
import platform
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from phantom_gym.core.errors import UsageError, quote
from phantom_gym.core.options import plain_value
from phantom_gym.core.record import FORMAT
from phantom_gym.core.registry import configure
from phantom_gym.evaluation.entrants import Entrant
from phantom_gym.evaluation.plan import Plan, Setup
from phantom_gym.evaluation.settings import RunSettings
from phantom_gym.models.credentials import HIDDEN, without_keys
from phantom_gym.models.prices import is_price
from phantom_gym.runs.run import Run

_log = logging.getLogger(__name__)

_DELIVERY = ("timeout", "num_retries", "streaming", "cache_control")


def describe_run(plan: Plan, run: Run) -> dict[str, Any]:
    """The new run.json. Raises UsageError if the plan contradicts results or stored replies."""
    settings, stored = plan.settings, run.description
    played = {e.key[:2] for e in run.digests() if e.status != "error" or e.has_replies}
    played |= {key[:2] for key, game in run.open_games.items() if game.has_replies}
    if stored.get("format", FORMAT) != FORMAT:
        raise UsageError(f"A later version wrote {settings.folder}. Upgrade Phantom Gym.")
    if played and not stored:
        raise UsageError(
            f"{settings.folder} has episodes but no run.json, so their settings are unknown. "
            "Restore it, or choose another --run-id."
        )
    shared = settings.shaping("boards", "prompts")
    fresh = {
        "settings": {**shared, "n": plan.boards, "rollouts": settings.rollouts},
        "players": {entrant.name: _player(entrant, settings) for entrant in plan.entrants},
        "scenarios": {setup.label: _scenario(setup) for setup in plan.setups},
    }
    fresh = json.loads(json.dumps(fresh, default=plain_value))
    old = {part: stored.get(part, {}) for part in fresh}
    if played:
        # A run that is older than a setting was played with its default.
        defaults = {name: RunSettings.model_fields[name].default for name in shared}
        _require_same("", defaults | old["settings"], fresh["settings"], shared, settings)
    reworded = []
    for name in fresh["scenarios"].keys() & {scenario for _, scenario in played}:
        before, now = old["scenarios"].get(name, {}), fresh["scenarios"][name]
        _require_same(f"{name}: ", before, now, ("game", "rules_version"), settings)
        recipe = before.get("recipe", {})  # An option that a later version adds is no change.
        _require_same(f"{name}: ", recipe, now["recipe"], recipe, settings)
        if before.get("prompts_hash") not in (None, now["prompts_hash"]):
            reworded.append(name)
        now["prompts_hash"] = before.get("prompts_hash")  # Of the prompts that the run began with.
    for name in fresh["players"].keys() & {player for player, _ in played}:
        _check_player(name, old["players"].get(name, {}), fresh["players"][name], settings)
    if reworded:
        _log.warning(
            "The prompts of %s have changed since the run %s began, so it will hold results of "
            "both wordings. To keep them apart, choose another --run-id.",
            ", ".join(sorted(reworded)),
            settings.run_id,
        )
    has_model = any(entrant.kind == "model" for entrant in plan.entrants)
    packages = ["phantom-gym", *(["litellm"] if has_model else [])]
    return {
        "run_id": settings.run_id,
        "created": stored.get("created") or datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": {"python": platform.python_version()} | {p: version(p) for p in packages},
        **{part: old[part] | fresh[part] for part in fresh},
    }


def _player(entrant: Entrant, settings: RunSettings) -> dict[str, Any]:
    if entrant.kind != "model":
        return {"kind": entrant.kind}
    told = without_keys(settings.shaping("model"))
    return {"kind": "model", "model": entrant.agent.name, **told}


def _scenario(setup: Setup) -> dict[str, Any]:
    game = configure(setup.scenario, setup.options)
    recipe = dataclasses.asdict(game.options)
    return {
        "game": game.name,
        "rules_version": game.rules_version,
        "recipe": recipe,
        "prompts_hash": _prompts_hash(setup),
    }


def _prompts_hash(setup: Setup) -> str | None:
    """Of the tools, and of what seed 0 shows first, after an unreadable reply and after a move."""
    try:
        dialogue = setup.dialogue(0)
    except UsageError:  # A recipe that is nearly impossible has no board for some seeds.
        return None
    form = dialogue.episode.game.reply_form
    dialogue.reply("")
    dialogue.reply(form.write(form.example, "notes" if dialogue.memory.notepad else None))
    texts = [dialogue.tools, [turn["shown"] for turn in dialogue.turns], dialogue.news]
    return hashlib.sha256(json.dumps(texts).encode()).hexdigest()[:16]


def _check_player(
    name: str, before: Mapping[str, Any], now: Mapping[str, Any], settings: RunSettings
) -> None:
    _require_same(
        f"{name}: ",
        before,
        now,
        [key for key in now if key not in ("base_url", "model_args")],
        settings,
    )
    old, new = before.get("model_args", {}), now.get("model_args", {})
    shaping = [
        key
        for key, value in (old | new).items()
        if key not in _DELIVERY and not is_price(key) and HIDDEN not in json.dumps(value)
    ]
    _require_same(f"{name}: model_args ", old, new, shaping, settings)
    if before.get("base_url") != now.get("base_url"):
        _log.warning("%r has moved from %s: it must be the same model.", name, before["base_url"])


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
