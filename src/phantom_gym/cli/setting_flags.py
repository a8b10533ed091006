"""Gives a command a flag for each run setting."""

import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

from typer import Option

from phantom_gym.cli.flags import json_object
from phantom_gym.core.files import text_file
from phantom_gym.evaluation.settings import RunSettings, flags, setting_info

Command = TypeVar("Command", bound=Callable[..., None])


def with_setting_flags(helps: Mapping[str, str] | None = None) -> Callable[[Command], Command]:
    """Puts the flags before the command's last own one. They arrive in its `**` parameter.

    `helps` rewords those that mean something else in this command.
    """

    def add_flags(command: Command) -> Command:
        *own, last, _ = inspect.signature(command).parameters.values()
        added = [_parameter(name, (helps or {}).get(name)) for name in RunSettings.model_fields]
        command.__signature__ = inspect.Signature([*own, *added, last])  # type: ignore[attr-defined]
        command.__annotations__ |= {parameter.name: parameter.annotation for parameter in added}
        return command

    return add_flags


def read_flags(given: Mapping[str, Any]) -> dict[str, Any]:
    """The settings' values from their flags' values."""
    values = dict(given)
    for name, value in given.items():
        if example := setting_info(name).example:
            values[name] = json_object(flags(name)[0], value, example)
        elif setting_info(name).from_file and value is not None:
            values[name] = text_file(flags(name)[0], value).strip()
    return values


def _parameter(name: str, own_help: str | None) -> inspect.Parameter:
    field, setting = RunSettings.model_fields[name], setting_info(name)
    kind: Any = Path | None if setting.from_file else field.annotation
    default, metavar = field.default, setting.metavar
    if setting.example:
        kind, default, metavar = list[str] | None, None, "JSON"
    option = Option(*flags(name), help=own_help or setting.help, metavar=metavar)
    return inspect.Parameter(
        name,
        inspect.Parameter.POSITIONAL_OR_KEYWORD,
        default=default,
        annotation=Annotated[kind, option],
    )
