"""Simulated players on a ladder, each given by its win rate at levels 1 to 12."""

import math
import random
from functools import cache
from statistics import fmean, median

from phantom_gym.games.ladder import PAIRS
from phantom_gym.runs.suites.level_search import next_levels
from phantom_gym.runs.suites.levels import fit_level

TOP = len(PAIRS)
LEVELS = range(1, TOP + 1)


def logistic(middle, slope, ceiling=1, floor=0):
    return [floor + (ceiling - floor) / (1 + math.exp(slope * (k - middle))) for k in LEVELS]


def step(last, ceiling=1, floor=0):
    return [ceiling if level <= last else floor for level in LEVELS]


def decay(pairs):
    return [math.exp(-held / pairs) for held in PAIRS]


def flat(rate):
    return [rate] * TOP


# The curves of `span` players are those of docs/baselines.md.
SHARP = {
    "Always wins up to level 6, never above": step(6),
    "Logistic at 2.3, slope 4": logistic(2.3, 4),
    "Logistic at 7, slope 4": logistic(7, 4),
    "Logistic at 10.6, slope 3": logistic(10.6, 3),
    "`span:16` on `shifting-pairs`": [1, 1, 1, 0.45, *[0] * 8],
    "`span:128` on `dark-lake`": [*[1] * 8, 0.12, 0, 0, 0],
    "`span:48` on `fading-signals`": [*[1] * 6, 0.98, 0.72, 0.2, 0, 0, 0],
}
GRADUAL = {
    "exp(-pairs/30)": decay(30),
    "exp(-pairs/100)": decay(100),
    "Logistic at 1.5, slope 1": logistic(1.5, 1),
    "Logistic at 5.2, slope 1": logistic(5.2, 1),
    "Logistic at 6.5, slope 0.5": logistic(6.5, 0.5),
    "Logistic at 8, slope 0.4": logistic(8, 0.4),
    "Wins 85% up to level 7, never above": step(7, ceiling=0.85),
    "Wins 70% up to level 4, never above": step(4, ceiling=0.7),
    "Logistic at 8, slope 1.5, ceiling 80%": logistic(8, 1.5, ceiling=0.8),
    "Logistic at 5, slope 2, floor 20%": logistic(5, 2, floor=0.2),
}
# These stay near one half over many levels, so forty games say little about where they cross it.
NEARLY_FLAT = {
    "Logistic at 5, slope 0.3": logistic(5, 0.3),
    "0.9 to the power of the level": [0.9**level for level in LEVELS],
    "Wins 60% up to level 6, never above": step(6, ceiling=0.6),
    "Always wins up to level 4, 35% above": step(4, floor=0.35),
    "Wins 60% at every level": flat(0.6),
    "Wins 40% at every level": flat(0.4),
}


def true_level(rates):
    """Where the straight lines between the rates cross one half: 0 below 1, and 13 above 12."""
    passed = sum(rate >= 0.5 for rate in rates)
    if passed in (0, TOP):
        return passed and TOP + 1
    return passed + (rates[passed - 1] - 0.5) / (rates[passed - 1] - rates[passed])


@cache
def _once(function, results, *arguments):
    """Many runs meet the same results, which need working out only once."""
    return function(dict(results), *arguments)


def search(tally, left):
    return _once(next_levels, frozenset(tally.items()), left)


def evenly(tally, left):
    """The search's rival, which spreads all the games evenly over the levels."""
    return [1 + int((game + 0.5) * TOP / left) for game in range(left)]


def play(rates, rng, games=40, choose=search):
    """The tally of one run."""
    tally = {}
    while levels := choose(tally, games):
        games -= len(levels)
        for level in levels:
            wins, played = tally.get(level, (0, 0))
            tally[level] = (wins + (rng.random() < rates[level - 1]), played + 1)
    return tally


def fits(rates, runs, games=40, choose=search):
    rng = random.Random(str(rates))
    tallies = (play(rates, rng, games, choose) for _ in range(runs))
    return [_once(fit_level, frozenset(tally.items())) for tally in tallies]


def coverage(results, truth):
    return fmean(each.estimate.low <= truth <= each.estimate.high for each in results)


def median_width(results):
    """In levels, with "below 1" as 0 and "above 12" as 13."""
    return median(each.estimate.high - each.estimate.low for each in results)
