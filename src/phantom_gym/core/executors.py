"""The one seam through which work reaches other processes: local ones, or a Dask cluster."""

import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from contextlib import AbstractContextManager, contextmanager
from importlib import import_module
from typing import Any, TypeVar

from phantom_gym.core.errors import UsageError, quote, require_extra

T = TypeVar("T")
R = TypeVar("R")

TASKS_AHEAD = 256
"""CPU-bound tasks submitted at a time: enough to fill a cluster, few enough to hold."""

_CONNECT_SECONDS = 5
_NICENESS = 5
"""The workers' lower priority. Judging can wait, and requests to a model or a server cannot."""


def open_executor(scheduler: str | None) -> AbstractContextManager[Executor]:
    """Local processes, one a core, or the Dask cluster whose scheduler has this address.

    Leaving the block drops unfinished work.
    """
    return _local_processes() if scheduler is None else _cluster(scheduler)


def map_in_order(executor: Executor, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Like `executor.map`, but it takes `items` only as fast as the answers are used."""
    waiting: deque[Future[R]] = deque()
    for item in items:
        waiting.append(executor.submit(function, item))
        if len(waiting) >= TASKS_AHEAD:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()


def process_pool(workers: int | None = None, prepare: Callable[[], None] | None = None) -> Any:
    """A loky executor whose workers run `prepare` first, and end with this process."""
    # Unlike multiprocessing, loky neither forks a process with threads nor runs the user's script
    # again, so a script needs no __main__ guard.
    import loky

    setup = (os.getpid(), prepare)
    return loky.ProcessPoolExecutor(workers, initializer=_set_up_worker, initargs=setup)


@contextmanager
def _local_processes() -> Iterator[Executor]:
    executor = process_pool()
    try:
        yield executor
    except BaseException:
        executor.shutdown(kill_workers=True)
        raise
    executor.shutdown()


def _set_up_worker(driver: int, prepare: Callable[[], None] | None) -> None:
    """Leaves Ctrl-C to the driver, and ends this worker if the driver is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        while os.getppid() == driver:
            time.sleep(1)
        os._exit(1)

    if os.name == "posix":  # On Windows a launcher may stand between the driver and its worker.
        threading.Thread(target=watch, daemon=True).start()
        os.nice(_NICENESS)
    if prepare is not None:
        prepare()


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    require_extra("dask", "distributed")
    distributed = import_module("distributed")

    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(
            f"Cannot reach a Dask scheduler at {quote(address)}: {error}. Start one with "
            "`dask scheduler`, and give its address, such as tcp://127.0.0.1:8786."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
        except TimeoutError:
            raise UsageError(
                f"The Dask cluster has no workers. Start some with `dask worker {address}`."
            ) from None
        yield client.get_executor(pure=False)


def free_worker_slot() -> None:
    """For a task that mostly waits: on a Dask worker, it lets the next task start beside it."""
    if distributed := sys.modules.get("distributed"):
        distributed.secede()
