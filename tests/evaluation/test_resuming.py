"""No reply is paid for twice, and everything that was paid for is counted."""

import json
import shutil
import signal
import threading
import zlib
from collections import Counter
from pathlib import Path
from random import Random

import pytest

import phantom_gym
from phantom_gym import evaluate
from phantom_gym.core.memory import Window
from tests.support.runs import LAKE, clean_workplace, start, timeless, wait_until  # noqa: F401
from tests.support.scripted_server import Reply, failure, scripted_server

STORED = Path(__file__).parents[1] / "cases" / "unfinished_run_1"
PRICED = {"input_cost_per_token": 0.01, "output_cost_per_token": 0.0}  # A dollar a reply.
NO_CREDIT = failure(402, "Insufficient credits.")
RUN = Path("outputs/runs/r")


def turn_of(request):
    """Names a game's turn. The boards below all differ."""
    return json.dumps(request.messages)


def linger(request):
    """Stays in the lake's corner until the steps run out. Each reply is its own."""
    draw = zlib.crc32(turn_of(request).encode())
    return f"Thought {draw}.\n>>> MOVE: {('UP', 'LEFT')[draw % 2]}"


def lakes(server, steps, **more):
    options = {"grid_size": 8, "max_steps": steps}
    return {"base_url": server.url, "options": options, "model_args": PRICED, "run_id": "r", **more}


def flags(server, steps, boards):
    return [
        *f"eval -m m --scenario {LAKE} -n {boards} --concurrency 32 --run-id r".split(),
        *("--base-url", server.url, "--model-args", json.dumps(PRICED)),
        *("-a", json.dumps({"grid_size": 8, "max_steps": steps})),
    ]


def repeats(requests):
    return Counter({turn: n - 1 for turn, n in Counter(map(turn_of, requests)).items() if n > 1})


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill"])
@pytest.mark.parametrize(("stops", "steps"), [(1, 4), pytest.param(20, 40, marks=pytest.mark.slow)])
def test_a_run_stopped_at_random_ends_like_an_unbroken_one(stop, stops, steps):
    rng, boards, may_repeat = Random(0), 48, Counter()
    signalled = threading.Event()

    def script(request):
        if len(server.requests) >= goal:  # So the run cannot end before it is stopped.
            signalled.wait()
        return Reply(linger(request), delay=zlib.crc32(turn_of(request).encode()) % 100 / 500)

    with scripted_server(script) as server:
        for _ in range(stops):
            before = len(server.requests)
            goal = before + rng.randrange(1, 45)
            signalled.clear()
            with start(*flags(server, steps, boards)) as process:
                try:
                    wait_until(lambda goal=goal: len(server.requests) >= goal, process)
                    process.send_signal(stop)
                    signalled.set()
                    _, said = process.communicate(timeout=120)
                finally:
                    signalled.set()
                    process.kill()
            if stop == signal.SIGINT:
                assert process.returncode == 130 and "--run-id r" in said, said
                assert "Traceback" not in said and "never" not in said
                spent = sum(summary.cost for summary in phantom_gym.load_run(RUN).summary())
                assert spent == len(server.requests)
            else:  # Only the last request of a game can have been in flight.
                last = {r.messages[1]["content"]: turn_of(r) for r in server.requests[before:]}
                may_repeat.update(last.values())
        resumed = evaluate("m", LAKE, boards, **lakes(server, steps, concurrency=32))
        assert repeats(server.requests) <= may_repeat
        assert repeats(server.requests).total() <= 32 * stops
        server.script = linger
        unbroken = evaluate("m", LAKE, boards, **lakes(server, steps, run_id="unbroken"))
    assert timeless(resumed) == timeless(unbroken)
    assert resumed.summary()[0].cost == boards * steps
    assert not (RUN / "open").exists()


def test_a_second_ctrl_c_drops_the_replies_under_way():
    release = threading.Event()

    def script(request):
        if len(request.messages) > 2:
            release.wait(120)
        return linger(request)

    with scripted_server(script) as server, start(*flags(server, 3, 2)) as process:
        try:
            wait_until(lambda: len(server.requests) == 4, process)
            process.send_signal(signal.SIGINT)
            assert "Waiting for the replies under way (2)" in process.stderr.readline()
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 130
        finally:
            release.set()
            process.kill()
    assert phantom_gym.load_run(RUN).summary()[0].cost == 2


def stop_for_credit(server, after, **settings):
    """Plays until so many replies have been served, and gives the requests that got one."""
    served, lock, script = [], threading.Lock(), server.script

    def until_the_credit_ends(request):
        with lock:
            if len(served) >= after:
                return NO_CREDIT
            served.append(request)
        return Reply(script(request), delay=0.02)

    server.script = until_the_credit_ends
    with pytest.raises(ValueError, match="credit"):
        evaluate("m", **settings)
    server.script = script
    server.requests[:] = served
    return served


@pytest.mark.parametrize("memory", ["full", "window:1", "notepad:12", "perfect"])
def test_games_go_on_after_the_credit_has_ended(memory):
    def script(request):
        draw = zlib.crc32(turn_of(request).encode())
        arguments = json.dumps({"row": draw % 8, "col": draw // 8 % 8, "notes": f"n{draw}" * 2})
        call = {"id": f"c{draw}", "function": {"name": "flag_cell", "arguments": arguments}}
        return "Hm." if draw % 5 == 0 else {"tool_calls": [call | {"type": "function"}]}

    with scripted_server(script) as server:
        same = {"scenarios": "fog_key_hunt_8x8", "n": 4, "memory": memory, "model_args": PRICED}
        same |= {"base_url": server.url, "options": {"max_steps": 6}}
        stop_for_credit(server, 13, run_id="r", **same)
        assert phantom_gym.load_run(RUN).summary()[0].cost == 13
        resumed = evaluate("m", run_id="r", **same)
        asked = sorted(map(turn_of, server.requests))
        server.requests.clear()
        assert timeless(resumed) == timeless(evaluate("m", **same))
        assert asked == sorted(map(turn_of, server.requests))


def test_open_games_hold_the_settings_and_survive_torn_and_stale_files():
    with scripted_server(linger) as server:
        same = lakes(server, 6, scenarios=LAKE, n=2)
        stop_for_credit(server, 5, **same)
        with pytest.raises(ValueError, match=r"other settings .*temperature"):
            evaluate("m", temperature=0.5, **same)
        for file in (RUN / "open").iterdir():
            file.write_bytes(file.read_bytes() + b'\n{"episode": ["m", "fro')
        shutil.copytree(RUN / "open", "as it was")
        evaluate("m", max_cost=7, **same)
        # As if a kill had come between storing a record and removing its game's file.
        shutil.copytree("as it was", RUN / "open", dirs_exist_ok=True)
        assert phantom_gym.load_run(RUN).summary()[0].cost == len(server.requests) == 7
        assert evaluate("m", **same).summary()[0].cost == len(server.requests) == 12
    assert not repeats(server.requests) and not (RUN / "open").exists()


@pytest.mark.parametrize("steps", [3, 20])
def test_the_last_of_the_money_finishes_games_and_starts_none(steps):
    with scripted_server(linger) as server:
        same = lakes(server, steps, concurrency=32)
        (summary,) = evaluate("m", LAKE, 40, max_cost=4.5 * steps, **same).summary()
        assert (summary.episodes, summary.errors) == (4, 1)
        assert summary.cost == len(server.requests) < 4.5 * steps + 1
        (summary,) = evaluate("m", LAKE, 40, max_cost=6 * steps, **same).summary()
        assert (summary.episodes, summary.errors, summary.cost) == (6, 0, 6 * steps)
    assert not repeats(server.requests)


def test_a_distant_limit_holds_no_game_back():
    together = threading.Barrier(32)

    def script(request):
        together.wait(60)
        return linger(request)

    with scripted_server(script) as server:
        run = evaluate("m", LAKE, 32, max_cost=1e6, **lakes(server, 2, concurrency=32))
    assert run.summary()[0].episodes == 32


def test_an_error_and_its_second_try_are_both_counted():
    down = True

    def script(request):
        return failure(500) if down and len(request.messages) > 4 else linger(request)

    with scripted_server(script) as server:
        same = lakes(server, 5, model_args=PRICED | {"num_retries": 0})
        for _ in range(2):
            (summary,) = evaluate("m", LAKE, 3, **same).summary()
            assert (summary.errors, summary.cost) == (3, 6)
        down = False
        (summary,) = evaluate("m", LAKE, 3, **same).summary()
    assert (summary.errors, summary.cost, summary.prompt_tokens) == (0, 15, 1500)


def test_a_run_that_the_first_release_left_unfinished_opens_and_goes_on():
    shutil.copytree(STORED, RUN)
    lines = [json.loads(line) for line in (RUN / "episodes.jsonl").read_text().splitlines()]
    before = phantom_gym.load_run(RUN)
    (summary,) = before.summary()
    paid = sum(line["usage"]["cost"] for line in lines)
    assert len(lines) > len(before) and summary.errors and summary.cost == paid
    played = sum(len(record["turns"]) for record in before.episodes())
    with scripted_server(linger) as server:
        resumed = evaluate("m", LAKE, 4, **lakes(server, 4))
        assert len(server.requests) == 4 * 4 - played
        assert resumed.summary()[0].cost == paid + len(server.requests)
        unbroken = evaluate("m", LAKE, 4, **lakes(server, 4, run_id="unbroken"))

    def course(run):
        return [[(t["shown"], t["calls"]) for t in record["turns"]] for record in run.episodes()]

    assert course(resumed) == course(unbroken)


def test_a_run_is_not_resumed_with_other_wording(monkeypatch):
    with scripted_server(linger) as server:
        same = lakes(server, 4, scenarios=LAKE, memory="window:9", concurrency=1)
        stop_for_credit(server, 2, n=1, **same)
        with monkeypatch.context() as patch:
            patch.setattr(Window, "explanation", "Reworded.")
            with pytest.raises(ValueError, match="prompts of frozen-lake have been reworded"):
                evaluate("m", n=2, **same)
        assert len(evaluate("m", n=2, **same)) == 2
    assert len(server.requests) == 8


def test_a_huge_run_starts_at_once():
    with start("eval", "-m", "random", "--scenario", LAKE, "-n", 100_000_000, "--run-id", "r") as p:
        try:
            file = RUN / "episodes.jsonl"
            wait_until(lambda: file.exists() and file.stat().st_size, p)
        finally:
            p.kill()
    assert next(phantom_gym.load_run(RUN).episodes())["status"] != "error"


def test_an_earlier_run_gains_no_episode_under_a_new_reward_formula():
    shutil.copytree(STORED.parent / "format_1/run", "outputs/runs/r")
    same = {"options": {"max_steps": 4}, "run_id": "r"}
    assert len(evaluate("random", "ascii-grid-maze", 1, **same)) == 5
    assert len(evaluate("random", LAKE, 2, **same)) == 6
    for player, n in (("random", 2), ("reference", 1)):
        with pytest.raises(ValueError, match="reward of ascii-grid-maze has a new formula"):
            evaluate(player, "ascii-grid-maze", n, **same)
