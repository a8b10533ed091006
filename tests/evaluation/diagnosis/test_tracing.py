# ruff: noqa: F811
"""`diagnose` under memory systems: what lost a fact, and at which write."""

import asyncio
import json
import re
import sys
import threading
from functools import partial

import pytest

from phantom_gym import diagnose, evaluate
from phantom_gym.dialogue.contexts import contexts_of
from phantom_gym.evaluation.diagnosis.plan import select_mistakes
from phantom_gym.evaluation.diagnosis.rewind import ProbeReply
from phantom_gym.games.night_depot import exact
from phantom_gym.games.night_depot.wordings import events_in
from tests.support.diagnosing import reports_written, run_of  # noqa: F401
from tests.support.memories import DEPOT, SHORT, Everything, clerk
from tests.support.planted import (
    PLANTED,
    Keeping,
    Missing,
    Paraphrasing,
    Wiped,
    ignoring,
    marked,
    understanding,
)
from tests.support.quick import cli  # noqa: F401
from tests.support.runs import clean_workplace  # noqa: F401
from tests.support.scripted_agents import ScriptedAgent
from tests.support.scripted_server import scripted_server
from tests.support.work import functions_called


@pytest.mark.parametrize("fault", PLANTED)
def test_a_planted_fault_is_named_with_its_report(fault):
    losers, reports = zip(*marked(fault, 2, 0, 32), strict=True)
    assert len(losers) >= 10
    assert sum(losers) >= 0.95 * len(losers) and sum(reports) >= 0.9 * len(reports)


@pytest.mark.parametrize("kept", [0, 3])
def test_a_window_loses_a_line_when_its_report_leaves(kept):
    results = diagnose(evaluate("exact", DEPOT, 2, memory=f"window:{kept}", **SHORT))
    assert results
    for result in results:
        oldest = result["order"]["needed"][0]
        assert (result["lost_by"], result["line"]) == ("context", oldest["line"])
        assert result["lost_at"] == oldest["report"] + kept


def test_with_exact_every_missed_order_is_diagnosed_unless_there_is_a_limit():
    run = evaluate("exact", DEPOT, 2, memory=["window:0", "window:1"], **SHORT)
    missed = sum(order["mark"] != "right" for each in run.episodes() for order in each["orders"])
    assert len(diagnose(run, limit=3)) == 6
    assert len(diagnose(run)) == missed > 40
    assert not (run.folder / "diagnosis" / "probes.jsonl").exists()


@pytest.mark.parametrize("player", ["exact", clerk])
def test_the_work_of_tracing_grows_as_the_game_does(player):
    def work(reports):
        run = evaluate({"p": player}, DEPOT, 1, memory="notepad:600", options={"reports": reports})
        described = run.description["players"]
        missed, _ = select_mistakes(run.episodes(), 1000, described)

        async def send(name, request):
            return ProbeReply(exact.reply(request.messages))

        async def trace_all():
            for order in missed:
                await order.trace(send if order.needs_player else None)

        return functions_called(lambda: asyncio.run(trace_all())) / len(missed)

    assert work(128) < 1.5 * work(32)


def test_a_full_history_blames_the_player_and_needs_none():
    results = diagnose(evaluate(ignoring, DEPOT, 1, memory="full", **SHORT))
    assert {(each["lost_by"], each["lost_at"]) for each in results} == {("model", None)}


@pytest.mark.parametrize("player", ["exact", clerk])
def test_a_notepad_loses_a_line_where_the_limit_cuts_it(player):
    run = evaluate({"p": player}, DEPOT, 1, memory="notepad:1500", **SHORT)
    (record,), results = run.episodes(), diagnose(run, {"p": player})
    assert results
    for result in results:
        notes = [turn["notes"] for turn in record["turns"]]
        assert result["write"]["notes_cut"] and result["line"] not in notes[result["lost_at"] - 1]
        assert result["write"]["was_held"] == (result["line"] in notes[result["lost_at"] - 2])


def test_retries_do_not_shift_the_report_and_the_write_names_its_turns():
    def stammering(messages, tools):
        return clerk(messages) if "could not be read" in messages[-1]["content"] else "Hm."

    def reader(messages, tools):
        return (clerk if is_diagnosing else stammering)(messages, tools)

    is_diagnosing = False
    run = evaluate(reader, DEPOT, 1, memory=partial(Wiped, {}), **SHORT)
    (record,) = run.episodes()
    assert {each["lost_by"] for each in diagnose(run, reader, limit=1)} == {None}
    is_diagnosing = True
    contexts = {turn: lines for turn, lines, _ in contexts_of(record)}
    for file in (run.folder / "diagnosis").glob("*.jsonl"):
        file.unlink()
    results = [each for each in diagnose(run, reader) if each["write"]["was_held"]]
    assert results
    for result in results:
        before, after = result["write"]["before"], result["write"]["after"]
        assert result["lost_at"] == 11 < before and result["line"] not in contexts[after]
        assert result["line"] in contexts[max(turn for turn in contexts if turn <= before)]


def test_a_rule_that_outlives_its_lost_lifting_is_not_blamed_on_the_player():
    class NeverLifting(Keeping):
        def harmed(self):
            return [event for event in self.events if event.kind != "lifting"]

    run = evaluate("exact", DEPOT, 2, memory=partial(NeverLifting, {}), options={"reports": 64})
    results = diagnose(run)
    assert results
    for result in results:
        (lifting,) = events_in(result["line"])
        assert (lifting.kind, result["lost_at"]) == ("lifting", lifting.day)


def test_a_search_shows_what_came_back_and_the_named_memory_is_not_imported(cli):
    run = evaluate("exact", DEPOT, 1, memory=partial(Missing, {}), **SHORT)
    path = run.folder / "episodes.jsonl"
    path.write_text(path.read_text().replace("tests.support.planted:Missing", "this:Missing"))
    status, out, _ = cli("diagnose", run.folder)
    assert status == 0 and "the search did not return" in out and 'search returned "Day' in out
    assert "this" not in sys.modules


def test_the_terminal_names_the_summary_and_the_line(cli):
    class Trimming(Keeping):
        def __init__(self, llm):
            super().__init__({})
            self.llm = llm

        def harmed(self):
            if self.report % 6:
                return self.events
            return events_in(self.llm("\n".join(event.line for event in self.events[-9:])))

    memories = {"trims": Trimming, "wipes": partial(Wiped, {})}
    run = evaluate("exact", DEPOT, 1, memory=memories, **SHORT)
    out = cli("diagnose", run.folder)[1]
    trims, wipes = re.split(r"exact with \w+: in", out)[1:]
    assert "called the memory's llm (a summary)" in trims and "called no llm" in wipes
    results = json.loads(cli("diagnose", run.folder, "--json")[1])
    assert results[0]["line"] in trims and results[0]["lost_at"] in (6, 12)


def test_a_model_reads_the_contexts_once_within_its_limits(cli):
    prices = {"input_cost_per_token": 1e-4, "output_cost_per_token": 0}  # A cent a request.
    with scripted_server(lambda request: understanding(request.messages)) as server:
        settings = {"base_url": server.url, "model_args": prices, **SHORT}
        run = evaluate("m", DEPOT, 2, memory=partial(Paraphrasing, {}), **settings)
        server.requests.clear()
        forecast = cli("diagnose", run.folder, "--dry-run")[1]
        assert not server.requests and "about $" in forecast
        assert cli("diagnose", run.folder, "--max-cost", "0.025")[0] == 1
        assert len(server.requests) == 3
        results = diagnose(run)
        sent = [json.dumps(request.messages) for request in server.requests]
        (run.folder / "diagnosis" / "orders.jsonl").unlink()
        assert diagnose(run) == results and len(server.requests) == len(sent) == len(set(sent))
    assert len(sent) <= min(int(re.search(r"at most (\d+)", forecast)[1]), 6 * len(results))
    assert {each["lost_by"] for each in results} == {"context"}


class Forgetting:
    def reply(self, messages, tools):
        return exact.reply(messages)


class Circling:
    count = 0

    def reply(self, messages, tools):
        self.count += 1
        return json.dumps({"tool": "flip", "arguments": {"row": 0, "col": self.count % 2}})


def test_an_agent_gets_only_its_answers_classes(cli):
    run = evaluate(Forgetting, DEPOT, 1, **SHORT)
    assert {(each["lost_by"], each["order"]["mark"]) for each in diagnose(run)} == {
        (None, "unknown")
    }
    assert "cannot be rewound" in cli("diagnose", run.folder)[1]
    run = evaluate(Circling, "shifting-pairs", 1)
    results = diagnose(run, with_probes=True)
    assert results and "cannot be rewound" in cli("diagnose", run.folder)[1]
    assert all(r["verdict"] and not (r["probes"] or r["lost_by"] or r["lost_at"]) for r in results)


class WipedAtSix(Everything):
    turn = 0

    def add(self, messages):
        self.turn += 1
        self.messages = [] if self.turn == 6 else self.messages + messages


class FindingNothing:
    def add(self, messages):
        pass

    def search(self, query):
        return []


@pytest.mark.parametrize(
    ("memory", "fault", "expected"),
    [
        (WipedAtSix, "forgets", ("context", 6)),
        (FindingNothing, "forgets", ("search", None)),
        (Everything, "ignores its notes", ("model", None)),
    ],
)
def test_in_another_game_the_quiz_reads_the_stored_contexts(memory, fault, expected):
    players = {"agent": ScriptedAgent(fault)}  # With no notes, "forgets" has no fault of its own.
    results = diagnose(evaluate(players, "concentration", 2, memory=memory), players, limit=4)
    assert {(each["lost_by"], each["lost_at"]) for each in results} == {expected}


def test_a_plain_function_is_asked_one_request_at_a_time_unless_told():
    def agent(messages, tools):
        with lock:
            inside.append(1)
            most.append(len(inside))
        if waits and len(most) <= 2:
            both.wait(60)
        reply = scripted(messages, tools)
        inside.pop()
        return reply

    lock, both, scripted = threading.Lock(), threading.Barrier(2), ScriptedAgent("forgets")
    for waits, settings in ((False, {}), (True, {"concurrency": 2})):
        inside, most = [], []
        diagnose(run_of(ScriptedAgent("forgets"), "dark-lake", 3), {"agent": agent}, **settings)
        assert max(most) == 1 + waits
