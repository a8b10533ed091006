"""Plays a stored episode again on a board dealt from its seed, and finds where the two differ."""

import copy
import json
import math
from collections.abc import Container, Mapping
from itertools import takewhile
from typing import Any

from phantom_gym.core.errors import MAX_TEXT_BYTES, quote
from phantom_gym.core.options import plain_value
from phantom_gym.core.record import Record, calls_of, rebuild, recipe_of
from phantom_gym.core.registry import make
from phantom_gym.dialogue.contexts import as_messages, contexts_of
from phantom_gym.dialogue.dialogue import Dialogue
from phantom_gym.dialogue.parsing import REST_DROPPED
from phantom_gym.evaluation.plan import Setup
from phantom_gym.judging.records import finish_record

_ABSENT = object()


def difference(stored: Any, due: Any, path: str = "", ignored: Container[str] = ()) -> str | None:
    """The first place where two JSON values differ. The last digits vary between machines."""
    if stored == due:
        return None
    if isinstance(stored, dict) and isinstance(due, dict):
        keys = (key for key in {**due, **stored} if key not in ignored)
        parts = [(stored.get(k, _ABSENT), due.get(k, _ABSENT), f"{path}.{k}") for k in keys]
    elif isinstance(stored, list) and isinstance(due, list):
        pairs = enumerate(zip(stored, due, strict=False))
        parts = [(*pair, f"{path}[{place}]") for place, pair in pairs]
        parts.append((len(stored), len(due), f"the length of {path.lstrip('.')}"))
    elif {type(stored), type(due)} == {float} and math.isclose(stored, due, abs_tol=1e-6):
        return None
    else:
        if isinstance(stored, str) and isinstance(due, str):
            same = takewhile(lambda pair: pair[0] == pair[1], zip(stored, due, strict=False))
            start = max(0, sum(1 for _ in same) - 20)
            stored, due = stored[start:], due[start:]
        was, wanted = ("absent" if each is _ABSENT else quote(each) for each in (stored, due))
        return f"{path.lstrip('.')} is {was}, and should be {wanted}"
    return next(filter(None, (difference(*part, ignored) for part in parts)), None)


def as_json(value: Any) -> Any:
    return json.loads(json.dumps(value, default=plain_value))


def check_replies(record: Record, setup: Setup, dialogue: Dialogue, is_asked: bool) -> str | None:
    """Gives the replies to a new dialogue, which must come to the same record.

    A player that `is_asked` by requests cannot give up, and no other can outgrow its context.
    """
    if problem := difference(record["board"], as_json(dialogue.episode.board), "board"):
        return problem
    remembered = contexts_of(record)
    replies = [turn for turn in record["turns"] if not turn.get("automatic")]
    for turn in [*replies, None]:
        while dialogue.past.is_waiting and not dialogue.done:
            if (given := next(remembered, None)) is None:
                break
            dialogue.give(as_messages(given[1]), given[2]["found"])
        if turn is not None:
            if dialogue.past.is_waiting:
                return "it lacks what its memory system gave"
            reply = _as_sent(turn["reply"])
            dialogue.reply(reply, finish_reason=turn["finish_reason"], usage=turn["usage"])
    if not dialogue.done:
        dialogue.stop("context_overflow" if is_asked else "forfeit")
    labels: dict[str, Any] = {"player": record["player"], "rollout": record["rollout"]}
    due = as_json(finish_record(dialogue.record(credit=False), entry=setup.label, **labels))
    if is_asked and record["usage"].get("requests", 0) < len(replies):
        return "it holds more replies than requests"
    return (
        difference(record["turns"], due["turns"], "turns")
        or difference(record, due, ignored=("usage", "memory_replies", "restarted"))
        or difference(record["usage"].get("models"), due["usage"].get("models"), "usage.models")
    )


def check_calls(record: Record, setup: Setup) -> str | None:
    """For a release that may have worded its prompts, and read replies, in other ways."""
    episode = make(setup.scenario, record["seed"], **setup.options).plain
    recipe = as_json(recipe_of(episode.game, setup.options))
    if problem := (
        difference(as_json(rebuild(record).board), as_json(episode.board), "board")
        or difference(record["recipe"], shared_keys(recipe, record["recipe"]), "recipe")
    ):
        return problem
    for number, call in enumerate(c for c in calls_of(record) if c["tool"] is not None):
        result = as_json(episode.act(str(call["tool"]), **call["arguments"]).result)
        is_refused = "error" in result and "error" in call["result"]
        problem = difference(call["result"], result, f"the result of call {number + 1}")
        if problem and not is_refused:
            return problem
    if not episode.done:
        episode.stop("context_overflow" if record["status"] == "context_overflow" else "forfeit")
    due = {"game": episode.game.name, "status": episode.status, "score": episode.outcome().score}
    return difference(shared_keys(record, due), due)


def shared_keys(values: Mapping[str, Any], other: Container[str]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if key in other}


def _as_sent(reply: Any) -> Any:
    """A record holds only the start of a reply that was too long, so filler stands for the rest."""
    if isinstance(reply, str) and reply.endswith(REST_DROPPED):
        return {"content": reply.removesuffix(REST_DROPPED), "rest": " " * (MAX_TEXT_BYTES + 1)}
    return copy.deepcopy(reply)
