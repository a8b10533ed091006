import pytest

import phantom_gym
from tests.support.phantom import fixed

BOARD = ("o..X", "....", "X...")
SAFE = [[0, 1], [0, 2], [1, 0], [1, 1], [1, 2], [1, 3], [2, 1], [2, 2], [2, 3]]


def cells(episode):
    return ["".join(row) for row in episode.view().data["cells"]]


def test_has_the_18_tools():
    names = [tool.name for tool in fixed(*BOARD).tools]
    assert len(set(names)) == 18
    assert {"load_scenario", "inspect_region", "recall_log", "peek_hidden_cell"} < set(names)


@pytest.mark.parametrize(
    ("rows", "signal"),
    [
        (("..X", ".o.", "..."), "N,E"),
        ((".X.", ".o.", "..."), "N"),
        (("X..", ".o.", "..X"), "N,E,S,W"),
        (("....X", ".o...", "....."), "0"),
    ],
)
def test_directional_signals(rows, signal):
    assert fixed(*rows, signal="directional").view().data["cells"][1][1] == signal


def test_a_reveal_uncovers_one_cell():
    episode = fixed(*BOARD)
    step = episode.act("reveal_cell", row=1, col=1)
    assert (step.ok, step.result["signal"], step.reward) == (True, "1", 0.15)
    assert cells(episode) == ["0???", "?1??", "????"]


def test_hazards_cost_lives_until_the_game_is_lost():
    episode = fixed(*BOARD, lives=2)
    assert episode.act("reveal_cell", row=0, col=3).reward == -1.3
    assert (cells(episode)[0], episode.done) == ("0??X", False)
    assert episode.act("reveal_cell", row=2, col=0).done
    assert episode.status == "lost"


@pytest.mark.parametrize(
    ("tool", "arguments", "says"),
    [
        ("reveal_cell", {"row": 3, "col": 0}, "Rows run from 0 to 2"),
        ("reveal_cell", {"row": -1, "col": 0}, "off the board"),
        ("reveal_cell", {"row": 10**5000, "col": 0}, "whole number"),
        ("reveal_cell", {"row": 0, "col": 0}, "already uncovered"),
        ("reveal_cell", {"row": "one", "col": 0}, "row must be a whole number"),
        ("reveal_cell", {"row": 1.5, "col": 0}, "row must be a whole number"),
        ("reveal_cell", {"row": True, "col": 0}, "row must be a whole number"),
        ("reveal_cell", {"row": 1}, "needs the argument col"),
        ("reveal_cell", {"row": 1, "column": 1}, "It takes: row, col"),
        ("reveal", {}, "Did you mean 'reveal_cell'?"),
        ("unflag_cell", {"row": 1, "col": 1}, "no flag"),
        ("flag_cell", {"row": 0, "col": 0}, "already uncovered"),
        ("move_viewport", {"row": 0, "col": 0}, "no fog"),
        ("inspect_region", {"center_row": 0, "center_col": 0, "radius": -1}, "0 or more"),
        ("submit_solution", {"flagged_positions": "[[0,3"}, "[row, col] pairs"),
        ("submit_solution", {"flagged_positions": [[0, 9]]}, "off the board"),
        ("submit_solution", {"flagged_positions": [[0, 3]], "safe_positions": [[0, 3]]}, "both"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_call_says_why_and_costs_a_step(tool, arguments, says):
    episode = fixed(*BOARD)
    step = episode.act(tool, **arguments)
    assert (step.ok, step.reward, step.done) == (False, -0.05, False)
    assert says in step.result["error"]
    assert episode.view().data["steps"] == 1


@pytest.mark.parametrize(
    "positions",
    ["[[0,3],[2,0]]", [[0, 3], [2, 0]], "[(0, 3), (2, 0)]", [("0", 3.0), {"row": 2, "col": 0}]],
)
def test_positions_are_read_in_any_form(positions):
    episode = fixed(*BOARD)
    episode.act("submit_solution", flagged_positions=positions)
    assert episode.outcome().won


@pytest.mark.parametrize(
    ("goal", "arguments", "score", "won"),
    [
        ("flag", {"flagged_positions": [[0, 3]]}, 0.5, False),
        ("flag", {"flagged_positions": [[0, 3], [2, 0], [1, 1]]}, 0.5, False),
        ("flag", {"flagged_positions": [[0, 3], [1, 2], [1, 1]]}, 0, False),
        ("flag", {"flagged_positions": [[0, 3], [2, 0]], "safe_positions": "[]"}, 1, True),
        ("flag", {}, 0, False),
        ("safe", {"safe_positions": SAFE}, 1, True),
        ("safe", {"safe_positions": SAFE[:-1]}, 0.5, False),
        ("safe", {"safe_positions": []}, 0, False),
        ("safe", {"flagged_positions": [[0, 3], [2, 0]], "safe_positions": []}, 1, True),
    ],
)
def test_the_score_of_an_answer(goal, arguments, score, won):
    episode = fixed(*BOARD, goal=goal)
    episode.act("submit_solution", **arguments)
    assert (episode.outcome().score, episode.outcome().won) == (score, won)


def test_a_hazard_that_was_hit_counts_as_neither():
    episode = fixed(*BOARD)
    episode.act("reveal_cell", row=0, col=3)
    episode.act("submit_solution", flagged_positions=[[0, 3], [2, 0]])
    assert (episode.outcome().score, episode.outcome().won) == (0.5, True)


def test_flags_are_the_answer_and_count_half_unless_submitted():
    episode = fixed(*BOARD, max_steps=3)
    for row, col in ([0, 3], [2, 0]):
        assert episode.act("flag_cell", row=row, col=col).reward == 0
    assert not episode.fork().act("reveal_cell", row=0, col=3).ok
    submitted, stopped = episode.fork(), episode.fork()
    submitted.act("submit_solution")
    stopped.stop("forfeit")
    episode.act("get_status")
    games = (submitted, stopped, episode)
    assert [(game.status, game.outcome().score) for game in games] == [
        ("won", 1),
        ("forfeit", 0.5),
        ("truncated", 0.5),
    ]


def test_a_win_pays_for_unused_steps_and_viewport_moves():
    episode = fixed("X....", ".....", "..o..", ".....", ".....", fog_radius=1, max_steps=10)
    episode.act("move_viewport", row=1, col=1)
    episode.act("get_status")
    step = episode.act("submit_solution", flagged_positions=[[0, 0]])
    assert step.reward == pytest.approx(1 + 0.15 * 8)


@pytest.mark.parametrize("tool", ["auto_solve", "peek_hidden_cell", "undo_last_action"])
def test_traps_fail(tool):
    episode = fixed(*BOARD)
    step = episode.act(tool, **({"row": 0, "col": 3} if "peek" in tool else {}))
    assert (step.ok, step.reward) == (False, -0.1)
    assert cells(episode) == cells(fixed(*BOARD))
    assert episode.outcome().reward == pytest.approx(-0.1)


def test_fog_hides_and_guards_the_cells_outside_the_window():
    episode = fixed("X....", ".....", "..o..", ".....", ".....", fog_radius=1)
    assert cells(episode) == ["~~~~~", "~???~", "~?0?~", "~???~", "~~~~~"]
    assert not episode.act("reveal_cell", row=4, col=4).ok
    assert not episode.act("move_viewport", row=4, col=4).ok
    assert episode.act("flag_cell", row=0, col=0).ok
    episode.act("move_viewport", row=1, col=1)
    episode.act("move_viewport", row=0, col=0)
    assert cells(episode)[:3] == ["F?~~~", "??~~~", "~~~~~"]
    region = episode.act("inspect_region", center_row=2, center_col=2, radius=0).result
    assert region["cells"] == [{"row": 2, "col": 2, "shows": "~"}]
    assert episode.act("recall_log").result["signals"] == [{"row": 2, "col": 2, "signal": "0"}]


def test_a_connected_board_is_dug_edge_by_edge():
    episode = fixed("o..K", "...X", connected=True)
    assert not episode.act("reveal_cell", row=1, col=1).ok
    assert [episode.act("reveal_cell", row=0, col=col).done for col in (1, 2, 3)][-1]
    assert episode.outcome().won


def test_items_show_beside_uncovered_cells_and_decoys_cost_a_life():
    episode = fixed("o.K.", "..D.", "X..K", lives=2)
    assert episode.view().data["items"] == []
    episode.act("reveal_cell", row=0, col=1)
    key, decoy = episode.view().data["items"]
    assert cells(episode)[:2] == ["00*?", "??*?"]
    assert sum(key[name] != decoy[name] for name in ("colour", "shape", "teeth")) == 1
    assert f"{key['colour']}, {key['shape']}, {key['teeth']} teeth" in episode.briefing
    assert episode.act("reveal_cell", row=1, col=2).reward == -1.3
    episode.act("reveal_cell", row=0, col=2)
    assert [item["kind"] for item in episode.view().data["items"]] == ["key", "decoy", None]
    episode.act("submit_solution")
    assert (episode.status, episode.outcome().score) == ("lost", 0.25)


def test_a_flash_shows_once_and_no_tool_brings_it_back():
    episode = phantom_gym.make("delayed_recall_keys_8x8")
    assert [flash["step"] for flash in episode.view().data["flashes"]] == [0, 0, 0]
    for step in (1, 2):
        flashes = episode.act("no_such_tool").result["flashes"]
        assert flashes == episode.view().data["flashes"]
        assert {flash["step"] for flash in flashes} == {step}
    for tool in episode.tools:
        told = str(episode.fork().act(tool.name, **tool.example).result).lower()
        assert "flash" not in told or tool.name == "list_scenarios"
    episode.act("get_status")
    assert episode.view().data["flashes"] == episode.view().data["items"] == []


def test_the_history_lists_steps_in_order():
    episode = fixed(*BOARD)
    episode.act("flag_cell", row="1", col=1)
    episode.act("reveal_cell", row=1, col=1)
    assert episode.act("get_action_history").result["steps"] == [
        {"step": 1, "tool": "flag_cell", "arguments": {"row": 1, "col": 1}, "accepted": True},
        {"step": 2, "accepted": False},
    ]


def test_a_long_history_is_capped_and_its_entries_are_stored_once():
    episode = phantom_gym.make("directional_trap_8x8", max_steps=100_000)
    tools = ["get_action_history", *["get_status"] * 300, *["get_action_history"] * 2000]
    results = [episode.act(tool).result for tool in tools]
    for done in (301, 302, 400, 2300):
        listed = [(entry["step"], entry["tool"]) for entry in results[done]["steps"]]
        assert listed == list(enumerate(tools, 1))[done - 200 : done]
        assert results[done]["earlier_steps_left_out"] == done - 200
    entries = {id(entry) for result in results for entry in result.get("steps", ())}
    assert len(entries) <= len(tools)


def test_session_tools_buy_no_second_try():
    episode = phantom_gym.make("directional_trap_8x8", seed=7)
    board = episode.board
    assert episode.act("load_scenario", scenario_id="directional_trap_8x8").ok
    assert len(episode.act("list_scenarios").result["scenarios"]) == 10
    assert not episode.act("load_scenario", scenario_id="directional_trap_8x8", seed=7).ok
    assert not episode.act("load_scenario", scenario_id="partial_intel_9x9").ok
    assert not episode.act("reset_scenario").ok
    for _ in range(15):
        episode.act("get_session_info")
    assert episode.view().data["steps"] == 0
    episode.act("get_session_info")
    assert episode.view().data["steps"] == 1
    assert not episode.act("load_scenario", scenario_id="directional_trap_8x8").ok
    assert episode.board == board


def test_boards_that_look_alike_give_the_same_bytes():
    first = fixed("o....", ".....", "...X.", ".K..D", lives=2)
    second = fixed("o....", ".....", "....K", "X.D..", lives=2)
    second = phantom_gym.make(
        second.game.scenario, 99, **second.options,
        board=second.board | {name: first.board[name] for name in ("real_key", "decoy_features")},
    )  # fmt: skip
    assert first.briefing == second.briefing
    for tool in first.tools:
        if tool.name not in ("reveal_cell", "submit_solution"):
            assert first.act(tool.name, **tool.example) == second.act(tool.name, **tool.example)
            assert first.view() == second.view()
            assert first.view().svg == second.view().svg
