"""Lets a program that speaks MCP play a run, as an agent that keeps its own memory."""

import asyncio
import json
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, Self

import uvicorn
from mcp import types
from mcp.server.fastmcp.server import StreamableHTTPASGIApp
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from pydantic import TypeAdapter, ValidationError
from starlette.applications import Starlette
from starlette.routing import Route

import phantom_gym
from phantom_gym.dialogue.parsing import Message, reply_text
from phantom_gym.dialogue.prompts import paragraphs
from phantom_gym.models.errors import ProviderFault
from phantom_gym.server.origins import OriginGuard
from phantom_gym.server.settings import ServerSettings

PATH = "/mcp/stream"

PROMPT = (
    "Play the games of the phantom-gym server through its tool `play`. Call it with turn 0 to "
    "start. Each answer is a message and its turn number: call `play` again with that turn and "
    "your reply. Where the rules speak of a game's own tools, write that call as text in your "
    "reply. Each message is shown only once, so keep what you will need. If you lose your place, "
    "call `play` with turn 0. Learn about the games from this tool alone, and go on until it says "
    "that the run is over."
)

_TOOL = types.Tool(
    name="play",
    description="Sends your reply to a turn, and returns the next message and its turn. Turn 0 "
    "starts, or shows the current turn again. A turn that is sent twice is played once.",
    inputSchema={
        "type": "object",
        "properties": {
            "turn": {"type": "integer", "description": "The turn that you answer, or 0."},
            "reply": {"type": "string", "description": "Your reply. Turn 0 takes none."},
        },
        "required": ["turn"],
    },
)

_NEW_EPISODE = "A new episode begins. Nothing from an earlier one applies to it."
_OVER = "The run is over. There is nothing more to play."
_STOPPED = "The run is over for now: it has stopped, and can be resumed. Tell the user."

_RETURN_SECONDS = 10.0
"""How long the last message waits for a client that is not there."""
_LINGER_SECONDS = 1.0
"""A client may ask for the list of tools after a call, to check its result."""


class Delivery(NamedTuple):
    """What `play` returns."""

    turn: int
    message: str
    note: str = ""
    """What the server says, as opposed to the game."""
    new_episode: bool = False
    done: bool = False
    images: tuple[str, ...] = ()


class Relay:
    """Holds the one open turn, between the driver, which calls `reply`, and the client's `play`.

    Turns are numbered through the whole run, so that a late reply cannot fit another episode.
    """

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._changed = threading.Condition()
        self._current = Delivery(0, "")
        self._is_open = self._is_delivered = False
        self._answer: str | None = None
        self._answered = 0
        self._rules = self._news = ""

    def join(self) -> Self:
        """The agent of an episode."""
        return self

    def reply(self, messages: list[Message], tools: object) -> str:
        is_new = messages[0]["role"] == "system"
        parts = (p for m in messages if isinstance(m["content"], list) for p in m["content"])
        images = tuple(part["image_url"]["url"] for part in parts if "image_url" in part)
        with self._changed:
            self._rules = reply_text(messages[0]) if is_new else self._rules
            note = paragraphs(self._news, _NEW_EPISODE if is_new else None)
            if not self._current.done:
                text = paragraphs(*map(reply_text, messages))
                self._post(Delivery(self._current.turn + 1, text, note, is_new, images=images))
            if is_new:  # Its clock waits for the client, so that an absence costs one episode.
                self._changed.wait_for(lambda: self._is_delivered or self._current.done)
            self._changed.wait_for(lambda: not self._is_open or self._current.done, self._timeout)
            if self._answer is not None:
                return self._answer
            late = f"no reply to turn {self._current.turn} in {self._timeout:g} seconds"
            self._is_open, self._news = (
                self._current.done,
                f"There was {late}, so its episode ended.",
            )
        raise ProviderFault(f"The agent sent {late}. Raise --mcp-timeout if it needs longer.")

    def play(self, turn: int, reply: str | None) -> Delivery:
        """Takes the reply if it answers the open turn. It never shows an earlier message again."""
        with self._changed:
            is_due = self._is_open and self._is_delivered and not self._current.done
            if is_due and turn == self._current.turn and reply is not None:
                self._answer, self._answered, self._is_open = reply, turn, False
                self._changed.notify_all()
            is_played = turn == self._answered and reply is not None
            self._changed.wait_for(lambda: self._is_open)
            self._is_delivered, now = True, self._current
            self._changed.notify_all()
            if turn and not (is_played or now.done):
                why = "it is not the open turn" if reply is not None else "the call had no reply"
                note = f"Nothing was played for turn {turn}, as {why}. This is the open turn."
                return now._replace(note=paragraphs(note, now.note))
            if not (turn or now.new_episode or now.done):
                note = "An episode is under way. These are its rules, and its open turn."
                return now._replace(note=note, message=paragraphs(self._rules, now.message))
            return now

    def end(self, is_finished: bool) -> None:
        """Posts the last message. Only the first call counts."""
        with self._changed:
            if not self._current.done:
                note = paragraphs(self._news, _OVER if is_finished else _STOPPED)
                self._post(Delivery(self._current.turn + 1, "", note, done=True))

    def see_off(self) -> None:
        """Gives a client that has played the time to fetch the last message."""
        with self._changed:
            if self._current.turn <= 1:
                return
            self._changed.wait_for(lambda: self._is_delivered, _RETURN_SECONDS)
        time.sleep(_LINGER_SECONDS)

    def _post(self, delivery: Delivery) -> None:
        self._current, self._answer, self._news = delivery, None, ""
        self._is_open, self._is_delivered = True, False
        self._changed.notify_all()


@contextmanager
def serving(relay: Relay, listener: socket.socket) -> Iterator[None]:
    """Serves in a thread. It keeps no sessions, so any connection can take up the open turn."""
    tools: Server[Any, Any] = Server("phantom-gym", phantom_gym.__version__, PROMPT)

    @tools.list_tools()  # type: ignore[no-untyped-call, untyped-decorator]
    async def list_tools() -> list[types.Tool]:
        return [_TOOL]

    @tools.call_tool(validate_input=False)  # type: ignore[untyped-decorator]
    async def call_tool(name: str, arguments: dict[str, Any]) -> types.CallToolResult:
        return _result(await asyncio.to_thread(relay.play, *_read_call(name, arguments)))

    manager = StreamableHTTPSessionManager(tools, json_response=True, stateless=True)
    routes = [Route(PATH, StreamableHTTPASGIApp(manager), methods=["POST"])]
    app = OriginGuard(Starlette(routes=routes, lifespan=lambda _: manager.run()), ServerSettings())
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=5))
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        yield
        relay.see_off()
    finally:
        relay.end(is_finished=False)
        server.should_exit = True
        thread.join()


def _read_call(name: str, arguments: dict[str, Any]) -> tuple[int, str | None]:
    """Models also send a turn as text, and a reply as the JSON object that it should spell."""
    try:
        turn = TypeAdapter(int).validate_python(arguments.get("turn"))
    except ValidationError:
        turn = None
    if name != _TOOL.name or turn is None or arguments.keys() - {"turn", "reply"}:
        raise ValueError(
            "Nothing was played. The only tool is `play`. It takes `turn`, a whole number, and "
            "`reply`, which holds your move as text. Turn 0 shows the open turn."
        )
    reply = arguments.get("reply")
    return turn, reply if isinstance(reply, str | None) else json.dumps(reply)


def _result(delivery: Delivery) -> types.CallToolResult:
    """Some clients show a model only the text, and others only the fields."""
    fields = delivery._asdict()
    pictures = [
        types.ImageContent(type="image", data=url.partition(",")[2], mimeType="image/png")
        for url in fields.pop("images")
    ]
    ask = None if delivery.done else f"Call `play` with turn {delivery.turn} and your reply."
    text = types.TextContent(type="text", text=paragraphs(delivery.note, delivery.message, ask))
    return types.CallToolResult(content=[text, *pictures], structuredContent=fields)
