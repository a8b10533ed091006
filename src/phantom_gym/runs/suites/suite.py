"""What a suite is: its tasks, how they are played, and its scorecard.

A suite is frozen. A change that moves results gets a new name.
"""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Protocol

from phantom_gym.core.text import markdown_cell
from phantom_gym.core.usage import Usage
from phantom_gym.runs.digest import Digest, EpisodeKey
from phantom_gym.runs.suites.scorecard import Scorecard, scorecard_notes
from phantom_gym.runs.tables import Table

Description = Mapping[str, Any]
"""What run.json holds. Its key `bench` is what `Suite.describe` gave."""

Results = Callable[[str, int], Digest | None]
"""One player's result on a task's board, by the task's label and the board's number, if any."""


class Task(NamedTuple):
    """One entry of a suite's run."""

    label: str
    scenario: str
    options: Mapping[str, Any]
    memory: str | None
    is_searched: bool = False
    """Whether a search picks its boards. If not, every player plays `Suite.boards` of them."""


class Search(Protocol):
    """Picks one player's boards among some tasks, from its results so far."""

    def rounds(self) -> Iterator[list[tuple[str, int]]]:
        """Gives a round's boards that lack a result, and goes on if they then have one."""

    def most_left(self) -> dict[str, int]:
        """The most episodes that are left, under the label of the largest task."""

    def likely_left(self) -> dict[str, float]:
        """By label, the play that a dry run expects, in games as long as a won one."""


@dataclass(frozen=True)
class Suite(ABC):
    name: str
    hash: str
    """What `installed_hash` gives while the prompts, rules and generators are unchanged."""
    episodes: int
    """The standard `n`."""

    command: ClassVar[str]
    """The command that plays it."""
    default_players: ClassVar[tuple[str, ...]]
    stored_keys: ClassVar[tuple[str, ...]] = ("suite", "hash", "n", "first_seed")
    compares_memories: ClassVar[bool] = False
    """Whether a run can hold several memories, each as an entry of its own."""
    assumptions: ClassVar[str] = ""
    """What a dry run assumes."""

    @property
    @abstractmethod
    def games(self) -> tuple[str, ...]: ...

    @abstractmethod
    def tasks(self, games: Sequence[str], memory: str | None) -> list[Task]:
        """The entries for some of its games, under `memory` or else the suite's own."""

    def default_memories(self, player: object) -> tuple[str | None, ...]:
        """What a player plays with if no memory is named. None is the tasks' own."""
        return (None,)

    def boards(self, n: int) -> int:
        """How many boards are played of each task that is not searched."""
        return n

    def searches(self, bench: Description, results: Results) -> list[Search]:
        return []

    def describe(
        self, games: Sequence[str], n: int, seed: int, earlier: Description | None = None
    ) -> dict[str, Any]:
        """The key `bench` of run.json. `earlier` is the one that a resumed run has."""
        return {
            "suite": self.name,
            "hash": self.installed_hash,
            "n": n,
            "first_seed": self.first_seed(seed),
        }

    @abstractmethod
    def fixed_play(self) -> Iterable[Any]:
        """What a model would be sent in some fixed games, and what they would score."""

    @abstractmethod
    def scorecard(
        self,
        description: Description,
        digests: Sequence[Digest],
        unrecorded: Mapping[EpisodeKey, Usage],
    ) -> Scorecard:
        """The results so far. `unrecorded` is what the open games have used."""

    @abstractmethod
    def tables(self, card: Any) -> list[Table]:
        """The scorecard's tables, with the headline figures last."""

    @abstractmethod
    def explanation(self, card: Any) -> list[str]:
        """The sentences that say what the scorecard's figures are."""

    def markdown(self, card: Scorecard) -> str:
        *details, headlines = self.tables(card)
        prose = map(markdown_cell, [*self.explanation(card), *scorecard_notes(card)])
        parts = [headlines.markdown(level=1), *prose, *(table.markdown() for table in details)]
        return "\n\n".join(parts) + "\n"

    @cached_property
    def installed_hash(self) -> str:
        """A hash of the prompts, rules and generators, which a new option leaves as it is."""
        text = json.dumps(list(self.fixed_play()), sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:16]

    def first_seed(self, seed: int) -> int:
        """The first board's seed. The public set, seed 0, starts where `eval` and `play` do.

        Any other starts at a place of its own, beyond the seeds of training sets.
        """
        if not seed:
            return 0
        return 2**48 + int.from_bytes(hashlib.sha256(f"{self.name}/{seed}".encode()).digest()[:6])

    def departures(self, description: Description) -> Iterator[str]:
        """The ways in which a run is not the suite as it was frozen."""
        bench, settings = description["bench"], description["settings"]
        if bench["suite"] != self.name:
            yield "this release does not know its suite"
        elif bench["hash"] != self.hash:
            yield f"the prompts, rules or generators were not those of {self.name}"
        if bench["n"] != self.episodes:
            yield f"n is {bench['n']}, not {self.episodes}"
        if settings["observation"] != "text":
            yield f"the observation is {settings['observation']}, not text"
        if settings["options"]:
            yield f"it sets game options ({', '.join(settings['options'])})"
        if settings["system_prompt"]:
            yield "it adds a system prompt"
