"""One episode as the transcript view draws it, for the report and for the viewer alike."""

import json
import sys
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

from phantom_gym.core.drawing import Drawing, GridBox, Shape, to_svg
from phantom_gym.core.facts import Fact
from phantom_gym.core.game import AnyGame
from phantom_gym.core.record import NeededFact, Record, calls_of, rebuild
from phantom_gym.core.results import Order
from phantom_gym.core.text import terminal_text
from phantom_gym.core.verdicts import MISTAKES
from phantom_gym.evaluation.diagnosis.tracing import Contexts
from phantom_gym.judging.causes import CAUSES, find_cause
from phantom_gym.judging.replay import replay
from phantom_gym.reports import transcript
from phantom_gym.reports.catalogue import EpisodeRow
from phantom_gym.reports.memories import MemoryViews, notepad
from phantom_gym.reports.players import OWN_MEMORY
from phantom_gym.reports.run_group import RunGroup
from phantom_gym.reports.transcript import call_text, problem_text, readable, shorten
from phantom_gym.runs import diagnoses
from phantom_gym.runs.diagnoses import Diagnosis
from phantom_gym.runs.losses import Loss

_CALL_LIMIT = 400
_RESULT_LIMIT = 20_000
_LINE_LIMIT = 100_000
_USAGE = {"completion_tokens": "tokens", "reasoning_tokens": "of them reasoning"}

# Only very long games, or long ones on very large boards, reach either of these.
SHAPE_LIMIT = 400_000
_FRAME_LIMIT = 1_000
_FRAMES_BEFORE = 20
_SMALL_PICTURE = 700
"""A picture of no more shapes than this does not count towards the limit."""

_Json = dict[str, Any]
_Boards = Iterator[tuple[int, list[Drawing]]]
"""What the player saw and the truth, each pair with its frame's place."""


class Limits(NamedTuple):
    text: int = sys.maxsize
    shapes: int = SHAPE_LIMIT
    turns: int = 40
    """How many turns of a game with orders are given in full."""


class Playback:
    """A record, made ready to be shown at any turn.

    A game with orders can have thousands of turns, so it is followed once, without the referee's
    knowledge, and only some of its turns are given in full.
    """

    def __init__(self, record: Record) -> None:
        self._record, self._calls = record, list(calls_of(record))
        self._turn_of = [n for n, turn in enumerate(record["turns"], 1) for _ in turn["calls"]]
        self._contexts, self._problem = Contexts(record, is_exact=False), ""
        self._game: AnyGame | None = None
        self._states: list[Any] = []
        """In a game with orders: before each call, and at the end."""
        self._orders: dict[int, list[Order]] = defaultdict(list)
        """By the turn that answered them."""
        try:
            episode = rebuild(record).plain
            self._game, states = episode.game, [episode.state]
            if "orders" in record:
                for call in self._calls:
                    if call["tool"] is not None:
                        episode.act(call["tool"], **call["arguments"])
                    states.append(episode.state)
                for order in record["orders"]:
                    if turn := self._contexts.last_turns.get(order["report"]):
                        self._orders[turn].append(order)
                self._states = states
        except Exception as error:  # The words are still worth reading.
            self._problem = problem_text(error)

    def data(
        self, group: RunGroup, listing: EpisodeRow, around: int | None, limits: Limits
    ) -> _Json:
        """A frame for each call and one for the end, with the turns' texts. It is ready for JSON.

        Of a very long game, only the part near the call at `around` is whole, or else its most
        telling part. A record that cannot be replayed gets no pictures, and `problem` says why.
        """
        record, problem, findings = self._record, self._problem, group.findings.get(listing.id, ())
        lost = {finding["order"]["line"]: finding for finding in findings if "order" in finding}
        cause, decisive = (None, None) if record["status"] == "won" else find_cause(record)
        focus = self._costliest_call(decisive)
        whole = self._whole_turns(around, focus, lost, limits.turns)
        frames = [self._frame(place, whole, lost) for place in range(len(self._calls))]
        why = f"Cause: {CAUSES[cause]}. {record.get('error') or ''}" if cause else ""
        frames.append({"reason": _text(why.strip(), _RESULT_LIMIT), "needed": []})
        for diagnosis in (finding for finding in findings if finding["cause"]):
            if (place := self._diagnosed_call(diagnosis)) is not None:
                frames[place]["diagnosis"] = _diagnosis(diagnosis, limits.text)
        shapes: dict[Shape, int] = {}
        try:
            plans = self._plans(whole) if self._states else None
            for place, drawings in plans or self._boards(around or 0, focus, limits):
                frames[place]["pictures"] = [_picture(drawing, shapes) for drawing in drawings]
        except Exception as error:
            problem = problem_text(error)
        # A program that reads no prompt has no use for the notepad, but a person has.
        has_notepad = group.player_of[listing.cell].memory_modes != OWN_MEMORY
        has_notepad |= any(turn.get("notes") for turn in record["turns"])
        numbers = range(1, len(record["turns"]) + 1)
        turns = [self._turn(n, n in whole, has_notepad, limits.text) for n in numbers]
        views = MemoryViews(self._contexts, self._orders, limits.text)
        if self._states or any("memory" in turn for turn in record["turns"][:1]):
            for number, view in views.at(whole, findings):
                turns[number - 1]["memory"] = view
        return {
            "frames": frames,
            "turns": turns,
            "lines": [_text(line, min(limits.text, _LINE_LIMIT)) for line in views.lines],
            "decisive": decisive,
            "focus": focus,
            "reward": record["reward"],
            "metrics": [[_text(name), f"{value:.4g}"] for name, value in record["metrics"].items()],
            "shapes": to_svg(Drawing(0, 0, tuple(shapes), GridBox(0, 0, 0, 0, 0))),
            "problem": _text(problem),
        }

    def _costliest_call(self, decisive: int | None) -> int:
        """The mistake that lost the game, or else the worst one, the unlucky guess or the start."""
        mistakes = [place for place, call in enumerate(self._calls) if call["verdict"] in MISTAKES]
        if self._record["status"] == "error":
            return len(self._calls)
        if decisive in mistakes or not mistakes:
            return decisive or 0
        return max(mistakes, key=lambda place: self._calls[place]["regret"] or 0.0)

    def _diagnosed_call(self, diagnosis: Diagnosis) -> int | None:
        """A turn can have several calls, and even the same one twice."""
        wanted = {**diagnosis["played"], "verdict": diagnosis["verdict"]}.items()
        places = [place for place, turn in enumerate(self._turn_of) if turn == diagnosis["turn"]]
        return max(places, key=lambda place: wanted <= self._calls[place].items(), default=None)

    def _whole_turns(
        self, around: int | None, focus: int, lost: Mapping[str, Loss], most: int
    ) -> set[int]:
        turns = range(1, len(self._record["turns"]) + 1)
        if "orders" not in self._record or len(turns) <= most:
            return set(turns)
        first, here = (self._turn_of[min(n, len(self._calls) - 1)] for n in (focus, around or 0))
        if around is not None:
            return {first, *turns[max(0, here - most // 4) :][:most]}
        missed = [n for n, own in self._orders.items() if any(o["mark"] != "right" for o in own)]
        traced = (turn for loss in lost.values() if (turn := loss["turn"]) and turn in self._orders)
        return set([*dict.fromkeys([first, *traced, *missed, *self._orders])][:most])

    def _frame(self, place: int, whole: Collection[int], lost: Mapping[str, Loss]) -> _Json:
        call, turn = self._calls[place], self._turn_of[place]
        missed: list[str] = []  # What the list's filters can ask of its missed orders.
        for order in self._orders.get(turn, ()):
            missed += transcript.missed_words(order["kind"], order["band"], order["mark"])
            missed += filter(None, [transcript.loser(lost.get(order["line"], {}))])
        outline = {
            "turn": turn,
            "call": _text(call_text(call), _CALL_LIMIT),
            "verdict": _text(call["verdict"]),
            "missed": missed,
            "needed": [],
        }
        if turn not in whole:
            return outline
        return outline | {
            **{key: call.get(key) for key in ("reward", "regret", "load")},
            "result": _text(json.dumps(call["result"], ensure_ascii=False), _RESULT_LIMIT),
            "reason": _text(call.get("reason") or "", _RESULT_LIMIT),
            "better": _text(call_text(call.get("better")), _CALL_LIMIT),
            "needed": [_fact(fact, self._game) for fact in call.get("needed", ())],
        }

    def _boards(self, around: int, focus: int, limits: Limits) -> _Boards:
        last, frames, shapes = rebuild(self._record), 0, 0
        for place, position in enumerate(replay(self._record)):
            last, has_room = position.after, shapes < limits.shapes and frames < _FRAME_LIMIT
            if place in (around, focus) or (has_room and place >= around - _FRAMES_BEFORE):
                yield place, (drawings := transcript.marked(position))
                shapes += sum(len(d.shapes) for d in drawings if len(d.shapes) > _SMALL_PICTURE)
                frames += 1
        yield len(self._calls), [last.view().drawing(), last.game.truth(last.state).drawing()]

    def _plans(self, whole: Collection[int]) -> _Boards:
        """The boards without their reports' text. The truth needs every earlier report read."""
        game, turns = self._game, self._record["turns"]
        assert game is not None
        asked = {number for number in whole if not turns[number - 1].get("automatic")}
        looks = (game.observe, game.truth)[: 1 + (len(self._calls) <= _FRAME_LIMIT)]
        for place, state in enumerate(self._states):
            if place == len(self._calls) or self._turn_of[place] in asked:
                views = [look(state) for look in looks]
                plans = [getattr(game.controls(v), "picture", None) or v.drawing() for v in views]
                for call in self._calls[place : place + 1]:
                    plans = [transcript.with_moves(plan, game, views[0], call) for plan in plans]
                yield place, plans

    def _turn(self, number: int, is_whole: bool, has_notepad: bool, limit: int) -> _Json:
        turns = self._record["turns"]
        turn, limit = turns[number - 1], limit if is_whole else _CALL_LIMIT
        said = transcript.thinking_and_answer(None if turn.get("automatic") else turn.get("reply"))
        thinking, reply = (shorten(readable(text), limit) for text in said)
        told: _Json = {"thinking": thinking, "reply": reply, "automatic": turn.get("automatic")}
        if not is_whole:
            return told | {"left_out": True}
        if has_notepad and turn.get("notes") is not None and "orders" not in self._record:
            had = turns[number - 2].get("notes") or "" if number > 1 else ""
            told["notepad"] = notepad(had, turn, self._contexts.mode, self._game)
        usage = turn.get("usage") or {}
        about = ["cut off at the token limit"] if turn["finish_reason"] == "length" else []
        about += (f"{n:,} {words}" for key, words in _USAGE.items() if (n := usage.get(key)))
        shown = _text(turn.get("shown") or "", limit)
        return told | {"shown": shown, "about": " · ".join(about), "credit": turn.get("credit")}


def _picture(drawing: Drawing, shapes: dict[Shape, int]) -> _Json:
    """Most shapes outlast a move, so a picture gives their numbers among the distinct `shapes`."""
    numbers = [shapes.setdefault(shape, len(shapes)) for shape in drawing.shapes]
    return drawing._asdict() | {"grid": drawing.grid._asdict(), "shapes": numbers}


def _fact(fact: NeededFact, game: AnyGame | None) -> _Json:
    (row, col), content = fact["cell"], fact["content"]
    words = content if game is None else game.fact_in_words(Fact((row, col), content))
    return {**fact, "content": _text(content), "words": _text(words)}


def _diagnosis(diagnosis: Diagnosis, limit: int) -> _Json:
    probes = []
    for probe in diagnosis["probes"]:
        tries = [
            {**each, "reply": shorten(readable(transcript.words(each["reply"])), limit)}
            for each in probe["tries"]
        ]
        probes.append({**probe, "paragraph": _text(probe["paragraph"], limit), "tries": tries})
    return {
        **{key: diagnosis.get(key) for key in ("cause", "lost_at", "lost_by")},
        "meaning": diagnoses.CAUSES[diagnosis["cause"]].meaning,
        "story": _text(diagnoses.worked_example(diagnosis)),
        "facts": [_fact(fact, None) for fact in diagnosis["facts"]],
        "probes": probes,
    }


def _text(value: object, limit: int = sys.maxsize) -> str:
    return shorten(terminal_text(value), limit)
