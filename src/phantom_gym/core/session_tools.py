"""The tools that list, load and restart scenarios. They never buy a second try at an episode."""

from typing import Any

from phantom_gym.core.errors import Refusal
from phantom_gym.core.results import Result
from phantom_gym.core.scenario import Scenario
from phantom_gym.core.tools import Arguments, Param, Tool, integer

FREE_CALLS = 20
"""Session calls beyond this many cost a step, so that every episode ends."""


def _scenario_id(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError("a scenario's id, as a string")
    return value.strip()


SESSION_TOOLS = (
    Tool("get_session_info", "Says which scenario is loaded and how far it has got."),
    Tool("list_scenarios", "Lists the scenarios."),
    Tool(
        "load_scenario",
        "Starts a scenario. Refused once a scored episode is under way.",
        (
            Param(
                "scenario_id",
                "An id from list_scenarios.",
                {"type": "string"},
                _scenario_id,
                "directional_trap_8x8",
            ),
            integer("seed", "Picks the board.", required=False),
        ),
    ),
    Tool("reset_scenario", "Restarts the scenario. Refused in a scored episode."),
)
SESSION_TOOL_NAMES = frozenset(tool.name for tool in SESSION_TOOLS)


def scenario_list(scenarios: tuple[Scenario, ...]) -> Result:
    fields = ("id", "title", "family", "description")
    return {"scenarios": [{name: getattr(s, name) for name in fields} for s in scenarios]}


def answer_in_episode(
    playing: Scenario, others: tuple[Scenario, ...], steps: int, tool: str, arguments: Arguments
) -> Result:
    """A session tool's answer inside a single episode, where the board is fixed."""
    scenario = playing.id
    if tool == "get_session_info":
        return {"scenario_id": scenario, "mode": "episode", "steps": steps}
    if tool == "list_scenarios":
        return scenario_list(others)
    # Any seed is refused, the right one too: otherwise the answer would give the seed away.
    loads_itself = arguments.keys() == {"scenario_id"} and (
        arguments["scenario_id"].lower() == scenario.lower()
    )
    if loads_itself and steps == 0:
        return {"scenario_id": scenario, "message": "It is already loaded. Make your first move."}
    raise Refusal(f"This episode is one try at one board of {scenario}. Play on from here.")
