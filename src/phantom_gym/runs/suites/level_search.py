"""The search for a player's level on a ladder.

A round is chosen only when every earlier episode has a result. So the levels depend on the results
alone, and never on the order in which episodes ended, or on where a run was stopped.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from phantom_gym.core.levels import level_label
from phantom_gym.runs.suites.levels import Tally
from phantom_gym.runs.suites.suite import Results

ASSUMED_LEVEL = 6
"""A dry run is for a player that wins half its games at this level."""

_ROUND = 4
_SURE = 0.998
# Gains this close are a tie, which the lower level takes, so that rounding never picks a level.
_TIE = 1e-6


class LevelSearch(NamedTuple):
    """Each level's boards are played in order, from 0, so that all players meet the same ones."""

    ladder: str
    episodes: int
    top: int
    results: Results

    def rounds(self) -> Iterator[list[tuple[str, int]]]:
        for boards in self._open_rounds(self._won):
            yield [(level_label(self.ladder, level), number) for level, number in boards]

    def most_left(self) -> dict[str, int]:
        left = self.episodes
        for level in range(1, self.top + 1):
            numbers = range(self.episodes)
            left -= sum(self._won(level, number) is not None for number in numbers)
        is_over = left <= 0 or next(self.rounds(), None) is None
        return {} if is_over else {level_label(self.ladder, self.top): left}

    def likely_left(self) -> dict[str, float]:
        imagined: dict[tuple[int, ...], bool] = {}
        games: dict[str, float] = defaultdict(float)
        for boards in self._open_rounds(lambda *board: imagined.get(board, self._won(*board))):
            for level, number in boards:
                imagined[level, number] = is_won = level + number % 2 <= ASSUMED_LEVEL
                games[level_label(self.ladder, level)] += 1 if is_won else 0.5
        return games

    def _won(self, level: int, number: int) -> bool | None:
        result = self.results(level_label(self.ladder, level), number)
        return None if result is None else result.status == "won"

    def _open_rounds(self, won: Callable[..., bool | None]) -> Iterator[list[tuple[int, int]]]:
        tally: dict[int, tuple[int, int]] = {}
        left = self.episodes
        while left and (levels := next_levels(tally, left, self.top)):
            boards = [
                (level, tally.get(level, (0, 0))[1] + levels[:place].count(level))
                for place, level in enumerate(levels)
            ]
            if missing := [board for board in boards if won(*board) is None]:
                yield missing
            for level, number in boards:
                if (result := won(level, number)) is None:
                    return
                wins, games = tally.get(level, (0, 0))
                tally[level] = wins + result, games + 1
            left -= len(boards)


def next_levels(tally: Tally, left: int, top: int = 12) -> list[int]:
    """The levels of the next round, at most `left` of them, or none if the search is over.

    The first round is the lowest levels, and a player that has won nothing stays at level 1. Other
    rounds take, a game at a time, the level whose result says most about the answers to "Is the
    player's level below x?", for every x on the ladder, as a linear regression predicts it.
    """
    import numpy as np  # It is slow to import.

    from phantom_gym.runs.suites.win_curves import curves, posterior

    size = min(_ROUND, left)
    if not any(games for _, games in tally.values()):
        return [min(level, top) for level in range(1, size + 1)]
    family, weights = curves(top), posterior(tally, top)
    if max(weights[family.crossings < 1].sum(), weights[family.crossings > top].sum()) > _SURE:
        return []
    if not any(wins for wins, _ in tally.values()):
        return [1] * size

    means = np.einsum("lcs,cs->l", family.rates, weights)
    deviations = family.rates - means[:, None, None]
    # The covariance of each level's win rate with each answer, and then with each other win rate.
    on_ladder = (family.crossings > 1) & (family.crossings < top)
    with_answers = np.einsum("lcs,cs->lc", deviations, weights).cumsum(axis=1)[:, on_ladder]
    deviations *= np.sqrt(weights)
    scaled = deviations.reshape(top, -1)
    with_rates = scaled @ scaled.T
    # The part of a game's variance that knowing the curve would not remove.
    luck = means * (1 - means) - with_rates.diagonal()
    levels = []
    for _ in range(size):
        variances = with_rates.diagonal() + luck
        gains = (with_answers**2).sum(axis=1) / variances
        best = int(np.argmax(gains >= gains.max() * (1 - _TIE)))
        explained = with_rates[best] / variances[best]
        with_answers -= np.outer(explained, with_answers[best])
        with_rates -= np.outer(explained, with_rates[best])
        levels.append(best + 1)
    return sorted(levels)
