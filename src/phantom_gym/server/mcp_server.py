"""The games as a Model Context Protocol server. Each connection has its own session."""

import json
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Any

from mcp import types
from mcp.server.lowlevel import NotificationOptions, Server
from mcp.server.models import InitializationOptions
from mcp.server.stdio import stdio_server

import phantom_gym
from phantom_gym.server.answers import answer_fields
from phantom_gym.server.session import Answer, Session

_LOBBY_INSTRUCTIONS = (
    "Phantom Gym: grid games of memory and deduction. Call list_scenarios, then load_scenario "
    "with any id that it gives, those under other_games too. The answer holds the rules and the "
    "board, and the tool list changes to that game's. Only the first game that you play earns "
    "positive rewards; later ones are practice."
)
_AFTER_OPENING = "That was the start of the game. The answer to your first call follows."


class Seat:
    """One connection's session, and what its agent has yet to be told."""

    def __init__(self, session: Session, opening: Answer) -> None:
        self.session = session
        self._opening = opening if opening.briefing else None
        self.on_call: Callable[[], None] = lambda: None

    @property
    def instructions(self) -> str:
        return _LOBBY_INSTRUCTIONS if self._opening is None else _words(self._opening)

    async def call(self, tool: str, arguments: dict[str, Any]) -> types.CallToolResult:
        self.on_call()
        answer = await self.session.call(tool, arguments)
        if self._opening is not None:
            # Some clients never show the instructions, so the first answer repeats them.
            answer = answer._replace(briefing=f"{self.instructions}\n\n{_AFTER_OPENING}")
            self._opening = None
        return types.CallToolResult(
            content=[types.TextContent(type="text", text=_words(answer))],
            structuredContent=answer_fields(answer),
            isError="error" in answer.result,
        )


class GameServer(Server[Seat, Any]):
    """`arriving` gives the seat of the connection being opened; `keep` spans its life."""

    def __init__(
        self,
        arriving: Callable[[], Seat],
        keep: Callable[[Seat], AbstractAsyncContextManager[Seat]] = nullcontext,
    ) -> None:
        super().__init__(
            "phantom-gym", phantom_gym.__version__, lifespan=lambda _: keep(arriving())
        )
        self._arriving = arriving
        # Not the decorators: they cache one tool list for all connections, and check arguments
        # against it before the game can charge a step for a wrong call.
        self.request_handlers[types.ListToolsRequest] = self._list_tools
        self.request_handlers[types.CallToolRequest] = self._call_tool

    def create_initialization_options(self, *_: Any, **__: Any) -> InitializationOptions:
        options = super().create_initialization_options(NotificationOptions(tools_changed=True))
        return options.model_copy(update={"instructions": self._arriving().instructions})

    async def _list_tools(self, request: types.ListToolsRequest) -> types.ServerResult:
        tools = [
            types.Tool(name=tool.name, description=tool.description, inputSchema=tool.schema)
            for tool in self.request_context.lifespan_context.session.tools
        ]
        return types.ServerResult(types.ListToolsResult(tools=tools))

    async def _call_tool(self, request: types.CallToolRequest) -> types.ServerResult:
        context = self.request_context
        seat = context.lifespan_context
        tools = seat.session.tools
        result = await seat.call(request.params.name, request.params.arguments or {})
        if seat.session.tools != tools:
            await context.session.send_tool_list_changed()
        return types.ServerResult(result)


async def serve_stdio(seed: int, scenario: str | None, options: Any) -> None:
    """Serves one agent on standard input and output, until it closes them."""
    session = Session()
    seat = Seat(session, await session.reset(seed, scenario, options))
    server = GameServer(lambda: seat)
    async with stdio_server() as (reading, writing):
        await server.run(reading, writing, server.create_initialization_options())


def _words(answer: Answer) -> str:
    """An answer as an agent reads it."""
    status = f"Reward: {answer.reward:g}" + (" (a practice game)" if answer.practice else "")
    parts = [
        answer.briefing,
        json.dumps(answer.result, ensure_ascii=False),
        answer.view and answer.view.text,
        status if answer.view else None,
        answer.outcome and f"The game is over: {json.dumps(answer.outcome)}",
    ]
    return "\n\n".join(part for part in parts if isinstance(part, str))
