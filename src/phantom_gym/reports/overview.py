"""The figures of a page, from the scorecard to the settings, for page/overview.html."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from phantom_gym.judging.causes import CAUSES
from phantom_gym.reports.catalogue import EpisodeRow, TableCell
from phantom_gym.reports.charts import (
    Plot,
    horizon_charts,
    ladder_chart,
    odds_charts,
    recall_charts,
)
from phantom_gym.reports.comparison import Difference, paired_difference
from phantom_gym.reports.players import StoredPlayer, differences, has_private_boards, uneven_boards
from phantom_gym.reports.run_group import RunGroup
from phantom_gym.runs.diagnoses import CauseShare, Diagnosis, cause_shares, worked_example
from phantom_gym.runs.digest import episode_key
from phantom_gym.runs.losses import LOSERS, story
from phantom_gym.runs.statistics import Summary, SummaryTally
from phantom_gym.runs.suites import HORIZON_1, PHANTOM_1
from phantom_gym.runs.suites.level_card import Card
from phantom_gym.runs.suites.scorecard import Scorecard
from phantom_gym.runs.suites.suite import Suite


class Standing(NamedTuple):
    player: StoredPlayer
    summary: Summary
    cells: dict[TableCell, Summary]
    shared: Summary | None = None
    """On the boards that were scored for every player, if they were not the same for all."""


class HeatCell(NamedTuple):
    cell: TableCell
    player: StoredPlayer
    summary: Summary
    costliest: EpisodeRow


class HeatMap(NamedTuple):
    corner: str
    columns: list[str]
    rows: dict[str, list[HeatCell | None]]


class RunCard(NamedTuple):
    card: Scorecard
    players: list[tuple[StoredPlayer, Card]]


class Causes(NamedTuple):
    """One player's diagnosed mistakes: each cause that occurs, and the episode of its example."""

    player: StoredPlayer
    shares: list[tuple[CauseShare, EpisodeRow]]


class LostFacts(NamedTuple):
    """The facts that one part of a player's memory lost, with an example."""

    by: str
    meaning: str
    times: int
    listing: EpisodeRow
    turn: int | None
    story: str


def standings(group: RunGroup) -> list[Standing]:
    """Each player's figures on all of its boards."""
    return [_standing(group, player) for player in group.players]


def _standing(group: RunGroup, player: StoredPlayer, clause: str = "1") -> Standing:
    """It holds one board's episodes at a time. `clause` picks some of them."""
    total, cells, kind = SummaryTally(), {}, player.stored.get("kind")
    total.usages += (
        game.usage for key, game in player.run.open_games.items() if player.played(key)
    )
    for cell in group.cells[player]:
        own, episodes = SummaryTally(), (e.digest for e in group.catalogue.episodes(cell, clause))
        for _, rollouts in itertools.groupby(episodes, key=lambda episode: episode.board):
            own.add_board(board := list(rollouts))
            total.add_board(board)
        cells[cell] = own.summary(player.name, cell.scenario)
    return Standing(player, total.summary(player.name, None, kind), cells)


def scorecards(group: RunGroup, suite: Suite) -> list[RunCard]:
    found = []
    for run, outline in group.outlines.items():
        if outline.suite is suite:
            card = run.whole().scorecard()
            found.append(
                RunCard(card, [(p, p.card_in(card)) for p in group.players if p.run is outline])
            )
    return found


def diagnosed_causes(group: RunGroup) -> list[Causes]:
    own: dict[StoredPlayer, list[Diagnosis]] = {player: [] for player in group.players}
    listings = {}
    for listing in filter(None, map(group.catalogue.find, group.diagnoses)):
        player = group.player_of(listing.cell)
        own[player] += group.diagnoses[listing.id]
        listings[player, listing.digest.key] = listing
    return [
        Causes(player, [(s, listings[player, episode_key(s.example)]) for s in shares if s.example])
        for player, diagnoses in own.items()
        for shares in cause_shares(diagnoses).values()
    ]


def lost_facts(group: RunGroup) -> dict[StoredPlayer, list[LostFacts]]:
    found: dict[StoredPlayer, dict[str, LostFacts]] = defaultdict(dict)
    for listing in filter(None, map(group.catalogue.find, group.causes)):
        player = group.player_of(listing.cell)
        traced = [(x["lost_by"], x["turn"], story(x)) for x in group.losses.get(listing.id, ())]
        diagnosed = group.diagnoses.get(listing.id, ())
        traced += (
            (d["lost_by"], d["turn"], worked_example(d)) for d in diagnosed if d.get("lost_by")
        )
        for by, turn, words in traced:
            # A report's very words would give a private board away.
            words = "" if has_private_boards(player.run.description) else words
            first = LostFacts(by or "untraced", LOSERS[by], 0, listing, turn, words)
            own = found[player].setdefault(first.by, first)
            found[player][own.by] = own._replace(times=own.times + 1)
    return {player: sorted(own.values(), key=lambda x: -x.times) for player, own in found.items()}


def overview(group: RunGroup) -> dict[str, Any]:
    """All that the template needs."""
    everyone = [_standing(group, player) for player in group.game_players]
    cards, horizons = scorecards(group, PHANTOM_1), scorecards(group, HORIZON_1)
    ranked, warning = ranking(group, everyone)
    cells = [cell for player in group.players for cell in group.cells[player]]
    return {
        "group": group,
        "total": sum(map(len, group.runs)),
        "open_games": sum(len(outline.open_games) for outline in group.outlines.values()),
        "scenarios": {cell.family for cell in cells},
        "one_game": len({cell.sample.digest.game for cell in cells}) == 1,
        "benches": cards,
        "ladders": _ladder_charts(cards),
        "horizons": horizons,
        "horizon_charts": horizon_charts([own for card in horizons for own in card.players]),
        "lost": lost_facts(group),
        "odds": odds_charts(group),
        "diagnosed": diagnosed_causes(group),
        "everyone": everyone,
        "ranked": ranked,
        "warning": warning,
        "differences": differences(group.players),
        "pairs": list(_namesakes(group, [standing.player for standing in ranked])),
        "heat_maps": _heat_maps(group, everyone),
        "failures": _failures(group),
        "recall": recall_charts(group),
    }


def ranking(group: RunGroup, everyone: Sequence[Standing]) -> tuple[list[Standing], str]:
    """The best first, on the shared boards if their own differ, with a warning in that case."""
    # A bench plays each player at its own levels, so a mean score would rank nothing.
    players = [standing for standing in everyone if "bench" not in standing.player.run.description]
    scored, warning = [standing for standing in players if standing.summary.boards], ""
    if len(scored) > 1:
        clause, count = group.catalogue.shared_boards(
            [group.cells[standing.player] for standing in scored]
        )
        if any(standing.summary.boards != count for standing in scored):
            warning = uneven_boards(any(standing.summary.errors for standing in scored), count)
            shared = [_standing(group, standing.player, clause).summary for standing in players]
            players = [
                standing._replace(shared=own if own.boards else None)
                for standing, own in zip(players, shared, strict=True)
            ]

    def rank(standing: Standing) -> float:
        score = (standing.shared or standing.summary).score
        return -score.mean if score else 1

    return sorted(players, key=rank), warning


def _namesakes(
    group: RunGroup, players: Sequence[StoredPlayer]
) -> Iterator[tuple[StoredPlayer, StoredPlayer, Difference]]:
    """Each player against itself in another run, or with another memory."""
    for first, second in itertools.combinations(players, 2):
        if first.name == second.name:
            ours, theirs = (
                [
                    each.digest
                    for cell in group.cells[player]
                    for each in group.catalogue.episodes(cell)
                ]
                for player in (first, second)
            )
            yield first, second, paired_difference(ours, theirs)


def _ladder_charts(cards: Sequence[RunCard]) -> list[Plot]:
    ladders: dict[tuple[str, int], list[tuple[StoredPlayer, Card]]] = defaultdict(list)
    for bench in cards:
        for player, card in bench.players:
            for name, ladder in card["ladders"].items():
                if ladder is not None:
                    ladders[name, bench.card["top"]].append((player, ladder))
    return [ladder_chart(name, top, own) for (name, top), own in ladders.items()]


def _heat_maps(group: RunGroup, everyone: Sequence[Standing]) -> list[HeatMap]:
    """Players by levels for each ladder that was played at several, and scenarios by players."""
    families: dict[str, list[HeatCell]] = defaultdict(list)
    for player, _, cells, _ in everyone:
        for cell, summary in cells.items():
            heat = HeatCell(cell, player, summary, group.catalogue.costliest(cell))
            families[cell.family].append(heat)
    maps, scenarios = [], defaultdict[str, dict[str, HeatCell]](dict)
    cells_played = (heat.cell for own in families.values() for heat in own)
    levels = sorted({cell.level or 0 for cell in cells_played if cell.family != cell.scenario})
    for family, own in families.items():
        if len({heat.cell.scenario for heat in own}) == 1 or any(
            heat.cell.scenario == family for heat in own
        ):
            for heat in own:
                scenarios[heat.cell.scenario][heat.player.label] = heat
            continue
        places = {(heat.player.label, heat.cell.level): heat for heat in own}
        rows = {label: [places.get((label, level)) for level in levels] for label, _ in places}
        maps.append(HeatMap(f"{family}, by level", list(map(str, levels)), rows))
    labels = [player.label for player in group.game_players]
    rows = {name: [row.get(label) for label in labels] for name, row in scenarios.items()}
    return [*maps, HeatMap("Scenario", labels, rows)] if rows else maps


def _failures(group: RunGroup) -> dict[str, list[int]]:
    """For each cause, how many episodes it cost each player."""
    tags = [
        sum((cell.tags for cell in group.cells[player]), Counter()) for player in group.game_players
    ]
    counts = {cause: [own["cause", cause] for own in tags] for cause in CAUSES}
    return {cause: row for cause, row in counts.items() if any(row)}
