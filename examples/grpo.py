"""GRPO on a 3 x 3 lake with TRL.

    python examples/grpo.py MODEL                        # tool calls, with the whole history
    python examples/grpo.py MODEL --memory notepad:200   # one sample a turn

MODEL is a folder or a name on the Hugging Face Hub. A few steps show the wiring, not learning.
This lake is so small that blind play often wins: to train, take a rung from docs/training.md.
"""

import argparse

import torch
from trl import GRPOConfig, GRPOTrainer

from phantom_gym.adapters.trl import EnvironmentFactory, RolloutFunc

parser = argparse.ArgumentParser()
parser.add_argument("model")
parser.add_argument("--memory", default="full")
parser.add_argument("--steps", type=int, default=100)
flags = parser.parse_args()

EPISODES, TURNS = 4, 6  # Episodes on each board, and the most moves in each.
settings = {"grid_size": 3, "max_steps": TURNS, "num_eval_examples": 5}

if flags.memory == "full":
    game = EnvironmentFactory("frozen-lake", **settings)
    hooks = {"environment_factory": game}
    group, tokens = EPISODES, 2048  # The tokens are for a whole episode, with its boards.
else:
    game = RolloutFunc("frozen-lake", samples_per_episode=TURNS, memory=flags.memory, **settings)
    hooks = {"rollout_func": game, "reward_funcs": game.reward}
    group, tokens = EPISODES * TURNS, 128  # The tokens are for one reply.

config = GRPOConfig(
    "outputs/grpo",
    max_steps=flags.steps,
    num_generations=group,
    per_device_train_batch_size=2,
    gradient_accumulation_steps=group,  # So each step learns from two boards.
    max_completion_length=tokens,
    max_tool_calling_iterations=TURNS,
    chat_template_kwargs={"enable_thinking": False},
    bf16=torch.cuda.is_available(),
    logging_steps=1,
    report_to="none",
)
trainer = GRPOTrainer(flags.model, args=config, train_dataset=game.dataset(), **hooks)
trainer.train()
