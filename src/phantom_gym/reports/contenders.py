"""Tells apart the players of several runs, by the settings in which they differ."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from phantom_gym.core.errors import quote
from phantom_gym.core.players import PROMPT_READERS
from phantom_gym.core.text import one_line
from phantom_gym.evaluation.resuming import shaping_arguments
from phantom_gym.runs.digest import MEMORY_MARK, Digest

CHOICE_OF_BOARDS = ("seed", "n", "rollouts")
"""The settings that say which boards are played, and change nothing about the play."""

OWN_MEMORY = "its own"
"""The memory of a player that reads no prompts."""

_LONGEST_VALUE = 32


class Conditions(NamedTuple):
    """How one player of one run played."""

    run: str
    """A name that no other run has."""
    player: str
    memory: Mapping[str, str]
    """Its memory mode in each scenario."""
    description: Mapping[str, Any]
    """The run's run.json. Results that another tool saved have none."""

    @property
    def run_settings(self) -> dict[str, Any]:
        stored = self.description.get("settings", {})
        own = {name: value for name, value in stored.items() if name != "memory"}
        return own | {"seed": "private"} if has_private_boards(self.description) else own

    @property
    def model_settings(self) -> dict[str, Any]:
        """What can change a model's replies, with each of `model_args` under its own name."""
        stored = self.description.get("players", {}).get(self.player)
        if not isinstance(stored, dict) or stored.get("kind") != "model":
            return {}
        own = {name: v for name, v in stored.items() if name not in ("kind", "model", "model_args")}
        return own | shaping_arguments(stored.get("model_args") or {})

    @property
    def memory_modes(self) -> str:
        """The mode that the run asked for, or else those that its games have by default."""
        stored = self.description.get("players", {}).get(self.player, {})
        reads_prompts = stored.get("built_in", self.player) in PROMPT_READERS
        if stored.get("kind") in ("player", "built-in") and not reads_prompts:
            return OWN_MEMORY
        asked, modes = self.description.get("settings", {}).get("memory"), self.memory.values()
        return asked if asked in modes else ", ".join(dict.fromkeys(modes))

    @property
    def settings(self) -> dict[str, Any]:
        return {"memory": self.memory_modes} | self.run_settings | self.model_settings


def without_memory(episode: Digest) -> Digest:
    """The episode under its scenario's own label, so that two memories share their boards."""
    scenario, mark, _ = episode.scenario.partition(MEMORY_MARK)
    return episode._replace(scenario=scenario) if mark else episode


def has_private_boards(description: Mapping[str, Any]) -> bool:
    return "bench" in description and bool(description["settings"].get("seed"))


def labels(everyone: Sequence[Conditions]) -> list[str]:
    """Each player's name and, if several have that name, what differs between them."""
    found = [_label(one, [o for o in everyone if o.player == one.player]) for one in everyone]
    counts = Counter((one.player, *parts) for one, parts in zip(everyone, found, strict=True))
    for one, parts in zip(everyone, found, strict=True):
        if counts[one.player, *parts] > 1:
            parts.append(one.run)
    return [
        f"{one.player} ({', '.join(parts)})" if parts else one.player
        for one, parts in zip(everyone, found, strict=True)
    ]


def differences(everyone: Sequence[Conditions]) -> list[str]:
    """A sentence for each setting that differs, and so may be the cause of a gap in the scores."""
    named = dict(zip(labels(everyone), everyone, strict=True))
    runs = {one.run: one.run_settings for one in everyone if one.run_settings}
    models = {label: one.model_settings for label, one in named.items() if one.model_settings}
    memory = {label: {"memory": one.memory_modes} for label, one in named.items()}
    groups = [("runs", runs), ("models", models)]
    # Where one player is set against itself, its labels already give the memory modes.
    if any(_is_unfair(first, second) for first in everyone for second in everyone):
        groups.append(("players", memory))
    return [
        f"The {kind} differ in {name} ({_each(settings, name)})."
        for kind, settings in groups
        for name in _differing(settings.values())
        if kind != "runs" or name not in CHOICE_OF_BOARDS
    ]


def _is_unfair(first: Conditions, second: Conditions) -> bool:
    if OWN_MEMORY in (first.memory_modes, second.memory_modes):
        return first.memory_modes != second.memory_modes
    return first.player != second.player and any(
        mode != second.memory.get(scenario, mode) for scenario, mode in first.memory.items()
    )


def _differing(settings: Iterable[Mapping[str, Any]]) -> list[str]:
    first, *others = [*settings] or [{}]
    names = dict.fromkeys(name for each in (first, *others) for name in each)
    return [name for name in names if any(other.get(name) != first.get(name) for other in others)]


def _each(settings: Mapping[str, Mapping[str, Any]], name: str) -> str:
    return "; ".join(
        f"{whose}: {'not set' if own.get(name) is None else quote(own[name])}"
        for whose, own in settings.items()
    )


def _label(one: Conditions, namesakes: Sequence[Conditions]) -> list[str]:
    known = [other.settings for other in namesakes if other.description]
    names = _differing([{"memory": other.memory_modes} for other in namesakes])
    if one.description:
        names += [name for name in _differing(known) if name != "memory"]
    telling = [name for name in names if name not in CHOICE_OF_BOARDS] or names
    return [setting_text(name, one.settings.get(name)) for name in telling]


def setting_text(name: str, value: Any) -> str:
    """A setting in a few words, such as `temperature=0.7`."""
    if name == "memory":
        return str(value)
    if value is None or value == {}:
        return f"default {name}"
    if name == "options" and isinstance(value, dict):
        return ", ".join(setting_text(*option) for option in value.items())
    text = one_line(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
    return f"{name}={text if len(text) <= _LONGEST_VALUE else text[: _LONGEST_VALUE - 3] + '...'}"


def uneven_boards(errors: bool, shared: int) -> str:
    """The warning for players that were not all scored on the same boards."""
    cause = (
        "Errors left these players scored on different boards"
        if errors and shared
        else "These players did not all play the same boards"
    )
    boards = "the one shared board" if shared == 1 else f"the {shared:,} shared boards"
    advice = f"Compare them on {boards}." if shared else "No board was scored for all of them."
    return f"{cause}, so their own means do not compare directly. {advice}"
