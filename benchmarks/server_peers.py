"""The two OpenEnv servers that ours is measured against. Both do nothing.

Usage: python benchmarks/server_peers.py stock|plain
"""

import sys

import uvicorn
from fastmcp import FastMCP
from openenv.core import env_server as openenv

import phantom_gym
from phantom_gym.server.app import uvicorn_config
from phantom_gym.server.settings import address, listen

TOOLS = [tool.name for tool in phantom_gym.make("directional_trap_8x8").tools]


class Stateless:
    SUPPORTS_CONCURRENT_SESSIONS = True

    @property
    def state(self):
        return openenv.State()

    def reset(self, **_):
        return openenv.Observation()


class Plain(Stateless, openenv.Environment):
    def step(self, action, **_):
        return openenv.Observation()

    async def step_async(self, action, **_):
        return openenv.Observation()


class Stock(Stateless, openenv.MCPEnvironment):
    def __init__(self):
        server = FastMCP("stock")
        for name in TOOLS:
            server.tool(new_tool(), name=name)
        super().__init__(server)

    def _step_impl(self, action, **_):
        return openenv.Observation()


def new_tool():
    async def nothing(row: int = 0, col: int = 0, flagged_positions: str | list = "") -> dict:
        return {}

    return nothing


if __name__ == "__main__":
    environment = {"stock": Stock, "plain": Plain}[sys.argv[1]]
    app = openenv.create_fastapi_app(environment, openenv.CallToolAction, openenv.Observation, 256)
    with listen("127.0.0.1", 0) as listener:
        print(address(listener), flush=True)
        uvicorn.Server(uvicorn_config(app)).run([listener])  # The same settings as ours.
