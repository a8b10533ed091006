"""A game as an Inspect task: its samples, its solver and its scorer."""

import json
from collections import Counter
from collections.abc import Callable
from typing import Any

import anyio.to_thread
import click
from inspect_ai import Task, task
from inspect_ai.dataset import MemoryDataset, Sample
from inspect_ai.model import (
    ChatMessage,
    ChatMessageAssistant,
    ContentReasoning,
    ModelAPI,
    ModelCall,
    ModelOutput,
    ModelUsage,
    get_model,
)
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer, stderr
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.tool import ToolCall, ToolInfo
from inspect_ai.util import LimitExceededError
from pydantic import TypeAdapter

from phantom_gym.adapters.frameworks import (
    STAND_IN_PROMPT,
    FrameworkReply,
    failed_ending,
    metrics,
    playable_reply,
    rollout_info,
)
from phantom_gym.adapters.settings import EnvironmentSettings
from phantom_gym.core.errors import UsageError
from phantom_gym.core.record import calls_of, credits_of
from phantom_gym.dialogue.dialogue import Dialogue
from phantom_gym.dialogue.parsing import Message, assistant_message
from phantom_gym.models.errors import DEFAULT_RETRIES, ContextOverflow

_MESSAGES = TypeAdapter(list[ChatMessage])


class _WrongSetting(UsageError, click.ClickException):
    """Inspect's command is built on Click, which prints this with no traceback."""

    def __init__(self, message: str) -> None:
        click.ClickException.__init__(self, message)


def register_task(game: str) -> Callable[..., Task]:
    """Registers the game under its own name, and with underscores as Inspect's tasks are named."""

    def game_task(**settings: Any) -> Task:
        """Returns the game as an Inspect task, with a sample for each evaluation board.

        `settings` are the game's options, `scenario`, `num_eval_examples`, `seed`, `memory`,
        `observation`, `tool_calls` and `system_prompt`.
        """
        try:
            chosen = EnvironmentSettings(game, settings)
            if not chosen.splits.sizes["eval"]:
                raise UsageError("num_eval_examples must be at least 1.")
        except UsageError as error:
            raise _WrongSetting(str(error)) from None
        samples = [
            Sample(STAND_IN_PROMPT, id=f"{row['scenario']}-{row['seed']}", metadata=dict(row))
            for row in chosen.splits.rows("eval")
        ]
        return Task(
            dataset=MemoryDataset(samples, name=game),
            solver=play(game, settings),
            scorer=outcome(),
            version=chosen.game.rules_version,
            continue_on_fail=True,
        )

    registered: Callable[..., Task]
    for name in dict.fromkeys([game, game.replace("-", "_")]):
        registered = task(name=name)(game_task)
    return registered


@solver
def play(game: str, settings: dict[str, Any]) -> Solver:
    """Plays the sample's board, and leaves the refereed record in the store."""
    chosen = EnvironmentSettings(game, settings)

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        dialogue = await anyio.to_thread.run_sync(chosen.dialogue, state.metadata)
        fault = None
        try:
            while not dialogue.done:
                await _take_turn(dialogue, state)
        except ContextOverflow:
            dialogue.stop("context_overflow")
        except LimitExceededError:
            raise
        except Exception as error:
            fault = repr(error.__cause__ or error)
            raise
        finally:  # Inspect's limits raise or cancel, and the game is then scored as it stands.
            record = rollout_info(dialogue, str(state.model), fault, state.epoch - 1)["record"]
            state.store.set("record", record)
        return state

    return solve


async def _take_turn(dialogue: Dialogue, state: TaskState) -> None:
    model, prompt = get_model(), inspect_messages(dialogue.messages())
    tools = [ToolInfo.model_validate(tool["function"]) for tool in dialogue.tools]
    _keep_failed_endings(model.api)

    async def ask() -> FrameworkReply:
        output = await model.generate(prompt, tools)
        ending = (output.metadata or {}).get("failed_ending")
        usage = _token_usage(output.usage)
        return FrameworkReply(output.stop_reason, chat_reply(output.message), usage, ending, output)

    retries = model.config.max_retries
    reply = await playable_reply(ask, DEFAULT_RETRIES if retries is None else retries)
    reply.play(dialogue)
    state.output, state.messages = reply.original, [*prompt, reply.original.message]


def _keep_failed_endings(api: ModelAPI) -> None:
    """Makes this model's outputs carry `failed_ending` in their metadata, where they have one.

    Inspect reports an aborted reply as `unknown`, just as it does a good one from a server that
    gives no reason. Only the provider's `generate` returns the answer that tells them apart.
    """
    if "generate" in vars(api):
        return
    generate = api.generate

    async def generate_with_ending(*args: Any, **kwargs: Any) -> Any:
        result = await generate(*args, **kwargs)
        match result:
            case (ModelOutput() as output, ModelCall(response=answer)):
                if ending := failed_ending(answer):
                    output.metadata = (output.metadata or {}) | {"failed_ending": ending}
        return result

    api.generate = generate_with_ending  # type: ignore[method-assign]


@scorer(metrics={"*": [mean(), stderr()]})
def outcome() -> Scorer:
    """The score, the reward, the game's metrics and the referee's counts, from the record."""

    async def score(state: TaskState, target: Target) -> Score:
        record = state.store.get("record")
        figures = metrics(record)
        if not figures:
            return Score.unscored(explanation="The provider failed, so there is no result.")
        verdicts = Counter(call["verdict"] for call in calls_of(record))
        value = {"score": record["score"], "reward": record["reward"], **figures}
        value |= {"lapses": verdicts["lapse"], "blunders": verdicts["blunder"]}
        return Score(value=value, answer=record["status"], metadata={"credit": credits_of(record)})

    return score


def inspect_messages(messages: list[Message]) -> list[ChatMessage]:
    """Inspect's own converter rewrites text, and drops the signatures of thoughts."""
    converted = []
    functions: dict[str, str] = {}  # Some providers want the tool's name beside its result.
    for message in messages:
        fields = {"role": message["role"], "content": _content(message)}
        if call_id := message.get("tool_call_id"):
            fields |= {"tool_call_id": call_id, "function": functions[call_id]}
        for call in message.get("tool_calls", ()):
            name = functions[call["id"]] = call["function"]["name"]
            made = ToolCall(call["id"], name, json.loads(call["function"]["arguments"]))
            fields.setdefault("tool_calls", []).append(made)
        converted.append(fields)
    return _MESSAGES.validate_python(converted)


def _content(message: Message) -> Any:
    content = message["content"] or ""
    if isinstance(content, list):
        return [
            {"type": "image", "image": part["image_url"]["url"]} if "image_url" in part else part
            for part in content
        ]
    if thoughts := message.get("thinking_blocks"):
        return [*thoughts, {"type": "text", "text": content}] if content else thoughts
    return content


def chat_reply(message: ChatMessageAssistant) -> Message:
    reply: Message = {"role": "assistant", "content": message.text}
    thoughts = [part for part in message.content if isinstance(part, ContentReasoning)]
    if thoughts:
        # The Dialogue gives these back in later prompts, as they are.
        reply["thinking_blocks"] = [part.model_dump(exclude_none=True) for part in thoughts]
        readable = (part.summary or "" if part.redacted else part.reasoning for part in thoughts)
        reply["reasoning_content"] = "\n".join(readable) or " "
    if message.tool_calls:
        reply["tool_calls"] = [
            {"id": c.id, "name": c.function, "arguments": _arguments(c)} for c in message.tool_calls
        ]
    return assistant_message(reply)


def _token_usage(usage: ModelUsage | None) -> dict[str, int]:
    if usage is None:
        return {}
    cached = (usage.input_tokens_cache_read or 0) + (usage.input_tokens_cache_write or 0)
    return {"prompt_tokens": usage.input_tokens + cached, "completion_tokens": usage.output_tokens}


def _arguments(call: ToolCall) -> str:
    """Undoes Inspect's reading of faulty arguments, so that they count as they do elsewhere."""
    if call.parse_error:  # Its arguments are {}, which could be a submission.
        return call.parse_error
    if len(call.arguments) == 1:
        # Inspect makes arguments that were encoded twice the value of the first parameter.
        ((name, value),) = call.arguments.items()
        if name != "notes" and isinstance(value, str) and value.startswith("{"):
            return value
    return json.dumps(call.arguments, default=str)
