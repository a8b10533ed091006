"""Plays stored calls again, a turn at a time, and keeps what the player knew at each."""

import copy
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from phantom_gym.core.episode import Episode
from phantom_gym.core.knowledge import Knowledge
from phantom_gym.core.memory import Memory, read_memory
from phantom_gym.core.record import Call, Record, rebuild
from phantom_gym.core.results import Result
from phantom_gym.core.tools import Action
from phantom_gym.core.view import View

_LONGEST_SHORT_MEMORY = 8


class Position(NamedTuple):
    """One call, with the game around it."""

    turn: int
    """The call's turn, counted from 0."""
    call: Call
    before: Episode
    after: Episode
    view: View
    """What the turn's prompt showed."""
    knowledge: Knowledge
    """All that the player had been shown when it wrote this call."""
    earlier: tuple[Action, ...]
    """The accepted calls before it in the same reply, whose results it had yet to see."""
    recent: tuple[tuple[View, Result], ...]
    """The last few views before this reply, oldest first, each with the result that led to it.
    It is empty in a memory mode in which nothing leaves the view."""


class Replay:
    """Follows an episode from its start. `memory` says what each prompt held."""

    def __init__(self, start: Episode, memory: Memory) -> None:
        self.memory = memory
        self._episode = start.plain
        self._turn = 0
        self._seen: tuple[tuple[View, Result], ...] = ((start.view(), {}),)
        self._known = start.game.knowledge(self._seen[0][0])
        self._views_kept = max(_LONGEST_SHORT_MEMORY, start.game.memory_span)

    def take_turn(self, calls: Sequence[Call]) -> Iterator[Position]:
        """Plays one reply's calls. The next turn can be taken once all have been read."""
        recalls, known = self.memory.recalls, self._known
        view, recent = (known.recall(), ()) if recalls else (self._seen[-1][0], self._seen)
        earlier: tuple[Action, ...] = ()
        to_come = sum(call["tool"] is not None for call in calls)
        for call in calls:
            before, accepted = self._episode, None
            if call["tool"] is not None:
                to_come -= 1
                accepted = self._play(call["tool"], call, is_seen=not to_come)
            yield Position(self._turn, call, before, self._episode, view, known, earlier, recent)
            if accepted is not None and to_come:
                known, earlier = known.expecting(accepted), (*earlier, accepted)
        self._turn += 1

    def _play(self, tool: str, call: Call, is_seen: bool) -> Action | None:
        """The call, if it was accepted. The player gets no view of a call in mid-reply."""
        self._episode = self._episode.fork()
        step = self._episode.act(tool, **call["arguments"])
        view, known = self._episode.view(), self._known
        learn = known.after if is_seen or self.memory.recalls else known.after_unseen
        self._known = learn(view, step.result)
        if is_seen:
            self._seen = (*self._seen[-self._views_kept :], (view, step.result))
        return Action(step.tool, step.arguments) if step.ok else None


def memory_of(record: Record) -> Memory:
    return read_memory(record["memory"] or "full")


def replay(record: Record) -> Iterator[Position]:
    """Every call of a record, on its stored board."""
    follower = Replay(rebuild(record), memory_of(record))
    for turn in record["turns"]:
        yield from follower.take_turn(turn["calls"])


class PromptContents:
    """What a prompt still held, so that a call which fetches the rest is not called wasted.

    Notes can be in any private code, so they count as holding nothing.
    """

    def __init__(self, memory: Memory) -> None:
        self._turns_kept = None if memory.holds_everything else memory.turns_kept
        self._calls: deque[Position] = deque()

    def brought_back(self, position: Position) -> int:
        """How many facts this call tells again that its prompt had lost. It must get every call."""
        if self._turns_kept is None:
            return 0
        oldest = position.turn - self._turns_kept
        # The oldest prompt that is kept opens with the results of the reply before it.
        while self._calls and self._calls[0].turn < oldest - 1:
            self._calls.popleft()
        count = self._count(position, oldest)
        self._calls.append(position)
        return count

    def fork(self) -> "PromptContents":
        twin = copy.copy(self)
        twin._calls = self._calls.copy()
        return twin

    def _count(self, position: Position, oldest: int) -> int:
        game = position.before.game
        told = set(game.facts_recalled(position.call["result"]))
        if not told:
            return 0
        lost: set[tuple[Any, Any]] = _cells(position, in_view=False)
        for earlier in self._calls:
            call = earlier.call
            if earlier.turn >= oldest:
                lost -= _cells(earlier, in_view=True)
            if call["tool"] is not None and "error" not in call["result"]:
                lost.difference_update(game.cells_named(Action(call["tool"], call["arguments"])))
                told.difference_update(game.facts_recalled(call["result"]))
        return sum(fact.cell in lost for fact in told)


def _cells(position: Position, in_view: bool) -> set[tuple[int, int]]:
    return {fact.cell for fact in position.knowledge.live_facts() or () if fact.in_view == in_view}
