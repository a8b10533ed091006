"""What an operator can set. Free of heavy imports, so that the command line can show defaults."""

import os
from dataclasses import dataclass

ENV_NAME = "visual_memory"


@dataclass(frozen=True, kw_only=True)
class ServerSettings:
    host: str = "127.0.0.1"
    allowed_origins: tuple[str, ...] = ()
    max_sessions: int = 2000
    idle_timeout: float = 1800.0
    workers: int = max(1, min(4, (os.cpu_count() or 2) - 1))
