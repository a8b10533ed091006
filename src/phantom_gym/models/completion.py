"""One reply, with what it cost."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from phantom_gym.models.prices import read_usage


class Completion(NamedTuple):
    message: Any
    finish_reason: str | None
    usage: dict[str, Any]

    @property
    def cost(self) -> float:
        return float(self.usage.get("cost") or 0.0)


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
    native = (choice.get("provider_specific_fields") or {}).get("native_finish_reason")
    if "error" in (native, choice.get("finish_reason")):
        raise RuntimeError("the provider failed while it wrote the reply")
    return Completion(choice["message"], choice.get("finish_reason"), read_usage(answer))
