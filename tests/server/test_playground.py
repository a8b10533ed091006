import json

import pytest
from playwright.sync_api import expect

import phantom_gym
from tests.support.browser import (
    DARK_PHONE,
    chromium,
    is_in_view,
    is_light_on_dark,
    tab_to,
    watch_errors,
)
from tests.support.server import reference_calls, shared_server

pytestmark = pytest.mark.integration

TRAP = "directional_trap_8x8"
PATIENCE_MS = 120_000


@pytest.fixture(scope="module")
def visitor():
    with chromium() as browser:
        context = browser.new_context()
        context.set_default_timeout(PATIENCE_MS)
        yield context


@pytest.fixture
def visit(visitor):
    errors = []

    def open_page(path="/web/", prepare=lambda page: None):
        page = visitor.new_page()
        errors.append(watch_errors(page))
        prepare(page)
        page.goto(shared_server() + path)
        settle(page)
        return page

    yield open_page
    for page in visitor.pages:
        page.close()
    assert not any(errors)


def settle(page):
    page.wait_for_selector("body[aria-busy=false]")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()
    settle(page)


def step(page, tool, arguments="{}"):
    page.get_by_label("Tool Name").fill(tool)
    page.get_by_label("Arguments Json").fill(arguments)
    press(page, "Step")
    return json.loads(page.text_content("#result"))


def reset(page, scenario, seed=0, options=""):
    page.get_by_label("Scenario", exact=True).select_option(scenario)
    page.get_by_label("Seed").fill(str(seed))
    page.get_by_label("Options").fill(options)
    press(page, "Reset")


def test_the_tour_from_reset_to_submission(visit):
    _, calls = reference_calls(TRAP, 5)
    episode = phantom_gym.make(TRAP, 5)
    hazards = episode.board["hazards"]
    page = visit("/")
    reset(page, "", seed=5)
    assert len(step(page, "list_tools")["tools"]) == page.locator("#tools li").count() == 18
    assert len(step(page, "list_scenarios")["scenarios"]) == 10

    press(page, "load_scenario")
    assert "Starts a scenario" in page.inner_text("#about")
    assert page.input_value("#tool") == "load_scenario"
    assert json.loads(page.input_value("#arguments"))["scenario_id"] == TRAP
    step(page, "load_scenario", json.dumps({"scenario_id": TRAP}))
    assert page.text_content("#briefing") == episode.briefing

    for tool, arguments in [
        ("get_board_view", {}),
        calls[0],
        ("inspect_region", {"center_row": 3, "center_col": 3}),
        ("flag_cell", {"row": hazards[0][0], "col": hazards[0][1]}),
        ("submit_solution", {"flagged_positions": hazards}),
    ]:
        ours = episode.act(tool, **arguments)
        shown = step(page, tool, json.dumps(arguments))
        shown.pop("outcome", None)
        assert ours.ok and shown == json.loads(json.dumps(ours.result))
        assert float(page.text_content("#reward")) == pytest.approx(ours.reward, abs=0.001)
        assert page.get_attribute("#board", "alt") == episode.view().text
    assert page.evaluate("document.getElementById('board').decode().then(() => true)")
    expect(page.locator("#outcome")).to_contain_text("Won. Score 1")
    assert page.locator("#history li").count() == 9


def test_picking_a_tool_keeps_the_players_flags_and_seed(visit):
    episode = phantom_gym.make(TRAP, 5)
    page = visit()
    reset(page, "", seed=5)
    for button in ("load_scenario", "Step"):
        press(page, button)
    assert page.get_attribute("#board", "alt") == episode.view().text
    for row, col in episode.board["hazards"][:2]:
        episode.act("flag_cell", row=row, col=col)
        step(page, "flag_cell", json.dumps({"row": row, "col": col}))
    for button in ("submit_solution", "Step"):
        press(page, button)
    shown = json.loads(page.text_content("#result"))
    assert shown.pop("outcome")["score"] > 0
    assert shown == json.loads(json.dumps(episode.act("submit_solution").result))
    assert 'Optional: { "flagged_positions"' in page.inner_text("#about")


def test_each_visitor_has_a_game_of_their_own(visit):
    first, second = visit(), visit()
    seed = 2**63 - 1  # More than a JavaScript number holds.
    reset(first, "frozen-lake", seed, '{"grid_size": 6}')
    assert "No game is loaded" in step(second, "reveal_cell")["error"]
    assert first.input_value("#tool") == "move"
    press(first, "Step")
    first.get_by_label("As the model reads it").check()
    episode = phantom_gym.make("frozen-lake", seed, grid_size=6)
    episode.act("move", **episode.tools[0].example)
    assert first.inner_text("#board-text") == episode.view().text
    assert (first.text_content("#steps"), second.text_content("#steps")) == ("1", "0")


def test_the_ladders_and_hazard_odds_are_played_from_the_same_form(visit):
    page = visit()
    for scenario in ("shifting-pairs", "dark-lake", "fading-signals", "hazard-odds"):
        options = {} if scenario == "hazard-odds" else {"level": 1}
        episode, calls = reference_calls(scenario, 2, **options)
        reset(page, scenario, 2, json.dumps(options))
        assert json.loads(page.input_value("#arguments")) == episode.tools[0].example
        for tool, arguments in calls:
            step(page, tool, json.dumps(arguments))
        assert page.get_attribute("#board", "alt") == episode.view().text
        expect(page.locator("#outcome")).to_contain_text("Won. Score 1")


def test_wrong_input_is_explained_and_stays_text(visit):
    page = visit()
    page.set_viewport_size({"width": 360, "height": 700})
    reset(page, TRAP, options="{")
    assert "not valid JSON" in page.inner_text("#problem")
    reset(page, TRAP, options='{"rows": 99}')
    assert "rows must be" in page.inner_text("#problem")
    reset(page, TRAP)
    assert page.is_hidden("#problem")
    assert "could not be read" in step(page, "reveal_cell", '{"row": 1,')["error"]
    markup = "</pre><img src=x onerror=alert(1)>"
    assert markup in step(page, markup, json.dumps({markup: markup * 9}))["error"]
    assert page.locator("main img").count() == 1
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def keep_socket(page):
    page.add_init_script("""window.WebSocket = class extends WebSocket {
        constructor(url) { super(url); window.socket = this; }
    }""")


def on_a_dark_phone(page):
    keep_socket(page)
    page.set_viewport_size(DARK_PHONE["viewport"])
    page.emulate_media(color_scheme="dark")


everywhere = pytest.mark.parametrize("prepare", [keep_socket, on_a_dark_phone])


@everywhere
def test_a_new_link_is_whole_even_if_its_first_reset_is_refused(visit, prepare):
    page = visit(prepare=prepare)
    reset(page, TRAP)
    page.evaluate("socket.close()")
    expect(page.locator("#problem")).to_contain_text("Press Reset", timeout=PATIENCE_MS)
    assert page.text_content("#link") == "Disconnected" and is_in_view(page, "#problem")
    assert page.text_content("#status") == "disconnected"
    reset(page, TRAP, options='{"rows": 99}')
    assert "rows must be" in page.inner_text("#problem") and is_in_view(page, "#problem")
    assert (page.text_content("#link"), page.text_content("#status")) == ("Connected", "lobby")
    assert page.is_hidden("#board")
    step(page, "load_scenario", json.dumps({"scenario_id": TRAP}))
    assert page.evaluate("board.decode().then(() => board.naturalWidth)") > 0
    assert (page.text_content("#link"), page.text_content("#title")) == ("Connected", TRAP)


def test_a_practice_win_explains_its_total_on_a_dark_phone(visit):
    page = visit(prepare=on_a_dark_phone)
    step(page, "load_scenario", json.dumps({"scenario_id": TRAP}))
    step(page, "reveal_cell", '{"row": 99, "col": 0}')
    assert page.inner_text("#problem").startswith("Refused") and is_in_view(page, "#problem")
    assert is_light_on_dark(page, "#problem-text")
    step(page, "reset_scenario")
    answer = {"flagged_positions": phantom_gym.make(TRAP, 0).board["hazards"]}
    step(page, "submit_solution", json.dumps(answer))
    assert page.inner_text("#outcome").startswith("Won") and is_in_view(page, "#outcome")
    assert (page.text_content("#total"), page.text_content("#status")) == ("0", "done")
    assert "Practice earns no positive step rewards" in page.inner_text("#total-note")
    for part in ("#outcome", "#total-note", "#title", "#tool", "#tools button", "#history code"):
        assert is_light_on_dark(page, part), part


def test_the_keyboard_alone_plays_and_a_double_click_is_one_step(visit):
    page = visit()
    tab_to(page, "#scenario")
    page.keyboard.type("frozen")
    for button in ("#reset-form button", "#step-form button"):
        tab_to(page, button)
        page.keyboard.press("Enter")
        settle(page)
    assert (page.text_content("#title"), page.text_content("#steps")) == ("frozen-lake", "1")
    press(page, "Reset")
    page.dblclick("#step-form button", delay=40)
    settle(page)
    assert page.locator("#history li").count() == 2
