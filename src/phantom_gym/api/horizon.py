"""`horizon`: what the `horizon` command does, for Python."""

from typing import Any

from phantom_gym.api.evaluate import run_plan
from phantom_gym.evaluation.suite_plan import make_suite_plan
from phantom_gym.runs.run import Run
from phantom_gym.runs.suites import HORIZON_1

__all__ = ["horizon"]


def horizon(
    players: Any = None, memory: Any = None, n: int = HORIZON_1.episodes, **settings: Any
) -> Run:
    """Measures how long each memory keeps a fact, stores the run, and returns it.

    It plays the suite `horizon-1`: `n` episodes of `night-depot`, each of 128 reports, with every
    memory on the same boards.

    Args:
        players: As for `evaluate`. The default is `exact`, a program that answers from the game's
            own sentences in its prompt, and needs no key.
        memory: A mode such as `summary:8000`, a memory system, a list of those, or a dict of them
            by label. The default is `window:8`, `summary:8000`, `search:5` and `full` for `exact`,
            `own` for an agent, and `summary:8000` for a model.
        n: The number of episodes for each player and memory.
        **settings: The keywords of `evaluate`, such as `base_url`, `max_cost` and `run_id`. Here
            `rollouts` must be 1, and any `seed` but 0 gives a private set of boards.

    Returns:
        The stored run. Its `scorecard()` gives each memory's recall and horizon.

    Raises:
        ValueError: If a name or a setting is wrong, or contradicts the run that is resumed.
    """
    return run_plan(make_suite_plan(players, None, HORIZON_1.name, memory=memory, n=n, **settings))
