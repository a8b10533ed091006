"""The players of stored runs, told apart by their memories and by the settings that differ."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

from phantom_gym.core.errors import quote
from phantom_gym.core.players import PROMPT_READERS
from phantom_gym.core.text import one_line, terminal_text
from phantom_gym.core.verdicts import VERDICTS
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
    scorecard: Callable[[], Scorecard]
    """Gives its run's, which is worked out once for all its players."""
    run_name: str
    """A name that no other run has."""
    name: str
    memory: str
    """Its memory's label in the run's entries. Empty if they name none."""
    place: int
    """Among the players that are shown together. It picks the colour."""
    modes: dict[str, str] = field(default_factory=dict)
    """Its memory mode in each scenario."""
    marks: dict[str, str] = field(default_factory=dict)
    """The settings that set it apart from its namesakes, in words."""

    @cached_property
    def label(self) -> str:
        return self._labelled(self.marks.values())

    @property
    def label_without_memory(self) -> str:
        return self._labelled(v for name, v in self.marks.items() if name not in ("memory", "run"))

    def _labelled(self, marks: Iterable[str]) -> str:
        return terminal_text(f"{self.name} ({text})" if (text := ", ".join(marks)) else self.name)

    def played(self, key: EpisodeKey) -> bool:
        return (key[0], key[1].partition(MEMORY_MARK)[2]) == (self.name, self.memory)

    @cached_property
    def digests(self) -> list[Digest]:
        """Its episodes, each under the label that other runs would give the scenario."""
        own = (without_memory(e) for e in self.run.digests() if self.played(e.key))
        # `eval -a level=6` stores as `dark-lake` what `bench` and `play` store as `dark-lake@6`.
        return [e._replace(scenario=e.board[0]) if e.scenario == e.game else e for e in own]

    @property
    def card(self) -> Any:
        """Its part of its run's scorecard."""
        cards = self.scorecard()["players"]
        return next(p for p in cards if self.played((p["player"], p.get("entry", ""), 0, 0)))

    @property
    def stored(self) -> dict[str, Any]:
        """What run.json says of it. Results that another tool saved have no run.json."""
        stored = self.run.description.get("players", {}).get(self.name)
        return stored if isinstance(stored, dict) else {}

    @property
    def run_settings(self) -> dict[str, Any]:
        own = {name: value for name, value in self.run.settings.items() if name != "memory"}
        return own | {"seed": "private"} if self.has_private_boards else own

    @property
    def has_private_boards(self) -> bool:
        return bool(self.run.suite and self.run.settings.get("seed"))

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
        memory = self.memory or self.memory_modes
        return {"memory": memory, **self.run_settings, **self.model_settings}


def without_memory(episode: Digest) -> Digest:
    """The episode under its scenario's own label, so that two memories share their boards."""
    scenario, mark, _ = episode.scenario.partition(MEMORY_MARK)
    return episode._replace(scenario=scenario) if mark else episode


def verdict_counts(episode: Digest) -> dict[str, int]:
    return dict(zip(VERDICTS, episode.verdict_counts, strict=True))


def named_runs(runs: Sequence[Run]) -> dict[str, Run]:
    """By their names, which get a number if they are not all different."""
    names = Counter(run.name for run in runs)
    return {r.name if names[r.name] == 1 else f"{r.name} #{n}": r for n, r in enumerate(runs, 1)}


def players_of(runs: Sequence[Run]) -> list[StoredPlayer]:
    return stored_players((name, run, run.digests()) for name, run in named_runs(runs).items())


def stored_players(runs: Iterable[tuple[str, Run, Iterable[Digest]]]) -> list[StoredPlayer]:
    """The players of some named runs, from at least one episode of each of their entries."""
    found: dict[tuple[str, str, str], StoredPlayer] = {}
    for run_name, run, episodes in runs:
        scorecard = cache(run.scorecard)
        for episode in episodes:
            key = run_name, episode.player, episode.scenario.partition(MEMORY_MARK)[2]
            if key not in found:
                found[key] = StoredPlayer(run, scorecard, *key, len(found))
            found[key].modes[without_memory(episode).board[0]] = episode.memory
    everyone = list(found.values())
    for one in everyone:
        one.marks = _marks(one, [other for other in everyone if other.name == one.name])
    counts = Counter((one.name, *one.marks.values()) for one in everyone)
    for one in everyone:
        if counts[one.name, *one.marks.values()] > 1:
            one.marks["run"] = one.run_name
    return everyone


def _marks(one: StoredPlayer, namesakes: Sequence[StoredPlayer]) -> dict[str, str]:
    names = _differing({"memory": other.settings["memory"]} for other in namesakes)
    if one.run.description:
        names += _differing(other.settings for other in namesakes if other.run.description)
    telling = [name for name in names if name not in CHOICE_OF_BOARDS] or names
    telling = ["memory", *telling] if one.memory else telling
    return {name: setting_text(name, one.settings.get(name)) for name in telling}


def differences(everyone: Sequence[StoredPlayer]) -> list[str]:
    """A sentence for each setting that differs, and so may be the cause of a gap in the scores."""
    groups = {
        "runs": {one.run_name: one.run_settings for one in everyone if one.run_settings},
        "models": {one.label: one.model_settings for one in everyone if one.model_settings},
    }
    # Where one player is set against itself, its labels already give the memory modes.
    if any(_is_unfair(first, second) for first in everyone for second in everyone):
        groups["players"] = {one.label: {"memory": one.memory_modes} for one in everyone}
    return [
        differing_in(kind, name, settings)
        for kind, settings in groups.items()
        for name in _differing(settings.values())
        if kind != "runs" or name not in CHOICE_OF_BOARDS
    ]


def differing_in(kind: str, name: str, settings: Mapping[str, Mapping[str, Any]]) -> str:
    each = "; ".join(
        f"{whose}: {'not set' if own.get(name) is None else quote(own[name])}"
        for whose, own in settings.items()
    )
    return f"The {kind} differ in {name} ({each})."


def _is_unfair(first: StoredPlayer, second: StoredPlayer) -> bool:
    if OWN_MEMORY in (first.memory_modes, second.memory_modes):
        return first.memory_modes != second.memory_modes
    return (
        first.name != second.name
        and not ("memory" in first.marks and "memory" in second.marks)
        and any(mode != second.modes.get(scenario, mode) for scenario, mode in first.modes.items())
    )


def _differing(settings: Iterable[Mapping[str, Any]]) -> list[str]:
    first, *others = [*settings] or [{}]
    names = dict.fromkeys(name for each in (first, *others) for name in each)
    return [name for name in names if any(other.get(name) != first.get(name) for other in others)]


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
