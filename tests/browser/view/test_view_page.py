"""The viewer in a real Chromium, against the real command. The report's tests cover the rest."""

import json
import re
import shutil

import pytest
from playwright.sync_api import expect

import phantom_gym
from phantom_gym.reports.report import write_report
from phantom_gym.runs.diagnoses import DIAGNOSES_FILE, diagnosis_folder
from tests.support.browser import is_in_view
from tests.support.runs import played, stored
from tests.support.scripted_server import tool_calls
from tests.support.showing import MARKUP, WINNING, cli, moves, scripted  # noqa: F401
from tests.support.viewing import LONG_REPLY, PAIRS, browser, me, messy_pairs, viewing  # noqa: F401

# ruff: noqa: F811

pytestmark = pytest.mark.integration

ODD_FOLDER = "<img src=x onerror=window.broken=1> &#?"
DOWN = {"tool": "move", "arguments": {"direction": "DOWN"}}
PATIENCE = {"timeout": 120_000}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("view")
    careless = scripted(moves("RIGHT", "RIGHT", "DOWN", "DOWN"), player="careless")
    stored(root / "first", [careless, messy_pairs("messy")])
    stored(root / "second", [scripted(moves(*WINNING), player="careful")])
    stored(root / ODD_FOLDER, [played(board=3, player=MARKUP)])
    return root


@pytest.fixture(scope="module")
def url(root):
    with viewing(root) as url:
        yield url


@pytest.fixture(params=["viewer", "report"])
def page_of(request, root, url):
    """Gives the address of some records, or of a run. Each test has a folder under the root."""
    folder = root / "runs" / re.sub(r"\W", "-", request.node.name)

    def address(run):
        run = stored(folder, run) if isinstance(run, list) else run
        if request.param == "viewer":
            return f"{url}/?run={run.folder.relative_to(root)}"
        write_report([run], run.folder / "report.html")
        return (run.folder / "report.html").as_uri()

    address.folder = folder
    yield address
    shutil.rmtree(folder, ignore_errors=True)


def diagnosed(run, turn, played, verdict, reply="Sure."):
    """Stores the diagnosis of one call of the run's first episode, with two tries at a probe."""
    player, scenario, seed, rollout = run.digests()[0].key
    tries = [{"reply": reply, "outcome": "sound"}] * 2
    diagnosis = {"format": 1, "player": player, "scenario": scenario, "seed": seed}
    diagnosis |= {"rollout": rollout, "turn": turn, "played": played, "verdict": verdict}
    diagnosis |= {"cause": "slip", "facts": [], "lost_at": None, "decisive": True, "memory": None}
    diagnosis["probes"] = [{"kind": "repeat", "turn": turn, "paragraph": "", "tries": tries}]
    diagnosis_folder(run).mkdir()
    (diagnosis_folder(run) / DIAGNOSES_FILE).write_text(json.dumps(diagnosis | {"repeats": 2}))
    return run


def test_the_keyboard_alone_leads_from_the_runs_to_a_mistake_and_back(me, url):
    def tab_to(selector):
        for _ in range(200):
            me.page.keyboard.press("Tab")
            if me.page.evaluate("s => document.activeElement.matches(s)", selector):
                return
        pytest.fail(f"Tab never reached {selector}")

    me.visit(url)
    tab_to("a[href$=first]")
    me.page.keyboard.press("Enter")
    me.page.wait_for_selector("#list a")
    tab_to("#filter-verdict")
    me.page.keyboard.type("unr")
    expect(me.page.locator("#found")).to_have_text("1 episode", **PATIENCE)
    tab_to("#list a")
    assert me.press("Enter") == ("Turn 2 of 6", "unreadable")
    assert me.press("m") == ("Turn 6 of 6", "lapse")
    tab_to(".facts a")
    assert me.press("Enter")[0] != "Turn 6 of 6"
    me.press("Escape")
    assert me.page.input_value("#filter-verdict") == "unreadable"
    assert me.page.evaluate("document.activeElement.ariaLabel") == "Episode 1"


def test_two_players_of_a_board_stand_side_by_side_from_where_they_part(me, url, root):
    me.visit(f"{url}/?run=first#episode-0")
    me.page.get_by_label("Side by side with").select_option(label="careful, second, won")
    expect(me.part("call")).to_have_text(
        ["move(direction=DOWN)", "move(direction=RIGHT)"], **PATIENCE
    )
    assert "part at turn 3" in me.page.inner_text("#parting")
    me.page.evaluate("document.activeElement.blur()")
    me.press("ArrowRight")
    me.press("ArrowRight")
    with viewing(root) as restarted:
        me.visit(me.page.url.replace(url, restarted))
        assert me.part("verdict").all_inner_texts() == ["lost", "sound"]
        assert me.page.inner_text("#position") == "Turn 5 of 6"
        expect(me.page.locator("#rival option")).to_have_count(2)
        me.page.wait_for_load_state("networkidle")
        me.page.goto("about:blank")


def test_a_run_in_progress_updates_as_it_goes(me, url, root):
    me.visit(url)
    stored(root / "growing", [played()])
    me.page.get_by_role("link", name="growing").click()
    expect(me.page.locator("#found")).to_have_text("1 episode", **PATIENCE)
    stored(root / "growing", [played(board=1, score=0.5)])
    expect(me.page.locator("#found")).to_have_text("2 episodes", **PATIENCE)
    assert me.rows("#standings")[0][1].startswith("0.75")


def test_a_bad_start_in_the_address_lists_from_the_first_episode(me, url):
    me.visit(f"{url}/?run=first#episodes?start=-1")
    assert me.page.inner_text("#found") == "2 episodes" and me.page.is_hidden("#notice")


def test_runs_open_together_and_their_names_stay_text(me, url):
    me.visit(url)
    for name in ("second", ODD_FOLDER):
        me.page.get_by_label(f"Tick {name}").check()
    assert me.page.locator("img").count() == 0
    me.page.get_by_role("button", name="Open the ticked runs together").click()
    me.page.wait_for_selector("#list a")
    assert ODD_FOLDER in me.page.inner_text("h1") and len(me.rows("#standings")) == 2
    me.click("#list tr:has-text('onerror') a")
    assert ODD_FOLDER in me.text("conditions") and MARKUP[:45] in me.text("player")
    assert me.page.locator("img").count() == 0 and me.page.evaluate("window.broken") is None


def test_every_screen_fits_a_phone_in_the_dark_and_names_its_controls(me, url):
    me.page.set_viewport_size({"width": 360, "height": 740})
    me.page.emulate_media(color_scheme="dark")
    for path in ("/", "/?run=first", "/?run=first#episode-1?turn=3"):
        me.visit(url + path)
        colours = "s => [s.backgroundColor, s.color].map(c => Number(c.match(/\\d+/)))"
        ground, ink = me.page.evaluate(f"({colours})(getComputedStyle(document.body))")
        assert ground < 40 and ink > 200 and me.fits()
        lines = me.page.locator("body").aria_snapshot().splitlines()
        roles = ("button", "link", "combobox", "checkbox", "searchbox", "img")
        assert not [line for line in lines if line.strip(" -:") in roles]


def fragment(me):
    return "#" + me.page.url.partition("#")[2]


def test_an_address_goes_from_the_viewer_to_the_report_and_back(me, url, root, tmp_path):
    falls = [scripted(moves("LEFT", "UP", "DOWN"), player=name, seed=0) for name in "mn"]
    one, twin = (stored(root / "deep" / "runs" / name, falls) for name in ("one", "twin"))
    me.visit(f"{url}/?run=deep/runs/twin#episode-1?turn=2")
    from_viewer = fragment(me)
    renamed = phantom_gym.load_run(shutil.copytree(twin.folder, tmp_path / "renamed"))
    for runs, name in (([renamed], "renamed"), ([twin], "twin"), ([one, twin], "twin")):
        write_report(runs, tmp_path / "report.html")
        me.visit((tmp_path / "report.html").as_uri() + from_viewer)
        assert (me.text("player")[0], me.where()[0]) == ("n", "Turn 2 of 3")
        assert me.text("conditions").endswith(name)
    me.press("ArrowRight")
    from_report = fragment(me)
    stored(twin.folder, [falls[0] | {"player": "a"}])  # The numbers move, and the id holds.
    for query in ("run=deep/runs/twin", "run=deep/runs/twin&run=deep/runs/one"):
        me.visit(f"{url}/?{query}{from_report}")
        assert (me.text("player")[0], me.where()[0]) == ("n", "Turn 3 of 3")
        assert me.text("conditions").endswith("twin")
    me.page.goto("about:blank")
    shutil.rmtree(root / "deep")


def test_a_private_boards_address_opens_in_its_report(me, url, root):
    run = phantom_gym.bench("random", PAIRS, 1, seed=7, out=root / "private", run_id="p")
    write_report([run], run.folder / "report.html", episodes=["0"])
    me.visit(f"{url}/?run=private/runs/p#episode-0?turn=1")
    me.visit((run.folder / "report.html").as_uri() + fragment(me))
    assert me.where()[0].startswith("Turn 1 ") and "seed private" in me.page.inner_text(
        "h1:visible"
    )


def test_episodes_that_were_asked_for_outlast_a_diagnosis_and_more_play(me, cli, tmp_path):
    def play(n):
        return phantom_gym.evaluate(["span:2", "random"], PAIRS, n, run_id="r")

    run = play(2)
    cli("report", run.folder, "--replays", 0, "--episodes", 3)
    for rewrite, number in (
        (lambda: phantom_gym.diagnose(run, limit=1), "3"),
        (lambda: play(3), "4"),
    ):
        rewrite()
        me.visit((run.folder / "report.html").resolve().as_uri())
        assert me.page.is_visible("#diagnosis")
        assert [row[:2] + row[3:4] for row in me.rows("#list")] == [[number, "random", "1"]]
    cli("report", run.folder)
    assert "Every episode is here" in (run.folder / "report.html").read_text()


def test_an_episode_that_is_opened_again_is_as_it_now_stands(me, url, root):
    fall = scripted(moves("DOWN"), seed=0) | {"seed": 91}
    run = stored(root / "again", [fall | {"status": "error"}])
    me.visit(f"{url}/?run=again")
    for change, part, words in (
        (lambda: None, "result", "error"),
        (lambda: stored(run.folder, [fall]), "result", "lost"),
        (lambda: diagnosed(run, 1, DOWN, "blunder"), "diagnosis", "slip"),
    ):
        change()
        me.click("#list a")
        assert words in me.text(part)
        me.press("Escape")
    me.page.goto("about:blank")
    shutil.rmtree(run.folder)


def test_a_diagnosis_stands_under_its_own_call_with_room_for_its_probes(me, page_of):
    grid = "directional_trap_8x8"
    row, col = phantom_gym.make(grid).board["hazards"][0]
    reply = tool_calls(("get_status", {}), ("reveal_cell", {"row": row, "col": col}))
    record = scripted([reply], grid, stop="forfeit")
    call = record["turns"][0]["calls"][1]
    move = {"tool": call["tool"], "arguments": call["arguments"]}
    run = diagnosed(stored(page_of.folder, [record]), 1, move, call["verdict"], LONG_REPLY * 5)
    me.visit(page_of(run))
    me.click("a:text('Open this turn')")
    assert me.text("call").startswith("reveal_cell") and "slip" in me.text("diagnosis")

    me.click(".probe > summary")
    tries = me.page.locator(".probe pre")
    assert [each.is_visible() for each in tries.all()] == [False, False]
    me.click(".probe details summary")
    box = tries.first.bounding_box()
    assert box["width"] > 700 and box["height"] < 800 and tries.last.is_hidden()
    me.press("ArrowLeft")
    assert me.part("diagnosis").is_hidden()


def test_thoughts_stand_apart_wherever_the_reader_of_replies_finds_them(me, page_of):
    move = ">>> MOVE: LEFT"
    parts = [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": move}]
    replies = [
        f"{move}<think>Hm.</think>",
        f"[THINK]Hm.[/THINK]{move}",
        f"<|channel|>analysis Hm.<|channel|>final<|message|>{move}",
        {"role": "assistant", "content": parts},
        {"role": "assistant", "content": move, "reasoning": "Hm."},
    ]
    me.visit(page_of([scripted(replies, stop="forfeit")]) + "#episode-0?turn=1")
    for _ in replies:
        assert (me.text("thinking"), me.text("reply")) == ("Hm.", move)
        me.press("ArrowRight")


def test_notes_with_quotes_and_line_breaks_are_found_and_scrolled_to(me, page_of):
    notes = 'the "Owl"\nis at a\\b'
    reply = tool_calls(("move", json.dumps({"direction": "UP", "notes": notes})))
    reply["content"] = LONG_REPLY * 2
    record = scripted([*moves("UP"), reply, *moves("DOWN")], memory="notepad:99")
    address = page_of([played(), record])
    for sought in ('"owl"', 'the "owl" is', "%22owl%22%0Ais", "at a%5Cb"):
        me.visit(f"{address}#episodes?q={sought}")
        assert [row[1] for row in me.rows("#list")] == ["script"]
        me.click("#list a")
        assert me.where()[0] == "Turn 2 of 3" and is_in_view(me.page, ".texts mark")
    me.visit(f"{address}#episodes?q=%22fox%22")
    assert not me.rows("#list")


def test_side_by_side_from_one_run_names_the_others_by_their_memory(me, url, root):
    for time, memory in (("1", "full"), ("2", "perfect"), ("3", "window:2")):
        stored(root / "modes" / time, [played(board=17, player="m", memory=memory)])
    me.visit(f"{url}/?run=modes/1#episode-0")
    rivals = ["no one", "m (perfect), modes/2, won", "m (window:2), modes/3, won"]
    expect(me.page.locator("#rival option")).to_have_text(rivals, **PATIENCE)
    me.page.select_option("#rival", label=rivals[1])
    expect(me.part("conditions")).to_contain_text(["memory full", "memory perfect"], **PATIENCE)
    me.page.wait_for_load_state("networkidle")


def test_a_lost_crossing_shows_the_walk_and_the_better_way_apart(me, page_of):
    record = played("dark-lake", "span:0")
    call = record["turns"][-1]["calls"][0]
    me.visit(page_of([record]) + "#episode-0")
    for side in ("seen", "truth"):
        walk = me.part(side).locator("polyline[stroke='#c026d3']").get_attribute("points")
        assert len(walk.split()) == 1 + len(call["arguments"]["moves"])
        dots = me.part(side).locator("circle[fill='#16a34a']").count()
        assert dots == 1 + 2 * len(call["better"]["arguments"]["moves"])
    assert me.part("seen").locator(".fact ~ polyline[stroke='#c026d3']").count() == 1


def test_a_built_in_player_has_no_notepad_and_its_reward_stays_within_bounds(me, page_of):
    run = phantom_gym.evaluate("sloppy:0.05", "dark-lake", 4, out=page_of.folder, run_id="r")
    assert len({episode.reward for episode in run.digests()}) > 1
    me.visit(page_of(run))
    assert min(ends := [*map(float, re.findall(r"-?[.\d]+", me.rows("#standings")[0][4]))]) >= 0
    assert max(ends) <= 1 and me.page.locator(".stopped").count() == 0
    me.click("#list a")
    assert me.part("notepad").is_hidden()


def test_a_run_that_stopped_says_so(me, page_of):
    run = phantom_gym.evaluate("random", "frozen-lake", 2, out=page_of.folder, run_id="r")
    run.path.write_text(run.path.read_text().splitlines(keepends=True)[0])
    me.visit(page_of(run))
    assert "it stopped early" in me.page.inner_text(".stopped")


def test_foreign_values_in_an_address_filter_nothing_and_filters_outlast_a_reload(me, page_of):
    address = page_of([played(), *(scripted(moves("DOWN"), player=name) for name in "ab")])
    me.visit(f"{address}{'&' if '?' in address else '?'}utm_source=x#episodes?fbclid=1")
    assert len(me.rows("#list")) == 3
    me.page.select_option("#filter-status", "lost")
    expect(me.page.locator("#found")).to_have_text("2 episodes", **PATIENCE)
    for leave in (".sections a", "#list a"):
        me.click(leave)
        me.page.reload()
        me.settle()
        assert me.page.input_value("#filter-status") == "lost"
    me.press("n")
    expect(me.part("player")).to_have_text("b", **PATIENCE)
    me.press("Escape")
    assert len(me.rows("#list")) == 2
