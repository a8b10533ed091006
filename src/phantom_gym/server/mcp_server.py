"""The games as a Model Context Protocol server. Each connection has its own session."""

import json
import logging
import math
import sys
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Any

import anyio
from mcp import types
from mcp.server.lowlevel import NotificationOptions, Server
from mcp.server.models import InitializationOptions
from mcp.shared.message import SessionMessage

import phantom_gym
from phantom_gym.server.messages import BadMessage, check_rpc, is_request, parse_message, rpc_error
from phantom_gym.server.session import Feedback, Session

_LOBBY_INSTRUCTIONS = (
    "Phantom Gym: grid games of memory and deduction. Call list_scenarios, then load_scenario "
    "with any id that it gives, those under other_games too. The answer holds the rules and the "
    "board, and the tool list changes to that game's. Only the first game that you play earns "
    "positive rewards; later ones are practice."
)
_AFTER_OPENING = "That was the start of the game. The answer to your first call follows."


class McpSession:
    """One connection's session, and what its agent has yet to be told."""

    def __init__(self, session: Session, opening: Feedback) -> None:
        self.session = session
        self._opening = opening if opening.briefing else None
        self.on_call: Callable[[], None] = lambda: None

    @property
    def instructions(self) -> str:
        return _LOBBY_INSTRUCTIONS if self._opening is None else _as_text(self._opening)

    async def call(self, tool: str, arguments: dict[str, Any]) -> types.CallToolResult:
        self.on_call()
        feedback = await self.session.call(tool, arguments)
        if self._opening is not None:
            # Some clients never show the instructions, so the first answer repeats them.
            feedback = feedback._replace(briefing=f"{self.instructions}\n\n{_AFTER_OPENING}")
            self._opening = None
        return types.CallToolResult(
            content=[types.TextContent(type="text", text=_as_text(feedback))],
            structuredContent=feedback.fields(),
            isError="error" in feedback.result,
        )


class GameServer(Server[McpSession, Any]):
    """`new_session` gives the session of the connection being opened; `hold` spans its life."""

    def __init__(
        self,
        new_session: Callable[[], McpSession],
        hold: Callable[[McpSession], AbstractAsyncContextManager[McpSession]] = nullcontext,
    ) -> None:
        super().__init__(
            "phantom-gym", phantom_gym.__version__, lifespan=lambda _: hold(new_session())
        )
        self._new_session = new_session
        self.list_tools()(self._list_tools)  # type: ignore[no-untyped-call]
        # The game checks each call, and charges a step for wrong arguments or an unknown tool.
        self.call_tool(validate_input=False)(self._call_tool)
        logging.getLogger(Server.__module__).setLevel(logging.ERROR)

    def create_initialization_options(self, *_: Any, **__: Any) -> InitializationOptions:
        options = super().create_initialization_options(NotificationOptions(tools_changed=True))
        return options.model_copy(update={"instructions": self._new_session().instructions})

    async def _list_tools(self) -> list[types.Tool]:
        return [
            types.Tool(name=tool.name, description=tool.description, inputSchema=tool.schema)
            for tool in self.request_context.lifespan_context.session.tools
        ]

    async def _call_tool(self, name: str, arguments: dict[str, Any]) -> types.CallToolResult:
        context = self.request_context
        client = context.lifespan_context
        tools = client.session.tools
        result = await client.call(name, arguments)
        if client.session.tools != tools:
            await context.session.send_tool_list_changed()
        return result


async def serve_stdio(seed: int, scenario: str | None, options: Any) -> None:
    """Serves one agent on standard input and output, until it closes them."""
    session = Session()
    client = McpSession(session, await session.reset(seed, scenario, options))
    server = GameServer(lambda: client)
    to_server, requests = anyio.create_memory_object_stream[SessionMessage | Exception]()
    replies, from_server = anyio.create_memory_object_stream[SessionMessage](math.inf)

    async def answer(content: Any, in_batch: bool = False) -> Any:
        if refusal := check_rpc(content, in_batch=in_batch):
            return refusal
        if isinstance(content, list):
            return [reply for each in content if (reply := await answer(each, True))]
        if is_request(content):
            await to_server.send(SessionMessage(types.JSONRPCMessage.model_validate(content)))
            async for sent in from_server:
                message = sent.message.model_dump(mode="json", by_alias=True, exclude_none=True)
                if "id" in message:
                    return message
                print(json.dumps(message), flush=True)

    # The package's own transport for standard input takes no batches.
    async with anyio.create_task_group() as tasks, to_server:
        tasks.start_soon(server.run, requests, replies, server.create_initialization_options())
        async for line in anyio.wrap_file(sys.stdin.buffer):
            try:
                reply = line.strip() and await answer(parse_message(line))
            except BadMessage as problem:
                reply = rpc_error(types.PARSE_ERROR, str(problem))
            if reply:
                print(json.dumps(reply), flush=True)


def _as_text(feedback: Feedback) -> str:
    """What an agent reads after a call."""
    status = f"Reward: {feedback.reward:g}" + (" (a practice game)" if feedback.practice else "")
    parts = [
        feedback.briefing,
        json.dumps(feedback.result, ensure_ascii=False),
        feedback.view and feedback.view.text,
        status if feedback.view else None,
        feedback.outcome and f"The game is over: {json.dumps(feedback.outcome)}",
    ]
    return "\n\n".join(part for part in parts if isinstance(part, str))
