"""Fine-tunes a pretrained model on demonstrations or positions, with TRL.

    phantom-gym dataset --demonstrations --scenario shifting-pairs -a level=1 --tool-calls text \
      --train 100 --eval 200 --out pairs
    python examples/finetune.py pairs/train.jsonl tuned

It uses a GPU if there is one. examples/before_and_after.py tests the result.
"""

import argparse

from datasets import load_dataset
from trl import SFTConfig, SFTTrainer

parser = argparse.ArgumentParser()
parser.add_argument("rows", help="A train.jsonl of demonstrations or positions, with text calls.")
parser.add_argument("out", help="The folder for the fine-tuned model.")
parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
parser.add_argument("--batch", type=int, default=2)
parser.add_argument("--seed", type=int, default=0)
flags = parser.parse_args()


def prompt_and_completion(row):
    """With these two columns, TRL learns the reply alone, and not the rules before it."""
    chat = row.get("messages") or row["prompt"] + row["completion"]
    return {"prompt": chat[:-1], "completion": chat[-1:]}


rows = load_dataset("json", data_files=flags.rows, split="train")
config = SFTConfig(
    flags.out,
    num_train_epochs=1,
    per_device_train_batch_size=flags.batch,
    learning_rate=3e-4,
    warmup_steps=10,
    max_length=None,  # TRL's default of 1,024 tokens would cut the reply off a long row.
    bf16=False,  # Most CPUs are slower in it.
    gradient_checkpointing=False,
    seed=flags.seed,
    save_strategy="no",
    report_to="none",
)
pairs = rows.map(prompt_and_completion, remove_columns=rows.column_names)
trainer = SFTTrainer(flags.model, config, train_dataset=pairs)
trainer.train()
trainer.save_model()
