"""The players of stored runs, told apart by their memories and by the settings that differ."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from phantom_gym.core.errors import quote
from phantom_gym.core.players import PROMPT_READERS
from phantom_gym.core.text import one_line, terminal_text
from phantom_gym.evaluation.resuming import shaping_arguments
from phantom_gym.runs.digest import MEMORY_MARK, Digest, EpisodeKey
from phantom_gym.runs.run import Run
from phantom_gym.runs.suites.scorecard import Scorecard

CHOICE_OF_BOARDS = ("seed", "n", "rollouts")
"""The settings that say which boards are played, and change nothing about the play."""

OWN_MEMORY = "its own"
"""The memory of a player that reads no prompts."""

_LONGEST_VALUE = 32


@dataclass(eq=False)
class StoredPlayer:
    """One player of one run. In a run of several memories, each makes a player of its own."""

    run: Run
    run_name: str
    """A name that no other run has."""
    name: str
    memory: str
    """Its memory's label in the run's entries. Empty if they name none."""
    place: int
    """Among the players that are shown together. It picks the colour."""
    modes: dict[str, str] = field(default_factory=dict)
    """Its memory mode in each scenario."""
    label: str = ""

    def played(self, key: EpisodeKey) -> bool:
        return (key[0], key[1].partition(MEMORY_MARK)[2]) == (self.name, self.memory)

    @cached_property
    def digests(self) -> list[Digest]:
        """Its episodes, each under the label that other runs would give the scenario."""
        own = (without_memory(e) for e in self.run.digests() if self.played(e.key))
        # `eval -a level=6` stores as `dark-lake` what `bench` and `play` store as `dark-lake@6`.
        return [e._replace(scenario=e.board[0]) if e.scenario == e.game else e for e in own]

    def card_in(self, card: Scorecard) -> Any:
        """Its part of its run's scorecard."""
        return next(
            p for p in card["players"] if self.played((p["player"], p.get("entry", ""), 0, 0))
        )

    @property
    def stored(self) -> dict[str, Any]:
        """What run.json says of it. Results that another tool saved have no run.json."""
        stored = self.run.description.get("players", {}).get(self.name)
        return stored if isinstance(stored, dict) else {}

    @property
    def run_settings(self) -> dict[str, Any]:
        own = {name: value for name, value in self.run.settings.items() if name != "memory"}
        return own | {"seed": "private"} if has_private_boards(self.run.description) else own

    @property
    def model_settings(self) -> dict[str, Any]:
        """What can change a model's replies, with each of `model_args` under its own name."""
        if (stored := self.stored).get("kind") != "model":
            return {}
        own = {name: v for name, v in stored.items() if name not in ("kind", "model", "model_args")}
        return own | shaping_arguments(stored.get("model_args") or {})

    @property
    def memory_modes(self) -> str:
        """The mode that the run asked for, or else those that its games have by default."""
        reads_prompts = self.stored.get("built_in", self.name) in PROMPT_READERS
        if self.stored.get("kind") in ("player", "built-in") and not reads_prompts:
            return OWN_MEMORY
        asked, modes = self.run.settings.get("memory"), self.modes.values()
        return self.memory or (str(asked) if asked in modes else ", ".join(dict.fromkeys(modes)))

    @property
    def settings(self) -> dict[str, Any]:
        return (
            {"memory": self.memory or self.memory_modes} | self.run_settings | self.model_settings
        )


def without_memory(episode: Digest) -> Digest:
    """The episode under its scenario's own label, so that two memories share their boards."""
    scenario, mark, _ = episode.scenario.partition(MEMORY_MARK)
    return episode._replace(scenario=scenario) if mark else episode


def has_private_boards(description: Mapping[str, Any]) -> bool:
    return "bench" in description and bool(description["settings"].get("seed"))


def stored_players(runs: Iterable[tuple[str, Run, Iterable[Digest]]]) -> list[StoredPlayer]:
    """The players of some named runs, from at least one episode of each of their entries.

    A label is the player's name, with its memory and whatever else sets it apart from namesakes.
    """
    found: dict[tuple[str, str, str], StoredPlayer] = {}
    for run_name, run, episodes in runs:
        for episode in episodes:
            key = run_name, episode.player, episode.scenario.partition(MEMORY_MARK)[2]
            if key not in found:
                found[key] = StoredPlayer(run, *key, len(found))
            found[key].modes[without_memory(episode).board[0]] = episode.memory
    everyone = list(found.values())
    marks = {one: _marks(one, [o for o in everyone if o.name == one.name]) for one in everyone}
    counts = Counter((one.name, *parts) for one, parts in marks.items())
    for one, parts in marks.items():
        parts += [one.run_name] * (counts[one.name, *parts] > 1)
        one.label = terminal_text(f"{one.name} ({', '.join(parts)})" if parts else one.name)
    return everyone


def differences(everyone: Sequence[StoredPlayer]) -> list[str]:
    """A sentence for each setting that differs, and so may be the cause of a gap in the scores."""
    named = {one.label: one for one in everyone}
    runs = {one.run_name: one.run_settings for one in everyone if one.run_settings}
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


def _is_unfair(first: StoredPlayer, second: StoredPlayer) -> bool:
    if OWN_MEMORY in (first.memory_modes, second.memory_modes):
        return first.memory_modes != second.memory_modes
    return (
        first.name != second.name
        and not (first.memory and second.memory)
        and any(mode != second.modes.get(scenario, mode) for scenario, mode in first.modes.items())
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


def _marks(one: StoredPlayer, namesakes: Sequence[StoredPlayer]) -> list[str]:
    known = [other.settings for other in namesakes if other.run.description]
    names = _differing([{"memory": other.settings["memory"]} for other in namesakes])
    if one.run.description:
        names += [name for name in _differing(known) if name != "memory"]
    telling = [name for name in names if name not in CHOICE_OF_BOARDS] or names
    telling = ["memory"] * bool(one.memory and "memory" not in telling) + telling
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
