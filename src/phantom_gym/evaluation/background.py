"""One event loop for each process, in a thread of its own.

So `evaluate` works where a loop already runs, as in a notebook, and LiteLLM's connections, which
belong to a loop, last from one call to the next.
"""

import asyncio
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

from phantom_gym.core.errors import UsageError
from phantom_gym.evaluation.settings import MAX_CONCURRENCY
from phantom_gym.models.credentials import scrub

Answer = TypeVar("Answer")

_MOST_INTERRUPTS = 3
"""After this many presses of Ctrl-C, work that holds up the event loop is left behind."""

_starting = threading.Lock()


def run_blocking(work: Coroutine[Any, Any, Answer]) -> Answer:
    """Waits for the answer. Each Ctrl-C cancels what the work is doing, even its cleaning up."""
    ended = threading.Event()
    tasks: list[asyncio.Task[Answer]] = []

    def start() -> None:
        tasks.append(loop.create_task(work))
        tasks[0].add_done_callback(retrieve_error)
        tasks[0].add_done_callback(lambda task: ended.set())

    with _starting:
        loop = _loop(os.getpid())
    loop.call_soon_threadsafe(start)
    interrupts = 0
    while not ended.is_set() and interrupts < _MOST_INTERRUPTS:
        try:
            ended.wait(0.5)  # On Windows, Ctrl-C cannot break a wait without a limit.
        except KeyboardInterrupt:
            interrupts += 1
            loop.call_soon_threadsafe(lambda: tasks[0].cancel())
    if interrupts:
        raise KeyboardInterrupt
    return tasks[0].result()


async def submit(executor: Executor, task: Callable[[], Answer]) -> Answer:
    """Runs a task on a worker. A failure of the workers raises UsageError."""
    try:
        # Arguments come inside a partial, where Dask leaves them whole.
        answer = asyncio.wrap_future(executor.submit(task))
        answer.add_done_callback(retrieve_error)
        return await asyncio.shield(answer)
    except UsageError:
        raise
    except (Exception, asyncio.CancelledError) as error:
        current = asyncio.current_task()
        if current is not None and current.cancelling():
            raise
        raise UsageError(
            f"The workers failed ({type(error).__name__}: {scrub(str(error))}). Check that "
            "they run, and have Phantom Gym installed."
        ) from error


def retrieve_error(work: "asyncio.Future[Any]") -> None:
    """After a stop nobody waits for the work, and asyncio would print its error."""
    if not work.cancelled():
        work.exception()


@cache
def _loop(process: int) -> asyncio.AbstractEventLoop:
    """The loop of one process. A forked child inherits its parent's, but not the thread."""
    loop = asyncio.new_event_loop()
    # Threads start only when needed. The default few would cap plain reply functions.
    loop.set_default_executor(ThreadPoolExecutor(MAX_CONCURRENCY))
    threading.Thread(target=_keep_running, args=(loop,), name="phantom-gym", daemon=True).start()
    return loop


def _keep_running(loop: asyncio.AbstractEventLoop) -> None:
    """If a user's agent raises one of these, asyncio stops the loop before the caller is told."""
    while True:
        with suppress(KeyboardInterrupt, SystemExit):
            loop.run_forever()
