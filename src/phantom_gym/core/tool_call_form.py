"""A reply form for any game: native tool calls, or the same calls in text."""

import json

from phantom_gym.core.replies import Reading, ReplyForm, last_notes
from phantom_gym.core.results import Step
from phantom_gym.core.text_calls import calls_in, last_written, read_object
from phantom_gym.core.tools import Action


class ToolCallForm(ReplyForm):
    native_tools = True

    def __init__(self, example: Action) -> None:
        self.example = example

    def rule(self, notepad: bool) -> str:
        notes = ' Write "notes" once in each reply, in any one of its calls.' if notepad else ""
        return f"End your reply with one call as a JSON object, or several as a JSON list.{notes}"

    def read(self, text: str, notepad: bool) -> Reading:
        readings = [read_object(call) for call in calls_in(last_written(text))]
        return Reading(tuple(r.actions[0] for r in readings), last_notes(r.notes for r in readings))

    def write(self, action: Action, notes: str | None) -> str:
        arguments = action.arguments if notes is None else action.arguments | {"notes": notes}
        return json.dumps({"tool": action.tool, "arguments": arguments})

    def tell(self, step: Step) -> str:
        return f"{step.tool[:64]}: {json.dumps(step.result)}"
