"""An episode as a chat. The runner and every adapter drive this one class."""

import copy
import itertools
import typing
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple, cast

from phantom_gym.core.episode import Episode
from phantom_gym.core.errors import Unreadable, UsageError, quote, unknown
from phantom_gym.core.memory import read_memory
from phantom_gym.core.record import (
    Call,
    Record,
    Turn,
    build_record,
    call_entry,
    lone_call,
    rebuild,
    step_entry,
)
from phantom_gym.core.results import Outcome
from phantom_gym.core.usage import StoredUsage
from phantom_gym.dialogue.parsing import Attempt, Message, Reply, ReplyReader
from phantom_gym.dialogue.prompts import (
    Answer,
    Observation,
    Prompt,
    function_tool,
    paragraphs,
    tool_list,
)
from phantom_gym.dialogue.stored import played_natively, read_as_stored, split_first, split_later
from phantom_gym.judging.credit import CreditKeeper, give_credit, referee_reward, with_reward

ToolCalls = Literal["native", "text"]

MAX_RETRIES = 3
"""How often in a row a model may try again after an unreadable reply."""

_NATIVE_RULE = "Play by calling the tools. Several calls in one reply run in order."
_SEALED_NATIVE_RULE = "Play by making one tool call a turn."
_ONLY_THE_FIRST = "Only the first call in a reply is played."


class _Exchange(NamedTuple):
    """A prompt and its reply, as later prompts hold them."""

    prompt: Prompt
    message: Message
    exact: bool


class Dialogue:
    """An episode as a chat: it makes the prompts, and plays the model's replies.

    Until `done`, send `messages()` and `tools` to the model, and pass its answer to `reply`.

    - `episode` comes from `phantom_gym.make`. The dialogue plays on it.
    - `memory` says how much of the past a prompt holds: `full`, `perfect`, `window:K`, `notepad:N`
      or `notepad:Nb`. None is the game's default.
    - `observation` says how the board is shown: `text`, `svg` or `image`.
    - `tool_calls` is `native`, or `text` for a model that must write its calls in its reply.
    - `system_prompt` goes before the game's rules in the system message.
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
        """The episode being played. It knows the hidden board, so keep it from the model."""
        self.memory = read_memory(game.default_memory if memory is None else memory)
        self._observation = _one_of("observation", observation, Observation)
        self._reader = ReplyReader(game)
        form = self._reader.form
        native_rule = _SEALED_NATIVE_RULE if game.is_sealed else _NATIVE_RULE
        wants_native = _one_of("tool_calls", tool_calls, ToolCalls) == "native"
        self.native = wants_native and form.native_tools
        self._system = paragraphs(
            system_prompt,
            episode.briefing if self._observation == "text" else episode.picture_briefing,
            tool_list(game.tools) if form.native_tools and not wants_native else None,
            self.memory.explanation,
            native_rule if self.native else form.instructions(self.memory.notepad),
        )
        self._knowledge = game.knowledge(episode.view()) if self.memory.recalls else None
        self._notes = ""
        self._misses = 0
        self._exchanges: list[_Exchange] = []
        self._turns: list[Turn] = []
        self._calls_recorded = 0
        self._keeper = CreditKeeper(episode, self.memory)
        self._turns_credited = 0
        self._prompt = self._next_prompt(())

    @classmethod
    def from_record(cls, record: Record, turn: int) -> "Dialogue":
        """Returns the dialogue of a stored `record` as it stood just before `turn`, counted from 1.

        Its prompt is the one that the player had, in the record's own wording. Another reply plays
        on from there, and the record is left as it was. One past the last turn gives the dialogue
        at the record's end.
        """
        episode, turns = rebuild(record), record["turns"]
        if isinstance(turn, bool) or turn not in range(1, len(turns) + 2):
            raise UsageError(
                f"turn must be a whole number from 1 to {len(turns) + 1}, as the record has "
                f"{len(turns)} turns; got {quote(turn)}."
            )
        earlier, later = turns[: int(turn) - 1], turns[int(turn) - 1 :]
        before_it_began = list(itertools.takewhile(lambda stored: not stored["shown"], earlier))
        for stored in before_it_began:
            _play_unprompted(episode, stored)
        dialogue = cls(
            episode,
            record["memory"],
            observation=cast(Observation, record["observation"]),
            tool_calls="native" if played_natively(record) else "text",
        )
        dialogue.restore(earlier[len(before_it_began) :])
        if later and later[0]["shown"]:
            dialogue._reword(later[0]["shown"])
        return dialogue

    @property
    def done(self) -> bool:
        """Whether the episode is over."""
        return self.episode.done

    @property
    def tools(self) -> list[dict[str, Any]]:
        """The tools in OpenAI's chat form. The list is empty if the model replies in text."""
        offered = self.episode.tools if self.native else ()
        is_sealed = self.episode.game.is_sealed
        return [function_tool(tool, self.memory.notepad, is_sealed) for tool in offered]

    @property
    def turns(self) -> Sequence[Turn]:
        """The turns so far, as a record holds them, each with its `credit`. Do not change them."""
        credits, turns, is_refereed = self.credits, self._turns, self.episode.is_refereed
        for place in range(self._turns_credited, len(turns)):
            turn: Turn = {**turns[place], "credit": credits[place]}
            turns[place] = with_reward(turn) if is_refereed else turn
        self._turns_credited = len(turns)
        if is_refereed and self.done and turns:
            turns[-1] = with_reward(turns[-1], self.outcome().reward)
        return turns

    @property
    def turns_as_played(self) -> Sequence[Turn]:
        """Like `turns`, for a caller that needs no credit and no rewards. It judges nothing."""
        self._record_unprompted_calls()
        return self._turns

    @property
    def credits(self) -> Sequence[float]:
        """Each turn's credit: 0 if its moves were sound, and down to -1 for its mistakes.

        Credit reveals what the solver knows, so do not show it to the model. A turn is judged once,
        when its credit is first asked for.
        """
        for turn in self.turns_as_played[len(self._keeper.credits) :]:
            self._keeper.take(turn["calls"])
        return self._keeper.credits

    @property
    def exact_share(self) -> float:
        """The share of the replies that were in exact form."""
        return sum(exchange.exact for exchange in self._exchanges) / max(1, len(self._exchanges))

    @property
    def news(self) -> str:
        """The text that is new in the next prompt: the last reply's results, notes and board."""
        return self._prompt.text

    def messages(self) -> list[Message]:
        """Returns the next prompt, as a list of messages in OpenAI's chat form."""
        kept, past = self.memory.turns_kept, self._exchanges
        past = past if kept is None else past[max(0, len(past) - kept) :]
        first, *later = [*(exchange.prompt for exchange in past), self._prompt]
        messages = [{"role": "system", "content": self._system}, *first.alone()]
        for exchange, prompt in zip(past, later, strict=True):
            messages += [dict(exchange.message), *prompt.in_thread()]
        return messages

    def reply(
        self,
        message: Any,
        *,
        finish_reason: str | None = None,
        usage: Mapping[str, Any] | None = None,
    ) -> None:
        """Plays the model's reply. Once the episode is over, it does nothing.

        A reply that cannot be read uses no step, and the next prompt says what was wrong. Four such
        replies in a row forfeit the game.

        - `message` is a string, or an assistant message in OpenAI's chat form.
        - `finish_reason` is the provider's. The reply counts as unreadable if it is `length` (cut
          at the token limit) or `malformed_call` (the provider could not parse the tool call).
        - `usage` holds token counts for the record, such as `prompt_tokens` and
          `completion_tokens`.
        """
        if not self.done:
            self._take(self._read(message, finish_reason), finish_reason, usage or {})

    def restore(self, turns: Iterable[Turn]) -> None:
        """Plays stored turns again, with the prompts, calls and notes that they had."""
        for stored in turns:
            if not stored["shown"]:
                _play_unprompted(self.episode, stored)
            elif not self.done:
                self._reword(stored["shown"])
                reply = self._read(copy.deepcopy(stored["reply"]), stored["finish_reason"])
                self._take(
                    read_as_stored(reply, stored, self.memory),
                    stored["finish_reason"],
                    stored["usage"],
                )

    def stop(self, reason: str = "forfeit") -> None:
        """Ends the episode early, with `reason` as its status. It is scored as it stands."""
        self.episode.stop(reason)

    def fork(self) -> "Dialogue":
        """Returns an independent copy, on which another reply can be tried."""
        twin = copy.copy(self)
        twin.episode = self.episode.fork()
        twin._exchanges = list(self._exchanges)
        twin._turns = list(self._turns)
        twin._keeper = self._keeper.fork()
        return twin

    def outcome(self) -> Outcome:
        """Returns the `Outcome` so far. Unlike the episode's, it counts any reward for format."""
        own, episode = self._own_outcome(), self.episode
        if not episode.is_refereed:
            return own
        return replace(own, reward=referee_reward(own.score, episode.status, lambda: self.credits))

    def record(self, *, credit: bool = True) -> Record:
        """Returns the episode as a dict in the run format. Pass it to `referee` for the verdicts.

        Each turn has its `credit`. With `credit=False` nothing is judged, so the credits, and the
        reward under `reward="referee"`, are left for `referee` to fill in.
        """
        turns: list[Turn] = [
            {**turn, "usage": turn["usage"].copy(), "calls": [c.copy() for c in turn["calls"]]}
            for turn in self.turns_as_played
        ]
        record = build_record(
            self.episode,
            self._own_outcome(),
            turns,
            memory=str(self.memory),
            observation=self._observation,
            tool_calls="native" if self.native else "text",
        )
        if credit:
            give_credit(record, self.credits)
        return record

    def _own_outcome(self) -> Outcome:
        episode = self.episode.plain
        return episode.game.outcome(episode.state, episode.steps, self.exact_share)

    def _read(self, message: Any, finish_reason: str | None) -> Reply:
        return self._reader.read(message, self.memory.notepad, finish_reason, len(self._exchanges))

    def _take(self, reply: Reply, finish_reason: str | None, usage: Mapping[str, Any]) -> None:
        self._record_unprompted_calls()
        played = [self._play(attempt) for attempt in reply.attempts]
        if all(isinstance(attempt.action, Unreadable) for attempt in reply.attempts):
            self._misses += 1
            if self._misses > MAX_RETRIES:
                self.stop("forfeit")
        else:
            self._misses, self._notes = 0, reply.notes or ""
        self._turns.append(
            {
                "shown": paragraphs(None if self._exchanges else self._system, self.news),
                "reply": reply.raw,
                "finish_reason": finish_reason,
                "usage": cast(StoredUsage, dict(usage)),
                "notes": self.memory.kept_notes(self._notes),
                "calls": [call for _, call in played if call is not None],
            }
        )
        self._calls_recorded = self.episode.call_count
        self._exchanges.append(_Exchange(self._prompt, reply.message, reply.exact))
        answers = [answer for answer, _ in played]
        # One sentence for them all, since a count would be a way to carry a number forward.
        for place, (_, call_id) in enumerate(reply.unplayed):
            answers.append(Answer("" if place else _ONLY_THE_FIRST, call_id, "Not played."))
        self._prompt = self._next_prompt(tuple(answers))

    def _play(self, attempt: Attempt) -> tuple[Answer, Call | None]:
        action, call_id = attempt
        if self.done:
            return Answer("The game was over before this call.", call_id), None
        if isinstance(action, Unreadable):
            error = f"Your reply could not be read: {action}. No step was used."
            form = self._reader.form.instructions(self.memory.notepad)
            help_ = f"Call a tool, or write the call as text. {form}" if self.native else form
            return Answer(f"{error} {help_}", call_id), call_entry(None, {}, {"error": error}, 0.0)
        step = self.episode.plain.act(action.tool, **action.arguments)
        if self._knowledge is not None:
            self._knowledge = self._knowledge.after(self.episode.view(), step.result)
        return Answer(self.episode.tell(step), call_id), step_entry(step)

    def _next_prompt(self, answers: tuple[Answer, ...]) -> Prompt:
        view = self.episode.view() if self._knowledge is None else self._knowledge.recall()
        return Prompt.of(answers, self.memory.notes_block(self._notes), view, self._observation)

    def _record_unprompted_calls(self) -> None:
        """Calls made on the episode itself are in the record too, or it would not replay."""
        self._turns += map(lone_call, self.episode.plain.steps_after(self._calls_recorded))
        self._calls_recorded = self.episode.call_count

    def _reword(self, shown: str) -> None:
        if self._exchanges:
            self._prompt = split_later(shown, self._prompt)
        else:
            self._system, self._prompt = split_first(shown, self._system, self._prompt)


def _play_unprompted(episode: Episode, stored: Turn) -> None:
    for call in stored["calls"]:
        episode.plain.act(str(call["tool"]), **copy.deepcopy(call["arguments"]))


def _one_of(name: str, value: str, choices: Any) -> Any:
    word = str(value).strip().lower()
    if word not in typing.get_args(choices):
        raise UsageError(unknown(name, value, typing.get_args(choices)))
    return word
