"""The Player protocol, the built-in players, and `play`."""

from collections import deque
from collections.abc import Callable, Sequence
from random import Random
from typing import Any, Protocol, runtime_checkable

from phantom_gym.core.episode import Episode
from phantom_gym.core.errors import UsageError, unknown
from phantom_gym.core.knowledge import Knowledge
from phantom_gym.core.registry import game_class
from phantom_gym.core.results import Outcome, Result
from phantom_gym.core.tools import Action, Tool
from phantom_gym.core.view import View


@runtime_checkable
class Player(Protocol):
    """Plays from the briefing, views and results. It never gets the episode or its board."""

    def begin(self, briefing: str, tools: Sequence[Tool]) -> None:
        """A new episode starts: forget the last one."""

    def act(self, view: View, result: Result | None) -> tuple[str, dict[str, Any]] | None:
        """The next tool and its arguments, or None to give up. `result` is the last call's."""


class Reference:
    """Plays soundly, with a perfect memory."""

    def __init__(self) -> None:
        self.knowledge: Knowledge | None = None

    def begin(self, briefing: str, tools: Sequence[Tool]) -> None:
        self.knowledge = None

    def act(self, view: View, result: Result | None) -> Action:
        game = game_class(view.game)
        known = self.knowledge
        self.knowledge = game.knowledge(view) if known is None else known.after(view, result or {})
        return game.best_action(self.knowledge)


class Forgetful:
    """The reference, remembering only the last few views."""

    def __init__(self) -> None:
        self._recent: deque[tuple[View, Result]] = deque()

    def begin(self, briefing: str, tools: Sequence[Tool]) -> None:
        self._recent.clear()

    def act(self, view: View, result: Result | None) -> Action:
        game = game_class(view.game)
        self._recent.append((view, result or {}))
        if len(self._recent) > game.memory_span + 1:
            self._recent.popleft()
        (oldest, _), *later = self._recent
        knowledge = game.knowledge(oldest)
        for seen, told in later:
            knowledge = knowledge.after(seen, told)
        return game.best_action(knowledge)


class RandomPlayer:
    """Takes legal actions at random."""

    def __init__(self, seed: int) -> None:
        self._rng = Random(f"random/{seed}")

    def begin(self, briefing: str, tools: Sequence[Tool]) -> None:
        pass

    def act(self, view: View, result: Result | None) -> Action:
        return game_class(view.game).random_action(view, self._rng)


BUILT_IN_PLAYERS: dict[str, Callable[[int], Player]] = {
    "reference": lambda seed: Reference(),
    "forgetful": lambda seed: Forgetful(),
    "random": RandomPlayer,
}


def player(name: str, seed: int = 0) -> Player:
    """A built-in player for any game: `reference`, `forgetful` or `random`."""
    build = BUILT_IN_PLAYERS.get(str(name).strip().lower())
    if build is None:
        raise UsageError(unknown("player", name, BUILT_IN_PLAYERS))
    return build(seed)


def own_copy(value: Any) -> Any:
    """A copy of a result for a player, whose edits must not reach the episode's own."""
    if isinstance(value, dict):
        return {key: own_copy(member) for key, member in value.items()}
    return [own_copy(member) for member in value] if isinstance(value, list) else value


def play(episode: Episode, player: Player) -> Outcome:
    """Lets the player play the episode to its end."""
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
