"""A remote player's session: one scored episode, or the lobby, where any game can be loaded."""

import asyncio
import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

from phantom_gym.core.episode import Episode
from phantom_gym.core.errors import MAX_TEXT_BYTES, Refusal, UsageError, quote, unknown
from phantom_gym.core.record import Call, call_entry, step_entry
from phantom_gym.core.registry import (
    FLAGSHIP,
    all_scenarios,
    check_remote_options,
    check_seed,
    game_class,
    is_refereed,
    registered_scenario,
)
from phantom_gym.core.results import Result, Step
from phantom_gym.core.scenario import SESSION_TOOLS, scenario_list
from phantom_gym.core.tools import Arguments, Tool
from phantom_gym.core.view import View
from phantom_gym.judging.credit import referee_reward
from phantom_gym.server.workers import CreditLog, Workers

MAX_REFUSED_TEXT = 4 * MAX_TEXT_BYTES
"""An episode keeps its refused calls as they came. Past this many characters it is forfeited."""

MAX_RESULT_TEXT = 128 * MAX_TEXT_BYTES
"""The limit for its results, which only thousands of calls for a picture or a log can reach."""

_MAX_REPEATED_VERDICTS = 500
"""A call after the end repeats the outcome, but not a list of verdicts that is longer than this."""

_IN_THE_LOBBY = {
    "load_scenario": "Starts a scenario, and gives its rules and its board.",
    "reset_scenario": "Restarts the scenario. After any move, the restart is only practice.",
}
_SESSION_TOOLS = {
    tool.name: dataclasses.replace(tool, description=_IN_THE_LOBBY.get(tool.name, tool.description))
    for tool in SESSION_TOOLS
}
_NO_GAME = "No game is loaded. Call list_scenarios, then load_scenario."


class Feedback(NamedTuple):
    """All that a player is told after a call, and what only its trainer is."""

    result: Result
    reward: float = 0.0
    done: bool = False
    practice: bool = False
    view: View | None = None
    briefing: str | None = None
    outcome: dict[str, Any] | None = None
    credit: float | None = None
    """Under `reward="referee"`. It tells what the solver knows, so it is never for the player."""

    def fields(self) -> dict[str, Any]:
        """What the player is told, as plain data that is the same for every protocol."""
        return {
            "result": self.result,
            "reward": self.reward,
            "done": self.done,
            "practice": self.practice,
            "board": None if self.view is None else self.view.text,
            "briefing": self.briefing,
            "outcome": self.outcome,
        }


@dataclasses.dataclass
class _LoadedGame:
    """An episode as a remote player meets it. Its slow parts are left to the workers."""

    workers: Workers
    episode: Episode
    briefing: str
    is_practice: bool = False
    wants_verdicts: bool = False
    outcome: dict[str, Any] | None = None
    refused_text: int = 0
    result_text: int = 0

    def __post_init__(self) -> None:
        wants_credit = is_refereed(self.episode.game.scenario, self.episode.options)
        self.credit_log = CreditLog() if wants_credit else None

    async def opening(self) -> Feedback:
        result = {"scenario_id": self.episode.game.scenario.id, "practice": self.is_practice}
        return (await self._feedback(result, 0.0, None))._replace(briefing=self.briefing)

    async def play(self, tool: str, arguments: Arguments) -> Feedback:
        was_over, step = self.episode.done, self.episode.act(tool, **arguments)
        result, credit = step.result, None
        if not step.done and (excess := self._excess_after(step)):
            self.episode.stop("forfeit")
            result = result | {"error": f"The game is forfeited, because {excess}."}
        if self.credit_log and not was_over:
            credit = await self.credit(step_entry(step))
        return await self._feedback(result, step.reward, credit)

    async def credit(self, call: Call) -> float | None:
        if self.credit_log is None:
            return None
        self.credit_log.calls.append(call)
        return (await self.workers.credits(self.episode, self.credit_log))[-1]

    def _excess_after(self, step: Step) -> str | None:
        """Counts the text that the episode keeps of this step, and says if it is too much."""
        self.result_text += len(repr(step.result))
        if not step.ok:
            self.refused_text += len(step.tool) + len(repr(step.arguments))
        if self.refused_text > MAX_REFUSED_TEXT:
            return "its refused calls add up to over 4 MB"
        if self.result_text > MAX_RESULT_TEXT:
            return "the results of its calls add up to over 128 MB"
        return None

    async def _feedback(self, result: Result, reward: float, credit: float | None) -> Feedback:
        episode, outcome = self.episode, self.outcome
        if episode.done and outcome is None:
            scored = await self.workers.score(episode)
            outcome = {"status": episode.status, **dataclasses.asdict(scored)}
            if self.credit_log:
                credits = await self.workers.credits(episode, self.credit_log)
                outcome["reward"] = referee_reward(scored.score, episode.status, lambda: credits)
            self.outcome = outcome
            if self.wants_verdicts:
                outcome = outcome | {"verdicts": await self.workers.judge(episode)}
                if len(outcome["verdicts"]) <= _MAX_REPEATED_VERDICTS:
                    self.outcome = outcome
        if credit is not None:  # Any payment before the end would give the credit away.
            reward = outcome["reward"] if outcome else 0.0
        reward, view = min(reward, 0.0) if self.is_practice else reward, episode.view()
        return Feedback(result, reward, episode.done, self.is_practice, view, None, outcome, credit)


class Session:
    """Starts in the lobby. Calls that arrive together run one after another."""

    def __init__(self, workers: Workers | None = None) -> None:
        self._workers = workers or Workers()
        self._lock = asyncio.Lock()
        self._seed, self._in_lobby = 0, True
        self._game: _LoadedGame | None = None

    @property
    def tools(self) -> tuple[Tool, ...]:
        """The loaded game's tools. The lobby adds the session tools to a game that lacks them."""
        own = self._game.episode.tools if self._game else game_class(FLAGSHIP).tools
        if not self._in_lobby:
            return own
        return (*_SESSION_TOOLS.values(), *(t for t in own if t.name not in _SESSION_TOOLS))

    @property
    def info(self) -> Result:
        """Where the session stands. Never the seed."""
        game = self._game
        return {
            "scenario_id": game and game.episode.game.scenario.id,
            "mode": "lobby" if self._in_lobby else "episode",
            "steps": game.episode.state.steps if game else 0,
            "done": game is not None and game.episode.done,
            "practice": game is not None and game.is_practice,
        }

    async def reset(
        self, seed: Any = None, scenario: Any = None, options: Any = None, verdicts: Any = None
    ) -> Feedback:
        """Starts one scored episode of `scenario`, or without one opens the lobby.

        With `verdicts`, the outcome holds the referee's, which come only once the game is over.
        Wrong input raises UsageError and leaves the session as it was.
        """
        seed = check_seed(0 if seed is None else seed)
        if not isinstance(options, Mapping | None):
            raise UsageError(
                f'options must be an object, such as {{"max_steps": 50}}; got {quote(options)}.'
            )
        if not isinstance(verdicts, bool | None):
            raise UsageError(f"verdicts must be true or false; got {quote(verdicts)}.")
        if scenario is None and (verdicts or options):
            given = "Verdicts need" if verdicts else "Options belong to"
            raise UsageError(f"{given} a scenario. Name one in this reset, or leave them out.")
        async with self._lock:
            game = None
            if scenario is not None:
                dealt = await self._deal(scenario, seed, options or {})
                game = _LoadedGame(self._workers, *dealt, wants_verdicts=bool(verdicts))
            self._game, self._seed, self._in_lobby = game, seed, game is None
            return await game.opening() if game else Feedback({"message": _NO_GAME})

    async def call(self, tool: str, arguments: Arguments) -> Feedback:
        """Makes one call. A refused one has its reason under `error`; nothing is raised."""
        name = tool.strip().lower()
        async with self._lock:
            try:
                if self._in_lobby and name in _SESSION_TOOLS:
                    return await self._lobby_call(name, _SESSION_TOOLS[name].read(arguments))
                if self._game is None:
                    names = [known.name for known in self.tools]
                    raise Refusal(_NO_GAME if name in names else unknown("tool", tool, names))
            except (Refusal, UsageError) as problem:
                return self.without_move({"error": str(problem)})
            return await self._game.play(tool, arguments)

    async def svg_of(self, view: View) -> str:
        """The picture of a view of the loaded game."""
        assert self._game is not None
        return await self._workers.draw(self._game.episode, view)

    async def unreadable(self, why: str) -> Feedback:
        """Answers a call that could not be read. It costs no step, but the referee counts it."""
        async with self._lock:
            game = self._game
            if game and game.episode.game.is_sealed:
                why = "it is not well-formed"  # Such a game repeats nothing that the player wrote.
            result = {"error": f"The call could not be read: {why}. No step was used."}
            credit = None
            if game and not game.episode.done:
                credit = await game.credit(call_entry(None, {}, result, 0.0))
            return self.without_move(result)._replace(credit=credit)

    def without_move(self, result: Result) -> Feedback:
        """This has no view, since a flash shows only once."""
        info = self.info
        return Feedback(result, 0.0, info["done"], info["practice"])

    async def _deal(self, name: object, seed: int, options: Any) -> tuple[Episode, str]:
        if not isinstance(name, str):
            raise UsageError(f"scenario must be a scenario's id, as a string; got {quote(name)}.")
        # The cut keeps a padded name from filling the registry's cache.
        scenario = registered_scenario(name.strip()[:200])
        check_remote_options(scenario, options)
        return await self._workers.deal(scenario.id, seed, options)

    async def _lobby_call(self, name: str, arguments: Arguments) -> Feedback:
        if name == "get_session_info":
            return self.without_move(self.info)
        if name == "list_scenarios":
            others = [scenario.id for scenario in all_scenarios() if scenario.game != FLAGSHIP]
            listed = scenario_list(game_class(FLAGSHIP).scenarios)
            return self.without_move(listed | {"other_games": others})
        last = self._game
        if name == "load_scenario":
            seed = check_seed(arguments.get("seed", self._seed))
            dealt = await self._deal(arguments["scenario_id"], seed, {})
        elif last is None:
            raise Refusal(_NO_GAME)
        else:
            dealt = last.episode.restarted(), last.briefing
        has_played = last is not None and (last.is_practice or last.episode.call_count > 0)
        self._game = _LoadedGame(self._workers, *dealt, is_practice=has_played)
        return await self._game.opening()
