"""Each game as an Inspect task, as in `inspect eval phantom_gym/frozen_lake`.

A task takes the game's options, `scenario`, `num_eval_examples`, `seed`, `memory`, `observation`,
`tool_calls` and `system_prompt`. It has a sample for each board. Its scorer reports `score`,
`reward`, `won`, the game's metrics, and the referee's counts of `lapses` and `blunders`.
"""

from phantom_gym.core.errors import require_extra

require_extra("inspect", "inspect_ai")

from phantom_gym.adapters.inspect.tasks import register_task  # noqa: E402
from phantom_gym.core.registry import game_names  # noqa: E402

__all__ = [
    "ascii_grid_maze",
    "concentration",
    "dark_lake",
    "fading_signals",
    "frozen_lake",
    "hazard_odds",
    "night_depot",
    "phantom_grid",
    "shifting_pairs",
]

_tasks = {game: register_task(game) for game in game_names()}

ascii_grid_maze = _tasks["ascii-grid-maze"]
concentration = _tasks["concentration"]
dark_lake = _tasks["dark-lake"]
fading_signals = _tasks["fading-signals"]
frozen_lake = _tasks["frozen-lake"]
hazard_odds = _tasks["hazard-odds"]
night_depot = _tasks["night-depot"]
phantom_grid = _tasks["phantom-grid"]
shifting_pairs = _tasks["shifting-pairs"]
