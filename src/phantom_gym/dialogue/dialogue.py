"""An episode as a chat. The runner and every adapter drive this one class."""

import copy
import typing
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from phantom_gym.core.episode import Episode
from phantom_gym.core.errors import Unreadable, UsageError, unknown
from phantom_gym.core.record import Record, build_record, call_entry, step_entry
from phantom_gym.core.results import Outcome
from phantom_gym.dialogue.memory import read_memory
from phantom_gym.dialogue.parsing import Attempt, Message, Reply, read_reply
from phantom_gym.dialogue.prompts import (
    Answer,
    Observation,
    Prompt,
    function_tool,
    notes_block,
    paragraphs,
    tool_list,
)

ToolCalls = Literal["native", "text"]

MAX_RETRIES = 3
"""How often in a row a model may try again after an unreadable reply."""

_NATIVE_RULE = "Play by calling the tools. Several calls in one reply run in order."


class _Turn(NamedTuple):
    prompt: Prompt
    reply: Reply
    finish_reason: str | None
    usage: Mapping[str, Any]
    notes: str | None
    calls: tuple[Record, ...]


class Dialogue:
    """Gives the next messages, takes a reply, steps the episode and applies the memory mode.

    `memory` is `full`, `window:K`, `notepad:N` or `perfect`; None is the game's default.
    `system_prompt` goes before the briefing.
    """

    def __init__(
        self,
        episode: Episode,
        memory: str | None = None,
        *,
        observation: Observation = "text",
        tool_calls: ToolCalls = "native",
        system_prompt: str | None = None,
    ) -> None:
        game = episode.game
        self.episode = episode
        self.memory = read_memory(game.default_memory if memory is None else memory)
        self._observation = _one_of("observation", observation, Observation)
        self._form = game.reply_form
        wants_native = _one_of("tool_calls", tool_calls, ToolCalls) == "native"
        self.native = wants_native and self._form.native_tools
        self._system = paragraphs(
            system_prompt,
            episode.briefing,
            tool_list(game.tools) if self._form.native_tools and not wants_native else None,
            self.memory.explanation,
            _NATIVE_RULE if self.native else self._form.instructions(self.memory.notepad),
        )
        self._knowledge = game.knowledge(episode.view()) if self.memory.mode == "perfect" else None
        self._notes = ""
        self._misses = 0
        self._turns: list[_Turn] = []
        self._prompt = self._next_prompt(())

    @property
    def done(self) -> bool:
        return self.episode.done

    @property
    def tools(self) -> list[dict[str, Any]]:
        """The tools in OpenAI's chat form. Empty where the model replies in text."""
        offered = self.episode.tools if self.native else ()
        return [function_tool(tool, self.memory.notepad) for tool in offered]

    def messages(self) -> list[Message]:
        """The next prompt, in OpenAI's chat form."""
        kept = self.memory.turns_kept
        past = self._turns if kept is None else self._turns[max(0, len(self._turns) - kept) :]
        first, *later = [*(turn.prompt for turn in past), self._prompt]
        messages = [{"role": "system", "content": self._system}, *first.alone()]
        for turn, prompt in zip(past, later, strict=True):
            messages += [dict(turn.reply.message), *prompt.in_thread()]
        return messages

    def reply(
        self,
        message: Any,
        *,
        finish_reason: str | None = None,
        usage: Mapping[str, Any] | None = None,
    ) -> None:
        """Plays a string or an assistant message.

        It is unreadable if `finish_reason` is `length` (cut at the token limit) or
        `malformed_call` (the provider could not parse its tool call).
        """
        if self.done:
            return
        notepad = self.memory.notepad
        reply = read_reply(message, self._form, notepad, finish_reason, len(self._turns))
        played = [self._play(attempt) for attempt in reply.attempts]
        if all(isinstance(attempt.action, Unreadable) for attempt in reply.attempts):
            self._misses += 1
            if self._misses > MAX_RETRIES:
                self.stop("forfeit")
        else:
            self._misses, self._notes = 0, reply.notes or ""
        calls = tuple(call for _, call in played if call is not None)
        notes = self._notes[: self.memory.size] if notepad else None
        self._turns.append(_Turn(self._prompt, reply, finish_reason, usage or {}, notes, calls))
        self._prompt = self._next_prompt(tuple(answer for answer, _ in played))

    def stop(self, reason: str = "forfeit") -> None:
        """Ends the episode from outside. It is scored as it stands."""
        self.episode.stop(reason)

    def fork(self) -> "Dialogue":
        twin = copy.copy(self)
        twin.episode = self.episode.fork()
        twin._turns = list(self._turns)
        return twin

    def outcome(self) -> Outcome:
        """The episode's outcome, with its format terms."""
        exact = sum(turn.reply.exact for turn in self._turns) / max(1, len(self._turns))
        return self.episode.game.outcome(self.episode.state, self.episode.steps, exact)

    def record(self) -> Record:
        """The episode in the run format. Its verdicts are None until the referee has read it."""
        turns: list[Record] = [
            {
                "shown": paragraphs(None if index else self._system, turn.prompt.text),
                "reply": turn.reply.raw,
                "finish_reason": turn.finish_reason,
                "usage": dict(turn.usage),
                "notes": turn.notes,
                "calls": [dict(call) for call in turn.calls],
            }
            for index, turn in enumerate(self._turns)
        ]
        labels = {"memory": str(self.memory), "observation": self._observation}
        return build_record(self.episode, self.outcome(), turns, **labels)

    def _play(self, attempt: Attempt) -> tuple[Answer, Record | None]:
        action, call_id = attempt
        if self.done:
            return Answer("The game was over before this call.", call_id), None
        if isinstance(action, Unreadable):
            error = f"Your reply could not be read: {action}. No step was used."
            form = self._form.instructions(self.memory.notepad)
            help_ = f"Call a tool, or write the call as text. {form}" if self.native else form
            return Answer(f"{error} {help_}", call_id), call_entry(None, {}, {"error": error}, 0.0)
        step = self.episode.act(action.tool, **action.arguments)
        if self._knowledge is not None:
            self._knowledge = self._knowledge.after(self.episode.view(), step.result)
        return Answer(self._form.tell(step), call_id), step_entry(step)

    def _next_prompt(self, answers: tuple[Answer, ...]) -> Prompt:
        view = self.episode.view() if self._knowledge is None else self._knowledge.recall()
        notes = notes_block(self._notes, self.memory.size) if self.memory.notepad else ""
        return Prompt(answers, notes, view, self._observation)


def _one_of(name: str, value: str, choices: Any) -> Any:
    word = str(value).strip().lower()
    if word not in typing.get_args(choices):
        raise UsageError(unknown(name, value, typing.get_args(choices)))
    return word
