"""Reads what clients send, within the limits that keep one message from holding up the server."""

import codecs
from typing import Any, TypeGuard

from mcp import types
from mcp.shared.version import SUPPORTED_PROTOCOL_VERSIONS
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from phantom_gym.core.errors import MAX_TEXT_BYTES, quote, unknown

MAX_SEPARATORS = 20_000
"""The most commas and opening brackets. They bound the values to parse, also inside a string."""

MAX_BATCH = 100

_REQUESTS: dict[str, type[BaseModel]] = {
    "initialize": types.InitializeRequest,
    "ping": types.PingRequest,
    "tools/list": types.ListToolsRequest,
    "tools/call": types.CallToolRequest,
}
_REVISION_KEY = "io.modelcontextprotocol/protocolVersion"


class BadMessage(Exception):
    """The text is not JSON that the server takes. The message says why."""


def parse_message(content: bytes) -> Any:
    if len(content) > MAX_TEXT_BYTES:
        raise BadMessage("The message is over 1 MB, the limit.")
    if len(content) > MAX_SEPARATORS and sum(map(content.count, b",[{")) > MAX_SEPARATORS:
        raise BadMessage(f"The message has over {MAX_SEPARATORS:,} commas and brackets, the limit.")
    try:
        return from_json(content.removeprefix(codecs.BOM_UTF8))
    except ValueError as error:
        why = "it is nested too deeply" if "recursion limit" in str(error) else error
        raise BadMessage(f"This is not valid JSON: {why}.") from None


def rpc_error(code: int, problem: str, request_id: int | str | None = None) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": problem}}


def is_request(content: Any) -> TypeGuard[dict[str, Any]]:
    """Whether a valid message needs a reply. The server has no use for those that do not."""
    return isinstance(content, dict) and "id" in content and "method" in content


def check_rpc(
    content: Any, revision: str | None = None, in_batch: bool = False
) -> dict[str, Any] | None:
    """The error for an MCP message or batch that cannot be served, or None.

    The `mcp` package would give every such request the same code, and log pages about it.
    """
    if isinstance(content, list) and not in_batch:
        problem = f"A batch holds 1 to {MAX_BATCH} messages."
        return None if 0 < len(content) <= MAX_BATCH else rpc_error(types.INVALID_REQUEST, problem)
    try:
        form = types.JSONRPCRequest if is_request(content) else types.JSONRPCMessage
        message = form.model_validate(content)
    except ValidationError:
        return rpc_error(types.INVALID_REQUEST, "This is not a JSON-RPC 2.0 message.")
    if not isinstance(message, types.JSONRPCRequest):
        return None
    if refusal := _revision_error(message, revision):
        return refusal
    if message.method not in _REQUESTS:
        problem = unknown("method", message.method, _REQUESTS)
        return rpc_error(types.METHOD_NOT_FOUND, problem, message.id)
    try:
        _REQUESTS[message.method].model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        problem = f"{'.'.join(map(str, first['loc']))}: {first['msg']}."
        return rpc_error(types.INVALID_PARAMS, problem, message.id)
    return None


def _revision_error(request: types.JSONRPCRequest, revision: object) -> dict[str, Any] | None:
    """The answer to a request in a revision of MCP that the `mcp` package does not speak.

    Since 2026-07-28 each request names its revision, and no `initialize` agrees on one. The code
    is one of JSON-RPC's own: that revision's code would tell a client not to fall back.
    """
    if isinstance(meta := (request.params or {}).get("_meta"), dict):
        revision = meta.get(_REVISION_KEY, revision)
    is_probe = request.method == "server/discover"
    is_supported = revision in (None, *SUPPORTED_PROTOCOL_VERSIONS) and not is_probe
    if is_supported or request.method == "initialize":
        return None
    *older, newest = SUPPORTED_PROTOCOL_VERSIONS
    problem = (
        f"This server does not support MCP revision {quote(revision or '2026-07-28')}. It supports "
        f"{', '.join(older)} and {newest}, which begin with `initialize`. Let the client choose "
        f"the revision by itself, or pin it to {newest}."
    )
    code = types.METHOD_NOT_FOUND if is_probe else types.INVALID_REQUEST
    return rpc_error(code, problem, request.id)
