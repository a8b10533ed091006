"""phantom-gym bench"""

import json
import sys
from contextlib import redirect_stdout
from typing import Annotated, Any

import typer
from typer import Option

from phantom_gym.cli.flags import Config, Verbose
from phantom_gym.cli.playing import exit_status, play_and_show, read_plan
from phantom_gym.cli.setting_flags import with_setting_flags

_HELP = {
    "n": "The most episodes to play on each ladder. The default is 40.",
    "rollouts": "This must be 1, because bench plays each board once.",
    "seed": "Seed 0 gives the public boards. Any other gives a private set.",
    "memory": "What the model keeps between turns. The default, notepad:200b, is 200 bytes of its "
    "own notes. With perfect, nothing has to be remembered.",
}


@with_setting_flags(_HELP)
def command(
    context: typer.Context,
    model: Annotated[
        list[str] | None,
        Option(
            "-m",
            "--model",
            metavar="NAMES",
            help="The models, by their LiteLLM names, or built-in players, comma-separated. The "
            "default is LLM_MODEL, or else span:16, span:32 and span:64, which remember "
            "that many cells.",
        ),
    ] = None,
    ladders: Annotated[
        list[str] | None,
        Option(
            "--ladders",
            "--scenario",
            metavar="NAMES",
            help="The games to play, comma-separated. The default is shifting-pairs, dark-lake, "
            "fading-signals and hazard-odds.",
        ),
    ] = None,
    config: Config = None,
    as_json: Annotated[
        bool,
        Option("--json", help="Print the scorecard as JSON. Other output goes to standard error."),
    ] = False,
    verbose: Verbose = False,
    **flags: Any,
) -> None:
    """Measure a model's memory level, and print its scorecard.

    It plays three ladders, which are memory games with twelve levels each, and finds the level at
    which the model wins half its games. It also plays hazard-odds, which tests the sense of risk.
    """
    from phantom_gym.cli.terminal import logging_to_stderr

    with logging_to_stderr(verbose), redirect_stdout(sys.stderr if as_json else sys.stdout):
        plan = read_plan(context, config, model, ladders, flags)
        result = play_and_show(context, plan)
    if as_json:
        print(json.dumps(result.run.scorecard(), indent=2))
    raise exit_status(result)
