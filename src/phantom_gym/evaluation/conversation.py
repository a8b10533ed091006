"""Plays one episode: by views, or by prompts from its last stored reply."""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

from phantom_gym.core.errors import UsageError
from phantom_gym.core.memory import Own, System
from phantom_gym.core.players import player
from phantom_gym.core.record import MemoryReply, Record
from phantom_gym.core.registry import game_class
from phantom_gym.core.replies.families import without_thinking
from phantom_gym.core.usage import NO_USAGE, StoredUsage
from phantom_gym.dialogue.dialogue import Dialogue
from phantom_gym.dialogue.parsing import reply_text
from phantom_gym.dialogue.player_replies import play_dialogue
from phantom_gym.evaluation.asking import Account, Asker, ChatRequest, NotSent, Stored, error_text
from phantom_gym.evaluation.background import run_blocking
from phantom_gym.evaluation.memories import built_in_factory
from phantom_gym.evaluation.plan import Job, Setup
from phantom_gym.evaluation.players import NamedPlayer
from phantom_gym.evaluation.remote import mirrored
from phantom_gym.evaluation.settings import RunSettings
from phantom_gym.evaluation.user_objects import EpisodeMemory, episode_agent, episode_id
from phantom_gym.judging.records import finish_record
from phantom_gym.models.completion import Completion
from phantom_gym.models.errors import ContextOverflow, ProviderFault
from phantom_gym.runs.store import RunStore

_log = logging.getLogger(__name__)

PAUSED = "Stopped at the cost limit."

_TOKENS_GUESSED = 30_000
"""The tokens that a prompt and a reply are each taken to have, until a reply has arrived."""

Finisher = Callable[[], Record]
"""Gives a played episode's judged record. Judging takes time, so a worker calls it."""


def play_on_worker(job: Job, rules_version: int, openenv_url: str | None) -> Record:
    """`play_by_views` and the referee, as a task for an executor."""
    if game_class(job.setup.scenario.game).rules_version != rules_version:
        raise UsageError(
            "A worker has another version of the game's rules. Install the same version of "
            "Phantom Gym here and on every worker."
        )
    return run_blocking(play_by_views(job, openenv_url))()


async def play_by_views(job: Job, openenv_url: str | None) -> Finisher:
    """Plays the episode of a built-in player or a Player."""
    started, error, agent = time.perf_counter(), None, job.player.agent
    dialogue = await asyncio.to_thread(job.setup.following, job.seed)
    if job.player.kind == "built-in":
        agent = player(agent, job.seed + (job.rollout << 64))
    try:
        async with mirrored(openenv_url, dialogue.episode) as follow:
            fresh = agent() if isinstance(agent, type) else agent
            await asyncio.to_thread(play_dialogue, dialogue, fresh)
            await follow()
    except Exception as fault:
        error = _episode_error(job, fault)
    record, seconds = dialogue.record(credit=False), time.perf_counter() - started
    return _finisher(job, record, error=error, usage=NO_USAGE, seconds=seconds)


async def converse(
    job: Job, settings: RunSettings, store: RunStore, asker: Asker, most_turns: float = math.inf
) -> Finisher | None:
    """Plays until the game ends. None if the cost limit leaves nothing new to store."""
    started, error, price = time.perf_counter(), None, job.player.price
    guess = price.of(_TOKENS_GUESSED, _TOKENS_GUESSED) if price else 0.0
    spent = store.usage(job.key).cost or 0.0
    with asker.budget.account(job.player, job.setup.label, spent, guess) as account:
        turns, memory_replies = store.stored_replies(job.key)
        extras: dict[str, Any] = {}
        last_try = store.index.entries.get(job.key)
        if is_unrewindable(job.player, job.setup) and (
            turns or (last_try and last_try.digest.restarted)
        ):
            turns, memory_replies, extras = [], [], {"restarted": True}
        dialogue = await asyncio.to_thread(job.setup.dialogue, job.seed)
        if turns:
            await asyncio.to_thread(dialogue.restore, turns)
        game = _Conversation(job, dialogue, store, asker, account, len(turns), memory_replies)
        try:
            if await game.play(settings, most_turns):
                account.peers.add(account.spent)
            elif job.key in store.open_games:
                error = PAUSED
            else:
                return None
        except Exception as fault:
            error = _episode_error(job, fault)
    seconds = time.perf_counter() - started + sum(t["usage"].get("seconds", 0) for t in turns)
    extras |= {"memory_replies": memory_replies} if memory_replies else {}
    record = cast(Record, {**dialogue.record(credit=False), **extras})
    return _finisher(job, record, error=error, usage=store.usage(job.key), seconds=seconds)


def is_unrewindable(who: NamedPlayer, setup: Setup) -> bool:
    """Whether the player holds the past itself, so that a stopped episode must start again."""
    return who.kind == "agent" or setup.chat["memory"] == Own.mode


def next_request(dialogue: Dialogue) -> ChatRequest:
    return ChatRequest(dialogue.messages(), dialogue.tools, dialogue.past.grows)


def _episode_error(job: Job, fault: Exception) -> str:
    """The words for a fault that ends one episode. One that must stop the run is raised."""
    if isinstance(fault, UsageError) and job.player.kind != "player":
        raise fault
    return str(fault) if isinstance(fault, ProviderFault) else error_text(fault)


def _finisher(job: Job, record: Record, **end: Any) -> Finisher:
    name, label, _, rollout = job.key
    return partial(finish_record, record, player=name, entry=label, rollout=rollout, **end)


@dataclass
class _Conversation:
    job: Job
    dialogue: Dialogue
    store: RunStore
    asker: Asker
    account: Account
    turns_stored: int
    memory_replies: list[MemoryReply]
    has_told_of_cut: bool = False

    async def play(self, settings: RunSettings, most_turns: float) -> bool:
        """Returns whether the game is over."""
        job, dialogue, memory, arguments = self.job, self.dialogue, None, {}
        async with AsyncExitStack() as closing:
            mirror = mirrored(settings.openenv_url, dialogue.episode)
            follow = await closing.enter_async_context(mirror)
            if job.player.kind == "agent":
                agent = closing.enter_context(episode_agent(job.player.agent))
                self.account.player = job.player._replace(agent=agent)
            if isinstance(dialogue.memory, Own):
                arguments = {"extra_headers": {"X-Phantom-Episode": episode_id()}}
            if isinstance(dialogue.memory, System):
                factory = job.setup.factory or built_in_factory(dialogue.memory)
                stored, timeout = self.memory_replies, settings.memory_timeout
                memory = EpisodeMemory(factory, dialogue, self._ask_for_memory, stored, timeout)
                closing.push_async_callback(memory.close)
            with suppress(NotSent):
                while most_turns > 0:
                    if memory is not None:
                        # A built-in system would only pay for a summary that nobody reads.
                        await memory.catch_up(with_the_end=job.setup.factory is not None)
                    await follow()
                    if dialogue.done:
                        return True
                    await self._take_turn(next_request(dialogue)._replace(arguments=arguments))
                    most_turns -= 1
        return False

    async def _take_turn(self, request: ChatRequest) -> None:
        dialogue, done = self.dialogue, len(self.dialogue.turns_as_played)

        def store(usage: Mapping[str, Any], reply: Completion | None) -> None:
            turn = None
            try:
                if reply is not None:
                    dialogue.reply(reply.message, finish_reason=reply.finish_reason, usage=usage)
                    self._store_turns(done)
                    turn, self.turns_stored = dialogue.turns_as_played[done], done + 1
            finally:  # If the game fails, the reply was paid for all the same.
                self.store.add_request(self.job.key, done + bool(turn), usage, turn)

        try:
            await self._send(request, store)
        except ContextOverflow:
            dialogue.stop("context_overflow")

    async def _ask_for_memory(self, request: ChatRequest, turn: int, request_hash: str) -> str:
        def store(usage: Mapping[str, Any], reply: Completion | None) -> str:
            if reply is None:
                self.store.add_request(self.job.key, turn - 1, usage, None)
                return ""
            if reply.finish_reason == "length" and not self.has_told_of_cut:
                self.has_told_of_cut = True
                _log.warning(
                    "In %s, a reply to the memory's llm was cut off at the token limit, which "
                    "can lose facts. Raise --max-tokens, unless the limit is part of your test.",
                    self.job.setup.label,
                )
            text, used = without_thinking(reply_text(reply.message)), cast(StoredUsage, usage)
            kept = MemoryReply(turn=turn, request=request_hash, reply=text, usage=used)
            self._store_turns(turn - 1)
            self.store.add_request(self.job.key, turn - 1, usage, None, kept)
            self.memory_replies.append(kept)
            return text

        return await self._send(request, store)

    async def _send(self, request: ChatRequest, store: Callable[..., Stored]) -> Stored:
        episode = self.dialogue.episode
        await self.asker.budget.permit(self.account, episode.budget - episode.state.steps)
        return await self.asker.send(self.account, request, store)

    def _store_turns(self, count: int) -> None:
        """Stores the turns that played themselves, once something has been paid for after them."""
        for turn in self.dialogue.turns_as_played[self.turns_stored : count]:
            self.turns_stored += 1
            self.store.add_request(self.job.key, self.turns_stored, None, turn)
