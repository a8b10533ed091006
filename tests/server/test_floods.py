"""One client cannot hold up the others. These tests go by order and by counts, not by a clock."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

import phantom_gym
from phantom_gym.server.guard import RequestGuard
from tests.support.clients import CLIENTS
from tests.support.server import ask, shared_server, socket_to

TRAP = "directional_trap_8x8"
ENDLESS = {"max_steps": 100_000}
LARGE = {"rows": 24, "cols": 24, "hazards": 110, "open": 100, "no_guess": False, "lives": 100}
MAZE = {"scenario": "ascii-grid-maze", "options": {"map_width": 64, "damage_multiplier": 0}}
HUGE = [[1, 2]] * 6_000

FLOODS = {
    "pictures": (MAZE | {"formats": ["svg"]}, [("move", {"direction": "WAIT"})] * 20),
    "submissions": ({"scenario": TRAP}, [("submit_solution", {"flagged_positions": HUGE})] * 3),
    "lookups": ({"scenario": TRAP, "options": LARGE}, [("get_board_view", {})] * 150),
    "cheap steps": ({"scenario": TRAP, "options": ENDLESS}, [("get_status", {})] * 2000),
    "judging": (
        {"scenario": TRAP, "options": LARGE | {"reward": "referee"}, "verdicts": True},
        [("reveal_cell", {"row": n % 24, "col": 7 * n % 23}) for n in range(60)]
        + [("submit_solution", {})],
    ),
}


def message(kind, **data):
    return json.dumps({"type": kind, "data": data})


@pytest.mark.parametrize("flood", FLOODS)
def test_a_flood_is_answered_in_order_beside_another_session(flood):
    reset, calls = FLOODS[flood]
    texts = [message("step", tool_name=tool, arguments=arguments) for tool, arguments in calls]
    with socket_to(shared_server()) as busy, socket_to(shared_server()) as other:
        ask(busy, "reset", **reset)
        ask(other, "reset", scenario=TRAP, options=ENDLESS)
        with ThreadPoolExecutor() as threads:
            threads.submit(lambda: [busy.send(text) for text in texts])
            replies = threads.submit(lambda: [busy.recv(300) for _ in texts])
            assert ask(other, "step", tool_name="get_status")["observation"]["error"] is None

    episode = phantom_gym.make(reset["scenario"], **reset.get("options", {}))
    for (tool, arguments), reply in zip(calls, replies.result(), strict=True):
        seen = json.loads(reply)["data"]["observation"]
        assert seen["result"] == episode.act(tool, **arguments).result
    assert seen.get("board_svg") == (episode.view().svg if "formats" in reset else None)


@pytest.mark.parametrize("client", ["ours", "generic", "openenv_mcp", "mcp_http"])
def test_large_calls_are_answered_as_in_process(client):
    episode = phantom_gym.make(TRAP, 3)
    padded = json.dumps(episode.board["hazards"]) + " " * 20_000
    calls = [
        ("submit_solution", {"flagged_positions": HUGE[:3000]}),
        ("submit_solution", {"flagged_positions": json.dumps(HUGE[:3000])}),
        ("submit_solution", {"flagged_positions": [[9, 9]] * 2000}),
        ("reveal_cell", {f"key {n}": n for n in range(2000)}),
        ("list_scenarios", {"pad": "→" * 9000}),
        ("dance", {"pad": HUGE[:3000]}),
        ("Submit_Solution", {"flagged_positions": padded}),
    ]

    async def play():
        async with CLIENTS[client](shared_server(), scenario=TRAP, seed=3) as seat:
            return [await seat.call(tool, **arguments) for tool, arguments in calls]

    answers = asyncio.run(play())
    for (tool, arguments), answer in zip(calls, answers, strict=True):
        step = episode.act(tool, **arguments)
        assert (answer["result"], answer["reward"]) == (step.result, step.reward)
    assert answer["outcome"]["won"] and answer["outcome"]["reward"] == episode.outcome().reward


def test_a_large_lobby_call_is_refused_like_a_small_one_while_a_ladder_is_loaded():
    def load(link, **more):
        arguments = {"scenario_id": "dark-lake", **more}
        return ask(link, "step", tool_name="load_scenario", arguments=arguments)["observation"]

    with socket_to(shared_server()) as link:
        load(link)
        small, large = (load(link, pad="x" * size)["result"] for size in (1, 9000))
    assert "'pad'" in small["error"] and large == small


def test_the_history_that_a_server_sends_is_capped():
    with socket_to(shared_server()) as link:
        ask(link, "reset", scenario=TRAP, options=ENDLESS)
        results = [ask(link, "step", tool_name="get_action_history") for _ in range(210)]
    assert max(len(result["observation"]["result"]["steps"]) for result in results) == 200


async def answer_all(scope, receive, send):
    while (received := await receive())["type"] == "websocket.receive":
        await send({"type": "websocket.send", "text": received["text"]})


def serve_waiting(guard, count, on_reply):
    """Serves a socket on which `count` messages are waiting already."""
    waiting = [{"type": "websocket.disconnect"}]
    waiting += [{"type": "websocket.receive", "text": "{}"}] * count

    async def receive():
        return waiting.pop()

    async def send(reply):
        on_reply()

    return guard({"type": "websocket", "path": "/ws"}, receive, send)


def test_a_request_waits_for_each_flooding_socket_once():
    guard, order = RequestGuard(answer_all, 3600), []

    async def play():
        floods = [serve_waiting(guard, 100, partial(order.append, n)) for n in range(32)]
        await asyncio.gather(*floods, serve_waiting(guard, 2, partial(order.append, "player")))

    asyncio.run(play())
    assert order == [*range(32), "player"] * 2 + [*range(32)] * 98


def test_the_messages_of_a_client_that_left_are_dropped():
    replies = []

    def fail():
        replies.append("lost")
        raise ConnectionResetError

    asyncio.run(serve_waiting(RequestGuard(answer_all, 3600), 100, fail))
    assert replies == ["lost"]
