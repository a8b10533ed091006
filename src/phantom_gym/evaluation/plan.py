"""Turns what the user asked for into episodes to play, and refuses wrong use before any starts."""

import json
import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from phantom_gym.core.episode import Episode
from phantom_gym.core.errors import UsageError, unknown
from phantom_gym.core.memory import Own, System, follower_memory, read_memory
from phantom_gym.core.options import plain_json
from phantom_gym.core.players import EXACT
from phantom_gym.core.registry import (
    check_seed,
    configure,
    default_scenarios,
    find_scenarios,
    game_class,
    make,
)
from phantom_gym.core.scenario import Scenario
from phantom_gym.core.text import one_line
from phantom_gym.dialogue.dialogue import Dialogue
from phantom_gym.evaluation.memories import Factory, NamedMemory, named_memory
from phantom_gym.evaluation.players import NamedPlayer, listed, read_named, read_players
from phantom_gym.evaluation.settings import PROMPT_SETTINGS, RunSettings, check_is_no_setting
from phantom_gym.models.credentials import load_env_file
from phantom_gym.runs.digest import MEMORY_MARK, Digest, EpisodeKey
from phantom_gym.runs.record_file import Index
from phantom_gym.runs.store import RunStore, open_store
from phantom_gym.runs.suites import HORIZON_1, PHANTOM_1
from phantom_gym.runs.suites.suite import Search, Suite

_log = logging.getLogger(__name__)

BUILT_IN_BOARDS = 20
MAX_EPISODES = 100_000_000
REWARD_MODES = ("custom", "openenv")


class Setup(NamedTuple):
    """One entry of a run: a scenario, as the run plays it."""

    label: str
    """What it is called in results."""
    scenario: Scenario
    options: Mapping[str, Any]
    chat: dict[str, Any]
    """The keywords of its Dialogue."""
    players: tuple[str, ...] | None = None
    """The names of those who play it. None is all the run's players."""
    is_searched: bool = False
    """Whether a suite's search picks its boards."""
    memory_label: str | None = None
    factory: Factory | None = None
    """The user's own memory system, if it plays with one."""

    @classmethod
    def of(cls, scenario: Scenario, options: Mapping[str, Any], settings: RunSettings) -> "Setup":
        return cls(scenario.id, scenario, options, settings.pick(PROMPT_SETTINGS))

    def under(self, memory: NamedMemory, is_labelled: bool) -> "Setup":
        """This entry with that memory, which its label names if `is_labelled`."""
        return self._replace(
            label=f"{self.label}{MEMORY_MARK}{memory.name}" if is_labelled else self.label,
            chat={**self.chat, "memory": memory.mode},
            memory_label=memory.name,
            factory=memory.factory,
        )

    def is_played_by(self, player: NamedPlayer) -> bool:
        return self.players is None or player.name in self.players

    def dialogue(self, seed: int, **changes: Any) -> Dialogue:
        return self._dialogue(make(self.scenario, seed, **self.options), self.chat | changes)

    def sample(self, seed: int) -> Dialogue:
        """A dialogue to check the entry with. A long game is slow to deal, so checks share one."""
        return self._dialogue(
            _deal(self.scenario, plain_json(self.options), seed).fork(), self.chat
        )

    def _dialogue(self, episode: Episode, chat: dict[str, Any]) -> Dialogue:
        mode = read_memory(chat["memory"] or episode.game.default_memory)
        if isinstance(mode, System) and chat["observation"] == "image":
            raise UsageError(f"The memory {mode} keeps only text. Choose another --observation.")
        return Dialogue(episode, mode, **{k: v for k, v in chat.items() if k != "memory"})

    def following(self, seed: int) -> Dialogue:
        """The dialogue of a player that reads views. No memory mode touches it."""
        mode = follower_memory(configure(self.scenario, self.options))
        return self.dialogue(seed, memory=mode, observation="text")


@lru_cache(maxsize=4)
def _deal(scenario: Scenario, options_json: str, seed: int) -> Episode:
    return make(scenario, seed, **json.loads(options_json))


class Job(NamedTuple):
    """An episode to play."""

    player: NamedPlayer
    setup: Setup
    seed: int
    rollout: int

    @property
    def key(self) -> EpisodeKey:
        return self.player.name, self.setup.label, self.seed, self.rollout


Track = Iterator[Iterator[Job]]
"""Rounds of episodes. Each round is asked for only when the one before it has been stored."""


@dataclass(frozen=True)
class Plan:
    settings: RunSettings
    players: list[NamedPlayer]
    setups: list[Setup]
    n: int
    suite: Suite | None = None
    games: Sequence[str] = ()
    """Those of the suite's games that are played."""
    sweep: Sequence[Path] = ()
    """If it is one of a sweep's runs, the folders of them all. They share the cost limit."""

    @cached_property
    def seeds(self) -> range:
        """The boards of each entry that is not searched."""
        seed, suite = self.settings.seed, self.suite
        first = suite.first_seed(seed) if suite else seed
        return range(first, first + (suite.boards(self.n) if suite else self.n))

    def bench(self, earlier: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """The key `bench` of run.json, or nothing without a suite. `earlier` is a resumed run's."""
        suite = self.suite
        return suite.describe(self.games, self.n, self.settings.seed, earlier) if suite else {}

    def fixed_setups(self, player: NamedPlayer) -> list[Setup]:
        """The entries that the player plays on every one of `seeds`."""
        return [s for s in self.setups if s.is_played_by(player) and not s.is_searched]

    def tracks(self, player: NamedPlayer, store: RunStore) -> list[Track]:
        """The player's missing episodes. Tracks are played side by side."""
        setups = {setup.label: setup for setup in self.setups}

        def track(search: Search) -> Track:
            for boards in search.rounds():
                yield (Job(player, setups[label], self.seeds[0] + n, 0) for label, n in boards)

        searched = map(track, self._searches(player, store.index))
        return [*searched, iter([self._missing(player, store)])]

    def left(self, player: NamedPlayer, stored: Index, likely: bool = False) -> dict[str, float]:
        """By entry, the episodes that have no result. It walks only what is stored.

        A search may stop early, so it counts for the most that it has left, or else the `likely`.
        """
        each = len(self.seeds) * self.settings.rollouts
        left: dict[str, float] = {setup.label: each for setup in self.fixed_setups(player)}
        for job in self._jobs_among(player, filter(stored.is_finished, stored.entries)):
            left[job.setup.label] -= 1
        for search in self._searches(player, stored):
            left.update(search.likely_left() if likely else search.most_left())
        return left

    def count_left(self, stored: Index) -> int:
        return int(sum(sum(self.left(player, stored).values()) for player in self.players))

    def spent(self, store: RunStore) -> float:
        """All that counts against the cost limit."""
        spent = store.spent
        for folder in (each for each in self.sweep if each != store.folder and each.exists()):
            with open_store(folder) as other:
                spent += other.spent
        return spent

    def _searches(self, player: NamedPlayer, stored: Index) -> list[Search]:
        def result(label: str, number: int) -> Digest | None:
            key = player.name, label, self.seeds[0] + number, 0
            return stored.entries[key].digest if stored.is_finished(key) else None

        return self.suite.searches(self.bench(), result) if self.suite else []

    def _missing(self, player: NamedPlayer, store: RunStore) -> Iterator[Job]:
        """The games that were begun, and then the rest.

        Those come board by board, so that a run which stops early has covered the scenarios evenly.
        """
        begun = store.begun()
        yield from self._jobs_among(player, begun)
        taken, setups = set(begun), self.fixed_setups(player)
        for seed in self.seeds:
            for setup in setups:
                for rollout in range(self.settings.rollouts):
                    job = Job(player, setup, seed, rollout)
                    if job.key not in taken and not store.is_finished(job.key):
                        yield job

    def _jobs_among(self, player: NamedPlayer, keys: Iterable[EpisodeKey]) -> Iterator[Job]:
        """The player's jobs that have these keys, in their order."""
        setups = {setup.label: setup for setup in self.fixed_setups(player)}
        for name, label, seed, rollout in keys:
            is_planned = seed in self.seeds and rollout < self.settings.rollouts
            if name == player.name and label in setups and is_planned:
                yield Job(player, setups[label], seed, rollout)


def make_plan(players: Any, scenarios: Any, **given: Any) -> Plan:
    """Plans a run with one entry for each scenario. `given` holds the run settings."""
    settings, memories = read_settings(given)
    chosen = read_scenarios(scenarios)
    shares = share_options([(scenario, settings.options) for scenario in chosen], settings)
    setups = [Setup.of(*pair, settings) for pair in zip(chosen, shares, strict=True)]
    players = read_players(players, settings)
    if not memories and any(player.kind == "agent" for player in players):
        if any(player.reads_prompts and player.kind != "agent" for player in players):
            raise UsageError("An agent keeps its own memory, and the others do not. Name a memory.")
        settings = settings.model_copy(update={"memory": Own.mode})
        memories = [named_memory(Own.mode)]
    if memories:
        setups = [setup.under(each, bool(memories[1:])) for setup in setups for each in memories]
    return plan_entries(players, setups, settings)


def read_settings(given: Mapping[str, Any]) -> tuple[RunSettings, list[NamedMemory]]:
    """The settings, and the memories. Only a single memory is a setting of the whole run."""
    load_env_file()
    asked, memories = given.get("memory"), []
    if asked is not None:  # An empty list is refused as any other wrong memory is.
        memories = read_named(asked, named_memory, "memories") or [named_memory(asked)]
    shared = memories[0].mode if len(memories) == 1 else None
    return RunSettings.read(**{**given, "memory": shared}), memories


def read_scenarios(names: Any) -> list[Scenario]:
    """The scenarios with one or several names, or the default set for None."""
    chosen = default_scenarios() if names is None else find_scenarios(listed(names))
    if not chosen:
        raise UsageError("Name a scenario. `phantom-gym list` shows them.")
    return chosen


def plan_entries(players: Any, setups: list[Setup], settings: RunSettings) -> Plan:
    """A run of these entries. One scenario can stand in it twice, under two labels."""
    label, count = Counter(setup.label for setup in setups).most_common(1)[0]
    if count > 1:
        raise UsageError(f"Two entries of the run are labelled {label!r}. Give each its own label.")
    for setup in setups:
        setup.sample(settings.seed)  # An impossible set of options or a wrong mode fails here.
    players = read_players(players, settings)
    only_built_in = all(player.kind == "built-in" for player in players)
    plan = Plan(settings, players, setups, settings.n or (BUILT_IN_BOARDS if only_built_in else 1))
    check_seed(plan.seeds[-1])
    if sum(len(plan.fixed_setups(p)) for p in players) * plan.n * settings.rollouts > MAX_EPISODES:
        raise UsageError(f"A run holds at most {MAX_EPISODES:,} episodes. Lower -n or -r.")
    return checked(plan, any(setup.chat["memory"] for setup in setups))


def checked(plan: Plan, names_memory: bool) -> Plan:
    """Refuses prompts that a built-in player cannot read, and warns of those that nobody reads."""
    for player in (p for p in plan.players if p.kind == "built-in" and p.reads_prompts):
        games = HORIZON_1.games if player.agent == EXACT else PHANTOM_1.ladders
        for setup in (setup for setup in plan.setups if setup.is_played_by(player)):
            memory = read_memory(setup.chat["memory"] or PHANTOM_1.memory)
            is_readable = setup.scenario.game in games and setup.chat["observation"] == "text"
            if not is_readable or (player.writes_notes and not (memory.notepad or memory.recalls)):
                notes = ", with a notepad or perfect memory" * player.writes_notes
                raise UsageError(
                    f"{player.name} plays only {', '.join(games)}, as text{notes}. Choose that, "
                    "or another player."
                )
    names = ", ".join(player.name for player in plan.players if not player.reads_prompts)
    if names and (names_memory or any(s.chat["observation"] != "text" for s in plan.setups)):
        _warn(f"--memory and --observation shape prompts, so they do not affect {names}.")
    return plan


def share_options(
    wishes: Sequence[tuple[Scenario, Mapping[str, Any]]], settings: RunSettings
) -> list[dict[str, Any]]:
    """Of the options wished for each scenario, those that its game has.

    One that no game has is refused.
    """
    shares: list[dict[str, Any]] = []
    known: dict[str, None] = {}
    left_out: dict[str, dict[Scenario, Any]] = defaultdict(dict)
    for scenario, options in wishes:
        names = [field.name for field in fields(game_class(scenario.game).options_type)]
        known |= dict.fromkeys(names)
        shares.append(share := {})
        for name, value in with_reward_mode(options, settings.reward_mode).items():
            if name in names and not (name == "reward" and _refusal(scenario, {name: value})):
                share[name] = value
            else:
                left_out[name][scenario] = value
    for name in (name for name in left_out if name not in known):
        if name == "level":
            raise UsageError(
                "None of these scenarios has the option level. Name one that has levels: "
                f"{', '.join(PHANTOM_1.ladders)}."
            )
        check_is_no_setting(name, "a game option")
        raise UsageError(unknown("option", name, known))
    for scenario, reward in left_out.get("reward", {}).items():
        if all(_refusal(other, {"reward": reward}) for other, _ in wishes):
            raise UsageError(_refusal(scenario, {"reward": reward}))
    for (scenario, _), share in zip(wishes, shares, strict=True):
        if refusal := _refusal(scenario, share):
            raise UsageError(refusal)
    for name, values in left_out.items():
        games = ", ".join(dict.fromkeys(scenario.game for scenario in values))
        if name == "reward":
            _warn(f"These games lack the {reward} reward, and pay their own: {games}.")
        else:
            _warn(f"These games lack the option {name}, and are played without it: {games}.")
    return shares


def with_reward_mode(options: Mapping[str, Any], mode: str) -> Mapping[str, Any]:
    if mode not in REWARD_MODES:
        raise UsageError(unknown("reward mode", mode, REWARD_MODES))
    if mode == "custom":
        return options
    if options.get("reward", mode) != mode:
        raise UsageError(f"--reward-mode {mode} contradicts the option reward. Give one of them.")
    return {**options, "reward": mode}


def _refusal(scenario: Scenario, options: Mapping[str, Any]) -> str | None:
    """Why the scenario does not take these options, if it does not."""
    try:
        configure(scenario, options)
    except UsageError as error:
        return f"{scenario.id}: {error}"
    return None


def _warn(note: str) -> None:
    _log.warning("%s", one_line(note))
