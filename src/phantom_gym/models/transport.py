"""The connection that a request for a reply goes over, and what the answer on it shows.

LiteLLM's stream drops facts that decide who is to blame and what was paid: the provider's own
finish reason, its model id, and whether it counted any tokens. They are noted here, by name.
"""

import asyncio
import json
import re
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

import httpx

from phantom_gym.core.errors import MAX_TEXT_BYTES
from phantom_gym.models.completion import TEXT_FIELDS, Json
from phantom_gym.models.errors import FailedTry, TooLong

_REPLY_PATH = re.compile(r"(/chat/completions|/responses|/messages|Predict|Content|/api/chat)$")
_SSE_FIELD = re.compile(rb"(data|error|event|id|retry|):")
_DONE = {"type": "[DONE]"}
_LAST_EVENTS = ("[DONE]", "message_stop", "response.completed", "response.incomplete")
_ENDING_FIELDS = (
    *("native_finish_reason", "finish_reason", "stop_reason", "finishReason", "done_reason"),
    *("stopReason", "reason", "blockReason"),
)
_COUNTS = {
    "prompt_tokens": (
        *("prompt_tokens", "promptTokenCount", "prompt_eval_count"),
        "input_tokens cache_read_input_tokens cache_creation_input_tokens",
    ),
    "completion_tokens": (
        *("completion_tokens", "output_tokens", "eval_count"),
        "candidatesTokenCount thoughtsTokenCount",
    ),
    "reasoning_tokens": ("reasoning_tokens", "thinking_tokens", "thoughtsTokenCount"),
}
"""For each provider, the fields that add up to a count."""
_NOT_THE_PROVIDERS = ("arguments", "args", "input", "tools", "metadata")

_LONGEST_EVENT = 16 * MAX_TEXT_BYTES
"""Room for a whole reply with every character escaped, and its reasoning given twice."""
_LONGEST_STREAM = 500 * MAX_TEXT_BYTES
"""Each token comes in an envelope of a few hundred bytes."""
_TIMEOUTS_WITHOUT_TEXT = 6
"""While a model thinks in private, its stream only shows that it is alive."""
_SECONDS_TO_CONNECT = 60
_SECONDS_TO_CLOSE = 1
_MOST_REDIRECTS = 5


class AnswerScan:
    """Takes an answer's events, in any provider's form, and notes what they show."""

    def __init__(self, timeout: float) -> None:
        self.events: list[Json] = []
        self.endings: list[str] = []
        self.model: str | None = None
        self.sizes: Counter[tuple[Any, str]] = Counter()
        """The bytes of text in each field of each type of event."""
        self.is_closed = False
        """Whether the stream has said that nothing more follows."""
        self._patience = _TIMEOUTS_WITHOUT_TEXT * timeout
        self._numbers: Counter[str] = Counter()

    @property
    def counts(self) -> dict[str, int]:
        """The tokens that the provider has reported so far."""
        return {
            count: max(sum(self._numbers[name] for name in form.split()) for form in forms)
            for count, forms in _COUNTS.items()
        }

    async def read(self, events: AsyncIterator[Json]) -> None:
        """Raises FailedTry for an error among the events, and TooLong or TimeoutError."""
        now, size = asyncio.get_running_loop().time, 0
        try:
            async with asyncio.timeout(self._patience) as deadline:
                async for event in events:
                    self._add(event)
                    if self.is_closed:
                        deadline.reschedule(now() + _SECONDS_TO_CLOSE)
                    elif size != (size := self.sizes.total()):
                        deadline.reschedule(now() + self._patience)
        except (httpx.RequestError, TimeoutError):
            if not self.is_closed:
                raise

    def _add(self, event: Json) -> None:
        kind = event.get("type")
        self.note(event, kind)
        if "error" in (kind, event.get("object")):
            raise FailedTry.of(event, 200)
        if max(self.sizes.values(), default=0) > MAX_TEXT_BYTES:
            raise TooLong
        self.is_closed |= kind in _LAST_EVENTS or event.get("done") is True
        if event is not _DONE:
            self.events.append(event)

    def note(self, holder: Json, kind: Any = None) -> None:
        for name, value in holder.items():
            if not value:
                continue
            if isinstance(value, str):
                if name in TEXT_FIELDS:
                    self.sizes[kind, name] += len(value.encode(errors="replace"))
                elif name in ("model", "modelVersion"):
                    self.model = value
                elif name == "stop_reason" and "finish_reason" in holder:
                    continue  # There, as vLLM has it, it is the user's stop string.
                elif name in _ENDING_FIELDS or (name == "status" and "output" in holder):
                    self.endings += ["blocked", value] if name == "blockReason" else [value]
                if name == "refusal" or (name, value) == ("type", "refusal"):
                    self.endings.append("refusal")
            elif isinstance(value, int):
                self._numbers[name] = value
            elif isinstance(value, dict | list) and name not in _NOT_THE_PROVIDERS:
                for part in value if isinstance(value, list) else [value]:
                    if isinstance(part, dict):
                        self.note(part, kind)
        if holder.get("error"):
            raise FailedTry.of(holder, 200)


class ReplyTransport(httpx.AsyncBaseTransport):
    """Carries one request, and hands its answer on only when the whole of it has come."""

    def __init__(
        self, client: httpx.AsyncClient, timeout: float, query: str, streams: bool
    ) -> None:
        self.scan = AnswerScan(timeout)
        self.url = ""
        """The address that was asked."""
        self.problem: Exception | None = None
        self.was_accepted = False
        self.whole: Json | None = None
        """The answer, if it came as one value. A further request gets it back."""
        self._client = client
        self._timeout = timeout
        self._query = httpx.QueryParams(query)
        self._streams = streams

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        if not _REPLY_PATH.search(path := request.url.path):  # Such as a request for a token.
            return await self._send(request)
        is_ollama, is_responses = path.endswith("/api/chat"), path.endswith("/responses")
        if is_ollama:  # Left to itself, it drops the oldest messages from a full window.
            request = _with_fields(request, truncate=False, shift=False)
        elif is_responses and self._streams:
            request = _with_fields(request, stream=True)
        if is_first := not self.url:  # Whatever LiteLLM does, only one request is sent.
            await self.fetch(request)
        # Given Ollama's reply, LiteLLM would hold up every game while it asks about the model.
        if self.problem is not None or is_ollama:
            raise RuntimeError("nothing for LiteLLM to read")
        if is_first and self._streams and not is_responses:
            return httpx.Response(200, content=_framed(self.scan.events))
        return httpx.Response(200, json=self.whole)

    async def fetch(self, request: httpx.Request) -> None:
        """Sends the request and reads its answer, or sets `problem`."""
        if self._query:
            request.url = request.url.copy_merge_params(self._query)
        timeout = httpx.Timeout(self._timeout, connect=_SECONDS_TO_CONNECT)
        request.extensions["timeout"] = timeout.as_dict()
        self.url = str(request.url)
        try:
            response = await self._send(request)
            try:
                await self._read(response)
            finally:
                await response.aclose()
        except (FailedTry, TooLong, httpx.RequestError, TimeoutError) as problem:
            self.problem = problem
        except (AttributeError, TypeError, RecursionError) as error:
            self.problem = FailedTry(f"an answer in an unknown form ({error!r})")

    async def _send(self, request: httpx.Request) -> httpx.Response:
        """Follows a redirect only within the server, since httpx hands on most headers for keys."""
        for _ in range(_MOST_REDIRECTS):
            response = await self._client.send(request, stream=True, follow_redirects=False)
            onward = response.next_request
            if onward is None or onward.url.netloc != request.url.netloc:
                break
            if onward.url.scheme not in ("https", request.url.scheme):
                break
            await response.aclose()
            request = onward
        return response

    async def _read(self, response: httpx.Response) -> None:
        if response.next_request is not None:
            raise FailedTry(f"a redirect to {response.next_request.url}", response.status_code)
        if not response.is_success:
            await response.aread()
            raise FailedTry.of(response.text, response.status_code, response.headers)
        self.was_accepted, scan, body = True, self.scan, _JsonValues()
        await scan.read(body.of(response))
        last = scan.events[-1] if scan.events else {}
        is_plain = len(scan.events) == 1 and not body.is_sse and "done" not in last
        # Some servers give no finish reason. A gateway that closes a broken stream has no counts.
        has_ended = {*scan.endings} - {"in_progress", "queued"} or last.get("done")
        has_ended = has_ended or (scan.is_closed and "choices" in last and last.get("usage"))
        if is_plain:
            self.whole = last
            if not (has_ended or last.get("choices") or last.get("content")):
                raise FailedTry.without_reply(last)
        elif body.unread or not has_ended:
            line = (body.unread or body.skipped)[:200].decode(errors="replace")
            what = "the stream was cut off" if scan.events else "an answer without a reply"
            raise FailedTry(f"{what}, at {line!r}" if line else what)
        elif "response" in last:  # The Responses API ends with the whole reply.
            self.whole = last["response"]


def _with_fields(request: httpx.Request, **fields: bool) -> httpx.Request:
    headers = [(n, v) for n, v in request.headers.raw if n.lower() != b"content-length"]
    content = json.dumps(json.loads(request.content) | fields)
    return httpx.Request("POST", request.url, headers=headers, content=content)


async def _framed(events: list[Json]) -> AsyncIterator[bytes]:
    for event in events:
        yield f"data: {json.dumps(event)}\n\n".encode()
        await asyncio.sleep(0)  # LiteLLM takes seconds over a long reply, and other games go on.


class _JsonValues:
    """The JSON values in a body: server-sent events, lines of JSON, or one plain value.

    The content type does not decide which, since servers and proxies get it wrong.
    """

    def __init__(self) -> None:
        self.is_sse = False
        self.unread = bytearray()
        self.skipped = bytearray()
        """The last event that was no JSON, such as a proxy's sign of life."""

    async def of(self, response: httpx.Response) -> AsyncIterator[Any]:
        last, size = bytearray(), 0
        async for chunk in response.aiter_bytes():
            size += len(chunk)
            last += chunk
            if len(last) + len(self.unread) > _LONGEST_EVENT or size > _LONGEST_STREAM:
                raise TooLong
            if b"\n" in chunk:
                *lines, last = last.split(b"\n")
                for line in lines:
                    for value in self._values(line):
                        yield value
        for value in (*self._values(last), *self._take()):
            yield value

    def _values(self, line: bytearray) -> list[Any]:
        line = line.removeprefix(BOM_UTF8).rstrip()
        if field := _SSE_FIELD.match(line):
            if field[1] not in (b"data", b"error"):
                return []
            self.is_sse, line = True, line[field.end() :].lstrip()
            if line == b"[DONE]":
                return [_DONE]
            if field[1] == b"error":  # As llama.cpp sends one.
                raise FailedTry.of(line.decode(errors="replace"), 200)
            if not (self.unread or line.startswith(b"{")):
                self.skipped = line
                return []
        self.unread += line
        return self._take() if line.endswith((b"}", b"]")) and not line[:1].isspace() else []

    def _take(self) -> list[Any]:
        with suppress(ValueError):
            value = json.loads(self.unread)
            self.unread.clear()
            return value if isinstance(value, list) else [value]
        return []
