"""What one more episode or request costs, for sizing large runs."""

import tempfile
import time
import tracemalloc
from pathlib import Path

from timing import Row, duration, eval_usage

import phantom_gym
from phantom_gym.runs.store import open_store
from tests.support.scripted_server import Reply, scripted_server

FEW, MANY = 4, 104
"""Boards of each scenario. The difference between two runs leaves out the cost of starting."""


def extra_seconds(flags, folder):
    few, many = (eval_usage(f"{flags} -n {n} --run-id {n}", folder)[0] for n in (FEW, MANY))
    return many - few


def player_rows(player):
    with tempfile.TemporaryDirectory() as folder:
        playing = extra_seconds(f"-m {player}", folder) / (MANY - FEW)
        stored = Path(folder, "outputs", "runs", str(MANY))
        start = time.process_time()
        run = phantom_gym.load_run(stored)
        reading = time.process_time() - start
        tracemalloc.start()
        run = phantom_gym.load_run(stored)
        index = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        records = list(run.episodes())
        with open_store(Path(folder, "copy")) as store:
            start = time.process_time()
            for record in records:
                store.append(record)
            writing = time.process_time() - start
        costs = {
            "making, playing, judging and reporting": duration(playing * MANY / len(run)),
            "its record": f"{run.path.stat().st_size / len(run) / 1e3:.0f} kB",
            "writing it": duration(writing / len(run)),
            "reading it": duration(reading / len(run)),
            "its entry in the index": f"{index / len(run) / 1e3:.2f} kB",
        }
    return [Row(f"An episode of `{player}`: {work}", cost) for work, cost in costs.items()]


def request_row():
    turns = 30
    flags = f'-m scripted --scenario frozen-lake -a {{"max_steps":{turns}}} --base-url'
    with (
        scripted_server(lambda request: Reply(">>> MOVE: UP")) as server,
        tempfile.TemporaryDirectory() as folder,
    ):
        seconds = extra_seconds(f"{flags} {server.url}", folder)
    if len(server.requests) != (FEW + MANY) * turns:
        raise RuntimeError(f"The lakes took {len(server.requests)} requests, and not every turn")
    return Row("A request, with all of the driver's work", duration(seconds / (MANY - FEW) / turns))


def rows():
    return [*player_rows("reference"), *player_rows("forgetful"), request_row()]
