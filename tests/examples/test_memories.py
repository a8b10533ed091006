"""examples/memories, run as a user runs them, on the real libraries in their own environment."""

import os
import subprocess
from pathlib import Path

import pytest

from phantom_gym import diagnose, load_run
from phantom_gym.games.night_depot import exact
from tests.support.scripted_server import scripted_server, tool_calls

pytestmark = pytest.mark.integration

CHECKOUT = Path(__file__).parents[2]
VENV = CHECKOUT / os.environ.get("MEMORIES_VENV", "outputs/envs/memories")
TRIMMED = "examples.memories.langchain_summary:Summarised"
UNTRIMMED = "examples.memories.langchain_summary:Untrimmed"
SESSION = "examples.memories.agents_session:Session"
OFFLINE = {
    "MEM0_TELEMETRY": "False",
    "LANGSMITH_TRACING": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "HF_HUB_OFFLINE": "1",
    "FASTEMBED_CACHE_PATH": str(VENV / "models"),
}


def stored_run(folder, program, *words, **variables):
    if not (VENV / "bin" / program).exists():
        missing = pytest.fail if os.environ.get("CI") else pytest.skip
        missing(f"The memory libraries are not in {VENV}. Run .ci/memories.")
    paths = {"PYTHONPATH": f"{CHECKOUT}{os.pathsep}{CHECKOUT / 'src'}", "MEM0_DIR": str(folder)}
    process = subprocess.run(
        [VENV / "bin" / program, *words],
        cwd=folder,
        env=os.environ | OFFLINE | paths | variables,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert process.returncode == 0, process.stdout[-3000:] + process.stderr[-3000:]
    (stored,) = (folder / "outputs" / "runs").iterdir()
    return load_run(stored)


def horizon(folder, memories, n, reports):
    flags = "--memory", ",".join(memories), "-n", str(n), "-a", f"reports={reports}"
    return stored_run(folder, "phantom-gym", "horizon", *flags)


def cards(run):
    return {card["memory"]: card for card in run.scorecard()["players"]}


@pytest.fixture(scope="module")
def histories(tmp_path_factory):
    return horizon(tmp_path_factory.mktemp("run"), [TRIMMED, UNTRIMMED, SESSION], 2, 32)


def test_langchains_trimming_loses_old_facts_and_without_it_nothing_is_lost(histories):
    trimmed, untrimmed = cards(histories)[TRIMMED], cards(histories)[UNTRIMMED]
    assert (trimmed["by_age"][0]["mean"], trimmed["by_age"][-1]["mean"]) == (1, 0)
    assert 4_000 < trimmed["horizon"]["mean"] < 16_000 and "as they age" in trimmed["loses"]
    assert untrimmed["recall"]["mean"] == 1 and untrimmed["context_tokens"] < 8_000


def test_diagnose_names_langchains_summary_without_the_library(histories):
    losses, answers = diagnose(histories), cards(histories)[TRIMMED]["answers"]
    assert len(losses) == sum(answers.values()) - answers["right"] > 10
    summaries = {
        (record["seed"], reply["turn"] - 1)
        for record in histories.episodes()
        for reply in record.get("memory_replies", [])
        if record["memory"] == TRIMMED
    }
    for loss in losses:
        assert (loss["memory"], loss["lost_by"]) == (TRIMMED, "context")
        assert loss["write"]["called_llm"] and (loss["seed"], loss["lost_at"]) in summaries


def test_a_session_keeps_the_whole_history(histories):
    session = cards(histories)[SESSION]
    assert session["recall"]["mean"] == 1 and session["context_tokens"] > 12_000


def test_mem0_finds_the_lines_that_name_a_crate_and_not_the_towing_of_its_cart(tmp_path):
    (card,) = cards(horizon(tmp_path, ["examples.memories.mem0_store:Store"], 1, 8)).values()
    assert (card["by_kind"]["plain"]["mean"], card["by_kind"]["carried"]["mean"]) == (1, 0)


def note_keeper(request):
    """Stands in for a model: reads the notes, rewrites them as `exact` would, and then moves."""
    _, report, *steps = request.messages
    if not steps:
        return tool_calls(("read_notes", {}))
    known = [steps[1], report]
    if len(steps) > 2:
        return exact.reply(known)
    call = tool_calls(("write_notes", {"text": exact.summarise(known)}))
    call["tool_calls"][0]["id"] = "second"
    return call


def test_an_agent_keeps_a_notes_file_for_each_episode_and_reports_its_tokens(tmp_path):
    script = CHECKOUT / "examples" / "memories" / "notes_agent.py"
    with scripted_server(note_keeper) as server:
        where = {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "unused"}
        run = stored_run(tmp_path, "python", script, "m", "-n", "2", "--reports", "8", **where)
    card = cards(run)["own"]
    assert card["recall"]["mean"] == 1 and card["kind"] == "agent"
    assert card["prompt_tokens"] == 100 * len(server.requests) == 100 * 2 * 8 * 3
    assert all("answer(" in request.messages[0]["content"] for request in server.requests)
    notes = {path.read_text() for path in (tmp_path / "outputs" / "notes").iterdir()}
    assert len(notes) == 2 and all(map(exact.has_sentences, notes))
