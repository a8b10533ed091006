"""Loads LiteLLM, and holds every use of its private parts, which an upgrade may break."""

import os
from datetime import datetime
from functools import cache
from importlib import import_module
from typing import Any
from uuid import uuid4


@cache
def litellm() -> Any:
    """LiteLLM, set to call nothing but the model's endpoint."""
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS", "True")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")  # Or some versions load a .env of theirs.
    module: Any = import_module("litellm")
    module.telemetry = False
    module.disable_hf_tokenizer_download = True
    module.suppress_debug_info = True
    return module


def unlogged_call(model: str, messages: list[Any]) -> Any:
    """LiteLLM's state for one request, less its pricing and callbacks.

    Those take most of a request's CPU time, and can ask other endpoints about the model.
    """
    return _unlogged_type()(
        model=model,
        messages=messages,
        stream=False,
        call_type="acompletion",
        start_time=datetime.now(),
        litellm_call_id=str(uuid4()),
        function_id="",
    )


@cache
def _unlogged_type() -> Any:
    def nothing(*arguments: Any, **keywords: Any) -> None:
        pass

    async def nothing_later(*arguments: Any, **keywords: Any) -> None:
        pass

    litellm()
    base = import_module("litellm.litellm_core_utils.litellm_logging").Logging
    pricing = ("response_cost_calculator", "_response_cost_calculator")
    hooks: dict[str, Any] = dict.fromkeys((*pricing, "success_handler", "failure_handler"), nothing)
    hooks |= dict.fromkeys(("async_success_handler", "async_failure_handler"), nothing_later)
    return type("Unlogged", (base,), hooks)
