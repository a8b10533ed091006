"""Sums up a player's episodes. Those that ended in an error are left out of averages."""

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from operator import add
from statistics import fmean
from typing import Any

from phantom_gym.core.usage import Usage, total_usage
from phantom_gym.core.verdicts import VERDICTS
from phantom_gym.runs.digest import BoardKey, Digest
from phantom_gym.runs.intervals import UNIT, Estimate, estimate_groups

__all__ = ["Estimate", "Summary", "summarise"]

_REWARD_MODE = "reward_"
_MOST_USAGES = 1_000


@dataclass(frozen=True)
class Summary:
    """The statistics of one player on one scenario, or on all of them.

    Episodes that ended in an error are left out of averages. If all did, the estimates are None.
    """

    player: str
    scenario: str | None
    """The scenario's label in the run, or None in a summary over all scenarios."""
    episodes: int
    """The number of episodes that were scored."""
    errors: int
    """The number of episodes that ended in an error."""
    boards: int
    """The number of different boards among the scored episodes."""
    score: Estimate | None
    """The mean score, from 0 to 1."""
    reward: Estimate | None
    """The mean reward, as the run paid it."""
    win_rate: Estimate | None
    """The share of episodes that were won."""
    reward_modes: dict[str, Estimate]
    """The mean reward in each mode that the game records, as the metric `reward_MODE`."""
    metrics: dict[str, float]
    """The mean of each of the game's metrics."""
    statuses: dict[str, int]
    """How many episodes ended in each way, such as `won` or `lost`."""
    calls: int
    """The number of calls that the referee judged."""
    verdicts: dict[str, int]
    """How many calls got each of the referee's verdicts."""
    cut_replies: int
    """The number of replies that stopped at the token limit."""
    rollouts: int
    """The number of scored rollouts that every board has."""
    pass_at_k: dict[int, float]
    """For k from 1 to `rollouts`: the chance that one of k rollouts of a board wins."""
    flat_boards: float | None
    """Of the boards with several rollouts, the share on which all earn the same reward."""
    prompt_tokens: int | None
    """None, as are the other counts of tokens, if the player is yours and reported none."""
    completion_tokens: int | None
    cost: float | None
    """The cost in US dollars, or None if the price is unknown. It and the tokens count every
    request that was paid for, including those of errors, earlier tries and unfinished games."""
    cached_tokens: int | None = 0
    """Of the prompt tokens, those that were read from the provider's cache."""
    reasoning_tokens: int | None = 0
    """Of the completion tokens, those that were reasoning."""
    unpriced_requests: int = 0
    """The number of requests that may be billed but reported no usage, as after a timeout."""

    def rate(self, verdict: str) -> float:
        """The share of calls that got this verdict."""
        return self.verdicts[verdict] / max(1, self.calls)


def summarise(
    digests: Iterable[Digest],
    by_scenario: bool = True,
    unrecorded: Iterable[tuple[str, str, Usage]] = (),
    kinds: Mapping[str, str] = {},
) -> list[Summary]:
    """A summary for each player and scenario, or for each player, in order of first appearance.

    `unrecorded` is what a player has spent on a scenario's games that have no record yet, and
    `kinds` gives each player's kind, as in run.json.
    """
    boards: dict[tuple[str, str | None, BoardKey], list[Digest]] = defaultdict(list)
    for episode in digests:
        boards[episode.player, episode.scenario if by_scenario else None, episode.board].append(
            episode
        )
    tallies: dict[tuple[str, str | None], SummaryTally] = defaultdict(SummaryTally)
    for key, rollouts in boards.items():
        tallies[key[:2]].add_board(rollouts)
    for player, scenario, usage in unrecorded:
        tallies[player, scenario if by_scenario else None].usages.append(usage)
    ranks = {player: rank for rank, player in enumerate(dict.fromkeys(p for p, _ in tallies))}
    ordered = sorted(tallies, key=lambda key: ranks[key[0]])
    return [tallies[key].summary(*key, kinds.get(key[0])) for key in ordered]


def token_counts(usage: Usage, kind: str | None) -> dict[str, Any]:
    """A player's tokens. Only a built-in one is known to use none if it reports none."""
    is_known = usage.prompt_tokens or usage.completion_tokens or kind in ("built-in", "human", None)
    names = "prompt_tokens", "completion_tokens", "cached_tokens", "reasoning_tokens"
    return {name: getattr(usage, name) if is_known else None for name in names}


def _reward(scenarios: Sequence[Sequence[float]]) -> Estimate:
    """Most rewards lie from 0, or from -1, up to 1. Where they do, so must their interval."""
    least, most = min(map(min, scenarios)), max(map(max, scenarios))
    bounds = None if most > 1 or least < -1 else UNIT if least >= 0 else (-1.0, 1.0)
    return estimate_groups(scenarios, bounds)


class SummaryTally:
    """Takes episodes a board at a time, and keeps only a few numbers for each board."""

    def __init__(self) -> None:
        self.usages: list[Usage] = []
        self._statuses: Counter[str] = Counter()
        self._verdicts = [0] * len(VERDICTS)
        self._cut_replies = 0
        self._figures: dict[str, dict[str, array[float]]] = defaultdict(dict)
        """Each board's mean, by the figure and the scenario."""
        self._metrics: dict[str, list[float]] = defaultdict(lambda: [0.0, 0])
        """Each one's sum and count."""
        self._boards: Counter[tuple[int, int, bool]] = Counter()
        """By their rollouts, their losses, and whether all their rewards are equal."""

    def add_board(self, rollouts: Sequence[Digest]) -> None:
        if len(self.usages) > _MOST_USAGES:
            self.usages = [total_usage(self.usages)]
        scored, figures = [], defaultdict(list)
        for episode in rollouts:
            self.usages.append(episode.usage)
            self._statuses[episode.status] += 1
            if episode.status == "error":
                continue
            scored.append(episode)
            self._verdicts = list(map(add, self._verdicts, episode.verdict_counts))
            self._cut_replies += episode.cut_replies
            figures["score"].append(episode.score)
            figures["reward"].append(episode.reward)
            figures["won"].append(episode.status == "won")
            for name, value in episode.metrics.items():
                self._metrics[name][0] += value
                self._metrics[name][1] += 1
                if name.startswith(_REWARD_MODE):
                    figures[name].append(value)
        if scored:
            scenario, paid = scored[0].board[0], figures["reward"]
            for name, values in figures.items():
                self._figures[name].setdefault(scenario, array("d")).append(fmean(values))
            is_flat = all(math.isclose(reward, paid[0], abs_tol=1e-9) for reward in paid)
            self._boards[len(scored), figures["won"].count(False), is_flat] += 1

    def summary(self, player: str, scenario: str | None, kind: str | None = None) -> Summary:
        boards, usage = self._boards, total_usage(self.usages)
        figures = {name: list(own.values()) for name, own in self._figures.items()}
        rollouts = min((count for count, _, _ in boards), default=0)
        repeated = [(is_flat, times) for (count, _, is_flat), times in boards.items() if count > 1]

        def pass_at(k: int) -> float:
            """The unbiased estimate. It rests on every board, and on all its rollouts."""
            chances = [1 - math.comb(lost, k) / math.comb(count, k) for count, lost, _ in boards]
            return fmean(chances, boards.values())

        return Summary(
            player=player,
            scenario=scenario,
            episodes=self._statuses.total() - self._statuses["error"],
            errors=self._statuses["error"],
            boards=boards.total(),
            score=estimate_groups(figures["score"], UNIT) if boards else None,
            reward=_reward(figures["reward"]) if boards else None,
            win_rate=estimate_groups(figures["won"], UNIT) if boards else None,
            reward_modes={
                name.removeprefix(_REWARD_MODE): _reward(means)
                for name, means in figures.items()
                if name.startswith(_REWARD_MODE)
            },
            metrics={name: total / count for name, (total, count) in self._metrics.items()},
            statuses=dict(self._statuses),
            calls=sum(self._verdicts),
            verdicts=dict(zip(VERDICTS, self._verdicts, strict=True)),
            cut_replies=self._cut_replies,
            rollouts=rollouts,
            pass_at_k={k: pass_at(k) for k in range(1, rollouts + 1)},
            flat_boards=fmean(*zip(*repeated, strict=True)) if repeated else None,
            **token_counts(usage, kind),
            cost=usage.cost,
            unpriced_requests=usage.unpriced_requests,
        )
