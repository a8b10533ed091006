"""What a finished rollout leaves in the results of verifiers or Inspect."""

import json
from typing import Any

from phantom_gym.core.options import plain_value
from phantom_gym.core.record import Record, calls_of, credits_of, rebuild
from phantom_gym.dialogue.dialogue import Dialogue
from phantom_gym.dialogue.parsing import utf8_safe
from phantom_gym.judging.records import finish_record

STAND_IN_PROMPT = "The board is made when this example is played."
"""Both want a prompt in every row. This one is never sent to a model."""


def rollout_info(
    dialogue: Dialogue, model: str, error: str | None = None, rollout: int = 0
) -> dict[str, Any]:
    """The refereed record, each turn's credit, and the moves of a game that has a position.

    `error` is a fault that was not the player's.
    """
    # A game that goes on and had no fault was ended by one of the framework's own limits.
    dialogue.stop("truncated" if error is None else "error")
    fault = error if dialogue.episode.status == "error" else None
    record = dialogue.record(credit=False)
    record = _portable(finish_record(record, player=model, rollout=rollout, error=fault))
    info: dict[str, Any] = {"record": record, "credit": credits_of(record)}
    if dialogue.episode.game.position_in(dialogue.episode.view()) is not None:
        info["move_history"] = _move_history(record)
    return info


def metrics(record: Record | None) -> dict[str, float]:
    """The figures of a record, its reward functions among them. A fault has none."""
    if record is None or record["status"] == "error":
        return {}
    figures = {"score": record["score"], "won": record["status"] == "won", **record["metrics"]}
    return {name: float(value) for name, value in figures.items()}


def _move_history(record: Record) -> list[dict[str, Any]]:
    episode, moves = rebuild(record).plain, []
    for call in calls_of(record):
        if call["tool"] is not None:
            step = episode.act(call["tool"], **call["arguments"])
            view = episode.view()
            action = " ".join(map(str, step.arguments.values()))
            position = list(episode.game.position_in(view) or ())
            moves.append(
                {
                    "position": position,
                    "action": action,
                    "reward": call["reward"],
                    "board": view.text,
                }
            )
    return moves


def _portable(record: Record) -> Record:
    """A model can write lone surrogates and huge integers, which the frameworks cannot save."""

    def integer(digits: str) -> int | str:
        return int(digits) if abs(int(digits)) < 2**63 else digits

    text = utf8_safe(json.dumps(record, ensure_ascii=False, default=plain_value))
    portable: Record = json.loads(text, parse_int=integer)
    return portable
