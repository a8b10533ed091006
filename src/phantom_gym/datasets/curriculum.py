"""Picks each ladder's level from the learner's recent results."""

from collections.abc import Iterable, Mapping
from typing import Any

from phantom_gym.core.errors import UsageError, quote, unknown
from phantom_gym.core.levels import level_range
from phantom_gym.core.registry import all_scenarios, game_class
from phantom_gym.datasets.splits import Scenarios, Splits, check_count

FORMAT = 1

_STEP = 0.1
"""In levels, for each win or loss. A smaller step is steadier, and lags behind a quick learner."""


class Curriculum:
    """Picks the level to train on, so that the model wins about half of its games.

    A ladder is a game with levels. The curriculum keeps an estimate of the right level for each
    ladder, which wins raise and losses lower. Ask `level` what to play, and give the results to
    `update`.

    - `ladders` holds ids or scenario files, in a list or comma-separated. None is all ladders.
    - `start` is the level at which each begins.
    """

    def __init__(self, ladders: Scenarios | None = None, *, start: int = 1) -> None:
        known = [scenario for scenario in all_scenarios() if game_class(scenario.game).is_ladder]
        self._tops: dict[str, int] = {}
        for name, scenario in Splits(known if ladders is None else ladders).scenarios.items():
            if not game_class(scenario.game).is_ladder:
                choices = ", ".join(ladder.id for ladder in known)
                raise UsageError(f"{name} has no levels. Choose one of these games: {choices}.")
            self._tops[name] = level_range(scenario.game)[-1]
        start = check_count("start", start, min(self._tops.values()), least=1)
        self._estimates = dict.fromkeys(self._tops, float(start))

    @property
    def levels(self) -> dict[str, int]:
        """The level to play next on each ladder, by the ladder's id."""
        return {ladder: self.level(ladder) for ladder in self._estimates}

    def level(self, ladder: str) -> int:
        """Returns the level to play next on the ladder with this id. Only `update` changes it."""
        return round(self._estimates[self._named(ladder)])

    def update(self, ladder: str, level: int, won: bool | Iterable[bool]) -> None:
        """Takes the results of games that were played on `ladder` at `level`.

        `won` is true or false for one episode, or a list, array or tensor of those for a group.
        Results may come late or in bulk: they move the estimate no further than one level from
        `level`.
        """
        ladder = self._named(ladder)
        top, estimate = self._tops[ladder], self._estimates[ladder]
        level = check_count("level", level, top, least=1)
        results = _results(won)
        # A large batch moves it by its win rate, and one level at most.
        weight = min(_STEP, 1 / max(1, len(results)))
        moved = estimate + weight * (2 * sum(results) - len(results))
        lowest, highest = min(estimate, max(1, level - 1)), max(estimate, min(top, level + 1))
        self._estimates[ladder] = round(min(max(moved, lowest), highest), 6)

    def state_dict(self) -> dict[str, Any]:
        """Returns all that the curriculum has learned, as a dict that can be saved as JSON."""
        return {"format": FORMAT, "estimates": dict(self._estimates)}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Restores the `state` that `state_dict` gave. The ladders must be the same."""
        try:
            estimates = {name: float(value) for name, value in state["estimates"].items()}
            is_known = state["format"] == FORMAT
        except (TypeError, ValueError, LookupError, AttributeError):
            is_known = False
        if not is_known:
            raise UsageError(f"Give the dict that Curriculum.state_dict made; got {quote(state)}.")
        if estimates.keys() != self._tops.keys():
            raise UsageError(
                f"The state was saved for {quote(list(estimates))}, but this curriculum is for "
                f"{quote(list(self._tops))}. Make the Curriculum with the same ladders."
            )
        for name, top in self._tops.items():
            if not 1 <= estimates[name] <= top:
                raise UsageError(
                    f"The state gives {name} the level {estimates[name]}, which is outside 1 to "
                    f"{top}. Give the dict that Curriculum.state_dict made, unchanged."
                )
        self._estimates = estimates

    def _named(self, ladder: str) -> str:
        for name in self._tops:
            if name.lower() == str(ladder).strip().lower():
                return name
        raise UsageError(unknown("ladder", ladder, self._tops))


def _results(won: Any) -> list[bool]:
    plain = won.tolist() if hasattr(won, "tolist") else won  # An array, a tensor or their scalars.
    results = list(plain) if isinstance(plain, Iterable) else [plain]
    if not all(result in (True, False) for result in results):
        raise UsageError(
            f"won must be true or false, or a list of those; got {quote(won)}. "
            "Give `outcome.won`, not a score."
        )
    return list(map(bool, results))
