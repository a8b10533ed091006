import json
from collections import Counter
from pathlib import Path

import pytest

from phantom_gym import bench, diagnose, evaluate, horizon, load_run
from phantom_gym.cli import main
from tests.support.play_routes import serving
from tests.support.runs import LAKE, clean_workplace, played, stored, walk  # noqa: F401
from tests.support.scripted_server import scripted_server

GRID = "directional_trap_8x8"


def compare(*runs, status=0, flags=()):
    with pytest.raises(SystemExit) as stop:
        main(["compare", *(str(run.folder) for run in runs), *flags])
    assert (stop.value.code or 0) == status


def table(title):
    section = Path("comparison.md").read_text().split(f"## {title}\n\n")[1].split("\n\n")[0]
    return [line.strip("| ").split(" | ") for line in section.splitlines()[2:]]


def scored(folder, player, scores, **changes):
    changes |= {"player": player}
    return stored(folder, [played(board=s, score=v, **changes) for s, v in scores.items()])


def test_pairing_finds_a_small_steady_gap_on_shared_boards_only():
    ease = {seed: seed / 25 for seed in range(20)}
    ahead = {seed: score + 0.04 + seed % 3 / 100 for seed, score in ease.items()}
    compare(scored("one", "a", ahead | {50: 0.0}), scored("two", "b", ease | {60: 1.0}))
    ((*names, difference, verdict),) = table("Paired on shared boards")
    assert (names, difference[:4], verdict) == (["a", "b", "20"], "0.05", "yes")


@pytest.mark.parametrize(
    ("first", "second"), [([1, 0, 1, 1, 0, 1], [0, 1, 1, 0, 0, 1]), ([1, 1], [0, 0])]
)
def test_luck_is_not_called_a_difference(first, second):
    compare(scored("one", "a", dict(enumerate(first))), scored("two", "b", dict(enumerate(second))))
    assert table("Paired on shared boards")[0][-1] == "no"


@pytest.mark.parametrize("change", [{"status": "error"}, {"rules_version": 0}])
def test_errors_and_other_rules_are_not_paired(change):
    scores = {0: 1.0, 1: 0.5}
    compare(scored("one", "a", scores), scored("two", "b", scores, **change))
    assert table("Paired on shared boards") == [["a", "b", "0", "-", "too few boards"]]


def test_the_same_seed_with_another_board_is_not_paired(capsys):
    small, large = (evaluate(walk, LAKE, 2, options={"grid_size": size}) for size in (3, 5))
    compare(small, large)
    assert table("Paired on shared boards")[0][2] == "0"
    assert "The runs differ in options" in capsys.readouterr().out


def test_a_level_is_paired_however_its_run_labels_it(tmp_path):
    with serving(tmp_path, ["dark-lake"]) as tab:
        for level in (2, 3):  # 3 is the ladder's own, which is saved without a level in its label.
            tab.start("dark-lake", level=level)
            tab.give_up()
    human = load_run(tmp_path / "runs/human")
    assert sorted(e.scenario for e in human.digests()) == ["dark-lake", "dark-lake@2"]
    compare(
        human,
        evaluate("reference", "dark-lake", 1, options={"level": 2}),
        bench("span:0", "dark-lake", 4),
    )
    assert [row[2] for row in table("Paired on shared boards")] == ["1", "2", "1"]
    assert sorted(row[:4] for row in table("Paired, by scenario")) == [
        ["human", "reference", "dark-lake@2", "1"],
        ["human", "span:0", "dark-lake@2", "1"],
        ["human", "span:0", "dark-lake@3", "1"],
        ["reference", "span:0", "dark-lake@2", "1"],
    ]
    reference = {name: score for name, _, score, _ in table("Score")}
    assert (reference["dark-lake@2"], reference["dark-lake@3"]) == ("1.00", "-")


def test_the_memory_gap_is_perfect_less_the_other_mode(capsys):
    limited = scored("one", "m", {s: 0.5 + s % 2 / 10 for s in range(10)}, memory="window:2")
    compare(limited, scored("two", "m", dict.fromkeys(range(10), 0.9), memory="perfect"))
    ((*names, gap, verdict),) = table("Memory gap")
    assert (names, gap[:4], verdict) == (["m", "perfect", "window:2", "10"], "0.35", "yes")
    assert "Memory gap" in capsys.readouterr().out


def test_both_reward_modes_come_from_any_one_record():
    record = played(GRID, "random")
    compare(stored("one", [record, played(by="random")]), stored("two", [played(GRID)]))
    for mode in ("custom", "openenv"):
        ((scenario, first, _),) = table(f"Reward, {mode} mode")
        assert scenario == GRID
        assert float(first) == pytest.approx(record["metrics"][f"reward_{mode}"], abs=0.005)
    assert [row[0] for row in table("Score")] == [GRID, LAKE]


def test_one_player_or_one_run_twice_is_refused(capsys):
    run = stored("one", [played()])
    compare(run, status=2)
    compare(run, run, status=2)
    err = capsys.readouterr().err
    assert "needs two players" in err and "given twice" in err


def described(run, settings=None, **model):
    """The run again, with the run.json of a model that has these settings."""
    player = {"kind": "model", "model": "m", "temperature": None, "model_args": {}} | model
    players = dict.fromkeys((episode.player for episode in run.digests()), player)
    description = {"format": 1, "settings": {"seed": 0} | (settings or {}), "players": players}
    (run.folder / "run.json").write_text(json.dumps(description))
    return run


@pytest.mark.parametrize(
    ("memory", "changes", "expected"),
    [
        ("perfect", {}, ["m (full)", "m (perfect)"]),
        ("full", {"temperature": 0.7}, ["m (default temperature)", "m (temperature=0.7)"]),
        (
            "full",
            {"model_args": {"reasoning_effort": "high"}, "settings": {"seed": 1}},
            ["m (default reasoning_effort)", "m (reasoning_effort=high)"],
        ),
        ("full", {"settings": {"seed": 1}}, ["m (seed=0)", "m (seed=1)"]),
        ("full", {}, ["m (one)", "m (two)"]),
    ],
)
def test_two_runs_of_one_model_are_labelled_by_what_differs(memory, changes, expected):
    first = described(scored("one", "m", {0: 1.0}, memory="full"))
    compare(first, described(scored("two", "m", {0: 1.0}, memory=memory), **changes))
    assert table("Paired on shared boards")[0][:2] == expected


def test_every_setting_that_differs_between_two_models_is_named(capsys):
    first = described(scored("one", "a", {0: 1.0}), model_args={"reasoning_effort": "low"})
    second = scored("two", "b", {0: 1.0}, memory="perfect")
    compare(first, described(second, {"tool_calls": "text"}, max_tokens=99))
    out = capsys.readouterr().out
    assert "differ in reasoning_effort (a: 'low'; b: not set)" in out
    assert all(f"differ in {name} (" in out for name in ("max_tokens", "tool_calls", "memory"))
    assert "temperature" not in out


def test_players_that_tie_still_tie_when_errors_took_the_hard_boards_of_one(capsys):
    ease = {0: 1.0, 1: 0.8, 2: 0.1, 3: 0.0}
    flaky = [
        played(board=seed, player="b", score=score, status="won" if score > 0.5 else "error")
        for seed, score in ease.items()
    ]
    compare(scored("one", "a", ease), stored("two", flaky))
    first, second = table("Each player, on the shared boards")
    assert first[1:] == second[1:] and first[3].startswith("0.90")
    assert "Errors left these players scored on different boards" in capsys.readouterr().out


def test_the_shares_of_a_diagnosis_join_the_comparison():
    diagnosed, other = (evaluate(player, "shifting-pairs", 3) for player in ("span:2", "reference"))
    causes = Counter(finding["cause"] for finding in diagnose(diagnosed))
    compare(diagnosed, other)
    rows = table("Diagnosis")
    assert {row[0] for row in rows} == {"span:2"}
    assert causes and {row[1]: int(row[2]) for row in rows if row[2] != "0"} == causes


def test_benches_show_their_diagnosis_too_and_it_can_be_filtered():
    run = bench(["span:2", "random"], "shifting-pairs", 4)
    causes = Counter(finding["cause"] for finding in diagnose(run) if finding["player"] == "span:2")
    compare(run)
    assert len({row[1] for row in table("Diagnosis")}) > 1
    compare(run, flags=["--diagnosis", "Forgotten"])
    assert {row[1] for row in table("Diagnosis")} == {"forgotten"}
    assert ["span:2", "forgotten", str(causes["forgotten"])] in [r[:3] for r in table("Diagnosis")]
    compare(run, flags=["--diagnosis", "forgoten"], status=2)


def test_a_label_names_no_price_key_or_timeout():
    with scripted_server(lambda request: "Hm.") as server:
        runs = [
            evaluate("m", LAKE, 1, base_url=server.url, model_args={"top_p": p, "timeout": 99 * p})
            for p in (0.5, 1)
        ]
    compare(*runs)
    assert table("Paired on shared boards")[0][:2] == ["m (top_p=0.5)", "m (top_p=1)"]


def test_the_memories_of_horizons_are_paired_with_their_tokens():
    short = {"n": 3, "options": {"reports": 16}}
    first, second = horizon(memory=["window:1", "full"], **short), horizon(memory="full", **short)
    compare(first)
    ((*names, boards, gap, verdict, ours, theirs),) = table("Paired on shared boards")
    assert (names, boards, verdict) == (["exact (window:1)", "exact (full)"], "3", "yes")
    window, full = first.scorecard()["players"]
    assert gap.startswith(f"{window['recall']['mean'] - 1:.2f} (")
    assert [ours, theirs] == [f"{card['prompt_tokens'] / 3:,.0f}" for card in (window, full)]
    assert table("Recall on horizon-1")[0][:2] == ["exact (window:1)", window["recall"]["text"]]
    compare(first, second)
    assert table("Paired on shared boards")[2][2:5] == ["3", "0.00 (0.00 to 0.00)", "no"]


def test_each_memory_of_an_ordinary_run_is_a_player_on_the_same_boards():
    compare(evaluate(walk, LAKE, 3, memory={"short": "window:1", "long": "full"}))
    assert table("Paired on shared boards")[0][:3] == ["walk (short)", "walk (long)", "3"]
    assert [row[2:4] for row in table("Paired, by scenario")] == [[LAKE, "3"]]
    assert table("Memory gap")[0][:4] == ["walk", "window:1", "full", "3"]
