"""A run's episodes that were not won, as `failures` shows them, and samples led by them."""

from collections import Counter, defaultdict, deque
from collections.abc import Container, Iterable, Mapping, Sequence
from itertools import islice
from typing import Any

from phantom_gym.core.record import Record, rebuild
from phantom_gym.core.verdicts import MISTAKES
from phantom_gym.judging.causes import find_cause
from phantom_gym.judging.replay import replay
from phantom_gym.reports.players import verdict_counts
from phantom_gym.reports.transcript import records_at, words
from phantom_gym.runs.diagnoses import Diagnosis, read_diagnoses, worked_example
from phantom_gym.runs.digest import Digest
from phantom_gym.runs.run import Run

MOST_REPLAYS = 60
MOST_CALLS = 1_200
"""Drawing takes time in proportion to this. A player's first replay of a scenario is exempt."""

_FROM_THE_RECORD = ("player", "scenario", "entry", "seed", "rollout", "memory", "status")


def find_failures(
    run: Run, among: Iterable[int] | None = None, diagnosed_as: Container[str] | None = None
) -> dict[str, list[int]]:
    """The numbers of the episodes that were not won, by cause, with the commonest cause first.

    `diagnosed_as` keeps only those whose decisive turn has such a diagnosis.
    """
    digests, diagnoses = run.digests(), {} if diagnosed_as is None else read_diagnoses(run)
    candidates = range(len(digests)) if among is None else sorted(among)
    numbers = [number for number in candidates if digests[number].status != "won"]
    found = defaultdict(list)
    for number, record in zip(numbers, records_at(run, numbers), strict=True):
        diagnosis = _decisive(diagnoses.get(digests[number].key, {}))
        if diagnosed_as is None or (diagnosis and diagnosis["cause"] in diagnosed_as):
            found[find_cause(record).cause].append(number)
    return dict(sorted(found.items(), key=lambda item: -len(item[1])))


def _decisive(diagnoses: Mapping[int, Diagnosis]) -> Diagnosis | None:
    return next((each for each in diagnoses.values() if each["decisive"]), None)


def explain(
    number: int, record: Record, diagnoses: Mapping[int, Diagnosis] | None = None
) -> dict[str, Any]:
    """A failure, ready for JSON. `diagnoses` are the episode's, by turn.

    With no decisive call, `board` is the board at the end.
    """
    cause, decisive = find_cause(record)
    diagnosis = _decisive(diagnoses or {})
    failure = {
        "episode": number,
        **{key: value for key, value in record.items() if key in _FROM_THE_RECORD},
        "score": None if record["status"] == "error" else record["score"],
        "cause": cause,
        "diagnosis": diagnosis and diagnosis["cause"],
        "evidence": diagnosis and worked_example(diagnosis),
        "turns": len(record["turns"]),
        **dict.fromkeys(("turn", "board", "reply", "notes", "call", "regret", "better")),
        **dict.fromkeys(("load", "needed")),
        "reason": record.get("error"),
    }
    if decisive is None:
        last = deque(replay(record), maxlen=1)
        return failure | {"board": (last[0].after if last else rebuild(record)).view().text}
    position = next(islice(replay(record), decisive, None))
    call, turns = position.call, record["turns"]
    return failure | {
        "turn": position.turn + 1,
        "board": position.view.text,
        "reply": words(turns[position.turn]["reply"]),
        "notes": turns[position.turn - 1].get("notes") if position.turn else None,
        "call": {"tool": call["tool"], "arguments": call["arguments"]},
        **{key: call.get(key) for key in ("regret", "reason", "better", "load", "needed")},
    }


def sample(
    episodes: Sequence[Digest], count: int | None = None, first: Container[int] = ()
) -> list[int]:
    """The places of the chosen episodes: each player on each scenario in turn, until it is full.

    `count` takes the place of both limits. The places in `first` lead their player's scenario.
    """
    cells: dict[tuple[str, str], list[int]] = defaultdict(list)
    for place, episode in enumerate(episodes):
        cells[episode.player, episode.scenario].append(place)
    queue = sorted(
        (depth, turn, place)
        for turn, cell in enumerate(_spread(list(cells)))
        for depth, place in enumerate(_most_telling_first(episodes, cells[cell], first))
    )
    if count is not None:
        return sorted(place for *_, place in queue[:count])
    chosen, calls = [], 0
    for depth, _, place in queue[:MOST_REPLAYS]:
        calls += sum(episodes[place].verdict_counts)
        if depth and calls > MOST_CALLS:
            break
        chosen.append(place)
    return sorted(chosen)


def _spread(cells: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """Along the diagonals of the table, so that any first few cover many rows and columns."""
    players = {name: rank for rank, name in enumerate(dict.fromkeys(p for p, _ in cells))}
    scenarios = {name: rank for rank, name in enumerate(dict.fromkeys(s for _, s in cells))}
    period = max(len(players), len(scenarios))
    return sorted(cells, key=lambda cell: (scenarios[cell[1]] - players[cell[0]]) % period)


def _most_telling_first(
    episodes: Sequence[Digest], places: list[int], first: Container[int]
) -> list[int]:
    """Each way of going wrong once before any repeats: losses, then mistakes, then clean wins."""
    met: Counter[tuple[str, ...]] = Counter()

    def rank(place: int) -> tuple[int, ...]:
        status, counts = episodes[place].status, verdict_counts(episodes[place])
        pattern = (status, *(verdict for verdict in MISTAKES if counts[verdict]))
        met[pattern] += 1
        return place not in first, status == "error", met[pattern], status == "won", -len(pattern)

    return sorted(places, key=rank)
