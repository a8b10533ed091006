"""verl is not installed, so a stand-in plays its NaiveRewardManager."""

import asyncio
import sys
from types import SimpleNamespace as Fields

import numpy as np
import pytest

from phantom_gym.adapters import verl
from phantom_gym.datasets.rows import Positions
from tests.support.summaries import SMALL_SUMMARIES

END, LIMIT = 2, 4


class NaiveRewardManager:
    config = Fields(actor_rollout_ref=Fields(rollout=Fields(response_length=LIMIT)))
    tokenizer = Fields(all_special_ids=[0, END])

    async def run_single(self, data):
        return {"reward_score": 1.0, "reward_extra_info": {"acc": 1.0}}


def test_a_summary_is_graded_like_any_position():
    row = next(Positions("night-depot", train_boards=1, eval_boards=0, **SMALL_SUMMARIES).rows())
    replies = [row["completion"][0]["content"], "Nothing to report."]
    assert [verl.compute_score("depot", reply, row["position"]) for reply in replies] == [1, 0]


@pytest.mark.parametrize(
    ("ids", "reward"), [([7, END], 1), ([7, 7], 1), ([7, 7, 7, END], 1), ([7, 7, 7, 7], 0)]
)
def test_the_reward_manager_pays_nothing_for_a_cut_reply(ids, reward, monkeypatch):
    module = Fields(NaiveRewardManager=NaiveRewardManager)
    monkeypatch.setitem(sys.modules, "verl.experimental.reward_loop.reward_manager.naive", module)
    padding = [0] * (LIMIT - len(ids))
    mask = [0, 1, 1] + [1] * len(ids) + padding  # It covers the prompt too.
    batch = {"responses": np.array(ids + padding), "attention_mask": np.array(mask)}
    result = asyncio.run(verl.RewardManager().run_single([Fields(batch=batch)]))
    assert result == {"reward_score": reward, "reward_extra_info": {"acc": reward}}
