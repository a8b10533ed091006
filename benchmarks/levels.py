"""The processor time to make a ladder's board, from level 3 to level 12."""

import statistics
import time

from timing import NOISE, Row, duration

import phantom_gym
from phantom_gym.games.ladder import PAIRS, SIDES

LEVELS = range(3, len(SIDES) + 1)
BOARDS = 200
CELLS = {
    "shifting-pairs": [2 * pairs for pairs in PAIRS],
    "dark-lake": [side**2 for side in SIDES],
    "fading-signals": [side**2 for side in SIDES],
}


def median_times(name):
    """By level. The levels take turns, so that a noisy moment slows them all alike."""
    # Games are built off the clock: reading options costs the same at every level, and would
    # hide the growth.
    games = {level: phantom_gym.make(name, BOARDS, level=level).game for level in LEVELS}
    times = {level: [] for level in LEVELS}
    for seed in range(BOARDS):
        for level, game in games.items():
            start = time.process_time()
            game.generate(seed)
            times[level].append(time.process_time() - start)
    return {level: statistics.median(seconds) for level, seconds in times.items()}


def ladder_rows(name):
    times, low, top = median_times(name), LEVELS[0], LEVELS[-1]
    for level in LEVELS[3::3]:
        cells, slower = CELLS[name][level - 1] / CELLS[name][low - 1], times[level] / times[low]
        yield Row(
            f"`{name}`, {cells:.3g}× the cells: a board at level {level} against level {low}",
            f"{slower:.1f}× the time ({duration(times[level])} against {duration(times[low])})",
            f"about {cells:.3g}× or less",
            slower <= cells * NOISE,
        )
    work = f"`{name}`: the median board at level {top}"
    yield Row(work, duration(times[top]), "under 1 s", times[top] < 1)


def rows():
    return [row for name in CELLS for row in ladder_rows(name)]
