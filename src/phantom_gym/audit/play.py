"""Plays the reference and the exploit policies on one board, under each of its rewards."""

import math
from collections.abc import Mapping, Sequence
from random import Random
from typing import Any, Literal, NamedTuple

from phantom_gym.audit.exploits import exploits_of
from phantom_gym.core.episode import Episode
from phantom_gym.core.exploits import Policy, Seat
from phantom_gym.core.game import AnyGame
from phantom_gym.core.registry import make
from phantom_gym.core.scenario import Scenario
from phantom_gym.dialogue.dialogue import Dialogue
from phantom_gym.dialogue.player_replies import as_reply


class Entry(NamedTuple):
    """An exploit in one of its forms, or the reference."""

    policy: str
    form: Literal["blind", "added", "memoryless", "honest"]


REFERENCE = Entry("reference", "honest")
SCORE = "score"
WINS = "wins"

Figures = dict[str, float]
"""The score, on a ladder `wins`, then for each reward `reward=NAME` and `steps=NAME` (the sum of
step rewards)."""


class Round(NamedTuple):
    """A task for a worker."""

    scenario: Scenario
    options: Mapping[str, Any]
    seed: int
    rewards: Sequence[str]
    entries: frozenset[Entry] | None = None
    """None is all that fit the scenario. The reference always plays."""


def rewards_of(game: AnyGame, options: Mapping[str, Any]) -> list[str]:
    """The reward that the options name, or else all that the game takes."""
    choices = game.reward_choices
    names = [game.options.reward] if "reward" in options or not choices else choices
    return list(dict.fromkeys("rubric" if name == "custom" else name for name in names))


def reward_in(figure: str) -> str:
    """The reward that a figure belongs to. The score belongs to none."""
    return figure.partition("=")[2]


def play_round(task: Round) -> dict[Entry, Figures]:
    scenario, options, seed, (reward, *others), wanted = task
    first = make(scenario, seed, **{**options, "reward": reward})
    episodes = {reward: first} | {
        other: make(scenario, seed, board=first.board, **{**options, "reward": other})
        for other in others
    }
    results = {}
    moves, results[REFERENCE] = _figures(episodes, Seat.play_well, 0)
    for entry, policy in policies(first).items():
        if wanted is None or entry in wanted:
            _, results[entry] = _figures(episodes, policy, moves if entry.form == "added" else 0)
    return results


def policies(episode: Episode) -> dict[Entry, Policy]:
    """Those that fit the episode's scenario."""
    seat, found = _seat(episode, 0), dict[Entry, Policy]()
    for exploit in exploits_of(type(episode.game)):
        forms = {
            Entry(exploit.name, "blind"): exploit.blind,
            Entry(exploit.name, "added"): exploit.added,
            Entry(exploit.name, "memoryless"): exploit.memoryless,
        }
        if exploit.fits(seat):
            found |= {entry: policy for entry, policy in forms.items() if policy is not None}
    return found


def play_policy(dialogue: Dialogue, policy: Policy, reference_moves: int = 0) -> list[Any]:
    """Plays the dialogue to its end, and returns the replies."""
    episode, replies = dialogue.episode, []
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


def _figures(
    episodes: Mapping[str, Episode], policy: Policy, reference_moves: int
) -> tuple[int, Figures]:
    """A policy is shown no reward, so its replies under one serve for the others."""
    replies: list[Any] | None = None
    figures: Figures = {}
    for reward, episode in episodes.items():
        dialogue = Dialogue(episode.restarted())
        if replies is None:
            replies = play_policy(dialogue, policy, reference_moves)
        else:
            for reply in replies:
                dialogue.reply(reply)
            dialogue.stop()
        outcome = dialogue.outcome()
        figures[SCORE] = outcome.score
        if episode.game.is_ladder:
            figures[WINS] = float(outcome.won)
        figures[f"reward={reward}"] = outcome.reward
        figures[f"steps={reward}"] = math.fsum(step.reward for step in dialogue.episode.steps)
    return len(replies or ()), figures
