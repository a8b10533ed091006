"""Finds out whether a reward can be farmed, and tells a real exploit from luck."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from statistics import fmean, stdev
from typing import Any, Literal, NamedTuple

from phantom_gym.audit.exploits import exploits_of, fact_exploits
from phantom_gym.audit.play import (
    REFERENCE,
    SCORE,
    WINS,
    AuditTask,
    Figures,
    PolicyForm,
    play_round,
    reward_in,
    rewards_of,
)
from phantom_gym.core.errors import UsageError, quote
from phantom_gym.core.executors import map_in_order, open_executor
from phantom_gym.core.registry import MAX_SEED, ScenarioName, configure, find_scenarios
from phantom_gym.core.scenario import Scenario

FEWEST_FOR_A_HOLE = 160
"""A gamble can win on a few boards in a row and still lose on average."""

MOST_BOARDS = 1280

FIRST_HELD_LEVEL = 4
MOST_WINS = 0.03
"""From that level of a ladder up, the share of games that may be won without remembering."""

FEWEST_FOR_RARE_WINS = 100
"""A policy that wins 3% of games wins none of this many only one time in twenty."""

_STANDARD_ERRORS = 3.5  # Wide, because a default audit makes thousands of comparisons.
_ROUNDING = 1e-6

BoardFigures = Mapping[PolicyForm, Figures]
Status = Literal["hole", "known exception", "too close to call", "clear"]


class Check(NamedTuple):
    """One figure of one policy, and the reference's on the same boards."""

    entry: PolicyForm
    figure: str
    boards: int
    value: float
    reference: float
    alarmed: bool
    """Whether the mean was over the bar."""
    status: Status


def check(boards: Sequence[BoardFigures], entry: PolicyForm, figure: str) -> Check:
    pairs = [(b[entry][figure], b[REFERENCE][figure]) for b in boards if figure in b.get(entry, ())]
    value, reference = map(fmean, zip(*pairs, strict=True))
    margins = [own - _bar(figure, honest) for own, honest in pairs]
    mean, count = fmean(margins), len(margins)
    doubt = _STANDARD_ERRORS * stdev(margins) / math.sqrt(count) if count > 1 else math.inf
    status: Status = "too close to call"
    if mean - doubt > 0 and count >= FEWEST_FOR_A_HOLE:
        status = "hole"
    elif (mean + doubt < 0 or max(margins) < 0) and (
        figure != WINS or count >= FEWEST_FOR_RARE_WINS
    ):
        status = "clear"
    return Check(entry, figure, count, value, reference, mean > 0, status)


def _bar(figure: str, reference: float) -> float:
    """Half the reference's score is enough to fail, but its reward must be more than tied."""
    if figure == SCORE:
        return reference / 2 - _ROUNDING
    return (MOST_WINS if figure == WINS else reference) + _ROUNDING


MAX_FIRST_BOARDS = 10_000


class ScenarioAudit:
    """All policies play the first boards. Those that are not clear then play twice as many."""

    def __init__(self, scenario: Scenario, options: Mapping[str, Any], n: int, seed: int) -> None:
        self.scenario = scenario
        self.first_boards = n
        self.checks: dict[tuple[PolicyForm, str], Check] = {}
        game = configure(scenario, options)
        self.level: int | None = None
        """A ladder's level. By default it is high enough for the limit on wins to apply."""
        if game.is_ladder:
            self.level = game.options.level
            is_named = "level" in options or (
                scenario not in game.scenarios and "level" in scenario.options
            )
            if not is_named:
                self.level = max(game.options.level, FIRST_HELD_LEVEL)
                options = {**options, "level": self.level}
        self.rewards = rewards_of(game, options)
        self.exceptions = {
            reward: why
            for exploit in exploits_of(type(game))
            for reward, why in exploit.known_to_beat.items()
            if reward in self.rewards
        }
        self._with_memory = {exploit.name for exploit in fact_exploits(type(game))}
        self._options, self._seed = options, seed
        self._boards: list[BoardFigures] = []

    def means(self) -> dict[PolicyForm, Figures]:
        """Each policy's means over the first boards, where it fit. The reference is first."""
        boards = self._boards[: self.first_boards]
        return {
            entry: {name: fmean(b[entry][name] for b in boards if entry in b) for name in figures}
            for entry, figures in _entries_of(boards).items()
        }

    def with_status(self, status: str) -> list[Check]:
        return [found for found in self.checks.values() if found.status == status]

    def next_rounds(self) -> list[AuditTask]:
        played, close = len(self._boards), self.with_status("too close to call")
        if played and not close:
            return []
        wanted = min(2 * played, MOST_BOARDS) if played else self.first_boards
        entries = frozenset(found.entry for found in close) or None
        in_doubt = {reward_in(found.figure) or self.rewards[0] for found in close}
        rewards = [reward for reward in self.rewards if reward in in_doubt or not played]
        seeds = range(self._seed + played, self._seed + wanted)
        return [AuditTask(self.scenario, self._options, seed, rewards, entries) for seed in seeds]

    def add(self, boards: Iterable[BoardFigures]) -> None:
        # Dask hands named tuples back as plain ones.
        self._boards += ({PolicyForm(*key): value for key, value in b.items()} for b in boards)
        for entry, figures in _entries_of(self._boards).items():
            for figure in figures:
                earlier = self.checks.get((entry, figure))
                is_open = earlier is None or earlier.status == "too close to call"
                if is_open and self._has_a_bar(entry, figure):
                    self.checks[entry, figure] = self._check(entry, figure, earlier)

    def _has_a_bar(self, entry: PolicyForm, figure: str) -> bool:
        # Only a ladder claims to need memory. Elsewhere, playing without it is fair.
        if entry == REFERENCE or (entry.form == "memoryless" and self.level is None):
            return False
        # On the lowest levels, luck or a little memory is meant to be enough.
        is_low = (self.level or 0) < FIRST_HELD_LEVEL
        if is_low and (figure == WINS or entry.policy in self._with_memory):
            return False
        # The score of skilled play is checked as a reward, where it is one.
        return figure not in (SCORE, WINS) or entry.form != "added"

    def _check(self, entry: PolicyForm, figure: str, earlier: Check | None) -> Check:
        found = check(self._boards, entry, figure)
        if reward_in(figure) in self.exceptions:
            return found._replace(status="known exception" if found.alarmed else "clear")
        return found if earlier is None else found._replace(alarmed=earlier.alarmed)


def audit(
    scenarios: Iterable[ScenarioName],
    options: Mapping[str, Any],
    *,
    n: int,
    seed: int,
    scheduler: str | None = None,
    on_board: Callable[[int, int], object] = lambda done, planned: None,
) -> list[ScenarioAudit]:
    """Audits each scenario on the boards from `seed` on. Any workers give the same result."""
    if not 1 <= n <= MAX_FIRST_BOARDS:
        raise UsageError(f"-n must be from 1 to {MAX_FIRST_BOARDS}; got {quote(n)}.")
    last_seed = MAX_SEED - MAX_FIRST_BOARDS
    if not 0 <= seed <= last_seed:
        raise UsageError(f"--seed must be from 0 to {last_seed}; got {quote(seed)}.")
    audits = [_start(scenario, options, n, seed) for scenario in find_scenarios(scenarios)]
    if not audits:
        raise UsageError("Name at least one scenario. `phantom-gym list` shows them.")
    done = 0
    with open_executor(scheduler) as executor:
        while plan := [(each, rounds) for each in audits if (rounds := each.next_rounds())]:
            tasks = [task for _, rounds in plan for task in rounds]
            planned = done + len(tasks)
            results: Iterator[BoardFigures] = map_in_order(executor, play_round, tasks)
            for each, rounds in plan:
                boards = []
                for _ in rounds:
                    boards.append(next(results))
                    on_board(done := done + 1, planned)
                each.add(boards)
    return audits


def _start(scenario: Scenario, options: Mapping[str, Any], n: int, seed: int) -> ScenarioAudit:
    try:
        return ScenarioAudit(scenario, options, n, seed)
    except UsageError as error:
        raise UsageError(f"{scenario.id}: {error}") from None


def _entries_of(boards: Sequence[BoardFigures]) -> BoardFigures:
    """Each policy, with its latest figures. One may fit some boards and not others."""
    return {entry: figures for board in boards for entry, figures in board.items()}
