"""Packs one episode for the report's replay viewer."""

import base64
import gzip
import json
from typing import Any

from phantom_gym.core.drawing.shapes import Drawing, GridBox, Shape
from phantom_gym.core.drawing.svg import to_svg
from phantom_gym.core.record import Call, Record, Turn, rebuild
from phantom_gym.judging.replay import replay
from phantom_gym.reports.marks import marked
from phantom_gym.reports.transcript import call_text, shorten, words

_TEXT_LIMIT = 20_000
_CALL_LIMIT = 400

# Only very long games on very large boards reach either of these.
_SHAPE_LIMIT = 600_000
_FRAME_LIMIT = 1_000


class _Shapes:
    """The distinct shapes of a replay. Most outlast a move, so a picture is a list of numbers."""

    def __init__(self) -> None:
        self._numbers: dict[Shape, int] = {}
        self.drawn = 0

    def picture(self, drawing: Drawing) -> dict[str, Any]:
        numbers = self._numbers
        self.drawn += len(drawing.shapes)
        shapes = [numbers.setdefault(shape, len(numbers)) for shape in drawing.shapes]
        return {"width": drawing.width, "height": drawing.height, "shapes": shapes}

    def svg(self) -> str:
        return to_svg(Drawing(0, 0, tuple(self._numbers), GridBox(0, 0, 0, 0, 0)))


def pack_replay(record: Record) -> str:
    """The replay as gzipped JSON in base64, which no text inside it can break out of."""
    shapes = _Shapes()
    frames: list[dict[str, Any]] = []
    last, left_out = rebuild(record), 0
    for position in replay(record):
        call, last = position.call, position.after
        if shapes.drawn > _SHAPE_LIMIT or len(frames) >= _FRAME_LIMIT:
            left_out += 1
            continue
        pictures = [shapes.picture(drawing) for drawing in marked(position)]
        frames.append({"turn": position.turn, "pictures": pictures, **_call(call)})
    ending = [shapes.picture(view.drawing()) for view in (last.view(), last.game.truth(last.state))]
    told = record["turns"][: frames[-1]["turn"] + 1] if frames else []
    packed = {
        "frames": frames,
        "left_out": left_out,
        "ending": ending,
        "turns": [_turn(turn) for turn in told],
        "metrics": [[name, f"{value:.4g}"] for name, value in record["metrics"].items()],
        "shapes": shapes.svg(),
    }
    text = json.dumps(packed, separators=(",", ":"))
    return base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()


def _call(call: Call) -> dict[str, Any]:
    return {
        "call": shorten(call_text(call), _CALL_LIMIT),
        "result": shorten(json.dumps(call["result"], ensure_ascii=False), _TEXT_LIMIT),
        "reward": call["reward"],
        "verdict": call["verdict"],
        "regret": call["regret"],
        "reason": shorten(call.get("reason") or "", _CALL_LIMIT),
        "better": shorten(call_text(call.get("better")), _CALL_LIMIT),
    }


def _turn(turn: Turn) -> dict[str, Any]:
    notes = turn.get("notes")
    return {
        "shown": shorten(turn.get("shown") or "", _TEXT_LIMIT),
        "reply": shorten(words(turn.get("reply")), _TEXT_LIMIT),
        "notes": notes and shorten(notes, _TEXT_LIMIT),
    }
