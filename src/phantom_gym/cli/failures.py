"""phantom-gym failures"""

import json
from collections.abc import Iterable
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING, Annotated, Any

import typer

from phantom_gym.core.errors import UsageError, unknown
from phantom_gym.core.text import one_line, terminal_text

if TYPE_CHECKING:
    from phantom_gym.runs.run import Run

_IN_FULL = 5
_MOST_NUMBERS = 100
_REPLY_LIMIT = 1200


def command(
    run: Annotated[
        Path, typer.Argument(help="A run folder, its episodes.jsonl, or results saved by vf-eval.")
    ],
    model: Annotated[
        str | None, typer.Option("--model", "--player", "-m", help="Only these players: a,b.")
    ] = None,
    scenario: Annotated[str | None, typer.Option(help="Only these scenarios: a,b.")] = None,
    cause: Annotated[
        str | None, typer.Option(help="Only these causes, such as lapse,blunder.")
    ] = None,
    limit: Annotated[
        int | None,
        typer.Option(min=0, help=f"How many of each cause to explain: {_IN_FULL}, or all in JSON."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON list.")] = False,
) -> None:
    """List the episodes that were not won, by cause, each with its decisive turn."""
    from phantom_gym.judging.causes import CAUSES
    from phantom_gym.reports.failures import find_failures
    from phantom_gym.reports.files import load_played

    opened = load_played(run)
    digests = opened.digests()
    players = _choose("player", model, (digest.player for digest in digests))
    scenarios = _choose("scenario", scenario, (digest.scenario for digest in digests))
    causes = _choose("cause", cause, CAUSES)
    numbers = [n for n, d in enumerate(digests) if d.player in players and d.scenario in scenarios]
    found = {
        name: group for name, group in find_failures(opened, numbers).items() if name in causes
    }
    if as_json:
        failures = [each for group in found.values() for each in _explained(opened, group[:limit])]
        print(json.dumps(failures, indent=2))
        return
    among = " for these causes" if cause else ""
    print(f"{sum(map(len, found.values()))} of {len(numbers)} episodes were not won{among}.")
    for name, group in found.items():
        print(f"{len(group):>7}  {name}: {CAUSES[name]}")
    shown = _IN_FULL if limit is None else limit
    for name, group in found.items():
        typer.secho(f"\n== {name} ({len(group)}) ==", bold=True)
        for failure in _explained(opened, _varied(opened, group, shown)):
            _print(failure)
            group.remove(failure["episode"])
        if group:
            listed = " ".join(map(str, group[:_MOST_NUMBERS])) + " ..." * (
                len(group) > _MOST_NUMBERS
            )
            print(f"\n{len(group)} more, which a higher --limit explains: episodes {listed}")


def _choose(kind: str, given: str | None, known: Iterable[str]) -> set[str]:
    """The names that a filter lets through. A name may itself hold a comma."""
    names = list(dict.fromkeys(known))
    if given is None or given in names:
        return set(names if given is None else [given])
    chosen = set()
    for word in given.split(","):
        alike = {name for name in names if name.lower() == word.strip().lower()}
        if not alike:
            raise UsageError(terminal_text(unknown(kind, word, names)))
        chosen |= alike
    return chosen


def _varied(run: "Run", numbers: list[int], count: int) -> list[int]:
    from phantom_gym.reports.sampling import sample

    digests = run.digests()
    return [numbers[place] for place in sample([digests[number] for number in numbers], count)]


def _explained(run: "Run", numbers: list[int]) -> Iterable[dict[str, Any]]:
    from phantom_gym.reports.failures import explain
    from phantom_gym.reports.transcript import records_at

    return map(explain, numbers, records_at(run, numbers))


def _print(failure: dict[str, Any]) -> None:
    from phantom_gym.reports.transcript import call_text, shorten

    heading = "Episode {episode}: {player} on {scenario}, seed {seed}, rollout {rollout}: {status}"
    score = "" if failure["score"] is None else f", score {failure['score']:.2f}"
    typer.secho(f"\n{one_line(heading.format(**failure))}{score}", bold=True)
    decided = failure["turn"] is not None
    when = (
        "Turn {turn} of {turns} decided it. The board then" if decided else "The board at the end"
    )
    blocks = {
        when.format(**failure): failure["board"],
        "Its notes from the turn before": shorten(failure["notes"] or "", _REPLY_LIMIT),
        "It wrote": shorten(failure["reply"] or "", _REPLY_LIMIT),
    }
    for title, text in blocks.items():
        if text:
            print(f"  {title}:\n{indent(terminal_text(text), '    | ', lambda line: True)}")
    regret = f" (regret {failure['regret']:.2f})" if failure["regret"] else ""
    lines = {
        "Played": call_text(failure["call"]) + regret,
        "Why": str(failure["reason"] or ""),
        "Better": call_text(failure["better"]),
    }
    for title, text in lines.items():
        if text:
            print(f"  {title + ':':<8}{one_line(shorten(text, _REPLY_LIMIT))}")
