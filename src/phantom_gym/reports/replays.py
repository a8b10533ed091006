"""One episode as the transcript view draws it, for the report and for the viewer alike."""

import json
import sys
from collections.abc import Sequence
from typing import Any

from phantom_gym.core.drawing import Drawing, GridBox, Shape, to_svg
from phantom_gym.core.facts import Fact
from phantom_gym.core.game import AnyGame
from phantom_gym.core.record import Call, NeededFact, Record, Turn, calls_of, rebuild
from phantom_gym.core.text import terminal_text
from phantom_gym.core.verdicts import MISTAKES
from phantom_gym.judging.causes import CAUSES, find_cause
from phantom_gym.judging.replay import memory_of, replay
from phantom_gym.reports.notes import notepad
from phantom_gym.reports.transcript import call_text, marked, problem_text, readable_reply, shorten
from phantom_gym.runs import diagnoses
from phantom_gym.runs.diagnoses import Diagnosis, worked_example

_CALL_LIMIT = 400
_RESULT_LIMIT = 20_000

# Only very long games, or long ones on very large boards, reach either of these.
SHAPE_LIMIT = 400_000
_FRAME_LIMIT = 1_000
_FRAMES_BEFORE = 20
_SMALL_PICTURE = 700
"""A picture of no more shapes than this does not count towards the limit."""


class _Shapes:
    """The distinct shapes of a replay. Most outlast a move, so a picture is a list of numbers."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._numbers: dict[Shape, int] = {}
        self.drawn = 0

    def picture(self, drawing: Drawing) -> dict[str, Any]:
        numbers = self._numbers
        self.drawn += len(drawing.shapes) * (len(drawing.shapes) > _SMALL_PICTURE)
        shapes = [numbers.setdefault(shape, len(numbers)) for shape in drawing.shapes]
        size = {"width": drawing.width, "height": drawing.height}
        return {**size, "grid": drawing.grid._asdict(), "shapes": shapes}

    def svg(self) -> str:
        return to_svg(Drawing(0, 0, tuple(self._numbers), GridBox(0, 0, 0, 0, 0)))


def replay_data(
    record: Record,
    diagnosed: Sequence[Diagnosis] = (),
    around: int = 0,
    text_limit: int = sys.maxsize,
    shape_limit: int = SHAPE_LIMIT,
) -> dict[str, Any]:
    """A frame for each call and one for the end, with the turns' texts. It is ready for JSON.

    In a very long game, only the calls near the one at `around` get pictures. A record that cannot
    be replayed gets none, and `problem` says why.
    """
    failure = None if record["status"] == "won" else find_cause(record)
    decisive = failure.decisive if failure else None
    focus = _costliest_call(record, decisive)
    shapes, game, pictures, problem = _Shapes(shape_limit), None, {}, ""
    try:
        game = rebuild(record).game
        pictures = _pictures(record, shapes, around, focus)
    except Exception as error:  # The words are still worth reading.
        problem = problem_text(error)
    frames = [
        _frame(call, number, game)
        for number, turn in enumerate(record["turns"], 1)
        for call in turn["calls"]
    ]
    why = f"Cause: {CAUSES[failure.cause]}. {record.get('error') or ''}" if failure else ""
    frames.append({"reason": _text(why.strip(), _RESULT_LIMIT), "needed": []})
    for place, drawn in pictures.items():
        frames[place]["pictures"] = drawn
    return {
        "frames": frames,
        "turns": _turns(record, game, text_limit),
        "decisive": decisive,
        "focus": focus,
        "reward": record["reward"],
        "metrics": [[_text(name), f"{value:.4g}"] for name, value in record["metrics"].items()],
        "diagnoses": {each["turn"]: _diagnosis(each, text_limit) for each in diagnosed},
        "shapes": shapes.svg(),
        "problem": _text(problem),
    }


def _costliest_call(record: Record, decisive: int | None) -> int:
    """The mistake that lost the game, or else the worst one, the unlucky guess or the start."""
    calls = list(calls_of(record))
    mistakes = [place for place, call in enumerate(calls) if call["verdict"] in MISTAKES]
    if record["status"] == "error":
        return len(calls)
    if decisive in mistakes or not mistakes:
        return decisive or 0
    return max(mistakes, key=lambda place: calls[place]["regret"] or 0.0)


def _pictures(record: Record, shapes: _Shapes, around: int, focus: int) -> dict[int, list[Any]]:
    """What the player saw and the truth, by the frame's place."""
    pictures: dict[int, list[Any]] = {}
    last, place = rebuild(record), -1
    for place, position in enumerate(replay(record)):
        last = position.after
        has_room = shapes.drawn < shapes.limit and len(pictures) < _FRAME_LIMIT
        if place in (around, focus) or (has_room and place >= around - _FRAMES_BEFORE):
            pictures[place] = [shapes.picture(drawing) for drawing in marked(position)]
    views = (last.view(), last.game.truth(last.state))
    return pictures | {place + 1: [shapes.picture(view.drawing()) for view in views]}


def _frame(call: Call, turn: int, game: AnyGame | None) -> dict[str, Any]:
    return {
        "turn": turn,
        "call": _text(call_text(call), _CALL_LIMIT),
        "result": _text(json.dumps(call["result"], ensure_ascii=False), _RESULT_LIMIT),
        "reward": call["reward"],
        "verdict": _text(call["verdict"]),
        "regret": call["regret"],
        "reason": _text(call.get("reason") or "", _RESULT_LIMIT),
        "better": _text(call_text(call.get("better")), _CALL_LIMIT),
        "load": call.get("load"),
        "needed": [_fact(fact, game) for fact in call.get("needed", ())],
    }


def _fact(fact: NeededFact, game: AnyGame | None) -> dict[str, Any]:
    (row, col), content = fact["cell"], fact["content"]
    words = content if game is None else game.fact_in_words(Fact((row, col), content))
    return {**fact, "content": _text(content), "words": _text(words)}


def _turns(record: Record, game: AnyGame | None, limit: int) -> list[dict[str, Any]]:
    turns, had = [], ""
    for turn in record["turns"]:
        thinking, _, reply = readable_reply(turn.get("reply")).rpartition("</think>")
        has_notepad = turn.get("notes") is not None
        turns.append(
            {
                "shown": _text(turn.get("shown") or "", limit),
                "thinking": shorten(thinking.strip().removeprefix("<think>").strip(), limit),
                "reply": shorten(reply.strip(), limit),
                "about": _about_reply(turn),
                "credit": turn.get("credit"),
                "notepad": notepad(had, turn, memory_of(record), game) if has_notepad else None,
            }
        )
        had = turn.get("notes") or ""
    return turns


def _about_reply(turn: Turn) -> str:
    usage = turn.get("usage") or {}
    parts = {
        "cut off at the token limit": turn["finish_reason"] == "length",
        f"{usage.get('completion_tokens') or 0:,} tokens": usage.get("completion_tokens"),
        f"{usage.get('reasoning_tokens') or 0:,} of them reasoning": usage.get("reasoning_tokens"),
    }
    return " · ".join(words for words, applies in parts.items() if applies)


def _diagnosis(diagnosis: Diagnosis, limit: int) -> dict[str, Any]:
    return {
        "cause": diagnosis["cause"],
        "meaning": diagnoses.CAUSES[diagnosis["cause"]].meaning,
        "story": _text(worked_example(diagnosis)),
        "lost_at": diagnosis["lost_at"],
        "facts": [_fact(fact, None) for fact in diagnosis["facts"]],
        "probes": [
            {
                **probe,
                "paragraph": _text(probe["paragraph"], limit),
                "tries": [
                    {**each, "reply": shorten(readable_reply(each["reply"]), limit)}
                    for each in probe["tries"]
                ],
            }
            for probe in diagnosis["probes"]
        ],
    }


def _text(value: object, limit: int = sys.maxsize) -> str:
    return shorten(terminal_text(value), limit)
