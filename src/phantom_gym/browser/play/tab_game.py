"""One person's game, played through the Dialogue so that its record reads like a model's."""

import time
from typing import Literal

from phantom_gym.browser.play.scorebook import PLAYER
from phantom_gym.core.errors import Refusal, UsageError, unknown
from phantom_gym.core.record import Record, board_id
from phantom_gym.core.tools import Action
from phantom_gym.dialogue.dialogue import Dialogue
from phantom_gym.dialogue.player_replies import as_reply
from phantom_gym.judging.records import finish_record

Standing = Literal["fresh", "first try", "practice", "overtaken"]
"""`fresh` has not begun. `overtaken` was a first try until another tab began on its board."""


class TabGame:
    def __init__(self, dialogue: Dialogue, label: str) -> None:
        self._dialogue = dialogue
        self.label = label
        """Of its entry in the run."""
        self.memory = dialogue.memory
        self.notes = ""
        """What the person wrote with the last call, before any cut."""
        self._began = time.monotonic()
        self.episode = dialogue.episode
        self.mark = board_id(self.episode.game.name, self.episode.board).hex()
        self.standing: Standing = "fresh"
        self.record: Record | None = None
        """The judged record, once the game is over."""
        self.fault = ""
        """Why the game could not be saved, if it could not."""

    def read(self, action: Action) -> Action:
        """The call with clean arguments. A slip in a form is no move, so it costs no step."""
        tools = self.episode.game.tools_by_name
        if action.tool not in tools:
            raise UsageError(unknown("tool", action.tool, tools))
        try:
            return Action(action.tool, tools[action.tool].read(action.arguments))
        except Refusal as refusal:
            raise UsageError(str(refusal)) from None

    def play(self, action: Action | None, notes: str = "") -> None:
        """Makes a call. None gives the game up."""
        dialogue = self._dialogue
        if action is None:
            dialogue.stop("forfeit")
        else:
            dialogue.reply(as_reply(dialogue, action, notes, f"call_{self.episode.call_count}"))
            self.notes = notes
        if dialogue.done:
            self.record = self.as_it_stands()

    def as_it_stands(self) -> Record:
        """The judged record. A game that goes on counts in it as given up."""
        dialogue = self._dialogue.fork()
        dialogue.stop("forfeit")
        seconds = time.monotonic() - self._began
        return finish_record(dialogue.record(), player=PLAYER, entry=self.label, seconds=seconds)
