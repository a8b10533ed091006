"""The games and their positions as environments of verifiers' classic API."""

# mypy: allow-subclassing-any, allow-untyped-decorators

import asyncio
from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Any

import verifiers as vf
from datasets import Dataset
from pydantic import ValidationError
from verifiers.utils.message_utils import normalize_messages

from phantom_gym.adapters.frameworks import (
    STAND_IN_PROMPT,
    FrameworkReply,
    failed_ending,
    metrics,
    playable_reply,
    rollout_info,
    token_usage,
)
from phantom_gym.adapters.settings import EnvironmentSettings
from phantom_gym.datasets.grading import grade
from phantom_gym.datasets.rows import Positions
from phantom_gym.datasets.splits import SPLITS, Split, Splits
from phantom_gym.dialogue.dialogue import Dialogue
from phantom_gym.dialogue.parsing import assistant_message
from phantom_gym.models.errors import DEFAULT_RETRIES, ContextOverflow, ProviderFault, bad_ending


class RecordRubric(vf.Rubric):
    """Reads the record. Its parts have no weight here, because the game has already added them."""

    def __init__(self, reward_parts: tuple[str, ...]) -> None:
        super().__init__()
        self.add_reward_func(episode_reward)
        for name in ("score", *reward_parts):
            self.add_metric(_metric(name))

    @vf.cleanup
    async def report_every_metric(self, state: vf.State) -> None:
        """A fault is left with none of the game's metrics, which keeps it out of their means."""
        figures = metrics(state["info"].get("record"))
        if not figures:
            for function in self.funcs:
                state["metrics"].pop(function.__name__, None)
        state["metrics"] |= figures


async def episode_reward(info: dict[str, Any]) -> float:
    return float(info["record"]["reward"]) if metrics(info.get("record")) else 0.0


def _metric(name: str) -> Callable[..., Any]:
    async def read(info: dict[str, Any]) -> float:
        return metrics(info.get("record")).get(name, 0.0)

    read.__name__ = name
    return read


class _CheckedEnv(vf.MultiTurnEnv):
    """Takes only the replies that `phantom-gym eval` would play."""

    def __init__(self, splits: Splits, dataset: Callable[[Split], Dataset], **kwargs: Any) -> None:
        train, evaluation = (partial(dataset, s) if splits.sizes[s] else None for s in SPLITS)
        super().__init__(dataset=train, eval_dataset=evaluation, **kwargs)

    async def env_response(self, messages: vf.Messages, state: vf.State, **_: Any) -> vf.Messages:
        """Abstract in the base class, and never called here."""
        return []

    async def get_model_response(
        self, state: vf.State, prompt: vf.Messages, client: Any = None, **kwargs: Any
    ) -> Any:
        client = client or state["client"]
        ask = partial(_ask, partial(super().get_model_response, state, prompt, **kwargs), client)
        retries = client.config.max_retries if client.config else DEFAULT_RETRIES
        try:
            state["reply"] = await playable_reply(ask, retries)
        except ContextOverflow as error:
            raise vf.OverlongPromptError from error
        except ProviderFault as error:
            raise vf.InvalidModelResponseError(str(error)) from error
        return state["reply"].original


async def _ask(get_response: Callable[..., Any], client: Any) -> FrameworkReply:
    """Asks through a copy of the client, whose check of the provider's answer keeps its ending."""
    ending = None

    async def check(answer: Any) -> None:
        nonlocal ending
        try:
            await client.raise_from_native_response(answer)
        except vf.EmptyModelResponseError as error:
            if "no content" not in str(error):  # Silence may be the model's own.
                raise
        ending = failed_ending(answer)

    watched = copy(client)
    watched.raise_from_native_response = check
    try:
        response = await get_response(client=watched)
    except vf.ModelError as error:
        # The chat client refuses a whole answer whose finish reason OpenAI does not have.
        refused = error.__cause__.errors() if isinstance(error.__cause__, ValidationError) else []
        reasons = (each["input"] for each in refused if "finish_reason" in each["loc"])
        if failure := bad_ending(*reasons):
            return FrameworkReply(None, {}, {}, failure.ending)
        raise
    given = response.message
    fields = {"role", "content", "reasoning_content", "thinking_blocks", "tool_calls"}
    message = assistant_message(given.model_dump(include=fields, exclude_none=True))
    usage = token_usage(response.usage)
    return FrameworkReply(given.finish_reason, message, usage, ending, response)


class DialogueEnv(_CheckedEnv):
    """Every prompt comes from the Dialogue, so the memory mode holds here as everywhere."""

    def __init__(self, settings: EnvironmentSettings) -> None:
        self.settings = settings
        rubric = RecordRubric(settings.game.reward_parts)
        super().__init__(settings.splits, partial(_boards, settings.splits), rubric=rubric)

    async def setup_state(self, state: vf.State) -> vf.State:
        dialogue = await asyncio.to_thread(self.settings.dialogue, state["info"])
        state["dialogue"] = dialogue
        state["prompt"] = await self.get_prompt_messages(state)
        state["tool_defs"] = [vf.Tool(**tool["function"]) for tool in dialogue.tools]
        return state

    async def get_prompt_messages(self, state: vf.State) -> vf.Messages:
        return normalize_messages(state["dialogue"].messages())

    async def add_model_response(
        self, state: vf.State, prompt_messages: vf.Messages, response: Any
    ) -> None:
        dialogue: Dialogue = state["dialogue"]
        await super().add_model_response(state, prompt_messages, response)
        state["trajectory"][-1]["extras"]["turn"] = len(dialogue.turns_as_played) + 1
        state.pop("reply").play(dialogue)

    @vf.stop(priority=50)
    async def game_over(self, state: vf.State) -> bool:
        return bool(state["dialogue"].done)

    @vf.cleanup
    async def save_record(self, state: vf.State) -> None:
        dialogue: Dialogue | None = state.pop("dialogue", None)
        if dialogue is None:  # The rollout failed or ran out of time while its board was made.
            return
        if state.get("prompt_too_long"):
            dialogue.stop("context_overflow")
        error = state.get("error")
        fault = None if error is None else repr(error.__cause__ or error)
        info = await asyncio.to_thread(rollout_info, dialogue, state["model"], fault)
        state["info"] = state["info"] | info
        # Not as the step's reward: the rubric gives every step the episode's.
        credits = dict(enumerate(info["credit"], 1))
        for step in state["trajectory"]:
            step["extras"]["credit"] = credits.get(step["extras"].get("turn"))


def _boards(splits: Splits, split: Split) -> Dataset:
    if split == "train":
        splits.hold_out()
    rows = list(splits.rows(split))
    prompt = [{"role": "user", "content": STAND_IN_PROMPT}]
    return Dataset.from_dict({"prompt": [prompt] * len(rows), "info": rows})


class PositionsEnv(_CheckedEnv, vf.SingleTurnEnv):
    def __init__(self, positions: Positions) -> None:
        rubric = PositionRubric(funcs=[position_grade])
        super().__init__(positions.splits, partial(_positions, positions), rubric=rubric)


class PositionRubric(vf.Rubric):
    @vf.cleanup
    async def drop_a_faults_grade(self, state: vf.State) -> None:
        if state.get("error") is not None:
            state["metrics"].pop(position_grade.__name__, None)


async def position_grade(completion: Any, answer: str, state: vf.State) -> float:
    reply: FrameworkReply | None = state.get("reply")
    return grade(answer, completion, finish_reason=reply.finish_reason if reply else None)


def _positions(positions: Positions, split: Split) -> Dataset:
    info = ("split", "scenario", "seed", "play", "turn")
    rows = [
        {"prompt": row["prompt"], "answer": row["position"], "info": {n: row[n] for n in info}}
        for row in positions.rows(split)
    ]
    return Dataset.from_list(rows)
