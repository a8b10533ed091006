"""Compares players on the boards that they share, which takes the luck of the draw out."""

import itertools
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from phantom_gym.core.errors import UsageError
from phantom_gym.core.text import markdown_cell
from phantom_gym.core.usage import total_usage
from phantom_gym.reports.players import (
    CHOICE_OF_BOARDS,
    StoredPlayer,
    differences,
    stored_players,
    uneven_boards,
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
from phantom_gym.runs.statistics import Summary, summarise, token_counts
from phantom_gym.runs.tables import NOTHING, Table, shown, tokens

_PAIR_HEADER = ("Boards", "Difference (95%)", "Beyond noise")
_METHOD = (
    "Means with 95% intervals, clustered by board. A difference is the first player's score less "
    "the second's, on the boards that both played. Episodes that ended in errors are left out."
)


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
    runs: list[str]
    method: str
    notes: list[str]
    verdicts: list[Table]
    """The main tables, which the terminal shows too."""
    details: Sequence[Table] = ()

    def markdown(self) -> str:
        prose = map(markdown_cell, (f"Runs: {', '.join(self.runs)}. {self.method}", *self.notes))
        tables = [table.markdown() for table in (*self.verdicts, *self.details)]
        return "\n\n".join(["# Comparison", *prose, *tables]) + "\n"


def paired_difference(first: Sequence[Digest], second: Sequence[Digest]) -> Difference:
    """The difference in score on the boards that both played, by one version of the rules."""
    ours, theirs = _shared_scores(first, second)
    return Difference(len(ours), estimate_difference(ours, theirs))


def recall_difference(first: Sequence[Digest], second: Sequence[Digest]) -> Difference:
    """The same for a horizon, by a paired t interval: the permutation test needs six boards."""
    ours, theirs = _shared_scores(first, second)
    gaps = [fmean(ours[board]) - fmean(theirs[board]) for board in ours]
    if len(gaps) < 2:
        return Difference(len(gaps), Estimate(*gaps) if gaps else None)
    return Difference(len(gaps), Estimate(*(max(-1, min(1, x or 0.0)) for x in t_interval(gaps))))


def _shared_scores(*groups: Sequence[Digest]) -> list[Rollouts]:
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


def compare(runs: Sequence[Run], causes: Collection[str] = CAUSES) -> Comparison:
    """Compares by score. `causes` are the diagnoses whose shares are listed."""
    players = players_of(runs)
    pairs = list(itertools.combinations(players, 2))
    overall = pair_table(players)
    gaps = [row for pair in pairs for row in _memory_gaps(*pair)]
    scores, warnings = _scores(players)
    verdicts = [
        *scores,
        overall,
        Table("Memory gap", ["Player", "Memory", "Against", *_PAIR_HEADER], gaps),
        diagnosis_table(players, causes),
    ]
    details = [*_by_scenario(players), _pairs_by_scenario(pairs)]
    return Comparison(
        [run.name for run in runs],
        _METHOD,
        [*warnings, *differences(players), *changed_games(runs)],
        [table for table in verdicts if table.rows],
        [table for table in details if table.rows],
    )


def players_of(runs: Sequence[Run]) -> list[StoredPlayer]:
    names = Counter(run.name for run in runs)
    for run in runs:
        if not len(run):
            raise UsageError(f"The run {run.folder} has no episodes yet.")
        if sum(other.path.samefile(run.path) for other in runs) > 1:
            raise UsageError(f"The run {run.folder} is given twice.")
    found = stored_players(
        (run.name if names[run.name] == 1 else str(run.folder), run, run.digests()) for run in runs
    )
    if len(found) < 2:
        raise UsageError("A comparison needs two players, or two memories. Give another run.")
    return found


def pair_table(
    players: Sequence[StoredPlayer],
    difference: Callable[[list[Digest], list[Digest]], Difference] = paired_difference,
) -> Table:
    """Each pair's difference. Memories get the prompt tokens of a mean episode beside it."""

    def sent(one: StoredPlayer, other: StoredPlayer) -> str:
        boards = _shared_scores(one.digests, other.digests)[0]
        own = [e.usage for e in one.digests if e.status != "error" and e.board in boards]
        count = token_counts(total_usage(own), one.stored.get("kind"))["prompt_tokens"]
        return tokens(count and count / len(own)) if own else NOTHING

    has_tokens = any(player.memory for player in players)
    rows = [
        [a.label, b.label, *difference(a.digests, b.digests).cells()]
        + ([sent(a, b), sent(b, a)] if has_tokens else [])
        for a, b in itertools.combinations(players, 2)
    ]
    header = ["First", "Second", *_PAIR_HEADER, *["First's tokens", "Second's tokens"] * has_tokens]
    return Table("Paired on shared boards", header, rows)


def _scores(players: Sequence[StoredPlayer]) -> tuple[list[Table], list[str]]:
    """Each player's mean. If errors left them different boards, the shared boards come first."""

    def table(title: str, episodes: Callable[[StoredPlayer], list[Digest]]) -> Table:
        totals = [(p, s) for p in players for s in summarise(episodes(p), by_scenario=False)]
        rows = [[p.label, str(s.boards), str(s.errors), shown(s.score)] for p, s in totals]
        return Table(title, ["Player", "Boards", "Errors", "Score (95%)"], rows)

    own = table("Each player, on all its boards", lambda player: player.digests)
    scored = [{e.board for e in p.digests if e.status != "error"} for p in players]
    tried = [{e.board for e in p.digests} for p in players]
    missed = set.union(*(mine - done for mine, done in zip(tried, scored, strict=True)))
    if not missed & set.union(*scored):
        return [own], []
    shared = set.intersection(*filter(None, scored))
    alike = table(
        "Each player, on the shared boards", lambda p: [e for e in p.digests if e.board in shared]
    )
    return [alike, own], [uneven_boards(errors=True, shared=len(shared))]


def diagnosis_table(players: Sequence[StoredPlayer], causes: Collection[str]) -> Table:
    """The share of each of these causes among a player's diagnosed mistakes."""
    by_run = {run: all_diagnoses(run) for run in {p.run for p in players}}
    rows = [
        [p.label, share.cause, str(share.mistakes), as_percent(share.share)]
        for p in players
        for share in cause_shares(d for d in by_run[p.run] if p.played(episode_key(d))).get(
            p.name, ()
        )
        if share.cause in causes
    ]
    return Table("Diagnosis", ["Player", "Diagnosis", "Mistakes", "Share (95%)"], rows)


def _memory_gaps(first: StoredPlayer, second: StoredPlayer) -> Iterator[list[str]]:
    """One player against itself in another memory mode, with `perfect` first."""
    if first.name != second.name:
        return
    for pair in itertools.product(*(_grouped(p, "memory").items() for p in (first, second))):
        (mode, ours), (other, theirs) = sorted(pair, key=lambda own: own[0] != "perfect")
        if mode != other and (difference := paired_difference(ours, theirs)).boards:
            yield [first.name, mode, other, *difference.cells()]


def _grouped(player: StoredPlayer, field: str) -> dict[str, list[Digest]]:
    groups = defaultdict(list)
    for episode in player.digests:
        groups[getattr(episode, field)].append(episode)
    return groups


def _by_scenario(players: Sequence[StoredPlayer]) -> list[Table]:
    """Scenarios by players: for the score, for each reward mode, and for the reward as played."""
    grid: dict[str, dict[str, Summary]] = defaultdict(dict)
    for player in players:
        for summary in summarise(player.digests):
            grid[str(summary.scenario)][player.label] = summary
    figures: dict[str, dict[str, dict[str, Estimate | None]]] = defaultdict(
        lambda: defaultdict(dict)
    )
    for scenario, summaries in grid.items():
        for label, summary in summaries.items():
            figures["Score"][scenario][label] = summary.score
            for mode, reward in summary.reward_modes.items():
                figures[f"Reward, {mode} mode"][scenario][label] = reward
            figures["Reward, as each run paid it"][scenario][label] = summary.reward
    names = [player.label for player in players]
    return [
        Table(
            title,
            ["Scenario", *names],
            [[name, *(shown(row.get(label)) for label in names)] for name, row in rows.items()],
        )
        for title, rows in figures.items()
    ]


def _pairs_by_scenario(pairs: Sequence[tuple[StoredPlayer, StoredPlayer]]) -> Table:
    rows = []
    for first, second in pairs:
        theirs = _grouped(second, "scenario")
        for scenario, ours in _grouped(first, "scenario").items():
            difference = paired_difference(ours, theirs.get(scenario, []))
            if difference.boards:
                rows.append([first.label, second.label, scenario, *difference.cells()])
    return Table("Paired, by scenario", ["First", "Second", "Scenario", *_PAIR_HEADER], rows)


def changed_games(runs: Sequence[Run]) -> list[str]:
    """Where the prompts or the rules differ between the runs, which no setting shows."""
    notes = []
    described = [run for run in runs if run.settings]
    if reworded := _reworded(described):
        notes.append(f"The prompts of {', '.join(reworded)} are worded differently in the runs.")
    versions = defaultdict(set)
    for episode in itertools.chain.from_iterable(run.digests() for run in runs):
        versions[episode.game].add(episode.rules_version)
    return notes + [
        f"The rules of {game} differ between the runs, so those boards are not paired."
        for game, seen in versions.items()
        if len(seen) > 1
    ]


def _reworded(runs: Sequence[Run]) -> list[str]:
    """The scenarios whose prompts differ between runs with the same settings."""
    hashes = defaultdict(set)
    for run in runs:
        shared = {name: v for name, v in run.settings.items() if name not in CHOICE_OF_BOARDS}
        for name, entry in run.description.get("scenarios", {}).items():
            if isinstance(entry, dict) and entry.get("prompts_hash"):
                alike = json.dumps([shared, entry.get("recipe")], sort_keys=True)
                hashes[name, alike].add(entry["prompts_hash"])
    return sorted({name for (name, _), seen in hashes.items() if len(seen) > 1})
