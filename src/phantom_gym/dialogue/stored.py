"""Reads a record's turns back into the parts of a dialogue.

A record keeps each prompt as one text, `shown`. Its wording may differ from today's, so it is cut
where today's has its breaks.
"""

import copy
import itertools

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
    if shown.startswith(f"{system}\n\n"):
        stored_system = system
    else:
        stored_system = shown.rsplit("\n\n", today.text.count("\n\n") + 1)[0]
    return stored_system, today._replace(state=shown[len(stored_system) + 2 :])


def split_later(shown: str, today: Prompt) -> Prompt:
    """The prompt of a later turn, with one answer for each of today's."""
    if shown == today.text:
        return today
    told = today.answers_text
    parts = shown.split("\n\n", told.count("\n\n") + 1 if told else 0)
    lines = paragraphs(*parts[:-1]).split("\n")
    answers = []
    for answer in today.answers[:-1]:
        count = answer.text.count("\n") + 1 if answer.text else 0
        answers.append(answer._replace(text="\n".join(lines[:count])))
        del lines[:count]
    answers += [last._replace(text="\n".join(lines)) for last in today.answers[-1:]]
    return today._replace(answers=tuple(answers), state=parts[-1])


def read_as_stored(reply: Reply, stored: Turn, memory: Memory) -> Reply:
    """The reply as it was read then, which a later release might read otherwise."""
    attempts = []
    today = itertools.chain(reply.attempts, itertools.repeat(reply.attempts[-1]))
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
