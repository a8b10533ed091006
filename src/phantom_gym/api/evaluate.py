"""`evaluate`: what the `eval` command does, for Python."""

import json
import logging
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from phantom_gym.core.errors import UsageError
from phantom_gym.core.files import replace_file
from phantom_gym.core.record import Record
from phantom_gym.evaluation.driver import check_access, count_missing, play_plan
from phantom_gym.evaluation.dry_run import forecast
from phantom_gym.evaluation.plan import Plan, make_plan
from phantom_gym.evaluation.resuming import describe_run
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
from phantom_gym.runs.tables import counted

__all__ = ["evaluate"]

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
    return run_plan(make_plan(**locals()))


def run_plan(plan: Plan) -> Run:
    """Plays a plan or prints its dry run, and warns if the run is left unfinished."""
    if plan.settings.dry_run:
        return print_forecast(plan)
    try:
        result = play_and_save(plan, _no_progress)
    except KeyboardInterrupt:
        _log.warning(
            "All that has been played is kept. To go on, pass run_id=%r.",
            plan.settings.run_id,
        )
        raise
    if result.missing:
        _log.warning(
            "The run still lacks %s. To go on, call again with run_id=%r.",
            counted(result.missing, "episode"),
            plan.settings.run_id,
        )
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
            with progress(count_missing(plan, store)) as on_episode:
                store.on_turn = partial(on_episode, None)
                play_plan(plan, store, on_episode)
            run = store.run()
            return RunResult(run, count_missing(plan, store), store.spent, _write_files(plan, run))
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


@contextmanager
def _no_progress(episodes: int) -> Iterator[Callable[[Record | None], None]]:
    yield lambda record: None
