"""The viewer on a run of 100,000 episodes, beside one of 100, and on one very long episode."""

import json
import statistics
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from random import Random

import httpx
import psutil
from timing import NOISE, Row, duration

import phantom_gym
from phantom_gym.reports.report import write_report
from tests.support.runs import start
from tests.support.showing import moves, scripted

SMALL, LARGE = 100, 100_000
REPEATS = 21
REPORTS = 4_096


def lines(numbers):
    """Copies of two short games of Frozen Lake. Each is a board of its own."""
    records = [scripted(moves(*way)) for way in (["DOWN"], ["RIGHT", "RIGHT", "DOWN", "DOWN"])]
    texts = [json.dumps(record | {"seed": "SEED"}).encode() + b"\n" for record in records]
    return (texts[n % len(texts)].replace(b'"SEED"', b"%d" % n) for n in numbers)


@contextmanager
def serving(folder):
    """Gives a way to ask about the run named `run`, and to time that by the server's CPU."""
    with start("view", folder, "--port", 0) as process:
        url, server = process.stdout.readline().split()[-1], psutil.Process(process.pid)
        client = httpx.Client(base_url=url, timeout=600, trust_env=False)

        def get(route, **values):
            while (
                answer := client.get(f"/api/{route}", params={"run": "run", **values})
            ).status_code == 202:
                pass
            return answer.raise_for_status().json()

        def seconds(work, repeats=1):
            before = sum(server.cpu_times()[:2])
            for _ in range(repeats):
                work()
            return (sum(server.cpu_times()[:2]) - before) / repeats

        try:
            yield get, seconds, process.pid
        finally:
            process.terminate()


def measure(count, folder):
    """It reads the peak memory from Linux's /proc."""
    path = Path(folder, "run", "episodes.jsonl")
    path.parent.mkdir()
    with path.open("wb") as file:
        file.writelines(lines(range(count)))
    with serving(folder) as (get, seconds, pid):
        rng = Random(0)

        def grow():
            with path.open("ab") as file:
                file.writelines(lines(range(count, count + 10)))
            assert get("episodes")["total"] == count + 10

        found = {"size": path.stat().st_size, "first": seconds(lambda: get("overview"))}
        ids = [
            get("episodes", start=rng.randrange(count // 10) * 10)["rows"][0]["id"]
            for _ in range(REPEATS)
        ]
        rounds = (seconds(lambda: [get("episode", id=id_) for id_ in ids]) for _ in range(5))
        found["open"] = statistics.median(rounds) / len(ids)
        found["list"] = seconds(lambda: get("episodes", start=count - 25), 3)
        found["filter"] = seconds(lambda: get("episodes", verdict="blunder", status="lost"), 3)
        found["search"] = seconds(lambda: get("episodes", q="not in any reply"), 3)
        found["grow"] = seconds(grow)
        status = Path(f"/proc/{pid}/status").read_text()
        return found | {"peak": int(status.split("VmHWM:")[1].split()[0]) / 1000}


def depot_rows(folder):
    run = phantom_gym.horizon(
        memory="summary:8000", n=1, options={"reports": REPORTS}, out=folder, run_id="run"
    )
    with serving(run.folder.parent) as (get, seconds, _):
        get("overview")
        turns = [REPORTS - 1, *Random(0).sample(range(REPORTS), REPEATS)]
        first, *later = [seconds(lambda n=n: get("episode", anchor=0, around=n)) for n in turns]
    episode = f"The viewer, an episode of {REPORTS:,} reports"
    yield Row(f"{episode}: opening its last turn", f"{first:.1f} s", "about 1 s", first <= NOISE)
    yield Row(f"{episode}: the slowest of {REPEATS} further turns", duration(max(later)))
    sizes = (
        f"{path.stat().st_size / 1e6:.1f} MB" for path in (run.folder / "report.html", run.path)
    )
    yield Row(f"The report of {REPORTS:,} reports, and the run's records", " and ".join(sizes))
    run, started = phantom_gym.horizon(out=folder), time.process_time()
    write_report([run], Path(folder, "report.html"))
    used = time.process_time() - started
    yield Row("Writing the default horizon's report", f"{used:.1f} s", "3 s or less", used <= 3)


def rows():
    with tempfile.TemporaryDirectory() as folder:
        yield from depot_rows(folder)
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
        small, large = measure(SMALL, one), measure(LARGE, other)
    run = f"The viewer, {LARGE:,} episodes against {SMALL}"
    memory, opening = large["peak"] / small["peak"], large["open"] / small["open"]
    yield Row(
        f"{run}: peak memory",
        f"{memory:.2f}× ({large['peak']:.0f} MB against {small['peak']:.0f} MB)",
        "about 1×",
        memory <= NOISE,
    )
    yield Row(
        f"{run}: opening an episode",
        f"{opening:.2f}× ({duration(large['open'])} against {duration(small['open'])})",
        "about 1×",
        opening <= NOISE,
    )
    run = f"The viewer, {LARGE:,} episodes"
    yield Row(f"{run} ({large['size'] / 1e6:.0f} MB): the first load", f"{large['first']:.0f} s")
    for name, work in (
        ("list", "the list's last page"),
        ("filter", "a filter"),
        ("search", "a search of every reply"),
        ("grow", "listing them after 10 more were played"),
    ):
        yield Row(f"{run}: {work}", duration(large[name]))
