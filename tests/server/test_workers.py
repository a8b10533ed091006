import asyncio
import os
import signal
import time
from contextlib import closing

import psutil
import pytest

import phantom_gym
from phantom_gym.core.errors import UsageError
from phantom_gym.core.memory import Full
from phantom_gym.core.record import step_entry
from phantom_gym.judging.credit import CreditKeeper
from phantom_gym.server.workers import CreditLog, WorkerPool, Workers
from tests.support.server import reference_calls, server_process

TRAP = "directional_trap_8x8"
HOPELESS = {"rows": 24, "cols": 24, "hazards": 170, "open": 30, "signal": "range"}


def processes():
    children = psutil.Process().children()
    return {child for child in children if "popen_loky" in str(child.as_dict(["cmdline"]))}


def test_a_hopeless_recipe_is_cut_off_and_lets_others_pass():
    """Its workers are suspended, so it cannot end before the others, however fast the machine."""

    async def play(workers):
        others = processes()
        await workers.deal(TRAP, 0, {"max_steps": 9})
        busy = processes() - others
        assert busy
        for worker in busy:
            worker.suspend()
        hopeless = asyncio.create_task(workers.deal(TRAP, 0, HOPELESS))
        await asyncio.sleep(0)
        episode, _ = await workers.deal(TRAP, 0, {})
        assert episode.board == phantom_gym.make(TRAP).board and not hopeless.done()
        for worker in busy:
            worker.resume()
        await hopeless

    with closing(Workers(1)) as workers, pytest.raises(UsageError, match=r"no usable board in \d+"):
        asyncio.run(asyncio.wait_for(play(workers), 600))


def test_a_crowd_of_one_kind_leaves_a_process_for_another(tmp_path):
    released = tmp_path / "released"

    def wait():
        while not released.exists():
            time.sleep(0.01)

    async def play(pool):
        crowd = [asyncio.create_task(pool.run("slow", wait)) for _ in range(32)]
        await asyncio.sleep(0)
        assert await pool.run("quick", abs, -1) == 1
        assert not any(task.done() for task in crowd)
        released.touch()
        await asyncio.gather(*crowd)

    with closing(WorkerPool(2, 1)) as pool:
        asyncio.run(asyncio.wait_for(play(pool), 600))


def test_games_scored_together_each_get_their_own_outcome():
    episodes = [reference_calls(TRAP, seed, max_steps=seed + 5)[0] for seed in range(20)]

    async def score(workers):
        return await asyncio.gather(*map(workers.score, episodes))

    with closing(Workers(1)) as workers:
        assert asyncio.run(score(workers)) == [episode.outcome() for episode in episodes]


def test_a_referee_that_is_lost_gives_the_same_credits():
    episode = phantom_gym.make(TRAP, 1, lives=99)
    calls = [step_entry(episode.act("reveal_cell", row=n % 8, col=3 * n % 7)) for n in range(12)]

    async def follow(workers):
        others, log = processes(), CreditLog()
        for call in calls:
            log.calls.append(call)
            if len(await workers.credits(episode, log)) == 9:
                (referee,) = processes() - others
                referee.kill()
        return log.credits

    keeper = CreditKeeper(episode, Full())
    with closing(Workers(1)) as workers:
        assert asyncio.run(follow(workers)) == [keeper.take([call]) for call in calls]


def test_a_killed_worker_is_replaced_and_a_job_that_kills_each_is_refused():
    async def play(pool):
        first = await pool.run(None, os.getpid)
        os.kill(first, signal.SIGKILL)
        assert await pool.run(None, os.getpid) != first
        with pytest.raises(UsageError, match="Try again"):
            await pool.run(None, os._exit, 1)
        assert await pool.run(None, abs, -1) == 1

    with closing(WorkerPool(1, 1)) as pool:
        asyncio.run(play(pool))


def test_workers_end_with_a_server_that_is_killed():
    with server_process() as server:
        assert psutil.Process(server.pid).children()
        server.kill()
        # They inherited its output, so that ends only when the last of them has.
        server.communicate(timeout=600)
