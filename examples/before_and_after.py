"""Grades a local model on unseen boards, on a harder level and on another game.

    python examples/before_and_after.py HuggingFaceTB/SmolLM2-135M-Instruct
    python examples/before_and_after.py tuned

On each board it replies to the first turn, which shows the facts, and to the second, which needs
them from its notes. The second is asked again with the notes blanked, as a control.
"""

import argparse
import copy
import json
import os
import re
from itertools import takewhile

import torch
from curves import estimate
from transformers import AutoModelForCausalLM, AutoTokenizer

import phantom_gym

TESTS = [("shifting-pairs", 1), ("shifting-pairs", 2), ("dark-lake", 1)]
BATCH, LONGEST_REPLY = 8, 128

parser = argparse.ArgumentParser()
parser.add_argument("model", help="A folder, or a name on the Hugging Face Hub.")
parser.add_argument("-n", type=int, default=25, help="The boards of each test.")
parser.add_argument("--replies", default=os.devnull, help="A file for every reply and its grade.")
flags = parser.parse_args()

device = "cuda" if torch.cuda.is_available() else "cpu"
tokenizer = AutoTokenizer.from_pretrained(flags.model)
model = AutoModelForCausalLM.from_pretrained(flags.model, dtype=torch.float32).to(device)


@torch.inference_mode()
def replies(chats):
    """The likeliest reply to each chat, and why it ended. The rules are read only once."""
    prompts = tokenizer.apply_chat_template(chats, add_generation_prompt=True)["input_ids"]
    columns = zip(*(prompt[:-1] for prompt in prompts), strict=False)
    rules = [same[0] for same in takewhile(lambda column: len(set(column)) == 1, columns)]
    read = model(torch.tensor([rules], device=device), use_cache=True).past_key_values
    for start in range(0, len(prompts), BATCH):
        ends = [prompt[len(rules) :] for prompt in prompts[start : start + BATCH]]
        width, cache = max(map(len, ends)), copy.deepcopy(read)
        cache.batch_repeat_interleave(len(ends))
        ids = torch.tensor([rules + [-1] * (width - len(end)) + end for end in ends], device=device)
        output = model.generate(
            ids.clamp(min=0),
            attention_mask=(ids >= 0).long(),
            past_key_values=cache,
            use_cache=True,  # A trainer saves its model with this turned off.
            max_new_tokens=LONGEST_REPLY,
            do_sample=False,
        )
        for tokens in output[:, ids.shape[1] :].tolist():
            reason = "stop" if tokenizer.eos_token_id in tokens else "length"
            yield tokenizer.decode(tokens, skip_special_tokens=True), reason


def blanked(row):
    *rules, turn = row["prompt"]
    content = re.sub(r"(?s)<notes>.*</notes>", "<notes></notes>", turn["content"])
    return row | {"prompt": [*rules, turn | {"content": content}]}


def grades(rows, log):
    for row, (text, reason) in zip(rows, replies([row["prompt"] for row in rows]), strict=True):
        grade = phantom_gym.grade(row["position"], text, finish_reason=reason)
        print(json.dumps({**row, "reply": text, "grade": grade}), file=log, flush=True)
        yield grade


with open(flags.replies, "w", encoding="utf-8") as log:
    for game, level in TESTS:
        positions = phantom_gym.Positions(game, eval_boards=flags.n, per_board=32, level=level)
        rows = [row for row in positions.rows("eval") if row["play"] == "sound"]
        first, second = ([row for row in rows if row["turn"] == turn] for turn in (1, 2))
        parts = {"first turn": first, "second turn": second, "blanked": [*map(blanked, second)]}
        for name, own in parts.items():
            figure = estimate(list(grades(own, log)))
            print(f"{game}, level {level}, {name}, {len(own)} boards: {figure}", flush=True)
