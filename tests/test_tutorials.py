"""Follows each tutorial from an empty folder, and checks what its text says of the results.

The Reader checks the outputs that a page quotes. The tests here check the claims around them.
"""

import json
import re

import httpx
import pytest

import phantom_gym
from tests.support.pages import ROOT, Reader, assert_quoted, blocks

TUTORIALS = ROOT / "docs" / "tutorials"
PLAY, VIEWER = "http://127.0.0.1:8001", "http://127.0.0.1:8002"


@pytest.fixture
def reader(tmp_path):
    with Reader(tmp_path) as reader:
        yield reader


def ask(reader, server, path, method="GET", **request):
    address = reader.addresses[server] + path
    return httpx.request(method, address, timeout=120, trust_env=False, **request).json()


def rows(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def test_measuring_finds_the_agents_fault(reader):
    reader.follow(TUTORIALS / "measure.md")

    run = phantom_gym.load_run(reader.folder / "outputs/runs/first")
    episodes = list(run.episodes())
    assert all(each["status"] == "won" for each in episodes if each["recipe"]["level"] <= 3)

    def shown(number):
        query = {"run": "runs/first", "anchor": f"episode-{number}"}
        return ask(reader, VIEWER, "/api/episode", params=query)

    assert [shown(number)["row"]["status"] for number in range(15)] == ["won"] * 14 + ["lost"]
    replay = json.dumps(shown(14)["replay"])
    assert "The other hat lay at (3,1)" in replay
    assert "the notes of turn 1 were cut by the limit" in replay
    (lost,) = (each for each in episodes if (each["recipe"]["level"], each["seed"]) == (4, 0))
    assert lost["turns"][-1]["calls"][0]["verdict"] == "lapse"
    notes = json.loads(lost["turns"][0]["reply"])["arguments"]["notes"]
    assert len(notes) == 280
    assert notes.index("(3,1) is hat") > 200


def test_the_boards_that_a_model_is_trained_on_are_not_those_of_its_test(reader):
    reader.follow(TUTORIALS / "train.md")

    files = [reader.folder / name / "train.jsonl" for name in ("pairs", "turns")]
    trained = {(row["seed"], row["options"]) for file in files for row in rows(file)}
    met = {str(phantom_gym.make("shifting-pairs", s, **json.loads(o)).board) for s, o in trained}
    tests = [(seed, level) for seed in range(25) for level in (1, 2)]
    assert len(met) > 100
    assert not met & {str(phantom_gym.make("shifting-pairs", s, level=n).board) for s, n in tests}


def test_the_memorys_fault_is_traced_and_fixed(reader):
    reader.follow(TUTORIALS / "memory.md")

    fixed, _, full = phantom_gym.load_run(reader.folder / "outputs/runs/second").scorecard()[
        "players"
    ]
    assert 0.18 < fixed["context_tokens"] / full["context_tokens"] < 0.22


def test_every_interface_serves_the_new_game(reader):
    reader.follow(TUTORIALS / "new-game.md")

    episodes = rows(reader.folder / "outputs/runs/desk/episodes.jsonl")
    last_calls = [each["turns"][-1]["calls"][0] for each in episodes if each["status"] == "lost"]
    assert {(call["verdict"], len(call["needed"])) for call in last_calls} == {("lapse", 1)}
    shown = ask(reader, VIEWER, "/api/episode", params={"run": "runs/desk", "anchor": "episode-20"})
    assert "(1,1) changed to zip at turn 2" in json.dumps(shown["replay"])

    board = {"scenario": "lost-and-found", "seed": 0}
    first = ask(reader, PLAY, "/api/game/start", "POST", params=board, json={})
    screen = json.dumps(first)
    assert "Click a locker to open it." in screen
    assert ">yam<" in screen
    move = {"tool": "open", "arguments": {"row": 2, "col": 2}, "position": first["position"]}
    screen = json.dumps(ask(reader, PLAY, "/api/game/move", "POST", params=board, json=move))
    assert "A visitor asks for the zip." in screen
    assert "yam" not in screen

    reader.run("python", THE_OTHER_FEATURES)
    flags = "--demonstrations --scenario lost-and-found --train 2 --eval 1 --out shown"
    reader.run("sh", f"phantom-gym dataset {flags}")
    reply = rows(reader.folder / "shown/train.jsonl")[0]["messages"][-1]
    assert re.search(r"(\w+=\d,\d;){2}", json.dumps(reply)), "The notes list the lockers."


THE_OTHER_FEATURES = """
import phantom_gym

assert phantom_gym.Curriculum("lost-and-found").levels == {"lost-and-found": 1}

game = phantom_gym.Dialogue(phantom_gym.make("lost-and-found", reward="referee"), "perfect")
for row, col in (9, 9), (2, 2), (1, 1):
    game.reply('{"tool": "open", "arguments": {"row": %d, "col": %d}}' % (row, col))
assert "2 egg mug  jar rod" in game.messages()[-1]["content"]
assert game.credits == [-1, 0, 0]
assert game.outcome().score == 1 / 6 and game.outcome().reward == 0
"""


@pytest.mark.parametrize("page", sorted(TUTORIALS.glob("*.md")), ids=lambda page: page.name)
def test_a_quoted_output_is_marked_so_that_it_is_checked(page):
    after_code = re.findall(r"^```\n+```text$", page.read_text("utf-8"), re.MULTILINE)
    assert not after_code
    assert any(block.remark == "output" for block in blocks(page))


@pytest.mark.parametrize("quote", ["level 3.6", "level 3.", "wins 45%\nlevel 3.65", "level ... 9%"])
def test_a_misquoted_output_is_noticed(quote):
    output = "level 3.65\nwins   45%\n"
    assert_quoted("level 3.65 wins\n\n... 45%", output)
    with pytest.raises(AssertionError, match="The page quotes"):
        assert_quoted(quote, output)
