"""Permits, sends, charges and stores each request to a player, here or on a cluster."""

import asyncio
import inspect
import json
import logging
import math
import pickle
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Mapping
from concurrent.futures import Executor
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any, NamedTuple, TypeVar
from uuid import uuid4

from phantom_gym.core.errors import UsageError, describe
from phantom_gym.core.executors import free_worker_slot
from phantom_gym.core.memory import token_count
from phantom_gym.core.players import EXACT, exact_module, note_writer
from phantom_gym.core.text import one_line
from phantom_gym.dialogue.parsing import Message, reply_text
from phantom_gym.evaluation.background import retrieve_error, run_blocking, submit
from phantom_gym.evaluation.players import NamedPlayer
from phantom_gym.models.completion import Completion, read_completion
from phantom_gym.models.credentials import scrub
from phantom_gym.models.errors import ContextOverflow, ProviderFault, is_overflow, retrying_outages
from phantom_gym.runs.digest import Digest

_log = logging.getLogger(__name__)

_MOST_WARNINGS = 5

Stored = TypeVar("Stored")
Charge = Callable[[dict[str, Any]], object]
"""Takes the usage of a try that gave no reply, but may be billed."""


class NotSent(Exception):
    """A request was called off, because the run stops or has reached its cost limit."""


@dataclass
class _FinishedCosts:
    """What one player's finished games of one scenario cost."""

    count: int = 0
    total: float = 0.0
    highest: float = 0.0

    def add(self, cost: float) -> None:
        self.count += 1
        self.total += cost
        self.highest = max(self.highest, cost)


@dataclass(eq=False)
class Account:
    """The spending of one open game, or of one mistake's probes."""

    player: NamedPlayer
    peers: _FinishedCosts
    spent: float
    first_guess: float
    """What a reply is taken to cost until one of this player's has arrived."""
    requests_left: int | None = None
    replies: list[float] = field(default_factory=list)
    """The cost of each."""
    may_send: asyncio.Event = field(default_factory=asyncio.Event)


class Budget:
    """Spends the last of a limit on finishing games.

    The oldest open game may always send, until the limit is reached. Any other waits unless what is
    left would finish it and all that are older.
    """

    def __init__(self, limit: float | None, spent: float, stored: Iterable[Digest] = ()) -> None:
        self._left = math.inf if limit is None else limit - spent
        self._accounts: list[Account] = []
        self._latest_reply: dict[str, float] = {}
        self._finished: dict[tuple[str, str], _FinishedCosts] = defaultdict(_FinishedCosts)
        for episode in stored:
            if episode.status != "error" and episode.cost:
                self._finished[episode.player, episode.scenario].add(episode.cost)

    @property
    def is_spent(self) -> bool:
        return self._left <= 0

    @contextmanager
    def account(
        self, player: NamedPlayer, scenario: str, spent: float, first_guess: float
    ) -> Iterator[Account]:
        """Opens a game's account, behind all that are open."""
        account = Account(player, self._finished[player.name, scenario], spent, first_guess)
        self._accounts.append(account)
        try:
            yield account
        finally:
            self._accounts.remove(account)
            self._let_through()

    async def permit(self, account: Account, requests_left: int) -> None:
        """Waits until the game may send a request. Raises NotSent once the limit is reached."""
        account.requests_left = max(1, requests_left)
        if self._left != math.inf:
            account.may_send.clear()
            self._let_through()
            await account.may_send.wait()
        if self.is_spent:
            raise NotSent

    def spend(self, account: Account, cost: float, gave_reply: bool) -> None:
        self._left -= cost
        account.spent += cost
        if gave_reply:
            account.replies.append(cost)
            self._latest_reply[account.player.name] = cost

    def _let_through(self) -> None:
        needed = 0.0
        for place, account in enumerate(self._accounts if self._left != math.inf else ()):
            needed += self._still_needs(account)
            if place and needed > self._left > 0:
                return
            account.may_send.set()

    def _still_needs(self, account: Account) -> float:
        """What a game will still cost, going by finished ones. A dearer one may use every step."""
        peers, steps, replies = account.peers, account.requests_left, account.replies
        if steps is None:  # Its board is still being made.
            return math.inf
        if account.spent < peers.highest:
            mean = peers.total / peers.count
            whole = mean if account.spent < mean else peers.highest
            return max([whole - account.spent, *replies[-1:]])
        if not replies:
            return steps * self._latest_reply.get(account.player.name, account.first_guess)
        growth = max(0.0, replies[-1] - replies[0]) / max(1, len(replies) - 1)
        return steps * (replies[-1] + growth * (steps + 1) / 2)


class ChatRequest(NamedTuple):
    messages: list[Message]
    tools: list[dict[str, Any]]
    keeps_history: bool = False
    arguments: Mapping[str, Any] = {}
    """For a model, in addition to its own."""
    is_for_memory: bool = False


class Asker:
    """Makes all the requests of one run or diagnosis."""

    def __init__(self, budget: Budget, cluster: Executor | None = None) -> None:
        self.budget, self._cluster = budget, cluster
        self._under_way: set[asyncio.Task[Any]] = set()
        self._stopping = asyncio.Event()
        self._packed: dict[str, bytes] = {}
        self._last_usage: dict[str, dict[str, Any]] = {}
        self._problems: set[str] = set()

    @asynccontextmanager
    async def working(self) -> AsyncIterator[None]:
        """Raises a task group's first error alone, and sees the replies under way to their end."""
        try:
            yield
        except BaseExceptionGroup as group:
            raise _first_error(group) from None
        finally:
            await self._stop()

    async def send(
        self,
        account: Account,
        request: ChatRequest,
        store: Callable[[dict[str, Any], Completion | None], Stored],
    ) -> Stored:
        """Gets a reply that the budget has permitted, and returns what `store` makes of it.

        `store` gets the usage and the reply, even if the caller is cancelled meanwhile, and None
        for each try that gave no reply but may be billed. This raises ContextOverflow,
        ProviderFault or NotSent, or UsageError to stop the run.
        """

        def charge(usage: dict[str, Any], reply: Completion | None = None) -> Stored:
            self.budget.spend(account, usage.get("cost") or 0.0, reply is not None)
            return store(usage, reply)

        async def ask() -> Stored:
            asked = time.perf_counter()
            reply = await self._ask(account.player, request, charge)
            return charge(reply.usage | {"seconds": round(time.perf_counter() - asked, 3)}, reply)

        if account.player.kind == "agent":  # A stop need not wait, as its episode starts again.
            return await ask()
        self._under_way.add(task := asyncio.create_task(ask()))
        task.add_done_callback(self._under_way.discard)
        task.add_done_callback(retrieve_error)
        return await asyncio.shield(task)

    def warn(self, player: str | None, scenario: str, problem: str) -> None:
        """Logs the first few distinct problems, so as not to flood the terminal."""
        if problem not in self._problems and len(self._problems) < _MOST_WARNINGS:
            self._problems.add(problem)
            _log.warning("%s", one_line(f"{player}, {scenario}: {problem}"))

    async def _ask(self, player: NamedPlayer, request: ChatRequest, charge: Charge) -> Completion:
        if self._cluster is None or player.kind == "agent":  # An agent's object stays here.
            return await _reply_of(player, request, charge, self._pause)
        packed = self._packed[player.name] = self._packed.get(player.name) or pack(player)
        task = partial(_ask_on_worker, packed, self._last_usage.get(player.name), request)
        answer, charges = await submit(self._cluster, task)
        for usage in charges:
            charge(usage)
        if isinstance(answer, Exception):
            raise answer
        self._last_usage[player.name] = answer.usage
        return answer

    async def _pause(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._stopping.wait(), seconds)
        if self._stopping.is_set() or self.budget.is_spent:
            raise NotSent

    async def _stop(self) -> None:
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


def error_text(error: BaseException) -> str:
    """An exception in a user's code or a game, as it may be stored."""
    return scrub(describe(error))[:1000]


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


def _first_error(error: BaseException) -> BaseException:
    return _first_error(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


async def _reply_of(
    player: NamedPlayer,
    request: ChatRequest,
    charge: Charge,
    pause: Callable[[float], Awaitable[None]],
) -> Completion:
    agent, (messages, tools, keeps_history, arguments, _) = player.agent, request
    if player.kind == "built-in":
        return await asyncio.to_thread(_built_in_reply, agent, request)
    if player.kind != "model":
        return await retrying_outages(sleep=pause)(_call, agent, messages, tools)
    completion: Completion = await agent(
        messages,
        tools,
        keeps_history=keeps_history,
        pause=pause,
        charge=charge,
        arguments=arguments,
    )
    return completion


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
        fault = ContextOverflow() if is_overflow(error) else ProviderFault(error_text(error))
        raise fault from None


def _ask_on_worker(
    packed: bytes, last_usage: dict[str, Any] | None, request: ChatRequest
) -> tuple[Completion | Exception, list[dict[str, Any]]]:
    player = _unpacked(packed)
    if last_usage is not None and player.kind == "model":
        player.agent.note_reply(last_usage)
    free_worker_slot()
    charges: list[dict[str, Any]] = []
    try:
        return run_blocking(_reply_of(player, request, charges.append, asyncio.sleep)), charges
    except (ContextOverflow, ProviderFault, UsageError) as error:
        return error, charges


@lru_cache(maxsize=16)
def _unpacked(packed: bytes) -> NamedPlayer:
    player: NamedPlayer = pickle.loads(packed)[1]
    if player.kind == "model":
        player.agent.check_key()
    return player
