"""Follows the views of a dialogue, which may play several turns for one reply."""

from collections.abc import Iterator

from phantom_gym.core.results import Result
from phantom_gym.core.view import View
from phantom_gym.dialogue.dialogue import Dialogue


class Follower:
    """Plays each of the dialogue's calls again, since its episode shows only the latest view."""

    def __init__(self, dialogue: Dialogue) -> None:
        self._ahead = dialogue.episode.plain
        self._behind = self._ahead.restarted()
        self.opening = self._behind.view()

    def news(self) -> Iterator[tuple[View, Result]]:
        """Yields each view that it has not yet given, with the result that led to it."""
        for tool, arguments, result, _, _ in self._ahead.steps_after(self._behind.call_count):
            self._behind.act(tool, **arguments)
            yield self._behind.view(), result
