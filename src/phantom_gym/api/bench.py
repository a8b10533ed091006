"""`bench`: what the `bench` command does, for Python."""

from typing import Any

from phantom_gym.api.evaluate import run_plan
from phantom_gym.evaluation.suite_plan import make_suite_plan
from phantom_gym.runs.run import Run
from phantom_gym.runs.suites import PHANTOM_1

__all__ = ["bench"]


def bench(
    players: Any = None, ladders: Any = None, n: int = PHANTOM_1.episodes, **settings: Any
) -> Run:
    """Measures each player's memory level, stores the run, and returns it.

    A ladder is a memory game with twelve levels, and a player's level on it is where it wins half
    its games. The memory level is the mean over the three ladders. The bench also plays 100 boards
    of `hazard-odds`, which tests the sense of risk. Together they are the suite `phantom-1`.

    Args:
        players: As for `evaluate`. The default is `LLM_MODEL`, or else the built-in players
            `span:16`, `span:32` and `span:64`.
        ladders: One or a list of `shifting-pairs`, `dark-lake`, `fading-signals` and
            `hazard-odds`. The default is all four.
        n: The most episodes that a player plays on each ladder.
        **settings: The keywords of `evaluate`, such as `base_url`, `max_cost` and `run_id`. Here
            `memory` defaults to `notepad:200b`, `rollouts` must be 1, and any `seed` but 0 gives a
            private set of boards.

    Returns:
        The stored run. Its `scorecard()` gives the levels.

    Raises:
        ValueError: If a name or a setting is wrong, or contradicts the run that is resumed.
    """
    return run_plan(make_suite_plan(players, ladders, n=n, **settings))
