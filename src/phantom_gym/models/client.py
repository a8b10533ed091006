"""Asks a model through LiteLLM, and tries again when the provider fails."""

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
from phantom_gym.dialogue.parsing import DROPPED_REPLY, MALFORMED_CALL, Message
from phantom_gym.models import errors, fitting
from phantom_gym.models.completion import Completion, reply_message
from phantom_gym.models.credentials import check_key, key_arguments, key_variable, scrub
from phantom_gym.models.errors import Failure, Remedy, Rule
from phantom_gym.models.exchange import Exchange, TooLong
from phantom_gym.models.litellm_hooks import litellm, set_returned_model
from phantom_gym.models.prices import find_price, priced_usage
from phantom_gym.models.routes import api_base, find_route, how_to_find
from phantom_gym.models.sender import Sender, can_copy_requests

_log = logging.getLogger(__name__)

_SECONDS_OF_SILENCE = 600
_SECONDS_UNSTREAMED = 3600
_COSTLY_SECONDS = 60
_COSTLY_TRIES = 2
_TRIES_TO_CONNECT = 3
_LONGEST_ERROR = 500
_HEAD_START = 20
"""More passes of the event loop than LiteLLM takes to send a request."""


@dataclass
class _Turn:
    """What one reply is asked for with, and what its tries have shown."""

    messages: list[Message]
    tools: list[dict[str, Any]]
    keeps_history: bool
    charge: Callable[[dict[str, Any]], None]
    omitted: set[str]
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
        context = model_args.get("num_ctx")
        if context is not None and not (isinstance(context, int) and context > 0):
            raise UsageError("num_ctx in --model-args must be a whole number of tokens.")
        self.name = name
        self._base_url = model_args.get("api_base") or base_url or model_args.get("base_url")
        self.route = find_route(name, self._base_url)
        self.price = find_price(self.route, model_args)
        given = {
            "temperature": temperature,  # Unset by default: some models take only 1.0.
            "max_tokens": max_tokens,
        }
        arguments = {name: value for name, value in given.items() if value is not None}
        self._arguments: dict[str, Any] = {**arguments, **model_args}
        if self._base_url:
            self._arguments.pop("base_url", None)
            self._arguments["api_base"] = api_base(self.route, self._base_url)
        retries = model_args.get("num_retries")
        self._retries = errors.DEFAULT_RETRIES if retries is None else retries
        self._arguments |= {"num_retries": 0, "max_retries": 0}  # Nothing retries underneath.
        self._caches = fitting.asks_for_caching(self.route, model_args)
        if not isinstance(self._arguments.get("cache_control"), Mapping):
            self._arguments.pop("cache_control", None)
        self._omitted = fitting.known_refusals(self.route)
        self._arguments.pop("stream_options", None)
        if not self._arguments.pop("streaming", True):
            self._omitted.add("stream")
        self._sender = Sender(self.route, can_copy_requests(self.route, self._arguments))
        self._context = 0
        self._needs_usage = needs_usage
        self._has_answered = False

    def check_key(self) -> None:
        """Raises UsageError, with the variable's name, if the provider's key is missing."""
        check_key(self.name, self.route, self._arguments)

    async def __call__(
        self,
        messages: list[Message],
        tools: list[dict[str, Any]],
        *,
        keeps_history: bool = True,
        pause: Callable[[float], Awaitable[None]] = asyncio.sleep,
        charge: Callable[[dict[str, Any]], None] = lambda usage: None,
    ) -> Completion:
        """Raises ContextOverflow, ProviderFault, or UsageError if no episode could be played.

        `keeps_history` says that every prompt of this episode begins with the whole of the last.
        `pause` waits before each further try, and may be cancelled. `charge` is given the usage
        of each try that gave no reply but may be billed: an empty one if that is unknown.
        """
        turn = _Turn(messages, tools, keeps_history, charge, set(self._omitted))
        retrying = AsyncRetrying(
            sleep=pause,
            retry=retry_if_exception_type(Failure),
            wait=errors.seconds_to_wait,
            stop=partial(self._gives_up, turn),
            before_sleep=self._log_retry,
            reraise=True,
        )
        try:
            completion: Completion = await retrying(self._ask, turn)
        except Failure as failure:
            raise self._explained(failure, turn) from None
        self._has_answered = True
        return completion

    def has_answered(self) -> None:
        """Notes a reply that a worker's copy got. From then on, a failure is an episode's."""
        self._has_answered = True

    async def _ask(self, turn: _Turn) -> Completion:
        """One try. If the provider refuses a part that can be left out, it goes again without."""
        learned = set()
        while True:
            try:
                completion = await self._request(turn)
            except Failure as failure:
                part = fitting.refused_part(failure, turn.omitted)
                remedy = self._rule(failure, turn).remedy
                if part is None or remedy in (Remedy.OVERFLOW, Remedy.STOP):
                    raise
                _log.info("%s refuses %s: %s", self.name, part, self._printable(failure))
                turn.omitted.add(part)
                learned.add(part)
            else:
                # A bad signature says nothing about other games.
                self._omitted |= learned - {fitting.SIGNATURES}
                return completion

    async def _request(self, turn: _Turn) -> Completion:
        await _wait_in_line()
        messages, arguments = self._prepared(turn)
        exchange = Exchange(arguments["timeout"], turn.omitted)
        started, response = time.monotonic(), None
        try:
            response = await self._sender.send(messages, arguments, exchange)
        except Exception as error:
            exchange.take_error(error)
        usage = self._usage(response, exchange)
        problem, counted = exchange.problem, bool(usage["prompt_tokens"])
        if problem is None:
            assert response is not None
            message = reply_message(response, exchange.body)
            problem = errors.reply_failure(response.choices[0].finish_reason, message, usage)
        if problem is None:
            assert response is not None
            if self._needs_usage and not counted:
                turn.charge({})
                raise UsageError(
                    f"{self.name} reports no token counts, so --max-cost cannot be enforced. If it "
                    'reports them only when not streaming, put "streaming": false in --model-args.'
                )
            return Completion(message, response.choices[0].finish_reason, usage)
        if isinstance(problem, TooLong):
            text, finish_reason = DROPPED_REPLY, "length"
        elif self._rule(problem, turn).remedy is Remedy.MALFORMED:
            written = response.choices[0].message.content if response and response.choices else ""
            text, finish_reason = problem.failed_text or written or "", MALFORMED_CALL
        else:
            slow = time.monotonic() - started > _COSTLY_SECONDS
            # A gateway that gives up waiting does not stop the model behind it.
            if exchange.may_be_billed or (slow and problem.status in (504, 524)):
                turn.costly_tries += problem.costly or slow
                turn.charge(usage if counted else {})
            raise problem
        if not counted:
            usage["unpriced_requests"] = 1
        return Completion({"role": "assistant", "content": text}, finish_reason, usage)

    def _prepared(self, turn: _Turn) -> tuple[list[Message], dict[str, Any]]:
        messages = fitting.fitted(turn.messages, self.route, turn.omitted, turn.keeps_history)
        if self._caches:
            fitting.mark_for_cache(messages, turn.keeps_history)
        timeout = _SECONDS_UNSTREAMED if "stream" in turn.omitted else _SECONDS_OF_SILENCE
        arguments = self._arguments | {"timeout": self._arguments.get("timeout") or timeout}
        if turn.tools:
            arguments["tools"] = turn.tools
        if self.route.provider == "ollama_chat":
            self._context = fitting.ollama_context(messages, turn.tools, arguments, self._context)
            arguments["num_ctx"] = self._context
        arguments |= key_arguments(self.route, arguments)
        return messages, arguments

    def _usage(self, response: Any, exchange: Exchange) -> dict[str, Any]:
        """What the provider reported, without LiteLLM's estimates and its prefix on the model."""
        body = exchange.body
        if response is None or (exchange.problem and not response.get("usage")):
            prompt, completion = (count or 0 for count in exchange.protocol.counts(body))
            usage = litellm().Usage(prompt, completion, prompt + completion)
            response = litellm().ModelResponse(usage=usage)
        if body:
            set_returned_model(response, body.get("model") or body.get("modelVersion"))
        if body.get("type") == "message" and not body.get("usage", {}).get("output_tokens_details"):
            response.usage.completion_tokens_details = None
        return priced_usage(self.route, self._arguments, response)

    def _rule(self, failure: Failure, turn: _Turn) -> Rule:
        opening = all(message["role"] != "assistant" for message in turn.messages)
        return errors.rule_for(failure, answered=self._has_answered, opening=opening)

    def _gives_up(self, turn: _Turn, attempt: RetryCallState) -> bool:
        rule = self._rule(errors.failure_of(attempt), turn)
        return (
            rule.remedy is not Remedy.RETRY
            or attempt.attempt_number > self._retries
            or turn.costly_tries >= _COSTLY_TRIES
            or (rule.at_last is Remedy.STOP and attempt.attempt_number >= _TRIES_TO_CONNECT)
        )

    def _log_retry(self, attempt: RetryCallState) -> None:
        problem = self._printable(errors.failure_of(attempt))
        _log.info(
            "%s: trying again in %.1f s after: %s", self.name, attempt.upcoming_sleep, problem
        )

    def _explained(self, failure: Failure, turn: _Turn) -> Exception:
        rule, said = self._rule(failure, turn), self._printable(failure)
        remedy = rule.at_last if rule.remedy is Remedy.RETRY else rule.remedy
        if remedy is Remedy.OVERFLOW:
            return errors.ContextOverflow(said)
        own_key = "api_key" in self._arguments
        advice = rule.advice.format(
            name=self.name,
            key="api_key in --model-args" if own_key else key_variable(self.route),
            where=f" at {scrub(self._base_url, self._arguments)}" if self._base_url else "",
            find=how_to_find(self.route),
        )
        message = f"{advice} The cause: {said}" if advice else said
        return UsageError(message) if remedy is Remedy.STOP else errors.ProviderFault(message)

    def _printable(self, failure: Failure) -> str:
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
