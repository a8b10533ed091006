"""What each provider's failure means, by its status, its wording or its finish reason."""

from collections.abc import Collection
from enum import Enum, auto
from functools import partial
from typing import NamedTuple

UNREACHABLE = "Unreachable"


class Remedy(Enum):
    RETRY = auto()
    STOP = auto()
    """The run stops, since every episode would fail alike."""
    ERROR = auto()
    OVERFLOW = auto()
    MALFORMED = auto()
    """The model wrote a call that its provider could not parse."""


class Rule(NamedTuple):
    """Applies to a failure with one of `statuses` whose words hold the pattern `wording`."""

    remedy: Remedy
    wording: str = ""
    statuses: Collection[int | None] | None = None
    advice: str = ""
    """What the user is told, with fields that the client fills in."""
    until_answered: bool = False
    """It applies only before the model's first reply, which shows that the settings work."""
    at_opening: bool = False
    """It applies only to a prompt that holds no history."""
    at_last: Remedy = Remedy.ERROR
    """The remedy when the last try fails too."""


_retry, _stop, _error = (partial(Rule, r) for r in (Remedy.RETRY, Remedy.STOP, Remedy.ERROR))
_stop_at_start = partial(_stop, until_answered=True)

_MALFORMED = (
    r"tool_use_failed|output_parse_failed|failed_generation"  # Groq, Cerebras
    r"|error parsing tool call|tool call parsing failed|XML syntax error on line"  # Ollama
    r"|failed to parse (input at pos|tool call)|produced output that does not match"  # llama.cpp
    r"|unexpected tokens remaining in message header|while expecting start token"  # vLLM
    r"|invalid sequence as part of ToolUse"  # Bedrock
    r"|MALFORMED_FUNCTION_CALL"  # Gemini, through a gateway
)
_NO_CREDIT = (
    r"insufficient[_ ](quota|balance|credit|funds)|credit[_ ]balance|no credits"
    r"|billing_hard_limit|billing_not_active|exceeded_current_quota|enable billing"
    r"|(spend(ing)?|usage|credit|budget) (limit|cap)|key limit exceeded|budget (has been )?exceeded"
    r"|credits? (are|is) (depleted|exhausted)|out of credit|(have any|all available) credits"
    r"|account .{0,60}(suspended|in good standing)"
)
_DAILY_QUOTA = r"per[-_ ]?(day|month)|\b[TR]PD\b|(daily|weekly|monthly) \w* ?(quota|limit)"
_OVERFLOW = (
    r"ContextWindowExceededError|context[_ ](length|window)[_ ]exceeded|exceed_context_size"
    r"|maximum (context|prompt|model|input) (length|limit)"  # OpenAI, vLLM, xAI, Mistral, DeepSeek
    r"|(prompt|input) (is )?too long"  # Anthropic, Bedrock, Fireworks, Ollama
    # llama.cpp, LM Studio, Ollama, SGLang, Together, OpenAI
    r"|(exceed\w*|(longer|greater|larger) than) [\w' ]{0,30}context (size|length|window|limit)"
    r"|context (length|window|size) (is |of )?only|context window exceeds|context (the )?overflows"
    r"|reached context length|n_keep\W+\d+\W*>= ?n_ctx"  # LM Studio
    r"|(input|prompt)\b.{0,60}exceeds? (the )?(max|limit of|configured limit)"  # SGLang, Gemini
    r"|exceeds (the )?(max_model_len|capacity of the engine)|max_tokens must be at least 1, got -"
    r"|reduce the length of the (messages|prompt|input)|current length is \d+ while limit"  # Groq
    r"|`inputs` (tokens \+ `max_new_tokens` must be|must have less than)"  # TGI, Together
    r"|exceeded model token limit|range of input length should be|too many input tokens"
)
_REPLY_LIMIT = (
    r"max_?(new_|completion_|output_?)?tokens(?! must be at least)"
    r"|[1-9]\d* (tokens )?(in|for) the (completion|output)|[1-9]\d* output tokens"
)
_INVALID_KEY = (
    r"API_KEY_INVALID|incorrect API key|API key not valid"
    r"|(key|token)\b[\w ]{0,30} expired|expired[_ ]?token"
)
OLD_LIMIT_NAME = r"use .?max_completion_tokens|max_tokens.? is (not |un)supported"
_PICTURES = r"(at most|more than|only|up to|maximum of|limit of) (\w+ ){0,2}?%s image"
_UNKNOWN_MODEL = (
    r"model_(not_found|decommissioned)|invalid[_ ]model\b(?! output)|not a valid model"
    r"|model not exist|no models loaded|unexpected endpoint"
)
_MODERATED = "ContentPolicyViolation|content[_ ](filter|policy|management)|moderation|was flagged"
_REFUSALS = frozenset(range(400, 500)) - {408, 409, 425, 429, 498, 499}

_NO_MODEL = "There is no model {name}{where}, or no such path. {find}"
_NO_SERVER = "Cannot reach {name}{where}. Start its server, or check --base-url."
_NO_TOOLS = "If the model has no tool calls, use --tool-calls text."
_BAD_KEY = "The key for {name} was rejected or is missing. Check {key}, then resume the run."
_OUT_OF_CREDIT = "The account for {name} is out of credit. Add credit, then resume the run."
_FILTERED = "The provider's content filter stopped the reply."
_FEWER_PICTURES = (
    "{name} takes fewer pictures than the prompt holds. Use --memory window:0 or notepad:N, "
    "which send one, or raise the server's limit (vLLM's is --limit-mm-per-prompt)."
)

UNEXPLAINED = _error(statuses=_REFUSALS)

RULES = (
    # This rule is first because such an error quotes the model, which may have written anything.
    Rule(Remedy.MALFORMED, _MALFORMED),
    _stop(
        "CERTIFICATE_VERIFY_FAILED",
        (None,),
        "The certificate of {name}{where} is not trusted. Set SSL_CERT_FILE to the file of its "
        'authority, or skip the check with "ssl_verify": false in --model-args.',
    ),
    _stop(
        statuses=range(300, 400),
        advice="The server of {name} sends requests on to another. Name that one in --base-url, "
        "if it may have your key.",
    ),
    _retry("in[-_ ]flight", (402,)),  # OpenRouter reserves credit for each request.
    _stop(statuses=(402,), advice=_OUT_OF_CREDIT),
    _stop(
        rf"{_DAILY_QUOTA}|\blimit: 0\b",
        (403, 429),
        "The account's quota for {name} is used up for today or longer. Resume the run later.",
    ),
    # No wait helps a request that alone is over the limit for a minute.
    _stop_at_start(
        "request too large for",
        advice="One request is over the rate limit for {name}. Lower --max-tokens, or raise the "
        "account's limit.",
    ),
    _error("request too large for"),
    _retry(r"per[-_ ]?(min|sec)|\b[TR]PM\b", (403, 413, 429)),
    _stop(_NO_CREDIT, advice=_OUT_OF_CREDIT),
    # Gemini uses OpenAI's words for spent credit also for a limit that passes.
    _retry(r"RetryInfo|retry in \d", (429,)),
    _stop("exceeded your current quota", advice=_OUT_OF_CREDIT),
    _retry(statuses=(429,)),
    _stop(statuses=(401,), advice=_BAD_KEY),
    _stop(_INVALID_KEY, advice=_BAD_KEY),
    _error(OLD_LIMIT_NAME, advice="Give max_completion_tokens in --model-args."),
    _stop(
        r"(greater|larger|less|smaller|lower) than.{0,30}budget|budget.{0,60}max_?\w*tokens",
        (400, 422),
        "The thinking budget of {name} must be below the limit on a reply. Raise --max-tokens, or "
        "lower the budget or reasoning_effort.",
    ),
    _stop(_PICTURES % "(0|1|one|single)", advice=_FEWER_PICTURES),
    _error(_PICTURES % r"\d+" + "|too many images|multiple images", advice=_FEWER_PICTURES),
    _stop_at_start(
        _REPLY_LIMIT,
        (400, 413, 422),
        "{name} refuses the limit on a reply's length. Lower --max-tokens, or give the server a "
        "longer context.",
        at_opening=True,
    ),
    _stop_at_start(
        r"\bnum_ctx\b",
        (400,),
        "The first prompt does not fit in the context of {name}. Raise num_ctx in --model-args.",
        at_opening=True,
    ),
    # llama.cpp's slots share one cache, so other games may be what fills it.
    _retry("context size has been exceeded", at_last=Remedy.OVERFLOW),
    Rule(Remedy.OVERFLOW, _OVERFLOW),
    _error(_MODERATED, _REFUSALS, _FILTERED),
    _stop(statuses=(403,), advice=_BAD_KEY),
    _stop(
        "UnsupportedParamsError",
        advice="{name} does not support one of the settings. Leave that one out.",
    ),
    _stop_at_start(
        r"^\w+Error .*(No module named|pip install|locate credentials|default credentials)",
        advice="LiteLLM lacks a package or credentials for {name}.",
    ),
    _retry(f"^{UNREACHABLE}", advice=_NO_SERVER, until_answered=True, at_last=Remedy.STOP),
    _stop_at_start("support tool use", (404,), _NO_TOOLS),
    _stop_at_start(statuses=(404, 405), advice=_NO_MODEL),
    _stop_at_start(_UNKNOWN_MODEL, advice=_NO_MODEL),
    _error("tool|function.call", (400, 422), _NO_TOOLS),
    _error("requires --jinja", advice=_NO_TOOLS),
    UNEXPLAINED,
    _retry(),
)
"""The first rule that applies decides."""

_BROKEN_OFF = (
    "error abort aborted cancelled failed insufficient_system_resource network_error "
    "server_error server_timeout timeout malformed_response schema_enforcement_failed"
)
_BLOCKED = (
    "content_filter content_filtered refusal safety recitation language other blocklist "
    "prohibited_content spii image_safety escalation guardrail_intervened sensitive "
    "error_toxic model_armor blocked"
)
_UNPARSED = (
    "malformed_function_call unexpected_tool_call too_many_tool_calls malformed_tool_use "
    "malformed_model_output"
)
_ENDING_RULES = {
    _BROKEN_OFF: _retry(advice="The provider failed while it wrote the reply."),
    _BLOCKED: _error(advice=_FILTERED),
    _UNPARSED: Rule(Remedy.MALFORMED),
    "missing_thought_signature": _error(),
    "model_context_window_exceeded model_length context_length": Rule(Remedy.OVERFLOW),
}
ENDINGS = {reason: rule for reasons, rule in _ENDING_RULES.items() for reason in reasons.split()}
"""The finish reasons that mark a reply as no move. LiteLLM turns many of them into "stop"."""
