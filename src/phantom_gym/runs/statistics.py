"""Sums up a player's episodes. Those that ended in an error are left out of averages."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from phantom_gym.core.usage import Usage, total_usage
from phantom_gym.core.verdicts import VERDICTS
from phantom_gym.runs.digest import BoardKey, Digest
from phantom_gym.runs.intervals import UNIT, Bounds, Estimate, board_means, estimate

__all__ = ["Estimate", "Summary", "summarise"]

_REWARD_MODE = "reward_"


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
    groups: dict[tuple[str, str | None], tuple[list[Digest], list[Usage]]]
    groups = defaultdict(lambda: ([], []))
    for episode in digests:
        groups[episode.player, episode.scenario if by_scenario else None][0].append(episode)
    for player, scenario, usage in unrecorded:
        groups[player, scenario if by_scenario else None][1].append(usage)
    ranks = {player: rank for rank, player in enumerate(dict.fromkeys(p for p, _ in groups))}
    ordered = sorted(groups, key=lambda key: ranks[key[0]])
    return [_summary(*key, *groups[key], kinds.get(key[0])) for key in ordered]


def token_counts(usage: Usage, kind: str | None) -> dict[str, Any]:
    """A player's tokens. Only a built-in one is known to use none if it reports none."""
    is_known = usage.prompt_tokens or usage.completion_tokens or kind in ("built-in", "human", None)
    names = "prompt_tokens", "completion_tokens", "cached_tokens", "reasoning_tokens"
    return {name: getattr(usage, name) if is_known else None for name in names}


def _summary(
    player: str,
    scenario: str | None,
    group: Sequence[Digest],
    unrecorded: Sequence[Usage],
    kind: str | None,
) -> Summary:
    scored = [episode for episode in group if episode.status != "error"]
    boards: dict[BoardKey, list[Digest]] = defaultdict(list)
    for episode in scored:
        boards[episode.board].append(episode)

    def over_boards(value: Callable[[Digest], float], bounds: Bounds | None) -> Estimate | None:
        means = board_means((episode.board, value(episode)) for episode in scored)
        return estimate(means, bounds) if means else None

    verdicts: dict[str, int] = {
        name: sum(episode.verdict_counts[index] for episode in scored)
        for index, name in enumerate(VERDICTS)
    }
    metrics, reward_modes = _metrics(scored)
    rollouts = min(map(len, boards.values()), default=0)
    usage = total_usage([*(episode.usage for episode in group), *unrecorded])
    return Summary(
        player=player,
        scenario=scenario,
        episodes=len(scored),
        errors=len(group) - len(scored),
        boards=len(boards),
        score=over_boards(lambda episode: episode.score, UNIT),
        reward=over_boards(lambda episode: episode.reward, None),
        win_rate=over_boards(lambda episode: episode.status == "won", UNIT),
        reward_modes=reward_modes,
        metrics=metrics,
        statuses=dict(Counter(episode.status for episode in group)),
        calls=sum(verdicts.values()),
        verdicts=verdicts,
        cut_replies=sum(episode.cut_replies for episode in scored),
        rollouts=rollouts,
        pass_at_k=_pass_at_k(boards.values(), rollouts),
        flat_boards=_flat_share(boards.values()),
        **token_counts(usage, kind),
        cost=usage.cost,
        unpriced_requests=usage.unpriced_requests,
    )


def _metrics(scored: Sequence[Digest]) -> tuple[dict[str, float], dict[str, Estimate]]:
    """Each metric's mean, and an estimate for those that are reward modes."""
    totals: dict[str, float] = defaultdict(float)
    counts: Counter[str] = Counter()
    modes = defaultdict(list)
    for episode in scored:
        counts.update(episode.metric_names)
        for name, value in episode.metrics.items():
            totals[name] += value
            if name.startswith(_REWARD_MODE):
                modes[name.removeprefix(_REWARD_MODE)].append((episode.board, value))
    means = {name: total / counts[name] for name, total in totals.items()}
    return means, {mode: estimate(board_means(values)) for mode, values in modes.items()}


def _pass_at_k(boards: Iterable[Sequence[Digest]], largest_k: int) -> dict[int, float]:
    """The unbiased estimate of pass@k. Each k rests on every board, and on all its rollouts."""
    chances = defaultdict(list)
    for rollouts in boards:
        count = len(rollouts)
        losses = sum(episode.status != "won" for episode in rollouts)
        all_lose = 1.0
        for drawn in range(largest_k):
            all_lose *= max(0, losses - drawn) / (count - drawn)
            chances[drawn + 1].append(1 - all_lose)
    return {k: fmean(values) for k, values in chances.items()}


def _flat_share(boards: Iterable[Sequence[Digest]]) -> float | None:
    flat = [
        all(math.isclose(episode.reward, rollouts[0].reward, abs_tol=1e-9) for episode in rollouts)
        for rollouts in boards
        if len(rollouts) > 1
    ]
    return fmean(flat) if flat else None
