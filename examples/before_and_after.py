"""Plays local models on unseen boards, a harder level and another game, with and without notes.

    python examples/before_and_after.py HuggingFaceTB/SmolLM2-135M-Instruct tuned

Each model plays whole games, as in `phantom-gym eval`, and again with its notes blanked. What it
loses by that is what it owed to them. `phantom-gym view` shows every turn.
"""

import argparse
import asyncio
import re
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import phantom_gym

TESTS = [("shifting-pairs", 1), ("shifting-pairs", 2), ("dark-lake", 1)]
HAS_GPU = torch.cuda.is_available()

parser = argparse.ArgumentParser()
parser.add_argument("models", nargs="+", help="Folders, or names on the Hugging Face Hub.")
parser.add_argument("-n", type=int, default=200, help="The boards of each test.")
parser.add_argument("--batch", type=int, default=200 if HAS_GPU else 8)
flags = parser.parse_args()


class LocalModel:
    """Answers all the games that are waiting in one batch, always with the likeliest token."""

    def __init__(self, name):
        self.tokenizer = AutoTokenizer.from_pretrained(name, padding_side="left")
        device, dtype = ("cuda", torch.bfloat16) if HAS_GPU else ("cpu", torch.float32)
        self.model = AutoModelForCausalLM.from_pretrained(name, dtype=dtype).to(device)
        self.waiting = []

    async def reply(self, messages, tools):
        answer = asyncio.get_running_loop().create_future()
        self.waiting.append((messages, answer))
        await asyncio.sleep(0.5)  # So that the other games can join the batch.
        if not answer.done():
            chats, answers = zip(*self.waiting, strict=True)
            self.waiting = []
            for each, completion in zip(answers, self.generate(chats), strict=True):
                each.set_result(completion)
        return await answer

    async def reply_without_notes(self, messages, tools):
        blanked = re.sub(r"(?s)<notes>.*</notes>", "<notes></notes>", messages[-1]["content"])
        return await self.reply([*messages[:-1], {"role": "user", "content": blanked}], tools)

    def generate(self, chats):
        prompts = self.tokenizer.apply_chat_template(
            list(chats), add_generation_prompt=True, padding=True, return_tensors="pt"
        ).to(self.model.device)
        output = self.model.generate(**prompts, max_new_tokens=160, do_sample=False)
        for tokens in output[:, prompts["input_ids"].shape[1] :].tolist():
            text = self.tokenizer.decode(tokens, skip_special_tokens=True)
            message = {"role": "assistant", "content": text}
            reason = "stop" if self.tokenizer.eos_token_id in tokens else "length"
            yield {"choices": [{"message": message, "finish_reason": reason}]}


for name in flags.models:
    model, label = LocalModel(name), Path(name).name
    players = {label: model.reply, f"{label}, blanked": model.reply_without_notes}
    for game, level in TESTS:
        settings = {"options": {"level": level}, "tool_calls": "text", "concurrency": flags.batch}
        for result in phantom_gym.evaluate(players, game, n=flags.n, **settings).summary():
            print(
                f"{game}@{level} | {result.player} | wins {result.win_rate} | "
                f"score {result.score} | unreadable {result.rate('unreadable'):.0%} | "
                f"refused {result.rate('illegal'):.0%} | errors {result.errors}",
                flush=True,
            )
