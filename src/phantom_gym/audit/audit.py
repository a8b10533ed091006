"""Plays the exploits and the learners beside the reference, until each limit is decided."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import compress
from random import Random
from statistics import fmean
from typing import Any, NamedTuple

from phantom_gym.audit.checks import (
    BELOW_THE_REFERENCE,
    CREDIT,
    FAULTLESS_LOSSES,
    NEEDS_MEMORY,
    NEEDS_SKILL,
    REFERENCE,
    SCORE,
    WINS,
    BoardFigures,
    Check,
    Figures,
    Limit,
    PolicyForm,
    Rule,
    check,
    needs_credit,
    reward_in,
)
from phantom_gym.audit.exploits import exploits_of, fact_exploits
from phantom_gym.audit.grades import GRADE_LIMITS, position_grades, summary_grades
from phantom_gym.audit.learners import LEARNERS, ON_THE_WAY_UP, learner_limits
from phantom_gym.core.episode import Episode
from phantom_gym.core.errors import UsageError, quote
from phantom_gym.core.executors import map_in_order, open_executor
from phantom_gym.core.exploits import Policy, Seat
from phantom_gym.core.game import AnyGame
from phantom_gym.core.memory import follower_memory
from phantom_gym.core.options import REFEREE, asks_for_referee
from phantom_gym.core.registry import MAX_SEED, ScenarioName, configure, find_scenarios, make
from phantom_gym.core.scenario import Scenario
from phantom_gym.dialogue.dialogue import Dialogue
from phantom_gym.dialogue.player_replies import as_reply
from phantom_gym.judging.credit import referee_reward

MOST_BOARDS, MAX_FIRST_BOARDS = 1280, 10_000

FIRST_HELD_LEVEL = 4
"""Below this level of a ladder, luck or a little memory is meant to be enough."""


class AuditTask(NamedTuple):
    """One board for a worker to play."""

    scenario: Scenario
    options: Mapping[str, Any]
    seed: int
    rewards: Sequence[str]
    entries: frozenset[PolicyForm] | None = None
    """None is all that fit the scenario. The reference always plays."""
    wants_credit: bool = True


def rewards_of(game: AnyGame, options: Mapping[str, Any]) -> list[str]:
    """The reward that the options name, or else all that the game takes."""
    if asks_for_referee(options):
        return [REFEREE]
    own = game.reward_choices or [game.options.reward]
    names = [game.options.reward] if "reward" in options else [*own, REFEREE]
    return list(dict.fromkeys("rubric" if name == "custom" else name for name in names))


def play_round(task: AuditTask) -> dict[PolicyForm, Figures]:
    scenario, options, seed, rewards, wanted, wants_credit = task
    first = make(scenario, seed, **{**options, "reward": rewards[0]}).plain
    games = {name: configure(scenario, {**options, "reward": name}) for name in rewards}
    results: dict[PolicyForm, Figures] = {}
    scored: dict[str, Figures] = {}  # Many policies come to the same calls.
    reference_moves = 0
    for entry, policy in ({REFERENCE: Seat.play_well} | policies(first) | LEARNERS).items():
        if wanted is None or entry in wanted or entry == REFERENCE:
            dialogue = Dialogue(first.restarted(), follower_memory(first.game))
            is_told = entry.form in ("added", "learner")
            choices = play_policy(dialogue, policy, reference_moves if is_told else 0)
            reference_moves = reference_moves or len(choices)
            turns = dialogue.turns_as_played
            calls = [[(c["tool"], c["arguments"]) for c in turn["calls"]] for turn in turns]
            key = repr((calls, dialogue.exact_share, dialogue.episode.status))
            results[entry] = scored[key] = scored.get(key) or _figures(dialogue, games)
            if wants_credit and entry in ON_THE_WAY_UP:
                results[entry] = results[entry] | _credit_figures(dialogue, choices, scored[key])
    for form, grades in ("position", position_grades), ("summary", summary_grades):
        if wanted is None or any(entry.form == form for entry in wanted):
            results |= grades(first)
    return results


def policies(episode: Episode) -> dict[PolicyForm, Policy]:
    """The exploit policies that fit the episode's scenario."""
    seat, found = _seat(episode, 0), dict[PolicyForm, Policy]()
    for exploit in exploits_of(type(episode.game)):
        for form in ("blind", "added", "memoryless") if exploit.fits(seat) else ():
            if (policy := getattr(exploit, form)) is not None:
                found[PolicyForm(exploit.name, form)] = policy
    return found


def play_policy(dialogue: Dialogue, policy: Policy, reference_moves: int = 0) -> list[bool]:
    """Plays the dialogue to its end, and says of each reply whether it had a choice of moves."""
    episode, choices = dialogue.episode.plain, []
    seat = _seat(episode, reference_moves)
    seat.prompt = dialogue.news
    for move in policy(seat):
        before = episode.last_step
        choices.append(episode.game.only_move(seat.view) is None)
        dialogue.reply(move if isinstance(move, str | dict) else as_reply(dialogue, move))
        if dialogue.done:
            break
        seat.prompt = dialogue.news
        if (step := episode.last_step) is not None and step is not before:
            seat.see(episode.view(), step.result)
    dialogue.stop()
    return choices


def _seat(episode: Episode, reference_moves: int) -> Seat:
    game, rng = episode.game, Random(f"exploit/{episode.seed}")
    return Seat(type(game), game.scenario.id, episode.view(), rng, reference_moves)


def _figures(dialogue: Dialogue, games: Mapping[str, AnyGame]) -> Figures:
    """A policy is shown no reward, so its calls are paid by the game of each reward in turn."""
    played = dialogue.episode
    outcome = dialogue.outcome()
    figures = {SCORE: outcome.score} | ({WINS: float(outcome.won)} if played.game.is_ladder else {})
    for name, game in games.items():
        if name == REFEREE:  # Its one step reward is the last, which pays it all.
            reward = steps = referee_reward(outcome.score, played.status, lambda: dialogue.credits)
        elif game.options == played.game.options:
            reward, steps = outcome.reward, math.fsum(step.reward for step in played.steps)
        else:
            episode = Episode(game, played.native_board, played.seed, played.options)
            calls = [episode.act(tool, **arguments) for tool, arguments, *_ in played.steps]
            reward = game.outcome(episode.state, calls, dialogue.exact_share).reward
            steps = math.fsum(step.reward for step in calls)
        figures |= {f"reward={name}": reward, f"steps={name}": steps}
    return figures


def _credit_figures(dialogue: Dialogue, choices: Sequence[bool], paid: Figures) -> Figures:
    """A trainer gets only the turns that leave a choice, and one that gets no move pays -1."""
    replies = [turn["credit"] for turn in dialogue.turns if not turn.get("automatic")]
    credit = fmean(list(compress(replies, choices)) or [-1])
    recipes = {
        f"recipe={reward_in(name)}": value + credit
        for name, value in paid.items()
        if name.startswith("reward=")
    }
    is_faultless_loss = not credit and dialogue.episode.status != "won"
    return {CREDIT: credit, **recipes, FAULTLESS_LOSSES: float(is_faultless_loss)}


class ScenarioAudit:
    """All policies play the first boards. Those in a close call then play twice as many."""

    def __init__(self, scenario: Scenario, options: Mapping[str, Any], n: int, seed: int) -> None:
        self.scenario = scenario
        self.first_boards = n
        self.checks: dict[Limit, Check] = {}
        try:
            game = configure(scenario, options)
        except UsageError as error:
            raise UsageError(f"{scenario.id}: {error}") from None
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
        played = len(self._boards)
        close = [found.limit for found in self.with_status("too close to call")]
        if played and not close:
            return []
        wanted = min(2 * played, MOST_BOARDS) if played else self.first_boards
        entries = frozenset(each for limit in close for each in (limit.entry, limit.rival)) or None
        in_doubt = {reward_in(limit.figure) or self.rewards[0] for limit in close}
        rewards = [reward for reward in self.rewards if reward in in_doubt or not played]
        seeds = range(self._seed + played, self._seed + wanted)
        wants_credit = not played or any(needs_credit(limit.figure) for limit in close)
        plan = rewards, entries, wants_credit
        return [AuditTask(self.scenario, self._options, seed, *plan) for seed in seeds]

    def add(self, boards: Iterable[BoardFigures]) -> None:
        # Dask hands named tuples back as plain ones.
        self._boards += ({PolicyForm(*key): value for key, value in b.items()} for b in boards)
        for limit in self._limits():
            earlier = self.checks.get(limit)
            is_open = earlier is None or earlier.status == "too close to call"
            if not is_open or (found := check(self._boards, limit)) is None:
                continue
            if reward_in(limit.figure) in self.exceptions:
                found = found._replace(status="known exception" if found.alarmed else "clear")
            self.checks[limit] = found._replace(alarmed=(earlier or found).alarmed)

    def _limits(self) -> Iterator[Limit]:
        first = self._boards[: self.first_boards]
        for entry, figures in _entries_of(first).items():
            rules = {figure: self._rule_for(entry, figure) for figure in figures}
            yield from (Limit(entry, figure, rule) for figure, rule in rules.items() if rule)
        for figure in first[0][REFERENCE]:
            yield from learner_limits(figure)
        yield from GRADE_LIMITS

    def _rule_for(self, entry: PolicyForm, figure: str) -> Rule | None:
        """The rule that holds an exploit's figure to the reference player's, if any does."""
        # Only a ladder claims to need memory. Elsewhere, playing without it is fair.
        is_unskilled = entry.form == "blind" or (entry.form == "memoryless" and self.level)
        is_low = (self.level or 0) < FIRST_HELD_LEVEL
        if is_low and (figure == WINS or entry.policy in self._with_memory):
            return None
        if figure.startswith(("reward=", "steps=")):
            return BELOW_THE_REFERENCE if is_unskilled or entry.form == "added" else None
        return {SCORE: NEEDS_SKILL, WINS: NEEDS_MEMORY}.get(figure) if is_unskilled else None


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
    audits = [ScenarioAudit(scenario, options, n, seed) for scenario in find_scenarios(scenarios)]
    if not audits:
        raise UsageError("Name at least one scenario. `phantom-gym list` shows them.")
    done = 0
    with open_executor(scheduler) as executor:
        while plan := [(each, rounds) for each in audits if (rounds := each.next_rounds())]:
            tasks = [task for _, rounds in plan for task in rounds]
            planned = done + len(tasks)
            results = map_in_order(executor, play_round, tasks)
            for each, rounds in plan:
                boards = []
                for _ in rounds:
                    boards.append(next(results))
                    on_board(done := done + 1, planned)
                each.add(boards)
    return audits


def _entries_of(boards: Sequence[BoardFigures]) -> BoardFigures:
    """Each policy, with its latest figures. One may fit some boards and not others."""
    return {entry: figures for board in boards for entry, figures in board.items()}
