"""Sends one request: through LiteLLM, or straight to a server that needs nothing translated."""

import asyncio
import copy
import json
import os
import re
import socket
from collections.abc import AsyncIterator, Mapping
from typing import Any, NamedTuple

import httpx

from phantom_gym.models.completion import Json, chat_completion, ollama_chunk
from phantom_gym.models.credentials import find_key, has_own_sign_in
from phantom_gym.models.error_rules import UNREACHABLE
from phantom_gym.models.errors import FailedTry, TooLong, bad_ending
from phantom_gym.models.routes import OPENAI_COMPATIBLE, Route, litellm
from phantom_gym.models.transport import AnswerScan, ReplyTransport

_TAKES_HANDLER = (
    *("anthropic", "gemini", "vertex_ai", "ollama_chat", "openrouter", "hosted_vllm"),
    *("deepseek", "fireworks_ai", "groq", "mistral", "together_ai", "xai"),
)
"""The providers for which LiteLLM takes its own kind of `client`. Most others take OpenAI's."""

_OPENAIS_MODEL = re.compile(r"gpt-\d|^o\d|codex|^responses/")
"""LiteLLM renames arguments for these, and sends some to the Responses API."""
_CONNECTION = ("api_base", "api_key", "timeout", "ssl_verify", "extra_headers", "extra_body")
_SENT_AS_GIVEN = (
    *("stream", "stream_options", "tools", "tool_choice", "parallel_tool_calls", "service_tier"),
    *("max_tokens", "max_completion_tokens", "reasoning_effort", "chat_template_kwargs", "stop"),
    *("temperature", "top_p", "top_k", "min_p", "seed", "logit_bias", "keep_alive", "user"),
    *("frequency_penalty", "presence_penalty", "repetition_penalty", "repeat_penalty"),
)
"""Any other argument may be LiteLLM's own, such as `drop_params`, and so is left to it."""
_LIMIT_FIELDS = (
    *("max_completion_tokens", "max_tokens", "max_output_tokens"),
    *("maxOutputTokens", "maxTokens", "num_predict"),
)
_NO_COUNTS = {"input_tokens": 0, "output_tokens": 0, "total_tokens": 0}


class SentRequest(NamedTuple):
    answer: Json
    """A chat completion in OpenAI's form. After a problem, it has what is known."""
    problem: FailedTry | TooLong | None
    may_be_billed: bool
    max_tokens: int | None


class Sender:
    """Sends a request once. `arguments` are LiteLLM's, and hold `timeout` and `stream`."""

    def __init__(self, route: Route, messages: list[Json], arguments: Json) -> None:
        litellm()  # Before any of its modules is imported.
        from litellm.llms.custom_httpx.http_handler import get_async_httpx_client

        self._route, self._messages, self._arguments = route, messages, arguments
        self._max_tokens: int | None = None
        self._uses_responses = False
        # LiteLLM's pool of connections, which heeds the variables for proxies and certificates.
        pool_name = f"phantom_gym {os.environ.get('SSL_CERT_FILE')}"
        pool = get_async_httpx_client(pool_name, {"ssl_verify": arguments.get("ssl_verify")})
        self._base, _, query = arguments.get("api_base", "").partition("?")
        self._wire = ReplyTransport(pool.client, arguments["timeout"], query, arguments["stream"])

    async def send(self) -> SentRequest:
        wire, scan = self._wire, self._wire.scan
        answer: Json = {}
        error: Exception | None = None
        try:
            answer = await (self._post() if self._needs_no_translation() else self._ask_litellm())
        except Exception as raised:
            error = raised
        counts = scan.counts
        is_broken = wire.problem and scan.events and not (scan.endings or wire.whole)
        if wire.url:
            answer["model"] = scan.model
            if not (answer.get("usage") and counts["prompt_tokens"]):  # LiteLLM would guess.
                answer["usage"] = {} if is_broken else counts
        problem = self._problem(error)
        if isinstance(problem, FailedTry):
            problem.url = wire.url or problem.url
        may_be_billed = bool(problem and scan.sizes)
        may_be_billed |= isinstance(problem, FailedTry) and problem.timed_out
        may_be_billed |= wire.was_accepted and isinstance(wire.problem, httpx.RequestError)
        return SentRequest(answer, problem, may_be_billed, self._max_tokens)

    def _problem(self, raised: Exception | None) -> FailedTry | TooLong | None:
        scan, on_wire = self._wire.scan, self._wire.problem
        if on_wire is None and (ending := bad_ending(*scan.endings)):
            ending.body = scan.events[-1].get("candidates")
            return ending
        error = on_wire or raised
        if error is None or isinstance(error, FailedTry | TooLong):
            return error
        return _failure(error, self._arguments["timeout"])

    def _needs_no_translation(self) -> bool:
        """LiteLLM's 10 ms of CPU time a request would hold back a fast server of the user's."""
        return (
            self._route.provider in OPENAI_COMPATIBLE
            and bool(self._base)
            and not _OPENAIS_MODEL.search(self._route.model)
            and self._arguments.keys() <= {*_CONNECTION, *_SENT_AS_GIVEN}
        )

    async def _post(self) -> Json:
        given = self._arguments
        fields = {name: value for name, value in given.items() if name not in _CONNECTION}
        fields["stream"] = fields["stream"] or None
        messages = [_without_nulls(message) for message in self._messages]
        body = {"model": self._route.model, "messages": messages, **_without_nulls(fields)}
        body |= given.get("extra_body") or {}
        headers = httpx.Headers({"content-type": "application/json", "user-agent": "phantom-gym"})
        headers["authorization"] = f"Bearer {find_key(self._route, given)}"
        headers.update(given.get("extra_headers") or {})
        self._max_tokens = _limit_in(body)
        url, content = f"{self._base}/chat/completions", json.dumps(body).encode()
        await self._wire.fetch(httpx.Request("POST", url, headers=headers, content=content))
        return chat_completion(self._wire.scan.events) if self._wire.problem is None else {}

    async def _ask_litellm(self) -> Json:
        wire = self._wire
        # A model that LiteLLM falls back on needs a client of its own.
        takes_client = not any("fallback" in name for name in self._arguments) and (
            self._route.provider in _TAKES_HANDLER or not has_own_sign_in(self._route)
        )
        self._uses_responses = takes_client and self._needs_responses_api()
        client = self._client() if takes_client else None
        if client or self._uses_responses:  # The transport puts the address's query back.
            self._arguments |= {"client": client, "api_base": self._base or None}
        else:  # It would download a tokenizer for Llama, to guess counts that are never used.
            litellm().disable_hf_tokenizer_download = True
        streams = self._arguments["stream"] and not self._uses_responses
        try:
            response = await self._call(streams)
            if streams:
                response = None if self._is_read_here or wire.whole else await self._read(response)
        except Exception:
            if wire.problem or not (wire.whole or self._is_read_here):
                raise
            response = None
        if self._is_read_here:
            events, is_ollama = wire.scan.events, self._route.provider == "ollama_chat"
            return chat_completion([*map(ollama_chunk, events)] if is_ollama else events)
        return self._as_chat_completion(response or await self._read_whole())

    @property
    def _is_read_here(self) -> bool:
        """A protocol that a user's own server speaks has one reader, whoever built the request."""
        return self._wire.url.partition("?")[0].endswith(("/chat/completions", "/api/chat"))

    async def _call(self, stream: bool) -> Any:
        fixed = {"num_retries": 0, "max_retries": 0, "logger_fn": self._note_request}
        given = self._arguments | fixed | ({} if stream else {"stream_options": None})
        given |= {"model": str(self._route), "stream": stream}
        given["messages"] = copy.deepcopy(self._messages)  # LiteLLM may change them in place.
        if self._uses_responses:
            return await self._call_in_thread(_without_nulls(given))
        return await litellm().acompletion(**_without_nulls(given))

    async def _call_in_thread(self, arguments: Json) -> Any:
        """For the Responses API, only LiteLLM's blocking call takes a client."""
        from litellm.llms.custom_httpx.http_handler import HTTPHandler

        loop, sent, is_wanted = asyncio.get_running_loop(), [], True

        def carry(request: httpx.Request) -> httpx.Response:
            if not is_wanted:  # It was cancelled while LiteLLM built it.
                raise asyncio.CancelledError
            self._max_tokens = _limit_in(json.loads(request.content))
            work = self._wire.handle_async_request(request)
            sent.append(asyncio.run_coroutine_threadsafe(work, loop))
            return sent[-1].result()

        http = httpx.Client(transport=httpx.MockTransport(carry), trust_env=False)
        arguments["client"] = HTTPHandler(client=http)
        try:
            return await asyncio.to_thread(litellm().completion, **arguments)
        finally:
            is_wanted = False
            for request in sent:
                request.cancel()

    def _note_request(self, call: Mapping[str, Any]) -> None:
        if call.get("log_event_type") == "pre_api_call":
            body = call["additional_args"].get("complete_input_dict")
            self._max_tokens = _limit_in(json.loads(body) if isinstance(body, str) else body)

    async def _read(self, stream: Any) -> Any:
        """LiteLLM's response for its stream, with only the usage that the provider reported."""
        chunks = []

        async def events() -> AsyncIterator[Json]:
            async for chunk in stream:
                chunks.append(chunk)
                yield chunk.model_dump(include={"choices"}, exclude_none=True, warnings=False)

        is_scanned = self._wire.url or self._route.provider in _TAKES_HANDLER
        scan = AnswerScan(self._arguments["timeout"]) if is_scanned else self._wire.scan
        try:
            await scan.read(events())
        finally:
            await stream.aclose()
        response = litellm().stream_chunk_builder(chunks)
        reported = [chunk.usage for chunk in stream.chunks if getattr(chunk, "usage", None)]
        response.usage = reported[-1] if reported else None
        return response

    async def _read_whole(self) -> Any:
        """Has LiteLLM read an answer that is already here, as if it had not asked for a stream."""
        whole = self._wire.whole or {}
        usage = _NO_COUNTS | (whole.get("usage") or {})
        self._wire.whole = {"model": "", "usageMetadata": {}} | whole | {"usage": usage}
        if "output" in whole:  # LiteLLM fails on a reply of the Responses API that only reasons.
            text = {"type": "output_text", "text": "", "annotations": []}
            blank = {"type": "message", "id": "m", "role": "assistant", "status": "completed"}
            if all(item.get("type") == "reasoning" for item in whole["output"]):
                self._wire.whole["output"] = [*whole["output"], blank | {"content": [text]}]
        return await self._call(stream=False)

    def _as_chat_completion(self, response: Any) -> Json:
        answer: Json = response.model_dump(exclude_none=True, warnings=False)
        if self._wire.whole:
            answer.setdefault("service_tier", self._wire.whole.get("service_tier"))
        if not self._wire.url and answer.get("model") in (self._route.model, str(self._route)):
            del answer["model"]  # It is the name that was asked for, and not the provider's word.
        if self._wire.url and "usage" in answer:  # LiteLLM guesses the tokens of reasoning.
            reasoning = self._wire.scan.counts["reasoning_tokens"]
            answer["usage"]["completion_tokens_details"] = {"reasoning_tokens": reasoning}
        return answer

    def _needs_responses_api(self) -> bool:
        from litellm.main import responses_api_bridge_check

        (provider, model), given = self._route, self._arguments
        asked = {name: given.get(name) for name in ("tools", "reasoning_effort")}
        about, _ = responses_api_bridge_check(model, provider, api_base=self._base or None, **asked)
        return bool(about.get("mode") == "responses")

    def _client(self) -> Any:
        """A client on our transport, if LiteLLM takes one for this provider."""
        from litellm.llms.custom_httpx.http_handler import AsyncHTTPHandler
        from openai import AsyncOpenAI

        provider, given = self._route.provider, self._arguments
        if provider in _TAKES_HANDLER:
            return AsyncHTTPHandler(transport=self._wire)
        speaks_openai = provider in ("openai", *litellm().openai_compatible_providers)
        if not speaks_openai or "azure" in provider:
            return None
        base = self._base or litellm().get_llm_provider(str(self._route))[3]
        if provider == "openai":
            base = base or os.environ.get("OPENAI_BASE_URL") or os.environ.get("OPENAI_API_BASE")
        key = find_key(self._route, given)
        if not key or not (base or provider == "openai"):
            return None
        http: Any = httpx.AsyncClient(transport=self._wire, trust_env=False)
        return AsyncOpenAI(api_key=key, base_url=base, http_client=http, max_retries=0)


def _failure(error: BaseException, timeout: float) -> FailedTry:
    """From an exception of httpx or of LiteLLM, which keeps the first cause in its chain."""
    causes, kind = [error], type(error).__name__
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)
    if any(isinstance(cause, ConnectionRefusedError | socket.gaierror) for cause in causes):
        return FailedTry(f"cannot connect: {error}", kind=UNREACHABLE)
    for cause in causes:
        if isinstance(cause, httpx.HTTPStatusError) and cause.response.is_closed:
            answer = cause.response
            failure = FailedTry.of(answer.text, answer.status_code, answer.headers, kind)
            failure.url = str(cause.request.url)
            return failure
    late = (httpx.ReadTimeout, httpx.WriteTimeout, litellm().Timeout)
    if kind == "TimeoutError" or any(isinstance(cause, late) for cause in causes):
        advice = f"Raise timeout ({timeout:g} seconds) in --model-args, or lower --concurrency"
        return FailedTry(
            f"the request timed out, and its cost is unknown. {advice}", timed_out=True
        )
    if isinstance(error, httpx.RequestError):
        return FailedTry(f"the connection failed: {str(error) or kind}")
    failure = FailedTry.from_error(error)
    failure.said = failure.said.partition("Traceback (most recent")[0].removeprefix("litellm.")
    if "unexpected response" in failure.said:  # LiteLLM calls an unreadable stream a bad request.
        failure.status = None
    return failure


def _limit_in(body: Any) -> int | None:
    """The limit on the reply's tokens in a request of any provider's form."""
    holders = [body, *body.values()] if isinstance(body, dict) else []
    limits = (h.get(name) for h in holders if isinstance(h, dict) for name in _LIMIT_FIELDS)
    return next((limit for limit in limits if isinstance(limit, int) and limit > 0), None)


def _without_nulls(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value is not None}
