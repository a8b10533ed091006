"""Asks a model through LiteLLM, and tries again when the provider fails."""

import logging
import os
from contextlib import suppress
from typing import Any

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception

from phantom_gym.core.errors import UsageError
from phantom_gym.dialogue.reading import Message
from phantom_gym.evaluation import faults
from phantom_gym.evaluation.background import wait_in_line
from phantom_gym.evaluation.completion import Completion, read_completion
from phantom_gym.evaluation.keys import scrub
from phantom_gym.evaluation.providers import (
    find_price,
    find_route,
    key_variable,
    listed_cost,
    litellm,
    missing_keys,
    unlogged_call,
)
from phantom_gym.evaluation.settings import Settings
from phantom_gym.evaluation.text import one_line

_log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 600
_TRIES_TO_CONNECT = 3
_LONGEST_ERROR = 500


class Model:
    """A reply function for a LiteLLM name. It holds no key from the environment, and pickles."""

    def __init__(self, name: str, settings: Settings) -> None:
        self.name = name
        given = {
            "api_base": settings.base_url and settings.base_url.removesuffix("/chat/completions"),
            "temperature": settings.temperature,  # Unset by default: some models take only 1.0.
            "max_tokens": settings.max_tokens,
        }
        self._arguments: dict[str, Any] = {
            "timeout": _TIMEOUT_SECONDS,
            **{name: value for name, value in given.items() if value is not None},
            **settings.model_args,
        }
        self._retries = self._arguments.get("num_retries", faults.DEFAULT_RETRIES)
        self._arguments |= {"num_retries": 0, "max_retries": 0}  # Nothing retries underneath.
        self._base_url = self._arguments.get("api_base") or self._arguments.get("base_url")
        self._needs_usage = settings.max_cost is not None
        self._has_answered = False
        self.route = find_route(name, self._base_url)
        self.price = find_price(self.route, settings.model_args)

    def check_key(self) -> None:
        """Raises UsageError, with the variable's name, if the provider's key is missing."""
        if self._base_url or "api_key" in self._arguments:
            return
        if missing := missing_keys(self.route):
            raise UsageError(
                f"{self.name} needs a key. Set {' or '.join(missing)} in .env or the environment "
                "(with --scheduler, in each worker's environment)."
            )

    async def __call__(self, messages: list[Message], tools: list[dict[str, Any]]) -> Completion:
        """Raises ContextOverflow, ProviderFault, or UsageError if no episode could be played."""
        retrying = AsyncRetrying(
            retry=retry_if_exception(faults.is_passing),
            wait=faults.seconds_to_wait,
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
        await wait_in_line()
        arguments = self._arguments | ({"tools": tools} if tools else {})
        if self._base_url and not os.environ.get(key_variable(self.route)):
            arguments.setdefault("api_key", "none")  # A local server needs none, but clients do.
        arguments["litellm_logging_obj"] = unlogged_call(self.route, messages)
        response = await litellm().acompletion(str(self.route), messages, **arguments)
        completion = read_completion(response)
        if self.price is not None:
            completion.usage["cost"] = cost = self.price.of(**completion.usage)
            if cost and "input_cost_per_token" not in self._arguments:
                with suppress(Exception):  # Then the plain rates stand.
                    completion.usage["cost"] = listed_cost(self.route, response.usage) or cost
        return completion

    def _gives_up(self, attempt: RetryCallState) -> bool:
        if attempt.attempt_number > self._retries:
            return True
        return attempt.attempt_number >= _TRIES_TO_CONNECT and self._is_absent(_error(attempt))

    def _is_absent(self, error: BaseException) -> bool:
        return not self._has_answered and faults.is_unreachable(error)

    def _log_retry(self, attempt: RetryCallState) -> None:
        problem = self._words(_error(attempt))
        _log.info(
            "%s: trying again in %.1f s after: %s", self.name, attempt.upcoming_sleep, problem
        )

    def _explained(self, error: Exception) -> Exception:
        status, said = faults.status_of(error), self._words(error)
        if faults.is_overflow(error):
            return faults.ContextOverflow(said)
        if status == 401 or (status == 403 and not self._has_answered):
            key = "api_key in --model-args" if "api_key" in self._arguments else None
            return UsageError(
                f"The key for {self.name} was rejected or is missing. Check "
                f"{key or key_variable(self.route)}. The provider said: {said}"
            )
        if faults.is_out_of_credit(error):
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
        return faults.ProviderFault(said)

    def _words(self, error: BaseException) -> str:
        text = str(error).partition("Traceback (most recent")[0].removeprefix("litellm.")
        return one_line(scrub(text, self._arguments))[:_LONGEST_ERROR]


def _error(attempt: RetryCallState) -> BaseException:
    error = attempt.outcome.exception() if attempt.outcome else None
    assert error is not None
    return error
