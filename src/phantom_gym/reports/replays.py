"""One episode as the transcript view draws it, for the report and for the viewer alike."""

import json
import sys
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Container, Mapping, Sequence
from typing import Any, NamedTuple

from phantom_gym.core.drawing import Drawing, GridBox, Shape, to_svg
from phantom_gym.core.episode import Episode
from phantom_gym.core.facts import Fact
from phantom_gym.core.game import AnyGame
from phantom_gym.core.record import Call, NeededFact, Record, Turn, calls_of, rebuild
from phantom_gym.core.results import Order
from phantom_gym.core.text import terminal_text
from phantom_gym.core.verdicts import MISTAKES
from phantom_gym.judging.causes import CAUSES, find_cause
from phantom_gym.judging.replay import memory_of, replay
from phantom_gym.reports.catalogue import loser, missed_words
from phantom_gym.reports.memories import MemoryViews, notepad
from phantom_gym.reports.transcript import (
    call_text,
    marked,
    problem_text,
    readable_reply,
    shorten,
    with_moves,
)
from phantom_gym.runs import diagnoses
from phantom_gym.runs.diagnoses import Diagnosis, worked_example
from phantom_gym.runs.losses import Loss, story

_CALL_LIMIT = 400
_RESULT_LIMIT = 20_000
_LINE_LIMIT = 100_000

# Only very long games, or long ones on very large boards, reach either of these.
SHAPE_LIMIT = 400_000
_FRAME_LIMIT = 1_000
_FRAMES_BEFORE = 20
_SMALL_PICTURE = 700
"""A picture of no more shapes than this does not count towards the limit."""


class Limits(NamedTuple):
    text: int
    shapes: int
    turns: int
    """How many turns of a game with orders are given in full."""


IN_THE_VIEWER = Limits(sys.maxsize, SHAPE_LIMIT, turns=40)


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


class Playback:
    """A record, made ready to be shown at any turn.

    A game with orders can have thousands of turns, so it is followed once, without the referee's
    knowledge, and only some of its turns are given in full.
    """

    def __init__(self, record: Record) -> None:
        self._record, self._calls = record, list(calls_of(record))
        self._turn_of = [n for n, turn in enumerate(record["turns"], 1) for _ in turn["calls"]]
        self._failure = None if record["status"] == "won" else find_cause(record)
        self._game: AnyGame | None = None
        self._problem = ""
        self._states: list[Any] = []
        """In a game with orders: before each call, and at the end."""
        self._reports: list[int] = []
        """Each turn's report. A turn that is tried again has the same one."""
        self._orders: dict[int, list[Order]] = defaultdict(list)
        """By the last turn of their report."""
        try:
            episode = rebuild(record).plain
            self._game = episode.game
            if "orders" in record:
                self._follow(episode)
        except Exception as error:  # The words are still worth reading.
            self._problem, self._states, self._reports = problem_text(error), [], []

    def _follow(self, episode: Episode) -> None:
        report, view = 0, None
        for turn in self._record["turns"]:
            view, earlier = episode.view(), view
            self._reports.append(report := report + (view != earlier))
            for call in turn["calls"]:
                self._states.append(episode.state)
                if call["tool"] is not None:
                    episode.act(call["tool"], **call["arguments"])
        self._states.append(episode.state)
        for order in self._record["orders"]:
            if order["report"] <= report:
                self._orders[bisect_right(self._reports, order["report"])].append(order)

    def data(
        self,
        diagnosed: Sequence[Diagnosis] = (),
        losses: Sequence[Loss] = (),
        around: int | None = None,
        limits: Limits = IN_THE_VIEWER,
    ) -> dict[str, Any]:
        """A frame for each call and one for the end, with the turns' texts. It is ready for JSON.

        Of a very long game, only the part near the call at `around` is whole, or else its most
        telling part. A record that cannot be replayed gets no pictures, and `problem` says why.
        """
        record, failure, problem = self._record, self._failure, self._problem
        decisive = failure.decisive if failure else None
        focus = _costliest_call(record, decisive)
        lost = {loss["order"]["line"]: loss for loss in losses}
        whole = self._whole_turns(around, focus, losses, limits.turns)
        frames = [
            _frame(call, turn, self._game, turn in whole) | self._missed(turn, lost)
            for call, turn in zip(self._calls, self._turn_of, strict=True)
        ]
        why = f"Cause: {CAUSES[failure.cause]}. {record.get('error') or ''}" if failure else ""
        frames.append({"reason": _text(why.strip(), _RESULT_LIMIT), "needed": []})
        shapes = _Shapes(limits.shapes)
        try:
            asked = {n for n in whole if not record["turns"][n - 1].get("automatic")}
            plans = self._plans(shapes, asked) if self._states else None
            for place, drawn in (plans or _pictures(record, shapes, around or 0, focus)).items():
                frames[place]["pictures"] = drawn
        except Exception as error:
            problem = problem_text(error)
        turns = [self._turn(n, n in whole, limits.text) for n in range(1, len(record["turns"]) + 1)]
        lines = self._add_memories(turns, whole, diagnosed, lost, min(limits.text, _LINE_LIMIT))
        return {
            "frames": frames,
            "turns": turns,
            "lines": lines,
            "decisive": decisive,
            "focus": focus,
            "reward": record["reward"],
            "metrics": [[_text(name), f"{value:.4g}"] for name, value in record["metrics"].items()],
            "diagnoses": {each["turn"]: _diagnosis(each, limits.text) for each in diagnosed},
            "shapes": shapes.svg(),
            "problem": _text(problem),
        }

    def _whole_turns(
        self, around: int | None, focus: int, losses: Sequence[Loss], most: int
    ) -> set[int]:
        turns = range(1, len(self._record["turns"]) + 1)
        if "orders" not in self._record or len(turns) <= most:
            return set(turns)
        first, here = (self._turn_of[min(n, len(self._calls) - 1)] for n in (focus, around or 0))
        if around is not None:
            return {first, *turns[max(0, here - most // 4) :][:most]}
        missed = [n for n, own in self._orders.items() if any(o["mark"] != "right" for o in own)]
        traced = (loss["turn"] for loss in losses if loss["turn"] in self._orders)
        return set([*dict.fromkeys([first, *filter(None, traced), *missed, *self._orders])][:most])

    def _missed(self, turn: int, lost: Mapping[str, Loss]) -> dict[str, Any]:
        """What the list's filters can ask of a turn's missed orders."""
        own = [order for order in self._orders.get(turn, ()) if order["mark"] != "right"]
        words = [word for o in own for word in missed_words(o["kind"], o["band"], o["mark"])]
        words += (loser(lost[o["line"]]) for o in own if o["line"] in lost)
        return {"missed": words} if words else {}

    def _plans(self, shapes: _Shapes, turns: Container[int]) -> dict[int, list[Any]]:
        """The boards without their reports' text. The truth needs every earlier report read."""
        game, pictures = self._game, {}
        assert game is not None
        looks = (game.observe, game.truth)[: 1 + (len(self._calls) <= _FRAME_LIMIT)]
        for place, state in enumerate(self._states):
            if place == len(self._calls) or self._turn_of[place] in turns:
                views = [look(state) for look in looks]
                plans = [getattr(game.controls(v), "picture", None) or v.drawing() for v in views]
                for call in self._calls[place : place + 1]:
                    plans = [with_moves(plan, game, call) for plan in plans]
                pictures[place] = list(map(shapes.picture, plans))
        return pictures

    def _turn(self, number: int, is_whole: bool, limit: int) -> dict[str, Any]:
        turns = self._record["turns"]
        turn, limit = turns[number - 1], limit if is_whole else _CALL_LIMIT
        said = "" if turn.get("automatic") else readable_reply(turn.get("reply"))
        thinking, _, reply = said.rpartition("</think>")
        told: dict[str, Any] = {
            "thinking": shorten(thinking.strip().removeprefix("<think>").strip(), limit),
            "reply": shorten(reply.strip(), limit),
            "automatic": bool(turn.get("automatic")),
        }
        if not is_whole:
            return told | {"left_out": True}
        if turn.get("notes") is not None and "orders" not in self._record:
            had = turns[number - 2].get("notes") or "" if number > 1 else ""
            told["notepad"] = notepad(had, turn, memory_of(self._record), self._game)
        shown = _text(turn.get("shown") or "", limit)
        return told | {"shown": shown, "about": _about_reply(turn), "credit": turn.get("credit")}

    def _add_memories(
        self,
        turns: list[dict[str, Any]],
        whole: Collection[int],
        diagnosed: Sequence[Diagnosis],
        lost: Mapping[str, Loss],
        limit: int,
    ) -> list[str]:
        """Gives each whole turn what its memory held, and returns the contexts' lines."""
        if not (self._reports or any("memory" in turn for turn in self._record["turns"][:1])):
            return []
        writes = {
            d["turn"]: at
            for d in diagnosed
            if d.get("lost_by") == "context" and (at := d["lost_at"]) and at < d["turn"]
        }
        before = [
            *writes.values(),
            *(
                each["write"]["before"]
                for each in lost.values()
                if each["write"] and each["turn"] in whole
            ),
        ]
        wanted = {*whole, *(turn + step for turn in before for step in (0, 1))}
        views = MemoryViews(self._record, self._reports, wanted, limit)
        for number in whole:
            orders = views.orders(number, self._orders[number]) if number in self._orders else []
            for order in orders:
                if loss := lost.get(order["line"]):
                    write = loss["write"] and views.write(loss["write"]["before"], loss["line"])
                    order["loss"] = {
                        "by": loser(loss),
                        "story": _text(story(loss)),
                        "line": loss["line"],
                        "write": write,
                    }
            needed = [each["line"] for order in orders for each in order["needed"]]
            turns[number - 1]["memory"] = {
                "context": views.context(number, needed),
                "found": views.found(number),
                "orders": orders,
                "write": (at := writes.get(number)) and views.write(at, None),
            }
        return [_text(line, limit) for line in views.lines]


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


def _frame(call: Call, turn: int, game: AnyGame | None, is_whole: bool) -> dict[str, Any]:
    outline = {
        "turn": turn,
        "call": _text(call_text(call), _CALL_LIMIT),
        "verdict": _text(call["verdict"]),
        "needed": [],
    }
    if not is_whole:
        return outline
    return outline | {
        "result": _text(json.dumps(call["result"], ensure_ascii=False), _RESULT_LIMIT),
        "reward": call["reward"],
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
        "lost_by": diagnosis.get("lost_by"),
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
