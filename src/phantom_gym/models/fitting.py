"""Fits a conversation to its provider: what it needs back, what it refuses, and its cache."""

import json
import re
from collections.abc import Collection, Mapping
from typing import Any

from phantom_gym.dialogue.parsing import Message, reply_text
from phantom_gym.dialogue.reasoning import FIELD_USED, PROVIDER_FIELDS, REASONING_FIELDS
from phantom_gym.models.error_rules import OLD_LIMIT_NAME
from phantom_gym.models.errors import FailedTry
from phantom_gym.models.routes import Route

SIGNATURES = "signatures"
SYSTEM_ROLE = "a system message"
_USER_AFTER_TOOL = "a user message after a tool message"

_REFUSED = {
    SIGNATURES: r"invalid .?signature.? in .?thinking|bound to a different conversation"
    r"|thinking.? blocks .{0,60}cannot be modified",
    _USER_AFTER_TOOL: r"role .{0,2}user.{0,2} after role .{0,2}tool",
    "max_tokens": OLD_LIMIT_NAME,
    "stream_options": r"stream_options|include_usage",
    "stream": r"(?<![a-z])stream(ing)?\b(?!\W+(true|false)\b)",
    # A field is named in quotes, or at the end of a path such as messages.2.reasoning.
    **{
        name: rf"[.'\"`]{name}\b(?!\W+(in the thinking mode|is missing))"
        for name in REASONING_FIELDS
    },
}
"""What a request can do without, and how a provider says that it refuses it."""

KNOWN_REFUSALS = {
    "mistral": {"stream_options", _USER_AFTER_TOOL},
    "bedrock": {"stream"},  # Some of its models take tools only in a plain request.
}
"""What is left out of every request to a provider."""
_TAKES_REASONING = ("cerebras", "groq")
"""These refuse `reasoning_content`, and take the same text as `reasoning`."""
_HOSTS_OF_CLAUDE = ("openrouter", "bedrock", "vertex_ai", "azure_ai")
_UNBOUND_CLAUDE = re.compile(r"claude-(3|4|[a-z]+-4)")
"""These accept thinking after a changed history, and need it back in order to go on thinking."""

_SMALLEST_WINDOW = 16_384
_WIDEST_FOR_A_REPLY = 262_144
_ROOM_FOR_A_REPLY = 8_192
_TOKENS_IN_A_PICTURE = 2_000


def refused_part(failure: FailedTry, omitted: Collection[str]) -> str | None:
    """What to leave out of the next try, if the provider names something that can be."""
    if failure.status not in (400, 422, 500, 501):
        return None
    # Only llama.cpp answers what it does not support with a 500.
    if failure.status == 500 and not re.search(r"cannot use|unsupported", failure.said, re.I):
        return None
    named = (part for part, words in _REFUSED.items() if re.search(words, failure.said, re.I))
    return next((part for part in named if part not in omitted), None)


def blames_system_role(failure: FailedTry) -> bool:
    """Whether the words are a chat template's, which some servers send with a status of 500."""
    words = r"\broles?\b|\bsystem.{0,2} (message|prompt|instruction)|alternate"
    return failure.status in (400, 422, 500) and bool(re.search(words, failure.said, re.I))


def fitted_arguments(given: Mapping[str, Any], omitted: Collection[str]) -> dict[str, Any]:
    arguments = {**given, "stream": "stream" not in omitted}
    if arguments["stream"] and "stream_options" not in omitted:
        arguments["stream_options"] = {"include_usage": True}
    if "max_tokens" in omitted and "max_tokens" in arguments:
        arguments.setdefault("max_completion_tokens", arguments.pop("max_tokens"))
    return arguments


def fitted(
    messages: list[Message], route: Route, omitted: Collection[str], keeps_history: bool
) -> list[Message]:
    """The messages as this provider takes them. The originals are not changed."""
    # Claude's thinking is signed together with every message before it.
    bound = "claude" in route.model.lower() and not _UNBOUND_CLAUDE.search(route.model)
    if SIGNATURES in omitted or (bound and not keeps_history):
        omitted = {*omitted, *REASONING_FIELDS}
    sent: list[Message] = []
    for message in _without_system(messages) if SYSTEM_ROLE in omitted else messages:
        after_tool = sent and sent[-1]["role"] == "tool"
        if message["role"] == "user" and after_tool and _USER_AFTER_TOOL in omitted:
            sent.append({"role": "assistant", "content": "(waiting for the board)"})
        is_reply = message["role"] == "assistant"
        sent.append(_with_reasoning(message, route, omitted) if is_reply else dict(message))
    return sent


def _without_system(messages: list[Message]) -> list[Message]:
    """Puts the rules at the start of the first user message."""
    rules, *rest = messages
    if rules["role"] != "system":
        return messages
    if not rest or rest[0]["role"] != "user":
        return [rules | {"role": "user"}, *rest]
    text, content = f"{rules['content']}\n\n", rest[0]["content"]
    start: Any = text if isinstance(content, str) else [{"type": "text", "text": text}]
    return [rest[0] | {"content": start + content}, *rest[1:]]


def _with_reasoning(reply: Message, route: Route, omitted: Collection[str]) -> Message:
    message = dict(reply)
    own = message.pop(PROVIDER_FIELDS, {})
    if route.provider in ("gemini", "vertex_ai") and "thought_signatures" in own:
        message[PROVIDER_FIELDS] = {"thought_signatures": own["thought_signatures"]}
    if route.provider == "deepseek":  # It wants the field on every reply, even if empty.
        message.setdefault("reasoning_content", "")
    elif route.provider in _TAKES_REASONING or own.get(FIELD_USED) == "reasoning":
        if thought := message.pop("reasoning_content", None):
            message["reasoning"] = thought
    elif route.provider in ("gemini", "vertex_ai") and not message.get("reasoning_content"):
        message.pop("reasoning_content", None)
    return {name: value for name, value in message.items() if name not in omitted}


def asks_for_caching(route: Route, model_args: Mapping[str, Any]) -> bool:
    """Whether we mark prompts for the cache: for Claude, unless the user has a say about it."""
    hosted = route.provider in _HOSTS_OF_CLAUDE and "claude" in route.model.lower()
    left_to_us = (
        model_args.get("cache_control", True) is True
        and "cache_control_injection_points" not in model_args
    )
    return left_to_us and (hosted or route.provider == "anthropic")


def mark_for_cache(messages: list[Message], keeps_history: bool) -> None:
    """Marks the end of each prefix that a later prompt will repeat. Writing any more costs extra.

    The end of the last prompt is marked again, since a mark looks back over only 20 blocks.
    """
    ends = [index for index, message in enumerate(messages[:1]) if message["role"] == "system"]
    if keeps_history:
        replies = [index for index, m in enumerate(messages) if m["role"] == "assistant"]
        ends += [*(index - 1 for index in replies[-1:]), len(messages) - 1]
    mark = {"cache_control": {"type": "ephemeral"}}
    for message in (messages[index] for index in ends):
        if isinstance(parts := message["content"], list):
            message["content"] = [*parts[:-1], parts[-1] | mark]
        else:
            message.update(mark)


def ollama_window(messages: list[Message], arguments: Mapping[str, Any], so_far: int) -> int:
    """The `num_ctx` to ask for. It only ever doubles, since each change reloads the model."""
    characters = len(json.dumps(arguments.get("tools", [])))
    characters += sum(len(reply_text(message)) for message in messages)
    if (given := arguments.get("num_ctx")) is not None:
        # An Ollama that predates `truncate` would not say so. Boards take more tokens than this.
        if characters / 4 > given:
            raise FailedTry(f"the prompt is too long for a num_ctx of {given}", 400)
        return int(given)
    for message in messages:
        characters += len(f"{message.get('tool_calls', '')}{message.get('reasoning_content', '')}")
    pictures = sum(isinstance(message["content"], list) for message in messages)
    reply = _reply_limit(arguments) or _ROOM_FOR_A_REPLY
    needed = characters // 2 + pictures * _TOKENS_IN_A_PICTURE + reply
    return max(so_far, _SMALLEST_WINDOW, 1 << needed.bit_length())


def may_widen(arguments: Mapping[str, Any], window: int) -> bool:
    """Whether Ollama's window is the only limit on a reply, and is ours to raise."""
    is_ours = "num_ctx" not in arguments and not _reply_limit(arguments)
    return is_ours and 0 < window < _WIDEST_FOR_A_REPLY


def _reply_limit(arguments: Mapping[str, Any]) -> int:
    limits = map(arguments.get, ("max_tokens", "max_completion_tokens", "num_predict"))
    return max(0, *(limit if isinstance(limit, int) else 0 for limit in limits))
