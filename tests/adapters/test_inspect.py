import json
import os
import runpy
import subprocess
import sys
from pathlib import Path
from unittest import mock

import inspect_ai
import pytest
from inspect_ai.log import read_eval_log
from inspect_ai.model import ChatMessageAssistant, ContentReasoning, ContentText

import phantom_gym
from phantom_gym.adapters.inspect import frozen_lake
from phantom_gym.adapters.inspect.tasks import chat_reply, inspect_messages
from phantom_gym.core.record import rebuild
from phantom_gym.core.registry import game_class, game_names
from phantom_gym.dialogue.parsing import reply_text
from tests.support.inspect_eval import MODEL, inspect_environment, inspect_eval, records_in
from tests.support.scripted_server import Raw, Reply, failure, scripted_server, tool_calls

TASKS = [game.replace("-", "_") for game in game_names()]
ONLY_TOOLS = {tool.name: tool for game in game_names() for tool in game_class(game).tools[:1]}
ONE = {"num_eval_examples": 1}
GRID = ONE | {"scenario": "directional_trap_8x8"}


def any_game(request):
    """A readable move, with notes, in whichever form the briefing asks for."""
    if len(offered := request.body.get("tools", ())) == 1:
        tool = ONLY_TOOLS[offered[0]["function"]["name"]]
        return tool_calls((tool.name, tool.example | {"notes": "é {1}"}))
    if offered:
        return tool_calls(("reveal_cell", {"row": 1, "col": 1, "notes": "é {1}"}))
    system = request.messages[0]["content"]
    if "<move>" in system:
        return "<think>Hm.</think><notes>é {1}</notes><move>DOWN</move>"
    if ">>> MOVE" in system:
        return "<notes>é {1}</notes>\n>>> MOVE: UP"
    return '{"row": 0, "col": 1, "notes": "é {1}"}'


def in_turn(*replies):
    remaining = iter(replies)
    return lambda request: next(remaining)


def run(task, script, folder, settings, **flags):
    with scripted_server(script) as server:
        return inspect_eval(task, server.url, folder, settings, **flags), server.requests


def means(log):
    return {score.name: score.metrics["mean"].value for score in log.results.scores}


def command(arguments, url, folder):
    return subprocess.run(
        [Path(sys.executable).with_name("inspect"), "eval", *arguments, "--model", MODEL],
        cwd=folder,
        env=os.environ | inspect_environment(url, folder),
        capture_output=True,
        text=True,
        timeout=600,
    )


@pytest.mark.integration
def test_the_command_plays_every_game_and_logs_refereed_records(tmp_path):
    settings = ["-T", "max_steps=3", "-T", "num_eval_examples=2", "-T", "seed=5"]
    with scripted_server(any_game) as server:
        names = [f"phantom_gym/{task}" for task in TASKS]
        process = command([*names, *settings, "--epochs", "2"], server.url, tmp_path)
    assert process.returncode == 0, process.stdout + process.stderr

    logs = [read_eval_log(path) for path in (tmp_path / "logs").glob("*.eval")]
    assert sorted(log.eval.task for log in logs) == sorted(names)
    for log in logs:
        records = records_in(log)
        assert (log.status, sorted(r["rollout"] for r in records)) == ("success", [0, 0, 1, 1])
        for name in ("score", "reward"):
            assert means(log)[name] == pytest.approx(sum(r[name] for r in records) / 4)
        assert means(log).keys() >= {"won", "lapses", "blunders", *records[0]["metrics"]}
        for record in records:
            assert record["seed"] in (5, 6)
            assert record["board"] == phantom_gym.make(record["scenario"], record["seed"]).board
            assert (record["player"], record["options"]) == (MODEL, {"max_steps": 3})
            asked = [turn for turn in record["turns"] if not turn.get("automatic")]
            assert record["usage"].get("prompt_tokens", 0) == 100 * len(asked)
            verdicts = {call["verdict"] for turn in record["turns"] for call in turn["calls"]}
            assert verdicts.isdisjoint({None, "unreadable"})
        if "format_reward" in means(log):  # Inspect parts the thinking from the text.
            assert means(log)["format_reward"] == 1


@pytest.mark.parametrize("display", ["plain", pytest.param("none", marks=pytest.mark.slow)])
def test_the_command_names_a_wrong_option_without_a_traceback(display, tmp_path):
    with scripted_server(any_game) as server:
        process = command(
            ["phantom_gym/frozen-lake", "-T", "grid_size=a[/b]", "--display", display],
            server.url,
            tmp_path,
        )
    printed = " ".join((process.stdout + process.stderr).split())
    assert (process.returncode, server.requests) == (1, [])
    assert "grid_size must be a whole number from 2 to 64; got 'a[/b]'" in printed
    assert "Traceback" not in printed


@pytest.mark.parametrize("settings", [{"size": 3}, {"memory": "all"}, {"num_eval_examples": 0}])
def test_wrong_settings_are_value_errors(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        frozen_lake(**settings)


@pytest.mark.parametrize(
    ("task", "settings"),
    [
        ("phantom_grid", GRID | {"memory": "full"}),
        ("phantom_grid", GRID | {"memory": "notepad:50"}),
        ("frozen_lake", ONE | {"memory": "window:1", "system_prompt": "Be brief."}),
        ("concentration", ONE | {"memory": "perfect"}),
        ("concentration", ONE | {"observation": "image"}),
    ],
)
def test_the_model_gets_just_what_the_dialogue_shows(task, settings, tmp_path):
    log, requests = run(task, any_game, tmp_path, settings | {"max_steps": 3})
    (record,) = records_in(log)
    shown = {name: value for name, value in settings.items() if name not in GRID}
    dialogue = phantom_gym.Dialogue(rebuild(record), **shown)
    assert len(requests) == 3
    for request in requests:
        for sent, meant in zip(request.messages, dialogue.messages(), strict=True):
            assert (sent["role"], reply_text(sent)) == (meant["role"], reply_text(meant))
            assert sent.get("tool_call_id") == meant.get("tool_call_id")
            assert ("data:image/png" in str(sent)) == ("data:image/png" in str(meant))
        offered = [tool["function"] for tool in request.body.get("tools", [])]
        for sent, meant in zip(offered, dialogue.tools, strict=True):
            assert sent["name"] == meant["function"]["name"]
            assert sent["parameters"]["properties"] == meant["function"]["parameters"]["properties"]
        dialogue.reply(any_game(request))


def test_faulty_replies_count_as_they_do_everywhere(tmp_path):
    broken, twice = tool_calls(("submit_solution", {})), tool_calls(("flag_cell", {}))
    broken["tool_calls"][0]["function"]["arguments"] = '{"flagged_positions": [[1,'
    twice["tool_calls"][0]["function"]["arguments"] = json.dumps('{"row": 0, "col": 0}')
    cut = Reply(tool_calls(("submit_solution", {})), finish_reason="length")
    several = tool_calls(("auto_solve", {}), ("submit_solution", {"flagged_positions": "[[3,5]]"}))
    log, _ = run("phantom_grid", in_turn(broken, "", cut, twice, several), tmp_path, GRID)
    calls = [call for turn in records_in(log)[0]["turns"] for call in turn["calls"]]
    assert [(call["tool"], call["arguments"]) for call in calls] == [
        *[(None, {})] * 3,
        ("flag_cell", {"row": 0, "col": 0}),
        ("auto_solve", {}),
        ("submit_solution", {"flagged_positions": [[3, 5]]}),
    ]


def test_signed_thinking_goes_back_to_the_provider_unchanged():
    thinking = ContentReasoning(reasoning="opaque", signature="signed", redacted=True)
    sent = ChatMessageAssistant(content=[thinking, ContentText(text=">>> MOVE: UP")])
    dialogue = phantom_gym.Dialogue(phantom_gym.make("frozen-lake"))
    dialogue.reply(chat_reply(sent))
    assert inspect_messages(dialogue.messages())[2].content == sent.content


@pytest.mark.parametrize(
    ("second", "flags", "status"),
    [
        (
            Raw({"error": {"message": "Too long.", "code": "context_length_exceeded"}}, 400),
            {},
            "context_overflow",
        ),
        (failure(400, "the request exceeds the available context size"), {}, "context_overflow"),
        (">>> MOVE: UP", {"token_limit": 150}, "truncated"),
    ],
)
def test_a_limit_scores_the_game_as_it_stands(second, flags, status, tmp_path):
    log, _ = run("frozen_lake", in_turn(">>> MOVE: RIGHT", second), tmp_path, ONE, **flags)
    assert (log.status, records_in(log)[0]["status"]) == ("success", status)
    assert means(log)["steps"] == 1
    assert means(log)["reward"] > 0


@pytest.mark.parametrize("flags", [{}, {"score_on_error": True}])
def test_a_providers_fault_stays_out_of_the_means_and_is_played_again(flags, tmp_path):
    replies = [">>> MOVE: UP"]
    settings = {"num_eval_examples": 2, "max_steps": 1}
    with scripted_server(lambda request: replies.pop() if replies else failure(500)) as server:
        flags = flags | {"max_samples": 1}
        log = inspect_eval("frozen_lake", server.url, tmp_path, settings, **flags)
        assert sorted(record["status"] for record in records_in(log)) == ["error", "truncated"]
        assert (log.status, means(log)["steps"]) == ("error", 1)

        replies.append(">>> MOVE: UP")  # Enough for the failed sample alone.
        with mock.patch.dict(os.environ, inspect_environment(server.url, tmp_path)):
            (log,) = inspect_ai.eval_retry(log, display="none")
    assert [record["status"] for record in records_in(log)] == ["truncated"] * 2


def test_the_example_saves_runs_that_load(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["inspect_eval.py", MODEL])
    with (
        scripted_server(lambda request: "I give up.") as server,
        mock.patch.dict(os.environ, inspect_environment(server.url, tmp_path)),
    ):
        runpy.run_path(str(Path(__file__).parents[2] / "examples" / "inspect_eval.py"))
    assert "notepad:200: score 0.00" in capsys.readouterr().out
    records = phantom_gym.load_run("outputs/runs/inspect-perfect").episodes()
    assert [(r["memory"], r["status"]) for r in records] == [("perfect", "forfeit")] * 2
