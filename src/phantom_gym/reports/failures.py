"""Why an episode was not won, and the turn that decided it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any, NamedTuple

from phantom_gym.core.record import Record
from phantom_gym.reports.transcript import MISTAKES, opening, records_at, replay_with_views, words
from phantom_gym.runs.run import Run

CAUSES = {
    "blunder": "a mistake that the current view was enough to avoid",
    "lapse": "forgot something that had been shown earlier",
    "wasted": "spent its steps on moves that gained nothing",
    "illegal": "spent its steps on calls that the rules refuse",
    "trap": "spent its steps on trap tools",
    "unreadable": "wrote replies that held no readable move",
    "forced_guess": "had to guess, took a least risky move, and was unlucky",
    "gave_up": "stopped before the game was over",
    "budget": "ran out of steps without a mistake",
    "context_overflow": "the conversation outgrew the model's context",
    "error": "the provider failed, so the episode is not scored",
    "unexplained": "lost, though the referee found no mistake",
}


class Diagnosis(NamedTuple):
    cause: str
    decisive: int | None = None
    """The decisive call's place among all the record's calls, if one call is to blame."""


def find_failures(run: Run, among: Iterable[int] | None = None) -> dict[str, list[int]]:
    """The numbers of the episodes that were not won, by cause, with the commonest cause first."""
    digests = run.digests()
    candidates = range(len(digests)) if among is None else sorted(among)
    numbers = [number for number in candidates if digests[number].status != "won"]
    found = defaultdict(list)
    for number, record in zip(numbers, records_at(run, numbers), strict=True):
        found[diagnose(record).cause].append(number)
    return dict(sorted(found.items(), key=lambda item: -len(item[1])))


def diagnose(record: Mapping[str, Any]) -> Diagnosis:
    """Reads the verdicts in the record of an episode that was not won."""
    status = record["status"]
    calls = [call for turn in record["turns"] for call in turn["calls"]]
    if status in ("error", "context_overflow"):
        return Diagnosis(status)
    # A wrong answer on the last allowed step was forced by whatever used up the others.
    steps = sum(call["tool"] is not None for call in calls)
    budget = record.get("recipe", {}).get("max_steps")
    cornered = steps == budget and _places(calls[:-1], *MISTAKES)
    if status == "truncated" or (status == "lost" and cornered):
        return _why_out_of_steps(calls)
    if status == "lost":
        return _why_lost(calls)
    if calls and calls[-1]["verdict"] == "unreadable":
        return Diagnosis("unreadable", len(calls) - 1)
    return Diagnosis("gave_up")


def _why_lost(calls: list[Record]) -> Diagnosis:
    """The move that ended it if that was a mistake, else the gravest mistake, else bad luck."""
    grave = _places(calls, "blunder", "lapse")
    guesses = _places(calls, "forced_guess")
    last = len(calls) - 1
    if last in guesses:
        # A risk that came off cost nothing, so it does not explain a later, unlucky guess.
        grave = [place for place in grave if calls[place]["reward"] < 0]
    if grave:
        place = last if last in grave else _worst(calls, grave)
        return Diagnosis(calls[place]["verdict"], place)
    return Diagnosis("forced_guess", guesses[-1]) if guesses else Diagnosis("unexplained")


def _why_out_of_steps(calls: list[Record]) -> Diagnosis:
    """The kind of mistake that used the most steps. An unreadable reply uses none."""
    spent = Counter(call["verdict"] for call in calls if call["tool"] is not None)
    cause = max(MISTAKES, key=lambda verdict: spent[verdict])
    if not spent[cause]:
        return Diagnosis("budget")
    return Diagnosis(cause, _worst(calls, _places(calls, cause)))


def _places(calls: list[Record], *verdicts: str) -> list[int]:
    return [place for place, call in enumerate(calls) if call["verdict"] in verdicts]


def _worst(calls: list[Record], places: list[int]) -> int:
    """The first of those with the most regret."""
    return max(places, key=lambda place: calls[place]["regret"])


def explain(number: int, record: Mapping[str, Any]) -> dict[str, Any]:
    """A failure, ready for JSON. With no decisive call, `board` is the board at the end."""
    diagnosis = diagnose(record)
    labels = ("player", "scenario", "seed", "rollout", "memory", "status")
    failure = {
        "episode": number,
        **{key: record[key] for key in labels},
        "score": None if record["status"] == "error" else record["score"],
        "cause": diagnosis.cause,
        "turns": len(record["turns"]),
        **dict.fromkeys(("turn", "board", "reply", "notes", "call", "regret", "better")),
        "reason": record.get("error"),
    }
    episode, moments = opening(record), replay_with_views(record)
    if diagnosis.decisive is None:
        for moment, _ in moments:
            episode = moment.after
        return failure | {"board": episode.view().text}
    moment, view = next(islice(moments, diagnosis.decisive, None))
    call, turns = moment.call, record["turns"]
    return failure | {
        "turn": moment.turn + 1,
        "board": view.text,
        "reply": words(turns[moment.turn]["reply"]),
        "notes": turns[moment.turn - 1].get("notes") if moment.turn else None,
        "call": {"tool": call["tool"], "arguments": call["arguments"]},
        **{key: call.get(key) for key in ("regret", "reason", "better")},
    }
