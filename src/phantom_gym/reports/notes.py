"""A turn's notepad: the notes that it had beside the notes that it wrote, with what changed."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any

from phantom_gym.core.game import AnyGame
from phantom_gym.core.memory import Memory
from phantom_gym.core.record import Turn
from phantom_gym.core.text import terminal_text
from phantom_gym.dialogue.parsing import ReplyReader
from phantom_gym.reports.transcript import shorten

_WORD = re.compile(r"\S+\s*|\s+")
_TOKEN = re.compile(r"[a-z]{1,12}|[A-Z][a-z]{0,11}|[0-9]{1,3}|.", re.DOTALL)
_LONGEST = 20_000
_SHORTEST_MATCH = 3
"""Shorter stretches that two notes share are mostly punctuation, and count as changed."""

_Diff = list[tuple[str, str]]
"""Stretches of text, each with its mark: `same`, `dropped`, `added` or `cut`."""


def notepad(had: str, turn: Turn, memory: Memory, game: AnyGame | None) -> dict[str, Any]:
    """Compares a turn's notes with those that it `had`. Without the `game`, no cut is found."""
    kept = turn["notes"] or ""
    if all(call["tool"] is None for call in turn["calls"]):
        remark = "The reply could not be read, so the notes that it had carry over."
        return {"had": _merge_stretches([("same", had)]), "wrote": [], "remark": remark}
    written = kept if game is None else _written(turn, memory, game)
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
    return {"had": _merge_stretches(before), "wrote": _merge_stretches(after), "remark": remark}


def _written(turn: Turn, memory: Memory, game: AnyGame) -> str:
    """The notes in the reply, before any cut. A record stores only what was kept."""
    written = ReplyReader(game).read(turn["reply"], True, turn["finish_reason"]).notes or ""
    return written if memory.kept_notes(written) == turn["notes"] else turn["notes"] or ""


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


def _merge_stretches(stretches: _Diff) -> _Diff:
    merged: _Diff = []
    for mark, text in stretches:
        if text:
            earlier = merged.pop()[1] if merged and merged[-1][0] == mark else ""
            merged.append((mark, earlier + terminal_text(text)))
    return merged
