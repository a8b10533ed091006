"""The report, opened from disk in a real browser."""

import json
import re

import pytest
from playwright.sync_api import expect

import phantom_gym
from phantom_gym.reports import replays
from phantom_gym.reports.report import write_report
from phantom_gym.runs.diagnoses import all_diagnoses, cause_shares, worked_example
from phantom_gym.runs.suites.level_card import headline_text
from tests.support.runs import played, stored
from tests.support.scripted_server import tool_calls
from tests.support.showing import MARKUP, ODD_NAME, WINNING, cli, moves, scripted  # noqa: F401
from tests.support.viewing import LONG_REPLY, PAIRS, browser, me, messy_pairs  # noqa: F401

pytestmark = pytest.mark.integration

# ruff: noqa: F811

GRID = "flash_fade_minefield_7x7"
GAMES = [GRID, "frozen-lake", "ascii-grid-maze", "concentration"]


@pytest.fixture
def report(me, tmp_path):
    """Opens the report of some runs, or lists of records. It may load nothing, and not fail."""
    path = tmp_path / "report.html"

    def opened(*runs, at="", width=1280, **settings):
        made = [
            stored(tmp_path / f"run{n}", run) if isinstance(run, list) else run
            for n, run in enumerate(runs)
        ]
        write_report(made, path, **settings)
        me.page.set_viewport_size({"width": width, "height": 800})
        me.url = path.as_uri()
        me.visit(me.url + at)
        return me

    yield opened
    assert [url for url in me.requests if not url.startswith(path.as_uri())] == []


def test_keys_step_through_an_episode_and_jump_to_mistakes(report):
    replies = [*moves("RIGHT", "UP", "RIGHT"), "hm", *moves("DOWN", "DOWN")]
    me = report([scripted(replies)], at="#episode-0")
    assert me.where() == ("Turn 6 of 6", "blunder")
    assert me.press("Home") == me.press("ArrowLeft") == ("Turn 1 of 6", "sound")
    assert me.press("m") == ("Turn 2 of 6", "wasted")
    assert me.press("ArrowRight") == ("Turn 3 of 6", "sound")
    assert me.press("m") == ("Turn 4 of 6", "unreadable")
    assert me.press("M") == ("Turn 2 of 6", "wasted")
    assert me.press("d") == ("Turn 6 of 6", "blunder")
    assert "hole at (2,2)" in me.text("reason")
    assert (me.text("better"), me.text("reply")) == ("move(direction=RIGHT)", ">>> MOVE: DOWN")
    assert me.press("ArrowRight") == me.press("End") == ("The end", "lost")
    assert me.press("m") == ("Turn 2 of 6", "wasted")


def test_a_copied_address_opens_that_very_call(report):
    twice = tool_calls(("get_status", {}), ("get_status", {}))
    me = report([played(), scripted([twice] * 2, GRID, stop="forfeit")], at="#episode-1?turn=2")
    for key, place in (("ArrowRight", "Turn 2 of 2, call 4 of 4"), ("End", "The end")):
        me.press(key)
        me.visit(me.page.url)
        assert (me.where()[0], me.text("player")) == (place, "script")
    me.visit(f"{me.url}#episode-1?turn=3")
    assert "the episode has 2 turns" in me.page.inner_text("#notice")
    assert me.page.is_hidden("#viewer")


def test_an_episode_outside_the_sample_says_how_to_embed_it(report, cli, tmp_path):
    record = scripted(moves("DOWN"))
    me = report([record | {"rollout": n} for n in range(500)], at="#episode-390")
    assert "--episodes 390" in me.page.inner_text("#notice") and me.page.is_hidden("#viewer")
    me.click("#notice a")
    assert "A sample of 60 of the 500 episodes" in me.page.inner_text("#sample")
    assert (tmp_path / "report.html").stat().st_size < 400_000

    cli("report", "run0", "--out", "report.html", "--replays", 0, "--episodes", "390,7", 8)
    me.visit(f"{me.url}#episode-390")
    assert "rollout 390" in me.text("conditions")
    me.press("Escape")
    assert [row[0] for row in me.rows("#list")] == ["7", "8", "390"]
    me.visit(f"{me.url}#episode-500")
    assert "no such episode" in me.page.inner_text("#notice")
    assert "out of range" in cli("report", "run0", "--episodes", 500, status=2)
    assert "is not an episode" in cli("report", "run0", "--episodes", "last", status=2)


def test_each_game_shows_what_the_player_saw_beside_the_truth(report):
    script = """svg => [...(svg.startsWith('[') ? document.querySelector(svg)
        : new DOMParser().parseFromString(svg, 'text/html').querySelector('svg')).children]
        .map(shape => shape.outerHTML)"""
    me = report([played(name) for name in GAMES])
    for name in GAMES:
        me.click(f"#heat tr:has-text('{name}') .score")
        episode = phantom_gym.make(name)
        game, view = episode.game, episode.view()
        truth = game.truth(episode.state, game.knowledge(view))
        for side, expected in (("seen", view.svg), ("truth", truth.svg)):
            drawn = me.page.evaluate(script, f"[data-part={side}] svg")
            wanted = me.page.evaluate(script, expected)
            assert drawn[: len(wanted)] == wanted
            assert len(drawn) - len(wanted) == ("row=" in me.text("call"))  # A ring.
        me.press("Escape")


def test_the_tables_hold_the_runs_figures_and_lead_to_its_episodes(report):
    cut = scripted(moves("LEFT"), player="weak", stop="context_overflow", seed=1)
    cut["turns"][0]["finish_reason"] = "length"
    weak = [scripted(moves("DOWN"), player="weak"), cut]
    me = report([*weak, *(played(board=seed) for seed in range(2))])
    best, worst = me.rows("#standings")
    assert best[:4] == ["reference", "1.00 (0.34 to 1.00)", "", "100% (34% to 100%)"]
    assert me.rows("#heat") == [["frozen-lake", *(f"{row[1]} 2 episodes" for row in (best, worst))]]
    assert me.rows("#verdicts")[1][1:] == ["50.0%", "0", "50.0%", "0", "0", "0", "2", "1", "1"]
    causes = {row[0].split()[0]: row[1:] for row in me.rows("#causes")}
    assert causes == {name: ["0", "1"] for name in ("Blunder", "Context")}
    assert not me.page.locator("#leaderboard .warning").count()
    me.click("#verdicts a[href*=wasted]")
    assert [row[0] for row in me.rows("#list")] == ["3"]
    me.click("#clear")
    me.page.get_by_label("Search the replies").fill("move: left")
    expect(me.page.locator("#list tbody th")).to_have_text(["3"], timeout=60_000)


def test_errors_do_not_rank_one_of_two_equal_players_first(report):
    ease = {0: 1.0, 1: 0.8, 2: 0.2, 3: 0.0}
    steady = [played(board=seed, player="steady", score=score) for seed, score in ease.items()]
    error = {"status": "error", "error": "HTTP 500"}
    flaky = [r | {"player": "flaky"} | (error if r["score"] < 0.5 else {}) for r in steady]
    me = report([*steady, *flaky])
    assert "Errors left these players" in me.page.inner_text("#leaderboard .warning")
    figures = {row[0]: (row[1][:4], row[3][:4]) for row in me.rows("#standings")}
    assert figures == {"flaky": ("0.90", "0.90"), "steady": ("0.90", "0.50")}
    me.click("#heat a:text('2 errors')")
    me.click("#list a")
    assert "HTTP 500" in me.text("reason")


def test_two_memory_modes_of_a_model_are_labelled_and_paired(report):
    full, perfect = (
        [played(board=seed, player="m", memory=memory, score=score) for seed in range(8)]
        for memory, score in (("full", 0.5), ("perfect", 0.75))
    )
    me = report(full, perfect, width=360)
    assert [row[0] for row in me.rows("#standings")] == ["m (perfect)", "m (full)"]
    ((first, second, boards, gap, verdict),) = me.rows("#pairs")
    assert (first, second, boards, gap[:4], verdict) == (
        "m (perfect)",
        "m (full)",
        "8",
        "0.25",
        "yes",
    )
    assert me.fits()
    me.visit(f"{me.url}#run-1-episode-3")
    assert me.text("player") == "m (perfect)"


def test_a_cell_opens_its_costliest_mistake(report):
    wasteful = scripted(moves("UP", *WINNING))
    late, early = scripted(moves("RIGHT", "RIGHT", "DOWN", "DOWN")), scripted(moves("UP", "DOWN"))
    records = [*[scripted(moves(*WINNING))] * 70, wasteful, late, early]
    late["score"] = 0.25
    me = report([record | {"rollout": n} for n, record in enumerate(records)])
    me.click("#heat .score")
    assert "rollout 72" in me.text("conditions")
    assert me.where() == ("Turn 2 of 2", "blunder")


def test_the_notes_it_had_stand_beside_the_notes_it_wrote(report):
    me = report([messy_pairs()], at="#episode-0?turn=2")

    def marked(side, tag):
        return "".join(me.part(side).locator(tag).all_inner_texts())

    assert (me.text("had"), me.text("wrote")) == ("owl 2,1 cat 0,0", "none")
    assert "could not be read" in me.text("remark")
    me.press("ArrowRight")
    assert (marked("had", "del"), marked("wrote", "ins")) == ("cat 0,0", "fox 3,3 🦉")
    me.press("ArrowRight")
    assert marked("wrote", "del.cut") == "THE REST"
    assert "limit of 200 bytes: it wrote 208" in me.text("remark")
    me.press("ArrowRight")
    assert "THE REST" not in me.text("had") and "wrote no notes" in me.text("remark")


def test_a_dropped_entry_is_marked_whole_and_a_changed_one_in_part(report):
    notes = ["0,0=owl 0,1=fox 0,2=cup 0,3=bed", "0,1=fox 0,2=hat 0,3=bed"]
    replies = [tool_calls(("move", json.dumps({"direction": "UP", "notes": n}))) for n in notes]
    record = scripted(replies, memory="notepad:200b", stop="forfeit")
    me = report([record], at="#episode-0?turn=2")
    assert me.part("had").locator("del").all_text_contents() == ["0,0=owl ", "cup "]
    assert me.part("wrote").locator("ins").all_text_contents() == ["hat "]


def test_counts_of_mistakes_and_of_overwrites_read_as_english(report):
    record = messy_pairs()
    call = record["turns"][-1]["calls"][0]
    call["needed"] = [call["needed"][0] | {"changes": changes} for changes in range(4)]
    me = report([record], at="#episodes?")
    assert "1 × lapse" in me.rows("#list")[0][-1]
    me.click("#list a")
    facts = me.part("facts").locator("li").all_text_contents()
    assert [fact.partition("overwritten ")[2] for fact in facts] == ["", "once", "twice", "3 times"]


def test_a_needed_fact_is_on_the_board_and_leads_to_the_turn_that_showed_it(report):
    record = messy_pairs()
    needed = record["turns"][-1]["calls"][0]["needed"]
    me = report([record], at="#episode-0")
    marks = me.part("seen").locator(".fact text")
    assert needed and marks.all_text_contents() == [fact["content"] for fact in needed]
    marks.first.click()
    me.settle()
    assert me.where()[0] == f"Turn {needed[0]['shown']} of 6"
    assert me.part("seen").locator(".pointed").count() == 1


def test_a_long_reply_has_room_and_on_a_phone_the_verdict_is_by_the_buttons(report):
    me = report([messy_pairs()], at="#episode-0?turn=3", width=360)
    assert LONG_REPLY.strip() in me.text("reply")
    assert "🦉" in me.text("reply") and "\\ud83e" not in me.text("reply")
    assert me.part("reply").evaluate("pre => pre.scrollHeight <= pre.clientHeight") and me.fits()
    assert (
        me.part("card").bounding_box()["y"] - me.page.locator("#toolbar").bounding_box()["y"] < 250
    )
    me.page.evaluate("scrollTo(0, 3000)")
    expect(me.page.locator("#verdicts-now")).to_be_in_viewport()


def test_what_a_model_writes_stays_text(report):
    replies = [tool_calls((MARKUP, {MARKUP: MARKUP, "notes": MARKUP})) | {"content": MARKUP}]
    record = scripted(replies, GRID, player=ODD_NAME + MARKUP, memory="notepad:500", stop="error")
    me = report([record | {"scenario": "<b>mine_</b>", "error": MARKUP}])
    assert me.rows("#standings")[0][0].startswith(ODD_NAME + MARKUP[:45])
    assert me.rows("#heat") == [["<b>mine_</b>", "only errors 1 error"]]
    me.click("#heat .errors")
    me.click("#list a")
    assert MARKUP[:45] in me.text("reason")
    me.press("Home")
    assert all(MARKUP[:45] in me.text(part) for part in ("reply", "wrote", "call"))
    assert me.page.locator("img, i, b").count() == 0
    assert me.page.evaluate("window.broken") is None


def test_a_very_long_game_says_which_boards_it_leaves_out(report, monkeypatch):
    monkeypatch.setattr(replays, "_FRAME_LIMIT", 2)
    me = report([scripted(moves(*WINNING))], at="#episode-0?turn=4")
    assert "left out" in me.text("problem") and me.text("reply") == ">>> MOVE: DOWN"


def test_the_figures_and_the_words_stand_when_a_record_cannot_be_replayed(report):
    me = report([played(game="uninstalled")])
    assert me.rows("#standings")[0][:2] == ["reference", "1.00"]
    me.click("#heat .score")
    assert "Unknown game 'uninstalled'" in me.text("problem") and "MOVE" in me.text("reply")


def test_a_bench_opens_with_its_scorecard_and_plots(report, tmp_path):
    run = phantom_gym.bench("span:8", [PAIRS], n=12, out=tmp_path)
    (player,) = run.scorecard()["players"]
    ladder, me = player["ladders"][PAIRS], report(run)
    assert me.page.locator("section").first.get_attribute("id") == "scorecard"
    card = " ".join(me.page.inner_text("#scorecard .card").split())
    assert headline_text(player) in card and ladder["meaning"] in card
    counts = me.page.locator("#ladders .count").all_text_contents()
    assert counts == [str(row["games"]) for row in ladder["by_level"]]
    assert len(me.page.get_attribute("#ladders .curve", "points").split()) == 12
    plots = me.page.locator("#recall figcaption").all_inner_texts()
    assert plots == ["By age", "By load", "By overwrites"]

    top = ladder["by_level"][-1]
    me.click(f"#ladders a[href$='level={top['level']}'] circle")
    assert [row[2] for row in me.rows("#list")] == [f"{PAIRS}@{top['level']}"] * top["games"]
    me.click("#recall a[href$='overwrites+1'] circle")
    overwritten = sum(
        any(
            max((f["changes"] for f in t["calls"][0]["needed"]), default=0) == 1 for t in r["turns"]
        )
        for r in run.episodes()
    )
    assert 0 < len(me.rows("#list")) == overwritten < len(run)


def test_stated_odds_are_plotted_against_the_true_ones(report):
    reply = tool_calls(("state_odds", {"odds": [0.9] * 5}))
    me = report([scripted([reply], "hazard-odds")])
    reference = played("hazard-odds")["turns"][0]["calls"][0]["arguments"]["odds"]
    marks = me.page.locator("#odds a").evaluate_all("links => links.map(a => a.ariaLabel)")
    found = [re.search(r"90% stated for a true (\d+)%, over (\d)", mark) for mark in marks]
    assert sum(int(each[2]) for each in found) == 5
    mean = sum(int(each[1]) * int(each[2]) for each in found) / 500
    assert mean == pytest.approx(sum(reference) / 5, abs=0.006)


def test_a_cause_leads_to_its_example_with_the_probes_and_the_turn_that_lost_the_fact(
    report, tmp_path
):
    run = phantom_gym.evaluate("span:4", PAIRS, n=3, out=tmp_path)
    phantom_gym.diagnose(run)
    share = next(s for s in cause_shares(all_diagnoses(run))["span:4"] if s.cause == "forgotten")
    example, me = share.example, report(run)
    assert worked_example(example) in me.page.inner_text("#diagnosis")
    me.click("#diagnosis a[href*='diagnosis=forgotten']")
    assert len(me.rows("#list")) == share.mistakes
    me.click("#diagnosis [data-tone=forgotten] p a")
    assert me.where()[0].startswith(f"Turn {example['turn']} ")
    assert me.part("probes").locator(".probe").count() == len(example["probes"])
    me.click(".probe summary:has-text('Quiz')")
    assert "Do not move yet." in me.text("probes")
    me.click("a:text('Lost at turn')")
    assert me.where()[0].startswith(f"Turn {example['lost_at']} ")
