"""The reward `referee` on the server. tests/test_conformance.py holds it to the other shells."""

import asyncio

import pytest

from phantom_gym.server.mcp_server import McpSession
from phantom_gym.server.session import Session
from tests.support.server import ask, reference_calls, shared_server, socket_to

REFEREE = {"reward": "referee"}


def test_broken_json_costs_as_an_unreadable_reply_does():
    with socket_to(shared_server()) as link:
        ask(link, "reset", scenario="frozen-lake", seed=2, options=REFEREE)
        junk = ask(link, "step", tool_name="move", arguments_json="{")
        assert (junk["reward"], junk["metadata"]) == (0, {"credit": -1})
        for tool, arguments in reference_calls("frozen-lake", 2)[1]:
            last = ask(link, "step", tool_name=tool, arguments=arguments)
        assert last["reward"] == last["observation"]["outcome"]["reward"] == pytest.approx(0.5)
        for late in ({"arguments_json": "{"}, {"arguments": arguments}):
            answer = ask(link, "step", tool_name=tool, **late)
            assert answer["reward"] == 0 and "metadata" not in answer


def test_an_mcp_agent_cannot_tell_a_costly_call_from_a_free_one():
    async def answers(options):
        session = Session()
        seat = McpSession(session, await session.reset(0, "directional_trap_8x8", options))
        # A flag on a cell that is not proven costs credit, and has no step reward of its own.
        flags = [await seat.call("flag_cell", {"row": 0, "col": col}) for col in range(8)]
        return [flag.model_dump() for flag in flags if not flag.isError]

    assert asyncio.run(answers(REFEREE)) == asyncio.run(answers({})) != []


def test_a_forfeit_pays_nothing(monkeypatch):
    monkeypatch.setattr("phantom_gym.server.session.MAX_REFUSED_TEXT", 5)

    async def play():
        session = Session()
        await session.reset(0, "dark-lake", REFEREE)
        await session.call(*reference_calls("dark-lake", 0)[1][0])
        return await session.call("no_such_tool", {})

    answer = asyncio.run(play())
    assert answer.outcome["score"] > 0 == answer.outcome["reward"] == answer.reward
