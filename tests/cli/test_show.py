import json
from xml.etree import ElementTree

import pytest
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from PIL import Image

import phantom_gym
from phantom_gym.cli import main
from phantom_gym.core import errors
from tests.support.showing import cli  # noqa: F401

# ruff: noqa: F811


@pytest.mark.parametrize("name", phantom_gym.scenarios())
def test_any_board_is_drawn_as_text_svg_and_png(cli, tmp_path, name):
    view = phantom_gym.make(name, 3).view()
    assert cli("show", name, "--seed", 3) == f"{view.text}\n"
    cli("show", name, "--seed", 3, "--out", "new/a.SVG")
    assert (tmp_path / "new/a.SVG").read_text() == view.svg
    cli("show", name, "--seed", 3, "--out", "a.png")
    with Image.open("a.png") as picture:
        assert (picture.format, picture.width) == ("PNG", 2 * view.drawing().width)


def test_the_truth_shows_what_the_view_hides(cli):
    episode = phantom_gym.make("concentration")
    episode.act("flip", row=0, col=1)
    hidden = episode.view().data["cells"][0][1]
    assert hidden not in cli("show", "concentration")
    assert cli("show", "concentration", "--truth").count(hidden) >= 2


def test_a_scenario_file_and_options(cli, tmp_path):
    recipe = '{"format": 1, "rows": 6, "cols": 6, "hazards": 5, "signal": "count", "open": 4}'
    (tmp_path / "mine.json").write_text(recipe)
    expected = phantom_gym.make("mine.json", lives=2).view().text
    assert cli("show", "mine.json", "-a", '{"lives": 2}') == f"{expected}\n"


def test_gymnasium_renders_the_same_lake_beside_ours(cli):
    lines = cli("show", "frozen-lake", "--gymnasium", "--seed", 5, "-a", '{"grid_size": 6}')
    rows = [line.split() for line in lines.splitlines()[2:8]]
    assert [row[-1] for row in rows] == generate_random_map(6, 0.8, 5)
    assert all("".join(row[1:-1]).replace("P", "S") == row[-1] for row in rows)


def test_gymnasiums_picture_stands_beside_ours(cli):
    for kind in ("png", "svg"):
        cli("show", "frozen-lake", "--gymnasium", "--out", f"both.{kind}")
    ours = phantom_gym.make("frozen-lake").view().drawing()
    with Image.open("both.png") as picture:
        theirs = picture.crop((2 * ours.width, 0, 4 * ours.width, 2 * (ours.grid.y + 100)))
    assert len(theirs.getcolors(100_000)) > 10
    (image,) = ElementTree.parse("both.svg").getroot().findall("{*}image")
    assert image.get("href").startswith("data:image/png;base64,")


def test_without_pygame_the_picture_names_the_extra(cli, monkeypatch):
    monkeypatch.setattr(errors, "find_spec", lambda module: None)
    assert "[render]" in cli("show", "frozen-lake", "--gymnasium", "--out", "a.png", status=2)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["frozen-lak"], "Did you mean 'frozen-lake'"),
        (["concentration", "--gymnasium"], "Gymnasium has no game"),
        (["frozen-lake", "--out", "a.jpg"], ".svg or .png"),
        (["frozen-lake", "--out", "file/a.png"], "Cannot write"),
        (["frozen-lake", "--seed", "-1"], "seed must be"),
        (["frozen-lake", "-a", "{"], "-a takes a JSON object"),
        (["frozen-lake", "-a", '{"seed": 1}'], "Unknown option 'seed'"),
    ],
)
def test_wrong_use_names_its_cause(cli, tmp_path, arguments, cause):
    (tmp_path / "file").touch()
    assert cause in cli("show", *arguments, status=2)


def test_list_puts_the_games_that_need_memory_first(capsys):
    with pytest.raises(SystemExit):
        main(["list", "--json"])
    games = [scenario["game"] for scenario in json.loads(capsys.readouterr().out)]
    ladders = {"shifting-pairs", "dark-lake", "fading-signals"}
    assert set(games[:5]) == {*ladders, "concentration", "night-depot"}
