"""The paired permutation test: would swapping the players' results often give as large a gap?

A swap ties with what was seen if the true gap is the mean gap of the results that it moves.
So the middle 95% of those means are the gaps that the test accepts (Hartigan's interval).
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import circulant, hadamard

Floats = NDArray[np.float64]
Paired = tuple[Floats, Floats]
"""Each player's scores on some boards, with a row for a board and a column for a rollout."""

_BITS = 12
_SWAPS = 2**_BITS
_TAIL = int(0.025 * _SWAPS)
_HADAMARD = hadamard(2 ** (_BITS // 2), dtype=float)
_MOST_BLOCKS = 256
_ROUNDING_ERROR = 1e-9


def shown_gap(groups: Sequence[Paired]) -> float:
    """The gap nearest to 0 that the test accepts at 5%. It is 0 if the players may be equal."""
    gaps = [ours.mean(axis=1) - theirs.mean(axis=1) for ours, theirs in groups]
    flipped = _nearest_zero(*_flips(np.concatenate(gaps)))
    is_even = [ours.shape == theirs.shape for ours, theirs in groups]
    if not flipped or all(is_even):
        return flipped
    # With unequal rollouts, the gaps of equal players are lopsided: one rollout is mostly a
    # little under the mean of eight, and seldom far over it. So single rollouts are swapped too.
    even_gaps = [gap for gap, even in zip(gaps, is_even, strict=True) if even]
    moved, weight = _flips(np.concatenate([[], *even_gaps]))
    chance, boards = np.random.RandomState(1), sum(map(len, gaps))
    for group, even in zip(groups, is_even, strict=True):
        if not even:
            blocks = -(-len(group[0]) * min(boards, _MOST_BLOCKS) // boards)
            more, more_weight = _rotations(group, blocks, chance)
            moved, weight = moved + more, weight + more_weight
    return sorted([0.0, flipped, _nearest_zero(moved, weight)])[1]


def _nearest_zero(moved: Floats, weight: Floats) -> float:
    """`moved / weight` is each swap's mean gap. The test counts those at 0 or beyond it."""
    for sign in (1, -1):
        ties = np.count_nonzero(sign * moved < _ROUNDING_ERROR)
        if ties <= _TAIL:
            ahead = sign * moved >= _ROUNDING_ERROR
            return sign * float(np.sort(sign * moved[ahead] / weight[ahead])[_TAIL - ties])
    return 0.0


def _flips(gaps: Floats) -> tuple[Floats, Floats]:
    """The sum of the gaps, and the number of boards, that each swap of whole boards moves."""
    labels, counts = _labels(len(gaps))
    return _subset_sums(labels, gaps), counts


@lru_cache(maxsize=16)
def _labels(boards: int) -> tuple[NDArray[np.int64], Floats]:
    """Swap number s moves the boards whose label shares an odd number of bits with s.

    These swaps form a group, which keeps the test exact. Up to 12 boards, they are all there are.
    """
    drawn = np.random.RandomState(0).randint(1, _SWAPS, boards)  # Its stream never changes.
    labels = np.concatenate([2 ** np.arange(_BITS), drawn])[:boards]
    return labels, _subset_sums(labels, np.ones(boards))


def _subset_sums(labels: NDArray[np.int64], values: Floats) -> Floats:
    """The sums for all swaps at once, by the Walsh-Hadamard transform."""
    by_label = np.bincount(labels, values, _SWAPS).reshape(_HADAMARD.shape)
    signed: Floats = (_HADAMARD @ by_label @ _HADAMARD).ravel()
    sums: Floats = (signed[0] - signed) / 2
    return sums


def _rotations(group: Paired, blocks: int, chance: np.random.RandomState) -> tuple[Floats, Floats]:
    """Like `_flips`, for swaps that pass a board's rollouts round a ring of both players' seats.

    The boards of a block turn together, which bounds the work.
    """
    ours, theirs = (side.shape[1] for side in group)
    seats = np.repeat([1 / ours, -1 / theirs], [ours, theirs])
    changes = (seats[:, None] - circulant(seats)) / 2
    moves, weights = np.hstack(group) @ changes, changes[:ours].sum(axis=0)
    moved, weight = np.zeros(_SWAPS), np.zeros(_SWAPS)
    for block in range(blocks):
        turns, rows = chance.randint(len(seats), size=_SWAPS), moves[block::blocks]
        moved += rows.sum(axis=0)[turns]
        weight += len(rows) * weights[turns]
    return moved, weight
