"""The server's steps a second beside OpenEnv's stock servers, its memory, and its latency.

Run by itself, it measures only the latency under floods: python benchmarks/server.py
"""

import asyncio
import itertools
import json
import os
import statistics
import subprocess
import sys
import time
import urllib.request
from contextlib import AsyncExitStack, ExitStack, contextmanager
from pathlib import Path

import psutil
from server_floods import ENDLESS, FLOODS, HOPELESS, TRAP, reset_message, step_message
from timing import Row
from websockets.asyncio.client import connect

import phantom_gym

ROUNDS = 7
CROWD = 1000
LATENCY_SECONDS = 3
FLOOD_SECONDS = 3
FLOOD_TARGET_MS = 200
OFFLINE = {"GRADIO_ANALYTICS_ENABLED": "False", "FASTMCP_CHECK_FOR_UPDATES": "off"}

OURS = ("-m", "phantom_gym", "serve", "--port", "0")
PEERS = str(Path(__file__).with_name("server_peers.py"))
FLOODER = str(Path(__file__).with_name("server_floods.py"))
TARGETS = {"stock": ("a stock MCPEnvironment", 8.0), "plain": ("a plain Environment", None)}


@contextmanager
def serving(*arguments):
    command, environment = [sys.executable, *arguments], os.environ | OFFLINE
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            process.url = process.stdout.readline().split()[-1]
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            direct.open(f"{process.url}/health", timeout=120).close()
            yield process
        finally:
            process.terminate()


async def open_links(stack, server, count):
    url = server.url.replace("http", "ws", 1) + "/ws"
    return [await stack.enter_async_context(connect(url, proxy=None)) for _ in range(count)]


async def ask(link, message):
    await link.send(message)
    reply = json.loads(await link.recv())
    if reply["type"] == "error" or reply["data"]["observation"].get("error"):
        raise RuntimeError(f"A benchmark call failed: {reply}")


def game(scenario, seed):
    """A reset, and the reference player's calls to the end."""
    episode = phantom_gym.make(scenario, seed)
    phantom_gym.play(episode, phantom_gym.player("reference"))
    steps = [step_message(step.tool, step.arguments) for step in episode.steps]
    return reset_message(scenario, seed), steps


async def play(link, steps):
    for step in steps:
        await ask(link, step)


async def steps_a_second(links, games):
    """Whole games with their final scoring. Only the resets are left off the clock."""
    seconds = 0.0
    for start in range(0, len(games), len(links)):
        batch = list(zip(links, games[start:], strict=False))
        await asyncio.gather(*(ask(link, reset) for link, (reset, _) in batch))
        began = time.perf_counter()
        await asyncio.gather(*(play(link, steps) for link, (_, steps) in batch))
        seconds += time.perf_counter() - began
    return sum(len(steps) for _, steps in games) / seconds


async def speed_rows(servers, sessions):
    rates = {name: [] for name in servers}
    async with AsyncExitStack() as stack:
        links = {name: await open_links(stack, servers[name], sessions) for name in servers}
        for turn in range(ROUNDS + 1):
            # New boards each round, so that no cache of the solver's answers can help.
            seeds = range(1000 * sessions + 64 * turn, 1000 * sessions + 64 * (turn + 1))
            games = [game(TRAP, seed) for seed in seeds]
            # The stock server is so slow that a few steps show its rate.
            brief = [(reset, steps[:2]) for reset, steps in games[: max(sessions, 24)]]
            for name in servers:
                rate = await steps_a_second(links[name], brief if name == "stock" else games)
                rates[name] += [rate] if turn else []  # The first round warms up.
    ours = statistics.median(rates["ours"])
    rows = []
    for name, (peer, target) in TARGETS.items():
        ratio = statistics.median(a / b for a, b in zip(rates["ours"], rates[name], strict=True))
        measured = f"{ratio:.2f}× ({ours:,.0f} against {statistics.median(rates[name]):,.0f})"
        work = f"Server steps a second, {sessions} at once, against {peer}"
        goal = (f"at least {target:g}×", ratio >= target) if target else ()
        rows.append(Row(work, measured, *goal))
    return rows


async def memory_rows(server):
    def resident():
        process = psutil.Process(server.pid)
        return sum(part.memory_info().rss for part in [process, *process.children()])

    games = [game(name, 0) for name in phantom_gym.scenarios()]
    idle = resident()
    async with AsyncExitStack() as stack:
        links = await open_links(stack, server, CROWD)
        for link, (reset, steps) in zip(links, itertools.cycle(games)):
            await play(link, [reset, *steps[:-1]])
        each = (resident() - idle) / CROWD / 1000
    work = f"Server memory a session, {CROWD:,} live, each one step from its end"
    return [Row(work, f"{each:.0f} KB (idle: {idle / 1e6:.0f} MB)", "at most 200 KB", each <= 200)]


async def latency(server, resets):
    """Eight players' 99th percentile in ms, while each stream of `resets` is sent without pause."""
    waits, boards = [], 0

    async def player(link):
        await ask(link, reset_message(TRAP, 0, ENDLESS))
        await begun.wait()
        while time.perf_counter() < end:
            began = time.perf_counter()
            await ask(link, step_message("get_status", {}))
            waits.append(time.perf_counter() - began)
            await asyncio.sleep(0.005)

    async def maker(link, messages):
        nonlocal boards
        await begun.wait()
        for message in messages:
            await link.send(message)
            reply = await link.recv()
            boards += json.loads(reply)["type"] == "observation"

    async with AsyncExitStack() as stack:
        links = await open_links(stack, server, 8 + len(resets))
        begun, end = asyncio.Barrier(len(links)), time.perf_counter() + LATENCY_SECONDS
        makers = [asyncio.create_task(maker(*pair)) for pair in zip(links[8:], resets, strict=True)]
        await asyncio.gather(*map(player, links[:8]))
        for task in makers:
            task.cancel()
    return 1000 * statistics.quantiles(waits, n=100)[-1], boards / LATENCY_SECONDS


async def latency_rows(server):
    def boards(first_seed):
        seeded = enumerate(itertools.cycle(phantom_gym.scenarios()), first_seed)
        return (reset_message(name, seed) for seed, name in seeded)

    hopeless = itertools.repeat(reset_message(TRAP, 0, HOPELESS))
    loads = {
        "no boards being made": [],
        "4 sessions resetting without pause": [boards(n * 10**6) for n in range(1, 5)],
        "those 4 and a hopeless 24×24 recipe": [
            *(boards(n * 10**6) for n in range(5, 9)),
            hopeless,
        ],
    }
    rows = []
    for load, resets in loads.items():
        wait, rate = await latency(server, resets)
        made = f" ({rate:.0f} boards a second)" if resets else ""
        rows.append(Row(f"Server step latency, 99th percentile, {load}", f"{wait:.1f} ms{made}"))
    return rows


async def flooded_latency(server, flood, games):
    """The 99th percentile in ms of eight sessions that play whole games, resets included."""
    waits = []

    async def player(link, first):
        script = (message for reset, steps in games[first::8] for message in (reset, *steps))
        for message in itertools.cycle(script):
            began = time.perf_counter()
            if began > end:
                return
            await ask(link, message)
            waits.append(time.perf_counter() - began)
            await asyncio.sleep(0.01)

    async with AsyncExitStack() as stack:
        links = await open_links(stack, server, 8)
        command = [sys.executable, FLOODER, server.url, flood]
        flooder = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
        stack.callback(flooder.terminate)
        flooder.stdout.readline()
        end = time.perf_counter() + FLOOD_SECONDS
        await asyncio.gather(*(player(link, n) for n, link in enumerate(links)))
        if flooder.poll() is not None:
            raise RuntimeError(f"The flood of {flood} stopped early.")
    return 1000 * statistics.quantiles(waits, n=100, method="inclusive")[-1]


def flood_waits(server):
    games = [game(TRAP, seed) for seed in range(64)]
    return {flood: asyncio.run(flooded_latency(server, flood, games)) for flood in FLOODS}


def flood_row(waits):
    worst = max(waits, key=waits.get)
    return Row(
        "Server latency, 99th percentile, while one client floods it with its costliest requests",
        f"{waits[worst]:.1f} ms (the worst of {len(waits)} floods: {worst})",
        f"under {FLOOD_TARGET_MS} ms",
        waits[worst] < FLOOD_TARGET_MS,
    )


def rows():
    """Measures everything, in about two minutes."""
    with ExitStack() as stack:
        servers = {"ours": stack.enter_context(serving(*OURS))}
        servers |= {name: stack.enter_context(serving(PEERS, name)) for name in TARGETS}
        found = [row for count in (1, 64) for row in asyncio.run(speed_rows(servers, count))]
    with serving(*OURS) as server:
        found += asyncio.run(memory_rows(server)) + asyncio.run(latency_rows(server))
        return [*found, flood_row(flood_waits(server))]


if __name__ == "__main__":
    with serving(*OURS) as ours:
        measured = flood_waits(ours)
    for name, wait in measured.items():
        print(f"{wait:6.1f} ms  {name}")
    row = flood_row(measured)
    print(f"{row.work}: {row.measured}, {'met' if row.met else 'missed'}")
