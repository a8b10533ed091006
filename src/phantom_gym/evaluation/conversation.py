"""Plays the episode of a model or a reply function, from its last stored reply."""

import asyncio
import math
import time
from collections.abc import Mapping
from typing import Any

from phantom_gym.core.record import Turn
from phantom_gym.dialogue.dialogue import Dialogue
from phantom_gym.evaluation.asking import Asker, ChatRequest, NotSent
from phantom_gym.evaluation.budget import Budget, Requester
from phantom_gym.evaluation.plan import Job
from phantom_gym.evaluation.playing import Finisher, episode_error, finisher, mirrored
from phantom_gym.models.completion import Completion
from phantom_gym.models.errors import ContextOverflow
from phantom_gym.runs.store import RunStore

PAUSED = "Stopped at the cost limit."

_TOKENS_GUESSED = 30_000
"""The tokens that a prompt and a reply are each taken to have, until a reply has arrived."""


async def converse(
    job: Job, store: RunStore, budget: Budget, asker: Asker, most_turns: float = math.inf
) -> Finisher | None:
    """Plays until the game ends. None if the cost limit leaves nothing new to store."""
    started, error = time.perf_counter(), None
    price = job.entrant.price
    guess = price.of(_TOKENS_GUESSED, _TOKENS_GUESSED) if price else 0.0
    with budget.account(*job.key[:2], store.usage(job.key).cost or 0.0, guess) as account:
        turns = store.stored_turns(job.key)
        dialogue = await asyncio.to_thread(_restored, job, turns)
        requester = Requester(job.entrant, asker, budget, account)
        try:
            await _play(job, dialogue, store, requester, most_turns)
        except Exception as fault:
            error = episode_error(job, fault)
        if dialogue.done:
            budget.finish(account)
        elif error is None:
            if job.key not in store.open_games:
                return None
            error = PAUSED
    seconds = time.perf_counter() - started + sum(t["usage"].get("seconds", 0) for t in turns)
    return finisher(job, dialogue, error, store.usage(job.key), seconds)


def _restored(job: Job, turns: list[Turn]) -> Dialogue:
    dialogue = job.setup.dialogue(job.seed)
    dialogue.restore(turns)
    return dialogue


async def _play(
    job: Job, dialogue: Dialogue, store: RunStore, requester: Requester, most_turns: float
) -> None:
    def take_turn(reply: Completion) -> Turn:
        dialogue.reply(reply.message, finish_reason=reply.finish_reason, usage=reply.usage)
        return dialogue.turns_as_played[-1]

    def add_request(usage: Mapping[str, Any], turn: Turn | None) -> None:
        store.add_request(job.key, len(dialogue.turns_as_played), usage, turn)

    episode, last_turn = dialogue.episode, len(dialogue.turns_as_played) + most_turns
    async with mirrored(job.setup.openenv_url, episode) as follow:
        await follow()
        while not dialogue.done and len(dialogue.turns_as_played) < last_turn:
            try:
                await requester.budget.permit(
                    requester.account, episode.budget - episode.state.steps
                )
                await requester.send(next_prompt(dialogue), take_turn, add_request)
            except NotSent:
                return
            except ContextOverflow:
                dialogue.stop("context_overflow")
            await follow()


def next_prompt(dialogue: Dialogue) -> ChatRequest:
    return ChatRequest(dialogue.messages(), dialogue.tools, dialogue.memory.turns_kept is None)
