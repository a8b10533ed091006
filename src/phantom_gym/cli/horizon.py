"""phantom-gym horizon"""

import sys
from typing import Annotated, Any

import typer
from typer import Option

from phantom_gym.cli.flags import Config, Verbose
from phantom_gym.cli.mcp_flags import TIMEOUT, McpFlags, McpName, McpPort, McpTimeout
from phantom_gym.cli.playing import AsJson, exit_status, play_command, players_flag
from phantom_gym.cli.setting_flags import with_setting_flags
from phantom_gym.core.errors import UsageError
from phantom_gym.core.text import one_line

_HELP = {
    "n": "The number of episodes for each player and memory. The default is 5.",
    "rollouts": "This must be 1, because horizon plays each board once.",
    "seed": "Seed 0 gives the public boards. Any other gives a private set.",
    "memory": "The memories to compare, comma-separated: modes such as summary:8000, or your own "
    "system as module:Name. The default is window:8, summary:8000, search:5 and full for exact, "
    "and summary:8000 for a model.",
}


@with_setting_flags(_HELP)
def command(
    context: typer.Context,
    model: Annotated[
        list[str] | None, players_flag("exact, which reads only the game's own sentences")
    ] = None,
    mcp: McpName = None,
    mcp_port: McpPort = None,
    mcp_timeout: McpTimeout = TIMEOUT,
    config: Config = None,
    as_json: AsJson = False,
    fail_under: Annotated[
        float | None,
        Option(metavar="RECALL", help="Exit with status 1 if any recall is below this share."),
    ] = None,
    verbose: Verbose = False,
    **flags: Any,
) -> None:
    """Measure how long a memory system keeps a fact, and print its scorecard.

    It plays Night Depot, a stream of 128 reports with orders about earlier ones. With no flags, it
    compares four built-in memories, and needs no key.
    """
    if fail_under is not None and not 0 <= fail_under <= 1:
        raise UsageError(f"--fail-under is a share from 0 to 1, such as 0.95; got {fail_under:g}.")
    agent = McpFlags(mcp, mcp_port, mcp_timeout)
    result = play_command(context, config, model, None, flags, agent, verbose, as_json)
    if fail_under is None or result.missing or flags["dry_run"]:
        raise exit_status(result)
    recalls = [(c, c["recall"]["mean"]) for c in result.run.scorecard()["players"] if c["recall"]]
    failed = [(card, recall) for card, recall in recalls if recall < fail_under]
    for card, recall in failed:
        whose = one_line(f"{card['player']} with {card['memory']}")
        print(f"The recall of {whose} is {recall:.4g}, under {fail_under:g}.", file=sys.stderr)
    raise typer.Exit(1 if failed else 0)
