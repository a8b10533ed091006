"""The figures of a page, from the scorecard to the settings, and the templates that show them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from importlib.resources import files
from itertools import combinations, groupby, islice, product, starmap
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from phantom_gym import __version__
from phantom_gym.core.record import calls_of, rebuild
from phantom_gym.core.text import terminal_text
from phantom_gym.core.verdicts import COLOURS, MISTAKES, VERDICTS
from phantom_gym.judging.causes import CAUSES
from phantom_gym.reports import charts, run_group
from phantom_gym.reports.catalogue import EpisodeRow, IndexedRun, TableCell
from phantom_gym.reports.comparison import Difference, paired_difference, uneven_boards
from phantom_gym.reports.players import StoredPlayer, differences, setting_text
from phantom_gym.reports.run_group import RunGroup, episodes_to_plot
from phantom_gym.reports.transcript import BETTER, PLAYED, loser
from phantom_gym.runs import diagnoses, losses
from phantom_gym.runs.statistics import Summary, SummaryTally
from phantom_gym.runs.suites import HORIZON_1, PHANTOM_1, horizon, level_card, scorecard
from phantom_gym.runs.tables import spending, tokens

_STYLES = ("base", "overview", "transcript")
_SCRIPTS = ("dom", "sources", "memory", "transcript", "episode", "episodes", "main")
_MOST_ODDS_BOARDS = 200


class Standing(NamedTuple):
    player: StoredPlayer
    summary: Summary
    cells: dict[TableCell, Summary]
    shared: Summary | None = None
    """On the boards that were scored for every player, if they were not the same for all."""


_Findings = dict[StoredPlayer, list[tuple[EpisodeRow, Any]]]
_HeatMap = tuple[str, list[str], dict[str, list[tuple[TableCell, Summary] | None]]]
"""The corner's heading, the columns' headings, and the rows by theirs."""


def overview(group: RunGroup) -> dict[str, Any]:
    """All that overview.html needs."""
    table = standings(group, group.game_players)
    benches = [player for player in group.players if player.run.is_bench]
    horizons = [player for player in group.players if player.run.suite is HORIZON_1]
    tags = [sum((cell.tags for cell in group.cells[p]), Counter()) for p in group.game_players]
    failures = {cause: [own["cause", cause] for own in tags] for cause in CAUSES}
    findings: _Findings = defaultdict(list)
    for listing in filter(None, map(group.catalogue.find, group.findings)):
        findings[group.player_of[listing.cell]] += (
            (listing, f) for f in group.findings[listing.id]
        )
    curves, _, is_sample = group.recall
    return {
        **table,
        "group": group,
        "total": sum(map(len, group.runs)),
        "open_games": sum(len(opened.open_games) for opened in group.runs.values()),
        "scenarios": {cell.family for cell in group.player_of},
        "one_game": len({cell.sample.game for cell in group.player_of}) == 1,
        "benches": [[*own] for _, own in groupby(benches, lambda player: player.run)],
        "notepads": [*charts.notepad_charts(benches)],
        "ladders": [*charts.ladder_charts(benches)],
        "horizons": [[*own] for _, own in groupby(horizons, lambda player: player.run)],
        "horizon_charts": [*charts.horizon_charts(horizons)],
        "lost": _lost_facts(findings),
        "odds": [*_odds_charts(group)],
        "diagnosed": _diagnosed(findings),
        "differences": differences(group.players),
        "pairs": [*_namesakes(group, [own.player for own in table["ranked"]])],
        "heat_maps": [*_heat_maps(table["everyone"])],
        "failures": {cause: row for cause, row in failures.items() if any(row)},
        "recall": {game: [*starmap(charts.recall_chart, curves[game].items())] for game in curves},
        "recall_is_sample": is_sample,
    }


def standings(group: RunGroup, players: Sequence[StoredPlayer]) -> dict[str, Any]:
    """Their figures, and the best first: on the shared boards, with a warning, if theirs differ."""
    everyone = [_standing(group, player) for player in players]
    # A bench plays each player at its own levels, so a mean score would rank nothing.
    ranked, warning = [own for own in everyone if not own.player.run.suite], ""
    if len(scored := [own for own in ranked if own.summary.boards]) > 1:
        clause, count = group.catalogue.shared_boards(group.cells[own.player] for own in scored)
        if any(own.summary.boards != count for own in scored):
            warning = uneven_boards(any(own.summary.errors for own in scored), count)
            for place, own in enumerate(ranked):
                if (shared := _standing(group, own.player, clause).summary).boards:
                    ranked[place] = own._replace(shared=shared)
    ranked.sort(key=lambda own: -score.mean if (score := (own.shared or own.summary).score) else 1)
    unfinished = [run.key for run in group.runs if _is_unfinished(group, run)]
    return {"everyone": everyone, "ranked": ranked, "warning": warning, "unfinished": unfinished}


def _standing(group: RunGroup, player: StoredPlayer, clause: str = "1") -> Standing:
    """It holds one board's episodes at a time. `clause` picks some of them."""
    total, cells, open_games = SummaryTally(), {}, player.run.open_games
    total.usages += (game.usage for key, game in open_games.items() if player.played(key))
    for cell in group.cells[player]:
        own, episodes = SummaryTally(), (each.digest for each in cell.episodes(clause))
        for _, rollouts in groupby(episodes, key=lambda episode: episode.board):
            own.add_board(board := list(rollouts))
            total.add_board(board)
        cells[cell] = own.summary(player.name, cell.scenario)
    return Standing(player, total.summary(player.name, None, player.stored.get("kind")), cells)


def _is_unfinished(group: RunGroup, run: IndexedRun) -> bool:
    """Whether its last start has episodes left to play. A person's games have no such plan."""
    if "bench" in (about := run.description):
        card = next((p.scorecard() for p in group.players if p.run_name == run.key), None)
        return card is None or not all(player["finished"] for player in card["players"])
    start = about.get("starts", [about.get("settings", {}) | about])[-1]
    wanted = start.get("n", 0) * start.get("rollouts", 1)
    return any(
        getattr(run.cells.get((player, label)), "count", 0) < wanted
        for player, label in product(start.get("players", ()), start.get("scenarios", ()))
        if player != "human" and player in about["scenarios"][label].get("players", [player])
    )


def _namesakes(
    group: RunGroup, players: Sequence[StoredPlayer]
) -> Iterator[tuple[StoredPlayer, StoredPlayer, Difference]]:
    """Each player against itself in another run, or with another memory."""
    for pair in combinations(players, 2):
        if pair[0].name == pair[1].name:
            episodes = ([e.digest for c in group.cells[p] for e in c.episodes()] for p in pair)
            yield *pair, paired_difference(*episodes)


def _diagnosed(findings: _Findings) -> _Findings:
    """Each cause among a player's diagnosed mistakes, with the episode of its example."""
    found: _Findings = defaultdict(list)
    for player, own in findings.items():
        for share in diagnoses.cause_shares(f for _, f in own if f["cause"]).get(player.name, ()):
            found[player] += [(listing, share) for listing, f in own if f is share.example]
    return found


def _lost_facts(findings: _Findings) -> dict[StoredPlayer, list[tuple[str, int, EpisodeRow, Any]]]:
    """What lost a player's facts, the worst first: how many, and the first of them."""
    found = defaultdict(list)
    for player, own in findings.items():
        for by, count in Counter(filter(None, (loser(f) for _, f in own))).most_common():
            found[player].append((by, count, *next(each for each in own if loser(each[1]) == by)))
    return found


def _odds_charts(group: RunGroup) -> Iterator[charts.Chart]:
    """For each player of a game that asks for chances."""
    arguments = {}
    for cell in (cell for player in group.game_players for cell in group.cells[player]):
        with suppress(Exception):  # A missing or faulty game must not cost the other figures.
            episode = rebuild(next(cell.episodes()).record())
            controls = episode.game.controls(episode.view())
            if controls and controls.composer and controls.composer.kind == "chances":
                arguments[cell] = controls.composer.argument
    limit, truths = min(_MOST_ODDS_BOARDS, episodes_to_plot([*arguments])), {}
    for cell, argument in arguments.items():
        cloud: list[tuple[float, float]] = []
        for listing in islice(cell.episodes("NOT failed"), limit):
            record, board = listing.record(), listing.digest.board_hash
            if stated := [c for c in calls_of(record) if c["tool"] and "error" not in c["result"]]:
                if board not in truths:
                    episode = rebuild(record)
                    truths[board] = episode.game.best_action(episode.game.knowledge(episode.view()))
                true = truths[board].arguments[argument]
                cloud += zip(true, stated[0]["arguments"][argument], strict=True)
        if cloud:
            yield charts.odds_chart(group.player_of[cell], cell.scenario, cloud)


def _heat_maps(everyone: Sequence[Standing]) -> Iterator[_HeatMap]:
    """Players by levels for each ladder that was played at several, and scenarios by players."""
    heat = {(p.label, c.scenario): (c, s) for p, _, cells, _ in everyone for c, s in cells.items()}
    cells, labels = [cell for cell, _ in heat.values()], [own.player.label for own in everyone]
    levels = sorted({cell.sample.level or 0 for cell in cells if cell.family != cell.scenario})
    rows: dict[str, list[Any]] = {}
    for family in dict.fromkeys(cell.family for cell in cells):
        scenarios = dict.fromkeys(cell.scenario for cell in cells if cell.family == family)
        if len(scenarios) == 1 or family in scenarios:
            rows |= {name: [heat.get((label, name)) for label in labels] for name in scenarios}
        else:
            own = {label: [heat.get((label, f"{family}@{n}")) for n in levels] for label in labels}
            played = {label: row for label, row in own.items() if any(row)}
            yield f"{family}, by level", list(map(str, levels)), played
    if rows:
        yield "Scenario", labels, rows


def render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(values)


@cache
def style() -> str:
    tones = COLOURS | {cause: traits.colour for cause, traits in diagnoses.CAUSES.items()}
    rules = [_asset(f"{name}.css") for name in _STYLES]
    for kind, colours in (("tone", tones.items()), ("series", enumerate(charts.COLOURS))):
        rules += (f'[data-{kind}="{name}"] {{ --tone: {colour}; }}' for name, colour in colours)
    return "\n".join([*rules, f":root {{ --played: {PLAYED}; --better: {BETTER}; }}"])


@cache
def script() -> str:
    return "\n".join(['"use strict";', *(_asset(f"{name}.js") for name in _SCRIPTS)])


def _asset(name: str) -> str:
    return (files(__package__) / "page" / name).read_text(encoding="utf-8")


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader(__package__, "page"),
        autoescape=True,
        undefined=StrictUndefined,
        # It spells out control codes in what a template prints. Markup is a subclass, and stays.
        finalize=lambda value: terminal_text(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(
        version=__version__,
        mistakes={verdict: VERDICTS[verdict].meaning for verdict in MISTAKES},
        causes=CAUSES,
        diagnoses=diagnoses,
        losses=losses,
        words=level_card,
        scorecard=scorecard,
        ladder_suite=PHANTOM_1,
        horizon_suite=HORIZON_1,
        horizon=horizon,
        list_link=charts.list_link,
        setting_text=setting_text,
        spending=spending,
        tokens=tokens,
        lists=run_group,
    )
    return templates
