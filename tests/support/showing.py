"""Helpers for tests of the report, the pictures and `failures`."""

import pytest

import phantom_gym
from phantom_gym.cli import main
from phantom_gym.judging.records import referee

MARKUP = '</script><img src=x onerror="window.broken=1"><!-- \x1b[31m [bold]{{ 7*7 }} \ud800'
ODD_NAME = "=../a|b<i>$x^$[red]"

# The lake of seed 0:  S F F F / H H F F / F H H F / H F F G
WINNING = ["RIGHT", "RIGHT", "RIGHT", "DOWN", "DOWN", "DOWN"]


def moves(*directions):
    return [f">>> MOVE: {direction}" for direction in directions]


def scripted(
    replies, scenario="frozen-lake", *, player="script", memory=None, stop=None, **options
):
    """The refereed record of these replies. They stand in for a model's."""
    dialogue = phantom_gym.Dialogue(phantom_gym.make(scenario, **options), memory)
    for reply in replies:
        dialogue.reply(reply)
    if stop:
        dialogue.stop(stop)
    assert dialogue.done
    return referee(dialogue.record()) | {"player": player}


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command in an empty folder, checks its exit status, and gives what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert (stopped.value.code or 0) == status, err
        return err if status else out

    return run
