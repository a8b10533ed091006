"""Plays one episode through its Dialogue, in the driver or on a worker."""

import asyncio
import inspect
import math
import time
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from typing import Any, NamedTuple

from phantom_gym.core.episode import Episode
from phantom_gym.core.errors import UsageError
from phantom_gym.core.executors import free_worker_slot
from phantom_gym.core.game import Scenario
from phantom_gym.core.players import Player, player
from phantom_gym.core.record import Record
from phantom_gym.core.registry import game_class, make
from phantom_gym.dialogue.dialogue import Dialogue
from phantom_gym.dialogue.speaking import play_dialogue
from phantom_gym.evaluation.background import run_blocking
from phantom_gym.evaluation.entrants import Entrant
from phantom_gym.evaluation.settings import Settings
from phantom_gym.judging.referee import referee
from phantom_gym.models.completion import Completion, read_completion
from phantom_gym.models.credentials import scrub
from phantom_gym.models.errors import ContextOverflow, ProviderFault, is_overflow
from phantom_gym.runs.digest import EpisodeKey

PAUSED = "Stopped at the cost limit."

_Follow = Callable[[], Awaitable[None]]


class Setup(NamedTuple):
    """A scenario, as this run plays it."""

    scenario: Scenario
    options: Mapping[str, Any]
    rules_version: int
    chat: Mapping[str, Any]
    """The keywords of its Dialogue."""
    openenv_url: str | None

    @classmethod
    def of(cls, scenario: Scenario, options: Mapping[str, Any], settings: Settings) -> "Setup":
        names = ("memory", "observation", "tool_calls", "system_prompt")
        chat = {name: getattr(settings, name) for name in names}
        version = game_class(scenario.game).rules_version
        return cls(scenario, options, version, chat, settings.openenv_url)

    def dialogue(self, seed: int, **changes: Any) -> Dialogue:
        return Dialogue(make(self.scenario, seed, **self.options), **{**self.chat, **changes})


class Job(NamedTuple):
    """An episode to play. It can pause and go on elsewhere, since its replies decide its course."""

    entrant: Entrant
    setup: Setup
    seed: int
    rollout: int
    replies: tuple[Completion, ...] = ()
    allowance: float = math.inf
    """It pauses after the reply that brings its further cost up to this."""

    @property
    def key(self) -> EpisodeKey:
        return self.entrant.name, self.setup.scenario.id, self.seed, self.rollout


class Leg(NamedTuple):
    """How far a job got. The record of one that paused says that the cost limit stopped it."""

    record: Record
    cost: float
    paused_after: tuple[Completion, ...] | None


def play_on_worker(job: Job) -> Leg:
    """`play_leg` and the referee, as a task for an executor."""
    if game_class(job.setup.scenario.game).rules_version != job.setup.rules_version:
        raise UsageError("A worker has other rules than the driver. Install one version on all.")
    if job.entrant.kind == "model":
        job.entrant.agent.check_key()
    if job.entrant.reads_prompts:
        free_worker_slot()
    leg = run_blocking(play_leg(job))
    return leg if leg.paused_after else leg._replace(record=judged(leg.record))


def judged(record: Record) -> Record:
    """Runs the referee. A fault in a game's judge must not cost an episode that was paid for."""
    try:
        return referee(record)
    except Exception as error:
        reason = f"The referee failed: {_describe(error)}"
        for call in (call for turn in record["turns"] for call in turn["calls"]):
            if call["verdict"] is None:
                call.update(verdict="unjudged", regret=0.0, reason=reason, better=None)
        return record | {"referee_error": reason}


async def play_leg(job: Job) -> Leg:
    """Plays until the episode ends, or has spent its allowance. The record is not yet judged."""
    started = time.perf_counter()
    talks = job.entrant.reads_prompts
    # A Player reads views, so it needs no pictures painted.
    changes = {} if talks else {"observation": "text"}
    dialogue = await asyncio.to_thread(job.setup.dialogue, job.seed, **changes)
    replies, error = list(job.replies), None
    try:
        async with _mirrored(job.setup.openenv_url, dialogue.episode) as follow:
            if talks:
                await _converse(job, dialogue, replies, follow)
            else:
                await asyncio.to_thread(play_dialogue, dialogue, _player(job))
            await follow()
    except ProviderFault as fault:
        error = str(fault)
    except Exception as fault:
        if isinstance(fault, UsageError) and job.entrant.kind in ("model", "built-in"):
            raise
        error = _describe(fault)
    paused = error is None and not dialogue.done
    record = dialogue.record() | {"player": job.entrant.name, "rollout": job.rollout}
    if paused or error is not None:
        record |= {"status": "error", "error": PAUSED if paused else error}
    earlier = sum(reply.usage["seconds"] for reply in job.replies)
    record["usage"] = _total_usage(replies, time.perf_counter() - started + earlier)
    cost = sum(reply.cost for reply in replies[len(job.replies) :])
    return Leg(record, cost, tuple(replies) if paused else None)


def _player(job: Job) -> Player:
    agent = job.entrant.agent
    if job.entrant.kind == "built-in":
        return player(agent, job.seed + (job.rollout << 64))
    fresh: Player = agent() if isinstance(agent, type) else agent
    return fresh


async def _converse(
    job: Job, dialogue: Dialogue, replies: list[Completion], follow: _Follow
) -> None:
    for reply in replies:
        dialogue.reply(reply.message, finish_reason=reply.finish_reason, usage=reply.usage)
    spent = 0.0
    while not dialogue.done:
        asked = time.perf_counter()
        try:
            reply = await _ask(job.entrant, dialogue)
        except ContextOverflow:
            return dialogue.stop("context_overflow")
        reply.usage["seconds"] = round(time.perf_counter() - asked, 3)
        replies.append(reply)
        dialogue.reply(reply.message, finish_reason=reply.finish_reason, usage=reply.usage)
        await follow()
        spent += reply.cost
        if spent >= job.allowance:
            return


async def _ask(entrant: Entrant, dialogue: Dialogue) -> Completion:
    agent, messages, tools = entrant.agent, dialogue.messages(), dialogue.tools
    if entrant.kind == "model":
        completion: Completion = await agent(messages, tools)
        return completion
    try:
        if inspect.iscoroutinefunction(agent):
            answer = agent(messages, tools)
        else:
            answer = await asyncio.to_thread(agent, messages, tools)
        return read_completion(await answer if inspect.isawaitable(answer) else answer)
    except Exception as error:
        if is_overflow(error):
            raise ContextOverflow from None
        raise


@asynccontextmanager
async def _mirrored(url: str | None, episode: Episode) -> AsyncIterator[_Follow]:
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


def _total_usage(replies: list[Completion], seconds: float) -> dict[str, Any]:
    costs = [reply.usage["cost"] for reply in replies if "cost" in reply.usage]
    return {
        "prompt_tokens": sum(reply.usage.get("prompt_tokens", 0) for reply in replies),
        "completion_tokens": sum(reply.usage.get("completion_tokens", 0) for reply in replies),
        "cost": math.fsum(costs) if costs else None,
        "seconds": round(seconds, 3),
    }


def _describe(error: BaseException) -> str:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return scrub(f"{type(error).__name__}: {error} (in {frame.name}, line {frame.lineno})")[:1000]
