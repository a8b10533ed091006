"""GRPO with TRL on a ladder, at the level that a curriculum picks from the model's results.

    python examples/grpo.py MODEL                  # notes of 200 bytes, one sample a turn
    python examples/grpo.py MODEL --credit         # each turn also gets its own credit
    python examples/grpo.py MODEL --memory full    # tool calls, with the whole history
    python examples/grpo.py MODEL --resume         # from the last checkpoint, at its level

MODEL is a folder or a name on the Hugging Face Hub. It trains on a GPU if there is one. Each step
prints its reward, and the folder --out gets the model, and the whole log in trainer_state.json.
"""

import argparse

import torch
from transformers import PrinterCallback, TrainerCallback
from trl import GRPOConfig, GRPOTrainer

from phantom_gym import Curriculum
from phantom_gym.adapters.trl import CurriculumCallback, EnvironmentFactory, RolloutFunc

parser = argparse.ArgumentParser(formatter_class=argparse.ArgumentDefaultsHelpFormatter)
parser.add_argument("model")
parser.add_argument("--ladder", default="shifting-pairs", help="the game")
parser.add_argument("--level", type=int, default=1, help="the level to start at")
parser.add_argument("--memory", default="notepad:200b", help="the memory mode")
parser.add_argument("--credit", action="store_true", help="for a model that seldom wins")
parser.add_argument("--steps", type=int, default=100, help="optimiser steps")
parser.add_argument("--boards", type=int, default=2, help="boards in each step")
parser.add_argument("--episodes", type=int, default=4, help="episodes on each board")
parser.add_argument("--samples", type=int, default=3, help="turns to learn from in each episode")
parser.add_argument("--learning-rate", type=float, default=1e-6, help="at the first step")
parser.add_argument("--seed", type=int, default=0, help="for the order of boards, and sampling")
parser.add_argument("--out", default="outputs/grpo", help="the folder to write")
parser.add_argument("--resume", action="store_true", help="go on from the last checkpoint")
flags = parser.parse_args()


class PrintRewards(TrainerCallback):
    SHOWN = ("reward", "episodes/", "curriculum/", "completions/clipped_ratio", "step_time")

    def on_log(self, args, state, control, logs, **_):
        figures = [f"{name} {logs[name]:.3f}" for name in logs if name.startswith(self.SHOWN)]
        if figures and state.is_world_process_zero:
            print(f"step {state.global_step}:", ", ".join(figures), flush=True)


reward = "referee" if flags.credit else "score"
if flags.memory == "full":
    game = EnvironmentFactory(flags.ladder, memory="full", reward=reward)
    hooks, rewards = {"environment_factory": game}, [game.undo_cut_replies]
    group, tokens = flags.episodes, 4096  # The tokens are for a whole episode, with its boards.
else:
    game = RolloutFunc(
        flags.ladder, samples_per_episode=flags.samples, memory=flags.memory, reward=reward
    )
    hooks = {"rollout_func": game}
    rewards = [game.reward, game.credit] if flags.credit else [game.reward]
    group, tokens = flags.episodes * flags.samples, 256  # The tokens are for one reply.
curriculum = Curriculum(flags.ladder, start=flags.level)
levels = CurriculumCallback(curriculum, game)

config = GRPOConfig(
    flags.out,
    max_steps=flags.steps,
    learning_rate=flags.learning_rate,
    seed=flags.seed,
    num_generations=group,
    per_device_train_batch_size=flags.episodes,
    gradient_accumulation_steps=flags.boards * group // flags.episodes,
    max_completion_length=tokens,
    max_tool_calling_iterations=24,
    chat_template_kwargs={"enable_thinking": False},
    bf16=torch.cuda.is_available(),
    logging_steps=1,
    disable_tqdm=True,
    save_steps=20,
    save_total_limit=2,
    report_to="none",
)
trainer = GRPOTrainer(
    flags.model,
    [*rewards, levels.watch],
    config,
    levels.dataset(),
    callbacks=[levels, PrintRewards()],
    **hooks,
)
trainer.remove_callback(PrinterCallback)
trainer.train(resume_from_checkpoint=flags.resume)
trainer.save_model()
trainer.save_state()
print("Levels:", curriculum.levels)
