"""Positions for GRPOTrainer: their prompts with the tools in them, and their reward."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from phantom_gym.adapters.trl.rollouts import finish_reason, trainer_of
from phantom_gym.core.errors import UsageError
from phantom_gym.datasets.grading import grade


def position_reward(
    prompts: Any = None,
    completions: Sequence[Any] = (),
    position: Sequence[str] | None = None,
    **columns: Any,
) -> list[float]:
    """A reward function for TRL's GRPOTrainer, which returns the `grade` of each completion.

    Train on the rows of `phantom-gym dataset --positions`. TRL passes their column `position` by
    its name. A reply that `max_completion_length` cut off gets 0.
    """
    if position is None:
        raise UsageError(
            "The dataset has no column `position`. Write it with `phantom-gym dataset "
            "--positions`, and leave remove_unused_columns false."
        )
    if "log_metric" not in columns:  # No trainer is calling.
        return [grade(*pair) for pair in zip(position, completions, strict=True)]
    trainer, tokens = trainer_of(columns["log_metric"]), columns["completion_ids"]
    if isinstance(prompts[0], str):  # TRL's decoding drops special tokens, which may mark a call.
        completions = [trainer.processing_class.decode(ids[:-1]) for ids in tokens]
    elif any(map(_tools, columns.get("tools", ()))):
        raise UsageError(
            "These positions ask for native tool calls, but GRPOTrainer does not show the model "
            "their tools. Train on render_prompts(rows, tokenizer), or on positions in text."
        )
    return [
        grade(turn, reply, finish_reason=finish_reason(ids, trainer))
        for turn, reply, ids in zip(position, completions, tokens, strict=True)
    ]


def render_prompts(rows: Any, tokenizer: Any, **template_settings: Any) -> Any:
    """Returns a `Dataset` of positions in which each `prompt` is text that holds the row's tools.

    GRPOTrainer does not read the column `tools`, so positions with native calls need this step.
    `template_settings` go to the tokenizer's chat template, as in `enable_thinking=False`.
    """
    settings = {"add_generation_prompt": True, "tokenize": False, **template_settings}
    adds_start = tokenizer.encode("")[:1] == [tokenizer.bos_token_id]

    def render(row: Mapping[str, Any]) -> str:
        tools = _tools(row["tools"])
        text: str = tokenizer.apply_chat_template(row["prompt"], tools=tools, **settings)
        if tools and text == tokenizer.apply_chat_template(row["prompt"], **settings):
            raise UsageError(
                "This model's chat template shows no tools. Write the positions with "
                "--tool-calls text."
            )
        # The oldest TRL would put a second start token before the template's own.
        return text.removeprefix(tokenizer.bos_token) if adds_start else text

    return rows.remove_columns("prompt").add_column("prompt", list(map(render, rows)))


def _tools(column: Any) -> Any:
    return (json.loads(column) if isinstance(column, str) else column) or None
