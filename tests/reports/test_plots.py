import csv
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import pytest

import phantom_gym
from phantom_gym.reports import plots
from phantom_gym.reports.charts import horizon_charts, ladder_charts, notepad_charts
from phantom_gym.reports.players import players_of
from tests.support.runs import stored
from tests.support.showing import MARKUP, ODD_NAME, WINNING, cli, moves, scripted  # noqa: F401

# ruff: noqa: F811

LADDER, SIZES = "shifting-pairs", ("notepad:200b", "perfect", "notepad:30b")


@pytest.fixture(scope="module")
def benches(tmp_path_factory):
    out = tmp_path_factory.mktemp("benches")
    return [phantom_gym.bench("notes:plain", LADDER, 4, memory=m, out=out) for m in SIZES]


@pytest.fixture(scope="module")
def horizon(tmp_path_factory):
    out, memories = tmp_path_factory.mktemp("horizon"), ["window:2", "full"]
    return phantom_gym.horizon(memory=memories, n=2, options={"reports": 16}, out=out)


def texts(path):
    return {text.text for text in ElementTree.parse(path).getroot().findall(".//{*}text")}


def table(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def test_the_rows_hold_each_scored_episode(tmp_path, monkeypatch):
    won, lost = scripted(["hm", *moves(*WINNING)]), scripted(moves("DOWN"))
    records = [won, lost, scripted([], stop="error")]
    run, drawn = stored(tmp_path, [r | {"rollout": n} for n, r in enumerate(records)]), []
    monkeypatch.setattr(plots, "_save", lambda figure, path: drawn.extend(figure.axes))
    list(plots.write_plots(players_of([run]), tmp_path, "png"))
    wins, *boxes = drawn
    assert (wins.patches[0].get_width(), wins.texts[0].get_text()) == (0.5, "1/2")
    dots = [{line.get_marker(): [*line.get_xdata()] for line in axes.lines[1:]} for axes in boxes]
    assert dots == [{"o": [6], "x": [1]}, {"o": [won["reward"]], "x": [lost["reward"]]}]


def test_several_runs_share_a_figure_and_names_stay_text_in_an_svg(cli, tmp_path):
    names = [ODD_NAME, MARKUP, "模型"]
    runs = [stored(f"$_$ {n}", [scripted(moves("DOWN"), player=p)]) for n, p in enumerate(names)]
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        paths = cli("plot", *(run.folder for run in runs), "--format", "svg").split()
    assert len(paths) == 3
    for path in paths:
        assert {ODD_NAME, r"\u6a21\u578b"} <= texts(path) and "<img" not in Path(path).read_text()


def test_a_sweep_of_notepad_sizes_is_one_line_of_the_scorecards_levels(cli, benches):
    ((series,),) = (chart.series for chart in notepad_charts(players_of(benches)))
    large, perfect, small = (run.scorecard()["players"][0]["ladders"][LADDER] for run in benches)
    assert [dot.y for dot in series.dots] == [
        (own["mean"], own["low"], own["high"]) for own in (small, large, perfect)
    ]
    assert series.line == [(30, small["mean"]), (200, large["mean"])]
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        sizes, wins = cli("plot", *(run.folder for run in benches), "--format", "svg").split()
    assert {"30", "200", "perfect", "Notepad size in bytes", "notes:plain"} <= texts(sizes)
    assert "notes:plain (notepad:30b)" in texts(wins)
    assert "Played by built-in programs, not models: notes:plain." in texts(wins)
    assert not list(notepad_charts(players_of(benches[:1])))


def test_a_benchs_figure_and_table_hold_its_scorecard(cli, benches):
    ladder = benches[0].scorecard()["players"][0]["ladders"][LADDER]
    ((series,),) = (chart.series for chart in ladder_charts(players_of(benches[:1])))
    assert [(dot.x, dot.y.mean * dot.trials, dot.trials) for dot in series.dots] == [
        (row["level"], row["wins"], row["games"]) for row in ladder["by_level"]
    ]
    cli("report", *(run.folder for run in benches), "--csv", "--replays", 0)
    rows = [row for row in table("report_levels.csv") if row["ladder"] == LADDER]
    assert tuple(row["memory"] for row in rows) == SIZES
    assert (float(rows[0]["level"]), float(rows[0]["level_low"])) == (ladder["mean"], ladder["low"])
    assert 'id="notepads"' in Path("report.html").read_text()


def test_a_horizons_figures_and_table_hold_its_scorecard(cli, horizon):
    window, full = horizon.scorecard()["players"]
    by_age, _, by_tokens = horizon_charts(players_of([horizon]))
    assert by_age.series[0].line == [(band["age"], band["mean"]) for band in window["by_age"]]
    assert [(own.dots[0].x, own.dots[0].y.mean) for own in by_tokens.series] == [
        (card["prompt_tokens"] / 2, card["recall"]["mean"]) for card in (window, full)
    ]
    cli("report", horizon.folder, "--csv", "--replays", 0)
    rows = [r for r in table(horizon.folder / "report_recalls.csv") if r["memory"] == "window:2"]
    parts = [window["recall"], *window["by_age"], *window["by_kind"].values()]
    assert [float(row["recall"]) for row in rows] == [part["mean"] for part in parts]
    assert rows[0]["horizon_text"] == window["horizon"]["text"]


def test_a_pdf_embeds_fonts_that_publishers_take_and_has_no_date(cli, horizon):
    paths = list(map(Path, cli("plot", horizon.folder, "--format", "pdf").split()))
    assert [path.stem for path in paths] == [f"recall_by_{x}" for x in ("age", "kind", "tokens")]
    content = paths[0].read_bytes()
    assert content.startswith(b"%PDF") and b"/FontFile2" in content
    assert b"/Type3" not in content and b"CreationDate" not in content
