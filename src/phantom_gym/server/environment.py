"""A session as an OpenEnv environment.

It is a plain `Environment`. OpenEnv's `MCPEnvironment` would check each call against a schema
through an in-memory MCP client, which takes far longer than the move.
"""

from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any, NamedTuple

from openenv.core.env_server.exceptions import SessionCapacityError
from openenv.core.env_server.interfaces import Environment
from openenv.core.env_server.mcp_types import ToolError, ToolErrorType
from openenv.core.env_server.types import EnvironmentMetadata
from openenv.core.utils import run_async_safely
from pydantic import ValidationError
from pydantic_core import to_json

import phantom_gym
from phantom_gym.core.errors import Unreadable, UsageError, quote, unknown
from phantom_gym.core.replies.form import parse_json
from phantom_gym.core.tools import Arguments
from phantom_gym.server.guard import step_handler
from phantom_gym.server.models import VisualMemoryAction, VisualMemoryObservation, VisualMemoryState
from phantom_gym.server.session import Feedback, Session
from phantom_gym.server.settings import ENV_NAME
from phantom_gym.server.workers import Workers

_RESET_KEYWORDS = ("seed", "scenario", "options", "formats", "verdicts", "episode_id")
_FORMATS = ("text", "data", "svg")
_KEPT_BY_MCP_CLIENTS = ("board", "briefing", "outcome", "practice")


class SessionLimit:
    """One limit on live sessions, shared by every protocol."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._holds: Counter[object] = Counter()

    @contextmanager
    def hold(self, owner: object) -> Iterator[None]:
        """Keeps the owner's slot, or raises SessionCapacityError. One owner's holds may overlap."""
        if owner not in self._holds and len(self._holds) >= self._limit:
            raise SessionCapacityError(
                len(self._holds),
                self._limit,
                f"The server is full: all {self._limit} sessions are in use. "
                "Try again later, or start it with a higher --max-sessions.",
            )
        self._holds[owner] += 1
        try:
            yield
        finally:
            self._holds[owner] -= 1
            if not self._holds[owner]:
                del self._holds[owner]


class VisualMemoryEnvironment(Environment):  # type: ignore[misc]
    SUPPORTS_CONCURRENT_SESSIONS = True
    # Otherwise OpenEnv keeps a thread for each session. All that runs in it is this constructor.
    REQUIRES_SINGLE_THREAD_EXECUTOR = True

    def __init__(self, workers: Workers, limit: SessionLimit) -> None:
        super().__init__()
        self._session = Session(workers)
        self._limit = limit
        self._formats: frozenset[str] = frozenset()
        self._episode_id: str | None = None
        self.mcp_client = _ToolRoute(self._session)

    @asynccontextmanager
    async def mcp_session(self) -> AsyncIterator[None]:
        """OpenEnv holds this open for as long as the session lives."""
        with self._limit.hold(self):
            step_handler.set(self._answer_step)
            yield

    async def reset_async(
        self, seed: Any = None, episode_id: Any = None, **given: Any
    ) -> VisualMemoryObservation:
        for keyword in given:
            if keyword not in _RESET_KEYWORDS:
                raise UsageError(unknown("reset argument", keyword, _RESET_KEYWORDS))
        if episode_id is not None and not (isinstance(episode_id, str) and len(episode_id) < 256):
            raise UsageError(
                f"episode_id must be a string of under 256 characters; got {quote(episode_id)}."
            )
        formats = given.get("formats") or []
        formats = formats if isinstance(formats, list) else [formats]
        for name in formats:
            if name not in _FORMATS:
                raise UsageError(unknown("format", name, _FORMATS))
        feedback = await self._session.reset(
            seed, given.get("scenario"), given.get("options"), given.get("verdicts")
        )
        self._formats, self._episode_id = frozenset(formats), episode_id
        return VisualMemoryObservation(**await self._fields(feedback))

    async def step_async(
        self, action: VisualMemoryAction, timeout_s: float | None = None, **_: Any
    ) -> VisualMemoryObservation:
        fields, for_trainer = await self._step(action)
        metadata = fields.pop("metadata", {}) | for_trainer
        return VisualMemoryObservation(**fields, metadata=metadata)

    async def _answer_step(self, data: object) -> str | None:
        """The reply that OpenEnv would send, without the four models that it builds on the way."""
        try:
            action = VisualMemoryAction.model_validate(data)
        except ValidationError:
            return None
        fields, for_trainer = await self._step(action)
        fields = {"error": None, "metadata": {}, **fields}
        reply = {"observation": fields, "reward": fields.pop("reward"), "done": fields.pop("done")}
        # Credit stays outside the observation, which some trainers show to the model whole.
        if metadata := fields["metadata"] | for_trainer:
            reply["metadata"] = metadata
        return to_json({"type": "observation", "data": reply}).decode()

    async def _step(self, action: VisualMemoryAction) -> tuple[dict[str, Any], dict[str, Any]]:
        """The observation's fields, and the metadata that is for the trainer alone."""
        session, tool = self._session, action.tool_name
        name = tool.strip().lower()
        if (action.type or name) == "list_tools":
            tools = _tool_entries(session, "input_schema")
            feedback = session.without_move({"tools": tools})
            return await self._fields(feedback) | {"tools": tools}, {}
        try:
            arguments = _read_arguments(action)
        except Unreadable as problem:
            feedback, kind = await session.unreadable(str(problem)), ToolErrorType.INVALID_ARGS
        else:
            feedback, kind = await session.call(tool, arguments), ToolErrorType.EXECUTION_ERROR
        fields = await self._fields(feedback)
        if "error" in feedback.result:
            if not any(name == known.name for known in session.tools):
                kind = ToolErrorType.TOOL_NOT_FOUND
            fields["error"] = ToolError(error_type=kind, message=feedback.result["error"])
        if action.type == "call_tool":
            # OpenEnv's MCP client drops every field of ours but this one.
            fields["metadata"] = {key: fields[key] for key in _KEPT_BY_MCP_CLIENTS}
        for_trainer = {} if feedback.credit is None else {"credit": feedback.credit}
        return fields | {"tool_name": tool}, for_trainer

    def reset(self, seed: Any = None, episode_id: Any = None, **given: Any) -> Any:
        return run_async_safely(self.reset_async(seed, episode_id, **given))

    def step(self, action: VisualMemoryAction, timeout_s: float | None = None, **_: Any) -> Any:
        return run_async_safely(self.step_async(action))

    @property
    def state(self) -> VisualMemoryState:
        info = self._session.info
        steps = info.pop("steps")
        return VisualMemoryState(episode_id=self._episode_id, step_count=steps, **info)

    def get_metadata(self) -> EnvironmentMetadata:
        description = f"Phantom Gym. {phantom_gym.__doc__}"
        version = phantom_gym.__version__
        return EnvironmentMetadata(name=ENV_NAME, description=description, version=version)

    async def _fields(self, feedback: Feedback) -> dict[str, Any]:
        fields, view = feedback.fields(), feedback.view
        if view is not None and "data" in self._formats:
            fields["board_data"] = view.data
        if view is not None and "svg" in self._formats:
            fields["board_svg"] = await self._session.svg_of(view)
        return fields


class _ToolRoute(NamedTuple):
    """What OpenEnv's own `/mcp` route calls. That route goes round `step`."""

    session: Session

    def is_connected(self) -> bool:
        return True

    async def list_tools(self) -> list[dict[str, Any]]:
        return _tool_entries(self.session, "inputSchema")

    async def call_tool(self, name: object, arguments: object) -> dict[str, Any]:
        if not isinstance(name, str) or not isinstance(arguments, dict | None):
            raise UsageError("A call needs a `name` that is a string and `arguments` an object.")
        return (await self.session.call(name, arguments or {})).fields()


def _tool_entries(session: Session, schema_key: str) -> list[dict[str, Any]]:
    return [
        {"name": t.name, "description": t.description, schema_key: t.schema, "example": t.example}
        for t in session.tools
    ]


def _read_arguments(action: VisualMemoryAction) -> Arguments:
    if action.type is None and not action.tool_name:
        raise Unreadable("it has no tool_name")
    given: Any = action.arguments_json
    for _ in range(2):  # Models sometimes encode their arguments twice.
        if isinstance(given, str):
            bare = given.lstrip("\ufeff").strip()
            given = parse_json(bare) if bare else None
    if not isinstance(given, dict | None):
        raise Unreadable('arguments_json must hold a JSON object, such as {"row": 2, "col": 3}')
    if given and action.arguments:
        raise Unreadable("it has both arguments and arguments_json")
    return given or action.arguments or {}
