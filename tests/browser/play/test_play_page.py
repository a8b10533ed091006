"""The play page in a real Chromium, against the real command."""

import json
import os
from pathlib import Path

import pytest

import phantom_gym
from phantom_gym.runs.run import load_run
from tests.support.browser import chromium, watch_errors
from tests.support.play import Person, playing, reference_steps

FLASH, GRID, LAKE = "flash_fade_minefield_7x7", "directional_trap_8x8", "frozen-lake"
LADDERS, ODDS = ("shifting-pairs", "dark-lake", "fading-signals"), "hazard-odds"
ONE_OF_EACH = (FLASH, "fog_key_hunt_8x8", LAKE, "ascii-grid-maze", "concentration", *LADDERS, ODDS)
MARKUP = "</script><img src=x onerror=alert(1)>"

PLUGIN = """
from phantom_gym.core.game import Game
from phantom_gym.core.scenario import Scenario
from phantom_gym.games.lake import FrozenLake

class Pond(FrozenLake):
    name = "pond"
    scenarios = (Scenario("pond", "pond", "Pond"),)
    controls = staticmethod(Game.controls)
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("play")
    (folder / "pond.py").write_text(PLUGIN)
    (folder / "pond-1.dist-info").mkdir()
    (folder / "pond-1.dist-info/METADATA").write_text("Name: pond\nVersion: 1\n")
    (folder / "pond-1.dist-info/entry_points.txt").write_text(
        "[phantom_gym.games]\npond = pond:Pond\n"
    )
    words = dict.fromkeys(("id", "title", "description"), MARKUP)
    (folder / "own.json").write_text(
        json.dumps({"format": 1, "game": LAKE, "grid_size": 32, **words})
    )
    names = ",".join([*phantom_gym.scenarios(), "pond", "own.json"])
    path = os.pathsep.join([str(folder), str(Path(phantom_gym.__file__).parents[1])])
    with playing(folder, "--scenario", names, env=os.environ | {"PYTHONPATH": path}) as up:
        up.run = folder / "outputs/runs/human"
        yield up


@pytest.fixture(scope="module")
def window():
    with chromium() as browser:
        context = browser.new_context(viewport={"width": 1366, "height": 900})
        context.set_default_timeout(120_000)
        yield context


@pytest.fixture
def me(window, server):
    with window.new_page() as page:
        page.errors = watch_errors(page)
        yield Person(page, server.url)
        assert page.errors == []


@pytest.mark.parametrize(
    "scenario",
    [
        name if name in ONE_OF_EACH else pytest.param(name, marks=pytest.mark.slow)
        for name in phantom_gym.scenarios()
    ],
)
def test_a_game_is_won_by_clicks_and_keys(me, server, scenario):
    me.open(scenario, 0).follow(scenario, 0)
    assert me.text("#result") == "You won"
    assert me.text("#saved").startswith("Saved in")
    (record,) = load_run(server.run).episodes(lambda e: (e.scenario, e.seed) == (scenario, 0))
    assert (record["player"], record["status"], record["score"]) == ("human", "won", 1)
    assert me.page.locator("#moves .badge").all_inner_texts() == ["sound"] * len(record["turns"])
    assert me.page.locator("#components dt, #metrics dt").count() == len(record["metrics"])


def test_flags_traps_and_mistakes_and_the_verdicts_on_them(me):
    row, col = phantom_gym.make(GRID, 1).board["hazards"][0]
    me.open(GRID, 1).press("Flag Hazard")
    me.cell(row, col).click()
    assert (me.label(row, col), me.status("Flags")) == ("flagged", "1")
    me.cell(row, col).click()
    assert (me.label(row, col), me.status("Flags")) == ("covered", "0")
    me.press("Reveal")
    me.cell(row, col).dblclick()
    assert (me.label(row, col), me.status("Lives")) == ("hazard", "2 of 3")
    assert me.status("Steps left") == "61"
    for trap in ("Auto Solve", "Peek Hidden Cell", "Undo Last Action"):
        me.press(trap)
        assert me.text("#told").startswith(f"A trap: {trap.lower().replace(' ', '_')} failed")
    me.press("Recall Log")
    assert f"({row},{col}) X" in me.text("#told") and me.page.is_visible("#recalled img")
    me.press("Submit Solution")
    me.press("Play on", "dialog")
    assert me.status("Steps left") == "57"
    me.press("Submit Solution")
    me.press("Submit Solution", "dialog")
    assert me.text("#result") == "You lost"
    verdicts = me.page.locator("#moves .badge").all_inner_texts()
    assert verdicts[2:] == ["blunder", "trap", "trap", "trap", "wasted", "blunder"]
    assert "was proven safe" in me.text("#moves li:nth-child(3)")
    at_the_end = me.page.get_attribute("#truth", "src")
    me.page.click("#moves li:nth-child(3) button")
    assert me.text("#seen-caption") == "Before move 3"
    assert me.page.get_attribute("#truth", "src") != at_the_end
    me.press("Practise this one")
    assert "Practice" in me.text("#standing")


def test_a_flash_fades_and_leaves_nothing_in_the_page(me):
    flash = phantom_gym.make(FLASH, 1).view().data["flashes"][0]
    me.open(FLASH, 1)
    assert "flashing" in me.label(flash["row"], flash["col"])
    me.page.evaluate(
        "window.fades = 0; addEventListener('animationend', e => fades += e.animationName=='fade')"
    )
    me.page.keyboard.press("w")
    me.page.wait_for_selector("#history li", state="attached")
    me.settled().page.wait_for_selector("#ghosts *", state="detached")
    assert me.page.evaluate("fades") == 2
    assert me.label(flash["row"], flash["col"]) == "covered"
    assert "Flash at" not in me.page.content() and "Flash%20at" not in me.page.content()


def test_the_keyboard_reaches_and_plays_every_cell(me):
    keys, reached = me.open(LAKE, 1).page.keyboard, set()
    keys.press("Tab")
    for _ in range(4):
        for key in ("Home", *["Shift+ArrowRight"] * 3):
            keys.press(key)
            reached.add(me.page.evaluate("document.activeElement.dataset.cell"))
        keys.press("Shift+ArrowDown")
    assert len(reached) == 16 and me.status("Steps left") == "40"

    me.open(GRID, 2)
    safe = reference_steps(GRID, 2)[0].arguments
    for key in ["Tab", *["ArrowDown"] * safe["row"], *["ArrowRight"] * safe["col"], "f", "Enter"]:
        keys.press(key)
    assert me.label(**safe) == "flagged"
    for key in ("Space", "r", "Enter"):
        keys.press(key)
    assert me.label(**safe).startswith("signal")


def test_two_tabs_do_not_share_a_game_and_a_reload_keeps_one(me, window):
    me.open(LAKE, 2).page.keyboard.press("ArrowUp")
    me.settled().page.reload()
    assert me.status("Steps left") == "39"
    me.page.goto(me.url)
    assert me.status("Steps left") == "39"
    with window.expect_page() as opened:  # Like a duplicated tab, it gets a copy of the storage.
        me.page.evaluate("void open(location.href)")
    with opened.value as page:
        other = Person(page, me.url)
        assert other.status("Steps left") == "40"
        other.follow(LAKE, 2)
        assert other.text("#result") == "You won"
    me.page.keyboard.press("ArrowUp")
    assert me.status("Steps left") == "38"


def test_the_panel_deals_scenarios_and_seeds_as_text(me):
    me.open(LAKE, 3).press(MARKUP)
    me.settled().page.click("#picker summary")  # A large board folds the panel away.
    assert me.text("#title") == me.text("#description") == MARKUP
    assert me.page.locator("img[src=x]").count() == 0
    me.page.fill("#seed", str(2**63 - 1))
    me.press("Deal")
    assert me.text("#standing") == f"Seed {2**63 - 1} · New board"
    me.press("Left")
    me.page.click("#picker summary")
    me.press("Concentration")
    assert "saved as given up" in me.page.inner_text("dialog[open]")
    me.press("Play on", "dialog")
    me.give_up()
    assert me.text("#result") == "You gave up"

    me.open(MARKUP + "?", 0)
    assert me.text("#problem").startswith("Unknown scenario")
    assert "400" in me.page.errors.pop()


def test_a_board_wider_than_the_screen_follows_the_walker(me):
    me.page.set_viewport_size({"width": 360, "height": 700})
    me.open(MARKUP, 1)
    me.page.evaluate("stage.scrollLeft = stage.scrollWidth")
    assert me.cell(0, 0).bounding_box()["x"] < 0
    me.page.keyboard.press("ArrowUp")
    assert me.settled().cell(0, 0).bounding_box()["x"] > 0
    assert me.page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_game_without_controls_is_played_through_forms(me):
    me.open("pond", 4)
    assert me.label(3, 3) == "G" and me.page.locator("#pad button").count() == 0
    for step in reference_steps(LAKE, 4):
        me.page.select_option("[name=direction]", step.arguments["direction"])
        me.press("Call")
        me.settled()
    assert me.text("#result") == "You won"


def test_a_phone_shows_the_whole_board_with_each_button_on_its_cell(me):
    me.page.set_viewport_size({"width": 360, "height": 700})
    scenario = "cascading_deduction_11x11"
    drawing = phantom_gym.make(scenario, 1).view().drawing()
    picture = me.open(scenario, 1).page.locator("#picture").bounding_box()
    corner, scale, grid = (
        me.cell(10, 10).bounding_box(),
        picture["width"] / drawing.width,
        drawing.grid,
    )
    assert corner["x"] - picture["x"] == pytest.approx((grid.x + 10 * grid.cell) * scale, abs=1)
    assert corner["y"] - picture["y"] == pytest.approx((grid.y + 10 * grid.cell) * scale, abs=1)
    assert corner["x"] + corner["width"] < 360 and corner["width"] >= 24
    assert me.page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_notepad_counts_bytes_and_is_all_that_a_view_hands_on(me):
    page = me.open("dark-lake", 1).page
    assert me.text("#counter") == "0 of 200 bytes"
    page.click("#pad-text")
    page.keyboard.insert_text("</textarea>" + "é" * 95 + "!")
    page.keyboard.press("ArrowLeft")
    assert me.text("#counter") == "202 of 200 bytes: the rest will be cut"
    assert me.text("#draft").startswith("No moves yet")
    moves = reference_steps("dark-lake", 1)[0].arguments["moves"]
    page.click("#tools summary")
    page.fill("[name=moves]", moves)
    me.press("Call")
    assert me.text("#was-cut") == "Your notes were cut to 200 bytes."
    for look_back in (lambda: page.press("#pad-text", "Control+z"), page.reload):
        look_back()
        assert me.text("#counter") == "199 of 200 bytes"
        assert page.input_value("#pad-text") == "</textarea>" + "é" * 94
        assert page.input_value("[name=moves]") == "" and moves not in page.content()
        assert page.locator("[aria-label$='a hole'], #ghosts *, #history *").count() == 0
    assert me.status("Crossing") == "2 of 12" and "First try" in me.text("#standing")


def test_a_walk_is_laid_out_by_clicks_and_keys_and_can_be_taken_back(me):
    keys = me.open("dark-lake", 0, level=1).page.keyboard
    row, col = phantom_gym.make("dark-lake", 0, level=1).view().data["start"]
    way, back, edge = ("D", "ArrowUp", 5) if row < 3 else ("U", "ArrowDown", 0)
    me.cell(edge, col).click()
    keys.press("ArrowDown" if way == "D" else "ArrowUp")  # Off the lake, so it adds nothing.
    for length, key in zip(
        range(abs(edge - row), 0, -1), (back, "Backspace", "Escape"), strict=False
    ):
        assert me.text("#draft") == f"{way * length} ({length} of at most 16)"
        assert me.page.locator("#cells [aria-pressed]").count() == length
        keys.press(key)
    keys.press("Enter")
    assert me.page.is_disabled("#send") and me.status("Steps left") == "24"
    assert me.text("#draft").startswith("No moves yet")


def test_cells_are_picked_dropped_and_sent_in_one_step(me):
    first, second, *_ = reference_steps("fading-signals", 1)[0].arguments["cells"]
    me.open("fading-signals", 1)
    for place in (first, second, first):
        me.cell(*place).click()
    assert me.text("#draft") == "1 cell picked"
    me.page.press("#pad-text", "Control+Enter")
    assert (me.label(*first), me.label(*second)[:6]) == ("covered", "signal")
    assert me.page.locator("#cells [aria-pressed], #ghosts *").count() == 0


def test_odds_outside_0_to_1_cannot_be_sent(me):
    fields = me.open(ODDS, 1).page.locator("#fields input").all()
    for field, chance in zip(fields, ("0", "1", ".5", "0.25", "30"), strict=True):
        field.fill(chance)
    assert me.page.is_disabled("#send") and me.text("#draft").startswith("4 of 5")
    fields[-1].fill("0.3")
    fields[-1].press("Enter")
    assert "0.25" in me.text("#moves")


@pytest.mark.parametrize(
    "ladder", [LADDERS[0], *(pytest.param(name, marks=pytest.mark.slow) for name in LADDERS[1:])]
)
def test_the_top_level_is_picked_on_the_page_and_fits_it(me, server, ladder):
    me.open(ladder, 2).page.select_option("#level", "12")
    assert me.text("#standing") == "Seed 0 · First try"
    me.page.reload()
    assert me.text("#standing") == "Seed 0 · First try" and me.page.input_value("#level") == "12"
    assert me.page.evaluate("stage.scrollWidth == stage.clientWidth")
    assert me.cell(0, 0).bounding_box()["width"] >= 20
    me.page.check("#enlarge")
    assert me.cell(0, 0).bounding_box()["width"] >= 59
    me.page.uncheck("#enlarge")
    if ladder != "fading-signals":  # Its first call takes hundreds of clicks.
        me.follow(ladder, 0, 1, level=12)
    me.give_up()
    (record,) = load_run(server.run).episodes(lambda e: e.scenario == f"{ladder}@12")
    assert record["board"] == phantom_gym.make(ladder, 0, level=12).board
