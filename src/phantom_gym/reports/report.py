"""The HTML report: one file, with a leaderboard, a heat map, the mistakes and replays."""

import base64
import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from phantom_gym import __version__
from phantom_gym.core.errors import UsageError
from phantom_gym.core.files import replace_file
from phantom_gym.core.record import Record
from phantom_gym.core.text import terminal_text
from phantom_gym.core.verdicts import COLOURS, MISTAKES, VERDICTS
from phantom_gym.judging.causes import CAUSES, find_cause
from phantom_gym.reports.failures import find_failures
from phantom_gym.reports.marks import BETTER, PLAYED
from phantom_gym.reports.replays import pack_replay
from phantom_gym.reports.sampling import sample
from phantom_gym.reports.transcript import records_at, shorten
from phantom_gym.runs.digest import Digest
from phantom_gym.runs.run import Run
from phantom_gym.runs.statistics import summarise


class _Entry(NamedTuple):
    run: Run
    number: int
    digest: Digest
    """With the run's name added to the player's, if another run has that player too."""


def write_report(runs: Sequence[Run], path: Path, replays: int | None = None) -> None:
    """Writes the report. `replays` is how many to embed, if not a sample that is quick to draw."""
    entries = list(_entries(runs))
    digests = [entry.digest for entry in entries]
    unrecorded = [
        (label(key[0]), key[1], game.usage)
        for run, label in _labellers(runs)
        for key, game in run.open_games.items()
    ]
    players = sorted(
        summarise(digests, False, unrecorded), key=lambda s: -s.score.mean if s.score else 1
    )
    embedded, problems = _replays([entries[place] for place in sample(digests, replays)], runs)
    script = _asset("report.js")
    templates = Environment(
        loader=PackageLoader(__package__, "page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["plain"] = terminal_text
    page = templates.get_template("report.html").render(
        title=", ".join(run.name for run in runs),
        version=__version__,
        total=len(entries),
        players=players,
        scenarios=list(dict.fromkeys(digest.scenario for digest in digests)),
        cells={(cell.player, cell.scenario): cell for cell in summarise(digests)},
        one_game=len({digest.game for digest in digests}) == 1,
        same_boards=_same_boards(digests),
        memory=_memory_modes(digests),
        failures=_failures(entries, runs),
        causes=CAUSES,
        mistakes={verdict: VERDICTS[verdict].meaning for verdict in MISTAKES},
        colours={**COLOURS, "played": PLAYED, "better": BETTER},
        replays=embedded,
        links=_links(embedded),
        problems=problems,
        style=_asset("report.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    replace_file(path, page.encode(errors="replace"))


def _asset(name: str) -> str:
    return (files(__package__) / "page" / name).read_text(encoding="utf-8")


def _labellers(runs: Sequence[Run]) -> Iterator[tuple[Run, Callable[[str], str]]]:
    """Each run, with what gives its players' names in the report."""
    appearances = Counter(name for run in runs for name in {d.player for d in run.digests()})
    names = [run.name for run in runs]

    def label(where: str, player: str) -> str:
        return f"{player} ({where})" if appearances[player] > 1 else player

    for place, run in enumerate(runs, 1):
        where = run.name if names.count(run.name) == 1 else f"{run.name} #{place}"
        yield run, partial(label, where)


def _entries(runs: Sequence[Run]) -> Iterator[_Entry]:
    for run, label in _labellers(runs):
        for number, digest in enumerate(run.digests()):
            yield _Entry(run, number, digest._replace(player=label(digest.player)))


def _read(entries: Sequence[_Entry], runs: Sequence[Run]) -> Iterator[tuple[_Entry, Record]]:
    for run in runs:
        own = [entry for entry in entries if entry.run is run]
        yield from zip(own, records_at(run, [entry.number for entry in own]), strict=True)


def _same_boards(digests: Sequence[Digest]) -> bool:
    boards = defaultdict(set)
    for digest in digests:
        boards[digest.player].add(digest.board)
    return len({frozenset(own) for own in boards.values()}) <= 1


def _memory_modes(digests: Sequence[Digest]) -> dict[str, list[str]]:
    modes = defaultdict(list)
    for player, memory in dict.fromkeys((digest.player, digest.memory) for digest in digests):
        modes[player].append(memory)
    return modes


def _failures(entries: Sequence[_Entry], runs: Sequence[Run]) -> dict[str, Counter[str]]:
    """For each cause, how many episodes it cost each player."""
    counts: dict[str, Counter[str]] = {cause: Counter() for cause in CAUSES}
    for run in runs:
        players = [entry.digest.player for entry in entries if entry.run is run]
        for cause, numbers in find_failures(run).items():
            counts[cause].update(players[number] for number in numbers)
    return {cause: players for cause, players in counts.items() if players}


def _replays(
    entries: Sequence[_Entry], runs: Sequence[Run]
) -> tuple[list[dict[str, Any]], list[str]]:
    """The replays, and why any are missing. The figures stand without them."""
    replays, problems = [], []
    for entry, record in _read(entries, runs):
        try:
            replays.append(_replay(entry, record, runs.index(entry.run)))
        except UsageError as error:
            problems.append(str(error))
    return replays, list(dict.fromkeys(problems))


def _replay(entry: _Entry, record: Record, run_place: int) -> dict[str, Any]:
    digest = entry.digest
    failure = None if digest.status == "won" else find_cause(record)
    figures = f"score {digest.score:.2f}, reward {digest.reward:z.3f}"
    rollout = f", rollout {digest.rollout}" if digest.rollout else ""
    cause = f" ({failure.cause})" if failure and failure.cause != digest.status else ""
    ending = f"{digest.status}{cause}".replace("_", " ")
    why = f"Cause: {CAUSES[failure.cause]}. {record.get('error') or ''}" if failure else ""
    return {
        "id": f"run-{run_place}-episode-{entry.number}" if run_place else f"episode-{entry.number}",
        "title": f"Episode {entry.number}, seed {digest.seed}{rollout}: {ending}",
        "player": terminal_text(digest.player),
        "scenario": terminal_text(digest.scenario),
        "seed": str(digest.seed),
        "status": digest.status,
        "figures": "not scored" if digest.status == "error" else figures,
        "why": shorten(why.strip(), 2000),
        "decisive": failure.decisive if failure else None,
        "packed": pack_replay(record),
    }


def _links(replays: Sequence[dict[str, Any]]) -> dict[tuple[str, str], str]:
    """The replay that each cell of the heat map opens: a failure, if it has one."""
    ranked = sorted(replays, key=lambda replay: replay["decisive"] is None)
    return {(replay["player"], replay["scenario"]): replay["id"] for replay in reversed(ranked)}
