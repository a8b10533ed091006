"""Asks a model, and tries again when its provider fails or refuses a part of the request."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type

from phantom_gym.core.errors import UsageError
from phantom_gym.core.text import one_line
from phantom_gym.dialogue.parsing import DROPPED_REPLY, MALFORMED_CALL, Message, reply_text
from phantom_gym.models import errors, fitting
from phantom_gym.models.completion import Completion, native_reason, with_one_thought
from phantom_gym.models.credentials import check_key, key_arguments, key_variable, scrub
from phantom_gym.models.error_rules import UNEXPLAINED, Remedy, Rule
from phantom_gym.models.errors import FailedTry, TooLong
from phantom_gym.models.prices import find_price, is_price, priced_usage
from phantom_gym.models.routes import api_base, find_route, how_to_find

_log = logging.getLogger(__name__)

_SECONDS_OF_SILENCE = 600
_SECONDS_UNSTREAMED = 3600
_COSTLY_SECONDS = 60
_COSTLY_TRIES = 2
_TRIES_TO_CONNECT = 3
_LONGEST_ERROR = 500
_HEAD_START = 20
"""More passes of the event loop than it takes to send a request."""

_READ_HERE = ("base_url", "num_retries", "max_retries", "streaming", "stream_options")
_OTHER_TRANSPORT_ARGS = (
    *("timeout", "cache_control", "cache_control_injection_points"),
    *("ssl_verify", "keep_alive", "api_key", "organization"),
)


def affects_results(name: str) -> bool:
    """Whether a key of `model_args` can change what the model replies."""
    return name == "base_url" or not (name in _READ_HERE + _OTHER_TRANSPORT_ARGS or is_price(name))


@dataclass
class _PendingReply:
    """What one reply is asked for with, and what its tries have shown."""

    messages: list[Message]
    tools: list[dict[str, Any]]
    keeps_history: bool
    charge: Callable[[dict[str, Any]], None]
    omitted: set[str]
    window: int
    """Ollama's `num_ctx`."""
    arguments: Mapping[str, Any]
    costly_tries: int = 0


class Model:
    """A reply function for a LiteLLM name. It holds no key from the environment, and pickles."""

    def __init__(
        self,
        name: str,
        *,
        base_url: str | None,
        temperature: float | None,
        max_tokens: int | None,
        model_args: Mapping[str, Any],
        needs_usage: bool,
    ) -> None:
        window = model_args.get("num_ctx")
        if window is not None and not (isinstance(window, int) and window > 0):
            raise UsageError("num_ctx in --model-args must be a whole number of tokens.")
        self.name = name
        self._base_url = model_args.get("api_base") or base_url or model_args.get("base_url")
        self.route = find_route(name, self._base_url)
        self.price = find_price(self.route, model_args)
        self._model_args = dict(model_args)
        given = {"temperature": temperature, "max_tokens": max_tokens, **model_args}
        # Given a price, LiteLLM would enter it in its list for the whole process.
        self._arguments = {
            name: value
            for name, value in given.items()
            if value is not None and name not in _READ_HERE and not is_price(name)
        }
        if self._base_url:
            self._arguments["api_base"] = api_base(self.route, self._base_url)
        if not isinstance(self._arguments.get("cache_control"), Mapping):
            self._arguments.pop("cache_control", None)
        retries = model_args.get("num_retries")
        self._retries = errors.DEFAULT_RETRIES if retries is None else retries
        self._caches = fitting.asks_for_caching(self.route, model_args)
        self._omitted = set(fitting.KNOWN_REFUSALS.get(self.route.provider, ()))
        if not model_args.get("streaming", True):
            self._omitted.add("stream")
        self._window = 0
        self._needs_usage = needs_usage
        self._has_answered = False

    def check_key(self) -> None:
        """Raises UsageError, with the variable's name, if the provider's key is missing."""
        check_key(self.name, self.route, self._arguments)

    def note_reply(self, usage: Mapping[str, Any]) -> None:
        """Notes a reply, perhaps one that a worker's copy got. It shows that the settings work."""
        self._has_answered = True
        if usage.get("system_as_user"):
            self._omitted.add(fitting.SYSTEM_ROLE)

    async def __call__(
        self,
        messages: list[Message],
        tools: list[dict[str, Any]],
        *,
        keeps_history: bool = True,
        pause: Callable[[float], Awaitable[None]] = asyncio.sleep,
        charge: Callable[[dict[str, Any]], None] = lambda usage: None,
        arguments: Mapping[str, Any] = {},
    ) -> Completion:
        """Raises ContextOverflow, ProviderFault, or UsageError if no episode could be played.

        `keeps_history` says that every prompt of this episode begins with the whole of the last.
        `pause` waits before each further try, and may be cancelled. `charge` is given the usage
        of each try that gave no reply but may be billed: an empty one if that is unknown.
        `arguments` hold for this reply, over the model's own.
        """
        own = {**self._arguments, **arguments}
        if headers := arguments.get("extra_headers"):
            own["extra_headers"] = {**self._arguments.get("extra_headers", {}), **headers}
        pending = _PendingReply(
            messages, tools, keeps_history, charge, set(self._omitted), self._window, own
        )
        retrying = AsyncRetrying(
            sleep=pause,
            retry=retry_if_exception_type(FailedTry),
            wait=errors.seconds_to_wait,
            stop=partial(self._gives_up, pending),
            before_sleep=self._log_retry,
            reraise=True,
        )
        try:
            completion: Completion = await retrying(self._ask, pending)
        except FailedTry as failure:
            raise self._explained(failure, pending) from None
        self._omitted |= pending.omitted - {fitting.SIGNATURES}  # That says nothing of other games.
        self.note_reply(completion.usage)
        return completion

    async def _ask(self, pending: _PendingReply) -> Completion:
        """One try. If the provider refuses a part that can be left out, it goes again without."""
        try:
            return await self._request_with_room(pending)
        except FailedTry as failure:
            rule = self._rule(failure, pending)
            part = fitting.refused_part(failure, pending.omitted)
            if part is None and self._may_lack_system_role(failure, rule, pending):
                part = fitting.SYSTEM_ROLE
            if part is None or rule.remedy in (Remedy.OVERFLOW, Remedy.STOP):
                raise
            _log.info("%s may refuse %s: %s", self.name, part, self._printable(failure))
            pending.omitted.add(part)
        try:
            return await self._ask(pending)
        except FailedTry:
            if part == fitting.SYSTEM_ROLE:  # It was a guess, and must not stick if it is wrong.
                pending.omitted.remove(part)
            raise

    def _may_lack_system_role(self, failure: FailedTry, rule: Rule, pending: _PendingReply) -> bool:
        if fitting.SYSTEM_ROLE in pending.omitted or pending.messages[0]["role"] != "system":
            return False
        is_open = not self._has_answered or fitting.SYSTEM_ROLE in self._omitted
        unexplained = failure.status in (400, 422) and rule is UNEXPLAINED
        return is_open and (unexplained or fitting.blames_system_role(failure))

    async def _request_with_room(self, pending: _PendingReply) -> Completion:
        """Asks again while a reply is cut off by a window that we chose, and not the user."""
        completion, written = await self._request(pending), -1
        while completion.finish_reason == "length" and fitting.may_widen(
            pending.arguments, pending.window
        ):
            if written >= (written := completion.usage["completion_tokens"]):
                return completion  # More room did not help, so the limit is the model's own.
            pending.charge(completion.usage)
            pending.window *= 2
            completion = await self._request(pending)
        if completion.finish_reason != "length":
            self._window = max(self._window, pending.window)
        return completion

    async def _request(self, pending: _PendingReply) -> Completion:
        from phantom_gym.models.sender import Sender  # It loads httpx.

        await _wait_in_line()
        started = time.monotonic()
        sender = Sender(self.route, *self._prepared(pending))
        answer, problem, may_be_billed, limit = await sender.send()
        usage = priced_usage(self.route, self.price, self._model_args, answer)
        counted = bool(usage["prompt_tokens"])
        sent = {"max_tokens": limit, "system_as_user": fitting.SYSTEM_ROLE in pending.omitted}
        usage |= {name: value for name, value in sent.items() if value}
        choice = (answer.get("choices") or [{}])[0]
        message, reason = with_one_thought(choice.get("message", {})), choice.get("finish_reason")
        problem = problem or errors.reply_failure(reason, message, usage, native_reason(choice))
        if problem is None:
            if self._needs_usage and not counted:
                pending.charge({})
                raise UsageError(
                    f"{self.name} reports no token counts, so --max-cost cannot be enforced. If it "
                    'reports them only when not streaming, put "streaming": false in --model-args.'
                )
            return Completion(message, errors.playable_reason(reason), usage)
        if isinstance(problem, TooLong):
            text, reason = DROPPED_REPLY, "length"
        elif self._rule(problem, pending).remedy is Remedy.MALFORMED:
            text, reason = problem.failed_text or reply_text(message), MALFORMED_CALL
        else:
            slow = time.monotonic() - started > _COSTLY_SECONDS
            # A gateway that gives up waiting does not stop the model behind it.
            if counted or may_be_billed or (slow and problem.status in (None, 504, 524)):
                pending.costly_tries += problem.timed_out or slow
                pending.charge(usage if counted else {})
            raise problem
        if not counted:
            usage["unpriced_requests"] = 1
        return Completion({"role": "assistant", "content": text}, reason, usage)

    def _prepared(self, pending: _PendingReply) -> tuple[list[Message], dict[str, Any]]:
        omitted = pending.omitted
        messages = fitting.fitted(pending.messages, self.route, omitted, pending.keeps_history)
        if self._caches:
            fitting.mark_for_cache(messages, pending.keeps_history)
        arguments = fitting.fitted_arguments(pending.arguments, omitted)
        timeout = _SECONDS_UNSTREAMED if "stream" in omitted else _SECONDS_OF_SILENCE
        arguments["timeout"] = arguments.get("timeout") or timeout
        if pending.tools:
            arguments["tools"] = pending.tools
        if self.route.provider == "ollama_chat":
            pending.window = fitting.ollama_window(messages, arguments, pending.window)
            arguments["num_ctx"] = pending.window
        return messages, arguments | key_arguments(self.route, arguments)

    def _rule(self, failure: FailedTry, pending: _PendingReply) -> Rule:
        opening = all(message["role"] != "assistant" for message in pending.messages)
        return errors.rule_for(failure, answered=self._has_answered, opening=opening)

    def _gives_up(self, pending: _PendingReply, attempt: RetryCallState) -> bool:
        rule = self._rule(errors.failure_of(attempt), pending)
        return (
            rule.remedy is not Remedy.RETRY
            or attempt.attempt_number > self._retries
            or pending.costly_tries >= _COSTLY_TRIES
            or (rule.at_last is Remedy.STOP and attempt.attempt_number >= _TRIES_TO_CONNECT)
        )

    def _log_retry(self, attempt: RetryCallState) -> None:
        problem = self._printable(errors.failure_of(attempt))
        _log.info(
            "%s: trying again in %.1f s after: %s", self.name, attempt.upcoming_sleep, problem
        )

    def _explained(self, failure: FailedTry, pending: _PendingReply) -> Exception:
        rule, said = self._rule(failure, pending), self._printable(failure)
        remedy = rule.at_last if rule.remedy is Remedy.RETRY else rule.remedy
        if remedy is Remedy.OVERFLOW:
            return errors.ContextOverflow(said)
        own_key, url = "api_key" in self._arguments, failure.url or self._base_url
        advice = rule.advice.format(
            name=self.name,
            key="api_key in --model-args" if own_key else key_variable(self.route),
            where=f" at {scrub(url, self._arguments)}" if url else "",
            find=how_to_find(self.route, failure.url),
        )
        message = f"{advice} The cause: {said}" if advice else said
        return UsageError(message) if remedy is Remedy.STOP else errors.ProviderFault(message)

    def _printable(self, failure: FailedTry) -> str:
        return one_line(scrub(failure.said, self._arguments))[:_LONGEST_ERROR]


async def _wait_in_line() -> None:
    """Lets requests that are ready together leave one by one.

    Interleaved, each would leave only when all were built, and so return together, turn after turn.
    """
    async with _line(asyncio.get_running_loop()):
        for _ in range(_HEAD_START):
            await asyncio.sleep(0)


@lru_cache(maxsize=1)
def _line(loop: asyncio.AbstractEventLoop) -> asyncio.Lock:
    return asyncio.Lock()
