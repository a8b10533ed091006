"""One reply with what it used, read from a provider's answer or from what a function returned."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from phantom_gym.core.errors import quote
from phantom_gym.dialogue.parsing import assistant_message, reply_text
from phantom_gym.dialogue.reasoning import FIELD_USED, PROVIDER_FIELDS, REASONING_FIELDS, is_thought
from phantom_gym.models.errors import FailedTry, Outage, playable_reason
from phantom_gym.models.prices import read_usage

Json = dict[str, Any]

TEXT_FIELDS = frozenset(
    ("content", "text", "delta", "refusal", "arguments", "partial_json", "thinking", "signature")
) | {"reasoning", "reasoning_content", "summary", "data"}
"""The fields whose text arrives in pieces."""

_THINK_BLOCK = re.compile(r"<(think|thinking)>(.*?)</\1>(.*)", re.DOTALL)


class Completion(NamedTuple):
    message: Any
    finish_reason: str | None
    usage: dict[str, Any]


def read_completion(answer: Any) -> Completion:
    """Reads what a function returned. Raises TypeError if that is no reply."""
    if isinstance(answer, str):
        return Completion(answer, None, {})
    fields = answer
    if hasattr(answer, "model_dump"):
        fields = answer.model_dump(exclude_none=True, warnings=False)
    if isinstance(fields, Mapping) and "choices" in fields:
        if not fields["choices"]:
            raise Outage("a chat completion with no choices")
        choice, usage = fields["choices"][0], read_usage(fields)
        message, reason = choice.get("message"), choice.get("finish_reason")
        native = native_reason(choice)
    else:
        message, native = fields, None
        reason, usage = _about_message(fields) if isinstance(fields, Mapping) else (None, {})
    if not _is_message(message):
        raise TypeError(
            f"the function returned {quote(answer)}, and a reply is a string, an assistant "
            "message or a chat completion"
        )
    message = assistant_message(message)
    return Completion(message, playable_reason(reason, message, usage or None, native), usage)


def native_reason(choice: Mapping[str, Any]) -> Any:
    """LiteLLM turns a finish reason that it does not know into "stop", and keeps it here."""
    return (choice.get(PROVIDER_FIELDS) or choice).get("native_finish_reason")


def _is_message(value: Any) -> bool:
    if not isinstance(value, Mapping):
        return False
    calls = value.get("tool_calls") or []
    return (
        value.get("role", "assistant") == "assistant"
        and value.get("type", "message") in ("message", "ai", "AIMessageChunk")
        and any(name in value for name in ("content", "tool_calls", "function_call", "role"))
        and isinstance(value.get("content"), str | list | None)
        and all(
            isinstance(call, Mapping) and ("function" in call or "name" in call)
            for call in (calls if isinstance(calls, list) else [calls])
        )
    )


def _about_message(message: Mapping[str, Any]) -> tuple[str | None, Json]:
    """The finish reason and the usage that LangChain and Anthropic put in the message itself."""
    about = message.get("response_metadata") or message
    reasons = (about.get(name) for name in ("finish_reason", "stop_reason", "done_reason"))
    reason, counts = next(filter(None, reasons), None), message.get("usage_metadata")
    if not counts:
        return reason, {}
    prompt, reply = (counts.get(f"{side}_token_details") or {} for side in ("input", "output"))
    usage = {
        "prompt_tokens": counts.get("input_tokens"),
        "completion_tokens": counts.get("output_tokens"),
        "cache_read_input_tokens": prompt.get("cache_read"),
        "cache_creation_input_tokens": prompt.get("cache_creation"),
        "completion_tokens_details": {"reasoning_tokens": reply.get("reasoning")},
    }
    return reason, read_usage({"usage": usage, "model": about.get("model_name")})


def chat_completion(events: list[Json]) -> Json:
    """Joins the chunks of a stream in OpenAI's form. A plain answer is a stream of one."""
    answer: Json = {}
    choice: Json = {}
    message: Json = {"role": "assistant"}
    calls: dict[Any, Json] = {}
    for event in events:
        choices = event.get("choices") or []
        answer |= {name: value for name, value in event.items() if value}
        # Groq and Moonshot have their own places for the token counts.
        for holder in (event.get("x_groq") or {}, *choices):
            answer["usage"] = event.get("usage") or holder.get("usage") or answer.get("usage")
        for piece in (piece for piece in choices if not piece.get("index")):
            choice |= {name: value for name, value in piece.items() if value}
            delta = piece.get("message") if piece.get("delta") is None else piece["delta"]
            _add_delta(message, calls, _without_parts(delta or {}))
    if not choice:
        raise FailedTry.without_reply(answer)
    reason = choice.get("finish_reason") or "stop"
    reason = "tool_calls" if calls and reason == "stop" else reason
    return answer | {"choices": [{"message": message, "finish_reason": reason}]}


def ollama_chunk(event: Json) -> Json:
    """A line of Ollama's answer, as a chunk in OpenAI's form."""
    said = event.get("message") or {}
    functions = (call["function"] for call in said.get("tool_calls") or [])
    calls = assistant_message({"tool_calls": list(functions)})["tool_calls"]
    delta = {"content": said.get("content"), "reasoning_content": said.get("thinking")}
    choice = {"delta": delta | {"tool_calls": calls}, "finish_reason": event.get("done_reason")}
    return {"choices": [choice]}


def _add_delta(message: Json, calls: dict[Any, Json], delta: Json) -> None:
    for piece in delta.pop("tool_calls", None) or []:
        index, name = piece.pop("index", None), (piece.get("function") or {}).get("name")
        call = calls.get(index)
        # Some servers give every call the same index, or none.
        is_new = piece["id"] != call.get("id") if call and piece.get("id") else index is None
        if call is None or (name and is_new):
            call = calls[index] = {"type": "function", "function": {}}
            message.setdefault("tool_calls", []).append(call)
        _merge(call, piece)
    for piece in delta.pop("reasoning_details", None) or []:
        details = message.setdefault("reasoning_details", [])
        goes_on = details and all(details[-1].get(n) == piece.get(n) for n in ("type", "index"))
        if not goes_on or "data" in piece:  # An encrypted detail arrives whole.
            details.append({})
        _merge(details[-1], piece)
    _merge(message, delta)


def _merge(whole: Json, piece: Mapping[str, Any]) -> None:
    for name, value in piece.items():
        if isinstance(value, str) and name in TEXT_FIELDS:
            text = whole.pop(name, None) or ""
            text += value  # With no other reference to it, it grows in place.
            whole[name] = text
        elif isinstance(value, dict) and isinstance(whole.get(name), dict):
            _merge(whole[name], value)
        elif isinstance(value, list) and isinstance(whole.get(name), list):
            whole[name] += value
        elif value or (value is not None and name not in whole):
            whole[name] = value


def _without_parts(message: Json) -> Json:
    """Splits content that is a list of parts, as Mistral's is, into text and reasoning."""
    if not isinstance(parts := message.get("content"), list):
        return dict(message)
    thought = _thought_in([part for part in parts if is_thought(part)])
    return message | {"content": reply_text(message), "reasoning_content": thought or None}


def _thought_in(part: Any) -> str:
    if isinstance(part, dict):
        part = [part.get(name) for name in ("text", "thinking", "reasoning", "summary")]
    if isinstance(part, list):
        return "".join(map(_thought_in, part))
    return part if isinstance(part, str) else ""


def with_one_thought(given: Mapping[str, Any]) -> Json:
    """A provider's message with its reasoning held once, as `reasoning_content`."""
    message = {name: value for name, value in given.items() if value or name != "refusal"}
    if calls := message.get("tool_calls"):
        message["tool_calls"] = [{n: part for n, part in c.items() if n != "index"} for c in calls]
        if not message.get("content"):
            message.pop("content", None)
    own = message.pop(PROVIDER_FIELDS, None) or {}
    own = {name: value for name, value in own.items() if value and name not in REASONING_FIELDS}
    if (thought := message.pop("reasoning", None)) and not message.get("reasoning_content"):
        message["reasoning_content"], own[FIELD_USED] = thought, "reasoning"
    if "reasoning_content" not in message and (block := _THINK_BLOCK.match(reply_text(message))):
        message |= {"reasoning_content": block[2], "content": block[3]}
    return message | ({PROVIDER_FIELDS: own} if own else {})
