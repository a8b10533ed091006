"""Scripted clients play runs through the official MCP client. They are programs."""

import asyncio
import json
import os
import subprocess
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import httpx
import pytest
from mcp import ClientSession
from mcp.client.streamable_http import streamable_http_client

from phantom_gym import bench, horizon, load_run
from tests.evaluation.test_agents import Clerk
from tests.support.memories import SHORT
from tests.support.quick import cli, quick_runs  # noqa: F401
from tests.support.runs import LAKE, clean_workplace, line_count, start, timeless, wait_until  # noqa: F401

RUN = Path("outputs/runs/r")
DEPOT = ("horizon", "-n", 2, "-a", "reports=16")


@contextmanager
def served(*arguments):
    with start(*arguments, "--mcp", "mine", "--mcp-port", 0, "--run-id", "r") as process:
        try:
            lines = (line.strip() for line in process.stdout if "http://127.0.0.1:" in line)
            process.url = next(lines, None) or pytest.fail(process.stderr.read())
            yield process
        finally:
            process.kill()


@asynccontextmanager
async def connected(url):
    async with (
        streamable_http_client(url) as (reading, writing, _),
        ClientSession(reading, writing) as session,
    ):
        await session.initialize()
        assert [tool.name for tool in (await session.list_tools()).tools] == ["play"]
        yield session


async def play(session, turn, reply=None):
    result = await session.call_tool("play", {"turn": turn, "reply": reply})
    told = result.structuredContent
    assert told["note"] in result.content[0].text and told["message"] in result.content[0].text
    return told


def once(url, **arguments):
    """One call, on a connection of its own."""

    async def call():
        async with connected(url) as session:
            return await session.call_tool("play", arguments)

    return asyncio.run(call())


def play_all(url, make_agent):
    async def loop():
        async with connected(url) as session:
            seen = [await play(session, 0)]
            while not (told := seen[-1])["done"]:
                if told["new_episode"]:
                    agent = make_agent()
                role = "system" if told["new_episode"] else "user"
                reply = agent.reply([{"role": role, "content": told["message"]}], [])
                seen.append(await play(session, told["turn"], reply))
            return seen

    return asyncio.run(loop())


class Walker:
    def reply(self, messages, tools):
        return json.dumps({"tool": "move", "arguments": {"moves": "RD"}})


@pytest.mark.parametrize(
    ("command", "agent", "in_python"),
    [
        (DEPOT, Clerk, lambda who: horizon(who, n=2, tool_calls="text", **SHORT)),
        (
            ("bench", "-n", 6, "--ladders", "dark-lake,fading-signals"),
            Walker,
            lambda who: bench(who, "dark-lake,fading-signals", 6, tool_calls="text"),
        ),
    ],
    ids=["horizon", "bench"],
)
def test_a_client_gets_the_records_of_a_python_agent_and_sees_only_their_prompts(
    command, agent, in_python
):
    with served(*command) as process:
        *seen, last = play_all(process.url, agent)
        assert "Scorecard" in process.stdout.read() and process.wait() == 0
    run, twin = load_run(RUN), in_python({"mine": agent})
    assert timeless(run) == timeless(twin) and run.scorecard() == twin.scorecard()
    shown = [turn["shown"] for record in run.episodes() for turn in record["turns"]]
    assert sorted(told["message"] for told in seen) == sorted(shown)
    assert {told["note"][:20] for told in seen} == {"", "A new episode begins"}
    assert sum(told["new_episode"] for told in seen) == len(run)
    assert last["note"].startswith("The run is over.") and not last["message"]


def test_a_client_may_drop_repeat_itself_and_lose_its_place_and_the_run_resumes():
    def told(**arguments):
        return once(process.url, **arguments).structuredContent

    with served(*DEPOT) as process:
        first = told(turn=1, reply="From an earlier start.")
        assert first["turn"] == 1 and "Nothing was played" in first["note"]
        second = told(turn=1, reply="One.")
        assert second["turn"] == 2 and told(turn=1, reply="Again.") == second
        third = told(turn="2", reply={"tool": "next", "arguments": {}})
        for stray in ({"turn": 1, "reply": "Stale."}, {"turn": 9, "reply": "Early."}, {"turn": 3}):
            again = told(**stray)
            assert "Nothing was played" in again["note"] and again | {"note": ""} == third
        found = told(turn=0)
        assert found["turn"] == 3 and found["message"].endswith(third["message"])
        rules = found["message"].removesuffix(third["message"])
        assert rules and first["message"].startswith(rules) and first["message"] != rules
        assert once(process.url, turn="x").isError and once(process.url, turn=3, move="x").isError
        for header, status in ({"Origin": "https://a.example"}, 403), ({"Host": "a.example"}, 421):
            assert httpx.post(process.url, json={}, headers=header).status_code == status
        process.terminate()
        assert process.wait() == 143 and "--mcp mine" in process.stderr.read()
    (game,) = (RUN / "open").iterdir()
    lines = filter(None, game.read_text().splitlines())
    replies = [json.loads(line)["turn"]["reply"] for line in lines]
    assert replies == ["One.", '{"tool": "next", "arguments": {}}']
    with served(*DEPOT) as process:
        play_all(process.url, Clerk)
        assert process.wait() == 0
    results = [(record["score"], record.get("restarted")) for record in load_run(RUN).episodes()]
    assert results == [(1, True), (1, None)]


def test_a_client_that_never_answers_loses_one_episode_and_the_next_waits():
    flags = ("--scenario", LAKE, "-n", 2, "--observation", "image", "--mcp-timeout", 0.01)
    with served("eval", *flags) as process:
        assert once(process.url, turn=0).content[1].mimeType == "image/png"
        wait_until(lambda: line_count(RUN / "episodes.jsonl"), process)
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.5)
        assert line_count(RUN / "episodes.jsonl") == 1
        told = once(process.url, turn=1, reply=">>> MOVE: DOWN").structuredContent
        assert told["turn"] == 2 and told["new_episode"] and "no reply to turn 1" in told["note"]
    record = next(load_run(RUN).episodes())
    assert "--mcp-timeout" in record["error"] and not record["turns"]


@pytest.mark.parametrize(
    "flags",
    [("-m", "exact"), ("--memory", "full"), ("--tool-calls", "native"), ("--mcp-timeout", "nan")],
)
def test_flags_that_contradict_mcp_are_refused(cli, flags):  # noqa: F811
    status, _, error = cli("horizon", "--mcp", "mine", *flags)
    assert status == 2 and flags[0] in error and not RUN.parent.exists()


_MCP_2 = """
import asyncio, sys
from mcp import Client

async def main():
    async with Client(sys.argv[1]) as client:
        told = {"turn": 0, "done": False}
        while not told["done"]:
            call = {"turn": told["turn"], "reply": ">>> MOVE: DOWN"}
            told = (await client.call_tool("play", call)).structured_content

asyncio.run(main())
"""


@pytest.mark.integration
@pytest.mark.skipif("VERIFIERS_04_VENV" not in os.environ, reason="That environment has mcp 2.")
def test_a_client_on_mcp_2_plays_a_run():
    python = Path(os.environ["VERIFIERS_04_VENV"], "bin", "python")
    with served("eval", "--scenario", LAKE, "-n", 2) as process:
        subprocess.run([python, "-c", _MCP_2, process.url], check=True)
        assert process.wait() == 0 and len(load_run(RUN)) == 2
