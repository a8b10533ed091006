"""The few figures of a record that statistics need, so that a run's transcripts stay on disk."""

import math
from array import array
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from itertools import chain, takewhile
from statistics import fmean
from sys import intern
from typing import Any, Literal, NamedTuple

from phantom_gym.core.levels import level_label
from phantom_gym.core.memory import notes_were_cut
from phantom_gym.core.players import exact_module
from phantom_gym.core.record import Record, board_id, calls_of
from phantom_gym.core.usage import Usage, stored_usage
from phantom_gym.core.verdicts import VERDICTS
from phantom_gym.dialogue.contexts import contexts_of, past_sizes

EpisodeKey = tuple[str, str, int, int]
"""Player, scenario, seed and rollout: what names an episode within a run."""

BoardKey = tuple[str, int, bytes]
"""Scenario, seed and a hash of the hidden board: what two players must share to be paired."""

MEMORY_MARK = "/memory="
"""What stands before the memory in the label of an entry, in a run of several."""

LostBy = Literal["unreadable", "cut_off", "refused", "context"]


class MarkedOrder(NamedTuple):
    kind: str
    age: int
    band: int
    mark: str


class Digest(NamedTuple):
    """One episode without its board and turns."""

    player: str
    scenario: str
    """The label of its entry in the run, which is mostly the scenario's id."""
    seed: int
    rollout: int
    game: str
    rules_version: int
    memory: str
    board_hash: bytes
    status: str
    score: float
    reward: float
    metric_names: tuple[str, ...]
    metric_values: "array[float]"
    verdict_counts: tuple[int, ...]
    """How many calls got each of VERDICTS."""
    cut_replies: int
    usage: Usage
    """What all tries at this episode used."""
    level: int | None = None
    """Its level, if the game is a ladder."""
    models: tuple[str, ...] = ()
    """The model ids that the provider returned."""
    lost_by: LostBy | None = None
    """What ended it, if that was the form of the replies or the prompt's size, and no move."""
    cut_notes: int = 0
    """How many of its turns wrote notes that the limit cut."""
    max_tokens: int | None = None
    """The lowest limit on a reply that was sent."""
    system_as_user: bool = False
    """Whether the rules went into a user message, as the server took no system message."""
    restarted: bool = False
    orders: tuple[MarkedOrder, ...] = ()
    passed_orders: int = 0
    """How many orders were lost to replies that could not be read."""
    context_tokens: float | None = None
    """In a game with orders, the mean size of the past in the prompts that the player answered."""
    is_paraphrased: bool = False
    """Whether a memory system gave text, and never a sentence of the game's."""

    @property
    def prompt_tokens(self) -> int:
        return self.usage.prompt_tokens

    @property
    def completion_tokens(self) -> int:
        return self.usage.completion_tokens

    @property
    def cost(self) -> float | None:
        return self.usage.cost

    @property
    def has_replies(self) -> bool:
        """Whether a model or a reply function has played a turn of it."""
        return bool(self.usage.requests and any(self.verdict_counts))

    @property
    def key(self) -> EpisodeKey:
        return self.player, self.scenario, self.seed, self.rollout

    @property
    def board(self) -> BoardKey:
        """A ladder's board has the same key whether or not its label names the level."""
        label = self.scenario if self.level is None else level_label(self.scenario, self.level)
        return label, self.seed, self.board_hash

    @property
    def metrics(self) -> dict[str, float]:
        return dict(zip(self.metric_names, self.metric_values, strict=True))


def episode_key(stored: Mapping[str, Any]) -> EpisodeKey:
    """The key of a record, or of the episode that a diagnosis is about."""
    label = stored.get("entry", stored["scenario"])
    return stored["player"], label, stored["seed"], stored["rollout"]


def digest(record: Record) -> Digest:
    """A record's digest. Damage raises KeyError, TypeError, AttributeError or ValueError."""
    turns, usage, metrics = record["turns"], record["usage"], record["metrics"]
    verdicts = Counter(call["verdict"] for call in calls_of(record))
    level = record.get("recipe", {}).get("level")
    return Digest(
        player=intern(_field(record, "player", str)),
        scenario=intern(_field(record, "entry" if "entry" in record else "scenario", str)),
        seed=_field(record, "seed", int),
        rollout=_field(record, "rollout", int),
        game=intern(_field(record, "game", str)),
        rules_version=_field(record, "rules_version", int),
        memory=intern(str(record["memory"])),
        board_hash=board_id(record["game"], record["board"]),
        status=intern(_field(record, "status", str)),
        score=_number(record, "score"),
        reward=_number(record, "reward"),
        metric_names=_shared(tuple(metrics)),
        metric_values=array("d", metrics.values()),
        verdict_counts=tuple(verdicts[verdict] for verdict in VERDICTS),
        cut_replies=sum(turn["finish_reason"] == "length" for turn in turns),
        usage=stored_usage({"requests": sum(bool(turn["usage"]) for turn in turns), **usage}),
        level=level if isinstance(level, int) else None,
        models=_shared(tuple(usage.get("models", ()))),
        lost_by=_lost_by(record, verdicts),
        cut_notes=sum(notes_were_cut(turns)),
        max_tokens=usage.get("max_tokens"),
        system_as_user=bool(usage.get("system_as_user")),
        restarted=bool(record.get("restarted")),
        **(_of_orders(record) if "orders" in record else {}),
    )


def _of_orders(record: Record) -> dict[str, Any]:
    # After four unreadable replies, the game's own pass follows the last of them in its turn.
    passes = [t["calls"][-1] for t in record["turns"] if t["calls"][0]["tool"] is None]
    sizes = list(past_sizes(record))
    texts = ("\n".join(chain(lines, *given["found"])) for _, lines, given in contexts_of(record))
    return {
        "orders": tuple(
            MarkedOrder(intern(order["kind"]), order["age"], order["band"], intern(order["mark"]))
            for order in record["orders"]
        ),
        "passed_orders": sum(len(call["arguments"].get("bays", ())) for call in passes),
        "context_tokens": fmean(sizes) if sizes else None,
        "is_paraphrased": any("memory" in turn for turn in record["turns"][:1])
        and any(sizes)
        and not any(map(exact_module().has_sentences, texts)),
    }


def _lost_by(record: Record, verdicts: Mapping[Any, int]) -> LostBy | None:
    status = record["status"]
    if status == "context_overflow":
        return "context"
    if status == "truncated" and 2 * verdicts["illegal"] >= record.get("steps", math.inf):
        return "refused"
    last_unreadable = takewhile(
        lambda turn: all(call["tool"] is None for call in turn["calls"]), reversed(record["turns"])
    )
    reasons = [turn["finish_reason"] for turn in last_unreadable]
    if status == "forfeit" and reasons:
        return "cut_off" if "length" in reasons else "unreadable"
    return None


def _field(record: Mapping[str, Any], name: str, kind: Any) -> Any:
    if not isinstance(record[name], kind):
        raise TypeError(f"{name} has the wrong type")
    return record[name]


def _number(record: Mapping[str, Any], name: str) -> float:
    number = float(_field(record, name, int | float))
    if not math.isfinite(number):
        raise ValueError(f"{name} is not finite")
    return number


@lru_cache(maxsize=64)
def _shared(names: tuple[str, ...]) -> tuple[str, ...]:
    return names
