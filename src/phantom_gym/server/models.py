"""What travels between an OpenEnv client and the server. `visual_memory` exports these."""

from typing import Any, Literal

from openenv.core.env_server.mcp_types import ToolError
from openenv.core.env_server.types import Action, Observation, State
from pydantic import Field


def _optional() -> Any:
    """A field that is left off the wire when empty: OpenEnv's MCP client goes by the keys."""
    return Field(None, exclude_if=lambda value: value is None)


class VisualMemoryAction(Action, use_attribute_docstrings=True):  # type: ignore[misc,call-arg]
    """One tool call. It also reads OpenEnv's `CallToolAction` and `ListToolsAction`."""

    type: Literal["call_tool", "list_tools"] | None = _optional()
    """Set by OpenEnv's MCP actions."""
    tool_name: str = ""
    """A tool of the game, or `list_tools`."""
    arguments_json: str | None = _optional()
    """The arguments as a JSON object in a string."""
    arguments: dict[str, Any] | None = _optional()
    """The arguments, in place of `arguments_json`."""


class VisualMemoryObservation(Observation, use_attribute_docstrings=True):  # type: ignore[misc,call-arg]
    """The answer to a reset or a call."""

    tool_name: str | None = _optional()
    """The tool that was called."""
    result: dict[str, Any] = Field(default_factory=dict)
    """The call's result. A refusal is under `error`."""
    error: ToolError | None = None
    """Why the call was refused, if it was."""
    board: str | None = None
    """The view as text, if the call touched a game."""
    board_data: dict[str, Any] | None = _optional()
    """The view as data, if the reset asked for it."""
    board_svg: str | None = _optional()
    """The view as SVG, if the reset asked for it."""
    briefing: str | None = None
    """The rules, when a game starts."""
    outcome: dict[str, Any] | None = None
    """At the end: `status`, `won`, `score`, `reward` and `metrics`."""
    practice: bool = False
    """Whether this game earns no positive step rewards."""
    tools: list[dict[str, Any]] | None = _optional()
    """The answer to `list_tools`."""


class VisualMemoryState(State):  # type: ignore[misc]
    """Where a session stands. It never holds the seed or anything hidden."""

    scenario_id: str | None = None
    mode: Literal["lobby", "episode"] = "lobby"
    done: bool = False
    practice: bool = False
