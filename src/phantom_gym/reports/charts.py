"""The plots for page/charts.html: ladders, horizons, odds and recall. Axes run from 0 to 1."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from statistics import fmean
from typing import NamedTuple

from phantom_gym.core.drawing import Point
from phantom_gym.core.record import calls_of, rebuild
from phantom_gym.reports.catalogue import EpisodeRow, TableCell
from phantom_gym.reports.players import StoredPlayer
from phantom_gym.reports.run_group import RunGroup, episodes_to_plot, list_link, recall_tag
from phantom_gym.runs.intervals import Estimate, as_percent
from phantom_gym.runs.recall import AXES, Axis, Curve
from phantom_gym.runs.suites.horizon import KINDS
from phantom_gym.runs.suites.level_card import Card, ladder_fit

_MOST_ODDS_BOARDS = 200
_ODDS_BINS = 10
_HALF = ((0, 0.5), (1, 0.5))


class Marker(NamedTuple):
    """A figure that leads to the episodes behind it."""

    x: float
    share: Estimate
    trials: int | None
    """The games or moves that the share is of."""
    words: str
    link: str


class Series(NamedTuple):
    player: StoredPlayer
    marks: list[Marker]
    line: Sequence[Point]
    dots: Sequence[Point] = ()
    crossing: Estimate | None = None
    """Where the line crosses one half, with its interval."""


class Plot(NamedTuple):
    title: str
    across: str
    ticks: list[tuple[float, str]]
    series: list[Series]
    guide: Sequence[Point] = ()
    """A dashed line to read the others against."""
    gap: float = 3
    """How far apart the players' marks stand, so that none hides another."""


def ladder_chart(name: str, top: int, cards: Sequence[tuple[StoredPlayer, Card]]) -> Plot:
    """The win rate at each level that was played, and the fitted curve."""
    levels = range(1, top + 1)

    def across(level: float) -> float:
        return min(1.0, max(0.0, (level - 0.5) / top))

    def series(player: StoredPlayer, card: Card) -> Series:
        marks = [
            Marker(
                across(row["level"]),
                Estimate(row["wins"] / row["games"]),
                row["games"],
                f"{player.label}, level {row['level']}: won {row['wins']} of {row['games']}",
                list_link(player=player.label, game=name, level=row["level"]),
            )
            for row in card["by_level"]
        ]
        fit = ladder_fit(card, top)
        line = list(zip(map(across, levels), fit.curve(levels), strict=True))
        crossing = Estimate(*(across(level or 0) for level in fit.estimate))
        return Series(player, marks, line, (), crossing if 1 <= card["mean"] <= top else None)

    ticks = [(across(level), str(level)) for level in levels]
    return Plot(name, "Level", ticks, [series(*each) for each in cards], _HALF)


def horizon_charts(cards: Sequence[tuple[StoredPlayer, Card]]) -> list[Plot]:
    """Recall against age, by kind, and against the prompt tokens of a mean episode."""

    def marker(player: StoredPlayer, x: float, own: Card, what: str, missed: str | None) -> Marker:
        link = list_link(player=player.label, missed=missed if own["mean"] < 1 else None)
        share = Estimate(own["mean"], own["low"], own["high"])
        return Marker(x, share, None, f"{player.label}, {what}: recall {own['text']}", link)

    bands = sorted({band["band"] for _, card in cards for band in card["by_age"]})
    sent = {
        p: c["prompt_tokens"] / c["episodes"]
        for p, c in cards
        if c["recall"] and c["prompt_tokens"]
    }
    logs = [math.log10(count) for count in sent.values()] or [0]
    powers = range(math.floor(min(logs)), math.floor(max(logs)) + 2)
    ages = Plot(
        "By age", "Age of the order in tokens, from", _ticks([f"{b}k" for b in bands]), [], _HALF
    )
    kinds = Plot("By kind", "Kind of order", _ticks(list(KINDS)), [], gap=9)
    costs = Plot(
        "By tokens",
        "Prompt tokens in a mean episode",
        _ticks([_round_number(10**p) for p in powers]),
        [],
        gap=0,
    )
    for player, card in cards:
        marks = [
            marker(
                player,
                ages.ticks[bands.index(own["band"])][0],
                own,
                f"age {own['ages']}",
                f"band {own['band']}",
            )
            for own in card["by_age"]
        ]
        ages.series.append(Series(player, marks, [(mark.x, mark.share.mean) for mark in marks]))
        by_kind = card["by_kind"]
        marks = [marker(player, x, by_kind[k], k, k) for x, k in kinds.ticks if k in by_kind]
        kinds.series.append(Series(player, marks, ()))
        if count := sent.get(player):
            x = (math.log10(count) - powers[0] + 0.5) / len(powers)
            costs.series.append(
                Series(
                    player, [marker(player, x, card["recall"], f"{count:,.0f} tokens", None)], ()
                )
            )
    return [plot for plot in (ages, kinds, costs) if any(own.marks for own in plot.series)]


def _ticks(labels: Sequence[str]) -> list[tuple[float, str]]:
    return [((place + 0.5) / len(labels), label) for place, label in enumerate(labels)]


def _round_number(count: float) -> str:
    return f"{count / 1e6:,.0f}M" if count >= 1e6 else f"{count / 1e3:g}k"


def recall_charts(group: RunGroup) -> dict[str, list[Plot]]:
    """For each game, the share of sound moves by age, by load and by overwrites."""
    curves: dict[str, dict[Axis, list[tuple[StoredPlayer, Curve]]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for player, curve in group.recall.curves:
        curves[curve.game][curve.axis].append((player, curve))
    return {game: [_recall_chart(*each) for each in axes.items()] for game, axes in curves.items()}


def _recall_chart(axis: Axis, curves: Sequence[tuple[StoredPlayer, Curve]]) -> Plot:
    labels = dict(sorted((p.least, p.label) for _, curve in curves for p in curve.points))
    ticks = _ticks(list(labels.values()))
    across = {least: x for least, (x, _) in zip(labels, ticks, strict=True)}
    series = []
    for player, curve in curves:
        marks = [
            Marker(
                across[point.least],
                point.share,
                point.moves,
                f"{player.label}, {axis} {point.label}: {point.sound} of {point.moves} moves were "
                f"sound, {as_percent(point.share)}",
                list_link(player=player.label, game=curve.game, recall=recall_tag(curve, point)[1]),
            )
            for point in curve.points
        ]
        series.append(Series(player, marks, [(mark.x, mark.share.mean) for mark in marks]))
    return Plot(f"By {axis}", AXES[axis], ticks, series)


def odds_charts(group: RunGroup) -> list[Plot]:
    """For each player of a game that asks for chances, those it stated against the true ones."""
    cells = {
        cell: argument
        for player in group.game_players
        for cell in group.cells[player]
        if (argument := _chances_argument(group.first_of(cell)))
    }
    limit, truths = (
        min(_MOST_ODDS_BOARDS, episodes_to_plot(list(cells))),
        dict[bytes, list[float]](),
    )

    def pairs(cell: TableCell) -> Iterator[Point]:
        for listing in islice(group.catalogue.episodes(cell, "NOT failed"), limit):
            record, board = listing.record(), listing.digest.board_hash
            stated = [c for c in calls_of(record) if c["tool"] and "error" not in c["result"]]
            if stated:
                if board not in truths:
                    episode = rebuild(record)
                    best = episode.game.best_action(episode.game.knowledge(episode.view()))
                    truths[board] = best.arguments[cells[cell]]
                yield from zip(truths[board], stated[0]["arguments"][cells[cell]], strict=True)

    return [
        _odds_chart(group.player_of(cell), cell, dots) for cell in cells if (dots := [*pairs(cell)])
    ]


def _chances_argument(listing: EpisodeRow) -> str | None:
    """The argument in which this episode's game takes a list of chances, if it does."""
    try:
        episode = rebuild(listing.record())
        controls = episode.game.controls(episode.view())
    except Exception:  # A game that is missing or faulty must not cost the other figures.
        return None
    composer = controls.composer if controls else None
    return composer.argument if composer and composer.kind == "chances" else None


def _odds_chart(player: StoredPlayer, cell: TableCell, dots: Sequence[Point]) -> Plot:
    bins = defaultdict(list)
    for true, stated in sorted(dots):
        bins[int(true * _ODDS_BINS)].append((true, stated))
    link, marks = list_link(player=player.label, entry=cell.scenario), []
    for own in bins.values():
        true, stated = map(fmean, zip(*own, strict=True))
        words = f"{player.label}: {stated:.0%} stated for a true {true:.0%}, over {len(own)} cells"
        marks.append(Marker(true, Estimate(stated), None, words, link))
    series = Series(player, marks, [(mark.x, mark.share.mean) for mark in marks], dots)
    ticks = [(quarter / 4, f"{quarter / 4:.0%}") for quarter in range(5)]
    return Plot(player.label, f"True odds in {cell.scenario}", ticks, [series], [(0, 0), (1, 1)])
