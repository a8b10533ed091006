"""Classifies a provider's errors: whose fault each is, and what to do about it."""

import json
import random
import re
import socket
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from enum import Enum, auto
from typing import Any, NamedTuple

from tenacity import RetryCallState, wait_exponential

from phantom_gym.dialogue.parsing import MALFORMED_CALL, reply_text
from phantom_gym.dialogue.reasoning import REASONING_FIELDS, is_thought

DEFAULT_RETRIES = 9
"""With the waits below, about a minute: the window of most rate limits."""

_backoff = wait_exponential(multiplier=0.25, max=15)
_LONGEST_WAIT = 600
_LONGEST_WORDS = 20_000


class ContextOverflow(Exception):
    """The prompt does not fit. That is the model's limit, so the episode is scored as it stands."""


class ProviderFault(Exception):
    """No reply could be had. The episode ends as an error, and is left out of averages."""


class Remedy(Enum):
    RETRY = auto()
    STOP = auto()
    """The run stops, since every episode would fail alike."""
    ERROR = auto()
    OVERFLOW = auto()
    MALFORMED = auto()
    """The model wrote a call that its provider could not parse."""


@dataclass(eq=False)
class Failure(Exception):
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
    costly: bool = False
    """Whether it timed out or took long, so that a further try may cost as much again."""

    @classmethod
    def of(cls, body: Any, status: int, headers: Mapping[str, str]) -> "Failure":
        """From an answer in any provider's form. An error in a 200 body gives its own status."""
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
        return cls(f"{said} (HTTP {status}{f', {label}' if label else ''})", status, body, headers)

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


UNREACHABLE = "Unreachable"
_STATUS_OF_TYPE = {
    "invalid_request_error": "400",
    "authentication_error": "401",
    "billing_error": "402",
    "rate_limit_error": "429",
    "rate_limit_exceeded": "429",
}


class Rule(NamedTuple):
    """Applies to a failure with one of `statuses` whose words hold one of `wordings`."""

    remedy: Remedy
    wordings: tuple[str, ...] = ("",)
    statuses: Collection[int] | None = None
    advice: str = ""
    """What the user is told, with fields that the client fills in."""
    until_answered: bool = False
    """It applies only before the model's first reply, which shows that the settings work."""
    at_opening: bool = False
    """It applies only to a prompt that holds no history."""
    at_last: Remedy = Remedy.ERROR
    """The remedy when the last try fails too."""

    def matches(self, status: int | None, words: str) -> bool:
        in_range = self.statuses is None or status in self.statuses
        return in_range and bool(re.search("|".join(self.wordings), words, re.IGNORECASE))


_MALFORMED = (
    r"tool_use_failed|output_parse_failed|failed_generation",  # Groq, Cerebras
    r"error parsing tool call|tool call parsing failed|XML syntax error on line",  # Ollama
    r"failed to parse (input at pos|tool call)|produced output that does not match",  # llama.cpp
    r"unexpected tokens remaining in message header|while expecting start token",  # vLLM
    r"invalid sequence as part of ToolUse",  # Bedrock
    r"MALFORMED_FUNCTION_CALL",  # Gemini, through a gateway
)
_NO_CREDIT = (
    r"insufficient[_ ](quota|balance|credit|funds)|credit[_ ]balance|no credits",
    r"billing_hard_limit|billing_not_active|exceeded_current_quota|enable billing",
    r"(spend(ing)?|usage|credit|budget) (limit|cap)|key limit exceeded|budget (has been )?exceeded",
    r"credits? (are|is) (depleted|exhausted)|out of credit|(have any|all available) credits",
    r"account .{0,60}(suspended|in good standing)",
)
_DAILY_QUOTA = (r"per[-_ ]?(day|month)|\b[TR]PD\b|(daily|weekly|monthly) \w* ?(quota|limit)",)
_OVERFLOW = (
    r"ContextWindowExceededError|context[_ ](length|window)[_ ]exceeded|exceed_context_size",
    r"maximum (context|prompt|model|input) length",  # OpenAI, vLLM, xAI, Mistral, DeepSeek
    r"(prompt|input) (is )?too long",  # Anthropic, Bedrock, Fireworks, Ollama
    # llama.cpp, LM Studio, Ollama, SGLang, Together, OpenAI
    r"(exceed\w*|(longer|greater|larger) than) [\w' ]{0,30}context (size|length|window|limit)",
    r"context (length|window|size) (is |of )?only|context window exceeds|context (the )?overflows",
    r"reached context length|n_keep\W+\d+\W*>= ?n_ctx",  # LM Studio
    r"(input|prompt)\b.{0,60}exceeds? (the )?(max|limit of|configured limit)",  # SGLang, Gemini
    r"exceeds (the )?(max_model_len|capacity of the engine)|max_tokens must be at least 1, got -",
    r"reduce the length of the (messages|prompt|input)|current length is \d+ while limit",  # Groq
    r"`inputs` (tokens \+ `max_new_tokens` must be|must have less than)",  # TGI, Together
    r"exceeded model token limit|range of input length should be|too many input tokens",
)
_REPLY_LIMIT = r"max_?(new_|completion_|output_?)?tokens(?! must be at least)"
_UNKNOWN_MODEL = (
    r"model_(not_found|decommissioned)|invalid[_ ]model\b(?! output)|not a valid model",
    r"model not exist|no models loaded|unexpected endpoint",
)
_REFUSALS = frozenset(range(400, 500)) - {408, 409, 425, 429, 498, 499}

_NO_MODEL = "There is no model {name}{where}. {find}"
_NO_TOOLS = "If the model has no tool calls, use --tool-calls text."
_BAD_KEY = "The key for {name} was rejected or is missing. Check {key}."
_OUT_OF_CREDIT = "The account for {name} is out of credit. Add credit, then resume the run."
_FILTERED = "The provider's content filter stopped the reply."

_RULES = (
    # This rule is first because such an error quotes the model, which may have written anything.
    Rule(Remedy.MALFORMED, _MALFORMED),
    Rule(Remedy.RETRY, (r"in[-_ ]flight",), (402,)),  # OpenRouter reserves credit for each request.
    Rule(Remedy.STOP, statuses=(402,), advice=_OUT_OF_CREDIT),
    Rule(
        Remedy.STOP,
        (*_DAILY_QUOTA, r"\blimit: 0\b"),
        (403, 429),
        "The account's quota for {name} is used up for today or longer. Resume the run later.",
    ),
    # No wait helps a request that alone is over the limit for a minute.
    Rule(
        Remedy.STOP,
        (r"request too large for",),
        advice="One request is over the rate limit for {name}. Lower --max-tokens, or raise the "
        "account's limit.",
        until_answered=True,
    ),
    Rule(Remedy.ERROR, (r"request too large for",)),
    Rule(Remedy.RETRY, (r"per[-_ ]?(min|sec)|\b[TR]PM\b",), (403, 413, 429)),
    Rule(Remedy.STOP, _NO_CREDIT, advice=_OUT_OF_CREDIT),
    # Gemini uses OpenAI's words for spent credit also for a limit that passes.
    Rule(Remedy.RETRY, (r"RetryInfo|retry in \d",), (429,)),
    Rule(Remedy.STOP, (r"exceeded your current quota",), advice=_OUT_OF_CREDIT),
    Rule(Remedy.RETRY, statuses=(429,)),
    Rule(Remedy.STOP, statuses=(401,), advice=_BAD_KEY),
    Rule(
        Remedy.STOP,
        (r"API_KEY_INVALID|incorrect API key|API key (not valid|expired)",),
        None,
        _BAD_KEY,
    ),
    Rule(
        Remedy.STOP,
        (
            _REPLY_LIMIT,
            r"[1-9]\d* (tokens )?(in|for) the (completion|output)|[1-9]\d* output tokens",
        ),
        (400, 413, 422),
        "{name} refuses the limit on a reply's length. Lower --max-tokens, or give the server a "
        "longer context.",
        until_answered=True,
        at_opening=True,
    ),
    Rule(
        Remedy.STOP,
        (r"\bnum_ctx\b",),
        (400,),
        "The first prompt does not fit in the context of {name}. Raise num_ctx in --model-args.",
        until_answered=True,
        at_opening=True,
    ),
    # llama.cpp's slots share one cache, so other games may be what fills it.
    Rule(Remedy.RETRY, (r"context size has been exceeded",), at_last=Remedy.OVERFLOW),
    Rule(Remedy.OVERFLOW, _OVERFLOW),
    Rule(
        Remedy.ERROR,
        (r"ContentPolicyViolation|content[_ ](filter|policy|management)|moderation|was flagged",),
        _REFUSALS,
        _FILTERED,
    ),
    Rule(Remedy.STOP, statuses=(403,), advice=_BAD_KEY, until_answered=True),
    Rule(
        Remedy.STOP,
        ("UnsupportedParamsError",),
        advice="{name} does not support one of the settings. Leave that one out.",
    ),
    Rule(
        Remedy.STOP,
        (r"^\w+Error .*(No module named|pip install|locate credentials|default credentials)",),
        advice="LiteLLM lacks a package or credentials for {name}.",
        until_answered=True,
    ),
    Rule(
        Remedy.RETRY,
        (f"^{UNREACHABLE}",),
        advice="Cannot reach {name}{where}. Start its server, or check --base-url.",
        until_answered=True,
        at_last=Remedy.STOP,
    ),
    Rule(Remedy.STOP, (r"support tool use",), (404,), _NO_TOOLS, until_answered=True),
    Rule(Remedy.STOP, statuses=(404, 405), advice=_NO_MODEL, until_answered=True),
    Rule(Remedy.STOP, _UNKNOWN_MODEL, advice=_NO_MODEL, until_answered=True),
    Rule(Remedy.ERROR, (r"tool|function.call",), (400, 422), _NO_TOOLS),
    Rule(Remedy.ERROR, (r"requires --jinja",), advice=_NO_TOOLS),
    Rule(Remedy.ERROR, statuses=_REFUSALS),
    Rule(Remedy.RETRY),
)
"""The first rule that applies decides."""

_ENDINGS = {
    reason: rule
    for rule, reasons in (
        (
            Rule(Remedy.RETRY, advice="The provider failed while it wrote the reply."),
            "error abort aborted cancelled failed insufficient_system_resource network_error "
            "server_error server_timeout timeout malformed_response schema_enforcement_failed",
        ),
        (
            Rule(Remedy.ERROR, advice=_FILTERED),
            "content_filter content_filtered refusal safety recitation language other blocklist "
            "prohibited_content spii image_safety escalation guardrail_intervened sensitive "
            "error_toxic model_armor blocked",
        ),
        (Rule(Remedy.ERROR), "missing_thought_signature"),
        (Rule(Remedy.OVERFLOW), "model_context_window_exceeded model_length context_length"),
        (
            Rule(Remedy.MALFORMED),
            "malformed_function_call unexpected_tool_call too_many_tool_calls malformed_tool_use "
            "malformed_model_output",
        ),
    )
    for reason in reasons.split()
}
"""The finish reasons that mark a reply as no move. LiteLLM turns many of them into "stop"."""


def rule_for(failure: Failure, *, answered: bool = True, opening: bool = False) -> Rule:
    """The failure's rule. `answered`: the model has replied before. `opening`: a game begins."""
    if failure.ending:
        return _ENDINGS[failure.ending]
    words = failure.all_text
    opening = opening or _leaves_no_room(words)
    return next(
        rule
        for rule in _RULES
        if not (rule.until_answered and answered)
        and (opening or not rule.at_opening)
        and rule.matches(failure.status, words)
    )


def _leaves_no_room(words: str) -> bool:
    """Whether the limit on a reply alone fills the context, so that no prompt would fit."""
    reply = re.search(r"too large: (\d{1,9})|(\d{1,9}) (?:in the completion|output tokens)", words)
    context = re.search(r"context length is (\d{1,9})", words)
    return bool(reply and context and int(reply[1] or reply[2]) >= int(context[1]))


def bad_ending(*reasons: Any) -> Failure | None:
    """The failure that a reply's finish reasons show, if any. Give the most exact one first."""
    ending = next((str(r).lower() for r in reasons if str(r).lower() in _ENDINGS), None)
    if ending is None:
        return None
    given = ", ".join(dict.fromkeys(str(reason) for reason in reasons if reason))
    return Failure(f"finish reason {given}", ending=ending)


def reply_failure(
    finish_reason: str | None, message: Any, usage: Mapping[str, Any] | None, native: Any = None
) -> Failure | None:
    """The failure that a finished reply shows, if any. `native` is the provider's own reason."""
    message = message if isinstance(message, Mapping) else {"content": message}
    if failure := bad_ending(native, finish_reason, "refusal" if message.get("refusal") else None):
        return failure
    counted = usage is None or usage.get("prompt_tokens") or usage.get("completion_tokens")
    if counted or _holds_output(message):
        return None
    return Failure("an empty reply that counts no tokens, so the model never ran")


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
        return "length" if finish_reason == "max_tokens" else finish_reason
    rule = rule_for(failure)
    if rule.remedy is Remedy.MALFORMED:
        return MALFORMED_CALL
    if rule.remedy is Remedy.OVERFLOW:
        raise ContextOverflow(failure.said)
    raise ProviderFault(f"{rule.advice} The cause: {failure.said}" if rule.advice else failure.said)


def _holds_output(message: Mapping[str, Any]) -> bool:
    content = message.get("content")
    thinks = isinstance(content, list) and any(map(is_thought, content))
    fields = any(message.get(name) for name in ("tool_calls", *REASONING_FIELDS))
    return thinks or fields or bool(reply_text(message).strip())


def status_of(error: BaseException) -> int | None:
    status = getattr(error, "status_code", None)
    return status if isinstance(status, int) else None


def is_overflow(error: BaseException) -> bool:
    """Whether an exception from any client says that the prompt does not fit."""
    rule = rule_for(Failure(str(error), status_of(error), kind=type(error).__name__))
    return Remedy.OVERFLOW in (rule.remedy, rule.at_last)


def is_unreachable(error: BaseException) -> bool:
    """Whether nothing listens at the address, or its name is unknown."""
    causes = _chain(error)
    return any(isinstance(cause, ConnectionRefusedError | socket.gaierror) for cause in causes)


def failure_of(attempt: RetryCallState) -> Failure:
    failure = attempt.outcome.exception() if attempt.outcome else None
    assert isinstance(failure, Failure)
    return failure


def seconds_to_wait(attempt: RetryCallState) -> float:
    """Exponential backoff, or longer if the provider asks for that."""
    # The jitter keeps episodes that failed together from coming back together.
    backoff = _backoff(attempt) * random.SystemRandom().uniform(0.75, 1.25)
    return max(backoff, min(_asked_wait(failure_of(attempt)), _LONGEST_WAIT))


_WAIT_IN_WORDS = re.compile(
    r"(?:retryDelay\W+|try again in |retry (?:in|after) )(?:(\d+)m)?(\d+(?:\.\d+)?) ?(ms|milli|s)",
    re.IGNORECASE,
)


def _asked_wait(failure: Failure) -> float:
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
    if isinstance(error, Mapping):
        return error
    return {"message": error, **body}


def _text(value: Any) -> str:
    return (
        value if isinstance(value, str) else json.dumps(value, ensure_ascii=False) if value else ""
    )


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    seen: set[int] = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__
