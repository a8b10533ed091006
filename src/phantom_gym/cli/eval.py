"""phantom-gym eval"""

from typing import Annotated, Any

import typer
from typer import Option

from phantom_gym.cli.flags import Config, Verbose
from phantom_gym.cli.playing import exit_status, play_and_show, read_plan
from phantom_gym.cli.setting_flags import with_setting_flags


@with_setting_flags()
def command(
    context: typer.Context,
    model: Annotated[
        list[str] | None,
        Option(
            "-m",
            "--model",
            metavar="NAMES",
            help="The models, by their LiteLLM names, or built-in players, comma-separated. The "
            "default is LLM_MODEL, or else the built-in players reference, forgetful and "
            "random.",
        ),
    ] = None,
    scenario: Annotated[
        list[str] | None,
        Option(
            metavar="NAMES",
            help="Scenarios, games or scenario files, comma-separated. The default is all "
            "scenarios except those of bench and horizon.",
        ),
    ] = None,
    config: Config = None,
    verbose: Verbose = False,
    **flags: Any,
) -> None:
    """Run models or built-in players on scenarios of your choice, and score them.

    With no flags, three built-in players play the default scenarios, which needs no key.
    """
    from phantom_gym.cli.terminal import logging_to_stderr

    with logging_to_stderr(verbose):
        plan = read_plan(context, config, model, scenario, flags)
        raise exit_status(play_and_show(context, plan))
