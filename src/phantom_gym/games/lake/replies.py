"""The lake's reply form: a last line such as `>>> MOVE: DOWN`."""

import re

from phantom_gym.core.replies.form import Reading, ReplyForm
from phantom_gym.core.tools import Action
from phantom_gym.games.lake.rules import DIRECTIONS
from phantom_gym.games.walking.moves import move
from phantom_gym.games.walking.replies import Span, read_walk

# In running prose, "this move: ..." is a marker only if it is in capitals or names a direction.
_MARKER = re.compile(
    r"""(?: (?:^|>)[ \t*_`#]{0,8} move | (?<![a-z]) (?-i:MOVE)
          | (?<![a-z]) move (?=[ *_`]{0,4}:\W{0,8}(?:left|down|right|up)(?![a-z]))
        ) [ *_`}]{0,4} :""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_MOVE = re.compile("[Mm](?i:ove)[ *_`}]{0,4}:")
_DIRECTION_LINE = re.compile(r"(?:[\s*_`$]|\\\[)*+(.*)")


class LakeReplies(ReplyForm):
    example = move("DOWN")

    def rule(self, notepad: bool) -> str:
        notes = " Put your notes before it, between notes tags." if notepad else ""
        return (
            "Think if you need to, then end your reply with a line that gives one move: "
            f"LEFT, DOWN, RIGHT or UP.{notes}"
        )

    def read(self, text: str, notepad: bool) -> Reading:
        return read_walk(text, notepad, DIRECTIONS, _find_move, "it has no line that gives a move")

    def write(self, action: Action, notes: str | None) -> str:
        line = f">>> MOVE: {action.arguments['direction']}"
        return line if notes is None else f"<notes>{notes}</notes>\n{line}"

    def is_exact(self, reply: str) -> bool:
        last_line = reply.rstrip().rpartition("\n")[2]
        return any(last_line.endswith(self.write(move(way), None)) for way in DIRECTIONS)


def _find_move(text: str) -> Span | None:
    word = _MOVE.search(text)  # Much faster than the marker, which starts just before one.
    markers = _MARKER.finditer(text, max(0, word.start() - 10)) if word else ()
    start = max((marker.end() for marker in markers), default=None)
    line = None if start is None else _DIRECTION_LINE.match(text, start)
    return line.span(1) if line else None
