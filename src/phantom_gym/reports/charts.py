"""The figures, each described once: page/charts.html draws them in a page, plots.py in a file."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple
from urllib.parse import urlencode

from phantom_gym.core.drawing import Vertex
from phantom_gym.core.memory import read_memory
from phantom_gym.core.text import terminal_text
from phantom_gym.reports.players import StoredPlayer
from phantom_gym.runs.intervals import Estimate, as_percent
from phantom_gym.runs.recall import AXES, Axis, Curve
from phantom_gym.runs.suites.horizon import KINDS, age_text
from phantom_gym.runs.suites.level_card import Card, ladder_fit

COLOURS = ("#4f46e5", "#c2570c", "#0b8078", "#c2267d", "#0274b3", "#647a10", "#8b5a3c", "#5b6372")
"""Of the players, by their places."""

_HALF = ((0, 0.5), (1, 0.5))
_PERCENT = {quarter / 4: f"{quarter / 4:.0%}" for quarter in range(5)}
_ODDS_BINS = 10


class Scale(NamedTuple):
    title: str
    ticks: Mapping[float, str] = _PERCENT
    is_log: bool = False

    def place(self, value: float) -> float:
        """From 0 at the first tick to 1 at the last."""
        values = min(self.ticks), max(self.ticks), value
        first, last, at = map(math.log, values) if self.is_log else values
        return min(1, max(0, (at - first) / (last - first))) if last > first else 0.5


class Dot(NamedTuple):
    """An estimate, which in a page leads to the episodes behind it."""

    x: float
    y: Estimate
    words: str
    link: str
    trials: int | None = None
    """The games or moves that it rests on."""


class Series(NamedTuple):
    label: str
    place: int
    dots: Sequence[Dot]
    line: Sequence[Vertex] = ()
    cloud: Sequence[Vertex] = ()
    crossing: Sequence[Vertex] = ()
    """The ends of the interval in which the line crosses one half."""


class Chart(NamedTuple):
    title: str
    across: Scale
    up: Scale
    series: Sequence[Series]
    guide: Sequence[Vertex] = ()
    """A dashed line to read the others against, between places on the scales."""
    gap: float = 0.01
    """How far apart the players' dots stand, so that none hides another."""

    def shift(self, series: Series) -> float:
        count = len(self.series)
        return (self.series.index(series) - (count - 1) / 2) * self.gap * min(1, 4 / count)


def list_link(**filters: object) -> str:
    """The address of the list of episodes, with these filters."""
    given = {name: terminal_text(value) for name, value in filters.items() if value is not None}
    return f"#episodes?{urlencode(given)}"


def ladder_charts(players: Sequence[StoredPlayer]) -> Iterator[Chart]:
    """For each ladder of a bench, the win rate at each level that was played, and its fit."""
    for name, own in _ladders(players).items():
        levels = range(1, own[0].scorecard()["top"] + 1)
        across = Scale("Level", {level: str(level) for level in levels})
        series = [_win_rates(player, name, levels) for player in own]
        yield Chart(name, across, Scale("Win rate"), series, _HALF, gap=0.004)


def _win_rates(player: StoredPlayer, name: str, levels: range) -> Series:
    card, dots = player.card["ladders"][name], []
    for row in card["by_level"]:
        level, wins, games = row["level"], row["wins"], row["games"]
        words = f"{player.label}, level {level}: won {wins} of {games}"
        link = list_link(player=player.label, game=name, level=level)
        dots.append(Dot(level, Estimate(wins / games), words, link, games))
    line = list(zip(levels, ladder_fit(card, len(levels)).curve(levels), strict=True))
    crossing = [(card[end], 0.5) for end in ("low", "high") if 1 <= card["mean"] <= len(levels)]
    return Series(player.label, player.place, dots, line, crossing=crossing)


def notepad_charts(players: Sequence[StoredPlayer]) -> Iterator[Chart]:
    """The level against the notepad's size, if the benches had several. Other modes stand last."""
    memories = {player: read_memory(player.scorecard()["memory"]) for player in players}
    modes = list(dict.fromkeys(memories.values()))
    places = {mode: mode.size for mode in modes if mode.notepad}
    if len(modes) < 2 or not places:
        return
    units, largest = " or ".join(sorted({mode.unit for mode in places})), max(places.values())
    ticks: dict[float, str] = {size: f"{size:,}" for size in places.values()}
    for step, mode in enumerate((mode for mode in modes if not mode.notepad), 1):
        places[mode] = largest * 3**step
        ticks[places[mode]] = str(mode)
    top = players[0].scorecard()["top"]
    levels: dict[float, str] = {level: str(level) for level in range(2, top + 1, 2)}
    up = Scale("Level", {0: "< 1", **levels, top + 1: f"> {top}"})
    labels = list(dict.fromkeys(player.label_without_memory for player in players))
    ladders = _ladders(players)
    has_mean = len(ladders) > 1 and all(p.card["ladders"].keys() == ladders.keys() for p in players)
    for name in (None, *ladders) if has_mean else ladders:
        dots = defaultdict(list)
        for player in sorted(players, key=lambda player: places[memories[player]]):
            if level := player.card["ladders"].get(name) if name else player.card["level"]:
                dot = _dot(player, places[memories[player]], level, "level", game=name)
                dots[player.label_without_memory].append(dot)
        series = [
            Series(label, labels.index(label), own, _through(d for d in own if d.x <= largest))
            for label, own in dots.items()
        ]
        if series:
            across = Scale(f"Notepad size in {units}", ticks, is_log=True)
            yield Chart(name or "Memory level", across, up, series)


def horizon_charts(players: Sequence[StoredPlayer]) -> Iterator[Chart]:
    """Recall at each band's median age, by kind, and against a mean episode's prompt tokens."""
    by_age, by_kind, by_tokens, up = [], [], [], Scale("Recall")
    for player in (player for player in players if player.card["recall"]):
        card, named = player.card, (player.label, player.place)
        dots = [
            _recall(player, own["age"], own, f"age {own['ages']}", f"band {own['band']}")
            for own in card["by_age"]
        ]
        by_age.append(Series(*named, dots, _through(dots)))
        kinds = card["by_kind"].items()
        dots = [_recall(player, [*KINDS].index(kind), own, kind, kind) for kind, own in kinds]
        by_kind.append(Series(*named, dots))
        if sent := (card["prompt_tokens"] or 0) / card["episodes"]:
            dot = _recall(player, sent, card["recall"], f"{sent:,.0f} tokens", None)
            by_tokens.append(Series(*named, [dot]))
    if by_age:
        oldest = max(dot.x for series in by_age for dot in series.dots)
        ages = [1000 * 2**power for power in range(math.ceil(math.log2(oldest / 1000)) + 1)]
        across = Scale("Age of the fact in tokens", {n: age_text(n) for n in ages}, is_log=True)
        yield Chart("Recall by age", across, up, by_age, _HALF)
        yield Chart("Recall by kind", _categories("Kind of order", KINDS), up, by_kind, gap=0.035)
    if logs := [math.log10(series.dots[0].x) for series in by_tokens]:
        counts = [10**power for power in range(int(min(logs)), int(max(logs)) + 2)]
        ticks = {n: f"{n // 10**6:,}M" if n >= 10**6 else age_text(n) for n in counts}
        across = Scale("Prompt tokens in a mean episode", ticks, is_log=True)
        yield Chart("Recall by tokens", across, up, by_tokens, gap=0)


def recall_chart(axis: Axis, curves: Mapping[StoredPlayer, Curve]) -> Chart:
    """In one game, the share of sound moves by age, by load or by overwrites."""
    points = sorted(point for curve in curves.values() for point in curve.points)
    labels, series = list(dict.fromkeys(point.label for point in points)), []
    for player, curve in curves.items():
        dots = []
        for point in curve.points:
            tag, counts = f"{axis} {point.label}", f"{point.sound} of {point.moves} moves"
            words = f"{player.label}, {tag}: {counts} were sound, {as_percent(point.share)}"
            link = list_link(player=player.label, game=curve.game, recall=tag)
            dots.append(Dot(labels.index(point.label), point.share, words, link, point.moves))
        series.append(Series(player.label, player.place, dots, _through(dots)))
    return Chart(f"By {axis}", _categories(AXES[axis], labels), Scale("Sound moves"), series)


def odds_chart(player: StoredPlayer, scenario: str, cloud: Sequence[Vertex]) -> Chart:
    """The chances that a player stated, against the true ones."""
    bins = defaultdict(list)
    for true, stated in sorted(cloud):
        bins[int(true * _ODDS_BINS)].append((true, stated))
    link, dots = list_link(player=player.label, entry=scenario), []
    for own in bins.values():
        true, stated = map(fmean, zip(*own, strict=True))
        words = f"{player.label}: {stated:.0%} stated for a true {true:.0%}, over {len(own)} cells"
        dots.append(Dot(true, Estimate(stated), words, link))
    series = Series(player.label, player.place, dots, _through(dots), cloud)
    scales = Scale(f"True odds in {scenario}"), Scale("Stated odds")
    return Chart(player.label, *scales, [series], [(0, 0), (1, 1)])


def _ladders(players: Sequence[StoredPlayer]) -> dict[str, list[StoredPlayer]]:
    """Those that have a level on each ladder."""
    names = dict.fromkeys(name for p in players for name, own in p.card["ladders"].items() if own)
    return {name: [p for p in players if p.card["ladders"].get(name)] for name in names}


def _dot(player: StoredPlayer, x: float, card: Card, what: str, **filters: object) -> Dot:
    estimate = Estimate(card["mean"], card["low"], card["high"])
    link = list_link(player=player.label, **filters)
    return Dot(x, estimate, f"{player.label}, {what} {card['text']}", link)


def _recall(player: StoredPlayer, x: float, card: Card, what: str, missed: str | None) -> Dot:
    return _dot(player, x, card, f"{what}: recall", missed=missed if card["mean"] < 1 else None)


def _through(dots: Iterable[Dot]) -> list[Vertex]:
    return [(dot.x, dot.y.mean) for dot in dots]


def _categories(title: str, labels: Iterable[str]) -> Scale:
    return Scale(title, dict(enumerate(labels)))
