"""No route gives hidden state, the seed or another session's game."""

import itertools
import json

import httpx

import phantom_gym
from tests.support.server import ask, shared_server, socket_to

TRAP = "directional_trap_8x8"
ALL_FORMATS = ["data", "svg"]


def look_alikes(scenario, **options):
    """Two seeds whose boards differ, though their first views do not."""
    seen = {}
    for seed in itertools.islice(itertools.count(), 2000):
        episode = phantom_gym.make(scenario, seed, **options)
        other = seen.setdefault(episode.view().text, episode)
        if other.board != episode.board:
            return other.seed, seed
    raise AssertionError("No two boards look alike.")


def transcript(reset, calls):
    """Every byte that the server sends."""
    messages = [{"type": "reset", "data": reset | {"formats": ALL_FORMATS}}, {"type": "state"}]
    for tool, arguments in [*calls, ("list_tools", {}), ("dance", {})]:
        rpc = {"jsonrpc": "2.0", "method": "tools/call", "id": 1}
        messages += [
            {"type": "step", "data": {"tool_name": tool, "arguments": arguments}},
            {"type": "mcp", "data": rpc | {"params": {"name": tool, "arguments": arguments}}},
            {"type": "state"},
        ]
    with socket_to(shared_server()) as link:
        replies = []
        for message in messages:
            link.send(json.dumps(message))
            replies.append(link.recv(120))
    assert not any(json.loads(reply)["type"] == "error" for reply in replies)
    return replies


def test_phantom_grids_that_look_alike_give_identical_bytes():
    options = {"rows": 4, "cols": 4, "hazards": 3, "open": 1, "no_guess": False, "max_steps": 99}
    first, second = look_alikes(TRAP, **options)
    start = phantom_gym.make(TRAP, first, **options)
    uncovering = ("reveal_cell", "submit_solution")
    calls = [(tool.name, tool.example) for tool in start.tools if tool.name not in uncovering]
    calls += [("reveal_cell", {"row": 9, "col": 9})]
    calls += [("flag_cell", {"row": row, "col": col}) for row in range(4) for col in range(4)]
    calls += [("get_progress_stats", {}), ("load_scenario", {"scenario_id": TRAP, "seed": first})]
    reset = {"scenario": TRAP, "options": options}
    assert transcript(reset | {"seed": first}, calls) == transcript(reset | {"seed": second}, calls)


def test_the_lobby_tells_nothing_of_its_seed():
    first, second = look_alikes("concentration")
    calls = [("load_scenario", {"scenario_id": "concentration"}), ("flip", {"row": 0, "col": 0})]
    calls += [("get_session_info", {}), ("reset_scenario", {})]
    assert transcript({"seed": first}, calls) == transcript({"seed": second}, calls)


def test_the_seed_of_a_reset_picks_the_board():
    with socket_to(shared_server()) as link:
        boards = [ask(link, "reset", scenario=TRAP, seed=seed)["observation"] for seed in (7, 7, 8)]
    assert boards[0] == boards[1] != boards[2]


def test_a_reset_carries_the_rules_and_the_first_flash_in_every_format():
    start = phantom_gym.make("flash_fade_minefield_7x7", 4)
    view = start.view()
    assert view.data["flashes"]
    with socket_to(shared_server()) as link:
        reset = {"scenario": "flash_fade_minefield_7x7", "seed": 4, "formats": ALL_FORMATS}
        seen = ask(link, "reset", **reset)["observation"]
    assert (seen["briefing"], seen["board"], seen["board_svg"]) == (
        start.briefing,
        view.text,
        view.svg,
    )
    assert seen["board_data"] == json.loads(json.dumps(view.data))


def test_http_routes_and_other_sockets_know_nothing_of_a_session():
    url = shared_server()
    with httpx.Client(base_url=url, timeout=120) as http, socket_to(url) as link:

        def outside():
            with socket_to(url) as other:
                seen = [ask(other, "state"), ask(other, "step", tool_name="get_board_view")]
            seen.append(http.post("/step", json={"action": {"tool_name": "get_status"}}).text)
            return seen + [http.get(path).text for path in ("/state", "/metadata", "/schema")]

        before = outside()
        ask(link, "reset", scenario=TRAP, seed=987654321, episode_id="mine")
        assert ask(link, "state")["episode_id"] == "mine"
        assert outside() == before
        with socket_to(url, "/ws?session_id=mine") as intruder:
            assert "Unknown session_id" in intruder.recv(120)


def test_a_sealed_game_repeats_nothing_that_the_player_wrote():
    def told(**action):
        with socket_to(shared_server()) as link:
            ask(link, "reset", scenario="dark-lake")
            observation = ask(link, "step", **action)["observation"]
        assert observation["error"]
        return observation | {"tool_name": None}  # The protocol's own label on its answer.

    assert told(tool_name="walks") == told(tool_name="secret")
    for one, other in [('{"moves": "x"}', '{"moves": "secret"}'), ("{", '   {"secret": ')]:
        first, second = (told(tool_name="walk", arguments_json=text) for text in (one, other))
        assert first == second
