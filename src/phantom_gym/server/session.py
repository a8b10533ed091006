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


class Session:
    """Starts in the lobby. Calls that arrive together run one after another."""

    def __init__(self, workers: Workers | None = None) -> None:
        self._workers = workers or Workers()
        self._lock = asyncio.Lock()
        self._open_lobby(0)

    @property
    def tools(self) -> tuple[Tool, ...]:
        """The loaded game's tools. The lobby adds the session tools to a game that lacks them."""
        own = self._episode.tools if self._episode else game_class(FLAGSHIP).tools
        if not self._in_lobby:
            return own
        return (*_SESSION_TOOLS.values(), *(t for t in own if t.name not in _SESSION_TOOLS))

    @property
    def info(self) -> Result:
        """Where the session stands. Never the seed."""
        episode = self._episode
        return {
            "scenario_id": episode.game.scenario.id if episode else None,
            "mode": "lobby" if self._in_lobby else "episode",
            "steps": episode.state.steps if episode else 0,
            "done": episode is not None and episode.done,
            "practice": self._practice,
        }

    async def reset(
        self, seed: Any = None, scenario: Any = None, options: Any = None, verdicts: Any = None
    ) -> Feedback:
        """Starts one scored episode of `scenario`, or without one opens the lobby.

        With `verdicts`, the outcome holds the referee's, which come only once the game is over.
        Wrong input raises UsageError and leaves the session as it was.
        """
        seed = check_seed(0 if seed is None else seed)
        options = {} if options is None else options
        if not isinstance(options, Mapping):
            raise UsageError(
                f'options must be an object, such as {{"max_steps": 50}}; got {quote(options)}.'
            )
        if not isinstance(verdicts, bool | None):
            raise UsageError(f"verdicts must be true or false; got {quote(verdicts)}.")
        if verdicts and scenario is None:
            raise UsageError(
                "Verdicts need a scenario. Name one in this reset, or leave verdicts out."
            )
        if scenario is None and options:
            raise UsageError(
                "Options belong to a scenario. Name one in this reset, or leave them out."
            )
        async with self._lock:
            dealt = None if scenario is None else await self._deal(scenario, seed, options)
            self._open_lobby(seed)
            if dealt is None:
                return Feedback({"message": _NO_GAME})
            self._in_lobby, self._wants_verdicts = False, bool(verdicts)
            return await self._begin(*dealt)

    async def call(self, tool: str, arguments: Arguments) -> Feedback:
        """Makes one call. A refused one has its reason under `error`; nothing is raised."""
        name = tool.strip().lower()
        async with self._lock:
            try:
                if self._in_lobby and name in _SESSION_TOOLS:
                    return await self._lobby_call(name, _SESSION_TOOLS[name].read(arguments))
                if self._episode is None:
                    names = [known.name for known in self.tools]
                    raise Refusal(_NO_GAME if name in names else unknown("tool", tool, names))
            except (Refusal, UsageError) as problem:
                return self.without_move({"error": str(problem)})
            return await self._play(self._episode, tool, arguments)

    async def svg_of(self, view: View) -> str:
        """The picture of a view of the loaded game."""
        assert self._episode is not None
        return await self._workers.draw(self._episode, view)

    async def unreadable(self, why: str) -> Feedback:
        """Answers a call that could not be read. It costs no step, but the referee counts it."""
        async with self._lock:
            if self._episode is not None and self._episode.game.is_sealed:
                why = "it is not well-formed"  # Such a game repeats nothing that the player wrote.
            error = f"The call could not be read: {why}. No step was used."
            feedback = self.without_move({"error": error})
            if feedback.done:
                return feedback
            credit = await self._credit(call_entry(None, {}, feedback.result, 0.0))
            return feedback._replace(credit=credit)

    def without_move(self, result: Result) -> Feedback:
        """This has no view, since a flash shows only once."""
        done = self._episode is not None and self._episode.done
        return Feedback(result, 0.0, done, self._practice)

    def _open_lobby(self, seed: int) -> None:
        self._in_lobby = True
        self._wants_verdicts = False
        self._seed = seed
        self._practice = False
        self._episode: Episode | None = None
        self._briefing = ""
        self._credit_log: CreditLog | None = None
        self._outcome: dict[str, Any] | None = None
        self._refused_text = self._result_text = 0

    async def _deal(
        self, name: object, seed: int, options: Mapping[str, Any]
    ) -> tuple[Episode, str]:
        if not isinstance(name, str):
            raise UsageError(f"scenario must be a scenario's id, as a string; got {quote(name)}.")
        # The cut keeps a padded name from filling the registry's cache.
        scenario = registered_scenario(name.strip()[:200])
        check_remote_options(scenario, options)
        return await self._workers.deal(scenario.id, seed, options)

    async def _begin(self, episode: Episode, briefing: str) -> Feedback:
        if self._episode is not None and self._episode.last_step is not None:
            self._practice = True
        self._episode, self._briefing = episode, briefing
        self._outcome = None
        self._refused_text = self._result_text = 0
        wants_credit = is_refereed(episode.game.scenario, episode.options)
        self._credit_log = CreditLog() if wants_credit else None
        result = {"scenario_id": episode.game.scenario.id, "practice": self._practice}
        feedback = await self._feedback(episode, result, 0.0)
        return feedback._replace(briefing=briefing)

    async def _lobby_call(self, name: str, arguments: Arguments) -> Feedback:
        if name == "get_session_info":
            return self.without_move(self.info)
        if name == "list_scenarios":
            others = [scenario.id for scenario in all_scenarios() if scenario.game != FLAGSHIP]
            listed = scenario_list(game_class(FLAGSHIP).scenarios)
            return self.without_move(listed | {"other_games": others})
        if name == "load_scenario":
            seed = check_seed(arguments.get("seed", self._seed))
            return await self._begin(*await self._deal(arguments["scenario_id"], seed, {}))
        if self._episode is None:
            raise Refusal(_NO_GAME)
        return await self._begin(self._episode.restarted(), self._briefing)

    async def _play(self, episode: Episode, tool: str, arguments: Arguments) -> Feedback:
        was_over, step = episode.done, episode.act(tool, **arguments)
        result = step.result
        if not step.done and (excess := self._excess_after(step)):
            episode.stop("forfeit")
            result = result | {"error": f"The game is forfeited, because {excess}."}
        if self._credit_log is None or was_over:
            feedback = await self._feedback(episode, result, step.reward)
        else:  # Any payment before the end would give the credit away.
            credit = await self._credit(step_entry(step))
            feedback = await self._feedback(episode, result, 0.0)
            reward = feedback.outcome["reward"] if feedback.outcome else 0.0
            feedback = feedback._replace(reward=reward, credit=credit)
        return feedback._replace(reward=min(feedback.reward, 0.0)) if self._practice else feedback

    def _excess_after(self, step: Step) -> str | None:
        """Counts the text that the episode keeps of this step, and says if it is too much."""
        self._result_text += len(repr(step.result))
        if not step.ok:
            self._refused_text += len(step.tool) + len(repr(step.arguments))
        if self._refused_text > MAX_REFUSED_TEXT:
            return "its refused calls add up to over 4 MB"
        if self._result_text > MAX_RESULT_TEXT:
            return "the results of its calls add up to over 128 MB"
        return None

    async def _credit(self, call: Call) -> float | None:
        if self._credit_log is None or self._episode is None:
            return None
        self._credit_log.calls.append(call)
        return (await self._workers.credits(self._episode, self._credit_log))[-1]

    async def _feedback(self, episode: Episode, result: Result, reward: float) -> Feedback:
        outcome = self._outcome
        if episode.done and outcome is None:
            outcome = self._outcome = await self._outcome_of(episode)
            if len(outcome.get("verdicts", ())) > _MAX_REPEATED_VERDICTS:
                self._outcome = {key: outcome[key] for key in outcome if key != "verdicts"}
        return Feedback(result, reward, episode.done, self._practice, episode.view(), None, outcome)

    async def _outcome_of(self, episode: Episode) -> dict[str, Any]:
        scored = await self._workers.score(episode)
        outcome = {"status": episode.status, **dataclasses.asdict(scored)}
        if self._credit_log is not None:
            credits = await self._workers.credits(episode, self._credit_log)
            outcome["reward"] = referee_reward(scored.score, episode.status, lambda: credits)
        if self._wants_verdicts:
            outcome["verdicts"] = await self._workers.judge(episode)
        return outcome
