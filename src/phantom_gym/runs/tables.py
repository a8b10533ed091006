"""The results tables, as plain cells that the terminal and Markdown both show."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from phantom_gym.core.text import markdown_cell, markdown_table
from phantom_gym.core.verdicts import MISTAKES
from phantom_gym.runs.statistics import Estimate, Summary

NOTHING = "-"

_TOKENS = {
    "Prompt tokens": "prompt_tokens",
    "Of them cached": "cached_tokens",
    "Reply tokens": "completion_tokens",
    "Of them reasoning": "reasoning_tokens",
}


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def markdown(self, level: int = 2) -> str:
        heading = f"{'#' * level} {markdown_cell(self.title)}"
        return f"{heading}\n\n{markdown_table(self.header, self.rows)}"


def shown(estimate: Estimate | None) -> str:
    return NOTHING if estimate is None else str(estimate)


def scenario_tables(summaries: Sequence[Summary]) -> list[Table]:
    """A table for each player, with a row for each scenario."""
    by_player = groupby(summaries, key=lambda summary: summary.player)
    return [_scenario_table(player, list(own)) for player, own in by_player]


def _scenario_table(title: str, summaries: Sequence[Summary]) -> Table:
    header = ["Scenario", "Episodes", "Score (95%)", "Wins", "Reward"]
    rows = [
        [
            str(summary.scenario),
            _episodes(summary),
            shown(summary.score),
            f"{summary.win_rate.mean:.0%}" if summary.win_rate else NOTHING,
            f"{summary.reward.mean:z.2f}" if summary.reward else NOTHING,
        ]
        for summary in summaries
    ]
    return Table(title, header, rows)


def total_tables(totals: Sequence[Summary]) -> list[Table]:
    """A row a player. A table that would say nothing is left out."""
    scores = [[s.player, _episodes(s), shown(s.score), shown(s.win_rate)] for s in totals]
    listed = {
        mistake.column[1]: verdict
        for verdict, mistake in sorted(MISTAKES.items(), key=lambda named: named[1].column)
        if mistake.always_listed or any(s.verdicts[verdict] for s in totals)
    }
    mistakes = [
        [s.player, *(f"{s.rate(v):.1%}" if s.calls else NOTHING for v in listed.values())]
        for s in totals
    ]
    rollouts = [
        [
            s.player,
            str(s.rollouts),
            f"{s.pass_at_k[1]:.0%}",
            f"{s.pass_at_k[s.rollouts]:.0%}",
            f"{s.flat_boards:.0%}",
        ]
        for s in totals
        if s.flat_boards is not None
    ]
    cut_short = [
        [s.player, *map(str, counts)] for s in totals if any(counts := _cut_short_counts(s))
    ]
    usage = [
        [
            s.player,
            *(tokens(getattr(s, name)) for name in _TOKENS.values()),
            spending(s.cost, s.unpriced_requests),
        ]
        for s in totals
        if s.prompt_tokens or s.completion_tokens or s.unpriced_requests
    ]
    tables = [
        Table("All scenarios", ["Player", "Episodes", "Score (95%)", "Win rate (95%)"], scores),
        Table("Mistakes, as a share of calls", ["Player", *listed], mistakes),
        Table(
            "Rollouts", ["Player", "k", "pass@1", "pass@k", "Boards with equal rewards"], rollouts
        ),
        Table(
            "Cut short", ["Player", "Forfeits", "Full contexts", "Cut replies", "Errors"], cut_short
        ),
        Table("Usage", ["Player", *_TOKENS, "Cost"], usage),
    ]
    return [table for table in tables if table.rows]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def tokens(count: float | None) -> str:
    return "unknown" if count is None else f"{count:,.0f}"


def dollars(cost: float | None) -> str:
    if cost is None:
        return "unknown"
    return f"${cost:,.2f}" if cost >= 1 else f"${cost:.4f}"


def spending(cost: float | None, unpriced: int) -> str:
    """The cost, and how many requests it cannot count."""
    uncounted = f", and {counted(unpriced, 'request')} of unknown cost"
    return dollars(cost) + (uncounted if unpriced else "")


def _episodes(summary: Summary) -> str:
    errors = f" + {summary.errors} failed" if summary.errors else ""
    return f"{summary.episodes}{errors}"


def _cut_short_counts(summary: Summary) -> list[int]:
    ended = [summary.statuses.get(status, 0) for status in ("forfeit", "context_overflow")]
    return [*ended, summary.cut_replies, summary.errors]
