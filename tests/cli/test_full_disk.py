"""A limit on the size of files stands for a full disk: the system refuses a write halfway."""

from contextlib import contextmanager
from pathlib import Path

import pytest

from phantom_gym.cli import main
from phantom_gym.core.errors import UsageError
from phantom_gym.reports.exports import save_results, save_trajectories, write_tables
from tests.support.runs import clean_workplace, played, stored  # noqa: F401

resource = pytest.importorskip("resource")


@contextmanager
def full_disk():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def status(command):
    with pytest.raises(SystemExit) as stop:
        main(command.split())
    return stop.value.code or 0


@pytest.fixture
def run():
    return stored("run", [played(player="a"), played(player="b")])


@pytest.mark.parametrize(
    "command",
    [
        "report {run} --csv",
        "compare {run}",
        "plot {run} --format svg",
        "gif {run}",
        "show --out board.png",
        "dataset --scenario frozen-lake --train 2 --eval 1 --overwrite",
    ],
)
def test_a_command_leaves_its_files_as_they_were(command, run, capsys):
    command = command.format(run=run.folder)
    assert status(command) == 0
    before = files()
    with full_disk():
        refused = status(command)
    assert refused == 2 and "Error: Cannot write" in capsys.readouterr().err
    assert files() == before


@pytest.mark.parametrize(
    "export",
    [
        lambda run, players: save_results(run, players, Path()),
        lambda run, players: save_trajectories(run, players, Path()),
        lambda run, players: write_tables([run], Path("report.html")),
    ],
)
def test_an_export_leaves_its_files_as_they_were(export, run):
    export(run, ["a"])
    before = files()
    with pytest.raises(UsageError, match="Cannot write"), full_disk():
        export(run, ["a", "b"])
    assert files() == before
