"""GRPOTrainer's `environment_factory`: the model calls tools, and keeps the whole history."""

import functools
import inspect
import operator
from collections.abc import Callable, Mapping
from typing import Any, Literal

from phantom_gym.adapters.settings import BoardRows, word
from phantom_gym.adapters.trl.rollouts import finish_reason, trainer_of
from phantom_gym.core.episode import Episode
from phantom_gym.core.errors import UsageError, quote
from phantom_gym.core.memory import read_memory
from phantom_gym.core.record import Record
from phantom_gym.core.tools import Tool
from phantom_gym.datasets.splits import Scenarios, Split
from phantom_gym.dialogue.parsing import utf8_safe
from phantom_gym.dialogue.prompts import paragraphs
from phantom_gym.judging.records import record_of_calls

# TRL cannot be told that an episode is over: it goes on for as long as the model calls tools.
_RULE = "Play by calling the tools. A reply without a call ends the game as it stands."
_OVER = "The game is over. Make no more calls."
_TYPES = {"integer": int, "number": float, "string": str, "boolean": bool, "object": dict}
_TYPES["null"] = type(None)


class Environment:
    """TRL pools these, and offers each public method but `reset` and `get_reward` as a tool."""

    def __init__(self, boards: BoardRows, observation: str) -> None:
        self._boards = boards
        self._observation = observation
        self._episode: Episode | None = None
        self._shown: list[str] = []

    @property
    def episode(self) -> Episode:
        """The episode under way, for reward functions. It knows the hidden board."""
        if self._episode is None:
            raise UsageError("No episode is under way. Call reset with a row of the dataset.")
        return self._episode

    @property
    def record(self) -> Record:
        """The judged record, with a turn and a credit for each call. TRL keeps the replies."""
        return record_of_calls(self._ended(), self._shown, self._observation)

    def reset(self, **row: Any) -> str:
        self._episode = None  # If the row is wrong, the last episode must not be paid again.
        # The dialogue may have played turns that need no decision. Here the model plays them all.
        self._episode = self._boards.dialogue(row).episode.restarted()
        self._shown = []
        episode = self._episode
        rules = episode.briefing if self._observation == "text" else episode.picture_briefing
        return self._show(rules, _RULE)

    def get_reward(self) -> float:
        return self._ended().outcome().reward

    def _ended(self) -> Episode:
        """A model that stops calling before the end has forfeited."""
        episode = self.episode.fork()
        episode.stop("forfeit")
        return episode

    def _rewind(self, calls: int) -> None:
        steps, self._episode = self.episode.plain.steps[:calls], self.episode.restarted()
        for step in steps:
            self._episode.plain.act(step.tool, **step.arguments)

    def _call(self, tool: str, arguments: dict[str, Any]) -> str:
        episode = self.episode.plain
        if episode.done:
            return _OVER
        return self._show(episode.tell(episode.act(tool, **arguments)))

    def _show(self, *news: str) -> str:
        view = self.episode.view()
        board = view.svg if self._observation == "svg" else view.text
        text = paragraphs(*news, board, _OVER if self.episode.done else None)
        self._shown.append(utf8_safe(text))
        return self._shown[-1]


class EnvironmentFactory:
    """A game for TRL's GRPOTrainer, in which the model calls tools and keeps its whole history.

    Pass it as `environment_factory`, and its `dataset()` as `train_dataset`.

    - `scenario` is an id, a scenario file, a game's name, or a list of scenarios of one game.
    - `memory` can only be `full`. A game that tests memory is refused unless you pass that, since
      the model could read its earlier turns again. To train memory, use `RolloutFunc`.
    - `settings` are the game's options (`reward` is `score` unless you give it),
      `num_train_examples` (2,000), `num_eval_examples` (20), `seed` (0), `observation` (`text` or
      `svg`) and `system_prompt`.
    """

    def __init__(self, scenario: Scenarios, *, memory: str | None = None, **settings: Any) -> None:
        if memory is not None and read_memory(memory).turns_kept is not None:
            raise UsageError(
                "TRL keeps the whole history of an environment_factory, so memory must be full; "
                f"got {quote(memory)}. For other modes, use RolloutFunc or verifiers."
            )
        if word(settings, "tool_calls", "native") != "native":
            raise UsageError(
                "An environment_factory takes native tool calls. For text, use RolloutFunc."
            )
        self._boards = BoardRows(scenario, settings)
        if memory is None and self._boards.own_memory.turns_kept is not None:
            raise UsageError(
                f"{self._boards.game.name} tests memory, but TRL keeps the whole history of an "
                "environment_factory, so no memory would be trained. Use RolloutFunc, or pass "
                'memory="full" to train with the whole history all the same.'
            )
        self._observation = word(settings, "observation", "text")
        self._system_prompt = settings.get("system_prompt")
        game = self._boards.game
        methods = {tool.name: _tool_method(tool) for tool in game.tools}
        # TRL logs the reward under this class's name.
        self._class: type[Environment] = type(type(game).__name__, (Environment,), methods)

    def __call__(self) -> Any:
        return self._class(self._boards, self._observation)

    def dataset(self, split: Split = "train", **options: Any) -> Any:
        """Returns the set `train` or `eval` as a Hugging Face `Dataset`, with a row for each board.

        `options` change the game's options, the sets' sizes or the seed for these rows.
        """
        prompt = [{"role": "user", "content": ""}]  # TRL adds what `reset` returns.
        if self._system_prompt:
            prompt.insert(0, {"role": "system", "content": self._system_prompt})
        return self._boards.dataset(split, options, lambda row: prompt)

    @staticmethod
    def undo_cut_replies(
        environments: list[Environment],
        completions: list[Any],
        completion_ids: list[list[int]],
        log_metric: Any,
        **_: Any,
    ) -> list[float]:
        """A reward function that pays 0, and takes back the calls of a reply that was cut off.

        Put it first in `reward_funcs`. TRL plays such calls, and does not tell the environment.
        """
        for env, messages, ids in zip(environments, completions, completion_ids, strict=True):
            if finish_reason(ids, trainer_of(log_metric)) == "length":
                # A cut reply is the last, and TRL has left its results out of the messages.
                tools = env.episode.game.tools_by_name
                env._rewind(sum(m.get("name") in tools for m in messages))  # noqa: SLF001
        return [0.0] * len(environments)


def _tool_method(tool: Tool) -> Callable[..., str]:
    """TRL reads a tool's schema from a method's signature and docstring.

    The method takes any arguments all the same, so that the game refuses the wrong ones.
    """

    def method(self: Environment, /, **arguments: Any) -> str:
        return self._call(tool.name, arguments)

    parameter = inspect.Parameter
    hints = {param.name: _hint(param.schema) for param in tool.params}
    parameters = [
        parameter(
            param.name,
            parameter.KEYWORD_ONLY,
            default=parameter.empty if param.required else None,
            annotation=hints[param.name],
        )
        for param in tool.params
    ]
    described = "".join(f"\n    {param.name}: {param.description}" for param in tool.params)
    method.__name__ = method.__qualname__ = tool.name
    method.__doc__ = tool.description + (f"\n\nArgs:{described}" if described else "")
    method.__annotations__ = hints
    signature = inspect.Signature([parameter("self", parameter.POSITIONAL_ONLY), *parameters])
    method.__signature__ = signature  # type: ignore[attr-defined]
    return method


def _hint(schema: Mapping[str, Any]) -> Any:
    if "anyOf" in schema:
        return functools.reduce(operator.or_, map(_hint, schema["anyOf"]))
    if "enum" in schema:
        return Literal[tuple(schema["enum"])]
    if schema["type"] == "array":
        return list[_hint(schema["items"])] if "items" in schema else list  # type: ignore[misc]
    return _TYPES[schema["type"]]
