"""Charts of a run: a panel for each scenario, and in it a row for each player."""

import math
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from random import Random
from textwrap import fill
from typing import NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.ticker import MaxNLocator, PercentFormatter

from phantom_gym.core.drawing import FAINT_INK, INK
from phantom_gym.core.files import replacing
from phantom_gym.core.record import calls_of
from phantom_gym.core.text import one_line
from phantom_gym.runs.digest import episode_key
from phantom_gym.runs.run import Run
from phantom_gym.runs.statistics import Estimate

_STYLE = {
    "text.parse_math": False,  # A name with two dollar signs is no formula.
    "text.color": INK,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.edgecolor": "#cbd5e1",
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.grid.axis": "x",
    "axes.formatter.useoffset": False,
    "grid.color": "#e2e8f0",
    "xtick.color": FAINT_INK,
    "ytick.left": False,
    "figure.constrained_layout.h_pad": 0.1,
    "figure.constrained_layout.w_pad": 0.12,
    "svg.hashsalt": "phantom-gym",
}
_MOST_DOTS = 200


class PlotData(NamedTuple):
    """One player's scored episodes of one scenario."""

    win_rate: Estimate
    won: list[bool]
    steps: list[float]
    rewards: list[float]


_Results = dict[tuple[str, str], PlotData]


def gather(run: Run) -> _Results:
    """The figures to plot, by scenario and player. Episodes with an error are left out."""
    episodes = defaultdict(list)
    for record in run.episodes(lambda digest: digest.status != "error"):
        steps = sum(call["tool"] is not None for call in calls_of(record))
        figures = (record["status"] == "won", steps, record["reward"])
        player, scenario, *_ = episode_key(record)
        episodes[scenario, player].append(figures)
    rates = {(str(row.scenario), row.player): row.win_rate for row in run.summary() if row.win_rate}
    return {
        key: PlotData(rates[key], *map(list, zip(*figures, strict=True)))
        for key, figures in episodes.items()
    }


def write_plots(results: _Results, name: str, folder: Path, suffix: str) -> list[Path]:
    dots = "Boxes span the quartiles. A dot is a win, a cross is any other end."
    charts = {
        "success_rates": (_success, "Success rate", "Share of episodes won, with 95% intervals."),
        "step_counts": (_steps, "Steps per episode", dots),
        "reward_distributions": (_rewards, "Reward per episode", dots),
    }
    paths = []
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        for stem, (draw, title, note) in charts.items():
            figure = _figure(results, draw, f"{title}: {_label(name)}", note)
            path = folder / f"{stem}.{suffix}"
            with replacing(path) as draft:
                figure.savefig(draft, dpi=130, metadata={"Date": None} if suffix == "svg" else None)
            paths.append(path)
    return paths


def _figure(
    results: _Results, draw: Callable[[Axes, int, PlotData, str], None], title: str, note: str
) -> Figure:
    scenarios = list(dict.fromkeys(scenario for scenario, _ in results))
    players = list(dict.fromkeys(player for _, player in results))
    cols = min(len(scenarios), 2 if len(scenarios) == 4 else 3 if len(scenarios) < 10 else 4)
    rows = math.ceil(len(scenarios) / cols)
    size = (max(7.5, 1.4 + 3.1 * cols), 1.1 + rows * (0.8 + 0.36 * len(players)))
    figure = Figure(size, layout="constrained")
    figure.suptitle(title, fontsize=14, fontweight="bold")
    figure.supxlabel(note, fontsize=9, color=FAINT_INK)
    for index, scenario in enumerate(scenarios):
        axes = figure.add_subplot(rows, cols, index + 1)
        axes.set_title(_label(scenario), loc="left", fontsize=10, fontweight="bold")
        for row, player in enumerate(players):
            if data := results.get((scenario, player)):
                draw(axes, row, data, f"C{row}")
        names = [fill(_label(player), 30) if index % cols == 0 else "" for player in players]
        axes.set_yticks(range(len(players)), names)
        axes.set_ylim(len(players) - 0.4, -0.6)
    return figure


def _success(axes: Axes, row: int, data: PlotData, colour: str) -> None:
    mean, low, high = data.win_rate
    axes.barh(row, mean, 0.62, color=colour, alpha=0.75)
    if low is not None and high is not None:
        axes.plot([low, high], [row, row], "|-", color=INK, linewidth=1, clip_on=False)
    axes.text(1.04, row, f"{sum(data.won)}/{len(data.won)}", va="center", color=FAINT_INK)
    axes.set_xlim(0, 1)
    axes.xaxis.set_major_formatter(PercentFormatter(1))


def _steps(axes: Axes, row: int, data: PlotData, colour: str) -> None:
    _distribution(axes, row, data.steps, data.won, colour)
    axes.update_datalim([(0, row)])
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))


def _rewards(axes: Axes, row: int, data: PlotData, colour: str) -> None:
    _distribution(axes, row, data.rewards, data.won, colour)


def _distribution(axes: Axes, row: int, values: list[float], won: list[bool], colour: str) -> None:
    axes.boxplot(
        values,
        positions=[row],
        widths=0.66,
        whis=(0, 100),
        orientation="horizontal",
        manage_ticks=False,
        patch_artist=True,
        showcaps=False,
        boxprops={"facecolor": (colour, 0.15), "edgecolor": colour},
        whiskerprops={"color": colour},
        medianprops={"color": INK},
    )
    rng = Random(row)
    shown = rng.sample(range(len(values)), min(len(values), _MOST_DOTS))
    for marker, wanted in (("o", True), ("x", False)):
        across = [values[index] for index in shown if won[index] == wanted]
        down = [row + rng.uniform(-0.24, 0.24) for _ in across]
        axes.plot(across, down, marker, color=colour, markersize=3.5, alpha=0.7)


def _label(text: str) -> str:
    """One short line. A character that the font lacks is spelled out, not drawn as a box."""
    font = get_font(findfont(FontProperties()))
    line = "".join(c if font.get_char_index(ord(c)) else ascii(c)[1:-1] for c in one_line(text))
    return line if len(line) <= 60 else f"{line[:28]}...{line[-28:]}"
