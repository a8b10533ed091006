"""One person's game, played through the Dialogue so that its record reads like a model's."""

import dataclasses
import hashlib
import json
import time
from typing import Any, NamedTuple

from phantom_gym.core.errors import Refusal, UsageError, unknown
from phantom_gym.core.options import plain_json
from phantom_gym.core.record import Record, board_id
from phantom_gym.core.tools import Action
from phantom_gym.dialogue.dialogue import Dialogue
from phantom_gym.dialogue.player_replies import as_reply
from phantom_gym.judging.records import finish_record

PLAYER = "human"


class GameKey(NamedTuple):
    """Names a game. A board has one first try, and after it one practice game at a time."""

    label: str
    seed: int
    is_practice: bool = False


class HumanGame:
    def __init__(self, dialogue: Dialogue, label: str) -> None:
        self._dialogue, self.label = dialogue, label
        self.memory, self.episode = dialogue.memory, dialogue.episode
        self.board_id = board_id(self.episode.game.name, self.episode.board).hex()
        self.is_practice = False
        self.started_at: float | None = None
        """None until the person starts. Nothing of the board is shown before that."""
        self.moves: list[tuple[Action | None, str]] = []
        """Each call, or None for giving up, with its notes before any cut."""
        self.draft: str | None = None
        """The notes that have been typed since the last move."""
        self.draft_time = 0
        """When they were typed, by the page's clock, since requests can overtake each other."""
        self.record: Record | None = None
        self.save_error = ""

    @classmethod
    def from_record(cls, record: Record) -> "HumanGame":
        dialogue = Dialogue.from_record(record, len(record["turns"]) + 1)
        dialogue.stop("forfeit")
        game = cls(dialogue, record.get("entry", record["scenario"]))
        game.started_at, game.record = time.monotonic(), record
        return game

    @property
    def key(self) -> GameKey:
        return GameKey(self.label, self.episode.seed, self.is_practice)

    @property
    def position(self) -> str:
        """Names what a tab shows, the same after a restart. It is made of nothing hidden."""
        episode = self.episode
        calls = [step[:2] for step in episode.steps]
        shown = {"calls": calls, "view": episode.view().text, "done": episode.done}
        return hashlib.sha256(plain_json(shown).encode()).hexdigest()[:16]

    @property
    def rules(self) -> dict[str, Any]:
        game = self.episode.game
        recipe = json.loads(plain_json(dataclasses.asdict(game.options)))
        return {"version": game.rules_version, "recipe": recipe}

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
        dialogue = self._dialogue
        if action is None:
            dialogue.stop("forfeit")
        else:
            dialogue.reply(as_reply(dialogue, action, notes, f"call_{self.episode.call_count}"))
        self.moves.append((action, notes))
        self.draft = None
        if dialogue.done:
            record = dialogue.record(credit=False)
            self.record = finish_record(
                record, player=PLAYER, entry=self.label, seconds=self._seconds()
            )

    def dump(self) -> dict[str, Any]:
        """What `restore` needs. It holds the seed and the moves, and never the board."""
        return {
            "entry": self.label,
            "seed": self.episode.seed,
            "practice": self.is_practice,
            "rules": self.rules,
            "moves": self.moves,
            "draft": self.draft,
            "seconds": self._seconds(),
        }

    def restore(self, stored: dict[str, Any]) -> None:
        self.started_at = time.monotonic() - stored["seconds"]
        for action, notes in stored["moves"]:
            self.play(action and Action(*action), notes)
        self.is_practice, self.draft = stored.get("practice", False), stored.get("draft")

    def _seconds(self) -> float:
        return 0.0 if self.started_at is None else time.monotonic() - self.started_at
