"""One client that sends a server its costliest requests, without waiting, until it is stopped.

Usage: python benchmarks/server_floods.py URL FLOOD
"""

import asyncio
import itertools
import json
import os
import sys
from urllib.parse import urlsplit

from websockets.asyncio.client import connect

TRAP = "directional_trap_8x8"
ENDLESS = {"max_steps": 100_000}
LARGE = {"rows": 24, "cols": 24, "hazards": 110, "open": 100, "no_guess": False, "lives": 100}
HARD = LARGE | {"signal": "range"}
HOPELESS = {"rows": 24, "cols": 24, "hazards": 170, "open": 30, "signal": "range"}


def reset_message(scenario, seed, options=None, **more):
    data = {"scenario": scenario, "seed": seed, "options": options or {}, **more}
    return json.dumps({"type": "reset", "data": data})


def step_message(tool, arguments):
    data = {"tool_name": tool, "arguments": arguments}
    return json.dumps({"type": "step", "data": data})


def huge_submission(cells=6_600):
    """By default, about the largest that the server reads."""
    return {"flagged_positions": [[1, 2]] * cells}


def pictures():
    yield reset_message("ascii-grid-maze", 0, ENDLESS | {"map_width": 64}, formats=["svg", "data"])
    yield from itertools.repeat(step_message("move", {"direction": "WAIT"}))


def submissions():
    read, refused = (step_message("submit_solution", huge_submission(n)) for n in (6_600, 110_000))
    return itertools.cycle([reset_message(TRAP, 0), read, read, read, refused])


def lookups():
    calls = [step_message(tool, {}) for tool in ("get_board_view", "get_action_history")]
    calls += [step_message("inspect_region", {"center_row": 9, "center_col": 9, "radius": 24})]
    return itertools.cycle([reset_message(TRAP, 0, LARGE | ENDLESS), *calls * 100])


def cheap_steps():
    step = step_message("get_status", {})
    return itertools.cycle([reset_message(TRAP, 0, ENDLESS), *[step] * 50_000])


def judged_games():
    for seed in itertools.count():
        yield reset_message(TRAP, seed, HARD | {"reward": "referee"}, verdicts=True)
        yield from (step_message("reveal_cell", {"row": n, "col": 7 * n % 24}) for n in range(12))
        yield step_message("submit_solution", {})


def slow_resets():
    return (reset_message("flash_fade_minefield_7x7", seed) for seed in itertools.count())


def hopeless_resets():
    return (reset_message(TRAP, 0, HOPELESS | {"max_steps": n}) for n in itertools.count(999))


async def on_socket(url, messages):
    address = url.replace("http", "ws", 1) + "/ws"
    async with connect(address, proxy=None, max_size=None, open_timeout=None) as link:

        async def discard():
            while True:
                await link.recv(decode=False)

        reading = asyncio.create_task(discard())
        for message in messages:
            await link.send(message)
            await asyncio.sleep(0)
        await reading


async def over_http(url, requests):
    reader, writer = await asyncio.open_connection(urlsplit(url).hostname, urlsplit(url).port)

    async def ask(path, body=None, session=""):
        text = body or ""
        head = [f"{'POST' if body else 'GET'} {path} HTTP/1.1", "host: localhost"]
        head += ["accept: application/json, text/event-stream", "content-type: application/json"]
        head += [f"content-length: {len(text)}", *[f"mcp-session-id: {session}"] * bool(session)]
        writer.write("\r\n".join([*head, "", text]).encode())
        lines = (await reader.readuntil(b"\r\n\r\n")).decode().splitlines()
        headers = dict(line.split(": ", 1) for line in lines[1:-1])
        await reader.readexactly(int(headers["content-length"]))
        return headers

    await requests(ask)


def rpc(method, **params):
    return json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})


async def pages(ask):
    maze = {"scenario": "frozen-lake", "options": {"grid_size": 64}, "formats": ["svg"]}
    while True:
        for path in ("/schema", "/openapi.json", "/web/playground.js"):
            await ask(path)
        await ask("/reset", json.dumps(maze))
        await ask("/mcp", rpc("tools/call", name="list_scenarios"))


async def mcp_calls(ask):
    about = {"capabilities": {}, "clientInfo": {"name": "flood", "version": "0"}}
    opening = rpc("initialize", protocolVersion="2025-06-18", **about)
    submission = rpc("tools/call", name="submit_solution", arguments=huge_submission())
    while True:
        session = (await ask(f"/mcp/stream?scenario={TRAP}", opening))["mcp-session-id"]
        for body in (*[rpc("tools/list"), rpc("unknown")] * 20, submission):
            await ask("/mcp/stream", body, session)


FLOODS = {
    "SVG steps in a 64×64 maze": lambda url: [on_socket(url, pictures())],
    "submissions of 53 KB and 880 KB": lambda url: [on_socket(url, submissions())],
    "refereed 24×24 games with verdicts": lambda url: [on_socket(url, judged_games())],
    "cheap steps on 32 sockets": lambda url: [on_socket(url, cheap_steps()) for _ in range(32)],
    "24×24 lookups on 32 sockets": lambda url: [on_socket(url, lookups()) for _ in range(32)],
    "slow resets on 32 sockets": lambda url: [on_socket(url, slow_resets()) for _ in range(32)],
    "HTTP routes on 16 sockets": lambda url: [over_http(url, pages) for _ in range(16)],
    "MCP calls on 8 sockets": lambda url: [over_http(url, mcp_calls) for _ in range(8)],
    "hopeless resets on 8 sockets": lambda url: [
        on_socket(url, hopeless_resets()) for _ in range(8)
    ],
}


async def flood(url, name):
    print("Flooding.", flush=True)
    await asyncio.gather(*FLOODS[name](url))


if __name__ == "__main__":
    os.nice(10)  # A real client would not take its processor time from the server's machine.
    asyncio.run(flood(*sys.argv[1:]))
