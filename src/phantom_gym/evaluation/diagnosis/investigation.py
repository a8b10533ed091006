"""The investigation of one mistake: its probes, the cause that they show, and `lost_at`."""

import math
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Sequence
from random import Random
from typing import NamedTuple, cast

from phantom_gym.core.chance import sample
from phantom_gym.core.facts import Cell, Fact, fewest
from phantom_gym.core.memory import System
from phantom_gym.core.tools import Action
from phantom_gym.evaluation.diagnosis.quiz import Quiz, as_content, read_answers, reminder
from phantom_gym.evaluation.diagnosis.rewind import (
    MistakenTurn,
    Moment,
    ProbeReply,
    Rewind,
    moves_and_notes,
    outcome_of,
)
from phantom_gym.judging.replay import memory_of
from phantom_gym.runs.diagnoses import Cause, Diagnosis, LostBy, Play, Probe, ProbeKind, QuizMark

_WORST_FIRST: tuple[QuizMark, ...] = ("unreadable", "missing", "wrong", "right")
_CLOSE_CALL_FACTOR = 8
"""A close call gets up to so many times the usual repeats."""
_SLIP_SHARE = 0.2
"""A player that has the facts is taken to make this share of a guesser's mistakes."""
_BEYOND_LUCK = 20
"""A guesser reaches these odds at most one time in so many, however often it is asked."""
_TURNS_WEIGHED = 8


class ProbeRequest(NamedTuple):
    """One try of a probe."""

    kind: ProbeKind
    moment: Moment
    paragraph: str = ""
    number: int = 0
    cells: Sequence[Cell] = ()
    """The cells that a quiz names."""

    @property
    def name(self) -> tuple[int, str, int]:
        return self.moment.turn, self.paragraph, self.number


Ask = Callable[[ProbeRequest], Awaitable[ProbeReply]]


def cause_of(quiz: QuizMark, repeated: Play, reminded: Play) -> Cause:
    """The cause that the three probes show. The first rule that matches wins."""
    if quiz == "missing" and reminded == "sound":
        return "forgotten"
    if quiz == "wrong" and reminded == "sound":
        return "misremembered"
    if quiz == "right" and repeated == "mistake" and reminded == "sound":
        return "overlooked"
    if quiz == "right" and repeated == "sound":
        return "slip"
    return "reasoning" if repeated == reminded == "mistake" else "unclear"


def overall(outcomes: Sequence[str]) -> Play:
    """Sound in more than half the tries, a mistake in at least half, or else unreadable."""
    counts = Counter(outcomes)
    if 2 * counts["sound"] > len(outcomes):
        return "sound"
    return "mistake" if 2 * counts["mistake"] >= len(outcomes) else "unreadable"


def _odds(outcome: str, luck: float) -> float:
    """How much likelier the outcome is from a player that has the facts than from a guesser."""
    return (1 - _SLIP_SHARE * (1 - luck)) / luck if outcome == "sound" else _SLIP_SHARE


class Investigation:
    """The probes of one mistake. It sends nothing, and the same replies give the same requests."""

    def __init__(self, mistake: MistakenTurn, repeats: int) -> None:
        self.mistake = mistake
        self.rewind = Rewind(mistake.record, mistake.turn)
        self._now = now = self.rewind.now
        self._repeats = repeats
        self._move = Action(str(mistake.call["tool"]), mistake.call["arguments"])
        self._mattered = self._facts_that_mattered()
        self._quiz = Quiz(now, self._mattered)
        self._probes: dict[tuple[ProbeKind, int], Probe] = {}
        self.requests = [ProbeRequest("repeat", now, "", number) for number in range(repeats)]
        """The requests that are always sent. With nothing out of view, there are only repeats."""
        if now.hidden:
            self.requests.insert(0, quiz_request("quiz", self._quiz))
            self.requests += [
                ProbeRequest("reminder", now, reminder(now), number) for number in range(repeats)
            ]
        self.first_gap: tuple[Quiz, Fact] | None = None
        """The earliest quiz that lacked the lost fact, and that fact, once a search has run."""
        self.repeated = Counter[str]()
        """The moves and notes of the repeats."""
        self._was_seen_held = True

    @property
    def is_reproduced(self) -> bool:
        """Whether each repeat was the recorded reply, and any lost fact was first found held."""
        return [*self.repeated] == [moves_and_notes(self._now.recorded)] and self._was_seen_held

    @property
    def most_searches(self) -> int:
        """The most quizzes that find where a fact was lost. Each but the last halves the turns."""
        return (self.mistake.turn - 2).bit_length() + 1 if self._now.hidden else 0

    @property
    def most_further_repeats(self) -> int:
        return (_CLOSE_CALL_FACTOR - 1) * self._repeats

    async def run(self, ask: Ask) -> Diagnosis:
        quiz, marks = self._quiz, dict[Fact, QuizMark]()
        recall: QuizMark = "right"
        for request in self.requests:
            reply = await ask(request)
            if request.kind == "quiz":
                quiz.answers = read_answers(*reply)
                marks = self._marks()
                recall = next(iter(marks.values()), "right")
                recall = "unreadable" if quiz.answers is None else recall
            self._add(request, reply, recall if request.kind == "quiz" else self._now.judge(reply))
        had_enough = await self._repeat_until_clear(ask, has_gap=recall != "right")
        repeated = overall(self._outcomes("repeat"))
        reminded = overall(self._outcomes("reminder")) if self._now.hidden else repeated
        cause = cause_of("right" if had_enough else recall, repeated, reminded)
        if cause == "overlooked" and not marks and (wrong := self._wrongly_answered()):
            # The view was enough, so it had no fact to overlook: the reminder corrected false ones.
            cause, marks = "misremembered", dict.fromkeys(wrong, "wrong")
            self._probes["quiz", self._now.turn]["tries"][0]["outcome"] = "wrong"
        lost_at, was_cut = None, cause == "unclear" and self._now.uncut is not None
        if cause in ("forgotten", "misremembered"):
            lost_at, was_cut = await self._search(next(iter(marks)), ask)
            cause = "forgotten" if was_cut else cause
        return self._diagnosis(cause, marks, lost_at, was_cut)

    def unasked(self) -> Diagnosis:
        """All that can be said of a player that cannot be rewound."""
        return {**self._diagnosis("unclear", {}, None, False), "keeps_state": True}

    def _lost_by(self, cause: Cause, marks: Iterable[Fact], lost_at: int | None) -> LostBy | None:
        """The part of a memory system that a cause points to. A quiz reads context and search."""
        record = self.mistake.record
        if not isinstance(memory_of(record), System) or cause == "unclear":
            return None
        if cause not in ("forgotten", "misremembered"):
            return "model"
        given = [turn["memory"] for turn in record["turns"] if "memory" in turn]
        if not any(each["found"] for each in given):
            return "context"
        shown = min(self.rewind.trail(next(iter(marks))))
        was_held = any(each["context"] for each in given) and (lost_at or 0) > shown
        return "context" if was_held else "search"

    def _add(self, request: ProbeRequest, reply: ProbeReply, outcome: QuizMark | Play) -> None:
        kind, turn = request.kind, request.moment.turn
        empty = Probe(kind=kind, turn=turn, paragraph=request.paragraph, tries=[])
        probe = self._probes.setdefault((kind, turn), empty)
        probe["tries"].append({"reply": reply.reply, "outcome": outcome})
        if kind == "repeat":
            self.repeated[moves_and_notes(self._now.play(reply))] += 1

    def _outcomes(self, kind: ProbeKind) -> list[str]:
        return [each["outcome"] for each in self._probes[kind, self._now.turn]["tries"]]

    def _facts_that_mattered(self) -> list[Fact]:
        """The needed facts, and what was known of the cells that the move named."""
        now = self._now
        needed = [
            Fact((fact["cell"][0], fact["cell"][1]), fact["content"])
            for fact in self.mistake.call.get("needed", ())
        ]
        held = {fact.cell: fact for fact in reversed(now.facts)}  # Each cell's first.
        played = [held.get(cell) for cell in now.game.cells_named(self._move)]
        hidden = set(now.hidden)
        return [fact for fact in dict.fromkeys([*needed, *played]) if fact and fact in hidden]

    def _marks(self) -> dict[Fact, QuizMark]:
        """The mark of each fact that mattered, with the worst first.

        A player may leave out the facts that follow from others, such as the ice between holes.
        """
        quiz, to_note = self._quiz, set(self._now.knowledge.facts_to_note() or ())
        marks = {
            fact: quiz.mark(fact)
            for fact in self._mattered
            if quiz.is_answered_for(fact) and (fact in to_note or quiz.mark(fact) != "missing")
        }
        if set(marks.values()) <= {"right"}:
            marks |= dict.fromkeys(self._misleading(), "wrong")
        return dict(sorted(marks.items(), key=lambda marked: _WORST_FIRST.index(marked[1])))

    def _misleading(self) -> list[Fact]:
        """The other facts whose wrong answers, if they were true, would excuse the move.

        `needed` can lack them, since it is enough to prove a better move, while one false signal
        anywhere can seem to prove a bad one.
        """

        def mislead(facts: Sequence[Fact]) -> bool:
            said = {fact.cell: as_content(self._quiz.answer(fact)) for fact in facts}
            true = [fact for fact in self._now.facts if fact.cell not in said]
            beliefs = [fact._replace(content=said[fact.cell]) for fact in facts]
            return self._now.excuses(self._move, [*true, *beliefs])

        wrong = self._wrongly_answered()
        return fewest(wrong, mislead) if wrong and mislead(wrong) else []

    def _wrongly_answered(self) -> list[Fact]:
        """The quiz's facts that got a false answer, with those nearest to the move first."""
        named = self._now.game.cells_named(self._move)
        return sorted(
            (fact for fact in self._quiz.asked if self._quiz.mark(fact) == "wrong"),
            key=lambda fact: min((math.dist(fact.cell, cell) for cell in named), default=0),
        )

    async def _repeat_until_clear(self, ask: Ask, has_gap: bool) -> bool:
        """Whether the player plays soundly from what it has. A close call gets more repeats.

        If the gap in its quiz would explain the move, it must also do better than luck.
        """
        now, outcomes = self._now, self._outcomes("repeat")
        if "sound" not in outcomes:
            return False
        is_explained = has_gap and now.excuses(self._move, [*now.in_view, *self._quiz.known])
        luck = now.luck(self._likely_held()) if is_explained else None
        while True:
            odds = math.prod(_odds(each, luck) for each in outcomes) if luck else math.inf
            lead = outcomes.count("sound") - outcomes.count("mistake")
            is_close = odds > 1 / _BEYOND_LUCK and (odds < _BEYOND_LUCK or lead == 0)
            if not is_close or len(outcomes) >= _CLOSE_CALL_FACTOR * self._repeats:
                return odds >= _BEYOND_LUCK and overall(outcomes) == "sound"
            request = ProbeRequest("repeat", now, "", len(outcomes))
            reply = await ask(request)
            self._add(request, reply, now.judge(reply))
            outcomes = self._outcomes("repeat")

    def _likely_held(self) -> list[Fact]:
        """The facts in view, those that it knew, and as large a share of those not asked about."""
        now, asked, known = self._now, self._quiz.asked, self._quiz.known
        others = [fact for fact in now.hidden if fact not in asked]
        count = round(len(others) * len(known) / len(asked))
        return [*now.in_view, *known, *sample(Random(now.turn), others, count)]

    async def _search(self, fact: Fact, ask: Ask) -> tuple[int | None, bool]:
        """The turn that lost the fact, if quizzes can tell, and whether the notes' limit did it.

        A quiz at a turn reads what the reply before it left.
        """
        trail = self.rewind.trail(fact)
        held, lost = min(trail), max(trail)
        before, after = Quiz(self.rewind.at(held), []), self._quiz
        while lost - held > 1:
            turn = (held + lost) // 2
            quiz = await self._quiz_again("search", self.rewind.at(turn), trail[turn], ask)
            if quiz.answers is None:
                return None, self._now.uncut is not None
            if quiz.mark(trail[turn]) == "right":
                held, before = turn, quiz
            else:
                lost, after = turn, quiz
        self.first_gap = after, trail[lost]
        self._was_seen_held = bool(before.known)
        if uncut := after.moment.uncut:
            whole = await self._quiz_again("uncut", uncut, trail[lost], ask)
            if whole.mark(trail[lost]) == "right":
                return lost - 1, True
        if not (before.known or after.known or self._quiz.known) and self._played_beyond_luck(lost):
            return None, False  # The quiz does not show what this player keeps.
        has_moved = trail[held].cell != trail[lost].cell
        return lost if has_moved and self._botched_move(trail[lost], before, after) else held, False

    async def _quiz_again(self, kind: ProbeKind, moment: Moment, fact: Fact, ask: Ask) -> Quiz:
        quiz = Quiz(moment, [fact])
        reply = await ask(request := quiz_request(kind, quiz))
        quiz.answers = read_answers(*reply)
        self._add(request, reply, quiz.mark(fact))
        return quiz

    def _played_beyond_luck(self, first_turn: int) -> bool:
        """Whether the recorded moves from that turn on were too good for one that knew nothing."""
        moments = self.rewind.moments[first_turn - 1 : -1][:_TURNS_WEIGHED]
        odds = (_odds(outcome_of(m.recorded["calls"]), m.luck(m.in_view)) for m in moments)
        return math.prod(odds) >= _BEYOND_LUCK

    def _botched_move(self, fact: Fact, before: Quiz, after: Quiz) -> bool:
        """Whether a fact was lost as it moved between two quizzes, and not in the notes before.

        Then only the facts that moved were harmed: they were mixed up, or all lost.
        """
        answer, moved = after.answer(fact), self.rewind.moved_after(before.moment.turn)
        is_mixed_up = answer is not None and any(
            before.answer(old) == answer or before.states(answer, old) for old in moved
        )
        stayed = {old.cell for old in (*before.moment.in_view, *before.known) if old not in moved}
        lost = {new.cell for new in after.asked if after.mark(new) != "right"}
        asked_and_moved = {old.cell for old in moved}.intersection(after.cells)
        are_all_lost = len(asked_and_moved) > 1 and asked_and_moved <= lost
        return not stayed & lost and (is_mixed_up or are_all_lost)

    def _diagnosis(
        self, cause: Cause, marks: dict[Fact, QuizMark], lost_at: int | None, was_cut: bool
    ) -> Diagnosis:
        mistake, ledger = self.mistake, self.rewind.ledger
        facts = [
            {
                **ledger.dated(fact),
                "history": ledger.history(fact, self._now.game.fact_in_words(fact)),
                "answer": self._quiz.answer(fact),
                "recall": mark,
            }
            for fact, mark in marks.items()
        ]
        lost_by = self._lost_by(cause, marks, lost_at)
        diagnosis = mistake.labels | {
            "turn": mistake.turn,
            "cause": cause,
            "facts": facts,
            "lost_at": None if lost_by == "search" else lost_at,
            "lost_by": lost_by,
            "played": {"tool": self._move.tool, "arguments": self._move.arguments},
            "verdict": mistake.call["verdict"] or "unjudged",
            "decisive": mistake.decisive,
            "memory": str(memory_of(mistake.record)),
            "repeats": self._repeats,
            "probes": list(self._probes.values()),
        }
        return cast(Diagnosis, diagnosis | ({"notes_cut": True} if was_cut else {}))


def quiz_request(kind: ProbeKind, quiz: Quiz) -> ProbeRequest:
    # The number tells a quiz on uncut notes, or in a replay, from the same quiz in a search.
    number = {"uncut": -1, "replay": -2}.get(kind, 0)
    return ProbeRequest(kind, quiz.moment, quiz.paragraph, number, quiz.cells)
