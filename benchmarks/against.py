"""Times this checkout against another, such as the last release, on the work of run.py's rows.

Usage: python benchmarks/against.py PATH_TO_CHECKOUT [WORD ...]

The two take turns at each piece of work, and a row is the median of their ratios in CPU time.
Words pick the rows whose names hold them.
"""

import gc
import itertools
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from functools import cache, partial
from pathlib import Path

HERE = Path(__file__).resolve().parent.parent
TRAP = "directional_trap_8x8"
LADDERS = ("shifting-pairs", "dark-lake", "fading-signals")
GRADED = (*LADDERS, "frozen-lake", "concentration", "ascii-grid-maze", "fog_labyrinth_10x10")
LIMIT = 1.1


def cpu_seconds():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def workloads(folder):
    """By name: the rounds to run, and a function that prepares the work and returns it."""
    import phantom_gym
    from phantom_gym.datasets.turns import pick_turns
    from tests.support.phantom import enlarged
    from tests.support.scripted_server import scripted_server

    @cache
    def games(name, size):
        played = [phantom_gym.make(name, seed, **dict(size)) for seed in range(40)]
        for episode in played:
            phantom_gym.play(episode, phantom_gym.player("reference"))
        return [(episode, episode.steps[:-1]) for episode in played]

    def steps(name, **size):
        fresh = [(e.restarted(), moves) for e, moves in games(name, tuple(size.items())) * 5]
        return lambda: [
            (episode.act(move.tool, **move.arguments), episode.view().text)[0].done
            for episode, moves in fresh
            for move in moves
        ]

    def forks():
        episode = games(TRAP, ())[0][0]
        return lambda: [episode.fork().seed for _ in range(20_000)]

    seeds = itertools.count(1000)

    def boards(name, count, **size):
        chosen = list(itertools.islice(seeds, count))
        return lambda: [phantom_gym.make(name, seed, **size) for seed in chosen]

    def grades(name):
        dealt = [phantom_gym.make(name, seed) for seed in itertools.islice(seeds, 6)]
        chats = [phantom_gym.Dialogue(episode, tool_calls="text") for episode in dealt]
        turns = [turn for chat in chats for turn in pick_turns(chat, 4)]
        replies = [(turn.position(), turn.reply()["content"]) for turn in turns]
        return lambda: [phantom_gym.grade(*reply) for reply in replies]

    def command(*words):
        return lambda: subprocess.run([sys.executable, *words], check=True, capture_output=True)

    def episodes(player):
        return lambda: phantom_gym.evaluate(player, n=12, out=folder)

    @cache
    def stored():
        return phantom_gym.evaluate("reference", n=8, out=folder).folder

    @cache
    def server():
        context = scripted_server(lambda request: ">>> MOVE: UP")
        return context, context.__enter__().url

    def requests():
        same = {"options": {"max_steps": 30}, "out": folder, "base_url": server()[1]}
        return lambda: phantom_gym.evaluate("scripted", "frozen-lake", n=16, **same)

    found = {
        "A step: frozen-lake": (21, partial(steps, "frozen-lake", grid_size=8)),
        **{f"A step: {n}": (21, partial(steps, n)) for n in (TRAP, "concentration")},
        "A step: ascii-grid-maze": (21, partial(steps, "ascii-grid-maze")),
        **{f"A step: {n}": (21, partial(steps, n, level=6)) for n in LADDERS},
        "A fork": (21, forks),
        **{f"A grade: {name}": (15, partial(grades, name)) for name in GRADED},
        **{f"A board: {n}": (15, partial(boards, n, 20, level=6)) for n in LADDERS},
        "A board: hazard-odds": (15, partial(boards, "hazard-odds", 10)),
    }
    for name in phantom_gym.scenarios()[:13]:
        found[f"A board: {name}"] = (15, partial(boards, name, 20))
        if name in phantom_gym.scenarios()[:10]:
            found[f"A large board: {name}"] = (9, partial(boards, name, 2, **enlarged(name, 24)))
    first_lake = "import phantom_gym; phantom_gym.make('frozen-lake')"
    return found | {
        "The import and a first lake": (15, partial(command, "-c", first_lake)),
        "A run of reference, with its report": (3, partial(episodes, "reference")),
        "A run of forgetful, with its report": (3, partial(episodes, "forgetful")),
        "Reading a run": (15, lambda: partial(phantom_gym.load_run, stored())),
        "A run of 480 requests, with the scripted server's work": (5, requests),
    }


def serve():
    """Says what it can do. Then does the work that each line names, and prints its seconds."""
    with tempfile.TemporaryDirectory() as folder:
        work = workloads(folder)
        print("\t".join(f"{rounds} {name}" for name, (rounds, _) in work.items()), flush=True)
        for name in sys.stdin:
            do = work[name.strip()][1]()
            gc.collect()
            start = cpu_seconds()
            do()
            print(cpu_seconds() - start, flush=True)


def start(checkout):
    paths = {"PYTHONPATH": os.pathsep.join([str(checkout / "src"), str(checkout)])}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, __file__, "--serve"], env=os.environ | paths, **pipes)


def seconds(side, name):
    print(name, file=side.stdin, flush=True)
    return float(side.stdout.readline())


def main(checkout, *words):
    with start(HERE) as ours, start(Path(checkout).resolve()) as theirs:
        theirs.stdout.readline()
        print("| Work | Our time over theirs | |\n| --- | --- | --- |")
        for entry in ours.stdout.readline().strip().split("\t"):
            rounds, name = entry.split(" ", 1)
            if words and not any(word in name for word in words):
                continue
            ratios = []
            for turn in range(int(rounds) + 1):  # The first round warms both up.
                times = {side: seconds(side, name) for side in (ours, theirs)[:: (-1) ** turn]}
                ratios.append(times[ours] / times[theirs])
            ratio = statistics.median(ratios[1:])
            print(f"| {name} | {ratio:.2f}× | {'**slower**' * (ratio > LIMIT)} |", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    serve() if sys.argv[1] == "--serve" else main(*sys.argv[1:])
