"""Rows as `datasets` loads them, in every chat template that TRL ships.

test_templates.py runs this file with the interpreter that has TRL.
"""

import json
import os
from pathlib import Path

import pytest
import trl
from datasets import load_dataset
from transformers import AutoTokenizer

import phantom_gym
from phantom_gym.cli import main
from phantom_gym.core.errors import UsageError
from phantom_gym.core.registry import configure, find_scenario
from phantom_gym.datasets.chats import ChatStyle, chat_style
from phantom_gym.dialogue.parsing import ReplyReader
from tests.support.tiny_model import save_tiny_model

TEMPLATES = {p.stem: p for p in sorted(Path(trl.__file__).parent.glob("chat_templates/*.jinja"))}
LADDERS = "--scenario shifting-pairs,dark-lake,fading-signals -a level=1"
SETS = (
    f"--demonstrations {LADDERS}",
    "--demonstrations --scenario directional_trap_8x8,frozen-lake",
    "--demonstrations --scenario night-depot -a reports=8",
    f"--positions --per-board 1 {LADDERS}",
    f"--positions --per-board 1 --tool-calls native {LADDERS}",
)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("model"), ["Hello"])


@pytest.fixture(scope="module")
def tokenizer(model):
    return AutoTokenizer.from_pretrained(model, bos_token="<s>")


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """Gives a few rows for a tokenizer. Templates that need the same style share them."""
    sets = {}

    def export(tokenizer):
        style = chat_style("native", tokenizer)
        if style not in sets:
            folder = tmp_path_factory.mktemp("rows")
            tokenizer.save_pretrained(folder)
            flags = [] if style == ChatStyle("native") else ["--tokenizer", str(folder)]
            sets[style] = []
            for number, words in enumerate(SETS):
                rows = list(load(folder / str(number), *words.split(), *flags))
                first_of_each = {row["scenario"]: row for row in reversed(rows)}
                sets[style] += first_of_each.values()
        return style, sets[style]

    return export


def load(out, *words):
    with pytest.raises(SystemExit) as exit_:
        main(["dataset", "--train", "3", "--eval", "0", "--out", str(out), *words])
    assert exit_.value.code == 0
    rows = load_dataset("json", data_files=str(out / "train.jsonl"), cache_dir=out, split="train")
    assert list(rows) == list(map(json.loads, (out / "train.jsonl").read_text().splitlines()))
    return rows


def words_of(message):
    content = message["content"]
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


@pytest.mark.parametrize("name", TEMPLATES)
def test_a_rendered_call_is_read_back_as_the_same_move(name, tokenizer, exported):
    tokenizer.chat_template = TEMPLATES[name].read_text(encoding="utf-8")
    style, rows = exported(tokenizer)
    if trl.supports_tool_calling(tokenizer):
        # DeepSeek-V3 joins the arguments to a string. All others take the default rows.
        assert style == ChatStyle("native") or (style.tool_calls, name[:10]) == (
            "openai",
            "deepseekv3",
        )
    for row in rows:
        chat = row.get("messages") or row["prompt"] + row["completion"]
        settings = {"tools": json.loads(row["tools"]) or None, "tokenize": False}
        whole = tokenizer.apply_chat_template(chat, **settings)
        prompt = tokenizer.apply_chat_template(chat[:-1], add_generation_prompt=True, **settings)
        shared = os.path.commonprefix([whole, prompt])  # noqa: RUF071
        # Two different markers may begin alike.
        start = shared.rfind("<") if shared.rfind("<") > shared.rfind(">") else len(shared)
        game = configure(find_scenario(row["scenario"]), json.loads(row["options"]))
        notepad = row["memory"].startswith("notepad")
        read, meant = (
            ReplyReader(game).read(reply, notepad) for reply in (whole[start:], chat[-1])
        )
        tool = game.tools_by_name[meant.attempts[0].action.tool]
        ((action, _),) = read.attempts
        assert getattr(action, "tool", None) == tool.name, whole[start:]
        assert tool.read(action.arguments) == tool.read(meant.attempts[0].action.arguments)
        assert read.notes == meant.notes
        assert words_of(chat[0])[:40] in whole
        assert '\\"' not in whole[start:]
        if "position" in row:
            assert phantom_gym.grade(row["position"], whole[start:]) == 1


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("qwen3", '<tool_call>\n{"name": "flip", "arguments": {"row"'),
        ("phi3", '{"tool": "flip", "arguments": {"row"'),
    ],
)
def test_sft_trains_on_the_call(name, call, model, tokenizer, tmp_path):
    tokenizer.chat_template = TEMPLATES[name].read_text(encoding="utf-8")
    tokenizer.save_pretrained(tmp_path)
    words = ["--demonstrations", "--scenario", "shifting-pairs", "-a", "level=1"]
    rows = load(tmp_path / "rows", *words, "--tokenizer", str(tmp_path))
    config = trl.SFTConfig(
        str(tmp_path),
        max_length=None,
        max_steps=1,
        per_device_train_batch_size=1,
        use_cpu=True,
        bf16=False,
        save_strategy="no",
        report_to="none",
    )
    trainer = trl.SFTTrainer(str(model), config, train_dataset=rows, processing_class=tokenizer)
    reply = tokenizer.decode(trainer.train_dataset[0]["input_ids"]).rpartition("Face up")[2]
    assert call in reply
    assert trainer.train().global_step == 1


def test_a_tokenizer_without_a_template_is_refused(tokenizer, tmp_path):
    tokenizer.chat_template = None
    with pytest.raises(UsageError, match="no chat template"):
        phantom_gym.Positions("dark-lake", tokenizer=tokenizer)
    with pytest.raises(UsageError, match="Cannot load the tokenizer"):
        phantom_gym.Positions("dark-lake", tokenizer=tmp_path)
