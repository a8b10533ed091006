"""The figures of a page, from the scorecard to the settings, and the templates that show them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from importlib.resources import files
from itertools import combinations, groupby, islice
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from phantom_gym import __version__
from phantom_gym.core.record import calls_of, rebuild
from phantom_gym.core.text import terminal_text
from phantom_gym.core.verdicts import COLOURS, MISTAKES, VERDICTS
from phantom_gym.judging.causes import CAUSES
from phantom_gym.reports import charts, run_group
from phantom_gym.reports.catalogue import IndexedRun, Listing, TableCell
from phantom_gym.reports.comparison import Difference, paired_difference, uneven_boards
from phantom_gym.reports.players import StoredPlayer, differences, setting_text
from phantom_gym.reports.run_group import RunGroup, episodes_to_plot
from phantom_gym.reports.transcript import BETTER, PLAYED
from phantom_gym.runs import diagnoses
from phantom_gym.runs.digest import episode_key
from phantom_gym.runs.losses import LOSERS, story
from phantom_gym.runs.run import Run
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


class Example(NamedTuple):
    """One turn that shows a cause, or a way of losing a fact."""

    listing: Listing
    turn: int | None
    story: str


_HeatMap = tuple[str, list[str], dict[str, list[tuple[TableCell, Summary] | None]]]
"""The corner's heading, the columns' headings, and the rows by theirs."""


def overview(group: RunGroup) -> dict[str, Any]:
    """All that overview.html needs."""
    everyone = [standing(group, player) for player in group.game_players]
    ranked, warning = ranking(group, everyone)
    benches = [player for player in group.players if player.run.is_bench]
    horizons = [player for player in group.players if player.run.suite is HORIZON_1]
    tags = [sum((cell.tags for cell in own.cells), Counter()) for own in everyone]
    failures = {cause: [own["cause", cause] for own in tags] for cause in CAUSES}
    curves, _, is_sample = group.recall
    return {
        "group": group,
        "total": sum(map(len, group.runs)),
        "open_games": sum(len(opened.open_games) for opened in group.runs.values()),
        "unfinished": [run.key for run in group.runs if is_unfinished(run, group.runs[run])],
        "scenarios": {cell.family for cell in group.player_of},
        "one_game": len({cell.sample.game for cell in group.player_of}) == 1,
        "benches": [[*own] for _, own in groupby(benches, lambda player: player.run)],
        "notepads": [*charts.notepad_charts(benches)],
        "ladders": [*charts.ladder_charts(benches)],
        "horizons": [[*own] for _, own in groupby(horizons, lambda player: player.run)],
        "horizon_charts": [*charts.horizon_charts(horizons)],
        "lost": _lost_facts(group),
        "odds": [*_odds_charts(group)],
        "diagnosed": _diagnosed(group),
        "everyone": everyone,
        "ranked": ranked,
        "warning": warning,
        "differences": differences(group.players),
        "pairs": [*_namesakes(group, [own.player for own in ranked])],
        "heat_maps": [*_heat_maps(everyone)],
        "failures": {cause: row for cause, row in failures.items() if any(row)},
        "recall": {
            game: [charts.recall_chart(*each) for each in axes.items()]
            for game, axes in curves.items()
        },
        "recall_is_sample": is_sample,
    }


def standing(group: RunGroup, player: StoredPlayer, clause: str = "1") -> Standing:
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


def ranking(group: RunGroup, everyone: Sequence[Standing]) -> tuple[list[Standing], str]:
    """The best first, on the shared boards if their own differ, with a warning in that case."""
    # A bench plays each player at its own levels, so a mean score would rank nothing.
    ranked, warning = [own for own in everyone if not own.player.run.suite], ""
    if len(scored := [own for own in ranked if own.summary.boards]) > 1:
        clause, count = group.catalogue.shared_boards(group.cells[own.player] for own in scored)
        if any(own.summary.boards != count for own in scored):
            warning = uneven_boards(any(own.summary.errors for own in scored), count)
            for place, own in enumerate(ranked):
                if (shared := standing(group, own.player, clause).summary).boards:
                    ranked[place] = own._replace(shared=shared)
    ranked.sort(key=lambda own: -score.mean if (score := (own.shared or own.summary).score) else 1)
    return ranked, warning


def is_unfinished(run: IndexedRun, opened: Run) -> bool:
    """Whether its last start has episodes left to play. A person's games have no such plan."""
    about = opened.description
    if opened.suite:
        return not all(player["finished"] for player in opened.scorecard()["players"])
    start = about.get("starts", [opened.settings | about])[-1]
    wanted = start.get("n", 0) * start.get("rollouts", 1)
    return any(
        getattr(run.cells.get((player, label)), "count", 0) < wanted
        for label in start.get("scenarios", ())
        for player in start.get("players", ())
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


def _diagnosed(group: RunGroup) -> dict[StoredPlayer, list[tuple[diagnoses.CauseShare, Example]]]:
    """Each cause that occurs among a player's diagnosed mistakes."""
    listings: dict[StoredPlayer, dict[Any, Listing]] = defaultdict(dict)
    for listing in filter(None, map(group.catalogue.find, group.diagnoses)):
        listings[group.player_of[listing.cell]][listing.digest.key] = listing
    found = defaultdict(list)
    for player, own in listings.items():
        mistakes = (each for listing in own.values() for each in group.diagnoses[listing.id])
        for share in diagnoses.cause_shares(mistakes)[player.name]:
            if best := share.example:
                words = "" if player.has_private_boards else diagnoses.worked_example(best)
                found[player].append((share, Example(own[episode_key(best)], best["turn"], words)))
    return found


def _lost_facts(group: RunGroup) -> dict[StoredPlayer, dict[Any, list[Example]]]:
    """The facts that each part of a player's memory lost, with the worst part first."""
    found: dict[StoredPlayer, dict[Any, list[Example]]] = defaultdict(lambda: defaultdict(list))
    for listing in filter(None, map(group.catalogue.find, group.causes)):
        player, diagnosed = group.player_of[listing.cell], group.diagnoses.get(listing.id, ())
        traced = [(x["lost_by"], x["turn"], story(x)) for x in group.losses.get(listing.id, ())]
        for each in (each for each in diagnosed if each.get("lost_by")):
            traced.append((each["lost_by"], each["turn"], diagnoses.worked_example(each)))
        for by, turn, words in traced:
            # A report's very words would give a private board away.
            found[player][by].append(
                Example(listing, turn, "" if player.has_private_boards else words)
            )
    return {p: dict(sorted(own.items(), key=lambda x: -len(x[1]))) for p, own in found.items()}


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
    heat = {
        (own.player.label, c.scenario): (c, s) for own in everyone for c, s in own.cells.items()
    }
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
        losers=LOSERS,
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
