"""Helpers for tests of the runner: scripted stand-ins for models, and ways to compare runs."""

import functools
import json
import os
import subprocess
import sys
import time
import zlib

import pytest

import phantom_gym
from phantom_gym.dialogue.player_replies import play_dialogue
from phantom_gym.judging.records import referee
from phantom_gym.models import errors
from phantom_gym.runs.store import open_store

LAKE = "frozen-lake"
COMMAND = [sys.executable, "-m", "phantom_gym"]


def walk(messages, tools=()):
    """Walks a lake down and right. The reply depends on the prompt alone."""
    draw = zlib.crc32(f"{len(messages)} {messages[-1]['content']}".encode())
    return f">>> MOVE: {('DOWN', 'RIGHT')[draw // 7 % 2]}"


def walker(request):
    """`walk`, as a script for the scripted server."""
    return walk(request.messages)


def timeless(run):
    """A run's records without their timings."""
    records = list(run.episodes())
    for record in records:
        for holder in (record, *record["turns"]):
            holder["usage"].pop("seconds", None)
    return records


@functools.cache
def _played(scenario, player, seed):
    dialogue = phantom_gym.Dialogue(phantom_gym.make(scenario, seed))
    play_dialogue(dialogue, phantom_gym.player(player, seed))
    return json.dumps(referee(dialogue.record()) | {"player": player})


def played(scenario=LAKE, by="reference", board=0, **changes):
    """A built-in player's real record, with some keys replaced."""
    return json.loads(_played(scenario, by, board)) | changes


def stored(folder, records):
    with open_store(folder) as store:
        for record in records:
            store.append(record)
    return phantom_gym.load_run(folder)


def line_count(path):
    return path.read_bytes().count(b"\n") if path.exists() else 0


def wait_until(holds, process=None, seconds=180):
    deadline = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < deadline, "it never happened"
        assert process is None or process.poll() is None or holds(), "the process ended early"
        time.sleep(0.005)


def start(*arguments, **popen):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*COMMAND, *map(str, arguments)], **pipes, **popen)


@pytest.fixture(autouse=True)
def clean_workplace(tmp_path, monkeypatch):
    """An empty working folder, no keys or defaults in the environment, and quick retries."""
    settings = ("LLM_", "OPENENV_", "OPENAI_", "ANTHROPIC_", "OLLAMA_")
    before = dict(os.environ)
    for name in before:
        if name.startswith(settings):
            del os.environ[name]
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(errors, "_backoff", lambda attempt: 0.001)
    yield
    # What a .env file added. LiteLLM sets the other once, and would download a tokenizer without.
    for name in os.environ.keys() - before.keys() - {"TIKTOKEN_CACHE_DIR"}:
        del os.environ[name]
    os.environ.update({k: v for k, v in before.items() if k.startswith(settings)})
