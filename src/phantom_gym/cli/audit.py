"""phantom-gym audit"""

import json
from typing import Annotated

from typer import Exit, Option

from phantom_gym.cli.flags import GameOptions, Scheduler, json_object
from phantom_gym.core.registry import game_names


def command(
    scenario: Annotated[
        str | None,
        Option(help="Scenarios, games or scenario files, comma-separated. The default is all."),
    ] = None,
    n: Annotated[
        int,
        Option(
            "-n",
            help="The number of boards for each scenario. A strategy that nearly succeeds plays "
            "more.",
        ),
    ] = 8,
    seed: Annotated[int, Option(help="The seed of the first board.")] = 0,
    options: GameOptions = None,
    as_json: Annotated[
        bool, Option("--json", help="Print JSON, which includes every figure.")
    ] = False,
    scheduler: Scheduler = None,
) -> None:
    """Check that the rewards cannot be earned without playing well, and that they pay for trying.

    Scripted strategies try to exploit each reward, and to win the memory games without remembering.
    Learners of rising skill play beside them, and must earn more as they improve. The exit status
    is 1 if a check fails. To audit one reward alone, give -a reward=NAME.
    """
    from phantom_gym.audit.audit import audit
    from phantom_gym.cli.terminal import print_tables, progress_bar
    from phantom_gym.core.text import one_line
    from phantom_gym.evaluation.players import listed
    from phantom_gym.reports import audit as audit_report

    given = json_object("-a", options, '{"hazards": 10}')
    with progress_bar("Boards", None) as update:
        audits = audit(
            game_names() if scenario is None else listed(scenario),
            given,
            n=n,
            seed=seed,
            scheduler=scheduler,
            on_board=lambda done, planned: update(completed=done, total=planned),
        )
    if as_json:
        print(json.dumps(audit_report.as_json(audits), indent=2))
    else:
        print_tables(list(audit_report.tables(audits)))
        print(*map(one_line, audit_report.sentences(audits)), sep="\n")
    raise Exit(int(audit_report.has_holes(audits)))
