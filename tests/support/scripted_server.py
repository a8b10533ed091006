"""A scripted OpenAI-compatible server on loopback. It stands in for a model; it is not one.

    with scripted_server(lambda request: ">>> MOVE: DOWN") as server:
        ...  # base URL: server.url; what it was sent: server.requests

The script gets a Request and returns a string, an assistant message, a Reply or a Raw. It runs
in one thread for each connection.
"""

import json
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


@dataclass
class Request:
    path: str
    headers: dict  # Names in lower case.
    body: dict

    @property
    def messages(self):
        return self.body["messages"]

    @property
    def model(self):
        return self.body["model"]

    @property
    def last_text(self):
        content = self.messages[-1]["content"]
        return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)


@dataclass
class Reply:
    """A chat completion, streamed if the request asks for that."""

    message: Any
    finish_reason: str | None = None
    delay: float = 0.0
    prompt_tokens: int = 100
    completion_tokens: int = 10


@dataclass
class Raw:
    """Any HTTP response. The body is bytes, or a value to send as JSON. None hangs up.

    A body that is an iterator of bytes is sent piece by piece, and a None in it hangs up.
    """

    body: Any
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0.0


HANG_UP = Raw(None)
GARBAGE = Raw(b"<html>\xff not JSON")


def failure(status, message="scripted failure", **headers):
    """An error in OpenAI's form, such as `failure(429, retry_after=2)`."""
    named = {name.replace("_", "-"): str(value) for name, value in headers.items()}
    return Raw({"error": {"message": message, "type": "error", "code": None}}, status, named)


def tool_calls(*calls):
    """An assistant message with native calls, each a pair of a name and its arguments."""
    made = [
        {
            "id": f"call_{index}",
            "type": "function",
            "function": {"name": name, "arguments": json.dumps(arguments)},
        }
        for index, (name, arguments) in enumerate(calls)
    ]
    return {"role": "assistant", "content": None, "tool_calls": made}


def _completion(request, reply):
    given = reply.message
    message = {"role": "assistant", **({"content": given} if isinstance(given, str) else given)}
    calls = message.get("tool_calls")
    finish = reply.finish_reason or ("tool_calls" if calls else "stop")
    head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": 1, "model": request.model}
    usage = {
        "prompt_tokens": reply.prompt_tokens,
        "completion_tokens": reply.completion_tokens,
        "total_tokens": reply.prompt_tokens + reply.completion_tokens,
    }
    if not request.body.get("stream"):
        choice = {"index": 0, "message": message, "finish_reason": finish}
        body = head | {"object": "chat.completion", "choices": [choice], "usage": usage}
        return Raw(body, delay=reply.delay)
    if calls:
        message["tool_calls"] = [call | {"index": index} for index, call in enumerate(calls)]
    chunks = [
        {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]},
        {"choices": [], "usage": usage},
    ]
    events = [json.dumps(head | {"object": "chat.completion.chunk"} | chunk) for chunk in chunks]
    stream = "".join(f"data: {event}\n\n" for event in [*events, "[DONE]"])
    return Raw(stream.encode(), headers={"content-type": "text/event-stream"}, delay=reply.delay)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self._send(Raw({"object": "list", "data": [{"id": "scripted", "object": "model"}]}))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        request = Request(self.path, {k.lower(): v for k, v in self.headers.items()}, body)
        with self.server.counting(request):
            answer = self.server.script(request)
            if not isinstance(answer, Raw):
                answer = _completion(
                    request, answer if isinstance(answer, Reply) else Reply(answer)
                )
            time.sleep(answer.delay)
        self._send(answer)

    def _send(self, raw):
        if raw.body is None:
            self.close_connection = True
            return
        if isinstance(raw.body, Iterator):
            self._send_pieces(raw)
            return
        content = raw.body if isinstance(raw.body, bytes) else json.dumps(raw.body).encode()
        self.send_response(raw.status)
        headers = {"content-type": "application/json", "content-length": str(len(content))}
        for name, value in (headers | raw.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def _send_pieces(self, raw):
        self.send_response(raw.status)
        headers = {"content-type": "text/event-stream", "transfer-encoding": "chunked"}
        for name, value in (headers | raw.headers).items():
            self.send_header(name, value)
        self.end_headers()
        for piece in raw.body:
            if piece is None:
                self.close_connection = True
                return
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
        self.wfile.write(b"0\r\n\r\n")

    def handle(self):
        try:
            super().handle()
        except (ConnectionError, json.JSONDecodeError):
            self.close_connection = True  # The client was killed or timed out, as some tests want.

    def log_message(self, *arguments):
        pass


class ScriptedServer(ThreadingHTTPServer):
    request_queue_size = 256
    block_on_close = False

    def __init__(self, script):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script = script
        self.root = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.root}/v1"
        self.requests = []
        self.most_at_once = 0
        self._at_once = 0
        self._lock = threading.Lock()

    @contextmanager
    def counting(self, request):
        with self._lock:
            self.requests.append(request)
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
        try:
            yield
        finally:
            with self._lock:
                self._at_once -= 1


@contextmanager
def scripted_server(script, tls=None):
    """`tls` is an SSL context, for a server that speaks https."""
    with ScriptedServer(script) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
            server.root = server.root.replace("http", "https")
            server.url = f"{server.root}/v1"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
