"""Sorts a provider's failures into those to try again, to record, and to stop the run for."""

import random
import re
import socket
import time
from collections.abc import Iterator
from contextlib import suppress
from email.utils import parsedate_to_datetime

from tenacity import RetryCallState, wait_exponential

DEFAULT_RETRIES = 9
"""With the waits below, about a minute: the window of most rate limits."""

_backoff = wait_exponential(multiplier=0.25, max=15)
_LONGEST_WAIT = 600
_OVERFLOW = re.compile(
    r"context_length_exceeded|maximum context length|prompt is too long"
    r"|exceeds? the (available |maximum )?context (size|length|window)",
    re.IGNORECASE,
)


class ContextOverflow(Exception):
    """The prompt does not fit. That is the model's limit, so the episode is scored as it stands."""


class ProviderFault(Exception):
    """No reply could be had. The episode ends as an error, outside every mean."""


def status_of(error: BaseException) -> int | None:
    status = getattr(error, "status_code", None)
    return status if isinstance(status, int) else None


def is_overflow(error: BaseException) -> bool:
    """By LiteLLM's class, or by the wording, for the servers and clients that it does not cover."""
    return type(error).__name__ == "ContextWindowExceededError" or bool(
        _OVERFLOW.search(str(error))
    )


def is_out_of_credit(error: BaseException) -> bool:
    return status_of(error) == 402 or "exceeded your current quota" in str(error)


def is_passing(error: BaseException) -> bool:
    """Whether another try may work: rate limits, timeouts, 5xx, dropped links and garbage."""
    if not isinstance(error, Exception) or is_overflow(error) or is_out_of_credit(error):
        return False
    status = status_of(error)
    return status is None or status in (408, 409, 425, 429) or not 400 <= status < 500


def is_unreachable(error: BaseException) -> bool:
    """Whether nothing listens at the address, or its name is unknown."""
    causes = _chain(error)
    return any(isinstance(cause, ConnectionRefusedError | socket.gaierror) for cause in causes)


def seconds_to_wait(attempt: RetryCallState) -> float:
    """Exponential backoff, or longer if the provider's Retry-After asks for it."""
    error = attempt.outcome.exception() if attempt.outcome else None
    headers = getattr(error, "litellm_response_headers", None) or {}
    # The jitter keeps episodes that failed together from coming back together.
    backoff = _backoff(attempt) * random.SystemRandom().uniform(0.75, 1.25)
    return max(backoff, min(_retry_after(headers.get("retry-after")), _LONGEST_WAIT))


def _retry_after(value: str | None) -> float:
    """The header holds seconds or a date."""
    if value:
        with suppress(ValueError):
            return float(value)
        with suppress(ValueError):
            return parsedate_to_datetime(value).timestamp() - time.time()
    return 0.0


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    seen: set[int] = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__
