"""The report, opened from disk in a real browser."""

from contextlib import contextmanager

import pytest

import phantom_gym
from phantom_gym.reports import replays
from phantom_gym.reports.report import write_report
from tests.support.browser import chromium, watch_errors
from tests.support.runs import played, stored
from tests.support.scripted_server import tool_calls
from tests.support.showing import MARKUP, ODD_NAME, WINNING, moves, scripted

GRID = "flash_fade_minefield_7x7"
GAMES = [GRID, "frozen-lake", "ascii-grid-maze", "concentration"]


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


@pytest.fixture
def report(browser, tmp_path):
    """Opens the report of one run for each list of records. It may load nothing, and not fail."""

    @contextmanager
    def opened(*runs, width=1280, **settings):
        path = tmp_path / "report.html"
        made = [stored(tmp_path / f"run{n}", records) for n, records in enumerate(runs)]
        write_report(made, path, **settings)
        with browser.new_page(viewport={"width": width, "height": 900}) as page:
            page.set_default_timeout(120_000)
            errors, requests = watch_errors(page), []
            page.on("request", lambda request: requests.append(request.url))
            page.goto(f"{path.as_uri()}#replays")
            if page.locator("#viewer").count():
                page.wait_for_selector("#viewer[data-episode]")
            yield page
            assert not errors
            assert [url for url in requests if not url.startswith(path.as_uri())] == []

    return opened


def rows(page, table):
    cells = "row => [...row.cells].map(cell => cell.textContent.trim().replace(/\\s+/g, ' '))"
    return page.eval_on_selector_all(f"{table} tbody tr", f"rows => rows.map({cells})")


def shapes(page, svg):
    """The markup of an SVG's shapes as the browser holds it, from a selector or from source."""
    script = """svg => [...(svg.startsWith('#') ? document.querySelector(svg)
        : new DOMParser().parseFromString(svg, 'text/html').querySelector('svg')).children]
        .map(shape => shape.outerHTML)"""
    return page.evaluate(script, svg)


def test_keys_step_through_a_replay_and_jump_to_mistakes(report):
    replies = [*moves("RIGHT", "UP", "RIGHT"), "hm", *moves("DOWN", "DOWN")]
    with report([scripted(replies)]) as page:

        def press(key):
            page.keyboard.press(key)
            return page.inner_text("#position"), page.inner_text("#verdict")

        assert press("ArrowLeft") == ("Turn 1, call 1 of 6", "sound")
        assert press("m") == ("Turn 2, call 2 of 6", "wasted")
        assert press("ArrowRight") == ("Turn 3, call 3 of 6", "sound")
        assert press("m") == ("Turn 4, call 4 of 6", "unreadable")
        assert press("M") == ("Turn 2, call 2 of 6", "wasted")
        assert press("d") == ("Turn 6, call 6 of 6", "blunder")
        assert "hole at (2,2)" in page.inner_text("#reason")
        assert page.inner_text("#better") == "move(direction=RIGHT)"
        assert page.inner_text("#reply") == ">>> MOVE: DOWN"
        assert press("ArrowRight") == press("End") == ("The end", "lost")
        assert press("m") == ("Turn 2, call 2 of 6", "wasted")
        page.click("#previous")
        assert page.inner_text("#position") == "Turn 1, call 1 of 6"


def test_each_game_shows_what_the_player_saw_beside_the_truth(report):
    with report([played(name) for name in GAMES]) as page:
        for name in GAMES:
            link = page.locator("#heat tr", has_text=name).locator("a")
            link.click()
            page.wait_for_selector(f"#viewer[data-episode={link.get_attribute('href')[1:]}]")
            assert page.input_value("#scenario") == name
            episode = phantom_gym.make(name)
            game, view = episode.game, episode.view()
            truth = game.truth(episode.state, game.knowledge(view))
            for side, expected in (("#seen svg", view.svg), ("#truth svg", truth.svg)):
                drawn, wanted = shapes(page, side), shapes(page, expected)
                assert drawn[: len(wanted)] == wanted
                assert len(drawn) - len(wanted) == ("row=" in page.inner_text("#call"))  # A ring.
            if name == GRID:
                assert "0%" in page.text_content("#truth") and "%" not in page.text_content("#seen")
            page.keyboard.press("End")
            assert page.inner_text("#verdict") == "won"


def test_the_tables_hold_the_runs_figures(report):
    cut = scripted(moves("LEFT"), player="weak", stop="context_overflow", seed=1)
    cut["turns"][0]["finish_reason"] = "length"
    error = scripted([], player="weak", stop="error", seed=2) | {"error": "HTTP 500"}
    weak = [scripted(moves("DOWN"), player="weak"), cut, error]
    with report([*weak, *(played(board=seed) for seed in range(3))]) as page:
        best, worst = rows(page, "#leaderboard")
        assert best[:4] == ["reference", "1.00 (0.44 to 1.00)", "", "100% (44% to 100%)"]
        assert (worst[0], worst[5], worst[6]) == ("weak", "2", "1")
        assert rows(page, "#heat") == [["frozen-lake", best[1], worst[1]]]
        mistakes = rows(page, "#verdicts")[1]
        assert mistakes[2:] == ["50.0%", "0", "50.0%", "0", "0", "0", "2", "1", "1"]
        causes = {row[0].split()[0]: row[1:] for row in rows(page, "#causes")}
        assert causes == {name: ["0", "1"] for name in ("Blunder", "Context", "Error")}
        assert "Every episode is here" in page.inner_text("#sample")
        assert "did not all play the same boards" not in page.inner_text("#leaderboard")
        page.select_option("#player", "weak")
        page.select_option("#episode", "episode-5")
        page.wait_for_selector("#viewer[data-episode=episode-5]")
        assert "HTTP 500" in page.inner_text("#reason")


def test_what_a_model_writes_stays_text(report):
    replies = [tool_calls((MARKUP, {MARKUP: MARKUP, "notes": MARKUP})) | {"content": MARKUP}]
    record = scripted(replies, GRID, player=ODD_NAME + MARKUP, memory="notepad:500", stop="error")
    with report([record | {"scenario": "<b>mine_</b>", "error": MARKUP}]) as page:
        for field in ("#reply", "#notes", "#call"):
            assert MARKUP[:-2] in page.text_content(field)
        page.keyboard.press("End")
        assert MARKUP[:-2] in page.text_content("#reason")
        assert rows(page, "#leaderboard")[0][0].startswith(ODD_NAME + MARKUP[:45])
        assert rows(page, "#heat") == [["<b>mine_</b>", "only errors"]]
        assert page.locator("img, i, b").count() == 0
        assert page.evaluate("window.broken") is None


def test_runs_that_share_a_player_stay_apart_and_fit_a_phone(report):
    with report([played(board=0)], [played(board=1), played(by="random")], width=360) as page:
        names = [row[0] for row in rows(page, "#leaderboard")]
        assert names == ["reference (run0)", "reference (run1)", "random"]
        assert "did not all play the same boards" in page.inner_text("#leaderboard")
        page.select_option("#player", "reference (run1)")
        page.wait_for_selector("#viewer[data-episode=run-1-episode-1]")
        assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_large_run_embeds_a_stated_sample(report, tmp_path):
    record = scripted(moves("DOWN"))
    with report([record | {"rollout": n} for n in range(2_000)]) as page:
        assert "A sample of 60 of the 2,000 episodes" in page.inner_text("#sample")
        assert page.locator("#episode option").count() == 60
    assert (tmp_path / "report.html").stat().st_size < 400_000


def test_a_very_long_replay_says_what_it_leaves_out(report, monkeypatch):
    monkeypatch.setattr(replays, "_FRAME_LIMIT", 2)
    with report([scripted(moves(*WINNING))]) as page:
        assert page.inner_text("#position") == "Turn 1, call 1 of 6"
        page.keyboard.press("End")
        assert "last 4 calls are left out" in page.inner_text("#reason")


def test_the_figures_stand_when_a_record_cannot_be_replayed(report):
    with report([played(game="uninstalled")]) as page:
        assert rows(page, "#leaderboard")[0][:2] == ["reference", "1.00"]
        assert "Unknown game 'uninstalled'" in page.inner_text("#replays")
