"""What a model is sent: the system prompt, its tools, and each turn's results and board."""

import base64
from typing import Any, Literal, NamedTuple

from phantom_gym.core.tools import Tool
from phantom_gym.core.view import View
from phantom_gym.dialogue.parsing import Message, utf8_safe

Observation = Literal["text", "svg", "image"]

_NOTES_IN_ANY_CALL = (
    "All that you want to remember next turn. Write it once in each reply, in any one of its "
    "calls. A reply without notes leaves you with none."
)
_NOTES_IN_THE_CALL = "All that you want to remember next turn. Without it you will have no notes."


class Answer(NamedTuple):
    """What the model is told about one call. A native call's answer has its id."""

    text: str
    call_id: str | None = None
    if_silent: str = "Done."
    """What a tool message says where there is no text, as it cannot be empty."""


class Prompt(NamedTuple):
    """What is new in one turn: the answers to the last reply, the notes, and one view."""

    answers: tuple[Answer, ...]
    state: str
    """The notes and the board."""
    image_url: str | None = None

    @classmethod
    def of(
        cls, answers: tuple[Answer, ...], notes: str, view: View, observation: Observation
    ) -> "Prompt":
        if observation == "image":
            return cls(answers, paragraphs(notes, "The picture shows the board."), _image_url(view))
        return cls(answers, paragraphs(notes, view.svg if observation == "svg" else view.text))

    @property
    def answers_text(self) -> str:
        return "\n".join(answer.text for answer in self.answers if answer.text)

    @property
    def answers_calls(self) -> bool:
        return bool(self.answers) and self.answers[0].call_id is not None

    @property
    def text(self) -> str:
        return paragraphs(self.answers_text, self.state)

    def alone(self) -> list[Message]:
        """As one user message, for a prompt that lacks the reply which it answers."""
        return [self._user(self.text)]

    def in_thread(self) -> list[Message]:
        """As it follows the reply which it answers: each native call gets a tool message."""
        if not self.answers_calls:
            return self.alone()
        messages: list[Message] = [
            {"role": "tool", "tool_call_id": call_id, "content": utf8_safe(text or if_silent)}
            for text, call_id, if_silent in self.answers
        ]
        if self.image_url:  # Tool messages cannot carry pictures on every provider.
            return [*messages, self._user(self.state)]
        messages[-1]["content"] += "\n\n" + utf8_safe(self.state)
        return messages

    def _user(self, text: str) -> Message:
        if self.image_url is None:
            return {"role": "user", "content": utf8_safe(text)}
        picture = {"type": "image_url", "image_url": {"url": self.image_url}}
        return {"role": "user", "content": [{"type": "text", "text": utf8_safe(text)}, picture]}


def paragraphs(*parts: str | None) -> str:
    return "\n\n".join(part for part in parts if part)


def function_tool(tool: Tool, notepad: bool, is_sealed: bool = False) -> dict[str, Any]:
    """A tool in OpenAI's chat form."""
    schema = tool.schema
    if notepad:
        description = _NOTES_IN_THE_CALL if is_sealed else _NOTES_IN_ANY_CALL
        schema["properties"]["notes"] = {"type": "string", "description": description}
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
