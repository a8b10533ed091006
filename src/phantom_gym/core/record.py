"""The record of an episode: the source of every score, verdict, picture and table."""

import dataclasses
import hashlib
import json
from collections.abc import Iterator, Mapping
from typing import Any, NotRequired, TypedDict

from phantom_gym.core.episode import Episode
from phantom_gym.core.errors import UsageError, quote
from phantom_gym.core.game import AnyGame
from phantom_gym.core.options import REFEREE, plain_json
from phantom_gym.core.registry import game_class, is_refereed, make
from phantom_gym.core.results import Order, Outcome, Result, Step
from phantom_gym.core.scenario import Scenario
from phantom_gym.core.tools import Arguments
from phantom_gym.core.usage import StoredUsage
from phantom_gym.core.verdicts import Verdict

FORMAT = 1


class Move(TypedDict):
    tool: str
    arguments: Arguments


class NeededFact(TypedDict):
    """A fact that was out of view, and that a call's verdict rests on."""

    cell: list[int]
    """The row and the column."""
    content: str
    shown: int
    """The last turn, counted from 1, whose prompt showed it or announced its move."""
    changes: int
    """How often what the cell holds had been overwritten."""


class Call(TypedDict):
    """One call in a turn. The referee fills in `verdict` and what follows it."""

    tool: str | None
    """None for a reply, or a call, that could not be read."""
    arguments: Arguments
    result: Result
    reward: float
    verdict: Verdict | None
    regret: float | None
    reason: NotRequired[str]
    better: NotRequired[Move | None]
    load: NotRequired[int]
    """How many facts that still mattered were out of view. Only a game with facts has it."""
    needed: NotRequired[list[NeededFact]]


Change = list[str | list[int]]
"""A memory system's context, as `dialogue/contexts.py` stores it."""


class Remembered(TypedDict):
    """What a memory system gave for one turn's prompt."""

    context: Change
    found: list[list[str]]
    """For each of the turn's queries, the texts that its search returned."""


class MemoryReply(TypedDict):
    """A reply that a memory system got through its `llm`."""

    turn: int
    """The turn that it was preparing, counted from 1."""
    request: str
    """A hash of what it asked."""
    reply: str
    usage: StoredUsage


class Turn(TypedDict):
    """One prompt and its reply."""

    shown: str
    """What was new in the prompt. Empty for a call that was made on the episode itself."""
    reply: str | dict[str, Any]
    finish_reason: str | None
    usage: StoredUsage
    notes: str | None
    """The notepad after this reply. None in a mode without one."""
    calls: list[Call]
    credit: NotRequired[float]
    """From -1 to 0: what the referee took off for this turn's calls."""
    automatic: NotRequired[bool]
    """Whether the turn needed no decision, and was played without asking the player."""
    memory: NotRequired[Remembered]


class Record(TypedDict):
    """One episode. docs/run-format.md describes each key. Release 0.1 wrote no optional ones."""

    format: int
    game: str
    rules_version: int
    player: str | None
    scenario: str
    entry: NotRequired[str]
    """Its label in the run, if that is not the scenario's id."""
    options: dict[str, Any]
    seed: int
    rollout: int
    memory: str
    observation: str
    tool_calls: NotRequired[str]
    status: str | None
    """None while the game goes on."""
    error: NotRequired[str]
    referee_error: NotRequired[str]
    score: float
    reward: float
    metrics: dict[str, float]
    usage: StoredUsage
    budget: NotRequired[int]
    steps: NotRequired[int]
    recipe: dict[str, Any]
    """Every option in force, so that the record replays without its scenario file."""
    board: dict[str, Any]
    turns: list[Turn]
    orders: NotRequired[list[Order]]
    memory_replies: NotRequired[list[MemoryReply]]
    restarted: NotRequired[bool]
    """Whether an earlier try was interrupted, and the player could not go on from there."""


def call_entry(tool: str | None, arguments: Arguments, result: Result, reward: float) -> Call:
    return Call(
        tool=tool, arguments=arguments, result=result, reward=reward, verdict=None, regret=None
    )


def step_entry(step: Step) -> Call:
    return call_entry(step.tool, step.arguments, step.result, step.reward)


def lone_call(step: Step, shown: str = "") -> Turn:
    """The turn of a call whose reply, if there was one, is not known."""
    return Turn(
        shown=shown, reply="", finish_reason=None, usage={}, notes=None, calls=[step_entry(step)]
    )


def recipe_of(game: AnyGame, options: Mapping[str, Any]) -> dict[str, Any]:
    """Every option in force in a game that was made with `options`."""
    recipe = dataclasses.asdict(game.options)
    return recipe | {"reward": REFEREE} if is_refereed(game.scenario, options) else recipe


def build_record(
    episode: Episode,
    outcome: Outcome,
    turns: list[Turn],
    *,
    memory: str,
    observation: str,
    tool_calls: str,
) -> Record:
    """The record as the episode stands, with no player's name and no verdicts."""
    game = episode.game
    record = Record(
        format=FORMAT,
        game=game.name,
        rules_version=game.rules_version,
        player=None,
        scenario=game.scenario.id,
        options=json.loads(plain_json(episode.options)),
        seed=episode.seed,
        rollout=0,
        memory=memory,
        observation=observation,
        tool_calls=tool_calls,
        status=episode.status,
        score=outcome.score,
        reward=outcome.reward,
        metrics=outcome.metrics,
        usage={},
        budget=episode.budget,
        steps=episode.state.steps,
        recipe=json.loads(plain_json(recipe_of(game, episode.options))),
        board=episode.board,
        turns=turns,
    )
    if orders := game.orders(episode.state):
        record["orders"] = orders
    return record


def calls_of(record: Record) -> Iterator[Call]:
    return (call for turn in record["turns"] for call in turn["calls"])


def credits_of(record: Record) -> list[float]:
    """Each turn's credit, in a record that the referee has read."""
    return [turn["credit"] for turn in record["turns"]]


def board_id(game: str, board: Mapping[str, Any]) -> bytes:
    """Names a hidden board, alike in every process. Two seeds or files can give the same one."""
    # Browser play stores these, so the way they are made cannot change.
    return hashlib.sha256(json.dumps([game, board], sort_keys=True).encode()).digest()[:12]


def check_is_record(record: object) -> None:
    """Raises UsageError for a value from a user that is no record."""
    if not isinstance(record, Mapping):
        raise UsageError(f"A record is a dict, such as Dialogue.record(); got {quote(record)}.")
    for key in ("game", "rules_version", "scenario", "seed", "memory", "recipe", "board", "turns"):
        if key not in record:
            raise UsageError(f"The record lacks the key {key!r}. Pass a complete record.")


def has_todays_rules(record: Record) -> bool:
    return record["rules_version"] == game_class(record["game"]).rules_version


def scenario_of(record: Record) -> Scenario:
    name = record["scenario"]
    return Scenario(name, record["game"], name, options=record["recipe"])


def rebuild(record: Record) -> Episode:
    """The record's episode before its first call. Raises UsageError if it cannot be replayed."""
    check_is_record(record)
    try:
        if not has_todays_rules(record):
            raise UsageError(
                f"It was played under version {record['rules_version']} of the rules, and these "
                f"are version {game_class(record['game']).rules_version}. Use the release that "
                "played it."
            )
        episode = make(scenario_of(record), record["seed"], board=record["board"])
    except UsageError as error:
        whose = f"{quote(record.get('player'))} on {quote(record['scenario'])}"
        raise UsageError(f"Cannot replay {whose}: {error}") from None
    # As they were given. The recipe has applied them.
    episode.plain.options = record.get("options", {})
    return episode
