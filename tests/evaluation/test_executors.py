import itertools
import os
import signal
import threading

import pytest
from distributed import LocalCluster

from phantom_gym import bench, evaluate
from phantom_gym.core import executors
from phantom_gym.core.executors import map_in_order, open_executor
from tests.support.bench import PAIRS_LADDER, knowing, pairs_player
from tests.support.ports import free_port
from tests.support.runs import LAKE, clean_workplace, timeless, wait_until, walker  # noqa: F401
from tests.support.scripted_server import Reply, scripted_server

WORKERS_KEY = "the-workers-own-key"


def local_cluster(workers):
    quiet = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    return LocalCluster(
        host="127.0.0.1",
        n_workers=workers,
        threads_per_worker=1,
        memory_limit=0,
        env={"OPENAI_API_KEY": WORKERS_KEY},
        **quiet,
    )


def worker_processes(cluster):
    return [nanny.pid for nanny in cluster.workers.values()]


def test_local_work_leaves_this_process_and_comes_back_in_order(own_workers):
    with open_executor(None) as executor:
        endless = map_in_order(executor, lambda n: (n, os.getpid()), itertools.count())
        numbers, processes = zip(*itertools.islice(endless, 300), strict=True)
    assert numbers == tuple(range(300)) and os.getpid() not in processes


def test_an_unreachable_or_empty_cluster_is_a_clear_error(monkeypatch):
    monkeypatch.setattr(executors, "_CONNECT_SECONDS", 1)
    for address in (f"tcp://127.0.0.1:{free_port()}", "nonsense://127.0.0.1"):
        with pytest.raises(ValueError, match="Cannot reach a Dask scheduler"):
            evaluate("reference", LAKE, scheduler=address)
    monkeypatch.setattr(executors, "_CONNECT_SECONDS", 3)
    with local_cluster(0) as cluster, pytest.raises(ValueError, match="no workers"):
        evaluate("reference", LAKE, scheduler=cluster.scheduler_address)


def test_what_cannot_go_to_a_cluster_is_refused_at_once():
    lock, unused = threading.Lock(), f"tcp://127.0.0.1:{free_port()}"
    with pytest.raises(ValueError, match="cannot be sent to the cluster"):
        evaluate(lambda messages, tools: lock, LAKE, scheduler=unused)
    with pytest.raises(ValueError, match="Keys are not sent"):
        evaluate("reference", LAKE, scheduler=unused, model_args={"api_key": "k"})


@pytest.mark.integration
def test_a_cluster_holds_the_limits_and_survives_a_killed_worker():
    priced = {"input_cost_per_token": 0.01, "output_cost_per_token": 0.0}  # A dollar a reply.
    requests, victims = itertools.count(), []

    def script(request):
        if victims and next(requests) == 10:
            os.kill(victims.pop(), signal.SIGKILL)
        return Reply(walker(request), delay=0.1)

    with local_cluster(2) as cluster, scripted_server(script) as server:
        same = {"n": 12, "base_url": server.url, "concurrency": 5, "model_args": priced}
        there = {"scheduler": cluster.scheduler_address, **same}
        evaluate("m", LAKE, max_cost=20, **there)
        assert 20 <= len(server.requests) < 20 + 5 and server.most_at_once <= 5
        assert {r.headers["authorization"] for r in server.requests} == {f"Bearer {WORKERS_KEY}"}

        def crowded(request):  # Five are more than the cluster has threads.
            wait_until(lambda: server.most_at_once >= 5)
            return script(request)

        server.script = crowded
        victims.append(worker_processes(cluster)[0])
        remote = evaluate("m,random", LAKE, **there)
        assert not victims and server.most_at_once >= 5
        assert timeless(remote) == timeless(evaluate("m,random", LAKE, **same))


@pytest.mark.integration
def test_a_bench_on_a_cluster_gives_the_same_scorecard():
    knowing(range(1, 5), 8)
    pairs = pairs_player(2)
    with (
        local_cluster(2) as cluster,
        scripted_server(lambda r: pairs(r.messages)) as server,
    ):
        same = {"players": "m,span:8", "ladders": PAIRS_LADDER, "n": 8, "base_url": server.url}
        remote = bench(**same, scheduler=cluster.scheduler_address).scorecard()
        assert {r.headers["authorization"] for r in server.requests} == {f"Bearer {WORKERS_KEY}"}
        assert remote == bench(**same).scorecard()
    model, span = remote["players"]
    assert model["finished"] and span["finished"]
    for row in model["ladders"][PAIRS_LADDER]["by_level"]:
        assert row["wins"] == (row["games"] if row["level"] <= 2 else 0)
