"""Simulated memories lose the needed lines of real boards' orders."""

from functools import cache, partial
from random import Random
from statistics import fmean

import pytest
from scipy.optimize import isotonic_regression

import phantom_gym
from phantom_gym.runs.digest import MarkedOrder
from phantom_gym.runs.intervals import t_interval
from phantom_gym.runs.suites.retention import horizon, recall

OLDEST = 128_000
SIZES = [(12, 40), pytest.param(200, 500, marks=pytest.mark.slow)]


@cache
def orders_of(seed):
    episode = phantom_gym.make("night-depot", seed)
    return episode.game.orders(episode.state)


def steady(share, rng):
    """A summary every sixth report drops this share of its lines."""
    return lambda told, asked: rng.random() < (1 - share) ** ((asked - 1) // 6 - told // 6)


def window(reports, rng):
    return lambda told, asked: asked - told <= reports


def wiped(chance, rng):
    wipes = [report for report in range(128) if rng.random() < chance]
    return lambda told, asked: not any(told < wipe <= asked for wipe in wipes)


def episode(memory, seed, rng):
    holds, marked = memory(rng), []
    for order in orders_of(seed):
        is_right = all(holds(line["report"], order["report"]) for line in order["needed"])
        mark = "right" if is_right else "unknown"
        marked.append(MarkedOrder(order["kind"], order["age"], order["band"], mark))
    return marked


def truth(memory, boards, rng):
    """The recall and the horizon of very many episodes, from each order's own age."""
    many = (episode(memory, n % boards, rng) for n in range(15 * boards))
    orders = sorted((order.age, order.mark == "right") for own in many for order in own)
    fit = isotonic_regression([is_right for _, is_right in orders], increasing=False).x
    age = next((age for (age, _), share in zip(orders, fit, strict=True) if share < 0.5), OLDEST)
    return fmean(is_right for _, is_right in orders), min(age, OLDEST)


MEMORIES = {
    **{f"drops {share:.0%}": partial(steady, share) for share in (0.02, 0.05, 0.2)},
    **{f"window:{reports}": partial(window, reports) for reports in (3, 8, 24, 90)},
    **{f"wiped every {every}": partial(wiped, 1 / every) for every in (16, 64, 256)},
}


@pytest.mark.parametrize(("boards", "runs"), SIZES)
@pytest.mark.parametrize("name", MEMORIES)
def test_the_intervals_hold_the_truth(name, boards, runs, request):
    if (name, runs) == ("wiped every 256", 500):
        reason = "Five episodes meet no wipe one time in twelve. docs/methods.md gives the figure."
        request.applymarker(pytest.mark.xfail(reason=reason))
    memory, rng = MEMORIES[name], Random(name)
    true_recall, true_age = truth(memory, boards, rng)
    recalls = ages = 0
    for _ in range(runs):
        episodes = [episode(memory, seed, rng) for seed in rng.sample(range(boards), 5)]
        share, age = recall(episodes), horizon(episodes, OLDEST).estimate
        recalls += share.low <= true_recall <= share.high
        ages += age is not None and age.low <= true_age <= age.high
    print(
        f"| {name} | {true_recall:.2f} | {true_age:,} | {recalls / runs:.0%} | {ages / runs:.0%} |"
    )
    assert min(recalls, ages) >= (0.9 if runs == 500 else 0.8) * runs


@pytest.mark.parametrize(("boards", "runs"), SIZES)
def test_five_episodes_tell_two_summaries_apart_and_equal_ones_alike(boards, runs):
    rng = Random(0)

    def called_different(first, second):
        count = 0
        for _ in range(runs):
            gaps = [
                recall([episode(first, seed, rng)]).mean - recall([episode(second, seed, rng)]).mean
                for seed in rng.sample(range(boards), 5)
            ]
            _, low, high = t_interval(gaps)
            count += not low <= 0 <= high
        return count / runs

    power = called_different(MEMORIES["drops 2%"], MEMORIES["drops 5%"])
    alarms = [called_different(*[MEMORIES[name]] * 2) for name in ("drops 5%", "wiped every 64")]
    print(power, alarms)
    assert power >= (0.9 if runs == 500 else 0.8) and max(alarms) <= (0.07 if runs == 500 else 0.15)


@pytest.mark.parametrize("share", [0.3, 0.5, 0.75])
def test_a_flat_recall_gets_no_age(share):
    rng = Random(share)

    def flipped(order):
        return order._replace(mark="right" if rng.random() < share else "stale")

    runs = [
        [[*map(flipped, episode(partial(window, 128), n, rng))] for n in range(5)]
        for _ in range(200)
    ]
    found = [horizon(episodes, OLDEST).estimate for episodes in runs]
    assert fmean(age is not None for age in found) <= 0.04  # The test of a fall is at 1%.
