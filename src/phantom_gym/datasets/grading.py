"""A position as JSON text, the format that it asks for in the notes, and the grade of a reply."""

import dataclasses
import json
import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache, partial
from itertools import groupby, repeat
from operator import attrgetter
from typing import Any, NamedTuple

from phantom_gym.core.episode import Episode
from phantom_gym.core.errors import Unreadable, UsageError, quote
from phantom_gym.core.facts import Fact, SummaryForm
from phantom_gym.core.game import AnyGame
from phantom_gym.core.knowledge import Knowledge
from phantom_gym.core.memory import Memory, read_memory
from phantom_gym.core.options import plain_value
from phantom_gym.core.record import call_entry, has_todays_rules, scenario_of
from phantom_gym.core.registry import configure, game_class, make
from phantom_gym.core.replies.families import without_thinking
from phantom_gym.core.tools import Action
from phantom_gym.dialogue.dialogue import Dialogue
from phantom_gym.dialogue.parsing import MALFORMED_CALL, ReplyReader, reply_text
from phantom_gym.dialogue.player_replies import as_reply
from phantom_gym.dialogue.reply_size import is_oversized
from phantom_gym.judging.credit import turn_credit

GROUP_END = re.compile(r"[;\n]")
_CELL = re.compile(r"0?([0-9]{1,4}) ?, ?0?([0-9]{1,4})")

Claim = tuple[str, tuple[str, str]]
"""A content in lower case, and the digits of its row and column."""

_Said = str | Mapping[str, Any]
Grader = Callable[[_Said], float]
_Play = Callable[[_Said], tuple[float, str | None] | None]
"""Gives a reply's credit and notes, or None if the rules accept none of its calls."""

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
    other half. A summary earns the share of the live facts that it keeps, less its false ones. A
    reply that is unreadable, cut, too large or refused gets 0.

    No reply raises an error. A wrong `position` raises ValueError.
    """
    if not isinstance(position, str):
        raise UsageError(f"A position is JSON text; got {quote(position)}. {_WHAT_TO_PASS}")
    grader = _grader(position)
    if finish_reason in ("length", MALFORMED_CALL):
        return 0.0
    try:
        return grader(_last_message(reply))
    except Exception:  # A reply can be any object at all, and none may end a training run.
        return 0.0


def dump_position(game: AnyGame, task: Mapping[str, Any]) -> str:
    position = {
        "format": FORMAT,
        "game": game.name,
        "rules_version": game.rules_version,
        "scenario": game.scenario.id,
        "recipe": dataclasses.asdict(game.options),
    }
    return json.dumps({**position, **task}, separators=(",", ":"), default=plain_value)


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


class SummaryKey(NamedTuple):
    """What a summary is marked against. Its facts are in the game's `summary_form`."""

    wanted: str
    """The live facts that follow from the prompt."""
    allowed: str
    """Those that follow from it but are false, or are true but do not follow. They are neutral."""
    tokens: int
    """Only this much of a summary is read."""

    def share(self, form: SummaryForm, reply: _Said) -> float:
        if is_oversized(reply):
            return 0.0
        text = without_thinking(reply_text(reply)).strip().encode(errors="replace")
        kept = text[: 4 * self.tokens].decode(errors="ignore")
        return form.share(kept, self.wanted, self.allowed)


def _summary_grader(position: Any) -> Grader:
    key, form = SummaryKey(**position["summary"]), game_class(position["game"]).summary_form
    if form is None or key.share(form, key.wanted) != 1:
        raise ValueError("The key to the summary is damaged.")
    return partial(key.share, form)


def _turn_grader(position: Any) -> Grader:
    key = None if position["notes"] is None else NotesKey(**position["notes"])
    if key is not None and (tuple(map(type, key)) != (str, int, str) or key.fit < 1):
        raise ValueError("The key to the notes is damaged.")
    play = (_restored if "snapshot" in position else _replayed)(position)

    def grader(reply: _Said) -> float:
        if (played := play(reply)) is None:
            return 0.0
        credit, notes = played
        return 1 + credit if key is None else (1 + credit + key.share(notes or "")) / 2

    return grader


def _restored(position: Any) -> _Play:
    """The turn of a game that gives snapshots."""
    game, memory = configure(scenario_of(position), {}), read_memory(position["memory"])
    board, state, knowledge = game.restore(position["snapshot"])
    start = Episode(game, board, 0, {})
    start.state = state

    def play(message: _Said) -> tuple[float, str | None] | None:
        reply = ReplyReader(game).read(message, memory.notepad)
        action = reply.attempts[0].action
        if isinstance(action, Unreadable):
            return None
        step = start.fork().act(action.tool, **action.arguments)
        if not step.ok:
            return None
        credit = move_credit(start, knowledge, Action(step.tool, step.arguments))
        return credit, memory.kept_notes(reply.notes or "")

    return play


def _replayed(position: Any) -> _Play:
    """The turn of any other game, reached by playing the calls before it."""
    start = Dialogue(make(scenario_of(position), board=position["board"]), position["memory"])
    for number, call in enumerate(position["calls"]):
        if number >= start.episode.call_count:  # Or else the dialogue played it by itself.
            start.reply(as_reply(start, Action(*call)))
    earlier = len(start.credits)  # This judges them once, and not in every fork.

    def play(message: _Said) -> tuple[float, str | None] | None:
        dialogue = start.fork()
        dialogue.reply(message)
        turn = dialogue.turns_as_played[earlier]
        if all("error" in call["result"] for call in turn["calls"]):
            return None
        return dialogue.credits[earlier], turn["notes"]

    return play


@lru_cache(maxsize=256)  # A trainer grades a group of replies to each position.
def _grader(text: str) -> Grader:
    try:
        position = json.loads(text)
        if position["format"] != FORMAT or not has_todays_rules(position):
            raise UsageError(
                f"This position has format {quote(position['format'])} and version "
                f"{quote(position['rules_version'])} of its game's rules, which this release "
                "cannot grade. Write the dataset again, or use the release that wrote it."
            )
        return (_summary_grader if "summary" in position else _turn_grader)(position)
    except UsageError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError):
        raise UsageError(f"This is not a position: {quote(text)}. {_WHAT_TO_PASS}") from None


def _last_message(reply: Any) -> _Said:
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
