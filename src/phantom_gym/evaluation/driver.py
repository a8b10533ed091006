"""Plays a plan's missing episodes, many at once. Only this driver writes to the run."""

import asyncio
import inspect
import itertools
import math
import os
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from functools import partial

from phantom_gym.core.errors import UsageError
from phantom_gym.core.executors import TASKS_AHEAD, open_executor
from phantom_gym.core.record import Record
from phantom_gym.evaluation.asking import Asker, pack
from phantom_gym.evaluation.background import run_blocking, submit
from phantom_gym.evaluation.budget import Budget
from phantom_gym.evaluation.conversation import PAUSED, converse, is_unrewindable
from phantom_gym.evaluation.experiments.writing import write_experiment
from phantom_gym.evaluation.plan import Job, Plan, Track
from phantom_gym.evaluation.players import NamedPlayer
from phantom_gym.evaluation.playing import Finisher, play_by_views, play_on_worker
from phantom_gym.evaluation.problems import ProblemLog
from phantom_gym.evaluation.resuming import describe_run
from phantom_gym.judging.records import finish_record
from phantom_gym.models.credentials import scrub
from phantom_gym.runs.store import RunStore


def check_access(plan: Plan) -> None:
    """Raises UsageError for a missing key or server, or an agent that cannot reach the cluster."""
    settings = plan.settings
    for player in plan.players:
        if settings.scheduler is None and player.kind == "model":
            player.agent.check_key()
        elif settings.scheduler is not None and player.kind != "agent":
            pack(player)
    if settings.openenv_url is not None:
        from phantom_gym.evaluation.remote import check_server

        try:
            check_server(settings.openenv_url, [s.scenario for s in plan.setups], settings.options)
        except UsageError as error:
            raise UsageError(scrub(str(error), settings.openenv_url)) from None


def count_missing(plan: Plan, store: RunStore) -> int:
    return sum(plan.count_missing(player, store.index).total() for player in plan.players)


def play_plan(plan: Plan, store: RunStore, on_episode: Callable[[Record], None]) -> None:
    """Plays the missing episodes, until none is left or the cost limit is reached."""
    description = describe_run(plan, store.run())
    with open_executor(plan.settings.scheduler) as executor:
        store.describe(description)
        write_experiment(description, store.folder)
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
        self._prompted = [player for player in plan.players if player.reads_prompts]
        self._budget = Budget(settings.max_cost, store.spent, store.digests())
        self._asker = Asker(None if settings.scheduler is None else executor)
        self._unjudged: dict[Finisher, None] = {}
        self._problems = ProblemLog()

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as players:
                self._start_workers()
                await self._try_waiting_models()
                at_once = asyncio.Semaphore(self._settings.parallel)
                one_by_one = asyncio.Semaphore(1)
                for player in self._plan.players:
                    gate = at_once if player.reads_prompts else one_by_one
                    players.create_task(self._play_all(player, gate))
        except ExceptionGroup as group:
            raise _first_error(group) from None
        finally:
            try:
                await self._asker.stop()
            finally:
                for finish in self._unjudged:  # Finished, so a stop must not lose them.
                    self._store_record(finish())

    def _start_workers(self) -> None:
        """Has the workers judge an empty game, so that their start does not slow real requests."""
        if self._prompted and self._settings.scheduler is None:
            empty = self._plan.setups[0].dialogue(self._settings.seed).record()
            task = partial(finish_record, empty)
            for _ in range(os.cpu_count() or 1):
                self._executor.submit(task)

    async def _try_waiting_models(self) -> None:
        """Plays the first turn of each model that must wait, so that a bad key shows at once."""
        for player in self._prompted[self._settings.parallel :]:
            if player.kind == "model":
                rounds = (next(track, ()) for track in self._plan.tracks(player, self._store))
                for job in itertools.islice(itertools.chain.from_iterable(rounds), 1):
                    if not is_unrewindable(job):
                        await self._converse(job, most_turns=1)  # Its lane goes on from there.

    async def _play_all(self, player: NamedPlayer, gate: asyncio.Semaphore) -> None:
        width = self._episodes_at_once(player)
        places = asyncio.Semaphore(width)  # Its tracks share them.
        async with gate, asyncio.TaskGroup() as tracks:
            for track in self._plan.tracks(player, self._store):
                tracks.create_task(self._play_track(track, width, places))

    async def _play_track(self, track: Track, width: int, places: asyncio.Semaphore) -> None:
        for jobs in track:
            async with asyncio.TaskGroup() as tasks:  # It ends when the round is judged and stored.
                for first in list(itertools.islice(jobs, width)):
                    lane = itertools.chain([first], jobs)
                    tasks.create_task(self._play_lane(lane, places, tasks))

    def _episodes_at_once(self, player: NamedPlayer) -> int:
        if (
            player.kind == "built-in" and not player.reads_prompts
        ):  # On a server, each holds a session.
            return TASKS_AHEAD if self._settings.openenv_url is None else self._settings.at_once
        shares_state = player.kind == "player" and not isinstance(player.agent, type)
        if shares_state and not self._plays_on_workers(player):
            return 1
        # A plain function may keep state, which episodes side by side would mix.
        is_plain = player.kind == "function" and not inspect.iscoroutinefunction(player.agent)
        return (self._settings.concurrency or 1) if is_plain else self._settings.at_once

    def _plays_on_workers(self, player: NamedPlayer) -> bool:
        """Whether workers play its whole episodes. Of a conversation they only send requests."""
        on_cluster = self._settings.scheduler is not None
        return not player.reads_prompts and (player.kind == "built-in" or on_cluster)

    async def _play_lane(
        self, jobs: Iterator[Job], places: asyncio.Semaphore, tasks: asyncio.TaskGroup
    ) -> None:
        for job in jobs:
            async with places:
                if self._plays_on_workers(job.player):
                    job = job._replace(setup=job.setup._replace(factory=None))  # It has no use.
                    self._store_record(await submit(self._executor, partial(play_on_worker, job)))
                    continue
                talks = job.player.reads_prompts
                finish = await (self._converse(job) if talks else play_by_views(job))
            if finish is None:
                return
            self._unjudged[finish] = None
            judging = tasks.create_task(self._judge(finish))
            if len(self._unjudged) > TASKS_AHEAD:  # The referee has fallen behind.
                await judging

    async def _converse(self, job: Job, most_turns: float = math.inf) -> Finisher | None:
        return await converse(job, self._store, self._budget, self._asker, most_turns)

    async def _judge(self, finish: Finisher) -> None:
        self._store_record(await submit(self._executor, finish))
        del self._unjudged[finish]

    def _store_record(self, record: Record) -> None:
        self._store.append(record)
        problem = record.get("referee_error") or record.get("error")
        if problem and problem != PAUSED:
            self._problems.warn(record["player"], record["scenario"], problem)
        self._on_episode(record)


def _first_error(error: BaseException) -> BaseException:
    return _first_error(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
