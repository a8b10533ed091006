"""A horizon in a real Chromium: in the viewer, and in the report, which is the same page."""

import json

import pytest
from playwright.sync_api import expect

import phantom_gym
from phantom_gym.reports import report
from phantom_gym.runs.losses import stored_losses
from tests.support.browser import DARK_PHONE, is_light_on_dark
from tests.support.memories import DEPOT, Everything, Leaky, clerk
from tests.support.scripted_agents import ScriptedAgent
from tests.support.showing import MARKUP
from tests.support.viewing import browser, me, viewing  # noqa: F401

# ruff: noqa: F811

pytestmark = pytest.mark.integration

PATIENCE = {"timeout": 120_000}


class Marking(Everything):
    def context(self):
        return f"</pre>{MARKUP}"

    def search(self, query):
        return [MARKUP]


MEMORIES = {
    "window": "window:4",
    "leaky": lambda: Leaky(0.3),
    "search": "search:2",
    "<b>odd</b>": Marking,
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    out = tmp_path_factory.mktemp("horizon")
    run = phantom_gym.horizon(memory=MEMORIES, n=2, options={"reports": 48}, out=out, run_id="h")
    phantom_gym.diagnose(run.folder)
    return run


@pytest.fixture(scope="module")
def viewer(run):
    with viewing(run.folder.parent) as url:
        yield url


@pytest.fixture(scope="module", params=["viewer", "report"])
def url(request, run, viewer):
    return (
        f"{viewer}/?run=h" if request.param == "viewer" else (run.folder / "report.html").as_uri()
    )


@pytest.fixture(autouse=True)
def dark_phone(me):
    me.page.set_viewport_size(DARK_PHONE["viewport"])
    me.page.emulate_media(color_scheme="dark")


def open_turn(me, url, episode, turn):
    me.visit(f"{url}#episode-{episode}?turn={turn}")
    me.page.wait_for_selector(".memory h2")
    assert me.fits()


def order_card(me, order):
    return me.page.locator(".order").filter(has=me.page.locator("strong", has_text=order["line"]))


def first_loss(run, memory, **keys):
    own = (x for x in stored_losses(run) if x["entry"].endswith(memory) and x["seed"] == 0)
    return next(x for x in own if keys.items() <= {**x, **(x["write"] or {})}.items())


def test_each_memory_has_a_card_and_a_series_and_idle_sections_are_gone(me, url, run):
    me.visit(url)
    cards = run.scorecard()["players"]
    for card, shown in zip(cards, me.page.locator("#horizon .card").all_inner_texts(), strict=True):
        assert f"exact ({card['memory']})" in shown and card["loses"] in shown
        assert card["recall"]["text"] in shown and f"{card['prompt_tokens']:,}" in shown
    assert "n is 2, not 5" in me.page.inner_text("#horizon")
    plots = me.page.locator("#horizon .plot").all()
    assert [plot.locator("[data-series]").count() for plot in plots] == [4, 4, 4]
    sections = me.page.locator(".sections a").all_inner_texts()
    assert sections == ["Horizon", "Causes", "Settings", "Episodes"]
    assert me.page.locator("b, img").count() == 0 and me.fits()

    me.page.get_by_label("exact (search), carried").dispatch_event("click")
    me.settle()
    me.click("#list a")
    expect(
        me.page.locator(".order:not([data-tone=right])", has_text="carried ·")
    ).not_to_have_count(0)


@pytest.mark.parametrize(("width", "scheme"), [(360, "dark"), (1280, "light")])
def test_the_plots_and_a_turn_can_be_read_on_any_screen(me, url, run, width, scheme):
    me.page.set_viewport_size({"width": width, "height": 800})
    me.page.emulate_media(color_scheme=scheme)
    me.visit(url)
    boxes = [plot.bounding_box() for plot in me.page.locator("#horizon .plot").all()]
    assert all(box["width"] > 280 and box["x"] + box["width"] <= width for box in boxes)
    assert len({box["y"] for box in boxes}) == (3 if width == 360 else 1)
    assert is_light_on_dark(me.page, "#horizon .loses") == (scheme == "dark")
    open_turn(me, url, 2, first_loss(run, "leaky")["turn"])
    assert is_light_on_dark(me.page, ".order strong") == (scheme == "dark")


def test_a_window_says_which_reports_it_held_and_which_lines_were_among_them(me, url, run):
    record = next(run.episodes())
    for is_right in (True, False):
        order = next(o for o in record["orders"][9:] if (o["mark"] == "right") == is_right)
        open_turn(me, url, 0, order["report"])
        assert f"held reports {order['report'] - 4} to {order['report']}." in me.text("memory")
        lines = order_card(me, order).locator("li").all_inner_texts()
        for needed, shown in zip(order["needed"], lines, strict=True):
            assert needed["line"] in shown
            assert shown.startswith("missing") == (needed["report"] < order["report"] - 4)


def test_the_write_that_lost_a_line_shows_before_and_after(me, url, run):
    loss = first_loss(run, "leaky", lost_by="context", was_held=True)
    open_turn(me, url, 2, loss["turn"])
    before, after = order_card(me, loss["order"]).locator(".write pre").all()
    assert before.locator("del").all_inner_texts() == [loss["line"]]
    assert after.inner_text() and loss["line"] not in after.inner_text()
    me.visit(url)
    count = sum(x["entry"].endswith("leaky") for x in stored_losses(run))
    assert f"exact (leaky) {count} lost facts" in me.page.inner_text("#diagnosis")


def test_what_a_search_returned_stands_beside_the_lines_and_stays_text(me, url, run):
    loss = first_loss(run, "search", lost_by="search")
    open_turn(me, url, 4, loss["turn"])
    card = order_card(me, loss["order"])
    assert card.locator("pre").inner_text() == "\n".join(loss["found"])
    assert card.locator("li", has_text=loss["line"]).inner_text().startswith("missing")
    open_turn(me, url, 6, loss["turn"])
    assert me.text("memory").count(MARKUP[:45]) > 1 and "\x1b" not in me.text("memory")
    assert me.page.locator("img").count() == 0 and me.page.evaluate("window.broken") is None


def test_a_turn_that_played_itself_says_so(me, url, run):
    turns = next(run.episodes())["turns"]
    open_turn(me, url, 2, max(n for n, turn in enumerate(turns, 1) if turn.get("automatic")))
    assert me.text("verdict") == "automatic" and "played itself" in me.text("reason")
    assert me.part("reply").is_hidden()


def test_the_list_of_runs_gives_each_memorys_recall(me, viewer, run):
    me.visit(viewer)
    shown = [row[:2] for row in me.rows(".run")]
    cards = run.scorecard()["players"]
    assert shown == [[f"exact ({p['memory']})", p["recall"]["text"]] for p in cards] and me.fits()


def test_retries_keep_orders_and_needed_lines_with_their_reports(me, tmp_path):
    def stammer(messages, tools):
        is_retry = "could not" in messages[-1]["content"][-6000:].lower() or tries.pop()
        return clerk(messages, tools) if is_retry else "Hm."

    tries = [False, True] * 99
    run = phantom_gym.evaluate(
        stammer, DEPOT, 1, memory=Everything, options={"reports": 16}, out=tmp_path
    )
    (record,) = run.episodes()
    order, turns = record["orders"][-1], [turn["shown"] for turn in record["turns"]]
    assert len(turns) > 16
    open_turn(
        me,
        (run.folder / "report.html").as_uri(),
        0,
        max(n for n, t in enumerate(turns, 1) if order["line"] in t),
    )
    assert order["needed"][0]["line"] in me.page.locator(".memory mark").all_inner_texts()
    order_card(me, order).locator("li a").first.click()
    me.settle()
    assert order["needed"][0]["line"] in me.part("shown").text_content()


def test_a_report_keeps_the_missed_orders_of_a_long_game_and_says_what_it_left_out(
    me, run, tmp_path, monkeypatch
):
    monkeypatch.setattr(report, "_SAMPLED", report._SAMPLED._replace(turns=3))
    report.write_report([run], path := tmp_path / "report.html")
    missed = next(o for o in next(run.episodes())["orders"] if o["mark"] != "right")
    open_turn(me, path.as_uri(), 0, missed["report"])
    assert order_card(me, missed).is_visible()
    me.press("Home")
    assert "This turn is left out" in me.text("problem")


def test_in_another_game_the_lines_that_a_write_dropped_are_marked(me, tmp_path):
    class Wiped(Everything):
        turn = 0

        def add(self, messages):
            self.turn += 1
            self.messages = [] if self.turn == 6 else self.messages + messages

    players = {"agent": ScriptedAgent("forgets")}
    run = phantom_gym.evaluate(players, "concentration", 2, memory=Wiped, out=tmp_path)
    found = phantom_gym.diagnose(run, players, limit=2)
    me.visit((run.folder / "report.html").as_uri())
    assert f"context {len(found)} of {len(found)}" in " ".join(
        me.page.inner_text("#diagnosis").split()
    )
    me.click("#diagnosis .cause[data-tone=context] p a")
    write = me.page.locator(".write")
    assert "Before the write, at turn 6" in write.inner_text() and write.locator("del").count()
    assert "The memory gave no context." in write.inner_text() and me.fits()


def test_a_private_horizons_report_holds_neither_its_seed_nor_its_lines(tmp_path):
    run = phantom_gym.horizon(
        memory="window:1", n=2, seed=918273, options={"reports": 16}, out=tmp_path
    )
    phantom_gym.diagnose(run.folder)
    page, record = (run.folder / "report.html").read_text(), next(run.episodes())
    assert "lost facts" in page and "The crate" not in page and "Day " not in page
    assert "918273" not in page and json.dumps(record["seed"]) not in page
