"""Between the Dialogue's OpenAI chat form and Inspect's classes.

Inspect's own converters need the openai package, and drop the signatures of thinking blocks.
"""

import json
from typing import Any

from inspect_ai.model import (
    ChatMessage,
    ChatMessageAssistant,
    ChatMessageSystem,
    ChatMessageTool,
    ChatMessageUser,
    Content,
    ContentImage,
    ContentReasoning,
    ContentText,
    ModelUsage,
)
from inspect_ai.tool import ToolCall, ToolInfo

from phantom_gym.dialogue.parsing import Message


def inspect_tools(tools: list[dict[str, Any]]) -> list[ToolInfo]:
    return [ToolInfo.model_validate(tool["function"]) for tool in tools]


def inspect_messages(messages: list[Message]) -> list[ChatMessage]:
    converted: list[ChatMessage] = []
    functions: dict[str, str] = {}  # Some providers want the tool's name beside its result.
    for message in messages:
        role, content = message["role"], message["content"]
        if role == "system":
            converted.append(ChatMessageSystem(content=content))
        elif role == "user":
            converted.append(ChatMessageUser(content=_user_content(content)))
        elif role == "tool":
            call_id = message["tool_call_id"]
            converted.append(
                ChatMessageTool(content=content, tool_call_id=call_id, function=functions[call_id])
            )
        else:
            reply = _assistant(message)
            functions = {call.id: call.function for call in reply.tool_calls or []}
            converted.append(reply)
    return converted


def chat_reply(message: ChatMessageAssistant) -> Message:
    reply: Message = {"role": "assistant", "content": message.text}
    thoughts = [part for part in message.content if isinstance(part, ContentReasoning)]
    if thoughts:
        # The Dialogue gives these back in later prompts, as they are.
        reply["thinking_blocks"] = [part.model_dump(exclude_none=True) for part in thoughts]
        readable = (part.summary or "" if part.redacted else part.reasoning for part in thoughts)
        reply["reasoning_content"] = "\n".join(readable) or " "
    if message.tool_calls:
        reply["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.function, "arguments": _arguments(call)},
            }
            for call in message.tool_calls
        ]
    return reply


def token_usage(usage: ModelUsage | None) -> dict[str, int]:
    if usage is None:
        return {}
    cached = (usage.input_tokens_cache_read or 0) + (usage.input_tokens_cache_write or 0)
    return {"prompt_tokens": usage.input_tokens + cached, "completion_tokens": usage.output_tokens}


def _arguments(call: ToolCall) -> str:
    """Undoes Inspect's reading of faulty arguments, so that they count as they do elsewhere."""
    if call.parse_error:  # Its arguments are {}, which could be a submission.
        return call.parse_error
    if len(call.arguments) == 1:
        # Inspect makes arguments that were encoded twice the value of the first parameter.
        ((name, value),) = call.arguments.items()
        if name != "notes" and isinstance(value, str) and value.startswith("{"):
            return value
    return json.dumps(call.arguments, default=str)


def _user_content(content: str | list[dict[str, Any]]) -> str | list[Content]:
    if isinstance(content, str):
        return content
    return [
        ContentText(text=part["text"])
        if part["type"] == "text"
        else ContentImage(image=part["image_url"]["url"])
        for part in content
    ]


def _assistant(message: Message) -> ChatMessageAssistant:
    text = message["content"] or ""
    content: str | list[Content] = text
    if "thinking_blocks" in message:
        thoughts = map(ContentReasoning.model_validate, message["thinking_blocks"])
        content = [*thoughts, *([ContentText(text=text)] if text else [])]
    calls = [
        ToolCall(call["id"], call["function"]["name"], json.loads(call["function"]["arguments"]))
        for call in message.get("tool_calls", [])
    ]
    return ChatMessageAssistant(content=content, tool_calls=calls or None)
