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
from phantom_gym.browser.play.sitting import Sitting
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
        self._games: OrderedDict[str, Sitting] = OrderedDict()

    def start(self, tab: str, scenario: str, seed: int, level: object = None) -> Sitting:
        """Deals a board. The name is only looked up, so a page can never name a file."""
        if scenario not in self.setups:
            raise UsageError(unknown("scenario", scenario, self.setups))
        setup = at_level(self.setups[scenario], level)
        sitting = Sitting(setup.dialogue(seed), setup.label)
        self.book.admit(setup)
        if tab in self._games:
            if _is_untouched_twin(self._games[tab], sitting):
                return self.find(tab)
            self._drop(tab)
        elif len(self._games) >= self._limit:
            # The longest unused goes, but a first try under way only if nothing else can.
            self._drop(min(self._games, key=lambda name: _is_at_stake(self._games[name])))
        if self.book.has_seen(sitting.mark):
            sitting.standing = "practice"
        self._games[tab] = sitting
        if sitting.episode.game.is_ladder:
            self._begin(sitting)
        return sitting

    def find(self, tab: str) -> Sitting:
        if tab not in self._games:
            raise NoGame(
                "This game is gone: the server was restarted, or made room for newer ones. "
                "Start a new game."
            )
        self._games.move_to_end(tab)
        return self._games[tab]

    def play(self, tab: str, action: Action | None, notes: str = "") -> Sitting:
        """Makes a call, or with None gives up. After the end it changes nothing."""
        sitting = self.find(tab)
        if sitting.episode.done:
            return sitting
        action = action and sitting.read(action)
        if not sitting.episode.call_count and not sitting.episode.game.is_ladder:
            self._begin(sitting)
        sitting.play(action, notes)
        if sitting.episode.done and sitting.standing == "first try":
            self._save(sitting)
        return sitting

    def close(self) -> None:
        for tab in list(self._games):
            self._drop(tab)

    def _begin(self, sitting: Sitting) -> None:
        sitting.standing = "practice" if self.book.has_seen(sitting.mark) else "first try"
        with _writing(sitting):
            self.book.note(sitting.mark, sitting.label, sitting.episode.seed)
        for other in self._games.values():
            # What this tab finds out must not help a first try in another.
            if other is sitting or other.mark != sitting.mark:
                continue
            if _is_at_stake(other):
                self._save(other)
                other.standing = "overtaken"
            elif other.standing == "first try" and not other.episode.done:
                other.standing = "practice"

    def _drop(self, tab: str) -> None:
        sitting = self._games.pop(tab)
        if _is_at_stake(sitting):
            self._save(sitting)

    def _save(self, sitting: Sitting) -> None:
        with _writing(sitting):
            self.book.save(sitting.record or sitting.as_it_stands())


def _is_at_stake(sitting: Sitting) -> bool:
    """Whether it is a first try that has had a move, and goes on."""
    episode = sitting.episode
    return sitting.standing == "first try" and episode.call_count > 0 and not episode.done


def _is_untouched_twin(held: Sitting, dealt: Sitting) -> bool:
    """Whether dealing again would only show the tab what it shows already."""
    is_same = (held.label, held.episode.seed) == (dealt.label, dealt.episode.seed)
    return (
        is_same
        and held.standing == "first try"
        and not held.episode.call_count
        and not held.episode.done
    )


@contextmanager
def _writing(sitting: Sitting) -> Iterator[None]:
    """A full disk is told to the player, and does not end the game."""
    try:
        yield
        sitting.fault = ""
    except (OSError, UsageError) as error:
        sitting.fault = f"The run could not be written: {getattr(error, 'strerror', error)}."
        _log.warning("%s", sitting.fault)
