"""One reply, with what it cost."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from phantom_gym.dialogue.reasoning import FIELD_USED, PROVIDER_FIELDS, REASONING_FIELDS
from phantom_gym.models.errors import playable_reason
from phantom_gym.models.prices import read_usage


class Completion(NamedTuple):
    message: Any
    finish_reason: str | None
    usage: dict[str, Any]


def read_completion(answer: Any) -> Completion:
    """From a string, an assistant message, or a whole chat completion in OpenAI's form."""
    if hasattr(answer, "model_dump"):
        answer = answer.model_dump(exclude_none=True, warnings=False)
    if not isinstance(answer, str | Mapping | None):
        raise TypeError(
            "a reply is a string, an assistant message or a chat completion, not "
            f"{type(answer).__name__}"
        )
    if not isinstance(answer, Mapping) or "choices" not in answer:
        return Completion(answer, None, {})
    choice = answer["choices"][0]
    # LiteLLM turns a reason that it does not know into "stop", and keeps the provider's here.
    native = (choice.get(PROVIDER_FIELDS) or choice).get("native_finish_reason")
    usage = read_usage(answer)
    reason = playable_reason(choice.get("finish_reason"), choice["message"], usage, native)
    return Completion(choice["message"], reason, usage)


def reply_message(response: Any, body: Mapping[str, Any]) -> dict[str, Any]:
    """The message in LiteLLM's response, with the reasoning of the provider's `body` held once."""
    message: dict[str, Any] = response.choices[0].message.model_dump(
        exclude_none=True, warnings=False
    )
    sent = (body.get("choices") or [{}])[0].get("message") or {}
    message |= {name: sent[name] for name in REASONING_FIELDS if sent.get(name) is not None}
    own = message.pop(PROVIDER_FIELDS, {})
    own = {name: value for name, value in own.items() if value and name not in REASONING_FIELDS}
    if (thought := message.pop("reasoning", None)) and not sent.get("reasoning_content"):
        message["reasoning_content"], own[FIELD_USED] = thought, "reasoning"
    return message | ({PROVIDER_FIELDS: own} if own else {})
