"""A reply that came through verifiers or Inspect, checked as `phantom-gym eval` checks its own."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from pydantic import BaseModel
from tenacity import AsyncRetrying, retry_if_result, stop_after_attempt, wait_random_exponential

from phantom_gym.dialogue.dialogue import Dialogue
from phantom_gym.dialogue.parsing import Message
from phantom_gym.models.error_rules import Remedy
from phantom_gym.models.errors import bad_ending, playable_reason, reply_failure, rule_for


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
    reply: FrameworkReply = await AsyncRetrying(
        retry=retry_if_result(_should_retry),
        stop=stop_after_attempt(retries + 1),
        wait=wait_random_exponential(multiplier=0.25, max=15),
        retry_error_callback=lambda attempt: attempt.outcome and attempt.outcome.result(),
    )(ask)
    reason = playable_reason(reply.finish_reason, reply.message, reply.usage, reply.failed_ending)
    return reply._replace(finish_reason=reason)


def _should_retry(reply: FrameworkReply) -> bool:
    failure = reply_failure(reply.finish_reason, reply.message, reply.usage, reply.failed_ending)
    return failure is not None and rule_for(failure).remedy is Remedy.RETRY


def failed_ending(answer: Any) -> str | None:
    """What marks an answer as failed, in OpenAI's, Anthropic's, Google's or AWS's form."""
    reasons: list[Any] = []
    match answer.model_dump(warnings=False) if isinstance(answer, BaseModel) else answer:
        case {"choices": [{"message": {"refusal": str(refusal)}}, *_]} if refusal:
            reasons = ["refusal"]
        case {"choices": [dict(choice), *_]} | {"candidates": [dict(choice), *_]}:
            reasons = [*map(choice.get, ("native_finish_reason", "finish_reason", "finishReason"))]
        case {"output": [*_, {"content": [{"type": "refusal"}, *_]}]}:
            reasons = ["refusal"]
        case {"incomplete_details": {"reason": reason}}:
            reasons = [reason]
        case dict(body):
            reasons = [*map(body.get, ("stop_reason", "stopReason", "status"))]
    failure = bad_ending(*reasons)
    return None if failure is None else failure.ending


def token_usage(usage: Any) -> dict[str, int]:
    if usage is None:
        return {}
    return {"prompt_tokens": usage.prompt_tokens, "completion_tokens": usage.completion_tokens}


def native_call(call_id: str, name: str, arguments: str) -> dict[str, Any]:
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
