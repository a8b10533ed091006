"""Checks of the files that a release stored."""

import copy

import pytest

from phantom_gym.judging.replay import replay


def name_of(record):
    return record["player"], record.get("entry", record["scenario"]), record["seed"]


def results(run):
    return [(*name_of(r), r["status"], round(r["score"], 3)) for r in run.episodes()]


def assert_holds(now, stored):
    """A later release may add keys, and must keep every stored value."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            if key == "meaning":  # Its first words may change, and the size that it names may not.
                assert now[key].endswith(value.removeprefix("holds "))
            else:
                assert_holds(now[key], value)
    elif isinstance(stored, list):
        for pair in zip(now, stored, strict=True):
            assert_holds(*pair)
    else:
        assert now == (pytest.approx(stored) if isinstance(stored, float) else stored)


def assert_replays(run):
    for record in run.episodes():
        moments = list(replay(copy.deepcopy(record)))
        assert [m.after.last_step.result for m in moments] == [m.call["result"] for m in moments]
        if record["status"] not in ("error", "forfeit"):
            assert moments[-1].after.status == record["status"]
            assert moments[-1].after.outcome().score == pytest.approx(record["score"])
