"""The games in memory, one for each browser tab, and the rule of which of them are saved.

Only the first try at a board is saved, and it always is: one that is left counts as given up.
Otherwise a person's mean would hold just the games that went well.

A try begins with its first move, since until then a second look shows nothing more. On a ladder it
begins with the deal, since the first view is what must be remembered.
"""

import logging
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from phantom_gym.browser.play.levels import at_level
from phantom_gym.browser.play.scorebook import Scorebook
from phantom_gym.browser.play.tab_game import TabGame
from phantom_gym.core.errors import UsageError, unknown
from phantom_gym.core.tools import Action
from phantom_gym.evaluation.plan import Setup

MAX_GAMES = 128

_log = logging.getLogger(__name__)


class NoGame(UsageError):
    """The tab has no game, or not any more."""


class Tabs:
    def __init__(self, setups: Sequence[Setup], book: Scorebook, limit: int = MAX_GAMES) -> None:
        self.setups = {setup.scenario.id: setup for setup in setups}
        self.book = book
        self._limit = limit
        self._games: OrderedDict[str, TabGame] = OrderedDict()

    def start(self, tab: str, scenario: str, seed: int, level: object = None) -> TabGame:
        """Deals a board. The name is only looked up, so a page can never name a file."""
        if scenario not in self.setups:
            raise UsageError(unknown("scenario", scenario, self.setups))
        setup = at_level(self.setups[scenario], level)
        tab_game = TabGame(setup.dialogue(seed), setup.label)
        self.book.admit(setup)
        if tab in self._games:
            if _is_untouched_twin(self._games[tab], tab_game):
                return self.find(tab)
            self._drop(tab)
        elif len(self._games) >= self._limit:
            # The longest unused goes, but a first try under way only if nothing else can.
            self._drop(min(self._games, key=lambda name: _is_at_stake(self._games[name])))
        if self.book.has_seen(tab_game.mark):
            tab_game.standing = "practice"
        self._games[tab] = tab_game
        if tab_game.episode.game.is_ladder:
            self._begin(tab_game)
        return tab_game

    def find(self, tab: str) -> TabGame:
        if tab not in self._games:
            raise NoGame(
                "This game is gone: the server was restarted, or made room for newer ones. "
                "Start a new game."
            )
        self._games.move_to_end(tab)
        return self._games[tab]

    def play(self, tab: str, action: Action | None, notes: str = "") -> TabGame:
        """Makes a call, or with None gives up. After the end it changes nothing."""
        tab_game = self.find(tab)
        if tab_game.episode.done:
            return tab_game
        action = action and tab_game.read(action)
        if not tab_game.episode.call_count and not tab_game.episode.game.is_ladder:
            self._begin(tab_game)
        tab_game.play(action, notes)
        if tab_game.episode.done and tab_game.standing == "first try":
            self._save(tab_game)
        return tab_game

    def close(self) -> None:
        for tab in list(self._games):
            self._drop(tab)

    def _begin(self, tab_game: TabGame) -> None:
        tab_game.standing = "practice" if self.book.has_seen(tab_game.mark) else "first try"
        with _writing(tab_game):
            self.book.note(tab_game.mark, tab_game.label, tab_game.episode.seed)
        for other in self._games.values():
            # What this tab finds out must not help a first try in another.
            if other is tab_game or other.mark != tab_game.mark:
                continue
            if _is_at_stake(other):
                self._save(other)
                other.standing = "overtaken"
            elif other.standing == "first try" and not other.episode.done:
                other.standing = "practice"

    def _drop(self, tab: str) -> None:
        tab_game = self._games.pop(tab)
        if _is_at_stake(tab_game):
            self._save(tab_game)

    def _save(self, tab_game: TabGame) -> None:
        with _writing(tab_game):
            self.book.save(tab_game.record or tab_game.as_it_stands())


def _is_at_stake(tab_game: TabGame) -> bool:
    """Whether it is a first try that has had a move, and goes on."""
    episode = tab_game.episode
    return tab_game.standing == "first try" and episode.call_count > 0 and not episode.done


def _is_untouched_twin(held: TabGame, dealt: TabGame) -> bool:
    """Whether dealing again would only show the tab what it shows already."""
    is_same = (held.label, held.episode.seed) == (dealt.label, dealt.episode.seed)
    return (
        is_same
        and held.standing == "first try"
        and not held.episode.call_count
        and not held.episode.done
    )


@contextmanager
def _writing(tab_game: TabGame) -> Iterator[None]:
    """A full disk is told to the player, and does not end the game."""
    try:
        yield
        tab_game.fault = ""
    except (OSError, UsageError) as error:
        tab_game.fault = f"The run could not be written: {getattr(error, 'strerror', error)}."
        _log.warning("%s", tab_game.fault)
