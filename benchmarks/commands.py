"""Every command and public function, on a small input and on one ten times as large.

A command is timed from its start to its end, and a server until it has answered. The seeds are
ones that no test or other benchmark uses.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx
from timing import NOISE, Row

import phantom_gym
from tests.support.runs import start
from visual_memory import VisualMemoryEnv

SEED = 7_300
GAMES = "shifting-pairs,dark-lake,fog_key_hunt_8x8,concentration"

# `{n}` is the size, and `run` is the run that the first command plays.
COMMANDS = [
    (f"eval -m span:8,sloppy:0.2 --scenario {GAMES} -n {{n}} --run-id run", 10, "boards a game"),
    ("bench -m span:24 -n {n} --run-id bench", 40, "games a ladder"),
    ("horizon --memory summary:8000,search:5 -n 2 -a reports={n} --run-id depot", 128, "reports"),
    ("diagnose outputs/runs/run --limit {n}", 10, "mistakes a player and game"),
    ("diagnose outputs/runs/depot", 128, "reports"),
    ("verify outputs/runs/run", 80, "episodes"),
    ("verify outputs/runs/depot", 128, "reports"),
    ("report outputs/runs/run --csv", 80, "episodes"),
    ("compare outputs/runs/run", 80, "episodes"),
    ("failures outputs/runs/run", 80, "episodes"),
    ("plot outputs/runs/run", 80, "episodes"),
    ("plot outputs/runs/bench", 40, "games a ladder"),
    ("gif outputs/runs/run --limit {n}", 2, "GIFs"),
    (f"dataset --scenario {GAMES} --train {{n}} --out boards", 200, "boards"),
    (f"dataset --demonstrations --scenario {GAMES} --train {{n}} --out shown", 40, "boards"),
    (f"dataset --positions --scenario {GAMES} --train {{n}} --out turns", 40, "boards"),
    ("audit --scenario dark-lake,directional_trap_8x8 -n {n}", 8, "boards"),
    ("show concentration -a pairs={n} --out board.png", 20, "pairs"),
]
SEEDED = ("eval", "bench", "horizon", "dataset", "audit", "show")


def seconds(work, *arguments):
    before = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - before


def command(line, folder):
    words = line.split()
    words += ["--seed", str(SEED)] * (words[0] in SEEDED)
    program = [sys.executable, "-m", "phantom_gym", *words]
    subprocess.run(program, cwd=folder, check=True, capture_output=True)


def served(line, folder, ask):
    with start(*line.split(), "--port", 0, cwd=folder) as server:
        try:
            words = server.stdout.readline().split()
            ask(next(word for word in words if word.startswith("http")).rstrip("/."))
        finally:
            server.kill()


def overview(url):
    while (
        httpx.get(f"{url}/api/overview?run=run", timeout=600).raise_for_status().status_code > 200
    ):
        pass


def resets(url, count):
    with VisualMemoryEnv(base_url=url).sync() as client:
        for seed in range(count):
            client.reset(scenario="fog_key_hunt_8x8", seed=SEED + seed)


def mcp_calls(count):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
    hello["clientInfo"] = {"name": "benchmark", "version": "1"}
    look = {"name": "get_board_view", "arguments": {}}
    with start("mcp", stdin=subprocess.PIPE) as server:
        for number, (method, params) in enumerate(
            [("initialize", hello), *[("tools/call", look)] * count]
        ):
            message = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
            print(json.dumps(message), file=server.stdin, flush=True)
            assert "result" in json.loads(server.stdout.readline())


def commands(folder, scale):
    for line, size, unit in COMMANDS:
        name = " ".join(w for w in line.split()[:2] if w[0] != "-" or line.startswith("dataset"))
        name = name.replace("outputs/runs/", "").removesuffix(" --scenario")
        yield name, size, unit, seconds(command, line.format(n=size * scale), folder)
    yield "view", 80, "episodes", seconds(served, "view outputs/runs", folder, overview)
    took = seconds(served, "serve", folder, lambda url: resets(url, 20 * scale))
    yield "serve", 20, "new games", took
    yield "mcp", 100, "calls", seconds(mcp_calls, 100 * scale)


def functions(folder, scale):
    seeds = range(SEED, SEED + 20 * scale)
    episodes, records, rows = [], [], []
    common = {"seed": SEED, "out": folder / "python"}

    def make():
        episodes.extend(phantom_gym.make("fog_key_hunt_8x8", seed) for seed in seeds)

    def play():
        for episode in episodes:
            phantom_gym.play(episode.fork(), phantom_gym.player("reference"))

    def dialogue():
        episode = phantom_gym.make("frozen-lake", SEED, max_steps=100 * scale)
        game = phantom_gym.Dialogue(episode, "window:8")  # Under `full`, each prompt is longer.
        while not game.done:
            game.messages()
            game.reply(">>> MOVE: UP")
        records.append(game.record())

    def positions():
        boards = phantom_gym.Positions("dark-lake", train_boards=len(seeds), seed=SEED)
        rows.extend(boards.rows("train"))

    def curriculum():
        levels = phantom_gym.Curriculum("dark-lake")
        for number in range(1_000 * scale):
            levels.update("dark-lake", levels.level("dark-lake"), number % 3 > 0)

    def reply(messages, tools):
        return '{"tool": "flip", "arguments": {"row": 0, "col": 1, "notes": "none"}}'

    def evaluate():
        phantom_gym.evaluate(reply, "shifting-pairs", n=len(seeds), run_id="run", **common)

    run = folder / "python/runs/run"
    calls = {
        "make": (make, 20, "boards"),
        "play": (play, 20, "games"),
        "Dialogue": (dialogue, 100, "turns"),
        "referee": (lambda: phantom_gym.referee(records[0]), 100, "turns"),
        "Positions": (positions, 20, "boards"),
        "grade": (
            lambda: [phantom_gym.grade(row["position"], row["completion"]) for row in rows],
            20,
            "boards' positions",
        ),
        "Curriculum": (curriculum, 1_000, "updates"),
        "check_game": (lambda: phantom_gym.check_game("dark-lake", 3 * scale), 3, "boards"),
        "evaluate": (evaluate, 20, "games"),
        "load_run": (lambda: phantom_gym.load_run(run).summary(), 20, "episodes"),
        "diagnose": (lambda: phantom_gym.diagnose(run, reply, limit=10 * scale), 10, "mistakes"),
        "verify": (lambda: phantom_gym.verify(run), 20, "episodes"),
        "bench": (lambda: phantom_gym.bench("span:8", n=8 * scale, **common), 8, "games a ladder"),
        "horizon": (lambda: phantom_gym.horizon(memory="full", n=scale, **common), 1, "episode"),
    }
    for name, (work, size, unit) in calls.items():
        yield f"{name}()", size, unit, seconds(work)


def measured(part, scale):
    with tempfile.TemporaryDirectory() as folder:
        return list(part(Path(folder), scale))


def rows():
    with tempfile.TemporaryDirectory() as folder:
        for line in ("--help", "list", "space files"):
            yield Row(f"`{line.split()[0]}`", f"{seconds(command, line, folder):.2f} s")
        yield Row("`play`", f"{seconds(served, 'play', folder, httpx.get):.2f} s")
    measured(functions, 1)  # So that the small input is not charged for the imports.
    for part in (commands, functions):
        for (name, size, unit, small), (*_, large) in zip(
            measured(part, 1), measured(part, 10), strict=True
        ):
            figures = f"{small:.2g} s, then {large:.2g} s ({large / small:.1f}×)"
            work = f"`{name}`: {size:,} {unit}, then {10 * size:,}"
            yield Row(work, figures, "about 10× or less", large <= 10 * NOISE * small)
