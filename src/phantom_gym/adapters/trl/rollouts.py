"""GRPOTrainer's `rollout_func`: it drives the Dialogue, so that any memory mode holds."""

import json
from contextlib import nullcontext
from random import Random
from statistics import fmean
from typing import Any, NamedTuple

from phantom_gym.adapters.settings import BoardRows, word
from phantom_gym.core.errors import UsageError, quote
from phantom_gym.core.memory import System
from phantom_gym.core.record import Record, Turn
from phantom_gym.datasets.splits import Scenarios, Split
from phantom_gym.dialogue.dialogue import Dialogue
from phantom_gym.judging.records import finish_record

_Tokens = list[list[int]]


class _Sample(NamedTuple):
    prompt_ids: list[int]
    completion_ids: list[int]
    logprobs: list[float] | None
    env_mask: list[int]
    credit: float = 0.0


class RolloutFunc:
    """A game for TRL's GRPOTrainer, in which the model replies in text, in any memory mode.

    Pass it as `rollout_func`, its `reward` in `reward_funcs`, and its `dataset()` as
    `train_dataset`. Each turn is one training sample, and is paid the episode's reward.

    - `scenario` is an id, a scenario file, a game's name, or a list of scenarios of one game.
    - `samples_per_episode` is how many samples an episode gives, since TRL needs a fixed number. A
      longer episode gives that many of its turns, drawn at random. A shorter one is padded with
      samples that are masked out of the loss. TRL's `num_generations` must be this number times the
      episodes to play on each board.
    - `settings` are `memory` and those of `EnvironmentFactory`.
    """

    def __init__(self, scenario: Scenarios, *, samples_per_episode: int, **settings: Any) -> None:
        if type(samples_per_episode) is not int or samples_per_episode < 1:
            raise UsageError(
                "samples_per_episode must be a whole number from 1; "
                f"got {quote(samples_per_episode)}."
            )
        if word(settings, "tool_calls", "text") != "text":
            raise UsageError(
                "A rollout_func takes replies in text. For native calls, use EnvironmentFactory."
            )
        self._places = samples_per_episode
        self._boards = BoardRows(scenario, settings | {"tool_calls": "text"})
        if settings.get("memory") is None and isinstance(self._boards.own_memory, System):
            raise UsageError(
                f"This game's own memory, {self._boards.own_memory}, cannot run inside a trainer. "
                "Name another, such as notepad:2000b, or train on the game's positions."
            )

    def dataset(self, split: Split = "train", **options: Any) -> Any:
        """Returns the set `train` or `eval` as a Hugging Face `Dataset`, with a row for each board.

        `options` change the game's options, the sets' sizes or the seed for these rows.
        """
        # A rollout_func gets only the prompts, so each names its board. No model reads it.
        return self._boards.dataset(split, options, json.dumps)

    @staticmethod
    def reward(record: list[Record], log_metric: Any, **_: Any) -> list[float]:
        """The reward function, which returns the reward of each sample's episode.

        It also logs the mean score, the share of wins and the mean number of turns. TRL passes
        `record`, each sample's judged episode, to your own reward functions too.
        """
        log_metric("episodes/score", fmean(each["score"] for each in record))
        log_metric("episodes/won", fmean(each["status"] == "won" for each in record))
        log_metric("episodes/turns", fmean(len(_asked_turns(each)) for each in record))
        return [each["reward"] for each in record]

    @staticmethod
    def credit(credit: list[float], **_: Any) -> list[float]:
        """An optional second reward function: the credit of each sample's turn, from -1 to 0."""
        return credit

    def __call__(self, prompts: list[Any], trainer: Any) -> dict[str, Any]:
        places = self._places
        self._check_groups(len(prompts), trainer)
        dialogues = [self._boards.dialogue(_row(prompt)) for prompt in prompts[::places]]
        episodes = _play(dialogues, trainer)
        args = trainer.args
        rng = Random(f"{args.seed}/{args.process_index}/{trainer.state.global_step}")
        records = [finish_record(dialogue.record(credit=False)) for dialogue in dialogues]
        samples = []
        for turns, record in zip(episodes, records, strict=True):
            credits = [turn["credit"] for turn in _asked_turns(record)]
            credited = [turn._replace(credit=c) for turn, c in zip(turns, credits, strict=True)]
            samples += _fill(credited, places, rng)
        output: dict[str, Any] = {
            name: [getattr(sample, name) for sample in samples] for name in _Sample._fields
        }
        if samples[0].logprobs is None:  # Only vLLM gives them. Otherwise TRL computes its own.
            output["logprobs"] = None
        return output | {"record": [record for record in records for _ in range(places)]}

    def _check_groups(self, batch: int, trainer: Any) -> None:
        places, training = self._places, trainer.model.training
        name = "num_generations" if training else "num_generations_eval"
        group, least = getattr(trainer, name), 2 if training else 1
        if group % places or group < least * places:
            raise UsageError(
                f"{name} ({group}) must be samples_per_episode ({places}) times the episodes to "
                f"play on each board, at least {least}. Set it to {4 * places}, for example."
            )
        if batch % places:
            raise UsageError(
                f"Each process generates {batch} samples at once, which must be a multiple of "
                f"samples_per_episode ({places}). Change the batch size."
            )


def trainer_of(log_metric: Any) -> Any:
    """TRL tells a reward function neither how a reply ended nor which tokens end one. But the
    `log_metric` that it passes is a method of the trainer, which knows."""
    return log_metric.__self__


def finish_reason(ids: list[int], trainer: Any) -> str:
    return "stop" if ids[-1] in trainer.eos_token_ids else "length"


def _asked_turns(record: Record) -> list[Turn]:
    return [turn for turn in record["turns"] if not turn.get("automatic")]


def _row(prompt: Any) -> object:
    try:
        return json.loads(prompt)
    except (TypeError, ValueError):
        return None


def _play(dialogues: list[Dialogue], trainer: Any) -> list[list[_Sample]]:
    """Plays all the episodes side by side, with one batch of generation for each turn."""
    from accelerate.utils import gather_object

    tokenizer = getattr(trainer.processing_class, "tokenizer", trainer.processing_class)
    episodes: list[list[_Sample]] = [[] for _ in dialogues]
    while True:
        prompts = {
            index: ids
            for index, dialogue in enumerate(dialogues)
            if not dialogue.done and (ids := _prompt_ids(dialogue, tokenizer, trainer))
        }
        # Sharded models generate in step, so a process that has finished keeps the others company.
        if not any(gather_object([bool(prompts)])):
            return episodes
        batch = list(prompts.values()) or [[tokenizer.eos_token_id]]
        completions, logprobs = _generate(batch, tokenizer, trainer)
        for place, (index, prompt) in enumerate(prompts.items()):
            ids = completions[place]
            chances = None if logprobs is None else logprobs[place]
            episodes[index].append(_Sample(prompt, ids, chances, [1] * len(ids)))
            dialogues[index].reply(
                tokenizer.decode(ids, skip_special_tokens=True),
                finish_reason=finish_reason(ids, trainer),
                usage={"prompt_tokens": len(prompt), "completion_tokens": len(ids)},
            )


def _generate(prompts: _Tokens, tokenizer: Any, trainer: Any) -> tuple[_Tokens, Any]:
    """The policy's reply to each prompt, and under vLLM its tokens' log probabilities."""
    if trainer.use_vllm:  # The trainer has sent it the weights before calling a rollout_func.
        _, replies, logprobs, *_ = trainer.vllm_generation.generate(prompts, None, 1)
        return replies, [[top[0] for top in reply] for reply in logprobs]

    import torch
    from torch.distributed.fsdp import FullyShardedDataParallel as Sharded
    from trl.models import unwrap_model_for_generation

    wrapped, args = trainer.model_wrapped, trainer.args
    batch = tokenizer.pad({"input_ids": prompts}, padding_side="left", return_tensors="pt")
    with (
        unwrap_model_for_generation(
            wrapped,
            trainer.accelerator,
            gather_deepspeed3_params=args.ds3_gather_for_generation,
            generation_kwargs=trainer.generation_kwargs,
            gradient_checkpointing_kwargs=args.gradient_checkpointing_kwargs,
        ) as model,
        torch.no_grad(),
        Sharded.summon_full_params(wrapped, recurse=False)
        if isinstance(wrapped, Sharded)
        else nullcontext(),
    ):
        rows = model.generate(**batch.to(args.device), generation_config=trainer.generation_config)
    replies = []
    for row in rows[:, batch["input_ids"].shape[1] :].tolist():
        ends = (place + 1 for place, token in enumerate(row) if token in trainer.eos_token_ids)
        replies.append(row[: next(ends, None)])
    return replies, None


def _prompt_ids(dialogue: Dialogue, tokenizer: Any, trainer: Any) -> list[int] | None:
    """The prompt's tokens. None if they leave no room for a reply, which ends the episode."""
    ids: list[int] = tokenizer.apply_chat_template(
        dialogue.messages(),
        add_generation_prompt=True,
        return_dict=False,
        **trainer.chat_template_kwargs,
    )
    context = trainer.model.config.get_text_config().max_position_embeddings
    context = min(context, trainer.args.vllm_max_model_length or context)
    if len(ids) + trainer.max_completion_length <= context:
        return ids
    if all(turn.get("automatic") for turn in dialogue.turns_as_played):
        raise UsageError(
            f"The first prompt ({len(ids)} tokens) and max_completion_length "
            f"({trainer.max_completion_length}) do not fit in the model's {context} tokens. "
            "Lower max_completion_length, or choose a smaller board."
        )
    dialogue.stop("context_overflow")
    return None


def _fill(turns: list[_Sample], places: int, rng: Random) -> list[_Sample]:
    """Exactly `places` samples. Spare ones carry the reward and the mean credit.

    So every episode weighs the same in its group's mean.
    """
    if len(turns) > places:
        return [turns[index] for index in sorted(rng.sample(range(len(turns)), places))]
    last = turns[-1]
    logprobs = None if last.logprobs is None else [0.0]
    credit = fmean(turn.credit for turn in turns)
    spare = _Sample(last.prompt_ids[:1], last.completion_ids[-1:], logprobs, [0], credit)
    return turns + [spare] * (places - len(turns))
