"""Plays a plan's missing episodes, many at once. Only this driver writes to the run."""

import asyncio
import os
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from functools import partial
from itertools import chain, islice

from phantom_gym.core.executors import TASKS_AHEAD, open_executor
from phantom_gym.core.record import Record
from phantom_gym.core.registry import game_class
from phantom_gym.evaluation import conversation
from phantom_gym.evaluation.asking import Asker, Budget, pack
from phantom_gym.evaluation.background import run_blocking, submit
from phantom_gym.evaluation.experiment_file import write_experiment
from phantom_gym.evaluation.plan import Job, Plan, Track
from phantom_gym.evaluation.players import NamedPlayer
from phantom_gym.evaluation.remote import check_server
from phantom_gym.evaluation.resuming import describe_run
from phantom_gym.judging.records import finish_record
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
        check_server(settings.openenv_url, [s.scenario for s in plan.setups], settings.options)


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
        self._plan, self._settings, self._store = plan, plan.settings, store
        self._executor, self._on_episode = executor, on_episode
        self._on_cluster = plan.settings.scheduler is not None
        self._prompted = [player for player in plan.players if player.reads_prompts]
        budget = Budget(plan.settings.max_cost, plan.spent(store), store.digests())
        self._asker = Asker(budget, executor if self._on_cluster else None)
        self._unjudged: dict[conversation.Finisher, None] = {}

    async def run(self) -> None:
        at_once, one_by_one = asyncio.Semaphore(self._settings.parallel), asyncio.Semaphore(1)
        try:
            async with self._asker.working(), asyncio.TaskGroup() as players:
                self._start_workers()
                await self._try_waiting_models()
                for player in self._plan.players:
                    gate = at_once if player.reads_prompts else one_by_one
                    players.create_task(self._play_all(player, gate))
        finally:
            for finish in self._unjudged:  # Finished, so a stop must not lose them.
                self._store_record(finish())

    def _start_workers(self) -> None:
        """Has the workers judge an empty game, so that their start does not slow real requests."""
        if self._prompted and not self._on_cluster:
            empty = (
                self._plan.setups[0].sample(0 if self._plan.suite else self._settings.seed).record()
            )
            for _ in range(os.cpu_count() or 1):
                self._executor.submit(finish_record, empty)

    async def _try_waiting_models(self) -> None:
        """Plays the first turn of each model that must wait, so that a bad key shows at once."""
        for player in (p for p in self._prompted[self._settings.parallel :] if p.kind == "model"):
            rounds = (next(track, ()) for track in self._plan.tracks(player, self._store))
            job = next(chain.from_iterable(rounds), None)
            if job and not conversation.is_unrewindable(player, job.setup):  # Its lane goes on.
                await conversation.converse(job, self._settings, self._store, self._asker, 1)

    async def _play_all(self, player: NamedPlayer, gate: asyncio.Semaphore) -> None:
        width = self._episodes_at_once(player)
        places = asyncio.Semaphore(width)  # Its tracks share them.
        async with gate, asyncio.TaskGroup() as tracks:
            for track in self._plan.tracks(player, self._store):
                tracks.create_task(self._play_track(track, width, places))

    def _episodes_at_once(self, player: NamedPlayer) -> int:
        is_program = player.kind == "built-in" and not player.reads_prompts
        if is_program and self._settings.openenv_url is None:  # On a server, each holds a session.
            return TASKS_AHEAD
        is_one_object = player.kind == "player" and not isinstance(player.agent, type)
        return 1 if is_one_object and not self._on_cluster else player.at_once(self._settings)

    async def _play_track(self, track: Track, width: int, places: asyncio.Semaphore) -> None:
        for jobs in track:
            async with asyncio.TaskGroup() as tasks:  # It ends when the round is judged and stored.
                for first in list(islice(jobs, width)):
                    tasks.create_task(self._play_lane(chain([first], jobs), places, tasks))

    async def _play_lane(
        self, jobs: Iterator[Job], places: asyncio.Semaphore, tasks: asyncio.TaskGroup
    ) -> None:
        settings = self._settings
        for job in jobs:
            async with places:
                if job.player.reads_prompts:
                    finish = await conversation.converse(job, settings, self._store, self._asker)
                elif job.player.kind == "player" and not self._on_cluster:
                    finish = await conversation.play_by_views(job, settings.openenv_url)
                else:
                    await self._play_on_worker(job)
                    continue
            if finish is None:
                return
            self._unjudged[finish] = None
            judging = tasks.create_task(self._judge(finish))
            if len(self._unjudged) > TASKS_AHEAD:  # The referee has fallen behind.
                await judging

    async def _play_on_worker(self, job: Job) -> None:
        job = job._replace(setup=job.setup._replace(factory=None))  # It has no use there.
        version, url = game_class(job.setup.scenario.game).rules_version, self._settings.openenv_url
        task = partial(conversation.play_on_worker, job, version, url)
        self._store_record(await submit(self._executor, task))

    async def _judge(self, finish: conversation.Finisher) -> None:
        self._store_record(await submit(self._executor, finish))
        del self._unjudged[finish]

    def _store_record(self, record: Record) -> None:
        self._store.append(record)
        problem = record.get("referee_error") or record.get("error")
        if problem and problem != conversation.PAUSED:
            self._asker.warn(record["player"], record["scenario"], problem)
        self._on_episode(record)
