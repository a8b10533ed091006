"""What verifiers and Inspect share: each reply is checked as `phantom-gym eval` checks its own, and
a finished rollout leaves its record in their results."""

import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, NamedTuple

from pydantic import BaseModel

from phantom_gym.core.options import plain_value
from phantom_gym.core.record import Record, calls_of, credits_of, rebuild
from phantom_gym.dialogue.dialogue import Dialogue
from phantom_gym.dialogue.parsing import Message, utf8_safe
from phantom_gym.judging.records import finish_record
from phantom_gym.models import errors
from phantom_gym.models.transport import AnswerScan

STAND_IN_PROMPT = "The board is made when this example is played."
"""Both want a prompt in every row. This one is never sent to a model."""


class FrameworkReply(NamedTuple):
    finish_reason: str | None
    message: Message
    usage: dict[str, int]
    failed_ending: str | None
    """From the provider's own answer, since both frameworks drop reasons that they do not know."""
    original: Any = None
    """The framework's own object."""

    def play(self, dialogue: Dialogue) -> None:
        dialogue.reply(self.message, finish_reason=self.finish_reason, usage=self.usage)


async def playable_reply(
    ask: Callable[[], Awaitable[FrameworkReply]], retries: int
) -> FrameworkReply:
    """Asks until the model has really replied. Raises ContextOverflow or ProviderFault instead."""

    async def checked() -> FrameworkReply:
        try:
            reason, message, usage, ending, _ = reply = await ask()
        except Exception as error:  # Both frameworks miss some wordings, such as llama.cpp's.
            if errors.is_overflow(error.__cause__ or error):
                raise errors.ContextOverflow from error
            raise
        return reply._replace(finish_reason=errors.playable_reason(reason, message, usage, ending))

    return await errors.retrying_outages(retries)(checked)


def failed_ending(answer: Any) -> str | None:
    """What marks an answer as failed, in OpenAI's, Anthropic's, Google's or AWS's form."""
    body = answer.model_dump(warnings=False) if isinstance(answer, BaseModel) else answer
    scan = AnswerScan(timeout=0)
    with suppress(errors.FailedTry):  # The framework deals with an error in the body.
        scan.note(body if isinstance(body, dict) else {})
    failure = errors.bad_ending(*scan.endings)
    return None if failure is None else failure.ending


def token_usage(usage: Any) -> dict[str, int]:
    if usage is None:
        return {}
    return {"prompt_tokens": usage.prompt_tokens, "completion_tokens": usage.completion_tokens}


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
            step, view = episode.act(call["tool"], **call["arguments"]), episode.view()
            action = " ".join(map(str, step.arguments.values()))
            after = {"position": list(episode.game.position_in(view) or ()), "board": view.text}
            moves.append({"action": action, "reward": call["reward"], **after})
    return moves


def _portable(record: Record) -> Record:
    """A model can write lone surrogates and huge integers, which the frameworks cannot save."""

    def integer(digits: str) -> int | str:
        return int(digits) if abs(int(digits)) < 2**63 else digits

    text = utf8_safe(json.dumps(record, ensure_ascii=False, default=plain_value))
    portable: Record = json.loads(text, parse_int=integer)
    return portable
