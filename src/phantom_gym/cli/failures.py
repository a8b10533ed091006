"""phantom-gym failures"""

import json
import sys
from typing import Any

from typer import Option, secho

from phantom_gym.cli.flags import PlayerFilter, RunPath, ScenarioFilter
from phantom_gym.core.text import one_line

_DEFAULT_LIMIT = 5
_MOST_NUMBERS = 100


def command(
    run: RunPath,
    model: PlayerFilter = None,
    scenario: ScenarioFilter = None,
    cause: str | None = Option(
        None,
        help="Show only these causes, comma-separated. The output without this flag explains each.",
    ),
    diagnosis: str | None = Option(
        None, help="Show only failures that `diagnose` gave these causes, such as forgotten,slip."
    ),
    limit: int | None = Option(
        None,
        min=0,
        help=f"How many episodes of each cause to explain. The default is {_DEFAULT_LIMIT}, or all "
        "with --json.",
    ),
    as_json: bool = Option(False, "--json", help="Print the failures as a JSON list."),
) -> None:
    """List the episodes that were not won, by cause, with the turn that decided each."""
    from phantom_gym.judging.causes import CAUSES
    from phantom_gym.reports.failures import explain, find_failures, sample
    from phantom_gym.reports.transcript import load_played, records_at
    from phantom_gym.runs import diagnoses
    from phantom_gym.runs.filters import choose_episodes, choose_names

    opened = load_played(run)
    digests = opened.digests()
    numbers = choose_episodes(digests, model, scenario)
    causes = choose_names("cause", cause, CAUSES)
    diagnosed = diagnoses.read_diagnoses(opened)
    wanted = None if diagnosis is None else choose_names("diagnosis", diagnosis, diagnoses.CAUSES)
    if wanted and not diagnosed:
        print("This run has no diagnosis yet. `phantom-gym diagnose` makes one.", file=sys.stderr)
    groups = find_failures(opened, numbers, wanted)
    found = {name: group for name, group in groups.items() if name in causes}

    def explained(chosen: list[int]) -> list[dict[str, Any]]:
        records = zip(chosen, records_at(opened, chosen), strict=True)
        return [explain(n, record, diagnosed.get(digests[n].key, {})) for n, record in records]

    if as_json:
        failures = [each for group in found.values() for each in explained(group[:limit])]
        print(json.dumps(failures, indent=2))
        return
    among = " for these causes" if cause or diagnosis else ""
    print(f"{sum(map(len, found.values()))} of {len(numbers)} episodes were not won{among}.")
    for name, group in found.items():
        print(f"{len(group):>7}  {name}: {CAUSES[name]}")
    shown = _DEFAULT_LIMIT if limit is None else limit
    for name, group in found.items():
        secho(f"\n== {name} ({len(group)}) ==", bold=True)
        varied = [group[place] for place in sample([digests[n] for n in group], shown)]
        for failure in explained(varied):
            _print_failure(failure)
        if rest := [str(number) for number in group if number not in varied]:
            listed = " ".join(rest[:_MOST_NUMBERS]) + (" ..." if rest[_MOST_NUMBERS:] else "")
            print(f"\n{len(rest)} more, which a higher --limit explains: episodes {listed}")


def _print_failure(failure: dict[str, Any]) -> None:
    from phantom_gym.cli.terminal import LONGEST_QUOTE, print_quoted
    from phantom_gym.reports.transcript import call_text, shorten

    heading = "Episode {episode}: {player} on {label}, seed {seed}, rollout {rollout}: {status}"
    label = failure.get("entry", failure["scenario"])
    score = "" if failure["score"] is None else f", score {failure['score']:.2f}"
    secho(f"\n{one_line(heading.format(label=label, **failure))}{score}", bold=True)
    decided = failure["turn"] is not None
    when = (
        "Turn {turn} of {turns} decided it. The board then" if decided else "The board at the end"
    )
    blocks = {
        when.format(**failure): failure["board"],
        "Its notes from the turn before": shorten(failure["notes"] or "", LONGEST_QUOTE),
        "It wrote": shorten(failure["reply"] or "", LONGEST_QUOTE),
    }
    for title, text in blocks.items():
        if text:
            print_quoted(title, text)
    regret = f" (regret {failure['regret']:.2f})" if failure["regret"] else ""
    lines = {
        "Played": call_text(failure["call"]) + regret,
        "Why": str(failure["reason"] or ""),
        "Better": call_text(failure["better"]),
        "Diagnosis": failure["diagnosis"] and "{diagnosis}. {evidence}".format(**failure),
    }
    for title, text in lines.items():
        if text:
            print(f"  {title + ':':<7} {one_line(shorten(text, LONGEST_QUOTE))}")
