"""Time and memory at about ten times the usual cells, turns and episodes."""

import itertools
import tempfile
import tracemalloc
from functools import partial

from engine import TRAP, our_steps, reference_moves
from timing import NOISE, Row, eval_usage, interleaved

import phantom_gym
from phantom_gym.games.phantom.rules.options import SCENARIOS
from phantom_gym.judging.records import referee
from tests.support.phantom import enlarged

SIZES = {
    "frozen-lake": ({"grid_size": 8}, {"grid_size": 25}, 625 / 64),
    "ascii-grid-maze": ({}, {"map_width": 32}, 10.24),
    "concentration": ({}, {"pairs": 110}, 10),
} | {
    s.id: ({}, enlarged(s.id, 24), 24**2 / s.options["rows"] / s.options["cols"]) for s in SCENARIOS
}
BOARDS = 30


def growth_row(work, job, **ratios):
    measured = ", ".join(f"{ratio:.1f}× the {name}" for name, ratio in ratios.items())
    return Row(work, measured, f"about {job:.2g}× or less", max(ratios.values()) <= job * NOISE)


def peak_memory(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def compared(work, job, small, large, rounds=7):
    times = interleaved({"small": small, "large": large}, rounds)
    memory = peak_memory(large()) / peak_memory(small())
    return growth_row(work, job, time=times["large"] / times["small"], memory=memory)


def step_row(name):
    usual, larger, job = SIZES[name]
    games = [[reference_moves(name, s, **options) for s in range(5)] for options in (usual, larger)]
    steps = interleaved({size: partial(our_steps, some) for size, some in enumerate(games)})
    work = f"`{name}`, {job:.2g}× the cells: a step with its text"
    return growth_row(work, job, time=steps[1] / steps[0])


def board_row(name):
    usual, larger, job = SIZES[name]
    seeds = itertools.count(5000)

    def boards(options):
        return lambda: len([phantom_gym.make(name, next(seeds), **options) for _ in range(BOARDS)])

    work = f"`{name}`, {job:.2g}× the cells: a board"
    return compared(work, job, partial(boards, usual), partial(boards, larger))


def turn_row():
    def talk(turns):
        def work():
            episode = phantom_gym.make("frozen-lake", grid_size=8, max_steps=turns)
            dialogue = phantom_gym.Dialogue(episode, "window:4")
            while not dialogue.done:
                dialogue.messages()
                dialogue.reply(">>> MOVE: UP")
            referee(dialogue.record())
            return 1

        return work

    work = "10× the turns: a dialogue in `window:4`, its record and the referee"
    return compared(work, 10, partial(talk, 80), partial(talk, 800))


def episode_row():
    def run(boards):
        with tempfile.TemporaryDirectory() as folder:
            return eval_usage(f"-m reference --scenario {TRAP} -n {boards}", folder)

    (time, memory), (more_time, more_memory) = run(500), run(5000)
    work = "10× the episodes: `eval` of 5,000 against 500, with its report"
    return growth_row(work, 10, time=more_time / time, memory=more_memory / memory)


def rows():
    games = ("frozen-lake", "ascii-grid-maze", "concentration", TRAP)
    return [*map(step_row, games), *map(board_row, SIZES), turn_row(), episode_row()]
