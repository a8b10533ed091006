"""A stored run, opened for reading."""

import json
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from phantom_gym.core.errors import UsageError
from phantom_gym.core.record import Record
from phantom_gym.runs.digest import Digest
from phantom_gym.runs.open_games import read_open_games
from phantom_gym.runs.record_file import Entry, Index, has_records, index_records, read_records
from phantom_gym.runs.statistics import Summary, summarise
from phantom_gym.runs.suites import PHANTOM_1, SUITES
from phantom_gym.runs.suites.scorecard import Scorecard
from phantom_gym.runs.suites.suite import Suite

EPISODES_FILE = "episodes.jsonl"
SETTINGS_FILE = "run.json"
REPORT_FILE = "report.html"
SCORECARD_FILE = "scorecard.json"
EXPERIMENT_FILE = "experiment.toml"

VF_EVAL_FILES = ("results.jsonl", "traces.jsonl")

_GIVE_A_RUN = (
    f"Give a run folder (outputs/runs/<run id>), its {EPISODES_FILE}, or the results file that "
    "vf-eval saved."
)


class Run:
    """A stored run, as it was when it was opened. `len(run)` is its number of episodes.

    Only a few figures of each episode are held in memory. The transcripts stay on disk.
    """

    def __init__(self, path: Path, index: Index, description: dict[str, Any]) -> None:
        self.path = path
        """The file of records."""
        self.folder = path.parent
        """The folder that holds the run's files."""
        self.name = _name(path)
        self.settings: dict[str, Any] = description.get("settings", {})
        """The settings in run.json. They are empty for results that another tool saved."""
        self.description = description
        self.open_games = read_open_games(self.folder, index) if path.name == EPISODES_FILE else {}
        """The games that have replies but no record yet."""
        self._entries = in_run_order(list(index.entries.values()), description)

    def __len__(self) -> int:
        return len(self._entries)

    def __repr__(self) -> str:
        return f"<Run {self.name!r}: {len(self)} episodes in {self.folder}>"

    def digests(self) -> list[Digest]:
        """Each episode's main figures, in the order of `episodes()`. It reads nothing."""
        return [entry.digest for entry in self._entries]

    def episodes(self, where: Callable[[Digest], bool] | None = None) -> Iterator[Record]:
        """Reads the episodes' records, one at a time, by player, scenario, seed and rollout.

        Args:
            where: A function that picks episodes before they are read. Its argument has the
                attributes `player`, `scenario`, `seed`, `rollout`, `status`, `score` and `reward`.
        """
        picked = (entry for entry in self._entries if where is None or where(entry.digest))
        return read_records(self.path, picked) if self._entries else iter(())

    def summary(self, by_scenario: bool = True) -> list[Summary]:
        """Returns the statistics of each player on each scenario.

        Args:
            by_scenario: If false, each player gets one summary over all its scenarios.
        """
        unrecorded = [(key[0], key[1], game.usage) for key, game in self.open_games.items()]
        kinds = {name: own.get("kind") for name, own in self.description.get("players", {}).items()}
        return summarise(self.digests(), by_scenario, unrecorded, kinds)

    @property
    def suite(self) -> Suite | None:
        return suite_of(self.description)

    @property
    def is_bench(self) -> bool:
        return self.suite is PHANTOM_1

    def scorecard(self) -> Scorecard:
        """Returns a bench's results from its episodes so far, as a dict like scorecard.json.

        Each member of its `players` has `level` (the memory level), `ladders` (the level on each
        ladder) and `odds` (the score in `hazard-odds`). Each of those figures has a `mean`, and a
        95% interval from `low` to `high`, or is None if there is no result.

        Raises:
            ValueError: If the run was not played by `bench`.
        """
        if self.suite is None:
            raise UsageError(
                f"The run {self.name} is not a bench, so it has no scorecard. `phantom-gym bench` "
                "plays one."
            )
        unrecorded = {key: game.usage for key, game in self.open_games.items()}
        return self.suite.scorecard(self.description, self.digests(), unrecorded)


def suite_of(description: Mapping[str, Any]) -> Suite | None:
    """The suite that run.json names, if any. One of a later release is read as a bench."""
    bench = description.get("bench")
    return None if bench is None else SUITES.get(str(bench.get("suite")), PHANTOM_1)


def load_run(path: str | os.PathLike[str]) -> Run:
    """Opens a stored run for reading.

    Args:
        path: A run's folder, its episodes.jsonl, or the results that `vf-eval` saved.

    Raises:
        ValueError: If there is no run at the path, or one of its files is damaged.
    """
    file = _records_path(Path(path))
    description = read_description(file.with_name(SETTINGS_FILE))
    return Run(file, index_records(file, default_player(file)), description)


def default_player(records: Path) -> str:
    """The name for records that have no player: the model that vf-eval noted beside the file."""
    model = read_description(records.with_name("metadata.json")).get("model")
    return model if isinstance(model, str) else "model"


def read_description(path: Path) -> dict[str, Any]:
    """The JSON object in a file, or an empty one if there is no such file."""
    try:
        description = json.loads(path.read_bytes())
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise UsageError(f"Cannot read {path}: {error}. Fix or restore that file.") from None
    if not isinstance(description, dict) or not all(
        isinstance(description.get(key, {}), dict) for key in ("settings", "players", "scenarios")
    ):
        raise UsageError(f"{path} does not describe a run. Fix or restore that file.")
    if "bench" in description and not (
        isinstance(bench := description["bench"], dict)
        and bench.keys() >= set((suite_of(description) or PHANTOM_1).stored_keys)
    ):
        raise UsageError(f"The key bench of {path} is damaged. Fix or restore that file.")
    return description


def _records_path(path: Path) -> Path:
    folder = path.parent if path.name in (SETTINGS_FILE, REPORT_FILE, SCORECARD_FILE) else path
    for candidate in (folder, *(folder / name for name in (EPISODES_FILE, *VF_EVAL_FILES))):
        if os.path.isfile(candidate):
            _check_holds_records(candidate)
            return candidate
    inside = [found.parent for glob in ("*", "runs/*") for found in path.glob(f"{glob}/run.json")]
    by_id = Path("outputs", "runs", path.name)
    nearby = [by_id] if os.path.isfile(by_id / SETTINGS_FILE) else sorted(inside)
    hint = f" Did you mean {nearby[-1]}?" if nearby else ""
    raise UsageError(f"There is no run at {path}.{hint} {_GIVE_A_RUN}")


def _check_holds_records(path: Path) -> None:
    """Tells another kind of file from a damaged run, whose lines it would be right to mend."""
    if path.name not in (EPISODES_FILE, *VF_EVAL_FILES) and not has_records(path):
        run = next((f for f in path.parents[:2] if os.path.isfile(f / SETTINGS_FILE)), None)
        raise UsageError(f"{path} is not a run.{f' Did you mean {run}?' * bool(run)} {_GIVE_A_RUN}")


def _name(path: Path) -> str:
    return path.resolve().parent.name if path.name in (EPISODES_FILE, *VF_EVAL_FILES) else path.stem


def in_run_order(entries: list[Entry], description: dict[str, Any]) -> list[Entry]:
    """The episodes in the order of run.json, so that nothing depends on which ended first."""
    players = {name: rank for rank, name in enumerate(description.get("players", ()))}
    places = {name: rank for rank, name in enumerate(description.get("scenarios", ()))}

    def position(entry: Entry) -> tuple[Any, ...]:
        player, scenario, *rest = entry.digest.key
        rank, place = players.get(player, len(players)), places.get(scenario, len(places))
        return rank, player, place, scenario, *rest

    return sorted(entries, key=position)
