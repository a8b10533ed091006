"""One event loop for each process, in a thread of its own.

So `evaluate` works where a loop already runs, as in a notebook, and LiteLLM's connections, which
belong to a loop, last from one call to the next.
"""

import asyncio
import os
import threading
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

from phantom_gym.evaluation.settings import MAX_CONCURRENCY

Answer = TypeVar("Answer")

_starting = threading.Lock()


def run_blocking(work: Coroutine[Any, Any, Answer]) -> Answer:
    """Waits for the answer. Ctrl-C cancels the work, and waits for it to clean up."""
    ended = threading.Event()

    async def watched() -> Answer:
        try:
            return await work
        finally:
            ended.set()

    with _starting:
        loop = _loop(os.getpid())
    future = asyncio.run_coroutine_threadsafe(watched(), loop)
    try:
        while not ended.wait(0.5):  # On Windows, Ctrl-C cannot break a wait without a limit.
            pass
    except KeyboardInterrupt:
        future.cancel()
        ended.wait(30)
        raise
    return future.result()


@cache
def _loop(process: int) -> asyncio.AbstractEventLoop:
    """Keyed by process, because a forked child inherits the loop without its thread."""
    loop = asyncio.new_event_loop()
    # Threads start only when needed. The default few would cap plain reply functions.
    loop.set_default_executor(ThreadPoolExecutor(MAX_CONCURRENCY))
    threading.Thread(target=loop.run_forever, name="phantom-gym", daemon=True).start()
    return loop
