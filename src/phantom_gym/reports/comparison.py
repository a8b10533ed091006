"""Compares players on the boards that they share, which takes the luck of the draw out."""

import itertools
import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from phantom_gym.core.errors import UsageError, quote
from phantom_gym.core.text import markdown_cell
from phantom_gym.runs.digest import Digest
from phantom_gym.runs.intervals import Estimate, Rollouts, by_board, estimate_difference
from phantom_gym.runs.run import Run
from phantom_gym.runs.statistics import Summary, summarise
from phantom_gym.runs.tables import Table, shown

_PAIR_HEADER = ("Boards", "Difference (95%)", "Beyond noise")
_NOT_ABOUT_PROMPTS = ("n", "rollouts", "seed")
_NOT_ABOUT_PLAY = (*_NOT_ABOUT_PROMPTS, "memory", "reward_mode")


class Contender(NamedTuple):
    """One player of one run."""

    label: str
    player: str
    digests: list[Digest]


class Difference(NamedTuple):
    """The first contender's score less the second's."""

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
    notes: list[str]
    verdicts: list[Table]
    """The overall scores, the paired differences and the memory gaps."""
    details: list[Table]

    def markdown(self) -> str:
        intro = (
            f"Runs: {', '.join(self.runs)}. Means with 95% intervals, clustered by board. "
            "A difference is the first player's score less the second's, on the boards that both "
            "played. Episodes that ended in errors are left out."
        )
        tables = [table.markdown() for table in (*self.verdicts, *self.details)]
        return (
            "\n\n".join(["# Comparison", *map(markdown_cell, (intro, *self.notes)), *tables]) + "\n"
        )


def paired_difference(first: Sequence[Digest], second: Sequence[Digest]) -> Difference:
    """Over the boards that both played, without an error and under the same rules."""
    same_rules = {(e.game, e.rules_version) for e in first} & {
        (e.game, e.rules_version) for e in second
    }

    def scores(digests: Sequence[Digest]) -> Rollouts:
        return by_board(
            (e.board, e.score)
            for e in digests
            if e.status != "error" and (e.game, e.rules_version) in same_rules
        )

    ours, theirs = scores(first), scores(second)
    return Difference(len(ours.keys() & theirs.keys()), estimate_difference(ours, theirs))


def compare(runs: Sequence[Run]) -> Comparison:
    contenders = _contenders(runs)
    if len(contenders) < 2:
        raise UsageError("A comparison needs two players. Give another run.")
    pairs = list(itertools.combinations(contenders, 2))
    overall = [
        [first.label, second.label, *paired_difference(first.digests, second.digests).cells()]
        for first, second in pairs
    ]
    gaps = [row for pair in pairs for row in _memory_gaps(*pair)]
    totals = [(c, summarise(c.digests, by_scenario=False)[0]) for c in contenders]
    scores = [[c.label, str(s.boards), str(s.errors), shown(s.score)] for c, s in totals]
    verdicts = [
        Table(
            "Each player, on all its boards", ["Player", "Boards", "Errors", "Score (95%)"], scores
        ),
        Table("Paired on shared boards", ["First", "Second", *_PAIR_HEADER], overall),
        Table("Memory gap", ["Player", "Memory", "Against", *_PAIR_HEADER], gaps),
    ]
    details = [*_by_scenario(contenders), _pairs_by_scenario(pairs)]
    return Comparison(
        [run.name for run in runs],
        _notes(runs),
        [table for table in verdicts if table.rows],
        [table for table in details if table.rows],
    )


def _contenders(runs: Sequence[Run]) -> list[Contender]:
    names = Counter(run.name for run in runs)
    found: list[tuple[str, str, list[Digest]]] = []
    for run in runs:
        if not len(run):
            raise UsageError(f"The run {run.folder} has no episodes yet.")
        if sum(other.path.samefile(run.path) for other in runs) > 1:
            raise UsageError(f"The run {run.folder} is given twice.")
        where = run.name if names[run.name] == 1 else str(run.folder)
        by_player = itertools.groupby(run.digests(), key=lambda episode: episode.player)
        found += [(player, where, list(digests)) for player, digests in by_player]
    players = Counter(player for player, _, _ in found)
    return [
        Contender(player if players[player] == 1 else f"{player} ({where})", player, digests)
        for player, where, digests in found
    ]


def _memory_gaps(first: Contender, second: Contender) -> Iterator[list[str]]:
    """One player against itself in another memory mode, with `perfect` first."""
    if first.player != second.player:
        return
    for sides in itertools.product(_by_memory(first), _by_memory(second)):
        (mode, ours), (other, theirs) = sorted(sides, key=lambda side: side[0] != "perfect")
        if mode != other and (difference := paired_difference(ours, theirs)).boards:
            yield [first.player, mode, other, *difference.cells()]


def _by_memory(contender: Contender) -> list[tuple[str, list[Digest]]]:
    modes = defaultdict(list)
    for episode in contender.digests:
        modes[episode.memory].append(episode)
    return list(modes.items())


def _by_scenario(contenders: Sequence[Contender]) -> list[Table]:
    """Scenarios by players: for the score, for each reward mode, and for the reward as played."""
    grid: dict[str, dict[str, Summary]] = defaultdict(dict)
    for contender in contenders:
        for summary in summarise(contender.digests):
            grid[str(summary.scenario)][contender.label] = summary
    figures: dict[str, dict[str, dict[str, Estimate | None]]] = defaultdict(
        lambda: defaultdict(dict)
    )
    for scenario, summaries in grid.items():
        for label, summary in summaries.items():
            figures["Score"][scenario][label] = summary.score
            for mode, reward in summary.reward_modes.items():
                figures[f"Reward, {mode} mode"][scenario][label] = reward
            figures["Reward, as each run paid it"][scenario][label] = summary.reward
    labels = [contender.label for contender in contenders]
    return [
        Table(
            title,
            ["Scenario", *labels],
            [[name, *(shown(row.get(label)) for label in labels)] for name, row in rows.items()],
        )
        for title, rows in figures.items()
    ]


def _pairs_by_scenario(pairs: Sequence[tuple[Contender, Contender]]) -> Table:
    rows = []
    for first, second in pairs:
        for scenario, ours in itertools.groupby(first.digests, key=lambda e: e.scenario):
            theirs = [episode for episode in second.digests if episode.scenario == scenario]
            difference = paired_difference(list(ours), theirs)
            if difference.boards:
                rows.append([first.label, second.label, scenario, *difference.cells()])
    return Table("Paired, by scenario", ["First", "Second", "Scenario", *_PAIR_HEADER], rows)


def _notes(runs: Sequence[Run]) -> list[str]:
    """What else differs between the runs, and so may be the cause of a difference."""
    notes = []
    described = [run for run in runs if run.settings]
    for name in dict.fromkeys(name for run in described for name in run.settings):
        values = [run.settings.get(name) for run in described]
        if name not in _NOT_ABOUT_PLAY and any(value != values[0] for value in values):
            each = "; ".join(f"{r.name}: {quote(r.settings.get(name))}" for r in described)
            notes.append(f"The runs differ in {name} ({each}).")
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
        shared = {name: v for name, v in run.settings.items() if name not in _NOT_ABOUT_PROMPTS}
        for name, entry in run.description.get("scenarios", {}).items():
            if isinstance(entry, dict) and entry.get("prompts_hash"):
                alike = json.dumps([shared, entry.get("recipe")], sort_keys=True)
                hashes[name, alike].add(entry["prompts_hash"])
    return sorted({name for (name, _), seen in hashes.items() if len(seen) > 1})
