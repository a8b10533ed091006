import pytest
import typer

import phantom_gym
from phantom_gym.cli import COMMANDS, build_app, main
from phantom_gym.cli.flags import json_object
from phantom_gym.core.errors import UsageError

EXAMPLE = '{"max_steps": 30}'


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (None, {}),
        ('{"grid_size": 6}', {"grid_size": 6}),
        ("'{\"grid_size\": 6}'", {"grid_size": 6}),
        ("grid_size=6,max_steps=30", {"grid_size": 6, "max_steps": 30}),
        ("' a = 6 , b = x y, '", {"a": 6, "b": "x y"}),
        (["a=1", '{"a": 2, "b": 3}', "c=4"], {"a": 2, "b": 3, "c": 4}),
        ("a=true,b=False,c=null,d=none", {"a": True, "b": False, "c": None, "d": "none"}),
        ("a=0.5,b=.5,c=-1e3", {"a": 0.5, "b": 0.5, "c": -1000.0}),
        ('a=2024-10-21,b="6",c=,d=x,y', {"a": "2024-10-21", "b": "6", "c": "", "d": "x,y"}),
        ("key=YQ==,url=http://h/?v=1", {"key": "YQ==", "url": "http://h/?v=1"}),
        ('a=[1, 2],b=["x,c=1"],c={"d": {}}', {"a": [1, 2], "b": ["x,c=1"], "c": {"d": {}}}),
    ],
)
def test_options_are_json_or_pairs(text, expected):
    assert json_object("-a", text, EXAMPLE) == expected


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("{key: SECRET}", "shell may have removed"),
        ("'{key:SECRET}'", "shell may have removed"),
        ("key=[SECRET,b]", "shell may have removed"),
        ('{"key": "SECRET"', "Expecting ','"),
        ("SECRET", "neither"),
        ("", "neither"),
        ("SECRET=" + "[" * 100_000, "recursion"),
    ],
    ids=lambda value: value[:20],
)
def test_a_refusal_shows_the_form_without_quotes_and_never_the_value(text, says):
    with pytest.raises(UsageError, match=f"-a max_steps=30 .*{says}") as refusal:
        json_object("-a", text, EXAMPLE)
    assert "SECRET" not in str(refusal.value)


@pytest.mark.parametrize("name", ["show", "audit", "dataset", "play", "mcp"])
def test_options_can_be_repeated(name):
    command = typer.main.get_command(build_app()).commands[name]
    given = command.make_context(name, ["-a", "a=1", "--options", "b=2"]).params["options"]
    assert json_object("-a", given, EXAMPLE) == {"a": 1, "b": 2}


def test_pairs_draw_the_same_board_as_json(capsys):
    def board(*flags):
        with pytest.raises(SystemExit):
            main(["show", *flags])
        return capsys.readouterr().out

    pairs = board("-a", "grid_size=6", "-a", "max_steps=30")
    assert pairs == board("-a", '{"grid_size": 6, "max_steps": 30}') != board()


def printed(capsys, *words):
    with pytest.raises(SystemExit) as stop:
        main(words)
    assert stop.value.code == 0
    return capsys.readouterr().out


def test_version_prints_the_release(capsys):
    assert printed(capsys, "--version") == f"phantom-gym {phantom_gym.__version__}\n"


def test_help_shows_a_switch_with_no_value(capsys):
    commands = [[], *([name] for names in COMMANDS.values() for name in names)]
    pages = "".join(printed(capsys, *command, "--help") for command in commands)
    assert "--dry-run" in pages and "--version" in pages
    assert "<bool" not in pages and "BOOLEAN" not in pages
