"""Writes a row's messages in the way that a model's chat template reads them."""

import json
import os
from itertools import product
from typing import Any, NamedTuple

from phantom_gym.core.errors import UsageError, describe, quote, require_extra, unknown
from phantom_gym.dialogue.parsing import Message

CALL_FORMS = ("native", "openai", "text")
"""Tool calls whose arguments are an object, those whose arguments are JSON text, and plain text."""


class ChatStyle(NamedTuple):
    tool_calls: str
    must_alternate: bool = False
    """Whether a user's message may follow only the model's, and neither the rules nor a tool's."""
    needs_parts: bool = False

    def apply(self, messages: list[Message]) -> list[Message]:
        # Beside a picture, text goes into parts too. `datasets` reads a column that mixes strings
        # and lists as JSON, and would turn a reply written in JSON into an object.
        in_parts = self.needs_parts or any(isinstance(m["content"], list) for m in messages)
        chat: list[Message] = []
        for message in (self._message(each, in_parts) for each in messages):
            before = chat[-1]["role"] if chat and self.must_alternate else None
            if message["role"] == "user" and before in ("system", "tool"):
                last = chat.pop()
                content = last["content"] + _content("\n\n", in_parts) + message["content"]
                message = (last if before == "tool" else message) | {"content": content}
            chat.append(message)
        return chat

    def _message(self, message: Message, in_parts: bool) -> Message:
        message = message | {"content": _content(message["content"] or "", in_parts)}
        if self.tool_calls == "native" and "tool_calls" in message:
            message["tool_calls"] = [_with_object(call) for call in message["tool_calls"]]
        return message


def _content(content: Any, in_parts: bool) -> Any:
    return [{"type": "text", "text": content}] if in_parts and isinstance(content, str) else content


def _with_object(call: Message) -> Message:
    function = call["function"]
    return call | {"function": function | {"arguments": json.loads(function["arguments"])}}


def chat_style(tool_calls: str, tokenizer: Any = None) -> ChatStyle:
    """The style for this form of call, or the nearest that the tokenizer's template shows whole."""
    form = str(tool_calls).strip().lower()
    if form not in CALL_FORMS:
        raise UsageError(unknown("tool_calls", tool_calls, CALL_FORMS))
    if tokenizer is None:
        return ChatStyle(form)
    loaded = _load(tokenizer) if isinstance(tokenizer, str | os.PathLike) else tokenizer
    for choices in product(CALL_FORMS[CALL_FORMS.index(form) :], (False, True), (False, True)):
        if _loses_nothing(loaded, style := ChatStyle(*choices)):
            return style
    raise UsageError(
        "The tokenizer has no chat template that shows a conversation. Give the tokenizer of an "
        "instruction-tuned model."
    )


def _load(name: str | os.PathLike[str]) -> Any:
    require_extra("trl", "transformers")
    from transformers import AutoTokenizer

    try:
        return AutoTokenizer.from_pretrained(name)
    except (OSError, ValueError) as error:
        raise UsageError(
            f"Cannot load the tokenizer {quote(os.fspath(name))}: {describe(error)} Give a model's "
            "id on Hugging Face, or its folder."
        ) from None


def _loses_nothing(tokenizer: Any, style: ChatStyle) -> bool:
    """Whether a trial chat comes through. Many templates drop what they do not know, silently."""
    reply: Message = {"role": "assistant", "content": "MOVE_MARK"}
    result: Message = {"role": "user", "content": "RESULT_MARK"}
    if style.tool_calls != "text":
        function = {"name": "play", "arguments": '{"move": "MOVE_MARK"}'}
        call = {"id": "call00001", "type": "function", "function": function}
        reply = {"role": "assistant", "content": None, "tool_calls": [call]}
        result |= {"role": "tool", "tool_call_id": call["id"]}
    opening = [{"role": "system", "content": "RULES_MARK"}, {"role": "user", "content": "Begin."}]
    chat = style.apply([*opening, reply, result, reply])
    try:
        text = tokenizer.apply_chat_template(chat, tokenize=False)
    except Exception:  # A template is a program, and can fail in any way.
        return False
    return all(mark in text for mark in ("RULES_MARK", "MOVE_MARK", "RESULT_MARK"))
