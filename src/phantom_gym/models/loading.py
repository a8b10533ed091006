"""Loads LiteLLM, which takes seconds, only when it is needed."""

import os
from functools import cache
from importlib import import_module
from threading import Lock
from typing import Any

_OFFLINE = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_MODE": "PRODUCTION",  # Or it loads a .env from some folder above its own.
}
_loading = Lock()


@cache
def litellm() -> Any:
    """LiteLLM, with the lists that it ships in place of those that it would download."""
    with _loading:
        added = {name: value for name, value in _OFFLINE.items() if name not in os.environ}
        os.environ.update(added)
        try:
            import_module("litellm.anthropic_beta_headers_manager").reload_beta_headers_config()
        finally:
            for name in added:
                del os.environ[name]
    module: Any = import_module("litellm")
    module.suppress_debug_info = True  # Or each failed try prints a banner among the results.
    return module
