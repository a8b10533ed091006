"""How long `grade` takes on a position that it has not seen."""

import statistics
import time
from random import Random

from timing import Row, duration

import phantom_gym
from phantom_gym.datasets.turns import pick_turns

QUICK = ("frozen-lake", "dark-lake", "concentration", "shifting-pairs")
REPLAYED = ("fading-signals", "ascii-grid-maze", "fog_labyrinth_10x10")
TARGET = 0.5e-3


def median_seconds(scenario, boards):
    """Half the replies are the reference's, and half a random move with its notes."""
    rng, replies = Random(0), {}
    for seed in range(boards):
        episode = phantom_gym.make(scenario, seed)
        for turn in pick_turns(phantom_gym.Dialogue(episode, tool_calls="text"), 4):
            slip = episode.game.random_action(turn.dialogue.episode.view(), rng)
            replies[turn.position()] = turn.reply(slip if rng.random() < 0.5 else None)["content"]
    times = []
    for position, reply in replies.items():
        start = time.process_time()
        phantom_gym.grade(position, reply)
        times.append(time.process_time() - start)
    return statistics.median(times)


def rows():
    for scenario in QUICK:
        seconds = median_seconds(scenario, 60)
        work = f"`grade` on a new position of `{scenario}`"
        yield Row(work, duration(seconds), f"under {duration(TARGET)}", seconds < TARGET)
    for scenario in REPLAYED:
        work = f"`grade` on a new position of `{scenario}`, which is replayed"
        yield Row(work, duration(median_seconds(scenario, 8)))
    summaries = list(phantom_gym.Positions("night-depot", eval_boards=10).rows("eval"))
    start = time.process_time()
    for row in summaries:
        phantom_gym.grade(row["position"], row["completion"])
    seconds = (time.process_time() - start) / len(summaries)
    work = "`grade` on a new summary of `night-depot`"
    yield Row(work, duration(seconds), "under 2 ms", seconds < 2e-3)
