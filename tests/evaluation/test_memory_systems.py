# ruff: noqa: F811
import asyncio
import json
import os
import sqlite3
import sys
import threading
import time
from functools import partial
from pathlib import Path
from random import Random

import pytest

import phantom_gym
from phantom_gym import Dialogue, evaluate, horizon, load_run
from phantom_gym.dialogue.contexts import apply_change, as_lines, as_messages, change_between
from phantom_gym.evaluation import conversation
from phantom_gym.evaluation.user_objects import EpisodeMemory
from tests.support.memories import DEPOT, SHORT, Digesting, Everything, clerk
from tests.support.quick import cli, quick_runs  # noqa: F401
from tests.support.runs import (  # noqa: F401
    LAKE,
    clean_workplace,
    start,
    timeless,
    wait_until,
    walk,
)
from tests.support.scripted_server import failure, scripted_server

A_DOLLAR_A_REPLY = {"input_cost_per_token": 0.01, "output_cost_per_token": 0.0}


def play(memory, player="exact", n=1, **settings):
    return evaluate(player, DEPOT, n, memory=memory, **SHORT | settings)


def only(run):
    (record,) = run.episodes()
    return record


def serving():
    return scripted_server(lambda request: clerk(request.messages))


def test_a_system_gets_each_turn_once_in_plain_text_and_a_prompt_holds_what_it_gave():
    seen, prompts = {"added": [], "queries": []}, []

    class Spy:
        def __init__(self, rules, episode):
            seen.update(rules=rules, episode=episode)

        def add(self, messages):
            seen["added"].append(messages)

        def context(self):
            return f"CONTEXT {len(seen['added'])}"

        def search(self, query):
            seen["queries"].append(query)
            return ["FOUND one", "FOUND two"]

        def close(self):
            seen["closed"] = True

    def stumbling(messages, tools):
        prompts.append(messages)
        call = {"name": "answer", "arguments": json.loads(clerk(messages))["arguments"]}
        return ["Hm.", '{"tool": "next"}', {"tool_calls": [{"function": call}]}][
            (len(prompts) - 1) % 3
        ]

    record, episode = only(play(Spy, stumbling)), phantom_gym.make(DEPOT, 0, reports=16)
    assert seen["rules"] == episode.briefing and seen["closed"] and len(seen["episode"]) == 16
    assert seen["queries"] == [order["line"] for order in record["orders"]]
    asked = {order["report"] for order in record["orders"]}
    assert len(seen["added"]) == 16 and len(prompts) == 3 * len(asked)
    for number, (report, *reply) in enumerate(seen["added"], 1):
        assert report == {"role": "user", "content": episode.view().text}
        assert [json.loads(each["content"])["tool"] for each in reply] == ["answer"] * (
            number in asked
        )
        tool, arguments = episode.game.pass_move(episode.view())
        episode.act(tool, **arguments)
    rules, turn = prompts[0]
    places = [turn["content"].index(part) for part in ("CONTEXT", "FOUND one", "Orders to answer")]
    assert rules["content"].startswith(seen["rules"]) and places == sorted(places)
    assert turn["content"].startswith(f"CONTEXT {min(asked) - 1}\n")
    turns = [n for n, turn in enumerate(record["turns"], 1) if not turn.get("automatic")]
    assert [Dialogue.from_record(record, n).messages() for n in turns] == prompts


@pytest.mark.parametrize("scenario", [LAKE, "shifting-pairs", "fog_key_hunt_8x8"])
@pytest.mark.parametrize("memory", ["summary:100", "search:3", Everything])
def test_a_system_plays_in_any_game(scenario, memory):
    prompts, game = [], phantom_gym.make(scenario).game

    def example(messages, tools):
        prompts.append(messages)
        is_summary = "Do not play now." in messages[-1]["content"]
        return "THE SUMMARY" if is_summary else game.reply_form.write(game.reply_form.example, None)

    record = only(evaluate(example, scenario, 1, memory=memory, options={"max_steps": 5}))
    assert record["status"] != "error" and "referee_error" not in record
    last = Dialogue.from_record(record, len(record["turns"])).messages()
    assert last in prompts and [m["role"] for m in last].count("system") == 1
    assert ("THE SUMMARY" in str(last)) == (memory == "summary:100" and len(record["turns"]) > 2)


def test_async_methods_await_the_model_and_one_thread_serves_an_object():
    class Awaiting(Digesting):
        def __init__(self, llm):
            super().__init__(llm)
            self.bound_to_a_thread = sqlite3.connect(":memory:")

        async def add(self, messages):
            self.bound_to_a_thread.execute("SELECT 1")
            asked = f"{self.text}\n{messages[0]['content']}"
            self.text, same = await asyncio.gather(self.llm(asked), self.llm.acall(asked))
            assert same == self.text

    record = only(play(Awaiting, max_cost=1))
    assert record["score"] == 1 and len(record["memory_replies"]) == 32


def test_a_memorys_requests_are_priced_and_carry_its_keywords():
    class Cold(Digesting):
        def __init__(self, llm):
            super().__init__(partial(llm, temperature=0.25))

    with serving() as server:
        record = only(play(Cold, "m", base_url=server.url, model_args=A_DOLLAR_A_REPLY))
    assert record["usage"]["cost"] == record["usage"]["requests"] == len(server.requests)
    assert sum(request.body.get("temperature") == 0.25 for request in server.requests) == 16


@pytest.mark.parametrize(("reason", "warnings"), [("length", 1), ("stop", 0)])
def test_summaries_that_are_cut_off_are_told_of_once(reason, warnings, caplog):
    def cut_short(messages, tools):
        if "Do not play now." not in messages[-1]["content"]:
            return clerk(messages, tools)
        message = {"role": "assistant", "content": "The crate of"}
        return {"choices": [{"message": message, "finish_reason": reason}]}

    assert len(only(play("summary:3000", cut_short))["memory_replies"]) > 1
    assert caplog.text.count("cut off at the token limit") == warnings


def test_prompts_keep_their_prefix_between_summaries():
    with serving() as server:
        play("summary:16000", "m", base_url=server.url, options={"reports": 64})
    texts = [json.dumps(request.messages)[:-3] for request in server.requests]
    summaries = ["Do not play now." in text for text in texts]
    pairs = [
        (a, b)
        for a, b, x, y in zip(texts, texts[1:], summaries, summaries[1:], strict=False)
        if not x | y
    ]
    assert any(summaries) and len(pairs) > 5 and all(b.startswith(a) for a, b in pairs)


@pytest.mark.parametrize("memory", ["summary:3000", Digesting, "window:2"])
def test_a_run_that_stops_at_every_request_resumes_to_the_same_records(memory):
    with serving() as server:
        same = {"base_url": server.url, "model_args": A_DOLLAR_A_REPLY, "n": 2}
        unbroken, requests = timeless(play(memory, "m", **same)), len(server.requests)
        for limit in [*range(1, requests, max(1, requests // 9)), 999]:
            resumed = play(memory, "m", run_id="r", max_cost=limit, **same)
    for record in (*unbroken, *(records := timeless(resumed))):
        for reply in record.get("memory_replies", ()):
            del reply["usage"]["seconds"]
    assert records == unbroken and len(server.requests) == 2 * requests


def test_a_killed_run_pays_for_no_summary_twice():
    release = threading.Event()

    def script(request):
        if len(server.requests) == 7:
            release.wait(120)
        return clerk(request.messages)

    with scripted_server(script) as server:
        flags = [
            "-m",
            "m",
            "--base-url",
            server.url,
            "--memory",
            "summary:3000",
            "-a",
            "reports=16",
        ]
        with start("horizon", *flags, "-n", 1, "--run-id", "r") as process:
            wait_until(lambda: len(server.requests) == 7, process)
            process.kill()
        release.set()
        again = partial(horizon, "m", "summary:3000", 1, base_url=server.url, **SHORT)
        resumed, paid = only(again(run_id="r")), len(server.requests)
        unbroken = only(again())
    assert paid == unbroken["usage"]["requests"] + 1, "Only the request in flight is sent again."
    for key in ("shown", "calls", "memory"):
        assert [t[key] for t in resumed["turns"]] == [t[key] for t in unbroken["turns"]]


def test_requests_that_never_repeat_are_still_answered_from_the_record():
    class Stamped(Digesting):
        def __init__(self, llm):
            super().__init__(lambda text: llm(f"{os.urandom(8).hex()}\n{text}"))

    with serving() as server:
        same = {"base_url": server.url, "model_args": A_DOLLAR_A_REPLY, "run_id": "r"}
        play(Stamped, "m", max_cost=9, **same)
        record = only(play(Stamped, "m", **same))
    assert record["score"] == 1 and len(record["memory_replies"]) == 16


def test_a_memory_is_closed_at_the_cost_limit_and_asks_nothing_once_it_is_left_behind():
    made = []

    class Tidy(Digesting):
        def close(self):
            made.append(self)

    with serving() as server:
        run = play(Tidy, "m", base_url=server.url, model_args=A_DOLLAR_A_REPLY, max_cost=2)
        with pytest.raises(RuntimeError, match="the episode is over"):
            made[0].llm("One more?")
    assert only(run)["error"] == conversation.PAUSED and len(server.requests) == 2


def test_an_outage_is_an_error_even_if_the_memory_swallows_it():
    class Stoic(Digesting):
        def add(self, messages):
            try:
                super().add(messages)
            except Exception:
                self.text = ""

    def script(request):
        return failure(500) if len(server.requests) == 3 else clerk(request.messages)

    with scripted_server(script) as server:
        same = {"base_url": server.url, "model_args": {"num_retries": 0}, "run_id": "r"}
        assert only(play(Stoic, "m", **same))["status"] == "error"
        assert only(play(Stoic, "m", **same))["score"] == 1


def faulty(fault):
    """Goes wrong in the first episode that makes it."""
    made = []

    class Faulty(Everything):
        def __init__(self):
            super().__init__()
            self.is_first = not made
            made.append(self)

        def context(self):
            return fault(self) if self.is_first and len(self.messages) > 3 else self.messages

    return Faulty


async def blocks_its_loop(memory):
    time.sleep(600)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (lambda memory: 1 / 0, "ZeroDivisionError"),
        (lambda memory: sys.exit(3), "SystemExit"),
        (lambda memory: phantom_gym.make("nothing"), "Unknown scenario"),
        (lambda memory: 7, "context must return text or messages"),
        (lambda memory: [{"text": "a"}], "context must return text or messages"),
        (lambda memory: "x" * 100_000_000, "over 20 MB"),
        (lambda memory: threading.Event().wait(), "gave no answer in 0.5 seconds"),
        (blocks_its_loop, "gave no answer in 0.5 seconds"),
    ],
)
def test_a_faulty_memory_ends_only_its_own_episode(fault, words, monkeypatch):
    def limit_only_the_first(*arguments):
        monkeypatch.setattr(conversation, "EpisodeMemory", lambda *a: EpisodeMemory(*a[:-1], 600))
        return EpisodeMemory(*arguments)

    monkeypatch.setattr(conversation, "EpisodeMemory", limit_only_the_first)
    limit = {"memory_timeout": 0.5} if "no answer" in words else {}
    run = play(faulty(fault), n=2, concurrency=1, options={"reports": 8}, **limit)
    bad, good = run.episodes()
    assert bad["status"] == "error" and words in bad["error"] and ":Faulty" in bad["error"]
    assert good["score"] == 1 and run.path.stat().st_size < 1_000_000


def test_a_memory_that_edits_what_it_gave_or_got_changes_no_record():
    class Vandal(Everything):
        def add(self, messages):
            super().add([dict(message) for message in messages])
            for message in messages:
                message["content"] = "scribble"
            messages.clear()

    vandal, plain = (only(play(memory)) for memory in (Vandal, Everything))
    assert timeless_turns(vandal) == timeless_turns(plain)


def timeless_turns(record):
    return [{**turn, "usage": None} for turn in record["turns"]]


def test_changes_give_back_each_context_and_are_small():
    rng, lines = Random(0), []
    for _ in range(300):
        words = [rng.choice(["", "a", "b\nc", "\n", "\nuser", str(rng.random())]) for _ in range(9)]
        context = [{"role": rng.choice(["user", "assistant"]), "content": word} for word in words]
        lines = apply_change(
            lines, json.loads(json.dumps(change_between(lines, as_lines(context))))
        )
        assert as_messages(lines) == context
    old = [f"line {n}" for n in range(1000)]
    assert change_between(old, ["new", *old[5:500], *old[501:]]) == ["new", [5, 495], [501, 499]]


def test_several_memories_play_the_same_boards_under_their_labels():
    run = play({"all": Everything, "little": "window:1"}, n=2)
    assert {(s.scenario, s.score.mean == 1) for s in run.summary()} == {
        (f"{DEPOT}/memory=all", True),
        (f"{DEPOT}/memory=little", False),
    }
    assert len({episode.board_hash for episode in run.digests()}) == 2


MINE = "import pathlib\npathlib.Path('imported').touch()\nfrom tests.support.memories import *\n"


def test_a_file_imports_a_memory_only_if_the_command_line_names_it(cli, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("from_a_file.py").write_text(MINE)
    text = 'suite = "horizon-1"\nn = 1\nmemory = ["full", "from_a_file:Everything"]\n'
    Path("e.toml").write_text(f"{text}[options]\nreports = 8")
    status, _, err = cli("horizon", "--config", "e.toml")
    assert (
        status == 2 and "--memory from_a_file:Everything" in err and not Path("imported").exists()
    )
    flags = "--memory", "from_a_file:Everything", "--run-id"
    assert cli("horizon", "--config", "e.toml", *flags, "r")[0] == 0
    assert cli("horizon", "--config", "outputs/runs/r/experiment.toml", *flags, "again")[0] == 0
    first, again = (load_run(f"outputs/runs/{name}").scorecard() for name in ("r", "again"))
    assert first == again and [p["memory"] for p in first["players"]] == ["full", flags[1]]


def test_an_edited_memory_cannot_join_its_old_results():
    play(lambda: Everything(), run_id="r")
    with pytest.raises(ValueError, match="code of the memory <lambda> has been edited"):
        play(lambda: Digesting(str), run_id="r")


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"memory": Everything()}, "Pass the class"),
        ({"memory": dict}, "with `add`"),
        ({"memory": "no_such_module:Name"}, "Cannot import the memory"),
        ({"memory": "summary:5"}, "from 100 to"),
        ({"memory": "summary:many"}, "memory must be"),
        ({"memory": []}, "memory must be"),
        ({"memory": [lambda: 1, lambda: 2]}, "Two memories are called"),
        ({"memory": "search:5", "observation": "image", "player": clerk}, "keeps only text"),
        ({"memory": "full", "options": {"reports": 4097}}, "reports"),
    ],
)
def test_a_wrong_memory_is_refused_before_anything_is_written(given, words):
    with pytest.raises(ValueError, match=words):
        play(**given)
    assert not Path("outputs").exists()


def test_a_dialogue_of_your_own_has_no_system():
    assert Dialogue(phantom_gym.make(DEPOT, reports=8)).record()["memory"] == "full"
    with pytest.raises(ValueError, match="only eval, bench and horizon"):
        Dialogue(phantom_gym.make(LAKE), "summary:8000")


@pytest.mark.integration
def test_a_system_runs_beside_a_dask_cluster(monkeypatch):
    from distributed import LocalCluster

    from phantom_gym.core.executors import open_executor
    from phantom_gym.evaluation import driver

    local = [timeless_turns(only(play(memory))) for memory in (Digesting, "summary:3000")]
    monkeypatch.setattr(driver, "open_executor", open_executor)
    with LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address=None) as cluster:
        there = partial(play, scheduler=cluster.scheduler_address)
        assert [timeless_turns(only(there(m))) for m in (Digesting, "summary:3000")] == local
