"""Plays the reference and the exploit policies on one board, under each of its rewards."""

import math
from collections.abc import Mapping, Sequence
from random import Random
from typing import Any, Literal, NamedTuple

from phantom_gym.audit.exploits import exploits_of
from phantom_gym.core.episode import Episode
from phantom_gym.core.exploits import Policy, Seat
from phantom_gym.core.game import AnyGame
from phantom_gym.core.memory import follower_memory
from phantom_gym.core.options import REFEREE, asks_for_referee
from phantom_gym.core.registry import configure, make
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
