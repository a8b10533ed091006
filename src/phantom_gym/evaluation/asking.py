"""Gets one reply from a model or a user's function, in the driver or on a cluster's worker."""

import asyncio
import inspect
import json
import logging
import pickle
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from concurrent.futures import Executor
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any, NamedTuple
from uuid import uuid4

from phantom_gym.core.errors import UsageError
from phantom_gym.core.executors import free_worker_slot
from phantom_gym.core.memory import token_count
from phantom_gym.core.players import EXACT, exact_module, note_writer
from phantom_gym.dialogue.parsing import Message, reply_text
from phantom_gym.evaluation.background import run_blocking, submit
from phantom_gym.evaluation.players import NamedPlayer
from phantom_gym.evaluation.playing import error_text
from phantom_gym.models.completion import Completion, read_completion
from phantom_gym.models.errors import ContextOverflow, ProviderFault, is_overflow, retrying_outages

Charge = Callable[[dict[str, Any]], None]
"""Takes the usage of a request that gave no reply, but may be billed."""

_log = logging.getLogger(__name__)


class ChatRequest(NamedTuple):
    messages: list[Message]
    tools: list[dict[str, Any]]
    keeps_history: bool
    arguments: Mapping[str, Any] = {}
    """For a model, in addition to its own."""
    is_for_memory: bool = False


class Asker:
    """Sends requests, and sees those under way to their end when the run stops."""

    def __init__(self, cluster: Executor | None) -> None:
        self._cluster = cluster
        self._under_way: set[asyncio.Task[None]] = set()
        self._stopping = asyncio.Event()
        self._packed: dict[str, bytes] = {}
        self._last_usage: dict[str, dict[str, Any]] = {}

    async def run_to_end(self, turn: Coroutine[Any, Any, None]) -> None:
        """Runs `turn`, which asks and stores the reply. Cancelling the caller does not end it."""
        task = asyncio.create_task(turn)
        self._under_way.add(task)
        task.add_done_callback(self._forget)
        await asyncio.shield(task)

    async def stop(self) -> None:
        """Waits for the replies that are under way. Cancelling this drops them."""
        self._stopping.set()
        try:
            if self._under_way and (late := (await asyncio.wait(self._under_way, timeout=2))[1]):
                _log.warning(
                    "Waiting for the replies under way (%d), so that they are not paid for twice. "
                    "Ctrl-C drops them.",
                    len(late),
                )
                await asyncio.wait(late)
        finally:
            for task in self._under_way:
                task.cancel()

    async def ask(
        self,
        player: NamedPlayer,
        prompt: ChatRequest,
        charge: Charge,
        may_retry: Callable[[], bool],
    ) -> Completion:
        """Gets a reply. Raises ContextOverflow, ProviderFault, or UsageError to stop the run."""
        if self._cluster is None or player.kind == "agent":  # An agent's object stays here.
            return await _ask(player, prompt, charge, partial(self._pause, may_retry))
        if player.name not in self._packed:
            self._packed[player.name] = pack(player)
        task = partial(_ask_on_worker, self._packed[player.name], self._last_usage.get(player.name))
        answer, charges = await submit(self._cluster, partial(task, prompt))
        for usage in charges:
            charge(usage)
        if isinstance(answer, Exception):
            raise answer
        self._last_usage[player.name] = answer.usage
        return answer

    async def _pause(self, may_retry: Callable[[], bool], seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._stopping.wait(), seconds)
        if self._stopping.is_set() or not may_retry():
            raise NotSent

    def _forget(self, task: "asyncio.Task[None]") -> None:
        self._under_way.discard(task)
        if not task.cancelled():
            task.exception()  # After a stop nobody waits for it, and asyncio would complain.


class NotSent(Exception):
    """A further try was called off, because the run stops or has reached its cost limit."""


def pack(player: NamedPlayer) -> bytes:
    """The player as it travels to a cluster. A worker unpacks it once for each run."""
    import cloudpickle

    try:
        return bytes(cloudpickle.dumps((uuid4(), player)))
    except Exception as error:
        raise UsageError(
            f"{player.name} cannot be sent to the cluster ({error}). Have it open its "
            "connections when it is called, or run without a scheduler."
        ) from None


async def _ask(
    player: NamedPlayer,
    prompt: ChatRequest,
    charge: Charge,
    pause: Callable[[float], Awaitable[None]],
) -> Completion:
    agent, (messages, tools, keeps_history, *_) = player.agent, prompt
    if player.kind == "model":
        completion: Completion = await agent(
            messages,
            tools,
            keeps_history=keeps_history,
            pause=pause,
            charge=charge,
            arguments=prompt.arguments,
        )
        return completion
    if player.kind == "built-in":
        return await asyncio.to_thread(_built_in_reply, agent, prompt)
    return await retrying_outages(sleep=pause)(_call, agent, messages, tools)


def _built_in_reply(name: str, request: ChatRequest) -> Completion:
    """`exact` counts the tokens that a model would have been sent."""
    messages, tools, *_ = request
    if name != EXACT:
        return Completion(note_writer(name)(messages, tools), None, {})
    exact = exact_module()
    text = exact.summarise(messages) if request.is_for_memory else exact.reply(messages, tools)
    sent = sum(map(token_count, [*map(reply_text, messages), json.dumps(tools) if tools else ""]))
    usage = {"prompt_tokens": round(sent), "completion_tokens": round(token_count(text))}
    return Completion(text, None, usage)


async def _call(agent: Any, messages: list[Message], tools: list[dict[str, Any]]) -> Completion:
    try:
        if inspect.iscoroutinefunction(agent):
            answer = agent(messages, tools)
        else:
            answer = await asyncio.to_thread(agent, messages, tools)
        return read_completion(await answer if inspect.isawaitable(answer) else answer)
    except (ContextOverflow, ProviderFault):
        raise
    except Exception as error:
        raise (
            ContextOverflow() if is_overflow(error) else ProviderFault(error_text(error))
        ) from None


def _ask_on_worker(
    packed: bytes, last_usage: dict[str, Any] | None, prompt: ChatRequest
) -> tuple[Completion | Exception, list[dict[str, Any]]]:
    player = _unpacked(packed)
    if last_usage is not None and player.kind == "model":
        player.agent.note_reply(last_usage)
    free_worker_slot()
    charges: list[dict[str, Any]] = []
    try:
        return run_blocking(_ask(player, prompt, charges.append, asyncio.sleep)), charges
    except (ContextOverflow, ProviderFault, UsageError) as error:
        return error, charges


@lru_cache(maxsize=16)
def _unpacked(packed: bytes) -> NamedPlayer:
    player: NamedPlayer = pickle.loads(packed)[1]
    if player.kind == "model":
        player.agent.check_key()
    return player
