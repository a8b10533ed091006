# ruff: noqa: F811
import codecs
import json
import shlex
from pathlib import Path

import pytest

from phantom_gym import bench, evaluate, load_run, verify
from phantom_gym.cli import plot
from tests.support.quick import cli, quick_runs  # noqa: F401
from tests.support.runs import LAKE, clean_workplace, timeless, walk, walker  # noqa: F401
from tests.support.scripted_server import failure, scripted_server

EXAMPLES = Path(__file__).parents[2] / "examples"
SWEEP = """
players = ["random"]
n = 2
system_prompt = '''Be
brief.'''

[[entries]]
scenarios = ["dark-lake", "frozen-lake"]
options = { level = [1, 2] }

[[entries]]
label = "mine"
players = ["span:4", { name = "best", model = "reference" }]
scenarios = "shifting-pairs"
memory = ["Notepad:9b", "perfect"]
"""


@pytest.fixture
def play(cli):
    def run(text, *flags, run_id="r"):
        file = text if isinstance(text, Path) else Path("e.toml")
        if file is not text:
            file.write_bytes(text if isinstance(text, bytes) else text.encode())
        status, _, err = cli("eval", "--config", file, "--run-id", run_id, *flags)
        assert status == 0, err
        return load_run(f"outputs/runs/{run_id}")

    return run


def entries(run):
    return [(summary.player, summary.scenario, summary.episodes) for summary in run.summary()]


def bodies(server):
    return sorted(json.dumps(request.body, sort_keys=True) for request in server.requests)


def repeat_file(run):
    return run.folder / "experiment.toml"


def test_lists_are_sweeps_and_entries_have_their_own_players(play):
    run = play(SWEEP)
    assert entries(run) == [
        *(("random", label, 2) for label in ("dark-lake@1", "dark-lake@2", LAKE)),
        *(
            (player, f"mine/memory={mode}", 2)
            for player in ("span:4", "best")
            for mode in ("notepad:9b", "perfect")
        ),
    ]
    assert [record["recipe"].get("level") for record in run.episodes()][:5] == [1, 1, 2, 2, None]
    windows = codecs.BOM_UTF8 + SWEEP.replace("\n", "\r\n").encode()
    for other in (play(windows, run_id="windows"), play(repeat_file(run), run_id="again")):
        assert timeless(other) == timeless(run) and other.settings == run.settings
        assert other.description["scenarios"] == run.description["scenarios"]


def test_models_get_their_own_settings_and_the_repeat_holds_no_key(play):
    with scripted_server(walker) as server:
        text = f"""
        scenarios = ["{LAKE}"]
        memory = ["window:1", "full"]
        base-url = "{server.url}"
        model_args = {{ api_key = "secret-0123", top_p = 0.5 }}
        players = [
          {{ name = "cold", model = "m", temperature = 0 }},
          {{ name = "warm", model = "m", temperature = 1, model_args = {{ top_p = 0.9 }} }},
        ]
        """
        run = play(text)
        sent = {(r.body["temperature"], r.body["top_p"]) for r in server.requests}
        assert sent == {(0, 0.5), (1, 0.9)}
        assert {episode.memory for episode in run.digests()} == {"window:1", "full"}
        assert not any(b"secret" in file.read_bytes() for file in run.folder.iterdir())
        first = bodies(server)
        server.requests.clear()
        mine = "--model-args", "api_key=secret-0123", "--base-url", server.url
        again = play(repeat_file(run), *mine, run_id="again")
        assert bodies(server) == first
    assert timeless(again) == timeless(run)


def test_flags_win_and_paths_start_at_the_file(play, cli):
    Path("sub").mkdir()
    Path("sub/my lake.json").write_text('{"format": 1, "game": "frozen-lake", "grid_size": 5}')
    Path("sub/prompt.txt").write_text("Be brief.\n")
    Path("sub/e.toml").write_text(
        'players = "reference"\nscenarios = ["my lake.json"]\nn = 3\nseed = 7\nout = "here"\n'
        'system_prompt_file = "prompt.txt"\noptions.max_steps = [4, 5]'
    )
    flags = shlex.split("--config sub/e.toml -m random -n 1 --seed 0 -a max_steps=6 --run-id r")
    assert cli("eval", *flags)[0] == 0
    run = load_run("sub/here/runs/r")
    (record,) = run.episodes()
    assert (record["player"], record["seed"], record["budget"]) == ("random", 0, 6)
    assert record["turns"][0]["shown"].startswith("Be brief.\n\n")
    Path("sub/my lake.json").unlink()
    again = play(repeat_file(run))
    assert [e.board for e in again.digests()] == [e.board for e in run.digests()]


def test_the_command_that_resumes_keeps_a_flag_at_its_default(cli):
    with scripted_server(lambda request: failure(500)) as server:
        Path("e.toml").write_text(
            f'players = "m"\nscenarios = "{LAKE}"\nseed = 3\nbase_url = "{server.url}"\n'
            "model_args.num_retries = 0"
        )
        status, _, err = cli("eval", "--config", "e.toml", "--seed", 0, "--run-id", "r")
    assert status == 1 and "phantom-gym eval --config e.toml --seed 0 --run-id r\n" in err


def test_any_run_writes_the_file_that_repeats_it(play):
    options = {"layout": ["o..", "...", "..X"], "max_steps": None}
    evaluate(["random", walk], "decoy_minefield_8x10", 1, options={"max_steps": 2}, run_id="a")
    grown = evaluate("span:0", LAKE, 1, options={"max_steps": 2}, run_id="a")
    assert "a file cannot give them: walk" in repeat_file(grown).read_text()
    assert entries(play(repeat_file(grown))) == [e for e in entries(grown) if e[0] != "walk"]
    fixed = evaluate("random", "directional_trap_8x8", 1, options=options)
    assert timeless(play(repeat_file(fixed), run_id="fixed")) == timeless(fixed)
    benched = bench("span:8", "dark-lake", n=5, seed=9)
    assert play(repeat_file(benched), run_id="bench").scorecard() == benched.scorecard()


def test_resuming_refuses_an_entry_whose_memory_has_changed(play, cli):
    text = f'players = "random"\nn = 1\n[[entries]]\nlabel = "a"\nscenarios = "{LAKE}"\nmemory = '
    play(text + '"window:1"')
    Path("e.toml").write_text(text + '"window:2"')
    status, _, err = cli("eval", "--config", "e.toml", "--run-id", "r")
    assert status == 2 and "a: memory was 'window:1', and is now 'window:2'" in err


@pytest.mark.parametrize(("name", "count"), [("levels", 16), ("notepad_sizes", 15)])
def test_the_examples_run(play, name, count):
    assert len(play(EXAMPLES / f"{name}.toml", "-m", "random", "-n", 1).summary()) == count


def test_a_bench_over_notepad_sizes_is_a_run_for_each_and_one_plot(cli):
    flags = "--config", EXAMPLES / "bench_sizes.toml", "--ladders", "dark-lake", "-n", 4
    status, out, _ = cli("bench", *flags, "-m", "notes:plain", "--run-id", "s", "--json")
    sizes = ["notepad:50b", "notepad:100b", "notepad:200b", "notepad:400b"]
    cards = json.loads(out)
    assert status == 0 and [card["memory"] for card in cards] == sizes
    assert cards[0]["players"][0]["level"]["mean"] < cards[3]["players"][0]["level"]["mean"]
    alone = bench("notes:plain", "dark-lake", 4)
    part = load_run("outputs/runs/s/s-notepad_200b")
    assert timeless(part) == timeless(alone) and verify(part)
    assert list(Path("outputs/runs/s/plots").glob("level_by_notepad_size.*"))
    assert cli("compare", "outputs/runs/s")[1].count("notepad:50b")


def test_a_horizon_over_memories_is_one_run_and_one_plot(cli):
    flags = "--config", EXAMPLES / "horizon_memories.toml", "-a", "reports=8", "-n", 1
    status, out, _ = cli("horizon", *flags, "--run-id", "s", "--json")
    assert status == 0 and len({card["memory"] for card in json.loads(out)["players"]}) == 6
    assert list(Path("outputs/runs/s/plots").glob("recall*"))


def test_a_sweep_shares_its_cost_limit_and_goes_on_under_its_own_name(cli, monkeypatch):
    monkeypatch.setattr(plot, "command", lambda runs, out: None)
    with scripted_server(lambda request: "Hm.") as server:  # Each game is four requests.
        Path("e.toml").write_text(
            'players = "m"\nladders = "dark-lake"\nn = 1\nmemory = ["notepad:9b", "perfect"]\n'
            f'base_url = "{server.url}"\n'
            "model_args = { input_cost_per_token = 1e-4, output_cost_per_token = 0 }"  # A cent.
        )
        command = "bench", "--config", "e.toml", "--run-id", "s"
        assert cli(*command, "--dry-run")[1].count("Likely:") == 2
        for _ in range(2):
            status, _, err = cli(*command, "--max-cost", 0.055)
            assert (status, len(server.requests)) == (1, 6) and "--run-id s\n" in err
        assert (cli(*command)[0], len(server.requests)) == (0, 8)
        bench("span:2", "dark-lake", 1, run_id="one")
        assert "is no sweep" in cli(*command[:-1], "one")[2]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("rolouts = 2", "e.toml: Unknown key 'rolouts'. Did you mean 'rollouts'?"),
        ("model = 'm'", "Did you mean 'players'?"),
        ("[[entries]]\nmemroy = 'full'", "'memroy' in entry 1. Did you mean 'memory'?"),
        ("players = [{ model = 'm', temprature = 1 }]", "Did you mean 'temperature'?"),
        ("scenarios = 'dark-lake'\noptions.levle = [1]", "Did you mean 'level'?"),
        ("scenarios = 'dark-lake'\noptions.level = [1, 13]", "from 1 to 12; got 13"),
        ("memory = ['full', 'windo']", "memory must be"),
        ("memory = []", "list for memory is empty"),
        ("players = []", "names no player"),
        ("players = [3]", "must be some text"),
        ("players = [{ name = 'a' }]", "lacks its model"),
        (
            "players = [{ name = 'a', model = 'span:1' }, { name = 'a', model = 'span:2' }]",
            "Two players",
        ),
        ("scenarios = [3]", "Unknown scenario 3"),
        ("temperature = [0, 1]", "takes one value"),
        ("n = '3'", "must be a whole number"),
        ("n = 1\nN = 2", "given twice"),
        ("\n\nn = ", "not valid TOML"),
        ("n = " + "[" * 5000, "not valid TOML"),
        ("[entries]\nlabel = 'a'", "[[entries]]"),
        ("options = 3", "must be a table"),
        ("system_prompt = 'e.toml'", "system_prompt_file"),
        ("suite = 'phantom-2'", "Unknown suite"),
        ("suite = 'phantom-1'\nladders = 'dark-lake'\nscenarios = 'dark-lake'", "not both"),
        ("options = { level = [1, 2] }", "Name one that has levels: shifting-pairs"),
        ("suite = 'phantom-1'\nobservation = ['svg']", "no sweeps"),
        ("ladders = 'dark-lake'", "belongs to a bench"),
        (
            "players = 'm'\nbase_url = 'http://127.0.0.1:1/v1?key=HIDDEN'",
            "has HIDDEN in place of a key",
        ),
        ("[[entries]]\nlabel = 'a'\nmemory = 'full'\n[[entries]]\nlabel = 'a'", "labelled 'a/"),
        ("[[entries]]\ntool_calls = 'native'", "A flag gives tool_calls"),
        ("[options]\n" + "".join(f"o{i} = {list(range(99))}\n" for i in range(99)), "than 1,000"),
    ],
    ids=lambda text: text[:30],
)
def test_a_wrong_file_gives_one_message(cli, text, words):
    Path("e.toml").write_text(text)
    status, out, err = cli("eval", "--config", "e.toml", "--tool-calls", "text")
    assert (status, out, err.count("\n")) == (2, "", 1) and words in err
    assert not Path("outputs").exists()
