import asyncio
import json
import threading
from contextlib import contextmanager

import pytest
from websockets.sync.server import serve

import phantom_gym
from phantom_gym.core.errors import UsageError
from phantom_gym.core.registry import find_scenario, registered_scenario
from phantom_gym.core.scenario import Scenario
from phantom_gym.evaluation.remote import check_server, mirrored
from phantom_gym.models.errors import ProviderFault
from tests.support.ports import free_port
from tests.support.server import reference_calls, shared_server

TRAP = "directional_trap_8x8"


@contextmanager
def answering(*replies):
    """A WebSocket server that gives these replies and hangs up."""

    def answer(link):
        for reply in replies:
            link.recv()
            link.send(reply)

    with serve(answer, "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.socket.getsockname()[1]}"


def mirror(url, episode, *replies):
    async def play():
        async with mirrored(url, episode) as follow:
            for calls in replies:
                for tool, arguments in calls:
                    episode.act(tool, **arguments)
                await follow()

    asyncio.run(play())


@pytest.mark.parametrize("scenario", phantom_gym.scenarios())
def test_the_server_agrees_with_every_scenario(scenario):
    options = {"max_steps": 150} | ({"reports": 8} if scenario == "night-depot" else {})
    _, calls = reference_calls(scenario, 11, **options)
    odd = [("dance", {"x": [1.5, None]}), (calls[0][0], {"row": "\ud800"}), ("list_scenarios", {})]
    episode = phantom_gym.make(scenario, 11, **options)
    mirror(shared_server(), episode, [], calls[:2], odd, *([call] for call in calls[2:]))


def test_a_call_named_like_the_servers_own_is_mirrored_too():
    mirror(shared_server(), phantom_gym.make(TRAP), [("list_tools", {}), ("get_status", {})])


def test_another_board_is_noticed_at_once():
    episode = phantom_gym.make(TRAP, 1, board=phantom_gym.make(TRAP, 2).board)
    with pytest.raises(ProviderFault, match="After 0 calls the server's view"):
        mirror(shared_server(), episode)


def test_another_hidden_board_is_noticed_when_it_shows():
    episode = phantom_gym.make("concentration", 1, board=phantom_gym.make("concentration", 2).board)
    with pytest.raises(ProviderFault, match="After 2 calls the server's result"):
        flips = [("flip", {"row": 0, "col": 0}), ("flip", {"row": 0, "col": 1})]
        mirror(shared_server(), episode, flips)


def test_a_dead_link_is_an_error():
    episode = phantom_gym.make("frozen-lake")
    seen = {"briefing": episode.briefing, "board": episode.view().text}
    opening = json.dumps({"type": "observation", "data": {"observation": seen}})
    with answering(opening) as url, pytest.raises(ProviderFault, match="was lost"):
        mirror(url, episode, [("move", {"direction": "UP"})])
    with pytest.raises(ProviderFault, match="Cannot connect"):
        mirror(f"http://127.0.0.1:{free_port()}", episode)


def test_check_server_takes_an_address_as_people_write_it():
    url = shared_server()
    for address in (url, f" {url}/ ", url.removeprefix("http://"), url.replace("http", "ws")):
        check_server(address, [registered_scenario(TRAP)], {"max_steps": 9})


def test_check_server_says_what_is_wrong():
    with pytest.raises(UsageError, match="phantom-gym serve"):
        check_server(f"http://127.0.0.1:{free_port()}")
    for address in ("ftp://127.0.0.1", "http://127.0.0.1:port"):
        with pytest.raises(UsageError, match="not a server address"):
            check_server(address)
    with answering("hello") as url, pytest.raises(UsageError, match="not an OpenEnv message"):
        check_server(url)
    state = '{"type": "state", "data": {"step_count": 0}}'
    with answering(state) as url, pytest.raises(UsageError, match="another OpenEnv environment"):
        check_server(url)
    with pytest.raises(UsageError, match="comes from a file"):
        check_server(shared_server(), [Scenario(TRAP, "phantom-grid", "Mine")])
    with pytest.raises(UsageError, match="takes no layout"):
        check_server(shared_server(), [find_scenario(TRAP)], {"layout": ["."]})
