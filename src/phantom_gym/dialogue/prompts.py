"""What a model is sent: the system prompt, its tools, and each turn's results and board."""

import base64
from typing import Any, Literal, NamedTuple

from phantom_gym.core.tools import Tool
from phantom_gym.core.view import View
from phantom_gym.dialogue.parsing import Message, valid

Observation = Literal["text", "svg", "image"]

_NOTES_PARAM = {
    "type": "string",
    "description": (
        "All that you want to remember next turn. Write it once in each reply, in any one of its "
        "calls. A reply without notes leaves you with none."
    ),
}


class Answer(NamedTuple):
    """What the model is told about one call. A native call's answer has its id."""

    text: str
    call_id: str | None = None


class Prompt:
    """What is new in one turn: the answers to the last reply, the notes, and one view."""

    __slots__ = ("_answers", "_board", "_image_url", "_notes")

    def __init__(
        self, answers: tuple[Answer, ...], notes: str, view: View, observation: Observation
    ) -> None:
        self._answers = answers
        self._notes = notes
        self._image_url = _image_url(view) if observation == "image" else None
        if observation == "image":
            self._board = "The picture shows the board."
        else:
            self._board = view.svg if observation == "svg" else view.text

    @property
    def text(self) -> str:
        return paragraphs("\n".join(a.text for a in self._answers if a.text), self._tail)

    def alone(self) -> list[Message]:
        """As one user message, for a prompt that lacks the reply which it answers."""
        return [self._user(self.text)]

    def in_thread(self) -> list[Message]:
        """As it follows the reply which it answers: each native call gets a tool message."""
        if not self._answers or self._answers[0].call_id is None:
            return self.alone()
        messages: list[Message] = [
            {"role": "tool", "tool_call_id": call_id, "content": valid(text or "Done.")}
            for text, call_id in self._answers
        ]
        if self._image_url:  # Tool messages cannot carry pictures on every provider.
            return [*messages, self._user(self._tail)]
        messages[-1]["content"] += "\n\n" + valid(self._tail)
        return messages

    @property
    def _tail(self) -> str:
        return paragraphs(self._notes, self._board)

    def _user(self, text: str) -> Message:
        if self._image_url is None:
            return {"role": "user", "content": valid(text)}
        picture = {"type": "image_url", "image_url": {"url": self._image_url}}
        return {"role": "user", "content": [{"type": "text", "text": valid(text)}, picture]}


def paragraphs(*parts: str | None) -> str:
    return "\n\n".join(part for part in parts if part)


def notes_block(notes: str, limit: int) -> str:
    """The model's notes as they come back, cut to the limit."""
    warning = f"\nYour notes were cut to {limit} characters." if len(notes) > limit else ""
    return f"Your notes:\n<notes>{notes[:limit]}</notes>{warning}"


def function_tool(tool: Tool, notepad: bool) -> dict[str, Any]:
    """A tool in OpenAI's chat form."""
    schema = tool.schema
    if notepad:
        schema["properties"]["notes"] = dict(_NOTES_PARAM)
    function = {"name": tool.name, "description": tool.description, "parameters": schema}
    return {"type": "function", "function": function}


def tool_list(tools: tuple[Tool, ...]) -> str:
    """The tools in words, for a model without native tool calls."""
    lines = ["Tools (? marks an optional argument):"]
    for tool in tools:
        names = ", ".join(p.name + ("" if p.required else "?") for p in tool.params)
        lines.append(f"- {tool.name}({names}): {tool.description}")
    return "\n".join(lines)


def _image_url(view: View) -> str:
    from phantom_gym.core.png import to_png

    return "data:image/png;base64," + base64.b64encode(to_png(view.drawing())).decode()
