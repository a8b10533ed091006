"""Every client plays the same games as an episode in this process."""

import asyncio
import dataclasses
import itertools
import json
from contextlib import AsyncExitStack

import httpx
import pytest
from mcp import types
from openenv.core import CallToolAction, ListToolsAction, MCPToolClient

import phantom_gym
from phantom_gym.core.registry import FLAGSHIP, game_names
from tests.support.clients import CLIENTS, mcp_http, mcp_stdio
from tests.support.server import ask, reference_calls, shared_server, socket_to

TRAP = "directional_trap_8x8"
OTHER_GAMES = [game for game in game_names() if game != FLAGSHIP]


def expected_answers(scenario, seed, calls, **options):
    episode = phantom_gym.make(scenario, seed, **options)
    for tool, arguments in calls:
        step = episode.act(tool, **arguments)
        ending = step.done and {"status": episode.status, **dataclasses.asdict(episode.outcome())}
        answer = {"result": step.result, "reward": step.reward, "done": step.done}
        answer |= {"board": episode.view().text, "practice": False}
        yield json.loads(json.dumps(answer | {"outcome": ending or None}))


@pytest.mark.parametrize("client", CLIENTS)
def test_the_tour_from_reset_to_submission(client):
    episode, calls = reference_calls(TRAP, 5)
    hazards = episode.board["hazards"]
    tour = [
        ("get_board_view", {}),
        next(call for call in calls if call[0] == "reveal_cell"),
        ("inspect_region", {"center_row": 3, "center_col": 3}),
        ("flag_cell", {"row": hazards[0][0], "col": hazards[0][1]}),
        ("submit_solution", {"flagged_positions": json.dumps(hazards)}),
    ]

    async def play():
        async with CLIENTS[client](shared_server(), seed=5) as seat:
            assert sorted(await seat.tools()) == sorted(tool.name for tool in episode.tools)
            assert len(episode.tools) == 18
            listed = (await seat.call("list_scenarios"))["result"]["scenarios"]
            assert len(listed) == 10
            loaded = await seat.call("load_scenario", scenario_id=TRAP)
            assert loaded["board"] == phantom_gym.make(TRAP, 5).view().text
            return [await seat.call(tool, **arguments) for tool, arguments in tour]

    answers = asyncio.run(play())
    assert answers == list(expected_answers(TRAP, 5, tour))
    assert not any("error" in answer["result"] for answer in answers)
    assert answers[1]["reward"] == 0.15
    assert answers[-1]["outcome"]["won"]


def scripts(count, **shared):
    """Games of every scenario, each of which opens with a wrong call and an unknown tool."""
    for seed, scenario in zip(range(count), itertools.cycle(phantom_gym.scenarios())):
        options = shared | ({"reports": 8} if scenario == "night-depot" else {})
        wrong = [(phantom_gym.make(scenario).tools[-1].name, {"row": "x"}), ("dance", {})]
        _, calls = reference_calls(scenario, seed, wrong, **options)
        expected = list(expected_answers(scenario, seed, calls, **options))
        yield {"scenario": scenario, "seed": seed, "options": options}, calls, expected


async def play_interleaved(client, games):
    async with AsyncExitStack() as stack:
        seats = [
            await stack.enter_async_context(CLIENTS[client](shared_server(), **reset))
            for reset, _, _ in games
        ]

        async def play(seat, calls, expected):
            for (tool, arguments), answer in zip(calls, expected, strict=True):
                assert await seat.call(tool, **arguments) == answer
            assert answer["done"]

        await asyncio.gather(*(play(s, *game[1:]) for s, game in zip(seats, games, strict=True)))


@pytest.mark.parametrize("client", ["ours", "generic", "openenv_mcp", "mcp_http"])
def test_64_interleaved_sessions_agree_with_episodes_in_process(client):
    options = {} if client == "ours" else {"max_steps": 6}
    asyncio.run(play_interleaved(client, list(scripts(64, **options))))


@pytest.mark.slow
@pytest.mark.parametrize("client", CLIENTS)
def test_whole_games_agree_over_every_protocol(client):
    # Each stdio session is a process of its own, so one for each scenario is enough.
    count = len(phantom_gym.scenarios()) if client == "mcp_stdio" else 64
    asyncio.run(play_interleaved(client, list(scripts(count))))


def test_the_shortcut_for_steps_answers_as_openenvs_own_handler_does():
    url = shared_server()
    create = {"jsonrpc": "2.0", "id": 1, "method": "openenv/session/create"}
    made = httpx.post(f"{url}/mcp", json=create, timeout=120).json()["result"]["session_id"]
    load = {"tool_name": "load_scenario", "arguments": {"scenario_id": TRAP}}
    actions = [{"type": "list_tools"}, {}, {"tool_name": 3}, {"tool_name": "dance"}, load]
    actions += [{"tool_name": "auto_solve"}, {"type": "call_tool", "tool_name": "submit_solution"}]
    # A socket that attaches to a session made elsewhere gets no shortcut.
    with socket_to(url) as short, socket_to(url, f"/ws?session_id={made}") as stock:
        for link in (short, stock):
            ask(link, "reset", formats=["svg", "data"])
        for action in actions:
            assert ask(short, "step", **action) == ask(stock, "step", **action)


@pytest.mark.parametrize("scenario", OTHER_GAMES)
def test_a_reset_starts_any_game_with_its_own_tools(scenario):
    async def tools():
        async with CLIENTS["ours"](shared_server(), scenario=scenario) as seat:
            return await seat.tools()

    assert asyncio.run(tools()) == [tool.name for tool in phantom_gym.make(scenario).tools]


def test_openenvs_mcp_client_gets_typed_observations_and_the_outcome():
    episode, calls = reference_calls("frozen-lake", 3)
    with MCPToolClient(base_url=shared_server()).sync() as env:
        assert env.reset(scenario="frozen-lake", seed=3).observation.briefing == episode.briefing
        (tool,) = env.step(ListToolsAction()).observation.tools
        assert tool.input_schema == episode.tools[0].schema
        for name, arguments in calls:
            step = env.step(CallToolAction(tool_name=name, arguments=arguments))
        assert step.done and step.observation.metadata["outcome"]["won"]
        assert step.observation.metadata["board"] == episode.view().text
        late = env.step(CallToolAction(tool_name="fly"))
        assert late.observation.error.error_type == "tool_not_found"


@pytest.mark.parametrize("client", [mcp_http, mcp_stdio])
def test_an_mcp_agent_learns_the_rules_and_starts_every_game(client):
    async def play():
        async with client(shared_server()) as seat:
            assert "load_scenario" in seat.welcome.instructions
            assert seat.welcome.capabilities.tools.listChanged
            listed = (await seat.call("list_scenarios"))["result"]
            assert sorted(listed["other_games"]) == sorted(OTHER_GAMES)
            for scenario in (*OTHER_GAMES, "flash_fade_minefield_7x7"):
                start = phantom_gym.make(scenario)
                answer = await seat.session.call_tool("load_scenario", {"scenario_id": scenario})
                assert start.briefing in answer.content[0].text
                assert start.view().text in answer.content[0].text
                assert {tool.name for tool in start.tools} <= set(await seat.tools())
            refused = await seat.session.call_tool("reveal_cell", {"row": []})
            assert refused.isError and "row must be a whole number" in refused.content[0].text
            async with asyncio.timeout(60):
                while not seat.heard:
                    await asyncio.sleep(0.05)
            assert {type(message.root) for message in seat.heard} == {
                types.ToolListChangedNotification
            }

    asyncio.run(play())


@pytest.mark.parametrize("client", [mcp_http, mcp_stdio])
def test_an_mcp_episode_opens_with_its_rules_and_first_view(client):
    reset = {"scenario": "flash_fade_minefield_7x7", "seed": 2, "options": {"max_steps": 9}}
    start = phantom_gym.make(reset["scenario"], 2, max_steps=9)

    async def play():
        async with client(shared_server(), **reset) as seat:
            answers = [await seat.session.call_tool("get_status", {}) for _ in range(2)]
            return seat.welcome.instructions, *(answer.content[0].text for answer in answers)

    instructions, first, second = asyncio.run(play())
    for text in (instructions, first):
        assert start.briefing in text and start.view().text in text
    assert start.briefing not in second


def test_verdicts_come_at_the_end_and_only_if_asked_for():
    moves = [("get_status", {}), ("auto_solve", {}), ("submit_solution", {})]
    dialogue = phantom_gym.Dialogue(phantom_gym.make(TRAP, 5))
    with socket_to(shared_server()) as link:
        assert "need a scenario" in ask(link, "reset", verdicts=True)["message"]
        ask(link, "reset", scenario=TRAP, seed=5, verdicts=True)
        answers = [ask(link, "step", tool_name=tool)["observation"] for tool, _ in moves]
        ask(link, "reset", scenario=TRAP, seed=5)
        unasked = ask(link, "step", tool_name="submit_solution")["observation"]
    for tool, _ in moves:
        dialogue.reply(json.dumps({"tool": tool}))
    calls = [turn["calls"][0] for turn in phantom_gym.referee(dialogue.record())["turns"]]
    told = [(each["verdict"], each["reason"]) for each in answers[-1]["outcome"]["verdicts"]]
    assert told == [(call["verdict"], call["reason"]) for call in calls]
    assert "verdict" not in json.dumps([*answers[:-1], unasked])
