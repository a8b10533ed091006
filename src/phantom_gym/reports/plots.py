"""Figures as files: a suite's charts, and each scenario's wins, steps and rewards."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from random import Random
from textwrap import fill
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from phantom_gym.core.drawing import FAINT_INK, INK, Vertex
from phantom_gym.core.files import replacing
from phantom_gym.core.text import one_line
from phantom_gym.reports.charts import (
    COLOURS,
    Chart,
    horizon_charts,
    ladder_charts,
    notepad_charts,
)
from phantom_gym.reports.players import StoredPlayer, verdict_counts
from phantom_gym.runs.digest import Digest
from phantom_gym.runs.statistics import summarise
from phantom_gym.runs.suites import HORIZON_1

_style = matplotlib.rc_context(
    {
        "text.parse_math": False,  # A name with two dollar signs is no formula.
        "font.size": 9,
        "xtick.labelsize": 8,
        "axes.titlelocation": "left",
        "axes.titlesize": 10,
        "axes.titleweight": "bold",
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.edgecolor": "#94a3b8",
        "axes.axisbelow": True,
        "axes.formatter.useoffset": False,
        "grid.color": "#e2e8f0",
        "figure.constrained_layout.h_pad": 0.08,
        "figure.constrained_layout.w_pad": 0.08,
        "svg.hashsalt": "phantom-gym",
        "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
    }
)
_NO_DATE = {".svg": {"Date": None}, ".pdf": {"CreationDate": None}}
_MARKERS = "osD^vPX"
_MOST_DOTS = 200
_INTERVALS = "Whiskers are 95% intervals."
_FITS = "A larger dot is more games. Lines are fits, and a bar is the 95% interval of a level."
_BOXES = "Boxes span the quartiles. A dot is a win, a cross is any other end."

_DrawRow = Callable[[Axes, int, Sequence[Digest], str], None]


def write_plots(players: Sequence[StoredPlayer], folder: Path, suffix: str) -> Iterator[Path]:
    """Writes each figure that the players have results for."""
    benches = [player for player in players if player.run.is_bench]
    horizons = [player for player in players if player.run.suite is HORIZON_1]
    figures = {
        "level_by_notepad_size": ([*notepad_charts(benches)], _INTERVALS),
        "win_rate_by_level": ([*ladder_charts(benches)], _FITS),
    }
    for chart in horizon_charts(horizons):
        figures[chart.title.lower().replace(" ", "_")] = [chart], _INTERVALS
    programs = [p.name for p in (*benches, *horizons) if p.stored.get("kind") == "built-in"]
    caveat = f"\nPlayed by built-in programs, not models: {', '.join(dict.fromkeys(programs))}."
    for stem, (charts, note) in figures.items():
        if charts:
            yield write_charts(charts, note + caveat * bool(programs), folder / f"{stem}.{suffix}")

    # The search gives each bench levels of its own, so several have few panels in common.
    is_one_run = len({player.run for player in players}) == 1
    cells: dict[tuple[str, StoredPlayer], list[Digest]] = defaultdict(list)
    for player in (p for p in players if not p.run.suite or (p.run.is_bench and is_one_run)):
        for episode in (each for each in player.digests if each.status != "error"):
            cells[episode.scenario, player].append(episode)
    for stem, draw, title, note in (
        ("success_rates", _wins, "Success rate", "Share of episodes won, with 95% intervals."),
        ("step_counts", _steps, "Steps per episode", _BOXES),
        ("reward_distributions", _rewards, "Reward per episode", _BOXES),
    ):
        if cells:
            yield _write_rows(cells, draw, title, note, folder / f"{stem}.{suffix}")


@_style
def write_charts(charts: Sequence[Chart], note: str, path: Path) -> Path:
    """A panel for each chart, above one legend and the note."""
    cols = 2 if len(charts) == 4 else min(3, len(charts))
    rows, width = math.ceil(len(charts) / cols), 1.8 + 3 * cols
    labels = {own.place: _label(own.label) for chart in charts for own in chart.series}
    columns = max(1, min(len(labels), int(width * 14 / (8 + max(map(len, labels.values()))))))
    note = "\n".join(fill(_label(line, 400), int(width * 17)) for line in note.splitlines())
    below = 0.2 * math.ceil(len(labels) / columns) + 0.14 * note.count("\n") + 0.35
    figure = Figure((width, 2.7 * rows + below), layout="constrained")
    panels, foot = figure.subfigures(2, squeeze=False, height_ratios=(2.7 * rows, below)).flat
    for number, chart in enumerate(charts, 1):
        _draw_chart(panels.add_subplot(rows, cols, number), chart)
    keys = [Line2D([], [], markersize=5, **_look(n)) for n in labels]
    foot.legend(keys, labels.values(), loc="upper center", ncols=columns, frameon=False)
    foot.text(0.5, 0.08, note, ha="center", va="bottom", color=FAINT_INK, fontsize=7.5)
    return _save(figure, path)


def _draw_chart(axes: Axes, chart: Chart) -> None:
    across, up = chart.across, chart.up

    def placed(points: Sequence[Vertex], shift: float = 0) -> tuple[list[float], list[float]]:
        return [across.place(x) + shift for x, _ in points], [up.place(y) for _, y in points]

    axes.set(title=_label(chart.title), xlabel=across.title, ylabel=up.title)
    axes.set(xlim=(-0.08, 1.08), ylim=(-0.04, 1.04))
    axes.set_xticks([*map(across.place, across.ticks)], map(_label, across.ticks.values()))
    axes.set_yticks([*map(up.place, up.ticks)], up.ticks.values())
    axes.grid(axis="y")
    axes.plot(*zip(*chart.guide, strict=True), color=FAINT_INK, linestyle="--", linewidth=0.7)
    for series in chart.series:
        colour, shift = _look(series.place)["color"], chart.shift(series)
        axes.plot(*placed(series.line, shift), color=colour, linewidth=1.4)
        axes.plot(*placed(series.crossing), color=colour, lw=6, alpha=0.3, solid_capstyle="butt")
        for x, (mean, low, high), *_, trials in series.dots:
            if low is not None and high is not None:
                axes.plot(*placed([(x, low), (x, high)], shift), color=colour, linewidth=0.8)
            size = 2 + math.sqrt(min(trials or 9, 49))
            axes.plot(*placed([(x, mean)], shift), markersize=size, **_look(series.place))


@_style
def _write_rows(
    cells: Mapping[tuple[str, StoredPlayer], Sequence[Digest]],
    draw: _DrawRow,
    title: str,
    note: str,
    path: Path,
) -> Path:
    """A panel for each scenario, and in it a row for each player."""
    scenarios = list(dict.fromkeys(scenario for scenario, _ in cells))
    players = list(dict.fromkeys(player for _, player in cells))
    cols = min(len(scenarios), 2 if len(scenarios) == 4 else 3 if len(scenarios) < 10 else 4)
    rows = math.ceil(len(scenarios) / cols)
    names = [fill(_label(player.label), 30) for player in players]
    # The margins are in inches. Matplotlib's own layout takes seconds over a bench's many panels.
    left, panel = 0.3 + 0.08 * min(30, max(map(len, names))), 0.1 + 0.36 * len(players)
    width, height = left + max(6, 3.1 * cols), 0.9 + rows * (panel + 0.7)
    figure = Figure((width, height))
    figure.subplots_adjust(left / width, 0.7 / height, 1 - 0.7 / width, 1 - 0.9 / height)
    figure.subplots_adjust(wspace=0.3, hspace=0.7 / panel)
    runs = ", ".join(dict.fromkeys(player.run_name for player in players))
    figure.suptitle(f"{title}: {_label(runs)}", y=1 - 0.15 / height, size=14, weight="bold")
    figure.supxlabel(note, y=0.12 / height, size=9, color=FAINT_INK)
    for index, scenario in enumerate(scenarios):
        axes = figure.add_subplot(rows, cols, index + 1)
        axes.set_title(_label(scenario), y=1)
        axes.grid(axis="x")
        for row, player in enumerate(players):
            if episodes := cells.get((scenario, player)):
                draw(axes, row, episodes, _look(player.place)["color"])
        own = [] if index % cols else names
        axes.set_yticks(range(len(own)), own)
        axes.set_ylim(len(players) - 0.4, -0.6)
    return _save(figure, path)


def _wins(axes: Axes, row: int, episodes: Sequence[Digest], colour: str) -> None:
    (summary,) = summarise(episodes)
    assert summary.win_rate is not None
    mean, low, high = summary.win_rate
    axes.barh(row, mean, 0.62, color=colour, alpha=0.75)
    if low is not None and high is not None:
        axes.plot([low, high], [row, row], "|-", color=INK, linewidth=1, clip_on=False)
    count = f"{summary.statuses.get('won', 0)}/{len(episodes)}"
    axes.text(1.04, row, count, va="center", color=FAINT_INK)
    axes.set_xlim(0, 1)
    axes.xaxis.set_major_formatter(PercentFormatter(1))


def _steps(axes: Axes, row: int, episodes: Sequence[Digest], colour: str) -> None:
    steps = [sum(each.verdict_counts) - verdict_counts(each)["unreadable"] for each in episodes]
    _box(axes, row, episodes, colour, steps)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))


def _rewards(axes: Axes, row: int, episodes: Sequence[Digest], colour: str) -> None:
    _box(axes, row, episodes, colour, [each.reward for each in episodes])


def _box(
    axes: Axes, row: int, episodes: Sequence[Digest], colour: str, values: Sequence[float]
) -> None:
    least, lower, median, upper, most = np.percentile(values, range(0, 101, 25))
    axes.plot([least, lower, math.nan, upper, most], [row] * 5, color=colour, linewidth=1)
    box = axes.barh(row, upper - lower, 0.66, lower, facecolor=(colour, 0.15), edgecolor=colour)
    box[0].sticky_edges.x.clear()  # A bar would otherwise take the margin away.
    axes.vlines(median, row - 0.33, row + 0.33, color=INK, linewidth=1)
    axes.update_datalim([(0, row)])
    rng = Random(row)
    shown = rng.sample(range(len(values)), min(len(values), _MOST_DOTS))
    for marker, is_won in (("o", True), ("x", False)):
        across = [values[n] for n in shown if (episodes[n].status == "won") == is_won]
        down = [row + rng.uniform(-0.24, 0.24) for _ in across]
        axes.plot(across, down, marker, color=colour, markersize=3.5, alpha=0.7)


def _save(figure: Figure, path: Path) -> Path:
    dots_per_inch = 200 if figure.get_figheight() < 8 else 130
    with replacing(path) as draft:
        figure.savefig(draft, dpi=dots_per_inch, metadata=_NO_DATE.get(path.suffix))
    return path


def _look(place: int) -> dict[str, Any]:
    """There is one marker fewer than colours, so that many players still differ, also in grey."""
    return {"color": COLOURS[place % len(COLOURS)], "marker": _MARKERS[place % len(_MARKERS)]}


def _label(text: str, longest: int = 60) -> str:
    """One short line. A character that the font lacks is spelled out, not drawn as a box."""
    font, half = get_font(findfont(FontProperties())), longest // 2 - 2
    line = "".join(c if font.get_char_index(ord(c)) else ascii(c)[1:-1] for c in one_line(text))
    return line if len(line) <= longest else f"{line[:half]}...{line[-half:]}"
