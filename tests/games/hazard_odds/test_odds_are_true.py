"""The odds are the true ones, and nothing but the signals tells them."""

from functools import cache
from itertools import product

import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint, milp, minimize
from scipy.signal import convolve2d

import phantom_gym

SIGNALS = ("count", "directional", "range", "partial")
SIZES = [
    ("count", 200),
    *((signal, 30) for signal in SIGNALS[1:]),
    *(
        pytest.param(signal, 1400 if signal == "directional" else 4200, marks=pytest.mark.slow)
        for signal in SIGNALS  # Directional boards take the longest to make.
    ),
]
AROUND = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]])


@cache
def boards(signal, count):
    """The views' data, and for the asked cells the reference's odds and the hazards."""
    views, odds, mined = [], [], []
    for seed in range(count):
        episode = phantom_gym.make("hazard-odds", seed, signal=signal)
        views.append(episode.view().data)
        assert phantom_gym.play(episode, phantom_gym.player("reference")).score == 1
        odds.append(episode.last_step.arguments["odds"])
        mined.append([place in episode.board["hazards"] for place in views[-1]["asked"]])
    return views, np.array(odds), np.array(mined)


@pytest.mark.parametrize(("signal", "count"), SIZES)
def test_hazards_lie_where_the_odds_say(signal, count):
    views, odds, mined = boards(signal, count)
    assert all(view["asked"] == sorted(view["asked"]) for view in views)
    assert odds.min() > 0 and odds.max() < 1 and np.ptp(odds, axis=1).min() >= 0.2
    bands = np.digitize(odds, [0.2, 0.35, 0.5, 0.65])
    groups = [bands >= 0, *(bands == band for band in range(5)), *np.eye(5), odds - odds.mean()]
    print(f"{signal}: {mined.sum()} hazards for {odds.sum():.0f} expected in {odds.size} cells")
    for weights in groups:
        surplus = ((mined - odds) * weights).sum(axis=1)  # By board, as its cells are dependent.
        assert abs(surplus.sum()) < 3.5 * np.sqrt((surplus**2).sum())


def test_no_cell_is_proven_safe():
    """An integer program finds, for each covered cell, a layout that has a hazard there."""
    for view in boards("count", 200)[0][:10]:
        tokens = np.array(view["cells"]).ravel()
        covered = tokens == "?"
        around = [convolve2d(one.reshape(7, 7), AROUND, "same").ravel() for one in np.eye(49)]
        counts = [*tokens[~covered].astype(int), view["hazards"]]
        fits = LinearConstraint([*np.array(around)[~covered], np.ones(49)], counts, counts)
        unseen = covered.copy()
        while unseen.any():
            layout = milp(-1.0 * unseen, integrality=1, bounds=Bounds(0, covered), constraints=fits)
            assert layout.fun < -0.5
            unseen &= layout.x < 0.5


def mean_score(stated, odds):
    error = ((np.clip(stated, 0, 1) - odds) ** 2).mean(axis=1)
    return np.maximum(0, 1 - error / odds.var(axis=1)).mean()


def features(view):
    """For each asked cell, what can be seen with the signals blanked out."""
    covered = np.array(view["cells"]) == "?"

    def near(values, reach=AROUND):
        return convolve2d(values, reach, "same")

    crowd = near(covered)
    everywhere, beside = np.ones((7, 7)), near(~covered)
    maps = [
        *np.indices((7, 7)),
        near(everywhere),
        crowd,
        beside,
        beside == 1,
        near(~covered, [[0, 1, 0], [1, 0, 1], [0, 1, 0]]),
        near(~covered, np.ones((5, 5))),
        near(~covered / np.maximum(crowd, 1)),
        near(~covered / np.maximum(crowd, 1)) / np.maximum(beside, 1),
        *(near(~covered & (crowd == size)) for size in range(2, 8)),
        near(covered & (beside == 0)),
        near(covered * beside),
        everywhere * view["hazards"] / covered.sum(),
        everywhere * (covered & (beside == 0)).sum(),
    ]
    return np.array(maps, dtype=float)[:, *zip(*view["asked"], strict=True)].T


def fitted_guesses(views, odds, units):
    """Ridge regression on the features and on `units` random bends of them, cross-validated."""
    seen = np.array(list(map(features, views)))
    seen = (seen - seen.mean(axis=(0, 1))) / (seen.std(axis=(0, 1)) + 1e-9)
    seen = np.dstack([seen, seen.mean(axis=1, keepdims=True).repeat(5, axis=1)])
    bends = np.random.default_rng(0).normal(scale=0.2, size=(seen.shape[2], units))
    seen = np.dstack([seen, np.maximum(0, seen @ bends), np.full(odds.shape, 10)])
    guesses = np.empty(odds.shape)
    for fold in range(5):
        held_out = np.arange(len(odds)) % 5 == fold
        rows = np.vstack(seen[~held_out])
        gram = rows.T @ rows + 10 * np.eye(rows.shape[1])
        guesses[held_out] = seen[held_out] @ np.linalg.solve(gram, rows.T @ odds[~held_out].ravel())
    return guesses


@pytest.mark.parametrize(("signal", "count"), [SIZES[0], *SIZES[4:]])
def test_no_answer_that_ignores_the_signals_averages_above_0_15(signal, count):
    views, odds, _ = boards(signal, count)
    start = max(product((0.2, 0.4, 0.6), repeat=5), key=lambda five: mean_score(five, odds))
    fixed = -minimize(lambda five: -mean_score(five, odds), start, method="Nelder-Mead").fun
    fitted = []
    for units in (0, count // 10):
        guesses = fitted_guesses(views, odds, units)
        middle = guesses.mean(axis=1, keepdims=True)
        # No score is below 0, so it pays to overstate the differences.
        fitted += [mean_score(middle + k * (guesses - middle), odds) for k in (1, 1.5, 2, 3)]
    print(f"{signal}: fixed {fixed:.3f}, linear {max(fitted[:4]):.3f}, bent {max(fitted[4:]):.3f}")
    assert 0 < fixed < 0.15 and 0 < max(fitted) < 0.15
