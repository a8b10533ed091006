"""Does the sessions' slow work in other processes, so that the event loop stays free for steps.

A game with options can be of any size, so its jobs have pools of their own. No job needs a clock:
the generators and the referee count their effort, and give up at a limit.
"""

import asyncio
from collections.abc import Callable, Hashable, Mapping
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar
from uuid import UUID, uuid4
from weakref import WeakValueDictionary

from loky.process_executor import ProcessPoolExecutor, ShutdownExecutorError

from phantom_gym.core.episode import Episode
from phantom_gym.core.errors import UsageError
from phantom_gym.core.executors import process_pool
from phantom_gym.core.game import AnyGame
from phantom_gym.core.memory import Full
from phantom_gym.core.record import Call, calls_of
from phantom_gym.core.registry import configure, game_class, game_names, make, registered_scenario
from phantom_gym.core.results import Outcome
from phantom_gym.core.view import View
from phantom_gym.judging.credit import CreditKeeper
from phantom_gym.judging.records import record_of_calls

T = TypeVar("T")
_Replay = Callable[[], Episode]

_MAX_KEEPERS = 2048


class WorkerPool:
    """Processes that start when first needed. At most `share` jobs of one kind are sent at a time,
    so a crowd of them neither takes every process nor queues ahead of another kind."""

    def __init__(self, size: int, share: int, prepare: Callable[[], None] | None = None) -> None:
        self._size, self._share, self._prepare = size, share, prepare
        self._executor: ProcessPoolExecutor | None = None
        self._limits: WeakValueDictionary[Hashable, asyncio.Semaphore] = WeakValueDictionary()
        self._is_closed = False

    async def run(self, kind: Hashable, job: Callable[..., T], *arguments: Any) -> T:
        async with self._limits.setdefault(kind, asyncio.Semaphore(self._share)):
            for _ in range(2):  # A worker may have been killed, perhaps for want of memory.
                if self._is_closed:
                    break
                pool = self._executor = self._executor or process_pool(self._size, self._prepare)
                with suppress(BrokenExecutor, ShutdownExecutorError):
                    result: T = await asyncio.wrap_future(pool.submit(job, *arguments))
                    return result
                if self._executor is pool:
                    self._executor = None
        raise UsageError("The server's workers have stopped. Try again, or restart the server.")

    def close(self) -> None:
        self._is_closed = True
        if self._executor is not None:
            self._executor.shutdown(kill_workers=True)
            self._executor = None


@dataclass
class CreditLog:
    """The calls of a game with `reward="referee"`, and the credits of those judged so far."""

    calls: list[Call] = field(default_factory=list)
    credits: list[float] = field(default_factory=list)
    key: UUID = field(default_factory=uuid4)


class Workers:
    """`count` processes can work for one scenario. With 0, all is done in this process."""

    def __init__(self, count: int = 0) -> None:
        self._count = count
        self._plain = WorkerPool(count + 1, count, load_games)
        self._custom = WorkerPool(count + 1, count)
        # One process each, since it keeps a game's referee from call to call.
        self._referees = {self._plain: WorkerPool(1, 1), self._custom: WorkerPool(1, 1)}

    async def start(self) -> None:
        """Starts the usual workers, so that the first player does not wait for them."""
        await self._plain.run(None, int)

    def close(self) -> None:
        for pool in (self._plain, self._custom, *self._referees.values()):
            pool.close()

    async def deal(
        self, scenario: str, seed: int, options: Mapping[str, Any]
    ) -> tuple[Episode, str]:
        """A new episode and its rules, whose wording can take a search too."""
        game = configure(registered_scenario(scenario), options)
        board, briefing = await self._run(game, options, _generate, scenario, seed, options)
        return Episode(game, board, seed, options), briefing

    async def score(self, episode: Episode) -> Outcome:
        if not _is_custom(episode.options):  # It takes less than the trip to a worker.
            return episode.outcome()
        return await self._run(episode.game, episode.options, _score, _replay_of(episode))

    async def draw(self, episode: Episode, view: View) -> str:
        if not _is_custom(episode.options):
            return view.svg
        return await self._run(episode.game, episode.options, _draw, view)

    async def judge(self, episode: Episode) -> list[dict[str, Any]]:
        """The referee's judgement of each call."""
        return await self._run(episode.game, episode.options, _judge, _replay_of(episode))

    async def credits(self, episode: Episode, log: CreditLog) -> list[float]:
        """Every call's credit, also that of a call that was cancelled while being judged."""
        done = len(log.credits)
        while len(log.credits) < len(log.calls):
            start = None if done else _replay_of(episode.restarted())
            order = (log.key, start, done, log.calls[done:], episode.done)
            credits = await self._run(episode.game, episode.options, _credit, *order)
            if credits is not None:
                log.credits[done:] = credits
            done = 0  # If the worker has lost its referee, a new one follows the whole game.
        return log.credits

    async def _run(
        self, game: AnyGame, options: Mapping[str, Any], job: Callable[..., T], *arguments: Any
    ) -> T:
        if not self._count:
            return job(*arguments)
        pool = self._custom if _is_custom(options) or job is _judge else self._plain
        pool = self._referees[pool] if job is _credit else pool
        return await pool.run((job, game.scenario.id, frozenset(options)), job, *arguments)


def _is_custom(options: Mapping[str, Any]) -> bool:
    return any(name != "reward" for name in options)


def _replay_of(episode: Episode) -> _Replay:
    """A game on its way to a worker. An `Episode` would load its board, which can take a search."""
    calls = [step[:2] for step in episode.steps]
    return partial(_replay, episode.game.scenario.id, episode.options, episode.native_board, calls)


# The rest runs in the workers.

_keepers: dict[UUID, CreditKeeper] = {}
"""The referees of games in progress, the longest unused first."""


def load_games() -> None:
    """Runs each game once, so that no player waits for its late imports."""
    for name in game_names():
        for scenario in game_class(name).scenarios[:1]:
            episode = make(scenario)
            _ = episode.outcome(), episode.view().svg


def _generate(scenario: str, seed: int, options: Mapping[str, Any]) -> tuple[Any, str]:
    game = configure(registered_scenario(scenario), options)
    board = game.generate(seed)
    return board, game.briefing(board)


def _replay(scenario: str, options: Mapping[str, Any], board: Any, calls: list[Any]) -> Episode:
    episode = Episode(configure(registered_scenario(scenario), options), board, 0, options)
    for tool, arguments in calls:
        episode.act(tool, **arguments)
    return episode


def _draw(view: View) -> str:
    return view.svg


def _score(replay: _Replay) -> Outcome:
    return replay().outcome()


def _judge(replay: _Replay) -> list[dict[str, Any]]:
    calls = calls_of(record_of_calls(replay()))
    played = ("tool", "arguments", "result", "reward")  # The client has seen these.
    return [{k: v for k, v in call.items() if k not in played} for call in calls]


def _credit(
    key: UUID, start: _Replay | None, done: int, calls: list[Call], is_over: bool
) -> list[float] | None:
    """The credits of the calls after the first `done`, or None if no referee here is that far."""
    keeper = _keepers.pop(key, None)
    if start is not None:
        keeper = CreditKeeper(start(), Full())
    if keeper is None or len(keeper.credits) != done:
        return None
    credits = [keeper.take([call]) for call in calls]
    if not is_over:
        _keepers[key] = keeper
    if len(_keepers) > _MAX_KEEPERS:
        del _keepers[next(iter(_keepers))]
    return credits
