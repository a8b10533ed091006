"""The reasoning in a reply that stays in the conversation."""

from collections.abc import Mapping
from typing import Any

# Some providers refuse a conversation whose thinking was not sent back.
_THINKING_FIELDS = ("thinking_blocks", "reasoning_content", "reasoning_items")


def reasoning_fields(reply: Mapping[str, Any]) -> dict[str, Any]:
    return {name: reply[name] for name in _THINKING_FIELDS if reply.get(name)}
