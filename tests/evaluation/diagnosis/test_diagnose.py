"""`diagnose` as a command and a function: storing, resuming, limits and messages."""

import json
import math
import re
import shutil
from pathlib import Path

import pytest

import phantom_gym
from phantom_gym.evaluation.diagnosis.store import locked
from phantom_gym.runs.diagnoses import all_diagnoses
from tests.support.diagnosing import reports_written, run_of  # noqa: F401
from tests.support.runs import clean_workplace, played, stored  # noqa: F401
from tests.support.scripted_agents import ScriptedAgent
from tests.support.scripted_server import scripted_server
from tests.support.showing import cli  # noqa: F401

# ruff: noqa: F811

KEYS = {"player", "scenario", "seed", "rollout", "turn", "cause", "facts", "lost_at", "lost_by"}
FIRST_RELEASE = Path(__file__).parents[2] / "cases" / "format_1" / "run"


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def failing_after(agent, count, error):
    def reply(messages, tools):
        if len(agent.asked) >= count:
            raise error
        return agent(messages, tools)

    return reply


@pytest.mark.parametrize("error", [RuntimeError("down"), KeyboardInterrupt()])
def test_a_diagnosis_resumes_and_asks_nothing_twice(error, reports_written):
    whole, part = ScriptedAgent("forgets"), ScriptedAgent("forgets")
    run, twin = (run_of(ScriptedAgent("forgets"), "dark-lake", 3) for _ in range(2))
    before = files(run.folder)
    expected = phantom_gym.diagnose(twin, {"agent": whole})
    if isinstance(error, KeyboardInterrupt):
        with pytest.raises(KeyboardInterrupt):
            phantom_gym.diagnose(run, {"agent": failing_after(part, 13, error)}, concurrency=2)
    else:
        failing = {"agent": failing_after(part, 13, error)}
        assert len(phantom_gym.diagnose(run, failing)) < len(expected)
    with (run.folder / "diagnosis" / "probes.jsonl").open("ab") as file:
        file.write(b'{"format": 1, "id": "cut sh')
    mended = failing_after(part, math.inf, error)
    assert phantom_gym.diagnose(run.folder, {"agent": mended}) == expected != []
    assert phantom_gym.diagnose(str(run.folder)) == expected
    assert len(part.asked) == len(whole.asked)
    assert before.items() <= files(run.folder).items()
    assert set(expected[0]) == KEYS and reports_written[-1] == run.folder / "report.html"


def test_more_repeats_and_a_higher_limit_ask_only_what_is_new():
    run, agent = (
        run_of(ScriptedAgent("reasons badly"), "shifting-pairs", 3),
        ScriptedAgent("reasons badly"),
    )
    (first,) = phantom_gym.diagnose(run, {"agent": agent}, limit=1, repeats=2)
    assert first in phantom_gym.diagnose(run, {"agent": agent}, limit=2, repeats=3)
    assert len(agent.asked) == 2 * (1 + 3 + 3)


def test_decisive_mistakes_come_first_and_entries_share_a_limit(tmp_path):
    records = [
        played("concentration", "random", n) | {"entry": f"concentration@{n}"} for n in (0, 1)
    ]
    found = phantom_gym.diagnose(stored(tmp_path, records), limit=3, with_probes=True)
    assert sorted(each["decisive"] for each in found) == [False, True, True]
    assert {each["entry"] for each in found} == {"concentration@0", "concentration@1"}
    assert len(phantom_gym.diagnose(tmp_path, limit=1, scenarios="concentration")) == 1


def test_a_model_is_asked_as_in_the_run_within_a_forecast_and_a_limit(cli, monkeypatch):
    agent = ScriptedAgent("forgets")
    prices = {"input_cost_per_token": 1e-4, "output_cost_per_token": 0, "api_key": "sk-secret-1"}
    with scripted_server(lambda r: agent(r.messages, r.body.get("tools"))) as server:
        settings = {"base_url": server.url, "model_args": prices, "max_tokens": 99}
        run = phantom_gym.evaluate("openai/scripted", "shifting-pairs", 3, **settings)
        server.requests.clear()
        monkeypatch.setenv("LLM_TEMPERATURE", "0.3")
        before = files(run.folder)
        key = ("--model-args", "api_key=sk-secret-2", "--base-url", server.url)
        forecast = cli("diagnose", run.folder, "--dry-run")
        most, probes = map(int, re.search(r"at most (\d+) \((\d+) probes", forecast).groups())
        assert (probes, server.requests, files(run.folder)) == (27, [], before)
        assert "about $" in forecast

        stopped = cli("diagnose", run.folder, "--max-cost", 0.145, *key, status=1)
        assert (len(server.requests), len(all_diagnoses(run))) == (15, 1)
        assert "raise --max-cost" in stopped
        found = json.loads(cli("diagnose", run.folder, "--json", *key))
    assert [each["cause"] for each in found] == ["forgotten"] * 3
    assert probes <= len(server.requests) <= most
    for request in server.requests:
        assert request.headers["authorization"] == "Bearer sk-secret-2"
        assert request.body["max_tokens"] == 99 and "temperature" not in request.body
    assert not any(b"sk-secret" in content for content in files(run.folder).values())


def sent_run(server, model="openai/scripted", **stored_settings):
    """A run that was played on the server, with whatever its sender then wrote in run.json."""
    run = phantom_gym.evaluate(
        {"theirs": "openai/scripted"}, "shifting-pairs", 1, base_url=server.url
    )
    about = json.loads((run.folder / "run.json").read_text())
    about["players"]["theirs"] |= {"model": model, **stored_settings}
    (run.folder / "run.json").write_text(json.dumps(about))
    server.requests.clear()
    return run.folder


@pytest.fixture
def server():
    agent = ScriptedAgent("forgets")
    with scripted_server(lambda r: agent(r.messages, r.body.get("tools"))) as started:
        yield started


@pytest.mark.parametrize("provider", ["openai", "hosted_vllm"])
@pytest.mark.parametrize("in_arguments", [False, True])
def test_a_runs_address_gets_a_key_only_once_the_user_names_it(
    server, monkeypatch, caplog, provider, in_arguments
):
    hidden = {"base_url": None, "model_args": {"api_base": server.url}} if in_arguments else {}
    folder = sent_run(server, f"{provider}/scripted", **hidden)
    for variable in ("OPENAI_API_KEY", "HOSTED_VLLM_API_KEY"):
        monkeypatch.setenv(variable, "sk-mine-123")
    assert phantom_gym.diagnose(folder, repeats=1) and server.url in caplog.text
    assert server.requests and "sk-mine" not in str(server.requests)
    with pytest.raises(ValueError, match=f"--base-url {server.url}"):
        phantom_gym.diagnose(folder, model_args={"api_key": "sk-mine-456"})
    assert "sk-mine" not in str(server.requests)
    assert phantom_gym.diagnose(folder, repeats=2, base_url=server.url)
    assert server.requests[-1].headers["authorization"] == "Bearer sk-mine-123"


def test_naming_one_players_address_sends_no_other_player_there(server):
    with scripted_server(server.script) as other:
        for name, url in (("one", server.url), ("two", other.url)):
            run = phantom_gym.evaluate(
                f"openai/{name}", "shifting-pairs", 1, base_url=url, run_id="r"
            )
        assert len(phantom_gym.diagnose(run, repeats=1, base_url=server.url)) == 2
    assert {r.model for r in server.requests} == {"one"}
    assert {r.model for r in other.requests} == {"two"}


@pytest.mark.parametrize("run_has_the_hash", [True, False])
def test_an_edited_function_is_refused(run_has_the_hash):
    forgetful = ScriptedAgent("forgets")

    def agent(messages, tools):
        return forgetful(messages, tools)

    def edited(messages, tools):
        return ScriptedAgent(None)(messages, tools)

    if run_has_the_hash:
        run = phantom_gym.evaluate({"agent": agent}, "shifting-pairs", 1)
        with pytest.raises(ValueError, match="agent has changed since it played"):
            phantom_gym.diagnose(run, {"agent": edited})
    else:
        run = run_of(agent, "shifting-pairs", 1)
    found = phantom_gym.diagnose(run, {"agent": agent})
    with pytest.raises(ValueError, match="agent has changed"):
        phantom_gym.diagnose(run, {"agent": edited})
    assert phantom_gym.diagnose(run, {"agent": agent}) == found != []


def test_the_terminal_and_failures_show_the_causes(cli, tmp_path):
    records = [played("dark-lake", by, n) for by in ("span:2", "random") for n in range(2)]
    folder = stored(tmp_path / "run", records).folder
    plain = json.loads(cli("failures", folder, "--json"))
    assert {each["diagnosis"] for each in plain} == {None}
    assert json.loads(cli("failures", folder, "--diagnosis", "slip", "--json")) == []
    shown = cli("diagnose", folder, "--probes")
    assert re.search(r"forgotten +2 +100% \(34% to 100%\)", shown)
    assert re.search(r"Turn \d played walk.* a hole at turn 1.* soundly 4 times of 4", shown)
    assert "Recall of span:2 in dark-lake" in shown and "| Do not move yet." in shown
    after = json.loads(cli("failures", folder, "--json"))
    assert [each["cause"] for each in after] == [each["cause"] for each in plain]
    picked = json.loads(cli("failures", folder, "--json", "--diagnosis", "Forgotten,slip"))
    assert [(each["player"], each["diagnosis"]) for each in picked] == [("span:2", "forgotten")] * 2
    assert "Unknown diagnosis" in cli("failures", folder, "--diagnosis", "lapse", status=2)


def test_a_run_of_the_first_release(tmp_path):
    folder = Path(shutil.copytree(FIRST_RELEASE, tmp_path / "old"))
    before = files(folder)
    found = phantom_gym.diagnose(folder)
    assert {each["scenario"] for each in found} == {"small_keys", "flash_fade_minefield_7x7"}
    assert any(each["facts"] for each in found)
    assert before.items() <= files(folder).items()


@pytest.mark.parametrize(
    ("scenario", "by", "message"),
    [("dark-lake", "reference", "no mistakes"), ("frozen-lake", "random", "no facts")],
)
def test_nothing_to_diagnose_is_said_plainly(cli, tmp_path, caplog, scenario, by, message):
    run = stored(tmp_path / "run", [played(scenario, by)])
    assert phantom_gym.diagnose(run) == [] and message in caplog.text
    assert message in cli("diagnose", run.folder)
    assert json.loads(cli("diagnose", run.folder, "--json")) == []
    assert not (run.folder / "diagnosis").exists()


def test_faults_of_form_are_not_diagnosed(caplog):
    assert phantom_gym.diagnose(run_of(lambda messages, tools: "hm", "dark-lake", 1)) == []
    assert "only refused calls and unreadable replies" in caplog.text


def test_a_built_in_note_writer_is_left_out():
    run = phantom_gym.evaluate("notes:plain", "shifting-pairs", 2, options={"level": 10})
    with pytest.raises(ValueError, match="notes:plain is left out"):
        phantom_gym.diagnose(run)


def test_a_function_must_be_passed_again(caplog):
    agent = ScriptedAgent("ignores its notes")
    run = phantom_gym.evaluate({"mine": agent, "short": "span:2"}, "dark-lake", 1)
    with pytest.raises(ValueError, match=r"mine is a function.*players=\{'mine'"):
        phantom_gym.diagnose(run, only="mine")
    assert [each["player"] for each in phantom_gym.diagnose(run)] == ["short"]
    assert "mine is a function" in caplog.text


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"limit": 0}, "--limit must be"),
        ({"repeats": 2.5}, "--repeats must be"),
        ({"concurrency": 0}, "--concurrency must be"),
        ({"players": {"agnet": print}}, "Did you mean 'agent'"),
        ({"players": {"agent": 3}}, "A player is"),
        ({"players": {"agent": print}, "max_cost": 1}, "needs a price"),
        ({"scenarios": ["maze"]}, "Unknown scenario"),
    ],
)
def test_wrong_use(wrong, message):
    with pytest.raises(ValueError, match=message):
        phantom_gym.diagnose(run_of(ScriptedAgent("ignores its notes"), "dark-lake", 1), **wrong)


def test_a_second_writer_and_a_later_format_are_refused(tmp_path):
    run = stored(tmp_path, [played("dark-lake", "span:2")])
    with locked(tmp_path / "diagnosis"), pytest.raises(ValueError, match="Another process"):
        phantom_gym.diagnose(run)
    (tmp_path / "diagnosis" / "diagnoses.jsonl").write_text('{"format": 2}\n')
    with pytest.raises(ValueError, match="Upgrade"):
        all_diagnoses(run)


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("diagnoses.jsonl", lambda line: json.dumps(line)[:40]),
        ("diagnoses.jsonl", lambda line: json.dumps(line | {"cause": "forgoten"})),
        ("diagnoses.jsonl", lambda line: json.dumps(line | {"probes": 3})),
        ("probes.jsonl", lambda line: json.dumps(line | {"response": "up"})),
    ],
)
def test_a_damaged_line_gets_one_warning(name, damage, caplog):
    agent = ScriptedAgent("forgets")
    run = run_of(agent, "shifting-pairs", 1)
    expected = phantom_gym.diagnose(run, {"agent": agent}, repeats=1)
    path = run.folder / "diagnosis" / name
    first, *rest = path.read_text().splitlines(keepends=True)
    path.write_text("".join([damage(json.loads(first)), "\n", *rest]))
    assert phantom_gym.diagnose(run, {"agent": agent}, repeats=1) == expected != []
    (warning,) = caplog.messages
    assert f"line 1 of {path}: it is damaged" in warning


@pytest.mark.parametrize("cut", [1, 30])
def test_a_torn_last_line_never_gets_a_warning(tmp_path, caplog, cut):
    run = stored(tmp_path, [played("concentration", "span:2")])
    phantom_gym.diagnose(run, limit=1)
    path = tmp_path / "diagnosis" / "diagnoses.jsonl"
    whole = path.read_bytes()
    path.write_bytes(whole[:-cut])
    assert len(phantom_gym.diagnose(run, limit=2)) == 2 and not caplog.messages
    assert path.read_bytes().count(whole) == 1 and path.read_bytes().count(b"\n") == 2
