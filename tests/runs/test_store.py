import codecs
import json
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import phantom_gym
from phantom_gym.runs.store import open_store
from tests.support.runs import LAKE, played, stored

AWKWARD = st.sampled_from(
    ["\n", "\r", "\0", "\u2028", "\x85", "\ufeff", "\ud800 ", '"', "\\", "💥"]
)


@pytest.fixture
def file(tmp_path):
    return stored(tmp_path / "run", [played(board=seed) for seed in range(3)]).path


@settings(max_examples=40)
@given(st.lists(AWKWARD | st.text()).map("".join))
def test_a_record_holds_any_text_and_comes_back_equal(tmp_path_factory, text):
    dialogue = phantom_gym.Dialogue(phantom_gym.make(LAKE), "notepad:1000")
    dialogue.reply(f"<notes>{text}</notes>\n>>> MOVE: UP")
    dialogue.reply({"role": "assistant", "content": text, "reasoning_content": text})
    dialogue.stop()
    record = phantom_gym.referee(dialogue.record()) | {"player": text or "p"}
    assert list(stored(tmp_path_factory.mktemp("run"), [record]).episodes()) == [record]


def test_the_last_line_of_an_episode_counts(tmp_path):
    failed = played(status="error", usage={"cost": 0.5})
    run = stored(tmp_path, [failed, played(board=1), played(usage={"cost": 0.25})])
    assert [(r["seed"], r["status"]) for r in run.episodes()] == [(0, "won"), (1, "won")]
    with open_store(tmp_path) as store:
        assert store.spent == 0.75


@pytest.mark.parametrize("kept", [1, 200, -2])
def test_a_torn_last_line_is_dropped_with_a_warning(file, caplog, kept):
    *whole, last = file.read_bytes().splitlines(keepends=True)
    file.write_bytes(torn := b"".join(whole) + last[:kept])
    assert len(phantom_gym.load_run(file)) == 2
    assert "line 3" in caplog.text and file.read_bytes() == torn
    stored(file.parent, [played(board=2)])
    assert file.read_bytes() == b"".join([*whole, last])


def test_a_whole_last_line_without_its_line_end_is_kept(file):
    file.write_bytes(file.read_bytes().rstrip())
    assert len(stored(file.parent, [played(board=3)])) == 4


@pytest.mark.parametrize(
    "damage",
    [
        '{"format": 1, "pla',
        "[]",
        "{}",
        "\0\0\0",
        {"score": "high"},
        {"score": float("nan")},
        {"turns": 3},
    ],
)
def test_damage_elsewhere_names_its_line_and_changes_nothing(file, damage):
    first, _, last = file.read_text().splitlines()
    middle = damage if isinstance(damage, str) else json.dumps(played(**damage))
    file.write_text(text := f"{first}\n{middle}\n{last[:50]}")
    for opener in (phantom_gym.load_run, lambda folder: stored(folder, [played()])):
        with pytest.raises(ValueError, match="line 2 is damaged"):
            opener(file.parent)
    assert file.read_text() == text


def test_whole_records_on_the_last_line_are_never_dropped_as_torn(file):
    file.write_bytes(file.read_bytes().replace(b"\n", b"\r"))
    with pytest.raises(ValueError, match="line 1 is damaged"):
        phantom_gym.load_run(file)


def test_a_later_format_asks_for_an_upgrade(file):
    file.write_text(json.dumps(played(format=2)) + "\n")
    with pytest.raises(ValueError, match=r"line 1: .*format 2.*Upgrade"):
        phantom_gym.load_run(file)


def test_a_bom_crlf_and_blank_lines_change_nothing(file):
    clean = list(phantom_gym.load_run(file).episodes())
    file.write_bytes(codecs.BOM_UTF8 + file.read_bytes().replace(b"\n", b"\r\n \r\n"))
    assert list(phantom_gym.load_run(file).episodes()) == clean


def test_a_second_writer_is_refused_until_the_first_is_done(tmp_path):
    with open_store(tmp_path), pytest.raises(ValueError, match="Another process"):
        stored(tmp_path, [played()])
    assert len(stored(tmp_path, [played()])) == 1


def test_a_wrong_path_says_what_to_give(tmp_path):
    with open_store(tmp_path / "runs" / "first") as store:
        store.describe({})
    with pytest.raises(ValueError, match=r"no run at .* Did you mean .*first"):
        phantom_gym.load_run(tmp_path)


@pytest.mark.parametrize(
    ("name", "wrap"),
    [
        ("results.jsonl", lambda info: {"example_id": 0, "info": info}),
        ("traces.jsonl", lambda info: {"traces": [{"info": info}]}),
    ],
)
def test_a_hosts_rollouts_are_numbered_and_judged(tmp_path, name, wrap):
    record = played(player=None)
    for turn in record["turns"]:
        turn["calls"][0]["verdict"] = None
    rows = [wrap({"record": record}), wrap({}), wrap({"record": record})]
    (tmp_path / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    (tmp_path / "metadata.json").write_text('{"model": "m"}')
    assert list(phantom_gym.load_run(tmp_path).episodes()) == [
        played(player="m", rollout=rollout) for rollout in (0, 1)
    ]


@pytest.mark.parametrize("name", ["results.jsonl", "renamed.jsonl"])
def test_a_hosts_torn_row_in_mid_file_costs_only_that_line(tmp_path, caplog, name):
    rows = [json.dumps({"info": {"record": played(board=seed)}}) + "\n" for seed in range(4)]
    (tmp_path / name).write_text(rows[0] + rows[1][:90] + "\n" + rows[2] + rows[3])
    seeds = [record["seed"] for record in phantom_gym.load_run(tmp_path / name).episodes()]
    assert seeds == [0, 2, 3] and "line 2" in caplog.text


@pytest.mark.parametrize("count", [3000, pytest.param(100_000, marks=pytest.mark.slow)])
def test_reading_parses_each_line_once_and_holds_no_transcript(tmp_path, monkeypatch, count):
    line = json.dumps(played(seed="SEED")) + "\n"
    with (tmp_path / "episodes.jsonl").open("w") as file:
        file.writelines(line.replace('"SEED"', str(seed)) for seed in range(count))
    stored(tmp_path / "warm", [played(), played(board=1)]).summary()
    parsed, loads = [0], json.loads

    def counting(text):
        parsed[0] += 1
        return loads(text)

    monkeypatch.setattr(json, "loads", counting)
    tracemalloc.start()
    try:
        run = phantom_gym.load_run(tmp_path)
        assert run.summary()[0].episodes == parsed[0] == count
        assert sum(1 for _ in run.episodes()) == count
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert parsed[0] == 2 * count
    assert peak / count < 1600 < len(line) / 2
