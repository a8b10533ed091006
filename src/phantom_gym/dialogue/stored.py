"""Reads a record's turns back into the parts of a dialogue.

A record keeps each prompt as one text, `shown`. Its wording may differ from today's, so it is cut
where today's has its breaks. That is needed only between messages, and so never inside notes.
"""

import copy
from itertools import chain, islice, repeat

from phantom_gym.core.errors import Unreadable
from phantom_gym.core.memory import Memory
from phantom_gym.core.record import Record, Turn
from phantom_gym.core.tools import Action
from phantom_gym.dialogue.parsing import Reply
from phantom_gym.dialogue.prompts import Prompt, paragraphs


def played_natively(record: Record) -> bool:
    """Whether the player had native tool calls. The first release's records do not say."""
    if "tool_calls" in record:
        return record["tool_calls"] == "native"
    return not any("Tools (? marks an optional" in turn["shown"] for turn in record["turns"][:1])


def split_first(shown: str, system: str, today: Prompt) -> tuple[str, Prompt]:
    """The system prompt, and the prompt that followed it."""
    if not shown.startswith(f"{system}\n\n"):
        system = shown.rsplit("\n\n", today.text.count("\n\n") + 1)[0]
    return system, today._replace(state=shown[len(system) + 2 :])


def split_later(shown: str, today: Prompt, memory: Memory) -> Prompt:
    """The prompt of a later turn, with one answer for each of today's tool messages."""
    if shown == today.text:
        return today
    if memory.notepad or not today.answers_calls:
        return today._replace(answers=(), state=shown)
    *told, state = shown.split("\n\n", _count(today.answers_text, "\n\n"))
    lines, (*others, last) = iter(paragraphs(*told).split("\n")), today.answers
    answers = [a._replace(text="\n".join(islice(lines, _count(a.text, "\n")))) for a in others]
    return today._replace(answers=(*answers, last._replace(text="\n".join(lines))), state=state)


def _count(text: str, between: str) -> int:
    return len(text.split(between)) if text else 0


def read_as_stored(reply: Reply, stored: Turn, memory: Memory) -> Reply:
    """The reply as it was read then, which a later release might read otherwise."""
    attempts = []
    today = chain(reply.attempts, repeat(reply.attempts[-1]))
    calls = stored["calls"]
    if len(calls) > len(reply.attempts) and all(c["tool"] is None for c in calls[:-1]):
        calls = calls[:-1]  # The last is the pass that a game makes after unreadable replies.
    for call, attempt in zip(calls, today, strict=False):
        if call["tool"] is not None:
            action = Action(call["tool"], copy.deepcopy(call["arguments"]))
            attempt = attempt._replace(action=action)
        elif not isinstance(attempt.action, Unreadable):
            attempt = attempt._replace(action=Unreadable("it holds no move"))
        attempts.append(attempt)
    notes_agree = memory.kept_notes(reply.notes or "") == stored["notes"]
    return reply._replace(
        attempts=tuple(attempts),
        notes=reply.notes if notes_agree else stored["notes"],
        exact=reply.exact and any(call["tool"] is not None for call in stored["calls"]),
    )
