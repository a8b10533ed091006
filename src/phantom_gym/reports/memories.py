"""What a turn's memory held, for the page: beside what was needed, or what was written."""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from itertools import groupby
from typing import Any

from phantom_gym.core.game import AnyGame
from phantom_gym.core.memory import Full, Memory, Window, token_count
from phantom_gym.core.record import Turn
from phantom_gym.core.results import NeededLine, Order
from phantom_gym.core.text import terminal_text
from phantom_gym.dialogue.parsing import ReplyReader
from phantom_gym.evaluation.diagnosis.tracing import Contexts
from phantom_gym.reports.transcript import loser, shorten
from phantom_gym.runs.losses import Loss, story

_WORD = re.compile(r"\S+\s*|\s+")
_TOKEN = re.compile(r"[a-z]{1,12}|[A-Z][a-z]{0,11}|[0-9]{1,3}|.", re.DOTALL)
_LONGEST = 20_000
_SHORTEST_MATCH = 3
"""Shorter stretches that two notes share are mostly punctuation, and count as changed."""

_LINES_AT_AN_END = 300
"""Between its ends, a long context shows only the lines that are marked."""

_Json = dict[str, Any]
_Diff = list[tuple[str, str]]
"""Stretches of text, each with its mark: `same`, `dropped`, `added` or `cut`."""


class MemoryViews:
    """What one episode's memory gave. Contexts repeat, so a view gives numbers among `lines`."""

    def __init__(
        self, contexts: Contexts, orders: Mapping[int, Sequence[Order]], limit: int
    ) -> None:
        self.lines: dict[str, int] = {}
        self._contexts, self._orders, self._limit = contexts, orders, limit
        self._reports = list(contexts.reports.values()) if orders else []

    def at(self, turns: Collection[int], findings: Sequence[Any]) -> Iterator[tuple[int, _Json]]:
        """Each turn's view, with the writes that `diagnose` blamed for its mistake or orders."""
        own = [finding for finding in findings if finding["turn"] in turns]
        lost = {finding["order"]["line"]: finding for finding in own if "order" in finding}
        writes = {
            f["turn"]: f["lost_at"]
            for f in own
            if f["cause"] and f.get("lost_by") == "context" and 0 < (f["lost_at"] or 0) < f["turn"]
        }
        before = [*writes.values(), *(x["write"]["before"] for x in lost.values() if x["write"])]
        wanted = {*turns, *before, *(turn + 1 for turn in before)}
        self._given = {n: lines for n, lines in enumerate(self._contexts.lines(), 1) if n in wanted}
        for n in turns:
            yield n, self._view(n, lost) | {"write": n in writes and self._write(writes[n])}

    def _view(self, turn: int, lost: Mapping[str, Loss]) -> _Json:
        """The orders say where in the prompt each of their needed lines stood, word for word."""
        orders = self._orders.get(turn, ())
        found = ["\n".join(own) for own in self._contexts.found(turn)]
        parts = {
            "in this turn": [self._contexts.record["turns"][turn - 1]["shown"]],
            "in the context": self._given[turn],
            "found by search": found,
        }
        texts = {where: " ".join(" ".join(own).split()) for where, own in parts.items() if orders}

        def needed(each: NeededLine) -> _Json:
            where = next((where for where, text in texts.items() if each["line"] in text), None)
            where = where or ("in the prompt" if each["report"] in self._held(turn) else None)
            return {
                **each,
                "line": terminal_text(each["line"]),
                "turn": bisect_left(self._reports, each["report"]) + 1,
                "where": where or ("unknown" if self._contexts.is_hidden else "missing"),
            }

        def loss_of(loss: Loss) -> _Json:
            write = loss["write"] and self._write(loss["write"]["before"], loss["line"])
            told = terminal_text(story(loss))
            return {"by": loser(loss), "story": told, "line": loss["line"], "write": write}

        return {
            "context": self._context(turn, [each["line"] for o in orders for each in o["needed"]]),
            "found": [shorten(terminal_text(text), self._limit) for text in found],
            "orders": [
                {**order, "needed": list(map(needed, order["needed"]))}
                | ({"loss": loss_of(lost[order["line"]])} if order["line"] in lost else {})
                for order in orders
            ],
        }

    def _write(self, turn: int, line: str | None = None) -> _Json:
        """The contexts around the write after a turn. It marks `line`, or else all that went."""
        kept = set(self._given[turn + 1])
        gone = [each for each in self._given[turn] if each.strip() and each not in kept]
        before = self._context(turn, [line] if line else gone[:_LINES_AT_AN_END])
        return {"turn": turn, "before": before, "after": self._context(turn + 1)}

    def _context(self, turn: int, marked: Sequence[str] = ()) -> _Json:
        lines = self._given[turn]
        if len(lines) > 2 * _LINES_AT_AN_END:
            middle = lines[_LINES_AT_AN_END:-_LINES_AT_AN_END]
            kept = [line for line in middle if any(each in line for each in marked)]
            gap = f"[... {len(middle) - len(kept):,} lines left out ...]"
            lines = [*lines[:_LINES_AT_AN_END], gap, *kept, *lines[-_LINES_AT_AN_END:]]
        texts = (f"[{line[1:]}]" if line.startswith("\n") else line for line in lines)
        numbers = [self.lines.setdefault(text, len(self.lines)) for text in texts]
        marks = list(map(terminal_text, marked))
        return {"about": self._about(turn), "lines": numbers, "marked": marks}

    def _held(self, turn: int) -> range:
        """The earlier reports that a window, or the full history, still had."""
        if not isinstance(mode := self._contexts.mode, Full | Window) or not self._reports:
            return range(0)
        kept = mode.turns_kept
        first = 0 if kept is None else max(0, turn - 1 - kept)
        return range(self._reports[first], self._reports[turn - 1])

    def _about(self, turn: int) -> str:
        if held := self._held(turn):
            return f"The prompt held reports {held[0]} to {held[-1] + 1}."
        if self._contexts.is_hidden:
            return "The player keeps its own memory, which no record shows."
        size = token_count("\n".join(self._given[turn]))
        return f"{size:,.0f} tokens" if size else "The memory gave no context."


def notepad(had: str, turn: Turn, memory: Memory, game: AnyGame | None) -> _Json:
    """Compares a turn's notes with those that it `had`. Without the `game`, no cut is found."""
    kept = turn["notes"] or ""
    if all(call["tool"] is None for call in turn["calls"]):
        remark = "The reply could not be read, so the notes that it had carry over."
        return {"had": _merged([("same", had)]), "wrote": [], "remark": remark}
    # A record stores only the notes that were kept, so the reply is read again.
    read = game and ReplyReader(game).read(turn["reply"], True, turn["finish_reason"]).notes
    written = read if read and memory.kept_notes(read) == kept else kept
    before, after = _diff(shorten(had, _LONGEST), shorten(kept, _LONGEST))
    lost = written[len(kept) :]
    used = f"{memory.size_of(kept):,} of {memory.size:,} {memory.unit}"
    if lost:
        remark = (
            f"Cut at the limit of {memory.size:,} {memory.unit}: it wrote "
            f"{memory.size_of(written):,}, and the rest never reached the next turn."
        )
    elif not kept:
        remark = "It wrote no notes, so its next prompt had an empty notepad."
    else:
        remark = f"Unchanged, {used}." if kept == had else f"{used}."
    after.append(("cut", shorten(lost, _LONGEST)))
    return {"had": _merged(before), "wrote": _merged(after), "remark": remark}


def _diff(had: str, kept: str) -> tuple[_Diff, _Diff]:
    """Whole words are matched first, so that a dropped entry takes no part of its neighbour."""
    before: _Diff = []
    after: _Diff = []
    for words in _aligned(_WORD, had, kept):
        for left, right in [words] if words[0] == words[1] else _aligned(_TOKEN, *words):
            is_same = left == right and (len(left) >= _SHORTEST_MATCH or left == words[0])
            before.append(("same" if is_same else "dropped", left))
            after.append(("same" if is_same else "added", right))
    return before, after


def _aligned(unit: re.Pattern[str], had: str, kept: str) -> Iterator[tuple[str, str]]:
    """The two texts in pairs of stretches, which are equal and different by turns."""
    old, new = unit.findall(had), unit.findall(kept)
    for _, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        yield "".join(old[start:end]), "".join(new[new_start:new_end])


def _merged(stretches: _Diff) -> _Diff:
    runs = groupby((each for each in stretches if each[1]), key=lambda stretch: stretch[0])
    return [(mark, terminal_text("".join(text for _, text in own))) for mark, own in runs]
