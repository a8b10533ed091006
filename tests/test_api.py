import asyncio
import json
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import phantom_gym
from phantom_gym import evaluate
from tests.support.runs import LAKE, clean_workplace, played, timeless, wait_until, walk, walker  # noqa: F401
from tests.support.scripted_server import Reply, failure, scripted_server
from tests.support.server import running_server

GRID = "directional_trap_8x8"
PRICED = {"input_cost_per_token": 0.01, "output_cost_per_token": 0.0}  # A dollar a reply.


class Wrapped:
    """The reference player, with something that cannot be pickled."""

    def __init__(self):
        self.inner, self.lock = phantom_gym.player("reference"), threading.Lock()

    def begin(self, briefing, tools):
        self.inner.begin(briefing, tools)

    def act(self, view, result):
        return self.inner.act(view, result)


async def walk_async(messages, tools):
    await asyncio.sleep(0)
    return {"role": "assistant", "content": walk(messages)}


def scores(run):
    return {s.player: s.score.mean for s in run.summary(by_scenario=False)}


def test_board_i_is_the_board_of_seed_plus_i():
    run = evaluate("random", [LAKE, "concentration"], n=3, seed=5)
    assert len(run) == 6
    for record in run.episodes():
        episode = phantom_gym.make(record["scenario"], record["seed"])
        assert record["board"] == episode.board and 5 <= record["seed"] < 8
        outcome = phantom_gym.play(episode, phantom_gym.player("random", record["seed"]))
        assert record["score"] == outcome.score
    assert timeless(phantom_gym.load_run(run.folder)) == timeless(run)
    assert (run.folder / "report.html").exists()


def test_rollouts_share_a_board_but_not_their_luck():
    first, second = evaluate("random", "concentration", n=1, rollouts=2).episodes()
    assert first["board"] == second["board"] and first["turns"] != second["turns"]


def test_every_form_of_agent_plays_even_inside_a_running_loop():
    def whole(messages, tools):
        choice = {"message": {"content": walk(messages)}, "finish_reason": "stop"}
        return {"choices": [choice], "usage": {"prompt_tokens": 3}}

    async def notebook():
        agents = {"object": Wrapped(), "class": Wrapped, "plain": walk, "async": walk_async}
        return evaluate(agents | {"whole": whole}, LAKE, n=12)

    run = asyncio.run(notebook())
    got = scores(run)
    assert got["object"] == got["class"] == 1
    assert 0 < got["plain"] == got["async"] == got["whole"] < 1
    assert run.summary()[-1].prompt_tokens == 3 * run.summary()[-1].calls


def test_a_script_needs_no_main_guard():
    Path("script.py").write_text(
        "import phantom_gym\n"
        "print('once')\n"
        "run = phantom_gym.evaluate(['reference', lambda m, t: 'hm'], 'frozen-lake', n=2)\n"
        "print([summary.statuses for summary in run.summary()])\n"
    )
    done = subprocess.run(
        [sys.executable, "script.py"], capture_output=True, text=True, timeout=300
    )
    assert (done.stdout, done.stderr) == ("once\n[{'won': 2}, {'forfeit': 2}]\n", "")


def test_plain_functions_run_as_many_at_once_as_asked():
    together = threading.Barrier(40)

    def wait_for_the_others(messages, tools):
        together.wait(60)
        return ">>> MOVE: UP"

    run = evaluate(wait_for_the_others, LAKE, n=40, concurrency=40, options={"max_steps": 1})
    assert run.summary()[0].statuses == {"truncated": 40}


@pytest.mark.parametrize("parallel", [1, 3])
def test_parallel_and_concurrency_are_reached_and_held(parallel):
    def script(request):
        wait_until(lambda: server.most_at_once > 2 * parallel - 2)
        return Reply(">>> MOVE: UP", delay=0.15)

    with scripted_server(script) as server:
        width = {"parallel": parallel, "concurrency": 2, "options": {"max_steps": 2}}
        evaluate("a,b,c", LAKE, n=3, base_url=server.url, **width)
    assert len(server.requests) == 3 * 3 * 2
    assert 2 * parallel - 2 < server.most_at_once <= 2 * parallel


def test_an_agents_exception_is_an_error_that_is_told_once(caplog):
    run = evaluate(lambda messages, tools: 1 / 0, LAKE, n=3)
    assert run.summary()[0].errors == 3
    assert caplog.text.count("ZeroDivisionError") == 1


def test_options_and_the_reward_mode_go_to_the_games_that_have_them(caplog):
    mixed = {"reward_mode": "openenv", "options": {"grid_size": 5, "max_steps": 60}}
    grid, lake = evaluate("forgetful", [GRID, LAKE], n=1, **mixed).episodes()
    assert grid["options"] == {"max_steps": 60, "reward": "openenv"}
    assert grid["reward"] == grid["metrics"]["reward_openenv"]
    assert lake["options"] == {"grid_size": 5, "max_steps": 60}
    assert "grid_size, and are played without it: phantom-grid" in caplog.text
    assert "openenv reward, and pay their own: frozen-lake" in caplog.text


def test_a_resumed_run_takes_up_errors_from_their_last_reply_and_plays_additions():
    def script(request):
        return failure(500) if down and len(request.messages) > 6 else walker(request)

    with scripted_server(script) as server:
        same = {"n": 8, "base_url": server.url, "model_args": {"num_retries": 0}}
        down = True
        (broken,) = evaluate("m", LAKE, run_id="r", **same).summary()
        down = False
        server.requests.clear()
        resumed = evaluate("m,reference", LAKE, run_id="r", **same)
        lengths = [len(request.messages) for request in server.requests]
        went_on, shortest = lengths.count(8), min(lengths)
        unbroken = evaluate("m,reference", LAKE, **same)
    assert 0 < broken.errors == went_on < 8 and shortest > 6
    assert timeless(resumed) == timeless(unbroken)


def test_settings_that_would_change_a_result_are_refused():
    with scripted_server(walker) as server:
        same = {"base_url": server.url, "run_id": "r", "model_args": {"api_key": "first-key"}}
        folder = evaluate("m", LAKE, **same).folder
        before = {path: path.read_bytes() for path in folder.iterdir()}
        changes = {
            "seed": 1,
            "options": {"grid_size": 5},
            "memory": "perfect",
            "observation": "svg",
            "tool_calls": "text",
            "system_prompt": "Be good.",
            "temperature": 0.5,
            "max_tokens": 9,
            "model_args": {"top_p": 0.5},
        }
        for name, value in changes.items():
            with pytest.raises(ValueError, match=f"other settings .*{name}"):
                evaluate("m", LAKE, **same | {name: value})
        assert {path: path.read_bytes() for path in folder.iterdir()} == before
        harmless = {"n": 2, "concurrency": 1, "model_args": {"api_key": "other-key", "timeout": 99}}
        assert len(evaluate("m", LAKE, **same | harmless)) == 2


def test_an_edited_scenario_file_or_new_rules_are_refused():
    file = Path("mine.json")
    file.write_text('{"format": 1, "game": "frozen-lake", "grid_size": 3}')
    description = evaluate(walk, file, run_id="r").folder / "run.json"
    file.write_text('{"format": 1, "game": "frozen-lake", "grid_size": 5}')
    with pytest.raises(ValueError, match="mine: grid_size was 3, and is now 5"):
        evaluate(walk, file, run_id="r")
    old = json.loads(description.read_text())
    old["scenarios"]["mine"]["rules_version"] = 0
    description.write_text(json.dumps(old))
    with pytest.raises(ValueError, match="rules_version was 0"):
        evaluate(walk, file, run_id="r")


def test_the_cost_limit_holds_for_the_whole_run_and_changes_no_episode():
    with scripted_server(walker) as server:
        same = {"n": 12, "concurrency": 3, "base_url": server.url, "model_args": PRICED}
        stopped = evaluate("m", LAKE, max_cost=10, run_id="r", **same)
        sent = len(server.requests)
        assert 10 <= sent < 10 + 3
        assert stopped.summary()[0].cost == pytest.approx(sent)
        assert 0 < stopped.summary()[0].episodes < 12
        evaluate("m", LAKE, max_cost=10, run_id="r", **same)
        assert len(server.requests) == sent
        resumed = evaluate("m", LAKE, max_cost=sent + 60, run_id="r", **same)
        assert timeless(resumed) == timeless(evaluate("m", LAKE, **same))


def test_a_cost_limit_needs_a_price_and_token_counts():
    with scripted_server(lambda request: Reply("hm", prompt_tokens=0)) as server:
        with pytest.raises(ValueError, match="needs a price"):
            evaluate("m", LAKE, base_url=server.url, max_cost=1)
        with pytest.raises(ValueError, match="no token counts"):
            evaluate("m", LAKE, base_url=server.url, max_cost=1, model_args=PRICED)


def test_a_run_on_the_openenv_server_equals_a_local_one():
    same = {"players": ["forgetful", walk], "scenarios": [LAKE, GRID], "n": 2}
    with running_server() as url:
        remote = evaluate(**same, openenv_url=url)
    assert timeless(remote) == timeless(evaluate(**same))
    with pytest.raises(ValueError, match="phantom-gym serve"):
        evaluate(**same, openenv_url=url)


def test_players_that_cannot_be_told_apart_or_used_are_refused():
    with pytest.raises(ValueError, match="Two players are called 'Wrapped'"):
        evaluate([Wrapped(), Wrapped()], LAKE)
    with pytest.raises(ValueError, match="A player is a name"):
        evaluate(3, LAKE)
