"""A position as JSON text, the format that it asks for in the notes, and the grade of a reply."""

import dataclasses
import json
import re
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import groupby, repeat
from operator import attrgetter
from typing import Any, NamedTuple

from phantom_gym.core.episode import Episode
from phantom_gym.core.errors import Unreadable, UsageError, quote
from phantom_gym.core.facts import Fact
from phantom_gym.core.knowledge import Knowledge
from phantom_gym.core.memory import Memory, read_memory
from phantom_gym.core.options import plain_value
from phantom_gym.core.record import call_entry, has_todays_rules, scenario_of
from phantom_gym.core.registry import configure, make
from phantom_gym.core.tools import Action
from phantom_gym.dialogue.dialogue import Dialogue
from phantom_gym.dialogue.parsing import ReplyReader
from phantom_gym.dialogue.player_replies import as_reply
from phantom_gym.judging.credit import turn_credit

GROUP_END = re.compile(r"[;\n]")
_CELL = re.compile(r"0?([0-9]{1,4}) ?, ?0?([0-9]{1,4})")

Claim = tuple[str, tuple[str, str]]
"""A content in lower case, and the digits of its row and column."""

FORMAT = 1
"""Raised whenever a position's keys, or a built-in game's snapshot, change their meaning."""

_WHAT_TO_PASS = "Pass the column `position` of `phantom-gym dataset --positions` as it is."


def grade(position: str, reply: Any, *, finish_reason: str | None = None) -> float:
    """Grades a model's reply to one turn of a game, from 0 to 1. It needs no model or server.

    - `position` is the JSON text in a row's column `position`, as `phantom-gym dataset --positions`
      writes it.
    - `reply` is a string, an assistant message, or a list of messages whose last assistant message
      counts.
    - `finish_reason` is the provider's, as in `Dialogue.reply`. Pass `length` for a reply that was
      cut at the token limit.

    A move earns 1 + its credit: 1 if it is sound, and from 0.5 down to 0.1 if it is a
    mistake. If the prompt has facts to note down, the move is half the grade and the notes are the
    other half. A reply that is unreadable, cut, too large or refused gets 0.

    No reply raises an error. A wrong `position` raises ValueError.
    """
    if not isinstance(position, str):
        raise UsageError(f"A position is JSON text; got {quote(position)}. {_WHAT_TO_PASS}")
    turn, key = _load(position)
    try:
        played = turn.play(_last_message(reply), finish_reason)
    except Exception:  # A reply can be any object at all, and none may end a training run.
        return 0.0
    if played is None:
        return 0.0
    move = 1 + played.credit
    return move if key is None else (move + key.share(played.notes or "")) / 2


def dump_position(dialogue: Dialogue, knowledge: Knowledge, key: "NotesKey | None") -> str:
    """The position of a dialogue's next turn, if each earlier turn made one call.

    `knowledge` is all that the player has been shown.
    """
    episode, game = dialogue.episode, dialogue.episode.game
    position = {
        "format": FORMAT,
        "game": game.name,
        "rules_version": game.rules_version,
        "scenario": game.scenario.id,
        "recipe": dataclasses.asdict(game.options),
        "memory": str(dialogue.memory),
        "notes": None if key is None else key._asdict(),
    }
    snapshot = game.snapshot(episode.state, knowledge)
    if snapshot is None:
        position |= {"board": episode.board, "calls": [step[:2] for step in episode.steps]}
    else:
        position["snapshot"] = snapshot
    return json.dumps(position, separators=(",", ":"), default=plain_value)


def move_credit(episode: Episode, knowledge: Knowledge, action: Action) -> float:
    """The credit of a turn that makes this one legal move."""
    verdict, regret, _, _ = episode.game.judge(knowledge, action)
    call = call_entry(*action, {}, 0.0)
    call.update({"verdict": verdict, "regret": regret})
    return turn_credit([call])


def notes_rule(hint: str) -> str:
    """The paragraph of a prompt that states the format. `hint` is the game's own part."""
    return (
        "Write your notes as content=row,col row,col with a ; between contents, as in "
        f"a=0,3 1,2;b=2,0. {hint} Keep as many as fit of the facts that will still matter after "
        "your move. A false one counts against you."
    )


def write_notes(facts: Iterable[Fact]) -> str:
    by_content = attrgetter("content")
    groups = groupby(sorted(sorted(facts), key=by_content), by_content)
    return ";".join(
        f"{content}=" + " ".join(f"{row},{col}" for (row, col), _, _ in group)
        for content, group in groups
    )


def read_notes(notes: str) -> set[Claim]:
    """What notes claim. It forgives letter case, brackets, spaces, and line breaks for `;`."""
    claims: set[Claim] = set()
    for group in GROUP_END.split(notes):
        content, _, cells = group.rpartition("=")
        if content := content.strip().lower():
            claims.update(zip(repeat(content), _CELL.findall(cells)))
    return claims


def as_many_as_fit(facts: Sequence[Fact], memory: Memory) -> Sequence[Fact]:
    """The facts from the first on, for as long as their notes fit in the notepad."""

    def overflows(last: int) -> bool:
        notes = write_notes(facts[: last + 1])
        return memory.kept_notes(notes) != notes

    if not overflows(len(facts)):
        return facts
    return facts[: bisect_left(range(len(facts)), True, key=overflows)]


class NotesKey(NamedTuple):
    """What the notes of one turn are marked against. Its facts are in the notes' own format."""

    wanted: str
    """The facts that the prompt holds, and that are live after the reference's move."""
    fit: int
    """How many of them the reference fits in the notepad."""
    also_true: str
    """The other facts that were shown. They neither earn nor cost."""

    def share(self, notes: str) -> float:
        """The wanted facts that the notes keep, less their false ones, out of as many as fit."""
        claims = read_notes(notes)
        others = claims - read_notes(self.wanted) if claims else claims
        false = others - read_notes(self.also_true) if others else others
        return max(0, min(len(claims) - len(others), self.fit) - len(false)) / self.fit


class _Played(NamedTuple):
    """A reply of which the rules accepted a call."""

    credit: float
    notes: str | None


class _RestoredTurn:
    """The turn of a game that gives snapshots."""

    def __init__(self, position: Any, memory: Memory) -> None:
        game = configure(scenario_of(position), {})
        board, state, self._knowledge = game.restore(position["snapshot"])
        self._episode = Episode(game, board, 0, {})
        self._episode.state = state
        self._memory = memory

    def play(self, message: Any, finish_reason: str | None) -> _Played | None:
        episode = self._episode.fork()
        reply = ReplyReader(episode.game).read(message, self._memory.notepad, finish_reason)
        action = reply.attempts[0].action
        if isinstance(action, Unreadable):
            return None
        step = episode.act(action.tool, **action.arguments)
        if not step.ok:
            return None
        credit = move_credit(episode, self._knowledge, Action(step.tool, step.arguments))
        return _Played(credit, self._memory.kept_notes(reply.notes or ""))


class _ReplayedTurn:
    """The turn of any other game, reached by playing the calls before it."""

    def __init__(self, position: Any, memory: Memory) -> None:
        dialogue = Dialogue(make(scenario_of(position), board=position["board"]), str(memory))
        for number, call in enumerate(position["calls"]):
            if number >= dialogue.episode.call_count:  # Or else the dialogue played it by itself.
                dialogue.reply(as_reply(dialogue, Action(*call)))
        self._earlier = len(dialogue.credits)  # This judges them once, and not in every fork.
        self._dialogue = dialogue

    def play(self, message: Any, finish_reason: str | None) -> _Played | None:
        dialogue = self._dialogue.fork()
        dialogue.reply(message, finish_reason=finish_reason)
        turn = dialogue.turns_as_played[self._earlier]
        if all("error" in call["result"] for call in turn["calls"]):
            return None
        return _Played(dialogue.credits[self._earlier], turn["notes"])


@lru_cache(maxsize=256)  # A trainer grades a group of replies to each position.
def _load(text: str) -> tuple[_RestoredTurn | _ReplayedTurn, NotesKey | None]:
    try:
        position = json.loads(text)
        if position["format"] != FORMAT or not has_todays_rules(position):
            raise UsageError(
                f"This position has format {quote(position['format'])} and version "
                f"{quote(position['rules_version'])} of its game's rules, which this release "
                "cannot grade. Write the dataset again, or use the release that wrote it."
            )
        kind = _RestoredTurn if "snapshot" in position else _ReplayedTurn
        key = None if position["notes"] is None else NotesKey(**position["notes"])
        if key is not None and (tuple(map(type, key)) != (str, int, str) or key.fit < 1):
            raise ValueError("The key to the notes is damaged.")
        return kind(position, read_memory(position["memory"])), key
    except UsageError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        raise UsageError(f"This is not a position: {quote(text)}. {_WHAT_TO_PASS}") from None


def _last_message(reply: Any) -> str | Mapping[str, Any]:
    """The reply's last assistant message, or "" if it has none."""
    if hasattr(reply, "tolist"):  # pandas reads a Parquet file's lists of messages as arrays.
        reply = reply.tolist()
    for given in reversed(reply) if isinstance(reply, list | tuple) else [reply]:
        message = given.model_dump(exclude_none=True) if hasattr(given, "model_dump") else given
        if isinstance(message, str):
            return message
        if isinstance(message, Mapping) and message.get("role", "assistant") == "assistant":
            return message
    return ""
