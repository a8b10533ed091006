"""Turns a model's reply into calls, and into a message that providers will take back."""

import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from phantom_gym.core.errors import Unreadable
from phantom_gym.core.game import AnyGame
from phantom_gym.core.replies.families import without_thinking
from phantom_gym.core.replies.form import first_notes, last_notes, read_call, tool_name
from phantom_gym.core.tools import Action
from phantom_gym.dialogue.reasoning import is_thought, reasoning_fields
from phantom_gym.dialogue.reply_size import is_oversized

Message = dict[str, Any]

MALFORMED_CALL = "malformed_call"
"""The finish reason of a reply whose tool call the provider could not parse."""

DROPPED_REPLY = "[This reply was dropped: it was over 1 MB.]"
"""What is stored in place of a reply that is too long to keep."""

REST_DROPPED = "\n[The rest of this reply was dropped: it was over 1 MB.]"

_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_-]")
_CALL_PARTS = ("tool_use", "tool_call", "function_call")
_BAD_ENDINGS = {
    "length": "it was cut off at the token limit, so be briefer",
    MALFORMED_CALL: "its tool call was malformed, so check the tool's name and arguments",
}
_OVERSIZED = "it is over 1 MB"
_QUOTE_NOTHING = (_OVERSIZED, *_BAD_ENDINGS.values())


class Attempt(NamedTuple):
    """One call in a reply: an action, or why none could be read. Native calls have an id."""

    action: Action | Unreadable
    call_id: str | None = None


class Reply(NamedTuple):
    raw: str | Message
    """As the model sent it, for the record."""
    message: Message
    """As it goes into later prompts."""
    attempts: tuple[Attempt, ...]
    notes: str | None = None
    exact: bool = False
    unplayed: tuple[Attempt, ...] = ()
    """In a sealed game, the calls after the first."""


class ReplyReader:
    """Reads a string, or an assistant message, as one game takes it."""

    def __init__(self, game: AnyGame) -> None:
        self._is_sealed = game.is_sealed
        self.form = game.reply_form.for_one_call() if game.is_sealed else game.reply_form

    def read(
        self, given: Any, notepad: bool, finish_reason: str | None = None, turn: int = 0
    ) -> Reply:
        """A sealed game plays only a reply's first call, and quotes nothing of the reply."""
        reply = self._read(given, notepad, finish_reason, turn)
        if not self._is_sealed:
            return reply
        first, *others = reply.attempts
        if isinstance(first.action, Unreadable) and str(first.action) not in _QUOTE_NOTHING:
            first = first._replace(action=Unreadable("it holds no well-formed call"))
        return reply._replace(attempts=(first,), unplayed=tuple(others))

    def _read(self, given: Any, notepad: bool, finish_reason: str | None, turn: int) -> Reply:
        if hasattr(given, "model_dump"):
            given = given.model_dump(exclude_none=True)
        raw = assistant_message(given) if isinstance(given, Mapping) else str(given or "")
        source: Message = raw if isinstance(raw, dict) else {"content": raw}
        text, calls = reply_text(raw), source.get("tool_calls") or []
        if is_oversized(raw):
            start = text[:1000] + REST_DROPPED
            dropped = {"role": "assistant", "content": utf8_safe(start)}
            return Reply(start, dropped, (Attempt(Unreadable(_OVERSIZED)),))

        # Providers refuse an assistant message with neither text nor calls.
        content = utf8_safe(text) if text.strip() else "(empty)"
        message: Message = {"role": "assistant", "content": content, **reasoning_fields(source)}
        try:
            if finish_reason in _BAD_ENDINGS:
                raise Unreadable(_BAD_ENDINGS[finish_reason])
            if len(calls) > 1 and not self.form.native_tools:
                raise Unreadable("it makes several moves, and a turn takes one")
            if calls:
                attempts, echoed, written = _read_native(calls, turn)
                message |= {"content": content if text.strip() else None, "tool_calls": echoed}
                choose = first_notes if self._is_sealed else last_notes
                return Reply(raw, message, attempts, choose(written))
            actions, notes = self.form.read(without_thinking(text.lstrip("\ufeff")), notepad)
        except Unreadable as problem:
            return Reply(raw, message, (Attempt(problem.with_traceback(None)),))
        # A provider may have moved the think block into a field of its own.
        if (thinking := source.get("reasoning_content")) and "</think>" not in text:
            text = f"<think>{thinking}</think>{text}"
        return Reply(raw, message, tuple(map(Attempt, actions)), notes, self.form.is_exact(text))


def assistant_message(given: Mapping[str, Any]) -> Message:
    """The message in OpenAI's form, which may come in LangChain's or with Anthropic's parts."""
    message, content = dict(given), given.get("content")
    invalid = given.get("invalid_tool_calls") or []
    calls = given.get("tool_calls") or given.get("function_call") or []
    calls = [*(calls if isinstance(calls, list) else [calls]), *invalid]
    if isinstance(content, list) and not calls:
        calls = [p for p in content if isinstance(p, Mapping) and p.get("type") in _CALL_PARTS]
    if "additional_kwargs" in given:  # LangChain's, which has the provider's own fields there.
        own = given["additional_kwargs"]
        refusal = {"refusal": own["refusal"]} if own.get("refusal") else {}
        message = {"role": "assistant", "content": content, **reasoning_fields(own), **refusal}
    return message | ({"tool_calls": [_as_tool_call(call) for call in calls]} if calls else {})


def _as_tool_call(call: Any) -> Any:
    if not isinstance(call, Mapping) or "function" in call or "name" not in call:
        return call
    arguments: Any = next(
        (call[name] for name in ("arguments", "args", "input") if name in call), {}
    )
    text = arguments if isinstance(arguments, str) else json.dumps(arguments, default=str)
    function = {"name": call["name"], "arguments": text}
    return {"id": call.get("id"), "type": "function", "function": function}


def reply_text(reply: str | Mapping[str, Any]) -> str:
    """The words in a reply, without its tool calls and the parts that are marked as thought."""
    content = reply if isinstance(reply, str) else reply.get("content")
    if isinstance(content, list):
        spoken = (part for part in content if not is_thought(part))
        parts = [part.get("text") if isinstance(part, Mapping) else part for part in spoken]
        return "".join(part for part in parts if isinstance(part, str))
    return "" if content is None else str(content)


def plain_reply(message: Mapping[str, Any]) -> str:
    """A reply without its thoughts, and with its tool calls written out as text."""
    functions = (call["function"] for call in message.get("tool_calls") or ())
    calls = (f'{{"tool": "{f["name"]}", "arguments": {f["arguments"]}}}' for f in functions)
    words = without_thinking(reply_text(message)).strip()
    return utf8_safe("\n".join(filter(None, [words, *calls])))


def utf8_safe(text: str) -> str:
    """Replaces lone surrogates, which JSON can carry but a UTF-8 request cannot."""
    return text.encode(errors="replace").decode()


def _read_native(
    calls: list[Any], turn: int
) -> tuple[tuple[Attempt, ...], list[Message], list[str | None]]:
    """The attempts, the calls as they go into later prompts, and each call's notes."""
    attempts: dict[str, Attempt] = {}
    echoed, notes = [], []
    for index, given in enumerate(calls):
        call = dict(given) if isinstance(given, Mapping) else {}
        function = call.get("function")
        function = function if isinstance(function, Mapping) else {}
        call_id = call.get("id")
        if not isinstance(call_id, str) or not call_id or call_id in attempts:
            call_id = f"call_{turn}_{index}"
        try:
            (action,), written = read_call(function.get("name"), function.get("arguments"))
        except Unreadable as problem:
            attempts[call_id], arguments = Attempt(problem, call_id), {}
        else:
            attempts[call_id], arguments = Attempt(action, call_id), action.arguments
            notes.append(written)
        # A malformed name or broken JSON in the history would fail every later request.
        name = _NOT_IN_A_NAME.sub("_", tool_name(str(function.get("name") or "unnamed")))[:64]
        clean = {"name": name, "arguments": json.dumps(arguments, default=str)}
        echoed.append(call | {"id": call_id, "type": "function", "function": clean})
    return tuple(attempts.values()), echoed, notes
