"""A try that gave no reply: whose fault it is, and how long to wait before the next."""

import json
import random
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from typing import Any

import tenacity

from phantom_gym.dialogue.parsing import MALFORMED_CALL, reply_text
from phantom_gym.dialogue.reasoning import REASONING_FIELDS, is_thought
from phantom_gym.models.error_rules import ENDINGS, RULES, Remedy, Rule

DEFAULT_RETRIES = 9
"""With the waits below, about a minute: the window of most rate limits."""

_backoff = tenacity.wait_exponential(multiplier=0.25, max=15)
_LONGEST_WAIT = 600
_LONGEST_WORDS = 20_000
_STATUS_OF_TYPE = {
    "invalid_request_error": "400",
    "authentication_error": "401",
    "billing_error": "402",
    "rate_limit_error": "429",
    "rate_limit_exceeded": "429",
}
_CUT_OFF = ("length", "max_tokens", "max_output_tokens")


class ContextOverflow(Exception):
    """The prompt does not fit. That is the model's limit, so the episode is scored as it stands."""


class ProviderFault(Exception):
    """No reply could be had. The episode ends as an error, and is left out of averages."""


class Outage(ProviderFault):
    """A server answered, but its model never ran or broke off. Another try may work."""


class TooLong(Exception):
    """The reply outgrew the limit, so the rest was not read."""


@dataclass(eq=False)
class FailedTry(Exception):
    """A try that gave no reply."""

    said: str
    """The cause, for a person."""
    status: int | None = None
    body: Any = None
    headers: Mapping[str, str] = field(default_factory=dict)
    kind: str = ""
    """The name of LiteLLM's class for it, or UNREACHABLE."""
    ending: str | None = None
    """The provider's finish reason, if that is what marks the reply as failed."""
    timed_out: bool = False
    url: str = ""

    @classmethod
    def of(
        cls, body: Any, status: int, headers: Mapping[str, str] | None = None, kind: str = ""
    ) -> "FailedTry":
        """From an answer in any provider's form. An error in a 200 body gives its own status."""
        with suppress(TypeError, ValueError, RecursionError):
            body = json.loads(body)
        error = _error_in(body)
        names = [error.get(name) for name in ("code", "type", "status")]
        if status < 300:
            codes = (_STATUS_OF_TYPE.get(str(name), str(name)) for name in names)
            status = next((int(code) for code in codes if re.fullmatch(r"[45]\d\d", code)), 500)
        metadata = error.get("metadata")  # OpenRouter keeps the upstream provider's words here.
        upstream = metadata.get("raw") if isinstance(metadata, Mapping) else None
        message = error.get("message") or error.get("detail") or _text(body) or "an empty answer"
        label = next((name for name in names if isinstance(name, str) and "_" in name), None)
        said = " ".join(_text(part) for part in (message, upstream) if part)
        said += f" (HTTP {status}{f', {label}' if label else ''})"
        return cls(said, status, body, headers or {}, kind)

    @classmethod
    def from_error(cls, error: BaseException) -> "FailedTry":
        status = getattr(error, "status_code", None)
        status = status if isinstance(status, int) else None
        return cls(str(error), status, kind=type(error).__name__)

    @classmethod
    def without_reply(cls, body: Any) -> "FailedTry":
        failure = cls.of(body, 200)
        failure.said = f"an answer without a reply: {failure.said}"
        return failure

    @property
    def all_text(self) -> str:
        return f"{self.kind} {self.said[:_LONGEST_WORDS]} {_text(self.body)[:_LONGEST_WORDS]}"

    @property
    def failed_text(self) -> str:
        """What the model wrote, if the provider quotes a call that it could not parse."""
        quoted = re.search(r"raw='(.*)'", self.said, re.DOTALL)
        error = _error_in(self.body)
        return _text(
            error.get("failed_generation") or error.get("finishMessage") or (quoted and quoted[1])
        )


def rule_for(failure: FailedTry, *, answered: bool = True, opening: bool = False) -> Rule:
    """The failure's rule. `answered`: the model has replied before. `opening`: a game begins."""
    if failure.ending:
        return ENDINGS[failure.ending]
    words = failure.all_text
    opening = opening or _leaves_no_room(words)
    return next(
        rule
        for rule in RULES
        if not (rule.until_answered and answered)
        and (opening or not rule.at_opening)
        and (rule.statuses is None or failure.status in rule.statuses)
        and re.search(rule.wording, words, re.IGNORECASE)
    )


def _leaves_no_room(words: str) -> bool:
    """Whether the limit on a reply alone fills the context, so that no prompt would fit."""
    reply = re.search(r"too large: (\d{1,9})|(\d{1,9}) (?:in the completion|output tokens)", words)
    context = re.search(r"context length is (\d{1,9})", words)
    return bool(reply and context and int(reply[1] or reply[2]) >= int(context[1]))


def bad_ending(*reasons: Any) -> FailedTry | None:
    """The failure that a reply's finish reasons show, if any. Give the most exact one first."""
    ending = next((str(r).lower() for r in reasons if str(r).lower() in ENDINGS), None)
    if ending is None:
        return None
    given = ", ".join(dict.fromkeys(str(reason) for reason in reasons if reason))
    return FailedTry(f"finish reason {given}", ending=ending)


def reply_failure(
    finish_reason: str | None, message: Any, usage: Mapping[str, Any] | None, native: Any = None
) -> FailedTry | None:
    """The failure that a finished reply shows, if any. `native` is the provider's own reason."""
    message = message if isinstance(message, Mapping) else {"content": message}
    if failure := bad_ending(native, finish_reason, "refusal" if message.get("refusal") else None):
        return failure
    if usage is None or usage.get("prompt_tokens") or _holds_output(message):
        return None
    return FailedTry("an empty reply that counts no tokens of prompt, so the model never ran")


def playable_reason(
    finish_reason: str | None,
    message: Any = None,
    usage: Mapping[str, Any] | None = None,
    native: Any = None,
) -> str | None:
    """The finish reason to play a reply with. Raises ContextOverflow or ProviderFault instead.

    Give `usage` if the reply came from a server, so that an outage is told from a silent model.
    """
    failure = reply_failure(finish_reason, message, usage, native)
    if failure is None:
        return "length" if str(finish_reason).lower() in _CUT_OFF else finish_reason
    rule = rule_for(failure)
    if rule.remedy is Remedy.MALFORMED:
        return MALFORMED_CALL
    if rule.remedy is Remedy.OVERFLOW:
        raise ContextOverflow(failure.said)
    fault = Outage if rule.remedy is Remedy.RETRY else ProviderFault
    raise fault(f"{rule.advice} The cause: {failure.said}" if rule.advice else failure.said)


def retrying_outages(retries: int = DEFAULT_RETRIES, **settings: Any) -> tenacity.AsyncRetrying:
    """The retries for replies that come through a user's function or a framework's client."""
    stop, retry = tenacity.stop_after_attempt(1 + retries), tenacity.retry_if_exception_type(Outage)
    return tenacity.AsyncRetrying(retry=retry, stop=stop, wait=backoff, reraise=True, **settings)


def _holds_output(message: Mapping[str, Any]) -> bool:
    content = message.get("content")
    thinks = isinstance(content, list) and any(map(is_thought, content))
    fields = any(message.get(name) for name in ("tool_calls", "function_call", *REASONING_FIELDS))
    return thinks or fields or bool(reply_text(message).strip())


def is_overflow(error: BaseException) -> bool:
    """Whether an exception from any client says that the prompt does not fit."""
    rule = rule_for(FailedTry.from_error(error))
    return Remedy.OVERFLOW in (rule.remedy, rule.at_last)


def failure_of(attempt: tenacity.RetryCallState) -> FailedTry:
    failure = attempt.outcome.exception() if attempt.outcome else None
    assert isinstance(failure, FailedTry)
    return failure


def seconds_to_wait(attempt: tenacity.RetryCallState) -> float:
    """Exponential backoff, or longer if the provider asks for that."""
    return max(backoff(attempt), min(_asked_wait(failure_of(attempt)), _LONGEST_WAIT))


def backoff(attempt: tenacity.RetryCallState) -> float:
    """The jitter keeps episodes that failed together from coming back together."""
    return _backoff(attempt) * random.SystemRandom().uniform(0.75, 1.25)


_WAIT_IN_WORDS = re.compile(
    r"(?:retryDelay\W+|try again in |retry (?:in|after) )(?:(\d+)m)?(\d+(?:\.\d+)?) ?(ms|milli|s)",
    re.IGNORECASE,
)


def _asked_wait(failure: FailedTry) -> float:
    """From Retry-After, which holds seconds or a date, or else from the body, as Gemini has it."""
    with suppress(ValueError):
        return float(failure.headers.get("retry-after-ms", "")) / 1000
    with suppress(ValueError):
        return float(failure.headers.get("retry-after", ""))
    with suppress(ValueError):
        date = parsedate_to_datetime(failure.headers.get("retry-after", ""))
        return date.timestamp() - time.time()
    waits = (
        60 * float(minutes or 0) + float(number) / (1 if unit.lower() == "s" else 1000)
        for minutes, number, unit in _WAIT_IN_WORDS.findall(failure.all_text)
    )
    return max(waits, default=0.0)


def _error_in(body: Any) -> Mapping[str, Any]:
    body = body[0] if isinstance(body, list) and body else body
    if not isinstance(body, Mapping):
        return {}
    error = body.get("error")
    return error if isinstance(error, Mapping) else {"message": error, **body}


def _text(value: Any) -> str:
    return (
        value if isinstance(value, str) else json.dumps(value, ensure_ascii=False) if value else ""
    )
