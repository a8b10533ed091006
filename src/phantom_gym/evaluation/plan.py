"""Turns what the user asked for into episodes to play, and refuses wrong use before any starts."""

import dataclasses
import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from phantom_gym.core.errors import UsageError, unknown
from phantom_gym.core.memory import Own, System, follower_memory, read_memory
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
from phantom_gym.evaluation.memories import Factory, NamedMemory, read_memories
from phantom_gym.evaluation.players import NamedPlayer, listed, read_players
from phantom_gym.evaluation.settings import RunSettings, check_is_no_setting
from phantom_gym.models.credentials import load_env_file
from phantom_gym.runs.digest import MEMORY_MARK, EpisodeKey
from phantom_gym.runs.record_file import Index
from phantom_gym.runs.store import RunStore
from phantom_gym.runs.suites import HORIZON_1, PHANTOM_1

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
    rules_version: int
    chat: Mapping[str, Any]
    """The keywords of its Dialogue."""
    openenv_url: str | None
    players: tuple[str, ...] | None = None
    """The names of those who play it. None is all the run's players."""
    memory_label: str | None = None
    factory: Factory | None = None
    """The user's own memory system, if it plays with one."""
    memory_timeout: float = 0.0

    @classmethod
    def of(cls, scenario: Scenario, options: Mapping[str, Any], settings: RunSettings) -> "Setup":
        version, chat = game_class(scenario.game).rules_version, settings.shaping("prompts")
        setup = cls(scenario.id, scenario, options, version, chat, settings.openenv_url)
        return setup._replace(memory_timeout=settings.memory_timeout)

    def under(self, memory: NamedMemory, is_labelled: bool) -> "Setup":
        """This entry with that memory, which its label names if `is_labelled`."""
        return self._replace(
            label=f"{self.label}{MEMORY_MARK}{memory.label}" if is_labelled else self.label,
            chat={**self.chat, "memory": memory.mode},
            memory_label=memory.label,
            factory=memory.factory,
        )

    def is_played_by(self, player: NamedPlayer) -> bool:
        return self.players is None or player.name in self.players

    def dialogue(self, seed: int, **changes: Any) -> Dialogue:
        episode, chat = make(self.scenario, seed, **self.options), {**self.chat, **changes}
        mode = read_memory(chat.pop("memory") or episode.game.default_memory)
        if isinstance(mode, System) and chat["observation"] == "image":
            raise UsageError(f"The memory {mode} keeps only text. Choose another --observation.")
        return Dialogue(episode, mode, **chat)

    def following(self, seed: int) -> Dialogue:
        """The dialogue of a player that reads views. No memory mode touches it."""
        mode = follower_memory(configure(self.scenario, self.options))
        return self.dialogue(seed, memory=mode, observation="text")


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


class Forecast(NamedTuple):
    """What a dry run needs to know of a plan."""

    likely: Mapping[str, Mapping[str, float]]
    """By player and entry: the play that is left, in games as long as the reference player's."""
    sizes: str
    assumptions: str = ""


@dataclass(frozen=True)
class Plan:
    settings: RunSettings
    players: list[NamedPlayer]
    setups: list[Setup]
    boards: int
    """How many boards of each scenario are played."""

    @property
    def seeds(self) -> range:
        return range(self.settings.seed, self.settings.seed + self.boards)

    def bench(self, earlier: Mapping[str, Any] | None = None) -> dict[str, Any] | None:
        """The key `bench` of run.json, if it plays a suite. `earlier` is a resumed run's."""
        return None

    def fixed_setups(self, player: NamedPlayer) -> list[Setup]:
        """The entries that the player plays on every one of `seeds`."""
        return [setup for setup in self.setups if setup.is_played_by(player)]

    def tracks(self, player: NamedPlayer, store: RunStore) -> list[Track]:
        """The player's missing episodes. Tracks are played side by side."""
        return [iter([self._missing(player, store)])]

    def count_missing(self, player: NamedPlayer, stored: Index) -> Counter[str]:
        """By scenario, the player's episodes that have no result. It walks only what is stored."""
        each = len(self.seeds) * self.settings.rollouts
        missing = Counter({setup.label: each for setup in self.fixed_setups(player)})
        finished = filter(stored.is_finished, stored.entries)
        missing.subtract(job.setup.label for job in self._jobs_among(player, finished))
        return missing

    def forecast(self, stored: Index) -> Forecast:
        return Forecast(
            {player.name: self.count_missing(player, stored) for player in self.players},
            f"scenarios: {len(self.setups)}, boards: {self.boards:,}, "
            f"rollouts: {self.settings.rollouts}",
        )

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
        setups, seeds = {setup.label: setup for setup in self.fixed_setups(player)}, self.seeds
        for name, scenario, seed, rollout in keys:
            is_planned = seed in seeds and rollout < self.settings.rollouts
            if name == player.name and scenario in setups and is_planned:
                yield Job(player, setups[scenario], seed, rollout)


def make_plan(players: Any, scenarios: Any, **given: Any) -> Plan:
    """Plans a run with one entry for each scenario. `given` holds the run settings."""
    load_env_file()
    settings, memories = read_settings(given)
    chosen = read_scenarios(scenarios)
    shares = share_options([(scenario, settings.options) for scenario in chosen], settings)
    setups = [Setup.of(*pair, settings) for pair in zip(chosen, shares, strict=True)]
    players = read_players(players, settings)
    if not memories and any(player.kind == "agent" for player in players):
        if any(player.reads_prompts and player.kind != "agent" for player in players):
            raise UsageError("An agent keeps its own memory, and the others do not. Name a memory.")
        settings, memories = read_settings(given | {"memory": Own.mode})
    if memories:
        setups = [setup.under(each, bool(memories[1:])) for setup in setups for each in memories]
    return plan_entries(players, setups, settings)


def read_settings(given: Mapping[str, Any]) -> tuple[RunSettings, list[NamedMemory]]:
    """The settings, and the memories. Only a single memory is a setting of the whole run."""
    memories = read_memories(given.get("memory"))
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
    for label, count in Counter(setup.label for setup in setups).most_common(1):
        if count > 1:
            raise UsageError(
                f"Two entries of the run are labelled {label!r}. Give each its own label."
            )
    for setup in setups:
        setup.dialogue(settings.seed)  # An impossible set of options or a wrong mode fails here.
    players = checked_players(players, settings)
    only_built_in = all(player.kind == "built-in" for player in players)
    boards = int(settings.n or (BUILT_IN_BOARDS if only_built_in else 1))
    check_seed(settings.seed + boards - 1)
    plan = Plan(settings, players, setups, boards)
    if sum(len(plan.fixed_setups(e)) for e in players) * boards * settings.rollouts > MAX_EPISODES:
        raise UsageError(f"A run holds at most {MAX_EPISODES:,} episodes. Lower -n or -r.")
    check_built_in_readers(players, setups)
    warn_of_unused(players, [setup.chat for setup in setups])
    return plan


def checked_players(given: Any, settings: RunSettings) -> list[NamedPlayer]:
    """Reads the players, and refuses one whose spending a cost limit could not count."""
    players = read_players(given, settings)
    for player in players:
        if player.kind == "model" and settings.max_cost is not None and not player.price:
            raise UsageError(
                f"--max-cost needs a price, and none is known for {player.name}. Give it in "
                "dollars a token: --model-args "
                """'{"input_cost_per_token": 1e-6, "output_cost_per_token": 4e-6}'."""
            )
        if player.kind in ("function", "agent") and settings.max_cost is not None:
            raise UsageError(
                f"max_cost needs a price, and the {player.kind} {player.name} has none. "
                "Leave it out."
            )
    return players


def check_built_in_readers(players: Iterable[NamedPlayer], setups: Sequence[Setup]) -> None:
    """A built-in player that reads prompts knows only some games, and only as text."""
    for player in (each for each in players if each.kind == "built-in" and each.reads_prompts):
        games = HORIZON_1.games if player.agent == EXACT else PHANTOM_1.ladders
        for setup in (setup for setup in setups if setup.is_played_by(player)):
            memory = read_memory(setup.chat["memory"] or PHANTOM_1.memory)
            lacks_notes = player.writes_notes and not (memory.notepad or memory.recalls)
            if (
                setup.scenario.game not in games
                or setup.chat["observation"] != "text"
                or lacks_notes
            ):
                notes = ", with a notepad or perfect memory" * player.writes_notes
                raise UsageError(
                    f"{player.name} plays only {', '.join(games)}, as text{notes}. Choose that, "
                    "or another player."
                )


def warn_of_unused(players: Sequence[NamedPlayer], chats: Iterable[Mapping[str, Any]]) -> None:
    names = ", ".join(player.name for player in players if not player.reads_prompts)
    if names and any(c["memory"] is not None or c["observation"] != "text" for c in chats):
        _warn(f"--memory and --observation shape prompts, so they do not affect {names}.")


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
        names = [field.name for field in dataclasses.fields(game_class(scenario.game).options_type)]
        known |= dict.fromkeys(names)
        share = {}
        for name, value in with_reward_mode(options, settings.reward_mode).items():
            if name in names and (name != "reward" or _pays(scenario, value)):
                share[name] = value
            else:
                left_out[name][scenario] = value
        shares.append(share)
    notes = []
    for name, values in left_out.items():
        games = ", ".join(dict.fromkeys(scenario.game for scenario in values))
        if name == "level" and name not in known:
            raise UsageError(
                "None of these scenarios has the option level. Name one that has levels: "
                f"{', '.join(PHANTOM_1.ladders)}."
            )
        if name not in known:
            check_is_no_setting(name, "a game option")
            raise UsageError(unknown("option", name, known))
        if name != "reward":
            notes.append(f"These games lack the option {name}, and are played without it: {games}.")
            continue
        for scenario, reward in values.items():
            if not any(_pays(other, reward) for other, _ in wishes):
                _check_options(scenario, {name: reward})  # It refuses, with the choices.
        notes.append(f"These games lack the {reward} reward, and pay their own: {games}.")
    for (scenario, _), share in zip(wishes, shares, strict=True):
        _check_options(scenario, share)
    for note in notes:
        _warn(note)
    return shares


def _check_options(scenario: Scenario, options: Mapping[str, Any]) -> None:
    try:
        configure(scenario, options)
    except UsageError as error:
        raise UsageError(f"{scenario.id}: {error}") from None


def with_reward_mode(options: Mapping[str, Any], mode: str) -> Mapping[str, Any]:
    if mode not in REWARD_MODES:
        raise UsageError(unknown("reward mode", mode, REWARD_MODES))
    if mode == "custom":
        return options
    if options.get("reward", mode) != mode:
        raise UsageError(f"--reward-mode {mode} contradicts the option reward. Give one of them.")
    return {**options, "reward": mode}


def _pays(scenario: Scenario, reward: Any) -> bool:
    try:
        configure(scenario, {"reward": reward})
    except UsageError:
        return False
    return True


def _warn(note: str) -> None:
    _log.warning("%s", one_line(note))
