"""A dry run's figures, against what the same run costs on a scripted server."""

import json
import os
import re

import pytest

import phantom_gym
from phantom_gym.cli import main
from phantom_gym.dialogue.player_replies import play_dialogue
from phantom_gym.models.routes import litellm
from tests.support.runs import LAKE, clean_workplace, walker  # noqa: F401
from tests.support.scripted_server import Raw, scripted_server

GRID = "directional_trap_8x8"
SHORTEST_CACHED = 512
INPUT, OUTPUT, READ, WRITE = 2e-4, 1e-4, 2e-5, 2.5e-4


@pytest.fixture(autouse=True)
def listed(monkeypatch):
    entry = {
        "input_cost_per_token": INPUT,
        "output_cost_per_token": OUTPUT,
        "cache_read_input_token_cost": READ,
        "cache_creation_input_token_cost": WRITE,
        "prompt_cache_min_tokens": SHORTEST_CACHED,
        "supports_prompt_caching": True,
        "mode": "chat",
    }
    for name, provider in (("listed", "openai"), ("claude-listed", "anthropic")):
        monkeypatch.setitem(litellm().model_cost, name, entry | {"litellm_provider": provider})


@pytest.fixture
def dry_run(capsys):
    def run(*flags):
        with pytest.raises(SystemExit) as stop:
            main(["eval", *map(str, flags), "--dry-run"])
        assert not stop.value.code
        return capsys.readouterr().out

    return run


def figures(out, label):
    """The dollars, requests, prompt tokens and reply tokens in the first line with this label."""
    line = re.search(rf"{label}: (.*)", out)[1]
    numbers = re.findall(r"(?<![(\d])\d[\d,]*(?:\.\d+)?", line)
    return [float(number.replace(",", "")) for number in numbers]


def tokens(text):
    return len(litellm().encoding.encode(text))


def padded(reply):
    return "so " * (199 - tokens(reply)) + "\n" + reply


def reference_replies(scenario, memory, boards):
    for seed in range(boards):
        dialogue = phantom_gym.Dialogue(phantom_gym.make(scenario, seed), memory, tool_calls="text")
        play_dialogue(dialogue, phantom_gym.player("reference", seed))
        for turn in dialogue.record()["turns"]:
            reply = turn["reply"]
            yield padded(reply if isinstance(reply, str) else reply["content"])


class Biller:
    """A script that keeps a prefix cache and a bill.

    In Anthropic's protocol it stores the prefixes that end at a `cache_control` mark. In OpenAI's
    it stores every prefix of a prompt.
    """

    def __init__(self, replies, remembers=True):
        self.replies, self.remembers = iter(replies), remembers
        self.cache, self.bill, self.prompt_tokens = set(), 0.0, 0

    def __call__(self, request):
        anthropic = request.path.endswith("/messages")
        contents = [request.body.get("system", []), *(m["content"] for m in request.messages)]
        blocks = [b for c in contents for b in ([{"text": c}] if isinstance(c, str) else c)]
        if "cache_control" in request.body:
            blocks[-1] = blocks[-1] | {"cache_control": True}
        prefix, size, read, stored, marked = 0, 0, 0, 0, set()
        for block in blocks:
            prefix, size = hash((prefix, block["text"])), size + tokens(block["text"]) + 3
            read = size if prefix in self.cache else read
            if size >= SHORTEST_CACHED and ("cache_control" in block or not anthropic):
                marked.add(prefix)
                stored = size
        self.cache |= marked if self.remembers else set()
        written, reply = max(0, stored - read), next(self.replies)
        plain, output = size - read - written, tokens(reply)
        self.bill += plain * INPUT + read * READ + written * WRITE + output * OUTPUT
        self.prompt_tokens += size
        cache = {"cache_read_input_tokens": read, "cache_creation_input_tokens": written}
        body = {"id": "1", "model": request.model}
        if anthropic:
            body |= {"type": "message", "role": "assistant", "stop_reason": "end_turn"}
            body["content"] = [{"type": "text", "text": reply}]
            body["usage"] = cache | {"input_tokens": plain, "output_tokens": output}
        else:
            message = {"role": "assistant", "content": reply}
            body["choices"] = [{"index": 0, "message": message, "finish_reason": "stop"}]
            body["usage"] = cache | {"prompt_tokens": size, "completion_tokens": output}
        return Raw(json.dumps(body).encode())


def play(model, scenario, memory, boards, biller):
    with scripted_server(biller) as server:
        settings = {"memory": memory, "tool_calls": "text", "concurrency": 1}
        run = phantom_gym.evaluate(model, scenario, boards, base_url=server.url, **settings)
    return run, len(server.requests)


@pytest.mark.parametrize("model", ["openai/listed", "anthropic/claude-listed"])
@pytest.mark.parametrize(
    ("scenario", "memory"), [(GRID, "full"), (GRID, "window:2"), (LAKE, "full"), (LAKE, "perfect")]
)
def test_the_likely_figure_is_what_the_reference_players_games_cost(
    dry_run, model, scenario, memory
):
    flags = ["--scenario", scenario, "--memory", memory, "--tool-calls", "text", "-n", 2]
    cost, requests, prompt_tokens, _ = figures(dry_run("-m", model, *flags), "Likely")
    biller = Biller(reference_replies(scenario, memory, 2))
    run, sent = play(model, scenario, memory, 2, biller)
    assert requests == sent
    assert prompt_tokens == pytest.approx(biller.prompt_tokens, rel=0.03)
    assert cost == pytest.approx(biller.bill, rel=0.1)
    stored = sum(turn["usage"]["cost"] for record in run.episodes() for turn in record["turns"])
    assert stored == pytest.approx(biller.bill)


@pytest.mark.parametrize("memory", ["full", "window:2", "notepad:2000"])
def test_the_bound_holds_for_a_game_that_uses_every_step_and_never_hits_the_cache(dry_run, memory):
    flags = ["--scenario", LAKE, "--memory", memory]
    cost, requests, prompt_tokens, _ = figures(dry_run("-m", "openai/listed", *flags), "At most")
    reply = f"<notes>{'so ' * 180}</notes>\n>>> MOVE: UP"
    biller = Biller(iter(lambda: padded(reply), None), remembers=False)
    assert play("openai/listed", LAKE, memory, 1, biller)[1] == requests
    assert biller.prompt_tokens <= prompt_tokens and biller.bill <= cost < 1.5 * biller.bill


@pytest.mark.parametrize(
    "limit", [("--max-tokens", 3000), ("--model-args", "max_completion_tokens=3000")]
)
def test_the_bound_allows_replies_as_long_as_max_tokens(dry_run, limit):
    out = dry_run("-m", "openai/listed", "--scenario", LAKE, *limit)
    for label, length in (("Likely", 200), ("At most", 3000)):
        _, requests, _, reply_tokens = figures(out, label)
        assert reply_tokens == requests * length


def test_a_dry_run_shows_the_prompt_and_a_price_and_touches_nothing(dry_run):
    plain = json.dumps({"input_cost_per_token": INPUT, "output_cost_per_token": OUTPUT})
    with scripted_server(walker) as server:
        flags = ["--scenario", f"{GRID},{LAKE}", "--base-url", server.url, "-n", 3, "-r", 2]
        out = dry_run("-m", "listed,unlisted", *flags)
        uncached = dry_run("-m", "unlisted", "--model-args", plain, *flags)
    episode = phantom_gym.make(GRID)
    assert episode.briefing in out and episode.view().text in out
    assert "Episodes to play: 24 " in out and "unlisted:\n  Likely: price unknown" in out
    assert out.index("Likely: $") < out.index("At most: $")
    for label in ("Likely", "At most"):
        cost, _, prompt, reply = figures(uncached, label)
        assert cost == pytest.approx(prompt * INPUT + reply * OUTPUT, abs=0.01)
    assert not server.requests and not os.listdir()


def test_stored_episodes_are_not_counted_even_in_the_largest_run(dry_run):
    phantom_gym.evaluate("reference", LAKE, 3, run_id="r")
    out = dry_run("-m", "reference", "--scenario", LAKE, "-n", 100_000_000, "--run-id", "r")
    assert "Episodes to play: 99,999,997 " in out


def test_no_caching_is_counted_on_if_it_is_turned_off(dry_run):
    flags = ["--scenario", LAKE, "--model-args", '{"cache_control": false}']
    cost, _, prompt, reply = figures(dry_run("-m", "anthropic/claude-listed", *flags), "Likely")
    assert cost == pytest.approx(prompt * INPUT + reply * OUTPUT, abs=0.01)
