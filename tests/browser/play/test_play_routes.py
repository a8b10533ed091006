"""The play server's answers: what they hold, what is saved, and what is refused."""

import json

import pytest

import phantom_gym
from phantom_gym.core.errors import UsageError
from phantom_gym.reports.comparison import compare
from phantom_gym.reports.report import write_report
from phantom_gym.runs.run import load_run
from tests.support.play import reference_steps
from tests.support.play_routes import saved, serving

LAKE, FLASH, FOG = "frozen-lake", "flash_fade_minefield_7x7", "fog_labyrinth_10x10"


def layout_file(path, layout, **more):
    path.write_text(json.dumps({"format": 1, "layout": layout, "no_guess": False, **more}))
    return path


def test_boards_that_look_alike_give_the_same_bytes(tmp_path):
    def answers(layout, seed):
        with serving(tmp_path, [layout_file(tmp_path / "own.json", layout)], save=False) as client:
            found = [client.get("/api/scenarios"), client.deal("own", seed)]
            found += [client.call("reveal_cell", row=1, col=1), client.get("/api/games/a")]
            found.append(client.call("flag_cell", row=4, col=0))
            for tool in phantom_gym.make(FLASH).tools:
                if tool.name not in ("reveal_cell", "submit_solution"):
                    found.append(client.call(tool.name, **tool.example))
            found.append(client.get("/api/games/a/moves/0"))
            assert found[-1].status_code == 400 and found[-2].json()["ending"] is None
            ending = client.call("submit_solution").json()["ending"]
        return [(a.status_code, a.headers.raw, a.content) for a in found], ending

    first, one = answers(["o....", ".....", ".....", "....X", "X...."], 0)
    second, two = answers(["o....", ".....", "....X", ".....", "..X.."], 77)
    assert first == second
    assert one["truth"] != two["truth"]


def test_concentration_deals_look_alike_and_a_picture_does_not_come_back(tmp_path):
    with serving(tmp_path, ["concentration"]) as client:
        assert client.deal("concentration", 5).content == client.deal("concentration", 0).content
        picture = client.call("flip", row=0, col=1).json()["cells"][0][1].rpartition(" ")[2]
        assert f"{picture} and" in client.call("flip", row=0, col=2).json()["told"]["text"]
        assert picture not in client.call("flip", row=0, col=4).text
        assert picture not in client.get("/api/games/a").text


def test_no_answer_brings_a_flash_back(tmp_path):
    with serving(tmp_path, [FLASH]) as client:
        client.deal(FLASH, tab="b")
        client.call("get_status", "b")
        assert "Flash at step 2" in client.call("get_status", "b").text
        for tool in ("get_status", "recall_log", "get_action_history", "get_board_view"):
            screen = client.call(tool, "b").json()
            assert screen["fleeting"] == screen["remarks"] == []
            assert not any(word in json.dumps(screen) for word in ("Flash at", "flashing"))
            assert all(entry.keys() == {"call", "ok"} for entry in screen["history"])


def test_a_second_click_unflags_in_the_fog_too(tmp_path):
    with serving(tmp_path, [FOG]) as client:
        screen, made = client.deal(FOG).json(), []
        for _ in range(3):
            click = screen["modes"][1]["clicks"]["0,0"]
            screen = client.call(click["tool"], **click["arguments"]).json()
            made.append((click["tool"], screen["told"]["ok"]))
    assert made == [("flag_cell", True), ("unflag_cell", True), ("flag_cell", True)]


def test_a_saved_game_is_the_record_that_any_player_leaves(tmp_path):
    names = [FLASH, LAKE, "ascii-grid-maze", "concentration"]
    with serving(tmp_path, names) as client:
        for name in names:
            assert client.win(name)["ending"]["status"] == "won"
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
    with serving(tmp_path) as client:
        client.deal(LAKE)
        assert client.deal(LAKE).json()["standing"] == "fresh"
        assert client.post("/api/games/a/forfeit", json={}).json()["standing"] == "first try"
        assert client.win(LAKE)["standing"] == "practice"
    (tmp_path / "runs/human/seen.json").unlink()
    with serving(tmp_path) as client:
        assert client.get("/api/scenarios").json()["scenarios"][0]["next_seed"] == 1
        assert client.win(LAKE)["standing"] == "practice"
    assert saved(tmp_path) == [(0, "forfeit", 0)]


def test_the_same_board_under_another_seed_is_practice(tmp_path):
    with serving(tmp_path, [layout_file(tmp_path / "fixed.json", ["o..", "..X"])]) as client:
        client.deal("fixed", 0)
        client.call("submit_solution")
        assert client.deal("fixed", 1).json()["standing"] == "practice"


def test_a_first_try_that_is_left_is_saved_as_given_up(tmp_path):
    with serving(tmp_path) as client:
        for seed in (0, 1):
            client.deal(LAKE, seed)
            client.call("move", direction="UP")
        client.deal(LAKE, 2, tab="only-looks")
        assert saved(tmp_path) == [(0, "forfeit", 1)]
    assert saved(tmp_path) == [(0, "forfeit", 1), (1, "forfeit", 1)]


def test_another_tab_cannot_scout_for_a_first_try(tmp_path):
    with serving(tmp_path) as client:
        client.deal(LAKE)
        client.call("move", direction="UP")
        assert client.win(LAKE, tab="scout")["standing"] == "practice"
        for step in reference_steps(LAKE, 0):
            screen = client.call(step.tool, **step.arguments).json()
        assert (screen["ending"]["status"], screen["standing"]) == ("won", "overtaken")
    assert saved(tmp_path) == [(0, "forfeit", 1)]


def test_a_move_after_the_end_changes_nothing(tmp_path):
    with serving(tmp_path) as client:
        assert client.win(LAKE) == client.call("move", direction="UP").json()
        assert client.get("/api/games/a/moves/5").status_code == 200
        assert "has 6 moves" in client.get("/api/games/a/moves/6").json()["error"]
    assert saved(tmp_path) == [(0, "won", 6)]


def test_games_are_bounded_and_a_first_try_goes_last(tmp_path):
    with serving(tmp_path, limit=2) as client:
        client.deal(LAKE)
        client.call("move", direction="UP")
        for tab in "bcd":
            client.deal(LAKE, 1, tab)
        assert [client.get(f"/api/games/{tab}").status_code for tab in "abcd"] == [
            200,
            404,
            404,
            200,
        ]


def test_a_disk_fault_is_told_and_the_game_goes_on(tmp_path):
    with serving(tmp_path) as client:
        (tmp_path / "runs/human/episodes.jsonl").mkdir()
        screen = client.win(LAKE)
    assert screen["ending"]["status"] == "won" and "could not be written" in screen["fault"]


def test_no_save_writes_nothing(tmp_path):
    with serving(tmp_path, save=False) as client:
        assert client.win(LAKE)["ending"]["score"] == 1
    assert list(tmp_path.iterdir()) == []


def test_a_run_refuses_other_options_and_a_damaged_list_of_boards(tmp_path):
    with serving(tmp_path) as client:
        client.win(LAKE)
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
    with serving(tmp_path) as client:
        client.deal(LAKE)
        answer = client.post("/api/games/a/forfeit", json={}, headers=headers)
    assert answer.status_code == status
    assert "frame-ancestors 'none'" in answer.headers["content-security-policy"]
    assert (tmp_path / "runs/human/episodes.jsonl").exists() == (status == 200)


def test_bad_requests_name_the_cause_and_cost_nothing(tmp_path):
    path = layout_file(tmp_path / "not-offered.json", ["o..", "..X"])
    with serving(tmp_path) as client:
        before = client.deal(LAKE, str(2**63 - 1)).content

        def raw(content):
            headers = {"Content-Type": "application/json"}
            return client.post("/api/games/a/moves", content=content, headers=headers)

        for answer, cause in [
            (client.deal(str(path)), "Unknown scenario"),
            (client.deal(None), "scenario must be a string"),
            *((client.deal(LAKE, seed), "The seed must") for seed in (-1, "x", 2**63, 1.5, True)),
            (client.call("fly"), "Unknown tool"),
            (client.call("move", direction="SIDEWAYS"), "one of LEFT"),
            (client.call("move", "other", direction="UP"), "Start a new game"),
            (raw(b'{"tool": "move", "arguments": []}'), "must be an object"),
            (raw(b'{"tool": "\\ud800"}'), "Unknown tool"),
            *((raw(text), "one JSON object") for text in (b"", b"[]", b"\xff", b"[" * 10**5)),
            (raw(b" " * 1_000_001), "over 1 MB"),
        ]:
            assert answer.status_code in (400, 404) and cause in answer.json()["error"]
        assert client.get("/api/games/a").content == before
