"""The play server's answers: what they hold, what is saved, and what is refused."""

import json
import shutil
from pathlib import Path

import pytest

import phantom_gym
from phantom_gym.authoring import Explanation
from phantom_gym.browser.play import lobby
from phantom_gym.core.errors import UsageError
from phantom_gym.reports.comparison import compare
from phantom_gym.reports.report import write_report
from phantom_gym.runs.run import load_run
from tests.support.play import reference_steps
from tests.support.play_routes import saved, serving

LAKE, FLASH, FOG = "frozen-lake", "flash_fade_minefield_7x7", "fog_labyrinth_10x10"
KEYS = "delayed_recall_keys_8x8"
OTHERS = ("shifting-pairs", "dark-lake", "fading-signals", "hazard-odds")


def layout_file(path, layout, **more):
    path.write_text(json.dumps({"format": 1, "layout": layout, "no_guess": False, **more}))
    return path


def test_boards_that_look_alike_give_the_same_bytes(tmp_path):
    def answers(layout):
        with serving(tmp_path, [layout_file(tmp_path / "own.json", layout)], save=False) as tab:
            found = [tab.visit(), tab.start("own"), tab.http.get("/api/menu")]
            found += [tab.call("reveal_cell", row=1, col=1), tab.reload()]
            found.append(tab.call("flag_cell", row=4, col=0))
            for tool in phantom_gym.make(FLASH).tools:
                if tool.name not in ("reveal_cell", "submit_solution"):
                    found.append(tab.call(tool.name, **tool.example))
            found.append(tab.review(0))
            assert found[-1].status_code == 400 and found[-2].json()["ending"] is None
            ending = tab.call("submit_solution").json()["ending"]
        return [(a.status_code, a.headers.raw, a.content) for a in found], ending

    first, one = answers(["o....", ".....", ".....", "....X", "X...."])
    second, two = answers(["o....", ".....", "....X", ".....", "..X.."])
    assert first == second
    assert one["truth"] != two["truth"]


def test_concentration_deals_look_alike_and_a_picture_does_not_come_back(tmp_path):
    with serving(tmp_path, ["concentration"]) as tab:
        one, other = (tab.start("concentration", seed).json() for seed in (5, 0))
        assert one | {"address": other["address"]} == other
        picture = tab.call("flip", row=0, col=1).json()["cells"][0][1].rpartition(" ")[2]
        assert f"{picture} and" in tab.call("flip", row=0, col=2).json()["told"]["text"]
        assert picture not in tab.call("flip", row=0, col=4).text
        assert picture not in tab.reload().text


def test_no_answer_brings_a_flash_back(tmp_path):
    with serving(tmp_path, [FLASH]) as tab:
        tab.start(FLASH)
        tab.call("get_status")
        assert "Flash at step 2" in tab.call("get_status").text
        for tool in ("get_status", "recall_log", "get_action_history", "get_board_view"):
            screen = tab.call(tool).json()
            assert screen["fleeting"] == screen["remarks"] == []
            assert not any(word in json.dumps(screen) for word in ("Flash at", "flashing"))
            assert all(entry.keys() == {"call", "ok"} for entry in screen["history"])


def test_a_second_click_unflags_in_the_fog_too(tmp_path):
    with serving(tmp_path, [FOG]) as tab:
        screen, made = tab.start(FOG).json(), []
        for _ in range(3):
            click = screen["modes"][1]["clicks"]["0,0"]
            screen = tab.call(click["tool"], **click["arguments"]).json()
            made.append((click["tool"], screen["told"]["ok"]))
    assert made == [("flag_cell", True), ("unflag_cell", True), ("flag_cell", True)]


def test_a_saved_game_is_the_record_that_any_player_leaves(tmp_path):
    names = [FLASH, LAKE, "ascii-grid-maze", "concentration"]
    with serving(tmp_path, names) as tab:
        for name in names:
            assert tab.win(name)["ending"]["status"] == "won"
        person = load_run(tmp_path / "runs/human")  # While the server still runs.
    built_in = phantom_gym.evaluate("reference", names, n=1, out=tmp_path, run_id="built-in")
    for ours, theirs in zip(person.episodes(), built_in.episodes(), strict=True):
        assert ours["player"] == "human"
        assert ours | {"player": "reference", "usage": theirs["usage"]} == theirs
    comparison = compare([person, built_in])
    assert "| human | reference | 4 |" in comparison.markdown() and not comparison.notes
    write_report([person, built_in], tmp_path / "report.html")
    assert "human" in (tmp_path / "report.html").read_text()


def test_a_board_is_a_first_try_once_even_after_a_restart(tmp_path):
    with serving(tmp_path) as tab:
        assert "practice" not in tab.start(LAKE, practice=1).json()["address"]
        tab.give_up()
        assert tab.start(LAKE).json()["ending"]["status"] == "forfeit"
        for _ in range(2):
            assert tab.start(LAKE, practice=1).json()["ending"] is None
            assert tab.win(LAKE, practice=1)["address"]["practice"]
    (tmp_path / "runs/human/seen.json").unlink()
    with serving(tmp_path) as tab:
        assert tab.visit().json()["address"] == {"scenario": LAKE, "seed": "1"}
        assert tab.win(LAKE, practice=1)["ending"]["status"] == "won"
    assert saved(tmp_path) == [(0, "forfeit", 0)]


def test_the_same_board_under_another_seed_is_the_same_game_and_then_practice(tmp_path):
    with serving(tmp_path, [layout_file(tmp_path / "fixed.json", ["o..", "..X"])]) as tab:
        assert tab.start("fixed", 0).json() == tab.start("fixed", 1).json()
        tab.call("submit_solution")
        assert tab.start("fixed", 1).json()["address"]["practice"]
        tab.give_up()
        assert tab.visit(scenario="fixed").json()["address"]["seed"] == "2"


@pytest.mark.parametrize("scenario", [FLASH, "dark-lake", "shifting-pairs"])
def test_nothing_is_dealt_or_spent_until_the_player_starts(tmp_path, scenario):
    for _ in range(2):
        with serving(tmp_path, [scenario]) as tab:
            assert tab.visit().json().keys() == {"address", "help"}
            assert tab.screen["address"]["seed"] == "0" and "practice" not in tab.screen["address"]
            refused = [tab.give_up(), tab.post("notes", notes="a", time=1), tab.review(0)]
            assert [answer.status_code for answer in refused] == [409, 409, 400]
            assert tab.menu()["games"] == []
    assert [path.name for path in (tmp_path / "runs/human").glob("[!.]*")] == []


def test_a_first_try_that_is_left_waits_and_comes_before_any_new_board(tmp_path):
    with serving(tmp_path, [LAKE, FLASH]) as tab:
        lake, flash = tab.start(LAKE, 4).json(), tab.start(FLASH).json()
    with serving(tmp_path, [LAKE, FLASH]) as tab:
        assert [game["status"] for game in tab.menu()["games"]] == [None, None]
        assert tab.visit(scenario=FLASH).json() == flash
        tab.give_up()
        assert tab.visit().json() == tab.visit(scenario=LAKE).json() == lake
    assert saved(tmp_path) == [(0, "forfeit", 0)]


def test_every_tab_shows_the_one_game_and_moves_only_on_its_latest_view(tmp_path):
    with serving(tmp_path) as tab:
        other = tab.another()
        assert tab.start(LAKE).json() == other.start(LAKE).json()
        tab.call("move", direction="UP")  # Into the edge, so that the board looks the same.
        stale = [other.call("move", direction="DOWN"), other.give_up()]
        assert [answer.status_code for answer in stale] == [409, 409]
        assert other.reload().json() == tab.screen
        for turn, step in enumerate(reference_steps(LAKE, 0)):
            mover = (tab, other)[turn % 2]
            mover.reload()
            mover.call(step.tool, **step.arguments)
        assert mover.call("move", direction="UP").status_code == 409
        assert mover.review(6).status_code == 200
        assert "has 7 moves" in mover.review(7).json()["error"]
    assert saved(tmp_path) == [(0, "won", 7)]


@pytest.mark.parametrize("scenario", [FLASH, LAKE, "concentration", "dark-lake", "shifting-pairs"])
def test_a_killed_server_goes_on_where_it_was(tmp_path, scenario):
    first, *rest = reference_steps(scenario, 0)
    with serving(tmp_path, [scenario]) as tab:
        tab.start(scenario)
        before = tab.call(first.tool, "é" * 150, **first.arguments).json()
    with pytest.raises(UsageError, match="There is no run"):
        load_run(tmp_path / "runs/human")
    with serving(tmp_path, [scenario]) as tab:
        assert tab.another().visit().json() == before
        tab.screen = before
        for step in rest:
            tab.call(step.tool, **step.arguments)
    assert saved(tmp_path) == [(0, "won", len(rest) + 1)]
    assert list((tmp_path / "runs/human/playing").iterdir()) == []


def test_practice_outlives_its_server_and_is_never_saved(tmp_path):
    with serving(tmp_path) as tab:
        tab.win(LAKE)
        tab.start(LAKE, practice=1)
        before = tab.call("move", direction="UP").json()
    with serving(tmp_path) as tab:
        assert tab.visit().json() == before
        tab.give_up()
    assert saved(tmp_path) == [(0, "won", 6)]


def test_an_unfinished_try_waits_for_the_command_that_began_it(tmp_path):
    with serving(tmp_path) as tab:
        tab.start(LAKE)
        tab.call("move", direction="UP")
    with serving(tmp_path, [FLASH]):
        pass
    with pytest.raises(UsageError, match="other options"), serving(tmp_path, max_steps=9):
        pass
    (path,) = (tmp_path / "runs/human/playing").iterdir()
    kept = path.read_bytes()
    path.write_bytes(kept[:-9])
    with pytest.raises(UsageError, match="is damaged"), serving(tmp_path):
        pass
    for _ in range(2):  # The second time, as if a kill had come just after the game was saved.
        path.write_bytes(kept)
        with serving(tmp_path) as tab:
            tab.visit(scenario=LAKE, seed=0)
            tab.give_up()
    assert saved(tmp_path) == [(0, "forfeit", 1)] and not path.exists()


def test_a_move_that_is_sent_twice_is_played_once(tmp_path):
    with serving(tmp_path) as tab:
        tab.start(LAKE, " 007 ")
        answers = [tab.post("move", tool="move", arguments={"direction": "UP"}) for _ in range(2)]
        assert [answer.status_code for answer in answers] == [200, 409]
        tab.reload()
        tab.give_up()
    assert saved(tmp_path) == [(7, "forfeit", 1)]


def test_a_move_is_not_played_in_a_later_game_that_has_as_many_moves(tmp_path):
    with serving(tmp_path) as tab:
        tab.win(LAKE)
        tab.start(LAKE, practice=1)
        stale = tab.call("move", direction="UP").json()
        tab.give_up()
        tab.start(LAKE, practice=1)
        tab.call("move", direction="LEFT")
        tab.screen = stale
        assert tab.call("move", direction="UP").status_code == 409


def test_a_saved_game_opens_again_and_gives_up_no_other(tmp_path):
    with serving(tmp_path, [FLASH, LAKE]) as tab:
        ending = tab.win(FLASH)["ending"]
    with serving(tmp_path, [FLASH, LAKE]) as tab:
        tab.start(LAKE)
        before = tab.call("move", direction="UP").json()
        waiting, finished = tab.menu()["games"]
        assert tab.visit(**finished["address"]).json()["ending"] == ending
        assert tab.review(0).status_code == 200
        assert tab.visit(**waiting["address"]).json() == before


def test_what_the_first_release_stored_opens(tmp_path):
    shutil.copytree(Path(__file__).parents[2] / "cases/play_run", tmp_path / "runs/human")
    with serving(tmp_path, [FLASH, LAKE]) as tab:
        opened = [tab.visit(**game["address"]).json() for game in tab.menu()["games"]]
        assert [screen["ending"]["status"] for screen in opened] == ["forfeit", "won"]
        assert tab.start(LAKE, 1).json()["address"]["practice"]  # Only seen.json has it.
        tab.win(LAKE, 2)
    assert saved(tmp_path) == [(0, "won", 6), (0, "forfeit", 1), (2, "won", 6)]


@pytest.mark.parametrize("scenario", ["ascii-grid-maze", "concentration", LAKE, KEYS, *OTHERS])
def test_every_figure_of_a_result_is_explained(tmp_path, scenario):
    with serving(tmp_path, [scenario], save=False) as tab:
        tab.start(scenario)
        screen = tab.give_up().json()
    ending = screen["ending"]
    assert set(ending["terms"]) == {name for name, _ in ending["metrics"]}
    assert screen["help"]["score"] != Explanation().score
    assert screen["help"]["giving_up"].startswith("Giving up")


@pytest.mark.parametrize(
    ("reward", "words"),
    [
        ("rubric", "0.3 × progress"),
        ("score", "equals the score"),
        ("referee", "cost of your mistakes"),
    ],
)
def test_the_ending_explains_the_reward_that_was_paid(tmp_path, reward, words):
    with serving(tmp_path, reward=reward) as tab:
        assert words in tab.win(LAKE)["ending"]["reward_rule"]


@pytest.mark.parametrize(
    "scenario", [LAKE, "ascii-grid-maze", "concentration", FLASH, KEYS, *OTHERS]
)
def test_the_terms_of_every_reward_add_up(tmp_path, scenario):
    for reward in dict.fromkeys([*phantom_gym.make(scenario).game.reward_choices, "referee"]):
        careless = phantom_gym.make(scenario, 1)
        phantom_gym.play(careless, phantom_gym.player("random"))
        with serving(tmp_path, [scenario], save=False, reward=reward) as tab:
            endings = [tab.win(scenario)["ending"]]
            tab.start(scenario, 1)
            for step in careless.steps[:4]:
                tab.call(step.tool, **step.arguments)
            tab.give_up()
        for ending in (*endings, tab.screen["ending"]):
            terms = dict(ending["reward_terms"])
            assert sum(terms.values()) == pytest.approx(ending["reward"], abs=1e-9)
            assert not terms.keys() & {"Other terms", "The game's own formula"}


def test_the_terms_add_up_where_traps_take_the_reward_to_its_floor(tmp_path):
    with serving(tmp_path, [FLASH], save=False) as tab:
        tab.start(FLASH)
        for _ in range(12):
            tab.call("auto_solve")
        ending = tab.give_up().json()["ending"]
    assert [amount for _, amount in ending["reward_terms"]] == [0, 0, 0, -1.2, 0.2]
    assert ending["reward"] == -1


def test_the_ending_crosses_out_only_the_wrong_flags_that_still_stand(tmp_path):
    board = phantom_gym.make(FOG).board
    cells = [[row, col] for row in range(10) for col in range(10)]
    wrong, removed, *_ = (cell for cell in cells if cell not in board["hazards"] + board["open"])
    with serving(tmp_path, [FOG]) as tab:
        tab.start(FOG)
        for row, col in (board["hazards"][0], wrong, removed):
            tab.call("flag_cell", row=row, col=col)
        tab.call("unflag_cell", row=removed[0], col=removed[1])
        ending = tab.give_up().json()["ending"]
    assert ending["crossed"] == [wrong] and "wrong flag" in ending["cross_meaning"]


def test_unfinished_games_are_bounded_and_none_is_dropped(tmp_path, monkeypatch):
    monkeypatch.setattr(lobby, "MAX_GAMES", 2)
    with serving(tmp_path, [FLASH], save=False) as tab:
        tab.start(FLASH, 0)
        for seed in (1, 2, 3):
            tab.start(FLASH, seed)
            assert "2 games are unfinished" in tab.another().start(FLASH, 9).json()["error"]
            tab.give_up()
        assert [game["address"]["seed"] for game in tab.menu()["games"]] == ["3", "2", "0"]


def test_a_disk_fault_is_told_and_the_game_goes_on(tmp_path):
    with serving(tmp_path) as tab:
        (tmp_path / "runs/human/episodes.jsonl").mkdir()
        screen = tab.win(LAKE)
    assert screen["ending"]["status"] == "won" and "could not be written" in screen["save_error"]
    (tmp_path / "runs/human/episodes.jsonl").rmdir()
    with serving(tmp_path):
        assert saved(tmp_path) == [(0, "won", 6)]


def test_no_save_writes_nothing(tmp_path):
    with serving(tmp_path, save=False) as tab:
        assert tab.win(LAKE)["ending"]["score"] == 1
    assert list(tmp_path.iterdir()) == []


def test_a_run_refuses_other_options_and_a_damaged_list_of_boards(tmp_path):
    with serving(tmp_path) as tab:
        tab.win(LAKE)
    with pytest.raises(UsageError, match="another --run-id"), serving(tmp_path, grid_size=5):
        pass
    (tmp_path / "runs/human/seen.json").write_text("[]")
    with pytest.raises(UsageError, match=r"seen\.json is damaged"), serving(tmp_path):
        pass


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "http://127.0.0.1:8001"}, 200),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),
        ({"Host": "[::1]:8001"}, 200),
        ({"Origin": "https://site.example"}, 403),
        ({"Origin": "http://127.0.0.1:9999"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "site.example:8001", "Origin": "http://site.example:8001"}, 403),
        ({"Host": "127.0.0.1.site.example"}, 403),
        ({"Content-Type": "text/plain"}, 400),
    ],
)
def test_only_its_own_page_can_play(tmp_path, headers, status):
    with serving(tmp_path) as tab:
        tab.start(LAKE)
        answer = tab.post("forfeit", headers)
    assert answer.status_code == status
    assert "frame-ancestors 'none'" in answer.headers["content-security-policy"]
    assert (tmp_path / "runs/human/episodes.jsonl").exists() == (status == 200)


def test_bad_requests_name_the_cause_and_cost_nothing(tmp_path):
    path = layout_file(tmp_path / "not-offered.json", ["o..", "..X"])
    with serving(tmp_path) as tab:
        before = tab.start(LAKE, str(2**63 - 1)).content

        def raw(content):
            headers = {"Content-Type": "application/json"}
            return tab.http.post("/api/game/move", content=content, headers=headers)

        for answer, cause in [
            (tab.start(str(path)), "Unknown scenario"),
            *((tab.start(LAKE, seed), "The seed must") for seed in (-1, "x", 2**63, "1,5", "")),
            (tab.call("fly"), "Unknown tool"),
            (tab.call("move", direction="SIDEWAYS"), "one of LEFT"),
            (tab.post("move", tool="move", position=None), "position must be a string"),
            (tab.post("move", tool="move", arguments=[]), "must be an object"),
            (tab.post("notes", notes="", time="now"), "time must be a whole number"),
            (
                raw(json.dumps({"tool": "\ud800", "position": tab.screen["position"]})),
                "Unknown tool",
            ),
            *((raw(text), "one JSON object") for text in (b"", b"[]", b"\xff", b"[" * 10**5)),
            (raw(b" " * 1_000_001), "over 1 MB"),
        ]:
            assert answer.status_code == 400 and cause in answer.json()["error"]
        assert tab.reload().content == before
