import json
from collections import defaultdict

import pytest

from phantom_gym import bench, evaluate, horizon
from tests.support.memories import SHORT, clerk
from tests.support.quick import quick_runs  # noqa: F401
from tests.support.runs import LAKE, clean_workplace, wait_until, walk  # noqa: F401
from tests.support.scripted_server import scripted_server


class Clerk:
    """Keeps all that it is sent. It only says "noted" to a report without orders."""

    def __init__(self):
        self.history = []

    def reply(self, messages, tools):
        self.history += messages
        text = clerk(self.history)
        return text if json.loads(text)["tool"] == "answer" else "Noted."


def test_an_agent_gets_only_what_is_new_and_a_standard_result():
    made = []

    class Counted(Clerk):
        def __init__(self):
            super().__init__()
            made.append(self)

    card = horizon(Counted).scorecard()
    (player,) = card["players"]
    assert card["standard"] and (player["kind"], player["memory"]) == ("agent", "own")
    assert player["recall"]["mean"] == 1 and player["prompt_tokens"] is player["cost"] is None
    assert [[m["role"] for m in each.history] for each in made] == [["system", *["user"] * 128]] * 5


def test_an_agent_plays_any_game_and_may_be_async():
    class Walker:
        async def reply(self, messages, tools):
            return walk(messages)

    assert {record["memory"] for record in evaluate(Walker, LAKE, 2).episodes()} == {"own"}
    assert bench(Walker, "dark-lake", 1).scorecard()["players"][0]["kind"] == "agent"
    with pytest.raises(ValueError, match="Pass the class"):
        evaluate(Walker(), LAKE)


def test_eight_episodes_at_once_through_one_http_agent_never_mix():
    clerks = defaultdict(Clerk)

    def script(request):
        wait_until(lambda: server.most_at_once == 8)
        assert request.headers["x-mine"] == "kept"
        return clerks[request.headers["x-phantom-episode"]].reply(request.messages, [])

    with scripted_server(script) as server:
        own = {"base_url": server.url, "model_args": {"extra_headers": {"X-Mine": "kept"}}}
        (player,) = horizon("m", "own", 8, **own, **SHORT).scorecard()["players"]
    assert player["recall"]["mean"] == 1 and player["kind"] == "agent"
    assert [len(each.history) for each in clerks.values()] == [17] * 8


def test_an_interrupted_episode_starts_again_and_is_not_standard():
    faults = [ConnectionError()]

    class Fragile(Clerk):
        def reply(self, messages, tools):
            if len(self.history) == 5 and faults:
                raise faults.pop()
            return super().reply(messages, tools)

    for errors in (1, 0):
        run = horizon(Fragile, n=2, run_id="r", concurrency=1, **SHORT)
        (player,) = run.scorecard()["players"]
        assert player["errors"] == errors
    assert [record.get("restarted") for record in run.episodes()] == [True, None]
    assert player["recall"]["mean"] == 1 and "started again" in player["caveats"][0]
