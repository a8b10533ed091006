"""Asks a model through LiteLLM, and tries again when the provider fails."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from functools import lru_cache
from typing import Any

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception

from phantom_gym.core.errors import UsageError
from phantom_gym.core.text import one_line
from phantom_gym.dialogue.parsing import Message
from phantom_gym.models import errors
from phantom_gym.models.completion import Completion, read_completion
from phantom_gym.models.credentials import check_key, key_arguments, key_variable, scrub
from phantom_gym.models.litellm_hooks import litellm, unlogged_call
from phantom_gym.models.prices import find_price, priced_usage
from phantom_gym.models.routes import find_route

_log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 600
_TRIES_TO_CONNECT = 3
_LONGEST_ERROR = 500
_HEAD_START = 20
"""More passes of the event loop than LiteLLM takes to send a request."""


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
        self.name = name
        given = {
            "api_base": base_url and base_url.removesuffix("/chat/completions"),
            "temperature": temperature,  # Unset by default: some models take only 1.0.
            "max_tokens": max_tokens,
        }
        self._arguments: dict[str, Any] = {
            "timeout": _TIMEOUT_SECONDS,
            **{name: value for name, value in given.items() if value is not None},
            **model_args,
        }
        self._retries = self._arguments.get("num_retries", errors.DEFAULT_RETRIES)
        self._arguments |= {"num_retries": 0, "max_retries": 0}  # Nothing retries underneath.
        self._base_url = self._arguments.get("api_base") or self._arguments.get("base_url")
        self._needs_usage = needs_usage
        self._has_answered = False
        self.route = find_route(name, self._base_url)
        self.price = find_price(self.route, model_args)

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
        retrying = AsyncRetrying(
            sleep=pause,
            retry=retry_if_exception(errors.is_passing),
            wait=errors.seconds_to_wait,
            stop=self._gives_up,
            before_sleep=self._log_retry,
            reraise=True,
        )
        try:
            completion: Completion = await retrying(self._request, messages, tools)
        except Exception as error:
            raise self._explained(error) from None
        self._has_answered = True
        if self._needs_usage and not completion.usage["prompt_tokens"]:
            raise UsageError(f"{self.name} reports no token counts, so --max-cost cannot hold.")
        return completion

    def has_answered(self) -> None:
        """Notes a reply that a worker's copy got. From then on, a failure is an episode's."""
        self._has_answered = True

    async def _request(self, messages: list[Message], tools: list[dict[str, Any]]) -> Completion:
        await _wait_in_line()
        arguments = self._arguments | ({"tools": tools} if tools else {})
        arguments |= key_arguments(self.route, arguments)
        arguments["litellm_logging_obj"] = unlogged_call(self.route.model, messages)
        response = await litellm().acompletion(str(self.route), messages, **arguments)
        usage = priced_usage(self.route, self._arguments, response)
        return read_completion(response)._replace(usage=usage)

    def _gives_up(self, attempt: RetryCallState) -> bool:
        if attempt.attempt_number > self._retries:
            return True
        return attempt.attempt_number >= _TRIES_TO_CONNECT and self._is_absent(_error(attempt))

    def _is_absent(self, error: BaseException) -> bool:
        return not self._has_answered and errors.is_unreachable(error)

    def _log_retry(self, attempt: RetryCallState) -> None:
        problem = self._words(_error(attempt))
        _log.info(
            "%s: trying again in %.1f s after: %s", self.name, attempt.upcoming_sleep, problem
        )

    def _explained(self, error: Exception) -> Exception:
        status, said = errors.status_of(error), self._words(error)
        if errors.is_overflow(error):
            return errors.ContextOverflow(said)
        if status == 401 or (status == 403 and not self._has_answered):
            key = "api_key in --model-args" if "api_key" in self._arguments else None
            return UsageError(
                f"The key for {self.name} was rejected or is missing. Check "
                f"{key or key_variable(self.route)}. The provider said: {said}"
            )
        if errors.is_out_of_credit(error):
            return UsageError(f"The account for {self.name} is out of credit: {said}")
        if isinstance(error, litellm().UnsupportedParamsError):
            return UsageError(f"{self.name} does not take these settings: {said}")
        where = f" at {scrub(self._base_url, self._arguments)}" if self._base_url else ""
        if self._is_absent(error):
            return UsageError(
                f"Cannot reach {self.name}{where}. Start its server, or check --base-url."
            )
        if status == 404 and not self._has_answered:
            return UsageError(
                f"There is no model {self.name}{where}. Check the name and --base-url (an "
                f"OpenAI-compatible one mostly ends in /v1). The provider said: {said}"
            )
        if status == 400 and "tool" in said.lower():
            said += " (If the model has no tool calls, use --tool-calls text.)"
        return errors.ProviderFault(said)

    def _words(self, error: BaseException) -> str:
        text = str(error).partition("Traceback (most recent")[0].removeprefix("litellm.")
        return one_line(scrub(text, self._arguments))[:_LONGEST_ERROR]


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


def _error(attempt: RetryCallState) -> BaseException:
    error = attempt.outcome.exception() if attempt.outcome else None
    assert error is not None
    return error
