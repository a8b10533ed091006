"""The plan of a suite's run: its tasks as entries, and the searches that pick some boards."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from phantom_gym.core.errors import UsageError, quote, unknown
from phantom_gym.core.memory import Own
from phantom_gym.core.registry import registered_scenario
from phantom_gym.evaluation.memories import NamedMemory, named_memory
from phantom_gym.evaluation.plan import (
    Forecast,
    Job,
    Plan,
    Setup,
    Track,
    check_built_in_readers,
    checked_players,
    read_settings,
    share_options,
    warn_of_unused,
)
from phantom_gym.evaluation.players import NamedPlayer, default_players, listed
from phantom_gym.evaluation.settings import RunSettings
from phantom_gym.models.credentials import load_env_file
from phantom_gym.runs.digest import Digest
from phantom_gym.runs.record_file import Index
from phantom_gym.runs.store import RunStore
from phantom_gym.runs.suites import PHANTOM_1, SUITES
from phantom_gym.runs.suites.suite import Search, Suite

MAX_N = 10_000


@dataclass(frozen=True)
class SuitePlan(Plan):
    """`boards` is the suite's `n`."""

    suite: Suite
    games: list[str]
    searched: frozenset[str]
    """The labels of the entries whose boards a search picks."""

    @cached_property
    def seeds(self) -> range:
        first = self.suite.first_seed(self.settings.seed)
        return range(first, first + self.suite.boards(self.boards))

    def bench(self, earlier: Mapping[str, Any] | None = None) -> dict[str, Any]:
        return self.suite.describe(self.games, self.boards, self.settings.seed, earlier)

    def fixed_setups(self, player: NamedPlayer) -> list[Setup]:
        return [s for s in super().fixed_setups(player) if s.label not in self.searched]

    def tracks(self, player: NamedPlayer, store: RunStore) -> list[Track]:
        setups = {setup.label: setup for setup in self.setups}

        def track(search: Search) -> Iterator[Iterator[Job]]:
            for boards in search.rounds():
                yield (Job(player, setups[label], self.seeds[0] + n, 0) for label, n in boards)

        return [*map(track, self._searches(player, store.index)), *super().tracks(player, store)]

    def count_missing(self, player: NamedPlayer, stored: Index) -> Counter[str]:
        """The most episodes that are left, since a search may stop early."""
        missing = super().count_missing(player, stored)
        for search in self._searches(player, stored):
            missing.update(search.most_left())
        return missing

    def forecast(self, stored: Index) -> Forecast:
        likely: dict[str, dict[str, float]] = {}
        for player in self.players:
            likely[player.name] = dict(super().count_missing(player, stored))
            for search in self._searches(player, stored):
                likely[player.name] |= search.likely_left()
        sizes = f"games: {', '.join(self.games)}, n: {self.boards:,}"
        return Forecast(likely, sizes, self.suite.assumptions)

    def _searches(self, player: NamedPlayer, stored: Index) -> list[Search]:
        def result(label: str, number: int) -> Digest | None:
            key = player.name, label, self.seeds[0] + number, 0
            return stored.entries[key].digest if stored.is_finished(key) else None

        return self.suite.searches(self.bench(), result)


def make_suite_plan(players: Any, games: Any, suite: str = PHANTOM_1.name, **given: Any) -> Plan:
    """Plans a run of a suite's `games`, by default all of them. `given` holds the run settings."""
    load_env_file()
    if suite not in SUITES:
        raise UsageError(unknown("suite", suite, SUITES))
    chosen = SUITES[suite]
    if "scenarios" in given:
        advice = " Give the games to play as ladders." * (len(chosen.games) > 1)
        raise UsageError(f"{chosen.command} has no setting scenarios.{advice}")
    (asked, memories), names = read_settings(given), _chosen_games(games, chosen)
    _check_settings(asked, chosen)
    if memories[1:] and not chosen.compares_memories:
        raise UsageError(
            f"{chosen.command} plays one memory. Play a run for each, and compare them."
        )
    players = checked_players(suite_players(chosen) if players is None else players, asked)
    usual = named_memory(chosen.tasks(chosen.games, None)[0].memory)
    wishes = [(registered_scenario(name), asked.options) for name in names]
    shares = dict(zip(names, share_options(wishes, asked), strict=True))
    setups, searched = [], set()
    for memory, own in _players_by_memory(chosen, players, memories, usual).items():
        mode = None if chosen.compares_memories else memory.mode
        settings = asked.model_copy(update={"memory": mode})
        for label, name, options, mode, is_searched in chosen.tasks(names, memory.mode):
            setup = Setup.of(registered_scenario(name), {**shares[name], **options}, settings)
            setup = setup._replace(
                label=label,
                chat={**setup.chat, "memory": None},
                # A note-writer has nothing to note in a game without a memory.
                players=tuple(e.name for e in own if mode or not e.writes_notes),
            )
            setups.append(setup.under(memory, chosen.compares_memories) if mode else setup)
            searched |= {label} if is_searched else set()
        setups[-1].dialogue(0)  # Wrong options or a wrong mode fail here.
    check_built_in_readers(players, setups)
    other_memory = next((each.mode for each in memories if each != usual), None)
    warn_of_unused(players, [{"memory": other_memory, "observation": asked.observation}])
    n = asked.n or chosen.episodes
    return SuitePlan(settings, players, setups, n, chosen, names, frozenset(searched))


def suite_players(suite: Suite) -> list[str]:
    """Who plays if nobody is named. A test of memories in CI must not spend on LLM_MODEL."""
    own = suite.default_players
    return list(own) if suite.compares_memories else default_players(own)


def _players_by_memory(
    suite: Suite, players: list[NamedPlayer], memories: list[NamedMemory], usual: NamedMemory
) -> dict[NamedMemory, list[NamedPlayer]]:
    own = named_memory(Own.mode)
    if not suite.compares_memories:
        are_agents = all(player.kind == "agent" for player in players)
        return {memories[0] if memories else own if are_agents else usual: players}
    found: dict[NamedMemory, list[NamedPlayer]] = {}
    for player in players:
        modes = suite.default_memories(player.agent)
        defaults = [usual if mode is None else named_memory(mode) for mode in modes]
        keeps_its_own = not player.reads_prompts or (player.kind == "agent" and not memories)
        for memory in [own] if keeps_its_own else memories or defaults:
            found.setdefault(memory, []).append(player)
    return found


def _check_settings(settings: RunSettings, suite: Suite) -> None:
    if "level" in settings.options and suite is PHANTOM_1:
        raise UsageError("bench picks the levels itself. To play one level, use eval -a level=N.")
    if settings.rollouts != 1:
        raise UsageError(
            f"{suite.command} plays each board once. For more episodes, raise -n in place of -r."
        )
    if (settings.n or 0) > MAX_N:
        raise UsageError(f"{suite.command} plays at most {MAX_N:,} episodes of a game. Lower -n.")


def _chosen_games(games: Any, suite: Suite) -> list[str]:
    """The games to play, in the suite's order."""
    known = suite.games
    names = known if games is None else [str(name).strip().lower() for name in listed(games)]
    for name in names:
        if name not in known:
            raise UsageError(unknown("ladder", name, known))
    if not names:
        raise UsageError(f"Name what to play: {', '.join(known)}; got {quote(games)}.")
    return [name for name in known if name in names]
