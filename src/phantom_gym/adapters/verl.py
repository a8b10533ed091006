"""The reward function and the reward manager for verl, which loads this file by its path."""

from typing import Any

from phantom_gym.datasets.grading import grade


def compute_score(
    data_source: str, solution_str: str, ground_truth: str, extra_info: Any = None, **_: Any
) -> float:
    """Returns the `grade` of a reply, from 0 to 1, as verl's custom reward function.

    Train on the files of `phantom-gym dataset --positions --format parquet`. verl passes the reply
    as `solution_str` and the row's position as `ground_truth`. The other arguments are not used.
    """
    return grade(ground_truth, solution_str)


def __getattr__(name: str) -> type:
    """`RewardManager` is a class of verl, so it is made when verl asks for it."""
    if name != "RewardManager":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from verl.experimental.reward_loop.reward_manager.naive import NaiveRewardManager

    class RewardManager(NaiveRewardManager):  # type: ignore[misc]
        """Pays 0 for a reply that was cut off, which verl does not tell a reward function."""

        async def run_single(self, data: Any) -> dict[str, Any]:
            batch = data[0].batch
            ids = batch["responses"]
            length = int(batch["attention_mask"][-len(ids) :].sum())
            is_full = length >= self.config.actor_rollout_ref.rollout.response_length
            if is_full and int(ids[length - 1]) not in self.tokenizer.all_special_ids:
                return {"reward_score": 0.0, "reward_extra_info": {"acc": 0.0}}
            return dict(await super().run_single(data))

    return RewardManager
