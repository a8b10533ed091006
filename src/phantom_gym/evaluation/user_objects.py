"""Runs the objects that users supply for one episode: a memory system, or an agent."""

import asyncio
import hashlib
import inspect
import json
import queue
import secrets
import threading
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import closing, contextmanager, nullcontext, suppress
from functools import cache, partial
from typing import Any

from phantom_gym.core.record import MemoryReply
from phantom_gym.dialogue.dialogue import Dialogue
from phantom_gym.dialogue.parsing import Message
from phantom_gym.dialogue.past import Cue, SystemsPast
from phantom_gym.evaluation.asking import ChatRequest, error_text
from phantom_gym.evaluation.memories import MAX_CONTEXT_BYTES, Factory, consult, make_named
from phantom_gym.models.errors import ContextOverflow, ProviderFault

AskModel = Callable[[ChatRequest, int, str], Awaitable[str]]
"""Takes a request, its turn and its hash. It stores the reply, and gives it."""


def episode_id() -> str:
    """New at each start, so that what an earlier try left in a user's store is not found again."""
    return secrets.token_hex(8)


class OwnThread:
    """One thread for all of an object's methods. If it hangs, it is left behind.

    Async methods get an event loop in that thread, so that one which blocks stalls nothing else.
    """

    def __init__(self) -> None:
        self._tasks: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None]
        self._tasks, self._runner = queue.SimpleQueue(), asyncio.Runner()
        self.is_awaiting = False
        threading.Thread(target=self._work, daemon=True).start()

    def run(self, task: Callable[[], Any]) -> "asyncio.Future[Any]":
        done: Future[Any] = Future()
        self._tasks.put((task, done))
        return asyncio.wrap_future(done)

    def wait(self, answer: Any) -> Any:
        """In the thread: the value of what a method returned, which may be awaitable."""

        async def awaited() -> Any:
            return await answer

        self.is_awaiting = inspect.isawaitable(answer)
        try:
            return self._runner.run(awaited()) if self.is_awaiting else answer
        finally:
            self.is_awaiting = False

    def close(self) -> None:
        self._tasks.put(None)

    def _work(self) -> None:
        for task, done in iter(self._tasks.get, None):
            if done.set_running_or_notify_cancel():
                try:
                    done.set_result(task())
                except Exception as error:
                    done.set_exception(error)
                except BaseException as error:  # Such as an exit, which must end only its episode.
                    done.set_exception(RuntimeError(repr(error)))
        self._runner.close()


@contextmanager
def episode_agent(factory: Factory) -> Iterator[Callable[..., Awaitable[Any]]]:
    """Gives a user's agent for one episode, as a reply function."""
    agent = cache(partial(make_named, factory, episode=episode_id()))

    async def reply(messages: list[Message], tools: list[dict[str, Any]]) -> Any:
        return await thread.run(lambda: thread.wait(agent().reply(messages, tools)))

    with closing(OwnThread()) as thread:
        yield reply


class EpisodeMemory:
    """A memory system for one episode. It brings a new object up to the dialogue's next turn.

    `stored` are the replies that its `llm` got before a stop. They are given again, not asked for.
    """

    def __init__(
        self,
        factory: Factory,
        dialogue: Dialogue,
        ask: AskModel,
        stored: list[MemoryReply],
        timeout: float,
    ) -> None:
        assert isinstance(dialogue.past, SystemsPast)
        self._factory, self._dialogue, self._past = factory, dialogue, dialogue.past
        self._ask, self._timeout = ask, timeout
        self._stored: dict[int, list[MemoryReply]] = defaultdict(list)
        for reply in stored:
            self._stored[reply["turn"]].append(reply)
        self._loop, self._thread = asyncio.get_running_loop(), OwnThread()
        self._system: Any = None
        self._answered = self._turn = self._requests_open = 0
        self._clock: asyncio.Timeout | None = None
        self._interruption: Exception | None = None

    async def catch_up(self, with_the_end: bool) -> None:
        """Answers the open cues. The last, `with_the_end`, tells a turn that no prompt follows."""
        while self._answered < len(self._past.cues):
            cue = self._past.cues[self._answered]
            if cue.queries is None and not with_the_end:
                return
            self._turn, self._answered = cue.turn, self._answered + 1
            given = await self._run(partial(self._consult, cue))
            if self._past.is_waiting and self._answered == len(self._past.cues):
                self._dialogue.give(*given)

    async def close(self) -> None:
        close = getattr(self._system, "close", None)
        try:
            if close and self._clock is None:
                # In an unfinished episode, a fault here would hide why it stopped.
                with nullcontext() if self._dialogue.done else suppress(Exception):
                    await self._run(lambda: self._thread.wait(close()))
        finally:
            self._interruption = RuntimeError("the episode is over")  # A method may still run.
            self._thread.close()

    def _consult(self, cue: Cue) -> tuple[list[Message], list[list[str]]]:
        if self._system is None:
            offered = {"rules": self._dialogue.episode.briefing, "episode": episode_id()}
            made = make_named(
                self._factory, llm=Llm(self._reply, self._loop, self._thread), **offered
            )
            self._system = self._thread.wait(made)
        return consult(self._system, cue, self._thread.wait)

    async def _run(self, task: Callable[[], Any]) -> Any:
        """Raises what stopped a request even if the memory caught it, so no outage is scored."""
        whose = f"The memory {self._dialogue.memory}"
        try:
            async with asyncio.timeout(self._timeout) as self._clock:
                answer = await self._thread.run(task)
        except Exception as error:
            has_hung = self._clock is not None and self._clock.expired()
            self._clock = self._clock if has_hung else None
            problem = (
                f"gave no answer in {self._timeout:g} seconds. Raise --memory-timeout."
                if has_hung
                else f"failed at turn {self._turn}: {error_text(error)}"
            )
            raise self._interruption or ProviderFault(f"{whose} {problem}") from None
        self._clock = None
        if self._interruption:
            raise self._interruption
        return answer

    async def _reply(self, request: ChatRequest) -> str:
        asked = json.dumps([request.messages, request.arguments], default=repr).encode()
        hash_, stored = hashlib.sha256(asked).hexdigest()[:16], self._stored[self._turn]
        # A request may hold the time or a fresh id, so in a turn that is over the order will do.
        is_past = self._answered < len(self._past.cues)
        for known in [each for each in stored if each["request"] == hash_] or stored[:is_past]:
            stored.remove(known)
            return known["reply"]
        if self._interruption or self._clock is None or self._clock.expired():
            raise self._interruption or RuntimeError("llm works only while a method is running")
        if len(asked) > MAX_CONTEXT_BYTES:
            raise ValueError("llm takes at most 20 MB")
        self._pause_clock(1)
        try:
            return await self._ask(request, self._turn, hash_)
        except ContextOverflow:
            raise  # The memory may cope with that.
        except Exception as error:
            self._interruption = error
            raise
        finally:
            self._pause_clock(-1)

    def _pause_clock(self, change: int) -> None:
        """The model's time is not the memory's."""
        self._requests_open += change
        if self._clock is not None:
            with suppress(RuntimeError):  # The method was cancelled meanwhile.
                until = self._loop.time() + self._timeout
                self._clock.reschedule(None if self._requests_open else until)


class Llm:
    """What a memory system gets as `llm`: the text of the run's model, for messages or a string."""

    def __init__(
        self, reply: Callable[..., Any], loop: asyncio.AbstractEventLoop, thread: OwnThread
    ) -> None:
        self._reply, self._loop, self._thread = reply, loop, thread
        self._home = threading.get_ident()

    def __call__(self, messages: str | list[Message], **keywords: Any) -> Any:
        """It blocks, but in an async method it gives something to await."""
        if self._thread.is_awaiting and threading.get_ident() == self._home:
            return self.acall(messages, **keywords)
        return self._send(messages, keywords).result()

    async def acall(self, messages: str | list[Message], **keywords: Any) -> str:
        return await asyncio.wrap_future(self._send(messages, keywords))

    def _send(self, messages: Any, keywords: Mapping[str, Any]) -> "Future[str]":
        given = [{"role": "user", "content": messages}] if isinstance(messages, str) else messages
        if not given or not all(isinstance(m, Mapping) and "role" in m for m in given):
            raise TypeError("llm takes a string, or a list of messages with role and content")
        if fixed := keywords.keys() & {"model", "stream", "n", "tools", "api_base", "base_url"}:
            raise TypeError(f"llm asks the run's model for one text, so it takes no {min(fixed)}")
        request = ChatRequest(list(map(dict, given)), [], arguments=keywords, is_for_memory=True)
        return asyncio.run_coroutine_threadsafe(self._reply(request), self._loop)
