"""Reads run.json back into the episodes that it promises. It makes no player and no memory."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any

from phantom_gym.core.memory import Own, System, read_memory
from phantom_gym.core.players import PROMPT_READERS
from phantom_gym.core.record import Record, rebuild, recipe_of
from phantom_gym.core.registry import configure, make, registered_scenario, scenarios
from phantom_gym.core.scenario import Scenario
from phantom_gym.evaluation.checking import as_json, difference, shared_keys
from phantom_gym.evaluation.plan import Setup, share_options
from phantom_gym.evaluation.resuming import prompts_hash, start_of
from phantom_gym.evaluation.settings import RunSettings, shaping_names
from phantom_gym.evaluation.suite_plan import MAX_N
from phantom_gym.runs.digest import MEMORY_MARK, Digest, EpisodeKey
from phantom_gym.runs.run import Run
from phantom_gym.runs.suites.suite import Suite

_EARLIER_RELEASES = ("0.1.0", "0.2.0")
_MOST_MISSING = 1000
"""Of one player on one entry, no more missing episodes are named."""


def has_new_parts(record: Record) -> bool:
    """Whether a record holds something that no earlier release wrote."""
    return bool(
        record.keys() & {"orders", "memory_replies", "restarted"}
        or record["usage"].keys() & {"max_tokens", "system_as_user"}
        or any(turn.keys() & {"automatic", "memory"} for turn in record["turns"])
        or isinstance(read_memory(record["memory"] or "full"), Own | System)
    )


class StoredPlan:
    """`has_new_files` says whether the records or the scorecard show this release's hand."""

    def __init__(self, run: Run, has_new_files: bool) -> None:
        self._run, about = run, run.description
        self._players, self._entries = about["players"], about["scenarios"]
        self._results = {e.key: e for e in run.digests() if e.status != "error"}
        self.is_earlier = not (
            has_new_files
            or "starts" in about
            or about["versions"]["phantom-gym"] not in _EARLIER_RELEASES
            or any("memory" in entry for entry in self._entries.values())
            or any("source" in own or self._is_new(name) for name, own in self._players.items())
        )
        """Whether an earlier release wrote all of it."""
        self._starts = about.get("starts") or [start_of(about, self.is_earlier)]
        self.has_earlier_start = any("earlier_release" in start for start in self._starts)
        self._settings = RunSettings.read(
            **shared_keys(run.settings, ("n", "rollouts", *shaping_names("boards", "prompts")))
        )
        self._first = (
            run.suite.first_seed(self._settings.seed) if run.suite else self._settings.seed
        )
        wishes = [
            (self._scenario(label, entry), {**self._settings.options, **entry.get("options", {})})
            for label, entry in self._entries.items()
        ]
        self.setups: dict[str, Setup] = {}
        shares = share_options(wishes, self._settings)
        for label, (scenario, _), options in zip(self._entries, wishes, shares, strict=True):
            setup = Setup.of(scenario, options, self._settings)
            chat = {**setup.chat, **self._entries[label].get("prompts", {})}
            self.setups[label] = setup._replace(label=label, chat=chat)

    def is_asked(self, player: str) -> bool:
        own = self._players[player]
        is_built_in = own["kind"] == "built-in"
        return (
            own.get("built_in", player) in PROMPT_READERS
            if is_built_in
            else own["kind"] != "player"
        )

    def is_agent(self, player: str, label: str) -> bool:
        kind, memory = self._players[player]["kind"], self.setups[label].chat["memory"]
        return bool(kind == "agent" or memory == Own.mode)

    def is_person(self, player: str) -> bool:
        """Whether it played in the browser, where a person picks the boards."""
        return (
            player == "human" and not self._run.suite and self._players[player]["kind"] == "player"
        )

    def was_begun_earlier(self, player: str, label: str) -> bool:
        starts = () if self._is_new(player) else self._starts_of(player, label)
        return any(start.get("earlier_release") for start in starts)

    def contradictions(self) -> Iterator[str | None]:
        """Where run.json disagrees with itself, with its suite or with the installed games."""
        sizes = shared_keys(self._starts[-1], ("n", "rollouts"))
        yield difference(shared_keys(self._run.settings, sizes), sizes, "settings")
        for label, setup in self.setups.items():
            entry, game = self._entries[label], configure(setup.scenario, setup.options)
            recipe = shared_keys(as_json(recipe_of(game, setup.options)), entry["recipe"])
            due = {"game": game.name, "rules_version": game.rules_version, "recipe": recipe}
            if not self.has_earlier_start:
                due["prompts_hash"] = prompts_hash(setup)
            yield difference(shared_keys(entry, due), due, f"scenarios.{label}")
        if suite := self._run.suite:
            yield from self._departures(suite)

    def episodes(self) -> Iterator[EpisodeKey]:
        """Those that must have a result. A search is followed as far as its results go."""
        suite, bench = self._run.suite, self._run.description.get("bench", {})
        for player in self._players:
            if self.is_person(player):
                yield from (key for key in self._results if key[0] == player)
            elif suite is None:
                for label, entry in self._entries.items():
                    if player in entry.get("players", self._players):
                        yield from self._boards(player, label)
            else:
                yield from self._searched(suite, player)
                for label in self._fixed_labels(suite, player):
                    boards = range(suite.boards(bench["n"]))
                    yield from ((player, label, self._first + number, 0) for number in boards)

    def _is_new(self, player: str) -> bool:
        """Whether it is of a kind that no earlier release had."""
        kind = self._players[player]["kind"]
        return bool(kind == "agent" or (kind == "built-in" and self.is_asked(player)))

    def _starts_of(self, player: str, label: str) -> list[Mapping[str, Any]]:
        return [s for s in self._starts if player in s["players"] and label in s["scenarios"]]

    def _boards(self, player: str, label: str) -> list[EpisodeKey]:
        """Those of its last start, and those of an earlier and larger one as far as it came."""
        played = [key[2:] for key in self._results if key[:2] == (player, label)]
        known: set[tuple[int, int]] = set()
        for start in reversed(self._starts_of(player, label)):
            seeds, tries = range(self._first, self._first + start["n"]), range(start["rollouts"])
            every = islice(((s, r) for s in seeds for r in tries), len(played) + _MOST_MISSING)
            own = {
                (seed, rollout) for seed, rollout in played if seed in seeds and rollout in tries
            }
            last = max(own - known, default=(-1, 0))
            known |= own | {board for board in every if not known or board <= last}
        return [(player, label, *board) for board in sorted(known)]

    def _searched(self, suite: Suite, player: str) -> list[EpisodeKey]:
        asked = []

        def result(label: str, number: int) -> Digest | None:
            asked.append((player, label, self._first + number, 0))
            return self._results.get(asked[-1])

        for search in suite.searches(self._run.description["bench"], result):
            list(search.rounds())
        return asked

    def _games(self, suite: Suite) -> list[str]:
        bench = self._run.description["bench"]
        played = (*bench["ladders"], bench["odds"]) if "ladders" in bench else suite.games
        return [game for game in suite.games if game in played]

    def _fixed_labels(self, suite: Suite, player: str) -> list[str]:
        if suite.compares_memories:
            return [label for label, entry in self._entries.items() if player in entry["players"]]
        # The built-in note-writers skip a game without a memory.
        skips = self._players[player]["kind"] == "built-in" and self.is_asked(player)
        tasks = suite.tasks(self._games(suite), None)
        return [task.label for task in tasks if not task.is_searched and (task.memory or not skips)]

    def _departures(self, suite: Suite) -> Iterator[str | None]:
        settings, games = self._settings, self._games(suite)
        due = suite.describe(games, min(settings.n or 0, MAX_N), settings.seed)
        yield difference(self._run.description["bench"], due, "bench")
        for label, setup in self.setups.items():
            memory = setup.chat["memory"] if suite.compares_memories else settings.memory
            tasks = {task.label: task for task in suite.tasks(games, memory)}
            if (task := tasks.get(label.partition(MEMORY_MARK)[0])) is None:
                yield f"{label} is no part of {suite.name}"
                continue
            own = {"memory": task.memory} if task.memory != settings.memory else {}
            due = {"scenario": task.scenario, "options": task.options, "prompts": own}
            entry = shared_keys(self._entries[label], (*due, "file"))
            yield difference(entry, due, f"scenarios.{label}")

    def _scenario(self, label: str, entry: Mapping[str, Any]) -> Scenario:
        if "file" in entry:
            about = shared_keys(entry["file"], ("format", "id", "game", "title", "description"))
            options = shared_keys(entry["file"], entry["file"].keys() - about)
            named = Scenario(entry["scenario"], about["game"], about["title"], about["description"])
            return replace(named, options=options, seed_name=about.get("id", "custom"))
        if "scenario" in entry or label in scenarios():
            return registered_scenario(entry.get("scenario", label))
        # The first release kept no scenario file, so only a board tells whether it had an id.
        own = shared_keys(entry["recipe"], entry["recipe"].keys() - self._settings.options)
        named = Scenario(label, entry["game"], label, options=own)
        for record in islice(self._run.episodes(lambda episode: episode.scenario == label), 1):
            if make(named, record["seed"], **record["options"]).board != rebuild(record).board:
                return replace(named, seed_name="custom")
        return named
