"""The memory of one episode: it is told each turn, and gives the past that a prompt holds."""

import copy
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple, Self

from phantom_gym.core.episode import Episode
from phantom_gym.core.memory import Memory, Own
from phantom_gym.core.record import Remembered
from phantom_gym.core.results import Step
from phantom_gym.core.view import View
from phantom_gym.dialogue.contexts import apply_change, as_lines, as_messages, change_between
from phantom_gym.dialogue.parsing import Message, plain_reply, utf8_safe
from phantom_gym.dialogue.prompts import Prompt, paragraphs


class Exchange(NamedTuple):
    """A prompt and its reply. A turn that played itself has no reply."""

    prompt: Prompt
    message: Message | None


class Cue(NamedTuple):
    """What a memory system is told, and asked, before a turn."""

    added: list[Message]
    """The turn that has just ended. It is empty before the first."""
    queries: Sequence[str] | None
    """None once the game is over, when no prompt follows."""
    turn: int
    """The turn that it is for, counted from 1."""


class Past:
    """Keeps what a mode allows: earlier turns, notes, or all that was shown, drawn on the view."""

    is_waiting = False
    """Whether the next prompt lacks what a memory system has yet to give."""
    given: Remembered | None = None
    """What a system gave for the next turn, as its record will hold it. None if it is a retry."""

    def __init__(self, mode: Memory, episode: Episode) -> None:
        self.mode = mode
        self.exchanges: list[Exchange] = []
        self.notes = ""
        """The notes as the player last wrote them, before any cut."""
        self._knowledge = episode.game.knowledge(episode.view()) if mode.recalls else None

    def see(self, episode: Episode, step: Step) -> None:
        """Takes in a call that has just been played."""
        if self._knowledge is not None:
            self._knowledge = self._knowledge.after(episode.view(), step.result)

    def expect(self, episode: Episode, prompt: Prompt, turn: int) -> None:
        """Takes in the next turn's prompt."""

    def view(self, episode: Episode) -> View:
        return episode.view() if self._knowledge is None else self._knowledge.recall()

    @property
    def grows(self) -> bool:
        """Whether a prompt mostly begins with the whole of the last, which is worth caching."""
        return self.mode.turns_kept is None

    def held(self) -> list[Exchange]:
        kept = self.mode.turns_kept
        return self.exchanges if kept is None else self.exchanges[-kept:] if kept else []

    def messages(self, rules: Message, prompt: Prompt) -> list[Message]:
        if isinstance(self.mode, Own) and self.exchanges:
            return prompt.in_thread()
        past = self.held()
        first, *later = [*(exchange.prompt for exchange in past), prompt]
        messages = [rules, *first.alone()]
        for (_, reply), answered in zip(past, later, strict=True):
            messages += [dict(reply), *answered.in_thread()] if reply else answered.alone()
        return _joined(messages)

    def fork(self) -> Self:
        twin = copy.copy(self)
        twin.exchanges = list(self.exchanges)
        return twin


class SystemsPast(Past):
    """Holds what a memory system gave. It calls none: whoever runs the system answers its cues."""

    def __init__(self, mode: Memory, episode: Episode) -> None:
        super().__init__(mode, episode)
        self.cues: list[Cue] = []
        self._lines: list[str] = []
        self._found: list[list[str]] = []
        self._first_try: Prompt | None = None
        self._has_moved = False

    def see(self, episode: Episode, step: Step) -> None:
        self._has_moved |= step.ok

    def expect(self, episode: Episode, prompt: Prompt, turn: int) -> None:
        first, self.given = self._first_try, None
        if first and first.state == prompt.state and not (self._has_moved or episode.done):
            return  # The player tries the same turn again, which the system gets only once.
        added = [] if first is None else [{"role": "user", "content": utf8_safe(first.text)}]
        if self.exchanges and (reply := self.exchanges[-1].message):
            added.append({"role": "assistant", "content": plain_reply(reply)})
        queries = None if episode.done else episode.game.queries(episode.view())
        self.cues.append(Cue(added, queries, turn))
        self._first_try, self._has_moved, self.is_waiting = prompt, False, not episode.done

    @property
    def grows(self) -> bool:
        return not self._found

    def give(self, context: Sequence[Message], found: list[list[str]]) -> None:
        lines = as_lines(context)
        self.restore({"context": change_between(self._lines, lines), "found": found})

    def restore(self, given: Remembered) -> None:
        self._lines = apply_change(self._lines, given["context"])
        self._found, self.given, self.is_waiting = given["found"], given, False

    def messages(self, rules: Message, prompt: Prompt) -> list[Message]:
        results = (
            paragraphs(f"Search {number} of your memory found:", "\n".join(texts) or "Nothing.")
            for number, texts in enumerate(self._found, 1)
        )
        found = [{"role": "user", "content": paragraphs(*results)}] if self._found else []
        return _joined([rules, *as_messages(self._lines), *found, *prompt.alone()])

    def fork(self) -> Self:
        twin = super().fork()
        twin.cues = list(self.cues)
        return twin


def _joined(messages: list[Message]) -> list[Message]:
    """Joins each run of texts of one speaker, since many chat templates refuse two in a row."""

    def speaker(message: Message) -> object:
        is_text = len(message) == 2 and isinstance(message["content"], str)
        return message["role"] if is_text else id(message)

    runs = (list(run) for _, run in groupby(messages, speaker))
    return [
        run[0] | {"content": paragraphs(*(each["content"] for each in run))} if run[1:] else run[0]
        for run in runs
    ]
