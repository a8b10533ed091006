"""The play page in a real Chromium, against the real command."""

import json
import os
from decimal import Decimal
from pathlib import Path

import pytest

import phantom_gym
from phantom_gym.runs.run import load_run
from tests.support.browser import (
    DARK_PHONE,
    DESKTOP,
    chromium,
    is_in_view,
    is_light_on_dark,
    tab_to,
    watch_errors,
)
from tests.support.play import Person, playing, reference_steps

pytestmark = pytest.mark.integration

FLASH, GRID, LAKE = "flash_fade_minefield_7x7", "directional_trap_8x8", "frozen-lake"
PAIRS, ODDS = "shifting-pairs", "hazard-odds"
LADDERS = (PAIRS, "dark-lake", "fading-signals")
ONE_OF_EACH_CONTROL = (FLASH, "fog_key_hunt_8x8", LAKE, *LADDERS)
MARKUP = "</script><img src=x onerror=alert(1)>"

PATIENCE_MS = 120_000

PLUGIN = """
from phantom_gym.core.scenario import Scenario
from phantom_gym.games.lake.game import FrozenLake

class Pond(FrozenLake):
    name = "pond"
    scenarios = (Scenario("pond", "pond", "Pond"),)
    controls = staticmethod(lambda view: None)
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
def windows():
    with chromium() as browser:
        both = {
            "desktop": DESKTOP,
            "dark phone": DARK_PHONE | {"is_mobile": True, "has_touch": True},
        }
        contexts = {name: browser.new_context(**settings) for name, settings in both.items()}
        for context in contexts.values():
            context.set_default_timeout(PATIENCE_MS)
        yield contexts


@pytest.fixture
def me(request, windows, server):
    """On a desktop, unless the test names a window. `seed` is new for each window."""
    name = getattr(request, "param", "desktop")
    with windows[name].new_page() as page:
        page.errors = watch_errors(page)
        person = Person(page, server.url)
        person.seed = 100 * (1 + list(windows).index(name))
        yield person
        assert page.errors == []


on_a_phone = pytest.mark.parametrize("me", ["dark phone"], indirect=True)


def another_tab(me):
    page = me.page.context.new_page()
    page.goto(me.page.url)
    return Person(page, me.url).settled()


def records(server, scenario, seed):
    if not (server.run / "episodes.jsonl").exists():
        return []
    return list(load_run(server.run).episodes(lambda e: (e.scenario, e.seed) == (scenario, seed)))


@pytest.mark.parametrize(
    "scenario",
    [
        name if name in ONE_OF_EACH_CONTROL else pytest.param(name, marks=pytest.mark.slow)
        for name in phantom_gym.scenarios()
    ],
)
def test_a_game_is_won_by_clicks_and_keys(me, server, scenario):
    me.start(scenario, 0).follow(scenario, 0)
    assert me.text("#result") == "You won"
    assert me.text("#saved").startswith("Saved in")
    (record,) = load_run(server.run).episodes(lambda e: (e.scenario, e.seed) == (scenario, 0))
    assert (record["player"], record["status"], record["score"]) == ("human", "won", 1)
    assert me.page.locator("#moves .badge").all_inner_texts() == ["sound"] * len(record["turns"])
    assert me.page.locator("#metrics dt").count() == len(record["metrics"])


@pytest.mark.parametrize("me", ["desktop", "dark phone"], indirect=True)
def test_orders_are_answered_by_typing_and_clicking(me, server):
    episode = phantom_gym.make("night-depot", me.seed)
    me.start("night-depot", me.seed)
    while len(orders := episode.view().orders) < 3:
        me.press("Answer" if orders else "Next report")
        episode.act("answer", bays=[None] * len(orders))
        me.settled()
    assert me.text("#passage").splitlines() == episode.view().text.splitlines()
    fields = me.page.locator("#fields input")
    fields.nth(0).fill("I4")
    assert me.page.is_disabled("#send")
    fields.nth(0).fill(" k4")
    fields.nth(1).focus()
    me.cell(1, 11).click()
    me.press("Answer")
    assert me.text("#told") == "The answers are noted."
    me.give_up()
    (record,) = records(server, "night-depot", me.seed)
    sent = record["turns"][-1]["calls"][0]["arguments"]["bays"]
    assert sent == ["K4", "B12"] + [None] * (len(orders) - 2)


def test_flags_traps_and_mistakes_and_the_verdicts_on_them(me):
    row, col = phantom_gym.make(GRID, 1).board["hazards"][0]
    me.start(GRID, 1).press("Flag Hazard")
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
    me.start(FLASH, 1)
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
    keys, reached = me.start(LAKE, 1).page.keyboard, set()
    keys.press("Tab")
    for _ in range(4):
        for key in ("Home", *["Shift+ArrowRight"] * 3):
            keys.press(key)
            reached.add(me.page.evaluate("document.activeElement.dataset.cell"))
        keys.press("Shift+ArrowDown")
    assert len(reached) == 16 and me.status("Steps left") == "40"

    me.start(GRID, 2)
    safe = reference_steps(GRID, 2)[0].arguments
    for key in ["Tab", *["ArrowDown"] * safe["row"], *["ArrowRight"] * safe["col"], "f", "Enter"]:
        keys.press(key)
    assert me.label(**safe) == "flagged"
    for key in ("Space", "r", "Enter"):
        keys.press(key)
    assert me.label(**safe).startswith("signal")


def test_the_panel_opens_scenarios_and_seeds_as_text(me):
    me.visit(LAKE, 3).press(MARKUP)
    assert me.text("#title") == me.text("#description") == MARKUP
    assert me.page.locator("img[src=x]").count() == 0
    me.page.fill("#seed", str(2**63 - 1))
    me.press("Open")
    assert me.text("#standing") == f"Seed {2**63 - 1} · New board"
    me.visit(MARKUP + "?", 0)
    assert me.text("#problem").startswith("Unknown scenario")
    assert "400" in me.page.errors.pop()


@on_a_phone
@pytest.mark.parametrize(
    ("ladder", "level", "size"),
    [
        ("dark-lake", 6, (360, 640)),
        ("fading-signals", 6, (360, 640)),
        ("dark-lake", 9, (740, 340)),
    ],
)
def test_a_phone_keeps_the_board_and_its_controls_in_view_and_still(me, ladder, level, size):
    me.page.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))
    page = me.start(ladder, 0, level=level).page
    cells, step = page.locator("#cells button"), reference_steps(ladder, 0, level=level)[0]

    def layout():
        parts = ("#cells", "#pad-text", "#composer", "#controls")
        assert all(is_in_view(page, part) for part in parts)
        assert page.evaluate("stage.scrollWidth <= stage.clientWidth")
        assert page.evaluate("stage.scrollHeight <= stage.clientHeight")
        return [page.locator(part).bounding_box() for part in parts]

    def tap(target):  # Unlike a locator's own tap, it scrolls nothing into view.
        box = target.bounding_box()
        page.touchscreen.tap(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        me.settled()

    before, ways = layout(), {"U": "Up", "D": "Down", "L": "Left", "R": "Right"}
    assert level > 6 or cells.first.bounding_box()["width"] >= 18
    targets = [me.cell(*place) for place in step.arguments.get("cells", ())[:3]]
    targets += [page.get_by_label(ways[way], exact=True) for way in step.arguments.get("moves", "")]
    for target in targets:
        tap(target)
        assert layout() == before
    assert page.locator("#cells [aria-pressed]").count() == len(targets)
    tap(page.locator("#send"))
    assert page.locator("#cells [aria-pressed]").count() == 0 and layout()[1:] == before[1:]


@on_a_phone
def test_enlarged_cells_follow_the_walker_within_their_frame(me):
    me.start(MARKUP, 1).page.check("#enlarge")
    me.page.evaluate("stage.scrollTo(stage.scrollWidth, stage.scrollHeight)")
    assert me.cell(0, 0).bounding_box()["width"] >= 59 and not is_in_view(
        me.page, "[data-cell='0,0']"
    )
    scrolled = me.page.evaluate("scrollY")
    me.press("Up")
    assert is_in_view(me.settled().page, "[data-cell='0,0']")
    assert me.page.evaluate("[scrollY, document.documentElement.scrollWidth]") == [scrolled, 360]


def test_a_game_without_controls_is_played_through_forms(me):
    me.start("pond", 4)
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
    picture = me.start(scenario, 1).page.locator("#picture").bounding_box()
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
    page = me.start("dark-lake", 1).page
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
    keys = me.start("dark-lake", 0, level=1).page.keyboard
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
    me.start("fading-signals", 1)
    for place in (first, second, first):
        me.cell(*place).click()
    assert me.text("#draft") == "1 cell picked"
    me.page.press("#pad-text", "Control+Enter")
    assert (me.label(*first), me.label(*second)[:6]) == ("covered", "signal")
    assert me.page.locator("#cells [aria-pressed], #ghosts *").count() == 0


def test_a_chance_is_read_as_meant_or_refused(me, server):
    fields = me.start(ODDS, 1).page.locator("#fields input").all()
    for field, typed in zip(fields, ("0,1", "20%", "1/2", " .25", "12,3 %"), strict=True):
        field.press_sequentially(typed)
    assert me.text("#draft") == "Read as 0.1 · 0.2 · 0.5 · 0.25 · 0.123"
    for typed in ("20", "1,5", "120%", "3/2", "1/0", "0/0", "1:4", "0 1", "-0.1", "0.1.2", "%", ""):
        fields[0].fill(typed)
        assert me.page.is_disabled("#send"), typed
        assert not typed or me.text("#draft").startswith("Write a chance")
    fields[0].fill("0,1")
    fields[0].press("Enter")
    me.settled()
    (record,) = records(server, ODDS, 1)
    assert record["turns"][0]["calls"][0]["arguments"] == {"odds": [0.1, 0.2, 0.5, 0.25, 0.123]}


def test_a_level_is_chosen_before_anything_is_dealt(me, server):
    me.visit(LAKE, 3).press("Shifting Pairs", "#scenarios")
    before = me.settled().page.url
    me.page.select_option("#level", "12")
    assert me.text("#standing") == "Seed 0 · New board" and me.page.locator("#cells *").count() == 0
    me.press("Start")
    me.settled().page.reload()
    assert me.text("#standing") == "Seed 0 · First try" and me.page.input_value("#level") == "12"
    assert me.page.evaluate("stage.scrollWidth == stage.clientWidth")
    assert me.cell(0, 0).bounding_box()["width"] >= 20
    me.give_up()
    (record,) = records(server, "shifting-pairs@12", 0)
    assert record["board"] == phantom_gym.make("shifting-pairs", 0, level=12).board
    me.page.goto(before)
    assert "level=3" in before and me.text("#standing").endswith("New board")


def test_notes_and_their_view_outlast_every_way_of_leaving(me, server):
    def leave_by_the_panel(name, within):
        me.page.locator(f"{within} button", has_text=name).first.click()
        me.settled().page.click("#unfinished button:has-text('level 2 · seed 5')")

    def close_the_tab():
        context, address = me.page.context, me.page.url
        with me.page.expect_event("close"):
            me.page.close(run_before_unload=True)
        me.page = context.new_page()
        me.page.goto(address)

    me.start(LAKE, 5).give_up()
    me.start("dark-lake", 5, level=2)
    ways = [
        lambda: (me.page.go_back(), me.page.go_forward()),
        lambda: leave_by_the_panel("Concentration", "#scenarios"),
        lambda: leave_by_the_panel("seed 5", "#finished"),
        lambda: (
            me.page.select_option("#level", "4"),
            me.settled().page.select_option("#level", "2"),
        ),
        close_the_tab,
    ]
    for number, leave in enumerate(ways):
        me.page.fill("#pad-text", f"holes, take {number}")
        me.settled()
        leave()
        assert me.settled().page.input_value("#pad-text") == f"holes, take {number}"
        assert me.text("#standing") == "Seed 5 · First try"
        assert me.page.locator("[aria-label$='a hole']").count() > 0
    me.page.close()
    assert not records(server, "dark-lake@2", 5)


def test_two_tabs_show_one_game_which_outlives_its_server(me, tmp_path):
    def wait_for(person, notes):
        from playwright.sync_api import expect

        expect(person.page.locator("#pad-text")).to_have_value(notes, timeout=PATIENCE_MS)

    def flip(person, turn):
        person.cell(**steps[turn].arguments).click()
        person.settled()

    steps = reference_steps(PAIRS, 0)
    with playing(tmp_path, "--scenario", PAIRS) as up:
        me.url = up.url
        other = another_tab(me.start(PAIRS, 0))
        me.page.fill("#pad-text", "first")
        wait_for(other, "first")
        flip(other, 0)
        me.page.wait_for_selector(f"#told:text-is({json.dumps(other.text('#told'))})")
        up.kill()
        up.wait()
    me.page.fill("#pad-text", "typed with no server")
    assert "does not answer" in me.page.inner_text("#problem:visible")
    with playing(tmp_path, "--scenario", PAIRS, "--port", up.url.rpartition(":")[2]), other.page:
        wait_for(other, "typed with no server")
        other.page.route("**/api/game?*", lambda route: route.abort())  # It misses the next move.
        flip(me, 1)
        flip(other, 1)
        assert "had moved on" in other.text("#problem")
        for turn in range(2, len(steps)):
            flip(me, turn)
        assert me.text("#result") == "You won"
    (record,) = load_run(tmp_path / "outputs/runs/human").episodes()
    assert [turn["notes"] for turn in record["turns"][:2]] == ["first", "typed with no server"]
    assert len(record["turns"]) == len(steps)
    me.page.errors[:] = [error for error in me.page.errors if "net::ERR_" not in error]


@on_a_phone
def test_a_double_click_is_one_action_and_a_result_opens_again(me):
    scenario = "partial_intel_9x9"  # No other test leaves a game of it for Next to resume.

    def twice(selector):
        me.page.dblclick(selector, delay=40)
        me.settled()

    me.start(scenario, me.seed).press("Flag Hazard")
    steps = int(me.status("Steps left"))
    row, col = phantom_gym.make(scenario, me.seed).board["hazards"][0]
    twice(f"[data-cell='{row},{col}']")
    assert (me.label(row, col), me.status("Steps left")) == ("flagged", str(steps - 1))
    me.page.dblclick("#buttons .primary", delay=40)
    twice("#agree")
    assert me.text("#result") == "You lost" and is_in_view(me.page, "#next")
    twice("#next")
    assert "First try" in me.text("#standing") and me.page.locator("#history li").count() == 0
    assert is_in_view(me.page, "#stage")
    me.page.evaluate("picker.open = true")
    me.page.click(f"#finished button:has-text('seed {me.seed} · lost')")
    assert me.text("#result") == "You lost" and is_in_view(me.page, "#verdict")


@pytest.mark.slow
def test_a_double_click_is_one_action_in_every_game(me):
    me.start(LAKE, 6).page.dblclick("#pad [data-key=ArrowUp]", delay=40)
    assert me.status("Steps left") == "39"
    me.give_up()
    cell = reference_steps("fading-signals", 6)[0].arguments["cells"][0]
    me.start("fading-signals", 6).cell(*cell).dblclick(delay=40)
    assert me.text("#draft") == "1 cell picked"
    me.start("concentration", 6)
    turns = int(me.status("Turns left"))
    me.page.locator("#cells .live").first.click()
    me.settled().page.locator("#cells .live").first.dblclick(delay=40)
    assert int(me.status("Turns left")) == turns - 2


def test_giving_up_and_the_result_are_true_and_explained(me):
    board = phantom_gym.make(GRID, me.seed + 1).board
    taken = board["hazards"] + board["open"]
    wrong = next([row, 0] for row in range(8) if [row, 0] not in taken)
    me.start(GRID, me.seed + 1)
    for place in (*board["hazards"][:4], wrong):
        me.cell(*place).click(button="right")
    me.settled().press("Give up")
    assert "halves the score" in me.page.inner_text("dialog[open]")
    me.press("Give up", "dialog")
    assert me.text("#totals dd") == "0.13"  # Half of (4 - 1) / 12.
    assert "halved" in me.text("#score-rule") and is_in_view(me.page, "#next")
    assert me.text("#rings").endswith(f"no hazard: ({wrong[0]},0).")
    assert me.page.get_attribute("#truth", "src").count("fb923c") == 2
    terms = [Decimal(text) for text in me.page.locator("#reward-terms dd").all_inner_texts()]
    assert sum(terms) == Decimal(me.text("#reward")) > 0
    assert "careful solver" in me.text("#metrics div:has(dt:text-is('Par'))")
    assert "Regret is how much" in me.text("#referee")


@on_a_phone
def test_a_newcomer_on_a_phone_finds_the_rules_and_sees_each_error(me):
    page = me.start("fog_key_hunt_8x8", "007").page
    assert me.text("#standing") == "Seed 7 · First try"
    for words in ("(row,col)", "one of its eight neighbours is uncovered", "L is Recall Log"):
        assert words in me.text("#legend")
    me.press("Auto Solve")
    assert me.text("#told").startswith("A trap") and is_in_view(page, "#told")
    page.click("#tools summary")
    page.select_option("#tool", "reveal_cell")
    page.locator("[name=row]").press_sequentially("0,1")
    page.fill("[name=col]", "0")
    me.press("Call")
    assert "whole number" in me.text("#problem") and is_in_view(page, "#problem")
    assert "400" in page.errors.pop()
    for part in ("#problem-text", "#title", "#told", "#notes p", "#give-up", "#status dd"):
        assert is_light_on_dark(page, part), part
    me.give_up()
    for part in ("#result", "#next", "#retry", "#moves small", "#details dd"):
        assert is_light_on_dark(page, part), part
    page.click("#picker summary")
    page.fill("#seed", " 008 ")
    me.press("Open")
    assert me.text("#standing") == "Seed 8 · New board" and is_in_view(page, "#start")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_keyboard_alone_starts_gives_up_and_opens_the_result_again(me):
    def use(selector, key="Tab"):
        tab_to(me.page, selector, key)
        me.page.keyboard.press("Enter")

    me.visit(LAKE, 7)
    use("#start", "Shift+Tab")
    me.settled()
    use("#give-up")
    me.page.wait_for_selector("dialog[open]")
    use("#agree")
    assert me.text("#result") == "You gave up"
    use("#next")
    assert not me.text("#standing").startswith("Seed 7")
    use("#finished button:first-child", "Shift+Tab")
    assert me.text("#standing") == "Seed 7 · First try" and me.page.is_visible("#result")
