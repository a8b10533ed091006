"""The maze's reply form: `<think>...</think><move>UP</move>`."""

import re

from phantom_gym.core.replies.form import Reading, ReplyForm, split_notes
from phantom_gym.core.tools import Action
from phantom_gym.games.maze.rules import DIRECTIONS
from phantom_gym.games.walking.moves import move
from phantom_gym.games.walking.replies import Span, read_walk

_OPENING, _CLOSING = re.compile("<move>", re.IGNORECASE), re.compile("</move>", re.IGNORECASE)
_EXACT_MOVE = re.compile(rf"<move>\s*(?:{'|'.join(DIRECTIONS)})\s*</move>")


class MazeReplies(ReplyForm):
    example = move("UP")

    def rule(self, notepad: bool) -> str:
        notes = " Put your notes between the two, in notes tags." if notepad else ""
        return (
            "Reason inside think tags, then give one move inside move tags: "
            f"LEFT, DOWN, RIGHT, UP or WAIT.{notes}"
        )

    def read(self, text: str, notepad: bool) -> Reading:
        missing = "it has no move tags outside its thinking"
        return read_walk(text, notepad, DIRECTIONS, _find_move, missing)

    def write(self, action: Action, notes: str | None) -> str:
        kept = "" if notes is None else f"<notes>{notes}</notes>"
        direction = action.arguments["direction"]
        return f"<think>I choose my next move.</think>{kept}<move>{direction}</move>"

    def is_exact(self, reply: str) -> bool:
        thinking, _, rest = reply.strip().partition("</think>")
        answer = split_notes(rest)[0].strip()
        return thinking.startswith("<think>") and bool(_EXACT_MOVE.fullmatch(answer))


def _find_move(text: str) -> Span | None:
    start = max((tag.end() for tag in _OPENING.finditer(text)), default=None)
    if start is None:
        return None
    closing = _CLOSING.search(text, start)
    return start, closing.start() if closing else len(text)
