# ruff: noqa: F811
"""Under the defaults, no key leaks, no limit is ignored, and no result mixes two players."""

import base64
import gzip
import json
import re
import runpy
from functools import partial
from pathlib import Path

import pytest

from phantom_gym import bench, evaluate, load_run, player
from phantom_gym.core.players import note_writer
from phantom_gym.evaluation.players import is_edited, source_hash
from phantom_gym.reports.report import write_report
from tests.support.quick import cli, quick_runs  # noqa: F401
from tests.support.runs import LAKE, clean_workplace, walker  # noqa: F401
from tests.support.scripted_server import Raw, scripted_server

KEY = "sk-the-users-own-key"
PAIRS = "shifting-pairs"


def from_file(cli, text, *flags, command="eval"):
    Path("e.toml").write_text(text)
    return cli(command, "--config", "e.toml", "--run-id", "r", *flags)


@pytest.mark.parametrize(
    "tail",
    [
        "[model_args]\ntop_p = 0.9\nmax_cost = 0.01",
        '[model_args]\nMemory = "perfect"',
        "[model_args]\nn = 2",
        "[model_args.extra_body]\nmax-cost = 0.01",
        '[model_args]\nscenarios = ["dark-lake"]',
        "[options]\nmax_cost = 0.01",
        '[[entries]]\nlabel = "a"\nmax_cost = 0.01',
        '[[players]]\nmodel = "random"\nmemory = "perfect"',
    ],
)
def test_a_setting_below_a_heading_is_refused_with_its_place(cli, tail):
    status, _, err = from_file(cli, f'run_id = "r"\n{tail}\n')
    assert status == 2 and "is a setting of the run" in err and "above every [heading]" in err
    assert not Path("outputs").exists()


def test_a_setting_among_the_model_args_of_a_flag_or_a_call_is_refused(cli):
    assert "setting of the run" in cli("eval", "-m", "random", "--model-args", "max_cost=1")[2]
    with pytest.raises(ValueError, match="memory is a setting of the run"):
        evaluate("random", LAKE, model_args={"memory": "perfect"})
    assert len(evaluate("random", LAKE, 1, model_args={"seed": 1, "options": {"top_k": 3}})) == 1


@pytest.mark.parametrize("text", ["", "\ufeff\r\n", "# players = ['random']\n"])
@pytest.mark.parametrize("command", ["eval", "bench"])
def test_an_empty_file_is_refused(cli, text, command):
    status, _, err = from_file(cli, text, command=command)
    assert status == 2 and "It is empty" in err and not Path("outputs").exists()


@pytest.mark.parametrize(
    "text",
    [
        'players = ["m"]\nbase_url = "{url}"',
        'players = ["openai/m"]\nmodel_args = {{ api_base = "{url}" }}',
        'players = [{{ name = "p", model = "m", base_url = "{url}" }}]',
        'suite = "phantom-1"\nbase_url = "{url}"',
    ],
)
def test_a_files_address_is_shown_and_gets_a_key_only_if_the_user_names_it(cli, text):
    Path(".env").write_text(f"OPENAI_API_KEY={KEY}\nLLM_MODEL=m\n")
    with scripted_server(lambda request: "Hm.") as server:
        text = f'scenarios = ["{PAIRS}"]\nn = 1\n{text.format(url=server.url)}'
        status, _, err = from_file(cli, text)
        assert status == 0 and server.url in err and server.requests
        assert KEY not in json.dumps([request.headers for request in server.requests])
        assert "HIDDEN" not in Path("outputs/runs/r/run.json").read_text()
        assert from_file(cli, text, "--base-url", server.url, "--out", "other")[0] == 0
        assert KEY in server.requests[-1].headers["authorization"]


@pytest.mark.parametrize(
    ("written", "sent"), [("the-files-key", "the-files-key"), ("os.environ/OPENAI_API_KEY", None)]
)
def test_a_files_address_gets_only_the_files_own_plain_key(cli, monkeypatch, written, sent):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with scripted_server(walker) as server:
        text = f'scenarios = ["{LAKE}"]\nplayers = ["m"]\nbase_url = "{server.url}"\n'
        status = from_file(cli, f'{text}model_args = {{ api_key = "{written}" }}')[0]
    keys = {request.headers["authorization"] for request in server.requests}
    assert (status, keys) == ((0, {f"Bearer {sent}"}) if sent else (2, set()))


def test_naming_one_players_address_gives_the_other_no_key(cli, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with scripted_server(walker) as mine, scripted_server(walker) as theirs:
        players = [
            f'{{ name = "{s.url}", model = "m", base_url = "{s.url}" }}' for s in (mine, theirs)
        ]
        text = f'scenarios = ["{LAKE}"]\nplayers = [{", ".join(players)}]'
        assert from_file(cli, text, "--base-url", mine.url)[0] == 0
    assert KEY in mine.requests[0].headers["authorization"]
    assert theirs.requests and KEY not in json.dumps([r.headers for r in theirs.requests])


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('system_prompt_file = ".env"', "holds one of your keys"),
        ('scheduler = "tcp://127.0.0.1:1"', "add --scheduler tcp://127.0.0.1:1"),
    ],
)
def test_a_file_cannot_reach_a_key_in_another_way(cli, line, words):
    Path(".env").write_text(f"OPENAI_API_KEY={KEY}\n")
    status, _, err = from_file(cli, f'players = ["random"]\n{line}')
    assert status == 2 and words in err and KEY not in err


def answering_as(name_now):
    def script(request):
        choice = {"index": 0, "delta": {"content": "Hm."}, "finish_reason": "stop"}
        usage = {"prompt_tokens": 9, "completion_tokens": 1, "total_tokens": 10}
        chunk = {"id": "c", "created": 1, "model": name_now(), "choices": [choice], "usage": usage}
        stream = f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n".encode()
        return Raw(stream, headers={"content-type": "text/event-stream"})

    return script


@pytest.mark.parametrize("paid", [2, 4], ids=["an open game", "a finished game"])
def test_resuming_stops_when_the_server_answers_as_another_model(paid):
    name, price = ["large"], {"input_cost_per_token": 0.0, "output_cost_per_token": 1.0}
    with scripted_server(answering_as(lambda: name[0])) as server:
        play = partial(bench, "m", PAIRS, 2, base_url=server.url, model_args=price, run_id="r")
        play(max_cost=paid, concurrency=1)
        name[0] = "small"
        with pytest.raises(ValueError, match=r"as the model 'large'.* answers as 'small'"):
            play(concurrency=1)
        name[0] = "large"
        (card,) = play().scorecard()["players"]
    assert card["model_ids"] == ["large"] and card["finished"]
    assert card["cost"] == len(server.requests) == 9


def test_a_result_that_mixes_models_is_not_standard():
    with scripted_server(answering_as(lambda: "ab"[len(server.requests) > 3])) as server:
        run = bench("m", PAIRS, 2, base_url=server.url, concurrency=1)
    assert run.scorecard()["players"][0]["caveats"] == [
        "its replies came from several models (a, b)"
    ]


AGENTS = {
    "function": "def agent(messages, tools):\n    return {!r}",
    "lambda": "agent = lambda messages, tools: {!r}",
    "object": "class Agent:\n    def __call__(self, m, t):\n        return {!r}\nagent = Agent()",
    "partial": "from functools import *\ndef f(x, m, t):\n    return {!r}\nagent = partial(f, 1)",
    "player": "class agent:\n    def begin(s, b, t): {!r}\n    def act(s, v, r): pass",
}


@pytest.mark.parametrize("source", AGENTS.values(), ids=AGENTS)
def test_an_edited_agent_cannot_join_its_old_results(source):
    def play(reply, n, above=""):
        Path(f"{n}.py").write_text(above + source.format(reply))
        return evaluate({"mine": runpy.run_path(f"{n}.py")["agent"]}, LAKE, n, run_id="r")

    play("Hm.", 1)
    assert len(play("Hm.", 2, above="def other():\n    pass\n")) == 2
    with pytest.raises(ValueError, match="The code of mine has been edited"):
        play("Hmm.", 3)
    assert len(load_run("outputs/runs/r")) == 2


def test_only_a_lambdas_own_code_counts():
    one, _ = (lambda m, t: "a"), 1
    same, other = (lambda m, t: "a"), (lambda m, t: "b")
    assert not is_edited(source_hash(one), same) and is_edited(source_hash(one), other)
    assert not is_edited(None, one) and not is_edited("cpython-310:0", one)


def everything_in(page):
    packed = re.findall(r'"packed": "([^"]+)"', page)
    return page + "".join(gzip.decompress(base64.b64decode(each)).decode() for each in packed)


@pytest.mark.parametrize("replays", [None, 50])
def test_a_private_seed_stays_out_of_the_report_and_the_comparison(cli, replays):
    runs = [
        bench("span:4", PAIRS, 4, seed=seed, run_id=f"r{seed % 2}") for seed in (918273, 645546)
    ]
    for shown in (runs[:1], runs):
        write_report(shown, Path("page.html"), replays)
        page = everything_in(Path("page.html").read_text())
        assert ('"packed"' in page) == bool(replays) and "private boards" in page
        for episode in runs[0].digests():
            assert str(episode.seed)[:-3] not in page and episode.board_hash.hex() not in page
        assert "918273" not in page and "645546" not in page
    assert cli("compare", *(run.folder for run in runs))[0] == 0
    assert "918273" not in Path("comparison.md").read_text()


def test_the_ids_in_a_private_report_do_not_depend_on_the_seed():
    ids = []
    for seed in (1, 2):
        run = bench(lambda m, t: "Hm.", PAIRS, 2, seed=seed, run_id="r", out=str(seed))
        write_report([run], Path("page.html"))
        ids.append(re.findall(r"\?id=(\w+)", Path("page.html").read_text()))
    assert ids[0] == ids[1] != []


@pytest.mark.parametrize(
    ("memory", "padding"), [("notepad:200b", "é" * 150), ("notepad:9", "x" * 9)]
)
def test_the_scorecard_says_that_notes_were_cut(memory, padding):
    def wordy(messages, tools):
        text = messages[-1]["content"]
        blank = {"role": "user", "content": re.sub("<notes>.*</notes>", "<notes></notes>", text)}
        call = json.loads(note_writer("notes:plain")([messages[0], blank], tools))
        call["arguments"]["notes"] = f"{padding} and more"
        return json.dumps(call)

    run = bench([wordy, "notes:plain"], PAIRS, 4, memory=memory)
    cut, fitted = run.scorecard()["players"]
    assert cut["cut_notes"] == 1 and "its notes were cut" in cut["warnings"][0]
    assert "its notes were cut" in (run.folder / "scorecard.md").read_text()
    assert fitted["cut_notes"] == 0 and not fitted["warnings"]


def test_an_agents_unreported_tokens_are_unknown_and_a_players_memory_is_its_own(cli):
    players = {"object": player("reference"), "function": lambda m, t: "Hm.", "ours": "random"}
    run = bench(players, PAIRS, 2)
    assert [card["prompt_tokens"] for card in run.scorecard()["players"]] == [None, None, 0]
    assert [each.completion_tokens for each in run.summary(False)] == [None, None, 0]
    assert "| Prompt tokens | unknown |" in (run.folder / "scorecard.md").read_text()
    _, out, _ = cli("compare", run.folder)
    assert "object: 'its own'; function: 'notepad:200b'" in out and "Wrote comparison.md" in out


@pytest.mark.parametrize(
    ("command", "name", "content"),
    [
        ("diagnose", "exp.toml", 'players = ["random"]\n'),
        ("report", "s.json", '{\n  "format": 1,\n  "game": "phantom-grid"\n}\n'),
        ("compare", "s.json", '{"format": 1, "game": "phantom-grid"}'),
        ("failures", "notes.jsonl", ""),
        ("report", "all.json", '{"run_id": "r", "episodes": [{"rules_version": 1}]}'),
    ],
)
def test_another_kind_of_file_is_not_a_run(cli, command, name, content):
    Path(name).write_text(content)
    status, _, err = cli(command, name)
    assert status == 2 and f"{name} is not a run" in err and "damaged" not in err


def test_a_plain_function_plays_one_episode_at_a_time_unless_told():
    lengths = []

    def counting(messages, tools):
        lengths.append(len(messages))
        return "Hm."

    evaluate(counting, LAKE, 9)
    assert lengths == [2, 4, 6, 8] * 9
