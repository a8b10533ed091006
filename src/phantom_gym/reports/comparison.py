"""Compares players on the boards that they share, which takes the luck of the draw out.

Benches are compared by level, because the search gives a stronger player harder boards.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import combinations, product
from statistics import fmean
from typing import Any, NamedTuple

from phantom_gym.core.errors import UsageError
from phantom_gym.core.memory import Perfect
from phantom_gym.core.text import markdown_cell
from phantom_gym.core.usage import total_usage
from phantom_gym.reports.players import (
    CHOICE_OF_BOARDS,
    OWN_MEMORY,
    StoredPlayer,
    differences,
    differing_in,
    players_of,
    without_memory,
)
from phantom_gym.runs.diagnoses import CAUSES, all_diagnoses, cause_shares
from phantom_gym.runs.digest import Digest, episode_key
from phantom_gym.runs.intervals import (
    Estimate,
    Rollouts,
    as_percent,
    by_board,
    estimate_difference,
    t_interval,
)
from phantom_gym.runs.run import Run
from phantom_gym.runs.statistics import summarise, token_counts
from phantom_gym.runs.suites import HORIZON_1, PHANTOM_1, horizon, level_card
from phantom_gym.runs.suites.levels import level_difference
from phantom_gym.runs.suites.scorecard import scorecard_notes
from phantom_gym.runs.tables import NOTHING, Table, shown, tokens

_Players = Sequence[StoredPlayer]
_Episodes = Sequence[Digest]

_GAP_HEADER = ("Difference (95%)", "Beyond noise")


class Difference(NamedTuple):
    """The first player's score less the second's."""

    boards: int
    estimate: Estimate | None

    @property
    def beyond_noise(self) -> bool:
        _, low, high = self.estimate or Estimate(0.0)
        return low is not None and high is not None and not low <= 0 <= high

    def cells(self) -> list[str]:
        verdict = "yes" if self.beyond_noise else "no" if self.boards > 1 else "too few boards"
        return [str(self.boards), shown(self.estimate), verdict]


class Comparison(NamedTuple):
    method: str
    notes: list[str]
    verdicts: list[Table]
    """The main tables, which the terminal shows too."""
    details: Sequence[Table] = ()

    def markdown(self) -> str:
        tables = [table.markdown() for table in (*self.verdicts, *self.details) if table.rows]
        prose = map(markdown_cell, (self.method, *self.notes))
        return "\n\n".join(["# Comparison", *prose, *tables]) + "\n"


def compare(runs: Sequence[Run], causes: Collection[str] = CAUSES) -> Comparison:
    """By the figures of their suite if they share one, or else by score.

    `causes` are the diagnoses whose shares are listed.
    """
    _check(runs)
    players, suites = players_of(runs), {run.suite for run in runs}
    if len(players) < 2:
        raise UsageError("A comparison needs two players, or two memories. Give another run.")
    by = _by_level if suites == {PHANTOM_1} else _by_recall if suites == {HORIZON_1} else _by_score
    method, notes, verdicts, details = by(players)
    notes += [*differences(players), *_changed_games(runs)]
    if by is not _by_score:
        notes += _suite_notes(players)
    verdicts = [table for table in (*verdicts, _diagnoses(players, causes)) if table.rows]
    names = ", ".join(run.name for run in runs)
    return Comparison(f"Runs: {names}. {method}", notes, verdicts, details)


def paired_difference(first: _Episodes, second: _Episodes) -> Difference:
    """The difference in score on the boards that both played, by one version of the rules."""
    ours, theirs = _shared_scores(first, second)
    return Difference(len(ours), estimate_difference(ours, theirs))


def recall_difference(first: _Episodes, second: _Episodes) -> Difference:
    """The same for a horizon, by a paired t interval: the permutation test needs six boards."""
    ours, theirs = _shared_scores(first, second)
    gaps = [fmean(ours[board]) - fmean(theirs[board]) for board in ours]
    if len(gaps) < 2:
        return Difference(len(gaps), Estimate(*gaps) if gaps else None)
    return Difference(len(gaps), Estimate(*(max(-1, min(1, x or 0.0)) for x in t_interval(gaps))))


def uneven_boards(errors: bool, shared: int) -> str:
    """The warning for players that were not all scored on the same boards."""
    cause = "These players did not all play the same boards"
    if errors and shared:
        cause = "Errors left these players scored on different boards"
    boards = "the one shared board" if shared == 1 else f"the {shared:,} shared boards"
    advice = f"Compare them on {boards}." if shared else "No board was scored for all of them."
    return f"{cause}, so their own means do not compare directly. {advice}"


def _check(runs: Sequence[Run]) -> None:
    benches = [(run.name, run.description["bench"]) for run in runs if run.is_bench]
    if len({(bench["suite"], bench["hash"]) for _, bench in benches}) > 1:
        each = "; ".join(f"{name}: {b['suite']}, hash {b['hash']}" for name, b in benches)
        raise UsageError(
            f"These runs played different suites ({each}), so their levels cannot be ranked "
            "together. Play one suite, with one release, for all of them."
        )
    for run in runs:
        if not len(run):
            raise UsageError(f"The run {run.folder} has no episodes yet.")
        if sum(other.path.samefile(run.path) for other in runs) > 1:
            raise UsageError(f"The run {run.folder} is given twice.")


def _shared_scores(*groups: _Episodes) -> list[Rollouts]:
    same_rules = set.intersection(*({(e.game, e.rules_version) for e in own} for own in groups))
    scores = [
        by_board(
            (without_memory(e).board, e.score)
            for e in own
            if e.status != "error" and (e.game, e.rules_version) in same_rules
        )
        for own in groups
    ]
    return [{b: own[b] for b in own if all(b in other for other in scores)} for own in scores]


def _by_score(players: _Players) -> Comparison:
    def means(boards: str, picks: Callable[[Digest], bool]) -> Table:
        totals = [(p, s) for p in players for s in summarise(filter(picks, p.digests), False)]
        rows = [[p.label, str(s.boards), str(s.errors), shown(s.score)] for p, s in totals]
        header = ["Player", "Boards", "Errors", "Score (95%)"]
        return Table(f"Each player, on {boards}", header, rows)

    tables, notes = [means("all its boards", lambda episode: True)], []
    scored = [{e.board for e in p.digests if e.status != "error"} for p in players]
    missed = [{e.board for e in p.digests} - own for p, own in zip(players, scored, strict=True)]
    if set.union(*missed) & set.union(*scored):
        shared = set.intersection(*filter(None, scored))
        tables.insert(0, means("the shared boards", lambda episode: episode.board in shared))
        notes.append(uneven_boards(errors=True, shared=len(shared)))
    gaps = [row for pair in combinations(players, 2) for row in _memory_gaps(*pair)]
    header = ["Player", "Memory", "Against", "Boards", *_GAP_HEADER]
    tables += [_pairs(players, paired_difference), Table("Memory gap", header, gaps)]
    method = (
        "Means with 95% intervals, clustered by board. A difference is the first player's score "
        "less the second's, on the boards that both played. Episodes that ended in errors are "
        "left out."
    )
    return Comparison(method, notes, tables, list(_by_scenario(players)))


def _pairs(players: _Players, difference: Callable[[_Episodes, _Episodes], Difference]) -> Table:
    """Each pair's difference. Memories get the prompt tokens of a mean episode beside it."""

    def sent(one: StoredPlayer, other: StoredPlayer) -> str:
        boards = _shared_scores(one.digests, other.digests)[0]
        own = [e.usage for e in one.digests if e.status != "error" and e.board in boards]
        count = token_counts(total_usage(own), one.stored.get("kind"))["prompt_tokens"]
        return tokens(count and count / len(own)) if own else NOTHING

    more = ["First's tokens", "Second's tokens"] if any(p.memory for p in players) else []
    rows = [
        [a.label, b.label, *difference(a.digests, b.digests).cells()]
        + ([sent(a, b), sent(b, a)] if more else [])
        for a, b in combinations(players, 2)
    ]
    header = ["First", "Second", "Boards", *_GAP_HEADER, *more]
    return Table("Paired on shared boards", header, rows)


def _memory_gaps(first: StoredPlayer, second: StoredPlayer) -> Iterator[list[str]]:
    """One player against itself in another memory mode, with `perfect` first."""
    for pair in product(_grouped(first, "memory").items(), _grouped(second, "memory").items()):
        (mode, ours), (other, theirs) = sorted(pair, key=lambda own: own[0] != Perfect.mode)
        is_gap = first.name == second.name and mode != other
        if is_gap and (difference := paired_difference(ours, theirs)).boards:
            yield [first.name, mode, other, *difference.cells()]


def _grouped(player: StoredPlayer, field: str) -> dict[str, list[Digest]]:
    groups = defaultdict(list)
    for episode in player.digests:
        groups[getattr(episode, field)].append(episode)
    return groups


def _by_scenario(players: _Players) -> Iterator[Table]:
    """Scenarios by players for the score and for each reward, and then each pair's differences."""
    cells: dict[str, dict[tuple[str, StoredPlayer], Estimate | None]] = defaultdict(dict)
    for player in players:
        for summary in summarise(player.digests):
            modes = {f"Reward, {mode} mode": own for mode, own in summary.reward_modes.items()}
            paid = {"Reward, as each run paid it": summary.reward}
            for title, estimate in ({"Score": summary.score} | modes | paid).items():
                cells[title][str(summary.scenario), player] = estimate
    for title, own in cells.items():
        scenarios = dict.fromkeys(scenario for scenario, _ in own)
        rows = [[name, *(shown(own.get((name, p))) for p in players)] for name in scenarios]
        yield Table(title, ["Scenario", *(player.label for player in players)], rows)
    episodes = {player: _grouped(player, "scenario") for player in players}
    rows = [
        [first.label, second.label, scenario, *difference.cells()]
        for first, second in combinations(players, 2)
        for scenario, ours in episodes[first].items()
        if (difference := paired_difference(ours, episodes[second].get(scenario, []))).boards
    ]
    header = ["First", "Second", "Scenario", "Boards", *_GAP_HEADER]
    yield Table("Paired, by scenario", header, rows)


def _by_recall(players: _Players) -> Comparison:
    rows = [[player.label, *horizon.headline_cells(player.card)] for player in players]
    recalls = Table(f"Recall on {HORIZON_1.name}", ["Player", *horizon.HEADLINE_HEADER], rows)
    method = (
        "A difference is the first's recall less the second's, with a paired 95% t interval over "
        "the boards that both played. Their tokens are the prompt tokens of a mean episode on "
        "those boards."
    )
    return Comparison(method, [], [recalls, _pairs(players, recall_difference)])


def _by_level(players: _Players) -> Comparison:
    levels = [[player.label, *level_card.headline_cells(player.card)] for player in players]
    gaps: list[list[str]] = []
    for first, second in combinations(players, 2):
        gaps += ([first.label, second.label, *row] for row in _level_gaps(first, second))
        # The odds score is paired, as one seed gives all the same boards.
        ours, theirs = ([e for e in p.digests if e.level is None] for p in (first, second))
        if (odds := paired_difference(ours, theirs)).boards:
            gaps.append([first.label, second.label, "Odds score", *odds.cells()[1:]])
    losses, notes = _lost_to_memory(players)
    suite = players[0].scorecard()["suite"]
    tables = [
        Table(f"Levels on {suite}", ["Player", *level_card.HEADLINE_HEADER], levels),
        Table("Differences", ["First", "Second", "In", *_GAP_HEADER], gaps),
        losses,
    ]
    method = (
        "A difference is the first player's level less the second's, with its 95% interval. It is "
        "beyond noise if that interval excludes 0."
    )
    return Comparison(method, notes, tables)


def _lost_to_memory(players: _Players) -> tuple[Table, list[str]]:
    """The levels lost to memory, and a note for each player whose controls are unfair."""
    rows, notes = list[list[str]](), []
    memories = {player: player.scorecard()["memory"] for player in players}
    models = {player: player.stored.get("model", player.name) for player in players}
    limited = [p for p in players if p.memory_modes not in (Perfect.mode, OWN_MEMORY)]
    namesakes = Counter((player.name, memories[player]) for player in limited)
    for one in limited:
        name = one.label if namesakes[one.name, memories[one]] > 1 else one.name
        controls = [p for p in players if memories[p] == Perfect.mode and models[p] == models[one]]
        fair = [p for p in controls if _beside_memory(p) == _beside_memory(one)]
        rows += ([name, memories[one], *row] for p in fair for row in _level_gaps(p, one))
        if controls and not fair:
            notes.append(
                f"The levels that {name} loses to memory alone are not given, because its run "
                "under perfect memory differs in other settings too."
            )
    title = "Levels lost to memory alone: under perfect memory, less under the limited one"
    header = ["Player", "Memory", "In", "Levels lost (95%)", "Beyond noise"]
    return Table(title, header, rows), notes


def _beside_memory(player: StoredPlayer) -> dict[str, Any]:
    """The other settings that can move its level."""
    idle = (*CHOICE_OF_BOARDS, "base_url", "memory")
    return {name: v for name, v in player.settings.items() if v is not None and name not in idle}


def _level_gaps(first: StoredPlayer, second: StoredPlayer) -> Iterator[list[str]]:
    """The difference in the mean over the ladders that both played, and on each of them."""
    top, ours, theirs = first.scorecard()["top"], first.card["ladders"], second.card["ladders"]
    shared = [name for name, own in ours.items() if own and theirs.get(name)]
    fits = [{n: level_card.ladder_fit(own[n], top) for n in shared} for own in (ours, theirs)]
    is_whole = set(shared) == ours.keys() == theirs.keys()
    mean = {"Memory level" if is_whole else "Mean of the shared ladders": shared}
    for title, names in ((mean if len(shared) > 1 else {}) | {n: [n] for n in shared}).items():
        estimate, bound, is_real = level_difference(*([own[n] for n in names] for own in fits))
        if estimate is None:
            yield [title, "past an end of the ladder", "cannot tell"]
        else:
            text = "{} {:z.1f} ({:z.1f} to {:z.1f})".format(bound or "", *estimate)
            yield [title, text.strip(), "yes" if is_real else "no"]


def _diagnoses(players: _Players, causes: Collection[str]) -> Table:
    """The share of each of these causes among a player's diagnosed mistakes."""
    by_run, rows = {run: all_diagnoses(run) for run in {p.run for p in players}}, []
    for player in players:
        own = (each for each in by_run[player.run] if player.played(episode_key(each)))
        for cause, mistakes, share, *_ in cause_shares(own).get(player.name, ()):
            if cause in causes:
                rows.append([player.label, cause, str(mistakes), as_percent(share)])
    return Table("Diagnosis", ["Player", "Diagnosis", "Mistakes", "Share (95%)"], rows)


def _suite_notes(players: _Players) -> Iterator[str]:
    """The settings that choose boards, which only matter in a suite, and the scorecards' notes."""
    settings = {player.run_name: player.run.settings for player in players}
    if len({own["n"] for own in settings.values()}) > 1:
        yield differing_in("runs", "n", settings)
    if len({own["seed"] for own in settings.values()}) > 1:
        yield "The runs differ in seed, so they played different boards of the same kinds."
    for name, card in {player.run_name: player.scorecard() for player in players}.items():
        yield from (f"{name}: {note}" for note in scorecard_notes(card))


def _changed_games(runs: Sequence[Run]) -> Iterator[str]:
    """Where the prompts or the rules differ between the runs, which no setting shows."""
    hashes, versions = defaultdict(set), defaultdict(set)
    for run in runs:
        shared = {name: v for name, v in run.settings.items() if name not in CHOICE_OF_BOARDS}
        for name, entry in run.description.get("scenarios", {}).items():
            if isinstance(entry, dict) and entry.get("prompts_hash"):
                alike = json.dumps([shared, entry.get("recipe")], sort_keys=True)
                hashes[name, alike].add(entry["prompts_hash"])
        for episode in run.digests():
            versions[episode.game].add(episode.rules_version)
    if reworded := sorted({name for (name, _), seen in hashes.items() if len(seen) > 1}):
        yield f"The prompts of {', '.join(reworded)} are worded differently in the runs."
    for game in (game for game, seen in versions.items() if len(seen) > 1):
        yield f"The rules of {game} differ between the runs, so those boards are not paired."
