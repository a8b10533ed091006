"""The record of an episode: the source of every score, verdict, picture and table."""

import dataclasses
import json
from collections.abc import Iterable, Mapping
from typing import Any

from phantom_gym.core.episode import Episode
from phantom_gym.core.game import Scenario
from phantom_gym.core.options import plain_json
from phantom_gym.core.registry import make
from phantom_gym.core.results import Outcome, Result, Step

FORMAT = 1

Record = dict[str, Any]


def call_entry(tool: str | None, arguments: Any, result: Result, reward: float) -> Record:
    """One call in a turn. `tool` is None for an unreadable one. The referee fills in the rest."""
    entry = {"tool": tool, "arguments": arguments, "result": result, "reward": reward}
    return entry | {"verdict": None, "regret": None}


def step_entry(step: Step) -> Record:
    return call_entry(step.tool, step.arguments, step.result, step.reward)


def unprompted_turn(step: Step) -> Record:
    """The turn of a call that was made on the episode itself, and so answers no prompt."""
    blank = {"shown": "", "reply": "", "finish_reason": None, "notes": None}
    return {**blank, "usage": {}, "calls": [step_entry(step)]}


def build_record(
    episode: Episode, outcome: Outcome, turns: Iterable[Record], **labels: Any
) -> Record:
    """`labels` set or add keys, such as `player`, `rollout` and `memory`."""
    game = episode.game
    return {
        "format": FORMAT,
        "game": game.name,
        "rules_version": game.rules_version,
        "player": None,
        "scenario": game.scenario.id,
        "options": json.loads(plain_json(episode.options)),
        "seed": episode.seed,
        "rollout": 0,
        "memory": None,
        "status": episode.status,
        "score": outcome.score,
        "reward": outcome.reward,
        "metrics": outcome.metrics,
        "usage": {},
        "budget": episode.budget,
        "steps": episode.state.steps,
        **labels,
        # Every option in force, so that a record replays without its scenario file.
        "recipe": json.loads(plain_json(dataclasses.asdict(game.options))),
        "board": episode.board,
        "turns": list(turns),
    }


def rebuild(record: Mapping[str, Any]) -> Episode:
    """The record's episode, before its first call."""
    return make(scenario_of(record), record["seed"], board=record["board"])


def scenario_of(record: Mapping[str, Any]) -> Scenario:
    name = record["scenario"]
    return Scenario(name, record["game"], name, options=record["recipe"])
