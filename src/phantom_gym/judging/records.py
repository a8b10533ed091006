"""Judges whole records, and finishes them for storing. Every interface ends an episode here."""

import copy
import itertools
from collections.abc import Iterable

from phantom_gym.core.episode import Episode
from phantom_gym.core.errors import UsageError
from phantom_gym.core.record import (
    Record,
    build_record,
    calls_of,
    check_is_record,
    has_todays_rules,
    lone_call,
    rebuild,
)
from phantom_gym.core.usage import Usage, reported_totals, request_facts, usage_entry
from phantom_gym.core.verdicts import BAD_MOVES as BAD_MOVES
from phantom_gym.core.verdicts import GOOD_MOVES as GOOD_MOVES
from phantom_gym.judging.credit import give_credit, turn_credit
from phantom_gym.judging.referee import Referee, unjudged
from phantom_gym.judging.replay import memory_of

_OTHER_RULES = "It was played under another version of the rules."


def referee(record: Record) -> Record:
    """Judges every call in a record from what the player had been shown, and returns a copy.

    `record` is a dict in the run format, such as `Dialogue.record()` or one of a run's episodes.
    Its game need not be over. In the copy, each turn has its `credit`, from -1 to 0, and each call
    has:

    - `verdict`, such as `sound`, `wasted` or `blunder`, and a `reason` in words;
    - `regret`, which is how much worse the call was than the best move;
    - `better`, a better move if the call was a mistake;
    - `load` and `needed`, in a game that lists the facts to remember: how many of them were out of
      view, and which of those the verdict rests on.

    A record that was played under another version of the rules keeps the verdicts that it has, and
    its other calls are `unjudged`.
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
    record["usage"] |= request_facts(reports)
    if seconds is not None:
        record["usage"]["seconds"] = round(seconds, 3)
    judge_in_place(record)
    return record


def record_of_calls(
    episode: Episode, shown: Iterable[str] = (), observation: str = "text"
) -> Record:
    """The finished record of an episode that was played call by call, with its whole history."""
    turns = list(map(lone_call, episode.plain.steps, itertools.chain(shown, itertools.repeat(""))))
    labels = {"memory": "full", "observation": observation, "tool_calls": "native"}
    return finish_record(build_record(episode, episode.plain.outcome(), turns, **labels))


def judge_in_place(record: Record) -> None:
    """Gives a verdict to each call that has none, and a credit to each turn."""
    judge = Referee(rebuild(record), memory_of(record)) if has_todays_rules(record) else None
    for turn in record["turns"]:
        calls = turn["calls"]
        judged = (
            judge.judge_turn_safely(calls) if judge else [unjudged(c, _OTHER_RULES) for c in calls]
        )
        calls[:] = [old if old["verdict"] else new for old, new in zip(calls, judged, strict=True)]
    if judge and judge.fault is not None:
        record["referee_error"] = judge.fault
    give_credit(record, [turn_credit(turn["calls"]) for turn in record["turns"]])


def with_facts(record: Record) -> Record | None:
    """The record with `load` and `needed`, or None if its game gives no facts.

    A record of the first release lacks both, so a copy of it is judged again.
    """
    if any("load" in call for call in calls_of(record)):
        return record
    try:
        episode = rebuild(record)
    except UsageError:  # Its game is not installed, or has other rules today.
        return None
    return None if episode.game.knowledge(episode.view()).live_facts() is None else referee(record)
