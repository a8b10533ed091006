"""Judges whole records, and finishes them for storing. Every shell ends an episode here."""

import copy

from phantom_gym.core.errors import describe
from phantom_gym.core.record import (
    Record,
    calls_of,
    check_is_record,
    has_todays_rules,
    rebuild,
)
from phantom_gym.core.usage import Usage, reported_totals, usage_entry
from phantom_gym.judging.referee import Referee
from phantom_gym.judging.replay import memory_of


def referee(record: Record) -> Record:
    """A copy of the record, with a `verdict`, `regret`, `reason` and `better` on each call.

    In a game that gives facts, each call also gains `load` and `needed`.
    It takes any record, such as `Dialogue.record()`, also of a game that goes on. One that was
    played under other rules keeps the verdicts that it has, and its other calls are `unjudged`.
    """
    check_is_record(record)
    judged = copy.deepcopy(record)
    if has_todays_rules(judged):
        judged.pop("referee_error", None)
        for call in calls_of(judged):
            call["verdict"] = None
    judge_in_place(judged)
    return judged


def finish_record(
    record: Record,
    *,
    player: str | None = None,
    entry: str | None = None,
    rollout: int = 0,
    error: str | None = None,
    usage: Usage | None = None,
    seconds: float | None = None,
) -> Record:
    """Labels and judges a record that `build_record` made, and returns it.

    `error` is a fault that was not the player's. `usage` is by default the sum of the turns'.
    """
    record["player"], record["rollout"] = player, rollout
    if entry is not None and entry != record["scenario"]:
        record["entry"] = entry
    if error is not None:
        record["status"], record["error"] = "error", error
    reports = [turn["usage"] for turn in record["turns"] if turn["usage"]]
    record["usage"] = reported_totals(reports) if usage is None else usage_entry(usage)
    if models := {report["model"] for report in reports if "model" in report}:
        record["usage"]["models"] = sorted(models)
    if seconds is not None:
        record["usage"]["seconds"] = round(seconds, 3)
    judge_in_place(record)
    return record


def judge_in_place(record: Record) -> None:
    """Gives a verdict to each call that has none.

    A fault in a game's judge must not cost an episode that was paid for, so it is only noted.
    """
    if not has_todays_rules(record):
        _leave_unjudged(record, "It was played under another version of the rules.")
        return
    judge = Referee(rebuild(record), memory_of(record))
    try:
        for turn in record["turns"]:
            for place, call in enumerate(judge.judge_turn(turn["calls"])):
                if turn["calls"][place]["verdict"] is None:
                    turn["calls"][place] = call
        if judge.fault is not None:
            record["referee_error"] = judge.fault
    except Exception as error:
        record["referee_error"] = f"The referee failed: {describe(error)}"
        _leave_unjudged(record, record["referee_error"])


def _leave_unjudged(record: Record, reason: str) -> None:
    for call in calls_of(record):
        if call["verdict"] is None:
            call.update({"verdict": "unjudged", "regret": 0.0, "reason": reason, "better": None})
