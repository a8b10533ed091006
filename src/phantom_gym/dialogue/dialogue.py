"""An episode as a chat. The runner and every adapter drive this one class."""

import copy
import itertools
import typing
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, cast

from phantom_gym.core.episode import Episode
from phantom_gym.core.errors import Unreadable, UsageError, quote, unknown
from phantom_gym.core.game import AnyGame
from phantom_gym.core.memory import Memory, Own, System, read_memory
from phantom_gym.core.record import (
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
from phantom_gym.dialogue.past import Exchange, Past, SystemsPast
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
from phantom_gym.judging.replay import memory_of

ToolCalls = Literal["native", "text"]

MAX_RETRIES = 3
"""How often in a row a model may try again after an unreadable reply."""

_NATIVE_RULE = "Play by calling the tools. Several calls in one reply run in order."
_SEALED_NATIVE_RULE = "Play by making one tool call a turn."
_PASSED = "Four replies in a row could not be read, so the game went on without a move."
_ONLY_THE_FIRST = "Only the first call in a reply is played."


class Dialogue:
    """An episode as a chat: it makes the prompts, and plays the model's replies.

    Until `done`, send `messages()` and `tools` to the model, and pass its answer to `reply`.

    - `episode` comes from `phantom_gym.make`. The dialogue plays on it.
    - `memory` says how much of the past a prompt holds: `full`, `perfect`, `window:K`, `notepad:N`,
      `notepad:Nb` or `own`. None is the game's default, or `full` if that is a memory system,
      since only a run can play those.
    - `observation` says how the board is shown: `text`, `svg` or `image`.
    - `tool_calls` is `native`, or `text` for a model that must write its calls in its reply.
    - `system_prompt` goes before the game's rules in the system message.
    """

    def __init__(
        self,
        episode: Episode,
        memory: str | Memory | None = None,
        *,
        observation: Observation = "text",
        tool_calls: ToolCalls = "native",
        system_prompt: str | None = None,
    ) -> None:
        game = episode.game
        self.episode = episode
        """The episode being played. It knows the hidden board, so keep it from the model."""
        self.memory = memory if isinstance(memory, Memory) else _plain_mode(memory, game)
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
            self.memory.explanation.format(self.memory.size),
            native_rule if self.native else form.instructions(self.memory.notepad),
        )
        self.past = (SystemsPast if isinstance(self.memory, System) else Past)(self.memory, episode)
        self._misses = self._replies = self._exact_replies = 0
        self._turns: list[Turn] = []
        self._calls_recorded = 0
        self._keeper = CreditKeeper(episode, self.memory)
        self._turns_credited = 0
        self._show(())
        self._play_on()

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
            memory_of(record),
            observation=cast(Observation, record["observation"]),
            tool_calls="native" if played_natively(record) else "text",
        )
        dialogue.restore(earlier[len(before_it_began) :])
        if later and later[0]["shown"] and len(dialogue._turns) == len(earlier):
            dialogue._restore_prompt(later[0])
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
        return self._exact_replies / max(1, self._replies)

    @property
    def news(self) -> str:
        """The text that is new in the next prompt: the last reply's results, notes and board."""
        unanswered = itertools.takewhile(lambda turn: not turn.message, reversed(self.past.held()))
        return paragraphs(*[turn.prompt.text for turn in unanswered][::-1], self._prompt.text)

    def messages(self) -> list[Message]:
        """Returns the next prompt, as a list of messages in OpenAI's chat form."""
        return self.past.messages({"role": "system", "content": self._system}, self._prompt)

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
            reply = self._reader.read(message, self.memory.notepad, finish_reason, self._replies)
            self._take(reply, finish_reason, usage or {})

    def give(self, context: Sequence[Message], found: list[list[str]]) -> None:
        """Takes what a memory system gave for the turn that waits for it."""
        cast(SystemsPast, self.past).give(context, found)
        self._play_on()

    def restore(self, turns: Iterable[Turn]) -> None:
        """Plays stored turns again, with the prompts, calls and notes that they had."""
        for stored in turns:
            if not stored["shown"]:
                _play_unprompted(self.episode, stored)
            elif stored.get("automatic"):
                if self.past.is_waiting:
                    self._restore_prompt(stored)
                    self._play_on()
            elif not self.done:
                self._restore_prompt(stored)
                message, ending = copy.deepcopy(stored["reply"]), stored["finish_reason"]
                reply = self._reader.read(message, self.memory.notepad, ending, self._replies)
                self._take(read_as_stored(reply, stored, self.memory), ending, stored["usage"])

    def stop(self, reason: str = "forfeit") -> None:
        """Ends the episode early, with `reason` as its status. It is scored as it stands."""
        self.episode.stop(reason)

    def fork(self) -> "Dialogue":
        """Returns an independent copy, on which another reply can be tried."""
        twin = copy.copy(self)
        twin.episode = self.episode.fork()
        twin.past = self.past.fork()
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

    def _take(self, reply: Reply, finish_reason: str | None, usage: Mapping[str, Any]) -> None:
        episode, attempts = self.episode, reply.attempts
        is_read = not all(isinstance(attempt.action, Unreadable) for attempt in attempts)
        is_own = isinstance(self.memory, Own)  # An agent may just say "noted".
        if not is_read and is_own and (move := episode.game.only_move(episode.view())):
            attempts, is_read = (attempts[0]._replace(action=move),), True
        if is_read:
            self.past.notes = reply.notes or ""
        turn = self._new_turn()
        turn["reply"], turn["finish_reason"] = reply.raw, finish_reason
        turn["usage"] = cast(StoredUsage, dict(usage))
        answers = [self._play(attempt, turn) for attempt in attempts]
        self._misses = 0 if is_read else self._misses + 1
        if self._misses > MAX_RETRIES:
            if (move := episode.game.pass_move(episode.view())) is None:
                self.stop("forfeit")
            else:
                self._play(Attempt(move), turn)
                answers, self._misses = [answer._replace(text=_PASSED) for answer in answers], 0
        # One sentence for them all, since a count would be a way to carry a number forward.
        for place, (_, call_id) in enumerate(reply.unplayed):
            answers.append(Answer("" if place else _ONLY_THE_FIRST, call_id, "Not played."))
        self._replies, self._exact_replies = self._replies + 1, self._exact_replies + reply.exact
        self._end_turn(turn, reply.message, answers)
        self._play_on()

    def _play_on(self) -> None:
        """Plays the turns that need no decision, unless the player is its own memory."""
        is_own = self.memory.notepad or isinstance(self.memory, Own)
        while not (self.done or self.past.is_waiting or is_own):
            if (move := self.episode.game.only_move(self.episode.view())) is None:
                return
            turn: Turn = {**self._new_turn(), "automatic": True}
            self._end_turn(turn, None, [self._play(Attempt(move), turn)])

    def _new_turn(self) -> Turn:
        self._record_unprompted_calls()
        past, notes = self.past, self.memory.kept_notes(self.past.notes)
        shown = paragraphs(None if past.exchanges else self._system, self._prompt.text)
        turn = Turn(shown=shown, reply="", finish_reason=None, usage={}, notes=notes, calls=[])
        return {**turn, "memory": past.given} if past.given else turn

    def _end_turn(self, turn: Turn, message: Message | None, answers: list[Answer]) -> None:
        self.past.exchanges.append(Exchange(self._prompt, message))
        self._turns.append(turn)
        self._calls_recorded = self.episode.call_count
        self._show(tuple(answers))

    def _play(self, attempt: Attempt, turn: Turn) -> Answer:
        action, call_id = attempt
        if self.done:
            return Answer("The game was over before this call.", call_id)
        if isinstance(action, Unreadable):
            error = f"Your reply could not be read: {action}. No step was used."
            form = self._reader.form.instructions(self.memory.notepad)
            help_ = f"Call a tool, or write the call as text. {form}" if self.native else form
            turn["calls"].append(call_entry(None, {}, {"error": error}, 0.0))
            return Answer(f"{error} {help_}", call_id)
        step = self.episode.plain.act(action.tool, **action.arguments)
        turn["calls"].append(step_entry(step))
        self.past.see(self.episode, step)
        return Answer(self.episode.tell(step), call_id)

    def _show(self, answers: tuple[Answer, ...]) -> None:
        notes, view = self.memory.notes_block(self.past.notes), self.past.view(self.episode)
        self._prompt = Prompt.of(answers, notes, view, self._observation)
        self.past.expect(self.episode, self._prompt, len(self._turns) + 1)

    def _record_unprompted_calls(self) -> None:
        """Calls made on the episode itself are in the record too, or it would not replay."""
        self._turns += map(lone_call, self.episode.plain.steps_after(self._calls_recorded))
        self._calls_recorded = self.episode.call_count

    def _restore_prompt(self, stored: Turn) -> None:
        if self.past.exchanges:
            self._prompt = split_later(stored["shown"], self._prompt, self.memory)
        else:
            self._system, self._prompt = split_first(stored["shown"], self._system, self._prompt)
        if isinstance(self.past, SystemsPast) and "memory" in stored:
            self.past.restore(stored["memory"])


def _plain_mode(memory: str | None, game: AnyGame) -> Memory:
    mode = read_memory(game.default_memory if memory is None else memory)
    if isinstance(mode, System) and memory is not None:
        raise UsageError(
            f"{mode} is a memory system, which only eval, bench and horizon can play. Choose "
            "another memory, such as full or window:8."
        )
    return read_memory("full") if isinstance(mode, System) else mode


def _play_unprompted(episode: Episode, stored: Turn) -> None:
    for call in stored["calls"]:
        episode.plain.act(str(call["tool"]), **copy.deepcopy(call["arguments"]))


def _one_of(name: str, value: str, choices: Any) -> Any:
    word = str(value).strip().lower()
    if word not in typing.get_args(choices):
        raise UsageError(unknown(name, value, typing.get_args(choices)))
    return word
