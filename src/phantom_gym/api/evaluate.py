"""What `eval`, `bench` and `horizon` do, for Python."""

import json
import logging
import os
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from phantom_gym.core.errors import UsageError
from phantom_gym.core.files import replace_file
from phantom_gym.core.record import Record
from phantom_gym.evaluation.driver import check_access, play_plan
from phantom_gym.evaluation.dry_run import forecast
from phantom_gym.evaluation.plan import Plan, make_plan
from phantom_gym.evaluation.resuming import describe_run
from phantom_gym.evaluation.suite_plan import make_suite_plan
from phantom_gym.reports.exports import save_results, save_trajectories
from phantom_gym.runs.run import (
    EPISODES_FILE,
    REPORT_FILE,
    SCORECARD_FILE,
    SETTINGS_FILE,
    Run,
    read_description,
)
from phantom_gym.runs.store import open_store, read_index
from phantom_gym.runs.suites import HORIZON_1, PHANTOM_1
from phantom_gym.runs.tables import counted

__all__ = ["bench", "evaluate", "horizon"]

_log = logging.getLogger(__name__)

Progress = Callable[[int], AbstractContextManager[Callable[[Record | None], None]]]
"""Takes the number of episodes to play, and gives a function to call as each one ends.

That is also called with None for each turn of a game that goes on."""


class RunResult(NamedTuple):
    run: Run
    missing: int
    """The plan's episodes that have no result: errors, those that a search has yet to choose
    because of them, and those past the cost limit."""
    spent: float
    files: list[Path]


def evaluate(
    players: Any = None,
    scenarios: Any = None,
    n: int | None = None,
    *,
    rollouts: int = 1,
    seed: int = 0,
    options: Mapping[str, Any] | None = None,
    memory: Any = None,
    memory_timeout: float = 300.0,
    observation: str = "text",
    reward_mode: str = "custom",
    parallel: int = 1,
    concurrency: int | None = None,
    base_url: str | None = None,
    temperature: float | None = None,
    max_tokens: int | None = None,
    model_args: Mapping[str, Any] | None = None,
    system_prompt: str | None = None,
    tool_calls: str = "native",
    dry_run: bool = False,
    max_cost: float | None = None,
    out: str | os.PathLike[str] = "outputs",
    run_id: str | None = None,
    save: bool = False,
    trajectory: bool = False,
    openenv_url: str | None = None,
    scheduler: str | None = None,
) -> Run:
    """Plays `n` boards of each scenario with each player, stores the run, and returns it.

    Episodes that end in an error are counted apart, with a warning, and are played again when the
    run is resumed. The keywords are the flags of `phantom-gym eval`, which the reference describes.
    Those below differ from their flags.

    Args:
        players: One player, a list of them, or a dict of them by name. A player is a model's
            LiteLLM name, a built-in player's name, a `Player` or its class, a plain or async
            function that takes messages and tools and returns a reply, or a class with such a
            method `reply`. The default is `LLM_MODEL`, or else `reference`, `forgetful` and
            `random`.
        scenarios: One or a list of scenario names, game names or scenario files. The default is
            all scenarios except those that `bench` and `horizon` play.
        memory: A mode such as `window:3`, a memory system, a list of those, or a dict of them by
            label. The default depends on the game.
        system_prompt: The text that goes before the rules, and not a file's name.

    Returns:
        The stored run. Its `summary()` gives the statistics, and `episodes()` the records.

    Raises:
        ValueError: If a name or a setting is wrong, or contradicts the run that is resumed.
    """
    return _run(make_plan(**locals()))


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
    return _run(make_suite_plan(PHANTOM_1, players, ladders, n=n, **settings))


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
    return _run(make_suite_plan(HORIZON_1, players, None, memory=memory, n=n, **settings))


def _run(plan: Plan) -> Run:
    """Plays a plan or prints its dry run, and warns if the run is left unfinished."""
    if plan.settings.dry_run:
        return print_forecast(plan)
    run_id = plan.settings.run_id
    try:
        result = play_and_save(plan, lambda episodes: nullcontext(lambda record: None))
    except KeyboardInterrupt:
        _log.warning("All that has been played is kept. To go on, pass run_id=%r.", run_id)
        raise
    if result.missing:
        left = counted(result.missing, "episode")
        _log.warning("The run still lacks %s. To go on, call again with run_id=%r.", left, run_id)
    return result.run


def print_forecast(plan: Plan) -> Run:
    """Prints the forecast, and returns the run as it stands. Nothing is sent or written."""
    folder = plan.settings.folder
    index, description = read_index(folder), read_description(folder / SETTINGS_FILE)
    planned = describe_run(plan, Run(folder / EPISODES_FILE, index, description))
    print(forecast(plan, index))
    return Run(folder / EPISODES_FILE, index, planned)


def play_and_save(plan: Plan, progress: Progress) -> RunResult:
    """Plays what the run lacks, then writes its report and exports."""
    settings = plan.settings
    check_access(plan)
    try:
        with open_store(settings.folder) as store:
            with progress(plan.count_left(store.index)) as on_episode:
                store.on_turn = partial(on_episode, None)
                play_plan(plan, store, on_episode)
            run, left = store.run(), plan.count_left(store.index)
            return RunResult(run, left, plan.spent(store), _write_files(plan, run))
    except OSError as error:
        raise UsageError(
            f"Cannot write {error.filename or settings.folder}: {error.strerror or error}."
        ) from error


def _write_files(plan: Plan, run: Run) -> list[Path]:
    from phantom_gym.reports.report import write_report

    settings, names = plan.settings, [player.name for player in plan.players]
    files = [run.path]
    if not len(run):
        return files
    if run.suite is not None:
        card, path = run.scorecard(), run.folder / SCORECARD_FILE
        files += [path, path.with_suffix(".md")]
        replace_file(path, json.dumps(card, indent=2) + "\n")
        replace_file(files[-1], run.suite.markdown(card))
    if settings.save:
        files.append(save_results(run, names, Path(settings.out)))
    if settings.trajectory:
        files.append(save_trajectories(run, names, Path(settings.out)))
    write_report([run], run.folder / REPORT_FILE)
    return [*files, run.folder / REPORT_FILE]
