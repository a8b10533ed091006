"""Plays the episode of a player that reads prompts, from its last stored reply."""

import asyncio
import logging
import math
import time
from collections.abc import Mapping
from contextlib import AsyncExitStack
from typing import Any, cast

from phantom_gym.core.memory import Own, System
from phantom_gym.core.record import MemoryReply, Turn
from phantom_gym.core.replies.families import without_thinking
from phantom_gym.core.usage import StoredUsage
from phantom_gym.dialogue.dialogue import Dialogue
from phantom_gym.dialogue.parsing import Message, reply_text
from phantom_gym.evaluation.asking import Asker, ChatRequest, NotSent
from phantom_gym.evaluation.budget import Budget, Requester
from phantom_gym.evaluation.memories import built_in_factory
from phantom_gym.evaluation.plan import Job
from phantom_gym.evaluation.playing import Finisher, episode_error, finisher, mirrored
from phantom_gym.evaluation.user_objects import EpisodeAgent, EpisodeMemory, episode_id
from phantom_gym.models.completion import Completion
from phantom_gym.models.errors import ContextOverflow
from phantom_gym.runs.store import RunStore

_log = logging.getLogger(__name__)

PAUSED = "Stopped at the cost limit."

_TOKENS_GUESSED = 30_000
"""The tokens that a prompt and a reply are each taken to have, until a reply has arrived."""


async def converse(
    job: Job, store: RunStore, budget: Budget, asker: Asker, most_turns: float = math.inf
) -> Finisher | None:
    """Plays until the game ends. None if the cost limit leaves nothing new to store."""
    started, error = time.perf_counter(), None
    price = job.player.price
    guess = price.of(_TOKENS_GUESSED, _TOKENS_GUESSED) if price else 0.0
    with budget.account(*job.key[:2], store.usage(job.key).cost or 0.0, guess) as account:
        turns, memory_replies = store.stored_replies(job.key)
        extras: dict[str, Any] = {}
        last_try = store.index.entries.get(job.key)
        if is_unrewindable(job) and (turns or (last_try and last_try.digest.restarted)):
            turns, memory_replies, extras = [], [], {"restarted": True}
        dialogue = await asyncio.to_thread(_restored, job, turns)
        requester = Requester(job.player, asker, budget, account)
        game = _Conversation(job, dialogue, store, requester, len(turns), memory_replies)
        try:
            await game.play(most_turns)
        except Exception as fault:
            error = episode_error(job, fault)
        if game.is_over:
            budget.finish(account)
        elif error is None:
            if job.key not in store.open_games:
                return None
            error = PAUSED
    seconds = time.perf_counter() - started + sum(t["usage"].get("seconds", 0) for t in turns)
    extras |= {"memory_replies": memory_replies} if memory_replies else {}
    return finisher(job, dialogue, error, store.usage(job.key), seconds, extras)


def is_unrewindable(job: Job) -> bool:
    """Whether the player holds the past itself, so that a stopped episode must start again."""
    return job.player.kind == "agent" or job.setup.chat["memory"] == Own.mode


def next_prompt(dialogue: Dialogue) -> ChatRequest:
    return ChatRequest(dialogue.messages(), dialogue.tools, dialogue.past.grows)


def _restored(job: Job, turns: list[Turn]) -> Dialogue:
    dialogue = job.setup.dialogue(job.seed)
    dialogue.restore(turns)
    return dialogue


class _Conversation:
    def __init__(
        self,
        job: Job,
        dialogue: Dialogue,
        store: RunStore,
        requester: Requester,
        turns_stored: int,
        memory_replies: list[MemoryReply],
    ) -> None:
        self._job, self._dialogue, self._store, self._requester = job, dialogue, store, requester
        self._turns_stored, self._memory_replies = turns_stored, memory_replies
        self._permitting = asyncio.Lock()  # A memory may make several requests at once.
        self.is_over = self._has_told_of_cut = False

    async def play(self, most_turns: float) -> None:
        job, dialogue = self._job, self._dialogue
        async with AsyncExitStack() as closing:
            follow = await closing.enter_async_context(
                mirrored(job.setup.openenv_url, dialogue.episode)
            )
            memory, arguments = self._open(closing), {}
            if isinstance(dialogue.memory, Own):
                arguments = {"extra_headers": {"X-Phantom-Episode": episode_id()}}
            try:
                while most_turns > 0:
                    if memory is not None:
                        # A built-in system would only pay for a summary that nobody reads.
                        await memory.catch_up(with_the_end=job.setup.factory is not None)
                    await follow()
                    if dialogue.done:
                        self.is_over = True
                        return
                    await self._take_turn(next_prompt(dialogue)._replace(arguments=arguments))
                    most_turns -= 1
            except NotSent:
                return

    def _open(self, closing: AsyncExitStack) -> EpisodeMemory | None:
        """Makes the objects that last for this episode."""
        job, mode = self._job, self._dialogue.memory
        if job.player.kind == "agent":
            closing.callback((agent := EpisodeAgent(job.player.agent)).close)
            self._requester.player = job.player._replace(agent=agent.reply)
        if not isinstance(mode, System):
            return None
        factory, stored = job.setup.factory or built_in_factory(mode), self._memory_replies
        memory = EpisodeMemory(factory, self._dialogue, self._ask, stored, job.setup.memory_timeout)
        closing.push_async_callback(memory.close)
        return memory

    async def _take_turn(self, request: ChatRequest) -> None:
        dialogue = self._dialogue
        number = len(dialogue.turns_as_played) + 1

        def play(reply: Completion) -> Turn:
            dialogue.reply(reply.message, finish_reason=reply.finish_reason, usage=reply.usage)
            return dialogue.turns_as_played[number - 1]

        def store(usage: Mapping[str, Any], turn: Turn | None) -> None:
            self._store_turns(number - 1 if turn else 0)
            self._store.add_request(self._job.key, number - (turn is None), usage, turn)
            self._turns_stored = number if turn else self._turns_stored

        await self._permit()
        try:
            await self._requester.send(request, play, store)
        except ContextOverflow:
            dialogue.stop("context_overflow")

    async def _ask(
        self, messages: list[Message], keywords: Mapping[str, Any], turn: int, request: str
    ) -> str:
        """A request of the memory's `llm`."""

        def read(reply: Completion) -> MemoryReply:
            if reply.finish_reason == "length" and not self._has_told_of_cut:
                self._has_told_of_cut = True
                _log.warning(
                    "In %s, a reply to the memory's llm was cut off at the token limit, which "
                    "can lose facts. Raise --max-tokens, unless the limit is part of your test.",
                    self._job.setup.label,
                )
            text = without_thinking(reply_text(reply.message))
            return {
                "turn": turn,
                "request": request,
                "reply": text,
                "usage": cast(StoredUsage, reply.usage),
            }

        def store(usage: Mapping[str, Any], reply: MemoryReply | None) -> None:
            self._store_turns(turn - 1 if reply else 0)
            self._store.add_request(self._job.key, turn - 1, usage, None, reply)
            self._memory_replies += [reply] if reply else []

        await self._permit()
        asked = ChatRequest(messages, [], False, keywords, is_for_memory=True)
        return (await self._requester.send(asked, read, store))["reply"]

    async def _permit(self) -> None:
        episode, requester = self._dialogue.episode, self._requester
        if requester.budget.has_limit:
            async with self._permitting:
                left = max(1, episode.budget - episode.state.steps)
                await requester.budget.permit(requester.account, left)

    def _store_turns(self, count: int) -> None:
        """Stores the turns that played themselves, once something has been paid for after them."""
        for turn in self._dialogue.turns_as_played[self._turns_stored : count]:
            self._turns_stored += 1
            self._store.add_request(self._job.key, self._turns_stored, None, turn)
