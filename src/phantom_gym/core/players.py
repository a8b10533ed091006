"""The Player protocol, the built-in players, and `play`."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from itertools import chain, zip_longest
from random import Random
from typing import Any, Protocol, runtime_checkable

from phantom_gym.core.episode import Episode
from phantom_gym.core.errors import UsageError, quote, unknown
from phantom_gym.core.knowledge import Knowledge
from phantom_gym.core.registry import game_class
from phantom_gym.core.results import Outcome, Result
from phantom_gym.core.tools import Action, Tool
from phantom_gym.core.view import View

Seed = int | str


@runtime_checkable
class Player(Protocol):
    """What `play` and `evaluate` need of a player: any object with these two methods will do.

    A player gets the briefing, views and results, and never the episode or its board.
    """

    def begin(self, briefing: str, tools: Sequence[Tool]) -> None:
        """Starts a new episode, with its rules as `briefing` and the `tools` that can be called."""

    def act(self, view: View, result: Result | None) -> tuple[str, dict[str, Any]] | None:
        """Returns the next call as a tool's name and its arguments, or None to give up.

        `view` is what the player sees now. `result` is the last call's, or None before the first.
        """


class Reference:
    """Plays soundly, with a perfect memory. Each of the other built-in players adds one fault.

    Its memory is kept apart from its choice of move, so that each can be examined.
    """

    knowledge: Knowledge | None = None
    """What it carries into the next turn."""

    def begin(self, briefing: str, tools: Sequence[Tool]) -> None:
        self.knowledge = None

    def take_in(self, view: View, result: Result | None) -> Knowledge:
        """Reads a turn's view, and gives all that the player then has to go on."""
        held = self.knowledge
        self.knowledge = _glance(view) if held is None else held.after(view, result or {})
        return self.knowledge

    def choose(self, knowledge: Knowledge, view: View) -> Action:
        """Its move with this knowledge. It leaves the player's memory as it is."""
        return game_class(view.game).best_action(knowledge)

    def act(self, view: View, result: Result | None) -> Action:
        return self.choose(self.take_in(view, result), view)


class Forgetful(Reference):
    """Remembers only the last few views."""

    _recent: Sequence[tuple[View, Result | None]] = ()

    def take_in(self, view: View, result: Result | None) -> Knowledge:
        earlier = () if self.knowledge is None else self._recent
        self._recent = [*earlier, (view, result)][-1 - game_class(view.game).memory_span :]
        self.knowledge = None
        for seen, told in self._recent:
            knowledge = super().take_in(seen, told)
        return knowledge


class ShortSpan(Reference):
    """Holds at most `size` facts from one turn to the next.

    In a game that gives no facts, it forgets everything once it knows more cells than that.
    """

    def __init__(self, size: int) -> None:
        self.size = size

    def take_in(self, view: View, result: Result | None) -> Knowledge:
        knowledge = super().take_in(view, result)
        if (facts := knowledge.live_facts()) is not None:
            self.knowledge = knowledge.with_only(facts[: self.size])
        elif not self.size or _cells_out_of_view(knowledge, view) > self.size:
            self.knowledge, knowledge = None, _glance(view)
        return knowledge


class Sloppy(Reference):
    """Moves at random with probability `chance`."""

    def __init__(self, chance: float, seed: Seed) -> None:
        self.chance, self._rng = chance, Random(f"sloppy/{seed}")

    def choose(self, knowledge: Knowledge, view: View) -> Action:
        if self._rng.random() < self.chance:
            return game_class(view.game).random_action(view, self._rng)
        return super().choose(knowledge, view)


class RandomPlayer(Reference):
    """Remembers nothing, and takes legal actions at random."""

    def __init__(self, seed: Seed) -> None:
        self._rng = Random(f"random/{seed}")

    def take_in(self, view: View, result: Result | None) -> Knowledge:
        return _glance(view)

    def choose(self, knowledge: Knowledge, view: View) -> Action:
        return self.act(view, None)

    def act(self, view: View, result: Result | None) -> Action:
        return game_class(view.game).random_action(view, self._rng)


def _glance(view: View) -> Knowledge:
    return game_class(view.game).knowledge(view)


def _cells_out_of_view(knowledge: Knowledge, view: View) -> int:
    known, shown = (chain(*each.data.get("cells", ())) for each in (knowledge.recall(), view))
    return sum(one != other for one, other in zip_longest(known, shown))


DEFAULT_PLAYERS: dict[str, Callable[[Seed], Reference]] = {
    "reference": lambda seed: Reference(),
    "forgetful": lambda seed: Forgetful(),
    "random": RandomPlayer,
}
"""The players that a run plays when none is named."""

NOTE_WRITERS = {
    "notes:plain": "owl: (0,1) (2,3)",
    "notes:compact": "a letter a tile, or hexadecimal",
    "notes:dense": "one number in base 94",
}
"""Flawless players of the ladders that read only their prompt, and how each writes its notes."""

EXACT = "exact"
PROMPT_READERS = (*NOTE_WRITERS, EXACT)
BUILT_IN_PLAYERS = (*DEFAULT_PLAYERS, "span:N", "sloppy:P", *PROMPT_READERS)
MAX_SPAN = 1_000_000


def built_in_name(text: str) -> str | None:
    """A built-in player's name in its one spelling, or None if the text names no such player.

    Raises UsageError for `span` or `sloppy` with a wrong number.
    """
    name = text.strip().lower()
    kind, _, number = (part.strip() for part in name.partition(":"))
    if kind == "span":
        if re.fullmatch("[0-9]{1,7}", number) and int(number) <= MAX_SPAN:
            return f"span:{int(number)}"
        raise UsageError(
            f"span:N takes a whole number of facts from 0 to {MAX_SPAN}, as in span:16; "
            f"got {quote(text)}."
        )
    if kind == "sloppy":
        with suppress(ValueError):
            if 0 <= (chance := float(number)) <= 1:
                return f"sloppy:{abs(chance)}".removesuffix(".0")
        raise UsageError(
            f"sloppy:P takes a probability from 0 to 1, as in sloppy:0.1; got {quote(text)}."
        )
    if kind == "notes":
        if f"notes:{number}" not in NOTE_WRITERS:
            raise UsageError(unknown("note-writer", text, NOTE_WRITERS))
        return f"notes:{number}"
    return name if name in (*DEFAULT_PLAYERS, EXACT) else None


def note_writer(name: str) -> Callable[..., str]:
    """One of NOTE_WRITERS, as a function of messages and tools."""
    return partial(import_module("phantom_gym.games.note_writers").reply, name.partition(":")[2])


def exact_module() -> Any:
    """The player `exact`, with `reply`, `summarise` and `has_sentences`."""
    return import_module("phantom_gym.games.night_depot.exact")


def player(name: str, seed: int = 0) -> Player:
    """Returns the built-in player called `name`, which can play any game.

    `reference` plays soundly with a perfect memory. `forgetful` plays like it, but remembers only
    the last few views, and `span:N` at most N facts. `random` makes random legal moves. `sloppy:P`
    is the reference, but moves at random with probability P. `seed` seeds the random moves. An
    unknown name raises a ValueError.
    """
    return built_in(name, seed)


def built_in(name: str, seed: Seed) -> Reference:
    found = built_in_name(str(name))
    if found is None:
        raise UsageError(unknown("player", name, BUILT_IN_PLAYERS))
    if found in PROMPT_READERS:
        raise UsageError(f"{found} reads prompts, so it plays only in a run.")
    kind, _, number = found.partition(":")
    if kind == "span":
        return ShortSpan(int(number))
    return Sloppy(float(number), seed) if kind == "sloppy" else DEFAULT_PLAYERS[kind](seed)


def own_copy(value: Any) -> Any:
    """A copy of a result for a player, whose edits must not reach the episode's own."""
    if isinstance(value, dict):
        return {key: own_copy(member) for key, member in value.items()}
    return [own_copy(member) for member in value] if isinstance(value, list) else value


def play(episode: Episode, player: Player) -> Outcome:
    """Lets `player` play `episode` from where it stands to its end, and returns the `Outcome`."""
    player.begin(episode.briefing, episode.tools)
    result = None
    while not episode.done:
        action = player.act(episode.view(), result)
        if action is None:
            episode.stop("forfeit")
        else:
            tool, arguments = action
            result = own_copy(episode.act(tool, **arguments).result)
    return episode.outcome()
