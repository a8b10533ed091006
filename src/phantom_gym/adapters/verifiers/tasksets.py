"""The games and their positions as tasksets and harnesses of verifiers' new API."""

# mypy: allow-subclassing-any, allow-untyped-decorators

import asyncio
import json
import ssl
from collections.abc import Awaitable, Callable, Iterator, Mapping
from functools import cache, lru_cache, partial
from typing import Annotated, Any, get_type_hints

import openai
import verifiers.v1 as vf
from pydantic import ConfigDict, Field, PlainValidator, create_model, model_validator

from phantom_gym.adapters.frameworks import (
    STAND_IN_PROMPT,
    FrameworkReply,
    failed_ending,
    metrics,
    playable_reply,
    rollout_info,
    token_usage,
)
from phantom_gym.adapters.settings import EnvironmentSettings, described_settings
from phantom_gym.core.options import plain_json
from phantom_gym.core.registry import game_class
from phantom_gym.datasets.grading import grade
from phantom_gym.datasets.rows import Positions
from phantom_gym.datasets.splits import PER_BOARD, Split
from phantom_gym.dialogue.parsing import Message
from phantom_gym.dialogue.prompts import paragraphs
from phantom_gym.models.errors import ContextOverflow


class BoardData(vf.TaskData):
    """A row with all that it takes to make its board, so that any worker can play it."""

    game: str
    settings: dict[str, Any]
    split: Split
    scenario: str
    seed: int


class BoardTask(vf.Task[BoardData]):
    """Scored from the record that the harness leaves in `trace.info`."""

    @vf.reward
    async def episode_reward(self, trace: vf.Trace) -> float:
        return float(trace.info["record"]["reward"])

    @vf.metric
    async def game_metrics(self, trace: vf.Trace) -> dict[str, float]:
        return metrics(trace.info["record"])


class PlayerEnvConfig(vf.EnvConfig):
    # verifiers' default is a remote sandbox. A game runs no code, so it needs none.
    player: vf.AgentConfig = vf.AgentConfig(runtime=vf.SubprocessConfig())


class PlayerEnv(vf.Env[PlayerEnvConfig]):
    async def run(self, task: vf.Task, agents: vf.Agents) -> None:
        await agents.player.run(task)


@lru_cache(maxsize=64)
def _settings_of(game: str, given_json: str) -> EnvironmentSettings:
    """Shared by a process's rollouts, so that the held-out boards are made once."""
    return EnvironmentSettings(game, json.loads(given_json))


def _read_flag(value: Any) -> Any:
    """A flag arrives as text: 3, true and True are values, and anything else is a word."""
    if not isinstance(value, str):
        return value
    try:
        return json.loads(value.lower() if value.isalpha() else value)
    except ValueError:
        return value


_Value = Annotated[Any, PlainValidator(_read_flag)]
_Switch = Annotated[bool | None, PlainValidator(_read_flag)]


def taskset_class(
    game: str, aliases: Mapping[str, str], resolve: Callable[[Mapping[str, Any]], dict[str, Any]]
) -> type:
    """A taskset whose config has a field, and so a flag, for each setting and game option."""
    described = described_settings(game)
    described |= {alias: described[name] for alias, name in aliases.items()}
    del described["system_prompt"]  # verifiers has this one, as a file.

    class CheckedConfig(vf.TasksetConfig):
        # A wrong name is refused below, with a list of the right ones.
        model_config = ConfigDict(extra="allow")

        split: Split = "eval"
        """The set to play."""

        def settings(self) -> dict[str, Any]:
            given = {name: value for name, value in self if name in described and value is not None}
            return resolve(given | self.model_extra)

        @model_validator(mode="after")
        def _check(self) -> "CheckedConfig":
            _settings_of(game, plain_json(self.settings()))
            return self

    # The game checks the values, so that a wrong one gets the same message everywhere. A type is
    # declared only for a switch, which lets its flag stand alone.
    types = get_type_hints(game_class(game).options_type)
    fields: dict[str, Any] = {
        name: (_Switch if types.get(name) is bool else _Value, Field(None, description=text))
        for name, text in described.items()
    }
    config = create_model("BoardsConfig", __base__=CheckedConfig, **fields)

    class BoardsTaskset(vf.Taskset[BoardTask, config]):
        def load(self) -> Iterator[BoardTask]:
            given = self.config.settings()
            splits = _settings_of(game, plain_json(given)).splits
            if self.config.split == "train":
                splits.hold_out()
            for row in splits.rows(self.config.split):
                name = f"{row['scenario']}/{row['seed']}"
                data = BoardData(
                    name=name, prompt=STAND_IN_PROMPT, game=game, settings=given, **row
                )
                yield BoardTask(data, self.config.task)

    return BoardsTaskset


class PositionData(vf.TaskData):
    position: str


class PositionTask(vf.Task[PositionData]):
    @vf.reward
    async def position_grade(self, trace: vf.Trace) -> float:
        return grade(self.data.position, trace.last_reply, finish_reason=trace.info["finish"])


class PositionsConfig(vf.TasksetConfig):
    scenario: str = "shifting-pairs"
    """Scenarios, games or scenario files, comma-separated."""
    split: Split = "eval"
    """The set to play."""
    train_boards: int | None = None
    """The boards of the training set. By default 2,000, or as many as fit in 200 MB."""
    eval_boards: int = 20
    """The boards of the evaluation set."""
    seed: int = 0
    """The seed of the first evaluation board."""
    per_board: int = PER_BOARD
    """The most positions from one board."""
    memory: str | None = None
    """The memory mode. By default, the game's own."""
    observation: str = "text"
    """How the board is shown: text, svg or image."""
    options: dict[str, Any] = {}  # noqa: RUF012 (pydantic copies a default.)
    """The game's options, such as {"level": 2}."""

    def positions(self) -> Positions:
        own = PositionsConfig.model_fields.keys() - vf.TasksetConfig.model_fields.keys()
        given = self.options | self.model_dump(include=own - {"split", "options"})
        return Positions(**given | {"tool_calls": "text"})

    @model_validator(mode="after")
    def _check(self) -> "PositionsConfig":
        self.positions()
        return self


class PositionsTaskset(vf.Taskset[PositionTask, PositionsConfig]):
    def load(self) -> Iterator[PositionTask]:
        for row in self.config.positions().rows(self.config.split):
            name = "{scenario}/{seed}/{play}/{turn}".format_map(row)
            data = PositionData(name=name, prompt=row["prompt"], position=row["position"])
            yield PositionTask(data, self.config.task)


# Loading the certificates takes longer than a short game, so rollouts share them.
_tls = cache(ssl.create_default_context)

_Ask = Callable[..., Awaitable[FrameworkReply]]


class _InProcessHarness(vf.Harness[vf.HarnessConfig]):
    """Every request goes through verifiers' local proxy, which sets the model and traces it."""

    APPENDS_SYSTEM_PROMPT = True
    EXECUTES_CODE = False
    NEEDS_CONTAINER = False

    async def launch(
        self,
        ctx: vf.ModelContext,
        trace: vf.Trace,
        runtime: vf.Runtime,
        endpoint: str,
        secret: str,
        mcp_urls: dict[str, str],
        data: vf.TaskData,
    ) -> vf.ProgramResult:
        # The proxy is local, so HTTP_PROXY must not apply.
        direct = openai.DefaultAsyncHttpxClient(trust_env=False, verify=_tls())
        async with openai.AsyncOpenAI(
            base_url=endpoint, api_key=secret, timeout=None, http_client=direct
        ) as client:

            async def ask(messages: list[Message], tools: Any = None) -> FrameworkReply:
                body = {"model": ctx.model, "messages": messages}
                body |= {"tools": tools} if tools else {}
                # No second try here: the failed one is in the trace, and would be trained on.
                return await playable_reply(partial(_post, client, body, trace), retries=0)

            # As `phantom-gym eval` reads its file.
            system_prompt = (data.system_prompt or "").removeprefix("\ufeff").strip()
            await self.play(ask, data, system_prompt, ctx.model, trace)
        return vf.ProgramResult(exit_code=0, stdout="", stderr="")


async def _post(
    client: openai.AsyncOpenAI, body: dict[str, Any], trace: vf.Trace
) -> FrameworkReply:
    answer = await client.post(
        "/chat/completions", body=body, cast_to=openai.types.chat.ChatCompletion
    )
    choice = answer.choices[0]
    message = choice.message.model_dump(exclude_none=True)
    # Providers have several names for it, and the trace has settled on one.
    if thinking := trace.last_message.reasoning_content:
        message["reasoning_content"] = thinking
    usage = token_usage(answer.usage)
    return FrameworkReply(choice.finish_reason, message, usage, failed_ending(answer))


class DialogueHarness(_InProcessHarness):
    async def play(
        self, ask: _Ask, data: BoardData, system_prompt: str, model: str, trace: vf.Trace
    ) -> None:
        given = plain_json(data.settings | {"system_prompt": system_prompt})
        dialogue = await asyncio.to_thread(_settings_of(data.game, given).dialogue, dict(data))
        fault = None
        try:
            while not dialogue.done:
                (await ask(dialogue.messages(), dialogue.tools)).play(dialogue)
        except ContextOverflow:
            dialogue.stop("context_overflow")
        except Exception as error:
            if trace.stop_condition is None:  # Else verifiers refused the turn, at a limit.
                fault = repr(error)
                raise
        finally:
            trace.info |= await asyncio.to_thread(rollout_info, dialogue, model, fault)
        trace.stop(dialogue.episode.status)


class OneReplyHarness(_InProcessHarness):
    async def play(
        self, ask: _Ask, data: PositionData, system_prompt: str, model: str, trace: vf.Trace
    ) -> None:
        messages = [message.model_dump(exclude_none=True) for message in data.prompt]
        messages[0]["content"] = paragraphs(system_prompt, messages[0]["content"])
        trace.info["finish"] = (await ask(messages)).finish_reason
