"""Plays a plan's missing episodes, many at once. Only this driver writes to the run."""

import asyncio
import itertools
import logging
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from functools import partial
from typing import Any, TypeVar

from phantom_gym.core.errors import UsageError
from phantom_gym.core.executors import TASKS_AHEAD, open_executor
from phantom_gym.core.record import Record
from phantom_gym.core.text import one_line
from phantom_gym.evaluation.background import run_blocking
from phantom_gym.evaluation.budget import Budget
from phantom_gym.evaluation.entrants import Entrant
from phantom_gym.evaluation.plan import Plan
from phantom_gym.evaluation.playing import PAUSED, Job, Leg, judged, play_leg, play_on_worker
from phantom_gym.evaluation.resuming import describe_run
from phantom_gym.models.credentials import scrub
from phantom_gym.runs.store import RunStore

Answer = TypeVar("Answer")

_log = logging.getLogger(__name__)

_MOST_WARNINGS = 5


def check_access(plan: Plan) -> None:
    """Raises UsageError for a missing key or server, or an agent that cannot reach the cluster."""
    settings = plan.settings
    for entrant in plan.entrants:
        if settings.scheduler is None and entrant.kind == "model":
            entrant.agent.check_key()
        elif settings.scheduler is not None:
            _check_pickles(entrant)
    if settings.openenv_url is not None:
        from phantom_gym.evaluation.remote import check_server

        try:
            check_server(settings.openenv_url, [s.scenario for s in plan.setups], settings.options)
        except UsageError as error:
            raise UsageError(scrub(str(error), settings.openenv_url)) from None


def count_missing(plan: Plan, store: RunStore) -> int:
    jobs = (job for entrant in plan.entrants for job in plan.jobs(entrant))
    return sum(not store.is_finished(job.key) for job in jobs)


def play_plan(plan: Plan, store: RunStore, on_episode: Callable[[Record], None]) -> None:
    """Returns when all is played, or the cost limit is reached."""
    description = describe_run(plan, store.description, store.digests())
    with open_executor(plan.settings.scheduler) as executor:
        store.describe(description)
        run_blocking(_Driver(plan, store, executor, on_episode).run())


class _Driver:
    def __init__(
        self, plan: Plan, store: RunStore, executor: Executor, on_episode: Callable[[Record], None]
    ) -> None:
        self._plan = plan
        self._settings = settings = plan.settings
        self._store = store
        self._executor = executor
        self._on_episode = on_episode
        self._talkers = [entrant for entrant in plan.entrants if entrant.reads_prompts]
        slots = settings.concurrency * min(settings.parallel, len(self._talkers) or 1)
        self._budget = Budget(settings.max_cost, store.spent, slots)
        self._opened: dict[str, Leg] = {}
        self._unjudged: dict[int, Record] = {}
        self._warned: set[str] = set()

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as self._tasks:
                await self._open_later_models()
                at_once = asyncio.Semaphore(self._settings.parallel)
                one_by_one = asyncio.Semaphore(1)
                for entrant in self._plan.entrants:
                    gate = at_once if entrant.reads_prompts else one_by_one
                    self._tasks.create_task(self._play_all(entrant, gate))
        except ExceptionGroup as group:
            raise _first(group) from None
        finally:
            for record in self._unjudged.values():  # Finished, so a stop must not lose them.
                self._keep(judged(record))

    async def _open_later_models(self) -> None:
        """Plays the first turn of each model that must wait, so that a bad key shows at once."""
        for entrant in self._talkers[self._settings.parallel :]:
            job = next(self._missing(entrant), None) if entrant.kind == "model" else None
            if job is not None and (leg := await self._paid_leg(job, one_turn=True)):
                self._opened[entrant.name] = leg

    def _missing(self, entrant: Entrant) -> Iterator[Job]:
        return (job for job in self._plan.jobs(entrant) if not self._store.is_finished(job.key))

    async def _play_all(self, entrant: Entrant, gate: asyncio.Semaphore) -> None:
        async with gate, asyncio.TaskGroup() as lanes:
            jobs = self._missing(entrant)
            for first in list(itertools.islice(jobs, self._width(entrant))):
                lanes.create_task(self._play_lane(itertools.chain([first], jobs)))

    def _width(self, entrant: Entrant) -> int:
        if entrant.kind == "built-in":  # On a server, each holds a session.
            return TASKS_AHEAD if self._settings.openenv_url is None else self._settings.concurrency
        shares_state = entrant.kind == "player" and not isinstance(entrant.agent, type)
        return 1 if shares_state and not self._is_remote(entrant) else self._settings.concurrency

    def _is_remote(self, entrant: Entrant) -> bool:
        return entrant.kind == "built-in" or self._settings.scheduler is not None

    async def _play_lane(self, jobs: Iterator[Job]) -> None:
        for job in jobs:
            leg = self._opened.pop(job.entrant.name, None) or await self._paid_leg(job)
            if leg is None:
                return
            while leg.paused_after and (
                further := await self._paid_leg(job._replace(replies=leg.paused_after))
            ):
                leg = further
            if self._is_remote(job.entrant) and not leg.paused_after:
                self._keep(leg.record)
            else:
                self._unjudged[id(leg.record)] = leg.record
                judging = self._tasks.create_task(self._judge(leg.record))
                if len(self._unjudged) > TASKS_AHEAD:  # The referee has fallen behind.
                    await judging

    async def _paid_leg(self, job: Job, one_turn: bool = False) -> Leg | None:
        """None if the cost limit has been reached."""
        if job.entrant.kind != "model":
            return await self._leg(job)
        allowance = await self._budget.reserve()
        if allowance is None:
            return None
        leg = await self._leg(job._replace(allowance=0.0 if one_turn else allowance))
        self._budget.settle(allowance, leg.cost)
        if leg.record["turns"]:
            job.entrant.agent.has_answered()
        return leg

    async def _leg(self, job: Job) -> Leg:
        if self._is_remote(job.entrant):
            return await self._submit(play_on_worker, job)
        return await play_leg(job)

    async def _judge(self, record: Record) -> None:
        self._keep(await self._submit(judged, record))
        del self._unjudged[id(record)]

    async def _submit(self, task: Callable[[Any], Answer], argument: Any) -> Answer:
        try:
            future = self._executor.submit(partial(task, argument))  # So Dask leaves it whole.
            answer = asyncio.wrap_future(future)
            # After a stop, closing the executor fails its tasks. That is no news.
            answer.add_done_callback(lambda done: done.cancelled() or done.exception())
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

    def _keep(self, record: Record) -> None:
        self._store.append(record)
        problem = record.get("referee_error") or record.get("error")
        if (
            problem
            and problem not in (PAUSED, *self._warned)
            and len(self._warned) < _MOST_WARNINGS
        ):
            self._warned.add(problem)
            _log.warning("%s", one_line(f"{record['player']}, {record['scenario']}: {problem}"))
        self._on_episode(record)


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def _check_pickles(entrant: Entrant) -> None:
    import cloudpickle

    try:
        cloudpickle.dumps(entrant)
    except Exception as error:
        raise UsageError(
            f"{entrant.name} cannot be sent to the cluster ({error}). Have it open its "
            "connections when it is called, or run without a scheduler."
        ) from None
