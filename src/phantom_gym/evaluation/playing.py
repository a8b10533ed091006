"""Plays the episode of a Player, and holds what all episodes share: the server and the record."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, cast

from phantom_gym.core.episode import Episode
from phantom_gym.core.errors import UsageError, describe
from phantom_gym.core.players import Player, player
from phantom_gym.core.record import Record
from phantom_gym.core.registry import game_class
from phantom_gym.core.usage import NO_USAGE, Usage
from phantom_gym.dialogue.dialogue import Dialogue
from phantom_gym.dialogue.player_replies import play_dialogue
from phantom_gym.evaluation.background import run_blocking
from phantom_gym.evaluation.plan import Job
from phantom_gym.judging.records import finish_record
from phantom_gym.models.credentials import scrub
from phantom_gym.models.errors import ProviderFault

Finisher = Callable[[], Record]
"""Gives a played episode's judged record. Judging takes time, so a worker calls it."""


def play_on_worker(job: Job) -> Record:
    """`play_by_views` and the referee, as a task for an executor."""
    if game_class(job.setup.scenario.game).rules_version != job.setup.rules_version:
        raise UsageError(
            "A worker has another version of the game's rules. Install the same version of "
            "Phantom Gym here and on every worker."
        )
    return run_blocking(play_by_views(job))()


async def play_by_views(job: Job) -> Finisher:
    """Plays the episode of a built-in player or a Player."""
    started, error = time.perf_counter(), None
    dialogue = await asyncio.to_thread(job.setup.following, job.seed)
    try:
        async with mirrored(job.setup.openenv_url, dialogue.episode) as follow:
            await asyncio.to_thread(play_dialogue, dialogue, _player(job))
            await follow()
    except Exception as fault:
        error = episode_error(job, fault)
    return finisher(job, dialogue, error, NO_USAGE, time.perf_counter() - started)


def _player(job: Job) -> Player:
    agent = job.player.agent
    if job.player.kind == "built-in":
        return player(agent, job.seed + (job.rollout << 64))
    fresh: Player = agent() if isinstance(agent, type) else agent
    return fresh


def episode_error(job: Job, fault: Exception) -> str:
    """The words for a fault that ends one episode. One that must stop the run is raised."""
    if isinstance(fault, UsageError) and job.player.kind != "player":
        raise fault
    return str(fault) if isinstance(fault, ProviderFault) else error_text(fault)


def finisher(
    job: Job,
    dialogue: Dialogue,
    error: str | None,
    usage: Usage,
    seconds: float,
    extras: Mapping[str, Any] = {},
) -> Finisher:
    return partial(
        finish_record,
        cast(Record, {**dialogue.record(credit=False), **extras}),
        player=job.player.name,
        entry=job.setup.label,
        rollout=job.rollout,
        error=error,
        usage=usage,
        seconds=seconds,
    )


def error_text(error: BaseException) -> str:
    """An exception in a user's agent or a game, as it may be stored."""
    return scrub(describe(error))[:1000]


@asynccontextmanager
async def mirrored(
    url: str | None, episode: Episode
) -> AsyncIterator[Callable[[], Awaitable[None]]]:
    """Gives a function that repeats the episode's new calls on the OpenEnv server, if any."""
    if url is None:
        yield _nothing
        return
    from phantom_gym.evaluation.remote import RemoteError, RemoteMirror

    try:
        async with RemoteMirror(url, episode) as mirror:
            yield mirror.follow
    except RemoteError as error:
        raise ProviderFault(scrub(str(error), url)) from None


async def _nothing() -> None:
    pass
