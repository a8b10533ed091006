"""The figures of a page, from the scorecard to the settings, for page/overview.html."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from phantom_gym.judging.causes import CAUSES
from phantom_gym.reports.catalogue import Cell, IndexedRun, Listing
from phantom_gym.reports.charts import Chart, ladder_chart, odds_charts, recall_charts
from phantom_gym.reports.comparison import Difference, paired_difference
from phantom_gym.reports.contenders import differences, uneven_boards
from phantom_gym.reports.run_group import RunGroup, Side
from phantom_gym.runs.diagnoses import CauseShare, cause_shares
from phantom_gym.runs.digest import episode_key
from phantom_gym.runs.piecewise import Piece, joined, pieces_of
from phantom_gym.runs.statistics import Summary
from phantom_gym.runs.suites.level_card import Card
from phantom_gym.runs.suites.scorecard import Scorecard


class Standing(NamedTuple):
    side: Side
    summary: Summary
    cells: dict[Cell, Summary]
    shared: Summary | None = None
    """On the boards that were scored for every player, if they were not the same for all."""


class HeatCell(NamedTuple):
    cell: Cell
    side: Side
    summary: Summary
    costliest: Listing


class HeatMap(NamedTuple):
    corner: str
    columns: list[str]
    rows: dict[str, list[HeatCell | None]]


class Bench(NamedTuple):
    card: Scorecard
    players: list[tuple[Side, Card]]


class Causes(NamedTuple):
    """One player's diagnosed mistakes: each cause that occurs, and the episode of its example."""

    side: Side
    shares: list[tuple[CauseShare, Listing]]


def standings(group: RunGroup) -> list[Standing]:
    """Each player's figures on all of its boards."""
    found = []
    for side in group.sides:
        pieces = {cell: _pieces(group, [cell]) for cell in side.cells}
        games = group.outlines[side.run].open_games
        unrecorded = [game.usage for key, game in games.items() if key[0] == side.player]
        total = joined([piece for own in pieces.values() for piece in own], unrecorded)
        found.append(Standing(side, total, {cell: joined(own) for cell, own in pieces.items()}))
    return found


def benches(group: RunGroup) -> list[Bench]:
    found = []
    for run in group.runs:
        if group.outlines[run].is_bench:
            card, sides = run.whole().scorecard(), _sides_of(group, run)
            players = [(sides[p["player"]], p) for p in card["players"] if p["player"] in sides]
            found.append(Bench(card, players))
    return found


def diagnosed_causes(group: RunGroup) -> list[Causes]:
    found = []
    for run in group.runs:
        own = (
            each for id_, all_ in group.diagnoses.items() if id_.startswith(run.id) for each in all_
        )
        by_player = cause_shares(own)
        for player, side in _sides_of(group, run).items():
            shares = [
                (share, listing)
                for share in by_player.get(player, ())
                if share.example
                and (listing := group.catalogue.find(run.episode_id(episode_key(share.example))))
            ]
            found += [Causes(side, shares)] if shares else []
    return found


def overview(group: RunGroup) -> dict[str, Any]:
    """All that the template needs."""
    everyone, cards = standings(group), benches(group)
    ranked, warning = ranking(group, everyone)
    cells = [cell for side in group.sides for cell in side.cells]
    return {
        "group": group,
        "total": sum(map(len, group.runs)),
        "open_games": sum(len(outline.open_games) for outline in group.outlines.values()),
        "scenarios": {cell.family for cell in cells},
        "one_game": len({cell.sample.digest.game for cell in cells}) == 1,
        "benches": cards,
        "ladders": _ladder_charts(cards),
        "odds": odds_charts(group),
        "diagnosed": diagnosed_causes(group),
        "everyone": everyone,
        "ranked": ranked,
        "warning": warning,
        "differences": differences([side.conditions for side in group.sides]),
        "pairs": list(_namesakes(group, [standing.side for standing in ranked])),
        "heat_maps": _heat_maps(group, everyone),
        "failures": _failures(group),
        "recall": recall_charts(group),
    }


def _sides_of(group: RunGroup, run: IndexedRun) -> dict[str, Side]:
    return {side.player: side for side in group.sides if side.run is run}


def _pieces(group: RunGroup, cells: Sequence[Cell], clause: str = "1") -> list[Piece]:
    return [
        piece
        for cell in cells
        for piece in pieces_of(each.digest for each in group.catalogue.episodes(cell, clause))
    ]


def ranking(group: RunGroup, everyone: Sequence[Standing]) -> tuple[list[Standing], str]:
    """The best first, on the shared boards if their own differ, with a warning in that case."""
    # A bench plays each player at its own levels, so a mean score would rank nothing.
    players = [standing for standing in everyone if "bench" not in standing.side.run.description]
    scored, warning = [standing for standing in players if standing.summary.boards], ""
    if len(scored) > 1:
        clause, count = group.catalogue.shared_boards([standing.side.cells for standing in scored])
        if any(standing.summary.boards != count for standing in scored):
            warning = uneven_boards(any(standing.summary.errors for standing in scored), count)
            shared = [_pieces(group, standing.side.cells, clause) for standing in players]
            players = [
                standing._replace(shared=joined(own) if own else None)
                for standing, own in zip(players, shared, strict=True)
            ]

    def rank(standing: Standing) -> float:
        score = (standing.shared or standing.summary).score
        return -score.mean if score else 1

    return sorted(players, key=rank), warning


def _namesakes(group: RunGroup, sides: Sequence[Side]) -> Iterator[tuple[Side, Side, Difference]]:
    """Each player against itself in another run."""
    for first, second in itertools.combinations(sides, 2):
        if first.player == second.player:
            ours, theirs = (
                [each.digest for cell in side.cells for each in group.catalogue.episodes(cell)]
                for side in (first, second)
            )
            yield first, second, paired_difference(ours, theirs)


def _ladder_charts(cards: Sequence[Bench]) -> list[Chart]:
    ladders: dict[tuple[str, int], list[tuple[Side, Card]]] = defaultdict(list)
    for bench in cards:
        for side, player in bench.players:
            for name, ladder in player["ladders"].items():
                if ladder is not None:
                    ladders[name, bench.card["top"]].append((side, ladder))
    return [ladder_chart(name, top, own) for (name, top), own in ladders.items()]


def _heat_maps(group: RunGroup, everyone: Sequence[Standing]) -> list[HeatMap]:
    """Players by levels for each ladder that was played at several, and scenarios by players."""
    families: dict[str, list[HeatCell]] = defaultdict(list)
    for side, _, cells, _ in everyone:
        for cell, summary in cells.items():
            heat = HeatCell(cell, side, summary, group.catalogue.costliest(cell))
            families[cell.family].append(heat)
    maps, scenarios = [], defaultdict[str, dict[str, HeatCell]](dict)
    cells_played = (heat.cell for own in families.values() for heat in own)
    levels = sorted({cell.level or 0 for cell in cells_played if cell.family != cell.scenario})
    for family, own in families.items():
        if len({heat.cell.scenario for heat in own}) == 1 or any(
            heat.cell.scenario == family for heat in own
        ):
            for heat in own:
                scenarios[heat.cell.scenario][heat.side.label] = heat
            continue
        places = {(heat.side.label, heat.cell.level): heat for heat in own}
        rows = {label: [places.get((label, level)) for level in levels] for label, _ in places}
        maps.append(HeatMap(f"{family}, by level", list(map(str, levels)), rows))
    labels = [side.label for side in group.sides]
    rows = {name: [row.get(label) for label in labels] for name, row in scenarios.items()}
    return [*maps, HeatMap("Scenario", labels, rows)] if rows else maps


def _failures(group: RunGroup) -> dict[str, list[int]]:
    """For each cause, how many episodes it cost each player."""
    tags = [sum((cell.tags for cell in side.cells), Counter()) for side in group.sides]
    counts = {cause: [own["cause", cause] for own in tags] for cause in CAUSES}
    return {cause: row for cause, row in counts.items() if any(row)}
