"""Holds a stored run to its run.json, and plays its episodes again on newly dealt boards.

It makes no player and no memory system.
"""

import copy
import math
from collections.abc import Container, Iterator, Mapping
from dataclasses import replace
from itertools import islice, takewhile
from typing import Any, NamedTuple

from phantom_gym.core.errors import MAX_TEXT_BYTES, quote
from phantom_gym.core.memory import Own, System, read_memory
from phantom_gym.core.record import Record, calls_of, rebuild, recipe_of
from phantom_gym.core.registry import configure, make, registered_scenario, scenarios
from phantom_gym.core.scenario import Scenario
from phantom_gym.dialogue.contexts import as_messages, contexts_of
from phantom_gym.dialogue.dialogue import Dialogue
from phantom_gym.dialogue.parsing import REST_DROPPED
from phantom_gym.evaluation.plan import Setup, share_options
from phantom_gym.evaluation.players import NamedPlayer
from phantom_gym.evaluation.resuming import SHARED_SETTINGS, as_json, only, prompts_hash, start_of
from phantom_gym.evaluation.settings import RunSettings
from phantom_gym.evaluation.suite_plan import MAX_N
from phantom_gym.judging.records import finish_record
from phantom_gym.runs.digest import MEMORY_MARK, Digest, EpisodeKey, episode_key
from phantom_gym.runs.run import Run
from phantom_gym.runs.suites.suite import Suite

_EARLIER_RELEASES = ("0.1.0", "0.2.0")
_MOST_MISSING = 1000
"""Of one player on one entry, no more missing episodes are named."""

_ABSENT = object()


def has_new_parts(record: Record) -> bool:
    """Whether a record holds something that no earlier release wrote."""
    return bool(
        record.keys() & {"orders", "memory_replies", "restarted"}
        or record["usage"].keys() & {"max_tokens", "system_as_user"}
        or any(turn.keys() & {"automatic", "memory"} for turn in record["turns"])
        or isinstance(read_memory(record["memory"] or "full"), Own | System)
    )


class StoredEpisode(NamedTuple):
    """A record, with all that a worker needs to check it."""

    record: Record
    setup: Setup
    is_asked: bool
    """Whether its player was asked by requests."""
    is_person: bool
    was_begun_earlier: bool

    @property
    def is_partial(self) -> bool:
        """Whether it is an earlier release's, whose prompts and replies are not checked."""
        return self.was_begun_earlier and not has_new_parts(self.record)

    def first_difference(self) -> str | None:
        record, setup, is_asked, is_person, _ = self
        if self.is_partial:
            memory = setup.chat["memory"] if is_asked else None
            problem = memory and difference(record["memory"], memory, "memory")
            return problem or _check_calls(record, setup)
        start = setup.dialogue if is_asked or is_person else setup.following
        return _check_replies(record, setup, start(record["seed"]), is_asked)


class StoredPlan:
    """`has_new_files` says whether the records or the scorecard show this release's hand."""

    def __init__(self, run: Run, has_new_files: bool) -> None:
        self._run, about = run, run.description
        self._entries = about["scenarios"]
        self.players = {
            name: NamedPlayer(name, own["kind"], own.get("built_in", name))
            for name, own in about["players"].items()
        }
        self._results = {e.key: e for e in run.digests() if e.status != "error"}
        self.is_earlier = not (
            has_new_files
            or "starts" in about
            or about["versions"]["phantom-gym"] not in _EARLIER_RELEASES
            or any("memory" in entry for entry in self._entries.values())
            or any("source" in own or self._is_new(n) for n, own in about["players"].items())
        )
        """Whether an earlier release wrote all of it."""
        self._starts = about.get("starts") or [start_of(about, self.is_earlier)]
        self.has_earlier_start = any("earlier_release" in start for start in self._starts)
        self._settings = RunSettings.read(**only(run.settings, ("n", "rollouts", *SHARED_SETTINGS)))
        seed = self._settings.seed
        self._first = run.suite.first_seed(seed) if run.suite else seed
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

    def _is_person(self, player: str) -> bool:
        """Whether it played in the browser, where a person picks the boards."""
        return player == "human" and not self._run.suite and self.players[player].kind == "player"

    def was_begun_earlier(self, player: str, label: str) -> bool:
        starts = () if self._is_new(player) else self._starts_of(player, label)
        return any(start.get("earlier_release") for start in starts)

    def episode(self, record: Record) -> StoredEpisode:
        player, label, *_ = episode_key(record)
        who = self.players[player].reads_prompts, self._is_person(player)
        return StoredEpisode(
            record, self.setups[label], *who, self.was_begun_earlier(player, label)
        )

    def contradictions(self) -> Iterator[str | None]:
        """Where run.json disagrees with itself, with its suite or with the installed games."""
        sizes = only(self._starts[-1], ("n", "rollouts"))
        yield difference(only(self._run.settings, sizes), sizes, "settings")
        for label, setup in self.setups.items():
            entry, game = self._entries[label], configure(setup.scenario, setup.options)
            recipe = only(as_json(recipe_of(game, setup.options)), entry["recipe"])
            due = {"game": game.name, "rules_version": game.rules_version, "recipe": recipe}
            if not self.has_earlier_start:
                due["prompts_hash"] = prompts_hash(setup)
            yield difference(only(entry, due), due, f"scenarios.{label}")
        if suite := self._run.suite:
            yield from self._departures(suite)

    def episodes(self) -> Iterator[EpisodeKey]:
        """Those that must have a result. A search is followed as far as its results go."""
        suite, bench = self._run.suite, self._run.description.get("bench", {})
        for player in self.players:
            if self._is_person(player):
                yield from (key for key in self._results if key[0] == player)
            elif suite is None:
                for label, entry in self._entries.items():
                    if player in entry.get("players", self.players):
                        yield from self._boards(player, label)
            else:
                yield from self._searched(suite, player)
                for label in self._fixed_labels(suite, player):
                    boards = range(suite.boards(bench["n"]))
                    yield from ((player, label, self._first + number, 0) for number in boards)

    def _is_new(self, player: str) -> bool:
        """Whether it is of a kind that no earlier release had."""
        own = self.players[player]
        return own.kind == "agent" or (own.kind == "built-in" and own.reads_prompts)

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
        skips = self.players[player].writes_notes  # They skip a game without a memory.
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
            entry = only(self._entries[label], (*due, "file"))
            yield difference(entry, due, f"scenarios.{label}")

    def _scenario(self, label: str, entry: Mapping[str, Any]) -> Scenario:
        if "file" in entry:
            about = only(entry["file"], ("format", "id", "game", "title", "description"))
            options = only(entry["file"], entry["file"].keys() - about)
            named = Scenario(entry["scenario"], about["game"], about["title"], about["description"])
            return replace(named, options=options, seed_name=about.get("id", "custom"))
        if "scenario" in entry or label in scenarios():
            return registered_scenario(entry.get("scenario", label))
        # The first release kept no scenario file, so only a board tells whether it had an id.
        own = only(entry["recipe"], entry["recipe"].keys() - self._settings.options)
        named = Scenario(label, entry["game"], label, options=own)
        for record in islice(self._run.episodes(lambda episode: episode.scenario == label), 1):
            if make(named, record["seed"], **record["options"]).board != rebuild(record).board:
                return replace(named, seed_name="custom")
        return named


def difference(stored: Any, due: Any, path: str = "", ignored: Container[str] = ()) -> str | None:
    """The first place where two JSON values differ. The last digits vary between machines."""
    if stored == due:
        return None
    if isinstance(stored, dict) and isinstance(due, dict):
        keys = (key for key in {**due, **stored} if key not in ignored)
        parts = [(stored.get(k, _ABSENT), due.get(k, _ABSENT), f"{path}.{k}") for k in keys]
    elif isinstance(stored, list) and isinstance(due, list):
        pairs = enumerate(zip(stored, due, strict=False))
        parts = [(*pair, f"{path}[{place}]") for place, pair in pairs]
        parts.append((len(stored), len(due), f"the length of {path.lstrip('.')}"))
    elif {type(stored), type(due)} == {float} and math.isclose(stored, due, abs_tol=1e-6):
        return None
    else:
        if isinstance(stored, str) and isinstance(due, str):
            same = takewhile(lambda pair: pair[0] == pair[1], zip(stored, due, strict=False))
            start = max(0, sum(1 for _ in same) - 20)
            stored, due = stored[start:], due[start:]
        was, wanted = ("absent" if each is _ABSENT else quote(each) for each in (stored, due))
        return f"{path.lstrip('.')} is {was}, and should be {wanted}"
    return next(filter(None, (difference(*part, ignored) for part in parts)), None)


def _check_replies(record: Record, setup: Setup, dialogue: Dialogue, is_asked: bool) -> str | None:
    """Gives the replies to a new dialogue, which must come to the same record.

    A player that `is_asked` by requests cannot give up, and no other can outgrow its context.
    """
    if problem := difference(record["board"], as_json(dialogue.episode.board), "board"):
        return problem
    remembered = contexts_of(record)
    replies = [turn for turn in record["turns"] if not turn.get("automatic")]
    for turn in [*replies, None]:
        while dialogue.past.is_waiting and not dialogue.done:
            if (given := next(remembered, None)) is None:
                break
            dialogue.give(as_messages(given[1]), given[2]["found"])
        if turn is not None:
            if dialogue.past.is_waiting:
                return "it lacks what its memory system gave"
            reply = _as_sent(turn["reply"])
            dialogue.reply(reply, finish_reason=turn["finish_reason"], usage=turn["usage"])
    if not dialogue.done:
        dialogue.stop("context_overflow" if is_asked else "forfeit")
    labels: dict[str, Any] = {"player": record["player"], "rollout": record["rollout"]}
    due = as_json(finish_record(dialogue.record(credit=False), entry=setup.label, **labels))
    if is_asked and record["usage"].get("requests", 0) < len(replies):
        return "it holds more replies than requests"
    return (
        difference(record["turns"], due["turns"], "turns")
        or difference(record, due, ignored=("usage", "memory_replies", "restarted"))
        or difference(record["usage"].get("models"), due["usage"].get("models"), "usage.models")
    )


def _check_calls(record: Record, setup: Setup) -> str | None:
    """For a release that may have worded its prompts, and read replies, in other ways."""
    episode = make(setup.scenario, record["seed"], **setup.options).plain
    recipe = as_json(recipe_of(episode.game, setup.options))
    if problem := (
        difference(as_json(rebuild(record).board), as_json(episode.board), "board")
        or difference(record["recipe"], only(recipe, record["recipe"]), "recipe")
    ):
        return problem
    for number, call in enumerate(c for c in calls_of(record) if c["tool"] is not None):
        result = as_json(episode.act(str(call["tool"]), **call["arguments"]).result)
        is_refused = "error" in result and "error" in call["result"]
        problem = difference(call["result"], result, f"the result of call {number + 1}")
        if problem and not is_refused:
            return problem
    if not episode.done:
        episode.stop("context_overflow" if record["status"] == "context_overflow" else "forfeit")
    due = {"game": episode.game.name, "status": episode.status, "score": episode.outcome().score}
    return difference(only(record, due), due)


def _as_sent(reply: Any) -> Any:
    """A record holds only the start of a reply that was too long, so filler stands for the rest."""
    if isinstance(reply, str) and reply.endswith(REST_DROPPED):
        return {"content": reply.removesuffix(REST_DROPPED), "rest": " " * (MAX_TEXT_BYTES + 1)}
    return copy.deepcopy(reply)
