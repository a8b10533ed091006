"""Plays the exploits beside the reference, and tells a reward that can be farmed from luck."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from random import Random
from statistics import fmean, stdev
from typing import Any, Literal, NamedTuple

from phantom_gym.audit.exploits import exploits_of, fact_exploits
from phantom_gym.core.episode import Episode
from phantom_gym.core.errors import UsageError, quote
from phantom_gym.core.executors import map_in_order, open_executor
from phantom_gym.core.exploits import Policy, Seat
from phantom_gym.core.game import AnyGame
from phantom_gym.core.memory import follower_memory
from phantom_gym.core.options import REFEREE, asks_for_referee
from phantom_gym.core.registry import MAX_SEED, ScenarioName, configure, find_scenarios, make
from phantom_gym.core.results import Outcome
from phantom_gym.core.scenario import Scenario
from phantom_gym.dialogue.dialogue import Dialogue
from phantom_gym.dialogue.player_replies import as_reply
from phantom_gym.judging.credit import referee_reward


class PolicyForm(NamedTuple):
    """An exploit in one of its forms, or the reference."""

    policy: str
    form: Literal["blind", "added", "memoryless", "honest"]


REFERENCE = PolicyForm("reference", "honest")
SCORE = "score"
WINS = "wins"

Figures = dict[str, float]
"""The score, on a ladder `wins`, then for each reward `reward=NAME` and `steps=NAME` (the sum of
step rewards)."""


class AuditTask(NamedTuple):
    """One board for a worker to play."""

    scenario: Scenario
    options: Mapping[str, Any]
    seed: int
    rewards: Sequence[str]
    entries: frozenset[PolicyForm] | None = None
    """None is all that fit the scenario. The reference always plays."""


def rewards_of(game: AnyGame, options: Mapping[str, Any]) -> list[str]:
    """The reward that the options name, or else all that the game takes."""
    if asks_for_referee(options):
        return [REFEREE]
    own = game.reward_choices or [game.options.reward]
    names = [game.options.reward] if "reward" in options else [*own, REFEREE]
    return list(dict.fromkeys("rubric" if name == "custom" else name for name in names))


def reward_in(figure: str) -> str:
    """The reward that a figure belongs to. The score belongs to none."""
    return figure.partition("=")[2]


def play_round(task: AuditTask) -> dict[PolicyForm, Figures]:
    scenario, options, seed, rewards, wanted = task
    first = make(scenario, seed, **{**options, "reward": rewards[0]})
    scorer = _Scorer(first, rewards)
    honest = Dialogue(first.restarted(), follower_memory(first.game))
    moves = len(play_policy(honest, Seat.play_well))
    results = {REFERENCE: scorer.figures(honest)}
    for entry, policy in policies(first).items():
        if wanted is None or entry in wanted:
            dialogue = Dialogue(first.restarted(), follower_memory(first.game))
            play_policy(dialogue, policy, moves if entry.form == "added" else 0)
            results[entry] = scorer.figures(dialogue)
    return results


def policies(episode: Episode) -> dict[PolicyForm, Policy]:
    """The exploit policies that fit the episode's scenario."""
    seat, found = _seat(episode, 0), dict[PolicyForm, Policy]()
    for exploit in exploits_of(type(episode.game)):
        forms = {
            PolicyForm(exploit.name, "blind"): exploit.blind,
            PolicyForm(exploit.name, "added"): exploit.added,
            PolicyForm(exploit.name, "memoryless"): exploit.memoryless,
        }
        if exploit.fits(seat):
            found |= {entry: policy for entry, policy in forms.items() if policy is not None}
    return found


def play_policy(dialogue: Dialogue, policy: Policy, reference_moves: int = 0) -> list[Any]:
    """Plays the dialogue to its end, and returns the replies."""
    episode, replies = dialogue.episode.plain, []
    seat = _seat(episode, reference_moves)
    seat.prompt = dialogue.news
    for move in policy(seat):
        before = episode.last_step
        replies.append(move if isinstance(move, str | dict) else as_reply(dialogue, move))
        dialogue.reply(replies[-1])
        if dialogue.done:
            break
        seat.prompt = dialogue.news
        if (step := episode.last_step) is not None and step is not before:
            seat.see(episode.view(), step.result)
    dialogue.stop()
    return replies


def _seat(episode: Episode, reference_moves: int) -> Seat:
    game, rng = episode.game, Random(f"exploit/{episode.seed}")
    return Seat(type(game), game.scenario.id, episode.view(), rng, reference_moves)


class _Scorer:
    """Scores games on one board. A policy is shown no reward, so one game serves for them all."""

    def __init__(self, first: Episode, rewards: Sequence[str]) -> None:
        scenario, options = first.game.scenario, first.options
        self._games = {name: configure(scenario, {**options, "reward": name}) for name in rewards}
        self._known: dict[str, Figures] = {}

    def figures(self, dialogue: Dialogue) -> Figures:
        """Many policies come to the same calls, and those are scored once."""
        turns = dialogue.turns_as_played
        calls = [[(call["tool"], call["arguments"]) for call in turn["calls"]] for turn in turns]
        key = repr((calls, dialogue.exact_share, dialogue.episode.status))
        if key not in self._known:
            self._known[key] = self._figures(dialogue)
        return self._known[key]

    def _figures(self, dialogue: Dialogue) -> Figures:
        played = dialogue.episode.plain
        own = {name: _outcome_in(g, dialogue) for name, g in self._games.items() if name != REFEREE}
        outcome = (next(iter(own.values()), None) or _outcome_in(played.game, dialogue))[0]
        figures = {SCORE: outcome.score}
        if played.game.is_ladder:
            figures[WINS] = float(outcome.won)
        for name, (paid, step_rewards) in own.items():
            figures |= {f"reward={name}": paid.reward, f"steps={name}": step_rewards}
        if REFEREE in self._games:  # Its one step reward is the last, which pays it all.
            earned = referee_reward(outcome.score, played.status, lambda: dialogue.credits)
            figures |= {f"reward={REFEREE}": earned, f"steps={REFEREE}": earned}
        return figures


def _outcome_in(game: AnyGame, dialogue: Dialogue) -> tuple[Outcome, float]:
    """The outcome of the dialogue's calls in this game, and the sum of their step rewards."""
    episode = played = dialogue.episode.plain
    if game is not played.game:
        episode = Episode(game, played.native_board, played.seed, played.options)
        for tool, arguments, *_ in played.steps:
            episode.act(tool, **arguments)
    steps = episode.steps
    outcome = game.outcome(episode.state, steps, dialogue.exact_share)
    return outcome, math.fsum(step.reward for step in steps)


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
