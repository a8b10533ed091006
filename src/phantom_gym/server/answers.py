"""A session's answer as plain data, the same for every protocol."""

from typing import Any

from phantom_gym.server.session import Answer


def answer_fields(answer: Answer) -> dict[str, Any]:
    return {
        "result": answer.result,
        "reward": answer.reward,
        "done": answer.done,
        "practice": answer.practice,
        "board": None if answer.view is None else answer.view.text,
        "briefing": answer.briefing,
        "outcome": answer.outcome,
    }
