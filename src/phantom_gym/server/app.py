"""The server: OpenEnv's routes, MCP at /mcp/stream and the playground at /web/."""

import asyncio
import functools
import gc
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI, Request
from fastapi.encoders import jsonable_encoder
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import JSONResponse, RedirectResponse, Response
from fastapi.staticfiles import StaticFiles
from mcp.server.streamable_http import MCP_SESSION_ID_HEADER
from mcp.server.transport_security import RequestBodyLimitMiddleware
from openenv.core.env_server import ConcurrencyConfig, create_fastapi_app
from pydantic_core import to_json

from phantom_gym.core.errors import MAX_TEXT_BYTES, UsageError
from phantom_gym.server.environment import SessionLimit, VisualMemoryEnvironment
from phantom_gym.server.guard import RequestGuard
from phantom_gym.server.mcp_stream import McpStream
from phantom_gym.server.models import VisualMemoryAction, VisualMemoryObservation, VisualMemoryState
from phantom_gym.server.origins import OriginGuard
from phantom_gym.server.settings import ENV_NAME, ServerSettings
from phantom_gym.server.workers import Workers, load_games

_PLAYGROUND = Path(__file__).parent / "playground"

_RECEIVE_BUFFER_BYTES = 8192
"""uvicorn decodes all the messages in a read without a pause, so reads are kept small."""


def create_app(settings: ServerSettings | None = None) -> FastAPI:
    settings = settings or ServerSettings()
    limit, workers = SessionLimit(settings.max_sessions), Workers(settings.workers)
    app: FastAPI = create_fastapi_app(
        functools.partial(VisualMemoryEnvironment, workers, limit),
        VisualMemoryAction,
        VisualMemoryObservation,
        concurrency_config=ConcurrencyConfig(
            # One over, so that it is `limit` that refuses, and says what to do.
            max_concurrent_envs=settings.max_sessions + 1,
            session_timeout=settings.idle_timeout,
        ),
        env_name=ENV_NAME,
        state_cls=VisualMemoryState,
    )
    stream = McpStream(workers, limit, settings.idle_timeout)
    openenv_lifespan = app.router.lifespan_context

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with closing(workers):
            await asyncio.gather(workers.start(), asyncio.to_thread(load_games))
            app.openapi()  # FastAPI keeps it, and it takes too long to make while players wait.
            async with openenv_lifespan(app), stream.manager.run():
                yield

    app.router.lifespan_context = lifespan
    app.state.workers = workers
    for path in ("/mcp/stream", "/mcp/stream/"):
        app.router.add_route(path, stream, include_in_schema=False)  # type: ignore[arg-type]
    for path in ("/", "/web"):
        app.add_route(path, _to_playground, include_in_schema=False)
    app.mount("/web", StaticFiles(directory=_PLAYGROUND, html=True))
    app.add_exception_handler(UsageError, _bad_request)
    for invalid in (RequestValidationError, 422):
        app.add_exception_handler(invalid, _invalid_request)
    # A request meets these from the last to the first.
    app.add_middleware(RequestGuard, idle_timeout=settings.idle_timeout)
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_TEXT_BYTES)
    if settings.allowed_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.allowed_origins,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=[MCP_SESSION_ID_HEADER],
        )
    app.add_middleware(OriginGuard, settings=settings)
    return app


def serve(settings: ServerSettings, listener: socket.socket) -> None:
    """Serves until the process is told to stop."""
    app = create_app(settings)

    class Server(uvicorn.Server):
        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            app.state.workers.close()  # Or uvicorn would wait for boards that nobody wants.
            await super().shutdown(sockets)

    listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _RECEIVE_BUFFER_BYTES)
    gc.freeze()  # Or every full collection would walk the libraries while players wait.
    Server(uvicorn_config(app)).run([listener])


def uvicorn_config(app: FastAPI) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        log_level="warning",
        ws="websockets-sansio",
        ws_max_size=4 * MAX_TEXT_BYTES,  # Up to here, the guard refuses and the session lives.
        ws_per_message_deflate=False,  # Its buffers would outweigh the session.
        # A client whose model is thinking may not answer pings. The idle timeout frees dead ones.
        ws_ping_timeout=None,
        # Longer than clients keep an idle connection, or one may be reused just as it is closed.
        timeout_keep_alive=120,
        timeout_graceful_shutdown=2,
    )


async def _to_playground(request: Request) -> Response:
    return RedirectResponse("web/")  # Relative, so that it holds behind a proxy.


async def _bad_request(request: Request, error: Exception) -> Response:
    return JSONResponse({"detail": str(error)}, 400)


async def _invalid_request(request: Request, error: Any) -> Response:
    """FastAPI's own handlers repeat the input, and fail if it holds NaN or infinity."""
    detail = error.errors() if isinstance(error, RequestValidationError) else error.detail
    body = to_json({"detail": jsonable_encoder(detail)}, inf_nan_mode="strings")
    return Response(body, 422, media_type="application/json")
