"""A provider's answer and a reply function's are told from their thoughts by one rule."""

import pytest

from phantom_gym.core.replies.families import split_thinking
from phantom_gym.dialogue.parsing import reply_text
from phantom_gym.models.completion import chat_completion

KINDS = ["thinking", "redacted_thinking", "reasoning", "reasoning.text", "summary_text"]


@pytest.mark.parametrize("mark", [{"type": "text", "thought": True}, *({"type": k} for k in KINDS)])
def test_a_thought_is_no_part_of_the_answer(mark):
    message = {"content": [mark | {"text": "Left?"}, {"type": "text", "text": "Go"}, " up."]}
    assert reply_text(message) == "Go up."
    read = chat_completion([{"choices": [{"message": message}]}])["choices"][0]["message"]
    assert (read["content"], read["reasoning_content"]) == ("Go up.", "Left?")


@pytest.mark.parametrize(
    "reply",
    [
        "<think>Left?</think>Up.",
        "Left?</think>Up.<|im_end|>",
        "Up.[THINK]Left?",
        "<|channel|>analysisLeft?<|channel|>final<|message|>Up.<|return|>",
    ],
)
def test_the_thoughts_in_a_text_are_set_apart(reply):
    thoughts, rest = split_thinking(reply)
    assert ("".join(thoughts), rest) == ("Left?", "Up.")
